"""Per-annotator assignments, and the ordered worklist that is built from them."""

import random
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from chainkit.project import submissions
from chainkit.project.database import Project
from chainkit.project.submissions import FIRST_PASS, REPEAT
from chainkit.project.worklist import Task, Worklist
from chainkit.text import normalize_form

QUEUE_LENGTH = 10
MICROSECONDS_PER_DAY = 86_400_000_000
"""A project stores all times and durations in microseconds."""


class Assignment(msgspec.Struct, frozen=True, kw_only=True):
    """One annotator's part of a batch. It omits the overlap, so it is safe to put in a hand-out."""

    batch: str
    annotator: str
    created_at: int = msgspec.field(name="made_at")
    updated_at: int = msgspec.field(name="revised_at")
    words: tuple[str, ...]
    round: int = FIRST_PASS
    repeats: tuple[str, ...] = ()
    """The `words` that are presented again, `delay` microseconds after their first pass."""
    delay: int = 0
    blind: bool = False
    """Whether other readings are hidden from the annotator until all tasks are finished."""

    @property
    def tasks(self) -> list[Task]:
        """One task per word, followed by the repeats."""
        initial_tasks = [Task(form, self.round) for form in self.words]
        return initial_tasks + [Task(form, REPEAT) for form in self.repeats]


SubmissionTimes = Mapping[Task, Sequence[int]]
"""The submission timestamps of each finished task, oldest first."""


class _DueRepeat(NamedTuple):
    due_time: int
    form: str


def list_assignments(
    project: Project, annotator: str | None = None, batch: str | None = None
) -> list[Assignment]:
    """Return the assignments, oldest batch first, optionally filtered by `annotator` and
    `batch`."""
    assignments = project.fetch_records(
        Assignment,
        "SELECT record FROM assignment"
        " WHERE annotator = coalesce(?, annotator) AND batch = coalesce(?, batch)",
        (annotator, batch),
    )
    return sorted(
        assignments,
        key=lambda assignment: (assignment.created_at, assignment.batch, assignment.annotator),
    )


def save_assignments(project: Project, assignments: Iterable[Assignment]) -> None:
    """Store `assignments`, keeping the later revision so an old hand-out cannot undo a new one."""
    with project.begin_transaction() as db:
        for assignment in assignments:
            versions = [
                assignment,
                *list_assignments(project, assignment.annotator, assignment.batch),
            ]
            latest = max(versions, key=lambda v: (v.updated_at, submissions.compute_digest(v)))
            row = latest.batch, latest.annotator, msgspec.json.encode(latest)
            db.execute("INSERT OR REPLACE INTO assignment VALUES (?, ?, ?)", row)


def is_annotator_copy(project: Project) -> bool:
    """Return whether `project` came from a hand-out: it has assignments but no batches."""
    batch_rows = project.fetch_rows("SELECT 1 FROM batch")
    return not batch_rows and any(assignment.words for assignment in list_assignments(project))


def load_submission_times(project: Project, annotator: str) -> SubmissionTimes:
    """Return the submission timestamps of each task that `annotator` has finished."""
    times: dict[Task, list[int]] = {}
    sql = "SELECT form, round, made_at FROM submission WHERE source = ? ORDER BY made_at"
    for form, round, created_at in project.fetch_rows(sql, [annotator]):
        times.setdefault(Task(form, round), []).append(created_at)
    return times


def compute_due_time(assignment: Assignment, form: str, times: SubmissionTimes) -> int | None:
    """Return when the repeat of `form` is due, or None if its first pass is not in `times`.

    The delay of `assignment` counts from the latest first-pass submission.
    """
    first_pass_times = times.get(Task(form), ())
    if repeat_times := times.get(Task(form, REPEAT)):
        earlier_times = [timestamp for timestamp in first_pass_times if timestamp < repeat_times[0]]
        return (
            min(repeat_times[0], earlier_times[-1] + assignment.delay)
            if earlier_times
            else repeat_times[0]
        )
    return first_pass_times[-1] + assignment.delay if first_pass_times else None


def build_worklist(project: Project, annotator: str, now: int | None = None) -> Worklist:
    """Return the tasks of `annotator` in order, in queues of `QUEUE_LENGTH`.

    A delayed repeat is included once it is due at `now`, which defaults to the current time. A
    repeat with no delay is included from the start, and stays last until its first pass is
    submitted: adding it only then would lengthen the queue and reveal which word is repeated.
    """
    assignments = list_assignments(project, annotator)
    if not assignments:
        return Worklist()
    now = submissions.get_timestamp() if now is None else now
    times = load_submission_times(project, annotator)
    tasks = list(
        dict.fromkeys(
            Task(form, assignment.round) for assignment in assignments for form in assignment.words
        )
    )
    due_times = {
        form: timestamp
        for assignment in assignments
        for form in assignment.repeats
        if (timestamp := compute_due_time(assignment, form, times)) is not None
        and (timestamp <= now or Task(form, REPEAT) in times)
    }
    _insert_repeats(
        tasks, sorted(_DueRepeat(timestamp, form) for form, timestamp in due_times.items()), times
    )
    immediate = (
        form for assignment in assignments if not assignment.delay for form in assignment.repeats
    )
    tasks += (Task(form, REPEAT) for form in dict.fromkeys(immediate) if form not in due_times)
    return Worklist(
        tuple(
            task._replace(queue=f"queue {index // QUEUE_LENGTH + 1}")
            for index, task in enumerate(tasks)
        ),
        blind=any(
            assignment.blind and task not in times
            for assignment in assignments
            for task in assignment.tasks
        ),
    )


def find_blind_forms(project: Project, annotator: str) -> frozenset[str]:
    """Return the normalized words in the blind batches of `annotator`, until all are finished."""
    if not build_worklist(project, annotator).blind:
        return frozenset()
    assignments = list_assignments(project, annotator)
    return frozenset(
        normalize_form(form)
        for assignment in assignments
        if assignment.blind
        for form in assignment.words
    )


def _insert_repeats(
    tasks: list[Task], repeats: Sequence[_DueRepeat], times: SubmissionTimes
) -> None:
    """Insert each of `repeats` at random among the `tasks` that were pending at its due time.

    A finished queue therefore stays finished, and the position is the same on every call.
    """
    finished = sorted(((timestamps[0], task) for task, timestamps in times.items()), reverse=True)
    upcoming_tasks, passed_count = set(tasks), 0
    for due_time, form in repeats:
        while finished and finished[-1][0] <= due_time:
            _, task = finished.pop()
            while task in upcoming_tasks:
                upcoming_tasks.remove(tasks[passed_count])
                passed_count += 1
        # The word that is displayed when the repeat becomes due stays next.
        index = random.Random(f"{form} {due_time}").randint(
            min(passed_count + 1, len(tasks)), len(tasks)
        )
        tasks.insert(index, Task(form, REPEAT))
        upcoming_tasks.add(Task(form, REPEAT))
