"""Clicks that arrive between a content change and the next repaint."""

from textual.events import MouseDown

from tests.tui.support import open_app


async def test_app_ignores_click_on_detached_widget(spanish_workspace):
    async with open_app(spanish_workspace, show_notifications=True) as user:
        user.app.show_notification("Some message")
        await user.wait_for_text("Some message")
        toast = user.app.screen.query_one("Toast")
        x, y = toast.content_region.offset
        with user.app.batch_update():
            await toast.parent.remove()
            await user.app.on_event(MouseDown(None, x, y, 0, 0, 1, False, False, False, x, y))
        assert user.app.return_code is None


async def test_render_line_is_blank_after_list_is_cleared(spanish_workspace):
    async with open_app(spanish_workspace) as user:
        await user.wait_for_text("hoja")
        word_list = user.app.screen.word_list
        word_list.show_items(())
        assert not word_list.render_line(2).text.strip()
