"""`queue list`, `progress`, `scores`, `notes`, `history` and `restore`."""

__lazy_modules__ = [
    "chainkit.project",
    "chainkit.project.assignment",
    "chainkit.project.database",
    "chainkit.project.names",
    "chainkit.project.queue_progress",
    "chainkit.project.queues",
    "chainkit.project.restoring",
    "chainkit.project.sources",
    "chainkit.project.submissions",
]

from datetime import datetime
from typing import Annotated, Any

import typer

from chainkit.cli.common import (
    JsonOption,
    ProjectOption,
    UnblindOption,
    open_workspace,
    print_json,
    print_message,
    print_table,
    print_warning,
    report_hidden_words,
)
from chainkit.errors import ChainkitError
from chainkit.project import assignment, queues, submissions, view_log
from chainkit.project.assignment import Batch
from chainkit.project.database import Project
from chainkit.project.names import ADJUDICATED, resolve_annotator_name
from chainkit.project.queue_progress import (
    compute_annotation_speeds,
    compute_queue_progress,
    score_screening,
)
from chainkit.project.queues import build_worklist, find_blind_forms
from chainkit.project.restoring import restore_version
from chainkit.project.sources import format_source_name
from chainkit.project.submissions import Submission
from chainkit.text import format_count, normalize_form, sanitize_line

app = typer.Typer()

UNDEFINED = "–"


