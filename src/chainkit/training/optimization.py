"""The optimizer and the learning-rate schedule of all training tasks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import torch
from torch import nn


@dataclass(frozen=True, kw_only=True)
class LearningRateSchedule:
    """Linear warm-up, then linear decay to zero. The default is a constant learning rate.

    Unlike `torch.optim.lr_scheduler`, it has no state, so a resumed run needs only its step."""

    initial_factor: float = 1.0
    warmup_fraction: float | Fraction = 1.0
    """The fraction of all steps over which the factor would increase by 1."""
    decay_start: float | None = None
    """The fraction of all steps at which the decay line has the value 1. None: no decay."""
    max_factor: float = 1.0

    def compute_factor(self, completed_fraction: float) -> float:
        """Return the learning rate's multiplier after `completed_fraction` of all steps."""
        # Rounds once, whether `warmup_fraction` is a float or the reciprocal of an integer.
        numerator, denominator = self.warmup_fraction.as_integer_ratio()
        warmup = self.initial_factor + completed_fraction * denominator / numerator
        decay = math.inf
        if self.decay_start is not None:
            decay = (1 - completed_fraction) / (1 - self.decay_start)
        return min(warmup, decay, self.max_factor)


CONSTANT_SCHEDULE = LearningRateSchedule()


def get_trainable_parameters(model: nn.Module) -> list[nn.Parameter]:
    """Return the parameters of `model` that require gradients, in registration order."""
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


def create_optimizer(
    parameters: Iterable[nn.Parameter] | Iterable[dict[str, Any]],
    learning_rate: float,
    *,
    weight_decay: float = 0.01,
    betas: tuple[float, float] = (0.9, 0.999),
    epsilon: float = 1e-8,
    fused: bool | None = True,
) -> torch.optim.Optimizer:
    """Return AdamW for `parameters`, or parameter groups. Checkpoints store its state by parameter
    index, so their order must not change. `fused=None` lets torch choose the implementation."""
    return torch.optim.AdamW(parameters, learning_rate, betas, epsilon, weight_decay, fused=fused)


def create_bert_optimizer(
    model: nn.Module, learning_rate: float, weight_decay: float
) -> torch.optim.Optimizer:
    """Return AdamW for `model`. As in BERT, biases and norm weights get no `weight_decay`."""
    parameters = get_trainable_parameters(model)
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return create_optimizer(groups, learning_rate, betas=(0.9, 0.98), epsilon=1e-6)
