from importlib.util import find_spec

import pytest

from chainkit.corpus import syntax
from chainkit.corpus.sentences import Sentence, Token
from chainkit.corpus.usages import ParsedWord, TaggedWords
from chainkit.errors import ChainkitError
from chainkit.lexicon.morphology import generate_inflections
from tests.synthetic_wordnet import make_sentence


def list_usages(tagged, parse=()):
    text = tagged.text
    return [
        (u.word, u.pos, u.meta_sense, text[u.start : u.end]) for u in tagged.extract_usages(parse)
    ]


def build_parse(parse):
    """Build a dependency parse from `parse`, space-separated `lemma:pos:relation:head` items."""
    rows = (word.split(":") for word in parse.split())
    return [ParsedWord(lemma, pos, relation, int(head)) for lemma, pos, relation, head in rows]


@pytest.mark.parametrize(
    ("text", "parse", "expected"),
    [
        (
            "Ate cold goose/fod",
            "eat:VERB:ROOT:0 cold:ADJ:amod:2 goose:NOUN:dobj:0",
            [("eat", "v", "fod", "Ate"), ("cold", "a", "fod", "cold")],
        ),
        (
            "looked up at goose/anm",
            "look:VERB:ROOT:0 up:ADP:prt:0 at:ADP:prep:0 goose:NOUN:pobj:2",
            [("look up at", "v", "anm", "looked up at")],
        ),
        (
            "goose/fod was eaten",
            "goose:NOUN:nsubjpass:2 be:AUX:auxpass:2 eat:VERB:ROOT:2",
            [("eat", "v", "fod", "eaten")],
        ),
        (
            "goose/hum is big and shy",
            "goose:NOUN:nsubj:1 be:AUX:ROOT:1 big:ADJ:acomp:1 and:CCONJ:cc:2 shy:ADJ:conj:2",
            [("big", "a", "hum", "big"), ("shy", "a", "hum", "shy")],
        ),
        ("goose/anm flew", "goose:NOUN:nsubj:1 fly:VERB:ROOT:1", []),
        ("pick goose/anm up", "pick:VERB:ROOT:0 goose:NOUN:dobj:0 up:ADP:prt:0", []),
        (
            "ran fast at goose/anm",
            "run:VERB:ROOT:0 fast:ADV:advmod:0 at:ADP:prep:0 goose:NOUN:pobj:2",
            [],
        ),
        (
            "saw sea_cow/anm",
            "see:VERB:ROOT:0 sea:ADJ:amod:2 cow:NOUN:dobj:0",
            [("see", "v", "anm", "saw")],
        ),
    ],
)
def test_extract_usages_propagates_meta_sense_to_verbs_and_adjectives(
    synthetic_workspace, text, parse, expected
):
    tagged = TaggedWords(make_sentence(text), synthetic_workspace.meta_senses.get_key_code)
    assert [
        usage for usage in list_usages(tagged, build_parse(parse)) if usage[1] != "n"
    ] == expected


def test_extract_usages_omits_named_entity_but_propagates_its_meta_sense(synthetic_workspace):
    tokens = (Token("met"), Token("Ann", "person%1:03:00::"), Token("x", "x%1:00:00::"))
    tagged = TaggedWords(Sentence(tokens), synthetic_workspace.meta_senses.get_key_code)
    parse = build_parse("meet:VERB:ROOT:0 Ann:PROPN:dobj:0 x:X:dep:0")
    assert list_usages(tagged, parse) == [("meet", "v", "hum", "met")]
    assert tagged.unresolved_keys == ["x%1:00:00::"]


@pytest.mark.skipif(
    not (find_spec("spacy") and find_spec(syntax.SPACY_MODEL)), reason="needs spaCy"
)
def test_extract_usages_with_spacy_parse(synthetic_workspace):
    tagged = TaggedWords(
        make_sentence("She looked at the big geese/goose/anm ."),
        synthetic_workspace.meta_senses.get_key_code,
    )
    assert list_usages(tagged, syntax.DependencyParser()([tagged.words])[0]) == [
        ("look at", "v", "anm", "looked at"),
        ("big", "a", "anm", "big"),
        ("goose", "n", "anm", "geese"),
    ]


@pytest.mark.parametrize(
    ("missing", "hint"), [("spacy", "pip install"), (syntax.SPACY_MODEL, "download")]
)
def test_dependency_parser_reports_install_hint_if_missing(monkeypatch, missing, hint):
    monkeypatch.setattr(syntax, "find_spec", lambda name: None if name == missing else name)
    with pytest.raises(ChainkitError, match=f"(?s){hint}.*--pos n"):
        syntax.DependencyParser()


@pytest.mark.parametrize(
    ("lemma", "forms", "excluded_forms"),
    [
        ("plan", "plans planned planning", "planed planner"),
        ("study", "studies studied studying", "student"),
        ("overtake", "overtook overtaken overtaking", "took"),
        ("lie", "lying lay lain lied", "laid"),
        ("leaf", "leaves leafed", "left"),
        ("travel", "travelled traveled", "traveler"),
        ("sea cow", "sea-cows seacow", "cow"),
    ],
)
def test_generate_inflections_excludes_derivations(lemma, forms, excluded_forms):
    assert generate_inflections(lemma) >= set(forms.split())
    assert generate_inflections(lemma).isdisjoint(excluded_forms.split())


def test_generate_inflections_adds_degrees_only_for_adjectives():
    assert generate_inflections("big", adjective=True) - generate_inflections("big") == {
        "bigger",
        "biggest",
    }
