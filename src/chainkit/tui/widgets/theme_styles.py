"""Theme colors for the style roles of `drawing.styled_text`."""

from typing import Any

from textual.app import App
from textual.color import Color

from chainkit.drawing.styled_text import ROLE_STYLES

_THEME_VARIABLE_BY_ROLE = {
    "prototype": "primary",
    "metaphor": "secondary",
    "metonymy": "accent",
    "kept": "success",
    "modified": "warning",
    "lost": "error",
    "new": "primary",
    "mark": "warning",
}


def get_role_styles(app: App[Any]) -> dict[str, str]:
    """Return the Rich style of each role in the theme of `app`."""
    colors = app.theme_variables
    if not colors["primary"].startswith("#"):  # an ANSI theme
        return ROLE_STYLES
    roles = {role: colors[name][:7] for role, name in _THEME_VARIABLE_BY_ROLE.items()}
    return roles | {"muted": "dim"}


def get_shade_range(app: App[Any], background: Color, color: Color) -> tuple[Color, Color]:
    """Return the endpoints of a heat map's gradient from `background` to `color`.

    If the console of `app` lacks true color they are grays: a palette of 256 or 16 colors rounds a
    tinted gradient to unrelated hues, but keeps grays in order.
    """
    if app.console.color_system == "truecolor":
        return background, color
    return background.monochrome, color.monochrome
