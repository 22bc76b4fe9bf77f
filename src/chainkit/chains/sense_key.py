"""WordNet sense keys, such as `neck%1:08:00::`. senseidx(5WN) defines the format."""

from chainkit.chains.pos import ADJECTIVE, ADVERB, NOUN, VERB

# The synset type is the first digit after `%`. Type 5 is a satellite adjective.
_POS_BY_SYNSET_TYPE = {"1": NOUN, "2": VERB, "3": ADJECTIVE, "4": ADVERB, "5": ADJECTIVE}


def split_sense_key(key: str) -> tuple[str, str]:
    """Return the lemma of `key`, with underscores, and the fields after `%` (empty if absent)."""
    lemma, _, fields = key.partition("%")
    return lemma, fields


def get_key_lemma(key: str) -> str:
    """Return the lemma of `key`, with spaces in place of underscores."""
    return key.partition("%")[0].replace("_", " ")


def get_key_pos(key: str) -> str | None:
    """Return the part of speech of `key`, or None if it has no valid synset type."""
    return _POS_BY_SYNSET_TYPE.get(key.partition("%")[2][:1])


def is_sense_key(key: str) -> bool:
    """Whether `key` has a lemma and five fields."""
    lemma, fields = split_sense_key(key)
    return bool(lemma) and fields.count(":") == 4


def is_noun_key(key: str | None) -> bool:
    """Whether `key` has the synset type of a noun."""
    return key is not None and "%1:" in key
