"""Selection of the raters whose readings the Agreement screen compares."""

import os
from collections.abc import Sequence
from functools import partial

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.strip import Strip
from textual.widgets import Input, SelectionList, Static

from chainkit.evaluation.agreement.raters import RaterPanel
from chainkit.project.names import WHOLE_PROJECT
from chainkit.sources import sample, study
from chainkit.text import sanitize_line
from chainkit.tui.agreement.review import PanelFactory
from chainkit.tui.keymap import create_binding
from chainkit.tui.widgets.dialogs import Dialog
from chainkit.tui.widgets.scroll import RemappableOptionList
from chainkit.workflows.raters import build_inter_rater_panel, build_intra_rater_panel
from chainkit.workspace import Workspace

PROJECT_PRESET, INTRA_RATER_PRESET = (
    "The project's annotators",
    "Each annotator against their own repeats",
)
CUSTOM_PRESET = "Other sources and files…"


def make_panel_factory(names: Sequence[str]) -> PanelFactory:
    """Return a factory for the raters in the sources or files `names`."""
    return partial(build_inter_rater_panel, names=names)


def get_presets(workspace: Workspace) -> dict[str, PanelFactory]:
    """Return the predefined rater selections available in `workspace`, keyed by menu label."""
    factories: dict[str, PanelFactory] = {
        PROJECT_PRESET: build_inter_rater_panel,
        INTRA_RATER_PRESET: build_intra_rater_panel,
    }
    if workspace.uses_wordnet:
        factories["The paper's study: between its four raters"] = study.build_inter_annotator_panel
        factories["The paper's study: within its annotators"] = study.build_intra_annotator_panel
        factories["The sample's three model-labelled readings"] = make_panel_factory(
            list(sample.SAMPLE_READINGS)
        )
    return factories


def load_default_panel(workspace: Workspace) -> RaterPanel:
    """Return the annotators of `workspace` if they share a word, otherwise example raters."""
    project_panel = build_inter_rater_panel(workspace)
    forms = [form for rater in project_panel.raters for form in {word.form for word in rater.words}]
    if len(forms) > len(set(forms)) or not workspace.uses_wordnet:
        return project_panel
    if study.list_names(workspace):
        panel, description = study.build_inter_annotator_panel(workspace), "The paper's study"
    else:
        panel, description = (
            build_inter_rater_panel(workspace, list(sample.SAMPLE_READINGS)),
            "The sample",
        )
    note = f"{description} is shown until two annotators here share a word."
    return panel._replace(notes=[note, *panel.notes])


class RaterDialog(Dialog[list[str]]):
    """Selects any number of sources and files. `selected_names` are initially checked."""

    DEFAULT_CSS = """
    RaterDialog SelectionList { max-height: 50vh; }
    """
    BINDINGS = [
        Binding(
            "enter",
            "submit_selection",
            "Compare the selected raters",
            priority=True,
            id="raters.accept",
        )
    ]
    KEY_HINTS = (("enter", "compare", "submit_selection"), ("esc", "cancel", "close_dialog(None)"))

    def __init__(self, names: Sequence[str], selected_names: Sequence[str]) -> None:
        super().__init__("Raters")
        self.available_names = [
            n for n in dict.fromkeys([*names, *selected_names]) if n != WHOLE_PROJECT
        ]
        self.source_list = _CheckboxList(
            *(_make_selection(n, n in selected_names) for n in self.available_names), compact=True
        )
        self.path_input = Input(placeholder="Path of a file to add", compact=True)

    def compose_body(self) -> ComposeResult:
        toggle_key = self.app.keymap["raters.tick"]
        hint = f"{toggle_key} toggles a source. Tab moves to the input, to add a file."
        yield Static(hint, classes="hint", markup=False)
        yield self.source_list
        yield self.path_input

    def action_submit_selection(self) -> None:
        if path := self.path_input.value.strip():
            path = os.path.expanduser(path)  # noqa: PTH111, as Path's raises for unknown users
            self.path_input.value = ""
            if path not in self.available_names:
                self.available_names.append(path)
                self.source_list.add_option(_make_selection(path, True))
            self.source_list.select(path).action_last()
        else:
            self.action_close_dialog(list(self.source_list.selected))


class _CheckboxList(SelectionList[str]):
    """Draws `[x]` and `[ ]`, because `SelectionList` indicates selection by color alone."""

    BINDINGS = [
        *RemappableOptionList.BINDINGS,
        create_binding("space", "select", "raters.tick", "Toggle a rater"),
    ]

    def render_line(self, y: int) -> Strip:
        strip, index = super().render_line(y), self.scroll_offset.y + y
        if index >= self.option_count:
            return strip
        checkbox = "[x]" if self.get_option_at_index(index).value in self.selected else "[ ]"
        style = self.rich_style + Style(meta={"option": index})
        return Strip.join([Strip([Segment(checkbox, style)]), strip.crop(len(checkbox))])


def _make_selection(name: str, is_selected: bool) -> tuple[Text, str, bool]:
    return Text(sanitize_line(name)), name, is_selected
