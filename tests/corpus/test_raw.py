"""Sentence splitting, tokenization and noun matching in raw text."""

import io
import textwrap
import tracemalloc
import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from chainkit.corpus.mentions import NounMatcher
from chainkit.corpus.readers import raw
from chainkit.errors import ChainkitError

TEXT = "The café's dog didn't bark.\nIt slept\nall day!\n\nA title\n\nThe end"
SENTENCES = ["The café 's dog did n't bark .", "It slept all day !", "A title", "The end"]


@pytest.fixture
def read_sentences(tmp_path):
    def read_content(content):
        path = tmp_path / "text.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [" ".join(token.text for token in s.tokens) for s in raw.read_raw_text(path)]

    return read_content


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TEXT, SENTENCES),
        ("Dr. J. Doe of the U.S. paid 3.50. Why?", ["Dr. J. Doe of the U.S. paid 3.50 .", "Why ?"]),
        ('"Why?" she said. "Go." He went.', ['" Why ? " she said .', '" Go . "', "He went ."]),
        ("it rained . we left .", ["it rained .", "we left ."]),
        ("Well... a well-known _dog_--no", ["Well ... a well-known _ dog _ -- no"]),
        ("O'Brien’s dogs' bowl, I'LL say", ["O'Brien 's dogs ' bowl , I 'LL say"]),
        ("a well @-@ known <unk> of 1 @.@ 5 kg", ["a well-known <unk> of 1.5 kg"]),
        ("A \x1b[1;31mred\x1b[0m d\x07og \x1b[K \x1b]0;a title\x07ran\x1b[m", ["A red dog ran"]),
        ("See https://example.org/a.b. Now.", ["See https://example.org/a.b .", "Now ."]),
    ],
)
def test_read_raw_text_splits_sentences_and_tokens(read_sentences, text, expected):
    assert read_sentences(text) == expected


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", " \t\n").replace(" ", "\u00a0"),
        unicodedata.normalize("NFD", TEXT),
        TEXT.replace("slept", "sl\u00adept"),
    ],
)
def test_read_raw_text_ignores_encoding_and_whitespace_variants(read_sentences, content):
    assert read_sentences(content) == SENTENCES


@pytest.mark.parametrize(
    ("content", "cause"), [(b"ok\ncaf\xe9 x", "Line 2: It is not UTF-8"), (b"PK\3\4\0\0", "plain")]
)
def test_read_raw_text_rejects_non_text_input(read_sentences, content, cause):
    with pytest.raises(ChainkitError, match=cause):
        read_sentences(content)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("abé.!\"' -\n", max_size=60), st.integers(1, 9))
def test_read_raw_text_preserves_characters_for_any_chunk_size(read_sentences, text, chunk_size):
    expected = read_sentences(text)
    assert "".join(expected).replace(" ", "") == "".join(text.split())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(raw, "CHUNK_CHARACTERS", chunk_size)
        assert read_sentences(text) == expected


@pytest.mark.parametrize("unit", ["no stop here ", "x", "a @-@ "])
def test_read_raw_text_bounds_memory_for_long_line(tmp_path, unit, monkeypatch):
    monkeypatch.setattr(raw, "CHUNK_CHARACTERS", 1000)
    path = tmp_path / "line.txt"
    path.write_text(unit * (1_000_000 // len(unit)))
    tracemalloc.start()
    max_token_count = max(len(sentence.tokens) for sentence in raw.read_raw_text(path))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert max_token_count == raw.MAX_TOKENS
    assert peak_bytes < 2 * io.DEFAULT_BUFFER_SIZE + 200_000


def test_iter_spans_matches_plurals_and_compounds(synthetic_workspace):
    spans = NounMatcher(synthetic_workspace.lexicon).iter_spans(
        ["Flies", "bit", "living", "things", "and", "sea-cows"]
    )
    assert list(spans) == [(0, 1, ("fly",)), (2, 4, ("living thing",)), (5, 6, ("sea cow",))]


@pytest.mark.parametrize(
    ("text", "lemmas"),
    [
        ("geese", ("goose",)),
        ("glasses", ("glasses", "glass")),
        ("heads of state", ("head of state",)),
        ("Parkinson ’s disease", ("parkinson's disease",)),
        ("high schools", ("high school",)),
        ("cafés", ("cafe",)),
    ],
)
def test_iter_spans_matches_wordnet_inflections_and_compounds(real_workspace, text, lemmas):
    words = text.split()
    assert (0, len(words), lemmas) in NounMatcher(real_workspace.lexicon).iter_spans(words)


@pytest.mark.parametrize("heading", ["Early life", "CHAPTER 2", "# Results"])
def test_read_raw_text_splits_heading_without_blank_line(read_sentences, heading):
    body = "She was born in a small village near the northern border"
    assert read_sentences(f"{heading}\n{body}.\n\n" * 2) == [heading, f"{body} ."] * 2


@pytest.mark.parametrize("width", range(5, 100, 4))
def test_read_raw_text_does_not_split_wrapped_lines(read_sentences, width):
    text = "Ann Lee Visited Constantinople With I Me Bo And The Other Members Of Parliament Today"
    assert read_sentences(textwrap.fill(text, width, break_long_words=False)) == [text]
