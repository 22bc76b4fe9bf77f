"""Tests of the progress display on stderr."""

import os
import pty
import select
import subprocess
import sys

from chainkit.cli.progress_bars import show_progress

# Blocks until it reads a line from stdin, then prints a result while the bars are visible.
NO_PROGRESS_SCRIPT = """
from chainkit.cli.progress_bars import show_progress
with show_progress():
    input()
    print("the result")
"""


def test_show_progress_draws_spinner_on_terminal_without_redirecting_stdout():
    master_fd, slave_fd = pty.openpty()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": slave_fd}
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        [sys.executable, "-c", NO_PROGRESS_SCRIPT], env=environment, **pipes
    ) as process:
        os.close(slave_fd)
        output = b""
        while b"Working" not in output and select.select([master_fd], [], [], 60)[0]:
            output += os.read(master_fd, 4096)
        assert process.communicate(b"\n")[0] == b"the result\n"
    os.close(master_fd)
    assert b"Working" in output


def test_show_progress_prints_one_escaped_line_per_task_without_terminal(capsys):
    with show_progress() as progress:
        for done in range(3):
            progress("Reading \x1b[2J.txt", done, 2)
    assert capsys.readouterr() == ("", "Reading ␛[2J.txt…\n")
