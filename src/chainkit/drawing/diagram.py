"""The terminal diagram of a word, with the largest boxes that fit the available size."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from chainkit.chains.label_names import PAPER_NAMES, LabelNames
from chainkit.chains.model import Label, Word
from chainkit.drawing import captions
from chainkit.drawing.layout import Layout, Point, Spacing, build_nodes, compute_layout
from chainkit.drawing.outline import render_outline
from chainkit.drawing.styled_text import (
    Line,
    Span,
    get_plain_text,
    measure_width,
    truncate_line,
    wrap_line,
)
from chainkit.text import sanitize_line

SPACING = Spacing(horizontal=4, vertical=1, metonym_gap=0, port_offset=(2, 1))
COMPACT_SPACING = SPACING._replace(horizontal=3)
MIN_WIDTH_FOR_GLOSSES = 40
MIN_BOX_WIDTH, MAX_BOX_WIDTH = 15, 38
"""Three boxes of the minimum width fit in one row in Browse, on an 80-column terminal."""
MAX_GLOSS_LINES = 4
MAX_SENSES_TO_FIT = 16
"""With more senses, the search for a layout that needs no scrolling is too slow and is skipped."""

_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_JUNCTION_CHARACTERS = " │││─╯╮┤─╰╭├─┴┬┼"
"""Indexed by the bit mask of the directions in which a connector leaves the cell."""


class Border(NamedTuple):
    """The box-drawing characters of one border style."""

    corners: str
    horizontal: str
    vertical: str
    bottom_junction: str
    right_junction: str


_LIGHT = Border("╭╮╰╯", "─", "│", "┬", "├")
_HEAVY = Border("┏┓┗┛", "━", "┃", "┯", "┠")
_DASHED = Border("╭╮╰╯", "╌", "╎", "┬", "├")
_HEAVY_DASHED = Border("┏┓┗┛", "╍", "╏", "┯", "┠")


class DiagramLayout(NamedTuple):
    """The geometry of a diagram, and the text of its boxes."""

    layout: Layout
    gloss_lines: list[list[Line]] | None
    """The wrapped gloss of each box, or None if the boxes contain only sense ids."""


class Diagram:
    """A terminal diagram. The layout is computed once, so repeated rendering is fast.

    Args:
        word: The word to draw.
        width: The maximum width in cells.
        height: The preferred maximum height in rows. A taller diagram must be scrolled.
        terms: The label names to display.
        marks: A marker to display after the sense id, by sense id.
    """

    def __init__(
        self,
        word: Word,
        width: int,
        height: int = 30,
        terms: LabelNames = PAPER_NAMES,
        marks: Mapping[str, str] | None = None,
    ) -> None:
        self.word, self.width, self.terms, self.marks = word, width, terms, marks or {}
        self.nodes = build_nodes(word)
        conduits = word.conduits
        self.tags = [captions.get_sense_tags(node, conduits) for node in self.nodes]
        self.box_layout = self._compute_gloss_layout(height) or self._compute_id_layout()
        """None if no boxes fit in `width`. The word is then rendered as an outline."""

    def render_lines(self, selected: str | None = None) -> list[Line]:
        """Render the diagram, and highlight the sense with the id `selected`."""
        if self.box_layout is None:
            return render_outline(
                self.word, self.width, selected, self.terms, self.marks, "glosses"
            )
        layout = self.box_layout.layout
        segments: list[dict[int, Line]] = [{} for _ in range(layout.height)]
        for (x, y), span in self._render_connectors(layout).items():
            segments[y][x] = [span]
        for index, box in enumerate(layout.boxes):
            sense_id = self.nodes[index].sense.id
            for y, row in enumerate(
                self._render_box(self.box_layout, index, sense_id == selected), box.top
            ):
                segments[y][box.left] = [Span(s.text, s.style, sense_id) for s in row if s.text]
        return [_join_segments(row) for row in segments]

    def _compute_gloss_layout(self, height: int) -> DiagramLayout | None:
        """Return the layout with the most text that fits `height`, or else two lines per box."""
        if self.width < MIN_WIDTH_FOR_GLOSSES:
            return None
        glosses = [[Span(captions.get_gloss(node.sense))] for node in self.nodes]
        widths = sorted(set(self._iter_box_widths()), reverse=True)
        wrapped: dict[int, list[list[Line]]] = {}

        def try_layout(box_width: int, line_count: int) -> DiagramLayout | None:
            if box_width not in wrapped:
                wrapped[box_width] = [wrap_line(gloss, box_width - 4) for gloss in glosses]
            texts = wrapped[box_width]
            sizes = [(box_width, min(len(text), line_count) + 2) for text in texts]
            layout = compute_layout(self.nodes, sizes, SPACING, self.width)
            return DiagramLayout(layout, texts) if layout.width <= self.width else None

        box_shapes = [
            (w, n) for w in widths for n in range(1, MAX_GLOSS_LINES + 1) if (w - 4) * n >= 20
        ]
        if len(self.nodes) > MAX_SENSES_TO_FIT:
            box_shapes = []
        for box_width, line_count in sorted(
            box_shapes, key=lambda shape: -(shape[0] - 8) * shape[1]
        ):
            # Lower bound on the area: the text, border and horizontal gap of each box.
            row_count = sum(
                min(line_count, len(gloss[0].text) // (box_width - 4) + 1) + 2 for gloss in glosses
            )
            if (
                row_count * (box_width + SPACING.horizontal)
                > (self.width + SPACING.horizontal) * height
            ):
                continue
            if (
                box_layout := try_layout(box_width, line_count)
            ) and box_layout.layout.height <= height:
                return box_layout
        scrolling_layouts = (try_layout(box_width, 2) for box_width in widths if box_width <= 30)
        return next(filter(None, scrolling_layouts), None)

    def _iter_box_widths(self) -> Iterator[int]:
        """Yield the box widths that give equal columns, with and without an indent."""
        for column_count in range(1, self.width // MIN_BOX_WIDTH + 1):
            for indent in (0, 2 * SPACING.port_offset[0]):
                box_width = (
                    self.width - indent + SPACING.horizontal
                ) // column_count - SPACING.horizontal
                if box_width >= MIN_BOX_WIDTH:
                    yield min(box_width, MAX_BOX_WIDTH)

    def _compute_id_layout(self) -> DiagramLayout | None:
        max_badge_width = max(
            (measure_width(self._render_badge(n, "")) for n in range(len(self.nodes))), default=0
        )
        for padding in (4, 2):
            sizes = [(max(5, max_badge_width + padding), 3)] * len(self.nodes)
            layout = compute_layout(self.nodes, sizes, COMPACT_SPACING, self.width)
            if layout.width <= self.width:
                return DiagramLayout(layout, None)
        return None

    def _render_mark(self, index: int) -> Line:
        mark = self.marks.get(self.nodes[index].sense.id)
        return [Span(f" {sanitize_line(mark)}", "mark bold")] if mark else []

    def _format_tag_symbols(self, index: int) -> str:
        return " ".join(tag.symbol for tag in self.tags[index] if tag.symbol)

    def _render_badge(self, index: int, style: str) -> Line:
        """Render the content of a box without a gloss: the sense id, tag symbols and marker."""
        symbols = self._format_tag_symbols(index)
        id_span = Span(sanitize_line(self.nodes[index].sense.id), f"{style} bold")
        return [id_span, Span(symbols and f" {symbols}", "muted"), *self._render_mark(index)]

    def _render_box(self, box_layout: DiagramLayout, index: int, is_selected: bool) -> list[Line]:
        node, box = self.nodes[index], box_layout.layout.boxes[index]
        sense, inner_width = node.sense, box.right - box.left - 2
        role = captions.get_style_role(sense)
        border_style = f"{role} bold" if is_selected else role
        if sense.label is Label.PROTOTYPE:
            border = _HEAVY_DASHED if sense.virtual else _HEAVY
        else:
            border = _DASHED if sense.virtual or sense.label is None else _LIGHT
        child_is_metonym = {
            n.sense.label is Label.METONYMY for n in self.nodes if n.parent == index
        }
        has_top_arrow = node.parent is not None and sense.label is not Label.METONYMY

        title: Line = []
        footer: Line = []
        if box_layout.gloss_lines is None:
            badge = self._render_badge(index, role)
            margin = inner_width - measure_width(badge)
            body = [[Span(" " * (margin // 2)), *badge, Span(" " * (margin - margin // 2))]]
            if is_selected:
                body = [[Span(get_plain_text(body[0]), f"{role} bold reverse")]]
        else:
            title = self._render_title(
                index, inner_width - 2, f"{role} reverse" if is_selected else role
            )
            footer = self._render_footer(index, inner_width - 2)
            body = _render_body(
                box_layout.gloss_lines[index], inner_width, box.bottom - box.top - 2, is_selected
            )

        horizontal, corners = border.horizontal, border.corners
        top = corners[0] + horizontal + ("▼" if has_top_arrow else horizontal)
        bottom = (
            corners[2]
            + horizontal
            + (border.bottom_junction if False in child_is_metonym else horizontal)
        )
        rows = [
            [
                Span(top, border_style),
                *title,
                Span(horizontal * (inner_width - 2 - measure_width(title)), border_style),
            ]
        ]
        rows[0].append(Span(corners[1], border_style))
        for line_index, line in enumerate(body):
            right_border = (
                border.right_junction
                if line_index == 0 and True in child_is_metonym
                else border.vertical
            )
            rows.append(
                [Span(border.vertical, border_style), *line, Span(right_border, border_style)]
            )
        bottom += horizontal * (inner_width - 2 - measure_width(footer))
        return [*rows, [Span(bottom, border_style), *footer, Span(corners[3], border_style)]]

    def _render_title(self, index: int, available_width: int, style: str) -> Line:
        sense = self.nodes[index].sense
        name = self.terms.get_name(sense.label) if sense.label else ""
        id_span, mark = (
            Span(f" {sanitize_line(sense.id)}", f"{style} bold"),
            self._render_mark(index),
        )
        for label in (captions.format_label(sense, name), name, ""):
            title = [id_span, Span(f" {label} " if label else " ", style)]
            title += [Span(f"{span.text[1:]} ", span.style) for span in mark]
            if measure_width(title) <= available_width:
                break
        return truncate_line(title, available_width)

    def _render_footer(self, index: int, available_width: int) -> Line:
        names = " · ".join(tag.name for tag in self.tags[index])
        footer = [Span(names and f" {names} ", "muted")]
        if measure_width(footer) > available_width:
            footer = [
                Span(
                    self._format_tag_symbols(index) and f" {self._format_tag_symbols(index)} ",
                    "muted",
                )
            ]
        return truncate_line(footer, available_width)

    def _render_connectors(self, layout: Layout) -> dict[Point, Span]:
        """Return the character of each cell that an arrow occupies between the boxes."""
        directions: dict[Point, int] = {}
        roles: dict[Point, str] = {}
        arrowheads = set()
        for arrow in layout.arrows:
            sense = self.nodes[arrow.child].sense
            is_horizontal = sense.label is Label.METONYMY
            cell, entry_direction = arrow.points[0], _LEFT if is_horizontal else _UP
            for (x1, y1), (x2, y2) in pairwise(arrow.points):
                for _ in range(x2 - x1 + y2 - y1):
                    directions[cell] = (
                        directions.get(cell, 0) | entry_direction | (_RIGHT if x2 > x1 else _DOWN)
                    )
                    roles[cell] = captions.get_style_role(sense)
                    entry_direction = _LEFT if x2 > x1 else _UP
                    cell = (cell[0] + (x2 > x1), cell[1] + (y2 > y1))
            if is_horizontal:
                arrowheads.add((cell[0] - 1, cell[1]))
        return {
            point: Span(
                "▶" if point in arrowheads else _JUNCTION_CHARACTERS[direction_mask], roles[point]
            )
            for point, direction_mask in directions.items()
        }


def _render_body(
    gloss_lines: list[Line], inner_width: int, line_count: int, is_selected: bool
) -> list[Line]:
    rows = [get_plain_text(row) for row in gloss_lines[:line_count]]
    rows[-1] = " ".join(get_plain_text(row) for row in gloss_lines[line_count - 1 : line_count + 1])
    if len(gloss_lines) > line_count:
        rows[-1] += " " * inner_width  # force truncation, which adds the ellipsis
    clipped = (
        truncate_line([Span(row, "bold" if is_selected else "")], inner_width - 2) for row in rows
    )
    return [
        [Span(" "), *row, Span(" " * (inner_width - 1 - measure_width(row)))] for row in clipped
    ]


def _join_segments(segments: dict[int, Line]) -> Line:
    """Join `segments`, keyed by start column, into one line padded with spaces."""
    line: Line = []
    column = 0
    for x in sorted(segments):
        for span in (Span(" " * (x - column)), *segments[x]):
            if line and line[-1][1:] == span[1:]:
                line[-1] = Span(line[-1].text + span.text, *span[1:])
            elif span.text:
                line.append(span)
        column = x + measure_width(segments[x])
    return line
