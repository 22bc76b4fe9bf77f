"""A contrastive loss over the whole batch, with trainable parameters applied after gathering."""

import os
import signal
from itertools import count

import torch
from torch import nn

from chainkit.training import distributed
from chainkit.training.trainer import TrainingConfig, TrainingTask, fit

X = torch.randn(64, 4, generator=torch.Generator().manual_seed(0))


class ContrastiveTask(TrainingTask):
    """Every process sends itself SIGTERM at the step in the variable DIVIDED_STOP_AT."""

    def __init__(self):
        self.config = TrainingConfig(monitor="loss", epochs=3)
        self.steps = count(1)

    def build_model(self):
        return nn.Sequential(nn.Linear(4, 3), nn.Linear(3, 3))

    def create_optimizer(self, model):
        # Not Adam, whose normalization would hide an incorrectly scaled gradient.
        return torch.optim.SGD(model.parameters(), lr=0.1)

    def create_batches(self, rng):
        order = rng.sample(range(64), 64)
        return [order[start : start + 9] for start in range(0, 64, 9)]  # the last has one row

    def collate_batch(self, batch):
        if str(next(self.steps)) == os.environ.get("DIVIDED_STOP_AT"):
            os.kill(os.getpid(), signal.SIGTERM)
        return (X[batch] + torch.randn(len(batch), 4) / 10)[distributed.get_shard_slice(len(batch))]

    def compute_loss(self, model, rows):
        vectors = distributed.gather_rows(model[0](rows))
        similarities = model[1](vectors) @ vectors.T
        return nn.functional.cross_entropy(similarities, torch.arange(len(vectors)))

    def evaluate_model(self, model):
        return {"loss": self.compute_loss(model, X[distributed.get_shard_slice(64)]).item()}


def train_model(run, progress):
    yield from fit(run, ContrastiveTask())
