"""Queue progress, annotation speed and screening scores."""

import statistics
from collections.abc import Iterable
from typing import NamedTuple

from chainkit.chains.source import Source
from chainkit.evaluation.scores import Score, compute_best_score, sum_scores
from chainkit.project import queues, submissions
from chainkit.project.database import Project
from chainkit.project.names import ADJUDICATED
from chainkit.project.queues import Assignment
from chainkit.project.submissions import REPEAT, SCREENING, Submission


class QueueProgress(NamedTuple):
    """An annotator's task counts by status."""

    completed: int
    pending: int
    deferred: int
    """Repeats that are not due yet. Repeats with no delay are pending from the start."""


class AnnotationSpeed(NamedTuple):
    """An annotator's statistics. The field names are keys in the JSON output."""

    annotator: str
    submitted: int
    """The number of submitted words, including repeats and words outside any queue."""
    to_do: int
    median_seconds: float | None
    hours: float
    last_submitted: int | None
    saw_another_reading: int
    took_a_suggestion: int
    notes: int


class ScreeningResult(NamedTuple):
    """An annotator's score against the reference of a screening."""

    word_count: int
    unblinded_count: int
    """The number of answers submitted after viewing another reading of the word."""
    score: Score


def compute_queue_progress(
    project: Project, assignments: Iterable[Assignment], annotator: str
) -> QueueProgress:
    """Count the completed, pending and deferred tasks of `annotator` in `assignments`."""
    times = queues.load_submission_times(project, annotator)
    now = submissions.get_timestamp()
    tasks = {task: assignment for assignment in assignments for task in assignment.tasks}
    completed = deferred = 0
    for task, assignment in tasks.items():
        if task in times:
            completed += 1
        elif task.round == REPEAT and assignment.delay:
            due_time = queues.compute_due_time(assignment, task.form, times)
            deferred += due_time is None or due_time > now
    return QueueProgress(completed, len(tasks) - completed - deferred, deferred)


def compute_annotation_speeds(project: Project) -> list[AnnotationSpeed]:
    """Return the statistics of each annotator in `project`, sorted by name."""
    submissions_by_annotator: dict[str, list[Submission]] = {
        assignment.annotator: []
        for assignment in queues.list_assignments(project)
        if assignment.words
    }
    for submission in submissions.load_latest(project, round=None):
        if submission.source != ADJUDICATED:
            submissions_by_annotator.setdefault(submission.source, []).append(submission)
    return [
        _compute_speed(project, name, submissions_by_annotator[name])
        for name in sorted(submissions_by_annotator, key=str.casefold)
    ]


def score_screening(project: Project, assignment: Assignment, reference: Source) -> ScreeningResult:
    """Score the answers submitted so far for `assignment` against `reference`.

    A revision made after viewing another reading is ignored, and the earlier answer is scored.
    """
    answers: dict[str, Submission] = {}
    for answer in submissions.load_history(project, assignment.annotator, round=SCREENING):
        if answer.word.form in assignment.words and not (
            answer.viewed_sources and answer.word.form in answers
        ):
            answers[answer.word.form] = answer
    scores = [
        compute_best_score(gold, answer.readings)
        for form, answer in answers.items()
        if (gold := reference.readings(form))
    ]
    return ScreeningResult(
        len(scores), sum(bool(s.viewed_sources) for s in answers.values()), sum_scores(scores)
    )


def _compute_speed(
    project: Project, annotator: str, current_submissions: list[Submission]
) -> AnnotationSpeed:
    seconds = [s.word.seconds for s in current_submissions if s.word.seconds is not None]
    return AnnotationSpeed(
        annotator,
        submitted=len(current_submissions),
        to_do=compute_queue_progress(
            project, queues.list_assignments(project, annotator), annotator
        ).pending,
        median_seconds=statistics.median(seconds) if seconds else None,
        hours=sum(seconds) / 3600,
        last_submitted=max(
            (s.created_at for s in current_submissions if not s.imported), default=None
        ),
        saw_another_reading=sum(bool(s.viewed_sources) for s in current_submissions),
        took_a_suggestion=sum(s.suggestion is not None for s in current_submissions),
        notes=sum(bool(s.note) for s in current_submissions),
    )
