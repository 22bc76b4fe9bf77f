"""Detection of a distributed launch by torchrun or `accelerate launch`.

Rank 0 executes the command. The other ranks only take part in training: see `chainkit.training`.
"""

__lazy_modules__ = ["chainkit.runs.registry"]

import os

from chainkit.errors import UsageError
from chainkit.runs.registry import get_run_kind


def is_distributed() -> bool:
    """Return whether a launcher started this process with a world size greater than 1."""
    return "LOCAL_RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1"


def require_single_process(operation: str) -> None:
    """Raise `UsageError` in a distributed launch. `operation` begins the error's title."""
    if is_distributed():
        raise UsageError(
            f"{operation} requires a single process",
            "Call chainkit without torchrun or `accelerate launch`.",
        )


def check_distributed_support(kind: str) -> None:
    """Raise `UsageError` in a distributed launch if the run kind `kind` does not support one."""
    if is_distributed() and not get_run_kind(kind).supports_distributed:
        require_single_process(f"Training a {kind}")
