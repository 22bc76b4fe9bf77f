"""The paper's second training stage: chaining on the training words, which are not partitioned."""

import math
import random

import numpy as np
import torch
from torch import Tensor

from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.modeling.model import BertEncoder
from chainkit.tasks.sworme.modeling.objectives import (
    ChainingBatch,
    ChainingSampler,
    compute_chaining_loss,
)
from chainkit.tasks.sworme.modeling.training_context import (
    MONITORED_METRIC,
    SCHEDULE,
    TrainingContext,
    WindowTensors,
)
from chainkit.training import distributed
from chainkit.training.optimization import (
    create_bert_optimizer,
)
from chainkit.training.trainer import TrainingConfig, TrainingTask

BUCKET_SIZE, MAX_BUCKETS = 32, 8
"""To reduce padding, a batch is split into length buckets of about `BUCKET_SIZE` sentences."""

ChainingInputs = tuple[list[WindowTensors], Tensor]
"""The windows of each bucket of the local shard, and all prototype indices [usages]."""


def create_chaining_task(
    context: TrainingContext, pretrained_model: BertEncoder
) -> "ChainingTask | None":
    """Create the task that fine-tunes `pretrained_model` on the run's chaining objective.

    Returns None if the training words give no chaining examples, as at α = 0.
    """
    corpus = context.corpus
    hyperparameters = context.hyperparameters
    objective = context.options.objective
    usages = corpus.group_usage_indices(Role.TRAIN)
    words = corpus.get_words(Role.TRAIN)
    sampler = ChainingSampler(
        objective,
        words,
        usages,
        hyperparameters.chaining_batch_size,
        hyperparameters.prototype_usages,
    )
    if not sampler:
        return None
    return ChainingTask(context, pretrained_model, sampler, sum(map(len, usages.values())))


class ChainingTask(TrainingTask[BertEncoder, ChainingBatch]):
    """Fine-tunes `pretrained_model` on batches from `sampler`.

    An epoch samples about `chaining_passes` × `usage_count` usages.
    """

    def __init__(
        self,
        context: TrainingContext,
        pretrained_model: BertEncoder,
        sampler: ChainingSampler,
        usage_count: int,
    ) -> None:
        self._context, self._model, self._sampler = context, pretrained_model, sampler
        corpus = context.corpus
        hyperparameters = context.hyperparameters
        objective = context.options.objective
        self.config = TrainingConfig(
            name=objective.value,
            monitor=MONITORED_METRIC,
            epochs=hyperparameters.get_chaining_epochs(objective),
            schedule=SCHEDULE,
            max_grad_norm=1.0,
            unit="usages",
        )
        rng = random.Random(0)
        usages_per_step = np.mean([len(sampler.sample_batch(rng)) for _ in range(20)])
        self._steps_per_epoch = math.ceil(
            hyperparameters.chaining_passes * usage_count / usages_per_step
        )
        self._lengths = np.diff(corpus.sentence_starts)[corpus.usages["sentence"]]
        self._bucket_count = min(
            MAX_BUCKETS, math.ceil(usages_per_step / distributed.get_world_size() / BUCKET_SIZE)
        )

    def build_model(self) -> BertEncoder:
        return self._model

    def create_optimizer(self, model: BertEncoder) -> torch.optim.Optimizer:
        hyperparameters = self._context.hyperparameters
        return create_bert_optimizer(
            model, hyperparameters.chaining_learning_rate, hyperparameters.weight_decay
        )

    def create_batches(self, rng: random.Random) -> list[ChainingBatch]:
        return [self._sampler.sample_batch(rng) for _ in range(self._steps_per_epoch)]

    def collate_batch(self, batch: ChainingBatch) -> ChainingInputs:
        order = self._lengths[batch.usage_indices].argsort(kind="stable")
        shard = np.array(batch.usage_indices, np.int32)[order][
            distributed.get_shard_slice(len(order))
        ]
        buckets = [
            self._context.get_window_tensors(bucket)
            for bucket in np.array_split(shard, self._bucket_count)
        ]
        return buckets, torch.tensor(batch.prototype_indices)[order]

    def compute_loss(self, model: BertEncoder, inputs: ChainingInputs) -> Tensor:
        buckets, prototype_indices = inputs
        embeddings = torch.cat(
            [model(token_ids, positions[:, None])[:, 0] for token_ids, positions in buckets]
        )
        return compute_chaining_loss(
            self._context.options.objective, distributed.gather_rows(embeddings), prototype_indices
        )

    def evaluate_model(self, model: BertEncoder) -> dict[str, float]:
        return self._context.validate_model(model)
