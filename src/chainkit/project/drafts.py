"""Unsubmitted annotations. Each edit is saved before it is displayed; undo survives a restart."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import msgspec

from chainkit.chains.model import Word
from chainkit.chains.navigation import Cursor
from chainkit.project.database import Project
from chainkit.project.submissions import get_timestamp
from chainkit.project.worklist import Task


class DraftStep(msgspec.Struct, frozen=True, omit_defaults=True):
    """A snapshot of the draft after one edit."""

    word: Word
    description: str = msgspec.field(default="", name="what")
    """The name of the edit, displayed on undo and redo."""
    cursor: Cursor | None = msgspec.field(default=None, name="place")
    """The cursor position of the edit, which undo restores."""
    note: str = ""
    suggestion: str | None = None
    pending_text: str = msgspec.field(default="", name="typed")
    """Text typed at `cursor` that is not yet committed as a feature."""
    prompt: tuple[str, ...] = ()
    """The prompt that was open at `cursor`: its name, then the answers typed so far."""


@dataclass
class Draft:
    """An annotator's undo history for one task, first saved on its first edit.

    If another process has changed or submitted the stored draft in the meantime, this one is saved
    as a separate draft, so that neither overwrites the other.
    """

    project: Project
    annotator: str
    task: Task
    steps: list[DraftStep]
    position: int = 0
    """The index of the current step in `steps`."""
    seconds: float = 0.0
    id: int | None = None
    saved_at: int = 0
    """The time of the last save, in microseconds since the Unix epoch."""
    _autosaved_step: DraftStep | None = field(default=None, init=False, compare=False)
    """The step that is stored after `position` and is not in `steps`."""

    @property
    def step(self) -> DraftStep:
        """The current step."""
        return self.steps[self.position]

    @property
    def can_undo(self) -> bool:
        """Whether there is a step before the current one."""
        return self.position > 0

    @property
    def can_redo(self) -> bool:
        """Whether there is a step after the current one."""
        return self.position < len(self.steps) - 1

    def push_step(self, step: DraftStep) -> None:
        """Save `step` as the current step, and discard the redo history."""
        self._save_steps(
            [*self.steps[: self.position + 1], step], self.position + 1, self.position + 1
        )

    def autosave_step(self, step: DraftStep) -> None:
        """Store `step` as the current step on disk only, so that it adds no undo step in memory.

        The next write replaces it. Passing the current step removes it.
        """
        if step == (self._autosaved_step or self.step):
            return
        steps, position = self.steps, self.position
        if step == self.step:
            self._save_steps(steps, position, len(steps))
        else:
            self.push_step(step)
            self.steps, self.position, self._autosaved_step = steps, position, step

    def undo_step(self) -> DraftStep:
        """Move back one step, and return the step that was undone."""
        undone = self.step
        self._save_steps(self.steps, self.position - 1, len(self.steps))
        return undone

    def redo_step(self) -> DraftStep:
        """Move forward one step, and return it."""
        self._save_steps(self.steps, self.position + 1, len(self.steps))
        return self.step

    def save_elapsed_time(self) -> None:
        """Save `seconds`, unless the draft is unsaved or another process has changed it."""
        if self.id is not None:
            with self.project.begin_transaction() as db:
                sql = "UPDATE draft SET seconds = ? WHERE id = ? AND stamp = ?"
                db.execute(sql, (self.seconds, self.id, self.saved_at))

    @contextmanager
    def finish_in_transaction(self) -> Iterator[None]:
        """Delete the draft in the same transaction as the writes made inside the block."""
        with self.project.begin_transaction() as db:
            yield
            db.execute("DELETE FROM draft WHERE id = ? AND stamp = ?", (self.id, self.saved_at))
        self.id = None

    def _save_steps(self, steps: list[DraftStep], position: int, first_changed_index: int) -> None:
        saved_at = max(get_timestamp(), self.saved_at + 1)
        state = position, self.seconds, saved_at
        if self._autosaved_step:
            first_changed_index = min(first_changed_index, self.position + 1)
        with self.project.begin_transaction() as db:
            sql = "UPDATE draft SET position = ?, seconds = ?, stamp = ? WHERE id = ? AND stamp = ?"
            draft_id = self.id
            if not db.execute(sql, (*state, self.id, self.saved_at)).rowcount:
                first_changed_index = 0
                draft_id = db.execute(
                    "INSERT INTO draft VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                    (self.annotator, self.task.form, self.task.round, *state),
                ).lastrowid
            _replace_steps(db, draft_id, steps, first_changed_index)
        self.steps, self.position, self.id, self.saved_at = steps, position, draft_id, saved_at
        self._autosaved_step = None


def load_drafts(project: Project, annotator: str, task: Task) -> list[Draft]:
    """Return the drafts of `annotator` for `task`, newest first."""
    rows = project.fetch_rows(
        "SELECT id, draft.position, seconds, stamp, step FROM draft JOIN draft_step ON draft = id"
        " WHERE annotator = ? AND form = ? AND round = ?"
        " ORDER BY stamp DESC, id, draft_step.position",
        (annotator, task.form, task.round),
    )
    drafts: dict[int, Draft] = {}
    steps = project.decode_records(DraftStep, (row[-1] for row in rows))
    for (draft_id, position, seconds, saved_at, _), step in zip(rows, steps, strict=True):
        empty = Draft(project, annotator, task, [], position, seconds, draft_id, saved_at)
        drafts.setdefault(draft_id, empty).steps.append(step)
    return list(drafts.values())


def list_unfinished_tasks(project: Project, annotator: str) -> list[Task]:
    """Return the tasks that `annotator` has edited since their last submission, newest first.

    A draft whose edits were all undone does not count.
    """
    rows = project.fetch_rows(
        "SELECT form, round FROM draft WHERE annotator = ? AND position > 0 AND NOT EXISTS ("
        " SELECT 1 FROM submission AS s WHERE s.made_at > draft.stamp"
        " AND (s.source, s.round, s.form) = (draft.annotator, draft.round, draft.form))"
        " GROUP BY form, round ORDER BY max(stamp) DESC",
        [annotator],
    )
    return [Task(form, round) for form, round in rows]


def _replace_steps(
    db: sqlite3.Connection, draft_id: int | None, steps: list[DraftStep], start_index: int
) -> None:
    db.execute("DELETE FROM draft_step WHERE draft = ? AND position >= ?", (draft_id, start_index))
    rows = [(draft_id, n, msgspec.json.encode(steps[n])) for n in range(start_index, len(steps))]
    db.executemany("INSERT INTO draft_step VALUES (?, ?, ?)", rows)
