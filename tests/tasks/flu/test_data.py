from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chainkit.errors import UnavailableError
from chainkit.tasks.flu import figqa, impli
from chainkit.tasks.flu.baselines import PhraseTable
from chainkit.tasks.flu.evaluation import compute_accuracy_metrics
from chainkit.tasks.flu.examples import (
    EntailmentExample,
    FluSplit,
    FluTask,
    count_common_affixes,
    find_substitution,
    normalize_sentence,
)
from chainkit.tasks.flu.splits import load_split, split_train_validation, subsample_split


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory


def test_impli_read_examples_handles_quoting_and_encodings(tmp_path):
    files = {
        "idioms/fig_context_e.tsv": '"She said ""hop it""."\t"She said ""go""."\t0.0\n'
        "It's a zoo, I say.\tIt's chaos, I say.\t1.0\n",
        "idioms/adversarial_definition_ne_pie.tsv": "We hop it now.\tWe jump now.\t1.0\n",
        "idioms/manual_ne.tsv": "It 's a zoo , I say .\tIt 's a park , I say .\n",
        "metaphors/replacement_tsvetkov_e.tsv": "The café slept.\tThe café shut.\n".encode(
            "cp1252"
        ),
    }
    generated, manual = impli.read_examples(write_files(tmp_path, files))

    assert [(e.premise, e.entailed, e.categories) for e in generated] == [
        ("We hop it now.", False, ("idioms",)),
        ('She said "hop it".', True, ("idioms",)),
        ("The café slept.", True, ("metaphors",)),
    ]
    assert generated[0].group == generated[1].group != generated[2].group
    assert [(e.hypothesis, e.entailed) for e in manual] == [("It 's a park , I say .", False)]


def test_figqa_read_examples_excludes_dev_premises_from_training(tmp_path):
    header = "startphrase,ending1,ending2,labels,valid,qid\n"
    files = {
        "filtered/train_xl.csv": header
        + "Calm as a pond.,calm,wild,0,1,1\nA gale,calm,wild,1,1,1\n",
        "filtered/dev.csv": header + "calm as a pond,still,rough,0,1,2\n",
        "commonsense_annotation/dev.csv": "obj,vis,soc,cul\n1,,,1\n",
    }
    train, test = figqa.read_examples(write_files(tmp_path, files))
    assert train == [EntailmentExample("A gale", "calm", False, "wild", (), "1")]
    assert test[0].entailed and test[0].categories == ("objective", "cultural")


def test_load_split_suggests_fetch_command_when_data_is_missing():
    with pytest.raises(UnavailableError, match="chainkit data fetch figqa"):
        load_split(FluTask.FIGQA)


@given(*[st.lists(st.sampled_from("ab"), max_size=6)] * 2)
def test_count_common_affixes_is_maximal_and_non_overlapping(first, second):
    start, end = count_common_affixes(first, second)
    first_middle, second_middle = first[start : len(first) - end], second[start : len(second) - end]
    assert second[:start] + first_middle + second[len(second) - end :] == first
    assert not (first_middle and second_middle) or (
        first_middle[0] != second_middle[0] and first_middle[-1] != second_middle[-1]
    )


@given(st.integers(2, 400), st.integers(0, 9))
def test_subsample_split_balances_labels_and_keeps_groups_disjoint(size, seed):
    examples = [
        EntailmentExample(f"p{n}", f"h{n % 7}", n % 3 > 0, group=str(n // 4)) for n in range(300)
    ]
    full_split = FluSplit(*split_train_validation(examples), test=examples[:5])
    split = subsample_split(full_split, size, seed)

    assert len(set(split.train)) == min(size, len(full_split.train))
    assert not {e.group for e in split.train} & {e.group for e in split.validation}
    assert split.validation == subsample_split(full_split, size, seed + 1).validation
    assert split.test == full_split.test
    if size <= 100:
        assert sum(e.entailed for e in split.train) == (size + 1) // 2


@pytest.fixture
def real_data(mirror_directory, monkeypatch):
    monkeypatch.setenv("CHAINKIT_MIRROR", str(mirror_directory))


def test_load_split_on_real_impli_has_expected_counts_and_no_leakage(real_data):
    split = load_split(FluTask.IMPLI)
    train_and_validation = [*split.train, *split.validation]
    assert Counter(e.categories[0] for e in split.test) == {"idioms": 1157, "metaphors": 668}
    assert not {normalize_sentence(e.premise) for e in train_and_validation} & {
        normalize_sentence(e.premise) for e in split.test
    }
    inserted = [
        {find_substitution(e)[1] for e in part} - {""} for part in (split.train, split.validation)
    ]
    assert not inserted[0] & inserted[1]

    metrics = compute_accuracy_metrics(
        split.test, [[True] * 1825], PhraseTable.from_examples(train_and_validation)
    )
    assert (round(metrics.majority, 3), round(metrics.phrase_table, 3)) == (0.501, 0.506)


def test_load_split_on_real_figqa_has_expected_counts(real_data):
    split = load_split(FluTask.FIGQA)
    assert (len(split.train) + len(split.validation), len(split.test)) == (8014, 1094)
    assert sum(len(e.categories) for e in split.test) == 792 + 136 + 206 + 183
    for part in (split.validation, subsample_split(split, 100, 0).train):
        assert set(Counter(e.group for e in part).values()) == {2}
