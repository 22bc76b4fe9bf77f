"""The editor widget for one word, which owns the `EditorState` and the panes that render it."""

__lazy_modules__ = ["chainkit.tui.base", "chainkit.tui.widgets.word_pickers"]

from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.message import Message

from chainkit.chains import edits, navigation
from chainkit.chains.label_names import LABEL_NAMES_BY_SETTING, LabelNames
from chainkit.chains.model import Label, Sense, Word
from chainkit.chains.navigation import Cursor
from chainkit.chains.rules import RuleCode
from chainkit.drawing.captions import get_gloss, summarize_word
from chainkit.project.drafts import Draft, DraftStep
from chainkit.text import format_count, sanitize_line
from chainkit.tui.annotate import messages, references
from chainkit.tui.annotate.completion import FeatureSuggester
from chainkit.tui.annotate.dialogs import ConduitConfirmDialog, RejectionDialog
from chainkit.tui.annotate.features import FeaturePanel
from chainkit.tui.annotate.hints import LabelPrompt, StatusLine
from chainkit.tui.annotate.senses import SenseList
from chainkit.tui.annotate.state import EditorState
from chainkit.tui.annotate.text_prompts import TextPromptController
from chainkit.tui.base import BaseApp
from chainkit.tui.keymap import create_binding
from chainkit.tui.widgets.chain_view import ChainView
from chainkit.tui.widgets.word_pickers import create_gloss_word_picker

NOTIFICATION_CSS = """
ToastRack { layer: default; dock: bottom; margin: 0 0 1 0; max-height: 25%; }
ToastRack Toast { width: 1fr; max-width: 100%; }
ToastRack Toast.-information { border: none; border-left: outer $success; }
ToastRack Toast.-warning { border: none; border-left: outer $warning; }
ToastRack Toast.-error { border: none; border-left: outer $error; }
"""
"""CSS for a screen with an editor: notifications take their own rows and cover no pane."""


