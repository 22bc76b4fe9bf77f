"""Messages that panes post to the editor, which is the only writer of `EditorState`."""

from dataclasses import dataclass
from enum import StrEnum

from textual.message import Message

from chainkit.chains.model import Word
from chainkit.chains.navigation import Cursor


class PromptKind(StrEnum):
    """The kinds of text prompt. Drafts store the values in `DraftStep.prompt`."""

    NOTE = "note"
    VIRTUAL = "virtual"
    DEFINITION = "definition"
    LITERAL_HALF = "literal half"
    METAPHORICAL_HALF = "metaphorical half"


@dataclass
class ApplyEdit(Message):
    """Store `word` as an undoable step, then move to `cursor` and show `status`."""

    description: str
    word: Word
    cursor: Cursor | None = None
    status: str = ""
    forces_prototype: bool = False
    used_parent: str | None = None
    """The parent of the link that the edit makes, which becomes the default parent."""


@dataclass
class MoveCursor(Message):
    """Move to `cursor` and show `status`. Pending text in the feature field is stored first."""

    cursor: Cursor
    chosen_parent: str | None = None
    rejected_number: str = ""
    status: str = ""


@dataclass
class RewordFeature(Message):
    """Move to `origin`, the row that defines a feature, and put `typed_text` in the field."""

    origin: Cursor
    typed_text: str


@dataclass
class ShowStatus(Message):
    """Show `status` in the status line."""

    status: str


class Proceed(Message):
    """Move to the next incomplete item, or finish the word if it is valid."""


@dataclass
class OpenPrompt(Message):
    """Open the text prompt of type `kind`, filled with `initial_text`."""

    kind: PromptKind
    initial_text: str


@dataclass
class RejectTextEntry(Message):
    """Show `reason` modally, so that text typed after a rejected key runs no command."""

    reason: str


@dataclass
class RunSenseBinding(Message):
    """Run the sense list's binding `binding_id`, whose hint was clicked."""

    binding_id: str
