"""Recovery of each write operation from SIGKILL, SIGINT, a full disk or a read-only directory."""

import hashlib
import shutil
import signal
import sys
from collections.abc import Callable
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pytest

from chainkit.downloads.directories import get_download_directory
from chainkit.downloads.pins import DATASET_PINS
from chainkit.error_reports import report_error
from chainkit.errors import ChainkitError
from chainkit.formats.release import write_release
from chainkit.lexicon.lexicon import get_lexicon_path
from chainkit.project import drafts, submissions
from chainkit.project.database import Project
from chainkit.project.drafts import Draft, DraftStep
from chainkit.project.worklist import Task
from chainkit.storage.sqlite_cache import has_valid_checksum
from chainkit.tasks.sworme.datasets.dataset import list_datasets
from chainkit.workspace import Workspace
from tests import synthetic_wordnet as synthetic
from tests.fault_injection import (
    drop_capabilities,
    inject_disk_full,
    inject_signal_at_write,
    needs_linux,
    run_forked,
    run_forked_command,
)
from tests.mock_servers import make_tiny_wordnet, pin_tiny_wordnet, start_mock_server, write_files
from tests.project_factories import make_star_word, submit_annotation

pytestmark = needs_linux

FAULT_OFFSET_FACTOR = 4
"""The ratio between the fault offsets of consecutive attempts."""


class WriteJob(NamedTuple):
    run: Callable
    get_state: Callable[[], list]
    """Return the user-visible state. Each item must equal its value before or after the job."""


def read_project_state(directory):
    project = Project(directory)
    assert project.fetch_rows("PRAGMA integrity_check") == [("ok",)]
    history = [(s.source, s.readings) for s in submissions.load_history(project)]
    return [(history, drafts.list_unfinished_tasks(project, "ana"))]


def read_directory_contents(directory):
    return [path.read_bytes() for path in sorted(directory.glob("[!.]*"))]


@pytest.fixture
def submit_job(spanish_workspace):
    submit_annotation(spanish_workspace, "ana", "hoja")
    word = make_star_word(spanish_workspace, "banco")
    Draft(spanish_workspace.project, "ana", Task("banco"), [DraftStep(word)]).push_step(
        DraftStep(word, "label")
    )

    def submit_drafts():
        project = Workspace.open().project
        try:
            for draft in drafts.load_drafts(project, "ana", Task("banco")):
                with draft.finish_in_transaction():
                    submissions.submit_readings(project, "ana", (word,))
        except ChainkitError as error:
            report_error(error)
            sys.exit(1)
        except KeyboardInterrupt:
            print("Stopped")
            sys.exit(130)

    return WriteJob(
        partial(run_forked, submit_drafts),
        partial(read_project_state, spanish_workspace.project.directory),
    )


@pytest.fixture
def import_job(spanish_workspace, tmp_path):
    submit_annotation(spanish_workspace, "ana", "hoja")
    files = [tmp_path / "ben.json", tmp_path / "cara.json"]
    for path in files:
        forms = spanish_workspace.lexicon.get_sense_counts()
        write_release(
            path,
            [make_star_word(spanish_workspace, form, annotator=path.stem) for form in forms],
            {},
        )
    return WriteJob(
        partial(run_forked_command, "import", *files),
        partial(read_project_state, spanish_workspace.project.directory),
    )


def create_export_job(workspace, directory, *arguments):
    submit_annotation(workspace, "ana", "hoja")
    assert run_forked_command("export", *arguments).status == 0
    for form in ("banco", "copa", "cuello"):
        submit_annotation(workspace, "ana", form)
    return WriteJob(
        partial(run_forked_command, "export", *arguments),
        partial(read_directory_contents, directory),
    )


@pytest.fixture
def export_file_job(spanish_workspace, tmp_path):
    return create_export_job(
        spanish_workspace, tmp_path / "out", "-o", tmp_path / "out" / "words.json"
    )


@pytest.fixture
def export_directory_job(spanish_workspace, tmp_path):
    return create_export_job(
        spanish_workspace, tmp_path / "out", "--format", "simple", "-o", tmp_path / "out"
    )


@pytest.fixture
def download_job(monkeypatch):
    content = b"text" * 50_000
    files = {"corpus.txt": hashlib.sha256(content).hexdigest()}
    with start_mock_server(monkeypatch) as server:
        server.files["/corpus.txt"] = content
        monkeypatch.setitem(
            DATASET_PINS, "semcor", DATASET_PINS["semcor"]._replace(url=server.url, checksums=files)
        )
        directory = get_download_directory() / DATASET_PINS["semcor"].directory
        yield WriteJob(
            partial(run_forked_command, "data", "fetch", "semcor"),
            lambda: [read_directory_contents(directory)],
        )


@pytest.fixture
def lexicon_job(monkeypatch, tmp_path):
    pin_tiny_wordnet(monkeypatch)
    monkeypatch.setenv("WNSEARCHDIR", str(write_files(tmp_path / "wordnet", make_tiny_wordnet())))
    path = get_lexicon_path()
    return WriteJob(
        partial(run_forked_command, "data", "fetch", "wordnet"),
        lambda: [(path.exists(), has_valid_checksum(path))],
    )


