import os
import time

import pytest

from chainkit.errors import ChainkitError
from chainkit.project.outputs import write_output_directory
from chainkit.storage.files import STALE_FILE_SECONDS, write_bytes
from tests.fault_injection import drop_capabilities, needs_linux, run_forked


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_write_output_directory_replaces_no_file_if_fsync_fails(tmp_path, monkeypatch):
    files = {"edges": b"common header 1", "virtuals": b"common header 22"}
    output_directory = tmp_path / "out"
    output_directory.mkdir()
    write_output_directory(output_directory, dict.fromkeys(files, b"common header"))

    def fail_fsync(descriptor):
        if os.fstat(descriptor).st_size == len(files["virtuals"]):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail_fsync)
    with pytest.raises(ChainkitError, match="Free some space"):
        write_output_directory(output_directory, files)
    assert [path.read_bytes() for path in output_directory.iterdir()] == [b"common header"] * 2


def test_write_bytes_removes_only_stale_temporary_files(tmp_path):
    stale_file, stale_directory, recent_file, unrelated_file = (
        tmp_path / f".{name}.part" for name in ("a[1].0001", "a[1].0002", "a[1].0003", "a[1].mine")
    )
    (stale_directory / "inside").mkdir(parents=True)
    for path in (stale_file, recent_file, unrelated_file):
        path.touch()
    stale_mtime = time.time() - STALE_FILE_SECONDS - 1
    for path in (stale_file, stale_directory, unrelated_file):
        os.utime(path, (stale_mtime, stale_mtime))
    write_bytes(tmp_path / "a[1]", b"")
    assert list_names(tmp_path) == [recent_file.name, unrelated_file.name, "a[1]"]


def test_write_bytes_accepts_maximum_length_name(tmp_path):
    write_bytes(path := tmp_path / ("é" * 127), b"x")
    assert path.read_bytes() == b"x"


@needs_linux
def test_write_bytes_rejects_read_only_file(tmp_path):
    (path := tmp_path / "final.json").write_bytes(b"old")
    path.chmod(0o444)

    def write_file():
        with pytest.raises(ChainkitError, match="read-only"):
            write_bytes(path, b"new")

    assert (run_forked(write_file, drop_capabilities).status, path.read_bytes()) == (0, b"old")
