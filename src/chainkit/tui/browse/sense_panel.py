"""The panel with a sense's full definition and its slippage. Each word in it is clickable."""

import re
from collections.abc import Sequence

from rich.cells import cell_len
from textual.events import Click, MouseEvent, MouseMove
from textual.message import Message
from textual.reactive import reactive

from chainkit.chains.model import Sense, Word
from chainkit.drawing import captions
from chainkit.drawing.slippage import render_slippage
from chainkit.drawing.styled_text import (
    Line,
    Span,
    get_plain_text,
    slice_line,
    truncate_line,
    wrap_line,
)
from chainkit.text import sanitize_line
from chainkit.tui.widgets.lines_view import LinesView


class SensePanel(LinesView):
    """Shows wrapped paragraphs, a slippage and, if a row is free, the parent's definition."""

    class WordClicked(Message):
        """Posted when the user clicks the word `text`."""

        def __init__(self, text: str) -> None:
            super().__init__()
            self.text = text

    hovered: reactive[tuple[int, int, int] | None] = reactive(None)
    """The line index and the start and end offsets of the word under the mouse."""
    _paragraphs: Sequence[Line] = ()
    _word_and_sense: tuple[Word, Sense] | None = None
    _lines: list[Line] = []

    def show_content(
        self, paragraphs: Sequence[Line], word_and_sense: tuple[Word, Sense] | None
    ) -> None:
        """Show `paragraphs`, followed by the slippage of `word_and_sense` if given."""
        self._paragraphs, self._word_and_sense, self.hovered = paragraphs, word_and_sense, None
        self.scroll_to(y=0, animate=False, immediate=True)
        self.refresh_content()

    def prepare_lines(self, width: int) -> int:
        self._lines = [row for paragraph in self._paragraphs for row in wrap_line(paragraph, width)]
        if self._word_and_sense and (
            feature_lines := render_slippage(*self._word_and_sense, width)
        ):
            has_free_row = len(self._lines) + len(feature_lines) < self.size.height
            self._lines += [[], *feature_lines] if has_free_row else feature_lines
            parent = self._word_and_sense[0].parent(self._word_and_sense[1])
            if parent and len(self._lines) < self.size.height:
                prefix = Span(f"from {sanitize_line(parent.id)}: ", "muted")
                self._lines.append(
                    truncate_line([prefix, *captions.render_definition(parent)], width)
                )
        return len(self._lines)

    def get_line(self, row: int) -> Line:
        line = self._lines[row]
        if self.hovered is None or self.hovered[0] != row:
            return line
        _, start, end = self.hovered
        highlighted_spans = (
            span._replace(style=f"{span.style} reverse") for span in slice_line(line, start, end)
        )
        return [
            *slice_line(line, 0, start),
            *highlighted_spans,
            *slice_line(line, end, len(get_plain_text(line))),
        ]

    def _find_word_at_mouse(self, event: MouseEvent) -> tuple[int, re.Match[str]] | None:
        if (position := self.get_mouse_position(event)) is not None:
            text = get_plain_text(self._lines[position.y])
            for match in captions.WORD_PATTERN.finditer(text):
                if cell_len(text[: match.start()]) <= position.x < cell_len(text[: match.end()]):
                    return position.y, match
        return None

    def on_mouse_move(self, event: MouseMove) -> None:
        word_match = self._find_word_at_mouse(event)
        self.hovered = (word_match[0], *word_match[1].span()) if word_match else None

    def on_leave(self) -> None:
        self.hovered = None

    def on_click(self, event: Click) -> None:
        if word_match := self._find_word_at_mouse(event):
            self.post_message(self.WordClicked(word_match[1][0]))
