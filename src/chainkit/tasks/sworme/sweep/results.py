"""Compute the data of the SWORME paper's Figure 3, Figure 4 and Table 2 from a sweep's runs."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from statistics import fmean, stdev
from typing import NamedTuple

from chainkit.errors import ChainkitError
from chainkit.evaluation.statistics import compute_pearson_test
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.runs.run import Run
from chainkit.tasks.sworme.config import Objective
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.metrics import (
    RankingMetrics,
    compute_ranking_metrics,
    group_items,
    summarize_trial,
)
from chainkit.tasks.sworme.sweep.grid import GridCell
from chainkit.tasks.sworme.trials import get_ranking_path, read_ranking

PANEL_ALPHAS = (0.0, 0.2, 0.8)
"""The values of α in the paper's Figure 4."""
TOP_GAIN_COUNT = 3


class RunResult(NamedTuple):
    """The test results of one run."""

    run: Run
    scores: RankingMetrics
    trial_counts: Counter[tuple[str, str]]
    hit_counts: Counter[tuple[str, str]]
    """The number of trials with rank 1, keyed by (alternation, word), as is `trial_counts`."""
    precisions: dict[str, float]
    """The precision of each alternation, as the mean of its two directions."""


class CurvePoint(NamedTuple):
    """A point of Figure 3: means and standard deviations over seeds.

    The field names of this and the following tuples are JSON keys and CSV headers.
    """

    objective: Objective
    alpha: float
    seeds: int
    trials: int
    precision: float
    precision_sd: float | None
    mrr: float
    mrr_sd: float | None
    chance: float
    alternation_and_side: float


class ScatterPoint(NamedTuple):
    """A point of Figure 4: the mean over the seeds whose test split has the alternation."""

    objective: Objective
    alpha: float
    alternation: str
    similarity: float
    precision: float


class Correlation(NamedTuple):
    """Pearson's correlation of similarity and precision across alternations, and its p-value."""

    objective: Objective
    alpha: float
    alternations: int
    pearson: float | None
    p: float | None


class AlternationGain(NamedTuple):
    """A row of Table 2: means over each seed and α > 0 for which both objectives have a run."""

    alternation: str
    example: str
    """The word for which analogical chaining gains the most hits over associative chaining."""
    similarity: float | None
    similarity_rank: int | None
    associative: float
    analogical: float
    trials: int


def read_result(run: Run) -> RunResult:
    """Compute the metrics of the test trials that `run` saved."""
    if (ranking := read_ranking(run, Role.TEST)) is None:
        raise ChainkitError(
            f"The test trials of the run “{run.name}” are missing",
            f"Restore {get_ranking_path(run, Role.TEST)}, or delete the run and sweep again.",
        )
    outcomes = list(map(summarize_trial, ranking.trials))
    precisions = {
        alternation: fmean(
            fmean(trial.rank == 1 for trial in direction_outcomes)
            for direction_outcomes in group_items(
                alternation_outcomes, lambda trial: trial.target.meta_sense
            ).values()
        )
        for alternation, alternation_outcomes in group_items(
            outcomes, lambda trial: trial.target.alternation
        ).items()
    }
    return RunResult(
        run,
        compute_ranking_metrics(outcomes),
        Counter((trial.target.alternation, trial.target.word) for trial in outcomes),
        Counter(
            (trial.target.alternation, trial.target.word) for trial in outcomes if trial.rank == 1
        ),
        precisions,
    )


