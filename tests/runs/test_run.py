import json

import pytest

from chainkit.errors import ChainkitError, UsageError
from chainkit.runs.events import (
    EvaluationCompleted,
    RunEnded,
    RunStarted,
    RunStatus,
    StageStarted,
    StepCompleted,
)
from chainkit.runs.run import list_runs, open_run
from tests.runs.support import append_events, make_run


def test_create_run_directory_stores_seed_options_versions_and_checksums(project):
    run = make_run(project, seed=7, model="biaffine")
    config = json.loads((run.directory / "config.json").read_text())
    assert (config["format"], config["seed"], config["options"]) == (1, 7, {"model": "biaffine"})
    assert {"python", "chainkit"} <= config["versions"].keys()
    assert len(config["checksums"]["words.txt"]) == 64
    assert run.get_status() is RunStatus.WAITING


@pytest.mark.parametrize(
    "name", ["", ".", "..", "../up", "a/b", "a b", "-x", "a.", "a\n", "x" * 61]
)
def test_create_run_directory_rejects_unsafe_name(project, name):
    with pytest.raises(UsageError, match="is not a valid run name"):
        make_run(project, name)
    assert not list(project.directory.rglob("*"))


def test_create_run_directory_rejects_existing_name_case_insensitively(project):
    make_run(project, "Año_1.b", seed=1)
    with pytest.raises(UsageError, match="already"):
        make_run(project, "año_1.B", seed=2)
    assert open_run(project, "run:AÑO_1.b").config.seed == 1


def test_list_runs_returns_generated_names_newest_first(project):
    make_run(project, None), make_run(project, None)
    assert [run.name for run in list_runs(project)] == ["counter-2", "counter-1"]
    with pytest.raises(UsageError, match="counter-2, counter-1"):
        open_run(project, "other")


def test_read_data_rejects_modified_file(project):
    run = make_run(project)
    assert run.read_data("words.txt") == b"neck leaf"
    (run.directory / "data" / "words.txt").write_text("neck")
    with pytest.raises(ChainkitError, match="has changed"):
        run.read_data("words.txt")


@pytest.mark.parametrize(
    ("config", "cause"),
    [('{"format": 2}', "newer chainkit"), ('{"form', "damaged"), ('{"format": 1}', "damaged")],
)
def test_list_runs_includes_run_with_unreadable_config(project, config, cause):
    (make_run(project, "bad").directory / "config.json").write_text(config)
    make_run(project, "good")
    good, bad = list_runs(project)
    assert (good.kind, bad.kind) == ("counter", None)
    assert cause in str(bad.get_error(bad.get_status()))


def test_get_status_distinguishes_running_from_dead_by_lock(project):
    run = make_run(project)
    append_events(run, RunStarted(0, "here"))
    with run.create_lock(1):
        assert run.get_status() is RunStatus.RUNNING
        run.stop_file.touch()
        assert run.get_status() is RunStatus.STOPPING
    assert run.get_status() is RunStatus.DEAD
    append_events(run, RunEnded(RunStatus.FINISHED))
    assert run.get_status() is RunStatus.FINISHED


def test_get_status_ignores_partial_line_until_complete(project):
    run = make_run(project)
    append_events(run, RunStarted(0, "here"), RunEnded(RunStatus.STOPPED))
    content = run.history.path.read_bytes()
    run.history.path.write_bytes(content[:-9])
    assert run.get_status() is RunStatus.DEAD
    run.history.path.write_bytes(content)
    assert run.get_status() is RunStatus.STOPPED


def test_history_discards_events_after_checkpoint_and_idle_time_on_resume(project):
    run = make_run(project)

    def make_step(stage, number, time):
        return StepCompleted(stage, number, number, 1.0, 1.0, 1.0, time=time)

    append_events(
        run, RunStarted(0, "here", time=100), make_step("one", 3, 101), make_step("two", 1, 102)
    )
    append_events(
        run,
        make_step("two", 2, 103),
        EvaluationCompleted("two", 2, 2, {"ulas": 0.1}, True, time=104),
    )
    append_events(
        run, RunStarted(0, "here", time=900), StageStarted("two", 1, 9, "cpu", "words", time=901)
    )
    append_events(run, make_step("two", 2, 902))
    run.get_status()
    assert [(s.stage, s.step) for s in run.history.steps] == [("one", 3), ("two", 1), ("two", 2)]
    assert run.history.evaluations == []
    assert run.history.elapsed_seconds == 6
