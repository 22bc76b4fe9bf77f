"""`chainkit coverage`: the fraction of the lexicon that a source annotates."""

__lazy_modules__ = ["chainkit.evaluation.coverage"]

from decimal import Decimal
from typing import Annotated

import typer

from chainkit.cli.common import (
    EncodingOption,
    JsonOption,
    ProjectOption,
    open_workspace,
    print_json,
    print_message,
    print_table,
    print_warning,
)
from chainkit.evaluation.coverage import compute_coverage
from chainkit.text import format_count, format_list

app = typer.Typer()


@app.command("coverage", epilog="Example: chainkit coverage --source chainnet")
def report_coverage(
    source: Annotated[
        str, typer.Option(metavar="SOURCE", help="Source name or annotation file.")
    ] = "project",
    encoding: EncodingOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Count annotated words by number of senses, as in Table 1 of the ChainNet paper."""
    with open_workspace(project, encoding) as workspace:
        annotated = workspace.open_source_or_file(source)
        lexicon = workspace.lexicon
        rows, unknown_forms = compute_coverage(lexicon.get_sense_counts(), annotated.forms())
    if unknown_forms:
        print_warning(f"Not in {lexicon.name}, so not counted: {format_list(unknown_forms)}.")
    if as_json:
        print_json([row._asdict() | {"coverage": row.annotated / row.words} for row in rows])
        return
    annotated_count = sum(row.annotated for row in rows)
    word_count = sum(row.words for row in rows)
    print_message(
        f"{annotated.name}: "
        f"{annotated_count:,} of {format_count(word_count, 'polysemous word')} in {lexicon.name}"
    )
    print_table(
        ["senses", "options", "annotated", "words", "coverage"],
        [
            [senses, _format_large_number(options), annotated, words, f"{annotated / words:.0%}"]
            for senses, options, annotated, words in rows
        ],
    )


def _format_large_number(number: int) -> str:
    # The number of possible annotations of a word with very many senses overflows a float.
    return f"{number:,}" if number < 10**9 else f"{Decimal(number):.2e}"
