"""The implementation of `chainkit show`.

Imports dominate its run time, so this module imports neither Typer nor Rich's console.
"""

import os
import shutil
import sys

from chainkit.drawing import captions
from chainkit.drawing.diagram import Diagram
from chainkit.drawing.outline import render_outline
from chainkit.drawing.styled_text import Line, Span, get_plain_text, render_ansi, wrap_line
from chainkit.errors import ChainkitError
from chainkit.sources import published
from chainkit.storage.paths import get_default_project_directory
from chainkit.text import format_list, sanitize_line
from chainkit.workspace import LookupResult, Workspace

MIN_WIDTH, MAX_WIDTH = 20, 120


def find_word(
    workspace: Workspace, query: str, source: str | None = None
) -> tuple[LookupResult, str | None]:
    """Look up `query` in `source`, or by default in the first source that has it.

    Returns:
        The lookup result, and a hint on downloading ChainNet if that source was unavailable.
    """
    if source:
        return _find_in_source(workspace, query, source), None
    is_chainnet_missing = workspace.uses_wordnet and not published.try_fetch_chainnet(workspace)
    result = workspace.look_up_word(query) or workspace.look_up_word(workspace.resolve_word(query))
    assert result
    return result, published.get_download_hint() if is_chainnet_missing else None


def print_word(result: LookupResult, outline_only: bool = False) -> None:
    """Print each reading in `result`, without diagrams if `outline_only`. Respects NO_COLOR."""
    lines = _render_readings(result, outline_only)
    use_ansi = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    use_color = not os.environ.get("NO_COLOR")
    text = "".join(
        (render_ansi(line, use_color) if use_ansi else get_plain_text(line)).rstrip() + "\n"
        for line in lines
    )
    # Write UTF-8 bytes, because the encoding of a pipe may lack box-drawing characters.
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


def record_word_view(workspace: Workspace, result: LookupResult, hint: str | None) -> None:
    """Print `hint`, if any, on stderr, and record in `workspace` that `result` was viewed.

    Only the default project is created to record a view, so a mistyped --project creates nothing.
    """
    if hint:
        print(hint, file=sys.stderr)
    form, project = result.readings[0].form, workspace.project
    should_record = project.exists or project.directory == get_default_project_directory().resolve()
    if should_record and result.source and result.source not in workspace.get_viewed_sources(form):
        workspace.record_views([(form, result.source)])


def _find_in_source(workspace: Workspace, query: str, name: str) -> LookupResult:
    source = workspace.open_source(name)
    if readings := source.readings(query) or source.readings(form := workspace.resolve_word(query)):
        return LookupResult(source.name, readings)
    # Skip the agreement study's raters, which take seconds to load.
    names = (
        candidate
        for candidate in workspace.list_source_names()
        if not candidate.startswith("study:")
    )
    alternatives = [candidate for candidate in names if form in workspace.open_source(candidate)]
    raise ChainkitError(
        f"The source {source.name} does not have “{form}”",
        f"Sources that have it: {format_list(alternatives, 8)}."
        if alternatives
        else "No source has it yet. Omit --source to show its unannotated senses.",
    )


def _render_readings(result: LookupResult, outline_only: bool) -> list[Line]:
    width = max(MIN_WIDTH, min(shutil.get_terminal_size().columns, MAX_WIDTH))
    lines: list[Line] = []
    for number, word in enumerate(result.readings, start=1):
        details = [*captions.summarize_word(word), captions.format_source(result.source)]
        if len(result.readings) > 1:
            details.append(f"reading {number} of {len(result.readings)}")
        heading = [Span(sanitize_line(word.form), "bold"), Span(f" · {' · '.join(details)}")]
        lines += [*wrap_line(heading, width), []]
        if result.source and not outline_only and (diagram := Diagram(word, width)).box_layout:
            lines += [*diagram.render_lines(), []]
        lines += [*render_outline(word, width, detail="slippages"), []]
    return lines[:-1]
