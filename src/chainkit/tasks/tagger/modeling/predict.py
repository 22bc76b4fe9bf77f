"""Tagging passages with trained weights."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import torch
from msgspec.structs import replace
from torch import Tensor

from chainkit.chains.model import MODEL_LABELLED
from chainkit.chains.sense_key import get_key_lemma
from chainkit.corpus.sentences import Sentence, Token
from chainkit.corpus.tagging import Passage, get_tagger_version
from chainkit.lexicon.lexicon import Lexicon
from chainkit.tasks.tagger.modeling.encoding import EncodedPassages
from chainkit.tasks.tagger.modeling.sense_tensors import SenseCandidates, TensorSenseIndex
from chainkit.tasks.tagger.modeling.weights import TaggerWeights, normalize_views
from chainkit.tasks.tagger.sense_index import Mention, TokenSpan, split_words
from chainkit.text import normalize_form
from chainkit.training.embeddings import SentenceEncoder

DISCOURSE_WEIGHT = 0.5
"""The weight of a sense's mean logit in the passage, since words tend to keep their sense."""
INFERENCE_BATCH_SIZE = 1024
_NOUN_TAGS = (None, "NOUN", "PROPN", "N", "NN", "NNS", "NNP", "NNPS")


class Tagger:
    """Tags nouns with the senses of `lexicon`, using the weights at `weights_path`."""

    def __init__(self, weights_path: Path, lexicon: Lexicon) -> None:
        self.name = f"{MODEL_LABELLED}: chainkit tagger {get_tagger_version(weights_path)}"
        self.weights = TaggerWeights.from_file(weights_path)
        self.encoder = SentenceEncoder(self.weights.encoder)
        self.encoder.load_model()
        self.senses = TensorSenseIndex(lexicon)

    # oneDNN caches a kernel for each batch shape, so memory use would grow with the input.
    @torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)
    def tag_passages(
        self, passages: Sequence[Passage], use_gold_instances: bool = False
    ) -> list[Sentence]:
        """Return the sentences of `passages` with predicted sense keys and confidences.

        With `use_gold_instances`, tokenization is kept and only the marked noun instances are
        tagged. Otherwise nouns are detected, and each compound becomes one token.
        """
        sentences = [sentence for passage in passages for sentence in passage]
        encoded = EncodedPassages(self.encoder, passages)
        if use_gold_instances:
            mentions = [
                m
                for n, s in enumerate(sentences)
                for m in iter_instance_mentions(n, s, self.senses)
            ]
        else:
            mentions = self._detect_nouns(sentences, encoded)
        tags: dict[int, dict[int, tuple[Mention, str, float]]] = defaultdict(dict)
        passage_indices = [index for index, passage in enumerate(passages) for _ in passage]
        for _, group in groupby(
            mentions, lambda mention: passage_indices[mention.span.sentence_index]
        ):
            for tag in self._classify_senses(list(group), encoded):
                tags[tag[0].span.sentence_index][tag[0].span.start] = tag
        apply_tags = _apply_instance_tags if use_gold_instances else _apply_noun_tags
        return [
            Sentence(tuple(apply_tags(sentence, tags[index])), sentence.id, self.name)
            for index, sentence in enumerate(sentences)
        ]

    def _detect_nouns(
        self, sentences: Sequence[Sentence], encoded: EncodedPassages
    ) -> list[Mention]:
        mentions = [
            mention
            for index, sentence in enumerate(sentences)
            for mention in self.senses.find_mentions(index, split_words(sentence)[0])
        ]
        nouns: list[Mention] = []
        for batch in split_into_batches(mentions):
            shapes = self.senses.compute_shape_features(batch, self.weights.is_capitalized)
            predictions = (
                self.weights.mention_detector(self._get_views(batch, encoded), shapes) > 0
            ).tolist()
            nouns += [
                mention
                for mention, is_noun in zip(batch, predictions, strict=True)
                if is_noun or self._is_eponym(mention)
            ]
        return remove_overlaps(nouns)

    def _is_eponym(self, mention: Mention) -> bool:
        """Return whether `mention` is a compound such as `Achilles' heel`. The detector would
        reject it as a name, although WordNet capitalizes it too.
        """
        lemma = mention.lemmas[0]
        if " " not in lemma or "'" not in lemma or not mention.text[0].isupper():
            return False
        return bool(self.weights.is_capitalized[list(self.senses.get_sense_ids(lemma))].all())

    def _classify_senses(
        self, mentions: Sequence[Mention], encoded: EncodedPassages
    ) -> Iterator[tuple[Mention, str, float]]:
        """Yield (mention, sense key, confidence) for the `mentions` of one passage."""
        is_capitalized = self.weights.is_capitalized
        scores = [
            self.weights.compute_logits(
                self._get_views(batch, encoded), self.senses.build_candidates(batch, is_capitalized)
            )
            for batch in split_into_batches(mentions)
        ]
        candidates = self.senses.build_candidates(mentions, is_capitalized)
        logits = candidates.scatter_to_matrix(smooth_logits(torch.cat(scores), candidates))
        confidences, ranks = logits.softmax(dim=1).max(dim=1)
        for mention, rank, confidence in zip(
            mentions, ranks.tolist(), confidences.tolist(), strict=True
        ):
            yield mention, self.senses.get_candidate_keys(mention)[rank], round(confidence, 3)

    def _get_views(self, mentions: Sequence[Mention], encoded: EncodedPassages) -> Tensor:
        return normalize_views(
            encoded.gather_views([m.span for m in mentions]), self.weights.center
        )


