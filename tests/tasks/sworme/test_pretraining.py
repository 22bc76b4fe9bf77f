"""Tests of sequence packing, MLM masking and the chaining objectives."""

import random
from collections import Counter

import pytest

pytest.importorskip("torch", reason="needs the models extra")

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.mlm import convert_to_bert
from chainkit.tasks.sworme.config import PRESET_CONFIGS, Objective, Preset
from chainkit.tasks.sworme.datasets.dataset import DatasetWord
from chainkit.tasks.sworme.modeling import pretraining
from chainkit.tasks.sworme.modeling.model import BertEncoder
from chainkit.tasks.sworme.modeling.objectives import ChainingSampler, compute_chaining_loss
from chainkit.tasks.sworme.modeling.packing import IGNORE_INDEX, PackedDataset
from chainkit.tasks.sworme.modeling.pretraining import compute_row_losses
from chainkit.tasks.sworme.tokenization import MASK_ID, PAD_ID
from tests.tasks.sworme import synthetic_data

TINY_CONFIG = PRESET_CONFIGS[Preset.TINY]


def test_mlm_trains_uncompiled_on_cuda_without_triton(monkeypatch):
    def raise_missing_triton(*arguments):
        raise RuntimeError("Cannot find a working triton installation")

    dataset = PackedDataset(synthetic_data.create_corpus([9] * 20), TINY_CONFIG)
    monkeypatch.setattr(pretraining, "MIN_STEPS_TO_COMPILE", 1)
    monkeypatch.setattr(torch, "compile", lambda function, **options: raise_missing_triton)
    monkeypatch.setattr(pretraining.distributed, "get_device", lambda: torch.device("cuda"))
    task = pretraining.MlmTask(dataset, TINY_CONFIG, lambda model: {})
    batch = task.collate_batch(task.create_batches(random.Random(0))[0])
    assert task.compute_loss(task.build_model(), batch).item() == pytest.approx(
        np.log(dataset.vocabulary_size), rel=0.2
    )


def iter_segments(dataset):
    for token_ids, positions in zip(dataset.token_ids, dataset.position_ids, strict=True):
        segments = np.split(token_ids, np.flatnonzero(positions == 0)[1:])
        yield from (tuple(segment) for segment in segments if segment[0] != PAD_ID)


@settings(max_examples=20)
@given(words=st.integers(1, 20), max_tokens=st.integers(8, 40))
def test_packed_dataset_keeps_each_sentence_once_with_little_padding(words, max_tokens):
    corpus = synthetic_data.create_corpus([words])
    dataset = PackedDataset(corpus, TINY_CONFIG.apply_overrides({"max_tokens": max_tokens}))
    sentences = np.split(corpus.token_ids, corpus.sentence_starts[1:-1])
    expected_segments = [
        tuple(sentence[start : start + max_tokens])
        for sentence in sentences
        for start in range(0, len(sentence), max_tokens)
    ]
    assert Counter(iter_segments(dataset)) == Counter(expected_segments)
    assert dataset.token_ids.size <= 1.25 * len(corpus.token_ids) + max_tokens
    assert dataset.target_mask.sum() == len(corpus.usages)


@pytest.mark.parametrize("weight", [1, 8])
def test_create_masked_batch_follows_probability_and_target_weight(weight):
    overrides = {"max_tokens": 40, "masking": 0.15, "target_weight": weight}
    dataset = PackedDataset(
        synthetic_data.create_corpus([200]), TINY_CONFIG.apply_overrides(overrides)
    )
    torch.manual_seed(0)
    batch = dataset.create_masked_batch(list(range(len(dataset))))
    has_label = batch.labels != IGNORE_INDEX
    assert has_label.sum() / dataset.token_counts.sum() == pytest.approx(0.15, abs=0.01)
    assert (
        batch.token_ids.gather(1, batch.masked_positions) == MASK_ID
    ).float().mean() == pytest.approx(0.8, abs=0.05)
    target_ratio = (
        np.take_along_axis(dataset.target_mask, batch.masked_positions.numpy(), 1).mean()
        / dataset.target_mask.mean()
    )
    assert target_ratio == pytest.approx(1, abs=0.2) if weight == 1 else target_ratio > 2.5


