import asyncio
import threading
from contextlib import asynccontextmanager

import pytest

from benchmarks.scripted_annotator import wait_for_keys
from chainkit.errors import UnavailableError
from chainkit.formats.release import read_release
from chainkit.lexicon.lexicon import get_lexicon_path
from chainkit.lexicon.search import SearchIndex
from chainkit.project.submissions import submit_readings
from chainkit.sources import published
from chainkit.tui.app import ChainkitApp
from chainkit.tui.pages import PAGES
from chainkit.workspace import Workspace
from tests.support import SAMPLES_DIRECTORY, make_word
from tests.synthetic_wordnet import make_annotated_word
from tests.tui.support import get_screen_text


class BrowseDriver:
    def __init__(self, pilot):
        self.pilot, self.app, self.browse_screen = pilot, pilot.app, pilot.app.screen

    @property
    def screen_text(self):
        return get_screen_text(self.app)

    @property
    def sense_id(self):
        return self.browse_screen.word_pane.sense.id

    async def wait_until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.02)
        await self.pilot.pause()

    async def press_keys(self, *keys):
        await self.pilot.press(*keys)
        await wait_for_keys(self.app)
        await self.wait_until(lambda: self.browse_screen.is_ready)

    async def click_text(self, text):
        y, line = next(
            (y, row) for y, row in enumerate(self.screen_text.splitlines()) if text in row
        )
        await self.pilot.click(offset=(line.index(text) + 1, y))
        await self.press_keys()


@asynccontextmanager
async def open_browse_screen(workspace, size=(100, 32), **app_options):
    async with ChainkitApp(workspace, **app_options).run_test(size=size) as pilot:
        user = BrowseDriver(pilot)
        await user.press_keys()
        yield user


@pytest.fixture
def without_chainnet(real_workspace, tmp_path, monkeypatch):
    lexicon, cache = get_lexicon_path(), tmp_path / "other" / "cache"
    cache.mkdir(parents=True)
    (cache / lexicon.name).symlink_to(lexicon)
    monkeypatch.setenv("CHAINKIT_HOME", str(cache.parent))
    monkeypatch.delenv("CHAINKIT_MIRROR")
    return Workspace.open()


async def test_search_displays_chains_of_best_hit(real_workspace):
    async with open_browse_screen(real_workspace, size=(80, 24)) as user:
        assert "How senses chain" in user.screen_text and "6,500 annotated" in user.screen_text
        await user.press_keys(*"march")
        assert "march · 7 senses · 4 homonyms" in user.screen_text
        assert "┏━━ 2 prototype" in user.screen_text and "= kept" in user.screen_text
        assert user.app.word == "march"
        await user.press_keys("escape", *"twin")
        assert "┃ either of" in user.screen_text, "three boxes in a row still show their glosses"
        await user.press_keys("escape", *"geese")
        assert user.app.word == "goose"
        await user.press_keys(*"zzqq")
        assert "No word matches" in user.screen_text
    assert real_workspace.get_viewed_sources("march") == {"chainnet"}


async def test_move_selection_follows_diagram_geometry(real_workspace):
    async with open_browse_screen(real_workspace, word="neck", source="sample") as user:
        visited = [user.sense_id]
        for key in ("up", "right", "down", "left", "j", "k"):
            await user.press_keys(key)
            visited.append(user.sense_id)
        assert visited[:4] == ["2", "1", "3", "5"] and visited[4] == visited[6] != visited[5]
        await user.click_text("3 metonymy")
        assert user.sense_id == "3" and "3 metonymy of 1" in user.screen_text
        await user.press_keys("o")
        assert "├─▼ 2 metaphor" in user.screen_text
        await user.press_keys("enter")
        assert "belongs to a made object" in " ".join(user.screen_text.replace("│", " ").split())


