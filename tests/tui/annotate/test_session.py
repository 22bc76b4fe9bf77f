import os
import pty
import select
import signal
import subprocess
import sys
import time

import pytest
from msgspec.structs import replace

from chainkit.chains.source import InMemorySource
from chainkit.project import drafts, queues, submissions
from chainkit.project.worklist import Task
from chainkit.tui.annotate.session import AnnotationSession
from chainkit.workspace import Workspace
from tests.support import make_word
from tests.tui.annotate.support import open_annotate_screen

pytestmark = pytest.mark.usefixtures("spanish_workspace")


def assign_words(workspace, *words, **options):
    assignment = queues.Assignment(
        batch="one", annotator="ana", created_at=1, updated_at=1, words=words, **options
    )
    queues.save_assignments(workspace.project, [assignment])


async def test_select_next_task_wraps_around_to_skipped_word(spanish_workspace):
    assign_words(spanish_workspace, "sierra", "araña")
    async with open_annotate_screen() as annotator:
        assert "queue 1, word 1 of 2" in annotator.screen_text
        await annotator.send_keys("c pagedown c a enter")
        assert (annotator.editor.word.form, annotator.shape) == ("sierra", "p -")


async def test_idle_notice_omits_export_hint_after_queue(run_chainkit):
    run_chainkit("queue", "create", "--for", "ana", "--size", "1", "--max-senses", "2")
    async with open_annotate_screen() as annotator:
        await annotator.send_keys("c a enter")
        assert "saved in the project" in annotator.screen_text


async def test_submit_draft_keeps_previous_version_and_note():
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys("c a n 'dudoso' enter enter")
    async with open_annotate_screen() as annotator:
        await annotator.send_keys("pageup enter")
        assert len(annotator.list_submissions()) == 1, "nothing changed, so nothing is stored"
        await annotator.send_keys("pageup down c enter")
        first, second = annotator.list_submissions()
        await annotator.send_keys("pageup h down enter")
        assert annotator.shape == "p a1"
    assert [s.word.sense("2").label for s in (first, second)] == ["metonymy", "prototype"]
    assert (second.note, second.replaces) == ("dudoso", first.uid)


async def test_blind_repeat_hides_first_round(spanish_workspace):
    assign_words(spanish_workspace, "sierra", repeats=("sierra",), blind=True)
    async with open_annotate_screen() as annotator:
        await annotator.send_keys("c m 'tiene dientes' enter 'corta' ctrl+l enter")
        assert (annotator.editor.word.form, annotator.shape) == ("sierra", "- -")
        assert annotator.app.word is None, "Browse must not open on the word"
        await annotator.send_keys("pageup escape g escape h escape")
        assert annotator.shape == "- -"
        assert "Suggest" not in annotator.screen_text
        await annotator.send_keys("c m 'ti'")
        await annotator.send_keys("right")
        assert annotator.editor.feature_panel.field.value == "ti"
        await annotator.send_keys("ctrl+z escape a enter")
        assert [(s.round, s.viewed_sources) for s in annotator.list_submissions()] == [
            (1, ()),
            (2, ()),
        ]


async def test_blind_queue_locks_words_of_earlier_sessions(spanish_workspace):
    assign_words(spanish_workspace, "sierra", "araña", blind=True)
    async with open_annotate_screen() as annotator:
        await annotator.send_keys("c a enter pageup")
        assert annotator.shape == "p a1"
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys("pageup")
        assert "is locked" in annotator.notification_text
        assert annotator.editor.word.form == "araña"
        await annotator.send_keys("escape o 'sierra' enter c a enter")
        assert "is locked" in annotator.screen_text
        assert annotator.shape == "- -"


async def test_reopened_screening_word_keeps_its_round(spanish_workspace):
    assign_words(spanish_workspace, "sierra", "araña", round=submissions.SCREENING, blind=True)
    async with open_annotate_screen() as annotator:
        await annotator.send_keys("c a enter o 'sierra' enter")
        assert annotator.shape == "p a1"
        await annotator.send_keys("down c enter")
        assert [s.round for s in annotator.list_submissions()] == [submissions.SCREENING] * 2


async def test_fully_undone_draft_is_not_resumed():
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys("c ctrl+z")
    async with open_annotate_screen() as annotator:
        assert "to open a word" in annotator.screen_text


async def test_duplicate_finished_message_submits_one_word():
    async with open_annotate_screen("araña", "sierra") as annotator:
        await annotator.send_keys("c a pagedown c a")
        annotator.editor.advance_or_finish()
        annotator.editor.advance_or_finish()
        await annotator.send_keys("")
        assert [s.word.form for s in annotator.list_submissions()] == ["sierra"]


