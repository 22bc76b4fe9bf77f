import pytest

from chainkit.errors import ChainkitError
from chainkit.project import drafts, submissions
from chainkit.project.database import Project
from chainkit.project.drafts import Draft, DraftStep
from chainkit.project.worklist import Task
from tests.support import make_word

TASK = Task("word")


def make_step(shape, **fields):
    return DraftStep(make_word(shape), **fields)


def reload_drafts(directory):
    return drafts.load_drafts(Project(directory), "ana", TASK)


@pytest.fixture
def draft(tmp_path):
    draft = Draft(Project(tmp_path), "ana", TASK, [make_step("- - -")])
    draft.push_step(make_step("p - -"))
    return draft


def test_undo_history_survives_reload(tmp_path, draft):
    draft.push_step(make_step("p m1 -"))
    draft.undo_step()
    [reloaded] = reload_drafts(tmp_path)
    assert reloaded.step == make_step("p - -")
    assert reloaded.redo_step() == make_step("p m1 -")


def test_push_step_discards_redo_history(tmp_path, draft):
    draft.undo_step()
    draft.push_step(make_step("- p -"))
    assert reload_drafts(tmp_path)[0].steps == [make_step("- - -"), make_step("- p -")]


def test_push_step_keeps_concurrent_drafts_separate(tmp_path, draft):
    [second_draft] = reload_drafts(tmp_path)
    draft.push_step(make_step("p m1 -"))
    second_draft.push_step(make_step("p a1 -"))
    draft.push_step(make_step("p m1 m1"))
    assert [d.steps[-1] for d in reload_drafts(tmp_path)] == [
        make_step("p m1 m1"),
        make_step("p a1 -"),
    ]
    assert all(d.steps[0] == make_step("- - -") for d in reload_drafts(tmp_path))


def test_finish_in_transaction_keeps_concurrently_modified_draft(tmp_path, draft):
    [second_draft] = reload_drafts(tmp_path)
    second_draft.push_step(make_step("p a1 -"))
    with draft.finish_in_transaction():
        submissions.submit_readings(draft.project, "ana", (make_word("p p p"),))
    assert [d.step for d in reload_drafts(tmp_path)] == [make_step("p a1 -")]


def test_finish_in_transaction_keeps_draft_on_error(tmp_path, draft):
    with pytest.raises(ZeroDivisionError), draft.finish_in_transaction():
        submissions.submit_readings(draft.project, "ana", (make_word("p p p"),))
        raise ZeroDivisionError
    assert drafts.list_unfinished_tasks(draft.project, "ana") == [TASK]
    assert submissions.load_history(draft.project) == []


def test_push_step_keeps_earlier_steps_on_full_disk(tmp_path, draft):
    draft.project.fetch_rows("PRAGMA max_page_count = 1")
    with pytest.raises(ChainkitError, match="disk is full"):
        draft.push_step(make_step("p m1 -", note="long " * 9000))
    assert draft.step == reload_drafts(tmp_path)[0].step == make_step("p - -")
    draft.project.fetch_rows("PRAGMA max_page_count = 100000")
    draft.push_step(make_step("p m1 -"))
    assert [d.step for d in reload_drafts(tmp_path)] == [make_step("p m1 -")]
