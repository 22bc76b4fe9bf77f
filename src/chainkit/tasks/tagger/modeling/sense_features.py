"""Fixed sense features from WordNet and SemCor, which are the sense classifier's inputs."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from chainkit.corpus.readers.wordnet_examples import read_examples
from chainkit.corpus.tagging import get_document_id
from chainkit.lexicon.records import Synset
from chainkit.progress import ProgressCallback
from chainkit.tasks.tagger.data import TaggerExample, iter_sense_examples
from chainkit.tasks.tagger.modeling.encoding import TOPICAL_VIEWS, EncodedPassages
from chainkit.tasks.tagger.modeling.sense_tensors import SenseCandidates, TensorSenseIndex
from chainkit.tasks.tagger.modeling.weights import pool_topical_views
from chainkit.training.embeddings import SentenceEncoder

PRIOR_COUNT = 4
SENSE_VECTOR_COUNT = 5
_MAX_DOCUMENTS = 1 << 20


class GlossEmbeddings:
    """Gloss embeddings of the synsets of ambiguous words, one per row. Row 0 is zero, and stands
    for all other synsets.
    """

    def __init__(
        self, senses: TensorSenseIndex, encoder: SentenceEncoder, progress: ProgressCallback
    ) -> None:
        synsets = senses.lexicon.get_synsets()
        indices_by_name = {synset.name: index for index, synset in enumerate(synsets)}
        synset_indices, is_capitalized, has_tag_count = [], [], []
        for form_index, form in enumerate(senses.forms):
            if form_index % 1000 == 0:
                progress("Reading WordNet", form_index, len(senses.forms))
            for facts in senses.lexicon.get_sense_facts(form):
                synset_indices.append(indices_by_name[facts.synset or ""])
                is_capitalized.append(form not in synsets[synset_indices[-1]].lemmas)
                has_tag_count.append(facts.tag_count > 0)
        self.is_capitalized = torch.tensor(is_capitalized)
        self.has_tag_count = torch.tensor(has_tag_count)
        self.synset_indices = torch.tensor(synset_indices)
        """[sense]: the index of its synset among all synsets."""
        self.synset_sizes = torch.tensor(
            [(len(s.lemmas), max(1, len(s.pointers))) for s in synsets]
        )

        candidate_lists = (
            [s for w in senses.nouns.find_lemmas(f) for s in senses.get_sense_ids(w)]
            for f in senses.forms
        )
        ambiguous = torch.unique(
            self.synset_indices[[s for ids in candidate_lists if len(ids) > 1 for s in ids]]
        )
        rows = torch.zeros(len(synsets), dtype=torch.long)
        rows[ambiguous] = torch.arange(1, len(ambiguous) + 1)
        self.rows = rows[self.synset_indices]
        """[sense]: the row of its synset in `vectors`."""
        self.synsets = [synsets[index] for index in ambiguous.tolist()]

        texts = [f"{', '.join(synset.lemmas)}: {synset.gloss}" for synset in synsets]
        embedded = encoder.embed_texts(texts, progress)
        gloss_vectors = torch.stack([torch.tensor(embedded[text]) for text in texts]).float()
        gloss_vectors = normalize(gloss_vectors - gloss_vectors[ambiguous].mean(dim=0))
        one_hop = _aggregate_neighbors(synsets, indices_by_name, gloss_vectors)
        two_hop = _aggregate_neighbors(synsets, indices_by_name, one_hop)[ambiguous]
        vectors = torch.stack(
            [
                gloss_vectors[ambiguous],
                one_hop[ambiguous],
                normalize(two_hop - two_hop.mean(dim=0)),
            ],
            dim=1,
        )
        self.vectors = torch.cat([torch.zeros_like(vectors[:1]), vectors])
        """[row, 3, hidden_size]: its gloss, and the glosses one and two pointers away."""


class SenseFeatures:
    """Frequency and similarity features of candidate senses, with leave-one-document-out
    statistics.

    A training mention's features exclude its own document. Otherwise its label would leak into
    the features of a rare sense, and the model would overfit. WordNet's sense order is unused
    for the same reason: it was derived from SemCor.

    Args:
        glosses: The synsets' gloss embeddings.
        wordnet_vectors: The result of `embed_wordnet_examples`, [row, hidden_size].
        examples: The SemCor examples.
        topics: Each example's pooled topical views, [example, hidden_size].
    """

    def __init__(
        self,
        glosses: GlossEmbeddings,
        wordnet_vectors: Tensor,
        examples: Sequence[TaggerExample],
        topics: Tensor,
    ) -> None:
        self.glosses = glosses
        self._static_vectors = torch.cat([glosses.vectors, wordnet_vectors[:, None]], dim=1)
        sense, document = torch.tensor(
            [(example.gold_senses[0], example.document_index) for example in examples]
        ).T
        ones = torch.ones(len(examples), 1)
        self._document_counts = _LeaveOneOutSums(
            sense, document, ones, len(glosses.rows), damping=1
        )
        self._synset_counts = _LeaveOneOutSums(
            glosses.synset_indices[sense], document, ones, len(glosses.synset_sizes), damping=0
        )
        self._topic_sums = _LeaveOneOutSums(
            glosses.rows[sense], document, topics, len(self._static_vectors), damping=0.5
        )

    def compute_features(
        self, candidates: SenseCandidates, documents: Tensor, views: Tensor
    ) -> Tensor:
        """Return [candidate, PRIOR_COUNT + SENSE_VECTOR_COUNT] for `candidates`, given each
        mention's `documents` index [mention] and `views` [mention, VIEW_COUNT, hidden_size].
        """
        documents = documents[candidates.mention_indices]
        sense_vectors = self.compute_sense_vectors(
            self.glosses.rows[candidates.sense_ids], documents
        )
        similarities = (
            sense_vectors * pool_topical_views(views)[candidates.mention_indices, None]
        ).sum(dim=2)
        return torch.cat(
            [self.compute_priors(candidates.sense_ids, documents), similarities], dim=1
        )

    def compute_priors(self, senses: Tensor, documents: Tensor | None = None) -> Tensor:
        """Return [sense, PRIOR_COUNT]: the logs of the document frequency of each of `senses`, and
        of its synset's usage, lemma and pointer counts. `documents` [sense] are left out.
        """
        synsets = self.glosses.synset_indices[senses]
        frequencies = self._document_counts.sum_excluding(senses, documents)
        if documents is None:  # WordNet has tag counts for a few senses that this SemCor lacks
            frequencies = frequencies.maximum(self.glosses.has_tag_count[senses, None])
        counts = self._synset_counts.sum_excluding(synsets, documents)
        return torch.cat(
            [frequencies + 0.5, counts + 1, self.glosses.synset_sizes[synsets]], dim=1
        ).log()

    def compute_sense_vectors(self, rows: Tensor, documents: Tensor | None = None) -> Tensor:
        """Return [row, SENSE_VECTOR_COUNT, hidden_size] for `rows`: three gloss vectors, the
        WordNet example vector, and the SemCor usage vector. `documents` [row] are left out.
        """
        static = self._static_vectors[rows]
        usage_vectors = (
            normalize(self._topic_sums.sum_excluding(rows, documents) + static[:, 0])
            * (rows > 0)[:, None]
        )
        return torch.cat([static, usage_vectors[:, None]], dim=1)


def embed_wordnet_examples(
    senses: TensorSenseIndex,
    glosses: GlossEmbeddings,
    encoder: SentenceEncoder,
    progress: ProgressCallback,
) -> Tensor:
    """Return [row, hidden_size]: the mean contextual embedding of each synset of `glosses` in its
    WordNet example sentences, or zeros if it has none.
    """
    synset_names = {synset.name for synset in glosses.synsets}
    passages = [[s] for s in read_examples(senses.lexicon) if get_document_id(s) in synset_names]
    vectors = torch.zeros_like(glosses.vectors[:, 0])
    if examples := list(iter_sense_examples(passages, senses)):
        views = EncodedPassages(encoder, passages, progress).gather_views(
            [x.mention.span for x in examples]
        )
        words = views[:, TOPICAL_VIEWS.start]
        rows = glosses.rows[[example.gold_senses[0] for example in examples]]
        vectors.index_add_(0, rows, normalize(words - words.mean(dim=0)))
    return normalize(vectors)


class _LeaveOneOutSums:
    """Per-item sums of `values` [n, dimension], from which one document can be subtracted.

    With `damping=1` each document counts once per item, and with 0 each occurrence counts.
    """

    def __init__(self, items: Tensor, documents: Tensor, values: Tensor, size: int, damping: float):
        keys = items * _MAX_DOCUMENTS + documents
        self._keys, inverse, counts = torch.unique(keys, return_inverse=True, return_counts=True)
        values = values / counts[inverse, None] ** damping
        self._document_sums = values.new_zeros(len(counts), values.shape[1]).index_add(
            0, inverse, values
        )
        self._totals = values.new_zeros(size, values.shape[1]).index_add(0, items, values)

    def sum_excluding(self, items: Tensor, documents: Tensor | None) -> Tensor:
        if documents is None:
            return self._totals[items]
        keys = items * _MAX_DOCUMENTS + documents
        indices = torch.searchsorted(self._keys, keys).clamp(max=len(self._keys) - 1)
        excluded: Tensor = self._document_sums[indices] * (self._keys[indices] == keys)[:, None]
        return self._totals[items] - excluded


def _aggregate_neighbors(
    synsets: Sequence[Synset], indices: dict[str, int], vectors: Tensor
) -> Tensor:
    """Return the normalized sum of the `vectors` of each synset's noun pointer targets."""
    targets = [[indices[p.synset] for p in s.pointers if p.synset in indices] for s in synsets]
    offsets = torch.tensor([0, *map(len, targets[:-1])]).cumsum(0)
    flat = torch.tensor([target for neighbors in targets for target in neighbors], dtype=torch.long)
    return normalize(torch.nn.functional.embedding_bag(flat, vectors, offsets, mode="sum"))
