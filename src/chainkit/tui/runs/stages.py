"""Rendering of a run's stages, each with its best validation scores."""

from collections.abc import Iterator

from rich.text import Text

from chainkit.runs.display import render_badge
from chainkit.runs.events import RunHistory, RunStatus, format_scores
from chainkit.text import sanitize_line


def render_stages(history: RunHistory, status: RunStatus) -> Iterator[Text]:
    """Yield one line per stage in `history`. The last has `status`, and the others are finished."""
    latest = [history.current_stage.stage] if history.current_stage else []
    names = list(dict.fromkeys([*(event.stage for event in history.evaluations), *latest]))
    name_width = max(map(len, names), default=0)
    for name in names:
        line = render_badge(status if name == names[-1] else RunStatus.FINISHED)[:2]
        line.append(sanitize_line(name).ljust(name_width), "bold")
        if best_evaluations := [e for e in history.evaluations if e.stage == name and e.best]:
            line.append(f" dev {sanitize_line(format_scores(best_evaluations[-1].scores))}")
            line.append(f" at epoch {best_evaluations[-1].epoch:g}", "dim")
        yield line
