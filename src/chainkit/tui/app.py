"""The application: its screens, global key bindings, theme and entry point."""

__lazy_modules__ = ["chainkit.tui.widgets.command_palette", "chainkit.tui.widgets.help"]

from collections.abc import Collection, Sequence
from typing import Any

from textual import events
from textual.binding import Binding
from textual.filter import LineFilter
from textual.screen import Screen

from chainkit.error_reports import report_error
from chainkit.errors import ChainkitError
from chainkit.progress import ignore_progress
from chainkit.settings import list_unknown_settings
from chainkit.storage.paths import get_settings_path
from chainkit.tui.autosave import AutosavingApp
from chainkit.tui.blinding import UnblindDialog, would_unblind
from chainkit.tui.control_codes import ControlCodeFilter, sanitize_pasted_text
from chainkit.tui.keymap import create_binding, format_key_short
from chainkit.tui.pages import PAGES
from chainkit.tui.themes import DARK_THEME, LIGHT_THEME
from chainkit.tui.widgets.command_palette import create_command_picker, list_commands
from chainkit.tui.widgets.help import HelpDialog
from chainkit.workspace import Workspace

ACTIVITY_EVENTS = (
    events.Key,
    events.Paste,
    events.MouseDown,
    events.MouseScrollDown,
    events.MouseScrollUp,
    events.AppFocus,
)


