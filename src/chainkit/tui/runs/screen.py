"""The Runs screen: the project's runs, with live status, plots and log for the selected one."""

import asyncio
from collections.abc import Callable
from typing import Any

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widget import Widget
from textual.widgets import Static

from chainkit.drawing.styled_text import ROLE_STYLES, Line, Span
from chainkit.runs import display, lifecycle
from chainkit.runs.events import RunStatus
from chainkit.runs.failures import require_models_extra
from chainkit.runs.registry import RUN_KINDS, get_run_kind
from chainkit.runs.run import Run, list_runs
from chainkit.text import escape_control_characters, format_count, sanitize_line
from chainkit.tui.keymap import create_binding
from chainkit.tui.runs.form import open_run_form
from chainkit.tui.runs.stages import render_stages
from chainkit.tui.widgets.line_list import LineList
from chainkit.tui.widgets.notice import Notice
from chainkit.tui.widgets.page import Page
from chainkit.tui.widgets.rows import fit_to_width
from chainkit.tui.widgets.scroll import RemappableScroll
from chainkit.tui.widgets.theme_styles import get_role_styles

POLL_INTERVAL_SECONDS = 0.5
MAX_LOG_LINES = 200


class CurvePlot(Widget):
    """Plots the loss and metric curves of `run`."""

    run: Run | None = None

    def render(self) -> Text:
        return (
            _apply_theme(display.render_plots(self.run, *self.size), self) if self.run else Text()
        )


