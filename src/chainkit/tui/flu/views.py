"""Rendering of an example and the runs' probabilities, as in Table 4 of the SWORME paper."""

import re
from collections.abc import Sequence

from rich.text import Text

from chainkit.drawing.styled_text import Line, Span, get_plain_text, slice_line, wrap_line
from chainkit.tasks.flu.examples import EntailmentExample, SentencePair, count_common_affixes
from chainkit.tasks.flu.predictions import EntailmentPrediction
from chainkit.text import sanitize_line
from chainkit.tui.flu.comparison import ComparedExample
from chainkit.tui.widgets.bars import render_bar
from chainkit.tui.widgets.lines_view import LinesView
from chainkit.tui.widgets.rows import fit_to_width

RUN_LETTERS = "AB"
_DIFFERENCE_STYLE = "bold underline"
_LABEL_WIDTH = 12
_SCORE_WIDTH = 8
_BAR_WIDTH = 20


def highlight_difference(sentence: str, reference: str) -> tuple[Line, int]:
    """Highlight the words of `sentence` between its common prefix and suffix with `reference`.

    Return the line and the character offset of the highlight, which is 0 if there is none.
    """
    text = sanitize_line(sentence)
    words, reference_words = (
        list(re.finditer(r"\w+", source_text)) for source_text in (text, reference)
    )
    prefix_length, suffix_length = count_common_affixes(
        *([w[0].casefold() for w in matches] for matches in (words, reference_words))
    )
    if not (changed := words[prefix_length : len(words) - suffix_length]) or len(changed) == len(
        words
    ):
        return [Span(text)], 0
    start, end = changed[0].start(), changed[-1].end()
    return [Span(text[:start]), Span(text[start:end], _DIFFERENCE_STYLE), Span(text[end:])], start


def render_header(run_count: int, has_distractors: bool, width: int) -> Line:
    """Render the list's header for `run_count` runs in `width` cells.

    `has_distractors` is true for a task whose examples have two candidate meanings.
    """
    score_headers = "".join(f"{letter:>{_SCORE_WIDTH - 2}}  " for letter in RUN_LETTERS[:run_count])
    premise_width, hypothesis_width = _get_text_widths(run_count, has_distractors, width)
    texts = fit_to_width([Span("premise")], premise_width)
    texts += fit_to_width(
        [Span("true meaning" if has_distractors else "hypothesis")], hypothesis_width
    )
    return [
        Span(get_plain_text(texts) + ("" if has_distractors else "true ") + score_headers, "muted")
    ]


def _get_text_widths(run_count: int, has_distractors: bool, width: int) -> tuple[int, int]:
    """Return the premise and hypothesis column widths.

    A simile is longer than its meaning, and has no column for the gold label.
    """
    available_width = width - _SCORE_WIDTH * run_count - (0 if has_distractors else len("true "))
    premise_width = available_width * 3 // 5 if has_distractors else available_width // 2
    return premise_width, available_width - premise_width


def render_example_row(item: ComparedExample, width: int) -> Line:
    """Render `item` as a list row of `width` cells.

    For an example with two meanings, show the true one and each run's probability for it.
    """
    example = item.example
    premise_width, hypothesis_width = _get_text_widths(
        len(item.predictions), example.alternative_hypothesis is not None, width
    )
    if example.alternative_hypothesis is None:
        premise = _render_excerpt(example.premise, example.hypothesis, premise_width)
        meaning = _render_excerpt(example.hypothesis, example.premise, hypothesis_width)
        gold_label = Span("yes  " if example.entailed else "no   ")
        probabilities = [prediction.probability for prediction in item.predictions]
    else:
        true_meaning, false_meaning = _get_meanings(example)
        premise = _render_suffix(sanitize_line(example.premise), premise_width)
        meaning = _render_excerpt(true_meaning, false_meaning, hypothesis_width)
        gold_label = Span("")
        probabilities = [
            _get_meaning_probabilities(prediction)[0] for prediction in item.predictions
        ]
    line = [*premise, *meaning, gold_label]
    for prediction, probability in zip(item.predictions, probabilities, strict=True):
        line += [Span(f"{probability:>{_SCORE_WIDTH - 2}.2f} "), _render_correctness(prediction)]
    return line


