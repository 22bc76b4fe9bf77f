import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chainkit.errors import ChainkitError
from chainkit.tasks.parser.gold import load_gold
from chainkit.tasks.parser.splits import ParserSplit, create_folds, create_hash_split, read_split

WORDS = {"neck", "leaf", "hot dog", "march"}


def read_split_document(tmp_path, document):
    path = tmp_path / "split.json"
    path.write_text(json.dumps(document))
    return read_split(path, WORDS, "ana")


def test_create_split_reproduces_paper_split(real_workspace):
    gold = load_gold(real_workspace, None)
    split = gold.create_split()
    assert not gold.notes
    assert split.test[:3] == ["colony", "emblem", "electioneering"]
    assert split.dev[:3] == ["morphology", "pacifism", "opera"]
    senses = [sum(len(gold.words[f].senses) for f in part) for part in (split.dev, split.test)]
    assert (len(split.train), senses) == (5200, [2181, 2211])
    # An annotator's own wording of a split sense would leak its label.
    lexicon_word = real_workspace.lexicon.get_word("birth")
    assert [s.definition for s in gold.words["birth"].senses] == [
        s.definition for s in lexicon_word.senses
    ]


@given(st.sets(st.text(min_size=1), min_size=5, max_size=40))
def test_create_hash_split_partitions_words_regardless_of_order(words):
    split = create_hash_split(sorted(words))
    assert sorted(split.list_words()) == sorted(words)
    assert split.train and split.dev and split.test
    assert split == create_hash_split(sorted(words, reverse=True))


def test_create_hash_split_does_not_hold_out_seen_words():
    words = [f"w{number}" for number in range(20)]
    split = create_hash_split(words, seen_words=words[4:])
    assert sorted([*split.dev, *split.test]) == words[:4]


def test_create_folds_holds_out_each_word_once_and_never_trains_on_test():
    split = create_hash_split([f"w{number}" for number in range(103)])
    all_folds = create_folds(split, 5)
    assert sorted(word for fold in all_folds for word in fold.test) == sorted(split.list_words())
    for fold in all_folds:
        assert fold.dev and len(set(fold.list_words())) == len(fold.list_words())
        assert set(split.test).isdisjoint([*fold.train, *fold.dev])


def test_read_split_normalizes_keys_and_words(tmp_path):
    document = {"Train": ["Neck", "hot_dog", "neck ", ""], "dev": ["leaf"], "TEST": [], "seed": 1}
    assert read_split_document(tmp_path, document) == ParserSplit(["neck", "hot dog"], ["leaf"], [])


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (["neck"], "Expected JSON like"),
        ({"train": [], "valid": [], "test": []}, "lacks “dev”. It has: train, valid, test"),
        ({"train": [], "Train": [], "dev": [], "test": []}, "twice"),
        ({"train": "neck", "dev": [], "test": []}, "“train” is not a list"),
        ({"train": ["neck", "nekc"], "dev": [], "test": []}, "in ana: nekc"),
        ({"train": ["neck"], "dev": [], "test": ["NECK"]}, "“train” and “test” share 1 word: neck"),
    ],
)
def test_read_split_reports_cause_for_invalid_file(tmp_path, document, cause):
    with pytest.raises(ChainkitError, match=cause) as error_info:
        read_split_document(tmp_path, document)
    assert "split.json" in error_info.value.title
