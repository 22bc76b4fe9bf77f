"""A dialog in which the runs score a premise and a hypothesis while the user types."""

import asyncio
from collections.abc import Sequence

from textual import work
from textual.app import ComposeResult
from textual.widgets import Input, Label

from chainkit.drawing.styled_text import Line, Span, truncate_line
from chainkit.errors import ChainkitError
from chainkit.tasks.flu.config import KIND
from chainkit.tasks.flu.examples import SentencePair
from chainkit.tasks.flu.predictions import (
    ENTAILMENT_THRESHOLD,
    EntailmentRequest,
    EntailmentResponse,
)
from chainkit.text import sanitize_line
from chainkit.tui.flu.views import RUN_LETTERS, render_probability
from chainkit.tui.widgets.dialogs import Dialog
from chainkit.tui.widgets.line_list import LineList

DEBOUNCE_SECONDS = 0.2


class PairDialog(Dialog[SentencePair]):
    """Edits `pair` and scores it with the runs `run_names`.

    It returns the edited pair however it is closed, so that the caller can restore it.
    """

    DEFAULT_CSS = """
    PairDialog > Vertical { width: 100; }
    PairDialog Label { margin-top: 1; }
    PairDialog Input { margin: 0; }
    PairDialog #results { height: 4; margin-top: 1; border: none; background: $surface; }
    """
    KEY_HINTS = (("tab", "next", "app.focus_next"), ("esc", "close", "close_dialog(None)"))

    def __init__(self, pair: SentencePair, run_names: Sequence[str]) -> None:
        super().__init__("Does the premise entail the hypothesis?")
        self.run_names = tuple(run_names)
        self.premise_input, self.hypothesis_input = (
            Input(sanitize_line(text), placeholder=hint, compact=True, select_on_focus=False)
            for text, hint in (
                (pair.premise, "such as: Her words were daggers."),
                (pair.hypothesis, "such as: Her words were hurtful."),
            )
        )
        self.result_list = LineList(None, self._render_result, id="results")
        self.result_list.can_focus = False
        self.result_list.remove_class("panel")
        self._is_stale = False

    def compose_body(self) -> ComposeResult:
        yield Label("premise", classes="hint")
        yield self.premise_input
        yield Label("hypothesis", classes="hint")
        yield self.hypothesis_input
        yield self.result_list

    @property
    def pair(self) -> SentencePair:
        return SentencePair(self.premise_input.value.strip(), self.hypothesis_input.value.strip())

    def action_close_dialog(self, answer: SentencePair | None) -> None:
        super().action_close_dialog(self.pair)

    def on_mount(self) -> None:
        self._score_pair(self.pair)

    def on_input_changed(self) -> None:
        self._score_pair(self.pair)

    def on_input_submitted(self) -> None:
        self.focus_next()

    @work(exclusive=True)
    async def _score_pair(self, pair: SentencePair) -> None:
        if not (pair.premise and pair.hypothesis):
            self.result_list.show_empty_state("Type both sentences.")
            return
        self._is_stale = True
        self.result_list.refresh()
        if not self.result_list.items:
            self.result_list.show_empty_state(
                "Scoring… The model must load first.", is_loading=True
            )
        await asyncio.sleep(DEBOUNCE_SECONDS)
        try:
            query = EntailmentRequest(pair, self.run_names)
            async for result in self.app.model_worker.stream_results(
                KIND, self.run_names[0], query, EntailmentResponse
            ):
                self._is_stale = False
                self.result_list.show_items(list(enumerate(result.probabilities)), None)
        except ChainkitError as error:
            self.result_list.show_empty_state(error)

    def _render_result(self, result: tuple[int, float], width: int) -> Line:
        run_index, entailment_probability = result
        label = (
            "…"
            if self._is_stale
            else "entailment"
            if entailment_probability > ENTAILMENT_THRESHOLD
            else "non-entailment"
        )
        spans = [
            Span(f" {label:<16}", "bold"),
            Span(sanitize_line(self.run_names[run_index]), "muted"),
        ]
        return truncate_line(
            [
                *render_probability(RUN_LETTERS[run_index], entailment_probability, width // 2),
                *spans,
            ],
            width,
        )
