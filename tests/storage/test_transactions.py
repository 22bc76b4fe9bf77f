"""Send a real SIGKILL or SIGINT before each system call of a multi-file replacement."""

import errno
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from chainkit.project.outputs import DATASET_FILES
from chainkit.storage.transactions import replace_files
from tests import synthetic_wordnet
from tests.fault_injection import needs_linux, run_forked, run_forked_command
from tests.project_factories import submit_annotation

pytestmark = needs_linux

OLD_FILES = {"a": b"old a", "b": b"old b", "nested/obsolete": b"old c", "notes": b"user's"}
NEW_FILES = {"a": b"new a", "b": b"new b", "added": b"new d", "notes": b"user's"}
MUTATING_EVENTS = {"os.rename", "os.symlink", "os.link", "os.remove", "os.rmdir", "os.mkdir"}


def make_signal_injector(signal_number, step, directory):
    """Return a hook installer that raises `signal_number` before the mutation numbered `step`.

    Changes to directory entries are counted from the first one under `directory`.
    """

    def install_hook():
        steps, has_started = count(), False

        def count_mutation(event, arguments):
            nonlocal has_started
            if event in MUTATING_EVENTS:
                has_started |= str(directory) in str(arguments)
                if has_started and next(steps) == step:
                    signal.raise_signal(signal_number)

        sys.addaudithook(count_mutation)

    return install_hook


def read_visible_files(directory):
    names = (path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    return {
        str(name): (directory / name).read_bytes()
        for name in names
        if not any(part.startswith(".") for part in name.parts)
    }


def create_old_files(directory):
    shutil.rmtree(directory, ignore_errors=True)
    (directory / "nested").mkdir(parents=True)
    for name, content in OLD_FILES.items():
        (directory / name).write_bytes(content)


def replace_with_new_files(directory):
    with replace_files(directory, lambda _: None, [directory / "nested/obsolete"]) as staging:
        for name in ("a", "b", "added"):
            (staging / name).write_bytes(NEW_FILES[name])


def collect_interrupted_states(directory, signal_number):
    """Yield the visible files after a signal at each step, always starting from `OLD_FILES`."""

    def run_replacement():
        try:
            replace_with_new_files(directory)
        except KeyboardInterrupt:
            sys.exit(130)

    for step in count():
        create_old_files(directory)
        if not run_forked(
            run_replacement, make_signal_injector(signal_number, step, directory)
        ).status:
            return
        yield read_visible_files(directory)


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_replace_files_is_atomic_under_signal_at_any_step(tmp_path, signal_number):
    directory, states = tmp_path / "out", []
    for state in collect_interrupted_states(directory, signal_number):
        assert state in (OLD_FILES, NEW_FILES)
        states.append(state)
        if signal_number == signal.SIGKILL:
            replace_with_new_files(directory)
            assert read_visible_files(directory) == NEW_FILES
        assert not any(path.is_symlink() for path in directory.glob("[!.]*"))
        assert not list(directory.glob(".chainkit-transaction-*"))
    assert OLD_FILES in states and NEW_FILES in states


def test_replace_files_without_symlinks_never_mixes_versions_and_recovers(tmp_path, monkeypatch):
    def refuse_link(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(Path, "symlink_to", refuse_link)
    directory = tmp_path / "out"
    for state in collect_interrupted_states(directory, signal.SIGKILL):
        assert state.items() <= OLD_FILES.items() or state.items() <= NEW_FILES.items()
        with replace_files(directory, lambda _: None):
            pass
        assert read_visible_files(directory) in (OLD_FILES, NEW_FILES)
    assert read_visible_files(directory) == NEW_FILES


def test_replace_files_serializes_concurrent_calls(tmp_path):
    def write_version(version):
        with replace_files(tmp_path, lambda _: None) as staging:
            for name in "abc":
                (staging / name).write_text(str(version))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write_version, range(20)))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b", "c"]
    assert len({path.read_text() for path in tmp_path.iterdir()}) == 1


def assert_atomic_under_kill(directory, run_command, read_state):
    backup = shutil.copytree(directory, directory.with_name(".backup"))
    old_state, states = read_state(), []
    for step in count():
        outcome = run_command(fault=make_signal_injector(signal.SIGKILL, step, directory))
        if outcome.status != -signal.SIGKILL:
            break
        states.append(read_state())
        shutil.rmtree(directory)
        shutil.copytree(backup, directory)
    assert outcome.status == 0, outcome.output
    new_state = read_state()
    assert new_state != old_state and old_state in states
    assert all(state in (old_state, new_state) for state in states)


@pytest.mark.parametrize("format", ["edges", "simple", "lmf"])
def test_export_is_atomic_under_sigkill(spanish_workspace, tmp_path, format):
    directory = tmp_path / "out"
    output_path = directory / "es.xml" if format == "lmf" else directory
    run_export = partial(run_forked_command, "export", "--format", format, "-o", output_path)
    submit_annotation(spanish_workspace, "ana", "hoja")
    assert run_export().status == 0
    submit_annotation(spanish_workspace, "ana", "banco")
    assert_atomic_under_kill(directory, run_export, partial(read_visible_files, directory))


def test_sworme_build_replace_is_atomic_under_sigkill(synthetic_workspace, tmp_path):
    directory = synthetic_wordnet.build_synthetic_dataset(
        synthetic_workspace,
        synthetic_wordnet.make_alternating_sentences(synthetic_wordnet.WORDS[:6]),
    ).directory
    assert run_forked_command("sworme", "split", "--alpha", "0.5").status == 0
    (directory / "notes.txt").write_text("user's")
    synthetic_wordnet.write_jsonl(
        corpus := tmp_path / "more.jsonl",
        synthetic_wordnet.make_alternating_sentences(synthetic_wordnet.WORDS),
    )
    options = "--corpus", corpus, "--pos", "n", "--name", directory.name, "--replace"

    def read_state():
        files = read_visible_files(directory)
        return files | {"dataset.json": files["dataset.json"].partition(b'"created"')[0]}

    assert_atomic_under_kill(
        directory, partial(run_forked_command, "sworme", "build", *options), read_state
    )
    assert {path.name for path in directory.iterdir()} == {*DATASET_FILES, "notes.txt"}
