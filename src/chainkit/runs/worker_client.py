"""Client of the prediction worker, a long-lived subprocess that keeps models in memory."""

import asyncio
import subprocess
import sys
import tempfile
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import msgspec
from msgspec import Struct

from chainkit.error_reports import log_failure
from chainkit.errors import ChainkitError
from chainkit.runs.failures import require_models_extra


class WorkerRequest(Struct):
    """A prediction request. `query` is passed to the predictor of `kind`.

    A `run` of None selects the shipped model. Sending `null` instead of a request cancels the
    previous request.
    """

    id: int
    kind: str
    run: str | None
    query: Any


class WorkerResponse(Struct):
    """The `result` of the request with the same `id`, or an `error` as (title, message)."""

    id: int
    result: Any = None
    error: tuple[str, str] | None = None
    partial: bool = False
    """Whether another response to the same request will follow."""


@dataclass
class _PendingRequest:
    request: WorkerRequest
    result_type: type[Any]
    future: Future[Any]
    on_partial: Callable[[Any], object]
    retried: bool = False


class WorkerClient:
    """Sends requests to the worker of the project in `project_directory`.

    The worker starts on the first request. It exits when its stdin closes, so it never outlives
    this process. `on_restart` receives a message, on the reader thread, when the worker crashes.
    """

    def __init__(self, project_directory: Path, on_restart: Callable[[str], object]) -> None:
        self.project_directory = project_directory
        self.on_restart = on_restart
        self.process: subprocess.Popen[bytes] | None = None
        self._pending: _PendingRequest | None = None
        self._lock = threading.Lock()

    def submit_request[Result](
        self,
        kind: str,
        run: str | None,
        query: Any,
        result_type: type[Result],
        on_partial: Callable[[Result], object] = lambda result: None,
    ) -> Future[Result]:
        """Send a request without blocking, and cancel the previous request if it is pending.

        Args:
            kind: A key of `registry.RUN_KINDS`, which selects the predictor.
            run: The name of the run whose model to use. None selects the shipped model.
            query: The predictor's input. It must be JSON-serializable by msgspec.
            result_type: The type to which each result is converted.
            on_partial: Called on the reader thread with each partial result.
        """
        require_models_extra()
        with self._lock:
            request_id = 0
            if self._pending:
                self._pending.future.cancel()
                request_id = self._pending.request.id + 1
            request = WorkerRequest(request_id, kind, run, query)
            self._pending = _PendingRequest(request, result_type, Future(), on_partial)
            self._send_request(request)
            return self._pending.future

    async def stream_results[Result](
        self, kind: str, run: str | None, query: Any, result_type: type[Result]
    ) -> AsyncIterator[Result]:
        """Yield partial results, then the final one. The arguments are those of `submit_request`.

        A slow consumer receives only the latest partial result. A newer request ends the stream,
        and cancelling the consuming task cancels the request.
        """
        loop, changed = asyncio.get_running_loop(), asyncio.Event()
        partial_results: list[Result] = []

        def notify_reader(*_: object) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(changed.set)

        def store_partial_result(part: Result) -> None:
            partial_results.append(part)
            notify_reader()

        future = self.submit_request(kind, run, query, result_type, store_partial_result)
        future.add_done_callback(notify_reader)
        try:
            while not future.done():
                await changed.wait()
                changed.clear()
                if not future.done():
                    yield partial_results[-1]
            if not future.cancelled():
                yield future.result()
        finally:
            self._cancel_request(future)

    def close(self) -> None:
        """Cancel the pending request and kill the worker."""
        with self._lock:
            process, self.process = self.process, None
            if self._pending:
                self._pending.future.cancel()
        if process:
            process.kill()

    def _cancel_request(self, future: Future[Any]) -> None:
        with self._lock:
            if not future.done() and future.cancel() and self.process:
                self._send_request(None)

    def _send_request(self, request: WorkerRequest | None) -> None:
        if self.process is None:
            output_file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by _read_responses)
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "chainkit.worker", self.project_directory],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output_file,
            )
            arguments = self.process, output_file
            threading.Thread(target=self._read_responses, args=arguments, daemon=True).start()
        assert self.process.stdin
        with suppress(OSError):  # the worker just exited; the reader thread will retry
            self.process.stdin.write(msgspec.json.encode(request) + b"\n")
            self.process.stdin.flush()

    def _read_responses(self, process: subprocess.Popen[bytes], output_file: IO[bytes]) -> None:
        assert process.stdout
        with suppress(OSError, msgspec.DecodeError):  # the worker exited mid-line
            for line in process.stdout:
                self._handle_response(msgspec.json.decode(line, type=WorkerResponse))
        if self._recover_from_exit(process, output_file):
            self.on_restart("The model process crashed and is being restarted.")
        process.kill()
        with suppress(OSError), output_file, process:
            pass

    def _handle_response(self, response: WorkerResponse) -> None:
        pending = self._pending
        if pending and pending.request.id == response.id and not pending.future.done():
            with suppress(InvalidStateError):  # the future was cancelled concurrently
                if response.error:
                    pending.future.set_exception(ChainkitError(*response.error))
                else:
                    callback = pending.on_partial if response.partial else pending.future.set_result
                    callback(msgspec.convert(response.result, pending.result_type))

    def _recover_from_exit(
        self, exited_process: subprocess.Popen[bytes], output_file: IO[bytes]
    ) -> bool:
        """Retry the pending request once. Return whether a new worker will be started."""
        with self._lock, suppress(InvalidStateError):
            if self.process is not exited_process:
                return False
            self.process, pending = None, self._pending
            if pending and not pending.future.done():
                if pending.retried:
                    hint = "It may be out of memory. Close other programs and try again."
                    output_file.seek(0)
                    output = output_file.read().decode(errors="replace")
                    error = log_failure("The model process crashed repeatedly", hint, output)
                    pending.future.set_exception(error)
                    return False
                pending.retried = True
                self._send_request(pending.request)
        return True
