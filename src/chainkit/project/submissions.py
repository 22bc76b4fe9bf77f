"""The append-only log of submitted annotations. A word's latest submission is current."""

import hashlib
import time
from collections.abc import Iterable
from operator import attrgetter
from typing import Any

import msgspec
from msgspec.structs import replace

from chainkit.chains.model import Word
from chainkit.chains.source import Metadata
from chainkit.project.database import Project
from chainkit.text import normalize_form

FIRST_PASS = 1
REPEAT = 2
SCREENING = 3
"""A separate round, which keeps screening answers out of the project's data."""


class Submission(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """One version of one source's annotation of a word."""

    source: str
    """The annotator's name, or `adjudicated`."""
    readings: tuple[Word, ...]
    """One or several equally valid readings, with the senses as displayed to the annotator."""
    created_at: int = msgspec.field(name="made_at")
    """Microseconds since the Unix epoch. Always later than the submission that it replaces."""
    round: int = FIRST_PASS
    replaces: str | None = None
    """The uid of the version that this one revises."""
    imported: bool = False
    note: str = ""
    viewed_sources: tuple[str, ...] = msgspec.field(default=(), name="seen")
    """The sources whose reading of this word the annotator had viewed."""
    suggestion: str | None = None
    """The source whose forest the annotator started from."""
    adjudicator: str | None = msgspec.field(default=None, name="settled_by")
    """For a decision, the name of the person who made it."""
    considered_digests: tuple[str, ...] = msgspec.field(default=(), name="considered")
    """For a decision, the digest of each reading that the word had at the time."""
    withdrawn: bool = False
    """Whether this retracts the version that it replaces, removing the word from the source."""

    @property
    def word(self) -> Word:
        """The first reading."""
        return self.readings[0]

    @property
    def uid(self) -> str:
        """A content hash that identifies the submission in every project it is merged into."""
        return compute_digest(self)


_NO_DIGEST = ""
"""The value of the `digest` column for a withdrawal."""
_ENCODER = msgspec.json.Encoder()
# The uid breaks ties, so that merging in any order gives the same newest version.
_IS_LATEST_SQL = """id = (
    SELECT id FROM submission AS other
    WHERE (other.source, other.round, other.form) = (s.source, s.round, s.form)
    ORDER BY made_at DESC, uid DESC LIMIT 1)"""


def compute_digest(value: Any) -> str:
    """Return the 128-bit BLAKE2b hex digest of the JSON encoding of `value`."""
    return hashlib.blake2b(_ENCODER.encode(value), digest_size=16).hexdigest()


def normalize_word(word: Word) -> Word:
    """Normalize what a spreadsheet can change in `word`: row order and decimal precision."""
    by_id = attrgetter("id")
    senses = (replace(s, features=tuple(sorted(s.features, key=by_id))) for s in word.senses)
    seconds = round(float(word.seconds or 0), 2)
    return replace(word, seconds=seconds, senses=tuple(sorted(senses, key=by_id)))


def compute_content_digest(readings: Iterable[Word]) -> str:
    """Hash the normalized `readings`, independently of their order."""
    return compute_digest(sorted(compute_digest(normalize_word(word)) for word in readings))


def get_timestamp() -> int:
    """Return the current time in microseconds since the Unix epoch."""
    return time.time_ns() // 1000


def submit_readings(
    project: Project,
    source: str,
    readings: tuple[Word, ...],
    round: int = FIRST_PASS,
    **fields: Any,
) -> Submission:
    """Store `readings` as the next version of their word for `source` and `round`.

    `fields` are additional Submission fields.
    """
    with project.begin_transaction():
        submission = create_next_version(project, source, readings, round, **fields)
        append_submissions(project, [submission])
    return submission


def create_next_version(
    project: Project,
    source: str,
    readings: tuple[Word, ...],
    round: int = FIRST_PASS,
    **fields: Any,
) -> Submission:
    """Build, without storing, a submission that replaces the latest version of its word.

    The arguments are as in `submit_readings`. The timestamp is later than the replaced version's
    even if the clock has gone back.
    """
    rows = project.fetch_rows(
        "SELECT uid, made_at FROM submission WHERE source = ? AND round = ? AND form = ?"
        " ORDER BY made_at DESC, uid DESC LIMIT 1",
        (source, round, readings[0].form),
    )
    uid, created_at = rows[0] if rows else (None, 0)
    fields.setdefault("replaces", uid)
    return Submission(
        source=source,
        readings=readings,
        round=round,
        created_at=max(get_timestamp(), created_at + 1),
        **fields,
    )


def append_submissions(
    project: Project, submissions: Iterable[Submission], credit: Metadata | None = None
) -> int:
    """Atomically insert the `submissions` that `project` lacks, and return their count.

    `credit` is the metadata of the file that they came from.
    """
    with project.begin_transaction() as db:
        credit_id = None
        if credit is not None:
            metadata = _ENCODER.encode(credit)
            db.execute("INSERT OR IGNORE INTO credit (metadata) VALUES (?)", [metadata])
            (credit_id,) = db.execute(
                "SELECT id FROM credit WHERE metadata = ?", [metadata]
            ).fetchone()
        rows = (_build_row(submission, credit_id) for submission in submissions)
        sql = "INSERT OR IGNORE INTO submission VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        return db.executemany(sql, rows).rowcount


def load_history(
    project: Project, source: str | None = None, form: str | None = None, round: int | None = None
) -> list[Submission]:
    """Return all versions that match `source`, `form` and `round`, oldest first.

    A filter that is None matches every value.
    """
    where, parameters = _build_where_clause(source, form, round)
    sql = f"SELECT record FROM submission WHERE {where} ORDER BY made_at, uid"
    return project.fetch_records(Submission, sql, parameters)


def load_latest(
    project: Project,
    source: str | None = None,
    form: str | None = None,
    round: int | None = FIRST_PASS,
) -> list[Submission]:
    """Return the current version of each matching word, in insertion order.

    The filters are as in `load_history`. Withdrawn words are omitted.
    """
    return project.fetch_records(Submission, *_build_latest_query("record", source, form, round))


def list_forms(project: Project, source: str | None = None, round: int = FIRST_PASS) -> list[str]:
    """Return the distinct word forms with a current version for `source` and `round`."""
    rows = project.fetch_rows(*_build_latest_query("form", source, None, round))
    return list(dict.fromkeys(form for (form,) in rows))


def load_credits(
    project: Project, source: str | None, round: int = FIRST_PASS, form: str | None = None
) -> list[Metadata | None]:
    """Return the metadata of each file that the words of `source` came from; None means no file."""
    credit_id_rows = dict.fromkeys(
        project.fetch_rows(*_build_latest_query("credit", source, form, round))
    )
    sql = "SELECT metadata FROM credit WHERE id = ?"
    return [
        next(iter(project.fetch_records(dict[str, Any], sql, row)), None) for row in credit_id_rows
    ]


def get_credit(project: Project, submission: Submission) -> Metadata | None:
    """Return the metadata of the file that the stored `submission` came from, if any."""
    sql = "SELECT metadata FROM credit JOIN submission ON credit = credit.id WHERE uid = ?"
    return next(iter(project.fetch_records(dict[str, Any], sql, [submission.uid])), None)


def _build_row(submission: Submission, credit_id: int | None) -> tuple[Any, ...]:
    indexed_columns = (
        submission.uid,
        submission.source,
        submission.word.form,
        normalize_form(submission.word.form),
        submission.round,
        submission.created_at,
    )
    content_digest = (
        _NO_DIGEST if submission.withdrawn else compute_content_digest(submission.readings)
    )
    return *indexed_columns, content_digest, credit_id, _ENCODER.encode(submission)


def _build_latest_query(
    column: str, source: str | None, form: str | None, round: int | None
) -> tuple[str, list[Any]]:
    """Return the SQL and parameters that select `column` of the current versions."""
    where, parameters = _build_where_clause(source, form, round)
    is_current = f"{_IS_LATEST_SQL} AND digest != '{_NO_DIGEST}'"
    return (
        f"SELECT {column} FROM submission AS s WHERE {where} AND {is_current} ORDER BY id",
        parameters,
    )


def _build_where_clause(
    source: str | None, form: str | None, round: int | None
) -> tuple[str, list[Any]]:
    # The unary + makes SQLite use the word index instead of scanning the whole source.
    filters = {
        "source" if form is None else "+source": source,
        "folded_form": None if form is None else normalize_form(form),
        "round": round,
    }
    filters = {column: value for column, value in filters.items() if value is not None}
    return " AND ".join(f"{column} = ?" for column in filters) or "1", list(filters.values())
