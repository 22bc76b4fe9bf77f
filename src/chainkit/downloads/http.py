"""Atomic download of one file over HTTP."""

__lazy_modules__ = ["requests"]

from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import requests

from chainkit.downloads.directories import is_offline
from chainkit.storage.files import replace_file_atomically

CONNECT_TIMEOUT_SECONDS = 3
READ_TIMEOUT_SECONDS = 20
MAX_DOWNLOAD_BYTES = 200 * 1024**2


class DownloadError(Exception):
    """A failed download. The message is a lowercase clause that callers embed in a sentence."""


def require_network() -> None:
    """Raise `DownloadError` in offline mode."""
    if is_offline():
        raise DownloadError("CHAINKIT_OFFLINE is set")


def download_file(
    url: str,
    target_path: Path,
    is_valid: Callable[[Path], bool],
    report_progress: Callable[[int, int | None], None],
) -> None:
    """Download `url` to `target_path` atomically. Raise `DownloadError` on failure.

    Args:
        url: The address of the file.
        target_path: Replaced only if the download is complete and valid.
        is_valid: Verifies the downloaded temporary file.
        report_progress: Called with the bytes received, and the total or None if it is unknown.
    """
    require_network()
    host = urlsplit(url).netloc
    with replace_file_atomically(target_path) as temporary_path:
        try:
            with (
                requests.get(
                    url, stream=True, timeout=(CONNECT_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS)
                ) as response,
                temporary_path.open("wb") as file,
            ):
                if not response.ok:
                    raise DownloadError(
                        f"{host} returned HTTP {response.status_code} {response.reason}"
                    )
                content_length = response.headers.get("Content-Length", "")
                # With Content-Encoding, Content-Length is the compressed size, not the file size.
                is_length_known = (
                    content_length.isdecimal() and "Content-Encoding" not in response.headers
                )
                for chunk in response.iter_content(1 << 16):
                    file.write(chunk)
                    if file.tell() > MAX_DOWNLOAD_BYTES:
                        raise DownloadError(f"{host} sent more than {MAX_DOWNLOAD_BYTES >> 20} MB")
                    report_progress(file.tell(), int(content_length) if is_length_known else None)
        except requests.RequestException as error:
            cause = (
                "interrupted the transfer" if temporary_path.exists() else "could not be reached"
            )
            raise DownloadError(f"{host} {cause}") from error
        if not is_valid(temporary_path):
            raise DownloadError(f"the file from {host} has the wrong checksum")
