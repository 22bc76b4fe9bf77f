"""The project, bundles and settings that chainkit 0.2.0 wrote open, merge and print the same."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from chainkit.project import bundles, drafts, merging, queues, submissions, view_log
from chainkit.project.database import Project
from chainkit.settings import load_settings
from tests.compatibility.replay import load_recording, read_documents, replay_steps

SCENARIOS = load_recording("project")
FIRST_ANNOTATOR, SECOND_ANNOTATOR = "model-labelled-a", "model-labelled-b"


def read_rows(project_directory, query):
    with closing(sqlite3.connect(project_directory / "project.sqlite")) as database:
        return database.execute(query).fetchall()


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_commands_match_recording(stored_project, scenario):
    replay_steps(SCENARIOS[scenario])


def test_submissions_hash_to_stored_digests(stored_project):
    expected = dict(read_rows(stored_project, "SELECT uid, digest FROM submission"))
    history = submissions.load_history(Project(stored_project))
    assert {submission.uid for submission in history} == expected.keys()
    content_digests = {
        submission.uid: submissions.compute_content_digest(submission.readings)
        for submission in history
        if not submission.withdrawn
    }
    assert content_digests == {uid: digest for uid, digest in expected.items() if digest}
    assert len(content_digests) == len(expected) - 1


def test_merging_hand_in_twice_adds_one_submission(stored_project):
    query = "SELECT uid FROM submission"
    original_count, path = len(read_rows(stored_project, query)), Path("hand-in.chainkit")
    for _ in range(2):
        merging.merge_bundle(Project(stored_project), path, bundles.read_bundle(path))
        assert len(read_rows(stored_project, query)) == original_count + 1


@pytest.mark.parametrize("name", ["hand-in.chainkit", "hand-out.chainkit"])
def test_bundle_encodes_to_stored_json(stored_project, name):
    encoded = msgspec.json.encode(bundles.read_bundle(Path(name)))
    assert [json.loads(encoded)] == read_documents(Path(name))


def test_hand_out_restores_worklist_in_empty_project(stored_project, tmp_path):
    copy, path = Project(tmp_path / "copy"), Path("hand-out.chainkit")
    merging.merge_bundle(copy, path, bundles.read_bundle(path))
    expected = queues.build_worklist(Project(stored_project), SECOND_ANNOTATOR)
    assert queues.build_worklist(copy, SECOND_ANNOTATOR) == expected


def test_draft_keeps_every_step_and_its_undo_position(stored_project):
    project = Project(stored_project)
    [draft] = drafts.load_drafts(
        project, FIRST_ANNOTATOR, *drafts.list_unfinished_tasks(project, FIRST_ANNOTATOR)
    )
    rows = read_rows(stored_project, "SELECT step FROM draft_step ORDER BY position")
    assert [msgspec.json.encode(step) for step in draft.steps] == [step for (step,) in rows]
    assert msgspec.to_builtins(draft.step)["typed"] == "tiene dien"
    assert (len(draft.steps), draft.position, draft.seconds) == (4, 2, 7.5)


def test_view_log_is_read(stored_project):
    assert view_log.get_viewed_sources(Project(stored_project), [FIRST_ANNOTATOR], "sierra") == {
        "model"
    }


def test_settings_file_is_read_completely(stored_project, chainkit_home):
    chainkit_home.mkdir(exist_ok=True)
    shutil.copy("settings.json", chainkit_home)
    [expected] = read_documents(Path("settings.json"))
    assert expected.items() <= msgspec.to_builtins(load_settings()).items()
