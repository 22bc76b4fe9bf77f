"""The record types stored in and returned by a lexicon."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

SENSE_BITS = 8
"""The number of low bits of a sense id that store the sense number within its word."""


class Pointer(Struct, frozen=True, array_like=True, gc=False):
    """A WordNet relation to another synset or lemma."""

    relation: str
    """Such as `hypernym`, `part_meronym`, `topic_domain` or `derivation`: see wordnet.RELATIONS."""
    synset: str
    """The target synset, named as in NLTK: `neck.v.01`."""
    lemma: str | None = None
    """The target lemma of a lexical relation (derivation, antonym)."""
    source: str | None = None
    """The source lemma of a lexical relation."""


class Synset(Struct, frozen=True, array_like=True, gc=False):
    """A WordNet noun synset. `hypernyms` is its path to the root, as in `SenseFacts`."""

    name: str
    lexfile: str
    lemmas: tuple[str, ...]
    gloss: str
    examples: tuple[str, ...]
    hypernyms: tuple[str, ...]
    pointers: tuple[Pointer, ...]


class SenseFacts(Struct, frozen=True, gc=False):
    """Lexicon data for one sense.

    A custom lexicon sets only `key` and `gloss`, plus `synset` and `tag_count` if it is from
    WN-LMF.
    """

    key: str
    synset: str | None
    gloss: str
    """For WordNet, the gloss without synonyms or examples."""
    lexfile: str = ""
    """WordNet's lexicographer file, such as `noun.body`."""
    tag_count: int = 0
    """The frequency of this sense in WordNet's sense-tagged corpora."""
    synonyms: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    """All examples of the synset, whether or not they contain this word."""
    is_instance: bool = False
    hypernyms: tuple[str, ...] = ()
    """Synset names from the parent up to `entity.n.01`, by the first hypernym at each step."""
    pointers: tuple[Pointer, ...] = ()
    lemma: str = ""
    """WordNet's spelling in this sense, capitalized only if it has no lowercase variant."""


class SenseEntry(NamedTuple):
    """One sense, as input to `write_lexicon`."""

    key: str
    synset: str | None
    tag_count: int
    definition: str


class WordCatalog(Struct, frozen=True, array_like=True, gc=False):
    """Parallel sequences that describe all words, indexed by word id."""

    forms: list[str]
    search_keys: list[str]
    """In sorted order."""
    sense_counts: bytes
    """One byte per word."""


def format_definition(synonyms: Sequence[str], gloss: str, quoted_examples: Sequence[str]) -> str:
    """Format a definition in ChainNet style: `[synonyms] gloss, e.g. quoted_examples`."""
    if quoted_examples:
        gloss += f", e.g. {', '.join(quoted_examples)}"
    return f"[{', '.join(synonyms)}] {gloss}" if synonyms else gloss
