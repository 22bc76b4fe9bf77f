"""Train a grid of runs over α, objectives and seeds. The project's runs are the only state."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from chainkit.errors import ChainkitError, UsageError
from chainkit.project.database import Project
from chainkit.runs import lifecycle
from chainkit.runs.events import RunStatus, StepCompleted
from chainkit.runs.run import Run, find_unused_name, list_runs
from chainkit.tasks.sworme.config import KIND, Objective, Preset, SwormeConfig, SwormeRunOptions
from chainkit.tasks.sworme.data import create_run
from chainkit.workspace import Workspace

DEFAULT_ALPHAS = (0.0, 0.2, 0.4, 0.6, 0.8)
DEFAULT_SEED_COUNT = 3
POLL_SECONDS = 0.25


class SweepSetup(NamedTuple):
    """The dataset and hyperparameters that runs must share to be comparable."""

    dataset: str
    dataset_checksum: str
    preset: Preset
    hyperparameters: SwormeConfig


class GridCell(NamedTuple):
    """One combination of seed, α and objective. Its string form is its run's default name."""

    seed: int
    alpha: float
    objective: Objective

    def __str__(self) -> str:
        return f"{self.objective}-a{self.alpha:g}-s{self.seed}"

    @property
    def canonical_cell(self) -> "GridCell":
        """The cell whose run gives this cell's result. At α = 0, chaining is equal to MLM."""
        has_no_chaining_data = self.objective.is_chaining and not self.alpha
        return self._replace(objective=Objective.MLM) if has_no_chaining_data else self

    @property
    def pretraining_cell(self) -> "GridCell":
        """The cell that identifies this cell's pretraining: the MLM cell, for chaining."""
        return self._replace(objective=Objective.MLM) if self.objective.is_chaining else self


class SweepGrid(NamedTuple):
    """The Cartesian product of `alphas`, `objectives` and `seeds`."""

    alphas: Sequence[float]
    objectives: Sequence[Objective]
    seeds: Sequence[int]

    @property
    def cells(self) -> list[GridCell]:
        """All cells, ordered by seed first, so that an interrupted sweep has complete curves."""
        return [
            GridCell(seed, alpha, objective)
            for seed in self.seeds
            for alpha in self.alphas
            for objective in self.objectives
        ]

    @property
    def canonical_cells(self) -> list[GridCell]:
        """The distinct cells that need a run."""
        return list(dict.fromkeys(cell.canonical_cell for cell in self.cells))


def find_existing_runs(project: Project) -> dict[SweepSetup, dict[GridCell, Run]]:
    """Return the SWORME runs of `project` by setup and canonical cell, newest setup first.

    If a cell has several runs, the oldest finished one is used, because selecting by score would be
    tuning on the test set.
    """
    runs_by_setup: dict[SweepSetup, dict[GridCell, Run]] = {}
    for run in list_runs(project, KIND):
        with suppress(ChainkitError):
            options = run.load_options(SwormeRunOptions)
            runs = runs_by_setup.setdefault(
                SweepSetup(
                    options.dataset,
                    options.dataset_checksum,
                    options.preset,
                    options.hyperparameters,
                ),
                {},
            )
            cell = GridCell(run.config.seed, options.alpha, options.objective).canonical_cell
            if cell not in runs or is_finished(run):
                runs[cell] = run
    return runs_by_setup


def is_finished(run: Run | None) -> bool:
    """Return whether `run` exists and has the status `FINISHED`."""
    return run is not None and run.get_status() is RunStatus.FINISHED


def find_latest_finished_runs(
    project: Project, dataset: str | None, preset: Preset | None, overrides: Mapping[str, object]
) -> tuple[SweepSetup, dict[GridCell, Run]]:
    """Return the newest setup with finished runs that matches the filters, and those runs.

    `dataset` and `preset` match any setup if they are None. Each setting in `overrides` must equal
    the setup's. Raises `UsageError` if no setup matches.
    """
    for setup, runs in find_existing_runs(project).items():
        if (
            (dataset is None or Path(dataset).name.casefold() == setup.dataset.casefold())
            and preset in (None, setup.preset)
            and setup.hyperparameters.apply_overrides(overrides) == setup.hyperparameters
            and (finished_runs := {cell: run for cell, run in runs.items() if is_finished(run)})
        ):
            return setup, finished_runs
    raise UsageError(
        "There is no finished run to plot",
        "No finished SWORME run matches. Run `chainkit sworme sweep` without --draw-only first.",
    )


