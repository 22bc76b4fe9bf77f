"""Example sentences in which to rank candidates, from WordNet and from a dataset's usages."""

from collections.abc import Sequence
from typing import NamedTuple

from chainkit.chains.pos import NOUN
from chainkit.drawing.styled_text import Span, render_rich_text
from chainkit.lexicon.lexicon import Lexicon
from chainkit.lexicon.morphology import generate_s_forms
from chainkit.tasks.sworme.datasets.dataset import Dataset, UsageRecord
from chainkit.text import normalize_form
from chainkit.tui.sworme.lists import render_concordance_line
from chainkit.tui.sworme.target_selection import (
    TargetRange,
    find_nearest_occurrence,
    find_word_ranges,
    replace_whitespace,
)
from chainkit.tui.widgets.dialogs import Choice, PickerDialog
from chainkit.workspace import Workspace

USAGES_PER_META_SENSE = 15
_MIN_TARGET_LENGTH = 4
_MAX_SEARCHED_WORDS = 30
_EXAMPLE_WIDTH = 60


class ExampleSentence(NamedTuple):
    """A sentence with a target. If `pos` or `meta_sense` is None, the worker infers it."""

    text: str
    target: TargetRange
    pos: str | None = None
    meta_sense: str | None = None

    @property
    def phrase(self) -> str:
        return self.text[self.target.start : self.target.end]

    @classmethod
    def from_usage(cls, usage: UsageRecord) -> "ExampleSentence":
        """Create an example from the dataset usage `usage`."""
        return cls(usage.text, TargetRange(usage.start, usage.end), usage.pos, usage.meta_sense)


DEFAULT_EXAMPLE = ExampleSentence(
    "For dinner we had roast chicken with potatoes.", TargetRange(24, 31), NOUN, "fod"
)


def find_examples(
    workspace: Workspace, word: str, dataset: Dataset | None
) -> list[ExampleSentence]:
    """Return the examples of `word` in the lexicon of `workspace`, then those in `dataset`."""
    examples = []
    for sense in workspace.lexicon.get_sense_facts(word):
        for text in sense.examples:
            spans = (
                find_nearest_occurrence(text, form, 0)
                for form in [word, *sorted(generate_s_forms(word))]
            )
            if span := next(filter(None, spans), None):
                examples.append(
                    ExampleSentence(text, span, NOUN, workspace.meta_senses.get_key_code(sense.key))
                )
    if dataset:
        member_codes = [
            (m, code) for m in dataset.words if m.word == normalize_form(word) for code in m.pair
        ]
        for member, code in member_codes:
            examples += map(
                ExampleSentence.from_usage, dataset.read_usages(member, code, USAGES_PER_META_SENSE)
            )
    return examples


def relocate_target(
    previous: ExampleSentence, text: str, word: str | None, lexicon: Lexicon
) -> ExampleSentence:
    """Choose the target in `text`, an edit of the sentence of `previous`.

    In order of preference, it is the previous target's phrase, the current `word`, the last noun in
    `lexicon`, or the last word.
    """
    if span := find_nearest_occurrence(text, previous.phrase, previous.target.start):
        return ExampleSentence(text, span)
    words = find_word_ranges(text)[::-1][:_MAX_SEARCHED_WORDS]
    long_words = (
        word_span for word_span in words if word_span.end - word_span.start >= _MIN_TARGET_LENGTH
    )
    nouns = (
        word_span
        for word_span in long_words
        if lexicon.resolve_form(text[word_span.start : word_span.end])
    )
    target = (
        find_nearest_occurrence(text, word or "", 0)
        or next(nouns, None)
        or next(iter(words), TargetRange(0, 0))
    )
    return ExampleSentence(text, target)


def create_example_picker(word: str, examples: Sequence[ExampleSentence]) -> PickerDialog:
    """Create a picker for the `examples` of `word`. It returns the chosen index as a string."""
    choices = []
    for index, example in enumerate(examples):
        text, (start, end) = replace_whitespace(example.text), example.target
        line = [Span(text[:start]), Span(text[start:end], "bold"), Span(text[end:])]
        prefix = Span(f"{example.pos}. {example.meta_sense}  ", "muted")
        row = [prefix, *render_concordance_line(line, start, _EXAMPLE_WIDTH)]
        choices.append(Choice(str(index), render_rich_text([row])))
    return PickerDialog(f"Which example of {word}?", choices)
