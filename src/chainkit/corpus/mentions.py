"""Finding candidate mentions of WordNet nouns in a sentence, including plurals and compounds."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from chainkit.chains.pos import NOUN
from chainkit.corpus.readers.raw import tokenize_text
from chainkit.lexicon.lexicon import Lexicon
from chainkit.lexicon.morphology import detach_suffixes
from chainkit.lexicon.search_keys import make_search_key

LEMMA_CACHE_SIZE = 1 << 14
_PUNCTUATION = re.compile(r"[^\w -]")
_DETACHED_POSSESSIVE = re.compile(r" (?=['’]s)|(?<=s) (?=['’](?!\S))", re.IGNORECASE)


class NounSpan(NamedTuple):
    """A candidate noun mention, covering the word indices from `start` to `end` (exclusive)."""

    start: int
    end: int
    lemmas: tuple[str, ...]
    """The candidate lemmas: `glasses` is both a lemma and the plural of `glass`."""


class NounMatcher:
    """Matches the nouns of `lexicon` by spelling only.

    It also matches `runs` in `she runs`, so a model must filter the candidates.
    """

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._forms = frozenset(lexicon.catalog.forms)
        # The tokenizer splits some forms at punctuation: `rock ' n ' roll`.
        self._variants = {
            variant: form
            for form in sorted(filter(_PUNCTUATION.search, self._forms))
            for variant in _list_variants(form)
            if " " in variant and variant not in self._forms
        }
        self._compound_prefixes = {
            form[:index]
            for form in (*self._forms, *self._variants)
            if " " in form
            for index, character in enumerate(form)
            if character in " '"
        }
        self.find_lemmas = lru_cache(LEMMA_CACHE_SIZE)(self._find_lemmas)

    def iter_spans(self, words: Sequence[str]) -> Iterator[NounSpan]:
        """Yield all noun spans in `words`. Spans may overlap: `high`, `high school`, `school`."""
        for start, first_word in enumerate(words):
            if lemmas := self.find_lemmas(first_word):
                yield NounSpan(start, start + 1, lemmas)
            prefixes = {make_search_key(first_word), *lemmas}
            for end in range(start + 2, len(words) + 1):
                if not (prefixes := prefixes & self._compound_prefixes):
                    break
                if lemmas := self.find_lemmas(join_tokens(words[start:end])):
                    yield NounSpan(start, end, lemmas)
                # Any word of a compound may be the plural one, as in `heads of state`.
                spellings = (make_search_key(words[end - 1]), *self.find_lemmas(words[end - 1]))
                prefixes = {
                    join_tokens([prefix, word]) for prefix in prefixes for word in spellings
                }

    def _find_lemmas(self, text: str) -> tuple[str, ...]:
        if not any(map(str.isalpha, text)):
            return ()
        search_key = make_search_key(text)
        for spelling in dict.fromkeys(
            search_key.replace("-", separator) for separator in ("-", " ", "")
        ):
            exact_matches = [spelling] if spelling in self._forms else []
            if lemmas := exact_matches + self._lexicon.find_base_forms(spelling):
                return tuple(lemmas)
        variants = (search_key, *detach_suffixes(search_key, NOUN))
        return tuple(self._variants[variant] for variant in variants if variant in self._variants)[
            :1
        ]


def _list_variants(form: str) -> set[str]:
    """Return `form` as tokenized, and with the other spellings of a possessive in `s'`."""
    return {
        join_tokens(tokenize_text(form)),
        form.replace("s' ", "s's "),
        form.replace("s' ", "s "),
    }


def join_tokens(words: Sequence[str]) -> str:
    """Join `words` with spaces and reattach possessives: `Parkinson's disease`."""
    return _DETACHED_POSSESSIVE.sub("", " ".join(words))
