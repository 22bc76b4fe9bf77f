"""Assigning batches of words to annotators, and reassigning or deleting them."""

import random
from collections.abc import Collection, Sequence
from itertools import count
from typing import Any

import msgspec
from msgspec.structs import replace

from chainkit.errors import ChainkitError, UsageError
from chainkit.project import queues, submissions
from chainkit.project.database import Project
from chainkit.project.queues import MICROSECONDS_PER_DAY, Assignment
from chainkit.project.submissions import FIRST_PASS, REPEAT, SCREENING
from chainkit.project.worklist import Task
from chainkit.text import sanitize_line


class Batch(msgspec.Struct, frozen=True, kw_only=True):
    """Batch metadata that stays in the lead's project and is never included in a hand-out."""

    name: str
    created_at: int = msgspec.field(name="made_at")
    seed: int
    overlap: tuple[str, ...] = ()
    """The words that were assigned to every annotator."""
    reference: str | None = None
    """The source that a screening is scored against."""


def list_batches(project: Project) -> list[Batch]:
    """Return the batches of `project`, oldest first."""
    batches = project.fetch_records(Batch, "SELECT record FROM batch")
    return sorted(batches, key=lambda batch: batch.created_at)


def find_batch(project: Project, name: str) -> Batch:
    """Return the batch called `name`, ignoring case. Raise UsageError if there is none."""
    batches_by_name = {batch.name.casefold(): batch for batch in list_batches(project)}
    if (batch := batches_by_name.get(name.casefold())) is None:
        names = ", ".join(batch.name for batch in batches_by_name.values()) or "none yet"
        raise UsageError(f"No batch is called “{name}”", f"Existing batches: {names}.")
    return batch


def get_assigned_words(project: Project) -> set[str]:
    """Return the words that any annotator has submitted or been assigned in the first pass."""
    assignments = [
        assignment
        for assignment in queues.list_assignments(project)
        if assignment.round == FIRST_PASS
    ]
    return {
        *submissions.list_forms(project),
        *(form for assignment in assignments for form in assignment.words),
    }


def get_annotator_words(project: Project, annotator: str) -> set[str]:
    """Return the words that `annotator` has submitted or been assigned, in any round."""
    queued = (
        form
        for assignment in queues.list_assignments(project, annotator)
        for form in assignment.words
    )
    return {*queued, *(task.form for task in queues.load_submission_times(project, annotator))}


def assign_words(
    project: Project,
    words: Sequence[str],
    annotators: Sequence[str],
    *,
    name: str | None = None,
    overlap_fraction: float = 0,
    repeat_fraction: float = 0,
    delay_days: float = 0,
    seed: int = 0,
    keep_order: bool = False,
) -> Batch:
    """Create a batch that assigns some `words` to all `annotators` and the rest to one each.

    The overlap is sampled at random and the rest are assigned round-robin, so neither a word's
    position nor a list's length reveals the overlap. No annotator is assigned a word twice.

    Args:
        project: The project to write to.
        words: The word forms to assign.
        annotators: The annotators' names.
        name: The batch name. Defaults to the first unused `batch-N`.
        overlap_fraction: The fraction of `words` to assign to every annotator.
        repeat_fraction: The fraction of each annotator's words to present a second time.
        delay_days: The minimum time between a word's first pass and its repeat.
        seed: The seed for sampling and shuffling.
        keep_order: Keep the order of `words` instead of shuffling each annotator's list.
    """
    if overlap_fraction and len(annotators) < 2:
        raise UsageError(
            "No overlap is possible",
            f"--overlap requires at least 2 annotators, but --for names {len(annotators)}.",
        )
    rng = random.Random(f"deal {seed}")
    overlap_words = set(_sample_words(rng, words, overlap_fraction))
    word_lists: dict[str, list[str]] = {annotator: [] for annotator in annotators}
    existing_words = {
        annotator: get_annotator_words(project, annotator) for annotator in annotators
    }
    for form in words:
        eligible_annotators = [
            annotator for annotator in annotators if form not in existing_words[annotator]
        ]
        for annotator in (
            eligible_annotators
            if form in overlap_words
            else sorted(eligible_annotators, key=lambda a: len(word_lists[a]))[:1]
        ):
            word_lists[annotator].append(form)
    if unassigned_annotators := [
        annotator for annotator, word_list in word_lists.items() if not word_list
    ]:
        raise ChainkitError(
            "Too few words", f"No new word is left to assign to {', '.join(unassigned_annotators)}."
        )
    with project.begin_transaction():
        batch = _create_batch(project, name, "batch", seed, overlap=tuple(sorted(overlap_words)))
        for annotator, word_list in word_lists.items():
            if not keep_order:
                rng.shuffle(word_list)
            repeat_words = tuple(_sample_words(rng, word_list, repeat_fraction))
            fields = {
                "delay": round(delay_days * MICROSECONDS_PER_DAY),
                "blind": bool(overlap_words or repeat_fraction),
            }
            _create_assignment(project, batch, annotator, word_list, repeats=repeat_words, **fields)
    return batch


