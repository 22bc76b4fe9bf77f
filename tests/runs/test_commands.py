import json
import os
import signal
import subprocess
import sys

import pytest

from chainkit.errors import ChainkitError
from chainkit.runs import failures
from chainkit.runs.events import RunStatus
from chainkit.runs.lifecycle import execute_run, start_detached_run
from tests.runs.support import make_run, needs_models, wait_until

pytestmark = needs_models


def test_runs_commands_detach_stop_resume_and_watch_a_killed_run(project, run_chainkit):
    run = make_run(project)

    def get_listed_run():
        (report,) = json.loads(run_chainkit("runs", "list", "--json").stdout)
        assert (report["name"], report["kind"]) == ("first", "counter")
        return report

    assert "runs watch first" in run_chainkit("runs", "resume", "first", "--detach").stdout
    report = get_listed_run()
    assert report["status"] == "running"
    assert os.getsid(report["pid"]) == report["pid"], "the run must have its own session"
    assert "already running" in run_chainkit("runs", "resume", "first", status=1).stderr
    assert "is stopped" in run_chainkit("runs", "stop", "first").stdout
    assert "not running" in run_chainkit("runs", "stop", "first", status=1).stderr

    start_detached_run(run)
    os.kill(run.history.started.pid, signal.SIGKILL)
    wait_until(lambda: run.get_status() is RunStatus.DEAD)
    with run.history.path.open("ab") as events:
        events.write(b'{"event":"stepp')
    assert get_listed_run()["status"] == "dead"

    (run.directory / "finish").touch()
    assert "finished. ulas 0.500" in run_chainkit("runs", "resume", "first").stdout
    assert run.get_status() is RunStatus.FINISHED
    assert [step.step for step in run.history.steps] == [1, 2, 3]
    watch_output = run_chainkit("runs", "watch").stdout
    assert "epoch 3: ulas 0.300" in watch_output
    assert "dev scores" in watch_output
    with pytest.raises(ChainkitError, match="nothing to resume"):
        start_detached_run(run)


def test_runs_resume_stops_on_sigint(project):
    run = make_run(project)
    command = [sys.executable, "-m", "chainkit", "runs", "resume", "first", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        wait_until(lambda: run.get_status().is_alive)
        process.send_signal(signal.SIGINT)
        assert json.loads(process.communicate()[0])["status"] == "stopped"
    assert process.returncode == 1


@pytest.mark.parametrize(
    ("failure", "expected_hint"),
    [("memory", "smaller model"), ("model", "hf download no/such-model"), ("bug", "KeyError")],
)
def test_failed_run_reports_hint_when_detached_and_in_foreground(
    project, run_chainkit, failure, expected_hint
):
    run = make_run(project, failure=failure)
    start_detached_run(run)
    wait_until(lambda: not run.get_status().is_alive)
    assert expected_hint in run.get_error(RunStatus.FAILED).message
    assert expected_hint in run_chainkit("runs", "resume", "first", status=1).stderr


def test_execute_run_reports_missing_models_extra(project, monkeypatch):
    monkeypatch.setattr(failures, "find_spec", lambda package: None)
    run = make_run(project)
    execute_run(run)
    assert "pip install '.[models]'" in run.get_error(run.get_status()).message


def test_execute_run_fails_on_modified_data(project):
    run = make_run(project)
    (run.directory / "data" / "words.txt").write_text("other")
    execute_run(run)
    assert "has changed" in run.get_error(run.get_status()).title


def test_runs_commands_handle_project_without_runs(project, run_chainkit):
    assert json.loads(run_chainkit("runs", "list", "--json").stdout) == []
    assert "parser train" in run_chainkit("runs", "watch", "gone", status=2).stderr
