"""Rich renderers for a run, shared by `runs watch` and the Runs screen."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest

from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.text import Text

from chainkit.errors import ChainkitError
from chainkit.runs.events import (
    EvaluationCompleted,
    ProgressUpdated,
    RunHistory,
    RunStatus,
    StepCompleted,
    format_scores,
)
from chainkit.runs.plot import Curve, Point, render_plot
from chainkit.runs.run import Run
from chainkit.text import escape_control_characters, sanitize_line

_BADGES = {
    RunStatus.WAITING: ("○", "dim"),
    RunStatus.RUNNING: ("▶", "blue"),
    RunStatus.STOPPING: ("▷", "yellow"),
    RunStatus.FINISHED: ("✓", "green"),
    RunStatus.STOPPED: ("■", "yellow"),
    RunStatus.FAILED: ("✗", "red"),
    RunStatus.DEAD: ("†", "red"),
}
_BAR_WIDTH = 12


def render_badge(status: RunStatus) -> Text:
    """Return the symbol and name of `status`, in its color."""
    symbol, style = _BADGES[status]
    return Text.assemble((f"{symbol} {status}", style))


def format_duration(seconds: float) -> str:
    """Format `seconds` as, for example, `2 min 5 s` or `1 h 2 min`."""
    minutes, remaining_seconds = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {remaining_seconds} s" if minutes else f"{remaining_seconds} s"


def render_status(run: Run, status: RunStatus) -> Text:
    """Render the `status` and elapsed time of `run`, its progress or error, and its scores."""
    history = run.history
    lines = [render_badge(status).append(f" · {format_duration(history.elapsed_seconds)}")]
    if status.is_alive and isinstance(history.activity, StepCompleted):
        lines[0].append(f" · at most {format_duration(history.activity.seconds_left)} left")
    if error := run.get_error(status):
        lines.append(
            Text.assemble((sanitize_line(error.title), "bold"), ". ", sanitize_line(error.message))
        )
    elif status is not RunStatus.FINISHED:
        lines += _render_activity(history, status.is_alive)
    if history.scores:
        lines.append(Text(sanitize_line(format_scores(history.scores))))
    return Text("\n").join(lines)


def _render_activity(history: RunHistory, is_alive: bool) -> Iterator[Text]:
    activity, stage_started = history.activity, history.current_stage
    if isinstance(activity, ProgressUpdated):
        percentage = f" · {activity.done / activity.total:.0%}" if activity.total else "…"
        yield _render_progress_bar(activity.done, activity.total).append(
            sanitize_line(activity.task) + percentage
        )
    elif isinstance(activity, StepCompleted) and stage_started:
        position = f"{activity.stage} · step {activity.step:,} of {stage_started.total_steps:,}"
        yield _render_progress_bar(activity.step, stage_started.total_steps).append(
            sanitize_line(position)
        )
        if is_alive:
            yield Text(
                sanitize_line(
                    f"{activity.per_second:,.0f} {stage_started.unit}/s on {stage_started.device}"
                )
            )
    elif is_alive:
        yield Text("Initializing…", "dim")


def _render_progress_bar(done: int, total: int | None) -> Text:
    if not total:
        return Text()
    filled_width = min(_BAR_WIDTH, _BAR_WIDTH * done // total)
    return Text.assemble(
        ("█" * filled_width, "blue"), ("░" * (_BAR_WIDTH - filled_width), "dim"), " "
    )


def build_curves(run: Run) -> tuple[dict[str, Curve], dict[str, Curve]]:
    """Return the loss curves and the other validation metric curves of `run`, each keyed by name.

    A curve has one segment per stage. Its x values are epochs, cumulative across stages.
    """
    history, kind = run.history, run.find_kind()
    unplotted_metrics = kind.unplotted_metrics if kind else ()
    values: list[tuple[str, StepCompleted | EvaluationCompleted, float]]
    values = [("train", step, step.loss) for step in history.steps]
    values += [
        ("dev" if name == "loss" else name, evaluation, value)
        for evaluation in history.evaluations
        for name, value in evaluation.scores.items()
        if name not in unplotted_metrics
    ]
    stage_lengths: dict[str, float] = {}
    for _, event, _ in values:
        stage_lengths[event.stage] = max(stage_lengths.get(event.stage, 0), event.epoch)
    stage_offsets = {
        stage: sum(list(stage_lengths.values())[:index])
        for index, stage in enumerate(stage_lengths)
    }
    segments: dict[str, dict[str, list[Point]]] = {}
    for name, event, value in values:
        point = stage_offsets[event.stage] + event.epoch, value
        segments.setdefault(name, {}).setdefault(event.stage, []).append(point)
    curves_by_metric: dict[str, Curve] = {
        name: list(stages.values()) for name, stages in segments.items()
    }
    losses: dict[str, Curve] = {
        name: curves_by_metric.pop(name) for name in ("train", "dev") if name in curves_by_metric
    }
    return losses, curves_by_metric


def render_plots(run: Run, width: int, height: int) -> Text:
    """Render the loss and metric plots of `run` side by side, in `width` × `height` cells."""
    titled_curves = zip(("loss", "dev scores"), build_curves(run), strict=True)
    nonempty_curves = {title: lines for title, lines in titled_curves if lines}
    if not nonempty_curves:
        return Text("No curves yet.", "dim")
    plot_width = (width - 1) // len(nonempty_curves)
    columns = [
        [
            Text.assemble((title, "bold")),
            *render_plot(lines, plot_width, height - 1, "epochs", 9).split(),
        ]
        for title, lines in nonempty_curves.items()
    ]
    for line in chain(*columns):
        line.align("left", plot_width)
    rows = zip_longest(*columns, fillvalue=Text(" " * plot_width))
    return Text("\n", no_wrap=True).join(Text(" ").join(row) for row in rows)


def format_settings(run: Run) -> str:
    """Format the kind, seed and scalar options of `run` on one line, or return "" if its config is
    unreadable.
    """
    try:
        config = run.config
    except ChainkitError:
        return ""
    kind = run.find_kind()
    displayed_options = kind.get_displayed_options(config.options) if kind else config.options
    options = {"seed": config.seed, **displayed_options}
    scalar_options = (
        f"{name} {value}" for name, value in options.items() if type(value) in (str, int, float)
    )
    return sanitize_line(" · ".join([config.kind, *scalar_options]))


@dataclass
class RunDashboard:
    """A Rich renderable of a run's status, plots and log. Each render reads the current state."""

    run: Run
    show_log: bool = True

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        status = self.run.get_status()
        title = Text.assemble(
            (sanitize_line(self.run.name), "bold"), " ", (format_settings(self.run), "dim")
        )
        title.truncate(options.max_width, overflow="ellipsis")
        available_height = min(30, console.height - 8)
        log_height = max(1, available_height // 3)
        rendered_plots = render_plots(self.run, options.max_width, available_height - log_height)
        yield Group(title, render_status(self.run, status), "", rendered_plots, "")
        if self.show_log:
            log = escape_control_characters("\n".join(self.run.read_log_tail()[-log_height:]))
            yield Text(log, "dim", no_wrap=True, overflow="ellipsis")
