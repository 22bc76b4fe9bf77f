import pytest

from chainkit.errors import ChainkitError
from chainkit.project.drafts import Draft
from tests.tui.annotate.support import open_annotate_screen


@pytest.mark.parametrize(
    ("keys_before_quit", "keys_after_restart", "is_expected_step"),
    [
        ("n 'ask Be'", "'n' enter", lambda step: step.note == "ask Ben"),
        ("v 'una ide'", "'a' enter", lambda step: step.word.sense("V1").definition == "una idea"),
        ("v 'a' enter e 'b'", "'c' enter", lambda step: step.word.sense("V1").definition == "abc"),
        ("down s ' x'", "'y' enter enter", lambda step: "xy" in step.word.sense("2A").definition),
        (
            "down s ' xx' enter ' y'",
            "'z' enter",
            lambda step: [s.definition for s in step.word.senses[1:3]] == ["xx", "yz"],
        ),
    ],
    ids=["note", "virtual", "definition", "first half", "second half"],
)
async def test_open_prompt_resumes_after_quit(
    spanish_workspace, keys_before_quit, keys_after_restart, is_expected_step
):
    async with open_annotate_screen("hoja") as annotator:
        await annotator.send_keys(keys_before_quit)
        await annotator.app.action_quit()
    async with open_annotate_screen() as annotator:
        await annotator.send_keys(keys_after_restart)
        assert is_expected_step(annotator.editor.draft.step)
        assert not annotator.editor.draft.step.prompt


async def test_cancelled_prompt_is_not_resumed_or_reopened_by_undo(spanish_workspace):
    async with open_annotate_screen("hoja") as annotator:
        await annotator.send_keys("c n 'half'")
        await annotator.app.action_quit()
    async with open_annotate_screen() as annotator:
        await annotator.send_keys("escape")
    async with open_annotate_screen() as annotator:
        assert not annotator.app.screen.is_modal
        await annotator.send_keys("z z z")
        assert annotator.shape == "- - - -"


async def test_switch_annotator_keeps_drafts_separate(spanish_workspace):
    async with open_annotate_screen("hoja") as annotator:
        await annotator.send_keys("c N 'ben' enter")
        assert "You are “ben”" in annotator.screen_text
        await annotator.send_keys("N 'Ana' enter")
        assert annotator.shape == "p - - -"


async def test_quit_warns_once_if_pending_text_cannot_be_saved(spanish_workspace, monkeypatch):
    def raise_disk_full(*_):
        raise ChainkitError("Cannot write", "The disk is full.")

    async with open_annotate_screen("hoja") as annotator:
        await annotator.send_keys("n 'half'")
        monkeypatch.setattr(Draft, "push_step", raise_disk_full)
        await annotator.send_keys("ctrl+q")
        assert annotator.app.return_code is None and "not saved" in annotator.notification_text
        await annotator.app.action_quit()
        assert annotator.app.return_code == 0
