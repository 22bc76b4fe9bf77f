"""Locate pinned datasets in the mirror or the cache, and download those that are missing."""

__lazy_modules__ = [
    "chainkit.downloads.http",
    "chainkit.storage.archives",
    "fnmatch",
    "hashlib",
    "zipfile",
]

import fnmatch
import hashlib
import time
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from chainkit.downloads.directories import get_download_directory, is_offline, list_search_paths
from chainkit.downloads.http import DownloadError, download_file
from chainkit.downloads.pins import DATASET_PINS, DatasetPin
from chainkit.errors import ChainkitError, UnavailableError
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.storage.archives import ZIP_ERRORS, check_zip
from chainkit.storage.files import MAX_FILE_BYTES

RETRY_INTERVAL_SECONDS = 24 * 60 * 60


def fetch_dataset(name: str, progress: ProgressCallback = ignore_progress) -> Path:
    """Return the directory of the dataset `name`, after verifying the checksums of its files.

    Download missing files and report to `progress`. Raise `UnavailableError` if that fails.
    """
    pin = DATASET_PINS[name]
    return locate_dataset(name) or _download_dataset(name, pin, progress)


def locate_dataset(name: str) -> Path | None:
    """Return the directory of the dataset `name` if a verified local copy exists, or else None."""
    pin = DATASET_PINS[name]
    for directory in list_search_paths(pin.directory):
        if all(
            _has_checksum(directory / file, checksum) for file, checksum in pin.checksums.items()
        ):
            return directory
    return None


def is_dataset_available(name: str) -> bool:
    """Return whether the files of the dataset `name` exist locally, without verifying checksums."""
    pin = DATASET_PINS[name]
    return any(
        all(_is_accessible_file(directory / file) for file in pin.checksums)
        for directory in list_search_paths(pin.directory)
    )


def is_retry_due(name: str) -> bool:
    """Return whether an automatic download of the dataset `name` may be attempted.

    False in offline mode, and for `RETRY_INTERVAL_SECONDS` after a failed download.
    """
    try:
        return (
            not is_offline()
            and time.time() - _get_failure_marker_path(name).stat().st_mtime
            > RETRY_INTERVAL_SECONDS
        )
    except OSError:
        return True


def _download_dataset(name: str, pin: DatasetPin, progress: ProgressCallback) -> Path:
    directory = get_download_directory() / pin.directory
    for file, checksum in pin.checksums.items():
        is_valid = partial(_has_checksum, checksum=checksum)
        if is_valid(directory / file):
            continue
        try:
            report_progress = partial(progress, f"Downloading {file}")
            download_file(f"{pin.url}/{file}", directory / file, is_valid, report_progress)
        except DownloadError as error:
            if not is_offline():
                with suppress(OSError):
                    _get_failure_marker_path(name).touch()
            raise UnavailableError(
                f"Cannot get {pin.title}", _format_download_error(name, error)
            ) from error
    with suppress(OSError):
        _get_failure_marker_path(name).unlink()
    return directory


def _format_download_error(name: str, cause: Exception) -> str:
    pin = DATASET_PINS[name]
    lines = [
        f"{directory / file} has the wrong checksum, so it was skipped."
        for directory in list_search_paths(pin.directory)
        for file, checksum in pin.checksums.items()
        if _is_accessible_file(directory / file) and not _has_checksum(directory / file, checksum)
    ]
    return "\n".join(
        [
            *lines,
            f"Download failed: {cause}. Retry with `chainkit data fetch {name}`, or save",
            *(f"  {pin.url}/{file}" for file in pin.checksums),
            f"in {get_download_directory() / pin.directory},",
            f"or in {pin.directory} under the CHAINKIT_MIRROR directory.",
        ]
    )


def _get_failure_marker_path(name: str) -> Path:
    return get_download_directory() / f"{name}.failed"


def _is_accessible_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # for example, no read permission on the mirror
        return False


def _has_checksum(path: Path, checksum: str) -> bool:
    if ":" in checksum:
        return _has_member_checksum(path, *checksum.split(":"))
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == checksum
    except OSError:
        return False


def _has_member_checksum(path: Path, pattern: str, checksum: str) -> bool:
    digest = hashlib.sha256()
    try:
        with zipfile.ZipFile(path) as archive:
            check_zip(path, archive, MAX_FILE_BYTES)
            for name in sorted(fnmatch.filter(archive.namelist(), pattern)):
                digest.update(archive.read(name))
    except (*ZIP_ERRORS, ChainkitError):
        return False
    return digest.hexdigest() == checksum
