"""Loading WordNet's exception lists and lemmas into a `Morphology`.

They have their own cache file, so that looking up a noun needs only the noun lexicon.
"""

import sqlite3
from contextlib import suppress
from pathlib import Path

import msgspec

from chainkit.chains.sense_key import get_key_lemma, get_key_pos
from chainkit.downloads.wordnet import (
    EXCEPTION_FILES,
    WordNetFiles,
    fetch_wordnet,
    locate_wordnet,
    read_wordnet_files,
)
from chainkit.errors import UnavailableError
from chainkit.lexicon.morphology import Morphology, WordForms
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.storage.paths import get_cache_directory
from chainkit.storage.sqlite_cache import CachedDatabase

FORMAT_VERSION = 1
_morphology_cache: dict[Path, Morphology] = {}


def open_morphology(progress: ProgressCallback = ignore_progress) -> Morphology:
    """Return the morphology of WordNet 3.0, which is loaded once per process.

    chainkit 0.2.0 saved Debian's WordNet with `noun.exc` as its only exception list. If no complete
    copy can be fetched, the available lists are used without caching, and the next process
    tries again.
    """
    path = get_cache_directory() / f"wordnet-3.0-morphology.v{FORMAT_VERSION}.sqlite"
    if path not in _morphology_cache:
        _morphology_cache[path] = Morphology(_load_word_forms(path, progress))
    return _morphology_cache[path]


def _load_word_forms(path: Path, progress: ProgressCallback) -> dict[str, WordForms]:
    decode = msgspec.msgpack.Decoder(dict[str, WordForms]).decode
    with suppress(UnavailableError):
        database = CachedDatabase(path, _fill_database, progress)
        word_forms: dict[str, WordForms] = database.fetch_rows(
            "SELECT record FROM forms", row_factory=decode
        )[0]
        return word_forms
    copy = locate_wordnet()
    return _parse_word_forms((copy and read_wordnet_files(copy)) or {})


def _fill_database(db: sqlite3.Connection, progress: ProgressCallback) -> None:
    record = msgspec.msgpack.encode(_parse_word_forms(fetch_wordnet(progress, complete=True)))
    db.execute("CREATE TABLE forms (record BLOB NOT NULL)")
    db.execute("INSERT INTO forms VALUES (?)", [record])


def _parse_word_forms(files: WordNetFiles) -> dict[str, WordForms]:
    word_forms = {pos: WordForms() for pos in EXCEPTION_FILES}
    for pos, name in EXCEPTION_FILES.items():
        for line in files.get(name, b"").decode().splitlines():
            inflected, *lemmas = (field.replace("_", " ") for field in line.split())
            for lemma in lemmas:
                word_forms[pos].exceptions.setdefault(lemma, []).append(inflected)
    for line in files.get("index.sense", b"").decode().splitlines():
        if key_pos := get_key_pos(line):  # a line starts with its sense key
            word_forms[key_pos].lemmas.add(get_key_lemma(line))
    return word_forms
