"""Key bindings: declaration, user overrides and display names.

Settings refer to a binding by its id. Text that mentions a key looks it up here by that id.
"""

import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from importlib import import_module
from itertools import combinations
from typing import Any

from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.keys import Keys, format_key
from textual.screen import Screen
from textual.widgets import Input

_KEY_DISPLAY_NAMES = {
    "pagedown": "PgDn",
    "pageup": "PgUp",
    "escape": "Esc",
    "enter": "Enter",
    "backspace": "Backspace",
    "delete": "Del",
}
_NAMED_KEYS = {key.value for key in Keys if "+" not in key.value}
_MODIFIERS = {"alt", "ctrl", "shift", "super"}


class Keymap:
    """The user's key overrides. `configured_keys` maps binding ids to comma-separated keys.

    An invalid entry is skipped and listed in `errors`, so that it cannot make the app unusable.
    """

    def __init__(self, configured_keys: Mapping[str, str]) -> None:
        self.overrides: dict[str, str] = {}
        self.errors: list[str] = []
        for binding_id, keys in configured_keys.items():
            try:
                self.overrides[binding_id] = ",".join(_parse_keys(binding_id, keys))
            except ValueError as error:
                self.errors.append(str(error))

    def get_keys(self, binding: Binding) -> list[str]:
        """Return the keys of `binding`, with any override applied."""
        return self.overrides.get(binding.id or "", binding.key).split(",")

    def __getitem__(self, binding_id: str) -> str:
        """Return the first key of `binding_id` in long form, such as "Ctrl+Z"."""
        return format_key_long(self.get_keys(_find_declaration(binding_id)[1])[0])

    def format_short_key(self, binding_id: str) -> str:
        """Return the first key of `binding_id` in short form, such as "^z"."""
        return format_key_short(self.get_keys(_find_declaration(binding_id)[1])[0])

    def is_bound_to(self, key: str, binding_id: str) -> bool:
        """Return whether `key` is one of the keys of `binding_id`."""
        return key in self.get_keys(_find_declaration(binding_id)[1])

    def find_conflicts(self, screen: Screen[Any]) -> set[str]:
        """Return a message for each overridden key that two bindings on `screen` share."""
        conflicts = set()
        for widget in screen.walk_children(DOMNode, with_self=True) if self.overrides else ():
            active_bindings = [
                binding
                for node in widget.ancestors_with_self
                for binding in get_class_bindings(type(node))
            ]
            for first, second in combinations(active_bindings, 2):
                default_overlap = set(first.key.split(",")) & set(second.key.split(","))
                for key in set(self.get_keys(first)) & set(self.get_keys(second)) - default_overlap:
                    if first.id != second.id:
                        conflicts.add(
                            f"{format_key_long(key)} is bound to both {first.id} and {second.id}."
                        )
        return conflicts


def create_binding(
    keys: str, action: str, binding_id: str, description: str, footer_label: str = ""
) -> Binding:
    """Return a remappable binding.

    Args:
        keys: The comma-separated default keys.
        action: The Textual action to run.
        binding_id: The id by which the settings override `keys`.
        description: The text in the help and the command palette.
        footer_label: The text in the footer. If empty, the footer omits the binding.
    """
    return Binding(keys, action, footer_label, tooltip=description, id=binding_id)


def create_movement_bindings(
    description: str, *specs: tuple[str, str, str], footer_label: str = ""
) -> list[BindingType]:
    """Return a group of cursor bindings that share `description` and `footer_label`.

    Each of `specs` is (keys, action, binding id).
    """
    group = Binding.Group(description)
    return [
        replace(create_binding(keys, action, binding_id, description, footer_label), group=group)
        for keys, action, binding_id in specs
    ]


def create_list_bindings(
    up: str, down: str, page_up: str, page_down: str, first: str, last: str
) -> list[BindingType]:
    """Return the navigation bindings that all lists share. Each argument is an action."""
    return [
        *create_movement_bindings("Up or down", ("up", up, "list.up"), ("down", down, "list.down")),
        *create_movement_bindings(
            "A page up or down",
            ("pageup", page_up, "list.page-up"),
            ("pagedown", page_down, "list.page-down"),
        ),
        *create_movement_bindings(
            "To the top or the end", ("home", first, "list.first"), ("end", last, "list.last")
        ),
    ]


