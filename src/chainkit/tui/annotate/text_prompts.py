"""Text prompts for notes and definitions. An open prompt is saved in the draft and resumed."""

__lazy_modules__ = ["chainkit.tui.base"]

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

from chainkit.chains import edits
from chainkit.chains.model import Word
from chainkit.chains.navigation import Cursor
from chainkit.chains.rules import is_same_text
from chainkit.errors import ChainkitError
from chainkit.text import sanitize_line
from chainkit.tui.annotate.dialogs import WrappingPromptDialog
from chainkit.tui.annotate.messages import PromptKind
from chainkit.tui.annotate.state import EditorState
from chainkit.tui.base import BaseApp


class PromptHost(Protocol):
    """The editor methods that store answers, synchronously so that an error can reopen a prompt."""

    app: BaseApp

    def commit_step(
        self, description: str, word: Word, next_cursor: Cursor | None = None, **step_changes: Any
    ) -> None: ...

    def save_draft(self) -> None: ...


class TextPromptController:
    """Opens prompts for the word in `state`, and commits their answers through `host`."""

    def __init__(self, state: EditorState, host: PromptHost) -> None:
        self.state, self.host = state, host
        self._active_prompt: tuple[tuple[str, ...], WrappingPromptDialog] | None = None

    @property
    def pending_prompt(self) -> tuple[str, ...]:
        """The open prompt's kind and texts, as in `DraftStep.prompt`, or () if none is open."""
        return (
            (*self._active_prompt[0], self._active_prompt[1].field.text)
            if self._active_prompt
            else ()
        )

    def open_prompt(self, kind: str, *texts: str) -> None:
        """Open the prompt whose `PromptKind` is `kind`, with the `texts` entered so far."""
        handlers: dict[str, Callable[..., None]] = {
            PromptKind.NOTE: self.prompt_for_note,
            PromptKind.VIRTUAL: self.prompt_for_virtual_sense,
            PromptKind.DEFINITION: self.prompt_for_definition,
            PromptKind.LITERAL_HALF: self.prompt_for_literal_half,
            PromptKind.METAPHORICAL_HALF: self.prompt_for_metaphorical_half,
        }
        handlers[kind](*texts)

    def prompt_for_note(self, text: str) -> None:
        """Prompt for the word's note, starting from `text`."""
        state = self.state
        self._show_prompt(
            (PromptKind.NOTE,),
            f"Note on {state.word.form}",
            "It is stored with your submission, for the project lead.",
            text,
            lambda note: self.host.commit_step("the note", state.word, note=note.strip()),
        )

    def prompt_for_virtual_sense(self, text: str) -> None:
        """Prompt for the definition of a new virtual sense, starting from `text`."""

        def add_virtual_sense(definition: str) -> None:
            word = edits.add_virtual_sense(self.state.word, definition)
            self.host.commit_step(f"adding {word.senses[-1].id}", word, Cursor(word.senses[-1].id))

        edits.add_virtual_sense(self.state.word, "a")  # validate before prompting
        question = "Define the sense that the chain needs and the lexicon lacks."
        self._show_prompt(
            (PromptKind.VIRTUAL,), "Add a virtual sense", question, text, add_virtual_sense
        )

    def prompt_for_definition(self, text: str) -> None:
        """Prompt for the definition of the current split or virtual sense, starting from `text`."""
        state, sense = self.state, self.state.sense
        set_definition = partial(edits.set_definition, state.word, sense.id)
        edits.check_definition_editable(sense)

        def commit_definition(definition: str) -> None:
            self.host.commit_step(f"the definition of {sense.id}", set_definition(definition))

        other_half = edits.get_other_half(state.word, sense)
        question = "Its definition:"
        defaults = []
        if other_half:
            question = (
                f"{other_half.id}: {sanitize_line(other_half.definition)}\n\nDefine {sense.id}."
            )
            defaults = [other_half.definition]
        self._show_prompt(
            (PromptKind.DEFINITION,),
            f"Sense {sense.id}",
            question,
            text,
            commit_definition,
            defaults,
        )

    def prompt_for_literal_half(self, text: str) -> None:
        """Start a split: prompt for the literal definition, starting from `text`."""
        sense = self.state.sense
        edits.split_sense(self.state.word, sense.id, "a", "b")  # validate before prompting
        self._show_prompt(
            (PromptKind.LITERAL_HALF,),
            f"Split sense {sense.id}",
            f"{sanitize_line(sense.definition)}\n\nDefine {sense.id}A, its literal use.",
            text,
            lambda literal: self.prompt_for_metaphorical_half(literal, sense.definition),
            defaults=[sense.definition],
        )

    def prompt_for_metaphorical_half(self, literal: str, text: str) -> None:
        """Finish a split whose literal definition is `literal`, starting from `text`."""
        state, sense = self.state, self.state.sense
        split_sense = partial(edits.split_sense, state.word, sense.id, literal)
        split_sense(f"not {literal}")  # raises for an empty `literal`
        self._show_prompt(
            (PromptKind.METAPHORICAL_HALF, literal),
            f"Split sense {sense.id}",
            f"{sense.id}A: {sanitize_line(literal)}\n\n"
            f"Now define {sense.id}B, its metaphorical use.",
            text,
            lambda metaphorical: self.host.commit_step(
                f"splitting {sense.id}", split_sense(metaphorical), Cursor(f"{sense.id}A")
            ),
            defaults=[sense.definition, literal],
        )

    def _show_prompt(
        self,
        prompt_state: tuple[str, ...],
        title: str,
        question: str,
        text: str,
        on_accept: Callable[[str], None],
        defaults: Sequence[str] = (),
        error: str = "",
    ) -> None:
        """Open a prompt, and reopen it with the error if `on_accept` raises ChainkitError.

        `prompt_state` is the prompt kind and any earlier answers. If `text` equals one of
        `defaults`, it is selected, so that typing replaces it.
        """

        def handle_answer(answer: str | None) -> None:
            self._active_prompt = None
            with self.host.app.report_errors():
                if answer is None:
                    self.host.save_draft()  # removes a resumed prompt from the draft
                    return
                try:
                    on_accept(answer)
                except ChainkitError as save_error:
                    self._show_prompt(
                        prompt_state,
                        title,
                        question,
                        answer,
                        on_accept,
                        defaults,
                        save_error.message,
                    )

        select_all = any(is_same_text(text.casefold(), default.casefold()) for default in defaults)
        self._active_prompt = (
            prompt_state,
            WrappingPromptDialog(title, question, text, select_all, error),
        )
        self.host.app.push_screen(self._active_prompt[1], handle_answer)
