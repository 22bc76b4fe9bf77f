"""`sworme sweep`: train a grid of runs and plot the results."""

__lazy_modules__ = [
    "chainkit.cli.sworme",
    "chainkit.runs.failures",
    "chainkit.runs.launcher",
    "chainkit.runs.run",
    "chainkit.tasks.sworme.data",
    "chainkit.tasks.sworme.datasets.dataset",
    "chainkit.tasks.sworme.similarity",
    "chainkit.tasks.sworme.sweep.export",
    "chainkit.tasks.sworme.sweep.grid",
    "chainkit.tasks.sworme.sweep.results",
    "chainkit.workspace",
]

import os
import re
import signal
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from chainkit.cli.common import (
    JsonOption,
    ProjectOption,
    create_console,
    open_workspace,
    print_json,
    print_message,
    print_warning,
)
from chainkit.cli.sworme import sweep_reports
from chainkit.cli.sworme.training import DatasetOption, OverridesOption, parse_overrides
from chainkit.errors import ChainkitError, UsageError
from chainkit.runs.failures import require_models_extra
from chainkit.runs.launcher import require_single_process
from chainkit.runs.run import Run
from chainkit.tasks.sworme.config import PRESET_CONFIGS, Objective, Preset
from chainkit.tasks.sworme.data import resolve_dataset
from chainkit.tasks.sworme.datasets.dataset import USAGES_FILE
from chainkit.tasks.sworme.similarity import WuPalmerSimilarity
from chainkit.tasks.sworme.sweep.export import export_results
from chainkit.tasks.sworme.sweep.grid import (
    DEFAULT_ALPHAS,
    DEFAULT_SEED_COUNT,
    GridCell,
    SweepGrid,
    SweepRunner,
    SweepSetup,
    find_latest_finished_runs,
    is_finished,
)
from chainkit.tasks.sworme.sweep.results import SweepResults
from chainkit.text import format_count, format_list
from chainkit.workspace import Workspace

app = typer.Typer()


