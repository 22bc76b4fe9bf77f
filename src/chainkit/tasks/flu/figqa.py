"""Fig-QA (Liu et al. 2022): a simile or metaphor, and a choice of two meanings."""

import csv
import io
from pathlib import Path

from chainkit.storage.files import read_bytes
from chainkit.tasks.flu.examples import EntailmentExample, FluTask, normalize_sentence


def read_examples(directory: Path) -> tuple[list[EntailmentExample], list[EntailmentExample]]:
    """Return the largest training set in `directory`, and the dev set, which serves as the test set
    because the official test labels are hidden.
    """
    category_rows = _read_rows(directory / "commonsense_annotation" / "dev.csv")
    test = [
        _parse_example(
            row, tuple(name for name in FluTask.FIGQA.categories if category_row[name[:3]])
        )
        for row, category_row in zip(
            _read_rows(directory / "filtered" / "dev.csv"), category_rows, strict=True
        )
    ]
    test_premises = {normalize_sentence(example.premise) for example in test}
    train = (_parse_example(row, ()) for row in _read_rows(directory / "filtered" / "train_xl.csv"))
    return [
        example for example in train if normalize_sentence(example.premise) not in test_premises
    ], test


def _read_rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(read_bytes(path).decode(), newline="")))


def _parse_example(row: dict[str, str], categories: tuple[str, ...]) -> EntailmentExample:
    """Two opposite phrases with the same endings share a `qid`."""
    phrase, first, second = (row[name].strip() for name in ("startphrase", "ending1", "ending2"))
    return EntailmentExample(phrase, first, row["labels"] == "0", second, categories, row["qid"])
