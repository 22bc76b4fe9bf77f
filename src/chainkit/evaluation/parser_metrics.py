"""Parser evaluation: the metrics of §5 of the ChainNet paper, calibration and significance.

Example:
    evaluations = evaluate_parses(gold, parses)
    estimate_metrics(evaluation.one_best for evaluation in evaluations)["ulas"].value
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from chainkit.chains.model import Word
from chainkit.chains.parses import LABELS, Forest, Parse
from chainkit.chains.source import Source
from chainkit.evaluation.scores import (
    ROOT,
    Attachments,
    Score,
    compare_attachments,
    get_attachments,
    get_match_key,
)
from chainkit.evaluation.statistics import (
    PERMUTATION_COUNT,
    Estimate,
    compute_bootstrap,
    run_permutation_test,
)

METRICS = ("los", "uuas", "ulas")
ALPHA = 0.01
BIN_COUNT = 10


class Prediction(NamedTuple):
    """The probability of one predicted label or edge, and whether it matches the gold reading."""

    probability: float
    is_correct: bool


class ParseEvaluation(NamedTuple):
    """The evaluation of one word's parse against its gold readings."""

    form: str
    gold: Word
    """The gold reading that is closest to the best forest."""
    gold_forest: Forest
    """`gold` as a `Forest`, in the sense order of the parse."""
    one_best: Score
    n_best: Score
    """The score of the alternative with the highest UUAS, as in the paper's footnote 8."""
    labels: tuple[Prediction, ...]
    edges: tuple[Prediction, ...]
    """One for each sense. An edge is correct only if its parent, direction and label match gold."""
    confidence: float
    gold_probability: float
    """The mean probability that the model gives to the gold reading's labelled edges."""

    @property
    def confidence_gap(self) -> float:
        """The mean edge probability of the best forest minus that of the gold reading."""
        return self.confidence - self.gold_probability


def evaluate_parses(gold: Source, parses: Iterable[Parse]) -> list[ParseEvaluation]:
    """Evaluate each of `parses` whose word is in `gold` with the same senses."""
    evaluations = (evaluate_parse(gold.readings(parse.form), parse) for parse in parses)
    return [evaluation for evaluation in evaluations if evaluation]


def evaluate_parse(readings: Iterable[Word], parse: Parse) -> ParseEvaluation | None:
    """Evaluate `parse` against the gold `readings`. Return None if none has the same senses."""
    keys = [get_match_key(sense) for sense in parse.word.senses]
    gold_readings = [
        (word, gold_attachments)
        for word in readings
        if (gold_attachments := get_attachments(word)).keys() == set(keys)
    ]
    if not gold_readings:
        return None
    predictions = [_decode_forest(keys, forest) for forest in parse.forests]
    gold, gold_attachments = max(
        gold_readings, key=lambda gold: compare_attachments(gold[1], predictions[0]).sort_key
    )
    # Break UUAS ties by the parser's order, so that gold labels do not leak into the selection.
    n_best = max(
        (
            max(
                (compare_attachments(reference, prediction) for _, reference in gold_readings),
                key=lambda s: s.sort_key,
            )
            for prediction in predictions
        ),
        key=lambda score: score.correct_edges,
    )
    best_forest, gold_forest = parse.forests[0], _encode_forest(keys, gold_attachments)
    label_probabilities = parse.edges.sum(axis=1)
    labels = (
        Prediction(float(label_probabilities[index, label]), label == gold_forest[index][1])
        for index, (_, label) in enumerate(best_forest)
    )
    edges = zip(parse.get_edge_probabilities(best_forest), best_forest, gold_forest, strict=True)
    return ParseEvaluation(
        parse.form,
        gold,
        gold_forest,
        compare_attachments(gold_attachments, predictions[0]),
        n_best,
        tuple(labels),
        tuple(
            Prediction(probability, predicted_edge == gold_edge)
            for probability, predicted_edge, gold_edge in edges
        ),
        parse.compute_confidence(),
        parse.compute_confidence(gold_forest),
    )


def estimate_metrics(scores: Iterable[Score]) -> dict[str, Estimate]:
    """Return micro-averaged LOS, UUAS and ULAS of `scores`, with 95% bootstrap intervals over
    words.
    """
    estimates_by_metric = compute_bootstrap(
        scores, lambda sums: dict(zip(METRICS, sums[1:] / sums[0], strict=True))
    )
    return {metric: estimates_by_metric.get(metric, Estimate()) for metric in METRICS}


