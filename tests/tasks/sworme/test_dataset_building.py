"""Tests of alternation selection and dataset building."""

import pytest
from msgspec.structs import replace

from chainkit.corpus import index
from chainkit.corpus.corpora import open_corpora
from chainkit.corpus.usages import ParsedWord
from chainkit.errors import ChainkitError
from chainkit.lexicon.meta_senses import load_meta_sense_table
from chainkit.progress import ignore_progress
from chainkit.tasks.sworme.datasets.alternations import (
    TABLE_6_ALTERNATIONS,
    Thresholds,
    choose_thresholds,
    filter_table_6_pairs,
    find_alternating_words,
    select_systematic_alternations,
)
from chainkit.tasks.sworme.datasets.dataset import Dataset, list_datasets
from tests.synthetic_wordnet import (
    WORDS,
    build_synthetic_dataset,
    make_alternating_sentences,
    make_sentence,
    write_jsonl,
)


def make_usage_counts(pairs, words, usages):
    sides = (
        (f"{pair}-{word}", side, pair) for pair in pairs for word in range(words) for side in "ab"
    )
    return {(word, "n", f"{side}{pair}"): usages for word, side, pair in sides}


def test_find_alternating_words_uses_two_most_frequent_meta_senses():
    usages = {
        ("w", "n", "hum"): 9,
        ("w", "n", "fod"): 2,
        ("w", "n", "anm"): 4,
        ("w", "v", "fod"): 8,
    }
    assert find_alternating_words(usages) == [("w", "n", ("anm", "hum"), (4, 9))]


def test_select_systematic_alternations_applies_thresholds_per_side():
    usages = {"a": (3, 3), "b": (9, 4), "c": (5, 5), "unbalanced": (90, 2)}
    words = find_alternating_words(
        {
            (word, "n", "xy"[side]): counts[side]
            for word, counts in usages.items()
            for side in (0, 1)
        }
    )
    [alternating_words] = select_systematic_alternations(
        words, Thresholds(3, 3, max_words=2)
    ).values()
    assert [word.word for word in alternating_words] == ["b", "c"]
    assert select_systematic_alternations(words, Thresholds(4, 3)) == {}


@pytest.mark.parametrize(
    ("pairs", "words", "usages", "overrides", "expected"),
    [
        (30, 50, 11, (None, None), (50, 11)),
        (1, 50, 11, (None, None), (50, 11)),
        (30, 50, 10, (None, None), (30, 8)),
        (30, 12, 3, (None, None), (10, 3)),
        (30, 12, 3, (7, None), (7, 3)),
        (30, 12, 3, (99, 99), (99, 99)),
        (30, 4, 3, (None, None), (5, 1)),
    ],
)
def test_choose_thresholds_selects_strictest_sufficient_level(
    pairs, words, usages, overrides, expected
):
    alternating_words = find_alternating_words(make_usage_counts(range(pairs), words, usages))
    assert choose_thresholds(alternating_words, *overrides, 100) == Thresholds(*expected)


def test_filter_table_6_pairs_ignores_order():
    assert len({frozenset(name.split("-")) for name in TABLE_6_ALTERNATIONS}) == 50
    assert {code for name in TABLE_6_ALTERNATIONS for code in name.split("-")} <= set(
        load_meta_sense_table()
    )
    assert filter_table_6_pairs([("psy", "sub"), ("anm", "plt")]) == [("psy", "sub")]


def test_build_dataset_keeps_only_usages_of_selected_words(synthetic_workspace):
    extra = [make_sentence("A blab/hum met two Blabs/blab/anm and a goose/anm", id="last")]
    dataset = build_synthetic_dataset(
        synthetic_workspace,
        make_alternating_sentences(WORDS[:10])
        + make_alternating_sentences(WORDS[10:12], ("art", "hum"))
        + extra,
    )
    metadata = dataset.metadata
    assert (
        metadata.alternation_count,
        metadata.word_count,
        metadata.usage_count,
        metadata.sentence_count,
    ) == (1, 10, 61, 61)
    assert (metadata.table_6_count, metadata.tagged_by, metadata.noun_tags) == (1, "unstated", 75)
    last_usage = dataset.read_usages(dataset.words[0], "anm")[-1]
    assert (last_usage.sentence_id, last_usage.text[last_usage.start : last_usage.end]) == (
        "last",
        "Blabs",
    )
    assert len(list(dataset.iter_usages())) == 61


