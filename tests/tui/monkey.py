"""Monkey testing: seeded random keys, clicks, pastes and resizes on every screen.

    python -m tests.tui.monkey [--steps 2000] [--seed 0] [PAGE…]

It uses a temporary project. Subprocesses are patched to fail immediately, so no training runs.
"""

import argparse
import asyncio
import gc
import random
import subprocess
import sys
import tempfile
import unicodedata
from collections import deque
from contextlib import ExitStack, chdir
from unittest.mock import patch

from textual import events
from textual.geometry import Size
from textual.widgets import Input

from benchmarks.timing import create_temporary_home
from chainkit.chains.rules import check
from chainkit.project import submissions
from chainkit.tui.app import ChainkitApp
from chainkit.tui.pages import PAGES
from chainkit.workspace import Workspace
from tests.synthetic_wordnet import WORDS, install_wordnet
from tests.tui.malformed_project import CONTROL_CODES, FORMS, populate_malformed_project
from tests.tui.support import TIMEOUT_SECONDS, open_app

SIZES = [(80, 24), (140, 40), (100, 30), (40, 12), (12, 5)]
UNBOUND_KEYS = [
    *"0123 xé静[]?-.",
    "tab",
    "shift+tab",
    "backspace",
    "delete",
    "ctrl+c",
    "home",
    "end",
]
PASTES = [CONTROL_CODES, "two\nlines", "x" * 300, " ", *FORMS]
OFFLINE_ENVIRONMENT = {"CHAINKIT_OFFLINE": "1", "CHAINKIT_MIRROR": ""}
# Without a bias towards the keys that finish a word, hardly any would be submitted.
SUBMISSION_KEYS = ["c", "a", "a", "m", "enter", "enter", "enter"]


class MonkeyTester:
    """Sends random events for `page` through the driver `user`, reproducibly for `seed`."""

    def __init__(self, user, page, seed):
        self.user, self.app, self.page = user, user.app, page
        self.rng = random.Random(f"{page} {seed}")
        self.recent_events = deque(maxlen=30)

    async def send_random_event(self):
        event_weights = {
            self.send_random_key: 86,
            self.send_random_click: 7,
            self.send_random_paste: 3,
            self.send_random_scroll: 2,
            self.send_random_resize: 2,
        }
        await self.rng.choices(list(event_weights), list(event_weights.values()))[0]()

    async def send_random_key(self):
        key = self._choose_key()
        self.recent_events.append(key)
        await self.user.press_keys(key)

    def _choose_key(self):
        choose, draw, screen = self.rng.choice, self.rng.random(), self.app.screen
        if self.app.current_mode != self.page and draw < 0.5:
            return (
                "escape" if screen.is_modal else next(p.key for p in PAGES if p.name == self.page)
            )
        if draw < 0.12:
            return choose(UNBOUND_KEYS)
        if draw < 0.35 and isinstance(screen.focused, Input):
            return choose("abeglr")
        if draw > 0.75 and screen.is_modal:
            return choose(["enter", "escape"])
        if draw > 0.55 and self.page == "annotate":
            return choose(SUBMISSION_KEYS)
        # Use the screen's active bindings, so that a new screen is covered automatically.
        active_bindings = [active.binding for active in screen.active_bindings.values()]
        screen_keys = [b.key for b in active_bindings if b.id and not b.id.startswith("app.")]
        return choose(
            screen_keys
            if screen_keys and self.rng.random() < 0.93
            else [b.key for b in active_bindings]
        )

    def _choose_position(self):
        return tuple(map(self.rng.randrange, self.app.size))

    async def send_random_click(self):
        self.recent_events.append(position := self._choose_position())
        for _ in range(self.rng.choice([1, 1, 2])):
            await self.user.click_position(*position)

    async def send_random_scroll(self):
        event_class = self.rng.choice([events.MouseScrollUp, events.MouseScrollDown])
        self.recent_events.append((event_class.__name__, position := self._choose_position()))
        await self.user.send_events(
            event_class(None, *position, 0, 0, 0, False, False, False, *position)
        )

    async def send_random_paste(self):
        self.recent_events.append(text := self.rng.choice(PASTES))
        await self.user.send_events(events.Paste(text))

    async def send_random_resize(self):
        self.recent_events.append(size := Size(*self.rng.choices(SIZES, [4, 3, 1, 1, 1])[0]))
        await self.user.pilot.resize_terminal(*size)


def find_control_codes(text):
    """Return the control characters in `text`, other than newlines."""
    return {
        character for character in text.replace("\n", "") if unicodedata.category(character) == "Cc"
    }


def _patch_side_effects(working_directory):
    """Disable quitting, opening URLs, subprocesses and figure export, and change directory."""
    original_init = subprocess.Popen.__init__

    def start_failing_process(process, _, **options):
        original_init(
            process, [sys.executable, "-S", "-c", "raise SystemExit('mock process')"], **options
        )

    stack = ExitStack()
    stack.enter_context(chdir(working_directory))
    stack.enter_context(patch.object(subprocess.Popen, "__init__", start_failing_process))
    stack.enter_context(patch.object(ChainkitApp, "exit"))
    stack.enter_context(patch.object(ChainkitApp, "open_url"))
    stack.enter_context(patch("chainkit.tui.browse.figure_export.write_files"))
    return stack


async def run_monkey_test(workspace, page, step_count, seed):
    """Send `step_count` random events to `page`, and return the number of submitted words.

    Asserts that the app does not crash, prints no control code, and submits only valid words.
    """
    initial_submissions = submissions.load_history(workspace.project)
    words = [*WORDS[4:], *FORMS] if page == "annotate" else []
    with tempfile.TemporaryDirectory() as working_directory, _patch_side_effects(working_directory):
        app_options = {"word": FORMS[0], "source": "ana", "parser": "run:first", "words": words}
        async with open_app(workspace, page, show_notifications=True, **app_options) as user:
            monkey = MonkeyTester(user, page, seed)
            try:
                for step in range(step_count):
                    await asyncio.wait_for(
                        monkey.send_random_event(), TIMEOUT_SECONDS
                    )  # a crashed app hangs
                    assert user.app.return_code is None, "the app crashed"
                    if step % 10 == 0:
                        assert not find_control_codes(user.screen_text)
            except BaseException:
                print(
                    f"Step {step} of {page}, seed {seed}, after {list(monkey.recent_events)}",
                    file=sys.stderr,
                )
                raise
    new_submissions = [
        submission
        for submission in submissions.load_history(workspace.project)
        if submission not in initial_submissions
    ]
    annotated = [submission for submission in new_submissions if submission.source != "adjudicated"]
    assert [
        finding
        for submission in annotated
        for finding in check(submission.word, need_slippages=True)
    ] == []
    assert [finding for submission in new_submissions for finding in check(submission.word)] == []
    return len(annotated)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("pages", nargs="*", default=[page.name for page in PAGES])
    parser.add_argument("--steps", type=int, default=2000, help="on each screen")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    gc.set_threshold(50_000)  # the same threshold as the CLI
    for page in options.pages:
        with create_temporary_home(copy_cache=False), patch.dict("os.environ", OFFLINE_ENVIRONMENT):
            install_wordnet()
            submitted_count = asyncio.run(
                run_monkey_test(
                    populate_malformed_project(Workspace.open()), page, options.steps, options.seed
                )
            )
        print(
            f"{page}: no crash in {options.steps:,} steps; valid words: {submitted_count}",
            flush=True,
        )


if __name__ == "__main__":
    main()
