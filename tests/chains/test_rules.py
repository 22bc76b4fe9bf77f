import pytest
from hypothesis import given
from msgspec.structs import replace

from chainkit.chains import edits
from chainkit.chains.label_names import LAY_NAMES
from chainkit.chains.model import Verdict
from chainkit.chains.rules import check
from chainkit.formats.release import read_release
from tests.support import SAMPLES_DIRECTORY, generate_forests, make_word


def list_rule_codes(word, **options):
    return [(finding.sense, finding.code) for finding in check(word, **options)]


def replace_sense(word, sense_id, **changes):
    senses = tuple(replace(s, **changes) if s.id == sense_id else s for s in word.senses)
    return replace(word, senses=senses)


def make_word_with_slippage():
    word = edits.add_feature(make_word("p m1 a1"), "1", "is flat")
    return edits.judge_feature(word, "2", "word:1_0", Verdict.MODIFIED, "is thin")


def test_check_reports_each_violation_once_at_first_affected_sense():
    codes_by_word = {
        word.form: list_rule_codes(word)
        for word in read_release(SAMPLES_DIRECTORY / "rule-breaks.json")
    }
    assert codes_by_word == {
        "valid": [],
        "cycle": [("2", "cycle")],
        "own_parent": [("2", "own-parent")],
        "missing_parent": [("2", "missing-parent")],
        "no_parent": [("2", "no-parent")],
        "prototype_with_parent": [("2", "prototype-with-parent")],
        "repeated_sense": [("2", "repeated-sense")],
        "all_kept": [("2", "no-slippage")],
        "all_lost": [("2", "no-slippage")],
        "unjudged_feature": [("2", "unjudged-feature")],
        "unchanged_modification": [("2", "unchanged-modification")],
        "empty_feature": [("1", "empty-feature")],
        "split_without_metaphor": [("1B", "bad-split")],
    }


def test_check_finds_one_violation_in_release(chainnet_release):
    assert [(f.word, f.code) for word in chainnet_release for f in check(word)] == [
        ("prospect", "empty-feature")
    ]


@given(generate_forests())
def test_check_accepts_any_forest_without_features(word):
    assert check(word) == []


def test_check_rejects_plain_parse_when_slippages_are_required():
    assert list_rule_codes(make_word("p m1"), need_slippages=True) == [("2", "no-slippage")]


def test_check_rejects_judgement_by_non_metaphor():
    word = make_word_with_slippage()
    assert list_rule_codes(replace_sense(word, "3", features=word.sense("2").features)) == [
        ("3", "stray-judgement")
    ]


@pytest.mark.parametrize(
    "change",
    [{"verdict": Verdict.KEPT}, {"source_text": "is round"}],
    ids=["kept but reworded", "misquoted"],
)
def test_check_rejects_judgement_that_mismatches_source_feature(change):
    word = make_word_with_slippage()
    judgement = replace(word.sense("2").features[0], **change)
    assert ("2", "mismatched-judgement") in list_rule_codes(
        replace_sense(word, "2", features=(judgement,))
    )


def test_check_rejects_virtual_sense_with_key_or_blank_definition():
    word = replace_sense(make_word("p a1"), "2", virtual=True, definition=" ")
    assert list_rule_codes(word) == [("2", "no-definition"), ("2", "bad-virtual")]


def test_check_uses_given_label_names_in_messages():
    [finding] = check(make_word("p a"), LAY_NAMES)
    assert finding.message == "Sense 2 is an association: choose the sense that it extends."
