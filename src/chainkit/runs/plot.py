"""Line plots in braille characters. Each curve is labeled at its end, so color is optional."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, groupby, pairwise
from statistics import fmean

from rich.text import Text

from chainkit.text import sanitize_line

Point = tuple[float, float]
Curve = Sequence[Sequence[Point]]
"""Segments, which are drawn without lines between them."""

_COLORS = ("blue", "yellow", "green", "magenta", "cyan")
_BRAILLE_BASE = 0x2800
_DOT_BITS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))
_TICK_WIDTH = 5


def render_plot(
    curves: Mapping[str, Curve], width: int, height: int, unit: str, name_width: int = 8
) -> Text:
    """Plot `curves` on shared axes. The x axis starts at zero.

    Args:
        curves: The curves, keyed by label.
        width: Plot width in cells, including the ticks and labels.
        height: Plot height in rows, including the x axis.
        unit: Name of the x axis's unit.
        name_width: Maximum length of a label.
    """
    points = [point for curve in curves.values() for segment in curve for point in segment]
    names = {name: sanitize_line(name)[:name_width] for name in curves}
    column_count = width - _TICK_WIDTH - 2 - max(map(len, names.values()), default=0)
    row_count = height - 1
    if not points or column_count < 4 or row_count < 2:
        return Text("" if points else "No data yet.", style="dim")
    x_max = max(x for x, _ in points) or 1
    x_step = x_max / (2 * column_count - 1)
    curves = {
        name: [_downsample_segment(p, x_step) for p in curve] for name, curve in curves.items()
    }
    y_values = [y for curve in curves.values() for segment in curve for _, y in segment]
    y_min, y_max = min(y_values), max(y_values)

    def convert_to_dot(point: Point) -> tuple[int, int]:
        depth = (y_max - point[1]) / (y_max - y_min) if y_max > y_min else 0.5
        return round(point[0] / x_step), round(depth * (4 * row_count - 1))

    cells: dict[tuple[int, int], tuple[int, str]] = {}
    labels: dict[int, tuple[str, str]] = {}
    sorted_curves = sorted(zip(curves, cycle(_COLORS)), key=lambda c: -curves[c[0]][-1][-1][1])
    for index, (name, color) in enumerate(sorted_curves):
        for segment in curves[name]:
            for x, y in _rasterize_line([convert_to_dot(point) for point in segment]):
                bits, _ = cells.get((y // 4, x // 2), (0, ""))
                cells[y // 4, x // 2] = bits | _DOT_BITS[y % 4][x % 2], color
        preferred_row = min(
            convert_to_dot(curves[name][-1][-1])[1] // 4, row_count - len(curves) + index
        )
        labels[max(preferred_row, max(labels, default=-1) + 1)] = f" {names[name]}", color

    ticks = {0: y_max, row_count - 1: y_min} if y_max > y_min else {row_count // 2: y_max}
    text = Text(no_wrap=True, overflow="crop")
    for row in range(row_count):
        tick = f"{ticks[row]:.3f}"[:_TICK_WIDTH].rstrip(".") + "┤" if row in ticks else "│"
        text.append(tick.rjust(_TICK_WIDTH + 1), "dim")
        for column in range(column_count):
            bits, color = cells.get((row, column), (0, ""))
            text.append(chr(_BRAILLE_BASE + bits) if bits else " ", color)
        text.append(*labels.get(row, ("", ""))).append("\n")
    axis = " " * _TICK_WIDTH + "└" + f" {x_max:.3g} {unit}".rjust(column_count, "─")
    return text.append(axis, "dim")


def _downsample_segment(segment: Sequence[Point], x_step: float) -> list[Point]:
    """Average the points of `segment` in each dot column, which is `x_step` wide."""
    columns = groupby(segment, key=lambda point: round(point[0] / x_step))
    return [(column * x_step, fmean(y for _, y in points)) for column, points in columns]


def _rasterize_line(dots: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Yield the dots of the polyline through `dots`."""
    yield dots[0]
    for (x, y), (next_x, next_y) in pairwise(dots):
        length = max(abs(next_x - x), abs(next_y - y))
        for step in range(1, length + 1):
            yield x + round((next_x - x) * step / length), y + round((next_y - y) * step / length)
