"""A table with one row per sense of a word and one column per reading, with differences marked."""

from collections.abc import Sequence

from textual.message import Message

from chainkit.chains.model import Label, Sense, Word
from chainkit.drawing import captions
from chainkit.drawing.agreement import shorten_names
from chainkit.drawing.styled_text import Line, Span
from chainkit.evaluation.agreement.structures import VIRTUAL_HEAD
from chainkit.evaluation.scores import get_match_key
from chainkit.project.names import ADJUDICATED
from chainkit.text import sanitize_line
from chainkit.tui.agreement.review import ADJUDICATED_MARK, ReadingColumn
from chainkit.tui.widgets.rows import RowList, fit_to_width

DIFFERENCE_MARK = "≠"
MIN_COLUMN_WIDTH, MAX_COLUMN_WIDTH, MIN_SENSE_WIDTH = 12, 20, 14


def get_row_key(sense: Sense) -> str:
    """Return the key that aligns `sense` across readings. Half A of a split has the unsplit key."""
    if sense.virtual:
        return f"{VIRTUAL_HEAD} {sense.id}"
    return get_match_key(sense) + (" B" if sense.is_metaphor_half else "")


def _get_attachment(word: Word, sense: Sense | None) -> tuple[Label | None, str | None] | None:
    if sense is None:
        return None
    parent = word.parent(sense)
    return sense.label, get_row_key(parent) if parent else None


class SenseTable(RowList):
    """Shows each sense's label and parent in each reading, compared with the current column."""

    class ColumnSelected(Message):
        """Posted when the user clicks a reading's column."""

        def __init__(self, column_index: int) -> None:
            super().__init__()
            self.column_index = column_index

    columns: Sequence[ReadingColumn] = ()
    current_column = 0
    rater_names: Sequence[str] = ()
    row_keys: Sequence[str] = ()
    senses_by_column: Sequence[dict[str, Sense]] = ()
    """For each column, its senses by row key."""

    def show_columns(
        self, columns: Sequence[ReadingColumn], current_column: int, cursor: int | None
    ) -> None:
        """Show `columns`, compared with the one at index `current_column`.

        `cursor` is a row index. None selects the first row with a difference.
        """
        self.columns, self.current_column = columns, current_column
        abbreviations = shorten_names(
            [column.reading.rater for column in columns if column.reading.rater != ADJUDICATED]
        )
        self.rater_names = [abbreviations.get(rater, rater) for (rater, _), _ in columns]
        self.senses_by_column = [
            {get_row_key(s): s for s in column.reading.word.senses} for column in columns
        ]
        rows = {
            key: sense
            for senses in reversed(self.senses_by_column)
            for key, sense in senses.items()
        }
        self.row_keys = sorted(rows, key=lambda key: _get_sort_key(rows[key]))
        if cursor is None:
            cursor = next((i for i, key in enumerate(self.row_keys) if self.is_disputed(key)), 0)
        self.styles.height = len(self.row_keys) + 3  # plus the header and the border
        self.set_row_count(len(self.row_keys), cursor)

    def get_selected_sense(self, column_index: int) -> Sense | None:
        """Return the sense under the cursor in column `column_index`, or None if it has none."""
        return (
            self.senses_by_column[column_index].get(self.row_keys[self.cursor])
            if self.row_keys
            else None
        )

    def get_row_sense(self, key: str) -> Sense:
        """Return the sense of the row `key`, from the current column if that has it."""
        search_order = [self.senses_by_column[self.current_column], *self.senses_by_column]
        return next(senses[key] for senses in search_order if key in senses)

    def is_disputed(self, key: str) -> bool:
        """Return whether any two readings differ in the row `key`."""
        return any(self.is_different(column, key) for column in range(len(self.columns)))

    def is_different(self, column_index: int, key: str) -> bool:
        """Return whether column `column_index` differs from the current one in the row `key`."""
        attachment, current_attachment = (
            _get_attachment(self.columns[i].reading.word, self.senses_by_column[i].get(key))
            for i in (column_index, self.current_column)
        )
        return attachment != current_attachment

    def render_header(self, width: int) -> Line:
        visible_columns, column_width, sense_width = self._compute_columns(width)
        hidden_count = len(self.columns) - len(visible_columns)
        line = fit_to_width(
            [Span("sense", "bold"), Span(f" +{hidden_count} ↔" if hidden_count else "", "muted")],
            sense_width,
        )
        for column_index in visible_columns:
            name = Span(
                self.rater_names[column_index],
                "bold reverse" if column_index == self.current_column else "bold",
            )
            line += fit_to_width(
                [
                    Span(ADJUDICATED_MARK if self.columns[column_index].is_kept else " ", "kept"),
                    name,
                ],
                column_width,
            )
        return line

    def render_row(self, index: int, width: int) -> Line:
        visible_columns, column_width, sense_width = self._compute_columns(width)
        key = self.row_keys[index]
        sense = self.get_row_sense(key)
        number = sense.id if sense.is_metaphor_half else sense.unsplit_id
        line = fit_to_width(
            [Span(f"{sanitize_line(number):<2} ", "bold"), Span(captions.get_gloss(sense))],
            sense_width,
        )
        for column_index in visible_columns:
            mark = Span(
                DIFFERENCE_MARK if self.is_different(column_index, key) else " ", "bold mark"
            )
            line += fit_to_width(
                [mark, *_render_attachment(self.senses_by_column[column_index].get(key))],
                column_width,
            )
        return line

    def handle_click(self, index: int | None, x: int, was_current: bool) -> None:
        visible_columns, column_width, sense_width = self._compute_columns(
            self.scrollable_content_region.width - 2
        )
        if 0 <= (column_index := (x - sense_width) // column_width) < len(visible_columns):
            self.post_message(self.ColumnSelected(visible_columns[column_index]))

    def _compute_columns(self, width: int) -> tuple[range, int, int]:
        """Return the visible reading columns, the width of each, and the sense column's width."""
        available_width = width - MIN_SENSE_WIDTH
        visible_columns = get_page_range(
            len(self.columns), max(1, available_width // MIN_COLUMN_WIDTH), self.current_column
        )
        preferred_width = max(MIN_COLUMN_WIDTH + 2, *(len(name) + 3 for name in self.rater_names))
        column_width = max(
            1, min(preferred_width, MAX_COLUMN_WIDTH, available_width // len(visible_columns))
        )
        return visible_columns, column_width, width - column_width * len(visible_columns)


def get_page_range(item_count: int, page_size: int, current_index: int) -> range:
    """Return the indices of the page of `page_size` items that contains `current_index`.

    The last page is shifted back so that it is full, unless `item_count` is less than `page_size`.
    """
    start = max(0, min(current_index - current_index % page_size, item_count - page_size))
    return range(start, min(item_count, start + page_size))


def _get_sort_key(sense: Sense) -> tuple[bool, int, str, bool]:
    return sense.virtual, len(sense.unsplit_id), sense.unsplit_id, sense.is_metaphor_half


def _render_attachment(sense: Sense | None) -> Line:
    if sense is None:
        return [Span("–", "muted")]
    label = Span(sense.label or "unlabelled", captions.get_style_role(sense))
    return [label, Span(f" {sanitize_line(sense.parent)}", "bold")] if sense.parent else [label]
