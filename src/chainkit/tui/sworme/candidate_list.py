"""A list of candidates sorted by distance, with bars. The trial and sentence views share it."""

from collections.abc import Hashable, Sequence
from math import floor, log10
from typing import NamedTuple

from textual.reactive import var

from chainkit.drawing.styled_text import Line, Span, measure_width, truncate_line
from chainkit.errors import ChainkitError
from chainkit.lexicon.meta_senses import format_meta_sense
from chainkit.text import sanitize_line
from chainkit.tui.widgets.bars import render_bar
from chainkit.tui.widgets.line_list import LineList
from chainkit.tui.widgets.rows import fit_to_width

HIGHLIGHT_MARK = "★"
ANIMATION_SECONDS = 0.8
_MIN_WIDTH_FOR_NAMES = 62
_MIN_WIDTH_FOR_DISTANCES = 32
_MIN_BAR_WIDTH = 3


class CandidateRow(NamedTuple):
    """The data of one row of a `CandidateList`."""

    key: Hashable
    """Identifies the candidate across rankings."""
    word: str
    meta_sense: str | None
    distance: float
    mark: str = " "
    """Shown after the rank. HIGHLIGHT_MARK also highlights the row."""
    rank_change: int = 0
    """Positions gained relative to the baseline ranking. Negative for a drop."""


def add_rank_changes(
    candidates: Sequence[CandidateRow], baseline: Sequence[CandidateRow]
) -> list[CandidateRow]:
    """Return `candidates` with `rank_change` relative to `baseline`, or 0 if absent from it."""
    baseline_indices = _index_by_key(baseline)
    return [
        candidate._replace(rank_change=baseline_indices.get(candidate.key, index) - index)
        for index, candidate in enumerate(candidates)
    ]


def render_token(
    word: str, meta_sense: str | None, style: str = "", include_name: bool = False
) -> Line:
    """Render `word` and `meta_sense` as `chicken·anm`, in `style`.

    `include_name` appends the meta-sense's full name.
    """
    code = meta_sense and f"·{format_meta_sense(meta_sense) if include_name else meta_sense}"
    return [Span(sanitize_line(word), style), Span(code or "", style or "muted")]


def render_token_cell(word: str, meta_sense: str | None, width: int, style: str = "") -> Line:
    """Render the token of `word` and `meta_sense` in exactly `width` cells, in `style`.

    Only the word is truncated, since two tokens may differ only in their meta-senses.
    """
    word_span, code_span = render_token(word, meta_sense, style)
    return fit_to_width(
        [*truncate_line([word_span], max(2, width - 1 - len(code_span.text))), code_span], width
    )


def render_rank_change(rank_change: int) -> Span:
    """Render `rank_change` as `▲3` or `▼3`, or as blanks if it is 0."""
    symbol, style = ("▲", "kept") if rank_change > 0 else ("▼", "lost")
    return Span(f"{symbol}{abs(rank_change)}".ljust(4) if rank_change else " " * 4, style)


