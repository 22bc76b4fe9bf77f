"""A word as boxes, connectors and text lines, measured in points: the input of SVG and TikZ."""

from typing import NamedTuple

from rich.cells import cell_len

from chainkit.chains.label_names import PAPER_NAMES
from chainkit.chains.model import Label, Sense, Word
from chainkit.drawing import captions
from chainkit.drawing.layout import LayoutNode, Point, Rect, Spacing, build_nodes, compute_layout
from chainkit.drawing.slippage import VERDICT_SYMBOLS, build_feature_rows
from chainkit.drawing.styled_text import Line, Span, wrap_line
from chainkit.text import sanitize_line

PAGE_WIDTH = 455
"""The text width of an A4 page with 2.5 cm margins, which fits three boxes."""
BOX_WIDTH, PADDING = 137, 5
FONT_SIZE, LINE_HEIGHT = 7, 9
HEADING_HEIGHT = 16
SPACING = Spacing(horizontal=22, vertical=20, metonym_gap=8, port_offset=(12, 9))
_SYMBOL_WIDTH, _FEATURE_GAP = 8, 4

STROKE_COLORS = {
    "prototype": "1F4E9C",
    "metaphor": "7A2FA8",
    "metonymy": "0A6B76",
    "kept": "26702A",
    "modified": "8A5A00",
    "lost": "B0232E",
    "new": "1F4E9C",
    "muted": "5C616B",
}
"""Hexadecimal RGB by style role, dark enough for grayscale printing."""
FILL_COLORS = {"prototype": "EDF2FB", "metaphor": "F7F0FB", "metonymy": "ECF7F8", "muted": "FFFFFF"}


class SenseBox(NamedTuple):
    """The bounding box of one sense."""

    rect: Rect
    sense: Sense


class Connector(NamedTuple):
    """The polyline of an arrow from parent to child, and its style role."""

    points: tuple[Point, ...]
    role: str


class TextLine(NamedTuple):
    """One line of text and its position."""

    left: int
    baseline: int
    line: Line


class Figure(NamedTuple):
    """All shapes of one word. `height` excludes the heading."""

    boxes: list[SenseBox]
    connectors: list[Connector]
    text_lines: list[TextLine]
    width: int
    height: int


def build_figure(word: Word) -> Figure:
    """Lay out `word`. The y axis points down, and the heading has a negative y."""
    nodes = build_nodes(word)
    contents = [render_box_content(word, node) for node in nodes]
    sizes = [(BOX_WIDTH, rows[-1].baseline + PADDING + 1) for rows in contents]
    layout = compute_layout(nodes, sizes, SPACING, PAGE_WIDTH)
    title = render_heading(word)
    texts = [TextLine(0, FONT_SIZE - HEADING_HEIGHT + 2, title)]
    for box, rows in zip(layout.boxes, contents, strict=True):
        texts += (TextLine(box.left + x, box.top + y, line) for x, y, line in rows)
    return Figure(
        [SenseBox(box, node.sense) for box, node in zip(layout.boxes, nodes, strict=True)],
        [
            Connector(_simplify_path(a.points), captions.get_style_role(nodes[a.child].sense))
            for a in layout.arrows
        ],
        texts,
        max(layout.width, round(sum(_estimate_text_width(span.text) for span in title) * 1.1)),
        layout.height,
    )


def render_heading(word: Word) -> Line:
    """Render the form and summary of `word`."""
    summary_text = " · ".join(captions.summarize_word(word))
    return [Span(sanitize_line(word.form), "bold"), Span(f" · {summary_text}", "muted")]


def render_box_content(word: Word, node: LayoutNode) -> list[TextLine]:
    """Render the title, definition and features of `node`, relative to its box's origin."""
    sense, role = node.sense, captions.get_style_role(node.sense)
    available_width = BOX_WIDTH - 2 * PADDING
    title = [
        Span(sanitize_line(sense.id), f"{role} bold"),
        Span(f" {captions.format_label(sense, PAPER_NAMES.get_name(sense.label))}", role),
        *(Span(f" · {tag.name}", "muted") for tag in captions.get_sense_tags(node, word.conduits)),
    ]
    rows: list[TextLine] = []
    y = PADDING + FONT_SIZE - LINE_HEIGHT
    for line in (
        *wrap_line(title, available_width, _estimate_text_width),
        *wrap_line(captions.render_definition(sense), available_width, _estimate_text_width),
    ):
        rows.append(TextLine(PADDING, y := y + LINE_HEIGHT, line))
    y += _FEATURE_GAP
    for verdict, feature_line in build_feature_rows(word, sense):
        rows.append(
            TextLine(PADDING, y + LINE_HEIGHT, [Span(VERDICT_SYMBOLS[verdict], verdict or "muted")])
        )
        for line in wrap_line(feature_line, available_width - _SYMBOL_WIDTH, _estimate_text_width):
            rows.append(TextLine(PADDING + _SYMBOL_WIDTH, y := y + LINE_HEIGHT, line))
    return rows


def get_color_role(span: Span) -> str | None:
    """Return the key of `STROKE_COLORS` in the style of `span`, or None if there is none."""
    return next((name for name in span.style.split() if name in STROKE_COLORS), None)


def get_stroke_width(sense: Sense) -> float:
    """Return the border width of `sense` in points."""
    return 1.4 if sense.label is Label.PROTOTYPE else 0.6


def _estimate_text_width(text: str) -> float:
    """Estimate the width in points in a wide sans-serif font: the viewer selects the font."""
    return FONT_SIZE * sum(map(_estimate_em_width, text))


def _estimate_em_width(character: str) -> float:
    if character in " iljftr.,;:'!|()[]-\"":
        return 0.36
    if character in "mwMW@%&#→+=<>~^":
        return 0.95
    if not character.isascii():
        return (0, 0.68, 1.05)[cell_len(character)]
    return 0.72 if character.isupper() else 0.61


def _simplify_path(points: tuple[Point, ...]) -> tuple[Point, ...]:
    """Remove duplicate and collinear `points`, so the last segment orients the arrowhead."""
    vertices = [points[0]]
    for point in points[1:]:
        if len(vertices) > 1 and (vertices[-2][0] == point[0] or vertices[-2][1] == point[1]):
            vertices.pop()
        if point != vertices[-1]:
            vertices.append(point)
    return tuple(vertices)
