"""The published ChainNet, indexed in SQLite on first use for fast word lookup."""

from __future__ import annotations

__lazy_modules__ = ["chainkit.lexicon.traits"]

import sqlite3
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import msgspec

from chainkit import downloads
from chainkit.chains.model import Word
from chainkit.chains.source import Metadata, Source
from chainkit.downloads.datasets import is_retry_due, locate_dataset
from chainkit.errors import ChainkitError
from chainkit.lexicon.traits import WordSummary, summarize_words
from chainkit.progress import ProgressCallback
from chainkit.sources.context import SourceContext
from chainkit.sources.names import PUBLISHED
from chainkit.storage.paths import get_cache_directory
from chainkit.storage.sqlite_cache import CachedDatabase
from chainkit.text import normalize_form

_SCHEMA = """
CREATE TABLE metadata (record BLOB NOT NULL);
CREATE TABLE word (id INTEGER PRIMARY KEY, folded TEXT NOT NULL, record BLOB NOT NULL);
CREATE INDEX word_by_spelling ON word (folded);
CREATE TABLE summary (form TEXT NOT NULL, traits INTEGER NOT NULL, features TEXT NOT NULL);
"""
_decode_word = msgspec.msgpack.Decoder(Word).decode


def get_index_path() -> Path:
    """Return the path of the cached index."""
    return get_cache_directory() / "chainnet-1.0.v1.sqlite"


def list_names(context: SourceContext) -> list[str]:
    """Return the source's name if it opens without a download, or else an empty list."""
    return [PUBLISHED] if get_index_path().is_file() or locate_dataset(PUBLISHED) else []


def open_source(context: SourceContext, name: str) -> PublishedSource:
    """Open ChainNet, downloading it if necessary, even after a recent failed download."""
    return PublishedSource(context.progress)


def get_download_hint() -> str:
    """Return a message that tells the user how to download ChainNet."""
    return "Run `chainkit data fetch` to get the published ChainNet."


def try_fetch_chainnet(context: SourceContext) -> bool:
    """Try to download and index ChainNet, and return whether it is available.

    Suppresses ChainkitError, and makes no network request for a day after a failed download.
    """
    if not (context.uses_wordnet and (list_names(context) or is_retry_due(PUBLISHED))):
        return False
    try:
        context.open_source(PUBLISHED)
    except ChainkitError:
        return False
    return True


class PublishedSource(Source):
    """The published ChainNet, read from the cached index."""

    name = PUBLISHED

    def __init__(self, progress: ProgressCallback) -> None:
        self.database = CachedDatabase(get_index_path(), _build_index, progress)
        self._metadata: Metadata = self.database.fetch_rows(
            "SELECT record FROM metadata", row_factory=msgspec.json.decode
        )[0]

    @property
    def metadata(self) -> Metadata:
        return self._metadata

    def forms(self) -> list[str]:
        return list(self._forms)

    def readings(self, form: str) -> tuple[Word, ...]:
        sql = "SELECT record FROM word WHERE folded = ?"
        return tuple(self.database.fetch_rows(sql, [normalize_form(form)], _decode_word))

    def __iter__(self) -> Iterator[Word]:
        return iter(
            self.database.fetch_rows(
                "SELECT record FROM word ORDER BY id", row_factory=_decode_word
            )
        )

    def get_summaries(self) -> dict[str, WordSummary]:
        """Return precomputed search summaries by form, so search need not decode every word."""
        rows = self.database.fetch_rows("SELECT form, traits, features FROM summary")
        return {form: WordSummary(traits, features) for form, traits, features in rows}

    @cached_property
    def _forms(self) -> list[str]:
        return self.database.fetch_rows("SELECT form FROM summary ORDER BY rowid", row_factory=str)


class _Release(msgspec.Struct):
    metadata: msgspec.Raw
    content: list[Word]


def _build_index(db: sqlite3.Connection, progress: ProgressCallback) -> None:
    path = downloads.fetch_dataset(PUBLISHED, progress) / "chainnet.json"
    progress("Indexing ChainNet (once)", 0, None)
    # The checksum is verified, so the validation applied to user files is unnecessary.
    release = msgspec.json.decode(path.read_bytes(), type=_Release)
    db.executescript(_SCHEMA)
    db.execute("INSERT INTO metadata VALUES (?)", [bytes(release.metadata)])
    db.executemany(
        "INSERT INTO word VALUES (NULL, ?, ?)",
        ((normalize_form(word.form), msgspec.msgpack.encode(word)) for word in release.content),
    )
    db.executemany(
        "INSERT INTO summary VALUES (?, ?, ?)",
        ((form, *summary) for form, summary in summarize_words(release.content).items()),
    )
    progress("Indexing ChainNet (once)", 1, 1)
