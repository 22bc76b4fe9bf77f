"""Locate the target in its sentence, and infer its part of speech and meta-sense by heuristics."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chainkit.chains.pos import ADJECTIVE, NOUN, VERB
from chainkit.errors import UsageError
from chainkit.lexicon.search_keys import make_search_key
from chainkit.lexicon.wordnet_morphology import open_morphology
from chainkit.normalization import get_combining_marks, normalize_text, normalize_with_offsets
from chainkit.tasks.ranking.queries import RankingQuery
from chainkit.tasks.ranking.vocabulary import CandidateVocabulary
from chainkit.text import sanitize_line

_NON_VERB_CUE_PATTERN = re.compile("an?|the|my|your|his|its|our|their|no|of|very|too|so|more|most")
_VERB_CUE_PATTERN = re.compile(
    "i|you|s?he|we|they|who|will|would|can|could|shall|should|may|might|must|did|does|'ll"
)
_OBJECT_PRONOUN_PATTERN = re.compile("me|you|him|us")
# A match may be followed by a clitic, as in `dog's`, but is never part of `won't` or `o'clock`.
_WORD_START = r"(?<![^\W_])(?<![^\W_]')"
_INNER_APOSTROPHE = r"'(?!(?i:s|re|ve|ll|d|m)\b)"
_WORD_END = rf"(?![^\W_])(?!{_INNER_APOSTROPHE}[^\W_])"
_MAX_NOUN_DISTANCE = {VERB: 5, ADJECTIVE: 3}


class NounSpan(NamedTuple):
    """A noun that the tagger found, as a range of token indices and a meta-sense code."""

    token_range: range
    meta_sense: str


def locate_target(query: RankingQuery) -> tuple[int, int]:
    """Return the target's character span: the occurrence at or nearest to `query.start`."""
    if query.start is not None:
        for spans in _iter_matches(query):
            if exact_matches := [span for span in spans if span[0] == query.start]:
                return exact_matches[0]
    return min(find_occurrences(query), key=lambda span: abs(span[0] - (query.start or 0)))


def find_occurrences(query: RankingQuery) -> list[tuple[int, int]]:
    """Return the character spans of the target of `query`, or raise `UsageError` if it has none.

    Inflected forms match only if the exact form is absent, and parts of hyphenated words only if
    there is no standalone match.
    """
    if spans := next(filter(None, _iter_matches(query)), None):
        return spans
    raise UsageError(
        f"“{sanitize_line(query.target)}” is not in the sentence",
        "The target is the word that candidates replace. Type it as it appears in the sentence.",
    )


def find_word_spans(sentence: str) -> list[tuple[int, int]]:
    """Return the offsets of each word of `sentence` that can be a target."""
    normalized = normalize_with_offsets(sentence)
    letters = r"[^\W_]+" if sentence.isascii() else rf"(?:[^\W_]|[{get_combining_marks()}])+"
    pattern = f"{_WORD_START}{letters}(?:(?:-|{_INNER_APOSTROPHE}){letters})*"
    return [
        normalized.to_original_span(*match.span())
        for match in re.finditer(pattern, normalized.text)
    ]


def _iter_matches(query: RankingQuery) -> Iterator[list[tuple[int, int]]]:
    """Yield the target's spans under each matching rule, the strictest rule first."""
    target = normalize_text(query.target)
    lemma = make_search_key(target)
    for in_compound in (False, True):
        yield find_spans(query.sentence, {target.lower()}, False, in_compound)
        yield find_spans(query.sentence, {lemma}, True, in_compound)
        yield find_spans(query.sentence, _list_phrase_forms(lemma), True, in_compound)


def _list_phrase_forms(lemma: str) -> set[str]:
    """Return the forms of `lemma` with its first or its last word inflected."""
    list_forms = open_morphology().list_forms
    first_word, suffix = re.split("(?=[ -]|$)", lemma, maxsplit=1)
    prefix, space, last_word = lemma.rpartition(" ")
    return list_forms(lemma).union(
        (form + suffix for form in list_forms(first_word) if first_word),
        (prefix + space + form for form in list_forms(last_word)),
    )


