import os
import subprocess
import sys

import pytest

pytest.importorskip("torch", reason="needs the models extra")

import torch
from safetensors.torch import load_file

from chainkit.errors import UsageError
from chainkit.runs.events import RunStatus
from chainkit.runs.lifecycle import execute_run, start_detached_run
from chainkit.workspace import Workspace
from tests.runs.support import add_test_jobs, make_run


@pytest.fixture
def project(monkeypatch):
    add_test_jobs(monkeypatch)
    return Workspace.open().project


def run_torchrun(*arguments, **environment):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    return subprocess.run(
        [*launcher, "--local-addr=127.0.0.1", "-m", "chainkit", *arguments],
        capture_output=True,
        text=True,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""} | environment,
        timeout=300,
    )


def test_two_process_run_matches_single_process_after_stop_and_resume(project):
    single, parallel = make_run(project, "one", "sharded"), make_run(project, "two", "sharded")
    execute_run(single)

    stopped = run_torchrun("runs", "resume", "two", DIVIDED_STOP_AT="11")
    assert parallel.get_status() is RunStatus.STOPPED, stopped.stderr
    resumed = run_torchrun("runs", "resume", "two")
    assert resumed.returncode == 0, resumed.stderr

    assert resumed.stdout.count("is finished") == 1
    assert (
        sum(
            "from step 11 of 24 steps on cpu, in 2 processes" in line
            for line in parallel.read_log_tail()
        )
        == 1
    )
    assert single.get_status() is parallel.get_status() is RunStatus.FINISHED
    losses = [[step.loss for step in run.history.steps] for run in (single, parallel)]
    assert losses[1] == pytest.approx(losses[0], abs=1e-5)
    weights = [load_file(run.get_checkpoint_path("train", "best")) for run in (single, parallel)]
    torch.testing.assert_close(weights[1], weights[0])


def test_distributed_launch_rejects_parser_runs_and_detach(project, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(UsageError, match="Training a parser requires a single process"):
        make_run(project, kind="parser")
    with pytest.raises(UsageError, match="background requires a single process"):
        start_detached_run(make_run(project, kind="sharded"))


def test_get_device_does_not_import_accelerate_in_single_process():
    code = (
        "import sys; from chainkit.training import distributed as d; d.get_device();"
        "print(d.get_rank(), d.get_world_size(), 'accelerate' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout.split() == ["0", "1", "False"], result.stderr
