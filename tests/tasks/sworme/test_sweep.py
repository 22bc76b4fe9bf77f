"""Tests of sweeps with fake training processes. test_evaluation_commands.py runs a real sweep."""

import csv
import json
import math

import pytest

from chainkit.errors import ChainkitError
from chainkit.runs.events import RunEnded, RunStarted, RunStatus
from chainkit.tasks.sworme.config import PRESET_CONFIGS, Objective, Preset
from chainkit.tasks.sworme.sweep import grid as grid_module
from chainkit.tasks.sworme.sweep.export import export_results
from chainkit.tasks.sworme.sweep.grid import (
    DEFAULT_ALPHAS,
    GridCell,
    SweepGrid,
    SweepRunner,
    SweepSetup,
    find_existing_runs,
)
from chainkit.tasks.sworme.sweep.results import ScatterPoint, SweepResults, compute_correlation
from chainkit.workspace import Workspace
from tests.tasks.sworme.synthetic_data import (
    append_events,
    create_corpus,
    create_empty_run,
    mark_finished,
)

SETUP = SweepSetup("synthetic", "abc", Preset.TINY, PRESET_CONFIGS[Preset.TINY])
CONTRASTIVE, MLM, ANALOGICAL, ASSOCIATIVE, FULL = Objective


class FakeRunProcesses:
    """Replaces process creation and `time.sleep`. Each poll of the sweep ends its oldest run."""

    def __init__(self, monkeypatch):
        self.workspace = Workspace.open()
        self.active_runs = []
        self.concurrent_names = []
        self.failing_names = set()
        self.should_interrupt = False
        monkeypatch.setattr(grid_module.lifecycle, "start_detached_run", self.start_run)
        monkeypatch.setattr(grid_module.time, "sleep", self.end_oldest_run)
        monkeypatch.setattr(grid_module, "create_run", self.create_run)

    def create_run(self, workspace, dataset, objective, preset, alpha, seed, name, settings):
        return create_empty_run(
            workspace.project, GridCell(seed, alpha, objective), name, **settings
        )

    def start_run(self, run):
        append_events(run, RunStarted(1, "here"))
        run.holds_lock = True
        self.active_runs.append(run)
        self.concurrent_names.append([run.name for run in self.active_runs])

    def end_oldest_run(self, seconds):
        if self.should_interrupt:
            self.should_interrupt = False
            raise KeyboardInterrupt
        run = self.active_runs.pop(0)
        run.holds_lock = False
        if run.stop_requested:
            run.stop_file.unlink()
            append_events(run, RunEnded(RunStatus.STOPPED))
        elif run.name in self.failing_names:
            append_events(run, RunEnded(RunStatus.FAILED, "Out of memory", "Use less."))
        else:
            mark_finished(run)

    def run_sweep(self, grid, jobs=1):
        self.concurrent_names.clear()
        sweep = SweepRunner(self.workspace, SETUP, "synthetic", lambda line: None)
        sweep.train_cells(grid.canonical_cells, jobs)
        return sweep

    @property
    def started_names(self):
        return [names[-1] for names in self.concurrent_names]


@pytest.fixture
def processes(monkeypatch):
    return FakeRunProcesses(monkeypatch)


def test_train_cells_rejects_rebuilt_dataset(processes):
    old_setup = SETUP._replace(dataset_checksum="older")
    sweep = SweepRunner(processes.workspace, old_setup, "synthetic", lambda line: None)
    cell = GridCell(0, 0, MLM)
    sweep.train_cells([cell], 1)
    assert "rebuilt" in sweep.errors[cell].title
    assert not sweep.runs and not processes.started_names


def test_canonical_cells_merge_paper_objectives_at_alpha_0():
    cells = SweepGrid(DEFAULT_ALPHAS, list(Objective), range(3)).canonical_cells
    assert len(cells) == 66
    assert {cell.objective for cell in cells if not cell.alpha} == {CONTRASTIVE, MLM}


def test_train_cells_skips_only_runs_with_same_setup(processes):
    project = processes.workspace.project
    mark_finished(create_empty_run(project, GridCell(0, 0.2, MLM), "manual"))
    mark_finished(create_empty_run(project, GridCell(0, 0.0, FULL), "equivalent-to-mlm"))
    mark_finished(create_empty_run(project, GridCell(0, 0.4, MLM), "mlm-a0.4-s0", layers=3))
    mark_finished(create_empty_run(project, GridCell(0, 0.6, MLM), "older-data", checksum="xyz"))
    grid = SweepGrid([0.0, 0.2, 0.4, 0.6], [MLM], [0])
    processes.run_sweep(grid)
    assert processes.started_names == ["mlm-a0.4-s0-1", "mlm-a0.6-s0"]
    processes.run_sweep(grid)
    assert processes.started_names == []


def test_train_cells_runs_jobs_concurrently_and_pretrains_once(processes):
    processes.run_sweep(SweepGrid([0.2, 0.4], [ANALOGICAL, ASSOCIATIVE, FULL], [0]), jobs=3)
    assert len(processes.started_names) == 6
    assert max(map(len, processes.concurrent_names)) == 3
    for names in processes.concurrent_names:
        for alpha in ("a0.2", "a0.4"):
            assert (
                f"analogical-{alpha}-s0" not in names or sum(alpha in name for name in names) == 1
            )


