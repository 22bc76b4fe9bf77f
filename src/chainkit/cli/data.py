"""`chainkit data`: list and download the external datasets."""

__lazy_modules__ = [
    "chainkit",
    "chainkit.downloads.datasets",
    "chainkit.downloads.directories",
    "chainkit.downloads.wordnet",
    "chainkit.lexicon.lexicon",
    "chainkit.sources.published",
    "chainkit.storage.paths",
    "chainkit.workspace",
]

import os
from typing import Annotated, Any

import typer

from chainkit import downloads
from chainkit.cli.common import JsonOption, ProjectOption, open_workspace, print_json, print_message
from chainkit.downloads.datasets import locate_dataset
from chainkit.downloads.directories import is_offline
from chainkit.downloads.wordnet import locate_wordnet
from chainkit.error_reports import report_error
from chainkit.errors import UnavailableError, UsageError
from chainkit.lexicon.lexicon import get_lexicon_path, open_wordnet
from chainkit.sources.published import PublishedSource, get_index_path
from chainkit.storage.paths import get_cache_directory
from chainkit.workspace import Workspace

DOWNLOAD_TITLES = {
    "wordnet": "WordNet 3.0",
    "chainnet": "ChainNet 1.0",
    "study": "ChainNet's agreement study",
    "semcor": "SemCor 3.0",
    "wsd-eval": "The WSD evaluation data",
    "impli": "IMPLI",
    "figqa": "Fig-QA",
}
_STATUS_LABELS = {"ready": "ready", "found": "found, not yet indexed", "missing": "not fetched"}

app = typer.Typer(
    help="List and download WordNet, the published ChainNet and the corpora.",
    epilog="Example: chainkit data status",
    no_args_is_help=True,
)


@app.command("status", epilog="Example: chainkit data status --json")
def show_status(as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """Show which datasets are installed, and their paths. Downloads nothing."""
    rows = [_get_dataset_status(name) for name in DOWNLOAD_TITLES]
    if as_json:
        print_json(rows)
        return
    for row in rows:
        print_message(f"{row['name']:<9} {row['title']:<27} {_STATUS_LABELS[row['status']]}")
        if row["path"]:
            print_message(f"{'':<9} {row['path']}")
    print_message(f"\nCache: {get_cache_directory()}")
    if mirror := os.environ.get("CHAINKIT_MIRROR"):
        mirror_exists = os.path.isdir(os.path.expanduser(mirror))  # noqa: PTH111, PTH112
        print_message(f"Mirror: {mirror}" + ("" if mirror_exists else " (no such directory)"))
    if is_offline():
        print_message("CHAINKIT_OFFLINE is set, so nothing is downloaded.")
    elif any(row["status"] == "missing" for row in rows):
        print_message("Each is fetched on first use. `chainkit data fetch` downloads them all now.")


@app.command("fetch", epilog="Example: chainkit data fetch chainnet")
def fetch_datasets(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="DOWNLOAD", help=f"Any of {', '.join(DOWNLOAD_TITLES)}. Default: all."
        ),
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Download and index datasets now instead of on first use, for example to work offline."""
    requested = list(dict.fromkeys(name.lower() for name in names or DOWNLOAD_TITLES))
    for name in requested:
        if name not in DOWNLOAD_TITLES:
            raise UsageError(
                f"Unknown dataset “{name}”", f"Choose from: {', '.join(DOWNLOAD_TITLES)}."
            )
    failures = {}
    with open_workspace(project, allow_missing=True) as workspace:
        for name in requested:
            try:
                _prepare_dataset(name, workspace)
            except UnavailableError as error:
                failures[name] = error
    if as_json:
        print_json(
            [
                _get_dataset_status(name)
                | {"error": str(failures[name]) if name in failures else None}
                for name in requested
            ]
        )
    for name in requested:
        if name in failures:
            report_error(failures[name])
        elif not as_json:
            print_message(f"{DOWNLOAD_TITLES[name]} is ready.")
    if failures:
        raise typer.Exit(1)


def _prepare_dataset(name: str, workspace: Workspace) -> None:
    """Download the dataset `name` if it is missing, and build and verify its index, if any."""
    if name == "wordnet":
        open_wordnet(workspace.progress).database.verify_checksum(workspace.progress)
    elif name == "chainnet":
        PublishedSource(workspace.progress).database.verify_checksum(workspace.progress)
    else:
        downloads.fetch_dataset(name, workspace.progress)


def _get_dataset_status(name: str) -> dict[str, Any]:
    index_path = {"wordnet": get_lexicon_path(), "chainnet": get_index_path()}.get(name)
    if index_path and index_path.is_file():
        status, path = "ready", str(index_path)
    elif local_path := locate_wordnet() if name == "wordnet" else locate_dataset(name):
        status, path = "found" if index_path else "ready", str(local_path)
    else:
        status, path = "missing", None
    return {"name": name, "title": DOWNLOAD_TITLES[name], "status": status, "path": path}