def format_key_long(key: str) -> str:
    """Format `key` for the help and for messages, such as "Ctrl+Z"."""
    *modifiers, base_key = key.split("+")
    display_name = _KEY_DISPLAY_NAMES.get(base_key) or format_key(base_key)
    if modifiers or (len(display_name) > 1 and display_name.islower()):
        display_name = display_name[0].upper() + display_name[1:]
    return "+".join([*map(str.capitalize, modifiers), display_name])


def format_key_short(key: str) -> str:
    """Format `key` for the footer, such as "^z"."""
    *modifiers, base_key = key.split("+")
    display_name = base_key.upper() if base_key[1:].isdigit() else format_key(base_key)
    return (
        "".join("^" if modifier == "ctrl" else f"{modifier}+" for modifier in modifiers)
        + display_name
    )


def get_key_character(key: str) -> str | None:
    """Return the character that `key` types, or None. A focused text field consumes such keys."""
    if key == "space":
        return " "
    return format_key(key) if key not in _NAMED_KEYS and len(format_key(key)) == 1 else None


def get_key_name(character: str) -> str:
    """Return Textual's name for the key that types `character`."""
    key_name = {" ": "space", ",": "comma"}.get(character)
    return key_name or next(iter(Binding.make_bindings([(character, "")]))).key


@cache
def get_class_bindings(node_class: type[DOMNode]) -> list[Binding]:
    """Return chainkit's bindings (those with an id) of `node_class` and its base classes."""
    return [binding for base in node_class.__mro__ for binding in _get_own_bindings(base)]


def load_all_bindings() -> dict[str, Binding]:
    """Import every TUI module, and return all bindings by id."""
    for module in pkgutil.walk_packages(import_module(__package__).__path__, f"{__package__}."):
        import_module(module.name)
    return {binding.id or "": binding for _, binding in _iter_declarations(DOMNode)}


def _get_own_bindings(node_class: type) -> list[Binding]:
    return [b for b in vars(node_class).get("BINDINGS", ()) if isinstance(b, Binding) and b.id]


def _iter_declarations(node_class: type[DOMNode]) -> Iterator[tuple[type[DOMNode], Binding]]:
    yield from ((node_class, binding) for binding in _get_own_bindings(node_class))
    for subclass in node_class.__subclasses__():
        yield from _iter_declarations(subclass)


@cache
def _find_declaration(binding_id: str) -> tuple[type[DOMNode], Binding]:
    with suppress(StopIteration):
        return next(pair for pair in _iter_declarations(DOMNode) if pair[1].id == binding_id)
    if binding_id in (bindings := load_all_bindings()):
        return _find_declaration(binding_id)
    suggestion = "".join(
        f" Did you mean {close_match}?"
        for close_match in get_close_matches(binding_id, bindings, 1)
    )
    raise ValueError(f"Unknown binding id “{binding_id}”.{suggestion}")


def _parse_keys(binding_id: str, key_list: str) -> list[str]:
    owner, binding = _find_declaration(binding_id)
    parts = [key_list] if key_list.strip() == "," else key_list.split(",")
    keys = [_parse_key(part.strip(), binding_id) for part in parts]
    if (binding.priority or issubclass(owner, Input)) and (
        printable_keys := list(filter(get_key_character, keys))
    ):
        raise ValueError(
            f"{binding_id} is active in text fields, "
            f"so it cannot be “{format_key_long(printable_keys[0])}”."
        )
    return keys


def _parse_key(key_text: str, binding_id: str) -> str:
    """Return Textual's name for `key_text`, which is a Textual name or a display name."""
    *modifiers, base_key = (
        [key_text] if len(key_text) == 1 else key_text.lower().replace(" ", "").split("+")
    )
    if modifiers == ["shift"] and len(base_key) == 1 and base_key.isalpha():
        return base_key.upper()
    keys_by_display_name = {format_key_long(key).lower(): key for key in _NAMED_KEYS}
    if len(base_key := keys_by_display_name.get(base_key, base_key)) == 1:
        base_key = get_key_name(base_key)
    if set(modifiers) - _MODIFIERS or not (base_key in _NAMED_KEYS or get_key_character(base_key)):
        raise ValueError(f"“{key_text}” for {binding_id} is not a key like r, R, ctrl+r or f9.")
    return "+".join([*sorted(modifiers), base_key])
