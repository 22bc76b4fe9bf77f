"""User-facing errors. Each is displayed as a title and a message, without a traceback."""

from __future__ import annotations

__lazy_modules__ = ["pathlib"]

import errno
from pathlib import Path

_NO_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_PERMISSION_ERRNOS = (errno.EACCES, errno.EPERM, errno.EROFS)


class ChainkitError(Exception):
    """An error in the data or the environment. `message` gives the cause and the fix."""

    exit_status = 1

    def __init__(self, title: str, message: str) -> None:
        super().__init__(title, message)
        self.title = title
        self.message = message

    def __str__(self) -> str:
        return f"{self.title}: {self.message}"


class UsageError(ChainkitError):
    """An invalid argument or option."""

    exit_status = 2


class UnavailableError(ChainkitError):
    """External data that has no local copy and could not be downloaded."""


def describe_os_error(error: OSError) -> str:
    """Return the message of `error`, with a hint for disk-space and permission errors."""
    cause = f"{error.strerror or error}."
    if error.errno in _NO_SPACE_ERRNOS:
        return f"{cause} Free some space or use another disk, and try again."
    if error.errno in _PERMISSION_ERRNOS:
        return f"{cause} Fix its permissions or use another directory, and try again."
    return cause


def make_read_error(path: Path, cause: str | OSError, line: int | None = None) -> ChainkitError:
    """Return the error for a failure to read `path`, with its `cause` and 1-based `line` number."""
    cause = describe_os_error(cause) if isinstance(cause, OSError) else cause
    return ChainkitError(f"Cannot read {path}", f"Line {line:,}: {cause}" if line else cause)


def make_write_error(path: Path, error: OSError) -> ChainkitError:
    """Return the error for an atomic write of `path` that failed with `error`."""
    return ChainkitError(f"Cannot write {path}", f"{describe_os_error(error)} Nothing was changed.")
