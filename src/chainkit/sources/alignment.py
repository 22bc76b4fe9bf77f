"""Matching a file's senses with those of a custom lexicon, by their definitions.

A table's sense ids are often row numbers, so the same id may name another sense in a file that
was annotated on an earlier version of the table.
"""

from collections.abc import Sequence
from difflib import SequenceMatcher

from msgspec.structs import replace

from chainkit.chains.model import Sense, Word
from chainkit.text import normalize_form, sanitize_line

MIN_SIMILARITY = 0.6
"""The similarity at which a definition counts as a rewording of another, as in difflib."""


def align_senses(word: Word, lexicon_word: Word) -> Word | None:
    """Return `word` with the ids and keys that `lexicon_word` has for the same definitions.

    Returns None if the senses of the two words cannot be matched one to one.
    """
    if _has_same_senses(word, lexicon_word):
        return word
    originals = {s.unsplit_id: s for s in reversed(word.senses) if not s.virtual}
    if len(originals) != len(lexicon_word.senses):
        return None
    targets = {
        sense_id: target
        for sense_id, sense in originals.items()
        if (target := _match_definition(sense, lexicon_word.senses))
    }
    is_renumbered = any(originals[i].key != target.key for i, target in targets.items())
    unmatched_ids = [sense_id for sense_id in originals if sense_id not in targets]
    unused = [sense for sense in lexicon_word.senses if sense not in targets.values()]
    if not is_renumbered:
        return word if has_same_keys(word, lexicon_word) else None
    if len(unmatched_ids) != len(unused) or len(unused) > 1:
        return None
    # The halves of a split have their own definitions, so only elimination can match them.
    if any(originals[i].definition and not originals[i].split for i in unmatched_ids):
        return None
    targets |= dict(zip(unmatched_ids, unused, strict=True))
    new_ids = {
        sense.id: targets[sense.unsplit_id].id + sense.id[-1:] * sense.split
        for sense in word.senses
        if not sense.virtual
    }
    senses = []
    for sense in word.senses:
        parent = sense.parent and new_ids.get(sense.parent, sense.parent)
        aligned = replace(sense, parent=parent)
        if not sense.virtual:
            target = targets[sense.unsplit_id]
            aligned = replace(aligned, id=new_ids[sense.id], key=target.key, synset=target.synset)
        senses.append(aligned)
    order = {sense.key: index for index, sense in enumerate(lexicon_word.senses)}
    senses.sort(key=lambda sense: order.get(sense.key, len(order)))
    return replace(word, senses=tuple(senses))


def has_same_keys(word: Word, lexicon_word: Word) -> bool:
    """Return whether the non-virtual senses of `word` have exactly the keys of `lexicon_word`."""
    return {s.key for s in word.senses if not s.virtual} == {s.key for s in lexicon_word.senses}


def has_other_definitions(word: Word, lexicon_word: Word) -> bool:
    """Return whether a definition in `word` is similar to none of those in `lexicon_word`."""
    return not _has_same_senses(word, lexicon_word) and any(
        sense.definition and not _match_definition(sense, lexicon_word.senses)
        for sense in word.senses
        if not (sense.virtual or sense.split)
    )


def _has_same_senses(word: Word, lexicon_word: Word) -> bool:
    """Return whether the keys and definitions are identical, which needs no fuzzy matching."""
    return [(s.key, s.definition) for s in word.senses if not s.virtual] == [
        (s.key, s.definition) for s in lexicon_word.senses
    ]


def _match_definition(sense: Sense, candidates: Sequence[Sense]) -> Sense | None:
    """Return the candidate with the most similar definition, preferring the same key in a tie."""
    definition = _normalize_definition(sense)
    if sense.split or not definition:
        return None
    ordered = sorted(candidates, key=lambda entry: (entry.key != sense.key, entry.id != sense.id))
    for candidate in ordered:
        if _normalize_definition(candidate) == definition:
            return candidate
    tokens = definition.split()
    scores = [
        SequenceMatcher(None, tokens, _normalize_definition(candidate).split()).ratio()
        for candidate in ordered
    ]
    return ordered[scores.index(max(scores))] if max(scores) >= MIN_SIMILARITY else None


def _normalize_definition(sense: Sense) -> str:
    return normalize_form(sanitize_line(sense.definition))
