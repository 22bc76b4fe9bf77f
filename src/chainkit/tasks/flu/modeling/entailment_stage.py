"""Entailment fine-tuning, and batched inference on sentence pairs."""

import random
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.tasks.flu.config import FluConfig
from chainkit.tasks.flu.examples import EntailmentExample, FluSplit
from chainkit.tasks.flu.modeling.encoding import (
    EncodedPair,
    create_length_grouped_batches,
    encode_pairs,
    pad_batch,
)
from chainkit.tasks.flu.predictions import EntailmentPrediction
from chainkit.training import distributed
from chainkit.training.batching import batch_by_length
from chainkit.training.optimization import (
    LearningRateSchedule,
    create_optimizer,
    get_trainable_parameters,
)
from chainkit.training.pretrained import PretrainedLoader
from chainkit.training.trainer import TrainingConfig, TrainingTask

ENTAILMENT_STAGE = "entailment"
LORA_LEARNING_RATE = 5e-4
LEARNING_RATE_TIMES_HIDDEN_SIZE = 0.02
"""Wider models need a lower learning rate. This gives 2.6e-5 for BERT-base."""
SCHEDULE = LearningRateSchedule(initial_factor=0.1, warmup_fraction=0.1, decay_start=0.1)
INFERENCE_TOKENS_PER_BATCH = 2048

LabeledPairs = list[tuple[EncodedPair, bool]]
"""Pairs with their labels. The two endings of a Fig-QA question are adjacent."""


class _CollatedBatch(NamedTuple):
    inputs: dict[str, Tensor]
    local_row_count: int
    """The size of this rank's shard. If 0, `inputs` has a dummy row, to keep the ranks in sync."""
    labels: Tensor
    """[batch], for all ranks."""


def uses_lora(pretrained: PretrainedLoader, config: FluConfig) -> bool:
    """Return `config.lora`, which defaults to whether `pretrained` is a causal model."""
    return pretrained.is_causal if config.lora is None else config.lora


