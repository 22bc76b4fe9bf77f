"""Opening and writing SQLite caches, of three kinds:

- `CachedDatabase` is built in one step, and rebuilt if it is missing or damaged.
- `open_resumable_cache` is built over many transactions, and resumes after an interruption.
- `open_appendable_cache` is never complete: any process may add rows.
"""

__lazy_modules__ = ["chainkit.storage.files", "filelock"]

import os
import sqlite3
import struct
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock, Timeout
from msgspec import DecodeError

from chainkit.errors import ChainkitError
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.storage.files import remove_temporary_files, replace_file_atomically

_TRAILER = struct.Struct("<qI")
_LOCK_TIMEOUT_SECONDS = 60
_CORRUPTION_ERRORS = (sqlite3.DatabaseError, DecodeError, UnicodeError)


def _return_row(*row: Any) -> Any:
    return row


class CachedDatabase:
    """A thread-safe, read-only SQLite cache that is built on first use and rebuilt if corrupt.

    The file is only replaced, never modified, so reads take no file lock.

    Args:
        path: The cache file. Put a version in its name, and increment it whenever the output of
            `populate` changes.
        populate: Writes the content into an empty database.
        progress: Receives the progress of a build during the first query.
    """

    def __init__(
        self,
        path: Path,
        populate: Callable[[sqlite3.Connection, ProgressCallback], None],
        progress: ProgressCallback,
    ) -> None:
        self.path = path.absolute()
        self._populate = populate
        self._progress = progress
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None

    def fetch_rows(
        self,
        sql: str,
        parameters: Sequence[Any] = (),
        row_factory: Callable[..., Any] = _return_row,
    ) -> list[Any]:
        """Execute `sql` with `parameters`, and return `row_factory(*row)` for each row.

        Decode records in `row_factory`, so that a decoding error also causes a rebuild.
        """
        with self._lock:
            # Only the first query reports progress: later, the TUI may control the terminal.
            progress, self._progress = self._progress, ignore_progress
            try:
                return self._execute_query(sql, parameters, row_factory)
            except _CORRUPTION_ERRORS:
                self._rebuild_file(progress)
                return self._execute_query(sql, parameters, row_factory)

    def verify_checksum(self, progress: ProgressCallback) -> None:
        """Verify the file's checksum. If it is wrong, rebuild the file and report to `progress`."""
        with self._lock:
            if not has_valid_checksum(self.path, trust_mtime=False):
                self._rebuild_file(progress)

    def _execute_query(
        self, sql: str, parameters: Sequence[Any], row_factory: Callable[..., Any]
    ) -> list[Any]:
        if self._db is None:
            if not has_valid_checksum(self.path):
                raise sqlite3.DatabaseError(f"{self.path} is missing or damaged")
            self._db = open_immutable_database(self.path)
        return [row_factory(*row) for row in self._db.execute(sql, parameters)]

    def _rebuild_file(self, progress: ProgressCallback) -> None:
        if self._db is not None:
            self._db.close()
            self._db = None
        with lock_for_build(self.path, progress):
            # Another process may have built it in the meantime.
            if not has_valid_checksum(self.path, trust_mtime=False):
                self._build_file(progress)

    def _build_file(self, progress: ProgressCallback) -> None:
        self.path.unlink(missing_ok=True)  # a failed build must not leave the old file
        remove_temporary_files(self.path, min_age_seconds=0)  # the lock excludes other builders
        with replace_file_atomically(self.path) as temporary_path:
            with create_database(temporary_path) as db:
                self._populate(db, progress)
            append_checksum(temporary_path)


@contextmanager
def create_database(path: Path) -> Iterator[sqlite3.Connection]:
    """Open the temporary file `path` for one bulk write, with no journal, and commit on exit."""
    with closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        yield db
        db.commit()


@contextmanager
def open_resumable_cache(
    path: Path,
    populate: Callable[[sqlite3.Connection], object],
    validate: Callable[[sqlite3.Connection], object],
    progress: ProgressCallback,
) -> Iterator[sqlite3.Connection]:
    """Open the cache `path` under an exclusive lock, after completing it if necessary.

    Args:
        path: The cache file.
        populate: Continues from the last committed transaction, or from an empty database.
        validate: Reads an incomplete database. If it raises a database or decoding error, the
            file is deleted before `populate` is called.
        progress: Is notified while another process has the lock.
    """
    with lock_for_build(path, progress):
        if not has_valid_checksum(path):
            if not _is_resumable(path, validate):
                path.unlink(missing_ok=True)
            with closing(sqlite3.connect(path)) as db:
                populate(db)
            append_checksum(path)
        with closing(sqlite3.connect(path)) as db:
            yield db


