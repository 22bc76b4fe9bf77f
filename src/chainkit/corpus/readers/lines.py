"""Streaming corpus files line by line, in constant memory."""

import hashlib
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from chainkit.errors import make_read_error
from chainkit.storage.input_tracking import record_input

MAX_LINE_CHARACTERS = 10_000_000
_UNDECODABLE_BYTE = re.compile("[\udc80-\udcff]")


@contextmanager
def open_corpus_file(path: Path) -> Iterator[io.BufferedReader]:
    """Open `path` in binary mode, converting I/O and decoding errors to `ChainkitError`."""
    record_input(path)
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise make_read_error(path, error) from error
    except UnicodeError as error:
        raise make_read_error(path, "It is not text. Save the file as UTF-8.") from error


def iter_line_chunks(path: Path, max_characters: int) -> Iterator[tuple[int, str]]:
    """Yield (line number, chunk) from the UTF-8 or UTF-16 file `path`.

    A line longer than `max_characters` is split into several chunks.
    """
    with open_corpus_file(path) as file:
        text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), "surrogateescape")
        line_number = 1
        for chunk in iter(partial(text.readline, max_characters), ""):
            if not chunk.isascii() and _UNDECODABLE_BYTE.search(chunk):
                raise make_read_error(
                    path, "It is not UTF-8 text. Save the file as UTF-8.", line_number
                )
            yield line_number, chunk
            line_number += chunk.endswith("\n")


def iter_nonblank_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield (line number, stripped line) for each non-blank line of `path`."""
    for line_number, line in iter_line_chunks(path, MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise make_read_error(
                path, f"It reaches the limit of {len(line):,} characters.", line_number
            )
        if line := line.strip():
            yield line_number, line


def compute_checksum(path: Path) -> str:
    """Return the SHA-256 hex digest of the file at `path`."""
    with open_corpus_file(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
