import random

import pytest
from hypothesis import given
from msgspec.structs import replace

from chainkit.chains import edits
from chainkit.chains.model import Label
from chainkit.chains.strip import strip
from chainkit.evaluation.scores import (
    Score,
    SensesDifferError,
    compute_best_score,
    score_parse,
    sum_scores,
)
from chainkit.evaluation.statistics import Estimate, compute_bootstrap
from tests.support import generate_forests, make_word


def make_star_baseline(word):
    first, *rest = strip(word).senses
    senses = [replace(sense, label=Label.METAPHOR, parent=first.id) for sense in rest]
    return replace(word, senses=(replace(first, label=Label.PROTOTYPE, parent=None), *senses))


def test_score_parse_of_star_baseline_on_paper_test_split(chainnet_release):
    words = (
        chainnet_release.words[:2500]
        + chainnet_release.words[5000:]
        + chainnet_release.words[2500:5000]
    )
    random.Random(42).shuffle(words)
    result = sum_scores(score_parse(word, make_star_baseline(word)) for word in words[-650:])
    assert result.sense_count == 2211
    assert [round(100 * x, 1) for x in (result.los, result.uuas, result.ulas)] == [44.1, 56.9, 39.7]


def test_score_parse_uses_undirected_edges_and_root_edge_for_prototypes():
    assert score_parse(make_word("p m1 a1"), make_word("m2 p m1")) == Score(3, 0, 2, 1)


@given(generate_forests(4, 4), generate_forests(4, 4))
def test_score_parse_is_symmetric_and_perfect_only_for_equal_parses(first, second):
    assert score_parse(first, second) == score_parse(second, first)
    assert (score_parse(first, second).ulas == 1) == (first == second)


def test_score_parse_matches_senses_by_key():
    gold = make_word("p m1")
    first, second = gold.senses
    renumbered = (replace(second, id="1", parent="2"), replace(first, id="2"))
    assert score_parse(gold, replace(gold, senses=renumbered)) == Score(2, 2, 2, 2)
    with pytest.raises(SensesDifferError, match="word%3"):
        score_parse(gold, make_word("p m1 m1"))


def test_score_parse_strips_splits_and_virtual_senses():
    word = edits.add_virtual_sense(
        edits.split_sense(make_word("p m1"), "1", "literal", "figurative"), "gap"
    )
    word = edits.attach(edits.attach(word, "V1", Label.METONYMY, "1A"), "2", Label.METAPHOR, "V1")
    assert score_parse(word, make_word("p m1")).ulas == 1


def test_compute_best_score_uses_best_gold_reading():
    gold = [make_word("p p"), make_word("p a1"), make_word("p m1")]
    assert compute_best_score(gold, [make_word("p m1")]) == Score(2, 2, 2, 2)


def test_sum_scores_is_undefined_for_empty_input():
    assert sum_scores([]).uuas is None


def compute_fraction(totals):
    return {"fraction": totals[1] / totals[0]}


def test_compute_bootstrap_interval_matches_normal_approximation():
    value, (low, high) = compute_bootstrap([(1, 1)] * 300 + [(1, 0)] * 700, compute_fraction)[
        "fraction"
    ]
    margin = 1.96 * (0.3 * 0.7 / 1000) ** 0.5
    assert value == 0.3
    assert (low, high) == pytest.approx((0.3 - margin, 0.3 + margin), abs=0.004)


def test_compute_bootstrap_depends_on_seed_but_not_word_order():
    words = [(n, n // 2) for n in range(1, 30)]
    assert (
        compute_bootstrap(words, compute_fraction)
        == compute_bootstrap(words[::-1], compute_fraction)
        != compute_bootstrap(words, compute_fraction, 1)
    )


def test_compute_bootstrap_is_undefined_for_insufficient_data():
    assert compute_bootstrap([], compute_fraction) == {}
    assert compute_bootstrap([(2, 1)], compute_fraction) == {"fraction": Estimate(0.5, None)}
    assert compute_bootstrap([(0, 0), (0, 0)], compute_fraction) == {
        "fraction": Estimate(None, None)
    }
