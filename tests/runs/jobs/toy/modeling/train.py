"""A tiny two-stage regression with dropout, shuffling, a schedule and a learning rate drop."""

import os
import signal
from dataclasses import replace
from itertools import count

import torch
from torch import nn

from chainkit.runs.events import ResultReported
from chainkit.training.optimization import (
    LearningRateSchedule,
)
from chainkit.training.trainer import TrainingConfig, TrainingTask, fit

_GENERATOR = torch.Generator().manual_seed(0)
X = torch.randn(96, 4, generator=_GENERATOR)
Y = X.sum(dim=1, keepdim=True) + torch.randn(96, 1, generator=_GENERATOR)


CONFIG = TrainingConfig(
    monitor="loss",
    epochs=6,
    early_stopping_patience=2,
    max_learning_rate_reductions=1,
    schedule=LearningRateSchedule(decay_start=0),
    max_grad_norm=1.0,
)


class RegressionTask(TrainingTask):
    def __init__(self, **config_changes):
        self.config = replace(CONFIG, **config_changes)

    def build_model(self):
        return nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.3), nn.Linear(8, 1))

    def create_optimizer(self, model):
        return torch.optim.AdamW(model.parameters(), lr=0.05)

    def create_batches(self, rng):
        order = rng.sample(range(64), 64)
        return [order[start : start + 4] for start in range(0, 64, 4)]

    def collate_batch(self, batch):
        return X[batch], Y[batch]

    def compute_loss(self, model, batch):
        return (model(batch[0]) - batch[1]).square().mean()

    def evaluate_model(self, model):
        return {"loss": (model(X[64:]) - Y[64:]).square().mean().item()}


def train_model(run, progress):
    """Send SIGKILL at step TOY_KILL_AT and SIGTERM at step TOY_STOP_AT, counted per process."""
    steps = count(1)

    class InterruptedTask(RegressionTask):
        def collate_batch(self, batch):
            step = str(next(steps))
            if step == os.environ.get("TOY_KILL_AT"):
                os.kill(os.getpid(), signal.SIGKILL)
            if step == os.environ.get("TOY_STOP_AT"):
                os.kill(os.getpid(), signal.SIGTERM)
            return X[batch], Y[batch]

    first = yield from fit(run, InterruptedTask(name="one", epochs=2, remaining_stage_count=1))
    second = yield from fit(run, InterruptedTask(name="two"))
    yield ResultReported({"loss": ((first(X) + second(X)) / 2 - Y).square().mean().item()})
