"""A modal editor in which an adjudicator revises a copy of a reading."""

__lazy_modules__ = ["chainkit.tui.base"]


from rich.text import Text
from textual.app import ComposeResult
from textual.screen import ModalScreen
from textual.widgets import Static

from chainkit.chains.model import Word
from chainkit.chains.navigation import Cursor
from chainkit.project import drafts
from chainkit.project.drafts import Draft, DraftStep
from chainkit.project.worklist import Task
from chainkit.text import sanitize_line
from chainkit.tui.annotate.editor import NOTIFICATION_CSS, Editor
from chainkit.tui.base import BaseApp
from chainkit.tui.keymap import create_binding
from chainkit.tui.widgets.key_bar import KeyBar
from chainkit.tui.widgets.page import Page


class ReviseScreen(ModalScreen[Word | None]):
    """Dismisses with the revised word, or None. Reopening the same reading resumes its draft.

    Args:
        word: The reading to copy.
        draft_owner: The annotator name under which the draft is stored.
        rater: The author of `word`, shown in the heading.
        sense_id: The initial cursor position in a new draft.
    """

    app: BaseApp
    HELP_TEXT = "Edit the copy, and submit it to save it. The rater's reading is not changed."
    AUTO_FOCUS = ""
    CSS = NOTIFICATION_CSS
    HORIZONTAL_BREAKPOINTS = Page.HORIZONTAL_BREAKPOINTS
    VERTICAL_BREAKPOINTS = Page.VERTICAL_BREAKPOINTS
    DEFAULT_CSS = """
    ReviseScreen { background: $background; }
    ReviseScreen #heading { dock: top; height: 1; padding: 0 1; background: $panel; }
    """
    BINDINGS = [
        create_binding(
            "escape", "close_editor", "revise.leave", "Close the editor and keep the draft", "Leave"
        ),
        create_binding("question_mark,f1", "app.show_help", "app.help", "Help"),
    ]

    def __init__(self, word: Word, draft_owner: str, rater: str, sense_id: str | None) -> None:
        super().__init__()
        self.rater, self.sense_id = rater, sense_id
        self.initial_step, self.draft_owner = DraftStep(word), draft_owner
        self.editor = Editor()

    def compose(self) -> ComposeResult:
        yield Static(Text(f"Editing a copy of {sanitize_line(self.rater)}'s reading"), id="heading")
        yield self.editor
        yield KeyBar()

    def on_mount(self) -> None:
        project, task = self.app.workspace.project, Task(self.initial_step.word.form)
        matching_drafts = (
            draft
            for draft in drafts.load_drafts(project, self.draft_owner, task)
            if draft.steps[0] == self.initial_step
        )
        self.editor.load_draft(
            next(matching_drafts, None)
            or Draft(project, self.draft_owner, task, [self.initial_step])
        )
        if self.sense_id and not self.editor.draft.can_undo:
            self.editor.set_cursor(Cursor(self.sense_id))

    def action_close_editor(self) -> None:
        self.editor.save_draft()
        self.dismiss(None)

    def on_editor_finished(self) -> None:
        # Keep the draft: only the caller knows whether storing the word succeeds.
        if self.is_active:  # a double click posts Finished twice
            self.dismiss(self.editor.word)
