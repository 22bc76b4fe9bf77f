"""The training loop of all tasks. On a CPU, a resumed run is bit-identical to an uninterrupted one.

No random state is carried between steps: each epoch's shuffling and each step's dropout are seeded
from the run's seed, the stage's name and the epoch or step index.
"""

import math
import random
import time
import zlib
from collections.abc import Callable, Generator, Sequence, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import msgspec
import numpy as np
import torch
from accelerate.utils import send_to_device
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from chainkit.errors import ChainkitError
from chainkit.runs.events import (
    EvaluationCompleted,
    MessageLogged,
    RunEvent,
    StageStarted,
    StepCompleted,
)
from chainkit.runs.lifecycle import RunStoppedError
from chainkit.runs.run import Run
from chainkit.training import distributed
from chainkit.training.checkpoints import (
    load_training_state,
    load_weights,
    save_training_state,
    save_weights,
)
from chainkit.training.optimization import (
    CONSTANT_SCHEDULE,
    LearningRateSchedule,
)
from chainkit.training.stopping import propagate_stop

BEST_CHECKPOINT, LAST_CHECKPOINT = "best.safetensors", "last.safetensors"
CHECKPOINT_INTERVAL_SECONDS = 60
REPORTS_PER_EPOCH = 8
MAX_STEPS_PER_REPORT = 50


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """The settings of one stage. A run may have several, such as the members of an ensemble."""

    name: str = "train"
    """Part of the checkpoints' file names, and of every seed."""
    monitor: str
    """The validation metric that selects the best checkpoint. Higher is better, except `loss`."""
    epochs: int
    early_stopping_patience: int | None = None
    """Stop after this many epochs without improvement. None disables early stopping."""
    max_learning_rate_reductions: int = 0
    """Maximum number of times to reload the best checkpoint and multiply the learning rate by 0.1
    before early stopping.
    """
    schedule: LearningRateSchedule = CONSTANT_SCHEDULE
    max_grad_norm: float | None = None
    """The threshold for gradient norm clipping. None disables clipping."""
    gradient_accumulation_steps: int = 1
    """The number of batches per optimizer step."""
    bf16: bool = True
    """Whether the loss and the evaluation use bfloat16 autocast on a GPU that supports it."""
    unit: str = "examples"
    """What `TrainingTask.count_examples` counts, for the throughput display."""
    remaining_stage_count: int = 0
    """The number of equally long stages after this one, for the remaining-time estimate."""


class TrainingTask[Model: nn.Module, Batch: Sized](Protocol):
    """The model, data and loss of one stage."""

    config: TrainingConfig

    def build_model(self) -> Model:
        """Return the model with its initial weights. The global generators are seeded."""

    def create_optimizer(self, model: Model, /) -> torch.optim.Optimizer:
        """Return an optimizer with the base learning rates, which `config.schedule` multiplies."""

    def create_batches(self, rng: random.Random, /) -> Sequence[Batch]:
        """Return one epoch, shuffled by `rng` alone. Every epoch must have the same batch count.
        A batch is cheap, such as a list of examples or of their indices."""

    def collate_batch(self, batch: Batch, /) -> Any:
        """Return `batch` as tensors (or a tuple or dict of them), which the loop moves to the
        device. All processes get the same batch and random state, and each keeps its shard."""

    def compute_loss(self, model: Model, inputs: Any, /) -> Tensor:
        """Return the scalar loss on `inputs`, the result of `collate_batch`."""

    def evaluate_model(self, model: Model, /) -> dict[str, float]:
        """Return the validation metrics. Called after each epoch, in eval mode and without
        gradients. May raise `RunStoppedError`."""

    def count_examples(self, batch: Batch, /) -> int:
        """Return the size of `batch` in `config.unit`."""
        return len(batch)


class _TrainerState(msgspec.Struct):
    """The loop's counters, stored in the last checkpoint."""

    step: int = 0
    losses: list[float] = []
    best_score: float | None = msgspec.field(default=None, name="best")
    epochs_since_best: int = 0
    reduction_count: int = msgspec.field(default=0, name="rate_drops")
    done: bool = False
    validation_pending: bool = False
    """Whether a stop interrupted the validation of the epoch that ends at `step`."""


class _LossModule(nn.Module):
    """Wraps a task's loss function, since DistributedDataParallel only hooks `forward`."""

    def __init__(self, model: nn.Module, compute_loss: Callable[[Any, Any], Tensor]) -> None:
        super().__init__()
        self.model, self.compute_loss = model, compute_loss

    def forward(self, inputs: Any) -> Tensor:
        return self.compute_loss(self.model, inputs)


