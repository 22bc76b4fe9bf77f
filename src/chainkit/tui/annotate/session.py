"""An annotator's session: task order, access rules for blind queues, and submission."""

__lazy_modules__ = ["chainkit.sources.run"]

from msgspec.structs import replace

from chainkit.chains.model import Word
from chainkit.chains.rules import check
from chainkit.errors import ChainkitError
from chainkit.project import drafts, queues, submissions
from chainkit.project.drafts import Draft, DraftStep
from chainkit.project.sources import format_source_name
from chainkit.project.submissions import REPEAT, Submission
from chainkit.project.worklist import Task
from chainkit.sources.names import MODEL
from chainkit.sources.run import list_trained_names
from chainkit.workspace import Workspace


class AnnotationSession:
    """Tracks the current and pending tasks of the annotator signed in to `workspace`."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.project = workspace.project
        self.annotator = workspace.annotator
        self.task: Task | None = None
        self.submitted_tasks: list[Task] = []
        """The tasks submitted in this session."""
        self._requested_tasks: list[Task] = []
        self._visited_tasks: list[Task] = []
        self._opened_version_timestamp = 0
        self.reload_worklist()

    def reload_worklist(self) -> None:
        """Reread the queues, since repeats become due and other terminals submit meanwhile."""
        worklist = queues.build_worklist(self.project, self.annotator)
        self.is_blind = worklist.blind
        self.queue_by_task = {_remove_queue(task): task.queue for task in worklist.tasks}
        self.submission_times = queues.load_submission_times(self.project, self.annotator)

    def request_words(self, forms: list[str]) -> None:
        """Select the first of `forms`, and schedule the rest before any queued task.

        Raises ChainkitError if a blind queue locks one of them.
        """
        tasks = list(dict.fromkeys(self._resolve_task(form) for form in forms))
        if locked_forms := [task.form for task in tasks if not self._can_open_task(task)]:
            raise ChainkitError(
                f"“{locked_forms[0]}” is locked",
                "Your queues are blind. Finish them to reopen earlier submissions.",
            )
        self._requested_tasks = tasks + [
            task for task in self._requested_tasks if task not in tasks
        ]
        self._select_task(tasks[0])

    @property
    def pending_tasks(self) -> list[Task]:
        """The remaining tasks, in order: requested, queued, then those with a draft."""
        drafted_tasks = drafts.list_unfinished_tasks(self.project, self.annotator)
        tasks = [
            *self._requested_tasks,
            *(task for task in self.queue_by_task if task not in self.submission_times),
        ]
        return [task for task in dict.fromkeys(tasks + drafted_tasks) if self._can_open_task(task)]

    def select_next_task(self) -> None:
        """Select the next pending task, wrapping around to skipped ones, or None if none remain."""
        pending_tasks = self.pending_tasks
        ordered_tasks = list(
            dict.fromkeys([*self._requested_tasks, *self.queue_by_task, *pending_tasks])
        )
        start_index = ordered_tasks.index(self.task) + 1 if self.task in ordered_tasks else 0
        pending_set = set(pending_tasks)
        self._select_task(
            next(
                (
                    task
                    for task in ordered_tasks[start_index:] + ordered_tasks[:start_index]
                    if task in pending_set
                ),
                None,
            )
        )

    def select_previous_task(self) -> bool:
        """Select the previous task, possibly of an earlier session. Return whether one exists."""
        finished_tasks = sorted(
            self.submission_times, key=lambda task: self.submission_times[task][0]
        )
        history = [
            task for task in finished_tasks if task not in self._visited_tasks
        ] + self._visited_tasks
        if self.task in history:
            history = history[: history.index(self.task)]
        previous_task = next(
            (task for task in reversed(history) if self._can_open_task(task)), None
        )
        if previous_task is not None:
            self.task = previous_task
        return previous_task is not None

    def format_progress(self) -> str:
        """Return the current task's position in its queue, or else the session's counts."""
        if self.task is None or (queue := self.queue_by_task.get(self.task)) is None:
            done_count, remaining_count = len(set(self.submitted_tasks)), len(self._requested_tasks)
            return ", ".join(
                [f"{done_count} done"] * (done_count > 0)
                + [f"{remaining_count} to do"] * (remaining_count > 1)
            )
        queue_tasks = [task for task, name in self.queue_by_task.items() if name == queue]
        return f"{queue}, word {queue_tasks.index(self.task) + 1} of {len(queue_tasks)}"

    def open_draft(self, task: Task) -> Draft:
        """Return the newest draft of `task`, or a new one from its submission or the lexicon."""
        versions = self.list_versions(task)
        self._opened_version_timestamp = versions[-1].created_at if versions else 0
        if versions:
            self.workspace.record_views(
                [(task.form, format_source_name(self.annotator, task.round))]
            )
        for draft in drafts.load_drafts(self.project, self.annotator, task)[:1]:
            if not versions or draft.saved_at > versions[-1].created_at:
                return draft
        if versions:
            initial_step = convert_to_step(versions[-1])
            return Draft(
                self.project,
                self.annotator,
                task,
                [initial_step],
                0,
                initial_step.word.seconds or 0,
            )
        if (lexicon_word := self.workspace.lexicon.get_word(task.form)) is None:
            title = f"No word “{task.form}” in {self.workspace.lexicon.name}"
            raise ChainkitError(title, "It cannot be annotated in this project.")
        return Draft(self.project, self.annotator, task, [DraftStep(lexicon_word)])

    def list_versions(self, task: Task) -> list[Submission]:
        """Return the annotator's submissions for `task`, oldest first."""
        history = submissions.load_history(self.project, self.annotator, task.form, task.round)
        return [version for version in history if version.word.form == task.form]

    def get_suggestion(self, form: str) -> tuple[str, Word] | None:
        """Return a parser's source name and its parse of `form`, or None in a blind queue.

        The bundled parser is tried first, then trained runs, newest first. Returns None if none has
        a parse.
        """
        if self.is_blind:
            return None
        for name in [MODEL] * self.workspace.uses_wordnet + list_trained_names(self.workspace):
            if word := self.workspace.open_source(name).get(form):
                return name, word
        return None

    def submit_draft(self, draft: Draft) -> bool:
        """Validate and submit `draft`, unless it equals the last submission.

        Returns whether another terminal has submitted the same task since it was opened.
        """
        task, step = draft.task, draft.step
        if findings := check(step.word, need_slippages=True):
            raise ChainkitError(f"“{task.form}” is not finished", findings[0].message)
        word = replace(step.word, annotator=self.annotator, seconds=round(draft.seconds, 1))
        viewed_sources = self.workspace.get_viewed_sources(task.form) - {
            format_source_name(self.annotator, task.round)
        }
        with draft.finish_in_transaction():
            latest_versions = self.list_versions(task)[-1:]
            if not (
                latest_versions and _has_same_content(convert_to_step(latest_versions[0]), step)
            ):
                submissions.submit_readings(
                    self.project,
                    self.annotator,
                    (word,),
                    task.round,
                    note=step.note,
                    viewed_sources=tuple(sorted(viewed_sources)),
                    suggestion=step.suggestion,
                )
        self.submitted_tasks.append(task)
        self._requested_tasks = [
            requested_task for requested_task in self._requested_tasks if requested_task != task
        ]
        self.reload_worklist()
        return (
            bool(latest_versions) and latest_versions[0].created_at > self._opened_version_timestamp
        )

    def _select_task(self, task: Task | None) -> None:
        self.task = task
        if task is not None:
            self._visited_tasks = [
                *(visited_task for visited_task in self._visited_tasks if visited_task != task),
                task,
            ]

    def _resolve_task(self, form: str) -> Task:
        """Return the task for `form`. In a blind queue, a queued word keeps its queue's round."""
        queued_tasks = [task for task in self.queue_by_task if task.form == form]
        pending = (task for task in queued_tasks if task not in self.submission_times)
        return next(pending, queued_tasks[-1] if queued_tasks and self.is_blind else Task(form))

    def _can_open_task(self, task: Task) -> bool:
        """In a blind queue, only this session's submissions reopen, and only before a repeat."""
        if task not in self.submission_times:
            return task.round != REPEAT or Task(task.form) in self.submission_times
        if not self.is_blind:
            return True
        # Locking a word before its repeat is visited would reveal that it has a repeat.
        is_repeat_visited = task.round != REPEAT and Task(task.form, REPEAT) in self._visited_tasks
        return task in self.submitted_tasks and not is_repeat_visited


def convert_to_step(version: Submission) -> DraftStep:
    """Return a draft step with the word, note and suggestion of `version`."""
    return DraftStep(version.word, note=version.note, suggestion=version.suggestion)


def _remove_queue(task: Task) -> Task:
    return task._replace(queue=None)


def _has_same_content(first: DraftStep, second: DraftStep) -> bool:
    """Return whether two steps have equal senses, known flags and notes."""
    first_content, second_content = (
        (step.word.known, step.word.senses, step.note) for step in (first, second)
    )
    return first_content == second_content
