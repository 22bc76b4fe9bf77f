"""The immutable data model of a word's annotation. Encoded names follow the release format."""

__lazy_modules__ = ["networkx"]

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

import networkx
from msgspec import UNSET, Struct, UnsetType, field

MAX_SENSES = 200
MODEL_LABELLED = "model-labelled"
"""The prefix of the annotator id of annotations that a model made."""


class Label(StrEnum):
    """The relation of a sense to its parent. A prototype has no parent."""

    PROTOTYPE = "prototype"
    METAPHOR = "metaphor"
    METONYMY = "metonymy"


class Verdict(StrEnum):
    """What a metaphor does with a feature of its parent. `NEW` marks a sense's own feature."""

    NEW = "new"
    KEPT = "kept"
    LOST = "lost"
    MODIFIED = "modified"


class FrozenStruct(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """An immutable struct. It has no reference cycles, so garbage collection need not track it."""


class Feature(FrozenStruct, frozen=True):
    """A sense's own feature (verdict `new`), or a metaphor's judgement of a parent's feature."""

    id: str = field(name="feature_id")
    text: str | None = field(name="feature_string")
    verdict: Verdict = field(name="label")
    source_id: str | None = field(name="source_feature_id", default=None)
    source_text: str | None = field(name="source_feature_string", default=None)


class Sense(FrozenStruct, frozen=True, kw_only=True):
    """One sense of a word, with its label, the id of its parent and its features."""

    id: str = field(name="sense_id")
    """Unique in the word: a number `3`, a split half `3A` or `3B`, or a virtual sense `V1`."""
    form: str = field(name="wordform", default="")
    definition: str
    key: str | None = field(name="wordnet_sense_id", default=None)
    """The id in the lexicon. Split halves have the same key, and a virtual sense has none."""
    synset: str | None = field(name="wordnet_synset_id", default=None)
    label: Label | None = None
    parent: str | None = field(name="child_of", default=None)
    known: bool = field(name="is_known", default=True)
    virtual: bool = field(name="is_virtual", default=False)
    split: bool = field(name="is_split", default=False)
    features: tuple[Feature, ...] = ()
    label_probability: float | UnsetType = UNSET
    edge_probability: float | UnsetType = UNSET
    """This and `label_probability` are set only in a parser's output."""

    @property
    def own_features(self) -> tuple[Feature, ...]:
        """The features that were written for this sense."""
        return tuple(f for f in self.features if f.verdict is Verdict.NEW)

    @property
    def judgements(self) -> tuple[Feature, ...]:
        """The verdicts of this sense on the features of its parent."""
        return tuple(f for f in self.features if f.verdict is not Verdict.NEW)

    @property
    def live_features(self) -> tuple[Feature, ...]:
        """The features that a metaphor of this sense must judge."""
        return tuple(f for f in self.features if f.verdict is not Verdict.LOST)

    def find_judgement(self, feature: Feature) -> Feature | None:
        """Return this sense's judgement of the parent's `feature`, or None if there is none."""
        return next((f for f in self.judgements if f.source_id == feature.id), None)

    @property
    def unsplit_id(self) -> str:
        """The id without the suffix `A` or `B` of a split half."""
        return self.id[:-1] if self.split else self.id

    @property
    def is_metaphor_half(self) -> bool:
        """Whether this is half B of a split."""
        return self.split and self.id.endswith("B")


class Word(FrozenStruct, frozen=True, kw_only=True):
    """A forest over a word's senses. It may be incomplete or invalid: see `rules.check`."""

    form: str = field(name="wordform")
    known: bool = field(name="is_known", default=True)
    annotator: str | None = field(name="annotator_id", default=None)
    seconds: int | float | None = field(name="annotation_seconds", default=None)
    senses: tuple[Sense, ...]

    def find_sense(self, sense_id: str | None) -> Sense | None:
        """Return the sense with the id `sense_id`, or None if there is none."""
        for sense in self.senses:
            if sense.id == sense_id:
                return sense
        return None

    def sense(self, sense_id: str) -> Sense:
        """Return the sense with the id `sense_id`. Raise `KeyError` if there is none."""
        if (sense := self.find_sense(sense_id)) is None:
            raise KeyError(f"{self.form} has no sense {sense_id!r}")
        return sense

    def parent(self, sense: Sense) -> Sense | None:
        """Return the sense that `sense` extends, or None if it has no parent in this word."""
        return None if sense.parent is None else self.find_sense(sense.parent)

    def children(self, sense: Sense, label: Label | None = None) -> tuple[Sense, ...]:
        """Return the senses that extend `sense`, or only those with `label` if it is given."""
        return tuple(s for s in self.senses if s.parent == sense.id and label in (None, s.label))

    def chain(self, sense: Sense) -> tuple[Sense, ...]:
        """Return the path from the root to `sense`. In a cycle, the path has each sense once."""
        path = {sense.id: sense}
        while (parent := self.parent(sense)) and parent.id not in path:
            path[parent.id] = sense = parent
        return tuple(reversed(path.values()))

    def walk(self) -> Iterator[tuple[int, Sense]]:
        """Yield `(depth, sense)` for each sense once, in depth-first preorder."""
        children: dict[str | None, list[int]] = {}
        ids = {sense.id for sense in self.senses}
        for index, sense in enumerate(self.senses):
            children.setdefault(sense.parent if sense.parent in ids else None, []).append(index)
        visited: set[int] = set()
        # Senses in a cycle are unreachable from the roots, so try every index after them.
        for root in [*children.get(None, []), *range(len(self.senses))]:
            stack = [(0, root)]
            while stack:
                depth, index = stack.pop()
                if index not in visited:
                    visited.add(index)
                    yield depth, self.senses[index]
                    child_indices = children.get(self.senses[index].id, [])
                    stack.extend((depth + 1, child) for child in reversed(child_indices))

    @property
    def prototypes(self) -> tuple[Sense, ...]:
        return tuple(s for s in self.senses if s.label is Label.PROTOTYPE)

    @property
    def clusters(self) -> tuple[tuple[Sense, ...], ...]:
        """The senses of each tree. More than one tree means homonymy."""
        trees: dict[str, list[Sense]] = {}
        for sense in self.senses:
            trees.setdefault(self.chain(sense)[0].id, []).append(sense)
        return tuple(map(tuple, trees.values()))

    @property
    def conduits(self) -> frozenset[str]:
        """The ids of the senses that are extended in a way that the default rules forbid."""
        return frozenset(
            parent.id
            for sense in self.senses
            if (parent := self.parent(sense)) and needs_conduit(sense.label, parent.label)
        )

    @property
    def has_features(self) -> bool:
        return any(sense.features for sense in self.senses)

    @property
    def model_labelled(self) -> bool:
        """Whether a model made this annotation."""
        return (self.annotator or "").startswith(MODEL_LABELLED)

    def graph(self) -> "networkx.DiGraph[Any]":  # Not subscriptable at run time.
        """Return a graph with sense ids as nodes, and an edge from each parent to its child."""
        graph: networkx.DiGraph[Any] = networkx.DiGraph(word=self.form)
        for sense in self.senses:
            label = str(sense.label or "")
            graph.add_node(sense.id, label=label, definition=sense.definition, key=sense.key or "")
        for sense in self.senses:
            if parent := self.parent(sense):
                graph.add_edge(parent.id, sense.id, label=str(sense.label))
        return graph


def needs_conduit(label: Label | None, parent_label: Label | None) -> bool:
    """Return whether a sense with `label` may extend one with `parent_label` only as a conduit.

    By default, a metonym extends a prototype, and a metaphor extends a prototype or a metonym.
    """
    return label in (Label.METAPHOR, Label.METONYMY) and parent_label in (Label.METAPHOR, label)
