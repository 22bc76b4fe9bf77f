"""Checks on what a command may overwrite or delete, and the writers that apply them.

Every user-specified output path is written through this module. The readers in `storage.files`
record a command's inputs, so callers do not list them.
"""

__lazy_modules__ = ["chainkit.storage.output_digests", "chainkit.storage.transactions"]

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import msgspec

from chainkit.errors import UsageError, make_write_error
from chainkit.project.database import DATABASE_FILE_NAME
from chainkit.storage.files import (
    create_directory_atomically,
    is_stream,
    read_header,
    require_writable,
    write_bytes,
)
from chainkit.storage.input_tracking import is_input, track_inputs
from chainkit.storage.output_digests import is_recorded_output, record_output
from chainkit.storage.paths import get_settings_path
from chainkit.storage.transactions import replace_files

DATASET_FILES = ("dataset.json", "alternations.jsonl", "words.jsonl", "usages.jsonl", "README.md")
SPLIT_FILES = ("split.json", "words.jsonl", "sentences.jsonl")
_RUN_CONFIG_KEYS = {"kind", "seed", "options", "created", "checksums"}
_SIGNATURE_LENGTH = 12


def check_overwrite_allowed(
    path: Path, inputs: Collection[Path] = (), allow_streams: bool = True
) -> None:
    """Raise UsageError unless `path` may be written. Call it early to fail before slow work.

    `inputs` are files that the command has yet to read. With `allow_streams`, a pipe or a device
    such as /dev/stdout is allowed.
    """
    try:
        cause = _find_conflict(path, inputs, allow_streams) or _find_storage_conflict(
            path.resolve()
        )
        if not cause:
            require_writable(path)
    except OSError as error:
        raise make_write_error(path, error) from error
    if cause:
        raise UsageError(f"Cannot write {path}", f"{cause} Use a different path for -o.")


def write_output(path: Path, content: bytes) -> None:
    """Check the user-specified `path`, then write `content` to it."""
    check_overwrite_allowed(path)
    write_bytes(path, content)


def find_side_file_path(preferred_path: Path, content: bytes) -> Path:
    """Return a path for a file that the user did not name: unused, or already holding `content`."""
    path, number = preferred_path, 1
    while (path.exists() or path.is_symlink()) and not _has_content(path, content):
        number += 1
        path = preferred_path.with_stem(f"{preferred_path.stem}-{number}")
    return path


def write_with_side_files(path: Path, files: Mapping[Path, bytes]) -> None:
    """Write `files[path]`, which the user named, and the other `files`, which replace nothing.

    `path` is written last, so a kill never leaves it without its side files.
    """
    side_paths = [p for p in files if p != path and not _has_content(p, files[p])]
    for target in (path, *side_paths):
        check_overwrite_allowed(target)
        if target != path and target.exists():
            raise _create_foreign_file_error(target)
    try:
        for side_path in side_paths:
            write_bytes(side_path, files[side_path])
        write_bytes(path, files[path])
    except BaseException:
        if not _has_content(path, files[path]):
            for side_path in side_paths:
                if side_path.is_file():
                    side_path.unlink()
        raise


def write_output_directory(
    directory: Path, files: Mapping[str, bytes], obsolete_names: Iterable[str] = ()
) -> list[str]:
    """Atomically write `files` into a directory that the user named, and delete `obsolete_names`.

    An existing file counts as earlier output only if it and the first of `files` both begin as
    their replacements do. Any other file is neither replaced nor deleted. Earlier output that
    may have been edited is first copied to a subdirectory, which the returned notes name.
    """

    def matches_signature(name: str) -> bool:
        path = directory / name
        return path.is_file() and _get_signature(_peek_file(path)) == _get_signature(files[name])

    has_earlier_output = matches_signature(next(iter(files)))

    def check_target(path: Path) -> None:
        check_overwrite_allowed(path, allow_streams=False)
        is_replaced = path.name in files and path.exists() and path.stat().st_size
        if is_replaced and not (has_earlier_output and matches_signature(path.name)):
            raise _create_foreign_file_error(path)

    obsolete_paths = [directory / name for name in obsolete_names if has_earlier_output]
    target_paths = [directory / name for name in files] + obsolete_paths
    old_paths = [path for path in dict.fromkeys(target_paths) if path.is_file()]
    for path in old_paths:
        check_target(path)
    notes = _back_up_modified_files(directory, old_paths, files)
    with replace_files(directory, check_target, obsolete_paths) as staging_directory:
        for name, content in files.items():
            (staging_directory / name).write_bytes(content)
            record_output(content)
    return notes


