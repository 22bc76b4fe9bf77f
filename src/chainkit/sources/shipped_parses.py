"""The source `model`: the shipped parses of all polysemous WordNet nouns.

The file stores only forests and probabilities, and each word is joined with the lexicon's senses on
access. `chainkit parser rebuild` writes it.
"""

from __future__ import annotations

__lazy_modules__ = ["chainkit.lexicon.search", "chainkit.lexicon.traits"]

import sqlite3
import struct
import threading
from collections.abc import Iterable, Iterator
from itertools import chain, starmap
from math import isqrt
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from chainkit.chains.model import MODEL_LABELLED, Word
from chainkit.chains.parses import LABELS, Parse, ParseSource
from chainkit.chains.source import Metadata
from chainkit.errors import UsageError, make_read_error
from chainkit.lexicon.search import summarize_forest
from chainkit.lexicon.traits import WordSummary
from chainkit.sources.context import SourceContext
from chainkit.sources.names import MODEL
from chainkit.storage.files import replace_file_atomically
from chainkit.storage.paths import get_package_data_path
from chainkit.storage.sqlite_cache import create_database, open_immutable_database
from chainkit.text import normalize_form

PARSES_FILE_NAME = "parses.sqlite"
PARSER_NAME = "chainkit"

# `forests` has a byte for each parent and each label, and `edges` has 16-bit floats.
_SCHEMA = "CREATE TABLE parse (form TEXT PRIMARY KEY, forests BLOB, edges BLOB) WITHOUT ROWID"


def list_names(context: SourceContext) -> list[str]:
    """Return the name of the `model` source."""
    return [MODEL]


def open_source(context: SourceContext, name: str) -> ShippedParses:
    """Open the shipped parses. Raise UsageError if the project does not use WordNet."""
    if not context.uses_wordnet:
        raise UsageError(
            f"The source “{MODEL}” has only WordNet's nouns",
            "To parse this project's lexicon, run: chainkit parser predict --all -o parses.json",
        )
    return ShippedParses(context, get_package_data_path(PARSES_FILE_NAME))


def write_shipped_parses(path: Path, parses: Iterable[Parse]) -> None:
    """Atomically write `parses` to a new SQLite database at `path`."""
    rows = sorted(
        (
            normalize_form(parse.form),
            bytes(chain.from_iterable(chain.from_iterable(parse.forests))),
            parse.edges.astype("<f2").tobytes(),
        )
        for parse in parses
    )
    with replace_file_atomically(path) as temporary_path, create_database(temporary_path) as db:
        with db:
            db.execute(_SCHEMA)
            db.executemany("INSERT INTO parse VALUES (?, ?, ?)", rows)
        db.execute("VACUUM")


class ShippedParses(ParseSource):
    """The parses in the read-only SQLite database at `path`."""

    name = MODEL

    def __init__(self, context: SourceContext, path: Path) -> None:
        self._context = context
        self._path = path.absolute()
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None

    @property
    def metadata(self) -> Metadata:
        return {
            "resource": f"chainkit parses, {MODEL_LABELLED}",
            "labelling": MODEL_LABELLED,
            "lexicon": "WordNet 3.0",
            "training_data": "ChainNet 1.0 (Maudslay et al. 2024)",
        }

    def forms(self) -> list[str]:
        return [form for (form,) in self._fetch_rows("SELECT form FROM parse")]

    def get_summaries(self) -> dict[str, WordSummary]:
        """Return search summaries by word form, computed from each word's best forest."""
        rows = self._fetch_rows("SELECT form, forests, length(edges) FROM parse")
        sense_counts = (isqrt(length // (2 * len(LABELS))) for _, _, length in rows)
        return {
            form: summarize_forest(tuple(struct.iter_unpack("BB", forests[: 2 * sense_count])))
            for (form, forests, _), sense_count in zip(rows, sense_counts, strict=True)
        }

    def get_parse(self, form: str) -> Parse | None:
        rows = self._fetch_rows(
            "SELECT forests, edges FROM parse WHERE form = ?", normalize_form(form)
        )
        return self._decode_parse(form, *rows[0]) if rows else None

    def __iter__(self) -> Iterator[Word]:
        """Yield each word's best parse. One query is several times faster than one per word."""
        parses = starmap(
            self._decode_parse, self._fetch_rows("SELECT form, forests, edges FROM parse")
        )
        return (parse.best for parse in parses if parse)

    def _decode_parse(self, form: str, forests: bytes, edges: bytes) -> Parse | None:
        if (word := self._context.lexicon.get_word(form)) is None:
            return None
        sense_count = len(word.senses)
        links = tuple(struct.iter_unpack("BB", forests))
        score_count = sense_count * sense_count * len(LABELS)
        if len(edges) != 2 * score_count:  # the lexicon's senses differ from those parsed
            return None
        return Parse(
            replace(word, annotator=f"{MODEL_LABELLED}:{PARSER_NAME}"),
            tuple(
                links[start : start + sense_count] for start in range(0, len(links), sense_count)
            ),
            struct.pack(f"<{score_count}f", *struct.unpack(f"<{score_count}e", edges)),
        )

    def _fetch_rows(self, sql: str, *parameters: str) -> list[Any]:
        """Run the query `sql` with `parameters`. Thread-safe."""
        try:
            with self._lock:
                if self._db is None:
                    self._db = open_immutable_database(self._path)
                return self._db.execute(sql, parameters).fetchall()
        except sqlite3.DatabaseError as error:
            cause = "It is missing or damaged. Reinstall chainkit."
            raise make_read_error(self._path, cause) from error
