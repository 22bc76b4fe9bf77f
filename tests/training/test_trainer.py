import errno
import os
import shutil
import signal
from itertools import count

import pytest

pytest.importorskip("torch", reason="needs the models extra")

import torch
from safetensors.torch import load_file, save_file

from chainkit.errors import ChainkitError
from chainkit.runs.events import EvaluationCompleted, RunStatus
from chainkit.runs.failures import convert_error
from chainkit.runs.lifecycle import execute_run
from chainkit.runs.run import Run
from chainkit.training import checkpoints, trainer
from chainkit.training.checkpoints import load_weights
from chainkit.training.optimization import (
    LearningRateSchedule,
)
from chainkit.workspace import Workspace
from tests.runs.jobs.toy.modeling.train import RegressionTask
from tests.runs.support import add_test_jobs, make_run


@pytest.fixture
def project(monkeypatch):
    add_test_jobs(monkeypatch)
    monkeypatch.setattr(trainer, "CHECKPOINT_INTERVAL_SECONDS", 60)
    return Workspace.open().project


def snapshot_run(run):
    assert run.get_status() is RunStatus.FINISHED, run.read_log_tail()
    history = run.history
    return (
        {path.name: path.read_bytes() for path in (run.directory / "checkpoints").iterdir()},
        [(s.stage, s.step, s.loss) for s in history.steps],
        [(e.stage, e.step, e.scores, e.best) for e in history.evaluations],
        history.result.scores,
    )


def test_resume_is_bit_exact_after_stop_and_kill(project, run_chainkit, monkeypatch):
    reference, interrupted = (
        make_run(project, "reference", "toy"),
        make_run(project, "interrupted", "toy"),
    )
    execute_run(reference)

    with monkeypatch.context() as patch:
        patch.setenv("TOY_STOP_AT", "21")
        assert execute_run(interrupted).status is RunStatus.STOPPED
    run_chainkit("runs", "resume", "interrupted", status=-signal.SIGKILL, TOY_KILL_AT="38")
    assert interrupted.get_status() is RunStatus.DEAD
    assert interrupted.history.current_stage.stage == "two"
    assert interrupted.history.steps[-1].step > interrupted.history.evaluations[-1].step
    execute_run(interrupted)

    assert snapshot_run(interrupted) == snapshot_run(reference)
    assert any("one: from step 21" in line for line in interrupted.read_log_tail())
    assert any("two: from step 16" in line for line in interrupted.read_log_tail())
    other = make_run(project, "other", "toy", seed=1)
    execute_run(other)
    assert snapshot_run(other)[-1] != snapshot_run(reference)[-1]


def run_fit(run, task, **options):
    events, loop = [], trainer.fit(run, task, **options)
    while True:
        try:
            events.append(next(loop))
        except StopIteration as end:
            return end.value, events


def test_fit_reduces_learning_rate_then_stops_early_and_returns_best_model(project):
    scores, weights, learning_rates, optimizers = iter([1, 3, 2, 3, 1, 1, 9]), [], [], []

    def create_optimizer(model):
        optimizers.append(torch.optim.SGD(model.parameters(), lr=0.01))
        return optimizers[0]

    def evaluate_model(model):
        assert not model.training
        weights.append(model[0].weight.clone())
        learning_rates.append(optimizers[0].param_groups[0]["lr"])
        return {"ulas": next(scores)}

    task = RegressionTask(monitor="ulas", epochs=9, schedule=LearningRateSchedule())
    task.create_optimizer, task.evaluate_model = create_optimizer, evaluate_model
    best_weights = []
    model, events = run_fit(
        make_run(project),
        task,
        on_best_checkpoint=lambda model: best_weights.append(model[0].weight.clone()),
    )
    torch.testing.assert_close(best_weights, weights[:2], rtol=0, atol=0)
    assert [e.best for e in events if isinstance(e, EvaluationCompleted)] == [True, True] + [
        False
    ] * 4
    assert learning_rates == [0.01] * 4 + [0.001] * 2
    assert torch.equal(model[0].weight, weights[1])


def test_fit_overrides_seed_and_checkpoint_directory(project, tmp_path):
    reference, other = (
        make_run(project, "reference", "toy"),
        make_run(project, "other", "toy", seed=1),
    )
    run_fit(reference, RegressionTask(epochs=1))
    run_fit(
        other, RegressionTask(epochs=1), seed=reference.config.seed, checkpoint_directory=tmp_path
    )
    for name in ("best", "last"):
        expected = reference.get_checkpoint_path("train", name).read_bytes()
        assert (tmp_path / f"{name}.safetensors").read_bytes() == expected
        assert not other.get_checkpoint_path("train", name).exists()


