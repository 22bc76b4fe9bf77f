import pytest
from msgspec.structs import replace
from textual import events

from chainkit.chains import edits
from chainkit.chains.source import InMemorySource
from chainkit.project.drafts import Draft, DraftStep
from chainkit.project.worklist import Task
from chainkit.tui.annotate.dialogs import ConduitConfirmDialog, RejectionDialog
from chainkit.tui.key_parser import BurstParser
from chainkit.workspace import Workspace
from tests.support import make_word
from tests.tui.annotate.support import open_annotate_screen
from tests.tui.support import open_app

pytestmark = pytest.mark.usefixtures("spanish_workspace")


def list_feature_texts(annotator, sense_id):
    return [text for _, text in annotator.list_features(sense_id)]


def load_word(annotator, word):
    project = annotator.app.workspace.project
    annotator.editor.load_draft(Draft(project, "ana", Task(word.form), [DraftStep(word)]))


async def test_third_feature_is_not_appended_to_next_metaphor_row():
    async with open_annotate_screen("hoja") as annotator:
        await annotator.send_keys("c m m m 'is thin' enter 'is green' ctrl+l 'moves' enter")
        assert list_feature_texts(annotator, "1") == ["is thin", "is green", "moves"]
        await annotator.send_keys("enter enter ctrl+l enter 'is flat' enter")
        assert list_feature_texts(annotator, "3") == ["is thin", None, "moves", "is flat"]
        assert annotator.list_features("4") == []


async def test_accept_new_feature_skips_earlier_unjudged_row():
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys("c m 'one' down 'two' enter 'three' enter")
        assert list_feature_texts(annotator, "1") == ["one", "two", "three"]


async def test_second_prototype_does_not_become_default_parent():
    async with open_annotate_screen("hoja") as annotator:
        await annotator.send_keys("c c m a")
        assert annotator.shape == "p p m1 a1"


async def test_split_rejects_equal_definitions_and_typing_replaces_them():
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys("s 'a saw' enter 'A  saw' enter")
        assert "need different definitions" in annotator.screen_text
        await annotator.send_keys("'a ridge' enter e ctrl+u 'a ridge' enter 'a tool' enter")
        assert [s.definition for s in annotator.editor.word.senses[:2]] == ["a tool", "a ridge"]


async def test_advance_or_finish_prompts_for_equal_halves_in_stored_draft():
    async with open_annotate_screen("sierra") as annotator:
        word = edits.split_sense(annotator.editor.word, "1", "a saw", "a ridge")
        half_a, half_b, second_sense = word.senses
        load_word(
            annotator,
            replace(word, senses=(half_a, replace(half_b, definition="a saw"), second_sense)),
        )
        await annotator.send_keys("enter 'mountains' enter")
        assert annotator.editor.word.sense("1B").definition == "mountains"


async def test_wrapping_prompt_shows_all_of_long_definition():
    words = [f"word{index:02}" for index in range(40)]
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys(f"v '{' '.join(words)}'")
        assert [word for word in words if word not in annotator.screen_text] == []


@pytest.mark.parametrize(
    ("setup_keys", "rejected_keys", "dialog_type"),
    [
        ("c", "e", RejectionDialog),
        ("c", "tab", RejectionDialog),
        ("v 'gap' enter", "s", RejectionDialog),
        ("c m", "enter", RejectionDialog),
        ("c a a", "9 m", RejectionDialog),
        ("c", "9 m", RejectionDialog),
        ("c", "g", RejectionDialog),
        ("c", "h", RejectionDialog),
        ("c", "pageup", RejectionDialog),
        ("c", "N enter", RejectionDialog),
        ("c", "g enter", RejectionDialog),
        ("c m m", "2 m", ConduitConfirmDialog),
    ],
)
async def test_text_after_rejected_key_runs_no_command(setup_keys, rejected_keys, dialog_type):
    async with open_annotate_screen("hoja") as annotator:
        await annotator.send_keys(setup_keys)
        expected = annotator.editor.draft.step
        await annotator.send_keys(f"{rejected_keys} 'needs a quiet cut' enter 'yields much' enter")
        assert isinstance(annotator.app.screen, dialog_type)
        await annotator.send_keys("escape")
        assert not annotator.app.screen.is_modal
        assert annotator.editor.draft.step == expected


async def test_apply_suggestion_lists_conduits_without_confirmation(monkeypatch):
    word = make_word("p m1 m2", "pata")
    parse = replace(word, senses=tuple(replace(s, key=f"pata.{s.id}") for s in word.senses))
    monkeypatch.setattr("chainkit.tui.annotate.session.list_trained_names", lambda _: ["run:one"])
    monkeypatch.setattr(Workspace, "open_source", lambda _, name: InMemorySource(name, [parse]))
    async with open_annotate_screen("pata") as annotator:
        await annotator.send_keys("g")
        assert annotator.shape == "p m1 m2"
        assert "1 conduit: 2" in annotator.screen_text


