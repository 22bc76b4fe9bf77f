import signal
import sys

import pytest

from chainkit.project import drafts
from chainkit.project.worklist import Task
from tests.tui.annotate.support import open_annotate_screen
from tests.tui.support import AppDriver
from tests.tui.terminal_session import open_session

START_SCRIPT = """
from chainkit.cli.launch import main
from chainkit.tui import autosave
autosave.AUTOSAVE_DELAY_SECONDS = {delay_seconds}
main()
"""


def read_stored_steps(workspace):
    return [draft.step for draft in drafts.load_drafts(workspace.project, "ana", Task("sierra"))]


@pytest.mark.parametrize(
    ("signal_number", "keys"),
    [
        (signal.SIGKILL, b"cm"),
        (signal.SIGKILL, b"n"),
        (signal.SIGHUP, b"cm"),
        (signal.SIGTERM, b"n"),
    ],
)
def test_autosave_preserves_pending_text_on_signal(spanish_workspace, signal_number, keys):
    def is_stored():
        return any(
            "half typed" in (step.pending_text, *step.prompt)
            for step in read_stored_steps(spanish_workspace)
        )

    is_catchable = signal_number != signal.SIGKILL
    script = START_SCRIPT.format(delay_seconds=3600 if is_catchable else 0.1)
    with open_session(sys.executable, "-c", script, "annotate", "sierra", "--as", "ana") as session:
        session.wait_for_text("Missing")
        session.send_keys(keys + b"half typed")
        session.wait_for_text("half typed")
        session.wait_until(lambda: is_catchable or is_stored())
        session.terminal.process.send_signal(signal_number)
        assert session.wait_for_exit() == -signal_number
    assert is_stored()


async def test_autosave_adds_no_undo_step_and_keeps_the_redo_history(spanish_workspace):
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys("c m 'cuts' enter ctrl+z")
        draft, wait_until = annotator.editor.draft, AppDriver(annotator.pilot).wait_until
        expected = list(draft.steps), draft.position
        await annotator.send_keys("'ab'")
        await wait_until(lambda: read_stored_steps(spanish_workspace)[0].pending_text == "ab")
        assert (draft.steps, draft.position) == expected
        await annotator.send_keys("backspace backspace ctrl+y")
        [stored] = drafts.load_drafts(spanish_workspace.project, "ana", Task("sierra"))
        assert (stored.steps, stored.position) == (expected[0], expected[1] + 1)
