"""Adjudication of a word to one or several equally valid readings (ChainNet paper, §6).

A decision is stored as a submission of the source `adjudicated`, so the raters' own readings and
all earlier decisions are preserved.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from chainkit.chains.model import MODEL_LABELLED, Word
from chainkit.chains.rules import check
from chainkit.chains.source import Metadata
from chainkit.errors import ChainkitError
from chainkit.evaluation.agreement.word_comparison import RaterReading, WordAgreement
from chainkit.evaluation.scores import SensesDifferError, get_attachments
from chainkit.project import submissions
from chainkit.project.database import WITHDRAWALS_FORMAT_VERSION, Project
from chainkit.project.names import ADJUDICATED
from chainkit.project.sources import merge_credits
from chainkit.project.submissions import FIRST_PASS, Submission

_MODEL_PREFIX = f"{MODEL_LABELLED} "
_EDITED_SUFFIX = ", edited"


class Decision(NamedTuple):
    """An adjudicated submission, and whether later submissions have made it stale."""

    submission: Submission
    revised_by: tuple[str, ...] = ()
    """Annotators who added or changed a reading after the decision, which reopens the word."""

    @property
    def is_current(self) -> bool:
        """Whether no annotator has added or changed a reading since the decision."""
        return not self.revised_by

    def has_reading(self, word: Word) -> bool:
        """Return whether a kept reading equals `word`, ignoring annotator and elapsed time."""
        return any(
            _compute_reading_digest(kept) == _compute_reading_digest(word)
            for kept in self.submission.readings
        )

    def get_readings_except(self, words: Iterable[Word]) -> list[Word]:
        """Return the kept readings not in `words`: adjudicator edits and superseded versions."""
        excluded_digests = set(map(_compute_reading_digest, words))
        return [
            kept
            for kept in self.submission.readings
            if _compute_reading_digest(kept) not in excluded_digests
        ]

    def __str__(self) -> str:
        adjudicator_text = (
            f" by {self.submission.adjudicator}" if self.submission.adjudicator else ""
        )
        note_text = f": {self.submission.note}" if self.submission.note else ""
        revision_text = (
            f" Revised since by {', '.join(self.revised_by)}." if self.revised_by else ""
        )
        return f"Decided{adjudicator_text}{note_text}.{revision_text}"


def list_annotators(project: Project) -> list[str]:
    """Return the sorted names of the annotators with a first-pass submission in `project`."""
    sql = "SELECT DISTINCT source FROM submission WHERE round = ? AND source != ? ORDER BY source"
    return [name for (name,) in project.fetch_rows(sql, (FIRST_PASS, ADJUDICATED))]


def count_submissions(project: Project) -> int:
    """Count the annotators' submissions in `project`. The count never decreases."""
    rows = project.fetch_rows("SELECT count(*) FROM submission WHERE source != ?", [ADJUDICATED])
    return rows[0][0] if rows else 0


def is_adjudicated(word: Word) -> bool:
    """Return whether the annotator field of `word` marks it as an adjudicated reading."""
    return (word.annotator or "").removeprefix(_MODEL_PREFIX).partition(":")[0] == ADJUDICATED


def create_edited_reading(original: RaterReading, word: Word) -> RaterReading:
    """Return `word` as an adjudicator's edit of `original`, keeping the original author's name."""
    if _compute_reading_digest(word) == _compute_reading_digest(original.word):
        return original
    annotator = (
        _format_adjudicated_annotator(original).removesuffix(_EDITED_SUFFIX) + _EDITED_SUFFIX
    )
    return RaterReading(original.rater, replace(word, annotator=annotator))


def record_decision(
    project: Project, case: WordAgreement, kept_readings: Sequence[RaterReading], adjudicator: str
) -> Decision:
    """Store a decision on the word of `case`, superseding any earlier decision.

    Args:
        project: The project to write to.
        case: The word, and the readings that were displayed to the adjudicator.
        kept_readings: The readings to keep as equally valid. Duplicates are dropped.
        adjudicator: The name of the person who decided.

    Raises:
        ChainkitError: If a reading has a structural error, or the readings' senses differ.
    """
    readings: dict[str, Word] = {}
    for rater, word in kept_readings:
        if violations := [finding for finding in check(word) if finding.structural]:
            raise ChainkitError(
                f"Cannot keep {rater}'s reading", f"{violations[0]}. Edit it first."
            )
        if (
            mismatched_keys := get_attachments(word).keys()
            ^ get_attachments(kept_readings[0].word).keys()
        ):
            raise SensesDifferError(case.form, mismatched_keys)
        annotator = _format_adjudicated_annotator(RaterReading(rater, word))
        adopted = replace(word, form=case.form, annotator=annotator, seconds=None)
        readings.setdefault(_compute_reading_digest(word), adopted)
    rater_names = " and ".join(dict.fromkeys(map(_describe_reading, kept_readings)))
    displayed_readings = dict(case.readings)
    with project.begin_transaction():
        first_passes = _load_first_passes(project, case.form)
        # An annotator may have revised the word while the older version was on the screen.
        considered_digests = (
            _compute_version_digest(s.source, displayed_readings.get(s.source, s.readings[-1]))
            for s in first_passes
        )
        submission = submissions.create_next_version(
            project,
            ADJUDICATED,
            tuple(readings.values()),
            note=f"kept {rater_names}",
            adjudicator=adjudicator,
            considered_digests=tuple(sorted(considered_digests)),
        )
        submissions.append_submissions(
            project, [submission], _collect_credits(project, case, kept_readings)
        )
    return _build_decision(submission, first_passes)


