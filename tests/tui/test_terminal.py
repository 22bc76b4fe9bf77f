"""The installed program on a pseudo-terminal, with Textual's real driver."""

import re
import sys
import termios
from pathlib import Path

import pytest

from benchmarks.timing import CHAINKIT
from chainkit.project import submissions
from chainkit.tui.pages import PAGES
from tests.tui.terminal_session import FUNCTION_KEYS, QUIT_KEY, open_session

START_PAGE_SCRIPT = """
import sys
from chainkit.cli.screens import open_screen
open_screen(sys.argv[1], None)
"""
# Ctrl+T raises an exception in a function with a local variable.
CRASH_SCRIPT = """
import sys
from chainkit.cli.launch import main
from chainkit.tui.app import ChainkitApp
from textual.binding import Binding

def raise_error():
    password = "local" + "-value"
    raise ValueError("injected fault")

class FaultyApp(ChainkitApp):
    BINDINGS = [Binding("ctrl+t", "crash", priority=True)]

    def action_crash(self):
        {statement}

sys.modules["chainkit.tui.app"].ChainkitApp = FaultyApp
main()
"""
CRASH_KEY = b"\x14"
CRASH_STATEMENTS = {
    "action": "raise_error()",
    "worker": "self.run_worker(raise_error, thread=True)",
    "timer": "self.set_timer(0.01, raise_error)",
}


@pytest.fixture(autouse=True)
def remove_terminal_overrides(monkeypatch):
    for name in ("COLUMNS", "LINES", "NO_COLOR", "COLORTERM"):
        monkeypatch.delenv(name, raising=False)


def wait_for_page(session, page):
    """Wait until the top bar highlights the title of `page`, and no other."""

    def is_highlighted():
        cells = session.screen.buffer[0]
        bold_text = "".join(cell.data for _, cell in sorted(cells.items()) if cell.bold)
        return [other for other in PAGES if other.title in bold_text] == [page]

    session.wait_until(is_highlighted)


def quit_session(session):
    session.send_keys(QUIT_KEY)
    assert session.wait_for_exit() == 0, session.get_text()
    assert not re.sub(r"\x1b\[[\d?<;]*\w|\s", "", session.get_final_output())


def test_app_opens_every_screen_and_submits_word(synthetic_workspace):
    with open_session(CHAINKIT) as session:
        wait_for_page(session, PAGES[0])
        for page in (*PAGES[1:], *PAGES[:2]):
            session.send_keys(FUNCTION_KEYS[page.key])
            wait_for_page(session, page)
        session.send_keys(b"ogoose")
        session.wait_for_text("goose")
        session.send_keys(b"\r")
        session.wait_for_text("Missing")
        session.send_keys(b"caaa")
        session.wait_for_text("Complete")
        session.send_keys(b"\r")
        session.wait_until(
            lambda: submissions.load_history(synthetic_workspace.project, form="goose")
        )
        quit_session(session)
    [submission] = submissions.load_history(synthetic_workspace.project)
    assert [sense.label for sense in submission.word.senses] == ["prototype", *["metonymy"] * 3]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_app_starts_on_each_screen(synthetic_workspace, page):
    with open_session(sys.executable, "-c", START_PAGE_SCRIPT, page.name) as session:
        wait_for_page(session, page)
        quit_session(session)


@pytest.mark.parametrize(
    ("fault", "keys"),
    [("action", b"cm"), ("worker", b"cm"), ("timer", b"n"), ("input", b"cm")],
)
def test_crash_logs_the_error_and_keeps_typed_text(spanish_workspace, chainkit_home, fault, keys):
    arguments = "annotate", "sierra", "--as", "ana"
    script = CRASH_SCRIPT.format(statement=CRASH_STATEMENTS.get(fault, "pass"))
    with open_session(sys.executable, "-c", script, *arguments) as session:
        session.wait_for_text("Missing")
        session.send_keys(keys + b"half typed")
        session.wait_for_text("half typed")
        session.send_keys(b"\xff" if fault == "input" else CRASH_KEY)
        assert session.wait_for_exit() == 1
        local_flags = session.terminal.get_attributes()[3]
    assert local_flags & termios.ECHO and local_flags & termios.ICANON
    assert not session.screen.cursor.hidden
    message = session.get_final_output()
    log_path = Path(re.search(r"The details are in (.*\.log)", message)[1])
    assert list((chainkit_home / "logs").iterdir()) == [log_path]
    assert len(message.splitlines()) == 3
    log_text = log_path.read_text(encoding="utf-8")
    assert ("UnicodeDecodeError" if fault == "input" else "in raise_error") in log_text
    assert "local-value" not in log_text + session.output.decode()
    with open_session(CHAINKIT, *arguments) as session:
        session.wait_for_text("half typed")
        quit_session(session)
