"""`queue create`, `screen`, `reassign` and `delete`: the commands that change assignments."""

__lazy_modules__ = [
    "chainkit.project.database",
    "chainkit.project.names",
    "chainkit.workflows.word_selection",
]

import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from chainkit.cli.common import (
    EncodingOption,
    JsonOption,
    ProjectOption,
    open_workspace,
    print_json,
    print_message,
    print_warning,
)
from chainkit.cli.queue.reports import report_batches
from chainkit.errors import UsageError
from chainkit.project import assignment
from chainkit.project.database import Project
from chainkit.project.names import resolve_annotator_name
from chainkit.text import escape_control_characters, format_count, format_list
from chainkit.workflows.word_selection import WordSelector

app = typer.Typer()

DEFAULT_OVERLAP = 0.1


def parse_fraction(raw_value: str | float) -> float:
    """Parse `raw_value`, such as "10%", "0.1" or "0,1", as a fraction between 0 and 1."""
    text = str(raw_value).replace(",", ".").strip()
    try:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value <= 1:
        raise typer.BadParameter(
            f"{escape_control_characters(text)} is not a fraction between 0 and 1, "
            "such as 10% or 0.1."
        )
    return value


AnnotatorsOption = Annotated[
    list[str],
    typer.Option("--for", metavar="NAME", help="Annotator to assign words to. Repeatable."),
]
WordListOption = Annotated[
    Path | None,
    typer.Option("--words", metavar="FILE", help="Select the words from this word list."),
]
BatchNameOption = Annotated[str | None, typer.Option(help="Name for the new batch.")]
SeedOption = Annotated[int, typer.Option(help="Random seed for sampling and assignment.")]
BatchArgument = Annotated[str, typer.Argument(help="Batch name, as shown by `queue list`.")]


@app.command(
    "create", epilog="Example: chainkit queue create --for ana --for ben --size 100 --repeats 5%"
)
def create_batch(
    annotators: AnnotatorsOption,
    size: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Number of words. Default: 100, or all words of --words."
        ),
    ] = None,
    words: WordListOption = None,
    frequencies: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Sample by the word frequencies in this file instead of the lexicon's.",
        ),
    ] = None,
    order: Annotated[
        Literal["random", "listed", "uncertainty"],
        typer.Option(
            metavar="ORDER",
            help="How to select and order the words: random, listed (the order of --words), or "
            "uncertainty (lowest parser confidence first, for active learning).",
        ),
    ] = "random",
    parse_source: Annotated[
        str | None,
        typer.Option(
            "--source", metavar="SOURCE", help="Run or file of parses, for --order uncertainty."
        ),
    ] = None,
    overlap: Annotated[
        float | None,
        typer.Option(
            parser=parse_fraction,
            metavar="FRACTION",
            help="Fraction of words assigned to all annotators, for inter-annotator agreement. "
            "Default: 10% if there are two or more annotators.",
        ),
    ] = None,
    repeats: Annotated[
        float,
        typer.Option(
            parser=parse_fraction,
            metavar="FRACTION",
            help="Fraction of each annotator's words to repeat, for intra-annotator agreement.",
        ),
    ] = 0,
    delay: Annotated[
        float,
        typer.Option(
            min=0, max=3650, metavar="DAYS", help="Days between a word's annotation and its repeat."
        ),
    ] = 42,
    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SOURCE", help="Exclude the words of this source, such as chainnet. Repeatable."
        ),
    ] = None,
    include_assigned: Annotated[
        bool,
        typer.Option(
            "--again", help="Include words that are already annotated or queued in this project."
        ),
    ] = False,
    max_senses: Annotated[
        int, typer.Option(min=2, help="Maximum number of senses of a sampled word.")
    ] = 10,
    name: BatchNameOption = None,
    seed: SeedOption = 0,
    encoding: EncodingOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Select a batch of words and assign it to annotators, in queues of 10."""
    if math.isnan(delay):
        raise UsageError(f"Invalid --delay: {delay}", "--delay must be a number of days.")
    if order == "listed" and words is None:
        raise UsageError("Missing --words", "--order listed requires --words FILE.")
    if parse_source is not None and order != "uncertainty":
        raise UsageError("--source requires --order uncertainty", f"The order is {order}.")
    if frequencies is not None and order != "random":
        raise UsageError(f"--frequencies conflicts with --order {order}", "Use only one of them.")
    with open_workspace(project, encoding, allow_missing=True) as workspace:
        names = _parse_annotator_names(workspace.project, annotators)
        selector = WordSelector(workspace, seed, words, max_senses)
        for excluded_source in exclude or ():
            selector.exclude_words(
                workspace.open_source_or_file(excluded_source).forms(), f"In {excluded_source}"
            )
        if not include_assigned:
            reason = "Already annotated or queued (--again includes them)"
            selector.exclude_words(assignment.get_assigned_words(workspace.project), reason)
        if order == "uncertainty":
            selected_forms = selector.select_by_uncertainty(
                size, workspace.open_source_or_file(parse_source or "model")
            )
        else:
            selected_forms = (
                selector.select_in_order(size)
                if order == "listed"
                else selector.select_by_frequency(size, frequencies)
            )
        batch = assignment.assign_words(
            workspace.project,
            selected_forms,
            names,
            name=name,
            overlap_fraction=DEFAULT_OVERLAP * (len(names) > 1) if overlap is None else overlap,
            repeat_fraction=repeats,
            delay_days=delay,
            keep_order=order != "random",
            seed=seed,
        )
    for warning in selector.notes:
        print_warning(warning)
    report_batches(workspace.project, as_json, batch)


@app.command("screen", epilog="Example: chainkit queue screen --for dana --reference chainnet")
def create_screening_batch(
    annotators: AnnotatorsOption,
    reference: Annotated[
        str, typer.Option(metavar="SOURCE", help="Gold source to score the answers against.")
    ],
    size: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Number of words. Default: 10, or all words of --words."
        ),
    ] = None,
    words: WordListOption = None,
    name: BatchNameOption = None,
    seed: SeedOption = 0,
    encoding: EncodingOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Create a screening test for new annotators. Their answers are excluded from the data."""
    with open_workspace(project, encoding, allow_missing=True) as workspace:
        names = _parse_annotator_names(workspace.project, annotators)
        gold = workspace.open_source(reference)
        selector = WordSelector(workspace, seed, words)
        for annotator in names:
            selector.exclude_words(
                assignment.get_annotator_words(workspace.project, annotator),
                f"Already seen by {annotator}",
            )
        selected_forms = selector.select_for_screening(size, gold)
        batch = assignment.create_screening(
            workspace.project, selected_forms, names, gold.name, name=name, seed=seed
        )
    for warning in selector.notes:
        print_warning(warning)
    report_batches(workspace.project, as_json, batch)


