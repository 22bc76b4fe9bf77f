"""Progress display on stderr, so that no command runs for a second without output."""

__lazy_modules__ = ["rich", "rich.console", "rich.progress"]

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console
from rich.progress import Progress as Display
from rich.progress import TaskID

from chainkit.progress import ProgressCallback
from chainkit.text import escape_control_characters

SPINNER_DELAY_SECONDS = 0.4


@contextmanager
def show_progress() -> Iterator[ProgressCallback]:
    """Yield a progress callback that draws bars on a terminal, or else prints one line per task.

    Rich is imported only once there is progress to show, which keeps short commands fast.
    """
    if not sys.stderr.isatty():
        yield _LineReporter().report_progress
        return
    reporter = _BarReporter()
    timer = threading.Timer(SPINNER_DELAY_SECONDS, reporter.report_progress, ["", 0, None])
    timer.start()
    try:
        yield reporter.report_progress
    finally:
        timer.cancel()
        timer.join()
        reporter.close()


class _LineReporter:
    """Prints the name of each task once, for a stderr that is not a terminal."""

    def __init__(self) -> None:
        self._reported_tasks: set[str] = set()

    def report_progress(self, task: str, done: int, total: int | None) -> None:
        if task not in self._reported_tasks:
            self._reported_tasks.add(task)
            print(escape_control_characters(f"{task}…"), file=sys.stderr)


class _BarReporter:
    """Draws one bar per task, and a placeholder (the task named "") while no task is active."""

    def __init__(self) -> None:
        self._display: Display | None = None
        self._tasks: dict[str, TaskID] = {}
        self._lock = threading.Lock()

    def report_progress(self, task: str, done: int, total: int | None) -> None:
        with self._lock:
            display = self._display = self._display or _start_display()
            for name in {"", task} - self._tasks.keys():
                self._tasks[name] = display.add_task(
                    escape_control_characters(name or "Working"), total=None
                )
            display.update(self._tasks[task], completed=done, total=total)
            has_active_task = any(
                not entry.finished for entry in display.tasks if entry.id != self._tasks[""]
            )
            display.update(self._tasks[""], visible=not has_active_task)

    def close(self) -> None:
        if self._display:
            self._display.stop()


def _start_display() -> Display:
    display = progress.Progress(
        progress.SpinnerColumn(finished_text="✓"),
        progress.TextColumn("{task.description}", markup=False),
        *progress.Progress.get_default_columns()[1:],
        console=Console(stderr=True, markup=False, emoji=False, highlight=False),
        transient=True,
        # Rich redirects stdout to the bars' stream by default, even if stdout is a file.
        redirect_stdout=sys.stdout.isatty(),
    )
    display.start()
    return display
