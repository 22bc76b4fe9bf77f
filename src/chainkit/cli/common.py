"""Options, workspace setup and output functions shared by all commands."""

__lazy_modules__ = ["chainkit.formats.release", "chainkit.workspace", "rich.console", "rich.table"]

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

from chainkit.cli.progress_bars import show_progress
from chainkit.formats.release import dump_json
from chainkit.text import escape_control_characters
from chainkit.workspace import Workspace

ProjectOption = Annotated[
    Path | None,
    typer.Option(
        "--project", metavar="DIR", help="Use this project directory instead of the default."
    ),
]
EncodingOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Character encoding of a non-Unicode table, such as cp1252."),
]
UnblindOption = Annotated[
    bool,
    typer.Option("--unblind", help="Show overlap and repeats even if your own queue is blind."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON on stdout.")]


def set_project_directory(directory: Path | None) -> None:
    """Store `directory` in CHAINKIT_PROJECT, which subcommands and child processes inherit."""
    if directory is not None:
        os.environ["CHAINKIT_PROJECT"] = str(directory.expanduser().resolve())


@contextmanager
def open_workspace(
    project: Path | None = None, encoding: str | None = None, allow_missing: bool = False
) -> Iterator[Workspace]:
    """Open the workspace and show progress on stderr until the block exits.

    Print results after the block, so that they do not interleave with the progress bars.

    Args:
        project: The project directory, or None for the default.
        encoding: The character encoding of non-Unicode input tables.
        allow_missing: Allow a project that does not exist yet. Set by commands that may create it,
            and by those that need no project.
    """
    set_project_directory(project)
    with show_progress() as progress:
        workspace = Workspace.open(progress=progress, allow_missing=allow_missing)
        workspace.encoding = encoding
        yield workspace


def create_console(stderr: bool = False) -> Console:
    """Return a Rich console on stdout, or on `stderr`, with markup, emoji and highlighting off."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str | int]]) -> None:
    """Print `rows` under `headings`. Numeric columns are right-aligned, and long cells wrap."""
    cells = [
        [f"{cell:,}" if isinstance(cell, int) else escape_control_characters(cell) for cell in row]
        for row in rows
    ]
    table = Table(box=None, pad_edge=False)
    for index, heading in enumerate(headings):
        is_numeric = all(row[index].startswith(tuple("–0123456789")) for row in cells)
        table.add_column(heading, justify="right" if is_numeric else "left", overflow="fold")
    for row in cells:
        table.add_row(*row)
    create_console().print(table)


def format_percent(fraction: float | None) -> str:
    """Format `fraction` as a percentage without the % sign, or as a dash if it is None."""
    return "–" if fraction is None else f"{100 * fraction:.1f}"


def print_message(message: str) -> None:
    """Print `message` on stdout, with control characters replaced by visible symbols."""
    print(escape_control_characters(message))


def print_warning(*messages: str) -> None:
    """Print each of `messages` on stderr, so that JSON on stdout stays valid."""
    for message in messages:
        print(escape_control_characters(message), file=sys.stderr)


def print_json(value: Any) -> None:
    """Write `value` to stdout as UTF-8 JSON, whatever the encoding of the stream."""
    sys.stdout.flush()
    sys.stdout.buffer.write(dump_json(value))


def report_hidden_words(hidden_forms: frozenset[str]) -> None:
    """Warn that the words of blind queues were omitted, unless `hidden_forms` is empty."""
    if hidden_forms:
        print_warning("The words of your blind queues are not listed. --unblind lists them.")
