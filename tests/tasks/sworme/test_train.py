"""Tests of SWORME training: shared pretraining, resumption, distributed runs and settings."""

import shutil

import pytest

pytest.importorskip("torch", reason="needs the models extra")

import torch

from chainkit.errors import ChainkitError
from chainkit.progress import ignore_progress
from chainkit.runs.events import EvaluationCompleted, RunStatus, StepCompleted
from chainkit.runs.lifecycle import execute_run
from chainkit.runs.run import list_runs
from chainkit.tasks.sworme.config import SwormeRunOptions
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.modeling import train
from chainkit.tasks.sworme.modeling.model import load_model
from chainkit.tasks.sworme.trials import read_ranking
from chainkit.workspace import Workspace
from tests.tasks.sworme.synthetic_corpus import (
    create_synthetic_dataset,
    create_test_run,
    train_to_completion,
)
from tests.training.test_distributed import run_torchrun


@pytest.fixture
def workspace():
    workspace = Workspace.open()
    create_synthetic_dataset(workspace)
    return workspace


def list_stages(run):
    return list(dict.fromkeys(step.stage for step in run.history.steps))


def assert_same_weights(first, second):
    torch.testing.assert_close(
        load_model(first).state_dict(), load_model(second).state_dict(), rtol=0, atol=0
    )


def test_pretrained_checkpoint_is_reused_after_source_run_is_deleted(workspace):
    first = train_to_completion(create_test_run(workspace, "mlm"))
    second = train_to_completion(create_test_run(workspace, "analogical"))
    shutil.rmtree(first.directory)
    third = train_to_completion(create_test_run(workspace, "associative", chaining_rate=0.01))
    assert [list_stages(run) for run in (second, third)] == [["analogical"], ["associative"]]
    assert 0 < third.history.evaluations[0].scores["spread"] <= 1
    for change in ({"seed": 1}, {"alpha": 0.4}, {"masking": 0.3}):
        assert list_stages(train_to_completion(create_test_run(workspace, "mlm", **change))) == [
            "mlm"
        ]


def test_pretrain_model_waits_for_lock_and_trains_if_holder_stops(workspace):
    first, second = create_test_run(workspace, "mlm"), create_test_run(workspace, "full")
    pretraining = train.train_model(first, ignore_progress)
    next(event for event in pretraining if isinstance(event, StepCompleted))
    wait_messages = []

    def report_progress(task, completed, total):
        if task.startswith("Waiting"):
            wait_messages.append(task)
            pretraining.close()

    events = list(train.train_model(second, report_progress))
    assert len(wait_messages) == 1
    assert [event.stage for event in events if isinstance(event, EvaluationCompleted)] == [
        "mlm",
        "full",
    ]
    assert "Copied the pretrained checkpoint" in "".join(train_to_completion(first).read_log_tail())


@pytest.mark.parametrize(
    ("objective", "stage"), [("contrastive", "pooling"), ("full", "mlm"), ("full", "full")]
)
def test_resumed_run_matches_uninterrupted_run_without_dataset(workspace, objective, stage):
    uninterrupted, interrupted = (
        create_test_run(workspace, objective, dropout=0.1) for _ in range(2)
    )
    shutil.rmtree(workspace.project.directory / "datasets")

    def request_stop(event):
        if isinstance(event, StepCompleted) and event.stage == stage:
            interrupted.stop_file.touch()

    assert execute_run(interrupted, request_stop).status is RunStatus.STOPPED
    assert "from step" in "".join(train_to_completion(interrupted).read_log_tail())
    next(interrupted.directory.glob("*/pretrained.*"), interrupted.stop_file).unlink(
        missing_ok=True
    )
    assert_same_weights(train_to_completion(uninterrupted), interrupted)
    assert read_ranking(uninterrupted, Role.TEST) == read_ranking(interrupted, Role.TEST)


def test_load_model_succeeds_after_first_epoch(workspace):
    run = create_test_run(workspace, "contrastive", pooling_epochs=2)
    with pytest.raises(ChainkitError, match="no model yet"):
        load_model(run)
    next(
        event
        for event in train.train_model(run, ignore_progress)
        if isinstance(event, EvaluationCompleted)
    )
    assert load_model(run).token_embeddings.weight.isfinite().all()


@pytest.mark.parametrize("objective", ["contrastive", "full"])
def test_distributed_run_matches_single_process_run(workspace, objective):
    single_process = create_test_run(workspace, objective, "one")
    distributed = create_test_run(workspace, objective, "two")
    process = run_torchrun("runs", "resume", "two")
    assert distributed.get_status() is RunStatus.FINISHED, process.stderr + "\n".join(
        distributed.read_log_tail()
    )
    assert sum("Result" in line for line in distributed.read_log_tail()) == 1
    assert "in 2 processes" in "".join(distributed.read_log_tail())
    # Hide this run, so that the other run cannot copy its pretrained checkpoint.
    moved = distributed.directory.rename(distributed.directory.with_name(".two"))
    train_to_completion(single_process)
    moved.rename(distributed.directory)
    losses = [[step.loss for step in run.history.steps] for run in (single_process, distributed)]
    assert losses[1] == pytest.approx(losses[0], abs=1e-3)
    torch.testing.assert_close(
        load_model(distributed).state_dict(),
        load_model(single_process).state_dict(),
        rtol=0,
        atol=2e-3,
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"depth": 3}, "Unknown setting “depth”"),
        ({"width": "wide"}, "Invalid setting width=wide"),
        ({"mlm_rate": "nan"}, "Invalid setting mlm_rate=nan"),
        ({"heads": 5}, "not divisible by heads=5"),
        ({"alpha": 0.99}, "too few test words"),
    ],
)
def test_create_run_rejects_invalid_settings_and_creates_nothing(workspace, settings, cause):
    with pytest.raises(ChainkitError, match=cause):
        create_test_run(workspace, "mlm", **settings)
    assert not list_runs(workspace.project)


def test_setting_names_accept_any_case_and_hyphens(workspace):
    run = create_test_run(workspace, "mlm", **{"MLM-Rate": "3e-4"})
    assert run.load_options(SwormeRunOptions).hyperparameters.mlm_learning_rate == 0.0003
