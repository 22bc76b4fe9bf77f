"""`chainkit show`: print one word."""

__lazy_modules__ = ["chainkit.cli"]

from typing import Annotated

import typer

from chainkit.cli import word_output
from chainkit.cli.common import JsonOption, ProjectOption, open_workspace, print_json, print_warning

app = typer.Typer()


@app.command("show", epilog="Example: chainkit show march --source sample")
def show_word(
    word: Annotated[str, typer.Argument(help="A noun, singular or plural.")],
    source: Annotated[
        str | None,
        typer.Option(
            help="Source to show. Default: the first that has the word, in the order "
            "chainnet, project, sample, model."
        ),
    ] = None,
    outline: Annotated[
        bool, typer.Option("--outline", help="Print only the outline, without the diagram.")
    ] = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Print a word's chains, definitions and slippages."""
    with open_workspace(project) as workspace:
        result, hint = word_output.find_word(workspace, word, source)
    first_reading, *other_readings = result.readings
    if as_json:
        print_json(first_reading)
        if result.source is None:
            print_warning(
                f"No source has annotated “{first_reading.form}”, "
                "so these are its unannotated senses."
            )
        elif other_readings:
            print_warning(
                f"This is the first of {len(result.readings)} readings; `export` writes them all."
            )
    else:
        word_output.print_word(result, outline)
    word_output.record_word_view(workspace, result, hint)
