"""Hand-crafted features of a word's senses and sense pairs, which need no encoder."""

import re
from collections import Counter
from collections.abc import Sequence
from math import log1p
from typing import NamedTuple

from chainkit.lexicon.records import SenseFacts
from chainkit.tasks.parser.usage_features import UsageIndex, tokenize_terms

FeatureVector = list[float]

LEXFILE_COUNT = 29
"""Sense keys number WordNet's noun files from 3 to 28."""

_SIMILARITY_WORDS = {
    "like",
    "likened",
    "resembles",
    "resembling",
    "shaped",
    "similar",
    "suggestive",
}
_RELATIONS = (  # noqa: SIM905
    "hyponym instance_hyponym derivation part_meronym part_holonym member_meronym member_holonym "
    "substance_meronym substance_holonym topic_domain region_domain usage_domain topic_member "
    "attribute antonym"
).split()
_STEM_LENGTH = 5
_MIN_IDF = 3.0
"""A term with a lower IDF occurs in over 5% of glosses, and is treated as a stop word."""


def extract_text_features(
    form: str, senses: Sequence[SenseFacts]
) -> tuple[list[FeatureVector], list[list[FeatureVector]]]:
    """Return language-independent features from the order and definitions of the `senses` of
    `form`: [sense, feature] and [sense, parent, feature].
    """
    size, stem = len(senses), form[: max(4, len(form) - 3)]
    rows: list[FeatureVector] = []
    stems = []
    for index, sense in enumerate(senses):
        gloss, words = sense.gloss, tokenize_terms(sense.gloss)
        stems.append(
            {word[:_STEM_LENGTH] for word in words if len(word) > 3} - {form[:_STEM_LENGTH]}
        )
        position_features = [
            index == 0,
            index == 1,
            index == size - 1,
            log1p(index),
            index / max(1, size - 1),
        ]
        rows.append(
            [
                *position_features,
                log1p(size),
                log1p(len(words)),
                log1p(gloss.count(";")),
                form in words or form + "s" in words,
                any(word.startswith(stem) for word in words),
                gloss.startswith("("),
                gloss[1:] != gloss[1:].lower(),
                bool(re.search(r"\d{3}", gloss)),
                " " in form,
                log1p(len(form)),
            ]
        )
    pairs: list[list[FeatureVector]] = [
        [
            [i > j, abs(i - j) == 1, log1p(abs(i - j)), log1p(len(a & b)), _compute_overlap(a, b)]
            for j, b in enumerate(stems)
        ]
        for i, a in enumerate(stems)
    ]
    return rows, pairs


def extract_wordnet_features(
    form: str, senses: Sequence[SenseFacts], usage: UsageIndex
) -> tuple[list[FeatureVector], list[list[FeatureVector]]]:
    """Return WordNet features of the `senses` of `form`, including those from the index `usage`:
    [sense, feature] and [sense, parent, feature].
    """
    total_tag_count = sum(sense.tag_count for sense in senses)
    rows = [
        _extract_sense_features(form, sense, total_tag_count, len(senses)) + usage_row
        for sense, usage_row in zip(senses, usage.extract_features(form, senses), strict=True)
    ]
    profiles = [_build_profile(form, sense, usage) for sense in senses]
    return rows, [[_extract_pair_features(a, b, usage) for b in profiles] for a in profiles]


def extract_wordnet_tags(form: str, sense: SenseFacts) -> list[str]:
    """Return the categorical features of a `sense` of `form`. Each frequent one gets an
    embedding."""
    words = tokenize_terms(sense.gloss)
    return [
        sense.lexfile,
        *sense.hypernyms,
        *(f"has {word}" for word in dict.fromkeys(words)),
        *dict.fromkeys(f"begins {' '.join(words[:length])}" for length in (2, 3)),
        f"-{form[-3:]}",
        f"-{form[-3:]} {sense.lexfile}",
    ]


def get_lexfile_number(sense: SenseFacts) -> int:
    """Return the lexicographer file number in the key of `sense`."""
    return int(sense.key.rsplit(":", 4)[1])