@app.command("list", epilog="Example: chainkit queue list --json")
def list_queues(
    unblind: UnblindOption = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the batches, with each annotator's progress."""
    with open_workspace(project) as workspace:
        is_blind = not unblind and build_worklist(workspace.project, workspace.annotator).blind
        report_batches(workspace.project, as_json, viewer=workspace.annotator if is_blind else None)


def report_batches(
    project: Project, as_json: bool, selected_batch: Batch | None = None, viewer: str | None = None
) -> None:
    """Print a summary of each batch of `project`.

    Args:
        project: The project to report on.
        as_json: Print JSON instead of tables.
        selected_batch: Report only this batch.
        viewer: An annotator with blind queues. The report is limited to what their hand-out
            contains.
    """
    batches_by_name = {batch.name: batch for batch in assignment.list_batches(project)}
    if viewer and batches_by_name:
        print_warning(
            f"Only {viewer}'s queues are listed while they are blind. --unblind lists all."
        )
        batches_by_name = {}
    queue_assignments = queues.list_assignments(project, viewer)
    names = (
        [selected_batch.name]
        if selected_batch
        else [entry.batch for entry in queue_assignments if entry.words]
    )
    reports = [
        _serialize_batch(project, name, batches_by_name.get(name), viewer)
        for name in dict.fromkeys(names)
    ]
    if as_json:
        print_json(reports[0] if selected_batch else reports)
        return
    if not reports:
        print_message("There are no queues yet. `chainkit queue create --for NAME` assigns words.")
    for index, report in enumerate(reports):
        details = [format_count(report["words"], "word")]
        if report.get("overlap"):
            details.append(f"{len(report['overlap']):,} of them assigned to all annotators")
        if report.get("reference"):
            details.append(f"scored against {report['reference']}")
        details += ["blind"] * report["blind"]
        print_message("\n" * bool(index) + f"{report['name']}: {', '.join(details)}")
        columns = {"name": "annotator", "done": "done", "to_do": "to do"}
        if any(entry.get("later") for entry in report["annotators"]):
            columns["later"] = "repeats not yet due"
        rows = [[entry[key] for key in columns] for entry in report["annotators"]]
        print_table(list(columns.values()), rows)


def _serialize_batch(
    project: Project, name: str, batch: Batch | None, viewer: str | None
) -> dict[str, Any]:
    """Return the JSON record of the batch `name`, limited to the queues of `viewer` if given.

    `batch` is None in an annotator's copy of the project. The overlap and repeats are then omitted.
    """
    queue_assignments = [
        queue for queue in queues.list_assignments(project, viewer, name) if queue.words
    ]
    annotators = []
    for queue in queue_assignments:
        done_count, remaining_count, scheduled_count = compute_queue_progress(
            project, [queue], queue.annotator
        )
        public_fields = {
            "name": queue.annotator,
            "done": done_count,
            "to_do": remaining_count,
            "words": queue.words,
        }
        delay_days = queue.delay / queues.MICROSECONDS_PER_DAY
        private_fields = (
            {"later": scheduled_count, "repeats": queue.repeats, "delay_days": delay_days}
            if batch
            else {}
        )
        annotators.append(public_fields | private_fields)
    report = {
        "name": name,
        "words": len({form for queue in queue_assignments for form in queue.words}),
        "blind": any(queue.blind for queue in queue_assignments),
        "annotators": annotators,
    }
    if batch is not None:
        overlap = sorted(
            {*batch.overlap} & {form for queue in queue_assignments for form in queue.words}
        )
        report |= {"seed": batch.seed, "overlap": overlap, "reference": batch.reference}
    return report


@app.command("progress", epilog="Example: chainkit queue progress")
def report_progress(project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """Show each annotator's progress, speed, and use of suggestions and other readings."""
    with open_workspace(project) as workspace:
        statistics = compute_annotation_speeds(workspace.project)
    if as_json:
        print_json(
            [
                entry._asdict() | {"last_submitted": _format_timestamp(entry.last_submitted)}
                for entry in statistics
            ]
        )
        return
    if not statistics:
        print_message("There are no queues or submissions yet.")
        return
    print_table(
        ["annotator", "done", "to do", "s/word", "hours", "last", "saw", "suggested", "notes"],
        [
            [
                *(entry.annotator, entry.submitted, entry.to_do),
                UNDEFINED if entry.median_seconds is None else f"{entry.median_seconds:,.0f}",
                f"{entry.hours:,.1f}",
                (_format_timestamp(entry.last_submitted) or UNDEFINED)[:10],
                *(entry.saw_another_reading, entry.took_a_suggestion, entry.notes),
            ]
            for entry in statistics
        ],
    )
    print_message("s/word: median active seconds. saw: had seen another reading of the word.")
    print_message("suggested: started from a parser's suggestion. `queue notes` shows the notes.")


@app.command("scores", epilog="Example: chainkit queue scores")
def report_screening_scores(project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """Score each screening test against its reference source, on the words submitted so far."""
    results: list[dict[str, Any]] = []
    with open_workspace(project) as workspace:
        for batch in assignment.list_batches(workspace.project):
            queue_assignments = queues.list_assignments(workspace.project, batch=batch.name)
            for queue in queue_assignments:
                if batch.reference is None or not queue.words:
                    continue
                reference = workspace.open_source(batch.reference)
                scored_count, aided_count, score = score_screening(
                    workspace.project, queue, reference
                )
                results.append(
                    {"batch": batch.name, "annotator": queue.annotator}
                    | {
                        "reference": batch.reference,
                        "words": len(queue.words),
                        "scored": scored_count,
                    }
                    | {"saw_another_reading": aided_count}
                    | {"los": score.los, "uuas": score.uuas, "ulas": score.ulas}
                )
    if as_json:
        print_json(results)
    elif not results:
        print_message("There is no screening test yet. `chainkit queue screen` creates one.")
    else:
        print_table(
            ["batch", "annotator", "words", "saw", "LOS", "UUAS", "ULAS"],
            [
                [result["batch"], result["annotator"], f"{result['scored']} of {result['words']}"]
                + [result["saw_another_reading"]]
                + [
                    UNDEFINED if result[metric] is None else f"{result[metric]:.0%}"
                    for metric in ("los", "uuas", "ulas")
                ]
                for result in results
            ],
        )


@app.command("notes", epilog="Example: chainkit queue notes --for ana")
def list_notes(
    annotator: Annotated[
        str | None, typer.Option("--for", metavar="NAME", help="List only this annotator's notes.")
    ] = None,
    unblind: UnblindOption = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the notes that annotators attached to their submissions."""
    with open_workspace(project) as workspace:
        name = annotator and resolve_annotator_name(workspace.project, annotator)
        latest = submissions.load_latest(workspace.project, name, round=None)
        viewer = workspace.annotator
        hidden_forms = frozenset() if unblind else find_blind_forms(workspace.project, viewer)
    report_hidden_words(hidden_forms)
    latest = [
        submission
        for submission in latest
        if normalize_form(submission.word.form) not in hidden_forms
    ]
    versions = [
        _serialize_version(submission)
        for submission in latest
        if submission.note and submission.source != ADJUDICATED
    ]
    if as_json:
        print_json(versions)
        return
    for version in versions:
        print_message(
            f"{version['word']} ({version['source']}, {version['time'][:10]}): {version['note']}"
        )
    if not (versions or hidden_forms):
        print_message("There are no notes.")


@app.command("history", epilog="Example: chainkit queue history banco")
def show_history(
    word: Annotated[str, typer.Argument(help="A word that was submitted in this project.")],
    version: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Print this version in the ChainNet release format."),
    ] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """List every submitted version of a word, oldest first."""
    with open_workspace(project) as workspace:
        word_history = _load_history(workspace.project, word, version or 1)
        current_uids = {
            submission.uid
            for submission in submissions.load_latest(workspace.project, form=word, round=None)
        }
        versions = [
            {
                "version": number,
                **_serialize_version(submission),
                "counts": submission.uid in current_uids,
            }
            for number, submission in enumerate(word_history, start=1)
        ]
        workspace.record_views((record["word"], record["source"]) for record in versions)
    if version is not None:
        print_json(word_history[version - 1].readings)
    elif as_json:
        print_json(
            [
                record | {"readings": submission.readings}
                for record, submission in zip(versions, word_history, strict=True)
            ]
        )
    else:
        rows = [
            [
                *(number, record["source"], record["time"][:16].replace("T", " ")),
                *(
                    "yes" if record["counts"] else "no",
                    _format_chains(submission),
                    sanitize_line(record["note"]),
                ),
            ]
            for number, (record, submission) in enumerate(
                zip(versions, word_history, strict=True), start=1
            )
        ]
        print_table(["version", "source", "time", "current", "chains", "note"], rows)


@app.command("restore", epilog="Example: chainkit queue restore banco --version 1")
def restore_word(
    word: Annotated[str, typer.Argument(help="A word that was submitted in this project.")],
    version: Annotated[
        int, typer.Option(min=1, metavar="N", help="Version number, as shown by `queue history`.")
    ],
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Restore an earlier version of a word. All versions stay in the history."""
    with open_workspace(project) as workspace:
        selected = _load_history(workspace.project, word, version)[version - 1]
        form, source = selected.word.form, format_source_name(selected.source, selected.round)
        viewed_sources = view_log.get_viewed_sources(workspace.project, [selected.source], form)
        restored = (
            restore_version(workspace.project, selected, viewed_sources - {source}) is not None
        )
    if as_json:
        print_json({"word": form, "source": source, "version": version, "restored": restored})
    elif restored:
        print_message(f"Restored version {version} of {form} for {source}.")
    else:
        print_message(f"Version {version} of {form} is already current for {source}.")


def _load_history(project: Project, word: str, version: int) -> list[Submission]:
    """Return all versions of `word`. Raises ChainkitError if there are fewer than `version`."""
    versions = submissions.load_history(project, form=word)
    if len(versions) < version:
        cause = f"{project.directory} has {format_count(len(versions), 'version')} of it."
        raise ChainkitError(f"No such version of “{word}”", cause)
    return versions


def _serialize_version(submission: Submission) -> dict[str, Any]:
    return {
        "word": submission.word.form,
        "source": format_source_name(submission.source, submission.round),
        "time": _format_timestamp(submission.created_at),
        "note": submission.note,
        "seen": submission.viewed_sources,
        "suggestion": submission.suggestion,
    }


def _format_chains(submission: Submission) -> str:
    return "\nor\n".join(
        "\n".join(
            f"{sense.label} {sense.id}" + (f" of {sense.parent}" if sense.parent else "")
            for _, sense in word.walk()
        )
        for word in submission.readings
    )


def _format_timestamp(microseconds: int | None) -> str | None:
    """Format `microseconds` since the Unix epoch as ISO 8601 in the local time zone."""
    if microseconds is None:
        return None
    return datetime.fromtimestamp(microseconds // 10**6).astimezone().isoformat()
