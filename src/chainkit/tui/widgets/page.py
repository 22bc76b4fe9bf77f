"""The base class of the top-level screens, and their top bar."""

__lazy_modules__ = ["chainkit.tui.base", "chainkit.workspace"]

from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual.app import ComposeResult
from textual.reactive import reactive
from textual.screen import Screen
from textual.widget import Widget

from chainkit.text import sanitize_line
from chainkit.tui.base import BaseApp
from chainkit.tui.keymap import create_binding, create_movement_bindings
from chainkit.tui.pages import PAGES
from chainkit.tui.widgets.key_bar import WIDE_LAYOUT_MIN_COLUMNS, KeyBar
from chainkit.workspace import Workspace

TALL_LAYOUT_MIN_ROWS = 32


class TopBar(Widget):
    """One tab per screen, with `page` highlighted, and a status. Tabs shrink to fit the status."""

    app: BaseApp
    DEFAULT_CSS = """
    TopBar { dock: top; height: 1; background: $panel; text-wrap: nowrap; }
    """
    ALLOW_SELECT = False

    status = reactive("")

    def __init__(self, page: str) -> None:
        super().__init__()
        self.page = page
        self.auto_links = False

    def render(self) -> Text:
        status = Text(sanitize_line(self.status) + " ")
        available_width = self.size.width - status.cell_len - 1
        layouts = (
            self._render_tabs(show_keys=True),
            self._render_tabs(),
            self._render_tabs(compact=True),
        )
        bar = (
            next((bar for bar in layouts if bar.cell_len <= available_width), None)
            or self._render_menu()
        )
        return bar.append(" " * max(1, available_width + 1 - bar.cell_len)) + status

    def _render_tabs(self, show_keys: bool = False, compact: bool = False) -> Text:
        bar = Text(no_wrap=True, overflow="ellipsis")
        for page in PAGES:
            is_current = page.name == self.page
            if compact and bar:  # adjacent tabs share one space
                bar.right_crop(1)
            start = len(bar)
            if show_keys:
                bar.append(
                    f" {self.app.keymap.format_short_key(f'app.{page.name}')}",
                    Style(dim=not is_current),
                )
            bar.append(f" {page.title} ")
            if is_current:
                highlight_range = start, len(bar)
            bar.stylize(Style(meta={"@click": f"app.switch_page('{page.name}')"}), start)
        bar.stylize("bold reverse", *highlight_range)
        return bar

    def _render_menu(self) -> Text:
        title = next(page.title for page in PAGES if page.name == self.page)
        click_style = Style(meta={"@click": "app.show_screens"})
        tab_style = Style(bold=True, reverse=True)
        bar = Text(no_wrap=True, overflow="ellipsis")
        return bar.append(f" {title} ", click_style + tab_style).append(" ▾ screens", click_style)


class Page(Screen[None]):
    """A top-level screen with a top bar and a footer.

    Subclasses yield their widgets from `compose_body`, and display `app.word` in `activate_page`.
    The help lists the bindings of an unfocused pane only if it defines KEYS_HEADING.
    """

    app: BaseApp
    PAGE_NAME: ClassVar[str]
    HELP_TEXT: ClassVar[str] = ""
    """The introduction in the help dialog."""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE_LAYOUT_MIN_COLUMNS, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (TALL_LAYOUT_MIN_ROWS, "-tall")]
    BINDINGS = [
        *create_movement_bindings(
            "Next or previous pane",
            ("tab", "app.focus_next", "page.next-pane"),
            ("shift+tab", "app.focus_previous", "page.previous-pane"),
        ),
        create_binding("q", "app.quit", "page.quit", "Quit"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.top_bar = TopBar(self.PAGE_NAME)
        self.needs_activation = True

    @property
    def workspace(self) -> Workspace:
        return self.app.workspace

    def activate_page(self) -> None:
        """Called on a switch from another page. Unlike ScreenResume, not when a dialog closes."""

    def deactivate_page(self) -> None:
        """Called on a switch to another page. Unlike ScreenSuspend, not when a dialog opens."""

    def on_screen_resume(self) -> None:
        if self.needs_activation:
            self.needs_activation = False
            self.activate_page()

    def on_screen_suspend(self) -> None:
        if self.app.current_mode != self.PAGE_NAME:
            self.needs_activation = True
            self.deactivate_page()

    def compose_body(self) -> ComposeResult:
        """Yield the widgets between the top bar and the footer."""
        yield from ()

    def compose(self) -> ComposeResult:
        yield self.top_bar
        yield from self.compose_body()
        yield KeyBar()
