"""Export of the displayed word as an SVG, TikZ or Graphviz figure."""

__lazy_modules__ = ["chainkit.tui.base"]

import os
import re
from pathlib import Path

from chainkit.chains.model import Word
from chainkit.errors import UsageError
from chainkit.tui.base import BaseApp
from chainkit.tui.widgets.dialogs import ConfirmDialog, PromptDialog
from chainkit.workflows.export_rendering import FORMATS_BY_SUFFIX, render_export, write_files

_SUFFIXES = (".svg", ".tex", ".dot")
_QUESTION = "The extension sets the format: .svg, .tex for TikZ, or .dot for Graphviz."


def show_export_dialog(app: BaseApp, word: Word, filename: str = "") -> None:
    """Prompt for a path, starting from `filename`, and write a figure of `word` to it."""

    def write_figure(path: Path) -> None:
        write_files(
            render_export(
                app.workspace, FORMATS_BY_SUFFIX[path.suffix.lower()], path, [word], {}
            ).files,
            path,
        )
        app.show_notification(f"Saved {path}")

    def handle_filename(entered_path: str) -> None:
        path = Path(os.path.expanduser(entered_path.strip())).absolute()  # noqa: PTH111, the Path method can raise
        if path.suffix.lower() not in _SUFFIXES:
            show_export_dialog(app, word, entered_path)
            raise UsageError("Unknown format", f"“{path.name}” must end in .svg, .tex or .dot.")
        if os.path.exists(path):  # noqa: PTH110, the Path method can raise
            app.show_dialog(
                ConfirmDialog("Replace the file?", f"{path} exists."), lambda _: write_figure(path)
            )
        else:
            write_figure(path)

    filename = filename or re.sub(r"\W+", "-", word.form) + ".svg"
    app.show_dialog(
        PromptDialog(f"Export a figure of {word.form}", _QUESTION, filename), handle_filename
    )
