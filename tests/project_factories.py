"""Annotation factories and strategies for the file, queue and merge tests."""

from contextlib import suppress

from hypothesis import strategies as st
from msgspec.structs import replace

from chainkit.chains import edits
from chainkit.chains.model import Label, Verdict
from chainkit.project import submissions
from chainkit.project.submissions import FIRST_PASS
from tests.support import generate_forests

SPECIAL_STRINGS = [
    "=1+2",
    "+",
    "-x",
    "@a",
    "'",
    "'=",
    "# ",
    "\t",
    "\n",
    "\r",
    '"',
    "\\",
    "\\n",
    ",",
    ";",
    " ",
]
# In a table, NUL is rejected as binary data, and a BOM marks the start of a concatenated file.
_CHARACTERS = st.characters(codec="utf-8", exclude_characters="\0\ufeff")
texts = st.lists(
    st.sampled_from(SPECIAL_STRINGS) | st.text(_CHARACTERS, max_size=3), max_size=4
).map("".join)
phrases = texts.map(lambda text: text.strip() or "x")


@st.composite
def generate_annotated_words(draw, form="word"):
    """Draw a valid forest, optionally with a split, a virtual sense, features and special text."""
    word = draw(generate_forests(min_senses=2, max_senses=5, form=form))
    if draw(st.booleans()):
        word = edits.add_virtual_sense(word, draw(phrases))
        word = edits.attach(word, "V1", Label.METONYMY, "1")
        with suppress(edits.EditError):
            word = edits.attach(word, "2", Label.METAPHOR, "V1")
    if draw(st.booleans()):
        word = edits.split_sense(
            word, word.prototypes[0].id, f"{draw(phrases)} a", f"{draw(phrases)} b"
        )
    for _, sense in word.walk():
        if sense.label is Label.METAPHOR and draw(st.booleans()):
            word = edits.add_feature(word, sense.parent, draw(phrases))
            feature = word.sense(sense.parent).features[-1]
            verdict = draw(st.sampled_from([Verdict.KEPT, Verdict.LOST, Verdict.MODIFIED]))
            word = edits.judge_feature(word, sense.id, feature.id, verdict, f"{feature.text} too")
    return word


def make_star_word(workspace, form, label=Label.METAPHOR, annotator=None):
    """Return the lexicon's word `form`, with all other senses attached to the first by `label`."""
    first, *rest = workspace.lexicon.get_word(form).senses
    senses = (
        replace(first, label=Label.PROTOTYPE),
        *(replace(sense, label=label, parent="1") for sense in rest),
    )
    return replace(workspace.lexicon.get_word(form), senses=senses, annotator=annotator)


def submit_annotation(workspace, annotator, form, label=Label.METAPHOR, round=FIRST_PASS, **fields):
    """Submit a star-shaped annotation of `form`. `fields` are `seconds` or Submission fields."""
    word = replace(
        make_star_word(workspace, form, label, annotator), seconds=fields.pop("seconds", None)
    )
    return submissions.submit_readings(workspace.project, annotator, (word,), round, **fields)
