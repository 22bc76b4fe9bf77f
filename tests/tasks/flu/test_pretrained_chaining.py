import random

import pytest

pytest.importorskip("torch", reason="needs the models extra")

import torch

from chainkit.errors import ChainkitError
from chainkit.runs.events import EvaluationCompleted
from chainkit.tasks.flu.modeling.pretrained_chaining import (
    ChainingConfig,
    ChainingDataset,
    PretrainedChainingTask,
    compute_sibling_loss,
)
from chainkit.tasks.sworme.config import Objective
from chainkit.training.checkpoints import load_weights
from chainkit.training.pretrained import PretrainedLoader
from chainkit.training.trainer import fit
from tests.runs.support import make_run
from tests.synthetic_wordnet import WORDS, build_synthetic_dataset, make_sentence
from tests.tiny_models import save_tiny_model

QUICK_SETTINGS = {"epochs": 2, "steps": 3, "batch_size": 4, "alpha": 0.5, "learning_rate": 1e-2}


@pytest.fixture
def dataset(synthetic_workspace):
    sentences = [
        make_sentence(f"{word[::-1]} {index} {word}/{code} was {code} .")
        for words, pair in ((WORDS[:12], ("anm", "fod")), (WORDS[12:22], ("hum", "art")))
        for word in words
        for code in pair
        for index in range(3)
    ]
    return build_synthetic_dataset(synthetic_workspace, sentences, min_words=5, min_usages=1)


@pytest.mark.parametrize(
    ("architecture", "objective", "lora"),
    [
        ("bert", Objective.ANALOGICAL, False),
        ("bert", Objective.CONTRASTIVE, True),
        ("gpt2", Objective.ASSOCIATIVE, True),
        ("gpt2", Objective.CONTRASTIVE, False),
        ("llama", Objective.FULL, True),
    ],
)
def test_chaining_checkpoint_restores_validation_loss(
    synthetic_workspace, dataset, tmp_path, architecture, objective, lora
):
    pretrained, run = (
        PretrainedLoader(save_tiny_model(architecture, tmp_path)),
        make_run(synthetic_workspace.project),
    )
    task = PretrainedChainingTask(
        ChainingDataset(dataset, ChainingConfig(objective, lora, **QUICK_SETTINGS)), pretrained
    )
    best = min(e.scores["loss"] for e in fit(run, task) if isinstance(e, EvaluationCompleted))
    model = pretrained.load_backbone(lora).eval()
    with torch.no_grad():
        assert task.evaluate_model(model)["loss"] != pytest.approx(best)
        load_weights(run.get_checkpoint_path("chaining", "best"), model)
        assert task.evaluate_model(model)["loss"] == pytest.approx(best)


def test_create_batches_samples_only_training_words(dataset):
    data = ChainingDataset(dataset, ChainingConfig(Objective.FULL, True, steps=50))
    batches = PretrainedChainingTask(data, PretrainedLoader("unread")).create_batches(
        random.Random(0)
    )
    usages = list(dataset.iter_usages())
    sampled = {usages[index] for batch in batches for index in batch.usage_indices}
    assert {usage.word_id for usage in sampled} == {word.word_id for word in data.train_words}
    assert len(sampled) == data.train_usage_count == 6 * len(data.train_words)


def test_collate_batch_masks_odd_prototypes_for_contrastive_objective(dataset, tmp_path):
    pretrained = PretrainedLoader(save_tiny_model("bert", tmp_path))
    task = PretrainedChainingTask(
        ChainingDataset(dataset, ChainingConfig(Objective.CONTRASTIVE, True)), pretrained
    )
    batch = task.collate_batch(task.create_batches(random.Random(0))[0])
    is_masked = [
        word.input_ids[word.start] == pretrained.tokenizer.mask_token_id for word in batch.spans
    ]
    assert is_masked == [bool(prototype % 2) for prototype in batch.prototype_ids]


def test_sibling_loss_is_low_only_when_sibling_is_nearest():
    first, second = torch.eye(2)
    prototype_ids, words = torch.arange(4), torch.tensor([0, 0, 1, 1])
    assert (
        compute_sibling_loss(torch.stack([first, first, second, second]), prototype_ids, words)
        < 0.01
    )
    assert (
        compute_sibling_loss(torch.stack([first, second, second, first]), prototype_ids, words) > 10
    )


def test_chaining_dataset_rejects_too_few_words(dataset):
    with pytest.raises(ChainkitError, match="too small for chaining"):
        ChainingDataset(dataset, ChainingConfig(Objective.ANALOGICAL, True, alpha=0))
