"""The files that the current command has read, which none of its outputs may replace."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

_input_paths: ContextVar[set[Path] | None] = ContextVar("input_paths", default=None)


@contextmanager
def track_inputs() -> Iterator[None]:
    """Record the reads in this block. A nested block neither sees nor adds to the outer record."""
    token = _input_paths.set(set())
    try:
        yield
    finally:
        _input_paths.reset(token)


def record_input(path: Path) -> None:
    """Record that `path` was read. This has no effect outside `track_inputs`."""
    if (paths := _input_paths.get()) is not None:
        paths.add(path.absolute())


def is_input(path: Path) -> bool:
    """Return whether `path` was recorded. Links and relative paths match, by inode."""
    for input_path in tuple(_input_paths.get() or ()):
        with suppress(OSError):
            if path.samefile(input_path):
                return True
    return False
