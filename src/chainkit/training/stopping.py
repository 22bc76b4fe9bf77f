"""Stopping a run during an evaluation, in all of its processes."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.runs.lifecycle import RunStoppedError
from chainkit.runs.run import Run
from chainkit.training import distributed


def add_stop_check(run: Run, progress: ProgressCallback = ignore_progress) -> ProgressCallback:
    """Wrap `progress` so that it raises `RunStoppedError` once `run` is asked to stop."""

    def report_progress(task: str, done: int, total: int | None) -> None:
        if run.stop_requested:
            raise RunStoppedError
        progress(task, done, total)

    return report_progress


@contextmanager
def propagate_stop() -> Iterator[None]:
    """Raise `RunStoppedError` in every process if the block raises it in any.

    The block must not raise it between two collective operations, where the other processes would
    deadlock.
    """
    stopped = False
    try:
        yield
    except RunStoppedError:
        stopped = True
    if distributed.gather_rows(torch.tensor([int(stopped)])).any():
        raise RunStoppedError
