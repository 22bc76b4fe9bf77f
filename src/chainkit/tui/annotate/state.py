"""The state that the editor writes and its panes read."""

from contextlib import suppress

from chainkit.chains import edits, navigation
from chainkit.chains.label_names import LABEL_NAMES_BY_SETTING
from chainkit.chains.model import Label, Sense, Word
from chainkit.chains.navigation import Cursor
from chainkit.chains.rules import Finding, check
from chainkit.project.drafts import Draft


class EditorState:
    """The draft being edited, the cursor, and the validation findings."""

    draft: Draft
    """Undefined until the first draft is loaded."""

    def __init__(self) -> None:
        self.is_loaded = False
        self.terms = LABEL_NAMES_BY_SETTING["lay"]
        self.cursor = Cursor("")
        self.findings: list[Finding] = []
        self.chosen_parent: str | None = None
        """The parent id that the next label key assigns to the current sense."""
        self.rejected_number = ""
        """A typed parent number that is not legal. Kept as a prefix: 12 may be legal if 1 is
        not."""
        self.is_on_forced_prototype = False
        """Whether the last edit made the current sense a prototype as its only legal label."""
        self.recent_parents: list[str] = []
        """The parents of the links made in this word, most recent first."""
        self.previewed_parse: Word | None = None
        """A parse whose labels are shown beside the unlabelled senses."""

    @property
    def word(self) -> Word:
        return self.draft.step.word

    @property
    def sense(self) -> Sense:
        return self.word.sense(self.cursor.sense_id)

    @property
    def preview_word(self) -> Word:
        """The word with `previewed_parse` applied to its unlabelled senses."""
        if self.previewed_parse and not all(map(navigation.is_attached, self.word.senses)):
            with suppress(edits.EditError):  # the parse has no split senses
                return navigation.apply_suggestion(self.word, self.previewed_parse)
        return self.word

    def get_parent_for_label(self, label: Label) -> str | None:
        """Return `chosen_parent`, or else the current sense's default parent for `label`."""
        default_parent = navigation.choose_default_parent(
            self.word, self.sense, label, self.recent_parents
        )
        return self.chosen_parent or default_parent

    def move_cursor(self, cursor: Cursor, chosen_parent: str | None, rejected_number: str) -> None:
        """Set the cursor, drop `chosen_parent` if it is illegal there, and validate the word."""
        self.cursor, self.rejected_number = (
            navigation.clamp_cursor(self.word, cursor),
            rejected_number,
        )
        self.is_on_forced_prototype = False
        legal_parents = (
            edits.get_valid_parents(self.word, self.cursor.sense_id) if chosen_parent else ()
        )
        self.chosen_parent = (
            chosen_parent if self.word.find_sense(chosen_parent) in legal_parents else None
        )
        self.findings = check(self.word, self.terms, need_slippages=True)
