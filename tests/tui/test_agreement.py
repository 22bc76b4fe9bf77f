from contextlib import asynccontextmanager

import pytest
from msgspec.structs import replace

from chainkit.formats.release import read_release, write_release
from chainkit.project import drafts, submissions
from chainkit.project.adjudication import load_decisions
from chainkit.tui.agreement.side_by_side import SideBySideScreen
from chainkit.tui.app import ChainkitApp
from tests.support import SAMPLES_DIRECTORY, make_word
from tests.tui.support import get_screen_text

SHAPES = {
    "ana": {"banco": "p a1 a1", "hoja": "p a1", "pico": "p p"},
    "ben": {"banco": "p a1 a2", "hoja": "p a1", "pico": "a2 p"},
}


def submit_word(workspace, name, word):
    submissions.submit_readings(workspace.project, name, (replace(word, annotator=name),))


@pytest.fixture
def annotated_workspace(spanish_workspace):
    for name, shapes in SHAPES.items():
        for form, shape in shapes.items():
            submit_word(spanish_workspace, name, make_word(shape, form))
    spanish_workspace.save_annotator("lead")
    return spanish_workspace


class AgreementPilot:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    async def press_keys(self, *keys):
        await self.pilot.press(*keys)
        await self.pilot.pause()
        for worker in list(self.app.workers):
            if worker.group == "agreement":
                await worker.wait()
        await self.pilot.pause()

    @property
    def screen_text(self):
        return get_screen_text(self.app)


@asynccontextmanager
async def open_agreement_screen(workspace, size=(80, 24), **options):
    async with ChainkitApp(workspace, "agreement", **options).run_test(size=size) as pilot:
        driver = AgreementPilot(pilot)
        await driver.press_keys()
        yield driver


def get_adjudicated_parents(workspace, form):
    readings = workspace.open_source("adjudicated").readings(form)
    return [[sense.parent for sense in word.senses] for word in readings]


async def test_side_by_side_screen_picks_keeps_and_advances_to_next_word(annotated_workspace):
    async with open_agreement_screen(annotated_workspace) as user:
        assert "Between 2 raters: 3 words counted" in user.screen_text
        await user.press_keys("enter")
        assert (
            "pico · differ 50% · prototype" in user.screen_text
            and "≠metonymy 2" in user.screen_text
        )
        await user.press_keys("right", "p")
        assert get_adjudicated_parents(annotated_workspace, "pico") == [["2", None]]
        await user.press_keys("left", "k")
        assert get_adjudicated_parents(annotated_workspace, "pico") == [["2", None], [None, None]]
        assert "✓ Decided by lead: kept ben and ana." in user.screen_text
        await user.press_keys("right", "k", "left", "k")
        assert "Withdraw the decision on “pico”?" in user.screen_text
        await user.press_keys("escape")
        assert get_adjudicated_parents(annotated_workspace, "pico") == [[None, None]]
        await user.press_keys("n")
        assert user.app.word == "banco"
        await user.press_keys("escape")
        assert (
            "✓ pico" in user.screen_text
            and "▸   banco" in user.screen_text
            and "1/3 decided" in user.screen_text
        )
    assert (
        annotated_workspace.get_viewed_sources("pico") == {"ana", "ben"}
        and annotated_workspace.get_viewed_sources("hoja") == set()
    )


@pytest.mark.parametrize("back_keys", [[], ["escape"]], ids=["side by side", "in the list"])
async def test_withdraw_makes_word_undecided(annotated_workspace, back_keys):
    async with open_agreement_screen(annotated_workspace, (100, 24)) as user:
        await user.press_keys("w", "enter", "w", "p", *back_keys)
        assert "1/3 decided" in user.screen_text and "w Withdraw" in user.screen_text
        await user.press_keys("w", "enter")
        assert (
            "0/3 decided" in user.screen_text
            and "✓" not in user.screen_text
            and "Withdraw" not in user.screen_text
        )
    assert load_decisions(annotated_workspace.project) == {}
    assert [
        submission.note
        for submission in submissions.load_history(annotated_workspace.project)
        if submission.adjudicator
    ] == [
        "kept ana",
        "withdrawn by lead",
    ]


