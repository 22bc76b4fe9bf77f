"""`chainkit runs`, and `launch_run`, which every training command calls."""

__lazy_modules__ = [
    "chainkit.runs",
    "chainkit.runs.display",
    "chainkit.runs.events",
    "chainkit.runs.failures",
    "chainkit.runs.launcher",
    "chainkit.runs.lifecycle",
    "chainkit.runs.registry",
    "chainkit.runs.run",
    "chainkit.training.distributed",
    "pathlib",
    "rich.live",
    "rich.table",
]

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.live import Live
from rich.table import Table

from chainkit.cli.common import (
    JsonOption,
    ProjectOption,
    create_console,
    open_workspace,
    print_json,
    print_message,
    print_warning,
)
from chainkit.errors import ChainkitError, UsageError
from chainkit.runs import lifecycle
from chainkit.runs.display import RunDashboard, format_duration, render_badge
from chainkit.runs.events import (
    RunEnded,
    RunEvent,
    RunStatus,
    StepCompleted,
    format_event,
    format_scores,
)
from chainkit.runs.failures import require_models_extra
from chainkit.runs.launcher import is_distributed
from chainkit.runs.lifecycle import execute_run, request_stop
from chainkit.runs.registry import format_train_hint
from chainkit.runs.run import Run, format_command_line, list_runs, open_run
from chainkit.text import sanitize_line
from chainkit.training.distributed import broadcast_run

POLL_INTERVAL_SECONDS = 0.25
STOP_TIMEOUT_SECONDS = 60

app = typer.Typer(
    help="List, watch, stop and resume training runs.",
    epilog="Example: chainkit runs list",
    no_args_is_help=True,
)

RunNameArgument = Annotated[
    str, typer.Argument(metavar="RUN", help="Run name, as shown by `runs list`.")
]
DetachOption = Annotated[
    bool, typer.Option("--detach", help="Train in the background and return immediately.")
]


