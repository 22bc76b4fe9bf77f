"""Table and JSON output of `sworme eval`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from chainkit.cli.common import (
    create_console,
    format_percent,
    print_json,
    print_message,
    print_table,
)
from chainkit.evaluation.statistics import Estimate
from chainkit.runs.run import Run
from chainkit.tasks.sworme.config import SwormeRunOptions
from chainkit.tasks.sworme.evaluation import EvaluationReport, list_directions
from chainkit.tasks.sworme.metrics import RankingMetrics
from chainkit.text import escape_control_characters, format_count

PRECISION_HEADING, MRR_HEADING = "precision %", "MRR"


@dataclass
class ReportPrinter:
    """Prints the evaluation `report` of `run`, together with the evaluation settings."""

    run: Run
    options: SwormeRunOptions
    split: str
    negatives: str
    max_trials_per_token: int | None
    """None if every usage is a trial."""
    report: EvaluationReport

    def print_json(self) -> None:
        """Print the overall scores, the settings and every breakdown as one JSON object."""
        report, options = self.report, self.options
        metadata = {
            "run": self.run.name,
            "dataset": options.dataset,
            "objective": options.objective,
            "preset": options.preset,
            "alpha": options.alpha,
            "seed": self.run.config.seed,
            "warm_start": False,
            "on": self.split,
            "negatives": self.negatives,
            "per_token": self.max_trials_per_token,
        }
        breakdowns = {
            "by_pos": _serialize_groups(report.by_pos),
            "by_kind": report.by_kind and _serialize_groups(report.by_kind),
            "by_alternation": {
                name: _serialize_scores(scores) | {"kind": report.kinds.get(name)}
                for name, scores in report.by_alternation.items()
            },
            "by_direction": [
                {"from": direction.origin, "to": direction.target} | _serialize_scores(scores)
                for direction, scores in report.by_direction.items()
            ],
        }
        print_json(_serialize_scores(report.overall) | metadata | breakdowns)

    def print_tables(self, by_direction: bool) -> None:
        """Print the breakdown tables, with one row per direction if `by_direction` is set.

        The summary is printed last, so that it stays on screen.
        """
        report = self.report
        self._print_alternations()
        if by_direction:
            all_directions = [
                direction for name in report.by_alternation for direction in list_directions(name)
            ]
            _print_groups(
                "direction",
                {str(direction): report.by_direction[direction] for direction in all_directions},
            )
        if report.by_kind:
            _print_groups("in ChainNet mostly", report.by_kind)
        _print_groups("part of speech", report.by_pos)
        self._print_summary()

    def _print_summary(self) -> None:
        options, overall = self.options, self.report.overall
        limit_text = (
            f"up to {self.max_trials_per_token} for each token"
            if self.max_trials_per_token
            else "every usage"
        )
        print_wrapped(
            f"{self.run.name}: {options.objective}, {options.preset}, from scratch on "
            f"{options.dataset} at α = {options.alpha:g}, seed {self.run.config.seed}.\n"
            f"{format_count(overall.trial_count, 'trial')} of "
            f"{format_count(overall.word_count, f'{self.split} word')} ({limit_text}). "
            f"A trial has {overall.mean_candidate_count - 1:.0f} {self.negatives} negatives, on "
            f"average {overall.mean_same_alternation_count:.1f} of them from its own alternation. "
            "In brackets, 95% intervals over words.\n"
        )
        print_table(
            ("", PRECISION_HEADING, MRR_HEADING),
            [
                ("this model", *_format_cells(overall)),
                ("chance", format_percent(overall.chance_precision), f"{overall.chance_mrr:.3f}"),
                (
                    "baseline given alternation and side",
                    format_percent(overall.side_baseline),
                    "–",
                ),
                ("  and part of speech", format_percent(overall.side_and_pos_baseline), "–"),
                (
                    "this model, within the alternation",
                    format_precision(overall.within_precision),
                    "–",
                ),
                (
                    "chance, within the alternation",
                    format_percent(overall.chance_within_precision),
                    "–",
                ),
            ],
        )

    def _print_alternations(self) -> None:
        report = self.report
        rows: list[tuple[str | int, ...]] = [
            (
                name,
                report.kinds.get(name, "–"),
                scores.word_count,
                *_format_cells(scores),
                *(
                    format_percent(report.by_direction[direction].precision.value)
                    for direction in list_directions(name)
                ),
            )
            for name, scores in report.by_alternation.items()
        ]
        print_table(("a-b", "mostly", "words", PRECISION_HEADING, MRR_HEADING, "a→b", "b→a"), rows)
        print_message("a→b is the precision of extending a word from the meta-sense a to b.\n")


def print_wrapped(text: str) -> None:
    """Print `text`, wrapped to the terminal width."""
    create_console().print(escape_control_characters(text))


def _print_groups(heading: str, groups: Mapping[Any, RankingMetrics]) -> None:
    rows = [
        (name, scores.word_count, scores.trial_count, *_format_cells(scores))
        for name, scores in groups.items()
    ]
    print_table((heading, "words", "trials", PRECISION_HEADING, MRR_HEADING), rows)
    print_message("")


def _format_cells(scores: RankingMetrics) -> tuple[str, str]:
    return format_precision(scores.precision), format_mrr(scores.mrr)


def format_mrr(estimate: Estimate) -> str:
    """Format the mean reciprocal rank `estimate` with its confidence interval."""
    value, interval = estimate
    return f"{value:.3f}" + (" [{:.3f}–{:.3f}]".format(*interval) if interval else "")


def format_precision(estimate: Estimate) -> str:
    """Format the precision `estimate` as a percentage with its confidence interval."""
    value, interval = estimate
    return format_percent(value) + (
        f" [{'–'.join(map(format_percent, interval))}]" if interval else ""
    )


def _serialize_groups(groups: Mapping[Any, RankingMetrics]) -> dict[str, Any]:
    return {str(name): _serialize_scores(scores) for name, scores in groups.items()}


def _serialize_scores(scores: RankingMetrics) -> dict[str, Any]:
    return {
        "precision": scores.precision.value,
        "mrr": scores.mrr.value,
        "trials": scores.trial_count,
        "words": scores.word_count,
        "intervals": {"precision": scores.precision.interval, "mrr": scores.mrr.interval},
        "references": {
            "chance": scores.chance_precision,
            "chance_mrr": scores.chance_mrr,
            "alternation_and_side": scores.side_baseline,
            "alternation_side_and_pos": scores.side_and_pos_baseline,
        },
        "within_alternation": {
            "precision": scores.within_precision.value,
            "interval": scores.within_precision.interval,
            "chance": scores.chance_within_precision,
            "negatives": scores.mean_same_alternation_count,
        },
        "candidates": scores.mean_candidate_count,
    }
