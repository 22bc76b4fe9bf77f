"""Selecting the readings to export from a workspace."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from chainkit.chains.model import Word
from chainkit.chains.source import Metadata, Source
from chainkit.errors import ChainkitError
from chainkit.project import submissions
from chainkit.project.adjudication import Decision, load_decisions
from chainkit.project.importing import validate_words
from chainkit.project.names import ADJUDICATED, WHOLE_PROJECT
from chainkit.project.sources import ProjectSource, format_source_name, merge_credits
from chainkit.project.submissions import Submission
from chainkit.sources import published
from chainkit.storage.paths import get_default_project_directory
from chainkit.text import format_count, format_list
from chainkit.workspace import Workspace


class DisputePolicy(StrEnum):
    """How to export a word whose annotators disagree and that has no current decision."""

    STOP = "stop"
    SKIP = "skip"
    KEEP = "keep"


class ExportSelection(NamedTuple):
    """The readings to export, with their metadata and notes for the user."""

    words: list[Word]
    metadata: Metadata
    sources: list[str]
    disputed: list[str]
    notes: list[str]
    views: list[tuple[str, str]]
    """The word form and source name of each selected reading."""


def select_readings(
    workspace: Workspace,
    source: str | None,
    requested_words: Sequence[str] = (),
    dispute_policy: DisputePolicy = DisputePolicy.STOP,
    compare_features: bool = True,
) -> ExportSelection:
    """Select the readings to export.

    Args:
        workspace: The workspace to read from.
        source: A source name or file path. If None, the whole project is used, and requested words
            that it lacks come from the other sources.
        requested_words: The words to export, as typed by the user. Empty selects all words.
        dispute_policy: How to handle words whose annotators disagree.
        compare_features: Whether readings that differ only in their features are disputed.

    Raises:
        ChainkitError: If nothing is selected, or a dispute stops the export.
    """
    if requested_words:
        requests = _locate_words(workspace, source, requested_words)
    else:
        requests = [(workspace.open_source_or_file(source or WHOLE_PROJECT), None)]
    words: list[Word] = []
    disputes: dict[str, list[Submission]] = {}
    views: list[tuple[str, str]] = []
    decisions: dict[str, Decision] | None = None
    for origin, form in requests:
        if not isinstance(origin, ProjectSource):
            readings = list(origin if form is None else origin.readings(form))
            if source and Path(source).exists():
                validate_words(Path(source), readings, "export")
            words += readings
            views += ((word.form, origin.name) for word in readings)
            continue
        submissions_by_form: dict[str, list[Submission]] = {}
        for submission in origin.get_submissions(form):
            submissions_by_form.setdefault(submission.word.form, []).append(submission)
        for spelling, word_submissions in submissions_by_form.items():
            revisions = []
            if word_submissions[0].source == ADJUDICATED:
                decisions = load_decisions(workspace.project) if decisions is None else decisions
                revisions = _find_conflicting_revisions(
                    workspace, decisions.get(spelling), compare_features
                )
            if revisions or (
                len(word_submissions) > 1
                and len({_get_comparison_key(s, compare_features) for s in word_submissions}) > 1
            ):
                disputes[spelling] = word_submissions + revisions
                candidates = word_submissions if origin.owner else disputes[spelling]
                kept = candidates if dispute_policy is DisputePolicy.KEEP else []
            else:
                kept = [
                    min(word_submissions, key=lambda s: (s.word.model_labelled, not s.word.known))
                ]
            words += (word for submission in kept for word in submission.readings)
            views += ((spelling, format_source_name(s.source, s.round)) for s in kept)
    if disputes and (dispute_policy is DisputePolicy.STOP or not words):
        raise _build_dispute_error(disputes)
    if not words:
        raise _build_empty_export_error(workspace, requests[0][0])
    origins = {origin.name: origin for origin, _ in requests}
    notes = []
    if disputes:
        action = "Every reading of" if dispute_policy is DisputePolicy.KEEP else "Skipped"
        count_text = format_count(len(disputes), "disputed word")
        notes.append(f"{action} {count_text}: {format_list(list(disputes))}.")
    credit = _collect_credits(list(origins.values()))
    return ExportSelection(words, credit, list(origins), list(disputes), notes, views)


def record_shown_readings(workspace: Workspace, views: Sequence[tuple[str, str]]) -> None:
    """Record `views`, unless that would create a project at a mistyped --project path."""
    project = workspace.project
    if views and (project.exists or project.directory == get_default_project_directory().resolve()):
        workspace.record_views(views)


def _find_conflicting_revisions(
    workspace: Workspace, decision: Decision | None, compare_features: bool
) -> list[Submission]:
    """Return the submissions made since `decision` that differ from every reading it kept."""
    if decision is None or decision.is_current:
        return []
    form, kept_content = (
        decision.submission.word.form,
        _get_comparison_key(decision.submission, compare_features),
    )
    return [
        submission
        for annotator in decision.revised_by
        for submission in submissions.load_latest(workspace.project, annotator, form)
        if submission.word.form == form
        and not _get_comparison_key(submission, compare_features) <= kept_content
    ]


def _locate_words(
    workspace: Workspace, name: str | None, requested_words: Sequence[str]
) -> list[tuple[Source, str | None]]:
    """Pair each word with its source: `name`, else the project, else the fallback of `show`."""
    named_source = workspace.open_source_or_file(name) if name else None
    if named_source is None and workspace.uses_wordnet:
        published.try_fetch_chainnet(workspace)
    sources_by_form: dict[str, Source] = {}
    for spelling in requested_words:
        form = (
            spelling
            if named_source is not None and spelling in named_source
            else workspace.resolve_word(spelling)
        )
        origin = named_source
        if (
            origin is None
            and (lookup := workspace.look_up_word(form, WHOLE_PROJECT))
            and lookup.source
        ):
            origin = workspace.open_source(lookup.source)
        if origin is None or (word := origin.get(form)) is None:
            reason = f"The source {name} does not have it." if name else "No source has it yet."
            raise ChainkitError(
                f"Cannot export “{form}”", f"{reason} `chainkit annotate {form}` opens it."
            )
        sources_by_form[word.form] = origin
    return [(origin, form) for form, origin in sources_by_form.items()]


def _get_comparison_key(submission: Submission, compare_features: bool) -> frozenset[object]:
    return frozenset(
        frozenset(
            (s.id, s.key, s.definition, s.label, s.parent, s.features if compare_features else ())
            for s in word.senses
        )
        for word in submission.readings
    )


def _collect_credits(origins: list[Source]) -> Metadata:
    if len(origins) == 1:
        return origins[0].metadata
    names = ", ".join(origin.name for origin in origins)
    return merge_credits(names, (origin.metadata for origin in origins))


def _build_dispute_error(disputes: Mapping[str, list[Submission]]) -> ChainkitError:
    names = sorted(
        {s.source for word_submissions in disputes.values() for s in word_submissions}
        - {ADJUDICATED}
    )
    revised_forms = [
        form
        for form, word_submissions in disputes.items()
        if word_submissions[0].source == ADJUDICATED
    ]
    revision_note = (
        f"Revised since adjudication: {format_list(revised_forms)}.\n" if revised_forms else ""
    )
    count_text = format_count(len(disputes), "word")
    return ChainkitError(
        f"Annotators differ on {count_text}: {format_list(list(disputes))}",
        f"{revision_note}Resolve them with `chainkit adjudicate`, or export one annotator with "
        f"--source ({format_list(names)}).\n--disputed skip omits these words, and --disputed keep "
        "writes every reading.",
    )


def _build_empty_export_error(workspace: Workspace, source: Source) -> ChainkitError:
    if source.name != WHOLE_PROJECT:
        return ChainkitError("Nothing to export", f"{source.name} has no words.")
    other_sources = [name for name in workspace.list_source_names() if name != WHOLE_PROJECT]
    return ChainkitError(
        "Nothing to export",
        f"No word has been submitted in {workspace.project.directory}. Finish one in `chainkit "
        "annotate WORD`, or select another project with --project"
        + (
            f" or another source with --source ({format_list(other_sources)})."
            if other_sources
            else "."
        ),
    )