class _Trainer[Model: nn.Module, Batch: Sized]:
    """A task's model and optimizer on the training device."""

    def __init__(self, task: TrainingTask[Model, Batch], seed: int) -> None:
        self.task, self.config, self._seed = task, task.config, seed
        self.device = distributed.get_device()
        self.bf16 = self.config.bf16 and distributed.has_bf16()
        self._seed_generators("weights")
        self.model = task.build_model().to(self.device)
        self.optimizer = task.create_optimizer(self.model)
        self._base_learning_rates = [group["lr"] for group in self.optimizer.param_groups]
        self._loss_module: nn.Module = _LossModule(self.model, task.compute_loss)
        if distributed.get_world_size() > 1:
            self._loss_module = DistributedDataParallel(
                self._loss_module, find_unused_parameters=True
            )

    def create_epoch_steps(self, epoch: int) -> list[Sequence[Batch]]:
        """Return the batches of `epoch`, grouped by optimizer step."""
        batches = self.task.create_batches(random.Random(self._derive_seed("order", epoch)))
        size = self.config.gradient_accumulation_steps
        return [batches[start : start + size] for start in range(0, len(batches), size)]

    def run_training_step(
        self, step: int, batches: Sequence[Batch], learning_rate_factor: float
    ) -> Tensor:
        """Run one optimizer step on `batches` and return the mean loss. The loss stays on the
        device, since `item()` would force a GPU synchronization.
        """
        self._seed_generators("step", step, 0)
        collated = send_to_device(list(map(self.task.collate_batch, batches)), self.device, True)
        if distributed.get_rank():
            self._seed_generators("step", step, distributed.get_rank())
        losses = []
        for inputs in collated:
            with self._create_autocast():
                loss = self._loss_module(inputs) / len(batches)
            loss.backward()
            losses.append(loss.detach())
        if self.config.max_grad_norm is not None:
            nn.utils.clip_grad_norm_(self.model.parameters(), self.config.max_grad_norm)
        for group, base_learning_rate in zip(
            self.optimizer.param_groups, self._base_learning_rates, strict=True
        ):
            group["lr"] = base_learning_rate * learning_rate_factor
        self.optimizer.step()
        self.optimizer.zero_grad()
        return torch.stack(losses).sum()

    def run_evaluation(self, epoch: int) -> dict[str, float]:
        self.model.eval()
        self._seed_generators("evaluation", epoch)
        with torch.no_grad(), self._create_autocast(), propagate_stop():
            scores = self.task.evaluate_model(self.model)
        return distributed.broadcast_object(
            {name: _require_finite(name, value) for name, value in scores.items()}
        )

    def _create_autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def _derive_seed(self, *purpose: object) -> int:
        return zlib.crc32(repr((self._seed, self.config.name, *purpose)).encode())

    def _seed_generators(self, *purpose: object) -> None:
        # Not torch.manual_seed, which formats the call stack for each kind of device not in use.
        seed = self._derive_seed(*purpose)
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)


