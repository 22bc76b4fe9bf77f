"""Extracting usages from a sentence (SWORME paper, §3.1).

A noun has the meta-sense of its sense. A verb inherits the meta-sense of its object, and an
adjective that of the noun it modifies.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from chainkit.chains.pos import ADJECTIVE, NOUN, VERB
from chainkit.chains.sense_key import get_key_lemma
from chainkit.corpus.sentences import Sentence, Token

POS_NAMES = {NOUN: "noun", VERB: "verb", ADJECTIVE: "adjective"}


class ParsedWord(NamedTuple):
    """A word in a dependency parse, with spaCy's English labels. `head` is a word index."""

    lemma: str
    pos: str
    relation: str
    head: int


class Usage(NamedTuple):
    """An occurrence of a word with a meta-sense. Positions are character offsets in the
    sentence."""

    word: str
    pos: str
    meta_sense: str
    start: int
    end: int
    noun_start: int
    noun_end: int
    key: str
    """The noun's sense key."""
    confidence: float | None


class _TaggedNoun(NamedTuple):
    token: Token
    key: str
    meta_sense: str
    words: range


class TaggedWords:
    """`sentence` split into single words for the dependency parser, with its tagged nouns.

    `get_meta_sense` maps a sense key to a meta-sense code, or to None if the key is unknown.
    """

    def __init__(self, sentence: Sentence, get_meta_sense: Callable[[str], str | None]) -> None:
        self.words: list[str] = []
        self.nouns: list[_TaggedNoun] = []
        self.unresolved_keys: list[str] = []
        for token in sentence.tokens:
            start = len(self.words)
            self.words += token.text.split()
            if (key := token.noun_key) and len(self.words) > start:
                if code := get_meta_sense(key):
                    self.nouns.append(_TaggedNoun(token, key, code, range(start, len(self.words))))
                else:
                    self.unresolved_keys.append(key)

    @property
    def text(self) -> str:
        """The words joined by spaces. `Usage` offsets refer to this text."""
        return " ".join(self.words)

    def extract_usages(self, parse: Sequence[ParsedWord] = ()) -> list[Usage]:
        """Return non-overlapping usages in sentence order. If `parse` is empty, only nouns."""
        targets = [
            (get_key_lemma(n.key), NOUN, n.words, n)
            for n in self.nouns
            if not n.token.is_named_entity
        ]
        if parse:
            targets += self._iter_verbs_and_adjectives(parse)
        starts = [0, *accumulate(len(word) + 1 for word in self.words)]

        def get_offsets(words: range) -> tuple[int, int]:
            return starts[words.start], starts[words.stop] - 1

        return [
            Usage(
                word,
                pos,
                n.meta_sense,
                *get_offsets(words),
                *get_offsets(n.words),
                n.key,
                n.token.confidence,
            )
            for word, pos, words, n in sorted(targets, key=lambda usage: usage[2].start)
        ]

    def _iter_verbs_and_adjectives(
        self, parse: Sequence[ParsedWord]
    ) -> Iterator[tuple[str, str, range, _TaggedNoun]]:
        noun_by_index = {index: noun for noun in self.nouns for index in noun.words}
        tree = _DependencyTree(parse)
        for index, word in enumerate(parse):
            if word.pos == "ADJ":
                pos, end, nouns = ADJECTIVE, index + 1, tree.find_modified_nouns(index)
            elif word.pos == "VERB":
                pos, (end, nouns) = VERB, tree.find_phrase_and_objects(index)
            else:
                continue
            words = range(index, end)
            is_usable = word.lemma.replace("-", "").isalpha() and noun_by_index.keys().isdisjoint(
                words
            )
            if is_usable and nouns and nouns[0] in noun_by_index:
                phrase = " ".join([word.lemma, *self.words[index + 1 : end]]).lower()
                yield phrase, pos, words, noun_by_index[nouns[0]]


class _DependencyTree:
    def __init__(self, parse: Sequence[ParsedWord]) -> None:
        self._parse = parse
        self._children: dict[tuple[int, str], list[int]] = {}
        for index, word in enumerate(parse):
            self._children.setdefault((word.head, word.relation), []).append(index)

    def find_modified_nouns(self, adjective: int) -> list[int]:
        """Return the indices of the nouns that the word at index `adjective` modifies,
        attributively (`a cold and distant look`) or predicatively (`the look was cold`).
        """
        word = self._parse[adjective]
        while word.relation == "conj" and self._parse[word.head].pos == "ADJ":
            word = self._parse[word.head]
        if word.relation == "amod":
            return [word.head]
        return self._get_dependents(word.head, "nsubj") if word.relation == "acomp" else []

    def find_phrase_and_objects(self, verb: int) -> tuple[int, list[int]]:
        """Return the end index of the phrase at index `verb`, and the indices of its objects.

        In order of preference, these are direct objects, objects of an adjacent preposition, or a
        passive subject. The phrase is later replaced by a single token, so a verb that is separated
        from its particle returns no objects.
        """
        particles = self._get_dependents(verb, "prt")
        end = verb + 1 + len(particles)
        if particles not in ([], [verb + 1]):
            return end, []
        if objects := self._get_dependents(verb, "dobj"):
            return end, objects
        if end in self._get_dependents(verb, "prep"):
            return end + 1, self._get_dependents(end, "pobj")
        return end, self._get_dependents(verb, "nsubjpass")

    def _get_dependents(self, head: int, relation: str) -> list[int]:
        return self._children.get((head, relation), [])