@app.command("sweep", epilog="Example: chainkit sworme sweep --objectives mlm,analogical --seeds 1")
def run_sweep(
    dataset: DatasetOption = None,
    preset: Annotated[
        Preset | None,
        typer.Option(case_sensitive=False, help="Model size preset.", show_default="tiny"),
    ] = None,
    objectives: Annotated[
        list[str] | None,
        typer.Option(
            "--objectives",
            "--objective",
            metavar="O,O…",
            help=f"Training objectives: {', '.join(Objective)}.",
            show_default="all",
        ),
    ] = None,
    alphas: Annotated[
        list[str] | None,
        typer.Option(
            "--alphas",
            "--alpha",
            metavar="A,A…",
            help="Fractions of words in the training set (α).",
            show_default="0,0.2,0.4,0.6,0.8",
        ),
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(
            min=1, max=100, help="Number of random seeds, starting at 0.", show_default="3"
        ),
    ] = None,
    settings: OverridesOption = None,
    jobs: Annotated[
        int, typer.Option(min=1, max=256, help="Number of runs to train in parallel.")
    ] = 1,
    draw_only: Annotated[
        bool, typer.Option("--draw-only", help="Plot the finished runs without training.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the pending runs without training.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="Output directory. Default: under sweeps/ in the project.",
        ),
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Train a grid of α values, objectives and seeds, and plot the paper's figures.

    Finished runs are skipped, and unfinished runs are resumed.
    """
    config_overrides = parse_overrides(settings)
    requested = SweepGrid(_parse_alphas(alphas), _parse_objectives(objectives), range(seeds or 0))
    if draw_only and dry_run:
        raise UsageError(
            "--draw-only and --dry-run are mutually exclusive", "Use only one of them."
        )
    if output and output.exists() and not output.is_dir():
        raise UsageError(
            f"{output} is not a directory", "--output must be a directory for a sweep."
        )
    with open_workspace(project, allow_missing=True) as workspace:
        errors: dict[GridCell, ChainkitError] = {}
        if draw_only:
            setup, runs = find_latest_finished_runs(
                workspace.project, dataset, preset, config_overrides
            )
            grid = SweepGrid(
                requested.alphas or sorted({cell.alpha for cell in runs}),
                requested.objectives
                or [
                    objective
                    for objective in Objective
                    if objective in {cell.objective for cell in runs}
                ],
                requested.seeds or sorted({cell.seed for cell in runs}),
            )
        else:
            grid = SweepGrid(
                requested.alphas or DEFAULT_ALPHAS,
                requested.objectives or list(Objective),
                range(seeds or DEFAULT_SEED_COUNT),
            )
            grid_sweep = _create_sweep(workspace, dataset, preset or Preset.TINY, config_overrides)
            if dry_run:
                _print_pending_runs(grid_sweep, grid, as_json)
                return
            _train_pending_runs(grid_sweep, grid, jobs)
            setup, errors = grid_sweep.setup, grid_sweep.errors
            runs = {cell: run for cell, run in grid_sweep.runs.items() if is_finished(run)}
        missing = [cell for cell in grid.canonical_cells if cell not in runs]
        if len(missing) == len(grid.canonical_cells):
            raise next(iter(errors.values()), None) or UsageError(
                "There is nothing to plot",
                f"The finished runs are {format_list(list(map(str, runs)))}.",
            )
        results = _collect_results(workspace, grid, runs)
        output_directory = (
            output or workspace.project.directory / "sweeps" / f"{setup.dataset}-{setup.preset}"
        )
        if not (with_figures := find_spec("matplotlib") is not None):
            print_warning("Saving figures requires matplotlib: pip install '.[models]'")
        files, warnings = export_results(
            results, output_directory, with_figures, delete_obsolete=output is None
        )
    print_warning(*warnings)
    if as_json:
        sweep_reports.print_results_json(
            setup, results, missing, [output_directory / name for name in files]
        )
    else:
        sweep_reports.print_results(setup, results, missing)
        print_message(f"\nWrote to {output_directory}:")
        create_console().print(", ".join(files))
    if errors:
        raise ChainkitError(
            f"The sweep lacks {format_count(len(errors), 'run')}",
            f"{format_list(list(map(str, errors)))}: see above. "
            "Run the same command to retry them.",
        )


def _create_sweep(
    workspace: Workspace, dataset_name: str | None, preset: Preset, config_overrides: dict[str, str]
) -> SweepRunner:
    require_single_process("A sweep")
    config = PRESET_CONFIGS[preset].apply_overrides(config_overrides)
    dataset = resolve_dataset(workspace, dataset_name, workspace.progress)
    setup = SweepSetup(dataset.name, dataset.metadata.checksums[USAGES_FILE], preset, config)
    return SweepRunner(workspace, setup, str(dataset.directory), print_warning)


def _print_pending_runs(grid_sweep: SweepRunner, grid: SweepGrid, as_json: bool) -> None:
    pending = grid_sweep.list_unfinished_cells(grid.canonical_cells)
    if as_json:
        print_json({"missing": [cell._asdict() for cell in pending]})
    else:
        print_message("\n".join([*map(str, pending), _format_pending_summary(grid_sweep, grid)]))


def _train_pending_runs(grid_sweep: SweepRunner, grid: SweepGrid, job_count: int) -> None:
    if not grid_sweep.list_unfinished_cells(grid.canonical_cells):
        return
    require_models_extra()
    print_warning(
        _format_pending_summary(grid_sweep, grid), "Ctrl+C stops; the same command resumes."
    )
    if job_count > 1:
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, _count_available_cores() // job_count)))
    # Treat SIGTERM like Ctrl+C: each run has its own session, and would outlive this process.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        grid_sweep.train_cells(grid.canonical_cells, job_count)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def _count_available_cores() -> int:
    """Count the cores in this process's CPU affinity, which a cluster scheduler may restrict."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _format_pending_summary(grid_sweep: SweepRunner, grid: SweepGrid) -> str:
    pending_count = len(grid_sweep.list_unfinished_cells(grid.canonical_cells))
    setup = grid_sweep.setup
    total = format_count(len(grid.canonical_cells), "run")
    return f"{pending_count} of {total} to train: {setup.preset} on {setup.dataset}."


def _collect_results(
    workspace: Workspace, grid: SweepGrid, runs: dict[GridCell, Run]
) -> SweepResults:
    results = SweepResults(grid.cells, runs, workspace.progress)
    try:
        similarity = WuPalmerSimilarity(workspace.lexicon)
    except ChainkitError as error:
        print_warning(f"Figure 4 requires WordNet. {error.title}. {error.message}")
    else:
        results.similarities = {
            alternation: similarity.score_alternation(alternation)
            for alternation in results.alternations
        }
    return results


def _split_values(values: list[str] | None) -> list[str]:
    return re.findall(r"[^,;\s]+", ",".join(values or ()).lower())


def _parse_objectives(values: list[str] | None) -> list[Objective]:
    names = _split_values(values)
    for name in names:
        if name not in list(Objective):
            raise UsageError(f"Unknown objective “{name}”", f"Choose from: {', '.join(Objective)}.")
    return [objective for objective in Objective if objective in names]


def _parse_alphas(values: list[str] | None) -> list[float]:
    for item in _split_values(values):
        if not re.fullmatch(r"0\.?|0?\.[0-9]+", item):
            raise UsageError(
                f"α cannot be {item}", "--alphas accepts fractions with 0 ≤ α < 1, such as 0,0.4"
            )
    return sorted(set(map(float, _split_values(values))))