def test_build_dataset_records_tag_source_and_filters_by_confidence(synthetic_workspace):
    def set_confidence(line, confidence):
        return replace(
            line, tokens=tuple(replace(token, confidence=confidence) for token in line.tokens)
        )

    human_tagged = make_alternating_sentences(WORDS[:5])
    model_tagged = [set_confidence(line, 0.4) for line in human_tagged] + [
        set_confidence(line, 0.9) for line in human_tagged
    ]
    assert (
        build_synthetic_dataset(
            synthetic_workspace, human_tagged, "a", tagged_by="people"
        ).metadata.tagged_by
        == "people"
    )
    assert (
        build_synthetic_dataset(
            synthetic_workspace, human_tagged + model_tagged, "b", tagged_by="people"
        ).metadata.tagged_by
        == "mixed"
    )
    metadata = build_synthetic_dataset(
        synthetic_workspace, model_tagged, "c", tagged_by="people", min_confidence=0.5
    ).metadata
    assert (metadata.tagged_by, metadata.usage_count) == ("model", 30)


def test_build_dataset_suggests_relaxed_thresholds_when_empty(synthetic_workspace):
    with pytest.raises(
        ChainkitError, match=r"(?s)needs 5 words.*largest has 3.*--min-words 3 --min-usages 1`"
    ):
        build_synthetic_dataset(synthetic_workspace, make_alternating_sentences(WORDS[:3]))
    assert list_datasets(synthetic_workspace.project) == []
    assert (
        build_synthetic_dataset(
            synthetic_workspace, make_alternating_sentences(WORDS[:3]), min_words=3, min_usages=1
        ).metadata.word_count
        == 3
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("no tags", "0 tagged nouns"),
        ("odd/anm", "no sense key is in"),
        ("fly/anm", "no thresholds"),
    ],
)
def test_build_dataset_explains_unusable_corpus(synthetic_workspace, text, cause):
    with pytest.raises(ChainkitError, match=cause):
        build_synthetic_dataset(synthetic_workspace, [make_sentence(text)])


def test_build_dataset_resumes_and_caches_parsing(synthetic_workspace, monkeypatch):
    parsed = []

    class DependencyParser:
        name, stop_at = "fake parser", 10

        def __call__(self, sentences):
            if len(parsed) >= self.stop_at:
                raise KeyboardInterrupt
            parsed.extend(sentences)
            return [[ParsedWord(word, "ADJ", "amod", 1) for word in words] for words in sentences]

    monkeypatch.setattr(index, "DependencyParser", DependencyParser)
    monkeypatch.setattr(index, "TOKENS_PER_BATCH", 40)
    sentences = [make_sentence("Nothing to parse"), *make_alternating_sentences(WORDS[:5])]
    with pytest.raises(KeyboardInterrupt):
        build_synthetic_dataset(synthetic_workspace, sentences, pos=("n", "a"))
    assert 0 < len(parsed) < 30
    DependencyParser.stop_at = 99
    metadata = build_synthetic_dataset(
        synthetic_workspace, sentences, pos=("n", "a"), min_usages=3
    ).metadata
    assert (metadata.noun_tags, metadata.words_by_pos) == (30, {"n": 5, "a": 3})
    assert (
        build_synthetic_dataset(
            synthetic_workspace, sentences, "again", pos=("a",), min_words=1
        ).metadata.parser
        == "fake parser"
    )
    assert len(parsed) == 30


def test_open_corpora_detects_format_by_content_and_tags_raw_text(synthetic_workspace, tmp_path):
    raw, tagged = tmp_path / "book.txt", tmp_path / "tagged.txt"
    raw.write_text("{Chapter 1} The fly flew.")
    write_jsonl(tagged, lines := make_alternating_sentences(["fly"]))
    for path, kind in [(raw, "raw-text"), (tagged, "jsonl")]:
        [corpus] = open_corpora(
            [str(path)], synthetic_workspace.lexicon, {raw: tagged}.__getitem__, ignore_progress
        )
        assert (corpus.origin.name, corpus.origin.kind) == (path.name, kind)
        assert list(corpus.read_sentences()) == lines


def test_dataset_rejects_file_with_changed_checksum(synthetic_workspace):
    directory = build_synthetic_dataset(
        synthetic_workspace, make_alternating_sentences(WORDS[:5])
    ).directory
    lines = (directory / "words.jsonl").read_bytes().splitlines(keepends=True)
    (directory / "words.jsonl").write_bytes(b"".join(lines[1:]))
    with pytest.raises(ChainkitError, match=r"words\.jsonl: It has changed"):
        Dataset(directory).preload_indexes()
