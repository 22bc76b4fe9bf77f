"""Table 1 of the ChainNet paper: possible annotations, and coverage, by number of senses."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from chainkit.text import normalize_form


class CoverageRow(NamedTuple):
    """The counts for words with one number of senses. The field names are JSON keys."""

    senses: int
    options: int
    """The number of possible plain parses of one such word."""
    annotated: int
    words: int


class Coverage(NamedTuple):
    """The coverage of a lexicon by a set of annotated words."""

    rows: list[CoverageRow]
    unknown_forms: list[str]
    """Annotated words that are not in the lexicon."""


def count_possible_parses(sense_count: int) -> int:
    """Return the number of plain parses of a word with `sense_count` senses.

    Appendix A sums over partitions into homonyms. The sum has a closed form, since each parse is a
    tree with one added root, in which every edge except those from the root has one of two labels.
    """
    return int((2 * sense_count + 1) ** (sense_count - 1))


def compute_coverage(sense_counts: Mapping[str, int], annotated_forms: Iterable[str]) -> Coverage:
    """Count `annotated_forms` by number of senses, with one row for each number from 2.

    `sense_counts` maps each word of the lexicon to its number of senses.
    """
    spellings = {normalize_form(form): form for form in sense_counts}
    lexicon_forms = {
        form: form if form in sense_counts else spellings.get(normalize_form(form))
        for form in annotated_forms
    }
    annotated_counts = Counter(
        sense_counts[form] for form in set(lexicon_forms.values()) if form is not None
    )
    rows = [
        CoverageRow(
            sense_count,
            count_possible_parses(sense_count),
            annotated_counts[sense_count],
            word_count,
        )
        for sense_count, word_count in sorted(Counter(sense_counts.values()).items())
        if sense_count > 1
    ]
    return Coverage(rows, [form for form, spelling in lexicon_forms.items() if spelling is None])