@app.command("reassign", epilog="Example: chainkit queue reassign batch-1 --from ana --to ben")
def reassign_batch(
    batch: BatchArgument,
    from_annotator: Annotated[
        str, typer.Option("--from", metavar="ANNOTATOR", help="The current annotator.")
    ],
    to_annotator: Annotated[
        str, typer.Option("--to", metavar="ANNOTATOR", help="The new annotator.")
    ],
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Move an annotator's unfinished words in a batch to another annotator."""
    with open_workspace(project) as workspace:
        database = workspace.project
        from_annotator = resolve_annotator_name(database, from_annotator)
        to_annotator = resolve_annotator_name(database, to_annotator)
        moved, dropped = assignment.reassign_words(
            database, assignment.find_batch(database, batch), from_annotator, to_annotator
        )
    if as_json:
        print_json({"from": from_annotator, "to": to_annotator, "moved": moved, "dropped": dropped})
        return
    print_message(
        f"Moved {format_count(len(moved), 'word')} from {from_annotator} to {to_annotator}."
    )
    if dropped:
        print_message(
            f"Withdrawn but not moved, because {to_annotator} already has them: "
            f"{format_list(dropped)}."
        )


@app.command("delete", epilog="Example: chainkit queue delete batch-1")
def delete_batch(
    batch: BatchArgument,
    annotator: Annotated[
        str | None,
        typer.Option("--for", metavar="NAME", help="Withdraw only this annotator's words."),
    ] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Withdraw the unfinished words of a batch. Submissions and drafts are kept."""
    with open_workspace(project) as workspace:
        database = workspace.project
        matched_batch = assignment.find_batch(database, batch)
        withdrawn_count = assignment.delete_batch(
            database, matched_batch, annotator and resolve_annotator_name(database, annotator)
        )
    if as_json:
        print_json({"batch": matched_batch.name, "withdrawn": withdrawn_count})
    else:
        print_message(
            f"Withdrew {format_count(withdrawn_count, 'unfinished word')} of {matched_batch.name}. "
            "Finished work is kept."
        )


def _parse_annotator_names(project: Project, values: list[str]) -> list[str]:
    """Split the comma-separated `values` of --for into names, deduplicated ignoring case."""
    names: dict[str, str] = {}
    for part in (part for value in values for part in value.split(",") if part.strip()):
        name = resolve_annotator_name(project, part)
        names.setdefault(name.casefold(), name)
    if not names:
        raise UsageError("--for names no annotator", "Use --for NAME once for each annotator.")
    return list(names.values())
