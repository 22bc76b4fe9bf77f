"""Reduction of a word to the plain parse that scores and the simple file formats use."""

from msgspec.structs import replace

from chainkit.chains.model import Label, Word


def strip(word: Word) -> Word:
    """Return `word` without features, virtual senses or splits.

    The children of a virtual sense are attached to their nearest non-virtual ancestor, or become
    prototypes if there is none. Split halves are merged into the literal half.
    """
    if not any(sense.features or sense.virtual or sense.split for sense in word.senses):
        return word
    senses = []
    for sense in word.senses:
        if sense.virtual or sense.is_metaphor_half:
            continue
        ancestors = [ancestor for ancestor in word.chain(sense)[:-1] if not ancestor.virtual]
        senses.append(
            replace(
                sense,
                id=sense.unsplit_id,
                label=Label.PROTOTYPE if sense.parent and not ancestors else sense.label,
                parent=ancestors[-1].unsplit_id if ancestors else None,
                split=False,
                features=(),
            )
        )
    return replace(word, senses=tuple(senses))
