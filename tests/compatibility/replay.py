"""Run a command in this process and capture what it prints and stores."""

import gzip
import io
import json
import re
import shlex
import sqlite3
import sys
import tarfile
import zipfile
from contextlib import closing, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import pytest

from chainkit.cli.main import main

SAMPLE_DIRECTORY = Path(__file__).parent.parent / "samples" / "workspace-0.2"
ANY_VALUE = "<any>"
"""In a recording, it replaces a value that depends on the clock, the host or the CPU."""
ABSOLUTE_TOLERANCE = 2e-3


def load_recording(name):
    return json.loads((SAMPLE_DIRECTORY / "expected" / f"{name}.json").read_bytes())


def extract_archive(name, directory):
    with tarfile.open(SAMPLE_DIRECTORY / f"{name}.tar.xz") as archive:
        archive.extractall(directory, filter="data")


def run_command(command):
    """Return the exit status, stdout and stderr, with the working directory removed from paths."""
    stdout, stderr = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with (
        patch.object(sys, "argv", ["chainkit", *shlex.split(command)]),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        pytest.raises(SystemExit) as exit_info,
    ):
        main()
    stdout.seek(0)
    output = stdout.read().replace(f"{Path.cwd()}/", "")
    return exit_info.value.code or 0, output, stderr.getvalue()


def capture_command(command):
    """Return the command's JSON output, the content of `output.json[l]` and the stored keys."""
    previous_times = _get_modification_times()
    status, stdout, stderr = run_command(f"{command} --json")
    assert stdout, stderr
    modified_paths = [
        path for path, time in _get_modification_times().items() if previous_times.get(path) != time
    ]
    return {
        "status": status,
        "stdout": json.loads(stdout),
        "output_files": [read_documents(path) for path in modified_paths if path.stem == "output"],
        "stored_keys": {
            re.sub("[0-9a-f]{16}", "*", path.as_posix()): sorted(set(_list_stored_keys(path)))
            for path in modified_paths
        },
    }


def read_documents(path):
    content = path.read_bytes()
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in content.splitlines() if line]
    return [json.loads(gzip.decompress(content) if path.suffix == ".chainkit" else content)]


def read_losses(run_directory):
    """Return [stage, step, loss] of each training step that the run has reported."""
    events = read_documents(run_directory / "events.jsonl")
    return [[e["stage"], e["step"], e["loss"]] for e in events if e["event"] == "stepped"]


def list_key_paths(value, prefix=""):
    """Yield the dotted path of every key in a JSON value. List indices are omitted."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{prefix}{key}"
            yield from list_key_paths(item, f"{prefix}{key}.")
    elif isinstance(value, list):
        for item in value:
            yield from list_key_paths(item, prefix)


def assert_matches(actual, expected, path):
    """Compare JSON values. `actual` may have additional keys, and floats may differ slightly."""
    if isinstance(expected, dict):
        for key, item in expected.items():
            assert key in actual, f"{path} lacks {key!r}"
            assert_matches(actual[key], item, f"{path}.{key}")
    elif path.endswith("stdout.files"):  # The order in which files are written is unspecified.
        assert sorted(actual) == sorted(expected), path
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, item in enumerate(expected):
            assert_matches(actual[index], item, f"{path}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, abs=ABSOLUTE_TOLERANCE), path
    elif expected != ANY_VALUE:
        assert actual == expected, path


def replay_steps(steps):
    """Run each recorded command in order, and compare it with its recording."""
    for step in steps:
        command = step["command"]
        actual = capture_command(command)
        assert actual["status"] == step["status"], command
        if "stdout_keys" in step:
            assert set(step["stdout_keys"]) <= set(list_key_paths(actual["stdout"])), command
        else:
            assert_matches(actual["stdout"], step["stdout"], f"{command}: stdout")
            assert_matches(actual["output_files"], step["output_files"], f"{command}: output")
        for path, keys in step["stored_keys"].items():
            assert path in actual["stored_keys"], f"{command} did not write {path}"
            assert not set(keys) - set(actual["stored_keys"][path]), f"{command}: {path}"


def _get_modification_times():
    paths = sorted(path for path in Path().rglob("*") if path.parts[0] != "home")
    return {path: path.stat().st_mtime_ns for path in paths if path.is_file()}


def _list_stored_keys(path):
    match path.suffix:
        case ".json" | ".jsonl" | ".chainkit":
            for document in read_documents(path):
                is_event = path.name == "events.jsonl"
                yield from list_key_paths(document, f"{document['event']}:" if is_event else "")
        case ".csv":
            yield from path.read_text("utf-8-sig").partition("\n")[0].split(",")
        case ".npz":
            with zipfile.ZipFile(path) as archive:
                yield from archive.namelist()
        case ".safetensors":
            yield from _list_tensor_keys(path)
        case ".sqlite":
            yield from _list_record_keys(path)


def _list_tensor_keys(path):
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    for name, value in header.pop("__metadata__", {}).items():
        yield f"metadata:{name}"
        with suppress(ValueError):
            yield from list_key_paths(json.loads(value), f"metadata:{name}.")
    yield from (f"{name} {tensor['shape']}" for name, tensor in header.items())


def _list_record_keys(path):
    with closing(sqlite3.connect(path)) as database:
        for table in ("submission", "batch", "assignment"):
            for (record,) in database.execute(f"SELECT record FROM {table}"):
                yield from list_key_paths(json.loads(record), f"{table}:")
