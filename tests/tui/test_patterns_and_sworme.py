import asyncio
import time
from contextlib import asynccontextmanager

import pytest

from benchmarks.scripted_annotator import wait_for_keys
from chainkit.chains.source import InMemorySource
from chainkit.project.importing import import_files
from chainkit.tui.app import ChainkitApp
from tests.synthetic_wordnet import make_annotated_word


class ScreenPilot:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen_text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def wait_for_text(self, text, keys=""):
        await self.pilot.press(*keys.split())
        await wait_for_keys(self.app)
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            await self.pilot.pause()
            if text in self.screen_text:
                return
            await asyncio.sleep(0.05)
        pytest.fail(f"{text!r} is not in\n{self.screen_text}")

    async def click_text(self, text):
        y, line = next(
            (y, line) for y, line in enumerate(self.screen_text.split("\n")) if text in line
        )
        await self.pilot.click(offset=(line.index(text), y))


@asynccontextmanager
async def open_screen(workspace, page, size=(80, 24), **start_options):
    async with ChainkitApp(workspace, page, **start_options).run_test(size=size) as pilot:
        yield ScreenPilot(pilot)


@pytest.fixture
def annotated_workspace(synthetic_workspace):
    words = [
        make_annotated_word("goose", "[b]honks\x1b"),
        make_annotated_word("fly"),
        make_annotated_word("blab"),
    ]
    import_files(
        synthetic_workspace.project,
        {synthetic_workspace.project.directory: InMemorySource("ana", words)},
    )
    return synthetic_workspace


async def test_patterns_screen_opens_cell_and_word_in_browse(annotated_workspace):
    async with open_screen(annotated_workspace, "patterns", source="ana") as user:
        await user.wait_for_text("anm animal → fod food: 0 metaphors, 3 metonymies")
        await user.wait_for_text(
            "fod food → anm animal: 0 metaphors, 0 metonymies · reverse 3", "r"
        )
        await user.wait_for_text("anm   ·   ·  ▸3", "r m right")
        user.app.flush_views()
        assert annotated_workspace.get_viewed_sources("fly") == set()
        await user.wait_for_text("3 = kept     is small", "enter")
        assert "[b]honks␛" in user.screen_text
        await user.wait_for_text("fly · 4 senses", "down enter")
        await user.wait_for_text("anm animal → hum human")
        await user.wait_for_text("3 edges, 3 words", "f6")
    assert annotated_workspace.get_viewed_sources("blab") == {"ana"}


async def test_patterns_screen_lists_words_sharing_current_words_patterns(annotated_workspace):
    async with open_screen(
        annotated_workspace, "patterns", (140, 40), source="ana", word="goose"
    ) as user:
        await user.wait_for_text("•anm → fod metonymy •anm → hum metaphor")
        await user.wait_for_text("▸ goose         metonymy", "w")
        await user.wait_for_text("▸ goose         metaphor", "w")
        await user.wait_for_text("▸ fly           metonymy", "slash f l y enter")


async def test_heatmap_selects_on_first_click_and_opens_on_second(annotated_workspace):
    async with open_screen(annotated_workspace, "patterns", source="ana") as user:
        await user.wait_for_text("▸3   3")
        await user.click_text("3    ")
        await user.wait_for_text("anm animal → hum human: 3 metaphors")
        await user.click_text("▸3")
        await user.wait_for_text("most frequent slippages")


async def test_patterns_screen_explains_source_without_edges(synthetic_workspace):
    async with open_screen(synthetic_workspace, "patterns", source="project") as user:
        await user.wait_for_text("has no metaphor or metonymy yet", "m r w enter")


@pytest.mark.parametrize("page", ["patterns", "sworme"])
async def test_screen_explains_missing_meta_senses_for_custom_lexicon(spanish_workspace, page):
    async with open_screen(spanish_workspace, page) as user:
        await user.wait_for_text("has no meta-senses", "n s enter")
