"""Read access to a sense inventory: WordNet's nouns or a project's custom lexicon."""

__lazy_modules__ = ["chainkit.lexicon.wordnet"]

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import msgspec

from chainkit.chains.model import Sense, Word
from chainkit.chains.sense_key import get_key_lemma
from chainkit.lexicon.morphology import iter_candidate_singulars
from chainkit.lexicon.records import SENSE_BITS, SenseFacts, Synset, WordCatalog
from chainkit.lexicon.search_keys import find_fuzzy_matches, make_search_key
from chainkit.lexicon.wordnet import fill_from_wordnet
from chainkit.normalization import normalize_text
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.storage.paths import get_cache_directory
from chainkit.storage.sqlite_cache import CachedDatabase
from chainkit.text import normalize_form

FORMAT_VERSION = 2
WORDNET = "WordNet 3.0"

_WORD_SENSES_CONDITION = f"sense.id BETWEEN ?1 << {SENSE_BITS} AND ((?1 + 1) << {SENSE_BITS}) - 1"


def get_lexicon_path(stem: str = "wordnet-3.0") -> Path:
    """Return the cache path of the lexicon database named `stem`."""
    return get_cache_directory() / f"{stem}.v{FORMAT_VERSION}.sqlite"


def open_wordnet(progress: ProgressCallback = ignore_progress) -> "Lexicon":
    """Open the WordNet 3.0 noun lexicon, downloading and building it on first use."""

    def fill_database(db: sqlite3.Connection, progress: ProgressCallback) -> None:
        fill_from_wordnet(db, progress)

    return Lexicon(WORDNET, "en", CachedDatabase(get_lexicon_path(), fill_database, progress))


