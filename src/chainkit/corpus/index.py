"""A cached SQLite index of every usage in a corpus.

Dependency parsing dominates the time to build a dataset, so it runs once and is resumable.
"""

import hashlib
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import msgspec

from chainkit.chains.model import MODEL_LABELLED
from chainkit.corpus.corpora import Corpus, iter_sentences
from chainkit.corpus.sentences import Sentence
from chainkit.corpus.syntax import DependencyParser
from chainkit.corpus.usages import ParsedWord, TaggedWords, Usage
from chainkit.lexicon.meta_senses import MetaSenseMapper, load_meta_sense_table
from chainkit.progress import ProgressCallback
from chainkit.storage.paths import get_cache_directory
from chainkit.storage.sqlite_cache import open_resumable_cache

FORMAT_VERSION = 1
"""Increment whenever the same corpus would yield different usages."""
TOKENS_PER_BATCH = 20_000
_SCHEMA = """
CREATE TABLE IF NOT EXISTS tally (record BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS sentence (number INTEGER PRIMARY KEY, id TEXT, text TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS usage (
    sentence, word, pos, meta_sense, start, end, noun_start, noun_end, key, confidence
);
CREATE TABLE IF NOT EXISTS spelling (lemma, form, PRIMARY KEY (lemma, form)) WITHOUT ROWID;
"""
_CONFIDENCE_FILTER = "coalesce(confidence, 1) >= ?"

UsageKey = tuple[str, str, str]
"""The tuple (word, part of speech, meta-sense)."""


class CorpusStatistics(msgspec.Struct):
    """Counts over the sentences indexed so far. `sentences` is also the resume position."""

    sentences: int = 0
    tokens: int = 0
    noun_tags: int = 0
    unresolved_tags: int = 0
    """The number of noun tags whose sense key is not in WordNet 3.0."""
    unresolved_examples: list[str] = []
    taggers: dict[str, int] = {}
    """The number of noun tags by tagger name. The empty name means an unknown tagger."""
    parser: str | None = None
    finished: bool = False


