"""A word as an indented list, which fits any width."""

from collections.abc import Mapping
from typing import Literal

from chainkit.chains.label_names import PAPER_NAMES, LabelNames
from chainkit.chains.model import Label, Word
from chainkit.drawing import captions
from chainkit.drawing.layout import build_nodes
from chainkit.drawing.slippage import render_slippage
from chainkit.drawing.styled_text import Line, Span, measure_width, truncate_line, wrap_line
from chainkit.text import sanitize_line

OutlineDetail = Literal["glosses", "definitions", "slippages"]
_MIN_TEXT_WIDTH = 16
_INDENT_WIDTH = 4


def render_outline(
    word: Word,
    width: int,
    selected: str | None = None,
    terms: LabelNames = PAPER_NAMES,
    marks: Mapping[str, str] | None = None,
    detail: OutlineDetail = "definitions",
) -> list[Line]:
    """Render `word` as an indented list.

    Args:
        word: The word to render.
        width: The maximum width in cells.
        selected: The id of the sense to highlight.
        terms: The label names to display.
        marks: A marker to display after the label, by sense id.
        detail: "glosses" truncates each sense to one line, "definitions" wraps the full definition,
            and "slippages" also lists the features.
    """
    nodes, conduits = build_nodes(word), word.conduits
    last_child = {node.parent: index for index, node in enumerate(nodes)}
    max_indent_depth = max(1, (width - _MIN_TEXT_WIDTH) // _INDENT_WIDTH)
    lines: list[Line] = []
    guides: list[str] = []
    for index, node in enumerate(nodes):
        sense, role = node.sense, captions.get_style_role(node.sense)
        del guides[max(0, node.depth - 1) :]
        prefix: Line = []
        notes = [tag.name for tag in captions.get_sense_tags(node, conduits)]
        if node.parent is not None:
            is_last_child = last_child[node.parent] == index
            arrow = "▶" if sense.label is Label.METONYMY else "▼"
            branch = "".join(guides[: max_indent_depth - 1]) + ("╰─" if is_last_child else "├─")
            prefix = [Span(branch, "muted"), Span(f"{arrow} ", role)]
            guides.append("    " if is_last_child else "│   ")
            if node.depth > max_indent_depth:  # the indent is capped, so name the parent
                notes.insert(0, f"of {sanitize_line(sense.parent or '')}")
        elif lines and detail != "glosses":
            lines.append([])

        name = captions.format_label(sense, terms.get_name(sense.label))
        selection_style = " reverse" if sense.id == selected else ""
        heading = [
            Span(sanitize_line(sense.id), f"{role} bold{selection_style}"),
            Span(f" {name}", role + selection_style),
        ]
        if mark := (marks or {}).get(sense.id):
            heading.append(Span(f" {sanitize_line(mark)}", "mark bold"))
        if notes:
            heading.append(Span(f" ({', '.join(notes)})", "muted"))

        if detail == "glosses":
            rows = [
                truncate_line([*prefix, *heading, Span(f"  {captions.get_gloss(sense)}")], width)
            ]
        else:
            child_guide = "│ " if index in last_child else "  "
            margin = Span("".join(guides[:max_indent_depth]) + child_guide, "muted")
            available_width = max(2, width - measure_width([margin]))
            first, *rest = wrap_line(
                [*heading, Span("  "), *captions.render_definition(sense)], available_width
            )
            rest += render_slippage(word, sense, available_width) if detail == "slippages" else []
            rows = [[*prefix, *first], *([margin, *row] for row in rest)]
        lines += ([span._replace(sense=sense.id) for span in row] for row in rows)
    return lines
