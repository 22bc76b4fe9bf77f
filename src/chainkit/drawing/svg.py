"""SVG output."""

from collections.abc import Iterable, Iterator
from html import escape

from chainkit.chains.model import Word
from chainkit.drawing import captions
from chainkit.drawing.figure import (
    FILL_COLORS,
    FONT_SIZE,
    HEADING_HEIGHT,
    STROKE_COLORS,
    Connector,
    Figure,
    build_figure,
    get_color_role,
    get_stroke_width,
)
from chainkit.drawing.styled_text import Span

MARGIN = 4
WORD_GAP = 20
_ARROWHEAD_LENGTH = 5
_ATTRIBUTES = {
    "bold": 'font-weight="bold"',
    "italic": 'font-style="italic"',
    "underline": 'text-decoration="underline"',
    "strike": 'text-decoration="line-through"',
}


def render_svg(words: Iterable[Word]) -> str:
    """Return one SVG document with the figures of `words` stacked vertically."""
    body: list[str] = []
    width, top = 0, MARGIN
    for word in words:
        word_figure = build_figure(word)
        top += HEADING_HEIGHT + (WORD_GAP if body else 0)
        body += [f'<g transform="translate({MARGIN} {top})">', *_render_figure(word_figure), "</g>"]
        width, top = max(width, word_figure.width), top + word_figure.height
    width, height = width + 2 * MARGIN, top + MARGIN
    return "\n".join(
        [
            '<?xml version="1.0" encoding="UTF-8"?>',
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt"'
            f' viewBox="0 0 {width} {height}" font-size="{FONT_SIZE}" xml:space="preserve"'
            ' font-family="Helvetica, Arial, sans-serif">',
            '<rect width="100%" height="100%" fill="white"/>',
            *body,
            "</svg>\n",
        ]
    )


def escape_xml(text: str) -> str:
    """Escape `text` for XML content, and replace U+FFFE and U+FFFF, which XML forbids."""
    return escape(text, quote=False).translate({0xFFFE: 0xFFFD, 0xFFFF: 0xFFFD})


def _render_figure(word_figure: Figure) -> Iterator[str]:
    for connector in word_figure.connectors:
        yield from _render_arrow(connector)
    for (left, top, right, bottom), sense in word_figure.boxes:
        role = captions.get_style_role(sense)
        dashes = ' stroke-dasharray="3 2"' if sense.virtual else ""
        yield (
            f'<rect x="{left}" y="{top}" width="{right - left}" height="{bottom - top}" rx="3"'
            f' fill="#{FILL_COLORS[role]}" stroke="#{STROKE_COLORS[role]}"'
            f' stroke-width="{get_stroke_width(sense)}"{dashes}/>'
        )
    for left, baseline, line in word_figure.text_lines:
        yield f'<text x="{left}" y="{baseline}">{"".join(map(_render_span, line))}</text>'


def _render_arrow(connector: Connector) -> Iterator[str]:
    """Draw the arrowhead as a polygon, because some editors discard SVG markers."""
    *bends, (x, y) = connector.points
    dx, dy = (_ARROWHEAD_LENGTH, 0) if bends[-1][1] == y else (0, _ARROWHEAD_LENGTH)
    shaft = " ".join(f"{px},{py}" for px, py in (*bends, (x - dx, y - dy)))
    base_vertices = " ".join(f"{x - dx + side * dy},{y - dy + side * dx}" for side in (0.4, -0.4))
    color = STROKE_COLORS[connector.role]
    yield f'<polyline points="{shaft}" fill="none" stroke="#{color}" stroke-width="0.8"/>'
    yield f'<polygon points="{x},{y} {base_vertices}" fill="#{color}"/>'


def _render_span(span: Span) -> str:
    attributes = [_ATTRIBUTES[name] for name in span.style.split() if name in _ATTRIBUTES]
    if role := get_color_role(span):
        attributes.append(f'fill="#{STROKE_COLORS[role]}"')
    text = escape_xml(span.text)
    return f"<tspan {' '.join(attributes)}>{text}</tspan>" if attributes else text