class SweepResults:
    """The aggregated results of those `cells` that have a run in `runs`, which must be finished."""

    def __init__(
        self,
        cells: Iterable[GridCell],
        runs: Mapping[GridCell, Run],
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        cells = [cell for cell in cells if cell.canonical_cell in runs]
        canonical_cells = dict.fromkeys(cell.canonical_cell for cell in cells)
        self.results_by_run: dict[GridCell, RunResult] = {}
        for cell in canonical_cells:
            self.results_by_run[cell] = read_result(runs[cell])
            progress("Reading the runs' trials", len(self.results_by_run), len(canonical_cells))
        self.results_by_cell = {cell: self.results_by_run[cell.canonical_cell] for cell in cells}
        self.alternations = sorted(
            {
                alternation
                for result in self.results_by_run.values()
                for alternation in result.precisions
            }
        )
        self.similarities: dict[str, float] = {}
        """The Wu-Palmer similarity of each alternation. Figure 4 is omitted if this is empty."""

    @cached_property
    def curve_points(self) -> list[CurvePoint]:
        """The points of Figure 3, ordered by objective and then by α."""
        points = []
        for (objective, alpha), results in _group_across_seeds(self.results_by_cell).items():
            scores = [result.scores for result in results]
            points.append(
                CurvePoint(
                    objective,
                    alpha,
                    len(scores),
                    sum(metrics.trial_count for metrics in scores),
                    *_compute_mean_and_std([metrics.precision.value or 0.0 for metrics in scores]),
                    *_compute_mean_and_std([metrics.mrr.value or 0.0 for metrics in scores]),
                    fmean(metrics.chance_precision for metrics in scores),
                    fmean(metrics.side_baseline for metrics in scores),
                )
            )
        return points

    @cached_property
    def curves(self) -> dict[Objective, list[CurvePoint]]:
        """`curve_points`, grouped by objective."""
        return group_items(self.curve_points, lambda point: point.objective)

    @cached_property
    def baseline_points(self) -> list[CurvePoint]:
        """For each α, the point with the most seeds, because baselines depend on the split."""
        by_alpha = group_items(self.curve_points, lambda point: point.alpha)
        return [max(by_alpha[alpha], key=lambda point: point.seeds) for alpha in sorted(by_alpha)]

    @cached_property
    def scatter_points(self) -> dict[tuple[Objective, float], list[ScatterPoint]]:
        """The points of Figure 4 by (objective, α). At α = 0, `mlm` represents chaining too."""
        return {
            (objective, alpha): [
                ScatterPoint(objective, alpha, alternation, similarity, fmean(precisions))
                for alternation, similarity in self.similarities.items()
                if (precisions := _collect_precisions(results, alternation))
            ]
            for (objective, alpha), results in _group_across_seeds(self.results_by_run).items()
            if self.similarities
        }

    @cached_property
    def correlations(self) -> dict[tuple[Objective, float], Correlation]:
        """The correlation of each group of `scatter_points`."""
        return {
            key: Correlation(*key, len(points), *compute_correlation(points))
            for key, points in self.scatter_points.items()
        }

    @cached_property
    def panels(self) -> dict[float, list[Objective]]:
        """The objectives to plot in each panel of Figure 4, keyed by α.

        The panels are those of `PANEL_ALPHAS`, or the nearest values that were run. `mlm` and
        `full` are omitted from a panel that has analogical or associative chaining.
        """
        by_alpha = group_items(self.scatter_points, lambda key: key[1])
        nearest = {
            min(by_alpha, key=lambda alpha: abs(alpha - panel_alpha))
            for panel_alpha in PANEL_ALPHAS
            if by_alpha
        }
        panels = {}
        for alpha in sorted(nearest if len(by_alpha) > len(PANEL_ALPHAS) else by_alpha):
            objectives = [objective for objective, _ in by_alpha[alpha]]
            has_chaining = Objective.ANALOGICAL in objectives or Objective.ASSOCIATIVE in objectives
            excluded = (Objective.MLM, Objective.FULL) if has_chaining else ()
            panels[alpha] = [objective for objective in objectives if objective not in excluded]
        return panels

    @cached_property
    def gains(self) -> list[AlternationGain]:
        """All alternations, in descending order of analogical minus associative precision."""
        pairs = [
            (baseline, result)
            for cell, result in self.results_by_run.items()
            if cell.objective is Objective.ANALOGICAL
            and (
                baseline := self.results_by_run.get(cell._replace(objective=Objective.ASSOCIATIVE))
            )
        ]
        trial_counts: Counter[tuple[str, str]] = Counter()
        hit_gains: Counter[tuple[str, str]] = Counter()
        for associative, analogical in pairs:
            trial_counts.update(analogical.trial_counts)
            hit_gains.update(analogical.hit_counts)
            hit_gains.subtract(associative.hit_counts)
        gains = []
        for alternation, words in group_items(trial_counts, lambda key: key[0]).items():
            similarity = self.similarities.get(alternation)
            gains.append(
                AlternationGain(
                    alternation,
                    max(words, key=hit_gains.__getitem__)[1],
                    similarity,
                    None
                    if similarity is None
                    else 1
                    + sum(
                        other_similarity > similarity
                        for other_similarity in self.similarities.values()
                    ),
                    fmean(_collect_precisions((pair[0] for pair in pairs), alternation)),
                    fmean(_collect_precisions((pair[1] for pair in pairs), alternation)),
                    sum(trial_counts[word] for word in words),
                )
            )
        return sorted(gains, key=lambda gain: gain.associative - gain.analogical)

    @property
    def top_gains(self) -> list[AlternationGain]:
        """The first `TOP_GAIN_COUNT` of `gains`, if they are positive."""
        return [gain for gain in self.gains[:TOP_GAIN_COUNT] if gain.analogical > gain.associative]


def compute_correlation(points: list[ScatterPoint]) -> tuple[float | None, float | None]:
    """Return Pearson's r of similarity and precision, and its two-tailed permutation p-value."""
    return compute_pearson_test([(point.similarity, point.precision) for point in points])


def _group_across_seeds(
    results: Mapping[GridCell, RunResult],
) -> dict[tuple[Objective, float], list[RunResult]]:
    cells = sorted(results, key=lambda cell: (list(Objective).index(cell.objective), cell.alpha))
    groups = group_items(cells, lambda cell: (cell.objective, cell.alpha))
    return {key: [results[cell] for cell in group] for key, group in groups.items()}


def _collect_precisions(results: Iterable[RunResult], alternation: str) -> list[float]:
    return [
        result.precisions[alternation] for result in results if alternation in result.precisions
    ]


def _compute_mean_and_std(values: list[float]) -> tuple[float, float | None]:
    return fmean(values), stdev(values) if len(values) > 1 else None
