"""A sentence widget with a highlighted target, and functions that move the target between words."""

import re
from typing import NamedTuple

from textual.events import Click
from textual.geometry import Region
from textual.message import Message

from chainkit.drawing.styled_text import Line, Span, get_plain_text, measure_width, wrap_line
from chainkit.normalization import normalize_text
from chainkit.tasks.ranking.target import find_spans, find_word_spans
from chainkit.text import escape_control_characters
from chainkit.tui.widgets.lines_view import LinesView

_WHITESPACE = re.compile(r"\s")
_TARGET_STYLE = "prototype bold reverse"


class TargetRange(NamedTuple):
    """A half-open range of character offsets."""

    start: int
    end: int


def find_word_ranges(text: str) -> list[TargetRange]:
    """Return the range of each word in `text`."""
    return [TargetRange(*span) for span in find_word_spans(text)]


def replace_whitespace(text: str) -> str:
    """Return `text` as one printable line, preserving character offsets."""
    return escape_control_characters(_WHITESPACE.sub(" ", text))


def move_target(text: str, target: TargetRange, step: int) -> TargetRange:
    """Return the word of `text` after `target` if `step` > 0, else the one before. Wraps around."""
    words = find_word_ranges(text)
    if step > 0:
        return next((word for word in words if word.start >= target.end), words[0])
    return next((word for word in reversed(words) if word.end <= target.start), words[-1])


def resize_target(text: str, target: TargetRange, step: int) -> TargetRange:
    """Extend `target` by one word of `text` if `step` > 0, else shorten it by one word.

    This selects phrases such as `arrive at`. The start does not move.
    """
    ends = [word.end for word in find_word_ranges(text) if word.end > target.start]
    if step > 0:
        return TargetRange(
            target.start, next((end for end in ends if end > target.end), target.end)
        )
    return TargetRange(
        target.start, max((end for end in ends if end < target.end), default=target.end)
    )


def find_nearest_occurrence(text: str, phrase: str, offset: int) -> TargetRange | None:
    """Return the whole-word occurrence of `phrase` in `text` nearest to `offset`, or None."""
    occurrences = [
        TargetRange(*span) for span in find_spans(text, {normalize_text(phrase).lower()})
    ]
    return min(occurrences, key=lambda span: abs(span.start - offset), default=None)


class MarkedSentence(LinesView):
    """Shows a wrapped sentence, scrolled so that its highlighted target is visible."""

    DEFAULT_CSS = """
    MarkedSentence { padding: 0 0 0 1; }
    """

    class WordClicked(Message):
        """Posted when the user clicks the word at the range `word`."""

        def __init__(self, word: TargetRange) -> None:
            super().__init__()
            self.word = word

    text = ""
    target = TargetRange(0, 0)
    _lines: list[Line]

    def show_sentence(self, text: str, start: int, end: int) -> None:
        """Show `text` with the characters from `start` to `end` highlighted."""
        self.text, self.target = replace_whitespace(text), TargetRange(start, end)
        self.refresh_content()

    def prepare_lines(self, width: int) -> int:
        text, (start, end) = self.text, self.target
        spans = [Span(text[:start]), Span(text[start:end], _TARGET_STYLE), Span(text[end:])]
        self._lines = wrap_line(spans, width)
        return len(self._lines)

    def refresh_content(self) -> None:
        super().refresh_content()
        for row in range(self.virtual_size.height):
            if any(span.style for span in self._lines[row]):
                self.reveal_region(Region(0, row, 1, 1))

    def get_line(self, row: int) -> Line:
        return self._lines[row]

    def on_click(self, event: Click) -> None:
        if (position := self.get_mouse_position(event)) is None:
            return
        start, line = 0, ""
        for spans in self._lines[: position.y + 1]:  # wrapping drops the spaces between lines
            start = self.text.index(get_plain_text(spans), start + len(line))
            line = get_plain_text(spans)
        clicked_index = start + sum(
            measure_width([Span(line[: index + 1])]) <= position.x for index in range(len(line))
        )
        for word in find_word_ranges(self.text):
            if word.start <= clicked_index < min(word.end, start + len(line)):
                self.post_message(self.WordClicked(word))
