"""The chaining stage, whose weights are cached and shared across tasks and seeds."""

import hashlib
from collections.abc import Generator
from pathlib import Path

import msgspec

from chainkit.progress import ProgressCallback
from chainkit.runs.events import MessageLogged, RunEvent
from chainkit.runs.run import Run
from chainkit.storage.paths import get_cache_directory
from chainkit.tasks.flu.config import FluRunOptions
from chainkit.tasks.flu.data import load_chaining_dataset
from chainkit.tasks.flu.modeling.pretrained_chaining import (
    ChainingConfig,
    ChainingDataset,
    PretrainedChainingTask,
)
from chainkit.tasks.sworme.config import Objective
from chainkit.training import distributed
from chainkit.training.pretrained import PretrainedLoader
from chainkit.training.trainer import BEST_CHECKPOINT, LAST_CHECKPOINT, fit

CHAINING_SEED = 0
"""Replaces the run's seed, so that the cached weights do not depend on which run trained them."""


def load_or_train_chaining_weights(
    run: Run,
    options: FluRunOptions,
    pretrained: PretrainedLoader,
    lora: bool,
    progress: ProgressCallback,
) -> Generator[RunEvent, None, Path]:
    """Return the path of the cached chaining weights. On a cache miss, train them first.

    Args:
        run: The run that needs the weights. It is polled for a stop request.
        options: Provides the chaining objective and the step limit.
        pretrained: The base model.
        lora: Whether only a LoRA adapter is trained.
        progress: Receives a status message while another run holds the cache lock.
    """
    dataset = load_chaining_dataset(run)
    config = ChainingConfig(Objective(options.chaining), lora)
    if options.chaining_steps:
        epochs = min(config.epochs, max(1, options.chaining_steps // config.steps))
        steps = options.chaining_steps // epochs
        config = msgspec.structs.replace(config, epochs=epochs, steps=steps)
    chaining_data = ChainingDataset(dataset, config)
    yield MessageLogged(str(chaining_data))

    key_fields = [pretrained.version, dataset.metadata.checksums, config, run.config.versions]
    key = hashlib.sha256(msgspec.json.encode(key_fields, order="sorted")).hexdigest()[:16]
    # In distributed training, only the project directory is known to be shared between machines.
    cache_directory = (
        (run.project_directory if distributed.get_world_size() > 1 else get_cache_directory())
        / "chained"
        / key
    )
    weights_path = cache_directory / "model.safetensors"
    with distributed.acquire_shared_lock(cache_directory / "lock", run, progress, "chaining"):
        if distributed.broadcast_object(weights_path.exists()):
            yield MessageLogged(f"Using the cached chaining weights in {cache_directory}")
        else:
            # The checkpoints are in the cache, so that any run can resume from them.
            task = PretrainedChainingTask(chaining_data, pretrained)
            yield from fit(run, task, seed=CHAINING_SEED, checkpoint_directory=cache_directory)
            distributed.wait_for_processes()
            if distributed.get_rank() == 0:
                (cache_directory / LAST_CHECKPOINT).unlink()
                (cache_directory / BEST_CHECKPOINT).rename(weights_path)
            distributed.wait_for_processes()
    return weights_path
