"""Compare raters' readings of one word: its inclusion, its disagreement and the cause."""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from chainkit.chains.model import Word
from chainkit.chains.source import Metadata
from chainkit.evaluation.agreement.raters import RaterPanel, group_readings_by_word
from chainkit.evaluation.agreement.structures import (
    CACHE_SIZE,
    ForestStructure,
    compare_structures,
    extract_structure,
)
from chainkit.evaluation.scores import sum_scores


class DisagreementCause(StrEnum):
    """The first aspect, in this order, on which raters differ. Each tends to cause the next."""

    PROTOTYPE = "prototype"
    ATTACHMENT = "attachment"
    LABEL = "label"
    ALTERATION = "split/virtual"


class ExclusionReason(StrEnum):
    """The reason why a word is excluded from all metrics."""

    ONE_RATER = "one_rater"
    INVALID = "faulty"
    SENSES_DIFFER = "senses_differ"
    UNKNOWN = "unknown"
    ONE_SENSE = "one_sense"

    @property
    def description(self) -> str:
        return {
            ExclusionReason.ONE_RATER: "read by one rater only",
            ExclusionReason.INVALID: "with an incomplete or invalid reading",
            ExclusionReason.SENSES_DIFFER: "with senses that differ between raters",
            ExclusionReason.UNKNOWN: "unknown to a rater",
            ExclusionReason.ONE_SENSE: "with only one sense",
        }[self]

    @property
    def short_description(self) -> str:
        return self.value.replace("_", " ")


class RaterReading(NamedTuple):
    """A reading and the name of its rater."""

    rater: str
    word: Word


class WordAgreement(NamedTuple):
    """The comparison of all readings of one word within one group of raters."""

    form: str
    group_index: int
    readings: tuple[RaterReading, ...]
    """All readings. A rater with several equally valid readings occurs more than once."""
    exclusion_reason: ExclusionReason | None = None
    compared: tuple[RaterReading, ...] = ()
    """One reading for each rater. Empty if the readings cannot be compared."""
    structures: tuple[ForestStructure, ...] = ()
    disagreement: float | None = None
    """One minus the mean ULAS of the pairs of raters."""
    cause: DisagreementCause | None = None
    credits: Mapping[str, Metadata | None] = {}
    """The attribution of each rater, which is stored with a reading that is accepted."""

    @property
    def is_agreed(self) -> bool:
        """Whether all raters, at least two, have the same forest. Their slippages may differ."""
        return bool(self.structures) and self.cause is None

    @property
    def has_one_rater(self) -> bool:
        return self.exclusion_reason is ExclusionReason.ONE_RATER

    @property
    def status_text(self) -> str:
        """A short text: the cause of disagreement, the exclusion reason, or "agree"."""
        if self.exclusion_reason and not self.structures:
            return self.exclusion_reason.short_description
        return self.cause or "agree"


def rank_by_disagreement(panel: RaterPanel) -> list[WordAgreement]:
    """Compare every word of `panel`, in descending disagreement, single-rater words last."""

    def get_sort_key(case: WordAgreement) -> tuple[bool, bool, float, int, str]:
        sense_count = len(case.structures[0].labels) if case.cause else 0
        return (
            case.has_one_rater,
            case.is_agreed,
            -(case.disagreement or 0),
            -sense_count,
            case.form,
        )

    return sorted(_iter_word_agreements(panel), key=get_sort_key)


def _iter_word_agreements(panel: RaterPanel) -> Iterator[WordAgreement]:
    for group_index, raters in enumerate(panel.groups):
        credits = {rater.name: rater.credit for rater in raters}
        for words in group_readings_by_word(raters):
            readings = [
                [RaterReading(raters[rater_index].name, w) for w in words[rater_index]]
                for rater_index in words
            ]
            yield compare_readings(readings, group_index)._replace(credits=credits)


def compare_readings(
    readings_by_rater: Sequence[Sequence[RaterReading]], group_index: int = 0
) -> WordAgreement:
    """Compare the readings of one word. `readings_by_rater` has one sequence for each rater."""
    readings = tuple(reading for rater_readings in readings_by_rater for reading in rater_readings)
    form = readings[0].word.form
    if len(readings_by_rater) < 2:
        return WordAgreement(form, group_index, readings, ExclusionReason.ONE_RATER)
    keys, all_structures = zip(
        *(extract_structure(reading.word) for reading in readings), strict=True
    )
    if None in all_structures:
        return WordAgreement(form, group_index, readings, ExclusionReason.INVALID)
    if len(set(keys)) > 1:
        return WordAgreement(form, group_index, readings, ExclusionReason.SENSES_DIFFER)
    compared, structures = readings, all_structures
    if len(readings) > len(readings_by_rater):
        selected_indices = _select_best_readings(
            [reading.rater for reading in readings], all_structures
        )
        compared, structures = (
            tuple(readings[i] for i in selected_indices),
            tuple(all_structures[i] for i in selected_indices),
        )
    if len(keys[0]) < 2:
        cause = DisagreementCause.ALTERATION if len(set(structures)) > 1 else None
        return WordAgreement(
            form, group_index, readings, ExclusionReason.ONE_SENSE, compared, structures, 0.0, cause
        )
    exclusion_reason = (
        None if all(reading.word.known for reading in compared) else ExclusionReason.UNKNOWN
    )
    return WordAgreement(
        form,
        group_index,
        readings,
        exclusion_reason,
        compared,
        structures,
        *_compute_disagreement(structures),
    )


def _select_best_readings(
    raters: Sequence[str], structures: Sequence[ForestStructure]
) -> list[int]:
    """Greedily select each rater's reading that best matches the others. Return their indices."""
    indices_by_rater = {
        name: [i for i, rater in enumerate(raters) if rater == name] for name in raters
    }
    for name, candidate_indices in indices_by_rater.items():
        other_index_lists = [
            other_indices
            for other_name, other_indices in indices_by_rater.items()
            if other_name != name
        ]
        scores = {
            index: sum_scores(
                max(
                    (compare_structures(structures[index], structures[i]) for i in other_indices),
                    key=lambda s: s.sort_key,
                )
                for other_indices in other_index_lists
            ).sort_key
            for index in candidate_indices
        }
        indices_by_rater[name] = [max(candidate_indices, key=scores.__getitem__)]
    return [selected_index for (selected_index,) in indices_by_rater.values()]


@lru_cache(CACHE_SIZE)
def _compute_disagreement(
    structures: tuple[ForestStructure, ...],
) -> tuple[float, DisagreementCause | None]:
    total_score = sum_scores(
        compare_structures(first, second) for first, second in combinations(structures, 2)
    )
    aspects = ((s.prototypes, s.heads, s.labels, s.alterations) for s in structures)
    values_by_cause = zip(DisagreementCause, zip(*aspects, strict=True), strict=True)
    cause = next((cause for cause, values in values_by_cause if len(set(values)) > 1), None)
    return (
        total_score.sense_count - total_score.correct_labelled_edges
    ) / total_score.sense_count, cause