@app.command("list", epilog="Example: chainkit runs list --json")
def print_runs(as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """List the project's training runs, newest first."""
    with open_workspace(project) as workspace:
        runs = list_runs(workspace.project)
    if as_json:
        print_json([_serialize_run(run) for run in runs])
        return
    if not runs:
        print_message(f"There are no runs yet. {format_train_hint()}")
        return
    table = Table(box=None, pad_edge=False)
    for heading in ("name", "kind", "status", "time", "scores"):
        table.add_column(heading, overflow="fold")
    for run in runs:
        status = render_badge(run.get_status())
        scores = sanitize_line(format_scores(run.history.scores)) if run.kind else "cannot be read"
        table.add_row(
            sanitize_line(run.name),
            run.kind,
            status,
            format_duration(run.history.elapsed_seconds),
            scores,
        )
    create_console().print(table)


@app.command("watch", epilog="Example: chainkit runs watch parser-1")
def watch_run(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[RUN]", help="Run name. Default: the newest active run."),
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Monitor a run's curves, throughput, remaining time and log. Ctrl+C leaves it running."""
    run = _find_run(name, project)
    run.load_config()
    with suppress(KeyboardInterrupt):
        if as_json:
            _wait_for_run(run)
        elif sys.stdout.isatty():
            with _show_dashboard(run, stderr=False) as live:
                while run.get_status().is_alive:
                    live.refresh()
                    time.sleep(2 * POLL_INTERVAL_SECONDS)
        else:
            _follow_log(run)
            create_console().print(RunDashboard(run, show_log=False))
    _report_run_status(run, as_json)


@app.command("stop", epilog="Example: chainkit runs stop parser-1")
def stop_run(
    name: RunNameArgument, as_json: JsonOption = False, project: ProjectOption = None
) -> None:
    """Stop a run after it saves a checkpoint. `runs resume` continues it."""
    run = _find_run(name, project)
    request_stop(run)
    with open_workspace(project) as workspace:
        workspace.progress("Waiting for the checkpoint", 0, None)
        _wait_for_run(run, STOP_TIMEOUT_SECONDS)
    _report_run_status(run, as_json)


@app.command("resume", epilog="Example: chainkit runs resume parser-1 --detach")
def resume_run(
    name: RunNameArgument,
    detach: DetachOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Resume a stopped, failed or dead run from its last checkpoint."""
    launch_run(_find_run(name, project), detach, as_json)


def launch_run(run: Run, detach: bool, as_json: bool = False) -> None:
    """Start or resume `run`, and print its status.

    Args:
        run: The run to execute.
        detach: Execute it in a background process. Otherwise it executes in this process, with
            progress on stderr, and the function returns only if the run finishes.
        as_json: Print the status as JSON.
    """
    lifecycle.check_resumable(run)
    require_models_extra()
    if detach:
        lifecycle.start_detached_run(run)
    elif sys.stderr.isatty():
        with _show_dashboard(run, stderr=True) as live:
            last_refresh_time = 0.0

            def refresh_dashboard(event: RunEvent) -> None:
                nonlocal last_refresh_time
                if (
                    not isinstance(event, StepCompleted)
                    or time.monotonic() - last_refresh_time > 2 * POLL_INTERVAL_SECONDS
                ):
                    live.refresh()
                    last_refresh_time = time.monotonic()

            _execute_run(run, refresh_dashboard)
    else:
        _execute_run(run, _print_event)
    _report_run_status(run, as_json)
    if not detach and run.get_status() is not RunStatus.FINISHED:
        raise typer.Exit(1)


def _execute_run(run: Run, on_event: Callable[[RunEvent], None]) -> None:
    if is_distributed():
        execute_run(run, on_event, distributed_context=broadcast_run)
    else:
        execute_run(run, on_event)


def _find_run(name: str | None, project: Path | None) -> Run:
    """Return the run `name`, or by default the newest active run, or else the newest run."""
    with open_workspace(project) as workspace:
        if name is not None:
            return open_run(workspace.project, name)
        if not (runs := list_runs(workspace.project)):
            raise UsageError("There are no runs yet", format_train_hint())
        return next((run for run in runs if run.get_status().is_alive), runs[0])


@contextmanager
def _show_dashboard(run: Run, stderr: bool) -> Iterator[Live]:
    with Live(RunDashboard(run), console=create_console(stderr), auto_refresh=False) as live:
        yield live
        live.transient = run.get_error(run.get_status()) is not None  # the error replaces it


def _print_event(event: RunEvent) -> None:
    if not isinstance(event, RunEnded) and (line := format_event(event)):
        print_warning(line)


def _wait_for_run(run: Run, timeout: float = float("inf")) -> None:
    """Block until `run` is no longer active, or for at most `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while run.get_status().is_alive and time.monotonic() < deadline:
        time.sleep(POLL_INTERVAL_SECONDS)


def _follow_log(run: Run) -> None:
    offset, is_alive = 0, True
    while is_alive:
        _wait_for_run(run, POLL_INTERVAL_SECONDS)
        is_alive = run.get_status().is_alive
        lines, offset = run.read_log_lines(offset)
        for line in lines:
            print_message(line)
        sys.stdout.flush()


def _report_run_status(run: Run, as_json: bool) -> None:
    """Print the status of `run`. Raises ChainkitError if it failed or its process died."""
    status = run.get_status()
    if as_json:
        print_json(_serialize_run(run))
    if error := run.get_error(status):
        outcome = "is dead" if status is RunStatus.DEAD else "failed"
        raise ChainkitError(
            f"The run “{run.name}” {outcome}",
            f"{error.title}. {error.message}\nTo resume it: {_format_runs_command(run, 'resume')}",
        )
    if as_json:
        return
    if status is RunStatus.FINISHED:
        print_message(
            f"The run “{run.name}” is finished. {format_scores(run.history.scores)}".strip()
        )
    else:
        subcommand = "watch" if status.is_alive else "resume"
        print_message(
            f"The run “{run.name}” is {status}. To {subcommand} it: "
            f"{_format_runs_command(run, subcommand)}"
        )


def _format_runs_command(run: Run, subcommand: str) -> str:
    return format_command_line(run.project_directory, "runs", subcommand, run.name)


def _serialize_run(run: Run) -> dict[str, Any]:
    status = run.get_status()
    last_event = run.history.activity
    step = last_event if isinstance(last_event, StepCompleted) and status.is_alive else None
    error = run.get_error(status)
    return {
        "name": run.name,
        "kind": run.kind,
        "status": status,
        "scores": run.history.scores,
        "seconds": round(run.history.elapsed_seconds, 1),
        "per_second": step and step.per_second,
        "seconds_left": step and step.seconds_left,
        "problem": error and str(error),
        "pid": run.history.started.pid if status.is_alive and run.history.started else None,
        "folder": str(run.directory),
    }
