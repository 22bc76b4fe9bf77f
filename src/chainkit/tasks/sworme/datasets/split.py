"""Split a dataset's words into training, validation and test sets (SWORME paper, §5.1)."""

__lazy_modules__ = ["networkx"]

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import StrEnum

import networkx

from chainkit.errors import UsageError
from chainkit.lexicon.search_keys import make_search_key
from chainkit.tasks.sworme.datasets.dataset import DatasetWord

VALIDATION_FRACTION = 0.1
TOKEN_PATTERN = re.compile(r"[^\W_]+|\S")
"""An alphanumeric run or one other character. No tokenizer merges two matches into one word."""

WordGroup = list[DatasetWord]


class Role(StrEnum):
    """The split that a word belongs to."""

    TRAIN = "train"
    VALIDATION = "validation"
    TEST = "test"


def tokenize_spelling(spelling: str) -> tuple[str, ...]:
    """Return the tokens of `spelling` in lowercase and without accents, for comparison."""
    return tuple(map(make_search_key, TOKEN_PATTERN.findall(spelling)))


def group_related_words(words: Sequence[DatasetWord]) -> list[WordGroup]:
    """Group the `words` that share a lemma or a spelling, and so must be in the same split.

    For example, the noun `run`, `run into` and `running` form one group.
    """
    union_find = networkx.utils.UnionFind()
    for word in words:
        union_find.union(word.word_id, *map(tokenize_spelling, (word.lemma, *word.spellings)))
    groups: dict[object, WordGroup] = {}
    for word in words:
        groups.setdefault(union_find[word.word_id], []).append(word)
    return list(groups.values())


def split_words(words: Sequence[DatasetWord], alpha: float, seed: int) -> list[Role]:
    """Return the role of each of `words`, stratified by alternation.

    `VALIDATION_FRACTION` of the words are validation words and the fraction `alpha` of the rest are
    training words, as nearly as whole groups of related words allow. For a given `seed`, the
    validation words do not depend on `alpha`, and a larger `alpha` only moves words from test to
    train.
    """
    if not 0 <= alpha < 1:
        raise UsageError(f"α cannot be {alpha}", "It must be at least 0 and less than 1.")
    groups = group_related_words(words)
    random.Random(seed).shuffle(groups)
    roles = [Role.TEST] * len(words)
    for role, fraction in ((Role.VALIDATION, VALIDATION_FRACTION), (Role.TRAIN, alpha)):
        groups = [group for group in groups if roles[group[0].word_id] is Role.TEST]
        for group in _sample_stratified_groups(groups, fraction):
            for word in group:
                roles[word.word_id] = role
    return roles


def _sample_stratified_groups(groups: list[WordGroup], fraction: float) -> Iterator[WordGroup]:
    """Yield groups until `fraction` of each alternation's words are selected.

    Each step takes the next group of the alternation with the lowest selected fraction.
    """
    pending_indices: dict[str, list[int]] = {}
    for index in reversed(range(len(groups))):
        for word in groups[index]:
            pending_indices.setdefault(word.alternation, []).append(index)
    sizes = {alternation: len(indices) for alternation, indices in pending_indices.items()}
    counts: Counter[str] = Counter()
    selected_indices: set[int] = set()

    def compute_selected_fraction(alternation: str) -> float:
        return (counts[alternation] + 0.5) / sizes[alternation]

    while (
        pending_indices
        and compute_selected_fraction(
            least_sampled := min(pending_indices, key=compute_selected_fraction)
        )
        <= fraction
    ):
        while (index := pending_indices[least_sampled].pop()) in selected_indices:
            pass
        selected_indices.add(index)
        counts.update(word.alternation for word in groups[index])
        yield groups[index]