async def test_open_gloss_word_adds_to_navigation_history(real_workspace):
    async with open_browse_screen(real_workspace, word="neck") as user:
        await user.click_text("3 metonymy")
        await user.press_keys("g", *"meat", "enter")
        assert user.app.word == "meat"
        await user.press_keys("b")
        assert (user.app.word, user.sense_id) == ("neck", "3")
        await user.pilot.click(
            "SensePanel", offset=(len("| a cut of meat from the neck of an a"), 1)
        )
        await user.press_keys()
        assert user.app.word == "animal"
        await user.press_keys("slash", *"leaf", "enter", "b")
        assert user.app.word == "animal"
        await user.press_keys("b", "b")
        assert user.app.word == "neck"


async def test_filter_dialog_applies_and_clears_filters(real_workspace):
    async with open_browse_screen(real_workspace) as user:
        await user.press_keys("ctrl+f", "end", "space", "escape")
        forms = [hit.form for hit in user.browse_screen.word_list.items]
        assert forms and user.app.word == forms[0]
        expected = {
            w.form
            for w in real_workspace.open_source("chainnet")
            if any(s.virtual for s in w.senses)
        }
        assert set(forms) == expected
        await user.press_keys("ctrl+f", "c", "right", "right", "down", "left", "escape")
        assert "not annotated, 20+" in user.screen_text
        assert "head" in [hit.form for hit in user.browse_screen.word_list.items]


async def test_switch_source_keeps_word_and_labels_fallback(real_workspace):
    async with open_browse_screen(real_workspace, word="crane") as user:
        await user.press_keys("s", *"sample:2", "enter")
        assert user.app.source_name == "sample:2" and "model-labelled" in user.screen_text
        assert user.browse_screen.word_pane.word == real_workspace.open_source("sample:2")["crane"]
        await user.press_keys("slash", *"head")
        assert (
            "not in sample:2 · source: model" in user.screen_text
            and "model-labelled" in user.screen_text
        )


async def test_query_typed_while_source_loads_uses_that_source(real_workspace, monkeypatch):
    source_loaded = threading.Event()
    monkeypatch.setattr(SearchIndex, "load_indexes", lambda search: source_loaded.wait(60))
    async with ChainkitApp(real_workspace, source="model").run_test(size=(100, 32)) as pilot:
        user = BrowseDriver(pilot)
        await pilot.press(*"neck")
        assert "opening model…" in user.screen_text
        source_loaded.set()
        await user.wait_until(lambda: "neck · 5 senses · model-labelled" in user.screen_text)
        assert "link " in user.screen_text and user.browse_screen.word_list.current_item.annotated


async def test_browse_opens_if_wordnet_lacks_sample_words(synthetic_workspace):
    async with open_browse_screen(synthetic_workspace) as user:
        await user.press_keys(*"goose")
        assert "goose · 4 senses" in user.screen_text


async def test_key_bar_shows_annotate_and_screens_after_search(spanish_workspace):
    async with open_browse_screen(spanish_workspace, size=(80, 24)) as user:
        assert "Annotate" not in user.screen_text.splitlines()[-1]
        await user.press_keys(*"hoja")
        await user.wait_until(lambda: "^n Annotate" in user.screen_text)
        assert f"F2–{PAGES[-1].key.upper()} Screens" in user.screen_text
        await user.press_keys("ctrl+f")
        assert "Annotate" not in user.screen_text.splitlines()[-1], (
            "a dialog hides the screen's keys"
        )
        await user.press_keys("escape", "ctrl+n")
        assert (user.app.current_mode, user.app.word) == ("annotate", "hoja")


async def test_picker_ignores_page_key_before_layout(spanish_workspace):
    async with open_browse_screen(spanish_workspace, word="hoja") as user:
        await user.press_keys("s", *"zz")
        picker = user.app.screen
        picker.field.value = ""
        picker.filter_choices()
        picker.action_run_list_action("page_down")
        await user.press_keys("enter")
        assert user.app.screen is user.browse_screen


