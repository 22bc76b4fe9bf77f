"""An annotator's ordered list of tasks."""

from typing import NamedTuple

from chainkit.project.submissions import FIRST_PASS


class Task(NamedTuple):
    """A word to annotate in a given round."""

    form: str
    round: int = FIRST_PASS
    """Never displayed: a repeat must be indistinguishable from a first pass."""
    queue: str | None = None


class Worklist(NamedTuple):
    """An annotator's tasks, and whether they must be annotated blind."""

    tasks: tuple[Task, ...] = ()
    """All tasks in order, including finished ones."""
    blind: bool = False
    """Whether the Annotate screen must hide all other readings of every word."""