class Lexicon:
    """A thread-safe lexicon stored in `database`, with a display `name` and a `language` tag.

    Word forms use spaces where WordNet uses underscores.
    """

    def __init__(self, name: str, language: str, database: CachedDatabase) -> None:
        self.name = name
        self.language = language
        self.database = database
        self.database.fetch_rows(
            "SELECT id FROM word LIMIT 1"
        )  # build now, while progress is shown

    def get_word(self, form: str) -> Word | None:
        """Return the unannotated word for `form`, or None. Case and underscores are ignored."""
        match = self._find_exact_match(form)
        return self._load_word(*match) if match else None

    def iter_words(self, min_senses: int = 1) -> Iterator[Word]:
        """Yield the words with at least `min_senses` senses, in alphabetical order."""
        catalog = self.catalog
        for word_id, count in enumerate(catalog.sense_counts):
            if count >= min_senses:
                yield self._load_word(word_id, catalog.forms[word_id])

    def get_sense_counts(self) -> dict[str, int]:
        """Return the number of senses by word form."""
        return dict(zip(self.catalog.forms, self.catalog.sense_counts, strict=True))

    def get_sense_facts(self, form: str) -> tuple[SenseFacts, ...]:
        """Return the facts of each sense of `form`, in sense order. Empty for an unknown word."""
        if (match := self._find_exact_match(form)) is None:
            return ()
        word_id, spelling = match
        sql = (
            "SELECT key, synset, definition, tag_count, record FROM sense"
            f" LEFT JOIN synset ON synset.name = sense.synset"
            f" WHERE {_WORD_SENSES_CONDITION} ORDER BY sense.id"
        )
        return tuple(
            self.database.fetch_rows(
                sql, [word_id], lambda *row: _build_sense_facts(spelling, *row)
            )
        )

    def get_facts_by_form(
        self, forms: Iterable[str] | None = None, min_senses: int = 1
    ) -> dict[str, tuple[SenseFacts, ...]]:
        """Return the sense facts of `forms` (default: all) that have at least `min_senses`."""
        if forms is None:
            forms = (form for form, count in self.get_sense_counts().items() if count >= min_senses)
        return {
            form: facts for form in forms if len(facts := self.get_sense_facts(form)) >= min_senses
        }

    def get_synset_name(self, key: str) -> str | None:
        """Return the synset name for the WordNet sense `key`, or None if it is unknown."""
        condition = _WORD_SENSES_CONDITION.replace("?1", "word.id")
        sql = f"SELECT synset FROM word JOIN sense ON {condition} WHERE plain = ? AND key = ?"
        return next(
            iter(self.database.fetch_rows(sql, [make_search_key(get_key_lemma(key)), key], str)),
            None,
        )

    def get_synsets(self, name: str | None = None) -> list[Synset]:
        """Return the synsets named `name` (default: all). A custom lexicon has none."""
        decode = msgspec.msgpack.Decoder(Synset).decode
        if name is None:
            return self.database.fetch_rows(
                "SELECT record FROM synset ORDER BY name", row_factory=decode
            )
        return self.database.fetch_rows("SELECT record FROM synset WHERE name = ?", [name], decode)

    def resolve_form(self, query: str) -> str | None:
        """Return the form that matches `query` exactly, without accents or as its singular.

        Returns None if there is no match, or if the unaccented match is ambiguous.
        """
        if match := self._find_exact_match(query) or self._find_exact_match(normalize_text(query)):
            return match[1]
        if len(accented := self._find_by_search_key(query)) == 1:
            return accented[0][1]
        return None if accented else next(iter(self.find_base_forms(query)), None)

    def find_base_forms(self, inflected: str) -> list[str]:
        """Return the possible lemmas of `inflected` that are in the lexicon.

        Languages other than English use only -s, -es and the listed irregular forms.
        """
        key = make_search_key(inflected)
        if self.language.lower().partition("-")[0] in ("en", "eng"):
            candidates = list(iter_candidate_singulars(key, self._get_irregular_lemmas))
        else:
            candidates = [
                *self._get_irregular_lemmas(key),
                key.removesuffix("s"),
                key.removesuffix("es"),
            ]
        candidates = [candidate for candidate in dict.fromkeys(candidates) if candidate != key]
        return [form for candidate in candidates for _, form in self._find_by_search_key(candidate)]

    def is_word(self, text: str) -> bool:
        """Whether `text` is a word, an inflected form, or a term of any definition."""
        key = make_search_key(text)
        if self._find_by_search_key(key) or self.find_base_forms(key):
            return True
        sql = "SELECT rowid FROM definition(?) LIMIT 1"
        return key.isascii() and key.isalpha() and bool(self.database.fetch_rows(sql, [f'"{key}"']))

    def suggest_forms(self, query: str, limit: int = 5) -> list[str]:
        """Return up to `limit` spelling corrections for `query`, most likely first."""
        exact_ids = [word_id for word_id, _ in self._find_by_search_key(query)]
        word_ids = dict.fromkeys([*exact_ids, *self.find_similar_words(make_search_key(query))])
        return [self.catalog.forms[word_id] for word_id in word_ids][:limit]

    @cached_property
    def catalog(self) -> WordCatalog:
        """All word forms, search keys and sense counts, loaded on first use."""
        decode = msgspec.msgpack.Decoder(WordCatalog).decode
        catalog: WordCatalog = self.database.fetch_rows(
            "SELECT record FROM word_list", row_factory=decode
        )[0]
        return catalog

    def find_similar_words(self, key: str) -> list[int]:
        """Return the ids of words within a small edit distance of the search `key`, best first."""
        search_keys, sense_counts = self.catalog.search_keys, self.catalog.sense_counts

        def rank_candidate(candidate: tuple[int, int]) -> tuple[int, bool, int]:
            # First letters are seldom mistyped, and words with many senses are the common ones.
            distance, word_id = candidate
            return distance, search_keys[word_id][:1] != key[0], -sense_counts[word_id]

        return [
            word_id
            for _, word_id in sorted(find_fuzzy_matches(key, search_keys), key=rank_candidate)
        ]

    def search_definitions(self, terms: Sequence[str]) -> list[int]:
        """Return the ids of words with a definition that contains all `terms`.

        The last term matches as a prefix if it has at least 3 characters.
        """
        query = " ".join(f'"{term}"' for term in terms) + ("*" if len(terms[-1]) >= 3 else "")
        sql = f"SELECT json_group_array(rowid >> {SENSE_BITS}) FROM definition(?)"
        ids: list[int] = self.database.fetch_rows(sql, [query], msgspec.json.decode)[0]
        return list(dict.fromkeys(ids))

    def _load_word(self, word_id: int, form: str) -> Word:
        sql = (
            f"SELECT key, synset, definition FROM sense WHERE {_WORD_SENSES_CONDITION} ORDER BY id"
        )
        senses = (
            Sense(id=str(number), form=form, definition=definition, key=key, synset=synset)
            for number, (key, synset, definition) in enumerate(
                self.database.fetch_rows(sql, [word_id]), 1
            )
        )
        return Word(form=form, senses=tuple(senses))

    def _find_exact_match(self, form: str) -> tuple[int, str] | None:
        matches = [
            match
            for match in self._find_by_search_key(form)
            if normalize_form(match[1]) == normalize_form(form)
        ]
        return min(matches, key=lambda match: match[1] != form, default=None)

    def _find_by_search_key(self, form: str) -> list[tuple[int, str]]:
        return self.database.fetch_rows(
            "SELECT id, form FROM word WHERE plain = ?", [make_search_key(form)]
        )

    def _get_irregular_lemmas(self, inflected: str) -> list[str]:
        return self.database.fetch_rows(
            "SELECT form FROM irregular WHERE inflected = ?", [inflected], str
        )


def _build_sense_facts(
    form: str,
    key: str,
    synset_name: str | None,
    definition: str,
    tag_count: int,
    record: bytes | None,
) -> SenseFacts:
    if record is None:
        return SenseFacts(key, synset_name, definition, tag_count=tag_count)
    synset = msgspec.msgpack.decode(record, type=Synset)
    return SenseFacts(
        key,
        synset_name,
        synset.gloss,
        synset.lexfile,
        tag_count,
        tuple(lemma for lemma in synset.lemmas if lemma.lower() != form),
        synset.examples,
        any(pointer.relation == "instance_hypernym" for pointer in synset.pointers),
        synset.hypernyms,
        tuple(p for p in synset.pointers if p.source is None or p.source.lower() == form),
        max(lemma for lemma in synset.lemmas if lemma.lower() == form),
    )
