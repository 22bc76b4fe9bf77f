import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from chainkit.corpus.readers.jsonl import read_jsonl
from chainkit.corpus.readers.semcor import read_semcor
from chainkit.corpus.readers.wordnet_examples import read_examples
from chainkit.corpus.readers.wsd import encode_key_lines, find_key_file, read_keys, read_wsd
from chainkit.corpus.sentences import Sentence, Token
from chainkit.errors import ChainkitError
from tests.synthetic_wordnet import WORDS, make_sense_key, write_jsonl

LINE = '{"id": 7, "tokens": ["Café", {"text": "necks", "key": "Neck%1:08:00:: "}]}'
XML = """<?xml version="1.0" encoding="UTF-8"?>
<corpus><text id="d0"><sentence id="d0.s0">
<wf lemma="the" pos="DET">The</wf>
<instance id="d0.s0.t0" lemma="sea_cow" pos="NOUN">sea_cows</instance>
<instance id="d0.s0.t1" lemma="swim" pos="VERB">swim &amp; dive</instance>
</sentence></text></corpus>"""

tokens = st.builds(
    Token,
    st.text(),
    st.sampled_from([None, "a%1:00:00::"]),
    st.none() | st.floats(0, 1),
    st.none() | st.text(),
)


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.builds(Sentence, st.lists(tokens).map(tuple), st.none() | st.text())))
def test_read_jsonl_round_trips_encoded_sentences(tmp_path, sentences):
    write_jsonl(tmp_path / "a.jsonl", sentences)
    assert list(read_jsonl(tmp_path / "a.jsonl")) == sentences


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_read_jsonl_accepts_bom_utf16_and_blank_lines(tmp_path, encoding):
    (path := tmp_path / "a.jsonl").write_bytes(f"\r\n{LINE}\r\n\r\n".encode(encoding))
    expected = Sentence((Token("Café"), Token("necks", "neck%1:08:00::")), "7")
    assert list(read_jsonl(path)) == [expected]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"tokens": ["a", {"word": "b"}]}', "field `text` .token 2"),
        (b'{"tokens": [{"text": "b", "key": "neck.n.01"}]}', "not a WordNet sense key"),
        (b'{"tokens": [{"text": "b", "confidence": 80}]}', "between 0 and 1"),
        (b'{"tokens": ["a"', "one complete sentence"),
        (b'{"tokens": ["caf\xe9"]}', "not UTF-8"),
        (b'{"tokens": [' + b'"a",' * 10_000 + b'"a"]}', "10,000 tokens"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_read_jsonl_reports_invalid_line(tmp_path, line, cause):
    (path := tmp_path / "a.jsonl").write_bytes(LINE.encode() + b"\n" + line)
    with pytest.raises(ChainkitError, match=f"a.jsonl: Line 2: .*{cause}"):
        list(read_jsonl(path))


def test_read_wsd_uses_adjacent_key_file(tmp_path):
    (xml := tmp_path / "a.data.xml").write_text(XML)
    keys = f"d0.s0.t0 {make_sense_key('sea cow', 'anm')} {make_sense_key('sea cow', 'fod')}\n"
    (tmp_path / "a.gold.key.txt").write_text(keys)
    [sentence] = read_wsd(xml, read_keys(find_key_file(xml)))
    assert [token.text for token in sentence.tokens] == ["The", "sea cows", "swim & dive"]
    assert [token.key for token in sentence.tokens] == [
        None,
        make_sense_key("sea cow", "anm"),
        None,
    ]
    (tmp_path / "out.key").write_bytes(encode_key_lines(sentence))
    assert (tmp_path / "out.key").read_text() == keys


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (XML[:-20], "Line 6: It is not well-formed"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><sentence><wf>&b;</wf></sentence>', "Entities"),
        ("<html></html>", "no <sentence>"),
        ("<sentence><instance>a</instance></sentence>", "has no id"),
    ],
)
def test_read_wsd_rejects_invalid_xml(tmp_path, text, cause):
    (xml := tmp_path / "a.xml").write_text(text)
    with pytest.raises(ChainkitError, match=cause):
        list(read_wsd(xml))


def test_read_examples_tags_synset_lemma(synthetic_workspace):
    sentences = {
        sentence.id: sentence.tokens for sentence in read_examples(synthetic_workspace.lexicon)
    }
    assert len(sentences) == 2 * len(WORDS)
    assert sentences["sea cow.n.02.1"][:2] == (
        Token("Sea cow", make_sense_key("sea cow", "fod")),
        Token("'s"),
    )


def test_read_semcor_returns_expected_counts(real_workspace):
    sentences = list(read_semcor())
    nouns = [token for sentence in sentences for token in sentence.tokens if token.noun_key]
    assert (len(sentences), len(nouns)) == (37_176, 88_058)
    assert (
        sum(real_workspace.meta_senses.get_key_code(token.key) is None for token in nouns) == 1_060
    )
    assert [token.is_named_entity for token in nouns[:2]] == [True, False]
