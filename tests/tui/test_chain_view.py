from textual.app import App

from chainkit.formats.release import read_release
from chainkit.tui.widgets.chain_view import ChainView
from chainkit.tui.widgets.slippage_view import SlippageView
from chainkit.tui.widgets.word_pickers import find_gloss_words
from tests.support import SAMPLES_DIRECTORY, make_word
from tests.tui.support import get_screen_text


class HostApp(App):
    CSS = "ChainView { height: 1fr; border: round red; padding: 0 1; }"

    def compose(self):
        self.chain_view, self.slippage_view, self.clicked_ids = ChainView(), SlippageView(), []
        yield self.chain_view
        yield self.slippage_view

    def on_chain_view_selected(self, event):
        self.clicked_ids.append(event.sense_id)

    def get_text(self):
        return get_screen_text(self)


async def test_chain_view_adapts_to_resize():
    async with HostApp().run_test(size=(90, 20)) as pilot:
        pilot.app.chain_view.show_word(make_word("p m1 a1"), marks={"3": "≠"})
        await pilot.pause()
        assert "3 metonymy ≠" in pilot.app.get_text() and "sense 3 of word" in pilot.app.get_text()
        await pilot.resize_terminal(34, 20)
        assert "3 ≠" in pilot.app.get_text() and "sense" not in pilot.app.get_text()


async def test_chain_view_scrolls_to_selection_and_maps_clicks():
    async with HostApp().run_test(size=(60, 12)) as pilot:
        app = pilot.app
        app.chain_view.show_word(make_word("p m1 m2 m3 m4 m5 m6"), "7")
        await pilot.pause()
        await pilot.pause()
        assert "1 prototype" not in app.get_text()
        row = next(y for y, line in enumerate(app.get_text().splitlines()) if "sense 7" in line)
        await pilot.click(offset=(6, row))
        await pilot.click(offset=(55, row))
        assert app.clicked_ids == ["7"]


async def test_slippage_view_renders_markup_literally():
    async with HostApp().run_test(size=(100, 20)) as pilot:
        pilot.app.slippage_view.show_sense(
            read_release(SAMPLES_DIRECTORY / "awkward-text.json")["awkward"], "2"
        )
        await pilot.pause()
        text = pilot.app.get_text()
        assert "~ modified  is [bold]loud[/] & <b>big</b> → is 静か, naïve and 🙂" in text
        assert '× lost      costs 50% of $x_1 #2 {\\rm ~} "net"' in text


def test_find_gloss_words_includes_compounds_and_skips_function_words(real_workspace):
    forms = find_gloss_words(real_workspace.lexicon, "[x] geese in a body of water, as are swans")
    assert forms == ["x", "goose", "body of water", "body", "water", "swan"]


async def test_get_sense_regions_is_empty_at_zero_width():
    async with HostApp().run_test(size=(60, 12)) as pilot:
        chain_view = pilot.app.chain_view
        chain_view.show_word(make_word("p m1"))
        await pilot.pause()
        assert list(chain_view.get_sense_regions()) == ["1", "2"]
        await pilot.resize_terminal(4, 12)
        chain_view.show_word(make_word("p", "other"))
        assert chain_view.get_sense_regions() == {}
