"""The screens, in the order of the top bar. Each is imported when it is first opened."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from textual.screen import Screen


class PageInfo(NamedTuple):
    """A screen's name, default key and description, available without importing the screen."""

    name: str
    key: str
    description: str
    screen_class: str
    """An import path of the form `module:Class`."""
    shows_readings: bool = False
    """Whether it shows any source's annotations, which a blind queue must hide."""

    @property
    def title(self) -> str:
        return self.name.upper() if self.name in ("sworme", "flu") else self.name.capitalize()

    def create_screen(self) -> Screen[Any]:
        """Import and instantiate `screen_class`."""
        screen: Screen[Any] = resolve_name(self.screen_class)()
        return screen


PAGES = (
    PageInfo(
        "browse",
        "f2",
        "Search words and see their chains",
        "chainkit.tui.browse.screen:BrowseScreen",
        shows_readings=True,
    ),
    PageInfo(
        "annotate",
        "f3",
        "Label senses and slippages",
        "chainkit.tui.annotate.screen:AnnotateScreen",
    ),
    PageInfo(
        "agreement",
        "f4",
        "Compare annotators and adjudicate differences",
        "chainkit.tui.agreement.screen:AgreementScreen",
        shows_readings=True,
    ),
    PageInfo(
        "parser",
        "f5",
        "Inspect a parser word by word",
        "chainkit.tui.parser.screen:ParserScreen",
        shows_readings=True,
    ),
    PageInfo(
        "patterns",
        "f6",
        "See which meta-senses extend to which",
        "chainkit.tui.patterns.screen:PatternsScreen",
        shows_readings=True,
    ),
    PageInfo(
        "sworme",
        "f7",
        "Rank the words that could extend to a meaning",
        "chainkit.tui.sworme.screen:SwormeScreen",
    ),
    PageInfo(
        "runs",
        "f8",
        "Start, monitor, stop and resume training",
        "chainkit.tui.runs.screen:RunsScreen",
    ),
    PageInfo(
        "flu", "f9", "See how models read figurative language", "chainkit.tui.flu.screen:FluScreen"
    ),
)
