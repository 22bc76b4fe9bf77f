"""Compute the agreement report of a panel of raters."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from chainkit.chains.model import Label
from chainkit.errors import UsageError
from chainkit.evaluation.agreement import metrics as agreement_metrics
from chainkit.evaluation.agreement.features import FeatureOverlap, compute_feature_overlap
from chainkit.evaluation.agreement.raters import MAX_RATERS, RaterPanel
from chainkit.evaluation.agreement.structures import ForestStructure
from chainkit.evaluation.agreement.word_comparison import (
    ExclusionReason,
    WordAgreement,
    rank_by_disagreement,
)
from chainkit.evaluation.statistics import Estimate, compute_grouped_bootstrap


class PairAgreement(NamedTuple):
    """The agreement of two raters on their common words. The field names are JSON keys.

    The metrics are None if the raters have no included word in common.
    """

    raters: tuple[str, str]
    words: int = 0
    ari: float | None = None
    labels: float | None = None
    uuas: float | None = None
    ulas: float | None = None


class AgreementReport(NamedTuple):
    """All agreement metrics of a panel."""

    panel: RaterPanel
    cases: list[WordAgreement]
    """Every word, in descending order of disagreement."""
    word_count: int
    """The number of words that are included in the metrics."""
    excluded: dict[ExclusionReason, list[str]]
    metrics: dict[str, Estimate]
    """By the names in `agreement_metrics.METRIC_NAMES`."""
    undefined_reasons: dict[str, str]
    """An explanation for each metric whose value is None, by metric name."""
    pairs: list[PairAgreement]
    confusion: Counter[tuple[Label, Label]]
    """How often one rater gave the first label and another the second."""
    features: FeatureOverlap

    @property
    def is_directed(self) -> bool:
        """Whether `confusion` compares a first rater with a second. Otherwise it is symmetric."""
        return _has_only_pairs(self.panel)


def measure_agreement(panel: RaterPanel, seed: int = 0) -> AgreementReport:
    """Compute the report of `panel`, with `seed` for the bootstrap intervals.

    Raise `UsageError` if a group has more than `MAX_RATERS` raters.
    """
    if (max_rater_count := max(map(len, panel.groups), default=0)) > MAX_RATERS:
        raise UsageError(
            "Too many raters",
            f"There are {max_rater_count:,} raters, and the limit is {MAX_RATERS}.",
        )
    cases = rank_by_disagreement(panel)
    included_cases = [case for case in cases if case.exclusion_reason is None]
    excluded = {
        reason: [case.form for case in cases if case.exclusion_reason is reason]
        for reason in ExclusionReason
    }
    rater_indices = [
        {rater.name: index for index, rater in enumerate(group)} for group in panel.groups
    ]
    counts_by_word = (
        tuple(
            agreement_metrics.iter_word_counts(
                case.group_index,
                (rater_indices[case.group_index][name] for name, _ in case.compared),
                case.structures,
            )
        )
        for case in included_cases
    )
    metrics = compute_grouped_bootstrap(counts_by_word, agreement_metrics.compute_metrics, seed)
    metrics = metrics or dict.fromkeys(agreement_metrics.METRIC_NAMES, Estimate())
    structure_pairs = _count_structure_pairs(included_cases)
    return AgreementReport(
        panel=panel,
        cases=cases,
        word_count=len(included_cases),
        excluded={reason: sorted(forms) for reason, forms in excluded.items() if forms},
        metrics=metrics,
        undefined_reasons={
            name: _explain_undefined_metric(name, included_cases)
            if included_cases
            else _explain_no_words(panel, cases)
            for name, estimate in metrics.items()
            if estimate.value is None
        },
        pairs=[
            _compute_pair_agreement(
                (first.name, second.name), structure_pairs.get((first.name, second.name))
            )
            for group in panel.groups
            for first, second in combinations(group, 2)
        ],
        confusion=_compute_confusion_matrix(structure_pairs, _has_only_pairs(panel)),
        features=compute_feature_overlap(included_cases),
    )


_StructurePairCounts = Counter[tuple[ForestStructure, ForestStructure]]


def _count_structure_pairs(
    included_cases: Sequence[WordAgreement],
) -> dict[tuple[str, str], _StructurePairCounts]:
    """For each pair of rater names, count the occurrences of each pair of structures."""
    structure_pairs: dict[tuple[str, str], _StructurePairCounts] = {}
    for case in included_cases:
        rater_structures = zip((name for name, _ in case.compared), case.structures, strict=True)
        for (first_rater, first_structure), (second_rater, second_structure) in combinations(
            rater_structures, 2
        ):
            if (first_rater, second_rater) not in structure_pairs:
                structure_pairs[first_rater, second_rater] = Counter()
            structure_pairs[first_rater, second_rater][first_structure, second_structure] += 1
    return structure_pairs


def _compute_pair_agreement(
    raters: tuple[str, str], structure_pairs: _StructurePairCounts | None
) -> PairAgreement:
    if structure_pairs is None:
        return PairAgreement(raters)
    counts = np.array(
        [agreement_metrics.compute_pair_counts(*structures) for structures in structure_pairs],
        dtype=np.float64,
    )
    with np.errstate(invalid="ignore"):
        metrics = agreement_metrics.compute_pair_metrics(
            np.array(list(structure_pairs.values())) @ counts
        )
    names = "ari", "labels.any.percent.all", "uuas.all", "ulas.all"
    return PairAgreement(raters, structure_pairs.total(), *(float(metrics[name]) for name in names))


def _compute_confusion_matrix(
    structure_pairs: dict[tuple[str, str], _StructurePairCounts], is_directed: bool
) -> Counter[tuple[Label, Label]]:
    confusion: Counter[tuple[Label, Label]] = Counter()
    for pair_counter in structure_pairs.values():
        for (first, second), occurrence_count in pair_counter.items():
            for labels in zip(first.labels, second.labels, strict=True):
                confusion[labels] += occurrence_count
    if not is_directed:
        confusion += Counter(
            {(b, a): occurrence_count for (a, b), occurrence_count in confusion.items()}
        )
    return confusion


def _has_only_pairs(panel: RaterPanel) -> bool:
    return all(len(group) == 2 for group in panel.groups)


def _explain_no_words(panel: RaterPanel, cases: Sequence[WordAgreement]) -> str:
    if not panel.raters:
        if panel.is_intra_annotator:
            return "No annotator has repeated a word yet."
        return "There are no annotations to compare yet."
    if len(panel.raters) == 1:
        return "There is only one rater, and agreement needs two."
    if all(case.has_one_rater for case in cases):
        return "No word was read by two raters."
    return "Every word that two raters read is left out."


def _explain_undefined_metric(name: str, included_cases: Sequence[WordAgreement]) -> str:
    filter_name = name.rpartition(".")[2]
    filter_index = agreement_metrics.FILTERS.index(filter_name)
    if not any(
        agreement_metrics.filter_senses(case.structures)[filter_index] for case in included_cases
    ):
        subject = "word's prototypes" if filter_name == "ap" else "sense's connection"
        return f"The raters agree on no {subject}, so nothing passes {filter_name.upper()}."
    return "κ is 0/0 where no sense has the label, or every sense has: chance would agree fully."
