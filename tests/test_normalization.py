"""Typed or pasted text gives the same result as clean text in search, tagging and ranking."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chainkit.corpus.mentions import NounMatcher
from chainkit.corpus.readers.raw import read_raw_text, tokenize_text
from chainkit.errors import UsageError
from chainkit.lexicon.search import MatchReason, SearchIndex
from chainkit.lexicon.search_keys import make_search_key
from chainkit.normalization import normalize_text, normalize_with_offsets
from chainkit.tasks.ranking.queries import RankingQuery, split_candidates, validate_query
from chainkit.tasks.ranking.target import find_word_spans, locate_target
from chainkit.text import normalize_form

is_word = {"temperature", "x-ray", "mother", "actor"}.__contains__
CASES = [
    ("tempera\u00ad\nture", "temperature"),
    ("tempera\u00ad \r\n  ture", "temperature"),
    ("tempera-\nture", "temperature"),
    ("Tempera\u2010\r\n\fture", "Temperature"),
    ("tempera- ture", "temperature"),
    ("moth-\ner-in-law", "mother-in-law"),
    ("x-\nray and well-\nknown", "x-ray and well-known"),
    ("act- or scene-long", "act- or scene-long"),
    ("x\u2011ray x\u2010ray x\u2013ray x\u2212ray x\uff0dray", "x-ray x-ray x-ray x-ray x-ray"),
    ("a – b—c", "a – b—c"),
    ("dog’s dog\u02bcs dog`s dog´s dog‘s", "dog's dog's dog's dog's dog's"),
    ("o\ufb03ce \ufb02oor \uff44og \U0001d41dog", "office floor dog dog"),
    ("high\u00a0school\u202fbus", "high school bus"),
    ("\ufeffd\u200bo\u200dg\u200e\ufe0f", "dog"),
    ("cafe\u0301 Coke™ m²", "café Coke™ m²"),
]


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_normalize_text_returns_clean_text(text, expected):
    assert normalize_text(text, is_word) == expected


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_read_raw_text_tokenizes_like_clean_text(tmp_path, text, expected):
    path = tmp_path / "text.txt"
    path.write_bytes(text.encode())
    tokens = [token.text for sentence in read_raw_text(path, is_word) for token in sentence.tokens]
    assert tokens == tokenize_text(expected)


@given(st.text("ae -\n’`\u00ad\u0301\u200b\u2011\u2013\ufb01…", max_size=30))
def test_normalize_with_offsets_matches_normalize_text(text):
    normalized = normalize_with_offsets(text)
    assert normalized.text == normalize_text(text)
    assert normalized.starts == sorted(normalized.starts)
    for character, start, end in zip(*normalized, strict=True):
        assert character in normalize_text(text[start:end]) or character in "'-"


def test_tokenize_text_keeps_combining_marks_and_splits_footnote_markers():
    assert tokenize_text("हिन्दी שֶׁמֶשׁ heat² o’clock") == ["हिन्दी", "שֶׁמֶשׁ", "heat", "²", "o'clock"]


@pytest.mark.parametrize(
    ("query", "stored"),
    [
        ("שמש", "שֶׁמֶשׁ"),
        ("שר", "שַׂר"),
        ("כל", "כׇּל"),
        ("בית-ספר", "בֵּית־סֵפֶר"),
        ("هذا", "هٰـذَا"),
        ("ܡܠܟܐ", "ܡܰܠܟܳܐ"),
        ("जरा", "ज़रा"),
        ("coeur", "cœur"),
        ("میرود", "می\u200cرود"),
    ],
)
def test_make_search_key_ignores_optional_marks(query, stored):
    assert make_search_key(query) == make_search_key(stored)


@pytest.mark.parametrize(("first", "second"), [("कल", "कुल"), ("かき", "かぎ"), ("ปา", "ป่า")])
def test_make_search_key_keeps_marks_that_are_letters(first, second):
    assert make_search_key(first) != make_search_key(second)


def test_normalize_form_preserves_punctuation_of_stored_words():
    assert normalize_form("Hornet’s_X\u2011ra\u00ady") == "hornet’s x\u2011ra\u00ady"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("x\u2011ray", "x-ray"),
        ("\ufb01sh\u200b", "fish"),
        ("Achilles’ heel", "achilles' heel"),
        ("attorneys general", "attorney general"),
        ("notaries public", "notary public"),
        ("ladies\u2011in\u2011waiting", "lady-in-waiting"),
        ("commanders in chief", "commander in chief"),
        ("runners-up", "runner-up"),
    ],
)
def test_lexicon_and_search_resolve_typed_text(real_workspace, query, expected):
    assert real_workspace.lexicon.resolve_form(query) == expected
    hit = SearchIndex(real_workspace.lexicon).find_words(query)[0]
    assert hit.form == expected and hit.reason in (MatchReason.EXACT, MatchReason.INFLECTED)


def test_noun_matcher_finds_compounds_with_punctuation_or_inner_plurals(real_workspace):
    nouns = NounMatcher(real_workspace.lexicon)
    for text, expected in [
        ("Achilles' heel", "achilles' heel"),
        ("Achilles’ heels", "achilles' heel"),
        ("Achilles's heel", "achilles' heel"),
        ("Achilles heel", "achilles' heel"),
        ("PARKINSON'S DISEASE", "parkinson's disease"),
        ("rock 'n' roll", "rock 'n' roll"),
        ("jack-o'-lanterns", "jack-o'-lantern"),
        ("attorneys general", "attorney general"),
        ("poets laureate", "poet laureate"),
        ("sons\u2011in\u2011law", "son-in-law"),
    ]:
        words = tokenize_text(text)
        assert (0, len(words), (expected,)) in nouns.iter_spans(words), text
    assert nouns.find_lemmas("dogs show") == ()


def test_is_word_accepts_plurals_and_terms_of_definitions(real_workspace):
    words = ["temperatures", "continued", "x-ray", "xray", "wellknown", "temperat"]
    assert [word for word in words if real_workspace.lexicon.is_word(word)] == words[:3]


@pytest.mark.parametrize(
    ("marked", "target"),
    [
        ("I won't say who [won].", "won"),
        ("I won’t say who [won].", "win"),
        ("I can't open the [can].", "can"),
        ("At six o'clock the [clock] struck.", "clock"),
        ("The [dog]’s bowl", "dog"),
        ("The x\u2011ray shows a [ray].", "ray"),
        ("A crew-[neck] sweater", "neck"),
        ("A [hornet’s nest].", "hornet's nest"),
        ("A [hornet's\u00a0nests].", "hornet’s nest"),
        ("The \ufb01ne o\ufb03ce [\ufb02oor].", "floor"),
        ("The [tempera-\nture] rose.", "temperature"),
        ("The [tempera\u00ad\ntures] rose.", "temperature"),
        ("The tempera\u00adture of [tempera].", "tempera"),
        ("A [cafe\u0301] here", "cafe"),
        ("Her résumé: we [resume].", "resume"),
        ("कली [कल]", "कल"),
    ],
)
def test_locate_target_returns_offsets_in_original_sentence(marked, target):
    sentence = marked.replace("[", "").replace("]", "")
    start, end = locate_target(validate_query(RankingQuery(sentence, target)))
    assert f"{sentence[:start]}[{sentence[start:end]}]{sentence[end:]}" == marked


def test_locate_target_prefers_given_start_and_rejects_contractions():
    assert locate_target(RankingQuery("An x-ray shows a ray.", "ray", 5)) == (5, 8)
    with pytest.raises(UsageError, match="not in the sentence"):
        locate_target(RankingQuery("I won't.", "won"))


def test_find_word_spans_returns_words_that_locate_target_accepts():
    sentence = "The dog’s x\u2011ray won't \ufb01t the cafe\u0301"
    spans = find_word_spans(sentence)
    words = [sentence[start:end] for start, end in spans]
    assert words == ["The", "dog", "x\u2011ray", "won't", "\ufb01t", "the", "cafe\u0301"]
    for word, span in zip(words, spans, strict=True):
        assert locate_target(RankingQuery(sentence, word, span[0])) == span


def test_split_candidates_normalizes_each_word():
    assert split_candidates("\ufb01sh, x\u2011ray，fish\u200b") == ("fish", "x-ray")
