"""A run's test set predictions, stored in `predictions.json`, and the worker's message types.

To score a new pair, send the model worker an `EntailmentRequest`.
"""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from chainkit.errors import ChainkitError, UsageError
from chainkit.project.database import Project
from chainkit.runs.events import RunStatus
from chainkit.runs.run import Run, list_runs, open_run
from chainkit.storage.files import read_bytes, write_bytes
from chainkit.tasks.flu.config import KIND
from chainkit.tasks.flu.examples import EntailmentExample, SentencePair

ENTAILMENT_THRESHOLD = 0.5


class EntailmentPrediction(Struct, frozen=True, omit_defaults=True, gc=False):
    """A model's output for one example."""

    example: EntailmentExample
    probability: float
    """The probability that the premise entails the hypothesis."""
    alternative_probability: float | None = msgspec.field(default=None, name="rival_probability")

    @property
    def entailed(self) -> bool:
        """The predicted label."""
        alternative = self.alternative_probability
        return self.probability > (ENTAILMENT_THRESHOLD if alternative is None else alternative)

    @property
    def correct(self) -> bool:
        return self.entailed == self.example.entailed


class EntailmentRequest(Struct, frozen=True):
    """A pair to score with several runs at once, since the worker serves only the latest
    request."""

    pair: SentencePair
    runs: tuple[str, ...]


class EntailmentResponse(Struct, frozen=True):
    """The worker's reply to an `EntailmentRequest`."""

    probabilities: tuple[float, ...]
    """The entailment probability from each run of the request."""


def write_predictions(run: Run, predictions: Sequence[EntailmentPrediction]) -> None:
    """Store `predictions` in the directory of `run`."""
    write_bytes(run.directory / "predictions.json", msgspec.json.encode(predictions))


def read_predictions(run: Run) -> list[EntailmentPrediction]:
    """Return the predictions of `run`. Runs of one task have the same examples in the same
    order."""
    path = run.directory / "predictions.json"
    try:
        return msgspec.json.decode(read_bytes(path), type=list[EntailmentPrediction])
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ChainkitError(f"Cannot read {path}", f"It is damaged: {error}.") from error


def list_finished_runs(project: Project) -> list[Run]:
    """Return the finished FLU runs of `project`, newest first."""
    return [r for r in list_runs(project, KIND) if r.get_status() is RunStatus.FINISHED]


def open_finished_run(project: Project, name: str | None) -> Run:
    """Return the finished FLU run called `name`, or the newest one if `name` is None."""
    if name is None:
        if runs := list_finished_runs(project):
            return runs[0]
        raise UsageError(
            "No run on figurative language has finished",
            "`chainkit flu train --task impli` starts one.",
        )
    run = open_run(project, name, KIND)
    if (status := run.get_status()) is not RunStatus.FINISHED:
        subcommand = "watch" if status.is_alive else "resume"
        raise ChainkitError(
            f"The run “{run.name}” has not finished",
            f"It is {status}. To {subcommand} it: chainkit runs {subcommand} {run.name}",
        )
    return run
