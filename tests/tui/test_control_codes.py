import pytest
from textual.events import Paste
from textual.widgets import Static

from tests.tui.malformed_project import CONTROL_CODES, FORMS, populate_malformed_project
from tests.tui.monkey import find_control_codes
from tests.tui.support import open_app

VISIBLE_CODES = "␛]0;x␇"

# Each step is the keys to press, and text that must then be visible with the escaped codes.
STEPS_BY_PAGE = {
    "browse": [([], "the hum"), (["enter"], "fur"), (["escape", "s"], "Whose")],
    "annotate": [([], "note:"), (["tab"], "This thing"), (["escape", "n"], "Note on")],
    "agreement": [([], "raters"), (["enter"], "differ"), (["e"], "chains")],
    "parser": [(["g", *"ana", "enter"], "gold · ana")],
    "patterns": [([], "metonymy"), (["right"], "most frequent slippages")],
    "runs": [(["end"], "log")],
}


@pytest.mark.parametrize("page", STEPS_BY_PAGE)
async def test_screen_renders_control_codes_as_symbols(synthetic_workspace, page):
    app_options = {"word": FORMS[0], "source": "ana", "parser": "run:first"}
    async with open_app(
        populate_malformed_project(synthetic_workspace), page, size=(140, 40), **app_options
    ) as user:
        if page == "runs":
            await user.wait_for_text("5 runs")
        for keys, text in STEPS_BY_PAGE[page]:
            await user.press_keys(*keys)
            await user.wait_for_text(text, VISIBLE_CODES)
            assert not find_control_codes(user.screen_text)


async def test_control_code_filter_covers_unsanitized_widget(spanish_workspace):
    async with open_app(spanish_workspace) as user:
        await user.app.screen.mount(unsanitized_widget := Static("a\x1b[2J\x9bb", markup=False))
        unsanitized_widget.styles.dock = "top"
        await user.wait_for_text("a␛[2J�b")


async def test_paste_escapes_control_codes_and_joins_lines(spanish_workspace):
    async with open_app(spanish_workspace, "annotate", words=["hoja"]) as user:
        await user.wait_for_text("hoja")
        await user.press_keys("n")
        await user.send_events(Paste(f"one\r\ntwo\t{CONTROL_CODES}"))
        assert user.app.focused.text.startswith(f"one two {VISIBLE_CODES}")
