"""Restoring an earlier submission, by appending a copy of it."""

from collections.abc import Iterable

from msgspec.structs import replace

from chainkit.errors import ChainkitError
from chainkit.project import submissions
from chainkit.project.database import Project
from chainkit.project.submissions import Submission


def get_versions(project: Project, submission: Submission) -> list[Submission]:
    """Return all versions with the word, source and round of `submission`, oldest first."""
    form = submission.word.form
    history = submissions.load_history(project, submission.source, form, submission.round)
    return [version for version in history if version.word.form == form]


def restore_version(
    project: Project,
    version: Submission,
    viewed_sources: Iterable[str] = (),
    created_at: int | None = None,
) -> Submission | None:
    """Make `version` current again. Return the new submission, or None if nothing changes.

    The copy is an ordinary submission, so it merges like any other. Its viewed sources are
    `viewed_sources` plus those of every earlier version. `created_at` defaults to the current time.
    """
    if version.withdrawn:
        raise ChainkitError(
            f"Cannot restore this version of “{version.word.form}”",
            "It is a withdrawal. `chainkit adjudicate withdraw` withdraws a decision.",
        )
    with project.begin_transaction():
        versions = get_versions(project, version)
        current = versions[-1]
        restored = replace(
            version,
            created_at=max(created_at or submissions.get_timestamp(), current.created_at + 1),
            replaces=current.uid,
            viewed_sources=tuple(
                sorted(
                    {
                        *viewed_sources,
                        *(name for previous in versions for name in previous.viewed_sources),
                    }
                )
            ),
        )
        unchanged = replace(
            restored,
            created_at=current.created_at,
            replaces=current.replaces,
            viewed_sources=current.viewed_sources,
        )
        if unchanged == current:
            return None
        submissions.append_submissions(
            project, [restored], submissions.get_credit(project, version)
        )
    return restored
