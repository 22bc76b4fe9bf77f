"""Atomic import of annotation files into a project."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from chainkit.chains.model import Word
from chainkit.chains.rules import Finding, check
from chainkit.chains.source import Source
from chainkit.errors import ChainkitError, UsageError
from chainkit.project import submissions
from chainkit.project.adjudication import is_adjudicated
from chainkit.project.attribution import AnnotationFile, find_copied_words, record_origin
from chainkit.project.database import Project
from chainkit.project.names import ADJUDICATED, resolve_annotator_name, sanitize_name
from chainkit.project.revisions import (
    fill_omitted_fields,
    fill_sense_keys,
    find_closest_reading,
    find_losses,
    is_subsumed,
)
from chainkit.project.submissions import Submission
from chainkit.text import format_count, format_list

MAX_LISTED_ERRORS = 10


class ImportResult(NamedTuple):
    """What an import added, replaced and skipped."""

    added: Counter[str]
    """The number of words added to each source."""
    unchanged_count: int
    superseded: list[str]
    """Words whose previous version is no longer current. It stays in the history."""
    warnings: list[tuple[Path, Finding]]
    removed: list[str]
    """The data in superseded versions that the new versions lack, one line per word."""
    outdated: list[str]
    """Words that were skipped because they match a version that is no longer current."""
    copied: list[str]
    """Words that were skipped because they name no annotator and match another source's."""


GroupedReadings = dict[tuple[str, str], tuple[Word, ...]]
"""A file's readings, by source name and word form."""


def import_files(
    project: Project, files: Mapping[Path, Source], name: str | None = None, overwrite: bool = False
) -> ImportResult:
    """Import `files` into `project` in one transaction.

    Args:
        project: The project to write to.
        files: The words read from each path.
        name: The source to store the words under. Defaults to each word's annotator, or else the
            file name.
        overwrite: Make each word current exactly as in the file, even if that removes data.
    """
    warnings = [(path, f) for path, words in files.items() for f in validate_words(path, words)]
    annotation_files = {path: AnnotationFile.from_source(source) for path, source in files.items()}
    readings_by_path = _group_readings(project, annotation_files, name)
    result = ImportResult(Counter(), 0, [], warnings, [], [], [])
    with project.begin_transaction():
        # Detect copies before inserting anything: two raters' files may be identical.
        digests = (
            set() if name else {d for (d,) in project.fetch_rows("SELECT digest FROM submission")}
        )
        stored_words = set(project.fetch_rows("SELECT DISTINCT source, form FROM submission"))
        copies: dict[Path, set[Word]] = {path: set() for path in annotation_files}
        for path, file in annotation_files.items():
            if not name:
                source_name = resolve_annotator_name(project, sanitize_name(file.name))
                copies[path] = find_copied_words(project, path, file, source_name)
        for path, file in annotation_files.items():
            new_submissions = []
            blocking_losses: list[str] = []
            replaced_by_source: dict[str, list[str]] = {}
            for (source_name, form), words in readings_by_path[path].items():
                if copies[path] and copies[path].issuperset(words):
                    result.copied.append(form)
                    continue
                is_stored = (source_name, form) in stored_words
                history = submissions.load_history(project, source_name, form) if is_stored else []
                history = [version for version in history if version.word.form == form]
                # A word with an annotator is a duplicate whichever source it is stored under.
                is_duplicate = (
                    digests
                    and words[0].annotator
                    and submissions.compute_content_digest(words) in digests
                )
                if is_duplicate and not _find_matching_versions(history, words, file):
                    continue
                readings = _select_readings(history, words, file, bool(name), overwrite, result)
                if readings is None:
                    continue
                current = _get_current_version(history)
                losses = find_losses(current.readings, readings) if current else []
                if losses:
                    line = (
                        f"{form} ({source_name}): {', '.join(loss.description for loss in losses)}"
                    )
                    is_blocked = not overwrite and any(loss.blocking for loss in losses)
                    (blocking_losses if is_blocked else result.removed).append(line)
                new_submissions.append(_create_imported_submission(project, source_name, readings))
                result.added[source_name] += 1
                replaced_forms = [form] if new_submissions[-1].replaces else []
                result.superseded.extend(replaced_forms)
                if not (name or words[0].annotator):
                    replaced_by_source.setdefault(source_name, []).extend(replaced_forms)
            for source_name, replaced_forms in replaced_by_source.items():
                record_origin(project, source_name, path, replaced_forms)
            if blocking_losses:
                raise _build_loss_error(path, blocking_losses)
            if new_submissions:
                submissions.append_submissions(project, new_submissions, file.metadata)
                stored_words.update((new.source, new.word.form) for new in new_submissions)
    total_count = sum(map(len, readings_by_path.values()))
    return result._replace(unchanged_count=total_count - result.added.total())


