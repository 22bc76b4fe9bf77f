"""Writing the SQLite tables of a lexicon."""

import sqlite3
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import msgspec

from chainkit.lexicon.records import SENSE_BITS, SenseEntry, Synset, WordCatalog
from chainkit.lexicon.search_keys import extract_terms, make_search_key


def write_lexicon(
    db: sqlite3.Connection,
    forms: Iterable[str],
    get_senses: Callable[[str], Sequence[SenseEntry]],
    report_progress: Callable[[int, int], None],
    synsets: Iterable[Synset] = (),
    irregular_forms: Iterable[tuple[str, str]] = (),
) -> None:
    """Create and populate the lexicon tables and indexes.

    Args:
        db: An empty database.
        forms: All word forms, in any order.
        get_senses: Returns the senses of a form, in sense order.
        report_progress: Called with the completed and total word counts.
        synsets: WordNet's synset records, if any.
        irregular_forms: Pairs of (inflected form, lemma).
    """
    db.executescript(Path(__file__).with_name("schema.sql").read_text("utf-8"))
    encode = msgspec.msgpack.Encoder().encode
    db.executemany("INSERT INTO synset VALUES (?, ?)", ((s.name, encode(s)) for s in synsets))
    db.executemany(
        "INSERT OR IGNORE INTO irregular VALUES (?, ?)",
        ((make_search_key(inflected), form) for inflected, form in irregular_forms),
    )
    words = sorted((make_search_key(form), form) for form in forms)
    sense_counts = bytearray()
    for start in range(0, len(words), 2000):
        report_progress(start, len(words))
        rows = []
        for word_id, (_, form) in enumerate(words[start : start + 2000], start):
            senses = get_senses(form)
            sense_counts.append(len(senses))
            rows += [(word_id << SENSE_BITS | n, *sense) for n, sense in enumerate(senses, 1)]
        db.executemany("INSERT INTO sense VALUES (?, ?, ?, ?, ?)", rows)
        db.executemany(
            "INSERT INTO definition (rowid, terms) VALUES (?, ?)",
            ((row[0], " ".join(extract_terms(row[-1]))) for row in rows),
        )
    db.executemany(
        "INSERT INTO word (id, plain, form) VALUES (?, ?, ?)",
        ((word_id, *word) for word_id, word in enumerate(words)),
    )
    catalog = WordCatalog(
        [form for _, form in words], [key for key, _ in words], bytes(sense_counts)
    )
    db.execute("INSERT INTO word_list VALUES (?)", [encode(catalog)])
    db.execute("CREATE INDEX word_by_spelling ON word (plain)")
    db.execute("CREATE UNIQUE INDEX synset_by_name ON synset (name)")
    db.execute("INSERT INTO definition (definition) VALUES ('optimize')")
    report_progress(len(words), len(words))
