"""Locate or download the database files of WordNet 3.0."""

import hashlib
import os
import sys
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from chainkit.chains.pos import ADJECTIVE, ADVERB, NOUN, VERB
from chainkit.downloads.debian import extract_debian_packages
from chainkit.downloads.directories import get_download_directory, list_search_paths
from chainkit.downloads.http import DownloadError, download_file
from chainkit.errors import ChainkitError, UnavailableError
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.storage.archives import ZIP_ERRORS, check_zip
from chainkit.storage.files import MAX_FILE_BYTES, read_bytes, replace_file_atomically

NLTK_URL = "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/corpora/wordnet.zip"
ARCHIVE_PATH = "nltk/corpora/wordnet.zip"
DEBIAN_PACKAGES = ("wordnet-base", "wordnet-sense-index")
SYSTEM_DIRECTORIES = (
    "/usr/share/wordnet",
    "/usr/share/wordnet-3.0/dict",
    "/usr/local/WordNet-3.0/dict",
)
SYSTEM_NLTK_DIRECTORIES = (
    "~/nltk_data",
    *(f"{sys.prefix}/{part}nltk_data" for part in ("", "share/", "lib/")),
    *(f"/usr/{part}/nltk_data" for part in ("share", "local/share", "lib", "local/lib")),
)

# Copies of 3.0 differ in their synset offsets, so each file is hashed with its digits removed.
FINGERPRINTS = {
    "noun.exc": "2b5d675c380b39ecf595af9fa9d4e7feb1d58c643b0bff08c40ed5bfe41fab7a",
    "index.sense": "3d8d571fd745c7e4d59cfcad16f4e080ff1c533bb0bd7a57f89acb67eedaf320",
    "data.noun": "840469edd801deeaf4816922219d3a4ac14912a249e459243cd9f53ee58bd018",
    "verb.exc": "dbbcf9a601b2d77e934e413b91d90e88ec7f933a8b77cfc00602a923b891b42c",
    "adj.exc": "8824cc24bbedd797b9702316b27f07cd4c2b76b629539f0a1276f03926758016",
    "adv.exc": "e7291461b629abfe63301bbe1998cee09fd575ed7107abd7ea9763adb05bf0a8",
}
EXCEPTION_FILES = {NOUN: "noun.exc", VERB: "verb.exc", ADJECTIVE: "adj.exc", ADVERB: "adv.exc"}
# The zip that chainkit 0.2.0 saved from Debian's packages lacks these. Nouns do not need them.
OPTIONAL_FILES = ("verb.exc", "adj.exc", "adv.exc")
# Not hashed: Debian has patched a few lines, and they only supply the targets of noun pointers.
LINE_COUNTS = {"data.verb": 13_796, "data.adj": 18_185, "data.adv": 3_650}

WordNetFiles = dict[str, bytes]


def fetch_wordnet(
    progress: ProgressCallback = ignore_progress, complete: bool = False
) -> WordNetFiles:
    """Return the content of the WordNet 3.0 files by name, from a local copy or a download.

    With `complete`, a copy that lacks any of `OPTIONAL_FILES` is skipped. Downloads report to
    `progress`. Raise `UnavailableError` if no origin has the files.
    """
    for path in _iter_candidate_paths():
        if files := read_wordnet_files(path, complete):
            return files
    archive_path = get_download_directory() / ARCHIVE_PATH
    causes = []
    for origin, download_archive in [
        ("NLTK's copy", _download_from_nltk),
        ("Debian's packages", _download_from_debian),
    ]:
        try:
            download_archive(archive_path, progress)
        except DownloadError as error:
            causes.append(f"{origin}: {error}.")
        else:
            if files := read_wordnet_files(archive_path, complete):
                return files
    skipped_messages = [
        f"{path} is not a complete WordNet 3.0, so it was skipped."
        for path in _iter_candidate_paths()
        if os.path.exists(path)  # noqa: PTH110, as Path.exists raises where access is denied
    ]
    hint = (
        f"Save {NLTK_URL}\nas {archive_path},\n"
        f"or as {ARCHIVE_PATH} under the CHAINKIT_MIRROR directory."
    )
    raise UnavailableError("Cannot get WordNet 3.0", "\n".join([*skipped_messages, *causes, hint]))


def locate_wordnet() -> Path | None:
    """Return the path of the local copy that `fetch_wordnet` would read, or None."""
    return next(filter(read_wordnet_files, _iter_candidate_paths()), None)


def read_wordnet_files(path: Path, complete: bool = False) -> WordNetFiles | None:
    """Read the directory or NLTK-style zip archive `path`. Return None unless it is WordNet 3.0.

    `OPTIONAL_FILES` are required and read only with `complete`.
    """
    expected = {
        name: fingerprint
        for name, fingerprint in FINGERPRINTS.items()
        if complete or name not in OPTIONAL_FILES
    }
    names = [*expected, *LINE_COUNTS]
    try:
        if path.is_dir():
            files = {name: read_bytes(path / name) for name in names}
        else:
            with zipfile.ZipFile(path) as archive:
                check_zip(path, archive, MAX_FILE_BYTES)
                files = {name: archive.read(f"wordnet/{name}") for name in names}
    except (*ZIP_ERRORS, KeyError, ChainkitError):
        return None
    fingerprints = {
        name: hashlib.sha256(files[name].translate(None, b"0123456789\r")).hexdigest()
        for name in expected
    }
    line_counts = {name: files[name].count(b"\n") for name in LINE_COUNTS}
    return files if (fingerprints, line_counts) == (expected, LINE_COUNTS) else None


def _iter_candidate_paths() -> Iterator[Path]:
    nltk_directories = [
        *os.environ.get("NLTK_DATA", "").split(os.pathsep),
        *SYSTEM_NLTK_DIRECTORIES,
    ]
    directories = [
        f"{directory}/corpora/{name}"
        for directory in filter(None, nltk_directories)
        for name in ("wordnet", "wordnet.zip")
    ]
    for directory in filter(
        None, [*directories, os.environ.get("WNSEARCHDIR"), *SYSTEM_DIRECTORIES]
    ):
        yield Path(os.path.expanduser(directory))  # noqa: PTH111, as Path's raises if no home
    yield from list_search_paths(ARCHIVE_PATH)


def _download_from_nltk(archive_path: Path, progress: ProgressCallback) -> None:
    report_progress = partial(progress, "Downloading WordNet 3.0")
    download_file(
        NLTK_URL,
        archive_path,
        lambda path: read_wordnet_files(path, complete=True) is not None,
        report_progress,
    )


def _download_from_debian(archive_path: Path, progress: ProgressCallback) -> None:
    report_progress = partial(progress, "Downloading WordNet 3.0 from Debian's packages")
    with extract_debian_packages(DEBIAN_PACKAGES, report_progress) as root:
        files = read_wordnet_files(root / "usr/share/wordnet", complete=True)
    if files is None:
        raise DownloadError("they do not contain WordNet 3.0")
    with (
        replace_file_atomically(archive_path) as temporary_path,
        zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zip_file,
    ):
        for name, content in files.items():
            zip_file.writestr(f"wordnet/{name}", content)