def _render_excerpt(sentence: str, reference: str, width: int) -> Line:
    """Truncate the start of `sentence` so that its difference from `reference` is visible."""
    line, difference_start = highlight_difference(sentence, reference)
    text = get_plain_text(line)
    start = min(difference_start - width // 4, len(text) - width + 2)
    if start > 1:
        line = [
            Span("…"),
            *slice_line(
                line, text.find(" ", start - 1, difference_start) + 1 or difference_start, len(text)
            ),
        ]
    if len(line) > 1 + (start > 1):
        line = [Span(span.text, "" if span.style else "muted") for span in line]
    return fit_to_width(line, width)


def _render_suffix(simile: str, width: int) -> Line:
    """Truncate the start of `simile`, because paired similes share a prefix."""
    start = len(simile) - width + 2
    suffix = f"…{simile[simile.find(' ', start - 1) + 1 or start :]}" if start > 1 else simile
    return fit_to_width([Span(suffix)], width)


def get_displayed_pair(example: EntailmentExample) -> SentencePair:
    """Return the pair that the row of `example` shows: its true meaning, if it has two."""
    return SentencePair(
        example.premise,
        _get_meanings(example)[0] if example.alternative_hypothesis else example.hypothesis,
    )


def _get_meanings(example: EntailmentExample) -> list[str]:
    """Return the two candidate meanings of `example`, the true one first."""
    return [example.hypothesis, example.alternative_hypothesis or ""][
        :: 1 if example.entailed else -1
    ]


def _get_meaning_probabilities(prediction: EntailmentPrediction) -> list[float]:
    probabilities = [prediction.probability, prediction.alternative_probability or 0.0]
    return probabilities[:: 1 if prediction.example.entailed else -1]


def _render_correctness(prediction: EntailmentPrediction) -> Span:
    return Span("✓", "kept bold") if prediction.correct else Span("✗", "lost bold")


def render_probability(letter: str, probability: float, width: int) -> Line:
    """Render a run's `letter`, then `probability` as a bar and a number, for `width` cells."""
    bar_width = max(4, min(_BAR_WIDTH, width - 10))
    return [
        Span(f"{letter} ", "bold"),
        *render_bar(probability, bar_width, "prototype", "·"),
        Span(f" {probability:.2f} "),
    ]


class ExamplePane(LinesView, can_focus=True):
    """Shows an example's full text and probabilities."""

    DEFAULT_CSS = """
    ExamplePane { padding-left: 1; }
    """

    item: ComparedExample | None = None
    _lines: list[Line]

    def show_example(self, item: ComparedExample | None) -> None:
        """Show `item`, or clear the pane if it is None."""
        self.item = item
        self.border_title = Text(sanitize_line(" · ".join(item.example.categories))) if item else ""
        self.scroll_home(animate=False)
        self.refresh_content()

    def prepare_lines(self, width: int) -> int:
        available_width = max(1, width - _LABEL_WIDTH)
        self._lines = [
            [Span(f"{'' if index else label:<{_LABEL_WIDTH}}", "muted"), *line]
            for label, text in (_render_fields(self.item, available_width) if self.item else ())
            for index, line in enumerate(wrap_line(text, available_width))
        ]
        return len(self._lines)

    def get_line(self, row: int) -> Line:
        return self._lines[row]


def _render_fields(item: ComparedExample, width: int) -> list[tuple[str, Line]]:
    example = item.example

    def render_probabilities(probabilities: Sequence[float], show_correctness: bool) -> Line:
        line: Line = []
        for letter, prediction, probability in zip(
            RUN_LETTERS, item.predictions, probabilities, strict=False
        ):
            mark = _render_correctness(prediction) if show_correctness else Span(" ")
            line += [*render_probability(letter, probability, width // 2 - 2), mark, Span("  ")]
        return line[:-1]

    if example.alternative_hypothesis is None:
        return [
            ("true label", [Span("entailment" if example.entailed else "non-entailment", "bold")]),
            ("entailed?", render_probabilities([p.probability for p in item.predictions], True)),
            ("premise", highlight_difference(example.premise, example.hypothesis)[0]),
            ("hypothesis", highlight_difference(example.hypothesis, example.premise)[0]),
        ]
    true_meaning, false_meaning = _get_meanings(example)
    true_probabilities, false_probabilities = zip(
        *map(_get_meaning_probabilities, item.predictions), strict=True
    )
    return [
        ("premise", [Span(sanitize_line(example.premise))]),
        ("true", highlight_difference(true_meaning, false_meaning)[0]),
        ("", render_probabilities(true_probabilities, True)),
        ("false", highlight_difference(false_meaning, true_meaning)[0]),
        ("", render_probabilities(false_probabilities, False)),
    ]
