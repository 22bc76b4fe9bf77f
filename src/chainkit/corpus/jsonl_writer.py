"""Writing JSON Lines."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec


def write_jsonl_rows(path: Path, rows: Iterable[object]) -> None:
    """Write `rows` to `path` as one JSON value per line, and fsync the file."""
    encode = msgspec.json.Encoder().encode
    with path.open("wb") as file:
        file.writelines(encode(row) + b"\n" for row in rows)
        file.flush()
        os.fsync(file.fileno())
