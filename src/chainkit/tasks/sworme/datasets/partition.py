"""Token partitioning (SWORME paper, §3.2).

Each held-out word is replaced by two unrelated tokens, one per meta-sense. All its other
occurrences are masked with [UNK].
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from msgspec import Struct, field

from chainkit.corpus.jsonl_writer import write_jsonl_rows
from chainkit.errors import ChainkitError
from chainkit.formats.release import dump_json
from chainkit.lexicon.search_keys import make_search_key
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.project.outputs import replace_dataset_files
from chainkit.storage.files import write_bytes
from chainkit.tasks.sworme.datasets.dataset import Dataset, UsageRecord
from chainkit.tasks.sworme.datasets.split import TOKEN_PATTERN, Role, split_words, tokenize_spelling

UNKNOWN_TOKEN = "[UNK]"
"""Brackets in the text are separate tokens, so no text can produce this token or `[T1]`."""

_normalize_token = lru_cache(maxsize=1 << 17)(make_search_key)


class UsageSpan(Struct, frozen=True, gc=False):
    """A usage, as the token range `start:end` of its sentence."""

    word_id: int
    meta_sense: str
    start: int
    end: int


class PartitionedSentence(Struct, frozen=True, gc=False):
    """A row of a split's `sentences.jsonl`."""

    sentence: int
    tokens: list[str]
    usages: list[UsageSpan]
    masked_count: int = field(name="hidden")
    """The number of other occurrences of held-out lemmas that were replaced by [UNK]."""


class SplitSummary(Struct, frozen=True):
    """The content of a split's `split.json`."""

    dataset: str
    alpha: float
    seed: int
    words: dict[str, int]
    usages: dict[str, int]
    """Counts by role, as is `words`."""
    partitioned_tokens: int
    sentences: int
    tokens: int
    masked_count: int = field(name="hidden")
    checksums: dict[str, str]
    """The checksums of the dataset's files."""


class Partition:
    """The word split and partitioned tokens of `dataset`.

    `alpha` and `seed` are as in `split_words`.
    """

    def __init__(self, dataset: Dataset, alpha: float, seed: int) -> None:
        self.dataset, self.alpha, self.seed = dataset, alpha, seed
        self.roles = split_words(dataset.words, alpha, seed)
        held_out = [word for word in dataset.words if self.roles[word.word_id] is not Role.TRAIN]
        word_senses = [(word.word_id, code) for word in held_out for code in word.pair]
        # Shuffle, so that the token numbers do not reveal which tokens are siblings.
        random.Random(f"tokens {seed}").shuffle(word_senses)
        self.tokens = {word_sense: f"[T{index}]" for index, word_sense in enumerate(word_senses)}
        """The token of each (word_id, meta-sense). A model must embed it as one new token."""
        self._masked_spellings: dict[str, list[tuple[str, ...]]] = {}
        spellings = {
            tokenize_spelling(spelling) for word in held_out for spelling in word.spellings
        }
        for pieces in sorted(filter(None, spellings), key=len, reverse=True):
            self._masked_spellings.setdefault(pieces[0], []).append(pieces)

    def iter_sentences(self) -> Iterator[PartitionedSentence]:
        """Yield each sentence of the dataset once, partitioned and masked."""
        for _, usages in groupby(self.dataset.iter_usages(), lambda usage: usage.sentence):
            yield self._partition_sentence(list(usages))

    def write_split(
        self, progress: ProgressCallback = ignore_progress
    ) -> tuple[Path, SplitSummary]:
        """Write the split under the dataset's directory, and return its directory and summary.

        The files depend only on the dataset, `alpha` and `seed`.
        """
        if Role.TEST not in self.roles:
            raise ChainkitError(
                f"At α = {self.alpha}, {self.dataset.name} has no test words",
                "Its alternations have too few words. Lower --alpha, or build from more text.",
            )
        directory = self.dataset.directory / "splits" / f"alpha-{self.alpha}-seed-{self.seed}"
        metadata, words = self.dataset.metadata, self.dataset.words
        totals: Counter[str] = Counter()

        def iter_counted_sentences() -> Iterator[PartitionedSentence]:
            for sentence in self.iter_sentences():
                if sentence.sentence % 5000 == 0:
                    progress("Partitioning", sentence.sentence, metadata.sentence_count)
                totals["tokens"] += len(sentence.tokens)
                totals["masked"] += sentence.masked_count
                yield sentence

        rows = (
            {"word_id": word.word_id, "word": word.word, "pos": word.pos, "role": role}
            | {"alternation": word.alternation}
            | {"first_token": self.tokens.get((word.word_id, word.first))}
            | {"second_token": self.tokens.get((word.word_id, word.second))}
            for word, role in zip(words, self.roles, strict=True)
        )
        words_by_role = {
            role.value: [word for word in words if self.roles[word.word_id] is role]
            for role in Role
        }
        with replace_dataset_files(directory) as staging_directory:
            write_jsonl_rows(staging_directory / "words.jsonl", rows)
            write_jsonl_rows(staging_directory / "sentences.jsonl", iter_counted_sentences())
            summary = SplitSummary(
                self.dataset.name,
                self.alpha,
                self.seed,
                {role: len(role_words) for role, role_words in words_by_role.items()},
                {
                    role: sum(
                        word.first_usages + word.second_usages for word in words_by_role[role]
                    )
                    for role in words_by_role
                },
                len(self.tokens),
                metadata.sentence_count,
                totals["tokens"],
                totals["masked"],
                metadata.checksums,
            )
            write_bytes(staging_directory / "split.json", dump_json(summary))
        return directory, summary

    def _partition_sentence(self, usages: Sequence[UsageRecord]) -> PartitionedSentence:
        text, offset = usages[0].text, 0
        tokens: list[str] = []
        spans = []
        for usage in usages:
            tokens += TOKEN_PATTERN.findall(text, offset, usage.start)
            start, offset = len(tokens), usage.end
            token = self.tokens.get((usage.word_id, usage.meta_sense))
            tokens += [token] if token else TOKEN_PATTERN.findall(text, usage.start, usage.end)
            spans.append(UsageSpan(usage.word_id, usage.meta_sense, start, len(tokens)))
        tokens += TOKEN_PATTERN.findall(text, offset)
        return PartitionedSentence(
            usages[0].sentence, tokens, spans, self._mask_held_out_words(tokens)
        )

    def _mask_held_out_words(self, tokens: list[str]) -> int:
        """Replace held-out spellings in `tokens` with [UNK] in place, and return their count."""
        pieces = tuple(map(_normalize_token, tokens))
        masked_count = 0
        for start, piece in enumerate(pieces):
            for spelling in self._masked_spellings.get(piece, ()):
                if pieces[start : start + len(spelling)] == spelling:
                    masked_count += tokens[start] != UNKNOWN_TOKEN
                    tokens[start : start + len(spelling)] = [UNKNOWN_TOKEN] * len(spelling)
                    break
        return masked_count
