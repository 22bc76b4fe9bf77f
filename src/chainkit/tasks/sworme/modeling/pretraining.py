"""Masked language modeling from scratch (SWORME paper, §5.1).

Runs with the same corpus, seed and pretraining settings reuse one pretrained checkpoint.
"""

import hashlib
import random
import shutil
from collections.abc import Callable, Generator
from contextlib import nullcontext, suppress
from pathlib import Path

import msgspec
import torch
from torch import Tensor
from torch.nn import functional

from chainkit.errors import ChainkitError
from chainkit.progress import ProgressCallback
from chainkit.runs.events import MessageLogged, RunEvent
from chainkit.storage.files import replace_file_atomically
from chainkit.tasks.sworme.config import SwormeConfig
from chainkit.tasks.sworme.data import CORPUS_FILE
from chainkit.tasks.sworme.modeling.model import BertEncoder
from chainkit.tasks.sworme.modeling.packing import IGNORE_INDEX, MlmBatch, PackedDataset
from chainkit.tasks.sworme.modeling.training_context import (
    MONITORED_METRIC,
    SCHEDULE,
    TrainingContext,
)
from chainkit.training import distributed
from chainkit.training.checkpoints import load_weights, save_weights
from chainkit.training.optimization import (
    create_bert_optimizer,
)
from chainkit.training.trainer import TrainingConfig, TrainingTask, fit

MIN_STEPS_TO_COMPILE = 20_000


def pretrain_model(
    context: TrainingContext, progress: ProgressCallback
) -> Generator[RunEvent, None, BertEncoder]:
    """Pretrain a model for the run of `context`, yield the events, and return the model.

    If another run has a matching checkpoint, it is copied, so that run may be deleted afterward. If
    another run is still training that checkpoint, this one waits for it.
    """
    run, hyperparameters = context.run, context.hyperparameters
    key_fields = (
        run.config.checksums[CORPUS_FILE],
        run.config.seed,
        hyperparameters.pretraining_settings,
    )
    cache_key = hashlib.sha256(msgspec.json.encode(key_fields)).hexdigest()[:16]
    checkpoint_path = run.get_checkpoint_path("pretrained", cache_key)
    runs_directory = run.directory.parent
    lock = distributed.acquire_shared_lock(
        runs_directory / ".locks" / cache_key, run, progress, "pretraining"
    )
    with nullcontext() if distributed.broadcast_object(checkpoint_path.exists()) else lock:
        if (
            distributed.get_rank() == 0
            and not checkpoint_path.exists()
            and (source_run := _copy_matching_checkpoint(checkpoint_path, runs_directory))
        ):
            yield MessageLogged(f"Copied the pretrained checkpoint from the run “{source_run}”")
        if distributed.broadcast_object(checkpoint_path.exists()):
            model = context.create_model()
            load_weights(checkpoint_path, model)
            return model.to(distributed.get_device()).eval()
        task = MlmTask(
            PackedDataset(context.corpus, hyperparameters), hyperparameters, context.validate_model
        )
        model = yield from fit(run, task, on_best_checkpoint=context.save_model)
        if distributed.get_rank() == 0:
            save_weights(checkpoint_path, model)
        distributed.wait_for_processes()
        return model


def _copy_matching_checkpoint(checkpoint_path: Path, runs_directory: Path) -> str | None:
    """Copy another run's checkpoint of the same name, and return that run's name or None."""
    for source_path in sorted(
        runs_directory.glob(f"[!.]*/{checkpoint_path.parent.name}/{checkpoint_path.name}")
    ):
        with suppress(ChainkitError):  # the source run was deleted concurrently
            with replace_file_atomically(checkpoint_path) as temporary_path:
                shutil.copyfile(source_path, temporary_path)
            return source_path.parent.parent.name
    return None


