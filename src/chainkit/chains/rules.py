"""Validation of the ChainNet schema. Each rule has a code and a message for annotators."""

from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from chainkit.chains.label_names import PAPER_NAMES, LabelNames
from chainkit.chains.model import Feature, Label, Sense, Verdict, Word


class RuleCode(StrEnum):
    """The identifier of a rule. The members before `NO_DEFINITION` are structural."""

    NO_SENSES = "no-senses"
    REPEATED_SENSE = "repeated-sense"
    NO_LABEL = "no-label"
    NO_PARENT = "no-parent"
    MISSING_PARENT = "missing-parent"
    PROTOTYPE_WITH_PARENT = "prototype-with-parent"
    OWN_PARENT = "own-parent"
    CYCLE = "cycle"
    BAD_SPLIT = "bad-split"
    BAD_VIRTUAL = "bad-virtual"
    REPEATED_FEATURE = "repeated-feature"

    NO_DEFINITION = "no-definition"
    EMPTY_FEATURE = "empty-feature"
    UNJUDGED_FEATURE = "unjudged-feature"
    STRAY_JUDGEMENT = "stray-judgement"
    MISMATCHED_JUDGEMENT = "mismatched-judgement"
    UNCHANGED_MODIFICATION = "unchanged-modification"
    NO_SLIPPAGE = "no-slippage"


STRUCTURAL_CODES = frozenset(list(RuleCode)[: list(RuleCode).index(RuleCode.NO_DEFINITION)])
"""Violations after which the senses are not a valid forest. An import rejects them."""


class Finding(NamedTuple):
    """One rule violation, with its word form and sense id. The field names are JSON keys."""

    word: str
    sense: str | None
    code: RuleCode
    message: str

    @property
    def structural(self) -> bool:
        """Whether the code is in `STRUCTURAL_CODES`."""
        return self.code in STRUCTURAL_CODES

    def __str__(self) -> str:
        return f"{self.word}: {self.message} ({self.code})"


Violation = tuple[RuleCode, str]


def check(
    word: Word, terms: LabelNames = PAPER_NAMES, *, need_slippages: bool = False
) -> list[Finding]:
    """Validate `word`, and return one finding for each violation, in sense order.

    Args:
        word: The word to validate.
        terms: The label names to use in messages.
        need_slippages: Require slippages even if `word` has no features. Otherwise such a word is a
            valid plain parse.
    """
    if not word.senses:
        return [Finding(word.form, None, RuleCode.NO_SENSES, "The word has no senses.")]
    check_slippages = need_slippages or word.has_features
    findings = [
        Finding(word.form, sense.id, *violation)
        for sense, violation in _check_duplicate_senses(word)
    ]
    for sense in word.senses:
        violations = [
            *_check_attachment(word, sense, terms),
            *_check_split_and_virtual(word, sense, terms),
        ]
        if check_slippages:
            violations += _check_features(word, sense)
        findings += (Finding(word.form, sense.id, *violation) for violation in violations)
    if len(findings) < 2:
        return findings
    sense_ids = [sense.id for sense in word.senses]
    return sorted(dict.fromkeys(findings), key=lambda finding: sense_ids.index(finding.sense or ""))


def is_same_text(first: str | None, second: str | None) -> bool:
    """Return whether `first` and `second` are equal apart from whitespace. None equals ""."""
    return (first or "").split() == (second or "").split()


def has_slippage(sense: Sense) -> bool:
    """Return whether `sense` has a modified feature, or both a kept and a lost one."""
    verdicts = {feature.verdict for feature in sense.features}
    return Verdict.MODIFIED in verdicts or {Verdict.KEPT, Verdict.LOST} <= verdicts


def _is_blank(text: str | None) -> bool:
    return not (text or "").strip()


def _check_duplicate_senses(word: Word) -> Iterator[tuple[Sense, Violation]]:
    ids: set[str] = set()
    by_key: dict[str, Sense] = {}
    for sense in word.senses:
        first = by_key.setdefault(sense.key, sense) if sense.key else sense
        if sense.id in ids:
            yield sense, (RuleCode.REPEATED_SENSE, f"More than one sense has the id {sense.id}.")
        elif first is not sense and not (first.split or sense.split):
            message = f"Senses {first.id} and {sense.id} are both {sense.key}."
            yield first, (RuleCode.REPEATED_SENSE, message)
        ids.add(sense.id)


def _check_attachment(word: Word, sense: Sense, terms: LabelNames) -> Iterator[Violation]:
    subject = f"Sense {sense.id}"
    if sense.label is None:
        yield RuleCode.NO_LABEL, f"{subject} needs a label."
    elif sense.label is Label.PROTOTYPE:
        if sense.parent is not None:
            yield (
                RuleCode.PROTOTYPE_WITH_PARENT,
                f"{subject} is {terms.format_with_article(sense.label)}, "
                f"so it cannot extend sense {sense.parent}.",
            )
    elif sense.parent is None:
        yield (
            RuleCode.NO_PARENT,
            f"{subject} is {terms.format_with_article(sense.label)}: "
            "choose the sense that it extends.",
        )
    elif sense.parent == sense.id:
        yield RuleCode.OWN_PARENT, f"{subject} cannot extend itself."
    elif word.parent(sense) is None:
        yield (
            RuleCode.MISSING_PARENT,
            f"{subject} extends sense {sense.parent}, which does not exist.",
        )
    elif (chain := word.chain(sense))[0].parent == sense.id:
        cycle = [s for s in word.senses if s in chain]
        # A prototype in the cycle is already reported as PROTOTYPE_WITH_PARENT.
        if cycle[0] is sense and all(s.label is not Label.PROTOTYPE for s in cycle):
            yield (
                RuleCode.CYCLE,
                f"Senses {', '.join(s.id for s in cycle)} extend each other in a cycle. "
                f"Every chain starts at {terms.format_with_article(Label.PROTOTYPE)}.",
            )


