"""Experimental controls: chance level without training, higher with it, and no data leakage."""

import dataclasses
import random

import pytest

pytest.importorskip("torch", reason="needs the models extra")

import msgspec
import numpy as np
import torch

from chainkit.runs.run import create_run_directory
from chainkit.tasks.sworme.config import KIND, PRESET_CONFIGS, Preset
from chainkit.tasks.sworme.data import CORPUS_FILE, load_corpus
from chainkit.tasks.sworme.datasets.partition import Partition
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.metrics import compute_summary_metrics
from chainkit.tasks.sworme.modeling.evaluator import SubstitutionEvaluator
from chainkit.tasks.sworme.modeling.model import BertEncoder, load_model
from chainkit.tasks.sworme.tokenization import UNK_ID, tokenize_partition
from chainkit.tasks.sworme.trials import read_ranking
from chainkit.workspace import Workspace
from tests.tasks.sworme.synthetic_corpus import (
    FAST_SETTINGS,
    create_synthetic_dataset,
    create_test_run,
    train_to_completion,
)

CONFIG = PRESET_CONFIGS[Preset.TINY].apply_overrides(FAST_SETTINGS)
LONGER_SETTINGS = {
    "pooling_steps": 20,
    "mlm_passes": 40,
    "mlm_rate": 0.008,
    "target_weight": 100,
    "sinusoidal": False,
    "weight_decay": 0.1,
    "chaining_batch": 8,
}
CHANCE_MRR = sum(1 / rank for rank in range(1, 101)) / 100


@pytest.fixture
def workspace():
    return Workspace.open()


def read_test_metrics(run):
    trials = read_ranking(run, Role.TEST).trials
    assert len(trials[0].candidates) == 100
    return compute_summary_metrics(trials)


def test_untrained_model_scores_at_chance(workspace):
    corpus = tokenize_partition(
        Partition(create_synthetic_dataset(workspace, word_count=400, usages_per_side=2), 0.2, 0),
        1000,
    )
    torch.manual_seed(0)
    model = BertEncoder(CONFIG, len(corpus.header.vocabulary)).eval()
    scores = compute_summary_metrics(
        list(SubstitutionEvaluator(corpus, Role.TEST, 0, trials_per_token=1).rank_trials(model))
    )
    assert scores["precision"] < 0.03
    assert scores["mrr"] == pytest.approx(CHANCE_MRR, abs=0.02)


@pytest.mark.parametrize("objectives", [["contrastive"], ["mlm", "full"]])
def test_training_learns_alternations_with_shared_cues(workspace, objectives):
    create_synthetic_dataset(workspace, word_count=144)
    for objective in objectives:
        run = train_to_completion(create_test_run(workspace, objective, **LONGER_SETTINGS))
        assert read_test_metrics(run)["precision"] > 0.15


@pytest.mark.parametrize("objective", ["contrastive", "full"])
def test_training_stays_near_chance_without_shared_cues(workspace, objective):
    create_synthetic_dataset(workspace, word_count=144, has_shared_cues=False)
    run = train_to_completion(create_test_run(workspace, objective, **LONGER_SETTINGS))
    assert read_test_metrics(run)["precision"] < 0.05


def test_tokenize_partition_removes_held_out_spellings(workspace):
    dataset = create_synthetic_dataset(workspace)
    corpus = tokenize_partition(Partition(dataset, 0.6, 0), 1000)
    known_tokens = {name.lower() for name in corpus.header.vocabulary + corpus.header.spellings}
    held_out = corpus.get_words(Role.VALIDATION) + corpus.get_words(Role.TEST)
    assert known_tokens.isdisjoint(form for word in held_out for form in word.spellings)
    assert all(known_tokens & set(word.spellings) for word in corpus.get_words(Role.TRAIN))
    assert (corpus.token_ids == UNK_ID).sum() == corpus.header.masked_count > 0
    assert len(corpus.sentence_starts) - 1 == dataset.metadata.sentence_count