class MlmTask(TrainingTask[BertEncoder, list[int]]):
    """Trains a new `BertEncoder` with MLM. A batch is a list of row indices in `dataset`.

    `compute_metrics` returns a model's validation metrics.
    """

    def __init__(
        self,
        dataset: PackedDataset,
        hyperparameters: SwormeConfig,
        compute_metrics: Callable[[BertEncoder], dict[str, float]],
    ) -> None:
        self._dataset = dataset
        self._hyperparameters = hyperparameters
        self._compute_metrics = compute_metrics
        self.config = TrainingConfig(
            name="mlm",
            monitor=MONITORED_METRIC,
            epochs=hyperparameters.mlm_epochs,
            schedule=SCHEDULE,
            max_grad_norm=1.0,
            unit="tokens",
        )
        self._steps_per_epoch = -(
            -len(dataset) * hyperparameters.mlm_passes // dataset.rows_per_batch
        )
        self._compute_row_losses: Callable[[BertEncoder, MlmBatch], Tensor] = compute_row_losses
        is_long_stage = self._steps_per_epoch * hyperparameters.mlm_epochs >= MIN_STEPS_TO_COMPILE
        if distributed.get_device().type == "cuda" and is_long_stage and can_compile():
            mode = "reduce-overhead" if distributed.get_world_size() == 1 else None
            self._compute_row_losses = torch.compile(compute_row_losses, mode=mode)

    def build_model(self) -> BertEncoder:
        return BertEncoder(self._hyperparameters, self._dataset.vocabulary_size)

    def create_optimizer(self, model: BertEncoder) -> torch.optim.Optimizer:
        hyperparameters = self._hyperparameters
        return create_bert_optimizer(
            model, hyperparameters.mlm_learning_rate, hyperparameters.weight_decay
        )

    def create_batches(self, rng: random.Random) -> list[list[int]]:
        row_count, batch_size = len(self._dataset), self._dataset.rows_per_batch
        row_indices: list[int] = []
        while len(row_indices) < self._steps_per_epoch * batch_size:
            row_indices += rng.sample(range(row_count), row_count)
        return [
            row_indices[step * batch_size : (step + 1) * batch_size]
            for step in range(self._steps_per_epoch)
        ]

    def collate_batch(self, row_indices: list[int]) -> MlmBatch:
        return self._dataset.create_masked_batch(row_indices)

    def compute_loss(self, model: BertEncoder, batch: MlmBatch) -> Tensor:
        shard = MlmBatch(*(tensor[distributed.get_shard_slice(len(tensor))] for tensor in batch))
        losses = distributed.gather_rows(self._compute_row_losses(model, shard))
        return losses.sum() / (batch.labels != IGNORE_INDEX).sum()

    def evaluate_model(self, model: BertEncoder) -> dict[str, float]:
        return self._compute_metrics(model)

    def count_examples(self, row_indices: list[int]) -> int:
        return int(self._dataset.token_counts[row_indices].sum())


def can_compile() -> bool:
    """Whether `torch.compile` works on this device. On CUDA it needs Triton, a GPU that Triton
    supports, a C compiler and Python's headers, so a trial kernel is the only complete check."""
    try:
        torch.compile(lambda values: values.sin() + 1)(
            torch.ones(8, device=distributed.get_device())
        )
    except Exception:  # each missing requirement raises a different type
        return False
    return True


def compute_row_losses(model: BertEncoder, batch: MlmBatch) -> Tensor:
    """Return the summed cross-entropy of each row of `batch`: [batch].

    Attention is restricted to each packed segment. The last layer and the MLM head run only on the
    masked positions.
    """
    segment_ids = (batch.position_ids == 0).cumsum(1)
    attention_mask = (segment_ids[:, :, None] == segment_ids[:, None])[:, None]
    hidden_states = model.embed_inputs(model.token_embeddings(batch.token_ids), batch.position_ids)
    logits = model.compute_logits(
        model.apply_layers(hidden_states, attention_mask, batch.masked_positions)
    )
    losses = functional.cross_entropy(
        logits.flatten(0, 1), batch.labels.flatten(), ignore_index=IGNORE_INDEX, reduction="none"
    )
    return losses.view_as(batch.labels).sum(1)
