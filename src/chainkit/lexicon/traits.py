"""Precomputed per-word summaries that search uses for filters and feature matching."""

from collections.abc import Iterable
from enum import IntFlag
from typing import NamedTuple

from chainkit.chains.model import Label, Word
from chainkit.lexicon.search_keys import extract_terms


class Trait(IntFlag):
    """Structural properties of an annotated word."""

    HOMONYMS = 1
    METAPHOR = 2
    METONYMY = 4
    CONDUIT = 8
    SPLIT = 16
    VIRTUAL = 32


class WordSummary(NamedTuple):
    """The searchable data of a word. `traits` is a bitmask of `Trait`."""

    traits: int
    features: str
    """One line per feature, with a space on both sides of each term."""


def summarize_words(words: Iterable[Word]) -> dict[str, WordSummary]:
    """Summarize `words` by form. The summary of several readings is their union."""
    summaries: dict[str, WordSummary] = {}
    for word in words:
        texts = dict.fromkeys(f.text for sense in word.senses for f in sense.features if f.text)
        features = "".join(f" {' '.join(extract_terms(text))} \n" for text in texts)
        previous = summaries.get(word.form, WordSummary(0, ""))
        summaries[word.form] = WordSummary(
            previous.traits | _compute_traits(word), previous.features + features
        )
    return summaries


def _compute_traits(word: Word) -> int:
    labels = [sense.label for sense in word.senses]
    present = {
        Trait.HOMONYMS: labels.count(Label.PROTOTYPE) > 1,
        Trait.METAPHOR: Label.METAPHOR in labels,
        Trait.METONYMY: Label.METONYMY in labels,
        Trait.CONDUIT: bool(word.conduits),
        Trait.SPLIT: any(sense.split for sense in word.senses),
        Trait.VIRTUAL: any(sense.virtual for sense in word.senses),
    }
    return sum(trait for trait, is_present in present.items() if is_present)