class ChainkitApp(AutosavingApp):
    """The chainkit TUI.

    Args:
        workspace: The project and data sources to use.
        page: The name of the initial screen.
        word: The initial current word.
        source: The initial source name. None selects the workspace's default.
        words: The words that Annotate opens first.
        **screen_options: Initial values that individual screens consume, such as `parser`.
    """

    TITLE = "chainkit"
    MODES = {page.name: page.create_screen for page in PAGES}
    ENABLE_COMMAND_PALETTE = False  # replaced by a PickerDialog, which supports typeahead
    CSS = """
    .panel {
        border: round $border-blurred;
        border-title-color: $text-muted;
        border-subtitle-color: $text-muted;
        background: $background;
    }
    .panel:focus, .panel:focus-within {
        border: round $primary; border-title-color: $primary; border-title-style: bold;
    }
    /* Docked at the top, because the fields and prompts are at the bottom. */
    ToastRack { dock: top; align: right top; margin: 1 0 0 0; }
    Toast { width: auto; max-width: 70%; margin: 0; padding: 0 1; background: $surface; }
    Toast.-information { border: round $success; }
    Toast.-warning { border: round $warning; }
    Toast.-error { border: heavy $error; }
    .hint { color: $text-muted; }
    * { scrollbar-size-vertical: 1; scrollbar-background: $surface; }
    """
    BINDINGS = [
        *(
            create_binding(
                page.key,
                f"switch_page('{page.name}')",
                f"app.{page.name}",
                f"{page.title}: {page.description}",
            )
            for page in PAGES
        ),
        create_binding("question_mark,f1", "show_help", "app.help", "Help"),
        Binding(
            "ctrl+p",
            "show_commands",
            "Find a command",
            id="app.commands",
            show=False,
            priority=True,
        ),
        create_binding(
            "ctrl+t", "switch_theme", "app.theme", "Switch between light and dark themes"
        ),
        Binding("ctrl+q", "quit", "Quit", id="app.quit", show=False, priority=True),
    ]

    def __init__(
        self,
        workspace: Workspace,
        page: str = "browse",
        word: str | None = None,
        source: str | None = None,
        words: Sequence[str] = (),
        **screen_options: Any,
    ) -> None:
        self._initial_page = page
        self._control_code_filter = ControlCodeFilter()
        super().__init__(workspace, word, source, words, screen_options)
        self._reported_settings_errors: set[str] = set()
        self._unblinded_annotators: set[str] = set()
        self.register_theme(DARK_THEME)
        self.register_theme(LIGHT_THEME)
        is_known_theme = self.settings.theme in self.available_themes
        self.theme = self.settings.theme if is_known_theme else DARK_THEME.name

    async def on_mount(self) -> None:
        # Not DEFAULT_MODE: with eager tasks, as in a terminal, the widgets of the default mode
        # mount before Textual stores its screen stack, and an Input then raises ScreenStackError.
        if self._needs_unblinding(self._initial_page):
            await self.switch_mode("annotate")
            self.call_after_refresh(self.switch_page, self._initial_page)
        else:
            await self.switch_mode(self._initial_page)
        self.install_signal_handlers()
        errors = [f"Unknown setting “{name}”." for name in list_unknown_settings()]
        if self.theme != self.settings.theme:
            errors.append(
                f"theme must be {DARK_THEME.name} or {LIGHT_THEME.name}, "
                f"not “{self.settings.theme}”."
            )
        self._report_settings_errors(errors + self.keymap.errors)
        if self.keymap.overrides:
            self._check_key_conflicts(self.screen)
            self.screen_change_signal.subscribe(self, self._check_key_conflicts)

    def _check_key_conflicts(self, screen: Screen[Any]) -> None:
        screen.call_after_refresh(
            lambda: self._report_settings_errors(self.keymap.find_conflicts(screen))
        )

    def _report_settings_errors(self, errors: Collection[str]) -> None:
        if new_errors := [error for error in errors if error not in self._reported_settings_errors]:
            self._reported_settings_errors.update(new_errors)
            self.show_notification(
                "\n".join([f"Fix {get_settings_path()}", *new_errors]),
                severity="warning",
                timeout=30,
            )

    def get_key_display(self, binding: Binding) -> str:
        return binding.key_display or format_key_short(binding.key)

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [self._control_code_filter, *super().get_line_filters()]

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.AppBlur):
            self.clock.pause_timing()
        elif isinstance(event, ACTIVITY_EVENTS):
            self.clock.record_activity()
        if isinstance(event, events.Paste):
            event.text = sanitize_pasted_text(event.text)
        await super().on_event(event)

    async def action_quit(self) -> None:
        try:
            self.save_drafts()
        except ChainkitError as error:
            warning = f"{error}\nThe text being typed is not saved. Quit again to discard it."
            if warning != self._last_notification:
                self.show_notification(warning, severity="error", timeout=30)
                return
        await super().action_quit()

    def _needs_unblinding(self, page: str) -> bool:
        is_unblinded = self.workspace.annotator in self._unblinded_annotators
        return not is_unblinded and would_unblind(self.workspace, page)

    def switch_page(self, page: str, word: str | None = None) -> None:
        """Switch to `page` at `word`, after a confirmation if it would unblind the annotator."""

        def confirm_unblinding(_: str) -> None:
            self._unblinded_annotators.add(self.workspace.annotator)
            self.switch_page(page, word)

        if self._needs_unblinding(page):
            self.show_dialog(UnblindDialog(self.workspace.annotator, page), confirm_unblinding)
        else:
            super().switch_page(page, word)

    def action_switch_page(self, page: str) -> None:
        self.switch_page(page)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("switch_page", "show_screens"):
            return not self.screen.is_modal
        if action in ("show_help", "show_commands"):  # dialogs have no KeyBar
            return not self.screen.is_modal or bool(self.screen.query("KeyBar"))
        return True

    def action_show_help(self) -> None:
        self.push_screen(HelpDialog(self.screen, self.keymap))

    def action_show_commands(self) -> None:
        self._show_command_picker("Commands")

    def action_show_screens(self) -> None:
        self._show_command_picker("Screens", action_prefix="switch_page(")

    def _show_command_picker(self, title: str, action_prefix: str = "") -> None:
        commands = list_commands(self.screen, self.keymap).items()
        matching_commands = {
            name: command for name, command in commands if command.action.startswith(action_prefix)
        }

        def run_command(name: str) -> None:
            _, action, node = matching_commands[name]
            node.call_later(self.run_action, action, node)  # runs after the dialog closes

        self.show_dialog(create_command_picker(title, matching_commands), run_command)

    def action_switch_theme(self) -> None:
        self.theme = LIGHT_THEME.name if self.current_theme.dark else DARK_THEME.name
        self.save_settings(theme=self.theme)


def run_app(workspace: Workspace, page: str = "browse", **options: Any) -> int:
    """Run the TUI on `workspace` until the user quits or it crashes, and return the exit status.

    `page` and `options` are passed to `ChainkitApp`.
    """
    workspace.progress = ignore_progress
    app = ChainkitApp(workspace, page, **options)
    app.run()
    for error in app.crash_errors:
        report_error(error)
    return ChainkitError.exit_status if app.crash_errors else 0