def _check_split_and_virtual(word: Word, sense: Sense, terms: LabelNames) -> Iterator[Violation]:
    subject = f"Sense {sense.id}"
    if (sense.split or sense.virtual) and _is_blank(sense.definition):
        yield RuleCode.NO_DEFINITION, f"{subject} needs a definition."
    if sense.virtual and (sense.split or sense.key):
        yield (
            RuleCode.BAD_VIRTUAL,
            f"{subject} is virtual, so it can have no sense key and no halves.",
        )
    elif sense.split:
        half_a, half_b = (word.find_sense(sense.unsplit_id + half) for half in "AB")
        if sense not in (half_a, half_b):
            yield RuleCode.BAD_SPLIT, f"{subject} is half of a split, so its id must end in A or B."
        elif not (half_a and half_b and half_a.split and half_b.split):
            yield (
                RuleCode.BAD_SPLIT,
                f"{subject} is half of a split, but the other half is missing.",
            )
        elif sense is half_a:
            if half_a.key != half_b.key or word.find_sense(sense.unsplit_id):
                yield (
                    RuleCode.BAD_SPLIT,
                    f"{subject} and {half_b.id} must replace the same sense.",
                )
            elif sense.label is Label.METAPHOR:
                yield (
                    RuleCode.BAD_SPLIT,
                    f"{subject} is the literal half of a split: it must be "
                    f"{terms.format_with_article(Label.PROTOTYPE)} or "
                    f"{terms.format_with_article(Label.METONYMY)}.",
                )
        elif sense.label is not Label.METAPHOR or sense.parent != half_a.id:
            yield (
                RuleCode.BAD_SPLIT,
                f"{subject} is half of a split: it must be a metaphor of {half_a.id}.",
            )
        elif not _is_blank(sense.definition) and is_same_text(sense.definition, half_a.definition):
            yield (
                RuleCode.NO_DEFINITION,
                f"{subject} needs a definition that differs from {half_a.id}'s.",
            )


def _check_features(word: Word, sense: Sense) -> Iterator[Violation]:
    subject = f"Sense {sense.id}"
    for feature_id, occurrence_count in Counter(feature.id for feature in sense.features).items():
        if occurrence_count > 1:
            yield (
                RuleCode.REPEATED_FEATURE,
                f"{subject} has {occurrence_count} features with the id {feature_id}.",
            )
    for position, feature in enumerate(sense.features, start=1):
        if feature.verdict in (Verdict.NEW, Verdict.MODIFIED) and _is_blank(feature.text):
            yield RuleCode.EMPTY_FEATURE, f"Feature {position} of sense {sense.id} is empty."
    if sense.label is not Label.METAPHOR:
        if sense.judgements:
            yield (
                RuleCode.STRAY_JUDGEMENT,
                f"{subject} judges features, which only a metaphor does.",
            )
    elif (parent := word.parent(sense)) and parent is not sense:
        yield from _check_slippage(sense, parent)


def _check_slippage(sense: Sense, parent: Sense) -> Iterator[Violation]:
    subject = f"Sense {sense.id}"
    unjudged = {feature.id: feature for feature in parent.live_features}
    for judgement in {feature.id: feature for feature in sense.judgements}.values():
        if source_feature := unjudged.pop(judgement.source_id or "", None):
            yield from _check_judgement(subject, judgement, source_feature)
        else:
            yield (
                RuleCode.STRAY_JUDGEMENT,
                f"{subject} judges “{judgement.source_text or judgement.source_id}” twice, "
                f"or sense {parent.id} does not have that feature.",
            )
    for feature in unjudged.values():
        yield (
            RuleCode.UNJUDGED_FEATURE,
            f"{subject} must mark “{feature.text}” as kept, lost or modified.",
        )
    if not unjudged and not has_slippage(sense):
        yield (
            RuleCode.NO_SLIPPAGE,
            f"{subject} needs one modified feature, or one kept and one lost.",
        )


def _check_judgement(
    subject: str, judgement: Feature, source_feature: Feature
) -> Iterator[Violation]:
    unchanged = is_same_text(judgement.text, source_feature.text)
    prefix = f"{subject} marks “{source_feature.text}” as {judgement.verdict}"
    if judgement.verdict is Verdict.MODIFIED and unchanged and not _is_blank(judgement.text):
        yield RuleCode.UNCHANGED_MODIFICATION, f"{prefix}, but the text is unchanged."
    elif (judgement.verdict is Verdict.KEPT and not unchanged) or (
        judgement.verdict is Verdict.LOST and not _is_blank(judgement.text)
    ):
        yield RuleCode.MISMATCHED_JUDGEMENT, f"{prefix}, but its text is “{judgement.text or ''}”."
    elif judgement.source_text and not is_same_text(judgement.source_text, source_feature.text):
        yield (
            RuleCode.MISMATCHED_JUDGEMENT,
            f"{prefix}, but quotes it as “{judgement.source_text}”.",
        )
