"""The two benchmarks, and their common example type."""

import re
from enum import StrEnum
from unicodedata import normalize

from msgspec import Struct, field


class FluTask(StrEnum):
    """An entailment benchmark for figurative language."""

    IMPLI = "impli"
    FIGQA = "figqa"

    @property
    def label(self) -> str:
        return "IMPLI" if self is FluTask.IMPLI else "Fig-QA"

    @property
    def categories(self) -> tuple[str, ...]:
        """The columns of the paper's Table 3."""
        if self is FluTask.IMPLI:
            return "metaphors", "idioms"
        return "objective", "visual", "social", "cultural"


class SentencePair(Struct, frozen=True):
    """One input of the entailment classifier."""

    premise: str
    hypothesis: str


class EntailmentExample(Struct, frozen=True, omit_defaults=True, gc=False):
    """A sentence pair, labeled with whether the premise entails the hypothesis.

    A Fig-QA question has its first ending as `hypothesis` and its second as
    `alternative_hypothesis`. Exactly one is entailed, and the higher-scoring one is predicted.
    """

    premise: str
    hypothesis: str
    entailed: bool
    alternative_hypothesis: str | None = field(default=None, name="rival")
    categories: tuple[str, ...] = ()
    group: str = ""
    """Examples of one group are not independent, so they are split and resampled together."""

    @property
    def pairs(self) -> list[SentencePair]:
        endings = (
            [self.hypothesis]
            if self.alternative_hypothesis is None
            else [self.hypothesis, self.alternative_hypothesis]
        )
        return [SentencePair(self.premise, ending) for ending in endings]


class FluSplit(Struct, frozen=True):
    """The training, validation and test examples of a benchmark."""

    train: list[EntailmentExample]
    validation: list[EntailmentExample]
    test: list[EntailmentExample]


def tokenize_words(text: str) -> list[str]:
    """Return the case-folded, NFC-normalized words of `text`."""
    return re.findall(r"\w+", normalize("NFC", text).casefold())


def normalize_sentence(text: str) -> str:
    """Return a deduplication key for `text` that ignores case, punctuation and tokenization."""
    return "".join(tokenize_words(text))


def count_common_affixes(first: list[str], second: list[str]) -> tuple[int, int]:
    """Return the lengths of the non-overlapping common prefix and suffix of `first` and
    `second`."""
    max_length = min(len(first), len(second))
    prefix_length = next(
        (index for index in range(max_length) if first[index] != second[index]), max_length
    )
    suffix_length = next(
        (index for index in range(max_length - prefix_length) if first[~index] != second[~index]),
        max_length - prefix_length,
    )
    return prefix_length, suffix_length


def find_substitution(example: EntailmentExample) -> tuple[str, str]:
    """Return the phrase of `example.premise` that the hypothesis replaces, and its replacement."""
    premise_words, hypothesis_words = (
        tokenize_words(example.premise),
        tokenize_words(example.hypothesis),
    )
    prefix, suffix = count_common_affixes(premise_words, hypothesis_words)
    return " ".join(premise_words[prefix : len(premise_words) - suffix]), " ".join(
        hypothesis_words[prefix : len(hypothesis_words) - suffix]
    )