def fit[Model: nn.Module, Batch: Sized](
    run: Run,
    task: TrainingTask[Model, Batch],
    *,
    on_best_checkpoint: Callable[[Model], None] = lambda model: None,
    seed: int | None = None,
    checkpoint_directory: Path | None = None,
) -> Generator[RunEvent, None, Model]:
    """Train or resume `task`. `model = yield from fit(run, task)` is the best model, in eval mode.

    Args:
        run: The run, which is polled for a stop request.
        task: What to train.
        on_best_checkpoint: Called in every process after each epoch with a new best metric.
        seed: Replaces the run's seed.
        checkpoint_directory: Holds `BEST_CHECKPOINT` and `LAST_CHECKPOINT`, which then replace the
            run's own checkpoints.
    """
    config = task.config
    trainer = _Trainer(task, run.config.seed if seed is None else seed)
    model, optimizer = trainer.model, trainer.optimizer
    best_path, last_path = (
        run.get_checkpoint_path(config.name, "best"),
        run.get_checkpoint_path(config.name, "last"),
    )
    if checkpoint_directory is not None:
        best_path = checkpoint_directory / BEST_CHECKPOINT
        last_path = checkpoint_directory / LAST_CHECKPOINT
    state = _TrainerState()
    if last_path.exists():
        state = msgspec.json.decode(
            load_training_state(last_path, model, optimizer), type=_TrainerState
        )
    pending_losses: list[Tensor] = []

    def flush_losses() -> None:
        state.losses += [_require_finite("loss", loss.item()) for loss in pending_losses]
        pending_losses.clear()

    def save_checkpoint() -> float:
        flush_losses()
        if distributed.get_rank() == 0:
            save_training_state(last_path, model, optimizer, msgspec.json.encode(state).decode())
        return time.monotonic()

    steps_per_epoch = len(trainer.create_epoch_steps(0))
    total_steps = steps_per_epoch * config.epochs
    if not total_steps:
        raise ChainkitError(
            f"The stage “{config.name}” has no training steps",
            f"It has {steps_per_epoch} steps per epoch and {config.epochs} epochs. "
            "Both must be at least 1.",
        )
    steps_per_report = min(MAX_STEPS_PER_REPORT, math.ceil(steps_per_epoch / REPORTS_PER_EPOCH))
    if not state.done:
        device = trainer.device.type + (" with bf16" if trainer.bf16 else "")
        device += (
            f", in {distributed.get_world_size()} processes"
            if distributed.get_world_size() > 1
            else ""
        )
        yield StageStarted(config.name, state.step, total_steps, device, config.unit)
    last_save_time = start_time = time.monotonic()
    first_step, example_count = state.step, 0

    while not state.done:
        epoch, step_in_epoch = divmod(state.step, steps_per_epoch)
        if state.validation_pending:
            epoch, step_in_epoch, state.validation_pending = epoch - 1, steps_per_epoch, False
        model.train()
        for batches in trainer.create_epoch_steps(epoch)[step_in_epoch:]:
            if distributed.broadcast_object(run.stop_requested):
                save_checkpoint()
                raise RunStoppedError
            if time.monotonic() - last_save_time > CHECKPOINT_INTERVAL_SECONDS:
                last_save_time = save_checkpoint()

            factor = (
                config.schedule.compute_factor(state.step / total_steps) / 10**state.reduction_count
            )
            pending_losses.append(trainer.run_training_step(state.step, batches, factor))
            state.step += 1
            example_count += sum(map(task.count_examples, batches))
            if state.step % steps_per_report == 0:
                flush_losses()
                seconds = time.monotonic() - start_time
                remaining_steps = (
                    total_steps - state.step + total_steps * config.remaining_stage_count
                )
                yield StepCompleted(
                    config.name,
                    state.step,
                    state.step / steps_per_epoch,
                    sum(state.losses) / len(state.losses),
                    example_count / seconds,
                    remaining_steps * seconds / (state.step - first_step),
                )
                state.losses = []

        flush_losses()
        try:
            scores = trainer.run_evaluation(epoch)
        except RunStoppedError:
            state.validation_pending = True
            save_checkpoint()
            raise
        monitored_score = -scores["loss"] if config.monitor == "loss" else scores[config.monitor]
        if improved := state.best_score is None or monitored_score > state.best_score:
            state.best_score, state.epochs_since_best = monitored_score, 0
            if distributed.get_rank() == 0:
                save_weights(best_path, model)
        else:
            state.epochs_since_best += 1
        distributed.wait_for_processes()
        if improved:
            on_best_checkpoint(model)
        # Yield before checkpointing: a duplicate event is dropped, but a lost one is never resent.
        yield EvaluationCompleted(config.name, state.step, epoch + 1, scores, improved)

        state.done = state.step == total_steps
        if not state.done and state.epochs_since_best == config.early_stopping_patience:
            if state.reduction_count < config.max_learning_rate_reductions:
                state.reduction_count, state.epochs_since_best = state.reduction_count + 1, 0
                load_weights(best_path, model)
                yield MessageLogged(
                    f"{config.name}: reloaded the best checkpoint, learning rate × 0.1"
                )
            else:
                state.done = True
                yield MessageLogged(
                    f"{config.name}: stopping early, after {config.early_stopping_patience} "
                    "epochs without improvement"
                )
        last_save_time = save_checkpoint()

    load_weights(best_path, model)
    return model.eval()


def _require_finite(name: str, value: float) -> float:
    if not math.isfinite(value):
        raise ChainkitError(
            "Training has diverged",
            f"The {name} is {value}. Start a new run with a lower learning rate or another seed.",
        )
    return float(value)
