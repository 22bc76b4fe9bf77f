"""Scoring one set of annotations against another, word by word."""

from typing import NamedTuple

from chainkit.chains.parses import TRAINING_WORDS
from chainkit.chains.source import Metadata, Source
from chainkit.errors import ChainkitError
from chainkit.evaluation.scores import Score, compute_best_score
from chainkit.tasks.parser.gold import require_forest
from chainkit.text import format_count, format_list, normalize_form


class SourceScores(NamedTuple):
    """The per-word scores of a predicted source, and notes on the excluded words."""

    scores: list[Score]
    unpredicted_count: int
    """Gold words with no prediction."""
    notes: list[str]


def score_sources(gold: Source, predicted: Source) -> SourceScores:
    """Score each word's first reading in `predicted` against its best-matching reading in
    `gold`."""
    scores, unpredicted, leaked, ambiguous = [], [], [], []
    training_forms = _get_training_words(predicted.metadata)
    gold = gold.optimize_for_lookups(len(gold))
    predicted = predicted.optimize_for_lookups(len(gold))
    for form in gold.forms():
        if not (predictions := predicted.readings(form)):
            unpredicted.append(form)
        elif predictions[0].model_labelled and normalize_form(form) in training_forms:
            leaked.append(form)
        else:
            readings = [require_forest(gold, reading) for reading in gold.readings(form)]
            scores.append(compute_best_score(readings, [require_forest(predicted, predictions[0])]))
            ambiguous += [form] * (len(predictions) > 1)
    without_gold = [form for form in predicted.forms() if form not in gold]
    notes = [
        f"{template.format(format_count(len(forms), 'word'))}: {format_list(forms)}."
        for forms, template in (
            (unpredicted, "Excluded {} with no prediction"),
            (without_gold, "Excluded {} with no gold"),
            (leaked, "Excluded {} that the parser trained on"),
            (ambiguous, "Scored only the first prediction of {}"),
        )
        if forms
    ]
    if not scores:
        raise ChainkitError(
            f"{gold.name} and {predicted.name} have no word to score",
            "\n".join(notes) or "Both are empty.",
        )
    return SourceScores(scores, len(unpredicted), notes)


def _get_training_words(metadata: Metadata) -> set[str]:
    """Parses that were imported from several files have each file's metadata under `sources`."""

    def get_list(key: str) -> list[object]:
        return value if isinstance(value := metadata.get(key), list) else []

    return {
        normalize_form(word) for word in get_list(TRAINING_WORDS) if isinstance(word, str)
    }.union(
        *(
            _get_training_words(source_metadata)
            for source_metadata in get_list("sources")
            if isinstance(source_metadata, dict)
        )
    )
