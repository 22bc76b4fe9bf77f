from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chainkit.chains import edits, navigation
from chainkit.chains.edits import EditError
from chainkit.chains.model import Label, Verdict
from chainkit.chains.navigation import Cursor
from chainkit.chains.rules import RuleCode, check
from tests.support import generate_forests, make_word

INCOMPLETE_CODES = {
    RuleCode.NO_LABEL,
    RuleCode.NO_PARENT,
    RuleCode.NO_SLIPPAGE,
    RuleCode.UNJUDGED_FEATURE,
    RuleCode.UNCHANGED_MODIFICATION,
}


def list_features(word, sense_id):
    return [(feature.verdict, feature.text) for feature in word.sense(sense_id).features]


def make_metaphor_chain():
    word = make_word("p m1 m2")
    for text in ("is long", "has wheels", "is loud"):
        word = edits.add_feature(word, "1", text)
    word = edits.judge_feature(word, "2", "word:1_0", Verdict.KEPT)
    word = edits.judge_feature(word, "2", "word:1_1", Verdict.LOST)
    word = edits.judge_feature(word, "2", "word:1_2", Verdict.MODIFIED, "is showy")
    word = edits.judge_feature(word, "3", "word:1_0:2", Verdict.KEPT)
    return edits.judge_feature(word, "3", "word:1_2:2", Verdict.LOST)


def test_get_feature_rows_excludes_lost_features_of_parent_metaphor():
    word = make_metaphor_chain()
    assert [f.text for f in navigation.get_feature_rows(word, Cursor("3"))] == [
        "is long",
        "is showy",
    ]
    assert check(word) == []
    with pytest.raises(EditError):
        edits.judge_feature(word, "3", "word:1_1:2", Verdict.KEPT)


def test_set_feature_text_propagates_to_descendants():
    word = edits.set_feature_text(make_metaphor_chain(), "1", "word:1_0", "stretches")
    assert list_features(word, "3") == [("kept", "stretches"), ("lost", None)]


def test_delete_feature_drops_only_its_judgements():
    before = make_metaphor_chain()
    after = edits.delete_feature(before, "1", "word:1_0")
    assert list_features(after, "2") == [("lost", None), ("modified", "is showy")]
    assert after.sense("3").features[0].source_text == "is showy"
    assert edits.count_dropped_judgements(before, after) == 2


def test_attach_to_new_parent_drops_judgements():
    before = make_metaphor_chain()
    assert (
        edits.count_dropped_judgements(before, edits.attach(before, "3", Label.METAPHOR, "1")) == 2
    )


@pytest.mark.parametrize("parent", ["1", "2", "3"])
def test_attach_rejects_self_and_descendants_as_parent(parent):
    with pytest.raises(EditError):
        edits.attach(make_word("p m1 m2"), "1", Label.METONYMY, parent)


def test_merge_halves_undoes_split_sense():
    word = make_word("p a1 m2")
    split_word = edits.split_sense(word, "2", "literal", "figurative")
    assert [(s.id, s.parent) for s in split_word.senses[1:]] == [
        ("2A", "1"),
        ("2B", "2A"),
        ("3", "2A"),
    ]
    assert edits.merge_halves(split_word, "2B", word.sense("2").definition) == word


def test_delete_virtual_sense_leaves_children_without_parent():
    word = edits.attach(
        edits.add_virtual_sense(make_word("p -"), "link"), "2", Label.METONYMY, "V1"
    )
    assert [f.code for f in check(edits.delete_virtual_sense(word, "V1"))] == [RuleCode.NO_PARENT]


def apply_random_edit(word, choose):
    sense, parent = choose(word.senses), choose(word.senses)
    feature = choose([f.id for s in word.senses for f in s.features] or [""])
    text = choose(["is flat", "is green", "grows"])
    edit, *arguments = choose(
        [
            (edits.attach, sense.id, choose([None, *Label]), parent.id),
            (edits.add_feature, sense.id, text),
            (edits.set_feature_text, sense.id, feature, text),
            (edits.delete_feature, sense.id, feature),
            (edits.judge_feature, sense.id, feature, choose(list(Verdict)), text),
            (edits.split_sense, sense.id, "literal", "figurative"),
            (edits.merge_halves, sense.id, "whole"),
            (edits.add_virtual_sense, "link"),
            (edits.delete_virtual_sense, sense.id),
        ]
    )
    return edit(word, *arguments)


@given(generate_forests(max_senses=4), st.randoms(use_true_random=True))
def test_random_edits_keep_forest_valid_and_find_next_incomplete_matches_check(word, rng):
    for _ in range(60):
        with suppress(EditError):
            word = apply_random_edit(word, rng.choice)
        codes = {finding.code for finding in check(word, need_slippages=True)}
        assert codes <= INCOMPLETE_CODES
        assert (navigation.find_next_incomplete(word) is None) == (
            codes <= {RuleCode.UNCHANGED_MODIFICATION}
        )
