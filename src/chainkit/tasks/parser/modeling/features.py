"""The parser's inputs: gloss embeddings, their cosine similarities, and lexical features."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from chainkit.chains.model import Word
from chainkit.chains.parses import Forest
from chainkit.lexicon.lexicon import Lexicon
from chainkit.lexicon.records import SenseFacts
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.tasks.parser import lexical_features
from chainkit.tasks.parser.config import ParserConfig
from chainkit.tasks.parser.decoding import Array
from chainkit.tasks.parser.usage_features import UsageIndex
from chainkit.training.embeddings import SentenceEncoder, TextEmbeddings

MIN_TAG_COUNT = 50
_SIMILARITY_SCALE = 4
"""Scales differences between cosines to the range of the other pair features."""

TensorBatch = dict[str, Tensor]


class WordFeatures(NamedTuple):
    """The input features of one word."""

    word: Word
    gloss_embeddings: Array
    """[sense, embedding_size], from the first encoder. Other encoders only add similarities."""
    sense_features: Array
    """[sense, sense_feature_count]"""
    pair_features: Array
    """[sense, parent, pair_feature_count]"""
    lexfiles: list[int]
    tags: list[list[str]]

    @property
    def sense_count(self) -> int:
        return len(self.word.senses)


class FeatureExtractor:
    """Computes `WordFeatures` for the words of `lexicon`, with the encoders of `config`."""

    def __init__(self, lexicon: Lexicon, config: ParserConfig) -> None:
        self.lexicon = lexicon
        self.wordnet = config.wordnet
        self.encoders = [SentenceEncoder(name) for name in config.encoders]

    @cached_property
    def _usage_index(self) -> UsageIndex:
        return UsageIndex(self.lexicon.get_synsets())

    def extract_features(
        self, forms: Iterable[str], progress: ProgressCallback = ignore_progress
    ) -> dict[str, WordFeatures]:
        """Map each of `forms` that is in the lexicon to its features. They come from the lexicon
        alone, so no annotation can leak into them.
        """
        words = list(filter(None, map(self.lexicon.get_word, dict.fromkeys(forms))))
        facts = self.lexicon.get_facts_by_form(word.form for word in words)
        embeddings = [
            encoder.embed_texts(self.collect_texts(facts), progress) for encoder in self.encoders
        ]
        features = {}
        for index, word in enumerate(words):
            if index % 500 == 0 and len(words) > 500:
                progress("Reading the senses", index, len(words))
            features[word.form] = self._extract_word_features(word, facts[word.form], embeddings)
        return features

    def collect_texts(self, facts: Mapping[str, Sequence[SenseFacts]]) -> set[str]:
        """Return all texts to embed for `facts`, which maps word forms to their senses."""
        return set(facts).union(
            *(
                text_group
                for senses in facts.values()
                for text_group in self._get_sense_texts(senses)
            )
        )

    def _get_sense_texts(self, senses: Sequence[SenseFacts]) -> list[list[str]]:
        """Return [view, sense]: the glosses and, with WordNet, the direct hypernyms' lemmas."""
        glosses = [sense.gloss for sense in senses]
        if not self.wordnet:
            return [glosses]
        hypernyms = ((*sense.hypernyms, "entity.n.01")[0].rsplit(".", 2)[0] for sense in senses)
        return [glosses, [hypernym.replace("_", " ") for hypernym in hypernyms]]

    def _extract_word_features(
        self, word: Word, senses: Sequence[SenseFacts], embeddings: Sequence[TextEmbeddings]
    ) -> WordFeatures:
        form = word.form.lower()
        lexical = [lexical_features.extract_text_features(form, senses)]
        if self.wordnet:
            lexical.append(
                lexical_features.extract_wordnet_features(form, senses, self._usage_index)
            )
        rows = [np.array(values, np.float32) for values, _ in lexical]
        pairs = [np.array(values, np.float32) for _, values in lexical]
        for table in embeddings:
            text_embeddings = np.array(
                [
                    [table[text] for text in text_group]
                    for text_group in self._get_sense_texts(senses)
                ]
            )
            row, pair = _compute_similarities(
                text_embeddings.astype(np.float32), table[word.form].astype(np.float32)
            )
            rows.append(row)
            pairs.append(pair * _SIMILARITY_SCALE)
        return WordFeatures(
            word,
            np.array([embeddings[0][sense.gloss] if embeddings else () for sense in senses]),
            np.concatenate(rows, axis=-1),
            np.concatenate(pairs, axis=-1),
            [lexical_features.get_lexfile_number(sense) if self.wordnet else 0 for sense in senses],
            [
                lexical_features.extract_wordnet_tags(form, sense) if self.wordnet else []
                for sense in senses
            ],
        )