def _back_up_modified_files(
    directory: Path, old_paths: Collection[Path], new_files: Mapping[str, bytes]
) -> list[str]:
    """If any of `old_paths` is not recorded output, copy them all, as they form one export."""

    def is_modified(path: Path) -> bool:
        content = path.read_bytes()
        return content not in (b"", new_files.get(path.name)) and not is_recorded_output(content)

    if not (modified_names := [path.name for path in old_paths if is_modified(path)]):
        return []
    candidates = (directory / f"backup-{number}" for number in count(1))
    backup_directory = next(path for path in candidates if not os.path.lexists(path))
    with create_directory_atomically(backup_directory) as staging_directory:
        for path in old_paths:
            shutil.copy2(path, staging_directory)
    return [
        f"{', '.join(modified_names)} may have been edited, so the earlier files were copied to "
        f"{backup_directory}."
    ]


@contextmanager
def replace_dataset_files(
    directory: Path, obsolete_paths: Iterable[Path] = (), owns_existing_files: bool = True
) -> Iterator[Path]:
    """Yield a staging directory for the files of a dataset or a split, as `replace_files` does.

    Without `owns_existing_files`, no existing file is replaced or deleted.
    """

    def check_target(path: Path) -> None:
        if cause := _find_conflict(path, (), allow_streams=False):
            raise UsageError(f"Cannot replace {path}", f"{cause} Move it, and try again.")
        if path.exists() and not owns_existing_files:
            raise _create_foreign_file_error(path)

    with replace_files(directory, check_target, obsolete_paths) as staging_directory:
        yield staging_directory


def _find_conflict(path: Path, inputs: Collection[Path], allow_streams: bool) -> str | None:
    if path.is_dir():
        return "It is a directory, not a file."
    if path.exists() and not allow_streams and (is_stream(path) or not path.is_file()):
        return "It is not a regular file."
    if path.resolve().name.lower().startswith(DATABASE_FILE_NAME) or (
        path.is_file() and _peek_file(path).startswith(b"SQLite format 3")
    ):
        return "It is a project database file."
    if path.is_file() and (is_input(path) or any(p.exists() and path.samefile(p) for p in inputs)):
        return "It is a file that is being read."
    return None


def _find_storage_conflict(path: Path) -> str | None:
    """Describe the settings, run or dataset that the resolved `path` belongs to, if any."""
    if path == get_settings_path().resolve():
        return "It is chainkit's settings file."
    for directory in path.parents:
        if directory.name.lower().startswith(DATABASE_FILE_NAME) and not directory.is_dir():
            return f"{directory} is a project database file."
        if _is_run_directory(directory):
            return f"It is in the directory of the run “{directory.name}”."
        if _is_dataset_directory(directory):
            entry_name = path.relative_to(directory).parts[0].lower()
            if entry_name in ("splits", *map(str.lower, DATASET_FILES)):
                return f"It belongs to the dataset “{directory.name}”."
    return None


def _is_run_directory(directory: Path) -> bool:
    try:
        config = msgspec.json.decode((directory / "config.json").read_bytes(), type=dict)
    except (OSError, msgspec.DecodeError, UnicodeError):
        return False
    return config.keys() >= _RUN_CONFIG_KEYS


def _is_dataset_directory(directory: Path) -> bool:
    return all((directory / name).is_file() for name in DATASET_FILES[:2])


def _peek_file(path: Path) -> bytes:
    """Return the first bytes of `path` without recording it as an input."""
    with track_inputs():
        return read_header(path)


def _get_signature(content: bytes) -> bytes:
    return b"".join(content[:1024].removeprefix(b"\xef\xbb\xbf").split())[:_SIGNATURE_LENGTH]


def _has_content(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def _create_foreign_file_error(path: Path) -> UsageError:
    return UsageError(
        f"Cannot replace {path}",
        "It is not an earlier output of this command. Move it, or choose another directory.",
    )
