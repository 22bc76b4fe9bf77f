"""The help dialog, generated from the current screen's bindings."""

from collections.abc import Iterable, Mapping
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.binding import Binding
from textual.dom import DOMNode
from textual.screen import Screen

from chainkit.storage.paths import get_settings_path
from chainkit.tui.keymap import (
    Keymap,
    create_binding,
    format_key_long,
    get_class_bindings,
    load_all_bindings,
)
from chainkit.tui.widgets.dialogs import TextDialog

_COMMON_HEADINGS = {"list": "In a list", "page": "Everywhere", "app": "Everywhere"}
"""Section headings by binding id prefix. These sections are listed last."""
_KEYS_WIDTH = 14


class HelpDialog(TextDialog):
    """Shows the `HELP_TEXT` and the bindings of `screen`, with the keys from `keymap`."""

    DEFAULT_CSS = """
    HelpDialog > Vertical { width: 96; }
    """
    BINDINGS = [
        create_binding(
            "r", "show_bindings", "help.ids", "List every key, with the id that remaps it"
        )
    ]
    KEY_HINTS = (("r", "remap keys", "show_bindings"), *TextDialog.KEY_HINTS)

    def __init__(self, screen: Screen[Any], keymap: Keymap) -> None:
        parts: list[RenderableType] = [Text(getattr(screen, "HELP_TEXT", ""))]
        for heading, bindings in _group_bindings(screen).items():
            parts += [
                Text(f"\n{heading}", "bold underline"),
                _render_binding_table(bindings, keymap),
            ]
        super().__init__("Help", Group(*parts))

    def action_show_bindings(self) -> None:
        self.app.switch_screen(BindingListDialog(self.app.keymap))


class BindingListDialog(TextDialog):
    """Lists every binding's id and its keys in `keymap`, with instructions for remapping."""

    DEFAULT_CSS = """
    BindingListDialog > Vertical { width: 110; }
    """

    def __init__(self, keymap: Keymap) -> None:
        table = Table.grid(padding=(0, 2), expand=True)
        table.add_column(no_wrap=True)
        table.add_column(style="bold", max_width=_KEYS_WIDTH)
        table.add_column(ratio=1)
        for binding_id, binding in sorted(load_all_bindings().items()):
            keys = " ".join(map(format_key_long, keymap.get_keys(binding)))
            table.add_row(Text(binding_id), Text(keys), Text(get_binding_description(binding)))
        example = '{"keys": {"annotate.prototype": "r", "annotate.undo": "ctrl+z,comma"}}'
        instructions = Text(
            f"Put your keys in {get_settings_path()}\nlike this, and restart chainkit:\n"
        )
        super().__init__(
            "All key bindings", Group(instructions.append(f"{example}\n", "bold"), table)
        )


def get_binding_description(binding: Binding) -> str:
    """Return the text that describes `binding` in the help and the command palette."""
    return binding.tooltip or binding.description


def _group_bindings(screen: Screen[Any]) -> Mapping[str, list[Binding]]:
    """Group by heading the bindings of the focus path and of each pane with a KEYS_HEADING."""
    focus_path = (screen.focused or screen).ancestors_with_self
    panes = [node for node in screen.walk_children(DOMNode) if hasattr(node, "KEYS_HEADING")]
    sections: dict[str, list[Binding]] = {}
    listed_ids = set()
    for node in focus_path[:1] + panes + focus_path[1:]:
        for binding in get_class_bindings(type(node)):
            common_heading = _COMMON_HEADINGS.get((binding.id or "").partition(".")[0])
            if binding.id not in listed_ids:
                listed_ids.add(binding.id)
                heading = common_heading or getattr(node, "KEYS_HEADING", "On this screen")
                sections.setdefault(heading, []).append(binding)
    return dict(
        sorted(sections.items(), key=lambda section: section[0] in _COMMON_HEADINGS.values())
    )


def _render_binding_table(bindings: Iterable[Binding], keymap: Keymap) -> Table:
    """Return one row per binding with all its keys, or per group with each member's first key."""
    rows: dict[str, list[str]] = {}
    for binding in bindings:
        keys = keymap.get_keys(binding)
        description = (
            binding.group.description if binding.group else get_binding_description(binding)
        )
        rows.setdefault(description, []).extend(keys[:1] if binding.group else keys)
    table = Table.grid(padding=(0, 2), expand=True)
    table.add_column(style="bold", justify="right", width=_KEYS_WIDTH)
    table.add_column(ratio=1)
    for description, keys in rows.items():
        table.add_row(Text(" ".join(map(format_key_long, keys))), Text(description))
    return table