def split_into_batches[Item](
    items: Sequence[Item], batch_size: int = INFERENCE_BATCH_SIZE
) -> list[Sequence[Item]]:
    """Return consecutive slices of `items`, each of at most `batch_size`."""
    return [items[start : start + batch_size] for start in range(0, len(items), batch_size)]


def iter_instance_mentions(
    sentence_index: int, sentence: Sentence, senses: TensorSenseIndex
) -> Iterator[Mention]:
    """Yield the instances of `sentence` that WSD XML marks as nouns or with no part of speech."""
    words, bounds = split_words(sentence)
    for token, (start, end) in zip(sentence.tokens, bounds, strict=True):
        if token.id and token.pos in _NOUN_TAGS:
            lemma = normalize_form(token.lemma or "")
            lemmas = (lemma,) if lemma in senses else senses.nouns.find_lemmas(token.text)
            if lemmas:
                yield Mention(TokenSpan(sentence_index, start, end), lemmas, words)


def remove_overlaps(mentions: Sequence[Mention]) -> list[Mention]:
    """Return non-overlapping `mentions`, by greedy leftmost-longest selection."""
    kept: list[Mention] = []
    for mention in sorted(mentions, key=lambda m: (*m.span[:2], -m.span.end)):
        if not kept or mention.span[:2] >= (kept[-1].span.sentence_index, kept[-1].span.end):
            kept.append(mention)
    return kept


def smooth_logits(
    logits: Tensor, candidates: SenseCandidates, passage_indices: Tensor | None = None
) -> Tensor:
    """Interpolate each logit with the mean logit of its sense in the same passage.

    Args:
        logits: [candidate]. The result has the same shape.
        candidates: The mention and sense of each logit.
        passage_indices: [mention]. None: all mentions are in one passage.
    """
    groups = candidates.sense_ids
    if passage_indices is not None:
        groups = (
            groups * (int(passage_indices.max()) + 1) + passage_indices[candidates.mention_indices]
        )
    _, inverse, sizes = torch.unique(groups, return_inverse=True, return_counts=True)
    means = logits.new_zeros(len(sizes)).index_add(0, inverse, logits) / sizes
    return logits.lerp(means[inverse], DISCOURSE_WEIGHT)


def _apply_instance_tags(
    sentence: Sentence, tags: dict[int, tuple[Mention, str, float]]
) -> Iterator[Token]:
    for token, (start, _) in zip(sentence.tokens, split_words(sentence)[1], strict=True):
        _, key, confidence = tags.get(start, (None, None, None))
        yield replace(token, key=key, confidence=confidence, other_keys=())


def _apply_noun_tags(
    sentence: Sentence, tags: dict[int, tuple[Mention, str, float]]
) -> Iterator[Token]:
    words, position = split_words(sentence)[0], 0
    while position < len(words):
        if position in tags:
            mention, key, confidence = tags[position]
            yield Token(mention.text, key, confidence, get_key_lemma(key), "NOUN")
            position = mention.span.end
        else:
            yield Token(words[position])
            position += 1
