import random

import pytest

from chainkit.tasks.flu.baselines import PhraseTable
from chainkit.tasks.flu.evaluation import compute_accuracy_gain, compute_accuracy_metrics
from chainkit.tasks.flu.examples import EntailmentExample
from chainkit.tasks.flu.predictions import EntailmentPrediction

EXAMPLES = [
    EntailmentExample(f"p{n}", "h", n % 4 > 0, categories=("early",) * (n < 100), group=str(n))
    for n in range(400)
]


def mark_correct(start, end):
    return [start <= n < end for n in range(len(EXAMPLES))]


def get_width(interval):
    return interval[1] - interval[0]


def test_prediction_selects_higher_scoring_ending():
    question = EntailmentExample("p", "first", False, "second")
    assert EntailmentPrediction(question, 0.9, 0.95).correct
    assert not EntailmentPrediction(question, 0.2, 0.1).correct
    assert EntailmentPrediction(EntailmentExample("p", "h", False), 0.2).correct


def test_accuracy_metrics_filter_by_category():
    table = PhraseTable.from_examples([EntailmentExample("p", "h", False)])
    result = compute_accuracy_metrics(EXAMPLES, [mark_correct(0, 200)], table)
    assert (result.accuracy, result.majority, result.phrase_table) == (0.5, 0.75, 0.25)
    assert result.interval == pytest.approx((0.451, 0.549), abs=0.006)  # ±1.96 √(¼ / 400)
    assert compute_accuracy_metrics(EXAMPLES, [mark_correct(0, 200)], None, "early").accuracy == 1
    assert (
        compute_accuracy_metrics(EXAMPLES, [mark_correct(0, 200)], None, "absent").accuracy is None
    )


def test_accuracy_interval_resamples_groups():
    grouped = [EntailmentExample("p", "h", True, group=str(n // 4)) for n in range(400)]
    assert get_width(
        compute_accuracy_metrics(grouped, [mark_correct(0, 200)], None).interval
    ) == pytest.approx(0.2, abs=0.03)


def test_accuracy_interval_widens_with_seed_variance():
    single = compute_accuracy_metrics(EXAMPLES, [mark_correct(0, 200)], None)
    identical = compute_accuracy_metrics(EXAMPLES, [mark_correct(0, 200)] * 3, None)
    divergent = compute_accuracy_metrics(
        EXAMPLES, [mark_correct(0, 120), mark_correct(0, 200), mark_correct(0, 280)], None
    )
    assert identical.accuracy == divergent.accuracy == 0.5
    assert get_width(identical.interval) == pytest.approx(get_width(single.interval), abs=0.01)
    assert get_width(divergent.interval) > 3 * get_width(single.interval)


def test_accuracy_gain_matches_sign_test_for_single_runs():
    result = compute_accuracy_gain(
        EXAMPLES, [mark_correct(2, 210)], [mark_correct(0, 200)]
    )  # it wins 10 and loses 2
    assert result.estimate.value == pytest.approx(0.02)
    assert result.p_value == pytest.approx(2 * (1 + 12 + 66) / 2**12, abs=0.01)
    assert (
        compute_accuracy_gain(EXAMPLES, [mark_correct(0, 200)], [mark_correct(0, 200)]).p_value == 1
    )


def test_accuracy_gain_is_not_significant_for_one_outlier_seed():
    baseline = [mark_correct(0, 200)] * 3
    assert (
        compute_accuracy_gain(
            EXAMPLES, [mark_correct(0, 200), mark_correct(0, 195), mark_correct(0, 320)], baseline
        ).p_value
        > 0.2
    )
    assert (
        compute_accuracy_gain(
            EXAMPLES, [mark_correct(0, 235), mark_correct(0, 240), mark_correct(0, 245)], baseline
        ).p_value
        < 0.01
    )


def test_accuracy_gain_uses_t_test_for_high_seed_variance():
    better = [mark_correct(0, count) for count in (280, 320, 360)]
    worse = [mark_correct(0, count) for count in (180, 220, 260)]
    # t = 100 / (40 √(2 / 3)) = 3.06, with 4 degrees of freedom
    assert compute_accuracy_gain(EXAMPLES, better, worse).p_value == pytest.approx(
        0.0376, abs=0.002
    )


def test_accuracy_gain_has_low_false_positive_rate():
    rng = random.Random(0)

    def simulate_seeds():
        accuracies = [rng.gauss(0.7, 0.03) for _ in range(3)]
        return [[rng.random() < accuracy for _ in EXAMPLES] for accuracy in accuracies]

    assert (
        sum(
            compute_accuracy_gain(EXAMPLES, simulate_seeds(), simulate_seeds()).p_value < 0.05
            for _ in range(60)
        )
        <= 6
    )
