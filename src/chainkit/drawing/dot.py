"""Graphviz DOT output, with one cluster for each word. Graphviz computes the layout."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from chainkit.chains.model import Label, Word
from chainkit.drawing import captions
from chainkit.drawing.figure import (
    FILL_COLORS,
    STROKE_COLORS,
    get_color_role,
    get_stroke_width,
    render_box_content,
    render_heading,
)
from chainkit.drawing.layout import build_nodes
from chainkit.drawing.styled_text import Line, Span
from chainkit.drawing.svg import escape_xml

_HTML_TAGS = {"bold": "b", "italic": "i", "underline": "u", "strike": "s"}
_GRAPH_HEADER = """digraph chains {
  graph [fontname="Helvetica", fontsize=12, labeljust=l, peripheries=0, nodesep=0.4];
  node [fontname="Helvetica", fontsize=10, shape=box];
  edge [arrowsize=0.7];"""


def render_dot(words: Iterable[Word]) -> str:
    """Return the DOT source of one graph that contains all `words`."""
    clusters = (
        line for number, word in enumerate(words, 1) for line in _render_cluster(word, number)
    )
    return "\n".join([_GRAPH_HEADER, *clusters, "}\n"])


def _render_cluster(word: Word, number: int) -> Iterator[str]:
    yield f"  subgraph cluster_{number} {{"
    yield f"    label=<{_render_html_line(render_heading(word))}>;"
    for index, node in enumerate(build_nodes(word)):
        name, sense, role = f"w{number}_{index}", node.sense, captions.get_style_role(node.sense)
        rows = groupby(render_box_content(word, node), key=lambda caption: caption.baseline)
        lines = (" ".join(_render_html_line(caption.line) for caption in row) for _, row in rows)
        label = "".join(f'{line}<br align="left"/>' for line in lines)
        style = "rounded,filled,dashed" if sense.virtual else "rounded,filled"
        yield (
            f'    {name} [style="{style}", color="#{STROKE_COLORS[role]}",'
            f' fillcolor="#{FILL_COLORS[role]}",'
            f" penwidth={1.5 * get_stroke_width(sense):.1f}, label=<{label}>];"
        )
        if node.parent is not None:
            # With minlen=0, a metonym stays in the rank of its parent. Graphviz often fails
            # ("trouble in init_rank") if such an edge has a label, so the box names the relation.
            length = 0 if sense.label is Label.METONYMY else 1
            yield (
                f'    w{number}_{node.parent} -> {name} [tooltip="{sense.label or ""}",'
                f' minlen={length}, color="#{STROKE_COLORS[role]}"];'
            )
    yield "  }"


def _render_html_line(line: Line) -> str:
    return "".join(_render_span(span) for span in line if span.text)


def _render_span(span: Span) -> str:
    # Graphviz expands escapes such as \N even in HTML labels, and fails on text that is only "]".
    text = escape_xml(span.text).replace("\\", "\\\\").replace("]", "&#93;")
    for name in span.style.split():
        if tag := _HTML_TAGS.get(name):
            text = f"<{tag}>{text}</{tag}>"
    return (
        f'<font color="#{STROKE_COLORS[role]}">{text}</font>'
        if (role := get_color_role(span))
        else text
    )
