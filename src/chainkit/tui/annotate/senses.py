"""The sense list, with the bindings that label, split and add senses."""

from rich.text import Text
from textual.events import Key

from chainkit.chains import edits, navigation
from chainkit.chains.label_names import LabelNames
from chainkit.chains.model import Label, Sense, Word
from chainkit.chains.navigation import Cursor
from chainkit.drawing.captions import get_gloss, get_style_role, render_definition
from chainkit.drawing.styled_text import Line, Span
from chainkit.text import sanitize_line
from chainkit.tui.annotate.messages import (
    ApplyEdit,
    MoveCursor,
    OpenPrompt,
    Proceed,
    PromptKind,
    RejectTextEntry,
    ShowStatus,
)
from chainkit.tui.annotate.pane import PaneRow, SelectablePane
from chainkit.tui.keymap import create_binding, create_movement_bindings
from chainkit.tui.widgets.dialogs import Choice, PickerDialog
from chainkit.tui.widgets.lines_view import wrap_with_hanging_indent


class SenseList(SelectablePane, can_focus=True):
    """Lists the senses of the word with their labels, and posts edits for the current sense."""

    KEYS_HEADING = "In the sense list"
    FOCUS_ON_CLICK = False  # a drag selects text without leaving the feature field
    BINDINGS = [
        create_binding(
            "enter",
            "advance_or_submit",
            "annotate.proceed",
            "Go to what is missing, or submit the word",
        ),
        *create_movement_bindings(
            "Previous or next sense",
            ("up,k", "move_cursor(-1)", "annotate.up"),
            ("down,j", "move_cursor(1)", "annotate.down"),
        ),
        create_binding(
            "c", "set_label('prototype')", "annotate.prototype", "Label as core (prototype)"
        ),
        create_binding("m", "set_label('metaphor')", "annotate.metaphor", "Label as a metaphor"),
        create_binding(
            "a", "set_label('metonymy')", "annotate.metonymy", "Label as an association (metonymy)"
        ),
        create_binding("p", "pick_parent", "annotate.pick_parent", "Pick the parent from a list"),
        create_binding(
            "backspace",
            "remove_label",
            "annotate.unlabel",
            "Remove the number that you typed, or else the label",
        ),
        create_binding(
            "tab", "open_slippage", "annotate.slippage", "Open this metaphor's slippage"
        ),
        create_binding(
            "f",
            "edit_features",
            "annotate.features",
            "Add, reword or delete this sense's own features",
        ),
        create_binding(
            "u", "toggle_sense_known", "annotate.unknown", "Mark the sense as unknown, or known"
        ),
        create_binding(
            "U", "toggle_word_known", "annotate.unknown_word", "Mark the word as unknown, or known"
        ),
        create_binding(
            "s", "toggle_split", "annotate.split", "Split the sense, or merge its halves"
        ),
        create_binding("v", "add_virtual_sense", "annotate.add_virtual", "Add a virtual sense"),
        create_binding(
            "x,delete",
            "delete_virtual_sense",
            "annotate.delete_virtual",
            "Delete this virtual sense",
        ),
        create_binding(
            "e",
            "edit_definition",
            "annotate.define",
            "Edit the definition of a half or a virtual sense",
        ),
    ]

    def build_rows(self, width: int) -> list[PaneRow]:
        state, word = self.state, self.state.word
        incomplete_ids = {finding.sense for finding in state.findings}
        id_width = max(len(sense.id) for sense in word.senses)
        rows = []
        for sense, suggested_sense in zip(word.senses, state.preview_word.senses, strict=True):
            is_current = sense.id == state.cursor.sense_id
            prefix = [
                Span("▸" if is_current else " ", "bold"),
                Span(" " if sense.id in incomplete_ids else "✓", "kept"),
                Span(f" {sanitize_line(sense.id):>{id_width}} ", "bold"),
            ]
            text = [*_render_sense_tags(word, sense, state.terms), *render_definition(sense)]
            if navigation.is_attached(suggested_sense) and not navigation.is_attached(sense):
                text.insert(
                    0, Span(f"({_format_link(suggested_sense, state.terms)}?) ", "italic mark")
                )
            text_start = sum(len(span.text) for span in prefix)
            for line in wrap_with_hanging_indent(prefix, text, width):
                spans = [span._replace(sense=sense.id) for span in line]
                rows.append(PaneRow(spans, is_current, text_start))
        return rows

    async def handle_click(self, target: str) -> None:
        self.post_message(MoveCursor(Cursor(target)))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self.state.is_loaded

    def on_key(self, event: Key) -> None:
        if not self.state.is_loaded:
            return
        if event.key.isdecimal():
            event.stop()
            self._select_parent_by_digit(event.key)

    def _select_parent_by_digit(self, digit: str) -> None:
        """Choose the parent from a typed `digit`.

        1 then 2 selects sense 12, if it exists. Repeating a number cycles through its senses: 3A
        and 3B for 3, or the virtual senses for 0.
        """
        state = self.state
        chosen_parent = state.word.find_sense(state.chosen_parent)
        legal_parents = edits.get_valid_parents(state.word, state.sense.id)
        numbers = {sense.unsplit_id for sense in state.word.senses}
        extended_number = (
            chosen_parent.unsplit_id + digit if chosen_parent else state.rejected_number + digit
        )
        number = extended_number if extended_number in numbers else digit
        candidate_ids = [
            s.id for s in legal_parents if s.unsplit_id == number or (number == "0" and s.virtual)
        ]
        next_index = (
            candidate_ids.index(chosen_parent.id) + 1
            if chosen_parent and chosen_parent.id in candidate_ids
            else 0
        )
        if candidate_ids:
            self.post_message(
                MoveCursor(state.cursor, candidate_ids[next_index % len(candidate_ids)])
            )
        else:
            status = f"Sense {state.sense.id} cannot extend a sense {number}"
            self.post_message(MoveCursor(state.cursor, rejected_number=number, status=status))

    def _check_parent_number(self) -> None:
        """Raise EditError if the typed parent number was rejected, so no default replaces it."""
        state = self.state
        if number := state.rejected_number:
            self.post_message(MoveCursor(state.cursor))
            raise edits.EditError(f"Sense {state.sense.id} cannot extend a sense {number}.")

    def action_move_cursor(self, offset: int) -> None:
        senses = self.state.word.senses
        target = senses[(senses.index(self.state.sense) + offset) % len(senses)]
        self.post_message(MoveCursor(Cursor(target.id)))

    def action_advance_or_submit(self) -> None:
        self._check_parent_number()
        state, label = self.state, self.state.sense.label
        if state.chosen_parent is None:
            self.post_message(Proceed())
        elif label in (Label.METAPHOR, Label.METONYMY):
            self.action_set_label(label)
        else:
            self.post_message(ShowStatus(f"Now choose how it extends {state.chosen_parent}"))

    def action_set_label(self, label_value: str) -> None:
        state, label = self.state, Label(label_value)
        if state.is_on_forced_prototype and label is Label.PROTOTYPE:
            return
        try:
            if label is not Label.PROTOTYPE:
                self._check_parent_number()
            self._set_label(
                label, None if label is Label.PROTOTYPE else state.get_parent_for_label(label)
            )
        except edits.EditError as error:
            # The cursor does not advance, so the next keys would apply to the wrong sense.
            self.post_message(RejectTextEntry(error.message))

    def _set_label(self, label: Label, parent: str | None) -> None:
        state, sense = self.state, self.state.sense
        if label is not Label.PROTOTYPE and parent is None:
            raise edits.EditError(
                f"Every other sense comes from sense {sense.id}, so it has none to extend. "
                f"Make another one {state.terms.format_with_article(Label.PROTOTYPE)} first."
            )
        description = f"the label of {sense.id}"
        labelled_word = edits.attach(state.word, sense.id, label, parent)
        word = navigation.infer_last_prototype(labelled_word)
        # The forced prototype's label key may still be typed, and must not relabel another sense.
        # If a feature row opens next, every character is text instead.
        if word != labelled_word and navigation.find_next_incomplete(word) is None:
            cursor = navigation.find_next_incomplete(labelled_word)
            assert cursor
            prototype_term = state.terms.format_with_article(Label.PROTOTYPE)
            status = f"Sense {cursor.sense_id} can only be {prototype_term}"
            self.post_message(
                ApplyEdit(
                    description,
                    word,
                    cursor,
                    status=status,
                    forces_prototype=True,
                    used_parent=parent,
                )
            )
            return
        later_senses = state.word.senses[state.word.senses.index(sense) + 1 :]
        is_reviewing = later_senses and all(map(navigation.is_attached, state.word.senses))
        next_cursor = (
            Cursor(later_senses[0].id)
            if is_reviewing
            else navigation.find_next_incomplete(word, sense.id)
        )
        self.post_message(
            ApplyEdit(description, word, next_cursor or state.cursor, used_parent=parent)
        )

    def action_remove_label(self) -> None:
        state, sense = self.state, self.state.sense
        if state.chosen_parent or state.rejected_number:
            self.post_message(MoveCursor(state.cursor))
        else:
            word = edits.attach(state.word, sense.id, None)
            self.post_message(ApplyEdit(f"removing the label of {sense.id}", word))

    def action_pick_parent(self) -> None:
        state, sense = self.state, self.state.sense
        legal_parents = edits.get_valid_parents(state.word, sense.id)
        choices = [
            Choice(
                candidate.id,
                Text(sanitize_line(f"{candidate.id} {get_gloss(candidate)}")),
                candidate not in legal_parents,
            )
            for candidate in state.word.senses
        ]

        def select_parent(parent: str) -> None:
            if sense.label in (Label.METAPHOR, Label.METONYMY):
                self._set_label(sense.label, parent)
            else:
                self.post_message(MoveCursor(state.cursor, parent))

        default_parent = state.get_parent_for_label(Label.METAPHOR)
        picker = PickerDialog(
            f"Which sense does {sense.id} extend?", choices, current=default_parent
        )
        self.app.show_dialog(picker, select_parent)

    def action_open_slippage(self) -> None:
        word, sense = self.state.word, self.state.sense
        related = (sense, *word.children(sense))
        metaphor = next((s for s in related if s.label is Label.METAPHOR and s.parent), None)
        if metaphor is None:
            self.post_message(RejectTextEntry("Only a metaphor has a slippage."))
            return
        self.post_message(
            MoveCursor(navigation.find_incomplete_row(word, metaphor) or Cursor(metaphor.id, 0))
        )

    def action_edit_features(self) -> None:
        sense = self.state.sense
        self.post_message(
            MoveCursor(Cursor(sense.id, len(sense.own_features), in_own_features=True))
        )

    def action_toggle_sense_known(self) -> None:
        state, sense = self.state, self.state.sense
        word = edits.set_sense_known(state.word, sense.id, not sense.known)
        self.post_message(ApplyEdit(f"whether {sense.id} is known", word))

    def action_toggle_word_known(self) -> None:
        word = edits.set_word_known(self.state.word, not self.state.word.known)
        self.post_message(ApplyEdit("whether the word is known", word))

    def action_toggle_split(self) -> None:
        if (sense := self.state.sense).split:
            self._merge_halves(sense)
        else:
            self.post_message(OpenPrompt(PromptKind.LITERAL_HALF, sense.definition))

    def _merge_halves(self, half: Sense) -> None:
        state = self.state
        lexicon_word = self.app.workspace.lexicon.get_word(state.word.form)
        unsplit_sense = next(
            (s for s in (lexicon_word.senses if lexicon_word else ()) if s.key == half.key), half
        )
        word = edits.merge_halves(state.word, half.id, unsplit_sense.definition)
        self.post_message(ApplyEdit(f"merging {half.unsplit_id}", word))

    def action_add_virtual_sense(self) -> None:
        self.post_message(OpenPrompt(PromptKind.VIRTUAL, ""))

    def action_delete_virtual_sense(self) -> None:
        state, sense = self.state, self.state.sense
        word = edits.delete_virtual_sense(state.word, sense.id)
        self.post_message(
            ApplyEdit(f"deleting {sense.id}", word, navigation.find_next_incomplete(word))
        )

    def action_edit_definition(self) -> None:
        self.post_message(OpenPrompt(PromptKind.DEFINITION, self.state.sense.definition))


def _format_link(sense: Sense, terms: LabelNames) -> str:
    parent = "" if sense.label is Label.PROTOTYPE else f" of {sanitize_line(sense.parent or '?')}"
    return terms.get_name(sense.label) + parent


def _render_sense_tags(word: Word, sense: Sense, terms: LabelNames) -> Line:
    """Return the label and flags of `sense`, such as "metaphor of 1, unknown"."""
    tags = [_format_link(sense, terms)] if sense.label else []
    flags = {
        "virtual": sense.virtual,
        "conduit": sense.id in word.conduits,
        "unknown": not sense.known,
    }
    tags += [name for name, is_set in flags.items() if is_set]
    return (
        [Span(", ".join(tags), f"bold {get_style_role(sense)}"), Span(" · ", "muted")]
        if tags
        else []
    )
