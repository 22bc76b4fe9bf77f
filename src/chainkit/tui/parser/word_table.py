"""The list of held-out words: all, the worst errors, or the least probable gold annotations."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from chainkit.drawing.styled_text import Line, Span
from chainkit.evaluation.parser_metrics import (
    ParseEvaluation,
    count_wrong_edges,
    rank_by_confidence_gap,
    rank_by_errors,
)
from chainkit.text import normalize_form, sanitize_line
from chainkit.tui.widgets.line_list import LineList
from chainkit.tui.widgets.rows import fit_to_width


class WordOrdering(NamedTuple):
    """A mode of the list: its title, which outcomes it lists in what order, and its score
    column."""

    title: str
    sort_outcomes: Callable[[Sequence[ParseEvaluation]], list[ParseEvaluation]]
    format_score: Callable[[ParseEvaluation], str]


def _format_errors(outcome: ParseEvaluation) -> str:
    return (
        f"✗{count_wrong_edges(outcome)}/{outcome.one_best.sense_count}"
        if count_wrong_edges(outcome)
        else "✓"
    )


ORDERINGS = {
    "words": WordOrdering("held-out words", list, _format_errors),
    "errors": WordOrdering("worst errors", rank_by_errors, _format_errors),
    "doubts": WordOrdering(
        "doubted gold", rank_by_confidence_gap, lambda o: f"{o.confidence_gap:.0%}"
    ),
}


class OutcomeList(LineList[ParseEvaluation]):
    """Lists the held-out words in the mode `ordering`, a key of `ORDERINGS`."""

    def __init__(self) -> None:
        super().__init__(None, self._render_outcome, id="words")
        self.ordering = "words"
        self.outcomes: Sequence[ParseEvaluation] | None = None
        self._index_by_form: dict[str, int] = {}

    def show_outcomes(
        self, outcomes: Sequence[ParseEvaluation] | None, current_form: str | None
    ) -> None:
        """List `outcomes` with the cursor on `current_form`. None means that scoring is running."""
        ordering = ORDERINGS[self.ordering]
        ranked = ordering.sort_outcomes(outcomes or ())
        self.outcomes = outcomes
        self._index_by_form = {
            normalize_form(outcome.form): index for index, outcome in enumerate(ranked)
        }
        self.show_items(ranked, self._index_by_form.get(normalize_form(current_form or "")))
        self.border_title = f"[@click=screen.cycle_ordering]{ordering.title}[/]"
        self.border_subtitle = "scoring…" if outcomes is None else f"{len(ranked):,}"

    def show_progress(self, task: str, done: int, total: int | None) -> None:
        """Show `done` of `total` for `task` in the subtitle. This is a `Progress` callback."""
        self.border_subtitle = f"{task}… {done / (total or 1):.0%}"

    def select_word(self, form: str | None) -> None:
        """Move the cursor to `form`, or hide it if the word is not listed."""
        self.set_cursor(self._index_by_form.get(normalize_form(form or "")))

    def _render_outcome(self, outcome: ParseEvaluation, width: int) -> Line:
        score = ORDERINGS[self.ordering].format_score(outcome)
        return [
            *fit_to_width([Span(sanitize_line(outcome.form))], width - len(score)),
            Span(score, "muted"),
        ]
