"""Sample sets of a word's occurrences, positive pairs of such sets, and their context windows.

A partitioned token is treated like any other token: only its positions in the text are used. Its
sibling, alternation and labels are never read.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from chainkit.errors import ChainkitError
from chainkit.lexicon.search_keys import make_search_key
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.tokenization import (
    PAD_ID,
    SPECIAL_TOKENS,
    UNK_ID,
    Int32Array,
    TokenizedCorpus,
)

MIN_SPLIT_COUNT = 6
"""The minimum number of occurrences of a word that is split into a pseudo-labeled pair."""
MAX_SPLIT_FREQUENCY = 0.003
"""The maximum relative frequency of such a word. More frequent words are function words."""
TRAINING_PAIR_FRACTION = 0.375
"""The maximum fraction of a batch's pairs that are the two meta-senses of a training word."""
MAX_USAGE_TOKENS = 100

Int64Array = NDArray[np.int64]


class OccurrenceSets(NamedTuple):
    """A batch of sets, each a sample from a circular span of one word's occurrences.

    Every field has the shape [sets].
    """

    index_start: Int64Array
    """The offset of the word's first occurrence in the occurrence index."""
    occurrence_count: Int64Array
    """The total number of the word's occurrences."""
    span_offset: Int64Array
    span_length: Int64Array
    """The span starts at the word's occurrence `span_offset`, and wraps around at the end."""
    sample_size: Int64Array
    """The number of occurrences in the set."""

    def select_rows(self, indices: slice | Int64Array) -> "OccurrenceSets":
        """Return the sets at `indices`."""
        return OccurrenceSets(*(field[indices] for field in self))

    def concatenate_sets(self, other_sets: "OccurrenceSets") -> "OccurrenceSets":
        """Return these sets followed by `other_sets`."""
        return OccurrenceSets(*map(np.concatenate, zip(self, other_sets, strict=True)))


class ContextWindows(NamedTuple):
    """The contexts sampled for a batch of sets."""

    token_ids: Tensor
    """[contexts, 2 × radius]: the tokens before the occurrence, followed by those after it."""
    set_indices: Tensor
    """[contexts]: the index of each context's set."""
    set_sizes: Tensor
    """[sets]: each set's occurrence count, which may exceed its number of sampled contexts."""


