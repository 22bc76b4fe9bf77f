"""Word overlap of slippages: an approximation of the paper's manual alignment (§4.6)."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from chainkit.chains.model import Label, Sense
from chainkit.evaluation.agreement.structures import CACHE_SIZE, get_lexicon_senses
from chainkit.evaluation.agreement.word_comparison import WordAgreement

STEM_LENGTH = 5
# A run of at least three letters, or a single CJK ideograph.
_WORD_PATTERN = re.compile(r"[\u3400-\u9fff]|[^\W\d_\u3400-\u9fff]{3,}")
_FUNCTION_WORDS = re.compile(
    "the|and|for|not|are|was|has|have|can|its|you|that|this|with|from|into|which|some.*|used?"
)


class FeatureOverlap(NamedTuple):
    """The lexical overlap of raters' slippages. The field names are JSON keys."""

    pairs: int = 0
    """The number of pairs of slippages that two raters gave for the same metaphor and parent."""
    overlap: float | None = None
    """The fraction of those pairs that have a content word in common."""
    chance: float | None = None
    """The same fraction for pairs of slippages from different words: the chance baseline."""


def compute_feature_overlap(cases: Iterable[WordAgreement]) -> FeatureOverlap:
    """Compute the overlap of slippages on the metaphors that raters agree on in `cases`."""
    pairs = []
    for case in sorted(cases, key=lambda case: case.form):
        metaphors: dict[tuple[int, str], list[frozenset[str]]] = {}
        for (_, word), structure in zip(case.compared, case.structures, strict=True):
            if Label.METAPHOR in structure.labels and word.has_features:
                for index, sense in enumerate(get_lexicon_senses(word)):
                    if sense.label is Label.METAPHOR and sense.features:
                        metaphors.setdefault((index, structure.heads[index]), []).append(
                            _get_judgement_stems(sense)
                        )
        pairs += [
            (case.form, *stem_pair)
            for stem_sets in metaphors.values()
            for stem_pair in combinations(stem_sets, 2)
        ]
    half = len(pairs) // 2
    unrelated_pairs = [
        (first_stems, second_stems)
        for (form, first_stems, _), (other_form, _, second_stems) in zip(
            pairs, pairs[half:] + pairs[:half], strict=True
        )
        if form != other_form
    ]
    return FeatureOverlap(
        len(pairs),
        _compute_overlap_fraction([pair[1:] for pair in pairs]),
        _compute_overlap_fraction(unrelated_pairs),
    )


def _compute_overlap_fraction(pairs: list[tuple[frozenset[str], frozenset[str]]]) -> float | None:
    return sum(not a.isdisjoint(b) for a, b in pairs) / len(pairs) if pairs else None


def _get_judgement_stems(sense: Sense) -> frozenset[str]:
    texts = (text for f in sense.judgements for text in (f.source_text, f.text) if text)
    return frozenset().union(*map(_extract_stems, texts))


@lru_cache(CACHE_SIZE)
def _extract_stems(text: str) -> tuple[str, ...]:
    words = _WORD_PATTERN.findall(text.casefold())
    return tuple(word[:STEM_LENGTH] for word in words if not _FUNCTION_WORDS.fullmatch(word))
