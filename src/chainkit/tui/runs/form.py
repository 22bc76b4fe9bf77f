"""The form that starts a run. It executes exactly the command that it displays."""

__lazy_modules__ = ["chainkit.tui.base"]

import os
import shlex
from collections.abc import Callable, Mapping

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Grid
from textual.widgets import Button, Input, Label, Select, Static

from chainkit.errors import ChainkitError
from chainkit.runs.failures import require_models_extra
from chainkit.runs.registry import get_run_kind
from chainkit.runs.run import check_run_name, find_unused_name, format_command_line
from chainkit.text import escape_control_characters, sanitize_line
from chainkit.tui.base import BaseApp
from chainkit.tui.commands import run_command
from chainkit.tui.keymap import create_binding
from chainkit.tui.runs.fields import FormField, get_form_fields
from chainkit.tui.widgets.dialogs import Dialog
from chainkit.workspace import Workspace


def open_run_form(app: BaseApp, kind: str | None, on_started: Callable[[str], object]) -> None:
    """Open the form in `app` with `kind` preselected. `on_started` receives the new run's name."""
    require_models_extra()
    app.show_dialog(RunForm(app.workspace, kind), on_started)


class FieldGrid(Grid):
    """The input widgets for `fields`, which belong to one kind of run."""

    def __init__(self, fields: list[FormField]) -> None:
        super().__init__()
        self.fields = fields
        self.widgets = {
            field.option: Input(placeholder=field.choices, compact=True)
            if isinstance(field.choices, str)
            else _create_select(field.choices)
            for field in fields
        }

    def compose(self) -> ComposeResult:
        for field in self.fields:
            yield Label(field.label)
            yield self.widgets[field.option]

    def collect_arguments(self) -> list[str]:
        """Return the command-line arguments. Fields that do not apply are disabled and omitted."""
        values = {option: str(widget.value).strip() for option, widget in self.widgets.items()}
        arguments = []
        for _, option, _, (controlling_option, disabling_values), is_path in self.fields:
            self.widgets[option].disabled = is_disabled = (
                values.get(controlling_option) in disabling_values
            )
            if (value := values[option]) and not is_disabled:
                arguments += [option, os.path.expanduser(value) if is_path else value]  # noqa: PTH111
        return arguments


class RunForm(Dialog[str]):
    """Starts a run in `workspace`, with `kind` preselected, and returns the run's name."""

    DEFAULT_CSS = """
    RunForm Grid { grid-size: 2; grid-columns: 12 1fr; grid-rows: 1; height: auto; }
    RunForm #common, RunForm .hint { margin-top: 1; }
    RunForm Grid Input { margin: 0; }
    RunForm SelectCurrent { background: $panel; }
    RunForm #command { padding: 0 1; margin-bottom: 1; background: $background; }
    RunForm #error { color: $text-error; }
    """
    BINDINGS = [
        create_binding("ctrl+s", "start_run", "runs.form.start", "Start the run"),
        create_binding("ctrl+y", "copy_command", "runs.form.copy", "Copy the command"),
    ]
    KEY_HINTS = (
        ("tab", "next", "app.focus_next"),
        ("^s", "start", "start_run"),
        ("^y", "copy command", "copy_command"),
        ("esc", "cancel", "close_dialog(None)"),
    )
    CLICK_OUTSIDE_CLOSES = False

    def __init__(self, workspace: Workspace, kind: str | None) -> None:
        super().__init__("New run")
        self.project = workspace.project
        self.field_grids = {
            name: FieldGrid(fields) for name, fields in get_form_fields(workspace).items()
        }
        kind = kind if kind in self.field_grids else next(iter(self.field_grids))
        self.kind_select = _create_select(
            {name: get_run_kind(name).description for name in self.field_grids}, kind
        )
        self._suggested_name = find_unused_name(self.project, kind)
        self.name_input = Input(self._suggested_name, compact=True)
        self.command_preview = Static(id="command")
        self.error_label = Static(id="error")
        self.start_button = Button(
            "Start", variant="primary", compact=True, action="screen.start_run"
        )

    def compose_body(self) -> ComposeResult:
        yield Grid(Label("Train"), self.kind_select, Label("Name"), self.name_input, id="common")
        for kind, grid in self.field_grids.items():
            grid.display = kind == self.kind_select.value
            yield grid
        yield Label("Equivalent shell command:", classes="hint")
        yield self.command_preview
        yield self.error_label
        yield self.start_button

    @property
    def command(self) -> str:
        kind, name = str(self.kind_select.value), self.name_input.value.strip()
        arguments = self.field_grids[kind].collect_arguments()
        return format_command_line(
            self.project.directory,
            *get_run_kind(kind).train_command,
            *arguments,
            "--name",
            name,
            "--detach",
        )

    def on_input_changed(self) -> None:
        self._validate_form()

    def on_select_changed(self) -> None:
        for kind, grid in self.field_grids.items():
            grid.display = kind == self.kind_select.value
        if self.name_input.value == self._suggested_name:
            self.name_input.value = self._suggested_name = find_unused_name(
                self.project, str(self.kind_select.value)
            )
        self._validate_form()

    def on_input_submitted(self) -> None:
        self.action_start_run()

    def _validate_form(self) -> bool:
        """Update the command preview and the error label, and return whether the name is valid."""
        self.command_preview.update(Text(escape_control_characters(self.command)))
        try:
            check_run_name(self.project, self.name_input.value.strip())
        except ChainkitError as error:
            self._show_error(f"{error.title}. {error.message}")
            return False
        self._show_error("")
        return True

    def _show_error(self, message: str) -> None:
        self.error_label.update(Text(escape_control_characters(message and f"✗ {message}")))

    def action_copy_command(self) -> None:
        self.app.copy_text(self.command, "the command")

    def action_start_run(self) -> None:
        if not self.start_button.disabled and self._validate_form():
            self.start_button.disabled = True
            self._set_button_label("Starting…")
            self._start_run(self.command, self.name_input.value.strip())

    def _set_button_label(self, text: str) -> None:
        self.start_button.label = Text(sanitize_line(text))
        self.start_button.refresh(layout=True)

    @work
    async def _start_run(self, command: str, name: str) -> None:
        error_message = await run_command(shlex.split(command)[1:], self._set_button_label)
        self.start_button.disabled = False
        self._set_button_label("Start")
        if error_message:
            self._show_error(error_message)
        else:
            self.action_close_dialog(name)


def _create_select(choices: Mapping[str, str], initial_value: str | None = None) -> Select[str]:
    options = [
        (Text.assemble(sanitize_line(value) or "default", (f"  {description}", "dim")), value)
        for value, description in choices.items()
    ]
    return Select(options, value=initial_value or options[0][1], allow_blank=False, compact=True)
