"""The confirmation that an annotator with a blind queue gives before seeing other readings."""

from chainkit.errors import ChainkitError
from chainkit.project.queues import build_worklist
from chainkit.tui.pages import PAGES
from chainkit.tui.widgets.dialogs import PromptDialog
from chainkit.workspace import Workspace

CONFIRMATION_TEXT = "unblind"


def would_unblind(workspace: Workspace, page_name: str) -> bool:
    """Return whether `page_name` shows readings while `workspace`'s annotator has blind tasks."""
    if not any(page.shows_readings for page in PAGES if page.name == page_name):
        return False
    try:
        return build_worklist(workspace.project, workspace.annotator).blind
    except ChainkitError:  # the page reports an unreadable project itself
        return False


class UnblindDialog(PromptDialog):
    """Asks `annotator` to confirm opening the screen `page_name`.

    It accepts only CONFIRMATION_TEXT, so that typed-ahead keys cannot confirm it.
    """

    KEY_HINTS = (("enter", "confirm", "accept_input"), ("esc", "stay blind", "close_dialog(None)"))

    def __init__(self, annotator: str, page_name: str) -> None:
        super().__init__(
            f"{annotator} has an unfinished blind queue",
            f"{page_name.capitalize()} shows other readings of words, including those that you "
            "have yet to annotate. Each one that you see is recorded with your submission.\n\n"
            f"To show them until you quit, type “{CONFIRMATION_TEXT}”.",
        )

    def action_accept_input(self) -> None:
        if self.field.value.strip().casefold() == CONFIRMATION_TEXT:
            super().action_accept_input()
        else:
            self.field.value = ""