@pytest.fixture
def dataset_job(synthetic_workspace, tmp_path):
    synthetic.build_synthetic_dataset(
        synthetic_workspace, synthetic.make_alternating_sentences(synthetic.WORDS[:6])
    )
    synthetic.write_jsonl(
        corpus := tmp_path / "more.jsonl", synthetic.make_alternating_sentences(synthetic.WORDS)
    )
    options = "--corpus", corpus, "--pos", "n", "--name", "toy", "--replace"

    def get_state():
        return [
            [
                (item.words, list(item.iter_usages()))
                for item in list_datasets(synthetic_workspace.project)
            ]
        ]

    return WriteJob(partial(run_forked_command, "sworme", "build", *options), get_state)


@pytest.fixture(
    params=[
        "submit_job",
        "import_job",
        "export_file_job",
        "export_directory_job",
        "download_job",
        "lexicon_job",
        "dataset_job",
    ]
)
def job(request, chainkit_home):
    chainkit_home.mkdir(exist_ok=True)
    return request.getfixturevalue(request.param)


def retry_with_later_faults(job, create_fault, initial_offset):
    """Rerun `job` with growing fault offsets until it succeeds, and return the failed results."""
    before, states, failures = job.get_state(), [], []
    for attempt in count():
        result = job.run(
            fault=create_fault(int(initial_offset * FAULT_OFFSET_FACTOR**attempt) + attempt)
        )
        if not result.status:
            break
        assert attempt < 200, result.output
        failures.append(result)
        states.append(job.get_state())
    after = job.get_state()
    assert failures and after != before
    for state in states:
        assert all(actual in allowed for actual, *allowed in zip(state, before, after, strict=True))
    return failures


def test_state_is_consistent_after_sigkill(job):
    failures = retry_with_later_faults(job, partial(inject_signal_at_write, signal.SIGKILL), 1)
    assert {failure.status for failure in failures} == {-signal.SIGKILL}


def test_state_is_consistent_after_kill_during_write(job):
    failures = retry_with_later_faults(job, partial(inject_disk_full, fatal=True), 500)
    assert {failure.status for failure in failures} == {-signal.SIGXFSZ}


def test_sigint_is_reported_and_state_is_consistent(job, tmp_path):
    for failure in retry_with_later_faults(job, partial(inject_signal_at_write, signal.SIGINT), 1):
        assert (failure.status, "Stopped" in failure.output) == (130, True)
    assert list(tmp_path.rglob("*.part")) == []


def test_full_disk_is_reported_and_state_is_consistent(job, tmp_path):
    for failure in retry_with_later_faults(job, inject_disk_full, 500):
        assert (failure.status, "Free some space" in failure.output) == (1, True), failure.output
    assert list(tmp_path.rglob("*.part")) == []


@contextmanager
def make_read_only(directory):
    modes = {path: path.stat().st_mode for path in [directory, *directory.rglob("*")]}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    try:
        yield
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


def test_read_only_directory_is_reported_and_unmodified(job, tmp_path):
    before = job.get_state()
    with make_read_only(tmp_path):
        status, output = job.run(fault=drop_capabilities)
    assert (status, job.get_state()) == (1, before)
    assert "permissions" in output


def test_show_and_export_work_with_read_only_project_and_cache(
    spanish_workspace, chainkit_home, tmp_path
):
    submit_annotation(spanish_workspace, "ana", "hoja")
    with make_read_only(chainkit_home):
        assert "lámina" in run_forked_command("show", "hoja", fault=drop_capabilities).output
        assert (
            run_forked_command("export", "-o", tmp_path / "out.csv", fault=drop_capabilities).status
            == 0
        )


@pytest.mark.parametrize(
    "arguments",
    [
        "show hoja --project locked/project",
        "init locked/project",
        "validate locked/words.json",
        "import locked/words.json",
        "agree locked/a.json locked/b.json",
        "export -o locked/out.json",
        "export --format edges -o locked/out",
        "queue hand-in --as ana -o locked/work",
        "sworme build --corpus locked/text.jsonl --pos n",
    ],
)
def test_command_reports_inaccessible_directory(
    synthetic_workspace, tmp_path, monkeypatch, arguments
):
    submit_annotation(synthetic_workspace, "ana", "fly")
    monkeypatch.chdir(tmp_path)
    Path("locked").mkdir(0o000)
    status, output = run_forked_command(*arguments.split(), fault=drop_capabilities)
    Path("locked").chmod(0o700)
    assert (status, "locked" in output, "permissions" in output) == (1, True, True), output


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[:8192],
        lambda data: b"not a database" * 100,
        lambda data: data.replace(b"was anm", b"was ant"),
    ],
)
def test_build_recovers_from_corrupt_usage_cache(dataset_job, chainkit_home, corrupt):
    dataset_job.run()
    expected = dataset_job.get_state()
    for path in chainkit_home.glob("cache/usages/*.sqlite"):
        path.write_bytes(corrupt(path.read_bytes()))
    assert (dataset_job.run().status, dataset_job.get_state()) == (0, expected)


def test_fetch_replaces_corrupt_download(download_job):
    download_job.run()
    expected = download_job.get_state()
    next(get_download_directory().rglob("corpus.txt")).write_bytes(b"text")
    assert (download_job.run().status, download_job.get_state()) == (0, expected)


def test_show_rebuilds_deleted_cache(spanish_workspace, chainkit_home):
    submit_annotation(spanish_workspace, "ana", "hoja")
    expected = run_forked_command("show", "copa")
    shutil.rmtree(chainkit_home / "cache")
    assert run_forked_command("show", "copa") == expected
