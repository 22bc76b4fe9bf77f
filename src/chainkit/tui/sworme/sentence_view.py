"""The sentence view: ranks the words that could extend to a target's meaning, as the user types."""

import asyncio
from collections.abc import Callable

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.widgets import Input

from chainkit.corpus.usages import POS_NAMES
from chainkit.errors import ChainkitError
from chainkit.lexicon.meta_senses import format_meta_sense, load_meta_sense_table
from chainkit.runs.events import RunStatus
from chainkit.tasks.ranking.queries import (
    RankingQuery,
    RankingResult,
    ResolvedTarget,
    split_candidates,
    validate_query,
)
from chainkit.tasks.sworme.config import KIND
from chainkit.tasks.sworme.datasets.dataset import Dataset
from chainkit.tui.background import run_in_daemon_thread
from chainkit.tui.keymap import create_binding, create_movement_bindings
from chainkit.tui.sworme import examples, target_selection
from chainkit.tui.sworme.candidate_list import HIGHLIGHT_MARK
from chainkit.tui.sworme.examples import ExampleSentence
from chainkit.tui.sworme.sentence_panes import ATTESTED_MARK, QueryPane, RankingColumns
from chainkit.tui.sworme.target_selection import MarkedSentence, TargetRange
from chainkit.tui.sworme.view import SwormeView
from chainkit.tui.widgets.dialogs import Choice, PickerDialog
from chainkit.tui.widgets.run_picker import create_run_picker
from chainkit.tui.widgets.word_pickers import create_word_picker

TYPING_DEBOUNCE_SECONDS = 0.12
"""Prevents a CPU-intensive model request for every keystroke."""
KEY_DEBOUNCE_SECONDS = 0.03
"""Lets a key's immediate effect render before the rankings, which are much slower to render."""


