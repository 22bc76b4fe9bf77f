"""IMPLI (Stowe et al. 2022): idioms and metaphors, each with an entailed or non-entailed
paraphrase.
"""

__lazy_modules__ = ["networkx.utils"]

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace
from networkx.utils import UnionFind

from chainkit.storage.files import read_bytes
from chainkit.tasks.flu.examples import EntailmentExample, find_substitution, normalize_sentence


def read_examples(directory: Path) -> tuple[list[EntailmentExample], list[EntailmentExample]]:
    """Return the generated examples in `directory` for training, and the manual ones for
    testing."""
    generated: list[EntailmentExample] = []
    manual: list[EntailmentExample] = []
    for path in sorted(directory.glob("*/*.tsv")):
        (manual if path.name.startswith("manual") else generated).extend(_iter_examples(path))
    # The two sets are tokenized differently, so shared premises are compared in normalized form.
    test_groups = {example.group for example in manual}
    unseen = (example for example in generated if example.group not in test_groups)
    return _group_by_phrase(list(dict.fromkeys(unseen))), manual


def _iter_examples(path: Path) -> Iterator[EntailmentExample]:
    text = read_bytes(path).decode("cp1252" if "tsvetkov" in path.name else "utf-8")
    # The label is in the file's name. A third column is a score.
    entailed = "ne" not in path.stem.split("_")
    for row in csv.reader(io.StringIO(text, newline=""), delimiter="\t"):
        premise, hypothesis = (" ".join(cell.split()) for cell in row[:2])
        yield EntailmentExample(
            premise, hypothesis, entailed, None, (path.parent.name,), normalize_sentence(premise)
        )


def _group_by_phrase(examples: list[EntailmentExample]) -> list[EntailmentExample]:
    """Merge the `examples` that share a premise, an expression or a paraphrase into one group,
    since a model that has memorized one of them can predict the others.
    """
    groups = UnionFind()
    for example in examples:
        phrases = [
            (side, phrase) for side, phrase in enumerate(find_substitution(example)) if phrase
        ]
        groups.union(example.group, *phrases)
    group_ids: dict[object, str] = {}
    return [
        replace(example, group=group_ids.setdefault(groups[example.group], str(len(group_ids))))
        for example in examples
    ]
