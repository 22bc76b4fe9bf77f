"""The heat map of edge counts, from a row's meta-sense to a column's. Its headers are pinned."""

from collections.abc import Collection, Mapping, Sequence

from textual import events
from textual.color import Color
from textual.message import Message

from chainkit.drawing.heatmap import CELL_WIDTH, compute_intensity, format_cell
from chainkit.drawing.styled_text import Line, Span
from chainkit.lexicon.patterns import Pattern
from chainkit.tui.keymap import create_binding, create_movement_bindings
from chainkit.tui.widgets.lines_view import LinesView
from chainkit.tui.widgets.theme_styles import get_shade_range

MAX_BLEND_FACTOR = 0.55
"""A stronger background color would make the counts hard to read."""


class Heatmap(LinesView, can_focus=True, inherit_bindings=False):
    """A matrix of `counts` over the meta-sense `codes`, with a cell cursor."""

    DEFAULT_CSS = """
    Heatmap { scrollbar-gutter: auto; overflow-y: hidden; }
    """
    KEYS_HEADING = "In the map"
    BINDINGS = [
        *create_movement_bindings(
            "Move to another cell",
            ("up,k", "move_cursor(-1, 0)", "patterns.move-up"),
            ("down,j", "move_cursor(1, 0)", "patterns.move"),
            ("left,h", "move_cursor(0, -1)", "patterns.move-left"),
            ("right,l", "move_cursor(0, 1)", "patterns.move-right"),
        ),
        *create_movement_bindings(
            "Ten rows up or down",
            ("pageup", "move_cursor(-10, 0)", "patterns.page-up"),
            ("pagedown", "move_cursor(10, 0)", "patterns.page-down"),
        ),
        *create_movement_bindings(
            "The first or last column",
            ("home", "move_cursor(0, -99)", "patterns.first"),
            ("end", "move_cursor(0, 99)", "patterns.last"),
        ),
        create_binding(
            "enter",
            "screen.open_cell",
            "patterns.open",
            "Open the cell's words and slippages",
            "Words",
        ),
    ]

    class CursorMoved(Message):
        """Posted when the user moves the cursor."""

    codes: Sequence[str] = ()
    counts: Mapping[Pattern, int] = {}
    marked_patterns: Collection[Pattern] = ()
    """The current word's patterns."""
    color_name = "primary"
    cursor_row = cursor_column = 0
    _visible_rows = _visible_columns = range(0)
    _max_count = 1

    @property
    def pattern(self) -> Pattern:
        return Pattern(self.codes[self.cursor_row], self.codes[self.cursor_column])

    def select_pattern(self, pattern: Pattern) -> None:
        """Move the cursor to the cell of `pattern`, without posting `CursorMoved`."""
        self.cursor_row, self.cursor_column = map(self.codes.index, pattern)
        self.refresh_content()

    def action_move_cursor(self, row_step: int, column_step: int) -> None:
        if self.codes:
            last_index = len(self.codes) - 1
            self.cursor_row = max(0, min(self.cursor_row + row_step, last_index))
            self.cursor_column = max(0, min(self.cursor_column + column_step, last_index))
            self.refresh_content()
            self.post_message(self.CursorMoved())

    def prepare_lines(self, width: int) -> int:
        if not self.codes:
            return 0
        self._visible_rows = self._get_visible_range(
            self._visible_rows.start, self.cursor_row, self.size.height - 1
        )
        self._visible_columns = self._get_visible_range(
            self._visible_columns.start, self.cursor_column, (width - 2) // CELL_WIDTH - 1
        )
        # Diagonal counts are much larger, so they are excluded from the color scale.
        self._max_count = max(
            (n for p, n in self.counts.items() if p.origin != p.target), default=1
        )
        return 1 + len(self._visible_rows)

    def get_line(self, row: int) -> Line:
        rows, columns = self._visible_rows, self._visible_columns
        if row == 0:
            line = [Span(f"{'↑' * bool(rows.start):<2}{'←' * bool(columns.start):>2}")]
            for column in columns:
                line += [
                    Span(" "),
                    Span(self.codes[column], _get_header_style(column == self.cursor_column)),
                ]
            return [*line, Span(" →" * (columns.stop < len(self.codes)))]
        row_index = rows[row - 1]
        shades = get_shade_range(
            self.app,
            self.background_colors[1],
            Color.parse(self.app.theme_variables[self.color_name]),
        )
        return [
            Span("↓" if row_index == rows[-1] < len(self.codes) - 1 else " "),
            Span(self.codes[row_index], _get_header_style(row_index == self.cursor_row)),
            *(self._render_cell(row_index, column, *shades) for column in columns),
        ]

    def _get_visible_range(self, start: int, cursor: int, length: int) -> range:
        length = max(1, min(length, len(self.codes)))
        start = min(max(start, cursor - length + 1), cursor, len(self.codes) - length)
        return range(start, start + length)

    def _render_cell(self, row: int, column: int, background: Color, color: Color) -> Span:
        pattern = Pattern(self.codes[row], self.codes[column])
        edge_count = self.counts.get(pattern, 0)
        is_cursor = (row, column) == (self.cursor_row, self.cursor_column)
        text = format_cell(edge_count)
        if is_cursor or pattern in self.marked_patterns:
            text = (("▸" if is_cursor else "•") + text.lstrip()).rjust(CELL_WIDTH)
        if is_cursor:
            return Span(text, "bold reverse")
        if not edge_count or row == column:
            return Span(text, "muted")
        intensity = compute_intensity(edge_count, self._max_count)
        shade = background.blend(color, intensity * MAX_BLEND_FACTOR)
        return Span(text, f"{'bold' * (intensity > 0.5)} on {shade.hex6}")

    async def on_click(self, event: events.Click) -> None:
        if (offset := self.get_mouse_position(event)) is None:
            return
        row, column = offset.y - 1, offset.x // CELL_WIDTH - 1
        if 0 <= row < len(self._visible_rows) and 0 <= column < len(self._visible_columns):
            steps = (
                self._visible_rows[row] - self.cursor_row,
                self._visible_columns[column] - self.cursor_column,
            )
            if any(steps):
                self.action_move_cursor(*steps)
            else:
                await self.run_action("screen.open_cell")

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.action_move_cursor(*((0, 1) if event.shift else (1, 0)))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.action_move_cursor(*((0, -1) if event.shift else (-1, 0)))


def _get_header_style(is_current: bool) -> str:
    return "bold reverse" if is_current else "bold"
