"""Edit operations on a word.

Each returns a new `Word` that has no cycle, and raises `EditError` if the schema forbids the edit.
"""

from collections.abc import Iterable
from itertools import count
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from chainkit.chains.model import MAX_SENSES, Feature, Label, Sense, Verdict, Word
from chainkit.chains.rules import is_same_text
from chainkit.errors import ChainkitError


class EditError(ChainkitError):
    """An edit that the schema forbids."""

    def __init__(self, message: str) -> None:
        super().__init__("Not allowed", message)


def get_valid_parents(word: Word, sense_id: str) -> tuple[Sense, ...]:
    """Return the senses that `sense_id` may extend: all except itself and its descendants.

    Half B of a split may extend only half A.
    """
    sense = word.sense(sense_id)
    if sense.is_metaphor_half:
        return (word.sense(sense.unsplit_id + "A"),)
    return tuple(candidate for candidate in word.senses if sense not in word.chain(candidate))


def attach(word: Word, sense_id: str, label: Label | None, parent: str | None = None) -> Word:
    """Set the label of `sense_id` and the id of the sense that it extends.

    `parent` may be None until it is chosen. It is ignored if `label` is None or the prototype
    label.
    """
    sense = word.sense(sense_id)
    if label in (None, Label.PROTOTYPE):
        parent = None
    if sense.is_metaphor_half and (label, parent) != (sense.label, sense.parent):
        raise EditError(f"Half {sense.id} is always a metaphor of {sense.parent}.")
    if sense.split and not sense.is_metaphor_half and label is Label.METAPHOR:
        raise EditError(f"Half {sense.id} is the literal half, so it cannot be a metaphor.")
    if parent == sense_id:
        raise EditError(f"Sense {sense_id} cannot extend itself.")
    if parent is not None and word.sense(parent) not in get_valid_parents(word, sense_id):
        raise EditError(f"Sense {sense_id} cannot extend its descendant {parent}: that is a cycle.")
    return _update_sense(word, sense_id, label=label, parent=parent)


def set_sense_known(word: Word, sense_id: str, known: bool) -> Word:
    """Set the `known` flag of `sense_id`."""
    return _update_sense(word, sense_id, known=known)


def set_word_known(word: Word, known: bool) -> Word:
    """Set the `known` flag of `word` and of all its senses: an unknown word has no known senses."""
    return replace(word, known=known, senses=tuple(replace(s, known=known) for s in word.senses))


def get_other_half(word: Word, sense: Sense) -> Sense | None:
    """Return the other half of `sense`, or None if it is not split."""
    halves = (candidate for candidate in word.senses if candidate.unsplit_id == sense.unsplit_id)
    return next((half for half in halves if sense.split and half.id != sense.id), None)


def check_definition_editable(sense: Sense) -> None:
    """Raise `EditError` unless `sense` is virtual or half of a split."""
    if not (sense.split or sense.virtual):
        raise EditError(f"Only a virtual or split sense can be redefined, not sense {sense.id}.")


def set_definition(word: Word, sense_id: str, definition: str) -> Word:
    """Set the `definition` of `sense_id`, which must be virtual or half of a split."""
    sense = word.sense(sense_id)
    check_definition_editable(sense)
    definition = _require_text(definition, "definition")
    if other_half := get_other_half(word, sense):
        _check_definitions_differ(sense, definition, other_half.definition)
    return _update_sense(word, sense_id, definition=definition)


def add_feature(word: Word, sense_id: str, text: str) -> Word:
    """Append a new feature with `text` to the features of `sense_id`."""
    feature = Feature("", _require_text(text, "feature"), Verdict.NEW)
    return _update_sense(word, sense_id, features=(*word.sense(sense_id).features, feature))


def set_feature_text(word: Word, sense_id: str, feature_id: str, text: str) -> Word:
    """Set the `text` of `feature_id`, which must be an own feature of `sense_id`."""
    sense = _require_feature_owner(word, sense_id, feature_id)
    text = _require_text(text, "feature")
    features = tuple(replace(f, text=text) if f.id == feature_id else f for f in sense.features)
    return _update_sense(word, sense_id, features=features)


def delete_feature(word: Word, sense_id: str, feature_id: str) -> Word:
    """Delete the own feature `feature_id` of `sense_id`, and all judgements of it."""
    sense = _require_feature_owner(word, sense_id, feature_id)
    return _update_sense(
        word, sense_id, features=tuple(f for f in sense.features if f.id != feature_id)
    )


