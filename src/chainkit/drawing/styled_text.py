"""Lines of styled text, as plain tuples: importing Rich would dominate the run time of `show`."""

__lazy_modules__ = ["rich.text"]

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text


class Span(NamedTuple):
    """A run of text with one style."""

    text: str
    style: str = ""
    """Space-separated names: a key of `ROLE_STYLES`, bold, italic, underline, reverse, strike."""
    sense: str | None = None
    """The id of the sense that a click on this span selects."""


Line = list[Span]
MeasureFunction = Callable[[str], float]

ROLE_STYLES = {
    "prototype": "blue",
    "metaphor": "magenta",
    "metonymy": "cyan",
    "kept": "green",
    "modified": "yellow",
    "lost": "red",
    "new": "blue",
    "mark": "yellow",
    "muted": "dim",
}
_ANSI_ATTRIBUTES = {"bold": 1, "dim": 2, "italic": 3, "underline": 4, "reverse": 7, "strike": 9}
_ANSI_COLORS = {"red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36}


def get_plain_text(line: Iterable[Span]) -> str:
    """Return the text of `line` without styles."""
    return "".join(span.text for span in line)


def measure_width(line: Iterable[Span]) -> int:
    """Return the width of `line` in terminal cells."""
    return sum(cell_len(span.text) for span in line)


def slice_line(line: Line, start: int, end: int) -> Line:
    """Return the characters `start:end` of `line`, with their styles."""
    spans, offset = [], 0
    for span in line:
        if text := span.text[max(0, start - offset) : max(0, end - offset)]:
            spans.append(Span(text, span.style, span.sense))
        offset += len(span.text)
    return spans


def wrap_line(line: Line, width: float, measure: MeasureFunction = cell_len) -> list[Line]:
    """Wrap `line` to `width`, in the unit of `measure`, at spaces and inside over-long words."""
    text = get_plain_text(line)
    if measure(text) <= width:
        return [line]
    rows: list[Line] = []
    start = end = 0
    for word in re.finditer(r"[^ ]+", text):
        if end > start and measure(text[start : word.end()]) > width:
            rows.append(slice_line(line, start, end))
            start = word.start()
        end = word.end()
        while start + (length := _count_fitting_characters(text, start, end, width, measure)) < end:
            rows.append(slice_line(line, start, start + length))
            start += length
    return [*rows, slice_line(line, start, end)]


def truncate_line(line: Line, width: int) -> Line:
    """Truncate `line` with an ellipsis if it is wider than `width` cells."""
    if measure_width(line) <= width:
        return line
    text = get_plain_text(line)
    prefix = text[: _count_fitting_characters(text, 0, len(text), width - 1, cell_len)].rstrip(
        " ,;"
    )
    return [
        *slice_line(line, 0, len(prefix) if cell_len(prefix) < width else 0),
        Span("…", "muted"),
    ]


def _count_fitting_characters(
    text: str, start: int, end: int, width: float, measure: MeasureFunction
) -> int:
    """Return how many characters of `text[start:end]` fit `width`, but at least 1."""
    if end - start < 4 * width and measure(text[start:end]) <= width:
        return end - start
    length = 1
    while start + length < end and measure(text[start : start + length + 1]) <= width:
        length += 1
    return length


def render_ansi(line: Line, color: bool = True) -> str:
    """Render `line` with ANSI escape codes, without colors unless `color` is true.

    It uses the terminal's 16-color palette, which suits both light and dark backgrounds.
    """
    codes_by_name = _ANSI_ATTRIBUTES | _ANSI_COLORS if color else _ANSI_ATTRIBUTES
    parts = []
    for span in line:
        names = (ROLE_STYLES.get(name, name) for name in span.style.split())
        codes = ";".join(str(codes_by_name[name]) for name in names if name in codes_by_name)
        parts.append(f"\x1b[{codes}m{span.text}\x1b[0m" if codes else span.text)
    return "".join(parts)


def get_rich_style(span: Span, roles: Mapping[str, str] = ROLE_STYLES) -> str:
    """Return the Rich style of `span`. `roles` maps each style role to a Rich style."""
    return " ".join(roles.get(name, name) for name in span.style.split())


def render_rich_text(lines: Iterable[Line], roles: Mapping[str, str] = ROLE_STYLES) -> Text:
    """Join `lines` into a Rich `Text`. `roles` maps each style role to a Rich style."""
    return Text("\n").join(
        Text.assemble(*((span.text, get_rich_style(span, roles)) for span in line))
        for line in lines
    )
