"""Bootstrap intervals, significance tests, and measures of agreement and correlation.

The bootstrap and the paired test resample whole words, as a word's senses are not independent.
"""

__lazy_modules__ = ["numpy", "numpy.typing"]

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RESAMPLE_COUNT = 1000
CONFIDENCE_LEVEL = 0.95
PERMUTATION_COUNT = 10_000
_PEARSON_PERMUTATION_COUNT = 9_999
_T_SAMPLE_COUNT = 100_000
_MAX_BATCH_ELEMENTS = 1_000_000

type FloatArray = NDArray[np.float64]
GroupKey = tuple[int, ...]


class Estimate(NamedTuple):
    """A metric and its 95% percentile interval, or None if undefined. Field names are JSON keys."""

    value: float | None = None
    interval: tuple[float, float] | None = None


def compute_bootstrap[Name](
    word_counts: Iterable[tuple[float, ...]],
    metric_function: Callable[[FloatArray], Mapping[Name, FloatArray]],
    seed: int = 0,
) -> dict[Name, Estimate]:
    """Estimate metrics that are functions of counts summed over words.

    With no words the result is empty, and with one word there are no intervals.

    Args:
        word_counts: One tuple of counts for each word, such as a `Score`.
        metric_function: Maps totals [counts, 1 + resamples] to metrics [1 + resamples] by name, as
            in `lambda totals: {"los": totals[1] / totals[0]}`. It may divide by zero.
        seed: The seed for resampling.
    """
    grouped_counts = ((((), counts),) for counts in word_counts)
    return compute_grouped_bootstrap(
        grouped_counts, lambda totals: metric_function(totals[()]), seed
    )


def compute_grouped_bootstrap[Name](
    word_counts: Iterable[tuple[tuple[GroupKey, tuple[float, ...]], ...]],
    metric_function: Callable[[Mapping[GroupKey, FloatArray]], Mapping[Name, FloatArray]],
    seed: int = 0,
) -> dict[Name, Estimate]:
    """Like `compute_bootstrap`, for words that contribute to only some totals, such as their
    raters'.

    Args:
        word_counts: For each word, its `(key, counts)` items.
        metric_function: Maps totals [counts, 1 + resamples] by key to metrics [1 + resamples] by
            name.
        seed: The seed for resampling.
    """
    # Merge words with equal counts: this is faster, and makes the result independent of order.
    unique_words = sorted(Counter(word_counts).items())
    if not unique_words:
        return {}
    rows_by_group: dict[GroupKey, dict[int, tuple[float, ...]]] = {}
    for index, (unique_word, _) in enumerate(unique_words):
        for key, counts in unique_word:
            rows_by_group.setdefault(key, {})[index] = counts
    tables = {
        key: (np.array(list(rows)), np.array(list(rows.values()), dtype=np.float64).T)
        for key, rows in rows_by_group.items()
    }
    totals: dict[GroupKey, list[FloatArray]] = {key: [] for key in tables}
    for weights in _iter_resample_weights([frequency for _, frequency in unique_words], seed):
        for key, (indices, table) in tables.items():
            totals[key].append(table @ weights[indices])
    with np.errstate(divide="ignore", invalid="ignore"):
        metrics = metric_function({key: np.hstack(totals.pop(key)) for key in tables})
    return {name: _make_estimate(values[0], values[1:]) for name, values in metrics.items()}


