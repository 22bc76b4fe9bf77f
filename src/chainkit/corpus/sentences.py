"""The token and sentence types that every corpus reader returns."""

from msgspec import Struct

from chainkit.chains.sense_key import get_key_lemma, is_noun_key

MAX_SENTENCE_TOKENS = 10_000

# SemCor tags a named entity with one of these generic senses.
_NAMED_ENTITY_KEYS = {f"{kind}%1:03:00::" for kind in ("person", "group", "location")}


class Token(Struct, frozen=True, omit_defaults=True, gc=False):
    """A token with optional sense annotation."""

    text: str
    """One word, or a space-separated multiword expression with a single sense: `high school`."""
    key: str | None = None
    """A WordNet 3.0 sense key, of any part of speech."""
    confidence: float | None = None
    """The tagger's probability for `key`. None for human annotation."""
    lemma: str | None = None
    pos: str | None = None
    """A universal part-of-speech tag: NOUN, VERB, ADJ, ADV and so on."""
    id: str | None = None
    """The instance's id in WSD XML."""
    other_keys: tuple[str, ...] = ()
    """Additional sense keys that the annotators judged equally correct."""

    @property
    def noun_key(self) -> str | None:
        """`key` if it is a noun's sense key, otherwise None."""
        return self.key if self.key and is_noun_key(self.key) else None

    @property
    def is_named_entity(self) -> bool:
        """Whether `key` is only an entity type (person, group or location)."""
        if self.key not in _NAMED_ENTITY_KEYS:
            return False
        return self.text.lower().removesuffix("s") not in (get_key_lemma(self.key), "people")


class Sentence(Struct, frozen=True, omit_defaults=True, gc=False):
    """A sequence of tokens, with an optional id and provenance."""

    tokens: tuple[Token, ...]
    id: str | None = None
    tagged_by: str | None = None
    """The annotator or tagger, if known. A model's name starts with `model-labelled`."""