def test_partitioned_token_id_and_initial_embedding_do_not_reveal_sibling(workspace):
    corpus = tokenize_partition(
        Partition(create_synthetic_dataset(workspace, word_count=200), 0.2, 0), 1000
    )
    for side, usages in corpus.group_usage_indices(Role.TEST).items():
        token_ids, positions = corpus.extract_windows(usages, 16)
        assert set(token_ids[np.arange(len(token_ids)), positions]) == {corpus.side_token_ids[side]}
        assert (corpus.token_ids == corpus.side_token_ids[side]).sum() == len(usages)
    words = corpus.get_words(Role.TEST)
    sibling_ids = np.array(
        [[corpus.side_token_ids[word.word_id, code] for code in word.pair] for word in words]
    )
    assert abs(np.corrcoef(sibling_ids.T)[0, 1]) < 0.25

    torch.manual_seed(0)
    embedding_matrix = BertEncoder(CONFIG, len(corpus.header.vocabulary)).token_embeddings.weight
    assert (
        torch.cosine_similarity(
            embedding_matrix[sibling_ids[:, 0]], embedding_matrix[sibling_ids[:, 1]]
        )
        .mean()
        .abs()
        < 0.05
    )


def shuffle_labels(corpus, roles):
    """Return `corpus` with the same text, but other siblings and labels for the words of
    `roles`."""
    header, rng = corpus.header, random.Random(1)
    words = list(header.words)
    selected_words = [word for role in roles for word in corpus.get_words(role)]
    for word in selected_words:
        labels = {"alternation": "loc-tme", "first": "loc", "second": "tme", "pos": "v"}
        words[word.word_id] = msgspec.structs.replace(word, word="other", **labels)
    original_keys = [(word.word_id, side) for word in selected_words for side in (0, 1)]
    permutation = dict(
        zip(original_keys, rng.sample(original_keys, len(original_keys)), strict=True)
    )
    usages = corpus.usages.copy()
    for usage in usages:
        key = int(usage["word_id"]), int(usage["side"])
        usage["word_id"], usage["side"] = permutation.get(key, key)
    keys = [(word, header.words[word].pair.index(code)) for word, code in header.partitioned]
    partitioned = [
        (word, words[word].pair[side]) for word, side in (permutation.get(key, key) for key in keys)
    ]
    header = msgspec.structs.replace(header, words=words, partitioned=partitioned)
    return dataclasses.replace(corpus, header=header, usages=usages)


@pytest.mark.parametrize(
    ("objective", "alpha"), [("contrastive", 0), ("contrastive", 0.6), ("full", 0.6)]
)
@pytest.mark.parametrize(
    ("roles", "epochs"),
    [([Role.TEST], 2), ([Role.TEST, Role.VALIDATION], 1)],
    ids=["test labels do not affect checkpoint selection", "held-out labels do not affect weights"],
)
def test_training_is_independent_of_held_out_labels(workspace, objective, alpha, roles, epochs):
    create_synthetic_dataset(workspace)
    epoch_settings = {name: epochs for name in FAST_SETTINGS if name.endswith("_epochs")}
    run = train_to_completion(create_test_run(workspace, objective, alpha=alpha, **epoch_settings))
    data = {CORPUS_FILE: shuffle_labels(load_corpus(run), roles).to_bytes()}
    relabeled_run = train_to_completion(
        create_run_directory(workspace.project, KIND, "twin", 0, run.config.options, data)
    )
    assert "Copied the pretrained" not in "".join(relabeled_run.read_log_tail())
    torch.testing.assert_close(
        load_model(relabeled_run).state_dict(), load_model(run).state_dict(), rtol=0, atol=0
    )
    assert read_ranking(relabeled_run, Role.TEST) != read_ranking(run, Role.TEST)
    # With so few epochs, the same checkpoint could be selected by chance, so compare scores too.
    validation_scores = [
        [epoch.scores for epoch in compared_run.history.evaluations]
        for compared_run in (run, relabeled_run)
    ]
    assert (validation_scores[0] == validation_scores[1]) is (Role.VALIDATION not in roles)


def test_chaining_equals_mlm_without_training_words(workspace):
    create_synthetic_dataset(workspace)
    mlm, full = (
        train_to_completion(create_test_run(workspace, name, alpha=0)) for name in ("mlm", "full")
    )
    assert read_ranking(mlm, Role.TEST) == read_ranking(full, Role.TEST)
    assert "equals plain MLM" in "".join(full.read_log_tail())
