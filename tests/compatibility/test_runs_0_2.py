"""The runs that earlier versions wrote still list, score, predict and resume."""

import shutil

import pytest

pytest.importorskip("torch", reason="needs the models extra")

from chainkit.runs.run import open_run
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.modeling.evaluator import evaluate_run
from chainkit.tasks.sworme.trials import read_ranking
from chainkit.workspace import Workspace
from tests.support import SAMPLES_DIRECTORY


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES_DIRECTORY / "project-0.1" / "spanish", tmp_path / "old")
    shutil.copytree(SAMPLES_DIRECTORY / "runs-0.2" / "runs", tmp_path / "old" / "runs")
    shutil.copytree(SAMPLES_DIRECTORY / "runs-0.2" / "encoder", tmp_path / "encoder")
    monkeypatch.setenv("CHAINKIT_PROJECT", str(tmp_path / "old"))
    monkeypatch.chdir(tmp_path)
    return Workspace.open(tmp_path / "old")


def test_runs_list_shows_stored_runs(cli):
    assert [(r["name"], r["kind"], r["status"]) for r in cli("runs", "list", "--json")] == [
        ("ours", "sworme", "finished"),
        ("stopped", "sworme", "stopped"),
        ("finished", "sworme", "finished"),
        ("parser", "parser", "finished"),
    ]


@pytest.mark.parametrize(("name", "mrr"), [("finished", 0.1458), ("ours", 0.7141)])
def test_sworme_eval_reproduces_stored_distances(workspace, cli, name, mrr):
    report = cli("sworme", "eval", name, "--json")
    assert (report["trials"], report["mrr"]) == (32, pytest.approx(mrr, abs=1e-4))
    run = open_run(workspace.project, name)
    recomputed = evaluate_run(run, Role.TEST, trials_per_token=None, nearest_negatives=False)
    for actual, expected in zip(recomputed, read_ranking(run, Role.TEST).trials, strict=True):
        assert actual.usage == expected.usage
        assert dict(zip(actual.candidates, actual.distances, strict=True)) == pytest.approx(
            dict(zip(expected.candidates, expected.distances, strict=True)), abs=1e-3
        )


def test_stopped_run_evaluates_and_resumes_from_checkpoint(cli):
    assert "best checkpoint so far" in cli("sworme", "eval", "stopped")
    output = cli("runs", "resume", "stopped")
    assert "from step 5 of 8" in output and "mlm" not in output
    assert cli("sworme", "eval", "stopped", "--json")["trials"] == 32


def test_parser_predict_reproduces_stored_parses(workspace, cli):
    report = cli("parser", "eval", "parser", "--json")
    assert (report["los"], report["uuas"], report["ulas"]) == (0.25, 0.25, 0.25)
    saved = list(workspace.open_source("run:parser"))
    assert len(saved) == 12
    cli("parser", "predict", "--all", "--run", "parser", "-o", "new.json")
    recomputed = workspace.open_source_or_file("new.json")
    assert {word.form: list_attachments(word) for word in recomputed} == {
        w.form: list_attachments(w) for w in saved
    }


def list_attachments(word):
    return [(sense.id, sense.label, sense.parent) for sense in word.senses]
