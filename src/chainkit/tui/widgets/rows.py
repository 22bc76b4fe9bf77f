"""A list with a cursor and a fixed header, which renders only its visible rows."""

from textual.events import Click
from textual.message import Message

from chainkit.drawing.styled_text import Line, Span, measure_width, truncate_line
from chainkit.tui.keymap import create_list_bindings
from chainkit.tui.widgets.lines_view import LinesView

NO_CURSOR = -1
"""The value of `RowList.cursor` when no row is selected."""


class RowList(LinesView, can_focus=True, inherit_bindings=False):
    """Base class of lists. Subclasses define `render_header`, `render_row` and `handle_click`."""

    BINDINGS = create_list_bindings(
        "move_cursor(-1)",
        "move_cursor(1)",
        "move_page(-1)",
        "move_page(1)",
        "jump_to_row(0)",
        "jump_to_row(-1)",
    )

    class Moved(Message):
        """Posted when the user moves the cursor."""

    cursor_marker = "▸ "
    header_line_count = 1
    row_count = 0
    cursor = 0
    _row_width = 0

    def render_header(self, width: int) -> Line:
        """Return the header line, `width` cells wide."""
        raise NotImplementedError

    def render_row(self, index: int, width: int) -> Line:
        """Return row `index`, `width` cells wide."""
        raise NotImplementedError

    def handle_click(self, index: int | None, x: int, was_current: bool) -> None:
        """Handle a click at column `x` of row `index`, which is None for the header.

        `was_current` is whether the cursor was already on that row.
        """
        raise NotImplementedError

    def set_row_count(self, row_count: int, cursor: int | None) -> None:
        """Resize the list to `row_count` rows, and set the cursor to `cursor`."""
        self.row_count = row_count
        self.cursor = self._clamp_index(cursor)
        self.refresh_content()

    def set_cursor(self, index: int | None) -> None:
        """Move the cursor to `index`, clamped to the list, without posting `Moved`."""
        self.cursor = self._clamp_index(index)
        self.refresh()
        self._scroll_to_cursor()

    def _clamp_index(self, index: int | None) -> int:
        return NO_CURSOR if index is None else max(0, min(index, self.row_count - 1))

    def refresh_content(self) -> None:
        super().refresh_content()
        self._scroll_to_cursor()

    @property
    def _page_size(self) -> int:
        return max(1, self.size.height - self.header_line_count)

    def _scroll_to_cursor(self) -> None:
        top = min(max(self.scroll_offset.y, self.cursor - self._page_size + 1), self.cursor)
        self.scroll_to(y=max(0, top), animate=False, force=True)

    def action_move_cursor(self, offset: int) -> None:
        self.set_cursor(self.cursor + offset)
        self.post_message(self.Moved())

    def action_move_page(self, page_count: int) -> None:
        self.action_move_cursor(page_count * self._page_size)

    def action_jump_to_row(self, index: int) -> None:
        self.action_move_cursor(index % max(1, self.row_count) - self.cursor)

    def prepare_lines(self, width: int) -> int:
        self._row_width = width - len(self.cursor_marker)
        return self.row_count and self.header_line_count + self.row_count

    def is_current_line(self, row: int) -> bool:
        return self.header_line_count <= row == self.header_line_count + self.cursor

    def get_line(self, row: int) -> Line:
        margin = Span(
            self.cursor_marker if self.is_current_line(row) else " " * len(self.cursor_marker)
        )
        if row < self.header_line_count:
            return [margin, *self.render_header(self._row_width)]
        return [margin, *self.render_row(row - self.header_line_count, self._row_width)]

    def on_click(self, event: Click) -> None:
        if (position := self.get_mouse_position(event)) is None:
            return
        index, x = position.y - self.header_line_count, position.x - len(self.cursor_marker)
        if index < 0:
            self.handle_click(None, x, False)
        else:
            was_current = index == self.cursor
            self.action_move_cursor(index - self.cursor)
            self.handle_click(index, x, was_current)


def fit_to_width(line: Line, width: int) -> Line:
    """Clip or pad `line` to `width` cells, leaving the last cell blank as a column separator."""
    line = truncate_line(line, max(1, width - 1))
    return [*line, Span(" " * (width - measure_width(line)))]
