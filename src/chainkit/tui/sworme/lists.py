"""List widgets and row renderers for a dataset's alternations, words and usages."""

from rich.cells import cell_len

from chainkit.drawing.styled_text import Line, Span, get_plain_text, measure_width, slice_line
from chainkit.lexicon.meta_senses import load_meta_sense_table
from chainkit.tasks.sworme.datasets.dataset import Alternation, DatasetWord, UsageRecord
from chainkit.text import sanitize_line
from chainkit.tui.keymap import create_binding
from chainkit.tui.sworme.target_selection import replace_whitespace
from chainkit.tui.widgets.line_list import LineList
from chainkit.tui.widgets.rows import fit_to_width


class ParentList[Item](LineList[Item]):
    """A list whose current item determines the content of the next list."""

    BINDINGS = [
        create_binding(
            "enter,right", "open_item", "sworme.open", "Move into the next list", "Open"
        ),
    ]


class UsageList(LineList[UsageRecord]):
    """A concordance of one word's usages in one meta-sense."""

    BINDINGS = [
        create_binding("enter", "open_item", "sworme.read", "Read the whole sentence", "Read"),
    ]


def render_alternation_header(width: int) -> Line:
    """Render the header of the alternation list in `width` cells."""
    return _render_count_columns([Span("alternation", "muted")], "words", "usages", width, "muted")


def format_alternation_names(alternation: str) -> str:
    """Expand an `alternation` such as `anm-fod` to the names of its meta-senses."""
    return " – ".join(load_meta_sense_table()[code].name for code in alternation.split("-"))


def render_alternation_row(alternation: Alternation, width: int) -> Line:
    """Render `alternation` with its word and usage counts in `width` cells."""
    names = format_alternation_names(alternation.alternation)
    name = [Span(alternation.alternation, "bold"), Span(f" {names}")]
    return _render_count_columns(
        name, f"{alternation.word_count:,}", f"{alternation.usage_count:,}", width
    )


def render_word_header(alternation: Alternation, width: int) -> Line:
    """Render the header of the word list of `alternation` in `width` cells."""
    return _render_count_columns([Span("word", "muted")], *alternation.pair, width, "muted")


def render_word_row(word: DatasetWord, width: int) -> Line:
    """Render `word` with its usage count in each meta-sense in `width` cells."""
    name = [Span(sanitize_line(word.word)), Span(f" {word.pos}.", "muted")]
    return _render_count_columns(name, f"{word.first_usages:,}", f"{word.second_usages:,}", width)


def _render_count_columns(name: Line, first: str, second: str, width: int, style: str = "") -> Line:
    counts = Span(f"{first:>5} {second:>6}", style)
    return [*fit_to_width(name, width - len(counts.text)), counts]


def highlight_usage(usage: UsageRecord) -> Line:
    """Render `usage` with its word in bold, underlining the noun that determines the meta-sense."""
    text = replace_whitespace(usage.text)
    styles = {(usage.noun_start, usage.noun_end): "underline"}
    styles[usage.start, usage.end] = "prototype bold"
    line, offset = [], 0
    for (start, end), style in sorted(styles.items()):
        line += [Span(text[offset:start]), Span(text[start:end], style)]
        offset = end
    return [*line, Span(text[offset:])]


def render_usage_row(usage: UsageRecord, width: int) -> Line:
    """Render `usage` as a concordance line of `width` cells."""
    return render_concordance_line(highlight_usage(usage), usage.start, width)


def render_concordance_line(line: Line, keyword_offset: int, width: int) -> Line:
    """Crop `line` to `width` so that the character at `keyword_offset` is in a fixed column."""
    text, left_width = get_plain_text(line), width * 2 // 5
    start = max(0, keyword_offset - left_width)
    while cell_len(text[start:keyword_offset]) > left_width:
        start += 1
    left_context = (
        [Span("…", "muted"), *slice_line(line, start + 1, keyword_offset)]
        if start
        else slice_line(line, 0, keyword_offset)
    )
    right_context = slice_line(line, keyword_offset, keyword_offset + width)
    return fit_to_width(
        [Span(" " * (left_width - measure_width(left_context))), *left_context, *right_context],
        width + 1,
    )
