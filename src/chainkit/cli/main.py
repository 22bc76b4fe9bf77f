"""The root `chainkit` command. Each subcommand's module is imported only when it is needed."""

__lazy_modules__ = ["chainkit.cli.screens", "chainkit.training.distributed", "importlib"]

import io
import os
import sys
from importlib import import_module, metadata
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from chainkit.cli import completion
from chainkit.cli.common import ProjectOption, set_project_directory
from chainkit.cli.help import set_metavars
from chainkit.cli.screens import browse_lexicon
from chainkit.error_reports import report_error
from chainkit.errors import ChainkitError, UsageError, describe_os_error
from chainkit.runs.launcher import is_distributed
from chainkit.storage.input_tracking import track_inputs
from chainkit.training.distributed import run_distributed

# Command name → the module whose `app` defines it, and its panel heading in --help.
COMMANDS = {
    "browse": ("screens", "Words"),
    "show": ("show", "Words"),
    "annotate": ("screens", "Words"),
    "patterns": ("patterns", "Words"),
    "init": ("init", "Projects"),
    "queue": ("queue", "Projects"),
    "agree": ("agree", "Projects"),
    "adjudicate": ("adjudicate", "Projects"),
    "homonymy": ("homonymy", "Projects"),
    "coverage": ("coverage", "Projects"),
    "import": ("importing", "Files"),
    "export": ("export", "Files"),
    "validate": ("importing", "Files"),
    "data": ("data", "Files"),
    "parser": ("parser", "Models"),
    "sworme": ("sworme", "Models"),
    "flu": ("flu", "Models"),
    "corpus": ("corpus", "Models"),
    "runs": ("runs", "Models"),
}


class LazyCommandGroup(TyperGroup):
    """A Typer group that imports each command of `COMMANDS` on first access."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            # Load all commands, so that the usage error can suggest the closest name.
            self.commands = {name: self.get_command(ctx, name) for name in COMMANDS}
            return None
        module, panel = COMMANDS[cmd_name]
        group = typer.main.get_group(import_module(f"chainkit.cli.{module}").app)
        command: Any = group.commands.get(cmd_name, group)
        command.name, command.rich_help_panel = cmd_name, panel
        for subcommand in (command, *getattr(command, "commands", {}).values()):
            set_metavars(subcommand)
            completion.attach_completers(subcommand)
        return command

    def format_help(self, ctx: Any, formatter: Any) -> None:
        set_metavars(self)
        super().format_help(ctx, formatter)


app = typer.Typer(cls=LazyCommandGroup, pretty_exceptions_enable=False)


@app.callback(invoke_without_command=True, epilog="Example: chainkit show march")
def run_root_group(
    context: typer.Context,
    project: ProjectOption = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """The terminal workbench for polysemy. With no command, opens the Browse screen."""
    set_project_directory(project)
    context.with_resource(track_inputs())  # until the subcommand returns
    if version:
        print(f"chainkit {metadata.version('chainkit')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        browse_lexicon()


def main() -> None:
    """Run the Typer app, in a process group if a distributed launcher started this process."""
    if is_distributed():
        run_distributed(_run_command)
    else:
        _run_command()


def _run_command() -> None:
    """Run the Typer app, and convert expected exceptions to a message and an exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may not cover every character
        sys.stdout.reconfigure(errors="replace")
    if completion.is_completion_requested():
        completion.patch_typer_completion()
    try:
        app(prog_name="chainkit")
    except ChainkitError as error:
        report_error(error)
        sys.exit(error.exit_status)
    except UnicodeEncodeError as error:  # Python keeps undecodable arguments as lone surrogates
        hint = "Set the terminal and its locale to UTF-8, and run the command again."
        report_error(UsageError(f"{error.object[:60]!a} is not UTF-8 text", hint))
        sys.exit(UsageError.exit_status)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:  # such as a directory without search permission
        title = f"Cannot use {error.filename}" if error.filename else "Cannot continue"
        report_error(ChainkitError(title, describe_os_error(error)))
        sys.exit(ChainkitError.exit_status)
    except MemoryError:
        hint = "Split the input into smaller files, or use a machine with more memory."
        report_error(ChainkitError("Out of memory", hint))
        sys.exit(ChainkitError.exit_status)