def _is_resumable(path: Path, validate: Callable[[sqlite3.Connection], object]) -> bool:
    """Whether a file without a valid checksum is incomplete rather than damaged."""
    try:
        with closing(sqlite3.connect(path)) as db:
            has_trailer = path.stat().st_size % db.execute("PRAGMA page_size").fetchone()[0]
            if has_trailer or db.execute("PRAGMA quick_check").fetchall() != [("ok",)]:
                return False
            validate(db)
    except _CORRUPTION_ERRORS:
        return False
    return True


@contextmanager
def open_appendable_cache(path: Path, schema: str) -> Iterator[sqlite3.Connection]:
    """Open the cache `path`, which other processes may write to at the same time.

    `schema` is one `CREATE TABLE IF NOT EXISTS` statement.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=_LOCK_TIMEOUT_SECONDS)) as db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute(schema)
            yield db
    except (sqlite3.DatabaseError, PermissionError) as error:
        raise ChainkitError(
            f"Cannot use the cache {path}",
            f"{str(error).capitalize()}. If it is damaged, delete it. Otherwise free some "
            "space, or set CHAINKIT_HOME to a writable directory.",
        ) from error


def open_immutable_database(path: Path) -> sqlite3.Connection:
    """Open the SQLite file `path`, which must never change, read-only and for use by any thread."""
    # Not Path.as_uri(): it makes the server of a UNC path an authority, which SQLite rejects.
    uri = f"file:{quote(os.fsencode(path), safe='')}?mode=ro&immutable=1"
    return sqlite3.connect(uri, uri=True, check_same_thread=False)


@contextmanager
def lock_for_build(path: Path, progress: ProgressCallback) -> Iterator[None]:
    """Hold an exclusive lock on the cache file `path`, and convert write errors to `ChainkitError`.

    `progress` is notified if another process has the lock.
    """
    lock = FileLock(f"{path}.lock")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            acquired_lock = lock.acquire(blocking=False)
        except Timeout:
            progress(f"Waiting for another process to build {path.name}", 0, None)
            acquired_lock = lock.acquire()
        with acquired_lock:
            yield
    except (OSError, sqlite3.OperationalError) as error:
        raise ChainkitError(
            f"Cannot write to the cache {path.parent}",
            f"{getattr(error, 'strerror', None) or str(error).capitalize()}. Free some space, "
            "fix its permissions, or set CHAINKIT_HOME to another directory.",
        ) from error


def append_checksum(path: Path) -> None:
    """Append a trailer with the modification time and CRC-32 to the SQLite file `path`.

    SQLite does not detect all corruption, but it ignores data after its last page. While the
    modification time equals the stored one, the file has not been written to.
    """
    mtime = int(time.time()) - 10  # backdated, so that an immediate write changes it
    checksum = _compute_checksum(path, path.stat().st_size)
    with path.open("ab") as file:
        file.write(_TRAILER.pack(mtime, checksum))
    os.utime(path, (mtime, mtime))


def has_valid_checksum(path: Path, trust_mtime: bool = True) -> bool:
    """Return whether `path` matches the trailer that `append_checksum` wrote.

    With `trust_mtime`, an unchanged modification time is accepted without computing the checksum.
    """
    try:
        with path.open("rb") as file:
            size = file.seek(-_TRAILER.size, os.SEEK_END)
            mtime, checksum = _TRAILER.unpack(file.read())
        if trust_mtime and path.stat().st_mtime == mtime:
            return True
        if not size or _compute_checksum(path, size) != checksum:
            return False
    except OSError:
        return False
    with suppress(OSError, OverflowError):  # restore the mtime of a copy, for the next check
        os.utime(path, (mtime, mtime))
    return True


def _compute_checksum(path: Path, size: int) -> int:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(min(1 << 20, size - file.tell())):
            checksum = zlib.crc32(chunk, checksum)
    return checksum
