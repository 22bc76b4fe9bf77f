"""The metrics of the paper's Tables 2 and 3, computed from counts that are summed over words."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import combinations, product
from math import comb

import numpy as np

from chainkit.chains.model import Label
from chainkit.evaluation.agreement.structures import CACHE_SIZE, ForestStructure, compare_structures
from chainkit.evaluation.statistics import (
    FloatArray,
    GroupKey,
    compute_adjusted_rand_index,
    compute_fleiss_kappas,
)

ANY_LABEL = "any"
LABELS = (*map(str, Label), ANY_LABEL)
FILTERS = ("all", "ap", "ac")
"""All senses; words with Agreed Prototypes; senses with Agreed Connections."""
METRIC_NAMES = (
    "ari",
    *(".".join(path) for path in product(["labels"], LABELS, ["percent", "kappa"], FILTERS)),
    *(".".join(path) for path in product(["uuas", "ulas"], FILTERS[:2])),
)
"""The name of each metric is its path in the JSON output of `chainkit agree`."""


def iter_word_counts(
    group_index: int, rater_indices: Iterable[int], structures: tuple[ForestStructure, ...]
) -> Iterator[tuple[GroupKey, tuple[float, ...]]]:
    """Yield the `(key, counts)` items of one word, for `compute_grouped_bootstrap`.

    The key is `(group_index,)` for the whole group, and `(group_index, i, j)` for each pair of
    `rater_indices`. `structures` has one item for each rater.
    """
    yield (group_index,), _compute_group_counts(structures)
    for (i, first), (j, second) in combinations(zip(rater_indices, structures, strict=True), 2):
        yield (group_index, i, j), compute_pair_counts(first, second)


def compute_metrics(totals: Mapping[GroupKey, FloatArray]) -> dict[str, FloatArray]:
    """Compute each metric, of shape [resamples], from `totals` of shape [counts, resamples].

    Fleiss' κ is the mean over groups, and every other metric is the mean over pairs of raters.
    """
    sums: dict[str, FloatArray] = defaultdict(lambda: np.zeros(1))
    defined_counts: dict[str, FloatArray] = defaultdict(lambda: np.zeros(1))
    for key, counts in totals.items():
        for name, values in (
            _compute_kappas(counts) if len(key) == 1 else compute_pair_metrics(counts)
        ).items():
            defined = np.isfinite(values)
            sums[name] = sums[name] + np.where(defined, values, 0)
            defined_counts[name] = defined_counts[name] + defined
    return {name: sums[name] / defined_counts[name] for name in METRIC_NAMES}


def filter_senses(structures: tuple[ForestStructure, ...]) -> tuple[list[tuple[Label, ...]], ...]:
    """For each of `FILTERS`, list the senses that pass it, each as its labels in `structures`."""
    senses = list(zip(*(structure.labels for structure in structures), strict=True))
    heads = zip(*(structure.heads for structure in structures), strict=True)
    return (
        senses,
        senses if len({structure.prototypes for structure in structures}) == 1 else [],
        [
            labels
            for labels, sense_heads in zip(senses, heads, strict=True)
            if len(set(sense_heads)) == 1
        ],
    )


@lru_cache(CACHE_SIZE)
def compute_pair_counts(first: ForestStructure, second: ForestStructure) -> tuple[float, ...]:
    """Return the agreement counts of two raters' structures, `first` and `second`, of one word.

    The order is: 1 (the word count), ARI, matching edges and labelled edges, and the same two under
    AP. Then, for each filter: the sense count, and the agreement count for each of `LABELS`.
    """
    score = compare_structures(first, second)
    edges = score.correct_edges, score.correct_labelled_edges
    counts = [1, compute_adjusted_rand_index(first.trees, second.trees), *edges]
    counts += edges if first.prototypes == second.prototypes else (0, 0)
    for senses in filter_senses((first, second)):
        disputed = [pair for pair in senses if pair[0] is not pair[1]]
        counts.append(len(senses))
        counts += [len(senses) - sum(label in pair for pair in disputed) for label in Label]
        counts.append(len(senses) - len(disputed))
    return tuple(counts)


def compute_pair_metrics(totals: FloatArray) -> dict[str, FloatArray]:
    """Compute metrics by name from `totals`, the sums of `compute_pair_counts` along axis 0."""
    word_count, ari, *edges = totals[:6]
    metrics = {"ari": ari / word_count}
    for filter_index, (filter_name, (sense_count, *agreement_counts)) in enumerate(
        _split_by_filter(totals[6:])
    ):
        for label, agreement_count in zip(LABELS, agreement_counts, strict=True):
            metrics[f"labels.{label}.percent.{filter_name}"] = agreement_count / sense_count
        if filter_name != "ac":
            metrics[f"uuas.{filter_name}"] = edges[2 * filter_index] / sense_count
            metrics[f"ulas.{filter_name}"] = edges[2 * filter_index + 1] / sense_count
    return metrics


@lru_cache(CACHE_SIZE)
def _compute_group_counts(structures: tuple[ForestStructure, ...]) -> tuple[float, ...]:
    """Return the counts for Fleiss' κ, with equal weight for each sense whatever its rater count.

    If every word has the same number of raters, this is the standard formula.
    """
    rater_count, pair_count = len(structures), comb(len(structures), 2)
    counts: list[float] = []
    for senses in filter_senses(structures):
        votes = [[labels.count(label) for labels in senses] for label in Label]
        # For each label, the pairs of raters in which exactly one gave it.
        disputes = [
            sum(vote * (rater_count - vote) for vote in label_votes) for label_votes in votes
        ]
        counts.append(len(senses))
        counts += [sum(label_votes) / rater_count for label_votes in votes]
        counts += [dispute_count / pair_count for dispute_count in disputes]
    return tuple(counts)


def _compute_kappas(totals: FloatArray) -> dict[str, FloatArray]:
    """Return Fleiss' κ for each label and filter, by metric name."""
    metrics = {}
    for filter_name, counts in _split_by_filter(totals):
        kappas = compute_fleiss_kappas(counts[1:4] / counts[0], counts[4:] / counts[0])
        for label, kappa in zip(LABELS, kappas, strict=True):
            metrics[f"labels.{label}.kappa.{filter_name}"] = kappa
    return metrics


def _split_by_filter(totals: FloatArray) -> Iterator[tuple[str, FloatArray]]:
    return zip(FILTERS, np.split(totals, len(FILTERS)), strict=True)