def _group_readings(
    project: Project, files: Mapping[Path, Source], name: str | None
) -> dict[Path, GroupedReadings]:
    """Group readings by source and form. Raise UsageError if two annotators would be merged."""
    spellings: dict[str, str] = {}

    @cache
    def resolve_name(raw_name: str) -> str:
        resolved_name = resolve_annotator_name(
            project, raw_name if name else sanitize_name(raw_name)
        )
        return spellings.setdefault(resolved_name.casefold(), resolved_name)

    def get_source_name(word: Word, source: Source) -> str:
        if name == ADJUDICATED or (not name and is_adjudicated(word)):
            return ADJUDICATED
        return resolve_name(name or word.annotator or source.name)

    readings_by_path = {}
    unnamed_word_paths: dict[tuple[str, str], Path] = {}
    annotators: dict[tuple[str, str], dict[str, str]] = {}
    for path, source in files.items():
        readings: dict[tuple[str, str], dict[Word, None]] = {}
        for word in source:
            key = get_source_name(word, source), word.form
            readings.setdefault(key, {})[word] = None
            if not (name or word.annotator) and unnamed_word_paths.setdefault(key, path) != path:
                raise UsageError(
                    f"Cannot import {path} with {unnamed_word_paths[key]}",
                    f"Both have “{word.form}” and name no annotator, so one would replace the "
                    f"other under the name {key[0]}. Import each with its own --as NAME.",
                )
            if name and name != ADJUDICATED and word.annotator and not is_adjudicated(word):
                names = annotators.setdefault(key, {})
                names.setdefault(word.annotator.casefold(), word.annotator)
                if len(names) > 1:
                    raise UsageError(
                        f"Cannot import {path} as {name}",
                        f"“{word.form}” has readings by {format_list(list(names.values()))}, which "
                        "would become one annotator's. Import it without --as.",
                    )
        readings_by_path[path] = {key: tuple(words) for key, words in readings.items()}
    return readings_by_path


def _get_current_version(history: Sequence[Submission]) -> Submission | None:
    first_passes = [version for version in history if version.round == submissions.FIRST_PASS]
    return first_passes[-1] if first_passes and not first_passes[-1].withdrawn else None


def _find_matching_versions(
    history: Sequence[Submission], words: Sequence[Word], file: AnnotationFile
) -> list[Submission]:
    """Return the versions in `history` that subsume every reading in `words`."""
    return [
        version
        for version in history
        if all(
            any(is_subsumed(word, reading, file.has_known_flags) for reading in version.readings)
            for word in words
        )
    ]


def _select_readings(
    history: Sequence[Submission],
    words: tuple[Word, ...],
    file: AnnotationFile,
    is_named: bool,
    overwrite: bool,
    result: ImportResult,
) -> tuple[Word, ...] | None:
    """Return the readings to store for `words`, or None to skip. Extends `result.outdated`."""
    current = _get_current_version(history)
    if overwrite:
        digest = current and submissions.compute_content_digest(current.readings)
        return None if digest == submissions.compute_content_digest(words) else words
    if current is not None:
        words = tuple(fill_sense_keys(word, current.word) for word in words)
    matching = _find_matching_versions(history, words, file)
    if current in matching:
        return None
    if matching:
        # Restore an earlier version only if it repairs an import that removed some of its data.
        is_repair = (
            current is not None
            and current.imported
            and (is_named or not current.word.has_features)
            and find_losses(words, current.readings)
        )
        if not is_repair:
            if any(version.round == submissions.FIRST_PASS for version in matching):
                result.outdated.append(words[0].form)
            return None
    if current is None:
        return words
    return tuple(
        fill_omitted_fields(
            word, find_closest_reading(word, current.readings), file.has_known_flags
        )
        for word in words
    )


def _build_loss_error(path: Path, lines: Sequence[str]) -> ChainkitError:
    summary = (
        f"It would remove work from {format_count(len(lines), 'word')}, so nothing was imported."
    )
    hint = "Use --as with a new name to keep both versions, or --replace to remove that work."
    details = [f"  {line}" for line in lines[:MAX_LISTED_ERRORS]]
    return ChainkitError(f"Cannot import {path}", "\n".join([summary, *details, hint]))


def validate_words(path: Path, words: Iterable[Word], operation: str = "import") -> list[Finding]:
    """Return the slippage warnings for `words`. Raise ChainkitError on a structural error.

    `path` and `operation` ("import" or "export") are named in the error message.
    """
    findings = [finding for word in words for finding in check(word)]
    if violations := [finding for finding in findings if finding.structural]:
        count_text = format_count(len(violations), "structural error")
        lines = [f"It has {count_text}, so nothing was {operation}ed."]
        lines += [f"  {violation}" for violation in violations[:MAX_LISTED_ERRORS]]
        if len(violations) > MAX_LISTED_ERRORS:
            lines.append("`chainkit validate` lists them all.")
        raise ChainkitError(f"Cannot {operation} {path}", "\n".join(lines))
    return findings


def _create_imported_submission(
    project: Project, source_name: str, words: tuple[Word, ...]
) -> Submission:
    """Build the next version, copying the note, views and suggestion, which no file stores."""
    submission = submissions.create_next_version(project, source_name, words, imported=True)
    previous_versions = (
        submissions.load_latest(project, source_name, submission.word.form)
        if submission.replaces
        else []
    )
    if not previous_versions:
        return submission
    previous = previous_versions[-1]
    return replace(
        submission,
        note=previous.note,
        viewed_sources=previous.viewed_sources,
        suggestion=previous.suggestion,
    )
