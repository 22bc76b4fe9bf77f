"""The dialog for selecting a run."""

from collections.abc import Sequence

from rich.text import Text

from chainkit.runs import display
from chainkit.runs.run import Run
from chainkit.text import sanitize_line
from chainkit.tui.widgets.dialogs import Choice, PickerDialog

NO_RUN = ""


def create_run_picker(
    title: str, runs: Sequence[Run], current: str | None, no_run_label: str = ""
) -> PickerDialog:
    """Return a picker of `runs` with their settings, and the run named `current` highlighted.

    If `no_run_label` is given, it labels a first choice whose value is NO_RUN.
    """
    choices = [Choice(NO_RUN, Text(no_run_label))] if no_run_label else []
    name_width = min(max((len(run.name) for run in runs), default=0), 26)
    for run in runs:
        description = display.format_settings(run).partition(" · ")[2]
        label = Text.assemble(f"{sanitize_line(run.name):<{name_width}}  ", (description, "dim"))
        label.truncate(70, overflow="ellipsis")
        choices.append(Choice(run.name, label))
    return PickerDialog(title, choices, current=current)
