"""Comparing an imported word with the version that it would replace."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from chainkit.chains.model import Label, Sense, Verdict, Word
from chainkit.chains.strip import strip
from chainkit.evaluation.scores import get_match_key
from chainkit.text import format_count


class DataLoss(NamedTuple):
    """Stored data that an import would remove."""

    description: str
    blocking: bool
    """False if an edit in the file explains the loss, e.g. a relabeled metaphor."""


def get_sense_identity(sense: Sense) -> str:
    """Return a key that matches `sense` across versions of a word, whose sense ids may differ."""
    return sense.key + sense.id[-1:] * sense.split if sense.key else sense.id


def get_edges(word: Word) -> dict[str, tuple[Label | None, str | None]]:
    """Return the label and parent of each sense in `word`, by sense identity."""
    return {
        get_sense_identity(sense): (sense.label, get_sense_identity(parent) if parent else None)
        for sense in word.senses
        for parent in [word.parent(sense)]
    }


def has_same_chains(incoming: Word, stored: Word) -> bool:
    """Return whether `incoming` has the edges of `stored`, or those of its stripped form."""
    edges = _get_connected_edges(incoming)
    return edges in (_get_connected_edges(stored), _get_connected_edges(strip(stored)))


def fill_sense_keys(incoming: Word, stored: Word) -> Word:
    """Fill missing sense keys in `incoming` from `stored`, matching by id and definition."""
    keys = {(sense.id, sense.definition): sense.key for sense in stored.senses}
    senses = (replace(s, key=s.key or keys.get((s.id, s.definition))) for s in incoming.senses)
    return replace(incoming, senses=tuple(senses))


def fill_omitted_fields(incoming: Word, stored: Word, has_known_flags: bool) -> Word:
    """Return `incoming` with the fields that its file omits copied from `stored`.

    If `incoming` has no features, it inherits those that are still valid in its chains. Without
    `has_known_flags`, it also inherits the `known` flags.
    """
    stored_senses = {get_sense_identity(sense): sense for sense in stored.senses}
    edges, stored_edges = get_edges(incoming), get_edges(stored)
    senses: dict[str, Sense] = {}
    for _, sense in incoming.walk():
        identity = get_sense_identity(sense)
        if previous := stored_senses.get(identity):
            sense = replace(
                sense,
                definition=sense.definition or previous.definition,
                synset=sense.synset or previous.synset,
                known=sense.known if has_known_flags else previous.known,
            )
            if not incoming.has_features:
                parent = senses.get(sense.parent or "")
                inherited = parent and edges[identity] == stored_edges[identity]
                judged_ids = {f.id for f in parent.features} if parent and inherited else set()
                features = (
                    feature
                    for feature in previous.features
                    if feature in previous.own_features or feature.source_id in judged_ids
                )
                sense = replace(sense, features=tuple(features))
        senses[sense.id] = sense
    return replace(
        incoming,
        senses=tuple(senses[sense.id] for sense in incoming.senses),
        known=incoming.known if has_known_flags else stored.known,
        annotator=incoming.annotator or stored.annotator,
        seconds=stored.seconds if incoming.seconds is None else incoming.seconds,
    )


def is_subsumed(incoming: Word, stored: Word, has_known_flags: bool) -> bool:
    """Return whether `incoming` is `stored`, possibly without features, virtual senses or splits.

    The `known` flags are compared only if `has_known_flags`.
    """
    if incoming == stored:
        return True
    if incoming.annotator and incoming.model_labelled != stored.model_labelled:
        return False
    if incoming.seconds is not None and round(incoming.seconds - (stored.seconds or 0), 2):
        return False
    if incoming.has_features:
        filled = fill_omitted_fields(incoming, stored, has_known_flags)
        return filled.known == stored.known and _get_content(filled) == _get_content(stored)
    if not has_same_chains(incoming, stored):
        return False
    stored_senses = {get_sense_identity(s): s for s in (*strip(stored).senses, *stored.senses)}
    if has_known_flags and incoming.known != stored.known:
        return False
    for sense in incoming.senses:
        previous = stored_senses.get(get_sense_identity(sense))
        if previous is None or (has_known_flags and sense.known != previous.known):
            return False
        # An edge list, which has no known flags, takes the other definitions from the lexicon.
        has_definition = sense.definition and (has_known_flags or sense.virtual or sense.split)
        if has_definition and sense.definition != previous.definition:
            return False
        if sense.label_probability not in (UNSET, previous.label_probability):
            return False
        if sense.edge_probability not in (UNSET, previous.edge_probability):
            return False
    return True


def find_closest_reading(word: Word, readings: Sequence[Word]) -> Word:
    """Return the one of `readings` that shares the most edges with `word`."""
    edges = get_edges(word).items()
    return max(readings, key=lambda reading: len(edges & get_edges(reading).items()))


def find_losses(stored: Sequence[Word], incoming: Sequence[Word]) -> list[DataLoss]:
    """Return the data that is in the `stored` readings but not in the `incoming` readings."""
    losses = []
    if (missing_count := len(stored) - len(incoming)) > 0:
        losses.append(DataLoss(format_count(missing_count, "equally valid reading"), True))
    for word in incoming:
        losses += _find_word_losses(find_closest_reading(word, stored), word)
    return list(dict.fromkeys(losses))


def _find_word_losses(stored: Word, incoming: Word) -> list[DataLoss]:
    losses = []
    if incoming.model_labelled and not stored.model_labelled:
        losses.append(DataLoss("a person's reading, for a model-labelled one", True))
    senses = {get_sense_identity(sense): sense for sense in incoming.senses}
    edges, stored_edges = get_edges(incoming), get_edges(stored)
    for previous in stored.senses:
        identity = get_sense_identity(previous)
        if (sense := senses.get(identity)) is None:
            if previous.virtual:
                losses.append(DataLoss(f"virtual sense {previous.id}", True))
            elif previous.split:
                losses.append(DataLoss(f"the split of sense {previous.unsplit_id}", True))
            elif all(
                get_match_key(candidate) != get_match_key(previous) for candidate in incoming.senses
            ):
                losses.append(DataLoss(f"sense {previous.id}", True))
        elif (missing_count := _count_features(previous) - _count_features(sense)) > 0:
            blocking = not _count_features(sense) and edges == stored_edges
            description = f"{format_count(missing_count, 'feature')} of sense {previous.id}"
            losses.append(DataLoss(description, blocking))
    return losses


def _count_features(sense: Sense) -> int:
    """Count the features that have text, plus lost features, which never have text."""
    return sum(bool(feature.text) or feature.verdict is Verdict.LOST for feature in sense.features)


def _get_connected_edges(word: Word) -> dict[str, tuple[Label | None, str | None]]:
    """Return the edges of `word` without its prototypes, which an edge list omits."""
    return {identity: edge for identity, edge in get_edges(word).items() if edge[1] is not None}


def _get_content(word: Word) -> set[Sense]:
    return {
        replace(sense, features=tuple(sorted(sense.features, key=lambda feature: feature.id)))
        for sense in word.senses
    }
