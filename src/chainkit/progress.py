"""The callback with which long operations report progress."""

from collections.abc import Callable

ProgressCallback = Callable[[str, int, int | None], None]
"""Called with a description, the completed count, and the total or None if it is unknown."""


def ignore_progress(description: str, completed: int, total: int | None) -> None:
    """A `ProgressCallback` that does nothing."""
