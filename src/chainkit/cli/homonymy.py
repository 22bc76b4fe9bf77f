"""`chainkit homonymy`: compare homonymy clusters with an external clustering."""

__lazy_modules__ = [
    "chainkit.evaluation.homonymy",
    "chainkit.formats.clusters",
    "chainkit.workflows.exporting",
]

from pathlib import Path
from typing import Annotated

import typer

from chainkit.cli.common import (
    EncodingOption,
    JsonOption,
    ProjectOption,
    open_workspace,
    print_json,
    print_message,
)
from chainkit.evaluation.homonymy import HomonymyComparison, compare_homonymy
from chainkit.formats.clusters import read_clusters
from chainkit.text import format_count, format_list, sanitize_line
from chainkit.workflows.exporting import record_shown_readings

app = typer.Typer()


@app.command("homonymy", epilog="Example: chainkit homonymy etymology.csv --source adjudicated")
def report_homonymy(
    file: Annotated[
        Path,
        typer.Argument(
            help="A table with word, sense and cluster columns, or JSON in the format of "
            "chainnet_homonymy.json."
        ),
    ],
    source: Annotated[str | None, typer.Option(help="Source name or annotation file.")] = None,
    top: Annotated[int, typer.Option(min=0, help="Number of differing words to list.")] = 10,
    encoding: EncodingOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare a source's homonyms with your own sense clusters, such as etymological ones."""
    with open_workspace(project, encoding) as workspace:
        clusters = read_clusters(file, encoding)
        annotations = workspace.open_source_or_file(source or workspace.get_default_source())
        result = compare_homonymy(annotations, clusters)
        listed = result.different if as_json else result.different[:top]
        record_shown_readings(workspace, [(word.word, annotations.name) for word in listed])
    if as_json:
        print_json(
            {
                "source": annotations.name,
                "words": len(result.compared),
                **result.compute_metrics(),
                "left_out": {
                    reason.name.lower(): forms for reason, forms in result.skipped.items()
                },
                "differences": [word._asdict() for word in result.different],
            }
        )
    else:
        _print_comparison(result, sanitize_line(annotations.name), top)


def _print_comparison(result: HomonymyComparison, source: str, limit: int) -> None:
    print_message(
        f"{source} against the file: {format_count(len(result.compared), 'word')} compared."
    )
    for reason, forms in result.skipped.items():
        print_message(
            f"Excluded: {format_count(len(forms), 'word')} {reason} ({format_list(forms, 3)})."
        )
    if not result.compared:
        print_message("All metrics are undefined, because no word has the same senses in both.")
        return
    metrics, different = result.compute_metrics(), result.different
    print_message(
        f"\nThe clusters differ for {format_count(len(different), 'word')} "
        f"({metrics['different']:.1%})."
    )
    if different:
        print_message(f"Of those, homonymy only in {source}: {metrics['only_source']:.1%}.")
        print_message(f"Of those, homonymy only in the file: {metrics['only_file']:.1%}.")
    source_mean, file_mean = metrics["source_clusters"], metrics["file_clusters"]
    print_message(f"Clusters per word: {source_mean:.2f} in {source}, {file_mean:.2f} in the file.")
    print_message(f"Mean ARI: {metrics['ari']:.3f}.")
    if listed := different[:limit]:
        print_message(f"\nLargest differences, with the clusters of {source} and then of the file:")
        for word in listed:
            print_message(
                f"{word.word} ({word.relation}): "
                f"{_format_clusters(word.source)}  ≠  {_format_clusters(word.file)}"
            )


def _format_clusters(clusters: list[list[str]]) -> str:
    return " ".join(f"{{{' '.join(cluster)}}}" for cluster in clusters)