def create_screening(
    project: Project,
    words: Sequence[str],
    annotators: Sequence[str],
    reference: str,
    *,
    name: str | None = None,
    seed: int = 0,
) -> Batch:
    """Assign all `words` to all `annotators`, to be scored against the source `reference`.

    The answers are stored in the screening round, separately from the project's data. `name`
    defaults to the first unused `screening-N`, and `seed` is only recorded.
    """
    with project.begin_transaction():
        batch = _create_batch(project, name, "screening", seed, reference=reference)
        for annotator in annotators:
            _create_assignment(project, batch, annotator, words, round=SCREENING, blind=True)
    return batch


def reassign_words(
    project: Project, batch: Batch, from_annotator: str, to_annotator: str
) -> tuple[list[str], list[str]]:
    """Move the unfinished words of `from_annotator` in `batch`, with repeats, to `to_annotator`.

    Returns the moved words, and the words that were only removed because `to_annotator` has already
    submitted or been assigned them.
    """
    if batch.reference is not None:
        raise UsageError(
            "A screening cannot be reassigned", "Create a new one with `queue screen`."
        )
    if from_annotator == to_annotator:
        raise UsageError("Nothing to move", "--from and --to name the same annotator.")
    with project.begin_transaction():
        [source_assignment] = _require_assignments(project, batch, from_annotator)
        submission_times = queues.load_submission_times(project, from_annotator)
        target_words = get_annotator_words(project, to_annotator)
        unfinished = [
            form for form in source_assignment.words if Task(form) not in submission_times
        ]
        moved = [form for form in unfinished if form not in target_words]
        empty_assignment = replace(source_assignment, annotator=to_annotator, words=(), repeats=())
        [target_assignment] = queues.list_assignments(project, to_annotator, batch.name) or [
            empty_assignment
        ]
        repeats = sorted(set(source_assignment.repeats) & set(moved))
        _update_assignment(
            project,
            target_assignment,
            words=(*target_assignment.words, *moved),
            repeats=(*target_assignment.repeats, *repeats),
        )
        _remove_tasks(
            project,
            source_assignment,
            {Task(f, round) for f in unfinished for round in (FIRST_PASS, REPEAT)},
        )
    return moved, [form for form in unfinished if form in target_words]


def delete_batch(project: Project, batch: Batch, annotator: str | None = None) -> int:
    """Remove the unfinished tasks of `batch`, or only those of `annotator`, and return the count.

    Submitted work is kept.
    """
    withdrawn_count = 0
    with project.begin_transaction() as db:
        for assignment in _require_assignments(project, batch, annotator):
            unfinished = (
                set(assignment.tasks)
                - queues.load_submission_times(project, assignment.annotator).keys()
            )
            withdrawn_count += len(unfinished)
            # Keep the empty assignment, so the next hand-out also removes the words from the copy.
            _remove_tasks(project, assignment, unfinished)
        if not any(
            assignment.words for assignment in queues.list_assignments(project, batch=batch.name)
        ):
            db.execute("DELETE FROM batch WHERE name = ?", [batch.name])
    return withdrawn_count


def _sample_words(rng: random.Random, words: Sequence[str], fraction: float) -> list[str]:
    """Sample `fraction` of `words`. A nonzero `fraction` yields at least one word."""
    return rng.sample(words, max(1, round(len(words) * fraction))) if fraction and words else []


def _create_batch(
    project: Project, name: str | None, name_prefix: str, seed: int, **fields: Any
) -> Batch:
    used_names = {batch.name.casefold() for batch in list_batches(project)}
    name = sanitize_line(name or "") or next(
        f"{name_prefix}-{n}" for n in count(1) if f"{name_prefix}-{n}" not in used_names
    )
    if name.casefold() in used_names:
        raise UsageError(f"Batch “{name}” already exists", "Use a different --name.")
    batch = Batch(name=name, created_at=submissions.get_timestamp(), seed=seed, **fields)
    with project.begin_transaction() as db:
        db.execute("INSERT INTO batch VALUES (?, ?)", (name, msgspec.json.encode(batch)))
    return batch


def _create_assignment(
    project: Project, batch: Batch, annotator: str, words: Sequence[str], **fields: Any
) -> None:
    fields |= {"created_at": batch.created_at, "updated_at": batch.created_at}
    assignment = Assignment(batch=batch.name, annotator=annotator, words=tuple(words), **fields)
    queues.save_assignments(project, [assignment])


def _require_assignments(project: Project, batch: Batch, annotator: str | None) -> list[Assignment]:
    assignments = [
        assignment
        for assignment in queues.list_assignments(project, annotator, batch.name)
        if assignment.words
    ]
    if not assignments:
        raise UsageError(f"{annotator} has no words in {batch.name}", "See `chainkit queue list`.")
    return assignments


def _remove_tasks(project: Project, assignment: Assignment, tasks: Collection[Task]) -> None:
    words = tuple(form for form in assignment.words if Task(form, assignment.round) not in tasks)
    repeats = tuple(form for form in assignment.repeats if Task(form, REPEAT) not in tasks)
    _update_assignment(project, assignment, words=words, repeats=repeats)


def _update_assignment(project: Project, assignment: Assignment, **changes: Any) -> None:
    updated_at = max(submissions.get_timestamp(), assignment.updated_at + 1)
    queues.save_assignments(project, [replace(assignment, updated_at=updated_at, **changes)])
