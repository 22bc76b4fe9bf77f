"""Sanitization of control codes in rendered and pasted text."""

from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

from chainkit.text import escape_control_characters


class ControlCodeFilter(LineFilter):
    """Replaces control codes in all output, in case a widget did not sanitize its own text."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            s if s.text.isprintable() else s._replace(text=escape_control_characters(s.text))
            for s in segments
        ]


def sanitize_pasted_text(text: str) -> str:
    """Join the lines of `text` with one space, since a field drops all lines but the first.

    Lines are split before control codes are made visible, because terminals paste CR.
    """
    lines = text.replace("\t", " ").splitlines()
    if len(lines) > 1:
        lines = [lines[0].rstrip(), *map(str.strip, lines[1:-1]), lines[-1].lstrip()]
    return escape_control_characters(" ".join(filter(None, lines)))