def _iter_resample_weights(frequencies: list[int], seed: int) -> Iterator[FloatArray]:
    """Yield the observed `frequencies` [unique_words, 1], then resamples [unique_words, batch]."""
    word_count, observed = sum(frequencies), np.array(frequencies, dtype=np.float64)
    yield observed[:, None]
    rng = np.random.default_rng(seed)
    batch_size = max(1, _MAX_BATCH_ELEMENTS // len(frequencies))
    for start in range(0, RESAMPLE_COUNT if word_count > 1 else 0, batch_size):
        samples = rng.multinomial(
            word_count, observed / word_count, min(batch_size, RESAMPLE_COUNT - start)
        )
        yield np.ascontiguousarray(samples.T, dtype=np.float64)


def _make_estimate(value: float, resampled: FloatArray) -> Estimate:
    if not np.isfinite(value):
        return Estimate()
    defined = resampled[np.isfinite(resampled)]
    if not len(defined):
        return Estimate(float(value))
    low, high = np.quantile(defined, [(1 - CONFIDENCE_LEVEL) / 2, (1 + CONFIDENCE_LEVEL) / 2])
    return Estimate(float(value), (float(low), float(high)))


def run_permutation_test(
    differences: Iterable[int], permutation_count: int = PERMUTATION_COUNT
) -> float:
    """Return the two-tailed p-value of a paired Monte Carlo permutation test.

    Args:
        differences: For each word, one system's count of correct senses minus the other's.
        permutation_count: The number of random permutations. Each swaps whole words.
    """
    values = np.fromiter(differences, dtype=np.int64)
    magnitudes, word_counts = np.unique(np.abs(values), return_counts=True)
    # Among words with equal absolute difference, the number of swaps is binomial.
    swap_counts = np.random.default_rng(0).binomial(
        word_counts, 0.5, (permutation_count, len(magnitudes))
    )
    is_extreme = np.abs((word_counts - 2 * swap_counts) @ magnitudes) >= abs(values.sum())
    return (int(is_extreme.sum()) + 1) / (permutation_count + 1)


def compute_t_test_p_value(first: FloatArray, second: FloatArray) -> float:
    """Return the two-tailed Monte Carlo p-value of Student's t-test.

    `first` and `second` are independent one-dimensional samples.
    """
    degrees_of_freedom = len(first) + len(second) - 2
    pooled_variance = (len(first) * first.var() + len(second) * second.var()) / degrees_of_freedom
    standard_error = np.sqrt(pooled_variance * (1 / len(first) + 1 / len(second)))
    null_samples = np.random.default_rng(0).standard_t(degrees_of_freedom, _T_SAMPLE_COUNT)
    return float(np.mean(abs(null_samples) * standard_error >= abs(first.mean() - second.mean())))


def compute_pearson_test(
    points: Sequence[tuple[float, float]],
) -> tuple[float | None, float | None]:
    """Pearson's r of the (x, y) `points`, and its p in a two-tailed permutation test.

    Both are None if there are fewer than three points, or if x or y is constant.
    """
    values = np.array(points).T
    if len(points) < 3 or np.isclose(np.ptp(values, axis=1), 0).any():
        return None, None
    centered = values - values.mean(1, keepdims=True)
    x, y = centered / np.linalg.norm(centered, axis=1, keepdims=True)
    shuffled = np.random.default_rng(0).permuted(
        np.tile(y, (_PEARSON_PERMUTATION_COUNT, 1)), axis=1
    )
    correlation = float(x @ y)
    extreme_count = int((np.abs(shuffled @ x) >= abs(correlation) - 1e-12).sum())
    return correlation, (1 + extreme_count) / (1 + _PEARSON_PERMUTATION_COUNT)


def compute_fleiss_kappas(proportions: FloatArray, disagreements: FloatArray) -> list[FloatArray]:
    """Fleiss' κ of each category against the rest, followed by κ over all categories.

    Args:
        proportions: [categories, resamples], the fraction of the ratings in each category.
        disagreements: [categories, resamples], the fraction of pairs of ratings of one item in
            which exactly one has the category.
    """
    expected = 2 * proportions * (1 - proportions)
    return [*(1 - disagreements / expected), 1 - disagreements.sum(0) / expected.sum(0)]


def compute_adjusted_rand_index(first: Sequence[Hashable], second: Sequence[Hashable]) -> float:
    """Return the adjusted Rand index of two partitions (Hubert and Arabie, 1985).

    `first` and `second` give the cluster of each item. The formula is 0/0 only for identical
    partitions, so the result is then 1.
    """
    first_pairs, second_pairs, shared_pairs = (
        sum(comb(size, 2) for size in Counter(clusters).values())
        for clusters in (first, second, zip(first, second, strict=True))
    )
    if first_pairs == second_pairs == shared_pairs:
        return 1.0
    expected = first_pairs * second_pairs / comb(len(first), 2)
    return (shared_pairs - expected) / ((first_pairs + second_pairs) / 2 - expected)
