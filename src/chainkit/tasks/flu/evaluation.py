"""The paper's Table 3, with confidence intervals, baselines and paired tests.

Accuracy varies with both the test examples and the training seeds, so both are resampled.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from chainkit.evaluation.statistics import (
    Estimate,
    FloatArray,
    compute_bootstrap,
    compute_t_test_p_value,
    run_permutation_test,
)
from chainkit.runs.run import Run
from chainkit.tasks.flu.baselines import PhraseTable
from chainkit.tasks.flu.config import FluRunOptions
from chainkit.tasks.flu.examples import EntailmentExample

CorrectnessMatrix = Sequence[Sequence[bool]]
"""[seeds, examples]: whether each seed's prediction for each example is correct."""


class AccuracyMetrics(Struct, frozen=True):
    """Accuracy with its bootstrap interval and baselines. None where there are no examples."""

    accuracy: float | None
    interval: tuple[float, float] | None
    majority: float | None
    """The accuracy of always predicting the most frequent label of these examples."""
    phrase_table: float | None
    examples: int


class AccuracyGain(NamedTuple):
    """A difference in accuracy, and its two-tailed p-value."""

    estimate: Estimate
    p_value: float


def group_runs_by_options(runs: Iterable[Run]) -> list[list[Run]]:
    """Group the `runs` that differ only in their seed. A repeated seed starts another group."""
    groups: dict[Hashable, list[Run]] = {}
    repeat_counts: Counter[Hashable] = Counter()
    for run in runs:
        options = run.load_options(FluRunOptions)
        repeat_counts[options, run.config.seed] += 1
        groups.setdefault((options, repeat_counts[options, run.config.seed]), []).append(run)
    return [sorted(group, key=lambda run: run.config.seed) for group in groups.values()]


def compute_accuracy_metrics(
    examples: Sequence[EntailmentExample],
    correctness: CorrectnessMatrix,
    phrase_table: PhraseTable | None,
    category: str | None = None,
) -> AccuracyMetrics:
    """Return the mean accuracy over seeds, and the baselines' accuracy on the same examples.

    Args:
        examples: The test examples.
        correctness: [seeds, examples].
        phrase_table: The lookup baseline, if the task has one.
        category: Restricts the metrics to the examples in this category.
    """
    indices = [
        index for index, e in enumerate(examples) if category is None or category in e.categories
    ]
    if not indices:
        return AccuracyMetrics(None, None, None, None, 0)
    selected = [examples[index] for index in indices]
    counts = _count_correct_by_group(
        selected, [[seed_row[index] for index in indices] for seed_row in correctness]
    )
    estimate = compute_bootstrap(
        counts, lambda totals: {"": _average_resampled_seeds(totals[1:]) / totals[0]}
    )[""]
    entailed_count = sum(example.entailed for example in selected)
    table_correct_count = (
        sum(phrase_table.predict_entailment(e) == e.entailed for e in selected)
        if phrase_table
        else None
    )
    return AccuracyMetrics(
        estimate.value,
        estimate.interval,
        max(entailed_count, len(selected) - entailed_count) / len(selected),
        None if table_correct_count is None else table_correct_count / len(selected),
        len(selected),
    )


def compute_accuracy_gain(
    examples: Sequence[EntailmentExample], candidate: CorrectnessMatrix, baseline: CorrectnessMatrix
) -> AccuracyGain:
    """Return the accuracy of `candidate` minus that of `baseline`, each [seeds, examples], with the
    p-value of a paired test on `examples`.
    """
    counts, boundary = (
        _count_correct_by_group(examples, [*candidate, *baseline]),
        1 + len(candidate),
    )
    resampled: list[FloatArray] = []

    def compute_differences(totals: FloatArray) -> dict[str, FloatArray]:
        resampled_differences = (
            _average_resampled_seeds(totals[1:boundary])
            - _average_resampled_seeds(totals[boundary:])
        ) / totals[0]
        resampled.append(resampled_differences[1:])
        return {"": resampled_differences}

    estimate = compute_bootstrap(counts, compute_differences)[""]
    p_value = run_permutation_test(
        len(baseline) * sum(row[1:boundary]) - len(candidate) * sum(row[boundary:])
        for row in counts
    )
    if len(candidate) > 1 or len(baseline) > 1:
        # The permutation test treats the seeds as fixed, so it ignores the variance between them.
        [resampled_differences] = resampled
        tail_count = min(
            int((resampled_differences <= 0).sum()), int((resampled_differences >= 0).sum())
        )
        p_value = max(p_value, min(1.0, 2 * (tail_count + 1) / (len(resampled_differences) + 1)))
        # A bootstrap over a few seeds has no tails beyond their minimum and maximum.
        p_value = max(
            p_value, compute_t_test_p_value(np.mean(candidate, axis=1), np.mean(baseline, axis=1))
        )
    return AccuracyGain(estimate, p_value)


def _count_correct_by_group(
    examples: Sequence[EntailmentExample], correctness: CorrectnessMatrix
) -> list[tuple[int, ...]]:
    """Return [groups, 1 + seeds]: each group's size, then each seed's correct count."""
    _, groups = np.unique([example.group for example in examples], return_inverse=True)
    totals = [
        np.bincount(groups),
        *(np.bincount(groups, seed_row).astype(int) for seed_row in correctness),
    ]
    return list(map(tuple, np.array(totals).T.tolist()))


def _average_resampled_seeds(correct_counts: FloatArray) -> FloatArray:
    """Average `correct_counts` [seeds, 1 + resamples] over seeds: [1 + resamples].

    Column 0 uses all seeds. The others draw `seeds - 1` with replacement, which corrects the
    bootstrap's underestimate of the variance for few seeds.
    """
    seed_count, column_count = correct_counts.shape
    seed_indices = np.random.default_rng(0).integers(
        seed_count, size=(max(1, seed_count - 1), column_count)
    )
    means: FloatArray = np.take_along_axis(correct_counts, seed_indices, 0).mean(0)
    means[0] = correct_counts[:, 0].mean()
    return means
