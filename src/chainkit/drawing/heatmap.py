"""Cells of a heat map of counts by meta-sense. Each shows its count, so shading is optional."""

import math

CELL_WIDTH = 4
"""The width of a cell in columns: a code or a count, and a gap."""


def format_cell(value: int) -> str:
    """Right-align the count `value` in a cell, with a dot for 0 and a `k` suffix for thousands."""
    text = "·" if value == 0 else str(value) if value < 1000 else f"{round(value / 1000)}k"
    return text.rjust(CELL_WIDTH)


def compute_intensity(value: int, max_value: int) -> float:
    """Scale `value` to [0, 1] relative to `max_value`.

    The scale is a square root: on a linear one, a few large counts would hide all others.
    """
    return min(1.0, math.sqrt(value / max(1, max_value)))
