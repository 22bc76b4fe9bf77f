"""The state and services that screens and widgets use. It imports no screen or widget."""

__lazy_modules__ = ["chainkit.runs.worker_client"]

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from msgspec.structs import replace
from textual.reactive import var
from textual.screen import Screen
from textual.timer import Timer

from chainkit.chains.edits import EditError
from chainkit.errors import ChainkitError
from chainkit.runs.worker_client import WorkerClient
from chainkit.settings import load_settings, update_settings
from chainkit.text import escape_control_characters
from chainkit.tui.clipboard import copy_to_system_clipboard, describe_copy
from chainkit.tui.clock import ActiveClock
from chainkit.tui.crash_handling import CrashHandlingApp
from chainkit.tui.keymap import Keymap
from chainkit.workspace import Workspace

VIEW_FLUSH_DELAY_SECONDS = 1.0


class BaseApp(CrashHandlingApp):
    """Shared state, settings, dialogs and notifications. See `ChainkitApp` for the arguments."""

    word: var[str | None] = var(None)
    """The current word, which each screen displays when it is activated."""
    source_name: var[str] = var("")

    def __init__(
        self,
        workspace: Workspace,
        word: str | None,
        source: str | None,
        words: Sequence[str],
        screen_options: dict[str, Any],
    ) -> None:
        super().__init__()
        self.workspace = workspace
        self.settings = load_settings()
        self.keymap = Keymap(self.settings.keys)
        self.set_keymap(self.keymap.overrides)  # before the KeyBar first renders
        self.requested_words = list(words)
        self.screen_options = screen_options
        self.clock = ActiveClock()
        self.set_reactive(BaseApp.word, word)
        self.set_reactive(BaseApp.source_name, source or workspace.get_default_source())
        self._pending_views: set[tuple[str, str]] = set()
        self._view_flush_timer: Timer | None = None
        self._last_notification = ""

    @cached_property
    def model_worker(self) -> WorkerClient:
        """The model worker process that all screens share. It starts on the first request."""
        loop = asyncio.get_running_loop()
        return WorkerClient(
            self.workspace.project.directory,
            lambda message: loop.call_soon_threadsafe(self.show_notification, message),
        )

    def on_unmount(self) -> None:
        if "model_worker" in vars(self):
            self.model_worker.close()
        self.flush_views()

    def save_settings(self, **changes: Any) -> None:
        """Apply `changes` to the settings and write them. They still apply if the write fails."""
        self.settings = replace(self.settings, **changes)
        with self.report_errors():
            update_settings(**changes)

    def switch_page(self, page: str, word: str | None = None) -> None:
        """Switch to the screen named `page`, and make `word`, if given, the current word."""
        if word is not None:
            self.word = word
            self.requested_words = [word] if page == "annotate" else []
        self.switch_mode(page)

    def show_dialog[Answer](
        self, dialog: Screen[Answer | None], on_answer: Callable[[Answer], object]
    ) -> None:
        """Open `dialog`, and call `on_answer` with its result unless that is None."""

        def handle_answer(answer: Answer | None) -> None:
            if answer is not None:
                with self.report_errors():
                    on_answer(answer)

        self.push_screen(dialog, handle_answer)

    def record_view(self, form: str, source: str) -> None:
        """Record that `source`'s reading of `form` was displayed. Every screen must call this."""
        self._pending_views.add((form, source))
        if self._view_flush_timer is None:
            self._view_flush_timer = self.set_timer(VIEW_FLUSH_DELAY_SECONDS, self.flush_views)

    def flush_views(self) -> None:
        """Write the buffered view records to the workspace."""
        views, self._pending_views, self._view_flush_timer = self._pending_views, set(), None
        if views:
            self.workspace.record_views(views)

    def show_notification(self, message: str, **options: Any) -> None:
        """Show `message` as plain text, replacing a repeat of it. `options` go to `App.notify`."""
        if message == self._last_notification:
            self.clear_notifications()
        self._last_notification = message
        self.notify(escape_control_characters(message), markup=False, **options)

    def copy_to_clipboard(self, text: str) -> None:
        """Copy `text` without a notification. Textual calls this for a selection in a field."""
        self._write_clipboard(text)

    def copy_text(self, text: str, subject: str) -> None:
        """Copy `text` and show the outcome, in which `subject` names it, as in "the command"."""
        self.show_notification(describe_copy(subject, self._write_clipboard(text)))

    def _write_clipboard(self, text: str) -> bool:
        """Return whether the copy is confirmed. A terminal never acknowledges OSC 52."""
        super().copy_to_clipboard(text)
        return copy_to_system_clipboard(text)

    def show_error(self, error: ChainkitError) -> None:
        """Show `error` as a notification: a warning for an EditError, otherwise an error."""
        if isinstance(error, EditError):  # an invalid edit, not a failure
            self.show_notification(error.message, severity="warning")
        else:
            self.show_notification(f"{error.title}\n{error.message}", severity="error", timeout=10)

    @contextmanager
    def report_errors(self) -> Iterator[None]:
        """Catch a ChainkitError and show it. `run_action` wraps every action in this."""
        try:
            yield
        except ChainkitError as error:
            self.show_error(error)

    async def run_action(self, *args: Any, **kwargs: Any) -> bool:
        with self.report_errors():
            return await super().run_action(*args, **kwargs)
        return True
