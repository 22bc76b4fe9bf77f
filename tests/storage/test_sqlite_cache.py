import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from chainkit.errors import ChainkitError
from chainkit.progress import ignore_progress
from chainkit.storage.sqlite_cache import CachedDatabase

# Prints "Building" or "Waiting". The build blocks until it reads a line from stdin.
BUILDER_SCRIPT = """
import sys
from pathlib import Path
from chainkit.storage.sqlite_cache import CachedDatabase

def populate(db, progress):
    db.execute("CREATE TABLE t AS SELECT ? AS n", [sys.argv[2]])
    progress("Building")
    input()

print_status = lambda task, *_: print(task.split()[0], flush=True)
database = CachedDatabase(Path(sys.argv[1]), populate, print_status)
print(*database.fetch_rows("SELECT n FROM t", row_factory=str))
"""
SELECT_ALL = "SELECT n FROM t"


def populate_table(db, progress):
    db.execute("CREATE TABLE t (n)")
    db.executemany("INSERT INTO t VALUES (?)", ([b"[%d]" % n] for n in range(5000)))


def start_builder(path, name):
    command = [sys.executable, "-c", BUILDER_SCRIPT, path, name]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_cached_database_waits_for_concurrent_build_and_reuses_it(tmp_path):
    first = start_builder(tmp_path / "x", "first")
    assert first.stdout.readline() == "Building\n"
    second = start_builder(tmp_path / "x", "second")
    assert second.stdout.readline() == "Waiting\n"
    assert first.communicate("\n")[0] == second.communicate()[0] == "first\n"


def test_cached_database_removes_temporary_file_of_killed_build(tmp_path):
    killed = start_builder(tmp_path / "x", "killed")
    killed.stdout.readline()
    killed.kill()
    killed.communicate()
    assert list(tmp_path.glob("*.part")) and not (tmp_path / "x").exists()
    assert (
        len(CachedDatabase(tmp_path / "x", populate_table, ignore_progress).fetch_rows(SELECT_ALL))
        == 5000
    )
    assert not list(tmp_path.glob("*.part"))


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda data: b"",
        lambda data: b"not a database" * 100,
        lambda data: data[: len(data) // 2],
        lambda data: data[:20_000] + bytes(9000) + data[29_000:],
        lambda data: data.replace(b"[4000]", b"[4001]"),
    ],
)
def test_fetch_rows_rebuilds_corrupt_file(tmp_path, corrupt):
    path = tmp_path / "odd name?#%20"
    expected_rows = CachedDatabase(path, populate_table, ignore_progress).fetch_rows(
        SELECT_ALL, row_factory=msgspec.json.decode
    )
    path.write_bytes(corrupt(path.read_bytes()))
    assert (
        CachedDatabase(path, populate_table, ignore_progress).fetch_rows(
            SELECT_ALL, row_factory=msgspec.json.decode
        )
        == expected_rows
    )


def test_verify_checksum_detects_corruption_with_unchanged_mtime(tmp_path):
    path = tmp_path / "x"
    CachedDatabase(path, populate_table, ignore_progress).fetch_rows(SELECT_ALL)
    mtime = path.stat().st_mtime
    path.write_bytes(path.read_bytes().replace(b"[4000]", b"[4001]"))
    os.utime(path, (mtime, mtime))
    CachedDatabase(path, populate_table, ignore_progress).verify_checksum(ignore_progress)
    assert b"[4000]" in path.read_bytes()


def test_fetch_rows_does_not_rebuild_copied_cache(tmp_path):
    rows = CachedDatabase(tmp_path / "x", populate_table, ignore_progress).fetch_rows(SELECT_ALL)
    (tmp_path / "copy").write_bytes((tmp_path / "x").read_bytes())
    assert CachedDatabase(tmp_path / "copy", None, ignore_progress).fetch_rows(SELECT_ALL) == rows


def test_fetch_rows_is_thread_safe(tmp_path):
    database = CachedDatabase(tmp_path / "x", populate_table, ignore_progress)
    with ThreadPoolExecutor(4) as pool:
        assert {len(rows) for rows in pool.map(database.fetch_rows, [SELECT_ALL] * 8)} == {5000}


def test_fetch_rows_reports_unwritable_cache(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ChainkitError, match="CHAINKIT_HOME"):
        CachedDatabase(tmp_path / "file" / "x", populate_table, ignore_progress).fetch_rows(
            SELECT_ALL
        )
