"""The prediction worker: `python -m chainkit.worker PROJECT` serves requests over stdio.

It reads a `WorkerRequest` and writes a `WorkerResponse` per line, as JSON (runs/worker_client.py).
A generator predictor streams partial answers, and is cancelled at its next `yield` if another
line has arrived. Of the requests that arrive while the worker is busy, only the last is processed.
"""

import os
import sys
import threading
from collections.abc import Callable, Generator, Hashable, Iterator
from functools import lru_cache
from queue import SimpleQueue
from typing import Any

import msgspec

from chainkit.runs.failures import convert_error
from chainkit.runs.registry import PredictorFactory, get_run_kind
from chainkit.runs.run import Run, open_run
from chainkit.runs.worker_client import WorkerRequest, WorkerResponse
from chainkit.workspace import Workspace

MODEL_CACHE_SIZE = 2


def serve_requests(workspace: Workspace) -> None:
    """Answer requests from stdin with the runs of `workspace`, until stdin is closed."""
    # Redirect stdout to stderr, so that library output cannot corrupt the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_read_requests, args=[requests], daemon=True).start()
    while True:
        line = requests.get()
        request = msgspec.json.Decoder(WorkerRequest | None).decode(line)
        if request is None or not requests.empty():
            continue
        for reply in iter_replies(workspace, request):
            replies.write(msgspec.json.encode(reply) + b"\n")
            replies.flush()
            if not requests.empty():
                break


def iter_replies(workspace: Workspace, request: WorkerRequest) -> Iterator[WorkerResponse]:
    """Yield any partial replies to `request`, and then the final reply or an error reply."""
    try:
        version = None
        if request.run is not None:
            run = open_run(workspace.project, request.run)
            best_checkpoint = run.get_checkpoint_path("*", "best")
            checkpoint_mtime = max(
                (p.stat().st_mtime_ns for p in best_checkpoint.parent.glob(best_checkpoint.name)),
                default=0,
            )
            version = checkpoint_mtime, run.get_status()
        predict = _load_predictor(workspace, request.kind, request.run, version)
        answer = predict(request.query)
        if isinstance(answer, Generator):
            partial_answers, answer = answer, None
            for answer in partial_answers:
                yield WorkerResponse(request.id, answer, partial=True)
        yield WorkerResponse(request.id, answer)
    except Exception as error:
        user_error = convert_error(error)
        yield WorkerResponse(request.id, error=(user_error.title, user_error.message))


@lru_cache(MODEL_CACHE_SIZE)
def _load_predictor(
    workspace: Workspace, kind: str, run_name: str | None, version: Hashable
) -> Callable[[Any], Any]:
    """`version` is only a cache key: it changes with the run's best checkpoint and status."""
    run = None if run_name is None else open_run(workspace.project, run_name, kind)
    create_predictor: PredictorFactory[Workspace, Run]
    create_predictor = get_run_kind(kind).load_predictor_factory()
    return create_predictor(workspace, run)


def _read_requests(requests: SimpleQueue[bytes]) -> None:
    for line in sys.stdin.buffer:
        requests.put(line)
    os._exit(0)  # the client has closed stdin, so exit even while a model is loading


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(5)  # the model uses every core, and the TUI must stay responsive
    serve_requests(Workspace.open(sys.argv[1]))
