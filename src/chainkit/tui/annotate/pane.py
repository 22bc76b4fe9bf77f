"""Base classes of the editor's panes, which render from the shared `EditorState`."""

__lazy_modules__ = ["chainkit.tui.base"]

from typing import NamedTuple

from rich.cells import cell_len
from rich.style import Style
from textual.events import Click
from textual.geometry import Offset, Region
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget

from chainkit.drawing.styled_text import Line, Span
from chainkit.tui.annotate.state import EditorState
from chainkit.tui.base import BaseApp
from chainkit.tui.keymap import get_class_bindings
from chainkit.tui.widgets.lines_view import LinesView


class PaneRow(NamedTuple):
    """One rendered line of a pane. `is_current` rows are highlighted and kept in view."""

    line: Line
    is_current: bool = False
    text_start: int = 0
    """The index of the first selectable character, after any marker or indent."""

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.line)

    def get_selected_range(self, selection: Selection, y: int) -> tuple[int, int]:
        """Return the start and end indices in `text` that `selection` covers in row `y`."""
        start, end = selection.get_span(y) or (0, 0)
        return max(start, self.text_start), len(self.text) if end == -1 else end


class EditorPane(LinesView, inherit_bindings=False):
    """A view of `state`. A click on a span passes its `sense` attribute to `handle_click`."""

    app: BaseApp

    def __init__(self, state: EditorState, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self.state = state
        self.rows: list[PaneRow] = []

    def build_rows(self, width: int) -> list[PaneRow]:
        """Return the rows for the current state, at most `width` cells wide."""
        raise NotImplementedError

    async def handle_click(self, target: str) -> None:
        """Handle a click on the span whose `sense` attribute is `target`."""
        raise NotImplementedError

    def prepare_lines(self, width: int) -> int:
        self.rows = self.build_rows(width) if self.state.is_loaded else []
        self.call_after_refresh(self._scroll_to_current_rows)
        return len(self.rows)

    def get_line(self, row: int) -> Line:
        return self.rows[row].line

    def is_current_line(self, row: int) -> bool:
        return self.rows[row].is_current

    def render_key_hint(self, binding_id: str, description: str, style: str = "") -> Line:
        """Return the key of `binding_id` and `description` in `style`, with that id as target."""
        key = self.app.keymap.format_short_key(binding_id)
        return [
            Span(key, "bold prototype", binding_id),
            Span(f" {description}", style, binding_id),
            Span("   "),
        ]

    async def run_binding(self, binding_id: str, widget: Widget) -> None:
        """Run the action of `widget`'s binding `binding_id`."""
        action = next(
            binding.action
            for binding in get_class_bindings(type(widget))
            if binding.id == binding_id
        )
        await self.app.run_action(action, widget)

    def _scroll_to_current_rows(self) -> None:
        if current_indices := [y for y, row in enumerate(self.rows) if row.is_current]:
            self.reveal_region(
                Region(0, current_indices[0], 1, min(len(current_indices), self.size.height))
            )

    async def on_click(self, event: Click) -> None:
        if (position := self.get_mouse_position(event)) is None:
            return
        if self.text_selection and event.chain == 1:  # the end of a drag
            return
        targets = [span.sense for span in self.get_line(position.y) for _ in span.text]
        if target := (targets[position.x :] or targets or [None])[0]:
            with self.app.report_errors():
                await self.handle_click(target)


class SelectablePane(EditorPane):
    """A pane whose text can be selected with the mouse."""

    ALLOW_SELECT = True

    def render_line(self, y: int) -> Strip:
        strip, index = super().render_line(y), y + self.scroll_offset.y
        if index >= len(self.rows):
            return strip.apply_offsets(0, index)
        if selection := self.text_selection:
            row = self.rows[index]
            start, end = (cell_len(row.text[:x]) for x in row.get_selected_range(selection, index))
            if start < end:
                selected = strip.crop(start, end).apply_style(Style(reverse=True))
                strip = Strip.join([strip.crop(0, start), selected, strip.crop(end)])
        return strip.apply_offsets(0, index)

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        """Return the text in `selection` as one line, without markers or indents."""
        parts = (
            row.text[slice(*row.get_selected_range(selection, y))].strip()
            for y, row in enumerate(self.rows)
        )
        return " ".join(filter(None, parts)), " "

    def text_select_all(self) -> None:
        """Select the current rows. Textual calls this on a double click."""
        if indices := [y for y, row in enumerate(self.rows) if row.is_current]:
            end = Offset(len(self.rows[indices[-1]].text), indices[-1])
            self.screen.selections = {self: Selection(Offset(0, indices[0]), end)}
