"""The Annotate screen, which presents queued or requested words one at a time."""

__lazy_modules__ = ["chainkit.tui.widgets.word_pickers"]

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from rich.text import Text
from textual.app import ComposeResult
from textual.events import Key

from chainkit.chains import navigation
from chainkit.chains.model import Word
from chainkit.chains.navigation import Cursor
from chainkit.errors import ChainkitError
from chainkit.project import drafts, submissions
from chainkit.project.queues import is_annotator_copy
from chainkit.text import format_count
from chainkit.tui.annotate.dialogs import RejectionDialog
from chainkit.tui.annotate.editor import NOTIFICATION_CSS, Editor
from chainkit.tui.annotate.session import AnnotationSession, convert_to_step
from chainkit.tui.background import run_in_daemon_thread
from chainkit.tui.keymap import create_binding
from chainkit.tui.widgets.dialogs import Choice, PickerDialog, PromptDialog
from chainkit.tui.widgets.notice import Notice
from chainkit.tui.widgets.page import Page
from chainkit.tui.widgets.word_pickers import create_word_picker


class AnnotateScreen(Page):
    """Connects an `Editor` to an `AnnotationSession`, and shows a notice when no word is open."""

    PAGE_NAME = "annotate"
    HELP_TEXT = (
        "Give each sense a label, then describe how each metaphor changes its parent's features. "
        "The cursor advances automatically. To use a parent other than the default, type its "
        "number before the label key. Every step is saved, so you can quit at any time."
    )
    AUTO_FOCUS = ""
    CSS = NOTIFICATION_CSS
    BINDINGS = [
        create_binding(
            "g", "apply_suggestion", "annotate.suggest", "Apply a parser's labels", "Suggest"
        ),
        create_binding("G", "toggle_preview", "annotate.preview", "Show or hide a parser's labels"),
        create_binding(
            "pagedown,right_square_bracket",
            "skip_word",
            "annotate.skip",
            "Skip to the next word; this one stays pending",
            "Skip",
        ),
        create_binding(
            "pageup,left_square_bracket",
            "open_previous_word",
            "annotate.back",
            "Go back a word, to finish or revise it",
            "Back",
        ),
        create_binding("o", "open_word", "annotate.open", "Open any word", "Open"),
        create_binding("n", "edit_note", "annotate.note", "Add or edit a note"),
        create_binding(
            "h", "show_versions", "annotate.versions", "Restore an earlier version or draft"
        ),
        create_binding(
            "N", "switch_annotator", "annotate.name", "Switch to another annotator name"
        ),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.editor = Editor()
        self.notice = Notice()
        self._session: AnnotationSession | None = None
        self._is_previewing = False
        self._synced_form: str | None = None

    def compose_body(self) -> ComposeResult:
        yield self.editor
        yield self.notice

    @property
    def session(self) -> AnnotationSession:
        assert self._session
        return self._session

    def activate_page(self) -> None:
        self.app.clock.pop_active_seconds()
        with self.app.report_errors():
            self._resume_session()

    def _resume_session(self) -> None:
        if self._session is None:
            self._session = AnnotationSession(self.workspace)
            self.run_worker(self._load_feature_history(), group="features", exclusive=True)
        session = self.session
        session.reload_worklist()
        requested_forms, self.app.requested_words = self.app.requested_words, []
        has_queued_tasks = any(task in session.queue_by_task for task in session.pending_tasks)
        if (
            not requested_forms
            and not has_queued_tasks
            and self.app.word not in (None, self._synced_form)
        ):
            requested_forms = [self.app.word or ""]
        previous_task = session.task
        if requested_forms:
            with self.app.report_errors():
                session.request_words(requested_forms)
        if session.task is None:
            session.select_next_task()
        if (
            session.task != previous_task
            or not self.editor.state.is_loaded
            or (session.is_blind and self._is_previewing)
        ):
            self._show_current_task()

    async def _load_feature_history(self) -> None:
        project, annotator = self.workspace.project, self.session.annotator
        with self.app.report_errors():
            previous_submissions = await run_in_daemon_thread(
                lambda: submissions.load_latest(project, annotator)
            )
            self.editor.suggester.add_words(submission.word for submission in previous_submissions)

    def deactivate_page(self) -> None:
        with self.app.report_errors():
            self.editor.save_draft()

    def _leave_word(self) -> None:
        """Save the current word's draft, and clear its notifications."""
        self.editor.save_draft()
        self.app.clear_notifications()

    def _show_current_task(self) -> None:
        session, editor = self.session, self.editor
        self._update_status_and_preview()
        editor.state.is_loaded, editor.display, self.notice.display = False, False, True
        self.set_focus(None)
        self._synced_form = self.app.word
        self.refresh_bindings()
        if session.task is None:
            self._show_idle_notice()
            return
        try:
            draft = session.open_draft(session.task)
        except ChainkitError as error:
            self.notice.show_error(error, f"`{self.app.keymap['annotate.skip']}` skips it.")
            return
        editor.display, self.notice.display = True, False
        editor.load_draft(draft)
        if len(drafts.load_drafts(session.project, session.annotator, session.task)) > (
            draft.id is not None
        ):
            key = self.app.keymap["annotate.versions"]
            self.app.show_notification(
                f"Another terminal saved a draft of this word. Press {key} to see it."
            )
        elif draft.can_undo:
            editor.status_line.set_status("Resumed your draft")
        elif session.task in session.submission_times:
            editor.status_line.set_status("Already submitted; you can revise it")
        if not session.is_blind:  # otherwise Browse would open on readings of this word
            self._synced_form = self.app.word = session.task.form

    def _update_status_and_preview(self) -> None:
        """Update the top bar and the previewed parse, and record a view of that parse."""
        session = self.session
        suggestion = (
            session.get_suggestion(session.task.form)
            if session.task and self._is_previewing
            else None
        )
        self.editor.state.previewed_parse = suggestion[1] if suggestion else None
        if suggestion:
            self.workspace.record_views([(suggestion[1].form, suggestion[0])])
        mode = "blind" if session.is_blind else "model-labelled hints" if suggestion else ""
        self.top_bar.status = " · ".join(
            filter(None, [session.annotator, session.format_progress(), mode])
        )

    def _show_idle_notice(self) -> None:
        session, keymap = self.session, self.app.keymap
        open_hint = f"Press `{keymap['annotate.open']}` to open a word"
        if not session.submission_times:
            self.notice.show_message(
                f"You are “{session.annotator}”, with no queue in this project",
                f"{open_hint}, or `{keymap['annotate.name']}` to switch to another name.",
                "To assign words, quit and run\n`chainkit queue create --for NAME --size 30`",
            )
            return
        if is_annotator_copy(session.project):
            next_step_hint = "Quit, and `chainkit queue open` writes the file to send back."
        elif session.queue_by_task:
            next_step_hint = "Your work is saved in the project."
        else:
            next_step_hint = (
                "To write your work to a file, quit and run\n`chainkit export -o chains.json`"
            )
        word_count = format_count(len(session.submission_times), "word")
        self.notice.show_message(
            f"No words are pending. You have submitted {word_count}.",
            f"{open_hint}, or `{keymap['annotate.back']}` to revise the last.",
            next_step_hint,
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("apply_suggestion", "toggle_preview"):
            return self.editor.state.is_loaded and not self.session.is_blind
        if action in ("edit_note", "show_versions"):
            return self.editor.state.is_loaded
        if action == "skip_word":
            return self._session is not None and self.session.task is not None
        return self._session is not None or action not in (
            "open_previous_word",
            "open_word",
            "switch_annotator",
        )

    def on_editor_finished(self, event: Editor.Finished) -> None:
        # A double click posts Finished twice.
        if not self.editor.state.is_loaded or event.draft is not self.editor.draft:
            return
        with self.app.report_errors():
            self._leave_word()
            self.app.flush_views()
            word = self.editor.word
            if self.session.submit_draft(self.editor.draft):
                self.app.show_notification(
                    f"Another terminal submitted “{word.form}” too. Both are kept."
                )
            self.editor.suggester.add_words([word])
            self.session.select_next_task()
            self._show_current_task()
            self.editor.status_line.set_status(f"Submitted “{word.form}”")

    @contextmanager
    def _reject_on_error(self) -> Iterator[None]:
        """Show a ChainkitError modally, because typed-ahead keys assume that the command worked."""
        try:
            yield
        except ChainkitError as error:
            self.app.push_screen(RejectionDialog(f"{error.title}\n{error.message}"))

    def action_skip_word(self) -> None:
        self._leave_word()
        skipped_task = self.session.task
        self.session.select_next_task()
        self._show_current_task()
        if self.session.task == skipped_task:
            self.editor.status_line.set_status("No other word is pending")

    def action_open_previous_word(self) -> None:
        self.editor.save_draft()
        if self.session.select_previous_task():
            self.app.clear_notifications()
            self._show_current_task()
        else:
            blind_note = " A blind queue locks earlier sessions." if self.session.is_blind else ""
            self.app.push_screen(RejectionDialog(f"There is no earlier word.{blind_note}"))

    def action_open_word(self) -> None:
        @self._reject_on_error()
        def open_word(form: str) -> None:
            self._leave_word()
            self.session.request_words([form])
            self._show_current_task()

        self.app.show_dialog(create_word_picker(self.workspace), open_word)

    def action_switch_annotator(self) -> None:
        @self._reject_on_error()
        def switch_annotator(name: str) -> None:
            self.editor.save_draft()
            self.app.flush_views()  # recorded under the previous annotator's name
            self.workspace.save_annotator(name)
            self._session = None
            self.editor.state.is_loaded = False
            self.editor.suggester.clear_words()
            self._resume_session()

        question = "Your work is stored under this name, and queues are assigned to it."
        self.app.show_dialog(PromptDialog("Who is annotating?", question), switch_annotator)

    def action_edit_note(self) -> None:
        self.editor.text_prompts.prompt_for_note(self.editor.draft.step.note)

    def on_key(self, event: Key) -> None:
        """Reject the suggestion key where its binding is disabled, as text may follow it."""
        is_blind = self.editor.state.is_loaded and self.session.is_blind
        if is_blind and self.app.keymap.is_bound_to(event.key, "annotate.suggest"):
            self.app.push_screen(RejectionDialog("A blind queue has no suggestions."))

    def action_apply_suggestion(self) -> None:
        with self._reject_on_error():
            self._apply_suggestion()

    def _apply_suggestion(self) -> None:
        editor = self.editor
        editor.store_pending_text()
        source, parse = self._require_suggestion()
        word = navigation.apply_suggestion(editor.word, parse)
        self.workspace.record_views([(word.form, source)])
        replaces_labels = all(map(navigation.is_attached, editor.word.senses))
        was_previewed = editor.state.previewed_parse and not replaces_labels
        next_cursor = (
            navigation.find_next_incomplete(word)
            if was_previewed
            else Cursor(editor.state.cursor.sense_id)
        )
        editor.commit_step("the suggestion", word, next_cursor, suggestion=source)
        if not was_previewed:
            status = "it replaces your labels" if replaces_labels else "check it"
            if conduits := [sense.id for sense in word.senses if sense.id in word.conduits]:
                status += f" ({format_count(len(conduits), 'conduit')}: {', '.join(conduits)})"
            editor.status_line.set_status(f"Model-labelled: {status}")

    def action_toggle_preview(self) -> None:
        if not self._is_previewing:
            self._require_suggestion()
        self._is_previewing = not self._is_previewing
        self._update_status_and_preview()
        self.editor.sense_list.refresh_content()

    def _require_suggestion(self) -> tuple[str, Word]:
        if (suggestion := self.session.get_suggestion(self.editor.word.form)) is None:
            hint = "No parser has parsed this word. Run `chainkit parser train` first."
            raise ChainkitError("No suggestion", hint)
        return suggestion

    def action_show_versions(self) -> None:
        session, editor = self.session, self.editor
        editor.save_draft()
        task = editor.draft.task
        stored_drafts = drafts.load_drafts(session.project, session.annotator, task)
        steps = [
            (draft.saved_at, "draft", draft.step)
            for draft in stored_drafts
            if draft.id != editor.draft.id
        ]
        steps += [
            (version.created_at, "submitted", convert_to_step(version))
            for version in session.list_versions(task)
        ]
        if not steps:
            self.app.push_screen(RejectionDialog("This word has no other version."))
            return
        steps.sort(key=lambda entry: -entry[0])
        choices = [
            Choice(str(index), Text(f"{datetime.fromtimestamp(timestamp / 1e6):%F %T}  {kind}"))
            for index, (timestamp, kind, _) in enumerate(steps)
        ]

        def restore_version(index: str) -> None:
            step = steps[int(index)][2]
            editor.commit_step(
                "taking a version", step.word, note=step.note, suggestion=step.suggestion
            )

        self.app.show_dialog(
            PickerDialog("Restore a version (you can undo this)", choices), restore_version
        )
