"""A scrolling view that draws only the visible lines of styled text."""

from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual.events import MouseEvent
from textual.geometry import Offset, Region, Size
from textual.reactive import var
from textual.scroll_view import ScrollView
from textual.strip import Strip

from chainkit.drawing.styled_text import Line, Span, get_rich_style, measure_width, wrap_line
from chainkit.tui.widgets.theme_styles import get_role_styles


class _RenderContext(NamedTuple):
    base_style: Style
    role_styles: dict[str, str]
    width: int
    line_count: int
    scroll_top: int


class LinesView(ScrollView, can_focus=False):
    """A virtualized view of styled lines. Subclasses define `prepare_lines` and `get_line`."""

    DEFAULT_CSS = """
    LinesView { overflow-x: hidden; scrollbar-gutter: stable; scrollbar-size-horizontal: 0; }
    LinesView > .lines-view--current-line { background: $primary 22%; }
    """
    COMPONENT_CLASSES = {"lines-view--current-line"}
    ALLOW_SELECT = False

    header_line_count = 0
    """The number of leading lines that do not scroll."""

    # Overrides Textual's reactive, each change of which costs a three-frame layout of the screen.
    virtual_size = var(Size(0, 0))
    _last_layout_size = Size()
    _render_context: _RenderContext | None = None

    def get_line(self, row: int) -> Line:
        """Return the line at index `row`."""
        raise NotImplementedError

    def prepare_lines(self, width: int) -> int:
        """Lay out the content for `width` cells, and return the number of lines."""
        raise NotImplementedError

    def is_current_line(self, row: int) -> bool:
        """Return whether to highlight line `row`. Monochrome terminals also need a marker on it."""
        return False

    @property
    def has_auto_height(self) -> bool:
        return self.styles.height is not None and self.styles.height.is_auto

    def refresh_content(self) -> None:
        """Lay out the lines again, update the scrollbar, and repaint."""
        is_resized = self.size != self._last_layout_size
        self._last_layout_size, width = self.size, self.scrollable_content_region.width
        size = Size(0, self.prepare_lines(width) if width > 0 else 0)
        previous_size, self.virtual_size = self.virtual_size, size
        # Skip the scrollbar repaint if both the old and the new content fit without scrolling.
        if width > 0 and (is_resized or max(size.height, previous_size.height) > self.size.height):
            self._update_scrollbar()
        self.refresh(layout=size != previous_size and self.has_auto_height)

    def _update_scrollbar(self) -> None:
        line_count, viewport_height = self.virtual_size.height, self.container_size.height
        self.show_vertical_scrollbar = (
            line_count > viewport_height or self.styles.overflow_y == "scroll"
        )
        scrollbar = self.vertical_scrollbar
        scrollbar.display = self.show_vertical_scrollbar
        scrollbar.window_virtual_size, scrollbar.window_size = line_count, viewport_height
        self.scroll_y = min(self.scroll_y, self.max_scroll_y)

    def on_resize(self) -> None:
        if self.size != self._last_layout_size:
            self.refresh_content()

    def reveal_region(self, region: Region) -> None:
        """Scroll vertically until `region` is visible."""
        self.scroll_to_region(region, animate=False, immediate=True, force=True, x_axis=False)

    def get_mouse_position(self, event: MouseEvent) -> Offset | None:
        """Return the column and line index under `event`, or None if it is not on a line."""
        if (offset := event.get_content_offset(self)) is None:
            return None
        position = offset if offset.y < self.header_line_count else offset + self.scroll_offset
        return position if position.y < self.virtual_size.height else None

    def render_lines(self, crop: Region) -> list[Strip]:
        # Computed once per frame, because building it costs more than rendering one line.
        self._render_context = self._build_render_context()
        try:
            return super().render_lines(crop)
        finally:
            self._render_context = None  # a click renders one line later, from newer content

    def _build_render_context(self) -> _RenderContext:
        geometry = self.size.width, self.virtual_size.height, self.scroll_offset.y
        return _RenderContext(self.rich_style, get_role_styles(self.app), *geometry)

    def render_line(self, y: int) -> Strip:
        base_style, role_styles, width, line_count, scroll_top = (
            self._render_context or self._build_render_context()
        )
        if (row := y if y < self.header_line_count else y + scroll_top) >= line_count:
            return Strip.blank(width, base_style)
        if self.is_current_line(row):
            base_style += self.get_component_rich_style("lines-view--current-line")
        segments = [
            Segment(span.text, base_style + Style.parse(get_rich_style(span, role_styles)))
            for span in self.get_line(row)
            if span.text
        ]
        return Strip(segments).crop_extend(0, width, base_style)


def wrap_with_hanging_indent(prefix: Line, text: Line, width: int) -> list[Line]:
    """Wrap `text` to `width`, with `prefix` on the first line and an equal indent on the rest."""
    indent = measure_width(prefix)
    rows = wrap_line(text, max(8, width - indent))
    return [[*([Span(" " * indent)] if index else prefix), *row] for index, row in enumerate(rows)]
