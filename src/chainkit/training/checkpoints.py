"""Atomic checkpoints in the safetensors format, which executes no code on load.

Frozen parameters are omitted, so the checkpoint of a LoRA model is as small as its adapter.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from chainkit.errors import ChainkitError
from chainkit.runs.failures import is_out_of_memory
from chainkit.storage.files import replace_file_atomically
from chainkit.training.checkpoint_keys import decode_keys, encode_keys


def save_weights(path: Path, model: nn.Module) -> None:
    """Write the trainable parameters and persistent buffers of `model` to `path`."""
    _write_tensors(path, encode_keys(model, _get_trainable_state(model)))


def load_weights(path: Path, model: nn.Module) -> None:
    """Load the file at `path`, written by `save_weights`, into `model` in place."""
    with _translate_load_errors(path):
        _restore_weights(model, load_file(path))


def save_training_state(
    path: Path, model: nn.Module, optimizer: torch.optim.Optimizer, trainer_state: str
) -> None:
    """Write all that is needed to resume training to `path`: the weights of `model`, the state of
    `optimizer`, and `trainer_state`, the JSON of the loop's counters.
    """
    weights = encode_keys(model, _get_trainable_state(model))
    tensors = {f"model/{name}": tensor for name, tensor in weights.items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": tensor for name, tensor in state.items()}
    _write_tensors(path, tensors, {"place": trainer_state})


def load_training_state(path: Path, model: nn.Module, optimizer: torch.optim.Optimizer) -> str:
    """Restore `model` and `optimizer` from `path` in place, and return the saved
    `trainer_state`."""
    weights: dict[str, Tensor] = {}
    optimizer_state: dict[int, dict[str, Any]] = {}
    with _translate_load_errors(path), safe_open(path, "pt") as file:
        for key in file.keys():  # noqa: SIM118
            prefix, _, name = key.partition("/")
            if prefix == "model":
                weights[name] = file.get_tensor(key)
            else:
                index, _, name = name.partition("/")
                optimizer_state.setdefault(int(index), {})[name] = file.get_tensor(key).clone()
        _restore_weights(model, weights)
        optimizer.load_state_dict(optimizer.state_dict() | {"state": optimizer_state})
        return str(file.metadata()["place"])


def _get_trainable_state(model: nn.Module) -> dict[str, Tensor]:
    weights = model.named_parameters(remove_duplicate=False)
    frozen = {name for name, weight in weights if not weight.requires_grad}
    return {name: tensor for name, tensor in model.state_dict().items() if name not in frozen}


def _restore_weights(model: nn.Module, weights: Mapping[str, Tensor]) -> None:
    missing, unexpected = model.load_state_dict(decode_keys(model, weights), strict=False)
    if mismatched_keys := [*unexpected, *_get_trainable_state(model).keys() & missing]:
        raise RuntimeError(f"Unexpected or missing keys in the checkpoint: {mismatched_keys}")


def _write_tensors(
    path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None
) -> None:
    """Write directly from `tensors`. Serializing in memory would take three times the file size."""
    untied, storages = {}, set()
    for name, tensor in tensors.items():
        storage = tensor.untyped_storage().data_ptr()  # safetensors rejects tied weights
        untied[name] = tensor.detach().to("cpu", copy=storage in storages).contiguous()
        storages.add(storage)
    with replace_file_atomically(path) as temporary_path:
        temporary_path.touch()
        default_mode = temporary_path.stat().st_mode  # safetensors creates files with mode 0600
        try:
            save_file(untied, temporary_path, metadata)
        except SafetensorError as error:
            if errno_match := re.search(r"os error (\d+)", str(error)):
                raise OSError(int(errno_match[1]), os.strerror(int(errno_match[1]))) from error
            raise
        temporary_path.chmod(default_mode)


@contextmanager
def _translate_load_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, OSError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise
        raise ChainkitError(
            f"Cannot load {path}",
            "The checkpoint is missing or damaged, or was saved for another model architecture. "
            "Restore it, or start a new run.",
        ) from error
