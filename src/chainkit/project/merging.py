"""Merging hand-outs and hand-ins. Merges only append, so they are commutative and idempotent."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from chainkit.errors import ChainkitError
from chainkit.project import inventory, queues, submissions
from chainkit.project.bundles import PROJECT_ID_PROPERTY, Bundle, HandOut
from chainkit.project.database import Project
from chainkit.project.importing import validate_words
from chainkit.project.inventory import LexiconMetadata
from chainkit.project.names import resolve_annotator_name
from chainkit.project.restoring import get_versions, restore_version
from chainkit.project.submissions import Submission
from chainkit.storage.paths import get_default_project_directory


class MergeResult(NamedTuple):
    """What merging one bundle changed."""

    annotator: str
    added_count: int
    """The number of words that gained a version."""
    unchanged_count: int
    diverged: list[str]
    """Words edited in two project copies. Both versions are kept, and the later is current."""


def locate_hand_out_project(hand_out: HandOut) -> Project:
    """Return the local project for `hand_out`, which later hand-outs also map to."""
    name = re.sub(r"\W+", "-", f"{hand_out.project_name[:30]} {hand_out.annotator[:30]}")
    short_digest = submissions.compute_digest((hand_out.project_id, hand_out.annotator))[:8]
    parent_directory = get_default_project_directory().with_name("hand-outs")
    # Match on the digest only, since the lead may have renamed the project directory.
    return Project(
        next(
            parent_directory.glob(f"*-{short_digest}"), parent_directory / f"{name}-{short_digest}"
        )
    )


def merge_bundle(
    project: Project, path: Path, bundle: Bundle, name: str | None = None
) -> MergeResult:
    """Merge `bundle`, read from `path`, into `project` in one transaction.

    If `name` is given, the submissions are stored under it instead of the bundle's annotator.
    """
    validate_words(path, (word for submission in bundle.history for word in submission.readings))
    with project.begin_transaction():
        annotator = resolve_annotator_name(project, name or bundle.annotator)
        if isinstance(bundle, HandOut):
            _link_project(project, path, bundle)
            queues.save_assignments(
                project, [replace(a, annotator=annotator) for a in bundle.assignments]
            )
        elif not _is_same_lexicon(inventory.load_lexicon_metadata(project), bundle.lexicon):
            raise _build_lexicon_mismatch_error(project, path, bundle)
        history = _rename_source(annotator, bundle.history)
        sql = "SELECT uid FROM submission WHERE source = ?"
        stored_uids = {uid for (uid,) in project.fetch_rows(sql, [annotator])}
        new_submissions = [
            submission for submission in history if submission.uid not in stored_uids
        ]
        submissions.append_submissions(project, new_submissions)
        changed_tasks = dict.fromkeys((s.word.form, s.round) for s in new_submissions)
        for submission in {(s.word.form, s.round): s for s in new_submissions}.values():
            _restore_branch_with_features(project, submission)
        diverged = [
            form for form, round in changed_tasks if _has_diverged(project, annotator, form, round)
        ]
    bundle_tasks = {(s.word.form, s.round) for s in history}
    return MergeResult(
        annotator, len(changed_tasks), len(bundle_tasks) - len(changed_tasks), diverged
    )


def require_same_project(project: Project, path: Path, hand_in: Bundle) -> None:
    """Raise ChainkitError if `hand_in`, read from `path`, does not belong to `project`.

    A merge cannot be undone, and the lexicon check cannot distinguish two WordNet projects.
    """
    if hand_in.project_id.encode() not in (b"", project.get_property(PROJECT_ID_PROPERTY)):
        raise ChainkitError(
            f"Cannot merge {path}",
            f"It is {hand_in.annotator}'s work for another project ({hand_in.project_name}) than "
            f"{project.directory}. Select that project with --project, or merge it anyway with "
            "--allow-foreign.",
        )


def _link_project(project: Project, path: Path, hand_out: HandOut) -> None:
    """Mark `project` as a copy of the origin of `hand_out`. Raise if it has another origin."""
    project_id = project.get_property(PROJECT_ID_PROPERTY)
    if project_id != hand_out.project_id.encode() and (
        project_id or queues.list_assignments(project)
    ):
        raise ChainkitError(
            f"Cannot merge {path}",
            f"It comes from another project ({hand_out.project_name}) than the queues in "
            f"{project.directory}. Without --project, it opens in its own directory.",
        )
    project_lexicon = inventory.load_lexicon_metadata(project)
    if not _is_same_lexicon(project_lexicon, hand_out.lexicon):
        in_use = project_lexicon or project.fetch_rows(
            "SELECT 1 FROM submission UNION SELECT 1 FROM draft"
        )
        if in_use or hand_out.senses is None:
            raise _build_lexicon_mismatch_error(project, path, hand_out)
        inventory.set_lexicon(project, hand_out.senses)
    project.set_property(PROJECT_ID_PROPERTY, hand_out.project_id.encode())


def _is_same_lexicon(first: LexiconMetadata | None, second: LexiconMetadata | None) -> bool:
    return (first and first.digest) == (second and second.digest)


def _build_lexicon_mismatch_error(project: Project, path: Path, bundle: Bundle) -> ChainkitError:
    bundle_lexicon, project_lexicon = (
        metadata.name if metadata else "WordNet"
        for metadata in (bundle.lexicon, inventory.load_lexicon_metadata(project))
    )
    return ChainkitError(
        f"Cannot merge {path}",
        f"It was made in the project {bundle.project_name}, on the senses of {bundle_lexicon}, and "
        f"{project.directory} has other senses ({project_lexicon}). Select that project with "
        "--project.",
    )


def _rename_source(name: str, history: Iterable[Submission]) -> list[Submission]:
    """Set the source to `name`. That changes each uid, so `replaces` links are remapped."""
    new_uids: dict[str | None, str] = {}
    renamed_history = []
    for original in history:
        readings = tuple(
            replace(word, annotator=name) if word.annotator == original.source else word
            for word in original.readings
        )
        renamed = replace(
            original,
            source=name,
            readings=readings,
            replaces=new_uids.get(original.replaces, original.replaces),
        )
        new_uids[original.uid] = renamed.uid
        renamed_history.append(renamed)
    return renamed_history


def find_leaf_versions(history: Sequence[Submission]) -> list[Submission]:
    """Return the versions in `history` that none replaces. Diverged edits yield several."""
    replaced_uids = {submission.replaces for submission in history}
    return [submission for submission in history if submission.uid not in replaced_uids]


def _restore_branch_with_features(project: Project, submission: Submission) -> None:
    """Restore a diverged version with features if the current one is an import without any.

    The restored timestamp does not depend on the clock, so all copies store the same submission.
    """
    versions = get_versions(project, submission)
    current = versions[-1]
    versions_with_features = [
        version for version in find_leaf_versions(versions) if version.word.has_features
    ]
    if versions_with_features and current.imported and not current.word.has_features:
        restore_version(project, versions_with_features[-1], created_at=current.created_at + 1)


def _has_diverged(project: Project, annotator: str, form: str, round: int) -> bool:
    history = [
        s for s in submissions.load_history(project, annotator, form, round) if s.word.form == form
    ]
    return len({(s.word.known, s.word.senses) for s in find_leaf_versions(history)}) > 1
