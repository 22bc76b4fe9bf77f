"""An estimate of the memory that fine-tuning takes, made before any weights are loaded."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import torch

from chainkit.errors import ChainkitError
from chainkit.training.distributed import get_device, has_bf16

LORA_RANK = 8
TOKENS_PER_STEP = 4096
ACTIVATION_CHECKPOINTING_MIN_PARAMETERS = 100_000_000
_ACTIVATIONS_PER_LAYER = 20
"""The number of [hidden_size] vectors that a layer stores per token for the backward pass."""
_CPU_OVERHEAD_FACTOR = 3.5
"""On a CPU, activations were measured to take this multiple of their size."""
_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


class ModelSize(NamedTuple):
    """The dimensions of a transformer that determine its memory use."""

    parameter_count: int
    hidden_size: int
    layer_count: int

    @property
    def uses_activation_checkpointing(self) -> bool:
        """Whether the backward pass recomputes activations instead of storing them."""
        return self.parameter_count >= ACTIVATION_CHECKPOINTING_MIN_PARAMETERS


def estimate_training_memory(
    size: ModelSize, lora: bool, tokens_per_step: int = TOKENS_PER_STEP, bf16: bool | None = None
) -> int:
    """Return the approximate peak memory of a training step, in bytes.

    Args:
        size: The model's dimensions.
        lora: Whether only a LoRA adapter is trained.
        tokens_per_step: The number of tokens in a batch, including padding.
        bf16: Whether activations are bfloat16. None: detect it from this machine's device.
    """
    value_bytes = 2 if (has_bf16() if bf16 is None else bf16) else 4
    parameter_count, hidden_size, layer_count = size
    # A trainable parameter has its gradient and Adam's two moments, all in float32.
    weight_bytes = parameter_count * 16
    if lora:
        weight_bytes = parameter_count * value_bytes + 16 * (
            20 * LORA_RANK * hidden_size * layer_count
        )
    activations = layer_count * _ACTIVATIONS_PER_LAYER
    if size.uses_activation_checkpointing:
        activations = 2 * (layer_count + _ACTIVATIONS_PER_LAYER)
    overhead = _CPU_OVERHEAD_FACTOR if bf16 is None and get_device().type == "cpu" else 1
    return int(
        1.1 * (weight_bytes + overhead * tokens_per_step * hidden_size * activations * value_bytes)
    )


def check_training_memory(
    model_name: str, size: ModelSize, lora: bool, tokens_per_step: int
) -> None:
    """Raise `ChainkitError` if the estimate exceeds the free memory of the training device."""
    required, free = estimate_training_memory(size, lora, tokens_per_step), get_free_memory()
    if required > free:
        hardware = "GPU" if get_device().type == "cuda" else "machine"
        hint = "Choose a smaller batch or model, or a machine with more memory."
        if (
            not lora
            and (with_lora := estimate_training_memory(size, True, tokens_per_step)) <= free
        ):
            hint = f"With LoRA it would take {with_lora / 1e9:.1f} GB."
        raise ChainkitError(
            f"The model “{model_name}” does not fit in memory",
            f"Fine-tuning its {size.parameter_count / 1e6:,.0f} million parameters "
            f"{'with LoRA' if lora else 'in full'} takes about {required / 1e9:.1f} GB, and this "
            f"{hardware} has {free / 1e9:.1f} GB free. {hint}",
        )


def get_free_memory() -> int:
    """Return the free memory of the training device, in bytes."""
    if get_device().type == "cuda":
        cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        return torch.cuda.mem_get_info()[0] + cached
    free = int(psutil.virtual_memory().available)
    with suppress(OSError, ValueError):  # there is no container, or it has no limit
        free = min(free, int(_CGROUP_LIMIT.read_text()))
    return free
