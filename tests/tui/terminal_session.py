"""Run a program on a pseudo-terminal, and read its screen through a terminal emulator."""

import time
from contextlib import contextmanager

import pyte

from benchmarks.terminal import COLUMNS, ROWS, open_terminal

TIMEOUT_SECONDS = 60
QUIT_KEY = b"\x11"
ENTER_ALTERNATE_SCREEN, LEAVE_ALTERNATE_SCREEN = b"\x1b[?1049h", b"\x1b[?1049l"
FUNCTION_KEYS = {
    "f2": b"\x1bOQ",
    "f3": b"\x1bOR",
    "f4": b"\x1bOS",
    "f5": b"\x1b[15~",
    "f6": b"\x1b[17~",
    "f7": b"\x1b[18~",
    "f8": b"\x1b[19~",
    "f9": b"\x1b[20~",
}


class TerminalSession:
    """Sends keys to `pseudo_terminal`, and feeds its output to a pyte screen."""

    def __init__(self, pseudo_terminal):
        self.terminal = pseudo_terminal
        self.screen = pyte.Screen(COLUMNS, ROWS)
        self.output = b""
        self._stream = pyte.ByteStream(self.screen)

    def get_text(self):
        return "\n".join(self.screen.display)

    def get_final_output(self):
        """Return what the program printed after it left the alternate screen."""
        _, separator, final_output = self.output.rpartition(LEAVE_ALTERNATE_SCREEN)
        assert separator and ENTER_ALTERNATE_SCREEN not in final_output
        return final_output.decode()

    def send_keys(self, keys):
        self.terminal.write_input(keys)

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            has_ended = self.terminal.has_exited()
            has_output = self._read_output(0.05)
            if (has_ended and not has_output) or time.monotonic() > deadline:
                assert condition(), f"Timed out or exited. Screen:\n{self.get_text()}"

    def wait_for_text(self, text):
        self.wait_until(lambda: text in self.get_text())

    def wait_for_exit(self):
        self.wait_until(self.terminal.has_exited)
        while self._read_output(0):
            pass
        return self.terminal.process.returncode

    def _read_output(self, timeout):
        chunk = self.terminal.read_output(timeout)
        self.output += chunk
        self._stream.feed(chunk)
        return bool(chunk)


@contextmanager
def open_session(*command):
    """Run `command` on a pseudo-terminal, and yield its `TerminalSession`."""
    with open_terminal(*command) as pseudo_terminal:
        yield TerminalSession(pseudo_terminal)
