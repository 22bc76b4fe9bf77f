"""The structure of a reading, which is the part that agreement compares.

Words with few senses have few distinct structures, so all functions of a structure are cached.
"""

from functools import lru_cache
from typing import NamedTuple

from chainkit.chains.model import Label, Sense, Word
from chainkit.chains.rules import check
from chainkit.evaluation.scores import ROOT, Attachments, Score, compare_attachments, get_match_key

VIRTUAL_HEAD = "virtual"
"""The head for any virtual parent: their definitions are free text, so they cannot be matched."""
CACHE_SIZE = 2**16

_StructureKey = tuple[tuple[str, Label | None, str | None, bool, bool, int | None], ...]


class ForestStructure(NamedTuple):
    """The label, head and tree of each lexicon sense, in the order of the sense keys.

    A split sense is represented by its literal half. A head is an index in that order, as a string,
    or `ROOT` or `VIRTUAL_HEAD`.
    """

    labels: tuple[Label, ...]
    heads: tuple[str, ...]
    trees: tuple[str, ...]
    alterations: tuple[str, ...]
    """The split and virtual senses, which no metric includes."""

    @property
    def prototypes(self) -> tuple[bool, ...]:
        """For each sense, whether it is a prototype."""
        return tuple(head == ROOT for head in self.heads)

    @property
    def attachments(self) -> Attachments:
        pairs = zip(self.labels, self.heads, strict=True)
        return {str(index): pair for index, pair in enumerate(pairs)}


def get_lexicon_senses(word: Word) -> list[Sense]:
    """Return the senses of `word` that its `ForestStructure` lists, in the same order."""
    real_senses = (sense for sense in word.senses if not (sense.virtual or sense.is_metaphor_half))
    return sorted(real_senses, key=get_match_key)


def extract_structure(word: Word) -> tuple[tuple[str, ...], ForestStructure | None]:
    """Return the sorted sense keys of `word`, and its structure or None if it is not a valid
    forest.
    """
    keys = [None if sense.virtual else get_match_key(sense) for sense in word.senses]
    sorted_keys = tuple(sorted({key for key in keys if key is not None}))
    index_by_key: dict[str | None, int] = {key: index for index, key in enumerate(sorted_keys)}
    structure_key = tuple(
        (sense.id, sense.label, sense.parent, sense.virtual, sense.split, index_by_key.get(key))
        for sense, key in zip(word.senses, keys, strict=True)
    )
    return sorted_keys, _build_structure(structure_key)


@lru_cache(CACHE_SIZE)
def _build_structure(structure_key: _StructureKey) -> ForestStructure | None:
    senses = tuple(
        Sense(
            id=sense_id,
            definition="",
            key=None if index is None else str(index),
            label=label,
            parent=parent,
            virtual=virtual,
            split=split,
        )
        for sense_id, label, parent, virtual, split, index in structure_key
    )
    word = Word(form="", senses=senses)
    if any(finding.structural for finding in check(word)):
        return None

    def get_head(sense: Sense) -> str:
        parent = word.parent(sense)
        return ROOT if parent is None else parent.key or VIRTUAL_HEAD

    real_senses = sorted(get_lexicon_senses(word), key=lambda sense: int(get_match_key(sense)))
    added_senses = (s for s in senses if s.virtual or s.is_metaphor_half)
    return ForestStructure(
        labels=tuple(Label(str(sense.label)) for sense in real_senses),
        heads=tuple(map(get_head, real_senses)),
        trees=tuple(word.chain(sense)[0].id for sense in real_senses),
        alterations=tuple(sorted(f"{s.key} {s.label} {get_head(s)}" for s in added_senses)),
    )


@lru_cache(CACHE_SIZE)
def compare_structures(first: ForestStructure, second: ForestStructure) -> Score:
    """Return the score of `first` against `second`, which must have the same senses."""
    return compare_attachments(first.attachments, second.attachments)