async def test_word_list_displays_clicked_word(spanish_workspace):
    async with open_browse_screen(spanish_workspace) as user:
        await user.click_text("ratón")
        assert user.app.word == "ratón" and "▸ratón" in user.screen_text
        await user.press_keys("enter", "s")
        assert "everyone's work" in user.screen_text


async def test_show_next_reading_cycles_through_annotators(spanish_workspace):
    for name, shape in (("ana", "p m1"), ("bo", "p a1")):
        submit_readings(
            spanish_workspace.project, name, (make_word(shape, "hoja", annotator=name),)
        )
    async with open_browse_screen(spanish_workspace, word="hoja") as user:
        assert "reading 1 of 2 · ana" in user.screen_text and "2 metaphor" in user.screen_text
        await user.press_keys("r")
        assert "reading 2 of 2 · bo" in user.screen_text and "2 metonymy" in user.screen_text


async def test_sense_panel_shows_parent_definition_under_slippage(spanish_workspace):
    submit_readings(spanish_workspace.project, "ana", (make_annotated_word("hoja"),))
    async with open_browse_screen(spanish_workspace, size=(80, 24), word="hoja") as user:
        assert user.sense_id == "3"
        rows = [row.strip("│ ") for row in user.screen_text.splitlines()]
        parent_index = rows.index("from 1: the anm")
        assert "has fur" in rows[parent_index - 1]
        await user.press_keys("up")
        assert user.sense_id == "1" and "from 1:" not in user.screen_text


async def test_switch_page_shares_current_word_with_annotate(spanish_workspace):
    async with open_browse_screen(spanish_workspace) as user:
        await user.press_keys(*"raton", "enter", "a")
        assert (user.app.current_mode, user.app.word) == ("annotate", "ratón")
        submit_readings(spanish_workspace.project, "ana", (make_word("p m1", "hoja"),))
        user.app.switch_page("browse", "hoja")
        await user.wait_until(lambda: "hoja · 2 senses" in user.screen_text)
        assert user.browse_screen.word_list.items[0].annotated


async def test_browse_renders_markup_literally(spanish_workspace):
    submit_readings(
        spanish_workspace.project,
        "ana",
        (read_release(SAMPLES_DIRECTORY / "awkward-text.json")["awkward"],),
    )
    async with open_browse_screen(spanish_workspace, word="awkward") as user:
        await user.press_keys("up")
        assert "[red, /link] a definition that starts like markup" in user.screen_text
        await user.press_keys("slash", *"[/]")
        assert "[/]" in user.screen_text


async def test_browse_falls_back_to_sample_with_hint_without_chainnet(without_chainnet):
    async with open_browse_screen(without_chainnet, word="march") as user:
        await user.wait_until(lambda: published.get_download_hint() in user.screen_text)
        assert "source: sample" in user.screen_text and "model-labelled" in user.screen_text


async def test_browse_switches_to_chainnet_after_download(
    without_chainnet, mirror_directory, monkeypatch
):
    download_allowed, fetch = threading.Event(), published.downloads.fetch_dataset

    def fetch_when_allowed(name, progress):
        progress("Downloading ChainNet", 1, 4)
        if not download_allowed.wait(60):
            raise UnavailableError("No ChainNet", "Timed out waiting for download_allowed.")
        monkeypatch.setenv("CHAINKIT_MIRROR", str(mirror_directory))
        return fetch(name, progress)

    monkeypatch.setattr(published, "is_retry_due", lambda name: True)
    monkeypatch.setattr(published.downloads, "fetch_dataset", fetch_when_allowed)
    async with open_browse_screen(without_chainnet) as user:
        await user.wait_until(lambda: "Downloading ChainNet… 25%" in user.screen_text)
        await user.press_keys(*"neck")
        assert "model-labelled" in user.screen_text
        download_allowed.set()
        await user.wait_until(lambda: user.browse_screen.word_pane.lookup.source == "chainnet")
        assert "model-labelled" not in user.screen_text and "Downloading" not in user.screen_text