def judge_feature(
    word: Word, sense_id: str, feature_id: str, verdict: Verdict, modified_text: str = ""
) -> Word:
    """Record the `verdict` of the metaphor `sense_id` on its parent's feature `feature_id`.

    `modified_text` is required for `Verdict.MODIFIED`, and must differ from the feature's text.
    """
    sense = word.sense(sense_id)
    parent = word.parent(sense)
    parent_features = parent.live_features if parent and sense.label is Label.METAPHOR else ()
    source_feature = next(
        (feature for feature in parent_features if feature.id == feature_id), None
    )
    if source_feature is None or verdict is Verdict.NEW:
        raise EditError("Only a metaphor can judge a feature, and only a feature of its parent.")
    if verdict is Verdict.MODIFIED and is_same_text(
        _require_text(modified_text, "feature"), source_feature.text
    ):
        raise EditError("A modified feature must differ from the original text.")
    previous_judgement = sense.find_judgement(source_feature)
    judgement = Feature(
        previous_judgement.id if previous_judgement else "",
        modified_text.strip(),
        verdict,
        feature_id,
    )
    other_features = (feature for feature in sense.features if feature is not previous_judgement)
    return _update_sense(word, sense_id, features=(*other_features, judgement))


def split_sense(
    word: Word, sense_id: str, literal_definition: str, metaphorical_definition: str
) -> Word:
    """Replace `sense_id` with a literal half A and a half B that is a metaphor of A.

    Half A gets the children of the sense, and its label and parent unless it was a metaphor.
    """
    sense = word.sense(sense_id)
    if sense.split or sense.virtual:
        raise EditError(f"Sense {sense_id} cannot be split: it is virtual or already split.")
    _check_sense_limit(word)
    half_a = replace(
        sense,
        id=f"{sense_id}A",
        split=True,
        definition=_require_text(literal_definition, "definition"),
    )
    if sense.label is Label.METAPHOR:
        half_a = replace(half_a, label=None, parent=None)
    half_b = replace(
        half_a,
        id=f"{sense_id}B",
        definition=_require_text(metaphorical_definition, "definition"),
        label=Label.METAPHOR,
        parent=half_a.id,
        features=(),
    )
    _check_definitions_differ(sense, literal_definition, metaphorical_definition)
    return _replace_senses(word, {sense_id}, [half_a, half_b], new_parent_id=half_a.id)


def merge_halves(word: Word, sense_id: str, definition: str) -> Word:
    """Undo the split that has the half `sense_id`, and restore the lexicon's `definition`.

    The merged sense gets the label, parent and features of half A.
    """
    if not word.sense(sense_id).split:
        raise EditError(f"Sense {sense_id} is not split.")
    merged_id = word.sense(sense_id).unsplit_id
    merged_sense = replace(
        word.sense(f"{merged_id}A"), id=merged_id, split=False, definition=definition
    )
    return _replace_senses(
        word, {f"{merged_id}A", f"{merged_id}B"}, [merged_sense], new_parent_id=merged_id
    )


def add_virtual_sense(word: Word, definition: str) -> Word:
    """Append an unlabelled virtual sense with `definition` and the first unused id `V<n>`."""
    _check_sense_limit(word)
    sense_id = next(f"V{n}" for n in count(1) if word.find_sense(f"V{n}") is None)
    definition = _require_text(definition, "definition")
    sense = Sense(id=sense_id, form=word.form, definition=definition, virtual=True)
    return replace(word, senses=(*word.senses, sense))


def delete_virtual_sense(word: Word, sense_id: str) -> Word:
    """Delete the virtual sense `sense_id`. Its children keep their labels, and have no parent."""
    if not word.sense(sense_id).virtual:
        raise EditError(f"Only a virtual sense can be deleted, not sense {sense_id}.")
    return _replace_senses(word, {sense_id}, [], new_parent_id=None)


def copy_forest(word: Word, parse: Word) -> Word:
    """Copy the labels and parents of `parse`, a plain parse of the same senses, to `word`."""
    if any(sense.split for sense in word.senses):
        raise EditError("A parse cannot be applied to a split sense. Merge the halves first.")
    ids_by_key = {sense.key: sense.id for sense in word.senses if not sense.virtual}
    parsed_senses = {sense.key: sense for sense in parse.senses}
    if ids_by_key.keys() != parsed_senses.keys():
        raise EditError(f"The parse and “{word.form}” have different senses.")

    def copy_attachment(sense: Sense) -> Sense:
        parent = parse.parent(parsed_senses[sense.key])
        return replace(
            sense,
            label=parsed_senses[sense.key].label,
            parent=ids_by_key[parent.key] if parent else None,
        )

    return _propagate_features(
        word, (sense if sense.virtual else copy_attachment(sense) for sense in word.senses)
    )


