"""`chainkit import` and `chainkit validate`."""

__lazy_modules__ = [
    "chainkit.chains.rules",
    "chainkit.project",
    "chainkit.project.importing",
    "chainkit.sources.file",
    "chainkit.workflows.importing",
]

from pathlib import Path
from typing import Annotated

import typer

from chainkit.chains.rules import check
from chainkit.cli.common import (
    EncodingOption,
    JsonOption,
    ProjectOption,
    open_workspace,
    print_json,
    print_message,
    print_warning,
)
from chainkit.cli.queue.bundles import report_diverged_words
from chainkit.project import bundles
from chainkit.project.importing import ImportResult
from chainkit.sources.file import read_annotations
from chainkit.text import format_count, format_list
from chainkit.workflows.importing import import_paths

app = typer.Typer()

MAX_LISTED_WARNINGS = 20


@app.command("import", epilog="Example: chainkit import ana.json --as ana")
def import_annotations(
    files: Annotated[
        list[Path],
        typer.Argument(
            help="Input files: ChainNet JSON, edge lists, tables or .chainkit hand-ins."
        ),
    ],
    annotator: Annotated[
        str | None,
        typer.Option(
            "--as",
            metavar="NAME",
            help="Store all words under this annotator name instead of the names in the files.",
        ),
    ] = None,
    allow_foreign: Annotated[
        bool,
        typer.Option(
            "--allow-foreign",
            help="Accept words whose senses differ from the lexicon's, "
            "and other projects' hand-ins.",
        ),
    ] = False,
    overwrite: Annotated[
        bool,
        typer.Option(
            "--replace",
            help="Overwrite each word with the file's version, even if that removes annotations.",
        ),
    ] = False,
    encoding: EncodingOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Import annotations into the project. If any file has an error, nothing is imported."""
    with open_workspace(project, encoding, allow_missing=True) as workspace:
        outcome = import_paths(workspace, files, annotator, allow_foreign, overwrite)
    result, diverged, foreign, renumbered, redefined = outcome
    for path, finding in result.warnings[:MAX_LISTED_WARNINGS]:
        print_warning(f"Warning: {path}: {finding}")
    if len(result.warnings) > MAX_LISTED_WARNINGS:
        print_warning(f"{len(result.warnings):,} warnings in all; `chainkit validate` lists them.")
    if foreign is None:
        print_warning(
            "Warning: WordNet is not installed, so the senses were not checked against it."
        )
    elif foreign:
        lexicon = "WordNet" if workspace.uses_wordnet else "the project's lexicon"
        print_warning(
            f"Warning: the senses of these words differ from {lexicon}: {format_list(foreign)}."
        )
    if renumbered:
        print_warning(
            "Matched by definition, because the lexicon has different sense ids: "
            f"{format_list(renumbered)}."
        )
    if redefined:
        print_warning(
            "Warning: the definitions of these words differ from the lexicon's: "
            f"{format_list(redefined)}."
        )
    report_diverged_words(diverged)
    _report_versions(result)
    added_count = result.added.total()
    if as_json:
        print_json(
            {
                "project": str(workspace.project.directory),
                "added": added_count,
                "sources": dict(result.added),
                "already_there": result.unchanged_count,
                "superseded": result.superseded,
                "removed": result.removed,
                "outdated": result.outdated,
                "copied": result.copied,
                "renumbered": renumbered,
                "redefined": redefined,
                "diverged": diverged,
                "foreign": foreign,
                "warnings": [finding._asdict() for _, finding in result.warnings],
            }
        )
        return
    sources = format_list(
        [f"{source} ({word_count:,})" for source, word_count in result.added.items()]
    )
    source_suffix = f" as {sources}" if added_count else ""
    print_message(
        f"Added {format_count(added_count, 'word')} to "
        f"{workspace.project.directory}{source_suffix}."
    )
    if result.unchanged_count:
        print_message(f"Already in the project: {format_count(result.unchanged_count, 'word')}.")
        if not (added_count or annotator or any(map(bundles.is_bundle, files))):
            print_message("If they are another annotator's, --as NAME stores them under that name.")
    if result.superseded:
        superseded_forms = format_list(result.superseded)
        print_message(
            f"These replace an earlier version, which stays in the history: {superseded_forms}."
        )


def _report_versions(result: ImportResult) -> None:
    """Warn about the annotations that the import removed, and the words that it skipped."""
    for line in result.removed[:MAX_LISTED_WARNINGS]:
        print_warning(f"Removed from {line}.")
    if len(result.removed) > MAX_LISTED_WARNINGS:
        print_warning(f"{len(result.removed):,} words had annotations removed; --json lists them.")
    if result.outdated:
        print_warning(
            f"Skipped, because the project has a later version: {format_list(result.outdated)}."
        )
    if result.removed or result.outdated:
        print_warning(
            "`chainkit queue history WORD` lists versions, and `queue restore` restores one."
        )
    if result.copied and result.added:
        print_warning(
            f"Skipped as copies of the project's work: {format_list(result.copied)}. "
            "If the file is another rater's, --as NAME stores all of it under that name."
        )


@app.command("validate", epilog="Example: chainkit validate ana.json")
def validate_annotations(
    file: Annotated[
        Path, typer.Argument(help="Input file: ChainNet JSON, an edge list or a table.")
    ],
    encoding: EncodingOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Validate a file against the annotation rules. Exits with status 1 on any violation."""
    with open_workspace(project, encoding) as workspace:
        words = list(read_annotations(workspace, file))
        findings = [finding for word in words for finding in check(word)]
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        for finding in findings:
            print_message(str(finding))
        print_message(
            f"{file}: {format_count(len(words), 'word')}, {format_count(len(findings), 'fault')}."
        )
    if findings:
        raise typer.Exit(1)
