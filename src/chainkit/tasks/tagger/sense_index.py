"""Integer ids for WordNet's noun senses, and the candidate senses of each mention."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from chainkit.corpus.mentions import LEMMA_CACHE_SIZE, NounMatcher, join_tokens
from chainkit.corpus.sentences import Sentence
from chainkit.lexicon.lexicon import Lexicon


class TokenSpan(NamedTuple):
    """The words `[start:end]` of the sentence at `sentence_index`."""

    sentence_index: int
    start: int
    end: int


def split_words(sentence: Sentence) -> tuple[list[str], list[tuple[int, int]]]:
    """Return the words of `sentence`, and each token's (start, end) in them. A token may have
    several words.
    """
    parts = [token.text.split() or [""] for token in sentence.tokens]
    bounds = pairwise(accumulate(map(len, parts), initial=0))
    return [word for part in parts for word in part], list(bounds)


class Mention(NamedTuple):
    """A span that may be a noun, with its candidate lemmas."""

    span: TokenSpan
    lemmas: tuple[str, ...]
    words: Sequence[str]
    """All words of the sentence."""

    @property
    def text(self) -> str:
        return join_tokens(self.words[self.span.start : self.span.end])

    @property
    def is_sentence_initial(self) -> bool:
        """Whether the position alone explains a capital letter."""
        start = self.span.start
        return start == 0 or self.words[start - 1] in ('"', "``", "“", "‘", ":")


class SenseIndex:
    """Assigns sense ids in order of word form, then sense number, so weights need no vocabulary."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self.nouns = NounMatcher(lexicon)
        counts = lexicon.get_sense_counts()
        self.forms = sorted(counts)
        *first_ids, self.sense_count = accumulate((counts[form] for form in self.forms), initial=0)
        self._first_ids, self._counts = dict(zip(self.forms, first_ids, strict=True)), counts
        self.get_keys = lru_cache(LEMMA_CACHE_SIZE)(self._read_keys)

    def __contains__(self, lemma: object) -> bool:
        return lemma in self._first_ids

    def get_sense_ids(self, lemma: str) -> range:
        """Return the ids of the senses of `lemma`."""
        return range(self._first_ids[lemma], self._first_ids[lemma] + self._counts[lemma])

    def get_candidate_ids(self, mention: Mention) -> list[int]:
        """Return the sense ids of all lemmas of `mention`."""
        return [sense for lemma in mention.lemmas for sense in self.get_sense_ids(lemma)]

    def get_candidate_keys(self, mention: Mention) -> list[str]:
        """Return the sense keys of `mention`, in the order of `get_candidate_ids`."""
        return [key for lemma in mention.lemmas for key in self.get_keys(lemma)]

    def find_mentions(self, sentence_index: int, words: Sequence[str]) -> list[Mention]:
        """Return every span of `words`, the sentence at `sentence_index`, that matches a noun."""
        return [
            Mention(TokenSpan(sentence_index, start, end), lemmas, words)
            for start, end, lemmas in self.nouns.iter_spans(words)
        ]

    def _read_keys(self, lemma: str) -> list[str]:
        word = self.lexicon.get_word(lemma)
        return [sense.key or "" for sense in word.senses] if word else []