def test_fit_saves_checkpoint_mid_epoch(project):
    trainer.CHECKPOINT_INTERVAL_SECONDS = 0
    run = make_run(project)
    loop = trainer.fit(run, RegressionTask())
    assert next(event for event in loop if event.step == 4)
    assert next(trainer.fit(run, RegressionTask())).step == 3


def test_fit_reports_divergence_and_corrupt_checkpoint(project):
    run = make_run(project)
    diverging = RegressionTask()
    diverging.compute_loss = lambda model, batch: model(batch[0]).sum() * torch.nan
    with pytest.raises(ChainkitError, match="diverged"):
        run_fit(run, diverging)
    run_fit(run, RegressionTask(epochs=1))
    run.get_checkpoint_path("train", "last").write_bytes(b"torn")
    with pytest.raises(ChainkitError, match="damaged"):
        run_fit(run, RegressionTask(epochs=1))


def test_gradient_accumulation_matches_larger_batch(project):
    def train_weights(name, batch_size, accumulation_steps):
        batches = [list(range(start, start + batch_size)) for start in range(0, 64, batch_size)]
        task = RegressionTask(gradient_accumulation_steps=accumulation_steps)
        task.build_model, task.create_batches = lambda: torch.nn.Linear(4, 1), lambda _: batches
        return run_fit(make_run(project, name, "toy"), task)[0].weight

    reference = train_weights("reference", 8, 1)
    assert torch.allclose(train_weights("halves", 4, 2), reference, atol=1e-5)
    assert not torch.allclose(train_weights("small", 4, 1), reference, atol=1e-5)


def test_checkpoint_omits_frozen_weights_and_load_detects_missing_keys(project):
    def build_model():
        return torch.nn.Sequential(
            torch.nn.Linear(4, 8).requires_grad_(False), torch.nn.Linear(8, 1)
        )

    run = make_run(project, kind="toy")
    task = RegressionTask(epochs=1)
    task.build_model = build_model
    model, _ = run_fit(run, task)
    assert load_file(run.get_checkpoint_path("train", "best")).keys() == {"1.weight", "1.bias"}
    assert torch.equal(run_fit(run, task)[0][1].weight, model[1].weight)
    with pytest.raises(ChainkitError, match="another model"):
        load_weights(run.get_checkpoint_path("train", "best"), build_model().requires_grad_(True))


@pytest.mark.parametrize("fault", ["full disk", "kill"])
def test_interrupted_checkpoint_write_preserves_previous_checkpoint(project, monkeypatch, fault):
    reference, interrupted = (
        make_run(project, "reference", "toy"),
        make_run(project, "interrupted", "toy"),
    )
    execute_run(reference)
    resource = pytest.importorskip("resource", reason="needs a limit on the size of files")
    limits, writes = resource.getrlimit(resource.RLIMIT_FSIZE), count(1)

    def write_partially(tensors, path, metadata):
        if ".last." not in path.name or next(writes) != 2:
            return save_file(tensors, path, metadata)
        if fault == "kill":  # a killed process leaves its temporary file
            path.with_name(".tmpAb12Cd").write_bytes(b"as safetensors names it")
            shutil.copytree(interrupted.directory, project.directory / "as-killed")
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
        try:
            return save_file(tensors, path, metadata)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "save_file", write_partially)
        assert os.strerror(errno.EFBIG) in execute_run(interrupted).message
    if fault == "kill":
        shutil.rmtree(interrupted.directory)
        interrupted = Run((project.directory / "as-killed").rename(interrupted.directory))
        assert interrupted.get_status() is RunStatus.DEAD
    execute_run(interrupted)
    assert snapshot_run(interrupted) == snapshot_run(reference)
    assert any("one: from step 16" in line for line in interrupted.read_log_tail())
    assert (
        interrupted.get_checkpoint_path("one", "last").stat().st_mode
        == interrupted.log_file.stat().st_mode
    )


def test_torch_allocation_failure_is_reported_as_out_of_memory():
    with pytest.raises(RuntimeError) as caught:
        torch.empty(1 << 58)
    assert convert_error(caught.value).title == "Out of memory"
