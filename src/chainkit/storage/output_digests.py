"""The digests of the files written to output directories, which identify unmodified output."""

import hashlib
from contextlib import suppress
from pathlib import Path

from chainkit.storage.paths import get_cache_directory


def record_output(content: bytes) -> None:
    """Record the digest of `content`. Errors are ignored: they only cause an unnecessary backup."""
    marker_path = _get_marker_path(content)
    with suppress(OSError):
        marker_path.parent.mkdir(parents=True, exist_ok=True)
        marker_path.touch()


def is_recorded_output(content: bytes) -> bool:
    """Return whether `record_output` was called with `content`."""
    with suppress(OSError):
        return _get_marker_path(content).is_file()
    return False


def _get_marker_path(content: bytes) -> Path:
    return get_cache_directory() / "outputs" / hashlib.sha256(content).hexdigest()