class CandidateList(LineList[CandidateRow]):
    """Lists ranked candidates. Bar lengths are min-max scaled distances."""

    _animation_progress = var(1.0, init=False)

    def __init__(self, id: str) -> None:
        super().__init__(
            lambda width: truncate_line(self.caption, width), self._render_candidate, id
        )
        self.cursor_marker = self.cursor_marker.strip()
        self.caption: Line = []
        self.is_stale = False
        """Whether a newer ranking is pending, in which case the rows are dimmed."""
        self.candidates: Sequence[CandidateRow] = ()
        self._previous_rows: Sequence[CandidateRow] = ()
        self._row_indices: dict[Hashable, int] = {}
        self._distance_range = 0.0, 0.0
        self._has_rank_changes = False

    def show_candidates(
        self, candidates: Sequence[CandidateRow], cursor: int = 0, animate: bool = False
    ) -> None:
        """Show `candidates` with the cursor at the index `cursor`.

        If `animate` is true, the rows move gradually from their current positions.
        """
        self._previous_rows = self.items if animate else ()
        self.candidates, self.is_stale, self.cursor = candidates, False, cursor
        self._empty_state = ""
        self._has_rank_changes = any(candidate.rank_change for candidate in candidates)
        if self._previous_rows:
            self._animation_progress = 0.0
            self.animate("_animation_progress", 1.0, duration=ANIMATION_SECONDS)
        else:
            self._draw_frame()

    def show_empty_state(self, reason: str | ChainkitError, is_loading: bool = False) -> None:
        self.candidates = self._previous_rows = ()
        super().show_empty_state(reason, is_loading)

    def select_candidate(self, key: Hashable) -> None:
        """Move the cursor to the candidate with `key`, if it is listed."""
        if self.items and key in self._row_indices:
            self.set_cursor(self._row_indices[key])

    def watch__animation_progress(self) -> None:
        self._draw_frame()

    def _draw_frame(self) -> None:
        rows = (
            interpolate_rankings(self._previous_rows, self.candidates, self._animation_progress)
            if self._previous_rows
            else self.candidates
        )
        distances = [candidate.distance for candidate in rows]
        self._distance_range = min(distances, default=0), max(distances, default=0)
        self._row_indices = _index_by_key(rows)
        self.show_items(rows, self.cursor)

    def _render_candidate(self, candidate: CandidateRow, width: int) -> Line:
        style = "mark bold" if candidate.mark == HIGHLIGHT_MARK else ""
        line = [Span(f"{self._row_indices[candidate.key] + 1:>3}{candidate.mark}", style)]
        distance_text = (
            f" {self._format_distance(candidate.distance)}"
            if width >= _MIN_WIDTH_FOR_DISTANCES
            else ""
        )
        # Reserve this column when the width allows, so that adjacent lists share a bar scale.
        change_span = (
            render_rank_change(candidate.rank_change)
            if distance_text or self._has_rank_changes
            else Span("")
        )
        available_width = width - measure_width([*line, change_span]) - len(distance_text)
        if width >= _MIN_WIDTH_FOR_NAMES:
            line += fit_to_width(
                render_token(candidate.word, candidate.meta_sense, style, include_name=True),
                min(36, available_width * 3 // 5),
            )
        else:
            token_width = min(max(15, available_width // 2), available_width - _MIN_BAR_WIDTH)
            line += render_token_cell(candidate.word, candidate.meta_sense, token_width, style)
        line.append(change_span)
        line += [
            *self._render_bar(candidate, width - measure_width(line) - len(distance_text)),
            Span(distance_text, style or "muted"),
        ]
        return [Span(span.text, "muted") for span in line] if self.is_stale else line

    def _format_distance(self, distance: float) -> str:
        """Format `distance` with the decimals that give the maximum four significant digits.

        The precision varies because each model's distances have their own scale.
        """
        farthest = self._distance_range[1]
        decimals = max(0, 3 - floor(log10(max(farthest, 0.01))))
        return f"{distance:.{decimals}f}".rjust(len(f"{farthest:.{decimals}f}"))

    def _render_bar(self, candidate: CandidateRow, width: int) -> Line:
        nearest, farthest = self._distance_range
        fraction = (
            (candidate.distance - nearest) / (farthest - nearest) if farthest > nearest else 0
        )
        return render_bar(
            fraction, width, "mark" if candidate.mark == HIGHLIGHT_MARK else "prototype"
        )


def _index_by_key(candidates: Sequence[CandidateRow]) -> dict[Hashable, int]:
    return {candidate.key: index for index, candidate in enumerate(candidates)}


def interpolate_rankings(
    old: Sequence[CandidateRow], new: Sequence[CandidateRow], fraction: float
) -> list[CandidateRow]:
    """Interpolate positions and distances linearly from `old` (`fraction` 0) to `new` (1)."""
    old_indices, positioned_rows = _index_by_key(old), []
    for index, candidate in enumerate(new):
        old_index = old_indices.get(candidate.key)
        if old_index is not None and fraction < 1:
            distance = candidate.distance * fraction + old[old_index].distance * (1 - fraction)
            positioned_rows.append(
                (
                    index * fraction + old_index * (1 - fraction),
                    candidate._replace(distance=distance),
                )
            )
        else:
            positioned_rows.append((index, candidate))
    return [candidate for _, candidate in sorted(positioned_rows, key=lambda pair: pair[0])]