def count_dropped_judgements(before: Word, after: Word) -> int:
    """Return how many fewer judgements the word has `after` an edit than `before` it."""
    count_before, count_after = (
        sum(len(sense.judgements) for sense in word.senses) for word in (before, after)
    )
    return max(0, count_before - count_after)


def _require_text(text: str, field_name: str) -> str:
    if not text.strip():
        raise EditError(f"A {field_name} cannot be empty.")
    return text.strip()


def _check_definitions_differ(sense: Sense, first: str, second: str) -> None:
    if is_same_text(first.casefold(), second.casefold()):
        sense_id = sense.unsplit_id
        raise EditError(f"Halves {sense_id}A and {sense_id}B need different definitions.")


def _check_sense_limit(word: Word) -> None:
    if len(word.senses) >= MAX_SENSES:
        raise EditError(f"A word can have at most {MAX_SENSES} senses.")


def _require_feature_owner(word: Word, sense_id: str, feature_id: str) -> Sense:
    sense = word.sense(sense_id)
    if all(feature.id != feature_id for feature in sense.own_features):
        raise EditError(f"Sense {sense_id} inherits that feature. Edit it in its source sense.")
    return sense


def _update_sense(word: Word, sense_id: str, **changes: Any) -> Word:
    sense = word.sense(sense_id)
    return _propagate_features(
        word, (replace(s, **changes) if s is sense else s for s in word.senses)
    )


def _replace_senses(
    word: Word, old_ids: set[str], new_senses: list[Sense], new_parent_id: str | None
) -> Word:
    """Replace the senses `old_ids` with `new_senses`. Their children get `new_parent_id`."""
    if duplicate_ids := [sense.id for sense in new_senses if word.find_sense(sense.id)]:
        raise EditError(f"The word already has a sense {duplicate_ids[0]}.")
    senses: list[Sense] = []
    for sense in word.senses:
        if sense.id in old_ids:
            senses += new_senses
            new_senses = []
        else:
            senses.append(
                replace(sense, parent=new_parent_id) if sense.parent in old_ids else sense
            )
    return _propagate_features(word, senses)


def _propagate_features(word: Word, senses: Iterable[Sense]) -> Word:
    """Return `word` with `senses`, after propagating feature changes from parents to children.

    Each judgement takes the text, order and id of its source feature, and is deleted if that
    feature no longer exists.
    """
    word = replace(word, senses=tuple(senses))
    updated_senses: dict[str, Sense] = {}
    # Sense id -> feature id before the edit -> the live feature after the edit.
    live_features_by_sense: dict[str | None, dict[str, Feature]] = {}
    for _, sense in word.walk():
        parent_features = (
            live_features_by_sense.get(sense.parent, {}) if sense.label is Label.METAPHOR else {}
        )
        judgements_by_source = {judgement.source_id: judgement for judgement in sense.judgements}
        pairs = [
            (
                judgements_by_source[previous_id].id,
                _update_judgement(judgements_by_source[previous_id], source_feature, sense.id),
            )
            for previous_id, source_feature in parent_features.items()
            if previous_id in judgements_by_source
        ]
        pairs += [
            (feature.id, replace(feature, id=f"{word.form}:{sense.id}_{index}"))
            for index, feature in enumerate(sense.own_features)
        ]
        live_features_by_sense[sense.id] = {
            previous_id: updated_feature
            for previous_id, updated_feature in pairs
            if updated_feature.verdict is not Verdict.LOST
        }
        updated_senses[sense.id] = replace(
            sense,
            features=tuple(feature for _, feature in pairs),
            label_probability=UNSET,
            edge_probability=UNSET,
        )
    return replace(word, senses=tuple(updated_senses[sense.id] for sense in word.senses))


def _update_judgement(judgement: Feature, source_feature: Feature, sense_id: str) -> Feature:
    text = {Verdict.KEPT: source_feature.text, Verdict.LOST: None}.get(
        judgement.verdict, judgement.text
    )
    return Feature(
        f"{source_feature.id}:{sense_id}",
        text,
        judgement.verdict,
        source_feature.id,
        source_feature.text,
    )
