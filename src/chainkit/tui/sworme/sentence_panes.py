"""The panes of the sentence view: the query, and each model's ranking."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Grid, Horizontal
from textual.widgets import Input, Label

from chainkit.corpus.usages import POS_NAMES
from chainkit.drawing.styled_text import Span
from chainkit.errors import ChainkitError
from chainkit.lexicon.meta_senses import format_meta_sense
from chainkit.tasks.ranking.config import ADAPTER, PRETRAINED
from chainkit.tasks.ranking.queries import ModelRanking, RankingResult
from chainkit.text import format_list, sanitize_line
from chainkit.tui.sworme.candidate_list import (
    HIGHLIGHT_MARK,
    CandidateList,
    CandidateRow,
    add_rank_changes,
)
from chainkit.tui.sworme.examples import ExampleSentence
from chainkit.tui.sworme.target_selection import MarkedSentence
from chainkit.tui.widgets.line_list import LineList

ATTESTED_MARK = "•"
STALE_TIMEOUT_SECONDS = 1.5
_FIRST_LOAD_HINT = (
    "\n\nThe first load takes about a minute, to download the model (90 MB) and encode its word "
    "list. Meanwhile you can type or use the other screens."
)
_MODEL_TITLES = {ADAPTER: "chaining adapter · warm start", PRETRAINED: "plain encoder · warm start"}


class QueryPane(Grid):
    """Contains the sentence input, the marked target and the input for custom candidates."""

    DEFAULT_CSS = """
    QueryPane { height: 6; grid-size: 2; grid-columns: 12 1fr; grid-rows: 1 1fr 1; }
    QueryPane Label { padding: 0 1; color: $text-muted; }
    QueryPane MarkedSentence { height: 100%; padding: 0; }
    QueryPane Input { margin-right: 1; }
    """

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self.sentence_input = Input(
            placeholder="Type any sentence", compact=True, select_on_focus=False
        )
        self.sentence = MarkedSentence()
        self.candidates_input = Input(
            placeholder="additional words to rank, separated by commas",
            compact=True,
            select_on_focus=False,
        )

    def compose(self) -> ComposeResult:
        rows = {
            "sentence": self.sentence_input,
            "target": self.sentence,
            "candidates": self.candidates_input,
        }
        for label, widget in rows.items():
            yield Label(label)
            yield widget

    def show_example(self, example: ExampleSentence) -> None:
        """Show the text and target of `example`."""
        if self.sentence_input.value != example.text:
            self.sentence_input.value = example.text
            self.sentence_input.cursor_position = 0
        self.sentence.show_sentence(example.text, *example.target)

    def show_target_details(self, ranking: RankingResult | None) -> None:
        """Show the lemma, part of speech and meta-sense of the target of `ranking`.

        None means that a result is pending. The previous title then stays, unless the text is
        empty.
        """
        self.border_subtitle = ""
        if not self.sentence.text.strip():
            self.border_title = ""
        if ranking is None:
            return
        target = ranking.target
        title_parts = [target.lemma, POS_NAMES[target.pos], format_meta_sense(target.meta_sense)]
        self.border_title = Text(sanitize_line(" · ".join(title_parts)))
        if ranking.skipped:
            self.border_subtitle = Text(
                sanitize_line(f"! the model lacks {format_list(ranking.skipped)}")
            )
        elif target.alternating_meta_senses:
            self.border_subtitle = f"alternates with {format_list(target.alternating_meta_senses)}"


class RankingColumns(Horizontal):
    """Shows the rankings of one or two models side by side, with synchronized cursors."""

    DEFAULT_CSS = """
    /* An automatic scrollbar would trigger a second layout when the first rows arrive. */
    RankingColumns CandidateList { width: 1fr; overflow-y: scroll; }
    """

    def __init__(self) -> None:
        self.lists = [CandidateList("first-model"), CandidateList("second-model")]
        super().__init__(*self.lists)
        self._run_name: str | None = None
        for row_list in self.lists:
            row_list.caption = [Span(f"   {ATTESTED_MARK} has this meta-sense already", "muted")]

    def on_mount(self) -> None:
        self._stale_timer = self.set_interval(
            STALE_TIMEOUT_SECONDS, self._handle_stale_timeout, pause=True
        )

    def _handle_stale_timeout(self) -> None:
        self._stale_timer.pause()
        if self.lists[0].is_stale and self.lists[0].items:
            self.show_empty_state("Waiting for the model…", is_loading=True)

    @property
    def _active_list(self) -> CandidateList:
        return self.lists[self.lists[1].has_focus]

    @property
    def candidate(self) -> CandidateRow | None:
        return self._active_list.current_item

    def show_pending(self, run_name: str | None) -> None:
        """Indicate a pending request to `run_name`. Existing rows of the same model are dimmed."""
        if run_name != self._run_name or not self.lists[0].items:
            self.show_empty_state(
                "Loading the model…" + ("" if run_name else _FIRST_LOAD_HINT), is_loading=True
            )
        self._run_name = run_name
        self._stale_timer.reset()
        self._stale_timer.resume()
        for row_list in self.lists:
            row_list.is_stale, row_list.border_subtitle = True, "ranking…" if row_list.items else ""
            row_list.refresh()

    def show_empty_state(self, reason: str | ChainkitError, is_loading: bool = False) -> None:
        """Replace the rankings with `reason`, and with a spinner if `is_loading`."""
        self._set_second_list_visible(False)
        for row_list in self.lists:
            row_list.border_title = row_list.border_subtitle = ""
            row_list.show_empty_state(reason, is_loading and row_list.display)

    def show_ranking(self, ranking: RankingResult) -> None:
        """Show `ranking`, which may be partial."""
        columns = list(map(_build_candidate_rows, ranking.columns))
        self._set_second_list_visible(len(columns) > 1)
        if len(columns) > 1 and ranking.is_complete:
            columns[0] = add_rank_changes(*columns)
        for row_list, column, rows in zip(self.lists, ranking.columns, columns, strict=False):
            row_list.show_candidates(rows, 0 if row_list.is_stale else row_list.cursor)
            row_list.border_title = Text(
                sanitize_line(_MODEL_TITLES.get(column.model_name, column.label))
            )
            custom_ranks = [
                f"{HIGHLIGHT_MARK} {rank} {row.word}"
                for rank, row in enumerate(rows, 1)
                if row.mark == HIGHLIGHT_MARK
            ]
            summary = format_list(custom_ranks, 2) or f"{len(rows)} candidates"
            progress = f"{len(rows)} of {ranking.candidate_count}…"
            row_list.border_subtitle = Text(
                sanitize_line(summary if ranking.is_complete else progress)
            )

    def _set_second_list_visible(self, is_visible: bool) -> None:
        if self.screen.focused is self.lists[1] and not is_visible:
            self.screen.set_focus(self.lists[0])
        self.lists[1].display = is_visible

    def on_line_list_chosen(self, event: LineList.Chosen) -> None:
        if candidate := event.line_list.current_item:
            self._select_candidate(candidate)

    def select_next_custom_candidate(self) -> None:
        """Move the cursors to the next candidate that the user typed, wrapping around."""
        rows, start = list(self._active_list.items), self._active_list.cursor + 1
        if custom_row := next(
            (row for row in rows[start:] + rows[:start] if row.mark == HIGHLIGHT_MARK), None
        ):
            self._select_candidate(custom_row)

    def _select_candidate(self, candidate: CandidateRow) -> None:
        for row_list in self.lists:
            row_list.select_candidate(candidate.key)


def _build_candidate_rows(column: ModelRanking) -> list[CandidateRow]:
    return [
        CandidateRow(
            row.candidate,
            row.candidate,
            row.meta_sense,
            row.distance,
            HIGHLIGHT_MARK if row.is_user_candidate else ATTESTED_MARK if row.attested else " ",
        )
        for row in column.rows
    ]
