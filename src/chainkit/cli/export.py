"""`chainkit export`: write annotations to a file."""

__lazy_modules__ = [
    "chainkit.storage.files",
    "chainkit.workflows.exporting",
    "chainkit.workflows.export_rendering",
]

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
from chainkit.errors import UsageError
from chainkit.storage.files import is_stream
from chainkit.text import format_count, format_list
from chainkit.workflows.export_rendering import (
    FOREST_ONLY_FORMATS,
    FORMATS_BY_SUFFIX,
    render_export,
    write_files,
)
from chainkit.workflows.exporting import DisputePolicy, record_shown_readings, select_readings

app = typer.Typer()

ExportFormat = Literal["chainnet", "simple", "edges", "csv", "lmf", "svg", "dot", "tikz"]


@app.command("export", epilog="Example: chainkit export --format chainnet -o out.json")
def export_annotations(
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="Output file, or output directory for the simple and edges formats.",
        ),
    ],
    format: Annotated[
        ExportFormat | None,
        typer.Option(
            case_sensitive=False,
            help="Output format. Default: inferred from the extension of PATH.",
        ),
    ] = None,
    source: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE",
            help="Source name or annotation file. Default: the project, with the adjudicated "
            "version of each word that has one.",
        ),
    ] = None,
    words: Annotated[
        list[str] | None,
        typer.Option(
            "--word",
            metavar="WORD",
            help="Export only this word. Repeatable. Without --source, a word that is not in "
            "the project is looked up as in `show`.",
        ),
    ] = None,
    disputed: Annotated[
        Literal["stop", "skip", "keep"],
        typer.Option(
            help="How to handle a word that annotators disagree on and that is not adjudicated, "
            "or that was revised after adjudication."
        ),
    ] = "stop",
    base: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The WN-LMF wordnet to extend, for --format lmf."),
    ] = None,
    encoding: EncodingOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Export annotations as ChainNet JSON, edge lists, CSV or WN-LMF, or as SVG, DOT or TikZ."""
    output_format = format or FORMATS_BY_SUFFIX.get(output.suffix.lower())
    if output_format is None:
        raise UsageError(
            "Unknown output format",
            f"The extension of {output} does not identify one. Use --format.",
        )
    if base is not None and output_format != "lmf":
        raise UsageError("--base requires --format lmf", f"The output format is {output_format}.")
    if disputed == "keep" and output_format in FOREST_ONLY_FORMATS:
        raise UsageError(
            f"{output_format} stores one reading per word",
            "Use --disputed skip instead of --disputed keep.",
        )
    with open_workspace(project, encoding) as workspace:
        selection = select_readings(
            workspace,
            source,
            words or (),
            DisputePolicy(disputed),
            output_format not in FOREST_ONLY_FORMATS,
        )
        result = render_export(
            workspace, output_format, output, selection.words, selection.metadata, base
        )
        exported_forms = {word.form for word in result.words}
        # Record the views first: a reader that closes the pipe early has already seen output.
        record_shown_readings(
            workspace, [pair for pair in selection.views if pair[0] in exported_forms]
        )
        backup_notes = write_files(result.files, output)
    print_warning(*selection.notes, *result.notes, *backup_notes)
    word_count = len(exported_forms)
    model_labelled_count = len({word.form for word in result.words if word.model_labelled})
    if as_json:
        print_json(
            {
                "format": output_format,
                "files": [str(path) for path in result.files],
                "sources": selection.sources,
                "words": word_count,
                "readings": len(result.words),
                "model_labelled": model_labelled_count,
                "disputed": selection.disputed,
            }
        )
        return
    suffix = f" ({model_labelled_count:,} model-labelled)" if model_labelled_count else ""
    # If the export goes to stdout, print the summary on stderr.
    print_summary = print_warning if is_stream(output) else print_message
    print_summary(
        f"Wrote {format_count(word_count, 'word')}{suffix} from "
        f"{format_list(selection.sources)} to {output}."
    )
