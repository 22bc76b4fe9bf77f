"""Validation of the source names under which a project stores annotations."""

import unicodedata

from chainkit.errors import UsageError
from chainkit.project.database import Project
from chainkit.text import sanitize_line

ADJUDICATED = "adjudicated"
WHOLE_PROJECT = "project"
REPEAT_SUFFIX = ":repeat"
SCREENING_SUFFIX = ":screening"
RESERVED_NAMES = frozenset({"chainnet", "model", "sample", WHOLE_PROJECT, ADJUDICATED})
MAX_NAME_LENGTH = 80


def sanitize_name(raw_name: str) -> str:
    """Convert `raw_name`, an annotator id or a file name, to a valid source name."""
    name = sanitize_line(raw_name.replace(":", " "))[:MAX_NAME_LENGTH].strip() or "imported"
    return f"{name}-imported" if name.casefold() in RESERVED_NAMES else name


def resolve_annotator_name(project: Project, raw_name: str) -> str:
    """Validate `raw_name`, and return its existing spelling in `project`, ignoring case."""
    name = unicodedata.normalize("NFC", sanitize_line(raw_name))
    if not name or len(name) > MAX_NAME_LENGTH or ":" in name:
        raise UsageError(
            f"“{name[:MAX_NAME_LENGTH]}” cannot be a name",
            f"A name must have 1 to {MAX_NAME_LENGTH} characters and no colon.",
        )
    if name.casefold() in RESERVED_NAMES:
        raise UsageError(
            f"“{name}” cannot be a name", "It is reserved for a built-in source. Use another name."
        )
    existing_names = project.fetch_rows(
        "SELECT DISTINCT source FROM submission"
        " UNION SELECT annotator FROM draft UNION SELECT annotator FROM assignment"
    )
    return next(
        (existing for (existing,) in existing_names if existing.casefold() == name.casefold()), name
    )
