"""Rendering of one word's parse: its differences from gold, its n-best list and its heat map."""

from rich.style import Style
from rich.text import Text
from textual.color import Color

from chainkit.chains.model import Word
from chainkit.chains.parses import LABELS, Forest, Parse
from chainkit.drawing.styled_text import Line, Span
from chainkit.evaluation.scores import get_attachments, get_match_key
from chainkit.text import sanitize_line

LABEL_SYMBOLS = ("★", "▼", "▶")
"""In the order of LABELS. Metaphor points down and metonymy right, as in the diagrams."""
GOLD_MARK = "•"
_MAX_BLEND_FACTOR = 0.6


def mark_differences(word: Word, reference: Word) -> dict[str, str]:
    """Map to "≠" the id of each sense of `word` whose label or parent differs in `reference`.

    Both words must be stripped.
    """
    word_attachments, reference_attachments = get_attachments(word), get_attachments(reference)
    return {
        s.id: "≠"
        for s in word.senses
        if word_attachments[get_match_key(s)] != reference_attachments[get_match_key(s)]
    }


def render_alternative(parse: Parse, rank: int, gold: Forest | None) -> Line:
    """Render the row of the n-best list for the forest of `parse` at the zero-based `rank`.

    Rank 0 shows every edge, and the others only their differences from it. The row is marked if the
    forest equals `gold`.
    """
    forest, ids = parse.forests[rank], _get_sense_ids(parse)
    number = f"{rank + 1:>{len(str(len(parse.forests)))}}{GOLD_MARK if forest == gold else ' '}"
    row = [Span(number), Span(f"{parse.compute_confidence(forest):>3.0%}", "bold")]
    for index, (parent, label) in enumerate(forest):
        if rank == 0 or forest[index] != parse.forests[0][index]:
            parent_id = "" if parent == index else ids[parent]
            row.append(Span(f" {parent_id}{LABEL_SYMBOLS[label]}{ids[index]}", LABELS[label]))
    return row


def render_heatmap(
    parse: Parse,
    gold: Forest | None,
    selected_id: str | None,
    width: int,
    shades: tuple[Color, Color],
) -> Text:
    """Render the edge probabilities `parse.edges` [senses, parents, labels] as percentages.

    Each sense has a row that sums to 100: as a prototype, as a metaphor of each sense, and as a
    metonym of each sense.

    Args:
        parse: The parse to show.
        gold: The forest whose edges are marked, if any.
        selected_id: The id of the sense whose row label is highlighted.
        width: The available width in cells.
        shades: The background colors to interpolate between, from probability 0 upwards.
    """
    ids, edges = _get_sense_ids(parse), parse.edges
    margin = max(map(len, ids))
    cell_width = max(3, margin + 1, min(6, (width - margin - 2) // (2 * len(ids) + 1)))
    max_percent = 100 if cell_width > len(f"{GOLD_MARK}100") else 99
    block_width = len(ids) * cell_width
    title_suffix = " of" if block_width >= len("▼ metaphor of") else ""
    titles = [
        f"{LABEL_SYMBOLS[1]} metaphor{title_suffix}",
        f"{LABEL_SYMBOLS[2]} metonym{title_suffix}",
    ]
    titles = [
        LABEL_SYMBOLS[0].rjust(cell_width),
        *(title[:block_width].ljust(block_width) for title in titles),
    ]
    parent_headers = "".join(sense_id.rjust(cell_width) for sense_id in ids)
    rows = [
        Text(" " * margin + "│".join(titles), "bold"),
        Text(" " * (margin + cell_width) + f"│{parent_headers}│{parent_headers}", "bold"),
    ]
    for index, sense_id in enumerate(ids):
        is_selected = parse.word.senses[index].id == selected_id
        row = Text.assemble((sense_id.rjust(margin), "bold reverse" if is_selected else "bold"))
        for label in range(len(LABELS)):
            row.append("│" if label else "")
            for parent in range(len(ids)) if label else [index]:
                probability = float(edges[index, parent, label])
                percent = min(max_percent, round(100 * probability))
                value_text = str(percent) if percent else " " if label and parent == index else "·"
                is_gold = gold is not None and gold[index] == (parent, label)
                shade = shades[0].blend(shades[1], probability * _MAX_BLEND_FACTOR).rich_color
                style = Style(bgcolor=shade if percent else None, bold=is_gold, underline=is_gold)
                cell_content = (GOLD_MARK if is_gold else "") + value_text
                row.append(" " * (cell_width - len(cell_content)), style + Style(underline=False))
                row.append(cell_content, style)
        rows.append(row)
    return Text("\n", no_wrap=True).join(rows)


def _get_sense_ids(parse: Parse) -> list[str]:
    return [sanitize_line(sense.id) for sense in parse.word.senses]
