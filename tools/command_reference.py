"""Generate docs/commands.md from the CLI definition: `python -m tools.command_reference`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperArgument

from chainkit.cli import help as cli_help
from chainkit.cli.main import app

PAGE_PATH = Path(__file__).parent.parent / "docs" / "commands.md"
SHARED_OPTIONS = ("--json", "--project", "--encoding", "--detach")
INTRODUCTION = """\
# Commands

`python -m tools.command_reference` generates this page from the commands' own `--help`. With no
command, `chainkit` opens [Browse](browse.md), and `chainkit --version` prints the version.

A command exits with 0 on success, 1 for an error in the data, and 2 for a usage error.
Progress, notes and errors go to stderr. These options mean the same wherever they occur:

| option | meaning |
| --- | --- |
| `--json` | Print only JSON on stdout. Scores are fractions, and an undefined one is `null`. |
| `--project DIR` | The project directory, if not [the default one](settings.md). |
| `--encoding NAME` | The encoding of a table that is not Unicode, such as cp1252. |
| `--detach` | Train in the background, as a [run](runs.md), and return immediately. |

## Completion

```sh
chainkit --install-completion    # for bash, zsh or fish; then open a new terminal
```

Tab then completes commands, options, formats, words, sources, runs, datasets, batches and
annotators, from the project given on the command line. Spaces in a word are completed as
underscores, which every command accepts. Names that would need quoting are not offered.
`--show-completion` prints the script instead of installing it.
"""


def _iter_commands(group: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if hasattr(command, "list_commands"):
            yield from _iter_commands(command, (*path, name))
        else:
            yield (*path, name), command


CLI = typer.main.get_command(app)
COMMANDS = dict(_iter_commands(CLI))
"""Each command by its path, such as ("parser", "train")."""


def parse_command(arguments: list[str]) -> tuple[str, ...]:
    """Return the command path in `arguments` without running it. Raise if Typer rejects them."""
    command, path = CLI, ()
    # These eager options would run during parsing.
    arguments = [
        w for w in arguments if w not in ("--help", "--install-completion", "--show-completion")
    ]
    while hasattr(command, "list_commands") and arguments:
        with command.make_context("chainkit", list(arguments)) as context:
            arguments = context._protected_args + context.args
            if arguments:
                name, command, arguments = command.resolve_command(context, arguments)
                path += (name,)
    if path in COMMANDS:
        command.make_context(path[-1], list(arguments)).close()
    return path


def render_reference() -> str:
    """Return the Markdown source of docs/commands.md."""
    groups: dict[str, list[str]] = {}
    for path in COMMANDS:
        heading = CLI.get_command(None, path[0]).rich_help_panel
        groups.setdefault(heading, []).append(f"[{' '.join(path)}](#{'-'.join(path)})")
    index = "".join(f"| {heading} | {', '.join(links)} |\n" for heading, links in groups.items())
    sections = (_render_section(path, command) for path, command in COMMANDS.items())
    contents = f"## All commands\n\n| for | commands |\n| --- | --- |\n{index}"
    return "\n".join([INTRODUCTION, contents, *sections])


def _render_section(path: tuple[str, ...], command: Any) -> str:
    visible_parameters = [parameter for parameter in command.params if not parameter.hidden]
    rows = [
        _render_row(parameter)
        for parameter in visible_parameters
        if parameter.opts[0] not in SHARED_OPTIONS
    ]
    shared_options = [
        f"`{option}`"
        for option in SHARED_OPTIONS
        if any(option in p.opts for p in visible_parameters)
    ]
    parts = [
        f"### {' '.join(path)}",
        " ".join(command.help.split()),
        "```sh\n" + "\n".join(get_example_lines(command)) + "\n```",
        rows and "\n".join(["| parameter | meaning |", "| --- | --- |", *rows]),
        shared_options and f"{'Also' if rows else 'Options:'} {', '.join(shared_options)}.",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def get_example_lines(command: Any) -> list[str]:
    """Return the example command lines in the epilog of `command`."""
    return [line[line.index("chainkit ") :] for line in command.epilog.splitlines() if line]


def _render_row(parameter: Any) -> str:
    if isinstance(parameter, TyperArgument):
        name, notes = cli_help.format_argument_usage(parameter), []
    else:
        name = f"{', '.join(parameter.opts + parameter.secondary_opts)} {parameter.metavar}"
        notes = ["Required."] * parameter.required
    default = parameter.show_default if isinstance(parameter.show_default, str) else None
    if default is None and not isinstance(parameter.default, bool):
        default = parameter.default
    notes += [f"Default: {default}."] * (default is not None)
    cells = f"`{name.strip()}`", " ".join([parameter.help or "", *notes])
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    PAGE_PATH.write_text(render_reference(), "utf-8")
