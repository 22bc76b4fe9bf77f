"""Find the pairs of meta-senses that alternate systematically (SWORME paper, §4)."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct

MetaSensePair = tuple[str, str]
"""Two meta-sense codes, in alphabetical order."""


class Thresholds(Struct, frozen=True):
    """The criteria for a systematic alternation."""

    min_words: int
    """The minimum number of words in an alternation."""
    min_usages: int
    """The minimum number of usages of a word in each of its two meta-senses."""
    max_words: int = 100
    """The maximum number of words kept per alternation, most frequent first."""

    def __str__(self) -> str:
        return f"--min-words {self.min_words} --min-usages {self.min_usages}"


PAPER_THRESHOLDS = Thresholds(50, 11)
THRESHOLD_LEVELS = ((50, 11), (30, 8), (20, 5), (10, 5), (10, 3), (10, 2), (5, 2), (5, 1))
"""(min_words, min_usages) pairs in decreasing strictness, starting with the paper's."""
TARGET_ALTERNATION_COUNT = 30

TABLE_6_ALTERNATIONS = (  # noqa: SIM905
    "grs-psy com-evt art-com atr-com art-frm pro-sta art-grs act-pos atr-sta act-hum "
    "fod-plt hum-psy phm-sta act-phm anm-art psy-sta hum-nat atr-psy act-grp act-pro "
    "hum-prt anm-hum fod-hum art-atr art-log art-loc com-psy plt-sub sub-psy anm-fod "
    "grs-log act-grs act-com sub-tme com-hum act-evt atr-rel grp-grs art-evt loc-con "
    "evt-psy art-qui art-psy atr-evt art-sub act-tme act-sta art-prt art-sta evt-sta"
).split()
"""The alternations that the paper found in WikiText-103."""


class AlternatingWord(NamedTuple):
    """A word with its two most frequent meta-senses and its usage count in each."""

    word: str
    pos: str
    pair: MetaSensePair
    usage_counts: tuple[int, int]


def find_alternating_words(counts: Mapping[tuple[str, str, str], int]) -> list[AlternatingWord]:
    """Return the words that have two or more meta-senses, most frequent first.

    `counts` maps (word, part of speech, meta-sense) to a usage count.
    """
    counts_by_word: dict[tuple[str, str], list[tuple[int, str]]] = {}
    for (word, pos, code), usage_count in counts.items():
        counts_by_word.setdefault((word, pos), []).append((-usage_count, code))
    alternating_words = []
    for (word, pos), sense_counts in counts_by_word.items():
        if len(sense_counts) > 1:
            first, second = sorted(code for _, code in sorted(sense_counts)[:2])
            usage_counts = counts[word, pos, first], counts[word, pos, second]
            alternating_words.append(AlternatingWord(word, pos, (first, second), usage_counts))
    return sorted(
        alternating_words, key=lambda candidate: (-sum(candidate.usage_counts), candidate)
    )


def select_systematic_alternations(
    words: Iterable[AlternatingWord], thresholds: Thresholds
) -> dict[MetaSensePair, list[AlternatingWord]]:
    """Group `words` by alternation, and keep the groups that meet `thresholds`.

    `words` must be sorted most frequent first. The result is in descending order of usage count.
    """
    by_pair: dict[MetaSensePair, list[AlternatingWord]] = {}
    for word in words:
        if min(word.usage_counts) >= thresholds.min_usages:
            by_pair.setdefault(word.pair, []).append(word)
    groups = [
        group[: thresholds.max_words]
        for group in by_pair.values()
        if len(group) >= thresholds.min_words
    ]
    groups.sort(key=lambda group: (-sum(sum(word.usage_counts) for word in group), group[0].pair))
    return {group[0].pair: group for group in groups}


def choose_thresholds(
    words: list[AlternatingWord], min_words: int | None, min_usages: int | None, max_words: int
) -> Thresholds:
    """Fill in `min_words` and `min_usages` from `THRESHOLD_LEVELS` where they are None.

    This selects the strictest level that gives `TARGET_ALTERNATION_COUNT` alternations in `words`
    or, if none does, the level that gives the most.
    """
    levels = [
        Thresholds(min_words or level_words, min_usages or level_usages, max_words)
        for level_words, level_usages in THRESHOLD_LEVELS
    ]
    best = max(
        levels,
        key=lambda level: min(
            len(select_systematic_alternations(words, level)), TARGET_ALTERNATION_COUNT
        ),
    )
    return best if select_systematic_alternations(words, best) else levels[-1]


def relax_thresholds(words: list[AlternatingWord], thresholds: Thresholds) -> Thresholds:
    """Return thresholds that give an alternation, for `words` that give none under `thresholds`."""
    default_thresholds = choose_thresholds(words, None, None, thresholds.max_words)
    if select_systematic_alternations(words, default_thresholds):
        return default_thresholds
    largest_group_size = max(
        map(len, select_systematic_alternations(words, Thresholds(1, 1)).values())
    )
    return Thresholds(largest_group_size, 1, thresholds.max_words)


def filter_table_6_pairs(pairs: Iterable[MetaSensePair]) -> list[MetaSensePair]:
    """Return those of `pairs` that are in the paper's Table 6, in either order."""
    published = {frozenset(name.split("-")) for name in TABLE_6_ALTERNATIONS}
    return [pair for pair in pairs if frozenset(pair) in published]
