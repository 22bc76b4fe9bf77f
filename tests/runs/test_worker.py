import asyncio
import os

import pytest

from chainkit.errors import ChainkitError
from chainkit.runs.worker_client import WorkerClient
from tests.runs.support import make_run, needs_models, wait_until

pytestmark = needs_models


@pytest.fixture
def messages():
    return []


@pytest.fixture
def worker(project, messages):
    worker = WorkerClient(project.directory, messages.append)
    yield worker
    worker.close()


def request_result(worker, query, run=None):
    return worker.submit_request("counter", run, query, dict).result(120)


def test_worker_serves_requests_until_stdin_closes(worker):
    request_result(worker, "neck")
    with pytest.raises(ChainkitError, match="was rejected"):
        request_result(worker, "reject")
    assert request_result(worker, "leaf")["queries"] == ["neck", "leaf"]
    process = worker.process
    process.stdin.close()
    assert process.wait(120) == 0


def test_submit_request_cancels_pending_requests(worker, tmp_path):
    slow = worker.submit_request("counter", None, f"wait {tmp_path}/go", dict)
    wait_until((tmp_path / "go.started").exists)
    skipped = worker.submit_request("counter", None, "skipped", dict)
    last = worker.submit_request("counter", None, "last", dict)
    (tmp_path / "go").touch()
    assert last.result(120)["queries"][1:] == ["last"]
    assert slow.cancelled()
    assert skipped.cancelled()


def test_client_restarts_killed_worker_and_retries_once(worker, messages, tmp_path):
    future = worker.submit_request("counter", None, f"wait {tmp_path}/go", dict)
    wait_until((tmp_path / "go.started").exists)
    worker.process.kill()
    wait_until(lambda: messages)
    (tmp_path / "go").touch()
    assert len(future.result(120)["queries"]) == 1
    assert "restarted" in messages[0]
    with pytest.raises(ChainkitError, match="crashed repeatedly"):
        request_result(worker, "crash")
    assert request_result(worker, "neck")["queries"] == ["neck"]


async def test_stream_results_ends_on_newer_request(worker):
    endless = worker.stream_results("counter", None, 10**9, dict)
    assert (await anext(endless))["count"] < (await anext(endless))["count"]
    counts = [part["count"] async for part in worker.stream_results("counter", None, 20, dict)]
    assert counts == sorted(counts) and counts[0] < counts[-1] == 20
    assert [part async for part in endless] == []


async def test_stream_results_cancels_request_when_closed(worker):
    endless = worker.stream_results("counter", None, 10**9, dict)
    await anext(endless)
    await endless.aclose()
    process, responses = worker.process, []
    worker._handle_response = responses.append
    while True:  # until responses stop, which requires cancellation
        previous_count = len(responses)
        await asyncio.sleep(0.3)
        if len(responses) == previous_count:
            break
        assert len(responses) < 200
    assert process.poll() is None


async def test_stream_results_continues_after_worker_restart(worker, messages):
    stream = worker.stream_results("counter", None, 60, dict)
    await anext(stream)
    worker.process.kill()
    assert [part async for part in stream][-1] == {"count": 60}
    assert "restarted" in messages[0]


def test_worker_reloads_model_when_best_checkpoint_changes(worker, project):
    best = make_run(project).get_checkpoint_path("train", "best")
    best.parent.mkdir()
    best.touch()
    load_time = request_result(worker, "neck", "first")["load_time"]
    assert request_result(worker, "leaf", "first")["load_time"] == load_time
    os.utime(best, (0, best.stat().st_mtime + 1))
    assert request_result(worker, "leaf", "first")["load_time"] != load_time
