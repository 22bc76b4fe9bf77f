import random

import pytest

from benchmarks.annotate import replay_annotations
from chainkit.chains.rules import check
from chainkit.formats.release import read_release
from chainkit.project.drafts import Draft, DraftStep
from chainkit.project.importing import import_files
from chainkit.project.worklist import Task
from chainkit.tui.annotate.revise import ReviseScreen
from chainkit.tui.widgets.dialogs import ConfirmDialog
from tests.support import SAMPLES_DIRECTORY, make_word
from tests.tui.annotate.support import open_annotate_screen
from tests.tui.support import AppDriver

pytestmark = pytest.mark.usefixtures("spanish_workspace")


async def test_editor_submits_word_with_slippage_from_key_burst():
    async with open_annotate_screen("pata") as annotator:
        await annotator.send_keys("c m a 'sostiene' enter 'es de carne' ctrl+l enter")
        [submission] = annotator.list_submissions()
        assert "No words are pending" in annotator.screen_text
    word = submission.word
    assert [(s.label, s.parent) for s in word.senses] == [
        ("prototype", None),
        ("metaphor", "1"),
        ("metonymy", "1"),
    ]
    assert [(f.verdict, f.source_text) for f in word.sense("2").features] == [
        ("kept", "sostiene"),
        ("lost", "es de carne"),
    ]
    assert word.annotator == "ana"
    assert word.seconds >= 0
    assert check(word, need_slippages=True) == []


async def test_submit_rejects_incomplete_word_with_reason():
    async with open_annotate_screen("pata") as annotator:
        await annotator.send_keys("c m")
        assert "Missing: slippage of 2 · label of 3" in annotator.screen_text
        await annotator.send_keys("p escape c 'sostiene' enter enter")
        assert "needs one modified feature" in annotator.notification_text
        assert annotator.list_submissions() == []


async def test_set_label_rejects_illegal_parent_without_fallback():
    async with open_annotate_screen("hoja") as annotator:
        await annotator.send_keys("2 a 1 a")
        assert annotator.shape == "a2 - - -"
        assert "cannot extend a sense 1" in annotator.screen_text
        await annotator.send_keys("escape p")
        assert [(c.value, c.disabled) for c in annotator.app.screen.visible_choices] == [
            ("1", True),
            ("2", True),
            ("3", False),
            ("4", False),
        ]


async def test_set_label_confirms_each_conduit_once():
    async with open_annotate_screen("hoja") as annotator:
        await annotator.send_keys("c a 2 a")
        assert isinstance(annotator.app.screen, ConfirmDialog)
        await annotator.send_keys("escape")
        assert annotator.shape == "p a1 - -"
        await annotator.send_keys("a enter 2 a")
        assert annotator.shape == "p a1 a2 a2"


async def test_set_label_forces_prototype_on_last_sense():
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys("a")
        assert annotator.shape == "a2 p"


async def test_commit_step_warns_of_dropped_judgements_and_undo_restores_them():
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys("c m 'corta' tab ' el cielo' enter escape a")
        assert "dropped 1 judgement" in annotator.notification_text
        await annotator.send_keys("ctrl+z")
        assert annotator.list_features("2") == [("modified", "corta el cielo")]
        await annotator.send_keys("ctrl+y")
        assert (annotator.shape, annotator.list_features("2")) == ("p a1", [])


async def test_merge_and_delete_revert_split_and_virtual_sense():
    async with open_annotate_screen("sierra") as annotator:
        original_word = annotator.editor.word
        await annotator.send_keys(
            "s ctrl+u 'literal' enter ctrl+u 'figurado' enter v 'puente' enter"
        )
        await annotator.send_keys("e ' largo' enter")
        definitions = {s.id: s.definition for s in annotator.editor.word.senses if s.id != "2"}
        assert definitions == {"1A": "literal", "1B": "figurado", "V1": "puente largo"}
        await annotator.send_keys("x s")
        assert annotator.editor.word == original_word


async def test_reword_and_delete_feature_edit_its_origin():
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys("c m 'corta' enter 'brilla' ctrl+l up ctrl+r ' mucho' enter")
        assert annotator.list_features("1") == [("new", "corta"), ("new", "brilla mucho")]
        await annotator.send_keys("escape tab ctrl+d")
        assert annotator.list_features("1") == [("new", "brilla mucho")]
        assert annotator.list_features("2") == [("lost", None)]


async def test_pending_text_resumes_as_one_feature():
    async with open_annotate_screen("sierra", "pata") as annotator:
        await annotator.send_keys("c m 'tie' pagedown pageup 'ne d' f2 f3 'ien'")
        await annotator.app.action_quit()
    async with open_annotate_screen() as annotator:
        assert "Resumed your draft" in annotator.screen_text
        await annotator.send_keys("'tes' enter")
        assert annotator.list_features("1") == [("new", "tiene dientes")]
        assert annotator.list_features("2") == [("kept", "tiene dientes")]


