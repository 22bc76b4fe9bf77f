"""The files that chainkit 0.1 wrote produce the same results."""

import io
import json
import shutil
import sys
import time

import pytest

from chainkit.progress import ignore_progress
from chainkit.project import adjudication, bundles, drafts, merging, queues, submissions, view_log
from chainkit.project.database import FORMAT_VERSION, Project
from chainkit.project.worklist import Task
from chainkit.tasks.sworme.datasets.dataset import open_dataset
from chainkit.tasks.sworme.datasets.partition import Partition
from tests.fault_injection import needs_linux, run_forked_command
from tests.support import SAMPLES_DIRECTORY

pytestmark = needs_linux

SAMPLE_DIRECTORY = SAMPLES_DIRECTORY / "project-0.1"
REPORTS = json.loads((SAMPLE_DIRECTORY / "reports.json").read_bytes())
FIRST_ANNOTATOR, SECOND_ANNOTATOR, THIRD_ANNOTATOR = (
    f"model-labelled-{letter}" for letter in "abc"
)
FROZEN_TIME_MICROSECONDS = 1_830_000_000 * 10**6


@pytest.fixture
def project(tmp_path, monkeypatch):
    shutil.copytree(SAMPLE_DIRECTORY / "spanish", tmp_path / "spanish")
    monkeypatch.setenv("CHAINKIT_PROJECT", str(tmp_path / "spanish"))
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setattr(submissions, "get_timestamp", lambda: FROZEN_TIME_MICROSECONDS)
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path / "spanish")


def restrict_to_expected(actual, expected):
    """Drop the keys of `actual` that `expected` lacks, and make its floats compare
    approximately."""
    if isinstance(expected, dict):
        return {key: restrict_to_expected(actual[key], value) for key, value in expected.items()}
    if isinstance(expected, list):
        return [restrict_to_expected(*pair) for pair in zip(actual, expected, strict=True)]
    return pytest.approx(actual) if isinstance(expected, float) else actual


@pytest.mark.parametrize("command", REPORTS)
def test_report_matches_recording(project, command):
    def set_utc_and_discard_stderr():
        time.tzset()
        sys.stderr = io.StringIO()

    status, output = run_forked_command(
        *command.split(), "--json", fault=set_utc_and_discard_stderr
    )
    assert status == 0
    assert restrict_to_expected(json.loads(output), REPORTS[command]) == REPORTS[command]


def test_export_matches_recording_and_reimport_adds_nothing(project, tmp_path):
    run_forked_command("export", "--disputed", "keep", "-o", "new.json")
    actual, expected = (
        json.loads(p.read_bytes())
        for p in (tmp_path / "new.json", SAMPLE_DIRECTORY / "export.json")
    )
    assert actual == expected
    expected_database = project.database_path.read_bytes()  # includes the export's view records
    assert "Added 0 words" in run_forked_command("import", SAMPLE_DIRECTORY / "export.json").output
    assert project.database_path.read_bytes() == expected_database


def test_submission_uids_decisions_and_views_are_preserved(project):
    stored = {uid for (uid,) in project.fetch_rows("SELECT uid FROM submission")}
    assert {submission.uid for submission in submissions.load_history(project)} == stored
    decisions = adjudication.load_decisions(project)
    assert {form: decisions[form].is_current for form in decisions} == {
        "ratón": True,
        "sierra": True,
    }
    assert view_log.get_viewed_sources(project, [SECOND_ANNOTATOR], "ratón") == {FIRST_ANNOTATOR}


def test_stored_draft_redoes_undone_step(project):
    [draft] = drafts.load_drafts(
        project, FIRST_ANNOTATOR, *drafts.list_unfinished_tasks(project, FIRST_ANNOTATOR)
    )
    assert (draft.task, draft.seconds) == (Task("araña"), 12.5)
    assert (draft.step.note, draft.step.pending_text) == ("falta el segundo", "tiene ocho pa")
    assert [sense.label for sense in draft.redo_step().word.senses] == ["prototype", "metaphor"]


def test_stored_hand_out_and_hand_in_merge(project, tmp_path):
    copy, path = Project(tmp_path / "copy"), SAMPLE_DIRECTORY / "hand-out.chainkit"
    merging.merge_bundle(copy, path, bundles.read_bundle(path))
    assert queues.build_worklist(copy, THIRD_ANNOTATOR) == queues.build_worklist(
        project, THIRD_ANNOTATOR
    )
    assert "lámpara" in run_forked_command("show", "araña", "--project", copy.directory).output
    assert (
        "Added 1 word" in run_forked_command("import", SAMPLE_DIRECTORY / "hand-in.chainkit").output
    )
    assert [
        submission.note for submission in submissions.load_latest(project, THIRD_ANNOTATOR)
    ] == ["hecho aparte"]


def test_dataset_partition_matches_stored_files(project):
    dataset = open_dataset(project, "toy")
    assert len(list(dataset.iter_usages())) == dataset.metadata.usage_count == 40
    directory, _ = Partition(dataset, 0.6, 0).write_split(ignore_progress)
    for name in ("words.jsonl", "sentences.jsonl"):
        expected = SAMPLE_DIRECTORY / directory.relative_to(project.directory.parent) / name
        assert (directory / name).read_bytes() == expected.read_bytes()


def test_adjudicate_withdraw_removes_stored_decision(project):
    assert (
        "open again"
        in run_forked_command("adjudicate", "withdraw", "sierra", "--as", "lead").output
    )
    assert list(adjudication.load_decisions(project)) == ["ratón"]
    assert "withdrawn by lead" in run_forked_command("queue", "history", "sierra", "--json").output


@pytest.mark.parametrize(
    "command",
    [
        "show hoja",
        "init spanish",
        "export -o out.json",
        f"import {SAMPLE_DIRECTORY / 'hand-in.chainkit'}",
        f"queue open {SAMPLE_DIRECTORY / 'hand-out.chainkit'}",
        "queue create --for ana",
        "adjudicate withdraw sierra",
        "agree",
        "sworme build --corpus semcor",
    ],
    ids=lambda command: command.split(" /")[0],
)
def test_command_rejects_newer_project_without_modifying_it(project, command):
    with project.begin_transaction() as db:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    original_database = project.database_path.read_bytes()
    status, output = run_forked_command(*command.split())
    assert (status, "Upgrade chainkit" in output) == (1, True)
    assert project.database_path.read_bytes() == original_database
