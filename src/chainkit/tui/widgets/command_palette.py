"""The command palette, which lists the current screen's bindings by description."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from rich.text import Text
from textual.binding import Binding
from textual.dom import DOMNode
from textual.screen import Screen

from chainkit.tui.keymap import Keymap, format_key_long, get_class_bindings
from chainkit.tui.widgets.dialogs import Choice, PickerDialog
from chainkit.tui.widgets.help import get_binding_description

_KEY_WIDTH = 10


class PaletteCommand(NamedTuple):
    """An `action` to run on `node`, and the display name of its `key`."""

    key: str
    action: str
    node: DOMNode


def list_commands(screen: Screen[Any], keymap: Keymap) -> dict[str, PaletteCommand]:
    """Return the enabled commands of `screen` by description, from the focused widget upwards.

    Cursor movements are omitted. `keymap` supplies the keys.
    """
    commands: dict[str, PaletteCommand] = {}
    for node in (screen.focused or screen).ancestors_with_self:
        for binding in get_class_bindings(type(node)):
            if (
                not binding.group
                and binding.id != "app.commands"
                and _is_binding_enabled(binding, node)
            ):
                key = format_key_long(keymap.get_keys(binding)[0])
                commands.setdefault(
                    get_binding_description(binding), PaletteCommand(key, binding.action, node)
                )
    return commands


def _is_binding_enabled(binding: Binding, node: DOMNode) -> bool:
    namespace, _, action_name = binding.action.partition("(")[0].rpartition(".")
    target: DOMNode = getattr(node, namespace) if namespace else node
    return bool(target.check_action(action_name, ()))


def create_command_picker(title: str, commands: Mapping[str, PaletteCommand]) -> PickerDialog:
    """Return a picker titled `title`, whose result is a key of `commands`."""
    choices = [
        Choice(name, Text.assemble((f"{command.key:<{_KEY_WIDTH}}", "dim"), name))
        for name, command in commands.items()
    ]
    return PickerDialog(title, choices)
