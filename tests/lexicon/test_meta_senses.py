import pytest

from chainkit.errors import ChainkitError
from chainkit.lexicon.meta_senses import load_meta_sense_table
from tests.synthetic_wordnet import make_sense_key


def test_mapper_uses_nearest_anchor(synthetic_workspace):
    assert list(synthetic_workspace.meta_senses.get_word_codes("Sea_Cow").values()) == [
        "anm",
        "fod",
        "hum",
        "art",
    ]
    assert synthetic_workspace.meta_senses.get_key_code("animal%1:03:00::") == "anm"


def test_mapper_breaks_ties_by_specificity_then_table_order(synthetic_workspace):
    assert synthetic_workspace.meta_senses.get_candidate_codes("golem.n.01") == ["anm"]
    assert synthetic_workspace.meta_senses.get_candidate_codes("gingerbread.n.01") == ["art", "fod"]
    assert (
        synthetic_workspace.meta_senses.get_key_code(make_sense_key("gingerbread", "anm")) == "art"
    )


def test_mapper_returns_no_code_for_unknown_or_non_noun_sense(synthetic_workspace):
    assert synthetic_workspace.meta_senses.get_word_codes("nothing") == {}
    for invalid_key in ("", "fly%2:38:00::", "nothing%1:00:00::"):
        assert synthetic_workspace.meta_senses.get_key_code(invalid_key) is None


def test_mapper_rejects_custom_lexicon(spanish_workspace):
    with pytest.raises(ChainkitError, match="has no meta-senses"):
        spanish_workspace.meta_senses.get_word_codes("pata")


@pytest.mark.parametrize(
    ("word", "codes"),
    [
        ("chicken", "fod anm hum evt"),
        ("lamb", "anm hum hum hum fod"),
        ("neck", "prt nat fod pho art"),
        ("march", "tme act act act log com com"),
    ],
)
def test_get_word_codes_on_real_wordnet(real_workspace, word, codes):
    assert list(real_workspace.meta_senses.get_word_codes(word).values()) == codes.split()


def test_get_candidate_codes_covers_all_synsets_and_meta_senses(real_workspace):
    table = load_meta_sense_table()
    candidate_codes = [
        real_workspace.meta_senses.get_candidate_codes(synset.name)
        for synset in real_workspace.lexicon.get_synsets()
    ]
    assert (len(table), len(candidate_codes)) == (39, 82_115)
    assert {codes[0] for codes in candidate_codes} == set(table)
    assert sum(len(codes) > 1 for codes in candidate_codes) == 180
    for code, _, anchors in table.values():
        assert {real_workspace.meta_senses.get_key_code(anchor) for anchor in anchors} == {code}
