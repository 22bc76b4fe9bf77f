"""Output of `sworme eval` for an adapter run, which is warm-started and has its own test set."""

from typing import Any

import msgspec

from chainkit.cli.common import print_json, print_table
from chainkit.cli.sworme.reports import (
    MRR_HEADING,
    PRECISION_HEADING,
    format_mrr,
    format_precision,
    print_wrapped,
)
from chainkit.errors import ChainkitError, make_read_error
from chainkit.evaluation.statistics import Estimate
from chainkit.runs.events import RunStatus
from chainkit.runs.run import Run
from chainkit.storage.files import read_bytes
from chainkit.tasks.ranking.config import ADAPTER, PRETRAINED
from chainkit.tasks.ranking.evaluation import GAIN, SCORES_FILE
from chainkit.text import format_count

_METRICS = ("precision", "mrr")


def print_adapter_scores(run: Run, as_json: bool) -> None:
    """Print the saved test scores of the finished adapter `run`, as JSON if `as_json` is set."""
    if (status := run.get_status()) is not RunStatus.FINISHED:
        raise ChainkitError(f"The run “{run.name}” has no test scores yet", f"It is {status}.")
    path = run.directory / SCORES_FILE
    try:
        by_pos = msgspec.json.decode(read_bytes(path), type=dict[str, dict[str, Any]])
        overall = by_pos.pop("all")
        estimates = {
            model: [Estimate(**overall[f"{metric}_{model}"]) for metric in _METRICS]
            for model in (PRETRAINED, ADAPTER, GAIN)
        }
    except (msgspec.DecodeError, UnicodeError, KeyError, TypeError) as error:
        raise make_read_error(path, "The file is damaged.") from error
    if as_json:
        means = {
            metric: estimate.value
            for metric, estimate in zip(_METRICS, estimates[ADAPTER], strict=True)
        }
        print_json(means | overall | {"run": run.name, "warm_start": True, "by_pos": by_pos})
        return
    print_wrapped(
        f"{run.name} is a warm start: its encoder was pretrained on all senses of the test words, "
        "and its candidates are real words. Do not compare it with runs trained from scratch.\n"
        f"{format_count(overall['trials'], 'trial')}, one for each test word. "
        "In brackets, 95% intervals over words.\n"
    )
    rows = [
        (model, format_precision(precision), format_mrr(mrr))
        for model, (precision, mrr) in estimates.items()
    ]
    print_table(("warm start", PRECISION_HEADING, MRR_HEADING), rows)
