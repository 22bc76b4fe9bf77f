"""Render a sense's slippage (kept, lost and modified features) and its own features."""

__lazy_modules__ = ["difflib"]

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from chainkit.chains.model import Feature, Label, Sense, Verdict, Word
from chainkit.drawing.styled_text import Line, Span, wrap_line
from chainkit.text import sanitize_line

VERDICT_SYMBOLS = {
    Verdict.KEPT: "=",
    Verdict.MODIFIED: "~",
    Verdict.LOST: "×",
    Verdict.NEW: "+",
    None: "?",
}
CHANGED_STYLE = "modified underline"
_MIN_WIDTH_FOR_VERDICT_NAMES = 30


class FeatureRow(NamedTuple):
    """A feature's verdict and its styled text."""

    verdict: Verdict | None
    """None for a feature of the parent that has no judgement yet."""
    line: Line


def build_feature_rows(word: Word, sense: Sense) -> list[FeatureRow]:
    """Return rows for the judgements of `sense`, then unjudged features, then its own features."""
    parent = word.parent(sense) if sense.label is Label.METAPHOR else None
    parent_texts = {feature.id: feature.text for feature in parent.live_features} if parent else {}
    judged_ids = {feature.source_id for feature in sense.judgements}
    return [
        *(
            build_feature_row(f, f.source_text or parent_texts.get(f.source_id or ""))
            for f in sense.judgements
        ),
        *(
            FeatureRow(None, [Span(sanitize_line(text or ""))])
            for feature_id, text in parent_texts.items()
            if feature_id not in judged_ids
        ),
        *(build_feature_row(feature, None) for feature in sense.own_features),
    ]


def render_slippage(word: Word, sense: Sense, width: int) -> list[Line]:
    """Render the feature rows of `sense`, wrapped to `width` with a hanging indent."""
    lines = []
    for verdict, feature_line in build_feature_rows(word, sense):
        name = f"{verdict or 'unjudged':<8}  " if width >= _MIN_WIDTH_FOR_VERDICT_NAMES else ""
        prefix = Span(f"{VERDICT_SYMBOLS[verdict]} {name}", verdict or "muted")
        for row in wrap_line(feature_line, max(2, width - len(prefix.text))):
            lines.append([prefix, *row])
            prefix = Span(" " * len(prefix.text))
    return lines


def build_feature_row(feature: Feature, source_text: str | None) -> FeatureRow:
    """Return the row of `feature`. `source_text` is the text of the feature that it judges."""
    before, after = sanitize_line(source_text or ""), sanitize_line(feature.text or "")
    if feature.verdict is Verdict.MODIFIED:
        return FeatureRow(feature.verdict, _render_word_diff(before, after))
    if feature.verdict is Verdict.LOST:
        return FeatureRow(feature.verdict, [Span(before, "strike")])
    return FeatureRow(feature.verdict, [Span(after)])


def _render_word_diff(before: str, after: str) -> Line:
    """Render `before → after` in full, with the differing words in `CHANGED_STYLE`."""
    old_words, new_words = re.findall(r"[^ ]+ ?", before), re.findall(r"[^ ]+ ?", after)
    matcher = SequenceMatcher(None, [w.strip() for w in old_words], [w.strip() for w in new_words])
    old_line: Line = []
    new_line: Line = []
    for opcode, *bounds in matcher.get_opcodes():
        for line, words in (
            (old_line, old_words[bounds[0] : bounds[1]]),
            (new_line, new_words[bounds[2] : bounds[3]]),
        ):
            text = "".join(words)
            line.append(Span(text.rstrip(" "), "" if opcode == "equal" else CHANGED_STYLE))
            line.append(Span(" " if text.endswith(" ") else ""))
    return [span for span in (*old_line, Span(" → ", "muted"), *new_line) if span.text]
