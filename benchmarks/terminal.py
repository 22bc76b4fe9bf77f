"""Run chainkit in a pseudo-terminal, to measure the latency that a user sees."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.timing import CHAINKIT, convert_rss_to_megabytes, report_measurement

ROWS, COLUMNS = 40, 140
IDLE_SECONDS = 0.08
"""A redraw counts as complete after this many seconds without output."""
TIMEOUT_SECONDS = 60
_CURSOR_BLINK_MAX_BYTES = 300
_IDLE_CPU_FRACTION = 0.1
_FRAME_GAP_SECONDS = 0.005
# Matches a cursor position escape sequence, and the text written at that position.
_SEGMENT_PATTERN = re.compile(rb"\x1b\[(\d+;\d+)H(.*?)(?=\x1b\[\d+;\d+H|\Z)", re.DOTALL)


class CommandResult(NamedTuple):
    """The resource usage and the stdout of one command."""

    seconds: float
    cpu_seconds: float
    megabytes: float
    max_progress_gap: float
    """The longest interval without progress output, in seconds."""
    output: str

    def report_time(self, name: str, **target: float) -> None:
        """Report the wall time as `name`, with an optional `at_least` or `at_most` in `target`."""
        resource_usage = {"cpu_seconds": self.cpu_seconds, "megabytes": self.megabytes}
        report_measurement(name, self.seconds, "s", **resource_usage, **target)


class PseudoTerminal:
    """A process that runs `command` on a pseudo-terminal. `options` are passed to `Popen`."""

    def __init__(self, command: list[str | Path], **options: Any) -> None:
        self._master_fd, self._slave_fd = pty.openpty()
        fcntl.ioctl(self._master_fd, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], self._slave_fd)
        self.start_time = time.perf_counter()
        environment = os.environ | {"TERM": "xterm-256color"}
        self.process = subprocess.Popen(command, env=environment, **streams | options)
        self._screen_segments: dict[bytes, bytes] = {}
        self.resource_usage: Any = None
        """The process's `rusage`, or None until it exits."""

    def read_output(self, timeout: float) -> bytes:
        """Return the available output, or b"" if there is none within `timeout` seconds."""
        ready = select.select([self._master_fd], [], [], timeout)[0]
        return os.read(self._master_fd, 1 << 16) if ready else b""

    def write_input(self, keys: bytes) -> None:
        """Send `keys` to the process as keyboard input."""
        os.write(self._master_fd, keys)

    def wait_for_text(self, text: str) -> float:
        """Read until the output contains `text`. Returns the seconds since the process started."""
        output = b""
        while text.encode() not in output:
            if not (chunk := self.read_output(TIMEOUT_SECONDS)):
                sys.exit(f"Timed out waiting for {text!r}: {output[-2000:]!r}")
            output += chunk
        return time.perf_counter() - self.start_time

    def press_key(
        self, key: bytes, idle_seconds: float = IDLE_SECONDS, timeout: float = 1
    ) -> float:
        """Send `key`, and return the seconds until the last change to the screen.

        Returns 0 if nothing changes within `timeout` seconds. After a change, it waits
        `idle_seconds` for the next one.
        """
        self.write_input(key)
        start = last_change_time = time.perf_counter()
        deadline = start + timeout
        while (now := time.perf_counter()) < min(deadline, start + TIMEOUT_SECONDS):
            frame = self.read_output(deadline - now)
            arrival_time = time.perf_counter()
            while frame and (chunk := self.read_output(_FRAME_GAP_SECONDS)):
                frame, arrival_time = frame + chunk, time.perf_counter()
            if self._count_changed_bytes(frame) > _CURSOR_BLINK_MAX_BYTES:
                last_change_time, deadline = arrival_time, arrival_time + idle_seconds
        return last_change_time - start

    def press_key_until_idle(self, key: bytes, idle_seconds: float) -> float:
        """Like `press_key`, but also wait for background work, until the process's CPU is idle."""
        start, process = time.perf_counter(), psutil.Process(self.process.pid)
        latency = self.press_key(key, idle_seconds, timeout=10)
        while time.perf_counter() - start < TIMEOUT_SECONDS:
            elapsed_seconds = time.perf_counter() - start
            cpu_seconds_before = sum(process.cpu_times()[:2])
            if redraw_latency := self.press_key(b"", idle_seconds, timeout=idle_seconds):
                latency = elapsed_seconds + redraw_latency
            elif (
                sum(process.cpu_times()[:2]) - cpu_seconds_before
                < _IDLE_CPU_FRACTION * idle_seconds
            ):
                break
        return latency

    def _count_changed_bytes(self, frame: bytes) -> int:
        """Count the bytes of `frame` that change the screen, since polling repeats frames."""
        segments = dict(_SEGMENT_PATTERN.findall(frame))
        byte_count = sum(
            len(text)
            for position, text in segments.items()
            if self._screen_segments.get(position) != text
        )
        self._screen_segments |= segments
        return byte_count

    def get_attributes(self) -> list[Any]:
        """Return the terminal's termios attributes, which a program must restore on exit."""
        return termios.tcgetattr(self._slave_fd)

    def has_exited(self, block: bool = False) -> bool:
        """Return whether the process has exited. If `block` is set, wait until it does."""
        if self.resource_usage is None:
            pid, status, resource_usage = os.wait4(self.process.pid, 0 if block else os.WNOHANG)
            if pid:
                self.process.returncode = os.waitstatus_to_exitcode(status)
                self.resource_usage = resource_usage
        return self.resource_usage is not None

    def close(self) -> None:
        """Kill the process if it is running, and close the pseudo-terminal."""
        if not self.has_exited():
            self.process.kill()
            self.has_exited(block=True)
        os.close(self._master_fd)
        os.close(self._slave_fd)