async def test_edit_is_kept_as_separate_reading(annotated_workspace):
    async with open_agreement_screen(annotated_workspace, word="hoja") as user:
        await user.press_keys("enter", "e")
        editor = user.app.screen.editor
        editor.draft.push_step(drafts.DraftStep(make_word("p p", "hoja")))
        editor.post_message(editor.Finished(editor.draft))
        await user.press_keys()
        assert isinstance(user.app.screen, SideBySideScreen)
        assert (
            "▸ adjudicated ✓ kept" in user.screen_text and "kept an edit of ana" in user.screen_text
        )
    assert get_adjudicated_parents(annotated_workspace, "hoja") == [[None, None]]
    assert (
        annotated_workspace.open_source("adjudicated")["hoja"].annotator
        == "adjudicated: ana, edited"
    )
    assert drafts.list_unfinished_tasks(annotated_workspace.project, "adjudicated") == []


async def test_accept_adjudicates_agreed_words_and_marks_later_revision(annotated_workspace):
    async with open_agreement_screen(annotated_workspace) as user:
        await user.press_keys("a")
        await user.press_keys("enter")
        await user.app.workers.wait_for_complete()
        assert list(load_decisions(annotated_workspace.project)) == ["hoja"]
        submit_word(annotated_workspace, "ben", make_word("p p", "hoja"))
        await user.press_keys("slash", "h", "enter")
        assert "▸ ↻ hoja" in user.screen_text
        await user.press_keys("enter")
        assert "Revised since by ben" in user.screen_text


async def test_rater_dialog_selects_source_and_file(annotated_workspace, tmp_path):
    write_release(tmp_path / "cy.json", [make_word("p p", "pico")], {})
    async with open_agreement_screen(annotated_workspace) as user:
        await user.press_keys("r", "o", "t", "h", "enter")
        await user.press_keys("home", "space")
        assert "[x] ana" in user.screen_text and "[ ] ben" in user.screen_text
        user.app.screen.path_input.value = str(tmp_path / "cy.json")
        await user.press_keys("enter", "enter")
        assert (
            "Between 2 raters: 1 word counted" in user.screen_text and "ana, cy" in user.screen_text
        )


async def test_clicks_open_word_and_select_reading(annotated_workspace):
    async with open_agreement_screen(annotated_workspace, (140, 40)) as user:
        for _ in range(2):
            await user.pilot.click("DisagreementList", offset=(6, 3))
        await user.press_keys()
        assert "banco · differ 33% · attachment" in user.screen_text
        await user.pilot.click(user.app.screen.panes[1], offset=(3, 0))
        await user.press_keys("p")
    assert get_adjudicated_parents(annotated_workspace, "banco") == [[None, "1", "2"]]


@pytest.mark.parametrize(
    ("options", "message"), [({}, "no annotations"), ({"raters": ["x.json"]}, "Cannot read x.json")]
)
async def test_agreement_screen_explains_empty_state(spanish_workspace, options, message):
    async with open_agreement_screen(spanish_workspace, **options) as user:
        await user.press_keys("enter", "n", "a", "down", "end", "slash")
        assert message in user.screen_text


async def test_side_by_side_screen_handles_seven_raters_and_markup_at_80x24(spanish_workspace):
    [word] = read_release(SAMPLES_DIRECTORY / "awkward-text.json")
    for number in range(6):
        submit_word(spanish_workspace, f"[b]{number}", word)
    submit_word(spanish_workspace, "other", make_word("p -", word.form))
    async with open_agreement_screen(spanish_workspace) as user:
        await user.press_keys("enter")
        assert "[b]3" in user.screen_text and "other" not in user.screen_text
        await user.press_keys("left", "end", "v", "home", "v", "p")
        assert "▸ other" in user.screen_text and "\x1b" not in user.screen_text
    assert load_decisions(spanish_workspace.project) == {}


async def test_agreement_screen_falls_back_to_study_then_sample_without_overlap(
    real_workspace, monkeypatch
):
    async with open_agreement_screen(real_workspace) as user:
        assert "Between 4 raters: 86 words counted" in user.screen_text
        await user.press_keys("enter")
        assert (
            all(f"annotator0{n}" in user.screen_text for n in (1, 2, 3))
            and "author" in user.screen_text
        )
        await user.press_keys("p")
        assert "These readings are examples" in user.screen_text
        await user.press_keys("escape")
        assert load_decisions(real_workspace.project) == {}
        await user.press_keys("p", "y")
        assert "kept study:annotator01" in user.screen_text
        await user.press_keys("escape")
        monkeypatch.delenv("CHAINKIT_MIRROR")
        await user.press_keys("ctrl+r")
        assert "Model-labelled, not people's work: sample, sample:2, sample:3." in user.screen_text
