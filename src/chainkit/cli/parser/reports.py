"""Table and JSON output of `parser eval`, `parser compare` and `parser score`."""

from collections.abc import Sequence
from typing import Any

from chainkit.cli.common import format_percent, print_json, print_message, print_table
from chainkit.evaluation.parser_metrics import (
    ALPHA,
    METRICS,
    Calibration,
    compare_systems,
    compute_calibration,
    estimate_metrics,
    select_confident_half,
)
from chainkit.evaluation.scores import Score, sum_scores
from chainkit.evaluation.statistics import PERMUTATION_COUNT, Estimate
from chainkit.tasks.parser.evaluation import ParserComparison
from chainkit.tasks.parser.source_scoring import SourceScores
from chainkit.text import format_count

_DECODING_LABELS = {"one_best": "1-best", "n_best": "n-best"}


def print_evaluation(result: ParserComparison, as_json: bool) -> None:
    """Print the scores and calibration of the one parser in `result`, as JSON if `as_json`."""
    ((name, outcomes),) = result.outcomes.items()
    one_best = [outcome.one_best for outcome in outcomes]
    n_best = [outcome.n_best for outcome in outcomes]
    confident_scores = [outcome.one_best for outcome in select_confident_half(outcomes)]
    calibrations = {
        "labels": compute_calibration(
            prediction for outcome in outcomes for prediction in outcome.labels
        ),
        "edges": compute_calibration(
            prediction for outcome in outcomes for prediction in outcome.edges
        ),
    }
    if as_json:
        details = {
            "parser": name,
            "gold": result.gold_name,
            "on": result.split_name,
            "n_best": _serialize_scores(n_best),
            "confident_half": _serialize_scores(confident_scores),
            "calibration": {
                kind: _serialize_calibration(values) for kind, values in calibrations.items()
            },
        }
        print_json(_serialize_scores(one_best) | details)
        return
    print_message(
        f"{name} against {result.gold_name}, {result.split_name}: {_format_sample_size(one_best)}. "
        "In brackets, 95% intervals.\n"
    )
    rows = {"1-best": one_best, "n-best": n_best, "confident half": confident_scores}
    print_table(
        ["", *map(str.upper, METRICS)],
        ([row, *_format_cells(values)] for row, values in rows.items()),
    )
    print_message("")
    print_table(
        ["", "calibration error", "accuracy of the most confident half"],
        (
            [kind, format_percent(calibration.ece), format_percent(calibration.confident_half)]
            for kind, calibration in calibrations.items()
        ),
    )


def print_comparison(result: ParserComparison, as_json: bool) -> None:
    """Print each parser's scores in `result` and the pairwise tests, as JSON if `as_json`."""
    scores = {
        decoding: {
            name: [getattr(outcome, decoding) for outcome in entries]
            for name, entries in result.outcomes.items()
        }
        for decoding in _DECODING_LABELS
    }
    tests = {decoding: compare_systems(systems) for decoding, systems in scores.items()}
    if as_json:
        parsers = [
            {
                "name": name,
                **_serialize_scores(one_best),
                "n_best": _serialize_scores(scores["n_best"][name]),
            }
            for name, one_best in scores["one_best"].items()
        ]
        entries = [
            {**test._asdict(), "rank": decoding, "significant": test.significant}
            for decoding in _DECODING_LABELS
            for test in tests[decoding]
        ]
        print_json(
            {
                "gold": result.gold_name,
                "on": result.split_name,
                "parsers": parsers,
                "differences": entries,
            }
        )
        return
    size = _format_sample_size(next(iter(scores["one_best"].values())))
    print_message(
        f"Against {result.gold_name}, {result.split_name}: {size}. In brackets, 95% intervals."
    )
    for decoding, heading in _DECODING_LABELS.items():
        rows = [[name, *_format_cells(entries)] for name, entries in scores[decoding].items()]
        gains: dict[str, list[str]] = {}
        for test in tests[decoding]:
            cell = f"{100 * test.gain:+.1f} p={test.p:.3f}{'*' if test.significant else ''}"
            gains.setdefault(f"{test.one} − {test.other}", []).append(cell)
        print_message("")
        print_table(
            [heading, *map(str.upper, METRICS)],
            rows + [[pair, *cells] for pair, cells in gains.items()],
        )
    print_message(
        f"\n* p < {ALPHA} in a paired, two-tailed permutation test (r = {PERMUTATION_COUNT:,}),\n"
        "  with Bonferroni's correction for all the tests in its table."
    )


def print_scores(result: SourceScores, as_json: bool) -> None:
    """Print the scores of predicted against gold annotations in `result`, as JSON if `as_json`."""
    if as_json:
        print_json(_serialize_scores(result.scores) | {"unpredicted": result.unpredicted_count})
        return
    print_message(f"{_format_sample_size(result.scores)}. In brackets, 95% intervals.\n")
    print_table(list(map(str.upper, METRICS)), [_format_cells(result.scores)])


def _serialize_scores(scores: Sequence[Score]) -> dict[str, Any]:
    estimates_by_metric = estimate_metrics(scores)
    return {
        **{metric: estimate.value for metric, estimate in estimates_by_metric.items()},
        "intervals": {
            metric: estimate.interval for metric, estimate in estimates_by_metric.items()
        },
        "words": len(scores),
        "senses": sum_scores(scores).sense_count,
    }


def _serialize_calibration(result: Calibration) -> dict[str, Any]:
    return result._asdict() | {"bins": [row._asdict() for row in result.bins]}


def _format_sample_size(scores: Sequence[Score]) -> str:
    sense_count = sum_scores(scores).sense_count
    return f"{format_count(len(scores), 'word')}, {format_count(sense_count, 'sense')}"


def _format_cells(scores: Sequence[Score]) -> list[str]:
    return list(map(_format_estimate, estimate_metrics(scores).values()))


def _format_estimate(estimate: Estimate) -> str:
    interval = f" [{'–'.join(map(format_percent, estimate.interval))}]" if estimate.interval else ""
    return format_percent(estimate.value) + interval