async def test_pending_text_survives_undo_redo_and_palette_commands():
    async with open_annotate_screen("sierra") as annotator:
        field = annotator.editor.feature_panel.field
        await annotator.send_keys("c m 'corta' ctrl+z")
        assert (field.value, annotator.shape) == ("", "p m1")
        await annotator.send_keys("ctrl+y ctrl+z ctrl+y")
        assert field.value == "corta"
        await annotator.send_keys("' mucho'")
        await annotator.app.run_action("toggle_terms", annotator.editor)
        await annotator.app.run_action("edit_note", annotator.app.screen)
        await annotator.pilot.pause()
        await annotator.send_keys("'duda' enter")
        assert (field.value, annotator.editor.draft.step.note) == ("corta mucho", "duda")


async def test_reword_feature_treats_pending_text_as_correction():
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys("c m 'cort' enter up 'a' ctrl+r enter")
        assert (annotator.list_features("1"), annotator.list_features("2")) == (
            [("new", "corta")],
            [("kept", "corta")],
        )


async def test_note_prompt_ignores_click_outside():
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys("n 'duda'")
        await annotator.pilot.click(offset=(0, 0))
        await annotator.send_keys("enter")
        assert annotator.editor.draft.step.note == "duda"


async def test_chosen_parent_persists_until_used_or_erased():
    async with open_annotate_screen("hoja") as annotator:
        await annotator.send_keys("c c 1 enter u t a")
        assert annotator.shape == "p p a1 -"
        await annotator.send_keys("up 2 backspace")
        assert (annotator.shape, annotator.editor.state.chosen_parent) == ("p p a1 -", None)


async def test_rejected_number_blocks_submit_and_resets_on_next_word():
    async with open_annotate_screen("sierra", "araña") as annotator:
        await annotator.send_keys("c a 2 enter")
        assert annotator.list_submissions() == []
        await annotator.send_keys("2 pagedown a")
        assert annotator.shape == "a2 p"


async def test_parent_picker_selects_nothing_if_exact_match_is_disabled():
    async with open_annotate_screen("sierra") as annotator:
        word = make_word("- " * 12)
        annotator.editor.load_draft(
            Draft(annotator.app.workspace.project, "ana", Task("word"), [DraftStep(word)])
        )
        await annotator.send_keys("p '1' enter '2' enter m")
        assert annotator.editor.word.sense("1").parent == "12"


async def test_feature_suggester_completes_from_other_words():
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys("c m 'tiene dientes' enter 'corta' ctrl+l enter")
    async with open_annotate_screen("araña") as annotator:
        await annotator.app.workers.wait_for_complete()
        await annotator.send_keys("c m 'ti'")
        await annotator.send_keys("right enter")
        assert annotator.list_features("1") == [("new", "tiene dientes")]


async def test_toggle_terms_persists_across_sessions():
    async with open_annotate_screen("pata") as annotator:
        assert "association of 2" in annotator.screen_text
        await annotator.send_keys("t")
    async with open_annotate_screen("pata") as annotator:
        assert "metonymy of 2" in annotator.screen_text
        await annotator.send_keys("ctrl+g")
        assert "out of context" in annotator.screen_text


async def test_label_prompt_sets_label_on_click():
    async with open_annotate_screen("pata") as annotator:
        for hint in ("c core", "a association"):
            y, line = next(
                (y, t) for y, t in enumerate(annotator.screen_text.splitlines()) if hint in t
            )
            await annotator.pilot.click(offset=(line.index(hint), y))
            await annotator.pilot.pause()
        assert annotator.shape == "p a1 -"


async def test_editor_renders_markup_literally(spanish_workspace):
    path = SAMPLES_DIRECTORY / "awkward-text.json"
    import_files(spanish_workspace.project, {path: read_release(path)}, "ana")
    async with open_annotate_screen("awkward", size=(200, 50)) as annotator:
        await annotator.send_keys("tab")
        assert "[red, /link] a definition that starts like markup" in annotator.screen_text
        await AppDriver(annotator.pilot).wait_for_text(
            "is [bold]loud[/] & <b>big</b> → is 静か, naïve and 🙂"
        )


async def test_revise_screen_returns_edited_word():
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys("c a")
        answers = []
        editor = ReviseScreen(annotator.editor.word, "adjudicated", "ana", None)
        await annotator.app.push_screen(editor, answers.append)
        await annotator.send_keys("down c enter")
        assert [s.label for s in answers[0].senses] == ["prototype", "prototype"]


@pytest.mark.parametrize("seed", range(2))
async def test_editor_submits_only_valid_words_on_random_keys(seed):
    key_names = (
        "c c m m m a a 1 2 3 0 p u U s v x e f n h g t o z y enter enter enter enter enter tab up "
        "down escape backspace ctrl+l ctrl+l ctrl+r ctrl+d ctrl+z ctrl+y pageup pagedown"
    )
    async with open_annotate_screen("sierra", "araña", "pata") as annotator:
        await annotator.send_keys("c c enter")
        await annotator.press_keys(*random.Random(seed).choices(key_names.split(), k=200))
        assert annotator.app.is_running
        assert annotator.list_submissions()
        assert not any(check(s.word, need_slippages=True) for s in annotator.list_submissions())


async def test_replay_round_trips_published_words(real_workspace, chainnet_release, tmp_path):
    published_words = [chainnet_release[form] for form in ("march", "twin", "birth", "assignment")]
    assert await replay_annotations(tmp_path / "replayed", published_words) > 0  # asserts equality
