"""The footer, which shows as many active bindings as fit, and always Help and Quit."""

__lazy_modules__ = ["chainkit.tui.base"]


from rich.style import Style
from rich.text import Text
from textual.binding import Binding
from textual.widget import Widget
from textual.widgets import Input

from chainkit.tui.base import BaseApp
from chainkit.tui.keymap import format_key_short, get_key_character
from chainkit.tui.pages import PAGES

WIDE_LAYOUT_MIN_COLUMNS = 110
"""The minimum width at which panes are side by side and the top bar can show its keys."""


class KeyBar(Widget):
    """A footer rendered as one line of text.

    Textual's Footer remounts one widget per key on each focus change, and truncates the last keys
    on a narrow screen.
    """

    app: BaseApp
    DEFAULT_CSS = """
    KeyBar { dock: bottom; height: 1; background: $panel; }
    KeyBar > .key-bar--key { color: $primary; text-style: bold; }
    """
    COMPONENT_CLASSES = {"key-bar--key"}
    ALLOW_SELECT = False

    _rendered_bindings: dict[str, Binding] | None = None

    def on_mount(self) -> None:
        self.auto_links = False
        self.screen.bindings_updated_signal.subscribe(self, self._refresh_if_changed)
        self.app.screen_change_signal.subscribe(self, self._refresh_if_changed)

    def _refresh_if_changed(self, _: object) -> None:
        if self._get_usable_bindings() != self._rendered_bindings:
            self.refresh()

    def render(self) -> Text:
        usable_bindings = self._rendered_bindings = self._get_usable_bindings()
        if not usable_bindings:
            return Text()
        keymap = self.app.keymap
        right_side = self._render_entry(keymap.format_short_key("app.quit"), "Quit", "app.quit")
        if help_binding := usable_bindings.get("app.help"):
            right_side = (
                self._render_entry(format_key_short(help_binding.key), "Help", "app.show_help")
                + right_side
            )
        left_side = Text(no_wrap=True)

        def has_space_for_entry(entry: Text) -> bool:
            return left_side.cell_len + entry.cell_len + right_side.cell_len <= self.size.width

        visible_groups: dict[object, list[Binding]] = {}
        for name, binding in usable_bindings.items():
            if binding.show:
                visible_groups.setdefault(binding.group or name, []).append(binding)
        for bindings in visible_groups.values():
            keys = "".join(self.app.get_key_display(binding) for binding in bindings)
            last_binding = bindings[-1]
            if has_space_for_entry(
                entry := self._render_entry(
                    keys, last_binding.description, f"app.simulate_key({last_binding.key!r})"
                )
            ):
                left_side += entry
        optional_entries = [
            self._render_entry(
                keymap.format_short_key("app.commands"), "Commands", "app.show_commands"
            )
        ]
        if self.size.width < WIDE_LAYOUT_MIN_COLUMNS and not self.screen.is_modal:
            first_key, last_key = (
                keymap.format_short_key(f"app.{page.name}") for page in (PAGES[0], PAGES[-1])
            )
            optional_entries.insert(
                0, self._render_entry(f"{first_key}–{last_key}", "Screens", "app.show_screens")
            )
        for entry in filter(has_space_for_entry, optional_entries):
            right_side = entry + right_side
        return (
            left_side.append(" " * (self.size.width - left_side.cell_len - right_side.cell_len))
            + right_side
        )

    def _get_usable_bindings(self) -> dict[str, Binding]:
        """Return the enabled bindings by id, each with its first key that no field consumes."""
        if not self.screen.is_active:  # behind a dialog, which lists its own keys
            return {}
        is_typing = isinstance(self.screen.focused, Input)
        bindings: dict[str, Binding] = {}
        for _, binding, enabled, _ in self.screen.active_bindings.values():
            if enabled and not (is_typing and get_key_character(binding.key)):
                bindings.setdefault(binding.id or binding.action, binding)
        return bindings

    def _render_entry(self, keys: str, description: str, action: str) -> Text:
        click_style = Style(meta={"@click": action})
        key_style = self.get_component_rich_style("key-bar--key", partial=True)
        return Text.assemble(
            (f" {keys}", key_style + click_style), (f" {description} ", click_style)
        )
