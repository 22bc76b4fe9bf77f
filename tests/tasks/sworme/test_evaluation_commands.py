"""End-to-end tests of `sworme train`, `sworme eval` and `sworme sweep`."""

import shutil

import pytest

from chainkit.runs.run import list_runs, open_run
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.trials import get_ranking_path
from tests.synthetic_wordnet import WORDS, build_synthetic_dataset, make_alternating_sentences

SMALL_MODEL_ARGUMENTS = ("--set", "width=8", "--set", "mlm_epochs = 1", "--set", "mlm-passes=1")


@pytest.fixture
def dataset(synthetic_workspace):
    return build_synthetic_dataset(synthetic_workspace, make_alternating_sentences(WORDS))


def test_eval_command_works_after_dataset_is_deleted(cli, synthetic_workspace, dataset):
    assert "sworme eval a" in cli(
        "sworme", "train", "--objective", "MLM", "--name", "a", *SMALL_MODEL_ARGUMENTS
    )
    shutil.rmtree(dataset.directory)
    saved = cli("sworme", "eval", "--json")
    assert (saved["run"], saved["trials"], saved["words"], saved["per_token"]) == ("a", 32, 8, 2)
    assert saved["references"]["chance"] == pytest.approx(1 / 15)
    assert (saved["warm_start"], saved["by_kind"]) == (False, None)
    assert [(direction["from"], direction["trials"]) for direction in saved["by_direction"]] == [
        ("fod", 16),
        ("anm", 16),
    ]
    get_ranking_path(open_run(synthetic_workspace.project, "a"), Role.TEST).unlink()
    assert cli("sworme", "eval", "A", "--json") == saved

    assert cli("sworme", "eval", "--all", "--json")["trials"] == 48
    validation = cli("sworme", "eval", "--on", "validation", "--per-token", 1, "--json")
    assert validation["mrr"] == pytest.approx(cli("runs", "list", "--json")[0]["scores"]["mrr"])
    output = " ".join(cli("sworme", "eval", "--negatives", "nearest", "--directions").split())
    for expected in ("from scratch on toy", "14 nearest negatives", "anm → fod", "chance 6.7"):
        assert expected in output


def test_sweep_command_trains_only_missing_cells(cli, synthetic_workspace, dataset, tmp_path):
    cli(
        "sworme",
        "train",
        "--objective",
        "mlm",
        "--alpha",
        0,
        "--name",
        "manual",
        *SMALL_MODEL_ARGUMENTS,
    )
    sweep = ("sworme", "sweep", "--objectives", "analogical", "--seeds", 1, *SMALL_MODEL_ARGUMENTS)
    assert "1 of 2 runs to train" in cli(*sweep, "--alphas", "0, .4", "--dry-run")
    output = cli(*sweep, "--alphas", "0,0.4,0.99", "--jobs", 2, "-o", "out", status=1)
    assert "too few test words" in output and "The sweep lacks 1 run" in output
    assert (tmp_path / "out" / "figure3.png").exists()
    assert [run.name for run in list_runs(synthetic_workspace.project)] == [
        "analogical-a0.4-s0",
        "manual",
    ]
    report = cli(*sweep, "--alpha", 0, "--alpha", 0.4, "--json")
    assert report["mrr"]["analogical"]["0"] == cli("sworme", "eval", "manual", "--json")["mrr"]
    assert len(list_runs(synthetic_workspace.project)) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("train", "--set", "layers"), "has no value"),
        (("train", "--alpha", "1"), "α cannot be"),
        (("eval",), "No SWORME run has finished"),
        (("eval", "--all", "--per-token", "3"), "mutually exclusive"),
        (("sweep", "--alphas", "0,2"), "α cannot be 2"),
        (("sweep", "--objectives", "mlm,analog"), "“analog”"),
        (("sweep", "--set", "depth=3"), "“depth”"),
        (("sweep", "--draw-only"), "no finished run to plot"),
        (("sweep", "-o", __file__), "not a directory"),
    ],
)
def test_commands_reject_invalid_arguments(cli, synthetic_workspace, dataset, arguments, cause):
    assert cause in cli("sworme", *arguments, status=2)
    assert list_runs(synthetic_workspace.project) == []