class RunsScreen(Page):
    """Monitors, starts, stops and resumes runs."""

    PAGE_NAME = "runs"
    HELP_TEXT = (
        "Runs train in the background, and continue after you quit. Stopping one saves a "
        "checkpoint. A stopped, failed or dead run resumes from its last checkpoint."
    )
    AUTO_FOCUS = "#list"
    DEFAULT_CSS = """
    RunsScreen #top { height: 8; }
    RunsScreen.-tall #top { height: 11; }
    RunsScreen #list { width: 30; }
    RunsScreen.-wide #list { width: 60; }
    RunsScreen #status { width: 1fr; padding: 0 1; }
    RunsScreen #stages { text-wrap: nowrap; text-overflow: ellipsis; }
    RunsScreen CurvePlot { height: 2fr; }
    RunsScreen #runs.-no-curves #top { height: 1fr; }
    RunsScreen #runs.-no-curves CurvePlot { height: 3; }
    RunsScreen #log { height: 1fr; min-height: 5; }
    """
    BINDINGS = [
        create_binding("n", "create_run", "runs.new", "Start a new run", "New"),
        create_binding("s", "stop_run", "runs.stop", "Save a checkpoint and stop the run", "Stop"),
        create_binding("r", "resume_run", "runs.resume", "Resume the run", "Resume"),
        create_binding(
            "p,enter",
            "open_results",
            "runs.parses",
            "See the run's parses, trials or predictions",
            "Predictions",
        ),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.runs: dict[str, tuple[Run, RunStatus]] = {}
        self.selected_name: str | None = None
        self.run_list = LineList(None, self._render_run, id="list")
        self.status_text = Static(markup=False)
        self.stages_text = Static(id="stages", markup=False)
        self.notice = Notice()
        self.curve_plot = CurvePlot(classes="panel")
        self.log_text = Static(markup=False)
        self.log_view = RemappableScroll(self.log_text, id="log", classes="panel")
        self._reload_lock = asyncio.Lock()
        self._plotted_state: object = None

    def compose_body(self) -> ComposeResult:
        yield self.notice
        with Vertical(id="runs"):
            with Horizontal(id="top"):
                yield self.run_list
                yield RemappableScroll(
                    self.status_text, self.stages_text, id="status", classes="panel"
                )
            yield self.curve_plot
            yield self.log_view

    def on_mount(self) -> None:
        self.log_view.border_title = "log"
        self.query_one("#runs").display = False
        self.notice.show_spinner("Reading the runs…")
        self.set_interval(POLL_INTERVAL_SECONDS, self.poll_runs)

    def on_screen_resume(self) -> None:
        self.poll_runs()

    def poll_runs(self) -> None:
        """Start a reload, unless the screen is hidden or a reload is in progress."""
        if self.is_active and not self._reload_lock.locked():
            self.run_worker(self.reload_runs(), group="look")

    async def reload_runs(self, select_name: str | None = None) -> None:
        """Read the runs in a thread and update the screen. Select `select_name` if it is given."""
        async with self._reload_lock:
            self.runs = await asyncio.to_thread(self._read_runs)
            if current_row := self.run_list.current_item:  # its Chosen message may still be queued
                self.selected_name = current_row[0]
            if select_name or self.selected_name not in self.runs:
                self.selected_name = (
                    select_name if select_name in self.runs else next(iter(self.runs), None)
                )
            self._show_list()
            self._show_run()

    def _read_runs(self) -> dict[str, tuple[Run, RunStatus]]:
        """Return each run with its status. Cached runs are reused, so only new events are read."""
        cached_runs = {(run.name, run.created): run for run, _ in self.runs.values()}
        runs = (cached_runs.get((r.name, r.created), r) for r in list_runs(self.workspace.project))
        return {run.name: (run, run.get_status()) for run in runs}

    def _show_list(self) -> None:
        self.notice.display = not self.runs
        self.notice.show_message(
            "No runs yet",
            "A run trains a model in the background, and continues after you quit.",
            f"Press `{self.app.keymap['runs.new']}` to start one, or type one of these in a shell:",
            "\n".join(f"`chainkit {command}`" for command in _list_example_commands()),
        )
        self.query_one("#runs").display = bool(self.runs)
        rows = [(name, status) for name, (_, status) in self.runs.items()]
        index = list(self.runs).index(self.selected_name) if self.selected_name else 0
        if (rows, index) != (self.run_list.items, self.run_list.cursor):
            self.run_list.show_items(rows, index)
            self.run_list.border_title = format_count(len(rows), "run")
            alive_count = sum(status.is_alive for _, status in rows)
            self.top_bar.status = f"{alive_count} running" if alive_count else ""
            self.refresh_bindings()
        elif any(status.is_alive for _, status in rows):
            self.run_list.refresh()  # its scores may have changed
        if self.selected_name and self.focused is None:
            self.run_list.focus()

    def _render_run(self, row: tuple[str, RunStatus], width: int) -> Line:
        name, status = row
        badge = _apply_theme(display.render_badge(status), self)
        is_wide = self.has_class("-wide")
        status_text = badge.plain.ljust(11) if is_wide else badge.plain[:2]  # only the symbol
        line = [Span(status_text, str(badge.spans[0].style)), Span(sanitize_line(name))]
        summary = _format_summary(self.runs[name][0]) if is_wide else ""
        return [*fit_to_width(line, width - len(summary) + (not summary)), Span(summary, "muted")]

    def _show_run(self) -> None:
        if self.selected_name is None:
            return
        run, status = self.runs[self.selected_name]
        if run is not self.curve_plot.run:
            self.curve_plot.run = run
            self.log_view.anchor()
            self.query_one("#status").border_title = Text(sanitize_line(run.name))
            self.curve_plot.border_title = Text(display.format_settings(run))
            self.refresh_bindings()
        _update_if_changed(self.status_text, _apply_theme(display.render_status(run, status), self))
        _update_if_changed(
            self.stages_text,
            _apply_theme(Text("\n").join(render_stages(run.history, status)), self),
        )
        if (
            latest := (run, run.history.steps[-1:], run.history.evaluations[-1:])
        ) != self._plotted_state:
            self._plotted_state = latest
            self.curve_plot.refresh()
            # Without curves, the space goes to the status pane, which may show a long error.
            self.query_one("#runs").set_class(not any(latest[1:]), "-no-curves")
        _update_if_changed(
            self.log_text,
            escape_control_characters("\n".join(run.read_log_tail()[-MAX_LOG_LINES:])),
        )

    def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        if (row := self.run_list.current_item) and row[0] in self.runs:
            self.selected_name = row[0]
            self._show_run()
            if event.is_opened and self.check_action("open_results", ()):
                self.action_open_results()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action not in ("stop_run", "resume_run", "open_results"):
            return True
        if self.selected_name not in self.runs:
            return False
        run, status = self.runs[self.selected_name]
        return {
            "stop_run": status is RunStatus.RUNNING,
            "resume_run": not status.is_alive and status is not RunStatus.FINISHED,
            "open_results": _has_results(run, status),
        }[action]

    def action_create_run(self) -> None:
        kind = self.runs[self.selected_name][0].kind if self.selected_name in self.runs else None
        open_run_form(
            self.app, kind, lambda name: self.run_worker(self.reload_runs(name), group="look")
        )

    def action_stop_run(self) -> None:
        self._apply_to_selected_run(lifecycle.request_stop)

    def action_resume_run(self) -> None:
        require_models_extra()
        self._apply_to_selected_run(lifecycle.start_detached_run)

    def action_open_results(self) -> None:
        run = self.runs[self.selected_name or ""][0]
        kind = get_run_kind(run.config.kind)
        page = kind.results_screen
        assert page, "check_action disables the action for a kind without a results screen"
        self.app.screen_options[page] = kind.results_prefix + run.name
        self.app.switch_page(page)

    @work(group="act")
    async def _apply_to_selected_run(self, operation: Callable[[Run], Any]) -> None:
        directory = self.runs[self.selected_name or ""][0].directory
        with self.app.report_errors():
            await asyncio.to_thread(operation, Run(directory))  # a separate history from polling
        await self.reload_runs()


def _update_if_changed(widget: Static, content: Text | str) -> None:
    """Skip a redundant `Static.update`, which would trigger a layout of the screen."""
    if content != widget.content:
        widget.update(content)


def _list_example_commands() -> list[str]:
    kinds = (kind for kind in RUN_KINDS.values() if kind.form_fields)
    return [" ".join([*kind.train_command, *kind.example_arguments]) for kind in kinds]


def _has_results(run: Run, status: RunStatus) -> bool:
    kind = run.find_kind()
    if kind is None or kind.results_screen is None:
        return False
    return status is RunStatus.FINISHED or not kind.results_need_finished_run


def _format_summary(run: Run) -> str:
    """Format the kind of `run` and its first available summary metric."""
    scores = run.history.scores
    metrics = kind.summary_metrics if (kind := run.find_kind()) else ()
    name = next((name for name in metrics if name in scores), None)
    return f"{run.kind or '':<7}" + (f"{name:>9} {scores[name]:.3f}" if name else " " * 15)


def _apply_theme(text: Text, widget: Widget) -> Text:
    """Replace the terminal colors in `text` with those of the theme, in place."""
    theme_colors = get_role_styles(widget.app)
    colors = {
        terminal_color: theme_colors.get(role, terminal_color)
        for role, terminal_color in ROLE_STYLES.items()
    }
    text.spans = [s._replace(style=colors.get(str(s.style), s.style)) for s in text.spans]
    return text
