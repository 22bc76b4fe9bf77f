"""Tests of sampling, ranking, saving and loading substitution trials."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import chainkit
from chainkit.errors import ChainkitError
from chainkit.runs.run import Run
from chainkit.tasks.sworme import trials as trials_module
from chainkit.tasks.sworme.datasets.partition import Partition
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.tokenization import tokenize_partition
from chainkit.tasks.sworme.trials import get_ranking_path, read_ranking, sample_trials, save_ranking
from tests.runs.support import make_run
from tests.synthetic_wordnet import WORDS, build_synthetic_dataset, make_sentence
from tests.tasks.sworme.synthetic_data import assign_rank, create_corpus

alternation_sizes = st.lists(st.integers(1, 60), min_size=1, max_size=3).filter(
    lambda sizes: sum(sizes) > 1
)


@settings(max_examples=15)
@given(
    alternation_sizes,
    alternation_sizes,
    st.sampled_from([Role.TEST, Role.VALIDATION]),
    st.integers(0, 9),
)
def test_sample_trials_takes_negatives_from_same_split_and_alternation_first(
    test, validation, role, seed
):
    corpus = create_corpus(test, validation, usages_per_side=1)
    words = Counter(word.alternation for word in corpus.get_words(role))
    trials = sample_trials(corpus, role, seed, 1)
    assert len({trial.target for trial in trials}) == 2 * words.total()
    for trial in trials:
        target, sibling, negatives = trial.target, trial.sibling, trial.negatives
        assert sibling.word_id == target.word_id and sibling.meta_sense != target.meta_sense
        assert len(set(negatives)) == len(negatives) == min(99, 2 * words.total() - 2)
        assert target.word_id not in {token.word_id for token in negatives}
        assert {corpus.header.roles[token.word_id] for token in trial.candidates} == {role}
        same_alternation_count = sum(token.alternation == target.alternation for token in negatives)
        assert same_alternation_count == min(99, 2 * words[target.alternation] - 2)
        (token_ids,), (position,) = corpus.extract_windows([trial.usage.index], 64)
        assert token_ids[position] == target.token_id


def test_sample_trials_is_seeded_and_larger_limit_gives_superset():
    corpus = create_corpus([30, 30], usages_per_side=5)
    default_trials, all_trials = (
        sample_trials(corpus, Role.TEST, 0, limit) for limit in (None, 1000)
    )
    assert (len(default_trials), len(all_trials)) == (240, 600)
    assert all(trial in all_trials for trial in default_trials)
    assert (
        default_trials
        == sample_trials(corpus, Role.TEST, 0, 2)
        != sample_trials(corpus, Role.TEST, 1, 2)
    )


def test_sample_trials_defaults_to_one_per_token_for_large_split(monkeypatch):
    monkeypatch.setattr(trials_module, "MAX_TOKENS_FOR_TWO_TRIALS", 19)
    assert len(sample_trials(create_corpus([10]), Role.TEST, 0, None)) == 20


@given(st.lists(st.integers(0, 3), min_size=9, max_size=9))
def test_rank_candidates_breaks_ties_against_sibling(distances):
    trial = sample_trials(create_corpus([5], usages_per_side=1), Role.TEST, 0, 1)[0]
    ranked_trial = trial.rank_candidates(distances)
    assert ranked_trial.rank == sum(distance <= distances[-1] for distance in distances)
    assert ranked_trial.sibling == trial.sibling
    assert ranked_trial.distances == sorted(distances)


def test_trial_usage_is_detokenized_with_target_offsets(synthetic_workspace):
    lines = [
        make_sentence(f"A {word}/{code} isn't (yet) a {word}/{other_code} , no .")
        for word in WORDS[:20]
        for code, other_code in (("anm", "fod"), ("fod", "anm"))
    ]
    corpus = tokenize_partition(
        Partition(build_synthetic_dataset(synthetic_workspace, lines), 0, 0), 100
    )
    for trial in sample_trials(corpus, Role.TEST, 0, 2):
        usage, word = trial.usage, trial.target.word
        marked = f"{usage.text[: usage.start]}<{usage.text[usage.start : usage.end]}>"
        assert marked + usage.text[usage.end :] in (
            f"A <{word}> isn't (yet) a {trial.sibling}, no.",
            f"A {trial.sibling} isn't (yet) a <{word}>, no.",
        )


def test_save_ranking_records_previous_rank_and_replaces_corrupt_file(tmp_path):
    run, trials = Run(tmp_path), sample_trials(create_corpus([2], [5]), Role.VALIDATION, 0, 1)
    assert read_ranking(run, Role.VALIDATION) is None
    first = [assign_rank(trial, 7) for trial in trials]
    save_ranking(run, Role.VALIDATION, first)
    assert read_ranking(run, Role.VALIDATION).trials == first
    save_ranking(run, Role.VALIDATION, [assign_rank(trial, 2) for trial in trials])
    assert {
        (trial.rank_before, trial.rank) for trial in read_ranking(run, Role.VALIDATION).trials
    } == {(7, 2)}
    assert read_ranking(run, Role.TEST) is None

    path = get_ranking_path(run, Role.VALIDATION)
    for corrupt_text in (path.read_text().replace('"rank":2', '"rank":200'), "{"):
        path.write_text(corrupt_text)
        with pytest.raises(ChainkitError, match="damaged"):
            read_ranking(run, Role.VALIDATION)
    save_ranking(run, Role.VALIDATION, first)
    assert read_ranking(run, Role.VALIDATION).trials == first


def test_load_trials_returns_the_saved_trials_of_a_named_run(synthetic_workspace):
    run = make_run(synthetic_workspace.project, "mlm-1", "sworme")
    trials = sample_trials(create_corpus([2], [5]), Role.VALIDATION, 0, 1)
    expected = [assign_rank(trial, 7) for trial in trials]
    save_ranking(run, Role.VALIDATION, expected)
    assert (
        chainkit.load_trials("mlm-1", "validation", synthetic_workspace.project.directory)
        == expected
    )


@pytest.mark.parametrize(
    ("kind", "split", "message"),
    [
        ("sworme", "test", "has no test trials yet"),
        ("sworme", "train", "Invalid split"),
        ("parser", "test", "is not a SWORME run"),
    ],
)
def test_load_trials_names_the_cause_of_a_failure(synthetic_workspace, kind, split, message):
    make_run(synthetic_workspace.project, "first", kind)
    with pytest.raises(ChainkitError, match=message):
        chainkit.load_trials("first", split, synthetic_workspace.project.directory)
