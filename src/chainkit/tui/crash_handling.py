"""Keep drafts through an exception, a signal or a kill, and never print local variables."""

from typing import Any, Protocol

from rich.console import Console, RenderableType
from textual.worker import WorkerFailed

from chainkit.error_reports import log_crash, log_failure
from chainkit.errors import ChainkitError
from chainkit.tui.typeahead import OrderedKeysApp


class DraftEditor(Protocol):
    """The methods of `tui.annotate.editor.Editor` that the app calls to save unsaved text."""

    def save_draft(self) -> None:
        """Save pending text and elapsed time as part of the draft's history."""

    def autosave_text(self) -> None:
        """Write pending text to the stored draft, without adding an undo step."""


class CrashHandlingApp(OrderedKeysApp):
    """Textual has no public hook for unhandled exceptions, so this overrides two private ones."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.crash_errors: list[ChainkitError] = []
        """The errors to print once the terminal is restored. Empty unless the app crashed."""

    def get_editors(self) -> list[DraftEditor]:
        """Return the editors on the screen stack."""
        return [screen.editor for screen in self.screen_stack if hasattr(screen, "editor")]

    def save_drafts(self) -> None:
        """Store the unsaved text of every editor on the screen stack."""
        for editor in self.get_editors():
            editor.save_draft()

    def _handle_exception(self, error: Exception) -> None:
        if not self.crash_errors:
            cause = error.error if isinstance(error, WorkerFailed) else error
            self._record_crash(cause if isinstance(cause, ChainkitError) else log_crash(cause))
        super()._handle_exception(error)

    def _fatal_error(self) -> None:
        """Replace Textual's traceback, which shows local variables."""
        self.panic()

    def panic(self, *renderables: RenderableType) -> None:
        """Log `renderables` and exit. Textual's input thread calls this with its traceback."""
        if not self.crash_errors:
            console = Console(color_system=None)
            with console.capture() as capture:
                console.print(*renderables)
            summary = "Cannot read the terminal's input. Check that its encoding is UTF-8."
            self._record_crash(log_failure("Unexpected error", summary, capture.get()))
        super().panic()

    def _record_crash(self, error: ChainkitError) -> None:
        self.crash_errors.append(error)
        try:
            self.save_drafts()  # before shutdown removes the widgets that hold the text
        except Exception as save_error:
            cause = save_error if isinstance(save_error, ChainkitError) else log_crash(save_error)
            self.crash_errors.append(ChainkitError("The last text typed is not saved", str(cause)))
