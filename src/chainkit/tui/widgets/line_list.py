"""A generic list widget with selection messages and an empty state."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from textual.message import Message

from chainkit.drawing.styled_text import Line, Span, wrap_line
from chainkit.errors import ChainkitError
from chainkit.text import sanitize_line
from chainkit.tui.widgets.rows import NO_CURSOR, RowList

_SPINNER_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAME_SECONDS = 0.2


class LineList[Item](RowList):
    """A list of arbitrary items.

    Args:
        render_header: Returns the header line for a width. None omits the header.
        render_item: Returns the line for an item and a width.
        id: The widget's DOM id.
    """

    class Chosen(Message):
        """Posted when the user moves the cursor of `line_list`, or opens an item (`is_opened`)."""

        def __init__(self, line_list: "LineList[Any]", is_opened: bool) -> None:
            super().__init__()
            self.line_list, self.is_opened = line_list, is_opened

    _empty_state: str | ChainkitError = ""
    _empty_state_lines: list[Line]

    def __init__(
        self,
        render_header: Callable[[int], Line] | None,
        render_item: Callable[[Item, int], Line],
        id: str,
    ) -> None:
        super().__init__(id=id, classes="panel")
        self.items: Sequence[Item] = ()
        self._header_renderer, self._item_renderer = render_header, render_item
        if render_header is None:  # lists without a header are narrow, so use a shorter marker
            self.header_line_count, self.cursor_marker = 0, self.cursor_marker.strip()

    @property
    def current_item(self) -> Item | None:
        return self.items[self.cursor] if self.items and self.cursor != NO_CURSOR else None

    def show_items(self, items: Sequence[Item], cursor: int | None = 0) -> None:
        """Display `items`, with the cursor at index `cursor`, or no cursor if it is None."""
        self.items = items
        self.set_row_count(len(items), cursor)

    def render_header(self, width: int) -> Line:
        return self._header_renderer(width) if self._header_renderer else []

    def render_row(self, index: int, width: int) -> Line:
        return self._item_renderer(self.items[index], width)

    def on_row_list_moved(self) -> None:
        self.post_message(self.Chosen(self, is_opened=False))

    def handle_click(self, index: int | None, x: int, was_current: bool) -> None:
        if was_current:
            self.action_open_item()

    def action_open_item(self) -> None:
        if self.current_item is not None:
            self.post_message(self.Chosen(self, is_opened=True))

    def show_empty_state(self, reason: str | ChainkitError, is_loading: bool = False) -> None:
        """Clear the list and show `reason`. If `is_loading`, show a spinner until it has items."""
        self._empty_state = reason
        self.auto_refresh = _FRAME_SECONDS if is_loading else None
        self.show_items(())

    @property
    def _shows_empty_state(self) -> bool:
        return not self.items and bool(self._empty_state)

    def prepare_lines(self, width: int) -> int:
        if not self._shows_empty_state:
            if self.items and self.auto_refresh:
                self.auto_refresh = None
            return super().prepare_lines(width)
        self._empty_state_lines = [
            line
            for text, style in _format_empty_state(self._empty_state)
            for part in text.split("\n")
            for line in wrap_line([Span(sanitize_line(part), style)], max(1, width - 2))
        ]
        return len(self._empty_state_lines)

    def is_current_line(self, row: int) -> bool:
        return not self._shows_empty_state and super().is_current_line(row)

    def get_line(self, row: int) -> Line:
        if not self._shows_empty_state:
            return super().get_line(row)
        frame = _SPINNER_FRAMES[int(time.monotonic() / _FRAME_SECONDS) % len(_SPINNER_FRAMES)]
        return [
            Span(f"{frame if self.auto_refresh and not row else ' '} "),
            *self._empty_state_lines[row],
        ]


def _format_empty_state(reason: str | ChainkitError) -> list[tuple[str, str]]:
    """Return (text, style) paragraphs for `reason`. An error is formatted as in a `Notice`."""
    if isinstance(reason, str):
        return [(reason, "muted")]
    return [(f"✗ {reason.title}", "bold"), (reason.message, "")]
