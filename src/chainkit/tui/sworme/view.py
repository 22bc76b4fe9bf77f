"""The base class of the SWORME screen's three views."""

from typing import ClassVar

from textual.message import Message

from chainkit.errors import ChainkitError
from chainkit.runs.run import Run, list_runs
from chainkit.tasks.sworme.config import KIND
from chainkit.tui.widgets.content_panel import ContentPanel


class SwormeView(ContentPanel):
    """A view of the SWORME screen. `NAME` labels its tab."""

    NAME: ClassVar[str]
    HELP_TEXT: ClassVar[str]
    """The introduction in the help dialog."""

    class StatusChanged(Message):
        """Posted when `status_text` changes."""

    status_text = ""
    """Shown at the right of the view bar."""

    def activate_view(self) -> None:
        """Called when the user switches to this view from another view or page."""

    def deactivate_view(self) -> None:
        """Called when the user switches to another view or page."""

    def set_status_text(self, text: str) -> None:
        """Set `status_text` to `text`, and post `StatusChanged` if it differs."""
        if text != self.status_text:
            self.status_text = text
            self.post_message(self.StatusChanged())

    def has_meta_senses(self) -> bool:
        """Return whether meta-senses are available. If not, as with a custom lexicon, show why."""
        try:
            self.workspace.load_meta_senses()
        except ChainkitError as error:
            self.show_notice().show_error(error)
            return False
        return True

    def list_sworme_runs(self) -> list[Run]:
        """Return the project's SWORME runs, newest first."""
        return list_runs(self.workspace.project, KIND)
