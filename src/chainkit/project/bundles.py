"""Bundles for offline annotation: a hand-out for an annotator, and the hand-in they return.

A bundle is gzipped JSON. The gzip checksum detects truncation in transit, and compression hides the
repeated words from an annotator who opens a hand-out in a text editor.
"""

import gzip
import io
import os
from pathlib import Path

import msgspec

from chainkit.chains.model import Word
from chainkit.errors import ChainkitError, make_read_error
from chainkit.formats.release import find_limit_violation
from chainkit.lexicon.custom import Inventory, check_limits
from chainkit.project import inventory, queues, submissions
from chainkit.project.database import Project
from chainkit.project.inventory import LexiconMetadata
from chainkit.project.outputs import write_output
from chainkit.project.queues import Assignment
from chainkit.project.submissions import FIRST_PASS, REPEAT, SCREENING, Submission
from chainkit.storage.archives import GZIP_ERRORS, GZIP_MAGIC, open_gzip
from chainkit.storage.files import MAX_FILE_BYTES, read_bytes, read_header
from chainkit.storage.input_tracking import track_inputs
from chainkit.storage.versioning import check_format_version

BUNDLE_SUFFIX = ".chainkit"
FORMAT_VERSION = 1
PROJECT_ID_PROPERTY = "id"
"""The name of the property that links annotators' copies to their original project."""

_MAX_TIMESTAMP = 10**17


class _VersionHeader(msgspec.Struct, frozen=True, kw_only=True):
    chainkit_format: int


class Bundle(_VersionHeader, frozen=True, kw_only=True, tag_field="kind"):
    """The fields that hand-outs and hand-ins have in common."""

    project_id: str
    project_name: str
    annotator: str
    lexicon: LexiconMetadata | None
    """None for WordNet."""
    history: tuple[Submission, ...] = msgspec.field(name="work")
    """Every version of every submission by the annotator, oldest first."""

    def get_current_words(self) -> list[Word]:
        """Return the readings in the latest first-pass submission of each word."""
        newest = {s.word.form: s for s in self.history if s.round == FIRST_PASS}
        return [word for submission in newest.values() for word in submission.readings]


class HandIn(Bundle, frozen=True, kw_only=True, tag="hand-in"):
    """An annotator's submissions, to be merged into the lead's project."""

    pass


class HandOut(Bundle, frozen=True, kw_only=True, tag="hand-out"):
    """An annotator's assignments and earlier submissions, with the project's lexicon."""

    assignments: tuple[Assignment, ...]
    senses: Inventory | None
    """The project's custom lexicon, or None for WordNet."""


def create_hand_in(project: Project, annotator: str) -> HandIn:
    """Build a hand-in with all submissions of `annotator` in `project`."""
    return HandIn(
        chainkit_format=FORMAT_VERSION,
        project_id=(project.get_property(PROJECT_ID_PROPERTY) or b"").decode(errors="replace"),
        project_name=project.directory.name,
        annotator=annotator,
        lexicon=inventory.load_lexicon_metadata(project),
        history=tuple(submissions.load_history(project, annotator)),
    )


def create_hand_out(project: Project, annotator: str) -> HandOut:
    """Build a hand-out for `annotator`, with their submissions so they can resume on any
    machine."""
    if not (assignments := queues.list_assignments(project, annotator)):
        raise ChainkitError(
            f"{annotator} has no queues", "Assign words with `chainkit queue create`."
        )
    with project.begin_transaction():
        if project.get_property(PROJECT_ID_PROPERTY) is None:
            project.set_property(PROJECT_ID_PROPERTY, os.urandom(16).hex().encode())
    shared_fields = msgspec.structs.asdict(create_hand_in(project, annotator))
    return HandOut(
        **shared_fields, assignments=tuple(assignments), senses=inventory.load_inventory(project)
    )


def write_bundle(path: Path, bundle: Bundle) -> None:
    """Write `bundle` to `path` as gzipped JSON, subject to the output checks."""
    write_output(path, gzip.compress(msgspec.json.encode(bundle), compresslevel=6, mtime=0))


@track_inputs()  # inspecting an output does not make it an input
def would_lose_data(path: Path, bundle: Bundle) -> bool:
    """Return whether writing `bundle` to `path` would lose data, such as unmerged submissions."""
    if not (is_bundle(path) and path.stat().st_size):
        return False
    try:
        existing = read_bundle(path)
    except ChainkitError:  # a newer chainkit may have written it
        return True
    has_same_role = (type(existing), existing.annotator) == (type(bundle), bundle.annotator)
    return not (
        has_same_role and {s.uid for s in existing.history} <= {s.uid for s in bundle.history}
    )


def is_bundle(path: Path) -> bool:
    """Detect a bundle by the suffix or content of `path`, since mail clients rename attachments."""
    return path.is_file() and (
        path.suffix.lower() == BUNDLE_SUFFIX or read_header(path).startswith(GZIP_MAGIC)
    )


def read_bundle(path: Path) -> HandOut | HandIn:
    """Read and validate the bundle at `path`. Raise ChainkitError if it is invalid."""
    try:
        data = open_gzip(path, io.BytesIO(read_bytes(path)), MAX_FILE_BYTES).read()
        version = msgspec.json.decode(data, type=_VersionHeader).chainkit_format
        check_format_version(path, version, FORMAT_VERSION)
        bundle: HandOut | HandIn = msgspec.json.decode(data, type=HandOut | HandIn)
    except GZIP_ERRORS as error:
        cause = "It is truncated or damaged, or is not a hand-out or hand-in. Request a new copy."
        raise make_read_error(path, cause) from error
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        cause = "It is not a hand-out or hand-in. If it contains annotations, decompress it first."
        raise make_read_error(path, cause) from error
    if not _is_valid_bundle(bundle):
        raise make_read_error(path, "It was modified after chainkit wrote it. Request a new copy.")
    if isinstance(bundle, HandOut) and bundle.senses:
        check_limits(path, bundle.senses)
    return bundle


def _is_valid_bundle(bundle: Bundle) -> bool:
    assignments = bundle.assignments if isinstance(bundle, HandOut) else ()
    timestamps = [s.created_at for s in bundle.history]
    timestamps += (
        timestamp for a in assignments for timestamp in (a.created_at, a.updated_at, a.delay)
    )
    return (
        all(0 <= timestamp < _MAX_TIMESTAMP for timestamp in timestamps)
        and all(assignment.round in (FIRST_PASS, SCREENING) for assignment in assignments)
        and all(
            submission.source == bundle.annotator
            and submission.round in (FIRST_PASS, REPEAT, SCREENING)
            and not submission.withdrawn
            and len({word.form for word in submission.readings}) == 1
            and not any(map(find_limit_violation, submission.readings))
            for submission in bundle.history
        )
    )
