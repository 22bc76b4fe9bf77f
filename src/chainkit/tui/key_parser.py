"""Terminal input parsing that separates Escape from the keys typed immediately after it."""

import re
import sys
from collections.abc import Iterable

from textual._xterm_parser import BRACKETED_PASTE_END, BRACKETED_PASTE_START, XTermParser
from textual.message import Message

ESCAPE = "\x1b"
_ALT_CHORD = re.compile(r"(\x1b[\w\x7f\x08])\1*")
"""A whole read that is one Alt chord, possibly auto-repeated."""


class BurstParser(XTermParser):
    """An XTermParser that emits Escape as a key unless an escape sequence follows it.

    Textual parses all input within 100 ms of Escape as one sequence. If that sequence is unknown,
    the Escape is dropped or becomes "^", and the following keys go to the previously focused
    widget.
    """

    def __init__(self, debug: bool = False) -> None:
        super().__init__(debug)
        self._recent_input = ""
        self._paste_characters: list[str] | None = None

    def feed(self, data: str) -> Iterable[Message]:
        """Parse `data`, the text of one terminal read, and yield its events."""
        if not data:
            yield from super().feed(data)
        if not self._recent_input:
            # Keys typed during start-up went through the tty's ICRNL, which turns Enter into LF.
            data = data.replace("\n", "\r")
        is_alt_chord = _ALT_CHORD.fullmatch(data) is not None
        for character in data:
            follows_escape = self._recent_input.endswith(ESCAPE)
            self._recent_input = (self._recent_input + character)[-len(BRACKETED_PASTE_END) :]
            if self._paste_characters is not None:
                self._paste_characters.append(character)
                if self._recent_input == BRACKETED_PASTE_END:
                    text = "".join(self._paste_characters).removesuffix(BRACKETED_PASTE_END)
                    self._paste_characters = None
                    # An escape code inside a paste would make Textual emit the rest as keys.
                    yield from super().feed(text.replace(ESCAPE, "␛") + BRACKETED_PASTE_END)
                continue
            is_pending = follows_escape and self._timeout_time is not None
            if is_pending and character not in "[O" and not is_alt_chord:
                self._timeout_time = 0.0  # expire the escape delay now
                yield from self.tick()
            yield from super().feed(character)
            if self._recent_input == BRACKETED_PASTE_START:
                self._paste_characters = []


def install_burst_parser() -> None:
    """Make the imported terminal drivers use `BurstParser`. They take no parser argument."""
    for name in ("textual.drivers.linux_driver", "textual.drivers.win32"):
        if module := sys.modules.get(name):
            vars(module)["XTermParser"] = BurstParser
