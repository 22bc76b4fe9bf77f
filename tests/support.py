"""Paths and word factories that tests share."""

from pathlib import Path

from hypothesis import strategies as st

from chainkit.chains.model import Label, Sense, Word

REPOSITORY_ROOT = Path(__file__).parent.parent
SAMPLES_DIRECTORY = REPOSITORY_ROOT / "tests" / "samples"
SHARED_DIRECTORY = REPOSITORY_ROOT.parent / "shared"
MIRROR_DIRECTORY = SHARED_DIRECTORY / "mirror"
RELEASE_PATH = MIRROR_DIRECTORY / "chainnet" / "data" / "chainnet.json"

_LABELS = {"p": Label.PROTOTYPE, "m": Label.METAPHOR, "a": Label.METONYMY, "-": None}


def make_word(shape, form="word", **fields):
    """Build a word from `shape`, which has a label code and an optional parent id for each sense.

    "p m1 a1 -" is a prototype, its metaphor, its metonym (association) and an unlabelled sense.
    `fields` are passed to `Word`.
    """
    senses = tuple(
        Sense(
            id=str(number),
            form=form,
            definition=f"sense {number} of {form}",
            key=f"{form}%{number}",
            label=_LABELS[code[0]],
            parent=code[1:] or None,
        )
        for number, code in enumerate(shape.split(), start=1)
    )
    return Word(form=form, senses=senses, **fields)


@st.composite
def generate_forests(draw, min_senses=1, max_senses=8, form="word"):
    """Generate a valid plain parse of `form` with `min_senses` to `max_senses` senses."""
    order = draw(st.permutations(range(1, draw(st.integers(min_senses, max_senses)) + 1)))
    codes = {}
    for index, number in enumerate(order):
        parent = draw(st.sampled_from([None, *order[:index]]))
        codes[number] = "p" if parent is None else f"{draw(st.sampled_from('ma'))}{parent}"
    return make_word(" ".join(codes[number] for number in sorted(codes)), form)
