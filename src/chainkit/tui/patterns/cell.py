"""Details of one heat map cell: its edges and their most frequent slippages."""

__lazy_modules__ = ["chainkit.tui.base"]

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from chainkit.chains.model import Label
from chainkit.drawing import captions
from chainkit.drawing.slippage import VERDICT_SYMBOLS
from chainkit.drawing.styled_text import Line, Span
from chainkit.lexicon.patterns import Labels, Pattern, PatternEdge, PatternIndex, count_slippages
from chainkit.text import format_count, normalize_form, sanitize_line
from chainkit.tui.base import BaseApp
from chainkit.tui.keymap import create_binding
from chainkit.tui.widgets.line_list import LineList
from chainkit.tui.widgets.lines_view import LinesView, wrap_with_hanging_indent
from chainkit.tui.widgets.rows import fit_to_width
from chainkit.tui.widgets.scroll import RemappableScroll

MAX_SLIPPAGES = 40
_WORD_WIDTH, _LABEL_WIDTH = 14, 9


class EdgeList(LineList[PatternEdge]):
    """Lists the edges that a cell counts."""

    KEYS_HEADING = "In a cell's word list"
    BINDINGS = [
        create_binding("enter", "open_item", "patterns.browse", "See the word in Browse", "Browse")
    ]


class SlippageCountView(LinesView, can_focus=True):
    """Lists slippages, each with its word count, verdict and wrapped text."""

    BINDINGS = RemappableScroll.BINDINGS
    entries: Sequence[tuple[Line, Line]] = ()
    lines: list[Line] = []

    def show_entries(self, entries: Sequence[tuple[Line, Line]]) -> None:
        """Show `entries`, which are (prefix, text) pairs. The text wraps with a hanging indent."""
        self.entries = entries or [([], [Span("None is recorded.", "muted")])]
        self.scroll_to(y=0, animate=False, immediate=True)
        self.refresh_content()

    def prepare_lines(self, width: int) -> int:
        self.lines = [
            row
            for prefix, text in self.entries
            for row in wrap_with_hanging_indent(prefix, text, width)
        ]
        return len(self.lines)

    def get_line(self, row: int) -> Line:
        return self.lines[row]


class CellPane(Vertical):
    """Shows the edge list and the slippage counts of one cell."""

    app: BaseApp
    DEFAULT_CSS = """
    CellPane EdgeList { height: 1fr; }
    CellPane #slippages { height: 8; padding-left: 1; }
    """
    BINDINGS = [
        create_binding("escape", "screen.close_cell", "patterns.close", "Back to the map", "Map")
    ]

    def __init__(self) -> None:
        super().__init__()
        self.edge_list = EdgeList(_render_header, self._render_edge, id="edges")
        self.slippages = SlippageCountView(id="slippages", classes="panel")
        self.slippages.border_title = "most frequent slippages, by number of words"
        self._source_name = ""

    def compose(self) -> ComposeResult:
        yield self.edge_list
        yield self.slippages

    def show_pattern(
        self, patterns: PatternIndex, pattern: Pattern, labels: Labels, word: str | None
    ) -> None:
        """Show the edges in `patterns` that have `pattern` and one of `labels`.

        The cursor is on `word` if it is listed, otherwise on the first row.
        """
        edges = patterns.get_edges(pattern, labels)
        forms = [normalize_form(edge.word.form) for edge in edges]
        self._source_name = patterns.source
        self.edge_list.show_items(
            edges,
            forms.index(normalize_form(word)) if word and normalize_form(word) in forms else 0,
        )
        self.edge_list.border_title = Text(pattern.full_name)
        self.edge_list.border_subtitle = (
            f"{format_count(len(edges), 'edge')}, {format_count(len(set(forms)), 'word')}"
        )
        entries = [
            (
                [
                    Span(f"{word_count:>3} "),
                    Span(f"{VERDICT_SYMBOLS[verdict]} {verdict:<8} ", verdict),
                ],
                [*text],
            )
            for (verdict, text), word_count in count_slippages(edges)[:MAX_SLIPPAGES]
            if verdict
        ]
        self.slippages.display = any(edge.label is Label.METAPHOR for edge in edges)
        self.slippages.show_entries(entries)

    def _render_edge(self, edge: PatternEdge, width: int) -> Line:
        self.app.record_view(edge.word.form, self._source_name)  # only visible rows are rendered
        parent, sense = ([Span(captions.get_gloss(s))] for s in (edge.parent, edge.sense))
        return _render_columns(
            [Span(sanitize_line(edge.word.form), "bold")],
            Span(edge.label, edge.label),
            parent,
            sense,
            width,
        )


def _render_header(width: int) -> Line:
    word, label, parent, sense = (Span(name, "muted") for name in ("word", "label", "from", "to"))
    return _render_columns([word], label, [parent], [sense], width)


def _render_columns(word: Line, label: Span, parent: Line, sense: Line, width: int) -> Line:
    gloss_width = max(2, (width - _WORD_WIDTH - _LABEL_WIDTH) // 2)
    return [
        *fit_to_width(word, _WORD_WIDTH),
        *fit_to_width([label], _LABEL_WIDTH),
        *fit_to_width(parent, gloss_width),
        *fit_to_width(sense, gloss_width + 1),
    ]
