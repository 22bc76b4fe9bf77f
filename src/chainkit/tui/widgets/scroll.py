"""Textual widgets with chainkit's remappable list bindings."""

from textual.containers import VerticalScroll
from textual.widgets import OptionList

from chainkit.tui.keymap import create_list_bindings


class RemappableScroll(VerticalScroll):
    """A VerticalScroll with the shared list bindings."""

    BINDINGS = create_list_bindings(
        "scroll_up", "scroll_down", "page_up", "page_down", "scroll_home", "scroll_end"
    )


class RemappableOptionList(OptionList):
    """An OptionList with the shared list bindings."""

    BINDINGS = create_list_bindings(
        "cursor_up", "cursor_down", "page_up", "page_down", "first", "last"
    )