class ContextIndex:
    """An inverted index of `corpus`, from tokens and training sides to their positions.

    Attributes:
        token_ids: [tokens], in the extended vocabulary.
        counts: [extended_vocabulary_size], the frequency of each id.
        vocabulary_size: The size of the model's vocabulary, a prefix of the extended one.
        partitioned_slice: The ids of the partitioned tokens.
        word_sets: One set per id, with all its occurrences.
        side_sets: One set per meta-sense of each training word, at indices 2i and 2i + 1.
    """

    def __init__(self, corpus: TokenizedCorpus) -> None:
        self.sentence_starts = corpus.sentence_starts
        self.vocabulary_size = len(corpus.header.vocabulary)
        self.partitioned_slice = slice(
            len(SPECIAL_TOKENS), len(SPECIAL_TOKENS) + len(corpus.header.partitioned)
        )
        names, self.token_ids = _build_extended_vocabulary(corpus)
        self.counts = np.bincount(self.token_ids, minlength=len(names))

        side_usages = list(corpus.group_usage_indices(Role.TRAIN).values())
        usages = corpus.usages[np.concatenate([np.zeros(0, np.int32), *side_usages])]
        # The occurrence index: each token's positions, then those of each training side.
        self._positions = np.concatenate(
            [
                self.token_ids.argsort(kind="stable"),
                self.sentence_starts[usages["sentence"]] + usages["start"],
            ],
            dtype=np.int32,
        )
        self._usage_lengths = np.ones(len(self._positions), np.int8)
        self._usage_lengths[len(self.token_ids) :] = (usages["end"] - usages["start"]).clip(
            max=MAX_USAGE_TOKENS
        )
        totals = np.array([*self.counts, *map(len, side_usages)])
        all_sets = OccurrenceSets(
            totals.cumsum() - totals, totals, np.zeros_like(totals), totals, totals
        )
        self.word_sets = all_sets.select_rows(slice(len(names)))
        self.side_sets = all_sets.select_rows(slice(len(names), None))

        max_count = max(MAX_SPLIT_FREQUENCY * len(self.token_ids), 20 * MIN_SPLIT_COUNT)
        is_in_range = (self.counts >= MIN_SPLIT_COUNT) & (self.counts <= max_count)
        self._splittable_ids = np.flatnonzero(
            is_in_range & np.array([name.isalpha() for name in names])
        )
        if not (side_usages or len(self._splittable_ids)):
            raise ChainkitError(
                "The dataset has too little text for training",
                f"There is no training word, and no word occurs {MIN_SPLIT_COUNT} times. "
                "Raise --alpha, or "
                "build a dataset from more text.",
            )
        # With no training words, each partitioned token's count is used for both sizes.
        sizes = (
            self.side_sets.sample_size
            if side_usages
            else self.counts[self.partitioned_slice].repeat(2)
        )
        self._pair_sizes = sizes.reshape(-1, 2)

    def sample_pairs(self, pair_count: int, rng: np.random.Generator) -> OccurrenceSets:
        """Sample up to `pair_count` positive pairs, as sets at indices 2i and 2i + 1.

        A labeled pair is the two meta-senses of a training word. A pseudo-labeled pair is any
        word's occurrences, split in two by corpus position and subsampled to the sizes of a random
        labeled pair.
        """
        training_word_count = len(self.side_sets.sample_size) // 2
        word_indices = rng.permutation(training_word_count)[
            : round(pair_count * TRAINING_PAIR_FRACTION)
        ]
        labeled_sets = self.side_sets.select_rows(
            np.stack([2 * word_indices, 2 * word_indices + 1], 1).ravel()
        )
        split_sets = self.word_sets.select_rows(
            rng.permutation(self._splittable_ids)[: pair_count - len(word_indices)]
        )
        sizes = rng.choice(self._pair_sizes, len(split_sets.occurrence_count))
        first_length = (split_sets.occurrence_count * sizes[:, 0] // sizes.sum(1)).clip(
            2, split_sets.occurrence_count - 2
        )
        span_offset = rng.integers(split_sets.occurrence_count)
        span_length = np.stack(
            [first_length, split_sets.occurrence_count - first_length], 1
        ).ravel()
        pseudo_sets = OccurrenceSets(
            split_sets.index_start.repeat(2),
            split_sets.occurrence_count.repeat(2),
            np.stack([span_offset, span_offset + first_length], 1).ravel(),
            span_length,
            np.minimum(sizes.ravel(), span_length),
        )
        return labeled_sets.concatenate_sets(pseudo_sets)

    def sample_windows(
        self, sets: OccurrenceSets, max_contexts: int, radius: int, rng: np.random.Generator
    ) -> ContextWindows:
        """Sample up to `max_contexts` windows per set, with `radius` tokens on each side.

        Sampling is stratified over each set's span. Other occurrences of the center word become
        [UNK], as they do around a partitioned token. Positions outside the sentence are [PAD].
        """
        context_counts = np.minimum(sets.sample_size, max_contexts)
        set_indices = np.repeat(np.arange(len(context_counts)), context_counts)
        context_sets, stratum_counts = sets.select_rows(set_indices), context_counts[set_indices]
        stratum_indices = (
            np.arange(len(set_indices)) - (context_counts.cumsum() - context_counts)[set_indices]
        )
        offsets = rng.integers(
            stratum_indices * context_sets.span_length // stratum_counts,
            (stratum_indices + 1) * context_sets.span_length // stratum_counts,
        )
        occurrences = (
            context_sets.index_start
            + (context_sets.span_offset + offsets) % context_sets.occurrence_count
        )
        positions = self._positions[occurrences]
        next_sentence = np.searchsorted(self.sentence_starts, positions, "right")[:, None]
        right_positions = (positions + self._usage_lengths[occurrences])[:, None] + np.arange(
            radius
        )
        window_positions = np.hstack([positions[:, None] + np.arange(-radius, 0), right_positions])
        token_ids = self.token_ids.take(window_positions, mode="clip")
        token_ids[token_ids == self.token_ids[positions][:, None]] = UNK_ID
        token_ids[
            (window_positions < self.sentence_starts[next_sentence - 1])
            | (window_positions >= self.sentence_starts[next_sentence])
        ] = PAD_ID
        return ContextWindows(
            *(
                torch.from_numpy(array).long()
                for array in (token_ids, set_indices, sets.sample_size)
            )
        )


def _build_extended_vocabulary(corpus: TokenizedCorpus) -> tuple[list[str], Int32Array]:
    """Return the extended vocabulary, and the corpus [tokens] encoded with it.

    It starts with the model's vocabulary. An out-of-vocabulary word still indicates the topic, so
    it gets an id if it occurs at least twice.
    """
    token_ids = {name: token_id for token_id, name in enumerate(corpus.header.vocabulary)}
    spellings = corpus.header.spellings
    names = [
        spelling if spelling in token_ids else make_search_key(spelling) for spelling in spellings
    ]
    counts: Counter[str] = Counter()
    for name, spelling_count in zip(
        names, np.bincount(corpus.spelling_indices).tolist(), strict=True
    ):
        counts[name] += spelling_count
    spelling_ids = [
        token_ids.setdefault(name, len(token_ids)) if counts[name] > 1 else token_id
        for name, token_id in zip(names, corpus.encode_tokens(spellings), strict=True)
    ]
    return list(token_ids), np.array(spelling_ids, np.int32)[corpus.spelling_indices]
