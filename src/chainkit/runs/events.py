"""The events of a run, stored as JSON Lines, and the history that is reconstructed from them."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

import msgspec
from msgspec import Struct

from chainkit.text import format_count


class RunStatus(StrEnum):
    """The state of a run. DEAD means that its process exited without recording a final event."""

    WAITING = "waiting"
    RUNNING = "running"
    STOPPING = "stopping"
    FINISHED = "finished"
    STOPPED = "stopped"
    FAILED = "failed"
    DEAD = "dead"

    @property
    def is_alive(self) -> bool:
        return self in (RunStatus.RUNNING, RunStatus.STOPPING)


class _Event(Struct, kw_only=True, tag_field="event"):
    """Each subclass declares the `tag` that `events.jsonl` stores for it."""

    time: float = 0.0
    """Unix timestamp, set when the event is recorded."""


class RunStarted(_Event, tag="started"):
    """A process started or resumed the run."""

    pid: int
    host: str


class ProgressUpdated(_Event, tag="working"):
    """Progress of a slow operation outside the training loop."""

    task: str
    done: int
    total: int | None


class MessageLogged(_Event, tag="note"):
    """A message for the run's log file."""

    text: str


class StageStarted(_Event, tag="began"):
    """A stage starts or resumes at `step`. Its earlier events with a greater step are discarded."""

    stage: str
    step: int
    total_steps: int = msgspec.field(name="steps")
    device: str
    unit: str


class StepCompleted(_Event, tag="stepped"):
    """Training loss and throughput at `step`."""

    stage: str
    step: int
    epoch: float
    loss: float
    per_second: float
    """Throughput, in `StageStarted.unit` per second."""
    seconds_left: float
    """Estimate for the whole run, assuming no early stopping."""


class EvaluationCompleted(_Event, tag="evaluated"):
    """Validation scores at `step`. `best` is true if they are the stage's best so far."""

    stage: str
    step: int
    epoch: float
    scores: dict[str, float]
    best: bool


class ResultReported(_Event, tag="result"):
    """The final scores of the run."""

    scores: dict[str, float]


class RunEnded(_Event, tag="ended"):
    """The run finished, stopped or failed. `title` and `message` describe a failure."""

    status: RunStatus
    title: str = ""
    message: str = ""


RunEvent = (
    RunStarted
    | ProgressUpdated
    | MessageLogged
    | StageStarted
    | StepCompleted
    | EvaluationCompleted
    | ResultReported
    | RunEnded
)

_DECODER = msgspec.json.Decoder(RunEvent)


@dataclass
class RunHistory:
    """The state of a run, updated incrementally from the event log at `path`."""

    path: Path
    started: RunStarted | None = None
    ended: RunEnded | None = None
    current_stage: StageStarted | None = None
    activity: ProgressUpdated | StepCompleted | None = None
    steps: list[StepCompleted] = field(default_factory=list)
    evaluations: list[EvaluationCompleted] = field(default_factory=list)
    result: ResultReported | None = None
    elapsed_seconds: float = 0.0
    """Total running time, excluding the intervals before each resume."""
    _last_event_time: float = 0.0
    _offset: int = 0

    def read_new_events(self) -> bool:
        """Apply the events appended since the last call, and return whether there were any.

        Malformed lines, which an interrupted write leaves, are skipped.
        """
        lines, self._offset = read_complete_lines(self.path, self._offset)
        for line in lines:
            try:
                self._apply_event(_DECODER.decode(line))
            except (msgspec.DecodeError, UnicodeError):
                continue
        return bool(lines)

    @property
    def scores(self) -> dict[str, float]:
        """The final scores if reported, otherwise those of the latest best evaluation."""
        summary = self.result or next((e for e in reversed(self.evaluations) if e.best), None)
        return summary.scores if summary else {}

    def _apply_event(self, event: RunEvent) -> None:
        if not isinstance(event, RunStarted):
            self.elapsed_seconds += max(0.0, event.time - self._last_event_time)
        self._last_event_time = event.time
        match event:
            case RunStarted():
                self.started, self.ended, self.activity = event, None, None
            case ProgressUpdated():
                self.activity = event
            case StageStarted(stage=stage, step=step):
                self.current_stage, self.activity = event, None
                self.steps = [s for s in self.steps if s.stage != stage or s.step <= step]
                self.evaluations = [
                    e for e in self.evaluations if e.stage != stage or e.step <= step
                ]
            case StepCompleted():
                self.activity = event
                self.steps.append(event)
            case EvaluationCompleted():
                self.evaluations.append(event)
            case ResultReported():
                self.result = event
            case RunEnded():
                self.ended = event


def read_complete_lines(path: Path, offset: int) -> tuple[list[bytes], int]:
    """Return the newline-terminated lines of `path` from byte `offset`, and the next offset.

    An unreadable file has no lines.
    """
    try:
        with path.open("rb") as file:
            file.seek(offset)
            lines, newline, _ = file.read().rpartition(b"\n")
    except OSError:
        return [], offset
    return lines.splitlines(), offset + len(lines) + len(newline)


def format_event(event: RunEvent) -> str | None:
    """Return the log line for `event`, or None if events of its type are not logged."""
    match event:
        case RunStarted():
            return f"Started as process {event.pid} on {event.host}"
        case MessageLogged():
            return event.text
        case StageStarted():
            start = f"from step {event.step:,} of" if event.step else "at most"
            steps = format_count(event.total_steps, "step")
            return f"{event.stage}: {start} {steps} on {event.device}"
        case EvaluationCompleted():
            scores = format_scores(event.scores) + ("  ★ best" if event.best else "")
            return f"{event.stage}, epoch {event.epoch:g}: {scores}"
        case ResultReported():
            return f"Result: {format_scores(event.scores)}"
        case RunEnded():
            reason = f": {event.title}. {event.message}" if event.title else ""
            return event.status.capitalize() + reason
    return None


def format_scores(scores: dict[str, float]) -> str:
    """Format `scores` as name-value pairs with three decimals."""
    return "  ".join(f"{name} {value:.3f}" for name, value in scores.items())