class Editor(Vertical):
    """Edits one draft. Panes post requests (see `messages`), which it commits as undo steps."""

    SCOPED_CSS = False
    DEFAULT_CSS = """
    Editor > Horizontal { height: 1fr; }
    Editor SenseList { width: 1fr; }
    Editor ChainView { width: 34; }
    .-wide Editor ChainView { width: 1fr; }
    """
    BINDINGS = [
        create_binding("ctrl+z,z", "undo_step", "annotate.undo", "Undo a step", "Undo"),
        create_binding("ctrl+y,y", "redo_step", "annotate.redo", "Redo a step", "Redo"),
        create_binding(
            "ctrl+g,i", "show_guidelines", "annotate.guidelines", "Read the guidelines", "Guide"
        ),
        create_binding("d", "define_gloss_word", "annotate.gloss", "Define a word of this sense"),
        create_binding("w", "open_dictionary", "annotate.web", "Open an online dictionary"),
        create_binding(
            "ctrl+c,super+c", "copy_text", "annotate.copy", "Copy the selection, or this definition"
        ),
        create_binding(
            "t", "toggle_terms", "annotate.terms", "Switch between lay and technical terms"
        ),
    ]

    app: BaseApp

    @dataclass
    class Finished(Message):
        """Posted when the annotator submits a valid word."""

        draft: Draft

    def __init__(self) -> None:
        super().__init__()
        self.state = EditorState()
        self.suggester = FeatureSuggester()
        self.text_prompts = TextPromptController(self.state, self)
        self.sense_list = SenseList(self.state, classes="panel")
        self.chain_view = ChainView(classes="panel")
        self.label_prompt = LabelPrompt(self.state, classes="panel")
        self.feature_panel = FeaturePanel(self.state, self.suggester)
        self.status_line = StatusLine(self.state)

    def compose(self) -> ComposeResult:
        self.chain_view.border_title = "chains"
        with Horizontal():
            yield self.sense_list
            yield self.chain_view
        yield self.label_prompt
        yield self.feature_panel
        yield self.status_line

    @property
    def draft(self) -> Draft:
        return self.state.draft

    @property
    def word(self) -> Word:
        return self.state.word

    def load_draft(self, draft: Draft) -> None:
        """Display `draft` at its first incomplete item, and reopen any prompt saved in it."""
        self.state.draft, self.state.is_loaded, self.state.recent_parents = draft, True, []
        self.suggester.current_form = self.word.form
        self.app.clock.pop_active_seconds()
        self._restore_step(
            navigation.find_next_incomplete(self.word) or Cursor(self.word.senses[0].id)
        )
        if draft.step.prompt:
            self.text_prompts.open_prompt(*draft.step.prompt)

    def _restore_step(self, cursor: Cursor | None) -> None:
        """Display the current step at `cursor`, or at its own cursor if it has pending text."""
        step = self.draft.step
        self.set_cursor(
            (step.cursor if step.pending_text or step.prompt else cursor) or self.state.cursor
        )
        self.feature_panel.field.set_text(step.pending_text)

    def set_cursor(
        self, cursor: Cursor, chosen_parent: str | None = None, rejected_number: str = ""
    ) -> None:
        """Move to `cursor`, and refresh every pane and the focus.

        Args:
            cursor: The target position. It is clamped to the nearest valid one.
            chosen_parent: The id of the parent that the next label key will use.
            rejected_number: A typed parent number that matched no legal parent.
        """
        self.state.terms = LABEL_NAMES_BY_SETTING[self.app.settings.terms]
        self.state.move_cursor(cursor, chosen_parent, rejected_number)
        self.screen.clear_selection()
        is_in_features = self.state.cursor.row is not None
        self.label_prompt.display, self.feature_panel.display = not is_in_features, is_in_features
        title_parts = [
            sanitize_line(self.word.form),
            *summarize_word(replace(self.word, annotator=None)),
        ]
        self.sense_list.border_title = Text(" · ".join(title_parts))
        note = sanitize_line(self.draft.step.note)
        self.sense_list.border_subtitle = Text(f"note: {note}") if note else None
        self.chain_view.show_word(self.word, self.state.cursor.sense_id, self.state.terms)
        for pane in (self.sense_list, self.label_prompt, self.feature_panel):
            pane.refresh_content()
        self.status_line.set_status("")
        self.screen.set_focus(self.feature_panel.field if is_in_features else self.sense_list)
        self.refresh_bindings()

    def store_pending_text(self) -> None:
        """Commit the feature field's pending text as a step, before the cursor leaves its row."""
        if edit := self.feature_panel.field.get_pending_edit():
            self.commit_step(*edit)

    def on_chain_view_selected(self, event: ChainView.Selected) -> None:
        self.post_message(messages.MoveCursor(Cursor(event.sense_id)))

    @on(messages.MoveCursor)
    def _handle_move_cursor(self, request: messages.MoveCursor) -> None:
        with self.app.report_errors():
            self.store_pending_text()
            self.set_cursor(request.cursor, request.chosen_parent, request.rejected_number)
            self.status_line.set_status(request.status)

    @on(messages.ApplyEdit)
    def _handle_apply_edit(self, edit: messages.ApplyEdit) -> None:
        """Commit `edit`, after a confirmation dialog if it creates a conduit."""

        def commit_edit(_: object = None) -> None:
            if edit.used_parent:
                self.state.recent_parents.insert(0, edit.used_parent)
            self.commit_step(edit.description, edit.word, edit.cursor)
            self.state.is_on_forced_prototype = edit.forces_prototype
            self.status_line.set_status(edit.status)

        existing_conduit_ids = {
            self.word.sense(sense_id).unsplit_id for sense_id in self.word.conduits
        }
        conduits = [sense for sense in edit.word.senses if sense.id in edit.word.conduits]
        if new_conduits := [
            sense for sense in conduits if sense.unsplit_id not in existing_conduit_ids
        ]:
            self.app.show_dialog(
                ConduitConfirmDialog(_format_conduit_question(new_conduits, self.state.terms)),
                commit_edit,
            )
        else:
            with self.app.report_errors():
                commit_edit()

    @on(messages.RewordFeature)
    def _handle_reword_feature(self, request: messages.RewordFeature) -> None:
        self.set_cursor(request.origin)
        self.feature_panel.field.set_text(request.typed_text)

    @on(messages.ShowStatus)
    def _handle_show_status(self, request: messages.ShowStatus) -> None:
        self.status_line.set_status(request.status)

    @on(messages.Proceed)
    def _handle_proceed(self) -> None:
        if self.state.is_loaded:
            with self.app.report_errors():
                self.store_pending_text()
                self.advance_or_finish()

    @on(messages.OpenPrompt)
    def _handle_open_prompt(self, request: messages.OpenPrompt) -> None:
        try:
            self.text_prompts.open_prompt(request.kind, request.initial_text)
        except edits.EditError as error:
            self.app.push_screen(RejectionDialog(error.message))

    @on(messages.RejectTextEntry)
    def _handle_reject_text_entry(self, request: messages.RejectTextEntry) -> None:
        self.app.push_screen(RejectionDialog(request.reason))

    @on(messages.RunSenseBinding)
    async def _handle_run_sense_binding(self, request: messages.RunSenseBinding) -> None:
        await self.sense_list.run_binding(request.binding_id, self.sense_list)

    def commit_step(
        self, description: str, word: Word, next_cursor: Cursor | None = None, **step_changes: Any
    ) -> None:
        """Push an undo step, unless nothing changed, and warn if it removes judgements.

        Args:
            description: Names the step in the undo and redo messages.
            word: The edited word.
            next_cursor: The position to move to. None keeps the cursor and the chosen parent.
            **step_changes: Other fields of `DraftStep` to replace, such as `note`.
        """
        step = replace(self.draft.step, word=word, pending_text="", prompt=(), **step_changes)
        dropped_count = edits.count_dropped_judgements(self.word, word)
        if step != self.draft.step:
            self.draft.seconds += self.app.clock.pop_active_seconds()
            self.draft.push_step(replace(step, description=description, cursor=self.state.cursor))
        self.set_cursor(
            next_cursor or self.state.cursor, None if next_cursor else self.state.chosen_parent
        )
        if dropped_count:
            undo_key = self.app.keymap["annotate.undo"]
            message = (
                f"That dropped {format_count(dropped_count, 'judgement')}. {undo_key} undoes it."
            )
            self.app.show_notification(message, severity="warning")

    def advance_or_finish(self) -> None:
        """Move to the next incomplete item, or post `Finished` if the word is valid."""
        cursor, findings = self.state.cursor, self.state.findings
        if not findings:
            # Posted to the screen directly: in this widget's queue, the next key could precede it.
            self.screen.post_message(self.Finished(self.draft))
            return
        undefined_sense_ids = [
            finding.sense for finding in findings if finding.code is RuleCode.NO_DEFINITION
        ]
        if undefined_sense_ids and undefined_sense_ids[0]:
            self.set_cursor(Cursor(undefined_sense_ids[0]))
            self.text_prompts.prompt_for_definition(self.state.sense.definition)
            return
        target = navigation.find_next_incomplete(self.word, cursor.sense_id)
        self.set_cursor(target or Cursor(findings[0].sense or cursor.sense_id))
        if target in (None, cursor):
            local_findings = [finding for finding in findings if finding.sense == cursor.sense_id]
            reason = (local_findings or findings)[0].message
            if self.state.cursor.row is None and navigation.list_metaphors(self.word):
                self.app.push_screen(RejectionDialog(reason))  # typed-ahead feature text may follow
            else:
                self.app.show_notification(reason, severity="warning")

    def save_draft(self) -> None:
        """Save the state that no step has stored yet: pending text and elapsed time."""
        if self.state.is_loaded:
            self.draft.seconds += self.app.clock.pop_active_seconds()
            self._push_typing_step(self.text_prompts.pending_prompt)
            self.draft.save_elapsed_time()

    def _push_typing_step(self, prompt: tuple[str, ...]) -> None:
        """Store pending text uncommitted. As a feature, its completion would be a modification."""
        if (step := self._build_typing_step(prompt)) != self.draft.step:
            self.draft.push_step(step)
        else:
            self.draft.autosave_step(step)  # removes autosaved text that has since been erased

    def autosave_text(self) -> None:
        """Write the text in the feature field and in an open prompt to the stored draft."""
        if self.state.is_loaded:
            self.draft.autosave_step(self._build_typing_step(self.text_prompts.pending_prompt))

    def _build_typing_step(self, prompt: tuple[str, ...]) -> DraftStep:
        """Return the current step with `prompt` and the feature field's text."""
        step = replace(
            self.draft.step, pending_text=self.feature_panel.field.pending_text, prompt=prompt
        )
        if step == self.draft.step:
            return step
        return replace(step, description="typing", cursor=self.state.cursor)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self.state.is_loaded and (action != "redo_step" or self.draft.can_redo or None)

    def action_undo_step(self) -> None:
        self._push_typing_step(self.draft.step.prompt)
        if self.draft.can_undo:
            undone_step = self.draft.undo_step()
            self._restore_step(undone_step.cursor)
            self.status_line.set_status(f"Undid: {undone_step.description}")
        else:
            self.status_line.set_status("Nothing to undo")

    def action_redo_step(self) -> None:
        self._push_typing_step(self.draft.step.prompt)
        if self.draft.can_redo:
            redone_step = self.draft.redo_step()
            self._restore_step(redone_step.cursor)
            self.status_line.set_status(f"Redid: {redone_step.description}")
        else:
            self.status_line.set_status("Nothing to redo")

    def action_copy_text(self) -> None:
        if selected_text := (self.screen.get_selected_text() or "").strip():
            self.app.copy_text(sanitize_line(selected_text), "the selection")
        else:
            self.app.copy_text(
                get_gloss(self.state.sense), f"the definition of {self.state.sense.id}"
            )

    def action_toggle_terms(self) -> None:
        self.app.save_settings(terms="paper" if self.app.settings.terms == "lay" else "lay")
        self.set_cursor(self.state.cursor, self.state.chosen_parent)

    def action_show_guidelines(self) -> None:
        self.app.push_screen(references.create_guidelines_dialog(self.state.terms))

    def action_define_gloss_word(self) -> None:
        workspace = self.app.workspace
        self.app.show_dialog(
            create_gloss_word_picker(workspace, self.state.sense.definition),
            lambda form: self.app.push_screen(
                references.create_definitions_dialog(workspace.lexicon, form)
            ),
        )

    def action_open_dictionary(self) -> None:
        references.open_dictionary(self.app, self.word.form)


def _format_conduit_question(conduits: list[Sense], terms: LabelNames) -> str:
    subject = " and ".join(
        f"{sense.id} is {terms.format_with_article(sense.label)}"
        for sense in conduits
        if sense.label
    )
    metonymy_term = terms.format_with_article(Label.METONYMY)
    prototype_term = terms.format_with_article(Label.PROTOTYPE)
    return (
        f"Sense {subject}, which the usual rules do not let you extend in this way: "
        f"{metonymy_term} extends {prototype_term}, and a metaphor extends "
        "one of those two.\n\nDoes the chain really run through it?"
    )
