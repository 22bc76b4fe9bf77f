from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from chainkit.chains import edits
from chainkit.chains.model import Label, Verdict
from chainkit.errors import UsageError
from chainkit.evaluation.agreement.raters import MAX_RATERS, Rater, RaterPanel
from chainkit.evaluation.agreement.report import measure_agreement
from chainkit.evaluation.agreement.word_comparison import DisagreementCause, ExclusionReason
from chainkit.evaluation.statistics import compute_adjusted_rand_index
from tests.support import generate_forests, make_word


def build_report(*raters):
    """Each of `raters` is a list of words, or a mapping from form to a `make_word` shape."""
    lists = [
        [make_word(shape, form) for form, shape in rater_words.items()]
        if isinstance(rater_words, dict)
        else rater_words
        for rater_words in raters
    ]
    return measure_agreement(RaterPanel([[Rater(f"r{i}", words) for i, words in enumerate(lists)]]))


def get_metric_values(report):
    return {name: estimate.value for name, estimate in report.metrics.items()}


@st.composite
def generate_studies(draw):
    """Generate the readings of two to four raters for the same words."""
    sizes = draw(st.lists(st.integers(2, 4), min_size=1, max_size=5))
    return [
        [draw(generate_forests(size, size, f"w{index}")) for index, size in enumerate(sizes)]
        for _ in range(draw(st.integers(2, 4)))
    ]


@settings(max_examples=40)
@given(generate_studies(), st.sampled_from(["all", "ap", "ac"]), st.sampled_from([*Label, "any"]))
def test_measure_agreement_kappa_matches_nltk(raters, filter_name, label):
    from nltk.metrics.agreement import AnnotationTask

    rows = []
    for readings in zip(*raters, strict=True):
        same_prototypes = len({tuple(s.id for s in word.prototypes) for word in readings}) == 1
        for senses in zip(*(word.senses for word in readings), strict=True):
            if {"all": True, "ap": same_prototypes, "ac": len({s.parent for s in senses}) == 1}[
                filter_name
            ]:
                answers = [str(s.label if label == "any" else s.label is label) for s in senses]
                rows += [(rater, senses[0].key, answer) for rater, answer in enumerate(answers)]
    actual = get_metric_values(build_report(*raters))[f"labels.{label}.kappa.{filter_name}"]
    if len({answer for *_, answer in rows}) < 2:
        assert actual is None
    else:
        assert actual == pytest.approx(AnnotationTask(rows).pi())


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=8))
def test_compute_adjusted_rand_index_matches_pair_counting_formula(items):
    same_cluster = [(x[0] == y[0], x[1] == y[1]) for x, y in combinations(items, 2)]
    a, b, c, d = (same_cluster.count((i, j)) for i in (True, False) for j in (True, False))
    expected = 2 * (a * d - b * c) / ((a + b) * (b + d) + (a + c) * (c + d)) if b or c else 1
    assert compute_adjusted_rand_index(*zip(*items, strict=True)) == pytest.approx(expected)


@settings(max_examples=25)
@given(generate_studies(), st.randoms())
def test_measure_agreement_is_order_independent_and_never_nan(raters, rng):
    assume(len(raters[0]) > 1)
    report = build_report(*raters)
    shuffled = [rng.sample(words, len(words)) for words in reversed(raters)]
    assert get_metric_values(build_report(*shuffled)) == pytest.approx(get_metric_values(report))
    for name, (value, interval) in report.metrics.items():
        assert (value is None) == (name in report.undefined_reasons)
        assert all(-1.001 <= x <= 1.001 for x in (value or 0, *(interval or ())))


def test_measure_agreement_weights_senses_equally_when_raters_skip_words():
    report = build_report(
        {"a": "p m1", "b": "p a1", "only": "p p"}, {"a": "p m1", "b": "p m1"}, {"a": "p a1"}
    )
    assert (report.word_count, report.excluded) == (2, {ExclusionReason.ONE_RATER: ["only"]})
    assert [pair.words for pair in report.pairs] == [2, 1, 1]
    assert get_metric_values(report)["labels.any.percent.all"] == pytest.approx(
        fmean([3 / 4, 1 / 2, 1 / 2])
    )
    # The fraction of agreeing pairs for each of the four senses, and the proportion of each label.
    observed, proportions = (
        fmean([1, 1 / 3, 1, 0]),
        [2 / 4, (2 / 3 + 1 / 2) / 4, (1 / 3 + 1 / 2) / 4],
    )
    expected_agreement = sum(proportion**2 for proportion in proportions)
    kappa = (observed - expected_agreement) / (1 - expected_agreement)
    assert get_metric_values(report)["labels.any.kappa.all"] == pytest.approx(kappa)


def test_measure_agreement_is_undefined_for_pair_without_common_words():
    report = build_report({"a": "p m1", "b": "p m1"}, {"a": "p m1"}, {"b": "p m1"})
    assert (report.pairs[2].words, report.pairs[2].ulas) == (0, None)
    assert get_metric_values(report)["ulas.all"] == 1


@pytest.mark.parametrize(
    ("raters", "reason"),
    [
        ([], "no annotations"),
        ([{"a": "p m1"}], "only one rater"),
        ([{"a": "p m1"}, {"b": "p m1"}], "No word was read by two"),
        ([{"a": "p m1"}, {"a": "p m1 m1"}], "left out"),
    ],
)
def test_measure_agreement_is_undefined_without_comparable_words(raters, reason):
    report = build_report(*raters)
    assert set(get_metric_values(report).values()) == {None}
    assert all(reason in report.undefined_reasons[name] for name in report.metrics)


