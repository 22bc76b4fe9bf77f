"""A container that shows either its panes or an empty, loading or error notice."""

__lazy_modules__ = ["chainkit.tui.base", "chainkit.workspace"]


from textual.app import ComposeResult
from textual.containers import Vertical
from textual.events import DescendantFocus
from textual.widget import Widget

from chainkit.tui.base import BaseApp
from chainkit.tui.widgets.notice import Notice
from chainkit.workspace import Workspace


class ContentPanel(Vertical):
    """Switches between a notice and the panes that subclasses yield from `compose_body`."""

    app: BaseApp

    def __init__(self) -> None:
        super().__init__()
        self._pane_container, self._notice = Vertical(), Notice()
        self._pane_container.display = False
        self._notice.can_focus = True  # keeps the panel's bindings active
        self._last_focus: Widget = self._notice

    @property
    def workspace(self) -> Workspace:
        return self.app.workspace

    @property
    def is_content_visible(self) -> bool:
        return self._pane_container.display

    def compose_body(self) -> ComposeResult:
        """Yield the panes."""
        yield from ()

    def compose(self) -> ComposeResult:
        with self._pane_container:
            yield from self.compose_body()
        yield self._notice

    def show_notice(self) -> Notice:
        """Hide the panes, and return the notice, whose text the caller sets."""
        if self.is_content_visible:
            self._pane_container.display, self._notice.display = False, True
            self.restore_focus(self._notice)
        self.refresh_bindings()
        return self._notice

    def show_content(self, focus_target: Widget) -> None:
        """If the notice is visible, replace it with the panes and focus `focus_target`."""
        if not self.is_content_visible:
            self._pane_container.display, self._notice.display = True, False
            self._notice.show_message("")
            self.restore_focus(focus_target)

    def restore_focus(self, widget: Widget | None = None) -> None:
        """Focus `widget`, or else the last focused one. A hidden panel only stores the target."""
        self._last_focus = widget or self._last_focus
        if self.display:
            self.screen.set_focus(self._last_focus, scroll_visible=False)

    def on_descendant_focus(self, event: DescendantFocus) -> None:
        if event.widget is self.screen.focused:
            self._last_focus = event.widget
