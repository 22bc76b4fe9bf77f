"""Ordered key dispatch: keys that arrive in a burst, as over SSH, act as if typed slowly."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Any

from textual import events
from textual.app import App, ScreenStackError
from textual.errors import NoWidget
from textual.message_pump import MessagePump
from textual.widgets import Input, TextArea

from chainkit.tui.key_parser import ESCAPE, install_burst_parser

IDLE_TIMEOUT_SECONDS = 2.0
MAX_IDLE_WAIT_ATTEMPTS = 3


class OrderedKeysApp(App[None]):
    """An app that queues each key until the previous key has been fully handled.

    Textual forwards a key to the focused widget immediately, but runs its binding later. Without
    the queue, characters typed after Enter would go to the field that Enter is about to leave.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        install_burst_parser()
        self._queued_keys: deque[events.Event] = deque()
        self._key_dispatch_task: asyncio.Task[None] | None = None
        self._dispatched_keys: list[events.Event] = []

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.MouseEvent) and self._targets_detached_widget(event):
            return
        if isinstance(event, events.Key) and self._is_unbound_alt_chord(event):
            character = event.character or ""
            await self.on_event(events.Key("escape", ESCAPE))
            event = events.Key(character, character)
        is_new_input = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        if is_new_input and event not in self._dispatched_keys:
            if self._key_dispatch_task is not None:
                self._queued_keys.append(event)
                return
            self._key_dispatch_task = asyncio.create_task(self._dispatch_queued_keys())
        await super().on_event(event)

    def _is_unbound_alt_chord(self, event: events.Key) -> bool:
        """Escape and one character in a single read are the same bytes as Alt+character."""
        if event.is_forwarded or not (event.key.startswith("alt+") and event.is_printable):
            return False
        return bool(self.screen_stack) and event.key not in self.active_bindings

    def _targets_detached_widget(self, event: events.MouseEvent) -> bool:
        """Return whether `event` is on a removed widget that is still displayed.

        Textual crashes on such an event, as on the second click of a double click on a
        notification.
        """
        with suppress(NoWidget, ScreenStackError):
            return not self.get_widget_at(event.screen_x, event.screen_y)[0].is_attached
        return False

    async def _dispatch_queued_keys(self) -> None:
        while True:
            await self._wait_until_idle()
            if not self._queued_keys:
                self._key_dispatch_task = None
                return
            keys = self._dispatched_keys = [self._queued_keys.popleft()]
            while self._queued_keys and all(
                map(self._is_text_input, (keys[0], self._queued_keys[0]))
            ):
                keys.append(self._queued_keys.popleft())
            for key in keys:
                self.post_message(key)

    async def _wait_until_idle(self) -> None:
        """Wait until the last key is handled, with a timeout so that a hung screen can be quit.

        It retries because a closing node never responds, and because one slow synchronous handler
        can exceed the timeout without being hung.
        """
        for _ in range(MAX_IDLE_WAIT_ATTEMPTS):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._drain_focus_path(), IDLE_TIMEOUT_SECONDS)
                return

    def _is_text_input(self, event: events.Event) -> bool:
        """Return whether `event` only inserts a character, so that it can be sent in a batch."""
        focused_widget = self.focused
        return (
            isinstance(event, events.Key)
            and isinstance(focused_widget, Input | TextArea)
            and event.is_printable
        )

    async def _drain_focus_path(self) -> None:
        """Drain each message queue from the focused widget to the app, until the path is stable."""
        await _wait_for_message_queue(self)
        paths: list[list[MessagePump]] = []
        while self.screen_stack and paths[-2:] != [path := self._get_focus_path()] * 2:
            paths.append(path)
            for node in path:
                await _wait_for_message_queue(node)

    def _get_focus_path(self) -> list[MessagePump]:
        return [*(self.screen.focused or self.screen).ancestors_with_self]


async def _wait_for_message_queue(node: MessagePump) -> None:
    drained = asyncio.Event()
    if node.call_later(drained.set):
        await drained.wait()
