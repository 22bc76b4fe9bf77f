"""Read files with size limits and clear errors, and write files atomically."""

import errno
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from chainkit.errors import ChainkitError, describe_os_error, make_read_error, make_write_error
from chainkit.storage.input_tracking import record_input
from chainkit.text import escape_control_characters

MAX_FILE_BYTES = 1024**3
CHUNK_BYTES = 1024**2
STALE_FILE_SECONDS = 60 * 60
"""A temporary file that is unmodified for this long is assumed to belong to a killed process."""

_BOM_AND_WHITESPACE = b"\xef\xbb\xbf\xfe\xff \t\r\n"
_MAX_TEMPORARY_PREFIX_LENGTH = 50
_DESCRIPTOR_PATH = re.compile(r"/dev/std(out|err)|/(dev|proc/self)/fd/\d+")


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """Read `path`. Raise `ChainkitError` if that fails, or if it has more than `limit` bytes."""
    record_input(path)
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if 0 < size <= limit:
                return file.read()
            chunks = []  # a pipe reports a size of 0
            while size <= limit and (chunk := file.read(CHUNK_BYTES)):
                chunks.append(chunk)
                size += len(chunk)
    except OSError as error:
        raise make_read_error(path, error) from error
    if size > limit:
        raise make_size_error(path, limit)
    return b"".join(chunks)


def make_size_error(path: Path, limit: int, compressed: bool = False) -> ChainkitError:
    """Return the error for `path` exceeding `limit` bytes, after decompression if `compressed`."""
    subject = "Decompressed, it" if compressed else "It"
    return make_read_error(
        path,
        f"{subject} is too large: the limit is {limit >> 20:,} MB. Split it into smaller files.",
    )


def read_header(path: Path) -> bytes:
    """Return the first 1,024 bytes of `path`, or b"" for a pipe, which can be read only once."""
    record_input(path)
    try:
        if path.is_fifo():
            return b""
        with path.open("rb") as file:
            return file.read(1024)
    except OSError as error:
        raise make_read_error(path, error) from error


def read_text_header(path: Path) -> bytes:
    """Return the header of `path` without null bytes, byte-order mark or leading whitespace.

    ASCII text is then the same in UTF-8, UTF-16 and UTF-32.
    """
    return read_header(path).replace(b"\0", b"").lstrip(_BOM_AND_WHITESPACE)


@contextmanager
def replace_file_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block succeeds."""
    target = path.resolve()
    with reserve_temporary_path(path) as temporary_path:
        require_writable(target)
        yield temporary_path
        prepare_replacement(temporary_path, target)
        temporary_path.replace(target)


def prepare_replacement(temporary_path: Path, target: Path) -> None:
    """Flush `temporary_path` to disk, and give it the mode of `target`, which must be writable.

    A network file system may report a full disk only at this flush.
    """
    require_writable(target)
    _sync_file(temporary_path)
    if target.is_file():
        shutil.copymode(target, temporary_path)


@contextmanager
def create_directory_atomically(directory: Path) -> Iterator[Path]:
    """Yield a temporary directory that is renamed to `directory` only if the block succeeds."""
    with reserve_temporary_path(directory) as temporary_path:
        temporary_path.mkdir()
        yield temporary_path
        temporary_path.rename(directory.resolve())


def write_bytes(path: Path, data: bytes) -> None:
    """Write `data` to `path` atomically. For a path that the user gives, use `project.outputs`."""
    if is_stream(path):
        _write_to_stream(path, data)
        return
    with replace_file_atomically(path) as temporary_path:
        temporary_path.write_bytes(data)


def remove_temporary_files(path: Path, min_age_seconds: float = STALE_FILE_SECONDS) -> None:
    """Remove the temporary files that killed writes of `path` left, if older than
    `min_age_seconds`.
    """
    pattern = re.compile(rf"{re.escape(_get_temporary_prefix(path))}[0-9a-f]+\.part")
    with suppress(OSError):
        for sibling in path.parent.iterdir():
            is_temporary = pattern.fullmatch(sibling.name)
            if is_temporary and (
                not min_age_seconds or _get_age_seconds(sibling) > min_age_seconds
            ):
                _remove_path(sibling)


@contextmanager
def reserve_temporary_path(path: Path, reported_path: Path | None = None) -> Iterator[Path]:
    """Yield an unused path in the directory of `path`, and remove it on exit if it exists.

    An `OSError` in the block becomes a `ChainkitError` that names `reported_path` or else `path`.
    """
    target = path.resolve()
    temporary_path = target.with_name(f"{_get_temporary_prefix(target)}{os.urandom(4).hex()}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        remove_temporary_files(target)
        yield temporary_path
    except OSError as error:
        raise make_write_error(reported_path or path, error) from error
    finally:
        _remove_path(temporary_path)


def _get_temporary_prefix(path: Path) -> str:
    return f".{path.name[:_MAX_TEMPORARY_PREFIX_LENGTH]}."


def _get_age_seconds(path: Path) -> float:
    return time.time() - path.lstat().st_mtime


def _remove_path(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError:
        shutil.rmtree(path, ignore_errors=True)


def require_writable(path: Path) -> None:
    """Raise `PermissionError` if `path` exists and is read-only."""
    if path.exists() and not os.access(path, os.W_OK):  # a rename ignores the file mode
        raise PermissionError(errno.EACCES, "It is read-only")


def _sync_file(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def is_stream(path: Path) -> bool:
    """Return whether `path` is a character device, a pipe or a descriptor path such as /dev/stdout.

    A stream must not be replaced, even if it is redirected to a regular file.
    """
    try:
        return (
            bool(_DESCRIPTOR_PATH.fullmatch(path.as_posix()))
            or path.is_char_device()
            or path.is_fifo()
        )
    except OSError as error:
        raise make_write_error(path, error) from error


def _write_to_stream(path: Path, data: bytes) -> None:
    try:
        with path.open("ab") as stream:
            stream.write(
                escape_control_characters(data.decode(errors="replace")).encode()
                if stream.isatty()
                else data
            )
    except BrokenPipeError:
        raise  # the reader closed the pipe, which is not an error to report
    except OSError as error:
        raise ChainkitError(f"Cannot write {path}", describe_os_error(error)) from error
