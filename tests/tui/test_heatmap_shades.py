import pytest
from rich.color import ColorSystem
from rich.console import Console
from rich.style import Style

from chainkit.lexicon.patterns import Pattern
from chainkit.tui.patterns.heatmap import Heatmap
from chainkit.tui.themes import DARK_THEME, LIGHT_THEME
from tests.tui.support import open_app

CODES = [f"c{index:02}" for index in range(12)]


@pytest.mark.parametrize("theme", [DARK_THEME, LIGHT_THEME], ids=["dark", "light"])
@pytest.mark.parametrize(
    ("name", "system", "min_shade_count"),
    [("256", ColorSystem.EIGHT_BIT, 6), ("standard", ColorSystem.STANDARD, 2)],
)
async def test_heatmap_shades_are_ordered_without_true_color(
    synthetic_workspace, theme, name, system, min_shade_count
):
    async with open_app(synthetic_workspace, "patterns", size=(140, 40), source="sample") as user:
        user.app.theme = theme.name
        await user.pilot.pause()
        user.app.console = Console(color_system=name)
        heatmap = user.app.screen.query_one(Heatmap)
        heatmap.codes, heatmap.cursor_row, heatmap.cursor_column = CODES, 0, 0
        heatmap.counts = {Pattern(CODES[0], code): index**2 for index, code in enumerate(CODES)}
        heatmap.prepare_lines(100)
        styles = [Style.parse(span.style) for span in heatmap.get_line(1)[3:]]
        colors = [style.bgcolor.downgrade(system).get_truecolor() for style in styles]
    assert all(red == green == blue for red, green, blue in colors)
    assert colors == sorted(colors, reverse=not theme.dark)
    assert len(set(colors)) >= min_shade_count
