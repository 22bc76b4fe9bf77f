"""A parser's output for a word: its best forests, and a probability for every labelled edge."""

from __future__ import annotations

__lazy_modules__ = ["numpy", "numpy.typing"]

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from struct import iter_unpack
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from chainkit.chains.model import MODEL_LABELLED, FrozenStruct, Label, Word
from chainkit.chains.source import Source

LABELS = (Label.PROTOTYPE, Label.METAPHOR, Label.METONYMY)
"""The order of labels in a `Forest` and on the last axis of `Parse.edges`."""

Forest = tuple[tuple[int, int], ...]
"""For each sense, the index of its parent in the word and the index of its label in `LABELS`.

A prototype is its own parent, so a prototype and its metaphor are `((0, 0), (0, 1))`.
"""


class Parse(FrozenStruct, frozen=True):
    """A parser's output for one word, encodable with msgspec. Create it with `from_arrays`."""

    word: Word
    """The senses, with the model's name as their annotator. Their labels are ignored."""
    forests: tuple[Forest, ...]
    """The best forest, followed by the alternatives: at most n + 1 for a word with n senses."""
    packed_edges: bytes
    """`edges` as little-endian float32."""

    @classmethod
    def from_arrays(
        cls,
        word: Word,
        forests: Iterable[Iterable[Sequence[int]]],
        edges: NDArray[Any],
        model_name: str,
    ) -> Parse:
        """Create a parse.

        Args:
            word: The parsed word, with no split or virtual senses.
            forests: Best first, each of shape [senses, 2] as in `Forest`. Duplicates are removed.
            edges: Probabilities of shape [senses, senses, labels], as in `Parse.edges`.
            model_name: Becomes part of the annotator id.
        """
        unique_forests = dict.fromkeys(
            tuple((int(parent), int(label)) for parent, label in forest) for forest in forests
        )
        model_word = replace(
            word, annotator=f"{MODEL_LABELLED}:{model_name}", seconds=None, known=True
        )
        return cls(model_word, tuple(unique_forests), edges.astype("<f4").tobytes())

    @property
    def form(self) -> str:
        return self.word.form

    @property
    def edges(self) -> NDArray[Any]:
        """Probabilities indexed by [sense, parent, label], which sum to 1 for each sense.

        The probability that sense i is a prototype is at [i, i, 0].
        """
        sense_count = len(self.word.senses)
        return np.frombuffer(self.packed_edges, "<f4").reshape(
            sense_count, sense_count, len(LABELS)
        )

    @property
    def best(self) -> Word:
        """The reading of the best forest."""
        return self.build_reading(self.forests[0])

    @property
    def n_best(self) -> tuple[Word, ...]:
        """The readings of all forests, best first."""
        return tuple(map(self.build_reading, self.forests))

    def build_reading(self, forest: Forest) -> Word:
        """Return the word labelled with `forest`, with label and edge probabilities."""
        senses, label_count = self.word.senses, len(LABELS)
        # Avoid numpy here: its import time would dominate `chainkit show`.
        rows = list(iter_unpack(f"<{len(senses) * label_count}f", self.packed_edges))
        labelled_senses = (
            replace(
                sense,
                label=LABELS[label],
                parent=None if parent == index else senses[parent].id,
                known=True,
                features=(),
                label_probability=round(sum(rows[index][label::label_count]), 3),
                edge_probability=round(rows[index][parent * label_count + label], 3),
            )
            for index, (sense, (parent, label)) in enumerate(zip(senses, forest, strict=True))
        )
        return replace(self.word, senses=tuple(labelled_senses))

    def get_edge_probabilities(self, forest: Forest) -> list[float]:
        """Return the probability of each sense's labelled edge in `forest`."""
        edges = self.edges
        return [float(edges[index, parent, label]) for index, (parent, label) in enumerate(forest)]

    def compute_confidence(self, forest: Forest | None = None) -> float:
        """Return the mean probability of the labelled edges of `forest`, or of the best forest."""
        return sum(self.get_edge_probabilities(forest or self.forests[0])) / len(self.word.senses)


def encode_forest(word: Word) -> Forest:
    """Return the `Forest` of `word`, which must be valid and stripped."""
    index_by_id = {sense.id: index for index, sense in enumerate(word.senses)}
    return tuple(
        (index_by_id[sense.parent or sense.id], LABELS.index(sense.label)) for sense in word.senses
    )


TRAINING_WORDS = "training_words"
"""The metadata key, in a file of parses, for the words that were in the parser's training set."""


class ParseSource(Source):
    """A source of parser output: a run's parses, or those included in the package."""

    @abstractmethod
    def get_parse(self, form: str) -> Parse | None:
        """Return the parse of `form`, or None. Letter case and underscores are ignored."""

    def is_training_word(self, form: str) -> bool:
        """Return whether `form` was in the training set of the model that parsed it."""
        return False

    def readings(self, form: str) -> tuple[Word, ...]:
        parse = self.get_parse(form)
        return (parse.best,) if parse else ()
