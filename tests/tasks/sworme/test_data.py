"""Tests of the default dataset and of window extraction."""

import pytest

from chainkit.tasks.sworme import data
from chainkit.tasks.sworme.datasets.dataset import list_datasets
from chainkit.tasks.sworme.tokenization import PAD_ID
from tests.synthetic_wordnet import build_synthetic_dataset, make_alternating_sentences
from tests.tasks.sworme import synthetic_data


def test_resolve_dataset_builds_wordnet_nouns_once_without_semcor_or_spacy(
    synthetic_workspace, monkeypatch
):
    monkeypatch.setattr(data, "find_spec", lambda name: None)
    dataset = data.resolve_dataset(synthetic_workspace, None)
    assert dataset.name == "wordnet-examples"
    assert dataset.metadata.words_by_pos == {"n": 23}
    assert dataset.metadata.parser is None
    assert data.resolve_dataset(synthetic_workspace, None).directory == dataset.directory
    assert len(list_datasets(synthetic_workspace.project)) == 1


def test_resolve_dataset_prefers_existing_dataset(synthetic_workspace):
    build_synthetic_dataset(
        synthetic_workspace, make_alternating_sentences(["fly", "goose"]), min_words=1, min_usages=1
    )
    assert data.resolve_dataset(synthetic_workspace, None).name == "toy"


@pytest.mark.parametrize("max_tokens", [1, 2, 5, 64])
def test_extract_windows_crops_sentence_around_usage(max_tokens):
    corpus = synthetic_data.create_corpus([6])
    windows, positions = corpus.extract_windows(range(len(corpus.usages)), max_tokens)
    for usage, token_ids, position in zip(corpus.usages, windows, positions, strict=True):
        sentence = corpus.encode_tokens(corpus.get_sentence_tokens(usage["sentence"]))
        window_offset = usage["start"] - position
        assert 0 <= position < max_tokens
        assert (
            token_ids[token_ids != PAD_ID].tolist()
            == sentence[window_offset : window_offset + max_tokens]
        )
        assert (token_ids != PAD_ID).sum() == min(max_tokens, len(sentence))
