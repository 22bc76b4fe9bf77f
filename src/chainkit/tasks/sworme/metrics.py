"""Precision and mean reciprocal rank (MRR) of ranked trials, and their random baselines."""

from collections.abc import Callable, Iterable, Sequence
from math import isclose
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct, field

from chainkit.evaluation.statistics import Estimate, FloatArray, compute_bootstrap
from chainkit.tasks.sworme.trials import PartitionedToken, RankedTrial


class TrialOutcome(NamedTuple):
    """The fields of a ranked trial that the metrics need. Each count includes the sibling."""

    target: PartitionedToken
    sibling: PartitionedToken
    rank: int
    rank_in_alternation: int
    """The sibling's 1-based rank among the candidates of the target's alternation."""
    candidate_count: int
    same_alternation_count: int
    same_side_count: int
    """The number of candidates with both the sibling's alternation and its meta-sense."""
    same_side_and_pos_count: int


class RankingMetrics(Struct, frozen=True):
    """Metrics over a set of trials. The `chance_*` fields are those of a random ranking."""

    trial_count: int = field(name="trials")
    word_count: int = field(name="words")
    precision: Estimate
    mrr: Estimate
    within_precision: Estimate = field(name="within")
    """Precision among the candidates of the target's alternation."""
    chance_precision: float = field(name="chance")
    chance_mrr: float = field(name="chance_mrr")
    chance_within_precision: float = field(name="chance_within")
    side_baseline: float = field(name="knowing_side")
    """The precision of a random choice among tokens of the sibling's alternation and meta-sense."""
    side_and_pos_baseline: float = field(name="knowing_side_and_pos")
    mean_candidate_count: float = field(name="candidates")
    mean_same_alternation_count: float = field(name="same_alternation")
    """The mean number of negatives from the target's alternation."""


def summarize_trial(trial: RankedTrial) -> TrialOutcome:
    """Return the ranks and candidate counts of `trial`."""
    sibling = trial.sibling
    same_alternation = [
        token for token in trial.candidates if token.alternation == sibling.alternation
    ]
    same_side = [token for token in same_alternation if token.meta_sense == sibling.meta_sense]
    return TrialOutcome(
        trial.target,
        sibling,
        trial.rank,
        same_alternation.index(sibling) + 1,
        len(trial.candidates),
        len(same_alternation),
        len(same_side),
        sum(token.pos == sibling.pos for token in same_side),
    )


def compute_summary_metrics(trials: Sequence[RankedTrial]) -> dict[str, float]:
    """Return the `precision` and `mrr` of `trials`, which a run logs during training."""
    return {
        "precision": fmean(trial.rank == 1 for trial in trials),
        "mrr": fmean(1 / trial.rank for trial in trials),
    }


def compute_ranking_metrics(outcomes: Sequence[TrialOutcome]) -> RankingMetrics:
    """Average the non-empty `outcomes`, with confidence intervals from a bootstrap over words."""
    rows_by_word: dict[int, list[tuple[float, ...]]] = {}
    for outcome in outcomes:
        counts = 1, outcome.rank == 1, 1 / outcome.rank, outcome.rank_in_alternation == 1
        rows_by_word.setdefault(outcome.target.word_id, []).append(counts)

    def compute_means(totals: FloatArray) -> dict[int, FloatArray]:
        return dict(enumerate(totals[1:] / totals[0]))

    totals = (tuple(map(sum, zip(*rows, strict=True))) for rows in rows_by_word.values())
    precision, mrr, within_precision = map(
        _drop_degenerate_interval, compute_bootstrap(totals, compute_means).values()
    )
    candidate_counts = [outcome.candidate_count for outcome in outcomes]
    random_mrr = {
        size: _compute_chance_precision(range(1, size + 1)) for size in set(candidate_counts)
    }
    return RankingMetrics(
        trial_count=len(outcomes),
        word_count=len(rows_by_word),
        precision=precision,
        mrr=mrr,
        within_precision=within_precision,
        chance_precision=_compute_chance_precision(candidate_counts),
        chance_mrr=fmean(random_mrr[size] for size in candidate_counts),
        chance_within_precision=_compute_chance_precision(
            outcome.same_alternation_count for outcome in outcomes
        ),
        side_baseline=_compute_chance_precision(outcome.same_side_count for outcome in outcomes),
        side_and_pos_baseline=_compute_chance_precision(
            outcome.same_side_and_pos_count for outcome in outcomes
        ),
        mean_candidate_count=fmean(candidate_counts),
        mean_same_alternation_count=fmean(
            outcome.same_alternation_count - 1 for outcome in outcomes
        ),
    )


def group_items[Item, Key](
    items: Iterable[Item], key: Callable[[Item], Key]
) -> dict[Key, list[Item]]:
    """Group `items` by `key`, preserving their order."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _compute_chance_precision(candidate_counts: Iterable[int]) -> float:
    return fmean(1 / size for size in candidate_counts)


def _drop_degenerate_interval(estimate: Estimate) -> Estimate:
    """Remove a zero-width interval, which would imply certainty.

    The bootstrap gives one when all words have the same score, as when a few words all score 0.
    """
    low, high = estimate.interval or (0, 0)
    return Estimate(estimate.value) if isclose(low, high) else estimate