def test_measure_agreement_is_one_for_identical_raters_except_unused_label():
    words = {"a": "p m1", "b": "p p m2"}
    report = build_report(words, words, words)
    assert set(get_metric_values(report).values()) == {1, None}
    assert sorted(report.undefined_reasons) == [
        f"labels.metonymy.kappa.{k}" for k in ("ac", "all", "ap")
    ]
    assert report.metrics["labels.any.kappa.all"].interval == (1, 1)


def test_measure_agreement_explains_empty_filter():
    report = build_report({"a": "p m1"}, {"a": "m2 p"})
    assert get_metric_values(report)["uuas.all"] == 0.5
    assert "prototypes" in report.undefined_reasons["uuas.ap"]
    assert "connection" in report.undefined_reasons["labels.any.percent.ac"]


def test_measure_agreement_gives_reason_for_each_excluded_word():
    first = {"fine": "p m1", "more": "p m1", "unfinished": "p -", "cycle": "m2 m1", "single": "p"}
    second = [
        make_word("p" if form == "single" else "p m1", form) for form in first if form != "more"
    ]
    second += [make_word("p m1 m1", "more"), make_word("p m1", "odd", known=False)]
    report = build_report(first | {"odd": "p m1"}, second)
    assert report.word_count == 1
    assert report.excluded == {
        ExclusionReason.INVALID: ["cycle", "unfinished"],
        ExclusionReason.SENSES_DIFFER: ["more"],
        ExclusionReason.UNKNOWN: ["odd"],
        ExclusionReason.ONE_SENSE: ["single"],
    }


def test_measure_agreement_matches_senses_by_key_and_words_by_normalized_form():
    word = make_word("p m1", "ice cream")
    first, second = word.senses
    senses = (replace(second, id="1", parent="2"), replace(first, id="2"))
    assert (
        get_metric_values(build_report([word], [replace(word, form="Ice_cream", senses=senses)]))[
            "ulas.all"
        ]
        == 1
    )
    both = {"Polish": "p m1", "polish": "p p p"}
    assert build_report(both, both).word_count == 2


def test_measure_agreement_uses_best_of_equally_valid_readings():
    report = build_report([make_word("p p"), make_word("p a1")], [make_word("p a1")])
    assert (report.word_count, get_metric_values(report)["ulas.all"]) == (1, 1)
    assert len(report.cases[0].readings) == 3


def attach_via_virtual_sense(word, parent_id):
    word = edits.attach(edits.add_virtual_sense(word, "a gap"), "V1", Label.METONYMY, parent_id)
    return edits.attach(word, "3", Label.METAPHOR, "V1")


def test_measure_agreement_equates_virtual_parents_and_uses_literal_half():
    word = make_word("p a1 m1")
    assert (
        get_metric_values(build_report([attach_via_virtual_sense(word, "1")], [word]))["uuas.all"]
        == 2 / 3
    )
    for pair in (
        (attach_via_virtual_sense(word, "1"), attach_via_virtual_sense(word, "2")),
        (edits.split_sense(word, "1", "literal", "figurative"), word),
    ):
        report = build_report(*([first] for first in pair))
        assert (get_metric_values(report)["ulas.all"], report.cases[0].cause) == (
            1,
            DisagreementCause.ALTERATION,
        )


def test_measure_agreement_ranks_words_by_disagreement_with_cause():
    report = build_report(
        {"same": "p m1", "label": "p m1 m1 m1", "head": "p m1 m1", "root": "p m1"},
        {"same": "p m1", "label": "p m1 m1 a1", "head": "p m1 m2", "root": "a2 p"},
    )
    assert [(case.form, case.disagreement, case.cause) for case in report.cases] == [
        ("root", 1, "prototype"),
        ("head", 1 / 3, "attachment"),
        ("label", 1 / 4, "label"),
        ("same", 0, None),
    ]


def test_confusion_matrix_is_directed_for_two_raters_and_symmetric_for_more():
    m, a = Label.METAPHOR, Label.METONYMY
    two = build_report({"w": "p m1"}, {"w": "p a1"}).confusion
    three = build_report({"w": "p m1"}, {"w": "p a1"}, {"w": "p a1"}).confusion
    assert (two[m, a], two[a, m]) == (1, 0)
    assert (three[m, a], three[a, m], three[a, a]) == (2, 2, 2)


def make_word_with_kept_feature(form, feature, shape="p m1"):
    word = edits.add_feature(make_word(shape, form), "1", feature)
    return edits.judge_feature(word, "2", f"{form}:1_0", Verdict.KEPT)


def test_compute_feature_overlap_counts_common_content_words():
    first = [
        make_word_with_kept_feature("a", "is narrow"),
        make_word_with_kept_feature("b", "has the legs"),
        make_word_with_kept_feature("c", "is red"),
    ]
    second = [
        make_word_with_kept_feature("a", "Narrower"),
        make_word_with_kept_feature("b", "has the arms"),
        make_word("p m1", "c"),
    ]
    assert build_report(first, second).features == (2, 0.5, 0)


def test_measure_agreement_rejects_more_than_max_raters():
    with pytest.raises(UsageError, match=str(MAX_RATERS)):
        build_report(*[{"a": "p m1"}] * (MAX_RATERS + 1))
