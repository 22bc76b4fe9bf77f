"""`queue hand-out`, `open` and `hand-in`: offline annotation through bundle files."""

__lazy_modules__ = [
    "chainkit.project",
    "chainkit.project.adjudication",
    "chainkit.project.bundles",
    "chainkit.project.database",
    "chainkit.project.merging",
    "chainkit.project.names",
    "chainkit.project.outputs",
    "chainkit.project.queue_progress",
]

import os
import re
import shlex
import sys
from collections.abc import Sequence
from itertools import count as count_from
from pathlib import Path
from typing import Annotated

import typer

from chainkit.cli.common import (
    JsonOption,
    ProjectOption,
    open_workspace,
    print_json,
    print_message,
    print_warning,
)
from chainkit.cli.screens import open_screen
from chainkit.errors import ChainkitError, UsageError
from chainkit.project import bundles, drafts, merging, queues
from chainkit.project.adjudication import list_annotators
from chainkit.project.bundles import Bundle, HandOut
from chainkit.project.database import Project
from chainkit.project.merging import locate_hand_out_project
from chainkit.project.names import resolve_annotator_name
from chainkit.project.outputs import check_overwrite_allowed
from chainkit.project.queue_progress import compute_queue_progress
from chainkit.text import format_count, format_list

app = typer.Typer()

OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Output file.")
]


@app.command("hand-out", epilog="Example: chainkit queue hand-out ana")
def export_hand_out(
    annotator: Annotated[str, typer.Argument(help="The annotator whose queues to export.")],
    output: OutputOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Export an annotator's queues and the lexicon as one file, for offline annotation."""
    with open_workspace(project) as workspace:
        bundle = bundles.create_hand_out(
            workspace.project, resolve_annotator_name(workspace.project, annotator)
        )
    path = _write_bundle(bundle, output, "queues")
    word_count = len({form for assignment in bundle.assignments for form in assignment.words})
    if as_json:
        print_json({"file": str(path), "annotator": bundle.annotator, "words": word_count})
        return
    print_message(f"Wrote {format_count(word_count, 'word')} for {bundle.annotator} to {path}.")
    print_message(f"They open it with: chainkit queue open {shlex.quote(path.name)}")


@app.command("open", epilog="Example: chainkit queue open ana-queues.chainkit")
def open_hand_out(
    file: Annotated[Path, typer.Argument(help="The hand-out file that you received.")],
    project: ProjectOption = None,
) -> None:
    """Annotate the queues of a hand-out. On exit, writes the hand-in file to send back."""
    received = _read_hand_out(file)
    with open_workspace(
        _resolve_project_directory(received, project), allow_missing=True
    ) as workspace:
        local_project = workspace.project
        annotator, _, _, diverged = merging.merge_bundle(local_project, file, received)
        workspace.save_annotator(annotator)
    command = ["chainkit", "queue", "open", str(file)]
    if local_project.directory != merging.locate_hand_out_project(received).directory:
        command += ["--project", str(local_project.directory)]
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        report_diverged_words(diverged)
        remaining_count = compute_queue_progress(
            local_project, queues.list_assignments(local_project, annotator), annotator
        ).pending
        print_message(
            f"{annotator} has {format_count(remaining_count, 'word')} "
            f"to do in {local_project.directory}."
        )
        print_message(f"To annotate them, in a terminal: {shlex.join(command)}")
        return
    try:
        open_screen("annotate", local_project.directory, annotator)
    finally:
        report_diverged_words(diverged)
        print_message(f"To resume: {shlex.join(command)}")
        if (bundle := bundles.create_hand_in(local_project, annotator)).history:
            _write_hand_in(local_project, bundle, None, as_json=False)


@app.command("hand-in", epilog="Example: chainkit queue hand-in ana-queues.chainkit")
def export_hand_in(
    file: Annotated[
        Path | None,
        typer.Argument(help="Your hand-out file, which identifies the project and annotator."),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option("--as", metavar="NAME", help="The annotator whose submissions to export."),
    ] = None,
    output: OutputOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Export all your submissions as one file, for the project lead to import."""
    if file is not None:
        received = _read_hand_out(file)
        project, name = _resolve_project_directory(received, project), name or received.annotator
    with open_workspace(project, allow_missing=file is not None) as workspace:
        annotator = resolve_annotator_name(workspace.project, name) if name else workspace.annotator
        bundle = bundles.create_hand_in(workspace.project, annotator)
    if not bundle.history:
        raise ChainkitError(
            "Nothing to hand in",
            f"{annotator} has no submissions in {workspace.project.directory}. "
            "Pass your hand-out file, or use --project and --as.",
        )
    _write_hand_in(workspace.project, bundle, output, as_json)


def report_diverged_words(forms: Sequence[str]) -> None:
    """Warn that the words `forms` were changed in two copies of the project, if there are any."""
    if forms:
        print_warning(
            f"Changed in two copies: {format_list(forms, 20)}. Both versions are kept. "
            "`chainkit queue history WORD` shows the current one; `queue restore` selects another."
        )


def _resolve_project_directory(bundle: HandOut, explicit_directory: Path | None) -> Path:
    """Return `explicit_directory`, or CHAINKIT_PROJECT, or the directory reserved for `bundle`.

    Never returns the default project, which must not receive another project's lexicon and queues.
    """
    return Path(
        explicit_directory
        or os.environ.get("CHAINKIT_PROJECT")
        or locate_hand_out_project(bundle).directory
    )


def _read_hand_out(path: Path) -> HandOut:
    if isinstance(bundle := bundles.read_bundle(path), bundles.HandOut):
        return bundle
    raise UsageError(
        f"{path} is {bundle.annotator}'s hand-in, not a hand-out",
        "The project lead imports it with `chainkit import`.",
    )


def _write_hand_in(project: Project, bundle: Bundle, output: Path | None, as_json: bool) -> None:
    path = _write_bundle(bundle, output, "work")
    word_count = len({(submission.word.form, submission.round) for submission in bundle.history})
    if draft_forms := [
        task.form for task in drafts.list_unfinished_tasks(project, bundle.annotator)
    ]:
        print_warning(
            f"Drafts are not handed in until you submit them: {format_list(draft_forms)}."
        )
    if other_annotators := [name for name in list_annotators(project) if name != bundle.annotator]:
        print_warning(
            f"Other annotators' work is not included: {format_list(other_annotators)}. "
            "`hand-in --as` exports it."
        )
    if as_json:
        print_json({"file": str(path), "annotator": bundle.annotator, "words": word_count})
    else:
        print_message(
            f"Send back {path.resolve()}, "
            f"which has {format_count(word_count, 'word')} by {bundle.annotator}."
        )


def _write_bundle(bundle: Bundle, output: Path | None, kind: str) -> Path:
    """Write `bundle` and return its path. Never overwrites a bundle that has additional content.

    If `output` is None or a directory, the file is named after the annotator and `kind`, with a
    number appended where needed.
    """
    name = re.sub(r"\W+", "-", f"{bundle.annotator} {kind}").lstrip("-")
    if output is None or output.is_dir():
        stems = (name if number == 1 else f"{name}-{number}" for number in count_from(1))
        paths = ((output or Path()) / f"{stem}{bundles.BUNDLE_SUFFIX}" for stem in stems)
        output = next(path for path in paths if not bundles.would_lose_data(path, bundle))
    check_overwrite_allowed(output)
    if bundles.would_lose_data(output, bundle):
        cause = "It contains queues or work that would be lost. Choose another name for -o."
        raise UsageError(f"Cannot write {output}", cause)
    bundles.write_bundle(output, bundle)
    return output
