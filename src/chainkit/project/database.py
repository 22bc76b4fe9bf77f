"""The project database: one SQLite file in the project directory, created on the first write."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from chainkit.errors import ChainkitError, describe_os_error
from chainkit.storage.paths import is_existing_path
from chainkit.storage.versioning import check_format_version

DATABASE_FILE_NAME = "project.sqlite"
INITIAL_FORMAT_VERSION = 1
WITHDRAWALS_FORMAT_VERSION = 2
FORMAT_VERSION = WITHDRAWALS_FORMAT_VERSION
"""The newest readable format. A project uses the oldest format that can represent its data."""
APPLICATION_ID = int.from_bytes(b"chkt")
LOCK_TIMEOUT_SECONDS = 30

_CORRUPT_MESSAGE = (
    "The file is damaged or is not a chainkit project. It was not modified. Restore a backup."
)
_READ_ONLY_MESSAGE = (
    "The directory or its database is not writable. Fix its permissions, or use --project."
)
_ERROR_MESSAGES = {
    sqlite3.SQLITE_FULL: "The disk is full. Free some space and try again; earlier work is safe.",
    sqlite3.SQLITE_IOERR: "The disk is full or failing. Free some space; earlier work is safe.",
    sqlite3.SQLITE_BUSY: "Another process has locked the project. Try again when it finishes.",
    sqlite3.SQLITE_READONLY: _READ_ONLY_MESSAGE,
    sqlite3.SQLITE_CANTOPEN: _READ_ONLY_MESSAGE + " A full disk can cause this too.",
    sqlite3.SQLITE_ERROR: _CORRUPT_MESSAGE,  # e.g. a missing column
    sqlite3.SQLITE_CORRUPT: _CORRUPT_MESSAGE,
    sqlite3.SQLITE_NOTADB: _CORRUPT_MESSAGE,
}


class Project:
    """A project directory and its database, with one connection per thread.

    SQLite's default rollback journal is intentional: a write-ahead log does not work on network
    file systems, and stores data outside the one file that users copy.
    """

    def __init__(self, directory: Path) -> None:
        """Refer to the project at `directory`, which may also be the path of its database file."""
        directory = directory.expanduser().resolve()
        self.directory = directory.parent if directory.name == DATABASE_FILE_NAME else directory
        self.database_path = self.directory / DATABASE_FILE_NAME
        self._local = threading.local()

    @property
    def exists(self) -> bool:
        """Whether the database file exists."""
        with self._translate_errors("read"):
            return is_existing_path(self.database_path)

    def fetch_rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """Run the query `sql` with `parameters`. Return no rows if the project does not exist
        yet."""
        with self._translate_errors("read"):
            if not self.exists:
                return []
            db = self._get_connection()
            return db.execute(sql, parameters).fetchall() if self._read_format_version(db) else []

    @contextmanager
    def begin_transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection in a write transaction that commits when the block exits.

        Creates the project if necessary. A nested block joins the outer transaction.
        """
        with self._translate_errors("save to"):
            self.directory.mkdir(parents=True, exist_ok=True)
            db = self._get_connection()
            if db.in_transaction:
                yield db
                return
            db.execute("BEGIN IMMEDIATE")
            with db:
                if not self._read_format_version(db):
                    _create_schema(db)
                yield db

    def require_format(self, version: int) -> None:
        """Raise the stored format to at least `version`, so older releases cannot misread it."""
        with self.begin_transaction() as db:
            db.execute(f"PRAGMA user_version = {max(version, self._read_format_version(db))}")

    def fetch_records[T](
        self, record_type: type[T], sql: str, parameters: Sequence[Any] = ()
    ) -> list[T]:
        """Run the single-column query `sql`, and decode each JSON value as `record_type`."""
        return self.decode_records(
            record_type, (record for (record,) in self.fetch_rows(sql, parameters))
        )

    def decode_records[T](self, record_type: type[T], records: Iterable[bytes]) -> list[T]:
        """Decode JSON `records` as `record_type`. Raise ChainkitError if one is corrupt."""
        try:
            return list(map(msgspec.json.Decoder(record_type).decode, records))
        except (msgspec.DecodeError, UnicodeError, TypeError) as error:
            raise ChainkitError(
                f"Cannot read the project {self.directory}", _CORRUPT_MESSAGE
            ) from error

    def get_property(self, name: str) -> bytes | None:
        """Return the value of the property `name`, or None if it is not set."""
        rows = self.fetch_rows("SELECT value FROM property WHERE name = ?", [name])
        return rows[0][0] if rows else None

    def set_property(self, name: str, value: bytes) -> None:
        """Set the property `name` to `value`."""
        with self.begin_transaction() as db:
            db.execute("INSERT OR REPLACE INTO property VALUES (?, ?)", (name, value))

    def _get_connection(self) -> sqlite3.Connection:
        db: sqlite3.Connection | None = getattr(self._local, "db", None)
        if db is None:
            db = sqlite3.connect(
                self.database_path, timeout=LOCK_TIMEOUT_SECONDS, isolation_level=None
            )
            db.execute("PRAGMA foreign_keys = ON")
            self._local.db = db
        return db

    def _read_format_version(self, db: sqlite3.Connection) -> int:
        """Return the format version, or 0 for an empty file. Raise if it is unsupported."""
        version, application_id, table_count = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_user_version, pragma_application_id"
        ).fetchone()
        if table_count and application_id != APPLICATION_ID:
            raise ChainkitError(f"Cannot open {self.database_path}", _CORRUPT_MESSAGE)
        check_format_version(self.database_path, version, FORMAT_VERSION)
        return int(version)

    @contextmanager
    def _translate_errors(self, operation: str) -> Iterator[None]:
        """Convert SQLite and OS errors to a ChainkitError whose title names `operation`."""
        title = f"Cannot {operation} the project {self.directory}"
        try:
            yield
        except sqlite3.ProgrammingError:
            raise
        except sqlite3.DatabaseError as error:
            message = _ERROR_MESSAGES.get(
                getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
            )
            if message is None:
                raise
            raise ChainkitError(title, message) from error
        except UnicodeDecodeError as error:  # SQLite's error message contains the corrupt bytes
            raise ChainkitError(title, _CORRUPT_MESSAGE) from error
        except FileExistsError as error:
            raise ChainkitError(
                title, "The path is a file, but a project is a directory."
            ) from error
        except OSError as error:
            raise ChainkitError(title, describe_os_error(error)) from error


def _create_schema(db: sqlite3.Connection) -> None:
    # Execute each statement separately, since executescript would commit the open transaction.
    for statement in Path(__file__).with_name("schema.sql").read_text("utf-8").split(";\n"):
        db.execute(statement)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {INITIAL_FORMAT_VERSION}")
