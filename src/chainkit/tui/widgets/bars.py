"""Horizontal bars for fractions."""

from chainkit.drawing.styled_text import Line, Span


def render_bar(fraction: float, width: int, style: str, track_character: str = " ") -> Line:
    """Return a bar for `fraction` (0 to 1) in `style`, padded to `width` with `track_character`.

    The bar is at least half a cell long, so that the smallest value is visible.
    """
    full_cells, half_cells = divmod(1 + round(fraction * max(0, 2 * width - 1)), 2)
    return [
        Span("━" * full_cells + "╸" * half_cells, style),
        Span(track_character * (width - full_cells - half_cells), "muted"),
    ]