class SentenceView(SwormeView):
    """Ranks candidates for the target of an editable sentence."""

    NAME = "Any sentence"
    HELP_TEXT = (
        "Each candidate is substituted for the marked target. The closer its vector is to the "
        "target's, the shorter its bar, and the better it could extend to that meaning. It is "
        f"shown with the meta-sense that it would extend from. {HIGHLIGHT_MARK} is a candidate "
        f"of your own, and {ATTESTED_MARK} has the target's meta-sense already. ▲ and ▼ count the "
        "ranks that the chaining adapter moves it. Both models are warm starts: they were trained "
        "on these words in all their meanings."
    )
    BINDINGS = [
        create_binding("escape", "stop_typing", "sentence.done", "Stop typing", "Done"),
        create_binding("e,enter", "edit_sentence", "sentence.type", "Type a sentence", "Type"),
        *create_movement_bindings(
            "Mark the word before or after as the target",
            ("left", "move_target(-1)", "sentence.previous"),
            ("right", "move_target(1)", "sentence.next"),
            footer_label="Target",
        ),
        *create_movement_bindings(
            "Shorten or lengthen the target, for a phrase",
            ("shift+left", "resize_target(-1)", "sentence.shorten"),
            ("shift+right", "resize_target(1)", "sentence.lengthen"),
        ),
        create_binding(
            "c", "edit_candidates", "sentence.own", "Type candidates of your own", "Candidates"
        ),
        create_binding(
            "x",
            "choose_example",
            "sentence.example",
            "Load an example of the current word",
            "Example",
        ),
        create_binding(
            "slash", "choose_word", "sentence.word", "Load an example of another word", "Word"
        ),
        create_binding(
            "m",
            "choose_meta_sense",
            "sentence.meta-sense",
            "Choose the target's meta-sense",
            "Meta-sense",
        ),
        create_binding(
            "p",
            "choose_pos",
            "sentence.pos",
            "Choose the target's part of speech",
            "Part of speech",
        ),
        create_binding(
            "s",
            "select_custom_candidate",
            "sentence.yours",
            "Move to the next candidate of your own",
            "Yours",
        ),
        create_binding(
            "r",
            "choose_run",
            "sentence.run",
            "Rank with one of your runs, or with the shipped adapter",
            "Run",
        ),
        create_binding(
            "b", "browse_candidate", "sentence.browse", "See the candidate in Browse", "Browse"
        ),
    ]

    def __init__(self, get_dataset: Callable[[], Dataset | None]) -> None:
        """`get_dataset` returns the dataset that supplies examples. It may be slow."""
        super().__init__()
        self._get_dataset = get_dataset
        self.query_pane, self.columns = QueryPane(), RankingColumns()
        self.example = self._marked_example = examples.DEFAULT_EXAMPLE
        self.run_name: str | None = None
        self._is_user_sentence = False
        """Whether the user typed the sentence, in which case a new current word does not replace
        it.
        """
        self._word: str | None = None
        self._completed_query: tuple[str | None, RankingQuery] | None = None
        self._target: ResolvedTarget | None = None

    def compose_body(self) -> ComposeResult:
        yield self.query_pane
        yield self.columns

    def activate_view(self) -> None:
        if not self.has_meta_senses():
            return
        self.show_content(self.columns.lists[0])
        word, previous_word = self.app.word, self._word
        self._word = word
        if word and word != previous_word and not self._is_user_sentence:
            self._find_examples(word, show_picker=False)
        else:
            self._show_example(self.example)

    def deactivate_view(self) -> None:
        self.workers.cancel_node(self)

    def set_example(self, example: ExampleSentence) -> None:
        """Replace the sentence with `example` and rank its candidates."""
        self._word, self._is_user_sentence = self.app.word, False
        self._marked_example = example._replace(
            text=target_selection.replace_whitespace(example.text)
        )
        self._show_example(self._marked_example)

    # Ranking requests

    def _show_example(self, example: ExampleSentence, delay: float = KEY_DEBOUNCE_SECONDS) -> None:
        self.example = example
        self.query_pane.show_example(example)
        custom_candidates = split_candidates(self.query_pane.candidates_input.value)
        text, (start, _), pos, meta_sense = example
        query = RankingQuery(text, example.phrase, start, pos, meta_sense, custom_candidates)
        if (self.run_name, query) != self._completed_query:
            self._completed_query = None
            self._request_ranking(self.run_name, query, delay)

    @work(exclusive=True, group="ask")
    async def _request_ranking(
        self, run_name: str | None, query: RankingQuery, delay: float
    ) -> None:
        self._show_target_details(None)
        if not query.target:
            self.columns.show_empty_state("Type a sentence, and mark a word of it as the target.")
            return
        await asyncio.sleep(delay)
        self.columns.show_pending(run_name)
        try:
            rankings = self.app.model_worker.stream_results(
                KIND, run_name, validate_query(query), RankingResult
            )
            async for ranking in rankings:
                self._show_target_details(ranking)
                self.columns.show_ranking(ranking)
                self._completed_query = (run_name, query) if ranking.is_complete else None
        except ChainkitError as error:
            self.columns.show_empty_state(error)
        self.refresh_bindings()

    def _show_target_details(self, ranking: RankingResult | None) -> None:
        self._target = ranking.target if ranking else None
        self.query_pane.show_target_details(ranking)

    # The sentence and its target

    def on_input_changed(self, event: Input.Changed) -> None:
        text, example = self.query_pane.sentence_input.value, self.example
        if text != example.text:
            self._is_user_sentence = bool(text.strip())
            example = examples.relocate_target(
                self._marked_example, text, self.app.word, self.workspace.lexicon
            )
        elif event.input is self.query_pane.sentence_input:
            return
        self._show_example(example, TYPING_DEBOUNCE_SECONDS)

    def on_input_submitted(self) -> None:
        self.action_stop_typing()

    def on_marked_sentence_word_clicked(self, event: MarkedSentence.WordClicked) -> None:
        self._set_target(event.word)
        self.action_stop_typing()

    def _set_target(self, target: TargetRange) -> None:
        self._marked_example = ExampleSentence(self.example.text, target)
        if target != self.example.target:
            self._show_example(self._marked_example)

    def action_move_target(self, step: int) -> None:
        self._set_target(target_selection.move_target(self.example.text, self.example.target, step))

    def action_resize_target(self, step: int) -> None:
        self._set_target(
            target_selection.resize_target(self.example.text, self.example.target, step)
        )

    def action_edit_sentence(self) -> None:
        self.restore_focus(self.query_pane.sentence_input)
        if not self._is_user_sentence:
            self.query_pane.sentence_input.select_all()

    def action_edit_candidates(self) -> None:
        self.restore_focus(self.query_pane.candidates_input)

    def action_stop_typing(self) -> None:
        self.restore_focus(self.columns.lists[0])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "stop_typing":
            return isinstance(self.screen.focused, Input)
        if action in ("move_target", "resize_target", "choose_meta_sense", "choose_pos"):
            return self.is_content_visible and bool(self.example.phrase)
        if action == "browse_candidate":
            return self.columns.candidate is not None
        if action == "select_custom_candidate":
            return bool(self.query_pane.candidates_input.value)
        return self.is_content_visible

    # Examples

    def action_choose_word(self) -> None:
        self.app.show_dialog(create_word_picker(self.workspace), self._find_examples)

    def action_choose_example(self) -> None:
        lemma = self._target.lemma if self._target else self.example.phrase
        if word := self.app.word or lemma:
            self._find_examples(word)
        else:
            self.action_choose_word()

    @work(exclusive=True, group="examples")
    async def _find_examples(self, word: str, show_picker: bool = True) -> None:
        initial_example, matches = self.example, []
        self.set_status_text(f"finding examples of {word}…")
        try:
            with self.app.report_errors():
                matches = await run_in_daemon_thread(
                    lambda: examples.find_examples(self.workspace, word, self._get_dataset())
                )
        finally:
            self.set_status_text("")
        if not matches:
            self.app.show_notification(
                f"There is no example of “{word}”. Type a sentence that has it."
            )
        if self.workspace.lexicon.get_word(word):
            self.app.word = self._word = word
        if matches and show_picker:
            if self.screen.is_active:
                self.app.show_dialog(
                    examples.create_example_picker(word, matches),
                    lambda index: self.set_example(matches[int(index)]),
                )
        elif matches and self.example is initial_example:
            self.set_example(matches[0])
        else:
            self._show_example(self.example)

    # Query options

    def action_choose_meta_sense(self) -> None:
        lemma = self._target.lemma if self._target else self.example.phrase
        attested_codes = list(self.workspace.meta_senses.get_word_codes(lemma).values())
        choices = [
            Choice(code, Text.assemble(format_meta_sense(code), ("  a sense of the noun", "dim")))
            if code in attested_codes
            else Choice(code, Text(format_meta_sense(code)))
            for code in dict.fromkeys([*attested_codes, *load_meta_sense_table()])
        ]
        current = self._target.meta_sense if self._target else None
        picker = PickerDialog("Which meta-sense does the target have?", choices, current=current)
        self.app.show_dialog(
            picker, lambda code: self._show_example(self.example._replace(meta_sense=code))
        )

    def action_choose_pos(self) -> None:
        choices = [Choice(code, Text(name)) for code, name in POS_NAMES.items()]
        current = self._target.pos if self._target else None
        picker = PickerDialog("Which part of speech is the target?", choices, current=current)
        self.app.show_dialog(
            picker, lambda code: self._show_example(self.example._replace(pos=code))
        )

    def action_choose_run(self) -> None:
        def select_run(name: str) -> None:
            self.run_name = name or None
            self._show_example(self.example)

        runs = [run for run in self.list_sworme_runs() if run.get_status() is not RunStatus.WAITING]
        shipped_label = "the shipped adapter, beside its pretrained encoder"
        self.app.show_dialog(
            create_run_picker("Which model ranks?", runs, self.run_name, shipped_label), select_run
        )

    def action_select_custom_candidate(self) -> None:
        self.columns.select_next_custom_candidate()

    def action_browse_candidate(self) -> None:
        assert self.columns.candidate
        self._word = self.workspace.resolve_word(self.columns.candidate.word)  # keeps the sentence
        self.app.switch_page("browse", self._word)
