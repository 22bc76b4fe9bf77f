"""`sworme build`, `list`, `show` and `split`."""

__lazy_modules__ = [
    "chainkit.corpus.corpora",
    "chainkit.corpus.syntax",
    "chainkit.tasks.sworme.datasets.alternations",
    "chainkit.tasks.sworme.datasets.building",
    "chainkit.tasks.sworme.datasets.dataset",
    "chainkit.tasks.sworme.datasets.description",
    "chainkit.tasks.sworme.datasets.partition",
    "chainkit.tasks.tagger.modeling.loading",
    "msgspec",
    "rich.table",
]

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from msgspec import to_builtins
from rich.table import Table

from chainkit.cli.common import (
    JsonOption,
    ProjectOption,
    create_console,
    open_workspace,
    print_json,
    print_message,
    print_warning,
)
from chainkit.corpus.corpora import open_corpora
from chainkit.corpus.syntax import require_spacy
from chainkit.errors import ChainkitError, UsageError
from chainkit.tasks.sworme.datasets.alternations import filter_table_6_pairs
from chainkit.tasks.sworme.datasets.building import (
    DatasetBuildOptions,
    build_dataset,
    resolve_dataset_directory,
)
from chainkit.tasks.sworme.datasets.dataset import (
    TAG_SOURCE_LABELS,
    Dataset,
    list_datasets,
    open_dataset,
)
from chainkit.tasks.sworme.datasets.description import describe_dataset, format_thresholds
from chainkit.tasks.sworme.datasets.partition import Partition
from chainkit.tasks.tagger.modeling.loading import get_tagged_copy
from chainkit.text import format_count, sanitize_line

app = typer.Typer()

DatasetArgument = Annotated[
    str | None,
    typer.Argument(metavar="[DATASET]", help="Dataset name or directory. Default: the newest."),
]
_THRESHOLD_DEFAULT_HELP = "the paper's {}, or less if the corpus is too small"
_POS_ALIASES = {
    "n": "n",
    "noun": "n",
    "v": "v",
    "verb": "v",
    "a": "a",
    "adj": "a",
    "adjective": "a",
}


class TagOrigin(StrEnum):
    """The values of `--tagged-by`: the origin of a corpus's sense tags."""

    PEOPLE = "people"
    MODEL = "model"


@app.command("build", epilog="Example: chainkit sworme build --corpus semcor")
def create_dataset(
    corpus: Annotated[
        list[str],
        typer.Option(
            metavar="NAME|FILE…",
            help="Input corpus: semcor, wordnet-examples, or files of raw text, tagged JSON Lines "
            "or WSD XML with its key file.",
        ),
    ],
    extra_files: Annotated[list[str] | None, typer.Argument(metavar="[FILE]…", hidden=True)] = None,
    name: Annotated[
        str | None,
        typer.Option(metavar="DATASET", help="Name for the new dataset. Default: the corpus name."),
    ] = None,
    pos: Annotated[
        list[str] | None,
        typer.Option(metavar="n,v,a", help="Parts of speech. Default: all. v and a require spaCy."),
    ] = None,
    min_words: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Minimum number of words per alternation.",
            show_default=_THRESHOLD_DEFAULT_HELP.format(50),
        ),
    ] = None,
    min_usages: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Minimum number of usages of a word in each meta-sense.",
            show_default=_THRESHOLD_DEFAULT_HELP.format(11),
        ),
    ] = None,
    max_words: Annotated[
        int, typer.Option(min=1, metavar="N", help="Maximum number of words per alternation.")
    ] = 100,
    min_confidence: Annotated[
        float,
        typer.Option(
            min=0,
            max=1,
            metavar="P",
            help="Skip model-labelled tags with a confidence below this threshold.",
        ),
    ] = 0.0,
    tagged_by: Annotated[
        TagOrigin | None,
        typer.Option(
            case_sensitive=False, help="Origin of the sense tags, for files that do not specify it."
        ),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite an existing dataset of the same name.")
    ] = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Find the systematic alternations in a corpus, and save their words' usages as a dataset."""
    names = [*corpus, *(extra_files or [])]
    options = DatasetBuildOptions(
        _parse_parts_of_speech(pos), min_words, min_usages, max_words, min_confidence, tagged_by
    )
    with open_workspace(project, allow_missing=True) as workspace:

        def tag_file(path: Path) -> Path:
            return get_tagged_copy(path, workspace.progress)

        directory = resolve_dataset_directory(workspace.project, name, Path(names[0]).stem, replace)
        meta_senses = workspace.meta_senses
        if options.needs_parse:
            require_spacy()
        corpora = open_corpora(names, workspace.lexicon, tag_file, workspace.progress)
        dataset = build_dataset(
            directory, corpora, meta_senses, options, workspace.progress, replace
        )
    if as_json:
        print_json(_serialize_dataset(dataset))
        print_warning(format_thresholds(dataset.metadata))
    else:
        print_message(f"Built {describe_dataset(dataset)}")
        print_message(
            "Browse it on the SWORME screen of `chainkit`, or run `chainkit sworme train`."
        )


