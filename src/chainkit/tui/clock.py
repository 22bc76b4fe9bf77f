"""A timer that counts only the time during which the user is active."""

import time
from collections.abc import Callable

MAX_IDLE_SECONDS = 30.0
"""The maximum time counted between two input events. Reading and thinking produce no input."""


class ActiveClock:
    """Accumulates active time. `get_time` returns a monotonic time in seconds."""

    def __init__(self, get_time: Callable[[], float] = time.monotonic) -> None:
        self._get_time = get_time
        self._last_activity_time: float | None = get_time()
        self._active_seconds = 0.0

    def record_activity(self) -> None:
        """Add the time since the last input event, up to `MAX_IDLE_SECONDS`."""
        now = self._get_time()
        if self._last_activity_time is not None:
            self._active_seconds += min(now - self._last_activity_time, MAX_IDLE_SECONDS)
        self._last_activity_time = now

    def pause_timing(self) -> None:
        """Stop counting until the next input event. Called when the terminal loses focus."""
        self.record_activity()
        self._last_activity_time = None

    def pop_active_seconds(self) -> float:
        """Return the active seconds since the last call, and reset the count."""
        self.record_activity()
        seconds, self._active_seconds = self._active_seconds, 0.0
        return seconds