def test_compute_row_losses_matches_bert_on_unpacked_sentences():
    config = TINY_CONFIG.apply_overrides({"width": 16, "max_tokens": 24, "masking": 0.3})
    dataset = PackedDataset(synthetic_data.create_corpus([3]), config)
    torch.manual_seed(0)
    model = BertEncoder(config, dataset.vocabulary_size).eval()
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    batch = dataset.create_masked_batch([len(dataset) - 2])
    bert = convert_to_bert(model, config).eval()
    labels = torch.full_like(batch.token_ids, IGNORE_INDEX).scatter(
        1, batch.masked_positions, batch.labels
    )
    starts = (batch.position_ids[0] == 0).nonzero()[1:, 0]
    assert len(starts) > 1
    logits = torch.cat(
        [bert(token_ids).logits for token_ids in batch.token_ids.tensor_split(starts, 1)], 1
    )
    expected = torch.nn.functional.cross_entropy(logits[0], labels[0], reduction="sum")
    torch.testing.assert_close(compute_row_losses(model, batch)[0], expected)


def compute_prototype_loss(objective, *prototypes):
    vectors = torch.tensor(prototypes, dtype=torch.float)
    return compute_chaining_loss(objective, vectors, torch.arange(len(vectors))).item()


def test_analogical_loss_is_zero_for_parallel_offsets():
    assert compute_prototype_loss(
        Objective.ANALOGICAL, [0, 0], [1, 0], [0, 5], [1, 5]
    ) == pytest.approx(0)
    assert compute_prototype_loss(Objective.ANALOGICAL, [0, 0], [1, 0], [1, 5], [0, 5]) > 0.5


def test_associative_loss_is_zero_when_sibling_is_nearer_than_negative():
    assert compute_prototype_loss(Objective.ASSOCIATIVE, [0, 0], [1, 0], [9, 0]) == 0
    assert compute_prototype_loss(Objective.ASSOCIATIVE, [0, 0], [9, 0], [1, 0]) > 1


@given(scale=st.floats(0.01, 100), seed=st.integers(0, 99))
@settings(max_examples=15)
def test_compute_chaining_loss_is_scale_invariant(scale, seed):
    vectors = torch.randn(20, 4, generator=torch.Generator().manual_seed(seed))
    unscaled, scaled = (
        compute_chaining_loss(Objective.FULL, embeddings, torch.arange(20) // 2)
        for embeddings in (vectors, vectors * scale)
    )
    assert scaled.item() == pytest.approx(unscaled.item(), rel=1e-2)


def test_sample_batch_has_two_words_of_one_alternation_and_one_negative():
    pairs = [("anm", "fod"), ("anm", "hum"), ("art", "com")] * 3
    words = [
        DatasetWord(index, "", "n", "", "", *pair, 1, 1, ()) for index, pair in enumerate(pairs)
    ]
    sides = [(word.word_id, code) for word in words for code in word.pair]
    sampler = ChainingSampler(
        Objective.FULL, words, {side: [index] for index, side in enumerate(sides)}, 50, 4
    )
    sampled_sides = [sides[usage] for usage in sampler.sample_batch(random.Random(0)).usage_indices]
    for start in range(0, len(sampled_sides), 5):
        (w1, w1_again, w2, w2_again, _), (m, plus, m_again, plus_again, minus) = zip(
            *sampled_sides[start : start + 5], strict=True
        )
        assert w1 == w1_again != w2 == w2_again
        assert m == m_again != plus == plus_again
        assert minus != m and tuple(sorted((m, minus))) not in pairs