def select_confident_half(evaluations: Sequence[ParseEvaluation]) -> list[ParseEvaluation]:
    """Return the half of `evaluations` with the highest confidence, rounded up."""
    ranked = sorted(evaluations, key=lambda evaluation: -evaluation.confidence)
    return ranked[: (len(ranked) + 1) // 2]


class CalibrationBin(NamedTuple):
    """The predictions with a probability from `low` to `high`. The field names are JSON keys."""

    low: float
    high: float
    guesses: int
    confidence: float
    accuracy: float


class Calibration(NamedTuple):
    """Calibration metrics. The field names are JSON keys."""

    ece: float | None
    """The expected calibration error: the mean gap between confidence and accuracy."""
    bins: tuple[CalibrationBin, ...]
    """The reliability table: the non-empty bins among `BIN_COUNT` of equal width."""
    confident_half: float | None
    """The accuracy of the half of the predictions with the highest probabilities."""


def compute_calibration(predictions: Iterable[Prediction]) -> Calibration:
    """Compute the calibration of `predictions`: the `labels` or the `edges` of all evaluations."""
    ranked = sorted(predictions, key=lambda prediction: -prediction.probability)
    if not ranked:
        return Calibration(None, (), None)
    probabilities, is_correct = np.array(ranked, dtype=float).T
    bin_indices = np.minimum((probabilities * BIN_COUNT).astype(int), BIN_COUNT - 1)
    bins = tuple(
        CalibrationBin(
            index / BIN_COUNT,
            (index + 1) / BIN_COUNT,
            int(mask.sum()),
            float(probabilities[mask].mean()),
            float(is_correct[mask].mean()),
        )
        for index in range(BIN_COUNT)
        if (mask := bin_indices == index).any()
    )
    weighted_error = sum(row.guesses * abs(row.confidence - row.accuracy) for row in bins)
    return Calibration(
        weighted_error / len(ranked), bins, float(is_correct[: (len(ranked) + 1) // 2].mean())
    )


class SystemDifference(NamedTuple):
    """A significance test of system `one` against system `other`. The field names are JSON keys."""

    one: str
    other: str
    metric: str
    gain: float
    """The metric of `one` minus that of `other`."""
    p: float
    """The p-value, with Bonferroni correction for all tests of the comparison."""

    @property
    def significant(self) -> bool:
        """Whether the corrected p-value is below `ALPHA`."""
        return self.p < ALPHA


def compare_systems(
    systems: Mapping[str, Sequence[Score]], baseline: str | None = None
) -> list[SystemDifference]:
    """Test every pair of `systems`, or each system against `baseline`, on every metric.

    `systems` maps each name to its scores on the same words, in the same order.
    """
    pairs = list(combinations(systems, 2))
    if baseline is not None:
        pairs = [(name, baseline) for name in systems if name != baseline]
    test_count = len(pairs) * len(METRICS)
    # The smallest corrected p-value is about test_count / permutation_count: keep it below ALPHA.
    permutation_count = max(PERMUTATION_COUNT, round(2 * test_count / ALPHA))
    results = []
    for first, second in pairs:
        sense_count = sum(score.sense_count for score in systems[first])
        for column, metric in enumerate(METRICS if sense_count else (), start=1):
            word_differences = [
                a[column] - b[column] for a, b in zip(systems[first], systems[second], strict=True)
            ]
            p_value = min(
                1.0, run_permutation_test(word_differences, permutation_count) * test_count
            )
            results.append(
                SystemDifference(
                    first, second, metric, sum(word_differences) / sense_count, p_value
                )
            )
    return results


def rank_by_errors(evaluations: Iterable[ParseEvaluation]) -> list[ParseEvaluation]:
    """Return the `evaluations` with errors, by descending wrong-edge count and then confidence."""
    return sorted(
        (evaluation for evaluation in evaluations if count_wrong_edges(evaluation)),
        key=lambda evaluation: (-count_wrong_edges(evaluation), -evaluation.confidence),
    )


def count_wrong_edges(evaluation: ParseEvaluation) -> int:
    """Return the number of incorrect labelled edges in the best forest of `evaluation`."""
    return evaluation.one_best.sense_count - evaluation.one_best.correct_labelled_edges


def rank_by_confidence_gap(evaluations: Iterable[ParseEvaluation]) -> list[ParseEvaluation]:
    """Return the `evaluations` with a positive `confidence_gap`, in descending order of it."""
    return sorted(
        (evaluation for evaluation in evaluations if evaluation.confidence_gap > 0),
        key=lambda evaluation: -evaluation.confidence_gap,
    )


def _decode_forest(keys: Sequence[str], forest: Forest) -> Attachments:
    return {
        key: (LABELS[label], ROOT if keys[parent] == key else keys[parent])
        for key, (parent, label) in zip(keys, forest, strict=True)
    }


def _encode_forest(keys: Sequence[str], sense_attachments: Attachments) -> Forest:
    return tuple(
        (keys.index(sense_attachments[key][1] or key), LABELS.index(sense_attachments[key][0]))
        for key in keys
    )
