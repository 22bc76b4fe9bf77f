import random
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from chainkit.errors import ChainkitError
from chainkit.project import submissions
from chainkit.project.database import FORMAT_VERSION, Project
from tests.support import make_word

WORDS_PER_PROCESS = 500
SUBMITTER_SCRIPT = """
import sys
from pathlib import Path
from chainkit.chains.model import Label, Sense, Word
from chainkit.project.database import Project
from chainkit.project.submissions import submit_readings

directory, name, first, last = sys.argv[1:]
project = Project(Path(directory))
sense = Sense(id="1", definition="x" * 3000, label=Label.PROTOTYPE)
for number in range(int(first), int(last)):
    submit_readings(project, name, (Word(form=str(number), senses=(sense,)),))
    print(number, flush=True)
"""


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "project")
    submissions.submit_readings(project, "ana", (make_word("p m1"),))
    return project


def submit_words_with_kills(directory, name):
    """Repeatedly kill the submitter, and restart it after the last word that it acknowledged."""
    rng = random.Random(name)
    acknowledged, kill_count = [], 0
    while len(acknowledged) < WORDS_PER_PROCESS:
        arguments = map(str, (directory, name, len(acknowledged), WORDS_PER_PROCESS))
        command = [sys.executable, "-c", SUBMITTER_SCRIPT, *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            lines = [process.stdout.readline() for _ in range(rng.randint(1, 60))]
            time.sleep(rng.uniform(0, 0.005))
            process.kill()
            acknowledged += "".join([*lines, process.stdout.read()]).split()
        assert process.returncode in (0, -9)
        kill_count += process.returncode == -9
    return acknowledged, kill_count


def test_acknowledged_submissions_survive_random_kills_of_two_writers(tmp_path):
    names = ["ana", "ben"]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(submit_words_with_kills, [tmp_path] * 2, names))
    project = Project(tmp_path)
    assert project.fetch_rows("PRAGMA integrity_check") == [("ok",)]
    for name, (acknowledged, kill_count) in zip(names, results, strict=True):
        assert kill_count >= 3
        assert acknowledged == [str(number) for number in range(WORDS_PER_PROCESS)]
        assert {s.word.form for s in submissions.load_latest(project, name)} == set(acknowledged)


def is_rejected_unmodified(project, cause):
    before = project.database_path.read_bytes()
    reopened = Project(project.directory)
    with pytest.raises(ChainkitError, match=cause):
        submissions.load_latest(reopened)
    with pytest.raises(ChainkitError, match=cause):
        submissions.submit_readings(reopened, "ana", (make_word("p a1"),))
    return project.database_path.read_bytes() == before and [*project.directory.iterdir()] == [
        project.database_path
    ]


def test_project_rejects_newer_format_without_modifying_it(project):
    with project.begin_transaction() as db:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    assert is_rejected_unmodified(project, "A newer chainkit wrote it")


@pytest.mark.parametrize("corrupt", [lambda data: data[:5000], lambda data: b"text" * 500])
def test_project_rejects_corrupt_file_without_modifying_it(project, corrupt):
    project.database_path.write_bytes(corrupt(project.database_path.read_bytes()))
    assert is_rejected_unmodified(project, "damaged")


def test_project_rejects_foreign_database_without_modifying_it(tmp_path):
    project = Project(tmp_path)
    sqlite3.connect(project.database_path, isolation_level=None).execute(
        "CREATE TABLE unrelated (x)"
    )
    assert is_rejected_unmodified(project, "not a chainkit project")


def test_load_latest_reports_corrupt_record(project):
    project.database_path.write_bytes(
        project.database_path.read_bytes().replace(b'"readings"', b"\0" * 10)
    )
    with pytest.raises(ChainkitError, match="damaged"):
        submissions.load_latest(Project(project.directory))


def test_read_only_project_allows_reads_and_rejects_writes(project, monkeypatch):
    # File permissions do not apply to root, so force SQLite's read-only mode instead.
    connect = sqlite3.connect
    monkeypatch.setattr(
        sqlite3,
        "connect",
        lambda path, **options: connect(f"{path.as_uri()}?mode=ro", uri=True, **options),
    )
    read_only_project = Project(project.directory)
    with pytest.raises(ChainkitError, match="is not writable"):
        submissions.submit_readings(read_only_project, "ana", (make_word("p a1"),))
    assert [s.word for s in submissions.load_latest(read_only_project)] == [make_word("p m1")]


def test_submit_readings_recovers_from_full_disk(project):
    project.fetch_rows("PRAGMA max_page_count = 1")
    large = make_word(" ".join("p" * 200), "large")
    with pytest.raises(ChainkitError, match="disk is full"):
        submissions.submit_readings(project, "ana", (large,))
    project.fetch_rows("PRAGMA max_page_count = 100000")
    submissions.submit_readings(project, "ana", (large,))
    assert submissions.list_forms(project) == ["word", "large"]


def test_submit_readings_supersedes_previous_version_after_clock_rollback(project, monkeypatch):
    monkeypatch.setattr(submissions, "get_timestamp", lambda: 5)
    first, revised = *submissions.load_history(project), make_word("p a1")
    submissions.submit_readings(project, "ana", (revised,))
    [newest] = submissions.load_latest(project)
    assert (newest.word, newest.replaces) == (revised, first.uid)


def test_load_latest_does_not_create_project(tmp_path):
    assert submissions.load_latest(Project(tmp_path / "none")) == []
    assert not (tmp_path / "none").exists()