class UsageIndex:
    """The usages and sentences stored in `db`, whose tables are created if missing."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.executescript(_SCHEMA)
        row = db.execute("SELECT record FROM tally").fetchone()
        self.statistics = (
            msgspec.json.decode(row[0], type=CorpusStatistics) if row else CorpusStatistics()
        )

    def count_usages(self, pos: Collection[str], min_confidence: float) -> Counter[UsageKey]:
        """Count the usages with a part of speech in `pos` and at least `min_confidence`."""
        # Count in Python: GROUP BY would sort the whole table on disk.
        condition = f"{_CONFIDENCE_FILTER} AND instr(?, pos)"
        sql = f"SELECT word, pos, meta_sense FROM usage WHERE {condition}"
        return Counter(self._db.execute(sql, [min_confidence, "".join(pos)]))

    def iter_usages(
        self, usage_keys: Collection[UsageKey], min_confidence: float
    ) -> Iterator[tuple[int, str | None, str, Usage]]:
        """Yield (sentence number, sentence id, sentence text, usage) in corpus order, for the
        usages that match `usage_keys` and have at least `min_confidence`.
        """
        sentence_number, sentence = None, (None, "")
        sql = f"SELECT * FROM usage WHERE {_CONFIDENCE_FILTER} ORDER BY rowid"
        for row in self._db.execute(sql, [min_confidence]):
            if row[1:4] in usage_keys:
                if row[0] != sentence_number:
                    sentence_number = row[0]
                    query = "SELECT id, text FROM sentence WHERE number = ?"
                    sentence = self._db.execute(query, [sentence_number]).fetchone()
                yield row[0], *sentence, Usage(*row[1:])

    def get_spellings(self, lemma: str) -> set[str]:
        """Return the inflected forms of `lemma` seen in the corpus, as any part of speech."""
        return {
            row[1] for row in self._db.execute("SELECT * FROM spelling WHERE lemma = ?", [lemma])
        }

    def index_corpora(
        self,
        corpora: Sequence[Corpus],
        meta_senses: MetaSenseMapper,
        parse: bool,
        progress: ProgressCallback,
    ) -> None:
        """Index the remaining sentences of `corpora`, committing after each batch.

        `meta_senses` maps sense keys to meta-senses. If `parse` is true, sentences are
        dependency-parsed so that verbs and adjectives are indexed too.
        """
        parser, total = None, None
        task = "Parsing" if parse else "Finding usages"
        if parse:
            parser = DependencyParser()
            self.statistics.parser = parser.name
            # Validate first, so that an error late in a file is reported before hours of parsing.
            progress("Checking the corpus", 0, None)
            total = sum(1 for _ in iter_sentences(corpora))
            progress("Checking the corpus", 1, 1)
        for batch in _iter_batches(
            islice(iter_sentences(corpora), self.statistics.sentences, None)
        ):
            progress(task, self.statistics.sentences, total)
            with self._db:
                self._add_batch(batch, meta_senses, parser)
                self._save_statistics()
        progress(task, self.statistics.sentences, self.statistics.sentences)
        self.statistics.finished = True
        with self._db:
            self._save_statistics()

    def _add_batch(
        self,
        sentences: list[Sentence],
        meta_senses: MetaSenseMapper,
        parser: Callable[[list[list[str]]], list[list[ParsedWord]]] | None,
    ) -> None:
        tagged_sentences = []
        for sentence in sentences:
            tagged = TaggedWords(sentence, meta_senses.get_key_code)
            self._update_statistics(sentence, tagged)
            if tagged.nouns:
                tagged_sentences.append((self.statistics.sentences, sentence.id, tagged))
        parses = (
            parser([tagged.words for *_, tagged in tagged_sentences])
            if parser
            else [[]] * len(tagged_sentences)
        )
        lemma_forms = {
            (t.lemma, t.text)
            for s in sentences
            for t in s.tokens
            if t.lemma and not t.is_named_entity
        }
        rows: list[tuple[Any, ...]] = []
        for (sentence_number, sentence_id, tagged), parsed in zip(
            tagged_sentences, parses, strict=True
        ):
            text, usages = tagged.text, tagged.extract_usages(parsed)
            self._db.execute(
                "INSERT INTO sentence VALUES (?, ?, ?)", (sentence_number, sentence_id, text)
            )
            rows += [(sentence_number, *usage) for usage in usages]
            lemma_forms.update((u.word, text[u.start : u.end]) for u in usages)
            lemma_forms.update(zip((word.lemma for word in parsed), tagged.words, strict=False))
        self._db.executemany("INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        lowercase_forms = {(lemma.lower(), form.lower()) for lemma, form in lemma_forms}
        # Exclude clitics: `'s` can be a form of `have`, but usually is not.
        forms = [
            (lemma, form) for lemma, form in lowercase_forms if form != lemma and form[:1].isalnum()
        ]
        self._db.executemany("INSERT OR IGNORE INTO spelling VALUES (?, ?)", forms)

    def _update_statistics(self, sentence: Sentence, tagged: TaggedWords) -> None:
        statistics = self.statistics
        statistics.sentences += 1
        statistics.tokens += len(tagged.words)
        statistics.noun_tags += len(tagged.nouns) + len(tagged.unresolved_keys)
        statistics.unresolved_tags += len(tagged.unresolved_keys)
        if tagged.unresolved_keys:
            statistics.unresolved_examples = [
                *statistics.unresolved_examples,
                *tagged.unresolved_keys,
            ][:3]
        for noun in tagged.nouns:
            tagger = sentence.tagged_by or ("" if noun.token.confidence is None else MODEL_LABELLED)
            statistics.taggers[tagger] = statistics.taggers.get(tagger, 0) + 1

    def _save_statistics(self) -> None:
        self._db.execute("DELETE FROM tally")
        self._db.execute("INSERT INTO tally VALUES (?)", [msgspec.json.encode(self.statistics)])


@contextmanager
def open_usage_index(
    corpora: Sequence[Corpus], meta_senses: MetaSenseMapper, parse: bool, progress: ProgressCallback
) -> Iterator[UsageIndex]:
    """Yield the cached index of `corpora`, building or resuming it first if necessary.

    `meta_senses` maps sense keys to meta-senses. If `parse` is false, only nouns are indexed.
    """
    cache_key = repr(([corpus.fingerprint for corpus in corpora], parse, load_meta_sense_table()))
    digest = hashlib.sha256(cache_key.encode()).hexdigest()[:24]
    path = get_cache_directory() / "usages" / f"{digest}.v{FORMAT_VERSION}.sqlite"

    def fill_index(db: sqlite3.Connection) -> None:
        index = UsageIndex(db)
        if not index.statistics.finished:
            index.index_corpora(corpora, meta_senses, parse, progress)

    with open_resumable_cache(path, fill_index, UsageIndex, progress) as db:
        yield UsageIndex(db)


def _iter_batches(sentences: Iterator[Sentence]) -> Iterator[list[Sentence]]:
    """Group `sentences` into batches of about `TOKENS_PER_BATCH` tokens."""
    batch, token_count = [], 0
    for sentence in sentences:
        batch.append(sentence)
        token_count += len(sentence.tokens) + 1
        if token_count >= TOKENS_PER_BATCH:
            yield batch
            batch, token_count = [], 0
    yield batch
