import pytest

from chainkit.project import queues
from tests.project_factories import submit_annotation
from tests.tui.annotate.support import open_annotate_screen
from tests.tui.support import open_app

PROMPT_TITLE = "ana has an unfinished blind queue"


@pytest.fixture
def blind_workspace(spanish_workspace):
    submit_annotation(spanish_workspace, "ben", "sierra")
    assignment = queues.Assignment(
        batch="one", annotator="ana", created_at=1, updated_at=1, words=("sierra",), blind=True
    )
    queues.save_assignments(spanish_workspace.project, [assignment])
    spanish_workspace.save_annotator("ana")
    return spanish_workspace


@pytest.mark.parametrize("key", ["f2", "f4", "f5", "f6"])
async def test_unblind_dialog_ignores_typed_ahead_keys(blind_workspace, key):
    async with open_app(blind_workspace, "annotate") as user:
        await user.wait_for_text("Missing")
        await user.press_keys(key, "enter", "y", "enter", *"sierra", "enter")
        await user.wait_for_text(PROMPT_TITLE)
        await user.press_keys("escape")
        assert user.app.current_mode == "annotate"


async def test_initial_page_shows_readings_only_after_confirmation(blind_workspace):
    async with open_app(blind_workspace, "browse", word="sierra") as user:
        await user.wait_for_text(PROMPT_TITLE)
        user.app.flush_views()
        assert blind_workspace.get_viewed_sources("sierra") == set()
        await user.press_keys(*"unblind", "enter")
        await user.wait_for_text("sierra · 2 senses")
        await user.press_keys("f4")
        assert user.app.current_mode == "agreement"
    assert blind_workspace.get_viewed_sources("sierra") == {"project"}


async def test_switch_page_needs_no_confirmation_after_blind_queue(blind_workspace):
    async with open_annotate_screen() as annotator:
        await annotator.send_keys("c a enter f2")
        assert annotator.app.current_mode == "browse"


async def test_text_after_suggestion_key_runs_no_command_in_blind_queue(blind_workspace):
    async with open_annotate_screen() as annotator:
        await annotator.send_keys("g enter 'cuts many' enter")
        assert "A blind queue has no suggestions" in annotator.screen_text
        assert not annotator.editor.draft.can_undo
