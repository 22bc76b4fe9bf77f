"""The entry point, with a fast path that does not import Typer.

Importing Typer and Pydantic takes longer than running `show`, so the two most common calls,
`chainkit` and `chainkit show WORD`, bypass them. All other calls go to Typer. These two fall back
to Typer if they have progress to show or an error to report.
"""

__lazy_modules__ = [
    "chainkit.cli",
    "chainkit.cli.main",
    "chainkit.error_reports",
    "chainkit.tui.app",
    "chainkit.workspace",
]

import gc
import os
import sys
from contextlib import suppress

from chainkit.cli import word_output
from chainkit.cli.main import main as run_typer_app
from chainkit.error_reports import log_crash, report_error
from chainkit.errors import ChainkitError
from chainkit.tui.app import run_app
from chainkit.workspace import Workspace

INTERRUPTED_EXIT_STATUS = 130
"""The exit status after SIGINT (Ctrl+C), in shells and in Typer."""


class _FastPathAbortedError(Exception):
    """A download or an index build is required, and the fast path cannot show its progress."""


def main() -> None:
    """Run the command in `sys.argv`, and report an interrupt or a crash without a traceback."""
    try:
        _dispatch_command()
    except (KeyboardInterrupt, SystemExit) as interruption:
        if isinstance(interruption, SystemExit) and interruption.code != INTERRUPTED_EXIT_STATUS:
            raise
        hint = "No file was left partially written. To finish, run the same command again."
        print(f"\nStopped. {hint}", file=sys.stderr)
        sys.exit(INTERRUPTED_EXIT_STATUS)
    except Exception as error:
        report_error(log_crash(error))
        sys.exit(ChainkitError.exit_status)


def _dispatch_command() -> None:
    # Imports and lexicons allocate many long-lived objects, which the garbage collector would scan
    # repeatedly at its default threshold.
    gc.set_threshold(50_000)
    with suppress(_FastPathAbortedError, ChainkitError, OSError, UnicodeEncodeError):
        match sys.argv[1:]:
            case [] if "_CHAINKIT_COMPLETE" in os.environ:  # a shell completion request
                pass
            case [] if sys.stdin.isatty() and sys.stdout.isatty():
                return _open_browse_screen()
            case ["show", word] if not word.startswith("-"):
                return _show_word(word)
    return run_typer_app()


def _abort_fast_path(task: str, done: int, total: int | None) -> None:
    """A progress callback that falls back to Typer at the first progress report."""
    raise _FastPathAbortedError


def _show_word(word: str) -> None:
    workspace = Workspace.open(progress=_abort_fast_path)
    result, hint = word_output.find_word(workspace, word)
    word_output.print_word(result)
    with suppress(ChainkitError):  # falling back to Typer now would print the word twice
        word_output.record_word_view(workspace, result, hint)


def _open_browse_screen() -> None:
    workspace = Workspace.open(progress=_abort_fast_path)
    workspace.load_lexicon()
    sys.exit(run_app(workspace))
