"""The commands that open the TUI."""

__lazy_modules__ = ["chainkit.tui.app"]

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from chainkit.cli.common import ProjectOption, open_workspace
from chainkit.errors import UsageError
from chainkit.tui.app import run_app

app = typer.Typer()

AnnotatorOption = Annotated[
    str | None,
    typer.Option("--as", metavar="NAME", help="Your annotator name. It is saved for this project."),
]


@app.command("browse", epilog="Example: chainkit browse march")
def browse_lexicon(
    word: Annotated[str | None, typer.Argument(help="The word to open first.")] = None,
    source: Annotated[str | None, typer.Option(help="Source whose annotations to show.")] = None,
    annotator: AnnotatorOption = None,
    project: ProjectOption = None,
) -> None:
    """Search the lexicon and view each word's sense chains."""
    open_screen("browse", project, annotator, word=word, source=source)


@app.command("annotate", epilog="Example: chainkit annotate neck leaf --as ana")
def annotate_words(
    words: Annotated[
        list[str] | None, typer.Argument(help="The words to annotate. Default: your queues.")
    ] = None,
    annotator: AnnotatorOption = None,
    project: ProjectOption = None,
) -> None:
    """Annotate the senses of words with labels, parents and feature slippages."""
    open_screen("annotate", project, annotator, words=words or [])


def open_screen(
    page: str,
    project: Path | None,
    annotator: str | None = None,
    save_annotator: bool = True,
    **screen_options: Any,
) -> None:
    """Load the lexicon, with progress on stderr, and run the TUI.

    Args:
        page: The name of the initial screen.
        project: The project directory, or None for the default.
        annotator: The annotator to act as, or None for the saved one.
        save_annotator: Save `annotator` as the project's default.
        **screen_options: Keyword arguments for the initial screen.
    """
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError(
            "No terminal",
            "The TUI requires a terminal. `chainkit show WORD` prints a word without one.",
        )
    allow_missing = page == "annotate" or bool(screen_options.get("raters"))
    with open_workspace(project, allow_missing=allow_missing) as workspace:
        if annotator is not None:
            (workspace.save_annotator if save_annotator else workspace.set_annotator)(annotator)
        workspace.load_lexicon()
        if screen_options.get("source"):
            screen_options["source"] = workspace.open_source(screen_options["source"]).name
        if screen_options.get("words"):
            screen_options["words"] = [
                workspace.resolve_word(word) for word in screen_options["words"]
            ]
    if exit_status := run_app(workspace, page, **screen_options):
        raise typer.Exit(exit_status)
