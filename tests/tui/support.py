"""A test driver that sends keys and clicks to the app, and reads the rendered screen."""

import asyncio
from contextlib import asynccontextmanager

from textual import events

from benchmarks.scripted_annotator import create_key_event, wait_for_keys
from chainkit.tui.app import ChainkitApp

TIMEOUT_SECONDS = 60


def get_screen_text(app):
    """Return the text of the active screen of `app`, one line per row."""
    # Textual's only public view of the whole screen is an SVG.
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


def get_notification_text(app):
    """Return the messages of the current notifications of `app`, joined by spaces."""
    return " ".join(notification.message for notification in app._notifications)


class AppDriver:
    """Wraps a Textual `pilot`, and sends input through the app's ordered key dispatch."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen_text(self):
        return get_screen_text(self.app)

    @property
    def notification_text(self):
        return get_notification_text(self.app)

    async def send_events(self, *input_events):
        """Post `input_events` in one burst, and wait until the keys among them are handled."""
        for event in input_events:
            event.set_sender(self.app)
            self.app.post_message(event)
        await wait_for_keys(self.app)

    async def press_keys(self, *keys):
        await self.send_events(*map(create_key_event, keys))

    async def click_position(self, x, y):
        mouse_arguments = x, y, 0, 0, 1, False, False, False, x, y
        await self.send_events(
            events.MouseDown(None, *mouse_arguments), events.MouseUp(None, *mouse_arguments)
        )

    async def click_text(self, text):
        await self.wait_for_text(text)
        y, line = next(
            (y, line) for y, line in enumerate(self.screen_text.split("\n")) if text in line
        )
        await self.click_position(line.index(text), y)

    async def wait_until(self, condition):
        """Poll `condition` until it is true, and fail after `TIMEOUT_SECONDS`."""
        for _ in range(TIMEOUT_SECONDS * 20):
            if condition():
                return
            await asyncio.sleep(0.05)
        raise AssertionError(f"Timed out waiting for the condition. Screen:\n{self.screen_text}")

    async def wait_for_text(self, *texts):
        await self.wait_until(lambda: all(map(self.screen_text.__contains__, texts)))


@asynccontextmanager
async def open_app(
    workspace, page="browse", size=(80, 24), show_notifications=False, **app_options
):
    """Run the app headless on `page` at terminal `size`, and yield an `AppDriver`."""
    app = ChainkitApp(workspace, page, **app_options)
    async with app.run_test(size=size, notifications=show_notifications) as pilot:
        yield AppDriver(pilot)