@app.command("list", epilog="Example: chainkit sworme list --json")
def print_datasets(as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """List the project's datasets, newest first."""
    with open_workspace(project) as workspace:
        datasets = list_datasets(workspace.project)
    readable = []
    for dataset in datasets:
        try:
            readable.append((dataset, dataset.metadata))
        except ChainkitError as error:
            print_warning(str(error))
    if as_json:
        print_json([_serialize_dataset(dataset) for dataset, _ in readable])
    elif not datasets:
        print_message(
            "There are no datasets yet. `chainkit sworme build --corpus semcor` builds one."
        )
    else:
        rows = [
            (
                dataset.name,
                metadata.alternation_count,
                metadata.word_count,
                metadata.usage_count,
                TAG_SOURCE_LABELS[metadata.tagged_by],
            )
            for dataset, metadata in readable
        ]
        _print_table(("name", "alternations", "words", "usages", "senses"), rows)


@app.command("show", epilog="Example: chainkit sworme show semcor")
def show_dataset(
    name: DatasetArgument = None, as_json: JsonOption = False, project: ProjectOption = None
) -> None:
    """Print a dataset's provenance and alternations, with their most frequent words."""
    with open_workspace(project) as workspace:
        dataset = open_dataset(workspace.project, name)
    published = filter_table_6_pairs(alternation.pair for alternation in dataset.alternations)
    if as_json:
        pairs = [
            to_builtins(entry) | {"in_table6": entry.pair in published}
            for entry in dataset.alternations
        ]
        print_json(_serialize_dataset(dataset) | {"pairs": pairs})
        return
    rows = [
        (
            entry.alternation + " *" * (entry.pair in published),
            entry.word_count,
            entry.usage_count,
            ", ".join([word.word for word in dataset.words if word.pair == entry.pair][:4]),
        )
        for entry in dataset.alternations
    ]
    print_message(describe_dataset(dataset) + "\n")
    _print_table(("alternation", "words", "usages", "most frequent"), rows)
    print_message("* is in the paper's Table 6.")


@app.command("split", epilog="Example: chainkit sworme split semcor --alpha 0.6 --seed 0")
def split_dataset(
    name: DatasetArgument = None,
    alpha: Annotated[
        float, typer.Option(help="Fraction of words in the training set (α), less than 1.")
    ] = 0.6,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Random seed for the split.")] = 0,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Split a dataset, and write its text with each held-out word partitioned into two tokens."""
    with open_workspace(project) as workspace:
        partition = Partition(open_dataset(workspace.project, name), alpha, seed)
        directory, summary = partition.write_split(workspace.progress)
    if as_json:
        print_json(to_builtins(summary) | {"folder": str(directory)})
        return
    rows = [(role, word_count, summary.usages[role]) for role, word_count in summary.words.items()]
    _print_table(("role", "words", "usages"), rows)
    print_message(
        f"The held-out words became {format_count(summary.partitioned_tokens, 'new token')}. "
        f"{format_count(summary.masked_count, 'other occurrence')} of their lemmas became [UNK], "
        f"in a text of {format_count(summary.tokens, 'token')}.\nWrote {directory}"
    )


def _parse_parts_of_speech(values: list[str] | None) -> tuple[str, ...]:
    """Parse the `values` of --pos, such as "n,v" or "nouns", into letters. Default: all three."""
    selected: set[str] = set()
    for part in re.findall(r"[^,\s]+", ",".join(values or []).lower()) or "nva":
        letters = part if set(part) <= set("nva") else _POS_ALIASES.get(part.removesuffix("s"))
        if letters is None:
            raise UsageError(
                f"Unknown part of speech “{part}”", "--pos accepts n, v, a, or a list such as n,a."
            )
        selected.update(letters)
    return tuple(pos for pos in "nva" if pos in selected)


def _serialize_dataset(dataset: Dataset) -> dict[str, Any]:
    return {"name": dataset.name, **to_builtins(dataset.metadata), "folder": str(dataset.directory)}


def _print_table(headings: tuple[str, ...], rows: list[tuple[Any, ...]]) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        is_numeric = heading in ("alternations", "words", "usages")
        table.add_column(heading, justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(
            *(f"{cell:,}" if isinstance(cell, int) else sanitize_line(cell) for cell in row)
        )
    create_console().print(table)