class EntailmentTask(TrainingTask[nn.Module, LabeledPairs]):
    """Fine-tunes the classifier that `build_model` returns on `split.train`."""

    def __init__(
        self,
        pretrained: PretrainedLoader,
        hyperparameters: FluConfig,
        split: FluSplit,
        build_model: Callable[[], nn.Module],
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        self._pretrained, self._split = pretrained, split
        self._build_model, self._progress = build_model, progress
        self.config = TrainingConfig(
            name=ENTAILMENT_STAGE,
            monitor="accuracy",
            epochs=hyperparameters.epochs,
            schedule=SCHEDULE,
            max_grad_norm=1.0,
            unit="pairs",
        )
        self._is_multiple_choice = split.train[0].alternative_hypothesis is not None
        self._pair_groups = _create_pair_groups(pretrained, split.train, self._is_multiple_choice)
        self._groups_per_batch = max(
            1, hyperparameters.batch_size // max(map(len, self._pair_groups))
        )
        labels = [label for group in self._pair_groups for _, label in group]
        self._positive_fraction = (sum(labels) + 1) / (len(labels) + 2)
        self._learning_rate = hyperparameters.learning_rate or (
            LORA_LEARNING_RATE
            if uses_lora(pretrained, hyperparameters)
            else LEARNING_RATE_TIMES_HIDDEN_SIZE / pretrained.hidden_size
        )

    def build_model(self) -> nn.Module:
        return self._build_model()

    def create_optimizer(self, model: nn.Module) -> torch.optim.Optimizer:
        return create_optimizer(get_trainable_parameters(model), self._learning_rate)

    def create_batches(self, rng: random.Random) -> list[LabeledPairs]:
        batches = create_length_grouped_batches(
            self._pair_groups, _get_max_length, self._groups_per_batch, rng
        )
        return [[pair for group in batch for pair in group] for batch in batches]

    def collate_batch(self, batch: LabeledPairs) -> _CollatedBatch:
        shard = [tokens for tokens, _ in batch[distributed.get_shard_slice(len(batch))]]
        inputs = pad_batch(shard or [batch[0][0]], self._pretrained.tokenizer.pad_token_id)
        return _CollatedBatch(
            inputs, len(shard), torch.tensor([float(label) for _, label in batch])
        )

    def compute_loss(self, model: nn.Module, batch: _CollatedBatch) -> Tensor:
        logits, labels = (
            distributed.gather_rows(model(batch.inputs)[: batch.local_row_count]),
            batch.labels,
        )
        # Inverse-frequency weights give both classes the same total weight.
        class_weights = labels / (2 * self._positive_fraction) + (1 - labels) / (
            2 - 2 * self._positive_fraction
        )
        loss = functional.binary_cross_entropy_with_logits(logits, labels, class_weights)
        if self._is_multiple_choice:
            margins = logits[::2] - logits[1::2]
            loss = loss + functional.binary_cross_entropy_with_logits(margins, labels[::2])
        return loss

    def evaluate_model(self, model: nn.Module) -> dict[str, float]:
        predictions = predict_examples(
            self._pretrained, model, self._split.validation, self._progress
        )
        return {"accuracy": compute_accuracy(predictions)}


def _create_pair_groups(
    pretrained: PretrainedLoader, examples: Sequence[EntailmentExample], is_multiple_choice: bool
) -> list[LabeledPairs]:
    """Return the groups that stay in one batch: a pair, or the four pairs of two opposite
    phrases."""
    tokens = iter(
        encode_pairs(pretrained, [pair for example in examples for pair in example.pairs])
    )
    if not is_multiple_choice:
        return [[(next(tokens), example.entailed)] for example in examples]
    return [
        [(next(tokens), label) for e in paired_questions for label in (e.entailed, not e.entailed)]
        for _, paired_questions in groupby(examples, key=lambda example: example.group)
    ]


def _get_max_length(group: LabeledPairs) -> int:
    return max(len(tokens.input_ids) for tokens, _ in group)


def compute_entailment_probabilities(
    pretrained: PretrainedLoader,
    model: nn.Module,
    rows: Sequence[EncodedPair],
    progress: ProgressCallback = ignore_progress,
) -> list[float]:
    """Return the entailment probability of each of `rows`. `model` must be in eval mode."""
    device = next(model.parameters()).device
    logits = torch.empty(len(rows), dtype=torch.float64, device=device)
    bf16 = any(weight.dtype is torch.bfloat16 for weight in model.parameters())
    scored_count = 0
    for batch in batch_by_length(
        range(len(rows)),
        lambda index: len(rows[index].input_ids),
        lambda length: INFERENCE_TOKENS_PER_BATCH // length,
        descending=True,
    ):
        progress("Scoring pairs", scored_count, len(rows))
        inputs = pad_batch(
            [rows[row_index] for row_index in batch], pretrained.tokenizer.pad_token_id
        )
        with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            logits[batch] = model(
                {name: tensor.to(device) for name, tensor in inputs.items()}
            ).double()
        scored_count += len(batch)
    return logits.sigmoid().tolist()


def predict_examples(
    pretrained: PretrainedLoader,
    model: nn.Module,
    examples: Sequence[EntailmentExample],
    progress: ProgressCallback = ignore_progress,
) -> list[EntailmentPrediction]:
    """Tokenize `examples` with `pretrained`, and return the predictions of `model`, in order."""
    rows = encode_pairs(pretrained, [pair for example in examples for pair in example.pairs])
    scores = iter(compute_entailment_probabilities(pretrained, model, rows, progress))
    return [
        EntailmentPrediction(example, *(next(scores) for _ in example.pairs))
        for example in examples
    ]


def compute_accuracy(predictions: Sequence[EntailmentPrediction]) -> float:
    """Return the fraction of `predictions` that are correct."""
    return sum(prediction.correct for prediction in predictions) / len(predictions)