def _get_lex_id(sense: SenseFacts) -> int:
    """Return the key's lex_id: the order of entry in its lexicographer file, basic senses first."""
    return int(sense.key.rsplit(":", 4)[2])


def _extract_sense_features(
    form: str, sense: SenseFacts, total_tag_count: int, sense_count: int
) -> FeatureVector:
    relations = Counter(pointer.relation for pointer in sense.pointers)
    derived = [p.synset.rsplit(".", 2) for p in sense.pointers if p.relation == "derivation"]
    lex_id = _get_lex_id(sense)
    return [
        log1p(sense.tag_count),
        sense.tag_count > 0,
        (sense.tag_count + 0.5) / (total_tag_count + 0.5 * sense_count),
        log1p(total_tag_count),
        (sense.synset or "").rsplit(".", 2)[0].replace("_", " ") == form,
        not sense.synonyms,
        log1p(len(sense.synonyms)),
        any(form in synonym.lower() for synonym in sense.synonyms),
        any(synonym[:1].isupper() for synonym in sense.synonyms),
        sense.is_instance,
        len(sense.hypernyms) / 10,
        log1p(len(sense.examples)),
        any(form in example for example in sense.examples),
        not _SIMILARITY_WORDS.isdisjoint(tokenize_terms(sense.gloss)),
        lex_id == 0,
        lex_id == 1,
        log1p(lex_id),
        *(any(pos in pos_codes for _, pos, _ in derived) for pos_codes in ("v", "as", "n")),
        max((1 / int(number) for _, _, number in derived), default=0),
        log1p(len(sense.pointers)),
        *(log1p(relations[relation]) for relation in _RELATIONS),
    ]


class _SenseProfile(NamedTuple):
    sense: SenseFacts
    lex_id: int
    gloss_terms: set[str]
    synonyms: set[str]
    hypernym_path: set[str]
    hypernym_lemmas: set[str]
    related: set[str]
    derived: set[str]
    topics: set[str]


def _build_profile(form: str, sense: SenseFacts, usage: UsageIndex) -> _SenseProfile:
    return _SenseProfile(
        sense,
        _get_lex_id(sense),
        {word for word in tokenize_terms(sense.gloss) if usage.compute_idf(word) > _MIN_IDF}
        - {form},
        {synonym.lower() for synonym in sense.synonyms},
        {sense.synset or "", *sense.hypernyms},
        {name.rsplit(".", 2)[0] for name in sense.hypernyms[:2]},
        {pointer.synset for pointer in sense.pointers},
        {p.synset for p in sense.pointers if p.relation == "derivation"},
        {p.synset for p in sense.pointers if p.relation == "topic_domain"},
    )


def _extract_pair_features(a: _SenseProfile, b: _SenseProfile, usage: UsageIndex) -> FeatureVector:
    same_lexfile, common_ancestor_count = (
        a.sense.lexfile == b.sense.lexfile,
        len(a.hypernym_path & b.hypernym_path),
    )
    return [
        log1p(sum(map(usage.compute_idf, sorted(a.gloss_terms & b.gloss_terms)))) / 2,
        log1p(len(a.synonyms & b.synonyms)),
        _compute_overlap(a.synonyms, b.synonyms),
        bool(a.synonyms & b.gloss_terms),
        bool(b.synonyms & a.gloss_terms),
        bool(a.hypernym_lemmas & b.gloss_terms),
        bool(b.hypernym_lemmas & a.gloss_terms),
        same_lexfile,
        same_lexfile * ((a.lex_id > b.lex_id) - (a.lex_id < b.lex_id)),
        common_ancestor_count / 5,
        2 * common_ancestor_count / (len(a.hypernym_path) + len(b.hypernym_path)),
        a.sense.synset in b.hypernym_path,
        b.sense.synset in a.hypernym_path,
        a.sense.hypernyms[:1] == b.sense.hypernyms[:1],
        b.sense.synset in a.related,
        log1p(len(a.related & b.related)),
        bool(a.derived & b.derived),
        bool(a.derived and b.derived and not a.derived & b.derived),
        bool(a.topics & b.topics),
    ]


def _compute_overlap(first: set[str], second: set[str]) -> float:
    return len(first & second) / (1 + min(len(first), len(second)))
