"""The annotator's cursor in a word, and the order in which it moves: labels, then slippages."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from chainkit.chains.edits import EditError, attach, copy_forest, get_valid_parents
from chainkit.chains.model import Feature, Label, Sense, Word, needs_conduit
from chainkit.chains.rules import has_slippage


class Cursor(NamedTuple):
    """A position in a word: a sense, or a feature row of that sense. The field order is stored."""

    sense_id: str
    row: int | None = None
    """An index into `get_feature_rows`, or its length for a new feature. None selects the sense."""
    in_own_features: bool = False
    """Whether the rows are the sense's own features, and not the parent's features to judge."""


def get_feature_owner(word: Word, cursor: Cursor) -> Sense | None:
    """Return the sense whose features are the rows at `cursor`, or None if there are no rows."""
    sense = word.sense(cursor.sense_id)
    if cursor.in_own_features:
        return sense
    return word.parent(sense) if sense.label is Label.METAPHOR else None


def get_feature_rows(word: Word, cursor: Cursor) -> tuple[Feature, ...]:
    """Return the features that `cursor.row` indexes."""
    if (sense := get_feature_owner(word, cursor)) is None:
        return ()
    return sense.own_features if cursor.in_own_features else sense.live_features


def get_feature_at_cursor(word: Word, cursor: Cursor) -> Feature | None:
    """Return the feature at `cursor`, or None on a sense or on the row for a new feature."""
    features = get_feature_rows(word, cursor)
    return features[cursor.row] if cursor.row is not None and cursor.row < len(features) else None


def clamp_cursor(word: Word, cursor: Cursor) -> Cursor:
    """Return `cursor` if it is still valid in the edited `word`, or else the nearest valid one."""
    if word.find_sense(cursor.sense_id) is None:
        unsplit_id = cursor.sense_id.rstrip("AB")
        return Cursor(
            next((s for s in word.senses if s.unsplit_id == unsplit_id), word.senses[0]).id
        )
    if cursor.row is None or get_feature_owner(word, cursor) is None:
        return Cursor(cursor.sense_id)
    return cursor._replace(row=min(cursor.row, len(get_feature_rows(word, cursor))))


def is_attached(sense: Sense) -> bool:
    """Return whether `sense` is a prototype, or has both a label and a parent."""
    return sense.label is Label.PROTOTYPE or (sense.label is not None and sense.parent is not None)


def choose_default_parent(
    word: Word, sense: Sense, label: Label, recent_parent_ids: Sequence[str]
) -> str | None:
    """Return the id of the parent to propose for `sense` with `label`, or None if none is valid.

    The current parent has priority, then `recent_parent_ids`, then the prototypes. After the
    current parent, those that need no conduit come first.
    """
    valid_parents = {parent.id: parent for parent in get_valid_parents(word, sense.id)}
    if sense.parent in valid_parents:
        return sense.parent
    preferred_ids = [*recent_parent_ids, *(parent.id for parent in word.prototypes), *valid_parents]
    candidates = [
        valid_parents[sense_id] for sense_id in preferred_ids if sense_id in valid_parents
    ]
    non_conduits = [parent for parent in candidates if not needs_conduit(label, parent.label)]
    return next((parent.id for parent in non_conduits + candidates), None)


def infer_last_prototype(word: Word) -> Word:
    """Label the only unattached sense of `word` as a prototype, if all others descend from it."""
    unattached = [sense for sense in word.senses if not is_attached(sense)]
    if len(unattached) == 1 and not get_valid_parents(word, unattached[0].id):
        return attach(word, unattached[0].id, Label.PROTOTYPE)
    return word


def apply_suggestion(word: Word, parse: Word) -> Word:
    """Copy labels and parents from `parse` to the unattached senses of `word`.

    If every sense is attached, replace them all.
    """
    suggested = copy_forest(word, parse)
    if all(map(is_attached, word.senses)):
        return suggested
    for current_sense, suggested_sense in zip(word.senses, suggested.senses, strict=True):
        if not is_attached(current_sense):
            with suppress(EditError):  # it would form a cycle with the annotator's edges
                word = attach(
                    word, suggested_sense.id, suggested_sense.label, suggested_sense.parent
                )
    return infer_last_prototype(word)


def list_metaphors(word: Word) -> list[Sense]:
    """Return the metaphors of `word`, with siblings adjacent and each after its ancestors."""
    return [child for _, sense in word.walk() for child in word.children(sense, Label.METAPHOR)]


def find_incomplete_row(word: Word, metaphor: Sense) -> Cursor | None:
    """Return the cursor of the first feature that `metaphor` has not judged.

    If all are judged, return the row for a new feature, or None if the slippage is complete.
    """
    features = get_feature_rows(word, Cursor(metaphor.id))
    for row, feature in enumerate(features):
        if metaphor.find_judgement(feature) is None:
            return Cursor(metaphor.id, row)
    return None if has_slippage(metaphor) else Cursor(metaphor.id, len(features))


def find_next_incomplete(word: Word, after: str | None = None) -> Cursor | None:
    """Return the cursor of the next unattached sense, or else of the first incomplete slippage.

    The search starts at the sense id `after` and wraps around. Return None if `word` is complete.
    """
    ids = [sense.id for sense in word.senses]
    start = ids.index(after) if after in ids else 0
    for sense in word.senses[start:] + word.senses[:start]:
        if not is_attached(sense):
            return Cursor(sense.id)
    return next(
        filter(None, (find_incomplete_row(word, sense) for sense in list_metaphors(word))), None
    )


def advance_after_judgement(word: Word, cursor: Cursor) -> Cursor:
    """Return the next unjudged row below `cursor`, or else this metaphor's row for a new feature.

    Never return an earlier row or a row of another metaphor: those are prefilled, and a feature
    that is typed next would be appended to their text.
    """
    sense, features = word.sense(cursor.sense_id), get_feature_rows(word, cursor)
    later_indices = range((cursor.row or 0) + 1, len(features))
    unjudged = (index for index in later_indices if sense.find_judgement(features[index]) is None)
    return Cursor(sense.id, next(unjudged, len(features)))


def move_cursor(word: Word, cursor: Cursor, step: int) -> Cursor:
    """Move `cursor` by `step` rows. Rows of judgements continue into the adjacent metaphors."""
    sense_cursors = (
        [cursor] if cursor.in_own_features else [Cursor(sense.id) for sense in list_metaphors(word)]
    )
    row_cursors = [
        sense_cursor._replace(row=row)
        for sense_cursor in sense_cursors
        for row in range(len(get_feature_rows(word, sense_cursor)) + 1)
    ]
    return row_cursors[max(0, min(row_cursors.index(cursor) + step, len(row_cursors) - 1))]
