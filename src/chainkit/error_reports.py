"""Report the error that ends a process: a short message, and a log file for the details."""

__lazy_modules__ = ["platform", "tempfile", "traceback"]

import os
import platform
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path

from chainkit.errors import ChainkitError
from chainkit.storage.paths import get_log_directory
from chainkit.text import escape_control_characters

ERROR_FILE_VARIABLE = "CHAINKIT_ERROR_FILE"
"""Names a file for the error message alone, so that a parent process need not parse stderr."""
MAX_SUMMARY_LENGTH = 200


def report_error(error: ChainkitError) -> None:
    """Print `error` on stderr, and write it to the parent process's error file if there is one."""
    message = escape_control_characters(f"{error.title}\n{error.message}")
    print(message, file=sys.stderr)
    if error_file := os.environ.get(ERROR_FILE_VARIABLE):
        with suppress(OSError):  # the parent has exited and removed the directory
            Path(error_file).write_text(message, encoding="utf-8", errors="replace")


def log_crash(error: BaseException) -> ChainkitError:
    """Log the traceback of `error`, without local variables, and return the error to show."""
    summary = f"{type(error).__name__}: {error}".partition("\n")[0][:MAX_SUMMARY_LENGTH]
    return log_failure("Unexpected error", summary, "".join(traceback.format_exception(error)))


def log_failure(title: str, summary: str, details: str) -> ChainkitError:
    """Write `details` to a new private log file, and return an error that names the file.

    If the log cannot be written, the returned error contains `details` instead."""
    log_directory = get_log_directory()
    try:
        log_directory.mkdir(parents=True, exist_ok=True)
        prefix = time.strftime("crash-%Y%m%d-%H%M%S-")
        descriptor, log_path = tempfile.mkstemp(".log", prefix, log_directory)
        with os.fdopen(descriptor, "w", encoding="utf-8", errors="backslashreplace") as log_file:
            log_file.write(f"Python {platform.python_version()} on {sys.platform}\n{details}")
    except OSError as error:
        cause = f"Cannot write a log in {log_directory}: {error.strerror}."
        return ChainkitError(title, f"{summary}\n{cause}\n{details}")
    return ChainkitError(title, f"{summary}\nThe details are in {log_path}")
