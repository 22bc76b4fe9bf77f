"""Autosave of pending text to the draft, so that it survives SIGKILL or a closed terminal."""

import asyncio
import signal
import sys
from contextlib import suppress

from textual import on
from textual.timer import Timer
from textual.widgets import Input, TextArea

from chainkit.errors import ChainkitError
from chainkit.tui.base import BaseApp

AUTOSAVE_DELAY_SECONDS = 0.4


class AutosavingApp(BaseApp):
    """Saves each editor's pending text `AUTOSAVE_DELAY_SECONDS` after a field changes."""

    _autosave_timer: Timer | None = None

    @on(Input.Changed)
    @on(TextArea.Changed)
    def _schedule_autosave(self) -> None:
        if self._autosave_timer is None and self.get_editors():
            self._autosave_timer = self.set_timer(AUTOSAVE_DELAY_SECONDS, self._autosave_text)

    def _autosave_text(self) -> None:
        self._autosave_timer = None
        with self.report_errors():
            for editor in self.get_editors():
                editor.autosave_text()

    def install_signal_handlers(self) -> None:
        """Save unsaved text before SIGHUP (a closed terminal) or SIGTERM ends the process."""
        if sys.platform == "win32" or self.is_headless:
            return
        loop = asyncio.get_running_loop()

        def save_and_terminate(signal_number: int) -> None:
            with suppress(ChainkitError):  # there may be no terminal to report it on
                self.save_drafts()
            self.flush_views()
            loop.remove_signal_handler(signal_number)
            signal.raise_signal(signal_number)

        for signal_number in (signal.SIGHUP, signal.SIGTERM):
            loop.add_signal_handler(signal_number, save_and_terminate, signal_number)
