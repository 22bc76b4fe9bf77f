"""Incremental search over a lexicon and one source's annotations."""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from functools import cache, cached_property
from itertools import accumulate
from typing import NamedTuple, Protocol, overload, runtime_checkable

from chainkit.chains.model import MAX_SENSES, Sense, Word
from chainkit.chains.parses import LABELS, Forest
from chainkit.chains.source import Source
from chainkit.lexicon.lexicon import Lexicon
from chainkit.lexicon.search_keys import extract_terms, make_search_key
from chainkit.lexicon.traits import Trait, WordSummary, summarize_words
from chainkit.normalization import normalize_text
from chainkit.text import normalize_form

__all__ = ["MatchReason", "SearchFilters", "SearchHit", "SearchIndex", "SearchResults", "Trait"]

MAX_QUERY_LENGTH = 200
MAX_PREFIX_MATCHES_FOR_FUZZY = 5
"""Fuzzy matching is skipped if the query has more prefix matches than this."""


class MatchReason(StrEnum):
    """The reason why a word matched. Results are ordered as these members are."""

    LISTED = ""
    """The query is empty."""
    EXACT = "exact"
    INFLECTED = "inflected"
    PREFIX = "prefix"
    COMPOUND = "compound"
    """A non-initial part of the word starts with the query: `crew neck` for `neck`."""
    MISSPELLED = "spelling"
    FEATURE = "feature"
    DEFINITION = "definition"


class SearchFilters(NamedTuple):
    """The conditions that every result must satisfy."""

    annotated: bool | None = None
    """Whether the source must contain the word. None disables this filter."""
    min_senses: int = 1
    max_senses: int = MAX_SENSES
    traits: Trait = Trait(0)
    """The traits that the word must all have, such as `Trait.METAPHOR | Trait.SPLIT`."""


_NO_FILTERS = SearchFilters()


class SearchHit(NamedTuple):
    """One search result. `annotated` is whether the source contains the word."""

    form: str
    sense_count: int
    annotated: bool
    reason: MatchReason


@runtime_checkable
class SummaryProvider(Protocol):
    """A source with precomputed word summaries, so that search need not load every word."""

    def get_summaries(self) -> dict[str, WordSummary]:
        """Return the summary of each word, by form."""


@cache
def summarize_forest(forest: Forest) -> WordSummary:
    """Return the summary of any stripped word with the shape `forest`.

    It is cached because most words share a few shapes.
    """
    senses = (
        Sense(
            id=str(n),
            definition="",
            label=LABELS[kind],
            parent=None if parent_index == n else str(parent_index),
        )
        for n, (parent_index, kind) in enumerate(forest)
    )
    return summarize_words([Word(form="", senses=tuple(senses))])[""]


class SearchIndex:
    """A lazy, thread-safe search index over `lexicon` and the annotations in `source`.

    It caches data from `source`, so create a new index when the source changes.
    """

    def __init__(self, lexicon: Lexicon, source: Source | None = None) -> None:
        self.lexicon = lexicon
        self.source = source
        self._lock = threading.Lock()
        self._last_mask: tuple[SearchFilters, bytes] | None = None

    def find_words(self, query: str = "", filters: SearchFilters = _NO_FILTERS) -> "SearchResults":
        """Return the unique words that match `query` and `filters`, best first.

        An empty query matches every word.
        """
        with self._lock:
            words = self._words
            mask = None if filters == _NO_FILTERS else self._get_filter_mask(filters)
            if not (key := make_search_key(query[:MAX_QUERY_LENGTH])):
                listed = words.order if mask is None else [i for i in words.order if mask[i]]
                return SearchResults(words, [(MatchReason.LISTED, listed)])
            is_available = bytearray(mask or b"\1" * len(words.forms))
            groups: list[tuple[MatchReason, Sequence[int]]] = []
            for reason, ids in self._iter_matches(query, key):
                groups.append((reason, new_ids := [i for i in ids if is_available[i]]))
                for word_id in new_ids:
                    is_available[word_id] = 0
            return SearchResults(words, groups)

    def load_indexes(self) -> None:
        """Load all lazy indexes. Call this in a worker thread to make the first query fast."""
        self.find_words("warmup")

    def _iter_matches(self, query: str, key: str) -> Iterator[tuple[MatchReason, Sequence[int]]]:
        words = self._words
        prefix_ids = words.find_prefix_matches(key)
        exact_ids = [i for i in prefix_ids[:20] if words.search_keys[i] == key]
        spellings = normalize_form(query), normalize_form(normalize_text(query))
        yield (
            MatchReason.EXACT,
            sorted(exact_ids, key=lambda i: normalize_form(words.forms[i]) not in spellings),
        )
        base_ids = list(dict.fromkeys(map(words.find_id, self.lexicon.find_base_forms(key))))
        yield MatchReason.INFLECTED, [i for i in base_ids if i is not None]
        yield MatchReason.PREFIX, prefix_ids
        if len(key) < 3 and key.isascii():
            return
        yield MatchReason.COMPOUND, words.find_compound_matches(key)
        if not exact_ids and not base_ids and len(prefix_ids) <= MAX_PREFIX_MATCHES_FOR_FUZZY:
            yield MatchReason.MISSPELLED, self.lexicon.find_similar_words(key)
        if query_terms := extract_terms(key):
            yield MatchReason.FEATURE, self._search_features(query_terms)
            yield MatchReason.DEFINITION, self.lexicon.search_definitions(query_terms)

    def _search_features(self, query_terms: list[str]) -> list[int]:
        """Return the ids of words with a feature that has all `query_terms`, the last as a
        prefix."""
        needles = [*(f" {term} " for term in query_terms[:-1]), f" {query_terms[-1]}"]
        matches: Iterable[str] = self._features
        for needle in sorted(needles, key=len, reverse=True):
            matches = [feature for feature in matches if needle in feature]
        return sorted({i for feature in matches for i in self._features[feature]})

    def _get_filter_mask(self, filters: SearchFilters) -> bytes:
        """Return one byte per word id, which is 1 if the word satisfies `filters`."""
        if self._last_mask is None or self._last_mask[0] != filters:
            words = self._words
            size_table = bytes(filters.min_senses <= n <= filters.max_senses for n in range(256))
            mask = bytearray(words.sense_counts.translate(size_table))
            required_traits = int(filters.traits)
            if filters.annotated is False:
                for word_id in words.annotated:
                    mask[word_id] = 0
            if filters.annotated or required_traits:
                annotated_mask = bytearray(len(mask))
                for word_id in words.annotated:
                    if (
                        not required_traits
                        or self._summaries[word_id].traits & required_traits == required_traits
                    ):
                        annotated_mask[word_id] = mask[word_id]
                mask = annotated_mask
            self._last_mask = filters, bytes(mask)
        return self._last_mask[1]

    @cached_property
    def _words(self) -> "_WordIndex":
        return _WordIndex(self.lexicon, self.source)

    @cached_property
    def _features(self) -> dict[str, list[int]]:
        """Word ids by normalized feature text."""
        features: dict[str, list[int]] = {}
        for word_id, summary in self._summaries.items():
            for feature in summary.features.splitlines():
                features.setdefault(feature, []).append(word_id)
        return features

    @cached_property
    def _summaries(self) -> dict[int, WordSummary]:
        """The summaries of the annotated words, sorted by word id."""
        source = self.source
        by_form = (
            source.get_summaries()
            if isinstance(source, SummaryProvider)
            else summarize_words(source or ())
        )
        empty_summary = WordSummary(0, "")
        return {
            i: by_form.get(form, empty_summary) for i, form in sorted(self._words.annotated.items())
        }


