"""Table and JSON output of `flu eval`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from chainkit.cli.common import format_percent, print_json, print_message, print_table
from chainkit.errors import ChainkitError
from chainkit.runs.run import Run
from chainkit.tasks.flu.baselines import PhraseTable
from chainkit.tasks.flu.config import ChainingObjective, FluRunOptions
from chainkit.tasks.flu.data import load_phrase_table
from chainkit.tasks.flu.evaluation import (
    compute_accuracy_gain,
    compute_accuracy_metrics,
    group_runs_by_options,
)
from chainkit.tasks.flu.examples import EntailmentExample, FluTask
from chainkit.tasks.flu.predictions import read_predictions
from chainkit.text import format_count, format_list

SIGNIFICANCE_LEVEL = 0.05
CATEGORIES_PER_TABLE = 4
_TITLES = {
    FluTask.IMPLI: "IMPLI, the manually written examples",
    FluTask.FIGQA: "Fig-QA, the dev set",
}
_IMPLI_SPLIT_WARNING = "The paper's IMPLI scores use a different split and are not comparable."


@dataclass(frozen=True)
class FluEvaluation:
    """The results of several runs on the same examples."""

    title: str
    examples: Sequence[EntailmentExample]
    categories: Sequence[str]
    runs: Sequence[Run]
    correct_by_run: Mapping[str, Sequence[bool]]
    """Run name → whether the prediction for each example is correct."""

    @property
    def phrase_table(self) -> PhraseTable | None:
        """The phrase table baseline of the first run that has one."""
        return next(filter(None, map(load_phrase_table, self.runs)), None)


def build_task_evaluations(runs: Sequence[Run]) -> list[FluEvaluation]:
    """Group `runs` by task and load their saved predictions.

    Raises:
        ChainkitError: Two runs of one task were evaluated on different examples.
    """
    evaluations = []
    for task in dict.fromkeys(run.load_options(FluRunOptions).task for run in runs):
        task_runs = [run for run in runs if run.load_options(FluRunOptions).task is task]
        predictions_by_run = {run.name: read_predictions(run) for run in task_runs}
        examples = [prediction.example for prediction in predictions_by_run[task_runs[0].name]]
        for name, predictions in predictions_by_run.items():
            if [prediction.example for prediction in predictions] != examples:
                raise ChainkitError(
                    f"“{name}” and “{task_runs[0].name}” were tested on different examples",
                    "Evaluate each run separately.",
                )
        correct_by_run = {
            name: [prediction.correct for prediction in predictions]
            for name, predictions in predictions_by_run.items()
        }
        evaluations.append(
            FluEvaluation(_TITLES[task], examples, task.categories, task_runs, correct_by_run)
        )
    return evaluations


def build_file_evaluation(
    path: Path,
    examples: list[EntailmentExample],
    runs: Sequence[Run],
    correct_by_run: Mapping[str, Sequence[bool]],
) -> FluEvaluation:
    """Build the evaluation of `runs` on a user's table.

    Args:
        path: The table, whose file name becomes the title.
        examples: The table's labelled examples.
        runs: The evaluated runs.
        correct_by_run: Run name → whether the prediction for each example is correct.
    """
    categories = sorted({category for example in examples for category in example.categories})
    return FluEvaluation(path.name, examples, categories, runs, correct_by_run)


def print_evaluations(evaluations: Sequence[FluEvaluation], as_json: bool) -> None:
    """Print the accuracy tables and paired tests of `evaluations`, or JSON if `as_json` is set."""
    tables = [_compute_rows(evaluation) for evaluation in evaluations]
    if as_json:
        print_json(tables[0][0] | {"rows": [row for rows in tables for row in rows]})
        return
    for evaluation, rows in zip(evaluations, tables, strict=True):
        if evaluation is not evaluations[0]:
            print_message("")
        print_message(f"{evaluation.title}: accuracy in %, with 95% intervals")
        for start in range(0, len(evaluation.categories) or 1, CATEGORIES_PER_TABLE):
            print_message("")
            _print_accuracy_table(rows, evaluation.categories[start : start + CATEGORIES_PER_TABLE])
        if rows[1:]:
            _print_gains(rows)
        if evaluation.title == _TITLES[FluTask.IMPLI]:
            print_message(f"\n{_IMPLI_SPLIT_WARNING}")


def _compute_rows(evaluation: FluEvaluation) -> list[dict[str, Any]]:
    """Return one JSON row per seed group, with a Bonferroni-corrected test against the first."""
    seed_groups = group_runs_by_options(evaluation.runs)
    table = evaluation.phrase_table
    examples = evaluation.examples
    correct_by_group = [
        [evaluation.correct_by_run[run.name] for run in group] for group in seed_groups
    ]
    rows = []
    for group, group_correct in zip(seed_groups, correct_by_group, strict=True):
        options = group[0].load_options(FluRunOptions)
        row: dict[str, Any] = msgspec.to_builtins(
            compute_accuracy_metrics(examples, group_correct, table)
        )
        row["categories"] = {
            category: msgspec.to_builtins(
                compute_accuracy_metrics(examples, group_correct, table, category)
            )
            for category in evaluation.categories
        }
        row |= {
            "task": options.task,
            "model": options.config.model,
            "chaining": options.chaining,
            "sample": options.config.sample_size,
            "runs": {
                run.name: sum(evaluation.correct_by_run[run.name]) / len(examples) for run in group
            },
            "comparison": None,
        }
        if group is not seed_groups[0]:
            comparison = compute_accuracy_gain(examples, group_correct, correct_by_group[0])
            row["comparison"] = {
                "against": [run.name for run in seed_groups[0]],
                "gain": comparison.estimate.value,
                "interval": comparison.estimate.interval,
                "p": min(1.0, comparison.p_value * (len(seed_groups) - 1)),
            }
        rows.append(row)
    return rows


def _print_accuracy_table(rows: list[dict[str, Any]], categories: Sequence[str]) -> None:
    def select_columns(row: dict[str, Any]) -> list[dict[str, Any]]:
        return [*(row["categories"][category] for category in categories), row]

    table_rows: list[list[str | int]] = [
        [
            _format_row_label(row),
            *(
                f"{format_percent(column['accuracy'])}\n{_format_interval(column['interval'])}"
                for column in select_columns(row)
            ),
        ]
        for row in rows
    ]
    for baseline in ("majority", "phrase_table"):
        if rows[0][baseline] is not None:
            scores = (format_percent(column[baseline]) for column in select_columns(rows[0]))
            table_rows.append([baseline.replace("_", " "), *scores])
    table_rows.append(["examples", *(column["examples"] for column in select_columns(rows[0]))])
    print_table(["", *categories, "all"], table_rows)


def _print_gains(rows: list[dict[str, Any]]) -> None:
    correction_text = f", corrected for {len(rows) - 1} tests" if rows[2:] else ""
    print_message(
        f"\nAgainst {format_list(list(rows[0]['runs']), 3)}, by a paired test{correction_text}:"
    )
    for row in rows[1:]:
        comparison = row["comparison"]
        interval = " to ".join(f"{100 * bound:+.1f}" for bound in comparison["interval"] or ())
        p_text = "p < 0.001" if comparison["p"] < 0.001 else f"p = {comparison['p']:.3f}"
        verdict = "better" if comparison["gain"] > 0 else "worse"
        verdict = verdict if comparison["p"] < SIGNIFICANCE_LEVEL else "no clear difference"
        print_message(
            f"  {_format_run_names(row)}: {100 * comparison['gain']:+.1f} ({interval or '–'}), "
            f"{p_text}, {verdict}"
        )
    if any(len(row["runs"]) == 1 for row in rows):
        print_message("With one seed, a difference may be due to the seed and not to the method.")


def _format_row_label(row: dict[str, Any]) -> str:
    details = [Path(row["model"]).name]
    if row["chaining"] is not ChainingObjective.NONE:
        details.append(f"{row['chaining']} chaining")
    if row["sample"]:
        details.append(f"a sample of {row['sample']:,}")
    return "\n  ".join([_format_run_names(row), *details])


def _format_run_names(row: dict[str, Any]) -> str:
    first, *others = row["runs"]
    return f"{first} +{format_count(len(others), 'seed')}" if others else str(first)


def _format_interval(bounds: tuple[float, float] | None) -> str:
    return "–".join(map(format_percent, bounds or ()))
