"""Running a chainkit command from a screen, in a detached process that outlives the app."""

import asyncio
import os
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from chainkit.error_reports import ERROR_FILE_VARIABLE, log_failure
from chainkit.errors import UsageError
from chainkit.runs.detached import start_detached_module
from chainkit.runs.events import read_complete_lines

_POLL_SECONDS = 0.1


async def run_command(arguments: Sequence[str], on_progress: Callable[[str], object]) -> str | None:
    """Run `chainkit` with `arguments`, and return its error message, or None on success.

    `on_progress` is called with each progress line that the command prints.
    """
    # Output goes to files: a pipe would break when the app quits and kill the command. On Windows
    # they cannot be removed while the command runs.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        output_path, error_path = Path(directory, "output.txt"), Path(directory, "error.txt")
        environment = os.environ | {
            ERROR_FILE_VARIABLE: str(error_path),
            "PYTHONIOENCODING": "utf-8",
            "TYPER_USE_RICH": "0",  # prints usage errors as plain text
        }
        with output_path.open("wb") as output_file:
            process = start_detached_module("chainkit", arguments, output_file, environment)
        offset, exit_status = 0, None
        while exit_status is None:
            await asyncio.sleep(_POLL_SECONDS)
            exit_status = process.poll()
            lines, offset = read_complete_lines(output_path, offset)
            for line in (line.decode(errors="replace") for line in lines):
                if line.endswith("…"):
                    on_progress(line)
        return _read_error_message(exit_status, error_path, output_path) if exit_status else None


def _read_error_message(exit_status: int, error_path: Path, output_path: Path) -> str:
    if error_path.exists():
        return error_path.read_text(encoding="utf-8")
    output = output_path.read_text(encoding="utf-8", errors="replace")
    usage_error = re.search(r"^Error: .*", output, re.MULTILINE)  # printed by Typer
    if usage_error and exit_status == UsageError.exit_status:
        return usage_error[0]
    cause = f"signal {-exit_status}" if exit_status < 0 else f"exit status {exit_status}"
    return log_failure("Command failed", f"The command ended with {cause}.", output).message