class _WordIndex:
    """The words of `lexicon` by id, followed by the words that only `source` contains."""

    def __init__(self, lexicon: Lexicon, source: Source | None) -> None:
        catalog = lexicon.catalog
        self.forms, self.search_keys, self.sense_counts = (
            catalog.forms,
            catalog.search_keys,
            catalog.sense_counts,
        )
        self.order: Sequence[int] = range(len(self.forms))
        self._sorted_keys = self.search_keys
        self.annotated: dict[int, str] = {}
        """The source's spelling of each annotated word, by word id."""
        source_only_counts: dict[str, int] = {}
        for form in source.forms() if source is not None else ():
            if (word_id := self.find_id(form)) is not None:
                self.annotated[word_id] = form
            elif source is not None and (word := source.get(form)):
                source_only_counts[form] = min(len(word.senses), 255)
        if source_only_counts:
            self.annotated |= dict(enumerate(source_only_counts, start=len(self.forms)))
            self.forms = [*self.forms, *source_only_counts]
            self.search_keys = self.search_keys + [
                make_search_key(form) for form in source_only_counts
            ]
            self.sense_counts += bytes(source_only_counts.values())
            self.order = sorted(range(len(self.forms)), key=self.search_keys.__getitem__)
            self._sorted_keys = sorted(self.search_keys)

    def find_id(self, form: str) -> int | None:
        key = make_search_key(form)
        position = bisect_left(self._sorted_keys, key)
        while position < len(self._sorted_keys) and self._sorted_keys[position] == key:
            candidate = self.forms[self.order[position]]
            if candidate == form or normalize_form(candidate) == normalize_form(form):
                return self.order[position]
            position += 1
        return None

    def find_prefix_matches(self, key: str) -> Sequence[int]:
        start, end = (bisect_left(self._sorted_keys, bound) for bound in (key, key + "\U0010ffff"))
        return self.order[start:end]

    def find_compound_matches(self, key: str) -> list[int]:
        """Return the ids of words with a non-initial part that starts with `key`.

        In scripts without spaces, such as Han and kana, any position starts a part.
        """
        is_unspaced_script = len(extract_terms(key[0] * 2)) == 2
        needle = ("" if is_unspaced_script else " ") + key.replace("-", " ")
        *segments, _ = self._text.split(needle)
        return list(dict.fromkeys(accumulate(part.count("\n") for part in segments)))

    @cached_property
    def _text(self) -> str:
        """All search keys, one per line. One scan of this is much faster than testing each key."""
        return "\n".join(self.search_keys).replace("-", " ")


class SearchResults(Sequence[SearchHit]):
    """A lazy sequence that stores word ids and builds each `SearchHit` on access."""

    def __init__(self, words: _WordIndex, groups: list[tuple[MatchReason, Sequence[int]]]) -> None:
        self._words = words
        self._groups = groups
        self._starts = list(accumulate((len(ids) for _, ids in groups), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, index: int) -> SearchHit: ...
    @overload
    def __getitem__(self, index: slice) -> list[SearchHit]: ...
    def __getitem__(self, index: int | slice) -> SearchHit | list[SearchHit]:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        index = range(len(self))[index]
        group = bisect_right(self._starts, index) - 1
        reason, ids = self._groups[group]
        word_id, words = ids[index - self._starts[group]], self._words
        return SearchHit(
            words.forms[word_id], words.sense_counts[word_id], word_id in words.annotated, reason
        )

    def find_position(self, form: str) -> int | None:
        """Return the index of `form` in the results, or None if it is absent."""
        if (word_id := self._words.find_id(form)) is not None:
            for start, (_, ids) in zip(self._starts, self._groups, strict=False):
                with suppress(ValueError):
                    return start + ids.index(word_id)
        return None
