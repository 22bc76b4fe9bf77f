import asyncio
from contextlib import asynccontextmanager

from chainkit.tui.app import ChainkitApp


class ScreenPilot:
    def __init__(self, app, pilot):
        self.app, self.pilot, self.press_keys = app, pilot, pilot.press

    @property
    def screen_text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def wait_for_text(self, *texts):
        """Wait until the screen contains every one of `texts`."""
        for _ in range(1200):
            await asyncio.sleep(0.05)
            if all(text in self.screen_text for text in texts):
                return
        raise AssertionError(f"Timed out waiting for {texts} in\n{self.screen_text}")


@asynccontextmanager
async def open_screen(workspace, page, size=(80, 24), **options):
    app = ChainkitApp(workspace, page, **options)
    async with app.run_test(size=size) as pilot:
        yield ScreenPilot(app, pilot)