@contextmanager
def open_terminal(*command: str | Path, **options: Any) -> Iterator[PseudoTerminal]:
    """Run `command` on a pseudo-terminal until the block exits. `options` are passed to `Popen`."""
    session = PseudoTerminal(list(command), **options)
    try:
        yield session
    finally:
        session.close()


def measure_command(
    *arguments: str | Path, cwd: Path | None = None, stop_marker: str | None = None
) -> CommandResult:
    """Run chainkit with stderr on a pseudo-terminal and stdout captured. Exits if it fails.

    Args:
        *arguments: The command-line arguments.
        cwd: The working directory.
        stop_marker: Kill the process as soon as its progress output contains this text.
    """
    with tempfile.TemporaryFile("w+", encoding="utf-8") as stdout_file:
        with open_terminal(CHAINKIT, *arguments, cwd=cwd, stdout=stdout_file) as session:
            last_output_time = session.start_time
            max_progress_gap = 0.0
            stderr_tail = b""
            is_progress_visible = False
            while not (
                session.has_exited() or (stop_marker and stop_marker.encode() in stderr_tail)
            ):
                chunk, now = session.read_output(0.005), time.perf_counter()
                if not is_progress_visible:
                    max_progress_gap = max(max_progress_gap, now - last_output_time)
                if chunk:
                    last_output_time, stderr_tail = now, stderr_tail[-2000:] + chunk
                    # Rich hides the cursor while it shows bars or a run's dashboard.
                    hide_cursor_offset = chunk.rfind(b"\x1b[?25l")
                    show_cursor_offset = chunk.rfind(b"\x1b[?25h")
                    is_progress_visible = (
                        is_progress_visible
                        if hide_cursor_offset == show_cursor_offset
                        else hide_cursor_offset > show_cursor_offset
                    )
            seconds = time.perf_counter() - session.start_time
            if session.process.returncode:
                stderr_tail = stderr_tail[-2000:] + session.read_output(0)
                command = " ".join(map(str, arguments))
                sys.exit(
                    f"Command failed: chainkit {command}\n{stderr_tail.decode(errors='replace')}"
                )
        stdout_file.seek(0)
        resource_usage = session.resource_usage
        cpu_seconds = resource_usage.ru_utime + resource_usage.ru_stime
        return CommandResult(
            seconds,
            cpu_seconds,
            convert_rss_to_megabytes(resource_usage.ru_maxrss),
            max_progress_gap,
            stdout_file.read(),
        )