def find_spans(
    sentence: str, spellings: set[str], ignore_accents: bool = False, in_compound: bool = False
) -> list[tuple[int, int]]:
    """Return the character spans in `sentence` that match any of `spellings`.

    Args:
        sentence: The original text, to which the offsets refer.
        spellings: Lowercase, normalized words or phrases.
        ignore_accents: Whether to remove accents from `sentence` before matching.
        in_compound: Whether a match may be part of a hyphenated word.
    """
    words = {word for spelling in spellings for word in spelling.split()}
    words |= {part for word in words for part in word.split("-")}
    normalized = normalize_with_offsets(
        sentence, lambda word: bool({word, make_search_key(word)} & words)
    )
    keys = [
        make_search_key(character)
        if ignore_accents and not character.isascii()
        else character.lower()
        for character in normalized.text
    ]
    indices = [index for index, key in enumerate(keys) for _ in key] + [len(keys)]
    alternatives = "|".join(
        r"\s+".join(map(re.escape, spelling.split()))
        for spelling in sorted(spellings, key=len, reverse=True)
    )
    pattern = f"{_WORD_START}(?:{alternatives}){_WORD_END}"
    if not in_compound:
        pattern = rf"(?<![^\W_]-){pattern}(?!-[^\W_])"
    if not normalized.text.isascii():
        pattern = f"(?<![{get_combining_marks()}]){pattern}(?![{get_combining_marks()}])"
    return [
        normalized.to_original_span(indices[start], max(indices[end], indices[end - 1] + 1))
        for start, end in (match.span() for match in re.finditer(pattern, "".join(keys), re.I))
        if start < end
    ]


def infer_pos(
    words: Sequence[str], target: range, nouns: Sequence[NounSpan], vocabulary: CandidateVocabulary
) -> str:
    """Infer whether the target is a noun, a verb or an adjective.

    Args:
        words: The sentence's tokens, in lowercase.
        target: The target's indices in `words`.
        nouns: The nouns that the tagger found in `words`.
        vocabulary: The source of each word's frequency by part of speech.
    """
    head, previous_word = words[target.start], words[target.start - 1] if target.start else ""
    frequencies = {
        pos: sum(entry.counts.values())
        for pos in (VERB, ADJECTIVE, NOUN)
        if (entry := vocabulary.find_entry(head, pos))
    }
    if _VERB_CUE_PATTERN.fullmatch(previous_word) and (
        VERB in frequencies or ADJECTIVE not in frequencies
    ):
        return VERB
    if any(noun.token_range.stop == target.stop for noun in nouns):
        return NOUN
    in_compound = any(target.start in noun.token_range for noun in nouns)
    if in_compound or _NON_VERB_CUE_PATTERN.fullmatch(previous_word):
        is_modifier = in_compound or any(noun.token_range.start == target.stop for noun in nouns)
        if ADJECTIVE in frequencies and (is_modifier or NOUN not in frequencies):
            return ADJECTIVE
        return VERB if [*frequencies] == [VERB] and head.endswith(("ed", "ing")) else NOUN
    # The tagger did not tag the target as a noun.
    if non_noun_tags := [pos for pos in frequencies if pos != NOUN]:
        has_object = target.stop < len(words) and re.fullmatch("an?|the", words[target.stop])
        return (
            VERB
            if has_object and VERB in non_noun_tags
            else max(non_noun_tags, key=frequencies.__getitem__)
        )
    return VERB if head.endswith(("ed", "ing")) else NOUN


def infer_meta_sense(
    words: Sequence[str], target: range, pos: str, nouns: Sequence[NounSpan]
) -> str | None:
    """Infer the meta-sense of a verb from its object, or of an adjective from its noun.

    This uses the noun that follows within `_MAX_NOUN_DISTANCE[pos]` tokens, or else the last
    preceding noun, and returns None if there is neither. `words`, `target` and `nouns` are as in
    `infer_pos`.
    """
    if (
        pos == VERB
        and target.stop < len(words)
        and _OBJECT_PRONOUN_PATTERN.fullmatch(words[target.stop])
    ):
        return "hum"
    following = [noun for noun in nouns if noun.token_range.stop > target.stop]
    if following and following[0].token_range.start < target.stop + _MAX_NOUN_DISTANCE[pos]:
        while (
            len(following) > 1 and following[1].token_range.start == following[0].token_range.stop
        ):
            following.pop(0)  # use the compound's head: `idea` in `a policy idea`
        return following[0].meta_sense
    preceding = [noun for noun in nouns if noun.token_range.stop <= target.start]
    return preceding[-1].meta_sense if preceding else None