async def test_submit_draft_records_viewed_sources():
    async with open_annotate_screen("sierra") as annotator:
        annotator.app.record_view("sierra", "bea")
        await annotator.send_keys("c a enter")
        assert annotator.list_submissions()[0].viewed_sources == ("bea",)


@pytest.fixture
def mock_parser(monkeypatch):
    parses = [
        replace(word, senses=tuple(replace(s, key=s.key.replace("%", ".")) for s in word.senses))
        for word in (make_word("a2 p", "sierra"), make_word("p a1 a1", "pata"))
    ]
    monkeypatch.setattr("chainkit.tui.annotate.session.list_trained_names", lambda _: ["run:one"])
    monkeypatch.setattr(Workspace, "open_source", lambda _, name: InMemorySource(name, parses))


async def test_previewed_suggestion_is_recorded_and_fills_only_unlabelled_senses(mock_parser):
    async with open_annotate_screen("pata", "sierra") as annotator:
        assert "?)" not in annotator.screen_text
        await annotator.send_keys("G c c")
        assert "(association of 1?)" in annotator.screen_text
        await annotator.send_keys("g")
        assert annotator.shape == "p p a1"
        await annotator.send_keys("enter c c enter")
        assert [(s.suggestion, s.viewed_sources) for s in annotator.list_submissions()] == [
            ("run:one", ("run:one",)),
            (None, ("run:one",)),
        ]


async def test_blind_queue_disables_suggestions(spanish_workspace, mock_parser):
    assign_words(spanish_workspace, "sierra", blind=True)
    async with open_annotate_screen() as annotator:
        await annotator.send_keys("G g")
        assert annotator.shape == "- -"
        assert "?)" not in annotator.screen_text


async def test_apply_suggestion_records_its_source(mock_parser):
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys("c g")
        assert annotator.shape == "p p", "the annotator's label is not overwritten"
        await annotator.send_keys("g")
        assert annotator.shape == "a2 p"
        assert "it replaces your labels" in annotator.screen_text
        await annotator.send_keys("enter")
        [submission] = annotator.list_submissions()
    assert (submission.suggestion, submission.viewed_sources) == ("run:one", ("run:one",))
    assert not submission.word.model_labelled


async def test_submit_draft_keeps_both_concurrent_submissions(spanish_workspace):
    spanish_workspace.save_annotator("ana")
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys("c a")
        second_session = AnnotationSession(spanish_workspace)
        second_session.submit_draft(second_session.open_draft(Task("sierra")))
        await annotator.send_keys("c enter")
        assert "Another terminal" in annotator.notification_text
        assert [s.word.sense("2").label for s in annotator.list_submissions()] == [
            "metonymy",
            "prototype",
        ]


async def test_feature_field_keeps_text_when_disk_is_full():
    async with open_annotate_screen("sierra") as annotator:
        await annotator.send_keys("c m")
        project = annotator.app.workspace.project
        project.fetch_rows("PRAGMA max_page_count = 1")
        annotator.editor.feature_panel.field.value = text = "muy " * 4000 + "larga"
        await annotator.send_keys("enter")
        assert "disk is full" in annotator.notification_text
        assert (annotator.list_features("1"), annotator.editor.feature_panel.field.value) == (
            [],
            text,
        )
        project.fetch_rows("PRAGMA max_page_count = 100000")
        await annotator.send_keys("enter")
        assert annotator.list_features("1") == [("new", text)]


def wait_for_output(terminal, expected):
    output, deadline = b"", time.monotonic() + 120
    while expected not in output:
        assert time.monotonic() < deadline, output[-2000:]
        if select.select([terminal], [], [], 1)[0]:
            output += os.read(terminal, 65536)


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGHUP], ids=["killed", "closed"])
def test_draft_keeps_every_step_on_signal(spanish_workspace, signal_number):
    terminal, child_fd = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "chainkit", "annotate", "pata", "--as", "ana"],
        stdin=child_fd,
        stdout=child_fd,
        stderr=child_fd,
        env=os.environ | {"COLUMNS": "80", "LINES": "24"},
    )
    try:
        wait_for_output(terminal, b"Missing")
        os.write(terminal, b"cmasostiene\res de carne\x0c")
        wait_for_output(terminal, b"Complete")
        process.send_signal(signal_number)
        process.wait(30)
    finally:
        process.kill()
        os.close(terminal)
        os.close(child_fd)
    [draft] = drafts.load_drafts(spanish_workspace.project, "ana", Task("pata"))
    assert [f.verdict for f in draft.step.word.sense("2").features] == ["kept", "lost"]
    assert len(draft.steps) == 6
    assert submissions.load_history(spanish_workspace.project) == []