class SweepRunner:
    """Trains each cell that has no finished run, in a separate process.

    Args:
        workspace: The workspace whose project stores the runs.
        setup: The dataset identity and hyperparameters of all runs.
        dataset: The dataset's name or directory, as `open_dataset` accepts it.
        log_message: Called with one line for each change in a run's status.
    """

    def __init__(
        self,
        workspace: Workspace,
        setup: SweepSetup,
        dataset: str,
        log_message: Callable[[str], None],
    ) -> None:
        self.workspace = workspace
        self.setup = setup
        self.dataset = dataset
        self.log_message = log_message
        self.runs = find_existing_runs(workspace.project).get(setup, {})
        self.errors: dict[GridCell, ChainkitError] = {}
        self._running: dict[GridCell, Run] = {}
        self._started: list[Run] = []

    def list_unfinished_cells(self, cells: Iterable[GridCell]) -> list[GridCell]:
        """Return those of `cells` that have no finished run."""
        return [cell for cell in cells if not is_finished(self.runs.get(cell))]

    def train_cells(self, cells: Sequence[GridCell], max_jobs: int) -> None:
        """Train the unfinished `cells`, with up to `max_jobs` runs at a time.

        A failure is recorded in `errors` and does not stop the other runs. On an interrupt, the
        runs that this sweep started save a checkpoint and stop.
        """
        pending = self.list_unfinished_cells(cells)
        total = len(pending)
        pretrained = {cell.pretraining_cell for cell, run in self.runs.items() if is_finished(run)}
        try:
            while pending or self._running:
                pretrained.update(cell.pretraining_cell for cell in self._collect_finished_cells())
                # The paper's objectives share a pretrained checkpoint, so only one run trains it.
                pretraining_in_progress = {
                    cell.pretraining_cell for cell in self._running
                } - pretrained
                ready = (
                    cell for cell in pending if cell.pretraining_cell not in pretraining_in_progress
                )
                if len(self._running) < max_jobs and (cell := next(ready, None)):
                    pending.remove(cell)
                    self._start_cell(cell)
                elif self._running:
                    time.sleep(POLL_SECONDS)
                completed = (
                    total
                    - len(pending)
                    - sum(map(_estimate_remaining_fraction, self._running.values()))
                )
                self.workspace.progress("Training", round(1000 * completed), 1000 * total)
        finally:
            self._stop_started_runs()

    def _start_cell(self, cell: GridCell) -> None:
        try:
            run = self.runs[cell] = self.runs.get(cell) or self._create_run(cell)
            if not (status := run.get_status()).is_alive and status is not RunStatus.FINISHED:
                self._started.append(run)
                lifecycle.start_detached_run(run)
                self.log_message(
                    f"{'Started' if status is RunStatus.WAITING else 'Resumed'} {run.name}"
                )
            self._running[cell] = run
        except ChainkitError as error:
            self._record_failure(cell, error)

    def _create_run(self, cell: GridCell) -> Run:
        project, (_, _, preset, hyperparameters) = self.workspace.project, self.setup
        is_name_used = any(run.name.casefold() == str(cell) for run in list_runs(project))
        name = find_unused_name(project, str(cell)) if is_name_used else str(cell)
        settings = hyperparameters.to_settings()
        seed, alpha, objective = cell
        run = create_run(
            self.workspace, self.dataset, objective, preset, alpha, seed, name, settings
        )
        if run.load_options(SwormeRunOptions).dataset_checksum != self.setup.dataset_checksum:
            raise ChainkitError(
                f"The dataset “{self.setup.dataset}” was rebuilt during the sweep",
                "Runs on the two versions are not comparable. The next sweep uses the new version.",
            )
        return run

    def _collect_finished_cells(self) -> list[GridCell]:
        """Return the cells that finished since the previous poll, and record any failures."""
        finished_cells = []
        for cell, run in list(self._running.items()):
            if (status := run.get_status()).is_alive:
                continue
            del self._running[cell]
            if status is RunStatus.FINISHED:
                self.log_message(f"Finished {run.name}")
                finished_cells.append(cell)
            else:
                stopped_error = ChainkitError(f"The run is {status}", "The next sweep resumes it.")
                self._record_failure(cell, run.get_error(status) or stopped_error)
        return finished_cells

    def _record_failure(self, cell: GridCell, error: ChainkitError) -> None:
        self.errors[cell] = error
        self.log_message(f"Skipped {cell}. {error.title}. {error.message}")

    def _stop_started_runs(self) -> None:
        active_runs = [run for run in self._started if run.get_status().is_alive]
        for run in active_runs:
            self.log_message(f"Stopping {run.name}")
            with suppress(ChainkitError):  # the run may have ended since the status check
                lifecycle.request_stop(run)
        while any(run.get_status().is_alive for run in active_runs):
            time.sleep(POLL_SECONDS)


def _estimate_remaining_fraction(run: Run) -> float:
    step = run.history.activity
    if not isinstance(step, StepCompleted) or not step.seconds_left:
        return 0.0 if run.history.steps else 1.0
    return step.seconds_left / (step.seconds_left + run.history.elapsed_seconds)
