import asyncio

import pytest

from chainkit.tui.flu.screen import POLL_INTERVAL_SECONDS
from tests.tui.support import open_app
from tests.tui.synthetic_runs import create_sworme_run, finish_run


@pytest.mark.parametrize(
    ("page", "text", "has_run"),
    [("runs", "finished", True), ("runs", "No runs", False), ("flu", "No finished", False)],
)
async def test_polling_screen_does_not_repaint_when_idle(synthetic_workspace, page, text, has_run):
    if has_run:
        finish_run(create_sworme_run(synthetic_workspace.project, "chained", {}))
    async with open_app(synthetic_workspace, page) as user:
        await user.wait_for_text(text)
        await user.pilot.pause()
        await user.pilot.pause()
        frames = []
        user.app.post_display_hook = lambda: frames.append(user.screen_text)
        await asyncio.sleep(1.2 * POLL_INTERVAL_SECONDS)
        assert frames == []