def _compute_similarities(embeddings: Array, lemma: Array) -> tuple[Array, Array]:
    """Return cosine similarity features: [sense, feature] and [sense, parent, feature].

    Args:
        embeddings: The senses' text embeddings, [view, sense, embedding_size].
        lemma: The word form's embedding, [embedding_size]. It tends to be closest to the dominant
            sense, which is often the prototype.
    """
    sense_count = embeddings.shape[1]
    to_lemma = embeddings @ lemma  # [view, sense]
    pairwise = embeddings @ embeddings.mT  # [view, sense, parent]
    off_diagonal = pairwise * (1 - np.eye(sense_count, dtype=np.float32))
    max_similarity = off_diagonal.max(axis=-1)
    centered_to_lemma = to_lemma - to_lemma.mean(axis=-1, keepdims=True)
    rows = [
        to_lemma,
        centered_to_lemma,
        off_diagonal.sum(axis=-1) / max(1, sense_count - 1),
        max_similarity,
    ]
    hypernym_to_gloss = embeddings[1:] @ embeddings[0].T
    pairs = [
        pairwise,
        pairwise - max_similarity[:, :, None],
        pairwise - max_similarity[:, None, :],
        pairwise - to_lemma[:, :, None] * to_lemma[:, None, :],
        hypernym_to_gloss,
        hypernym_to_gloss.mT,
    ]
    return np.concatenate(rows).T, np.concatenate(pairs).transpose(1, 2, 0)


def build_tag_vocabulary(words: Iterable[WordFeatures]) -> tuple[str, ...]:
    """Return the sorted tags that occur at least `MIN_TAG_COUNT` times in `words`."""
    counts = Counter(tag for word in words for tags in word.tags for tag in tags)
    return tuple(sorted(tag for tag, count in counts.items() if count >= MIN_TAG_COUNT))


def batch_by_sense_count(
    sense_counts: Sequence[int], senses_per_batch: int, rng: random.Random | None = None
) -> list[list[int]]:
    """Return batches of word indices. A batch's words have equal sense counts, to avoid padding.

    Args:
        sense_counts: Each word's number of senses.
        senses_per_batch: The approximate total number of senses in a batch.
        rng: Shuffles the words and the batches. None: no shuffling.
    """
    indices_by_count: dict[int, list[int]] = {}
    for index, sense_count in enumerate(sense_counts):
        indices_by_count.setdefault(sense_count, []).append(index)
    result = []
    for sense_count, indices in indices_by_count.items():
        if rng:
            rng.shuffle(indices)
        batch_count = min(len(indices), 1 + len(indices) * sense_count // senses_per_batch)
        result += [indices[start::batch_count] for start in range(batch_count)]
    if rng:
        rng.shuffle(result)
    return result


def collate_words(
    words: Sequence[WordFeatures], tag_ids: Mapping[str, int], forests: Sequence[Forest] = ()
) -> TensorBatch:
    """Stack `words` of equal sense count into a batch.

    Args:
        words: The words' features.
        tag_ids: The tag vocabulary. Other tags are dropped.
        forests: Each word's gold forest, for training.

    Returns:
        `glosses` [word, sense, embedding_size], `senses` [word, sense, feature], `pairs` [word,
            sense, parent, feature], `lexfiles` [word, sense], `forests` [word, sense, 2], and the
            input and offsets of an `nn.EmbeddingBag`: `tags` and `tag_starts`.
    """
    tags = [[tag_ids[t] for t in tags if t in tag_ids] for word in words for tags in word.tags]
    arrays = {
        "glosses": np.array([word.gloss_embeddings for word in words], np.float32),
        "senses": np.array([word.sense_features for word in words]),
        "pairs": np.array([word.pair_features for word in words]),
        "lexfiles": np.array([word.lexfiles for word in words], np.int64),
        "tags": np.array([tag for ids in tags for tag in ids], np.int64),
        "tag_starts": np.array([*accumulate(map(len, tags[:-1]), initial=0)], np.int64),
        "forests": np.array(forests, np.int64),
    }
    return {name: torch.from_numpy(array) for name, array in arrays.items()}
