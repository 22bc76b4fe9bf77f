"""`chainkit init`: create a project, with WordNet or a custom lexicon."""

__lazy_modules__ = [
    "chainkit.lexicon.custom",
    "chainkit.lexicon.lexicon",
    "chainkit.project",
    "chainkit.project.database",
]

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from chainkit.cli.common import EncodingOption, JsonOption, print_json, print_message, print_warning
from chainkit.cli.progress_bars import show_progress
from chainkit.errors import UsageError
from chainkit.lexicon.custom import read_inventory
from chainkit.lexicon.lexicon import WORDNET
from chainkit.project import inventory
from chainkit.project.database import Project
from chainkit.text import format_count

app = typer.Typer()


@app.command("init", epilog="Example: chainkit init spanish --lexicon senses.csv --language es")
def initialize_project(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The project directory.")],
    lexicon: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Custom lexicon: WN-LMF (plain, compressed or in an archive), or a table with "
            "word, sense id and definition columns.",
        ),
    ] = None,
    language: Annotated[
        str | None, typer.Option(metavar="CODE", help="Language code of the lexicon, such as es.")
    ] = None,
    pos: Annotated[
        Literal["n", "v", "a", "r"], typer.Option(help="Part of speech to read from WN-LMF.")
    ] = "n",
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
) -> None:
    """Create a project that uses WordNet's nouns or a custom lexicon."""
    if lexicon is None and (language or encoding or pos != "n"):
        raise UsageError(
            "Missing --lexicon", "--language, --pos and --encoding require --lexicon FILE."
        )
    project = Project(directory)
    existed, previous_metadata = project.exists, inventory.load_lexicon_metadata(project)
    warnings: list[str] = []
    with show_progress() as progress:
        if lexicon is not None:
            senses = read_inventory(lexicon, language, pos, encoding, progress, warnings.append)
            inventory.set_lexicon(project, senses)
        elif not existed:
            with project.begin_transaction():
                pass
        metadata = inventory.load_lexicon_metadata(project)
        sense_counts = (
            inventory.open_lexicon(project, progress).catalog.sense_counts if metadata else b""
        )
    print_warning(*warnings)
    polysemous_count = sum(sense_count > 1 for sense_count in sense_counts)
    if as_json:
        print_json(
            {
                "project": str(project.directory),
                "created": not existed,
                "lexicon": metadata.name if metadata else WORDNET,
                "language": metadata.language if metadata else "en",
                "words": len(sense_counts) if metadata else None,
                "senses": sum(sense_counts) if metadata else None,
                "polysemous": polysemous_count if metadata else None,
            }
        )
        return
    if not existed:
        print_message(f"Created the project {project.directory}.")
    elif metadata == previous_metadata:
        print_message(f"{project.directory} is already a project. Nothing was changed.")
    else:
        print_message(f"Changed the lexicon of {project.directory}.")
    if metadata:
        words = format_count(len(sense_counts), "word")
        size = f"{words} and {format_count(sum(sense_counts), 'sense')}"
        print_message(
            f"Lexicon: {metadata.name}, with {size}. "
            f"Words with several senses: {polysemous_count:,}."
        )
    else:
        print_message(f"Lexicon: the nouns of {WORDNET}.")
    print_message(f"Open it with: chainkit --project {shlex.quote(str(directory))}")
