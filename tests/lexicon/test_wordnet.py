import pytest

from chainkit.lexicon.lexicon import open_wordnet
from chainkit.lexicon.records import Pointer, SenseFacts
from tests.mock_servers import make_tiny_wordnet, pin_tiny_wordnet, write_files


@pytest.fixture
def tiny_lexicon(tmp_path, monkeypatch):
    pin_tiny_wordnet(monkeypatch)
    monkeypatch.setenv("WNSEARCHDIR", str(write_files(tmp_path / "dict", make_tiny_wordnet())))
    return open_wordnet()


def test_get_word_uses_wordnet_order_and_chainnet_definitions(tiny_lexicon):
    assert [
        (s.id, s.key, s.synset, s.definition) for s in tiny_lexicon.get_word("Goose").senses
    ] == [
        ("1", "goose%1:18:01::", "fool.n.01", "[fool] a silly person"),
        ("2", "goose%1:05:00::", "goose.n.02", '[Honker] a loud bird, e.g. "a goose hissed"'),
    ]
    assert tiny_lexicon.get_word("Mother_Goose").form == "mother goose"
    assert tiny_lexicon.get_word("honk") is None
    assert [word.form for word in tiny_lexicon.iter_words(min_senses=2)] == ["goose"]


def test_get_sense_facts_returns_synset_data(tiny_lexicon):
    hypernym = Pointer("hypernym", "thing.n.01")
    assert tiny_lexicon.get_sense_facts("goose")[1] == SenseFacts(
        key="goose%1:05:00::",
        synset="goose.n.02",
        gloss="a loud bird",
        lexfile="noun.animal",
        tag_count=3,
        synonyms=("Honker",),
        examples=("a goose hissed", "it's a 'honker'"),
        hypernyms=("thing.n.01",),
        pointers=(hypernym,),
        lemma="goose",
    )
    derivation = Pointer("derivation", "honk.v.01", "honk", "Honker")
    assert tiny_lexicon.get_sense_facts("honker")[0].pointers == (hypernym, derivation)
    [instance_facts] = tiny_lexicon.get_sense_facts("mother goose")
    assert instance_facts.is_instance and instance_facts.hypernyms == ("fool.n.01", "thing.n.01")
    assert list(tiny_lexicon.get_facts_by_form(["goose", "fool", "nothing"], min_senses=2)) == [
        "goose"
    ]


def test_get_sense_counts_covers_all_wordnet_nouns(real_workspace):
    counts = list(real_workspace.lexicon.get_sense_counts().values())
    polysemous = [count for count in counts if count > 1]
    assert (len(counts), len(polysemous), sum(polysemous)) == (117_798, 15_935, 44_449)


def test_get_word_matches_release_senses(real_workspace, chainnet_release):
    differing_forms = set()
    for word in chainnet_release:
        lexicon_word = real_workspace.lexicon.get_word(word.form)
        senses = [sense for sense in word.senses if not sense.virtual]
        assert {sense.unsplit_id for sense in senses} == {sense.id for sense in lexicon_word.senses}
        for sense in senses:
            lexicon_sense = lexicon_word.sense(sense.unsplit_id)
            assert (lexicon_sense.key, lexicon_sense.synset, lexicon_sense.form) == (
                sense.key,
                sense.synset,
                sense.form,
            )
            if lexicon_sense.definition != sense.definition and not sense.split:
                differing_forms.add(word.form)
    # These glosses have an irregular quotation, which the release splits at a different position.
    assert differing_forms == {"bondage", "carrot", "claim", "roundup"}


def test_chainnet_source_matches_release_file(real_workspace, chainnet_release):
    source = real_workspace.open_source("chainnet")
    assert list(source) == chainnet_release.words
    assert (source.forms(), source.metadata) == (
        chainnet_release.forms(),
        chainnet_release.metadata,
    )
    assert source["March"] == chainnet_release["march"]
    assert "head" not in source


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("geese", "goose"),
        ("Boxes", "box"),
        ("cities", "city"),
        ("firemen", "fireman"),
        ("glasses", "glasses"),
        ("canada_geese", "canada goose"),
        ("coats of arms", "coat of arms"),
        ("café", "cafe"),
        ("nekc", None),
        ("", None),
    ],
)
def test_resolve_form_handles_plurals_case_and_accents(real_workspace, query, expected):
    assert real_workspace.lexicon.resolve_form(query) == expected


def test_suggest_forms_corrects_misspellings(real_workspace):
    assert real_workspace.lexicon.suggest_forms("nekc")[0] == "neck"
    assert "elephant" in real_workspace.lexicon.suggest_forms("elefant")
    assert real_workspace.lexicon.suggest_forms("qqqqzzzz") == []
