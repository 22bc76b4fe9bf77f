"""Device selection, and data-parallel training under torchrun or `accelerate launch`.

Rank 0 runs the command, creates the run and writes its directory. The other ranks wait for it to
broadcast a run, train that run too, and write nothing.

Every process holds the same batch. It runs the forward pass on its shard (`get_shard_slice`), and
computes the loss on the outputs of all shards (`gather_rows`). The loss and its gradient therefore
equal those of a single process, even for contrastive losses that compare examples.
"""

__lazy_modules__ = ["accelerate", "accelerate.utils"]

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import torch
from accelerate import PartialState
from accelerate.utils import check_cuda_p2p_ib_support
from filelock import FileLock
from torch import Tensor, distributed

from chainkit.errors import ChainkitError
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.runs.failures import convert_error
from chainkit.runs.lifecycle import RunStoppedError
from chainkit.runs.registry import get_run_kind
from chainkit.runs.run import Run
from chainkit.text import escape_control_characters, format_count

# The other ranks wait this long while rank 0 builds a dataset. A dead process is detected at once.
_PROCESS_GROUP_TIMEOUT = timedelta(days=1)
_SHUTDOWN_DELAY_SECONDS = 0.5
_LOCK_POLL_SECONDS = 0.5


class _ProcessGroup:
    state: "PartialState | None" = None
    """None in a single process. There `PartialState` would join any MPI job in the environment,
    and raise on a machine with several RTX 4000 GPUs."""
    is_synchronized = True
    """False once a run was interrupted: the other ranks may then be in any collective operation."""


def get_device() -> torch.device:
    """Return this process's CUDA device if available, else the CPU. MPS lacks float64."""
    if _ProcessGroup.state is not None:
        # No index: the GPU is the current one already, and `Tensor.to("cpu:0")` always copies.
        return torch.device(_ProcessGroup.state.device.type)
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bf16() -> bool:
    """Return whether the GPU supports bfloat16 natively."""
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


def get_rank() -> int:
    """Return this process's global rank, which is 0 without a process group."""
    return 0 if _ProcessGroup.state is None else int(_ProcessGroup.state.process_index)


def get_world_size() -> int:
    """Return the number of processes, which is 1 without a process group."""
    return 1 if _ProcessGroup.state is None else int(_ProcessGroup.state.num_processes)


def get_shard_slice(row_count: int) -> slice:
    """Return this rank's slice of `row_count` rows. It may be empty if ranks outnumber rows."""
    return slice(
        row_count * get_rank() // get_world_size(), row_count * (get_rank() + 1) // get_world_size()
    )


def gather_rows(local_shard: Tensor) -> Tensor:
    """Concatenate each rank's `local_shard` [local_rows, ...] in rank order: [total_rows, ...].

    Shards may differ in length. Gradients flow only through this rank's rows.
    """
    if get_world_size() == 1:
        return local_shard
    counts = [torch.zeros(1, dtype=torch.long) for _ in range(get_world_size())]
    distributed.all_gather(counts, torch.tensor([len(local_shard)]))
    padded = local_shard.new_zeros(int(max(counts)), *local_shard.shape[1:])
    padded[: len(local_shard)] = local_shard.detach()
    shards = [torch.empty_like(padded) for _ in counts]
    distributed.all_gather(shards, padded)
    shards = [shard[: int(count)] for shard, count in zip(shards, counts, strict=True)]
    if local_shard.requires_grad:
        # DDP averages gradients over ranks, and only this rank backpropagates through these rows.
        shards[get_rank()] = local_shard.detach() + get_world_size() * (
            local_shard - local_shard.detach()
        )
    return torch.cat(shards)


def broadcast_object[Value](value: Value) -> Value:
    """Broadcast `value` from rank 0 and return it on every rank."""
    values = [value]
    if get_world_size() > 1:
        distributed.broadcast_object_list(values, device=torch.device("cpu"))
    return values[0]


def wait_for_processes() -> None:
    """Block until rank 0 has reached this call, and has therefore finished its earlier writes."""
    broadcast_object(None)


@contextmanager
def acquire_shared_lock(
    lock_file: Path, run: Run, progress: ProgressCallback, description: str
) -> Iterator[None]:
    """Hold `lock_file` on rank 0, on behalf of all ranks, so that only one run enters the block.

    Args:
        lock_file: The path of the lock.
        run: Polled for a stop request while waiting for the lock.
        progress: Receives a status message while waiting.
        description: Names the locked operation in that message.
    """
    lock = FileLock(lock_file, timeout=_LOCK_POLL_SECONDS)
    try:
        while True:
            if get_rank() == 0:
                with suppress(TimeoutError):
                    lock.acquire()
            if broadcast_object(lock.is_locked):
                break
            if broadcast_object(run.stop_requested):
                raise RunStoppedError
            progress(f"Waiting for another run, which is doing the same {description}", 0, None)
        yield
    finally:
        lock.release()


def _start_process_group() -> PartialState:
    gpu_count = torch.cuda.device_count()
    if not gpu_count:
        return PartialState(cpu=True, backend="gloo", timeout=_PROCESS_GROUP_TIMEOUT)
    if int(os.environ["LOCAL_RANK"]) >= gpu_count:
        sys.exit(
            f"This machine has {format_count(gpu_count, 'GPU')}. Start no more processes than that."
        )
    if not check_cuda_p2p_ib_support():
        # `PartialState` requires these on such GPUs. Only `accelerate launch` sets them.
        os.environ.setdefault("NCCL_P2P_DISABLE", "1")
        os.environ.setdefault("NCCL_IB_DISABLE", "1")
    # Gloo carries the stop flags and row counts, which then need no GPU synchronization.
    return PartialState(backend="cpu:gloo,cuda:nccl", timeout=_PROCESS_GROUP_TIMEOUT)


def run_distributed(command: Callable[[], None]) -> None:
    """Call `command` on rank 0. The other ranks train each run that it broadcasts, then exit."""
    state = _ProcessGroup.state = _start_process_group()
    try:
        if get_rank():
            sys.exit(_run_secondary_process())
        command()
    finally:
        if get_rank() == 0 and _ProcessGroup.is_synchronized:
            broadcast_object(None)
        state.destroy_process_group()
        _ProcessGroup.state = None
        # Gloo's threads free their last tensors a moment later, and abort if Python has ended.
        time.sleep(_SHUTDOWN_DELAY_SECONDS)


@contextmanager
def broadcast_run(run: Run) -> Iterator[None]:
    """Send `run` to the other ranks, which train it while rank 0 executes the block."""
    if not _ProcessGroup.is_synchronized:
        raise ChainkitError(
            "The other training processes were interrupted", "Launch the command again."
        )
    _ProcessGroup.is_synchronized = False
    broadcast_object(run.directory)
    yield
    _ProcessGroup.is_synchronized = True


def _run_secondary_process() -> str | None:
    """Train each run that rank 0 broadcasts. Return an error message, or None on success."""
    # Rank 0 decides when to stop, and can only checkpoint after every rank finishes the step.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
    directory: Path | None
    try:
        while directory := broadcast_object(None):
            if not directory.is_dir():
                raise ChainkitError(
                    f"Cannot access {directory}",
                    "Store the project on a file system that all machines share.",
                )
            run = Run(directory)
            for _ in get_run_kind(run.config.kind).load_trainer()(run, ignore_progress):
                pass
    except RunStoppedError:
        return None
    except Exception as error:
        return escape_control_characters(f"Process {get_rank() + 1}: {convert_error(error)}")
    return None
