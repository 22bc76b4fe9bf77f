"""Compare the encoder with and without the adapter on held-out trials."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from chainkit.corpus.usages import POS_NAMES
from chainkit.evaluation.statistics import Estimate, FloatArray, compute_bootstrap
from chainkit.tasks.ranking.config import ADAPTER, PRETRAINED
from chainkit.tasks.ranking.trials import AdapterTrial

GAIN = "gain"
SCORES_FILE = "scores.json"


def compare_encoders(
    trials: Sequence[AdapterTrial], ranks: Mapping[str, Sequence[int]]
) -> dict[str, Estimate]:
    """Return the precision and MRR of both encoders, and the adapter's gain in each.

    `ranks` maps each model name to the rank of the positive word in each of `trials`. The bootstrap
    resamples words together with both encoders' results, so the gain's interval is paired.
    """
    rows_by_word: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    for trial, baseline, adapted in zip(trials, ranks[PRETRAINED], ranks[ADAPTER], strict=True):
        rows_by_word[trial.choices[0]].append(
            (1, baseline == 1, adapted == 1, 1 / baseline, 1 / adapted)
        )

    def compute_metrics(totals: FloatArray) -> dict[str, FloatArray]:
        means = totals[1:] / totals[0]
        return {
            f"{metric}_{model}": value
            for metric, (baseline, adapted) in (("precision", means[:2]), ("mrr", means[2:]))
            for model, value in (
                (PRETRAINED, baseline),
                (ADAPTER, adapted),
                (GAIN, adapted - baseline),
            )
        }

    return compute_bootstrap(
        (tuple(map(sum, zip(*rows, strict=True))) for rows in rows_by_word.values()),
        compute_metrics,
    )


def build_report(
    trials: Sequence[AdapterTrial], ranks: Mapping[str, Sequence[int]]
) -> dict[str, Any]:
    """Return the content of `SCORES_FILE`: `compare_encoders` overall and by part of speech."""
    groups = {"all": [*range(len(trials))]}
    for index, trial in enumerate(trials):
        groups.setdefault(POS_NAMES[trial.example.pos], []).append(index)
    report = {}
    for name, indices in groups.items():
        group_ranks = {
            model: [model_ranks[index] for index in indices] for model, model_ranks in ranks.items()
        }
        scores = compare_encoders([trials[index] for index in indices], group_ranks)
        report[name] = {
            "trials": len(indices),
            **{metric: estimate._asdict() for metric, estimate in scores.items()},
        }
    return report
