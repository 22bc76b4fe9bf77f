"""A SWORME run's metrics: overall, and by part of speech, kind, alternation and direction."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from chainkit.chains.model import Label
from chainkit.corpus.usages import POS_NAMES
from chainkit.errors import ChainkitError, UnavailableError, UsageError
from chainkit.lexicon.patterns import Pattern, PatternIndex
from chainkit.project.database import Project
from chainkit.runs.run import open_run
from chainkit.sources import published
from chainkit.sources.names import PUBLISHED
from chainkit.tasks.sworme.config import KIND
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.metrics import (
    RankingMetrics,
    TrialOutcome,
    compute_ranking_metrics,
    group_items,
)
from chainkit.tasks.sworme.trials import RankedTrial, read_ranking
from chainkit.workspace import Workspace


class AlternationKind(StrEnum):
    """The majority label of ChainNet's edges between an alternation's two meta-senses."""

    METAPHOR = "metaphor"
    METONYMY = "metonymy"
    NEITHER = "neither"
    """The metaphor and metonymy edge counts are equal, or both zero."""


class EvaluationReport(NamedTuple):
    """Ranking metrics for all trials and for each group of trials."""

    overall: RankingMetrics
    by_pos: dict[str, RankingMetrics]
    by_kind: dict[AlternationKind, RankingMetrics] | None
    """None if ChainNet is unavailable."""
    by_alternation: dict[str, RankingMetrics]
    by_direction: dict[Pattern, RankingMetrics]
    """Keyed by the pattern from the sibling's meta-sense to the target's."""
    kinds: Mapping[str, AlternationKind]


def build_report(
    outcomes: Sequence[TrialOutcome], kinds: Mapping[str, AlternationKind] | None
) -> EvaluationReport:
    """Compute the metrics of `outcomes`. `kinds` is the result of `classify_alternations`."""
    by_pos = _score_groups(outcomes, lambda outcome: outcome.target.pos)
    by_kind = kinds and _score_groups(outcomes, lambda outcome: kinds[outcome.target.alternation])
    return EvaluationReport(
        compute_ranking_metrics(outcomes),
        {name: by_pos[pos] for pos, name in POS_NAMES.items() if pos in by_pos},
        {kind: by_kind[kind] for kind in AlternationKind if kind in by_kind} if by_kind else None,
        _score_groups(outcomes, lambda outcome: outcome.target.alternation),
        _score_groups(outcomes, get_direction),
        kinds or {},
    )


def load_saved_trials(project: Project, run_name: str, split: str) -> list[RankedTrial]:
    """Return the ranked trials that the run `run_name` saved for `split`: validation or test."""
    if split not in (Role.VALIDATION, Role.TEST):
        raise UsageError(f"Invalid split “{split}”", "It must be “validation” or “test”.")
    run = open_run(project, run_name, KIND)
    if (ranking := read_ranking(run, Role(split))) is None:
        raise ChainkitError(
            f"The run “{run.name}” has no {split} trials yet", f"It is {run.get_status()}."
        )
    return list(ranking.trials)


def get_direction(outcome: TrialOutcome) -> Pattern:
    """Return the extension that `outcome` tests: from the sibling's meta-sense to the target's."""
    return Pattern(outcome.sibling.meta_sense, outcome.target.meta_sense)


def list_directions(alternation: str) -> tuple[Pattern, Pattern]:
    """Return both directions of `alternation`, which is a name such as `anm-fod`."""
    pattern = Pattern(*alternation.split("-"))
    return pattern, pattern.reverse


def classify_alternations(
    workspace: Workspace, alternations: Iterable[str]
) -> dict[str, AlternationKind] | None:
    """Return the kind of each of `alternations`, or None if ChainNet or WordNet is unavailable."""
    if not published.try_fetch_chainnet(workspace):
        return None
    workspace.progress("Reading ChainNet's patterns", 0, None)
    try:
        patterns = PatternIndex(workspace.open_source(PUBLISHED), workspace.meta_senses)
    except UnavailableError:
        return None
    return {
        alternation: classify_alternation(patterns, alternation)
        for alternation in set(alternations)
    }


def classify_alternation(patterns: PatternIndex, alternation: str) -> AlternationKind:
    """Return the majority label of the edges of `patterns` in both directions of `alternation`."""
    edges = (
        edge for direction in list_directions(alternation) for edge in patterns.get_edges(direction)
    )
    labels = Counter(edge.label for edge in edges)
    if labels[Label.METAPHOR] == labels[Label.METONYMY]:
        return AlternationKind.NEITHER
    return AlternationKind(labels.most_common(1)[0][0])


def _score_groups[Key](
    outcomes: Sequence[TrialOutcome], key: Callable[[TrialOutcome], Key]
) -> dict[Key, RankingMetrics]:
    return {
        name: compute_ranking_metrics(group) for name, group in group_items(outcomes, key).items()
    }
