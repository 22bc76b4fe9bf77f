"""Tests of the word split, and of each way that a held-out word could leak into training."""

import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chainkit.errors import ChainkitError, UsageError
from chainkit.lexicon.morphology import generate_inflections
from chainkit.tasks.sworme.datasets.dataset import DatasetWord
from chainkit.tasks.sworme.datasets.partition import UNKNOWN_TOKEN, Partition
from chainkit.tasks.sworme.datasets.split import Role, split_words
from tests.synthetic_wordnet import (
    WORDS,
    build_synthetic_dataset,
    make_alternating_sentences,
    make_sentence,
)

SEEDS = st.integers(0, 10**6)


def make_dataset_words(*words):
    """Return a `DatasetWord` for each (word, part of speech, alternation) in `words`."""
    dataset_words = []
    for word_id, (word, pos, pair) in enumerate(words):
        lemma = word.split()[0]
        dataset_words.append(
            DatasetWord(
                word_id, word, pos, lemma, pair, *pair, 3, 3, (*generate_inflections(lemma),)
            )
        )
    return dataset_words


UNRELATED_WORDS = make_dataset_words(
    *(
        (f"{pair}{index}w", "n", pair)
        for pair, size in [("ab", 100), ("cd", 10)]
        for index in range(size)
    )
)


@pytest.fixture
def partition_texts(synthetic_workspace):
    """A function that partitions sentences at α = 0, giving each one's text and masked count."""

    def render_partitioned_texts(*texts):
        extra = [make_sentence(text) for text in texts]
        split = Partition(
            build_synthetic_dataset(synthetic_workspace, extra + make_alternating_sentences(WORDS)),
            alpha=0,
            seed=0,
        )
        names = {
            token: f"<{split.dataset.words[word_id].word}:{code}>"
            for (word_id, code), token in split.tokens.items()
        }
        sentences = list(split.iter_sentences())[: len(texts)]
        return [
            (" ".join(names.get(token, token) for token in line.tokens), line.masked_count)
            for line in sentences
        ]

    return render_partitioned_texts


@pytest.mark.parametrize(("alpha", "large", "small"), [(0, 0, 0), (0.6, 54, 5), (0.8, 72, 7)])
def test_split_words_stratifies_by_alternation(alpha, large, small):
    roles = split_words(UNRELATED_WORDS, alpha, seed=1)
    assert Counter(roles[:100]) == Counter(validation=10, train=large, test=90 - large)
    assert Counter(roles[100:]) == Counter(validation=1, train=small, test=9 - small)


@settings(max_examples=15)
@given(SEEDS, st.floats(0, 0.5), st.floats(0.5, 0.99))
def test_split_words_with_larger_alpha_only_moves_test_words_to_train(seed, low, high):
    changes = set(
        zip(
            split_words(UNRELATED_WORDS, low, seed),
            split_words(UNRELATED_WORDS, high, seed),
            strict=True,
        )
    )
    assert changes - {(role, role) for role in Role} <= {(Role.TEST, Role.TRAIN)}


@settings(max_examples=30)
@given(SEEDS, st.floats(0, 0.99))
def test_split_words_keeps_related_words_in_one_split(seed, alpha):
    related_words = [
        ("run", "n", "ab"),
        ("run", "v", "cd"),
        ("run into", "v", "ef"),
        ("running", "n", "ab"),
    ]
    unrelated_words = [
        (f"{pair}{index}w", "n", pair) for pair in ("ab", "cd", "ef") for index in range(6)
    ]
    assert (
        len(set(split_words(make_dataset_words(*related_words, *unrelated_words), alpha, seed)[:4]))
        == 1
    )


@pytest.mark.parametrize("alpha", [-0.1, 1, 60, float("nan")])
def test_split_words_rejects_alpha_out_of_range(alpha):
    with pytest.raises(UsageError):
        split_words(UNRELATED_WORDS, alpha, 0)


def test_partition_replaces_inflections_and_compounds_with_one_token(partition_texts):
    assert partition_texts("Geese/goose/anm , goose/anm , sea-cows/sea_cow/fod") == [
        ("<goose:anm> , <goose:anm> , <sea cow:fod>", 0)
    ]


def test_partition_masks_and_counts_other_occurrences(partition_texts):
    assert partition_texts(
        "blab/anm : an untagged GOOSE , geese , and FLIES that flew",
        "blab/anm : a third meta-sense goose/hum",
        "blab/anm : goose-like goose's góose sea cows",
        "blab/anm : gooseberry cow [T1] [UNK]",
    ) == [
        ("<blab:anm> : an untagged [UNK] , [UNK] , and [UNK] that [UNK]", 4),
        ("<blab:anm> : a third meta - sense [UNK]", 1),
        ("<blab:anm> : [UNK] - like [UNK] ' s [UNK] [UNK] [UNK]", 4),
        ("<blab:anm> : gooseberry cow [ T1 ] [ UNK ]", 0),
    ]


def test_partition_masks_corpus_specific_spelling(partition_texts):
    assert partition_texts("blab/anm goosen", "goosen/goose/anm")[0] == ("<blab:anm> [UNK]", 1)


def test_partition_token_numbers_do_not_reveal_siblings(synthetic_workspace):
    partition = Partition(
        build_synthetic_dataset(synthetic_workspace, make_alternating_sentences(WORDS)),
        alpha=0,
        seed=0,
    )
    token_numbers = {
        side: int(re.fullmatch(r"\[T(\d+)]", token)[1]) for side, token in partition.tokens.items()
    }
    assert sorted(token_numbers.values()) == list(range(2 * len(WORDS)))
    gaps = {token_numbers[word, "anm"] - token_numbers[word, "fod"] for word in range(len(WORDS))}
    assert len(gaps) > len(WORDS) / 2


def test_partition_replaces_only_held_out_words(synthetic_workspace):
    partition = Partition(
        build_synthetic_dataset(synthetic_workspace, make_alternating_sentences(WORDS)),
        alpha=0.5,
        seed=3,
    )
    surface_forms = {role: set() for role in Role}
    for line in partition.iter_sentences():
        [usage] = line.usages
        surface_form = " ".join(line.tokens[usage.start : usage.end])
        assert UNKNOWN_TOKEN not in line.tokens
        surface_forms[partition.roles[usage.word_id]].add(surface_form)
    assert len(surface_forms[Role.TRAIN]) == 11 and surface_forms[Role.TRAIN] < set(WORDS)
    assert len(surface_forms[Role.VALIDATION]) == 4
    assert surface_forms[Role.VALIDATION] | surface_forms[Role.TEST] == set(
        partition.tokens.values()
    )


def test_write_split_rejects_empty_test_split(synthetic_workspace):
    dataset = build_synthetic_dataset(
        synthetic_workspace, make_alternating_sentences(WORDS[:1]), min_words=1
    )
    with pytest.raises(ChainkitError, match="no test words"):
        Partition(dataset, alpha=0.6, seed=0).write_split()
    assert not (dataset.directory / "splits").exists()