def find_acceptable_cases(
    cases: Iterable[WordAgreement],
    decisions: Mapping[str, Decision],
    include_single_rater: bool = False,
) -> list[tuple[WordAgreement, Sequence[RaterReading]]]:
    """Return the open `cases` whose raters agree on the chains, each with the reading to keep.

    `decisions` maps word forms to existing decisions. With `include_single_rater`, words that only
    one rater annotated are also returned.
    """
    acceptable_cases: list[tuple[WordAgreement, Sequence[RaterReading]]] = []
    for case in cases:
        previous_decision = decisions.get(case.form)
        if previous_decision is None and case.is_agreed:
            acceptable_cases.append((case, [max(case.compared, key=_get_reading_priority)]))
        elif previous_decision is None and include_single_rater and case.has_one_rater:
            if not any(f.structural for _, word in case.readings for f in check(word)):
                acceptable_cases.append((case, case.readings))
        elif previous_decision and not previous_decision.is_current and case.is_agreed:
            # A new rater who agrees leaves the decision valid. Other changes need manual review.
            matching_readings = [
                reading for reading in case.compared if previous_decision.has_reading(reading.word)
            ]
            if matching_readings and len(previous_decision.submission.readings) == 1:
                acceptable_cases.append((case, matching_readings[:1]))
    return acceptable_cases


def accept_cases(
    project: Project,
    selections: Sequence[tuple[WordAgreement, Sequence[RaterReading]]],
    adjudicator: str,
) -> dict[str, Decision]:
    """Record a decision by `adjudicator` for each of `selections`, in one transaction."""
    if not selections:
        return {}
    with project.begin_transaction():
        return {
            case.form: record_decision(project, case, kept_readings, adjudicator)
            for case, kept_readings in selections
        }


def withdraw_decision(project: Project, form: str, adjudicator: str) -> Submission:
    """Reopen the word `form`, and return the withdrawn decision, which stays in its history."""
    with project.begin_transaction():
        candidates = submissions.load_latest(project, ADJUDICATED, form)
        if not candidates:
            cause = "The word has no decision. `chainkit adjudicate list` shows the open words."
            raise ChainkitError(f"Cannot withdraw the decision on “{form}”", cause)
        decision = min(candidates, key=lambda candidate: candidate.word.form != form)
        project.require_format(WITHDRAWALS_FORMAT_VERSION)
        note = f"withdrawn by {adjudicator}"
        submissions.submit_readings(
            project,
            ADJUDICATED,
            decision.readings,
            withdrawn=True,
            note=note,
            adjudicator=adjudicator,
        )
    return decision


def load_decisions(project: Project) -> dict[str, Decision]:
    """Return the latest decision on each adjudicated word in `project`, by word form."""
    adjudicated = submissions.load_latest(project, ADJUDICATED)
    first_passes: dict[str, list[Submission]] = {}
    for submission in _load_first_passes(project) if adjudicated else ():
        first_passes.setdefault(submission.word.form, []).append(submission)
    return {s.word.form: _build_decision(s, first_passes.get(s.word.form, [])) for s in adjudicated}


def _format_adjudicated_annotator(reading: RaterReading) -> str:
    """Return e.g. `adjudicated: ana`, which is unambiguous as annotator names have no colon."""
    rater, word = reading
    if ":" in (word.annotator or "") and is_adjudicated(word):
        return word.annotator or ""
    prefix = _MODEL_PREFIX if word.model_labelled else ""
    author = (word.annotator or "").removeprefix(MODEL_LABELLED).strip(" :") or rater
    return f"{prefix}{ADJUDICATED}: {author}"


def _describe_reading(reading: RaterReading) -> str:
    is_edit = reading.rater != ADJUDICATED and (reading.word.annotator or "").endswith(
        _EDITED_SUFFIX
    )
    return f"an edit of {reading.rater}" if is_edit else reading.rater


def _collect_credits(
    project: Project, case: WordAgreement, kept_readings: Sequence[RaterReading]
) -> Metadata | None:
    """Merge the credits of the files and datasets that `kept_readings` came from."""
    credits: list[Metadata | None] = []
    for rater, word in kept_readings:
        external_credit = case.credits.get(rater)
        credits += (
            [external_credit]
            if external_credit
            else submissions.load_credits(project, rater, form=word.form)
        )
    return merge_credits(ADJUDICATED, credits) if any(credits) else None


def _get_reading_priority(reading: RaterReading) -> tuple[bool, bool, bool]:
    """Return a key for choosing one agreeing reading. Free-text features cannot be merged."""
    return not reading.word.model_labelled, reading.word.has_features, reading.word.known


def _build_decision(adjudicated: Submission, first_passes: Iterable[Submission]) -> Decision:
    def is_new_version(submission: Submission) -> bool:
        if adjudicated.adjudicator:
            return (
                _compute_version_digest(submission.source, submission.readings[-1])
                not in adjudicated.considered_digests
            )
        # An imported decision does not record which readings it was based on.
        return submission.created_at > adjudicated.created_at and not submission.imported

    return Decision(adjudicated, tuple(s.source for s in first_passes if is_new_version(s)))


def _load_first_passes(project: Project, form: str | None = None) -> list[Submission]:
    current = submissions.load_latest(project, form=form)
    return [s for s in current if s.source != ADJUDICATED and form in (None, s.word.form)]


def _compute_version_digest(annotator: str, word: Word) -> str:
    return submissions.compute_digest((annotator, _compute_reading_digest(word)))


def _compute_reading_digest(word: Word) -> str:
    """Hash the annotation in `word`, excluding its annotator and elapsed time."""
    return submissions.compute_digest((word.known, word.senses))