def test_train_cells_continues_after_failure_and_retries_later(processes):
    grid, processes.failing_names = SweepGrid([0.2], [MLM, FULL], [0]), {"mlm-a0.2-s0"}
    assert [error.title for error in processes.run_sweep(grid, jobs=2).errors.values()] == [
        "Out of memory"
    ]
    assert processes.started_names == ["mlm-a0.2-s0", "full-a0.2-s0"]
    processes.failing_names = set()
    assert not processes.run_sweep(grid).errors
    assert processes.started_names == ["mlm-a0.2-s0"]


def test_train_cells_stops_runs_on_interrupt_and_resumes_later(processes):
    grid, processes.should_interrupt = SweepGrid([0.2], [MLM], range(3)), True
    with pytest.raises(KeyboardInterrupt):
        processes.run_sweep(grid, jobs=2)
    runs = find_existing_runs(processes.workspace.project)[SETUP]
    assert [run.get_status() for run in runs.values()] == [RunStatus.STOPPED] * 2
    processes.run_sweep(grid)
    assert processes.started_names == [f"mlm-a0.2-s{seed}" for seed in range(3)]


HIT_PREDICATES = {
    MLM: lambda trial, seed: seed == 1 and trial.target.alternation == "anm-hum",
    ASSOCIATIVE: lambda trial, seed: trial.target.word_id in (0, 4),
    ANALOGICAL: lambda trial, seed: trial.target.word_id in (0, 1, 12, 13, 14),
}


@pytest.fixture
def sweep_results(synthetic_workspace):
    corpus = create_corpus([4] * 4, format_word=lambda number: f"=50% & [b]é\x1b{number}")
    grid = SweepGrid([0.0, 0.4], list(HIT_PREDICATES), [0, 1])
    for cell in grid.canonical_cells:
        run = create_empty_run(synthetic_workspace.project, cell, str(cell))
        mark_finished(
            run, lambda trial, cell=cell: HIT_PREDICATES[cell.objective](trial, cell.seed), corpus
        )
    return SweepResults(grid.cells, find_existing_runs(synthetic_workspace.project)[SETUP])


def test_sweep_results_match_manual_calculation(sweep_results):
    points = {
        (point.objective, point.alpha): (point.precision, point.precision_sd)
        for point in sweep_results.curve_points
    }
    assert points[ANALOGICAL, 0] == points[MLM, 0] == pytest.approx((1 / 8, math.sqrt(2) / 8))
    assert points[ANALOGICAL, 0.4] == (5 / 16, 0)
    assert [
        (gain.alternation, gain.associative, gain.analogical) for gain in sweep_results.top_gains
    ] == [
        ("art-lfr", 0, 0.75),
        ("anm-fod", 0.25, 0.5),
    ]
    assert sweep_results.top_gains[1].example.endswith("\x1b1")
    assert sweep_results.panels == {}


def test_compute_correlation_returns_coefficient_and_p_value():
    def correlate_precisions(*precisions):
        return compute_correlation(
            [
                ScatterPoint(MLM, 0, "", similarity, precision)
                for similarity, precision in enumerate(precisions)
            ]
        )

    assert correlate_precisions(1, 3, 2) == pytest.approx((0.5, 1), abs=0.01)
    assert correlate_precisions(4, 3, 2, 1) == pytest.approx((-1, 2 / 24), abs=0.01)
    assert correlate_precisions(0.1, 0.1, 0.1) == correlate_precisions(1, 2) == (None, None)


def test_export_results_escapes_latex_and_csv_formulas(sweep_results, tmp_path):
    export_results(sweep_results, tmp_path, with_figures=False)
    assert r"\emph{=50\% \& [b]é␛12}" in (tmp_path / "table2.tex").read_text("utf-8")
    with (tmp_path / "table2.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["example"].startswith("'=50%")


def test_sweep_draw_only_uses_finished_runs(sweep_results, synthetic_workspace, run_chainkit):
    pytest.importorskip("matplotlib", reason="needs the models extra")
    create_empty_run(synthetic_workspace.project, GridCell(0, 0.8, MLM), "unfinished")
    output = run_chainkit("sworme", "sweep", "--draw-only", "--seeds", 3).stdout
    assert "8 runs of tiny, from scratch on synthetic. Not finished: mlm-a0-s2" in output
    assert "12.5 ±17.7" in output and "[b]é␛" in output and "\x1b" not in output
    directory = synthetic_workspace.project.directory / "sweeps" / "synthetic-tiny"
    assert (directory / "figure4.pdf").read_bytes().startswith(b"%PDF")
    assert (directory / "table2.tex").exists()

    result = run_chainkit(
        "sworme", "sweep", "--draw-only", "--objective", "MLM", "--seeds", 1, "--json"
    )
    report = json.loads(result.stdout)
    assert (report["precision"], report["trials"]["mlm"]["0.4"]) == (
        {"mlm": {"0": 0, "0.4": 0}},
        64,
    )
    assert report["correlations"][0]["pearson"] is None
    assert not (directory / "table2.tex").exists()


def test_sweep_results_names_run_with_missing_trials(sweep_results, synthetic_workspace):
    (synthetic_workspace.project.directory / "runs/mlm-a0-s1/trials/test.json").unlink()
    with pytest.raises(ChainkitError, match="mlm-a0-s1"):
        SweepResults(
            [GridCell(1, 0.0, FULL)], find_existing_runs(synthetic_workspace.project)[SETUP]
        )
