"""Sampling words to annotate, as in the ChainNet paper (§4.2)."""

import random
import unicodedata
from collections.abc import Mapping, Sequence

from chainkit.chains.model import Word
from chainkit.chains.source import Source
from chainkit.lexicon.lexicon import Lexicon

MIN_SENSES = 2
DEFAULT_MAX_SENSES = 10


def find_eligible_words(lexicon: Lexicon, max_senses: int = DEFAULT_MAX_SENSES) -> dict[str, float]:
    """Return the words that pass the paper's filter, with their tag counts in `lexicon`.

    The filter keeps single words with `MIN_SENSES` to `max_senses` senses, except proper nouns.
    """
    forms = [
        form
        for form, senses in lexicon.get_sense_counts().items()
        if MIN_SENSES <= senses <= max_senses and _is_single_word(form)
    ]
    return {
        form: sum(sense.tag_count for sense in senses)
        for form, senses in lexicon.get_facts_by_form(forms).items()
        # Detect proper nouns by capitalization. By this test, ChainNet contains none.
        if any(sense.lemma == sense.lemma.lower() for sense in senses)
    }


def sample_by_frequency(frequencies: Mapping[str, float], seed: int) -> list[str]:
    """Order all words by sampling without replacement, weighted by `frequencies`.

    Sorting by exponential variates, each with the word's frequency as its rate, is equivalent to
    sequential sampling. Words with zero frequency come last, in an order determined by `seed`.
    """
    rng = random.Random(seed)
    sort_keys = {
        form: (not frequency, rng.expovariate(frequency or 1))
        for form, frequency in sorted(frequencies.items())
    }
    return sorted(sort_keys, key=sort_keys.__getitem__)


def rank_by_uncertainty(forms: Sequence[str], parses: Source) -> list[str]:
    """Return the `forms` that have probabilities in `parses`, most uncertain first."""
    uncertainties = {
        form: compute_uncertainty(word) for form in forms if (word := parses.get(form))
    }
    defined_uncertainties = {
        form: uncertainty for form, uncertainty in uncertainties.items() if uncertainty is not None
    }
    return sorted(defined_uncertainties, key=defined_uncertainties.__getitem__, reverse=True)


def compute_uncertainty(word: Word) -> float | None:
    """Return the expected fraction of wrong edges in `word`, or None without probabilities."""
    probabilities = [
        s.edge_probability for s in word.senses if isinstance(s.edge_probability, float)
    ]
    return 1 - sum(probabilities) / len(probabilities) if probabilities else None


def _is_single_word(form: str) -> bool:
    # A single Chinese character is a word, but a single letter is not.
    is_letter = len(form) == 1 and unicodedata.east_asian_width(form) != "W"
    return not is_letter and "-" not in form and len(form.split()) == 1
