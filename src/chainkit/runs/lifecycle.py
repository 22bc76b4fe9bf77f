"""Executing a run, in this process or in a detached one, and stopping it."""

import os
import signal
import socket
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress

import msgspec

from chainkit.errors import ChainkitError
from chainkit.runs.detached import start_detached_module
from chainkit.runs.events import (
    MessageLogged,
    ProgressUpdated,
    RunEnded,
    RunEvent,
    RunStarted,
    RunStatus,
    format_event,
)
from chainkit.runs.failures import convert_error
from chainkit.runs.launcher import check_distributed_support, is_distributed, require_single_process
from chainkit.runs.registry import get_run_kind
from chainkit.runs.run import Run
from chainkit.storage.files import write_bytes
from chainkit.text import escape_control_characters

_LOCK_TIMEOUT_SECONDS = 1.0
_PROGRESS_INTERVAL_SECONDS = 0.5


class RunStoppedError(Exception):
    """Raised after a stop request, once the run has saved the state that it needs to resume."""


def execute_run(
    run: Run,
    on_event: Callable[[RunEvent], None] = lambda event: None,
    distributed_context: Callable[[Run], AbstractContextManager[object]] = nullcontext,
) -> RunEnded:
    """Start or resume `run` in this process, and record how it ends in its directory.

    `on_event` is called with each event. `distributed_context(run)` encloses the training: under a
    launcher, it makes the other processes train `run` too.
    """
    with _acquire_run_lock(run), _handle_stop_signals(run):
        recorder = _EventRecorder(run, on_event)
        recorder.record_event(RunStarted(os.getpid(), socket.gethostname()))
        ended = RunEnded(RunStatus.FINISHED)
        try:
            with distributed_context(run):
                train_model = get_run_kind(run.config.kind).load_trainer()
                for event in train_model(run, recorder.report_progress):
                    recorder.record_event(event)
        except (RunStoppedError, KeyboardInterrupt):
            ended = RunEnded(RunStatus.STOPPED)
        except Exception as error:
            user_error = convert_error(error)
            ended = RunEnded(RunStatus.FAILED, user_error.title, user_error.message)
            if user_error is not error:
                with suppress(ChainkitError):
                    recorder.write_log(traceback.format_exc().rstrip())
        recorder.record_event(ended)
        run.stop_file.unlink(missing_ok=True)
    return ended


def start_detached_run(run: Run) -> None:
    """Start or resume `run` in a detached process, and wait until it records `RunStarted`."""
    require_single_process("Training in the background")
    check_resumable(run)
    previous_start = run.history.started
    with _wrap_write_errors(run), run.log_file.open("ab") as log:
        process = start_detached_module("chainkit.runs", [run.directory], log)
    while run.history.started is previous_start:
        has_exited = process.poll() is not None
        run.history.read_new_events()
        if has_exited and run.history.started is previous_start:
            message = "\n".join([*run.read_log_tail()[-3:], f"The details are in {run.log_file}"])
            raise ChainkitError(f"The run “{run.name}” did not start", message)
        time.sleep(0.05)


def request_stop(run: Run) -> None:
    """Ask the process of `run` to save a checkpoint after its current step and exit."""
    if not (status := run.get_status()).is_alive:
        raise ChainkitError(f"The run “{run.name}” is not running", f"Its status is {status}.")
    write_bytes(run.stop_file, b"")


def check_resumable(run: Run) -> None:
    """Raise `ChainkitError` if `run` is running, is finished, or does not support this launch."""
    check_distributed_support(run.config.kind)
    if (status := run.get_status()).is_alive:
        raise _make_already_running_error(run)
    if status is RunStatus.FINISHED:
        raise ChainkitError(f"The run “{run.name}” is finished", "There is nothing to resume.")


def _make_already_running_error(run: Run) -> ChainkitError:
    return ChainkitError(
        f"The run “{run.name}” is already running",
        f"Monitor it with: chainkit runs watch {run.name}",
    )


@contextmanager
def _acquire_run_lock(run: Run) -> Iterator[None]:
    """Hold the lock of `run`, after removing the stop file and temporary files of earlier
    processes.
    """
    check_resumable(run)
    with ExitStack() as stack:
        with _wrap_write_errors(run):
            try:
                stack.enter_context(run.create_lock(_LOCK_TIMEOUT_SECONDS))
            except TimeoutError as error:
                raise _make_already_running_error(run) from error
            run.stop_file.unlink(missing_ok=True)
            for temporary_file in (
                *run.directory.rglob(".*.part"),
                *run.directory.glob("checkpoints/.tmp*"),
            ):
                temporary_file.unlink()
        run.holds_lock = True
        stack.callback(setattr, run, "holds_lock", False)
        yield


@contextmanager
def _wrap_write_errors(run: Run) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ChainkitError(f"Cannot write to {run.directory}", f"{error.strerror}.") from error


@contextmanager
def _handle_stop_signals(run: Run) -> Iterator[None]:
    """Turn SIGINT and SIGTERM into a stop request. A second signal interrupts immediately."""

    def handle_signal(*_: object) -> None:
        # In a distributed launch, both the scheduler and the launcher may send the signal.
        if run.stop_requested and not is_distributed():
            raise KeyboardInterrupt
        run.stop_file.touch()

    previous_handlers = {
        signal_number: signal.signal(signal_number, handle_signal)
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)


class _EventRecorder:
    """Appends events to the event log and the text log of `run`, and passes them to `on_event`."""

    def __init__(self, run: Run, on_event: Callable[[RunEvent], None]) -> None:
        self.run = run
        self.on_event = on_event
        self._last_progress = ProgressUpdated("", 0, None)

    def record_event(self, event: RunEvent) -> None:
        event.time = time.time()
        # A killed process may have left an unterminated line.
        separator = (
            b"\n" if isinstance(event, RunStarted) and self.run.history.path.exists() else b""
        )
        with _wrap_write_errors(self.run), self.run.history.path.open("ab") as file:
            file.write(separator + msgspec.json.encode(event) + b"\n")
        if line := format_event(event):
            self.write_log(line)
        self.on_event(event)

    def write_log(self, text: str) -> None:
        with _wrap_write_errors(self.run), self.run.log_file.open("a", encoding="utf-8") as file:
            print(time.strftime("%H:%M:%S"), escape_control_characters(text), file=file)

    def report_progress(self, task: str, done: int, total: int | None) -> None:
        """Record rate-limited progress. Raise `RunStoppedError` if a stop was requested."""
        if self.run.stop_requested:
            raise RunStoppedError
        if task != self._last_progress.task:
            self.record_event(MessageLogged(f"{task}…"))
        elif done != total and time.time() - self._last_progress.time < _PROGRESS_INTERVAL_SECONDS:
            return
        self._last_progress = ProgressUpdated(task, done, total)
        self.record_event(self._last_progress)
