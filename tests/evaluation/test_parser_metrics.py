from itertools import product

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chainkit.chains.parses import Parse
from chainkit.chains.rules import check
from chainkit.chains.source import InMemorySource
from chainkit.evaluation import parser_metrics
from chainkit.evaluation.parser_metrics import Prediction, evaluate_parse, evaluate_parses
from chainkit.evaluation.scores import Score, score_parse
from chainkit.evaluation.statistics import run_permutation_test
from tests.runs.support import make_parse
from tests.support import generate_forests, make_word


def test_parse_is_model_labelled_has_probabilities_and_round_trips_through_json():
    shapes = ("p m1", "p a1", "m2 p", "p m1")
    parse = make_parse(*map(make_word, shapes), weights=[0.25, 0.25, 0.25, 0.25])
    assert msgspec.json.decode(msgspec.json.encode(parse), type=Parse) == parse
    assert len(parse.n_best) == 3
    assert parse.best.model_labelled
    assert [sense.edge_probability for sense in parse.best.senses] == [0.75, 0.5]
    assert parse.compute_confidence() == 0.625


@given(st.lists(generate_forests(5, 5), min_size=2, max_size=5))
def test_evaluate_parse_matches_score_parse(words):
    gold, *predictions = words
    parse = make_parse(*predictions)
    evaluation = evaluate_parse([gold], parse)
    assert not any(map(check, parse.n_best))
    assert evaluation.one_best == score_parse(gold, predictions[0])
    assert evaluation.n_best.correct_edges == max(
        score_parse(gold, prediction).correct_edges for prediction in predictions
    )
    assert (
        sum(prediction.is_correct for prediction in evaluation.labels)
        == evaluation.one_best.correct_labels
    )


def test_evaluate_parse_selects_n_best_by_uuas_only():
    parse = make_parse(*map(make_word, ["p p p", "p a1 a1", "p m1 m1"]))
    assert evaluate_parse([make_word("p m1 m1")], parse).n_best == Score(3, 1, 3, 1)


def test_evaluate_parses_uses_closest_gold_reading_and_skips_sense_mismatch():
    gold = InMemorySource("gold", [make_word("p m1"), make_word("a2 p"), make_word("p", "short")])
    parses = [make_parse(make_word("a2 p", form)) for form in ("word", "short", "absent")]
    (evaluation,) = evaluate_parses(gold, parses)
    assert (evaluation.one_best.ulas, evaluation.gold) == (1, make_word("a2 p"))


def test_estimate_metrics_returns_micro_averages_within_intervals():
    actual = parser_metrics.estimate_metrics([Score(2, 2, 2, 2), Score(8, 4, 2, 0)] * 20)
    assert [actual[metric].value for metric in parser_metrics.METRICS] == [0.6, 0.4, 0.2]
    assert all(low < value < high for value, (low, high) in actual.values())
    assert parser_metrics.estimate_metrics([])["ulas"].value is None


def test_compute_calibration_returns_bins_ece_and_confident_half():
    confident_predictions = [
        Prediction(1.0, True),
        Prediction(0.9, True),
        Prediction(0.9, True),
        Prediction(0.92, False),
    ]
    actual = parser_metrics.compute_calibration(
        [*[Prediction(0.25, False)] * 3, *confident_predictions, Prediction(0.25, True)]
    )
    assert [(row.low, row.guesses, row.accuracy) for row in actual.bins] == [
        (0.2, 4, 0.25),
        (0.9, 4, 0.75),
    ]
    assert actual.ece == pytest.approx((0.93 - 0.75) / 2)
    assert actual.confident_half == 0.75
    assert parser_metrics.compute_calibration([]) == (None, (), None)


@given(st.lists(st.integers(-4, 4), max_size=9))
def test_run_permutation_test_approximates_exact_test(word_differences):
    sums = [
        abs(sum(signed))
        for signed in product(*((difference, -difference) for difference in word_differences))
    ]
    exact = sum(actual >= abs(sum(word_differences)) for actual in sums) / len(sums)
    assert run_permutation_test(word_differences) == pytest.approx(exact, abs=0.02)


def test_compare_systems_applies_bonferroni_correction_over_all_tests():
    weak, strong = [Score(2, 1, 1, 0)] * 8, [Score(2, 1, 1, 1)] * 8
    uncorrected_p = run_permutation_test([1] * 8)
    assert uncorrected_p < parser_metrics.ALPHA
    systems = {"strong": strong, "weak": weak, "same": weak}
    los, _, ulas, *others = parser_metrics.compare_systems(systems)
    assert (los.p, ulas.gain, ulas.p, len(others)) == (1, 0.5, pytest.approx(9 * uncorrected_p), 6)
    assert not ulas.significant
    assert parser_metrics.compare_systems(systems, baseline="weak")[2].p == pytest.approx(
        6 * uncorrected_p
    )
    assert parser_metrics.compare_systems({"strong": strong * 4, "weak": weak * 4})[2].significant


def test_compare_systems_keeps_large_gain_significant_among_many_tests():
    systems = {f"run-{n}": [Score(2, 1, 1, n == 0)] * 40 for n in range(9)}
    assert parser_metrics.compare_systems(systems)[2].significant


def test_ranking_functions_order_by_errors_confidence_gap_and_confidence():
    def make_evaluation(form, gold, prediction, weight):
        gold = make_word(gold, form)
        return evaluate_parse(
            [gold], make_parse(make_word(prediction, form), gold, weights=[weight, 1 - weight])
        )

    evaluations = [
        make_evaluation("right", "p m1", "p m1", 1),
        make_evaluation("sure", "p m1", "p a1", 0.99),
        make_evaluation("long", "p m1 m1 m1", "p a1 a1 a1", 0.55),
    ]
    assert [o.form for o in parser_metrics.rank_by_errors(evaluations)] == ["long", "sure"]
    assert [o.form for o in parser_metrics.rank_by_confidence_gap(evaluations)] == ["sure", "long"]
    assert [o.form for o in parser_metrics.select_confident_half(evaluations)] == ["right", "sure"]
