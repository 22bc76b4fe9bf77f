"""Train, dev and test splits of word forms, and cross-validation folds."""

import random
import zlib
from collections.abc import Collection, Sequence
from itertools import combinations
from pathlib import Path

from msgspec import Struct

from chainkit.errors import ChainkitError
from chainkit.formats.release import load_json
from chainkit.tasks.parser.config import SplitName
from chainkit.text import format_count, format_list, normalize_form

SPLIT_NAMES = ("train", "dev", "test")
HELD_OUT_DIVISOR = 10
"""Dev and test each get 1 / HELD_OUT_DIVISOR of the words."""
FOLD_DEV_DIVISOR = 20


class ParserSplit(Struct, frozen=True):
    """Disjoint lists of word forms."""

    train: list[str]
    dev: list[str]
    test: list[str]

    def list_words(self) -> list[str]:
        """Return the train, dev and test words, in that order."""
        return [*self.train, *self.dev, *self.test]

    def get_words(self, name: SplitName) -> list[str]:
        """Return the words of the part `name`."""
        words: list[str] = self.list_words() if name is SplitName.ALL else getattr(self, name)
        return words


def create_paper_split(published_words: Sequence[str]) -> ParserSplit:
    """Reproduce the paper's split from `published_words`, given in release order. The paper's list
    was ordered by annotator.
    """
    words = [*published_words[:2500], *published_words[5000:], *published_words[2500:5000]]
    random.Random(42).shuffle(words)
    return ParserSplit(words[:-1300], words[-1300:-650], words[-650:])


def create_hash_split(words: Collection[str], seen_words: Collection[str] = ()) -> ParserSplit:
    """Split `words` 80:10:10 by their hash, which is the same for every run and changes little as
    words are added. `seen_words`, which the shipped weights have seen, are held out last.
    """
    ordered = sorted(
        words,
        key=lambda word: (normalize_form(word) in seen_words, zlib.crc32(word.encode()), word),
    )
    held_out_size = max(1, len(ordered) // HELD_OUT_DIVISOR)
    return ParserSplit(
        ordered[2 * held_out_size :],
        ordered[held_out_size : 2 * held_out_size],
        ordered[:held_out_size],
    )


def create_folds(split: ParserSplit, fold_count: int) -> list[ParserSplit]:
    """Return `fold_count` cross-validation folds, whose test parts partition the words of `split`.

    Each fold has its own dev part for early stopping. The words of `split.test` are in no fold's
    train or dev part.
    """
    words, test_words = split.list_words(), set(split.test)
    result = []
    for fold_index in range(fold_count):
        held_out = words[fold_index::fold_count]
        excluded = test_words.union(held_out)
        remaining = [word for word in words if word not in excluded]
        random.Random(fold_index).shuffle(remaining)
        dev_size = max(1, len(remaining) // FOLD_DEV_DIVISOR)
        result.append(ParserSplit(remaining[dev_size:], remaining[:dev_size], held_out))
    return result


def read_split(path: Path, annotated: Collection[str], source_name: str) -> ParserSplit:
    """Read and validate a JSON object with the word lists `train`, `dev` and `test`.

    Args:
        path: The JSON file.
        annotated: The valid words. The result uses their spelling.
        source_name: Names the source of `annotated` in error messages.
    """

    def create_error(cause: str) -> ChainkitError:
        return ChainkitError(f"Cannot use the split {path}", cause)

    document = load_json(path)
    if not isinstance(document, dict):
        raise create_error('Expected JSON like {"train": ["neck", …], "dev": […], "test": […]}.')
    lists = {name.strip().lower(): words for name, words in document.items()}
    if len(lists) < len(document):
        raise create_error("It names a part twice.")
    if missing := [name for name in SPLIT_NAMES if name not in lists]:
        raise create_error(
            f"It lacks “{missing[0]}”. It has: {format_list(list(document)) or 'nothing'}."
        )
    spellings = {normalize_form(word): word for word in annotated}
    parts = {}
    for name in SPLIT_NAMES:
        words = lists[name]
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
            raise create_error(f"“{name}” is not a list of words in quotation marks.")
        words = [word for word in words if word.strip()]
        if unknown := [word for word in words if normalize_form(word) not in spellings]:
            raise create_error(
                f"“{name}” has {format_count(len(unknown), 'word')} with no annotation "
                f"of two or more senses in {source_name}: {format_list(unknown)}."
            )
        canonical = (
            word if word in annotated else spellings[normalize_form(word)] for word in words
        )
        parts[name] = list(dict.fromkeys(canonical))
    for first, second in combinations(SPLIT_NAMES, 2):
        if overlap := sorted(set(parts[first]) & set(parts[second])):
            raise create_error(
                f"“{first}” and “{second}” share {format_count(len(overlap), 'word')}: "
                f"{format_list(overlap)}."
            )
    return ParserSplit(**parts)