@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
async def test_notification_covers_no_pane_and_clears_on_next_word(spanish_workspace, size):
    async with open_app(
        spanish_workspace, "annotate", size, show_notifications=True, words=["hoja", "pata"]
    ) as user:
        await user.wait_for_text("Missing")
        await user.press_keys("x")
        await user.wait_for_text("Only a virtual sense", "Missing")
        toast = user.app.screen.query_one("Toast")
        assert not toast.region.overlaps(user.app.screen.editor.region)
        await user.press_keys("pagedown")
        await user.wait_until(lambda: "Only a virtual sense" not in user.screen_text)


async def test_copy_text_copies_selection_or_else_definition(monkeypatch):
    monkeypatch.setattr("chainkit.tui.base.copy_to_system_clipboard", lambda _: False)
    async with open_annotate_screen("sierra") as annotator:
        first, second = (sense.definition for sense in annotator.editor.word.senses)
        await annotator.send_keys("ctrl+c")
        assert annotator.app.clipboard == first
        await annotator.send_keys("c m 'cuts'")
        y, line = next(
            (y, t) for y, t in enumerate(annotator.screen_text.splitlines()) if second[:12] in t
        )
        x = line.index(second[:12])
        await annotator.pilot.mouse_down(offset=(x, y))
        await annotator.pilot.hover(offset=(x + 9, y))
        await annotator.pilot.mouse_up(offset=(x + 9, y))
        await annotator.send_keys("ctrl+c")
        assert annotator.app.clipboard == second[:10].strip()
        assert annotator.editor.feature_panel.field.value == "cuts"


@pytest.mark.parametrize("line_break", ["\r", "\n", "\r\n", " \r\r  "])
async def test_paste_converts_line_break_to_space(line_break):
    async with open_annotate_screen("sierra") as annotator:
        for keys in ("n", "enter c m"):
            await annotator.send_keys(keys)
            annotator.app.post_message(events.Paste(f"two larger{line_break}parts{line_break}"))
        await annotator.send_keys("enter")
        assert annotator.editor.draft.step.note == "two larger parts"
        assert list_feature_texts(annotator, "1") == ["two larger parts"]


@pytest.mark.parametrize(
    ("reads", "expected"),
    [
        (["x\x1ba\r"], ["x", "escape", "a", "enter"]),
        (["a\nb"], ["a", "enter", "b"]),
        (["\x1b", "f"], ["escape", "f"]),
        (["\x1b\r"], ["escape", "enter"]),
        (["\x1b2m\x1b[A"], ["escape", "2", "m", "up"]),
        (["\x1b" + "a" * 40], ["escape", *"a" * 40]),
        (["\x1b", "[B\x1bOP"], ["down", "f1"]),
        (["\x1bb\x1bb"], ["ctrl+left", "ctrl+left"]),
        (["\x1b[200~a\x1b[1mb\r\x1b[2", "01~c"], ["a␛[1mb\r", "c"]),
    ],
)
def test_burst_parser_separates_escape_from_following_keys(reads, expected):
    parser = BurstParser()
    parsed = [event for data in reads for event in parser.feed(data)]
    assert [e.text if isinstance(e, events.Paste) else e.key for e in parsed] == expected


async def test_unbound_alt_chord_dispatches_escape_and_key():
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys("c m")
        annotator.app.post_message(events.Key("alt+a", "a"))
        await annotator.send_keys("")
        assert annotator.shape == "p a1"


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("m 'can cut'", "can cut"),
        ("m 'quivers'", "quivers"),
        ("m '2 edges'", "2 edges"),
    ],
)
async def test_text_after_forced_prototype_becomes_feature(keys, expected):
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys(f"{keys} enter")
        assert (annotator.shape, list_feature_texts(annotator, "2")) == ("m2 p", [expected])


@pytest.mark.parametrize("keys", ["a c enter", "a enter"])
async def test_label_key_after_forced_prototype_relabels_no_other_sense(keys):
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys(keys)
        [submission] = annotator.list_submissions()
    assert [sense.label for sense in submission.word.senses] == ["metonymy", "prototype"]


async def test_rejected_feature_is_not_concatenated_with_next_feature():
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys("c a f 'cuts' ctrl+l 'is long' enter")
        assert isinstance(annotator.app.screen, RejectionDialog)
        await annotator.send_keys("escape enter")
        assert list_feature_texts(annotator, "2") == ["cuts"]
