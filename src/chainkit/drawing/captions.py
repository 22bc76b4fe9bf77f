"""The text that every diagram format shows for a word and its senses."""

import re
from typing import NamedTuple

from chainkit.chains.model import MODEL_LABELLED, Label, Sense, Word
from chainkit.drawing.layout import LayoutNode
from chainkit.drawing.styled_text import Line, Span
from chainkit.text import format_count, sanitize_line

WORD_PATTERN = re.compile(r"""[^\s,;:.!?¿¡()\[\]"“”«»/、。]+""")
"""Matches one word in a sentence."""
_DEFINITION_PATTERN = re.compile(r'(\[[^\]]*\] (?=.))?(.*?)(,? e\.g\. ".*)?', re.DOTALL)


class SenseTag(NamedTuple):
    """A property of a sense, other than its label, that diagrams display."""

    name: str
    symbol: str
    """Displayed where `name` does not fit. Empty if the sense id already shows the property."""


def get_style_role(sense: Sense) -> str:
    """Return the style role of `sense`: its label, or "muted" if it has none."""
    return sense.label or "muted"


def render_definition(sense: Sense) -> Line:
    """Render the definition of `sense`, with separate styles for synonyms, gloss and examples."""
    synonyms, gloss, examples = _split_definition(sense)
    spans = Span(synonyms, "italic"), Span(gloss), Span(examples, "muted")
    return [span for span in spans if span.text]


def get_gloss(sense: Sense) -> str:
    """Return the definition of `sense` without its synonyms and examples."""
    return _split_definition(sense)[1]


def _split_definition(sense: Sense) -> tuple[str, ...]:
    match = _DEFINITION_PATTERN.fullmatch(sanitize_line(sense.definition))
    assert match
    return match.groups("")


def get_sense_tags(node: LayoutNode, conduits: frozenset[str]) -> list[SenseTag]:
    """Return the tags of the sense of `node`. `conduits` has the ids of the word's conduits."""
    sense = node.sense
    sense_tags = []
    if sense.virtual:
        sense_tags.append(SenseTag("virtual", ""))
    if sense.split:
        sense_tags.append(SenseTag("split", ""))
    if sense.id in conduits:
        sense_tags.append(SenseTag("conduit", "»"))
    if not sense.known:
        sense_tags.append(SenseTag("unknown", "?"))
    if node.parent is None and sense.parent is not None:
        sense_tags.append(SenseTag(f"extends {sanitize_line(sense.parent)}", "!"))
    elif node.parent is None and sense.label in (Label.METAPHOR, Label.METONYMY):
        sense_tags.append(SenseTag("no parent", "!"))
    if sense.parent and (edge_probability := format_probability(sense.edge_probability)):
        sense_tags.append(SenseTag(f"link {edge_probability}", edge_probability))
    return sense_tags


def format_probability(probability: object) -> str:
    """Format `probability` as a percentage. Return "" if it is unset."""
    return f"{probability:.0%}" if isinstance(probability, float | int) else ""


def format_label(sense: Sense, name: str) -> str:
    """Return the label's `name`, followed by the label probability of `sense` if it has one."""
    return f"{name} {format_probability(sense.label_probability)}".strip()


def summarize_word(word: Word) -> list[str]:
    """Return phrases that describe `word`, such as "7 senses", "4 homonyms", "model-labelled"."""
    phrases = [format_count(len(word.senses), "sense")]
    if len(word.prototypes) > 1:
        phrases.append(format_count(len(word.prototypes), "homonym"))
    if not word.known:
        phrases.append("unknown to its annotator")
    if word.model_labelled:
        phrases.append(MODEL_LABELLED)
    return phrases


def format_source(source: str | None) -> str:
    """Return the caption that names `source`. None means that no source has the word."""
    return f"source: {sanitize_line(source)}" if source else "not annotated"
