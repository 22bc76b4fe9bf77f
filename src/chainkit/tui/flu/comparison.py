"""The predictions of one or two runs, aligned by example, and their filters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from chainkit.errors import ChainkitError
from chainkit.lexicon.morphology import generate_inflections
from chainkit.runs.run import Run
from chainkit.tasks.flu.config import FluRunOptions
from chainkit.tasks.flu.examples import EntailmentExample, FluTask, tokenize_words
from chainkit.tasks.flu.predictions import EntailmentPrediction, read_predictions
from chainkit.text import normalize_form


class ComparedExample(NamedTuple):
    """An example with each run's prediction."""

    example: EntailmentExample
    predictions: tuple[EntailmentPrediction, ...]
    """One per run."""
    search_text: str
    """The words of all its sentences, each surrounded by spaces."""

    @property
    def is_disputed(self) -> bool:
        return len({prediction.entailed for prediction in self.predictions}) > 1


@dataclass(frozen=True)
class RunComparison:
    """Runs that were tested on the same examples, with their options and predictions."""

    runs: Sequence[Run]
    options: Sequence[FluRunOptions]
    items: Sequence[ComparedExample]

    @property
    def task(self) -> FluTask:
        return self.options[0].task

    @classmethod
    def load_runs(cls, runs: Sequence[Run]) -> "RunComparison":
        """Read the predictions of `runs`. Raise `ChainkitError` if their examples differ."""
        columns = list(map(read_predictions, runs))
        examples = [prediction.example for prediction in columns[0]]
        if any([p.example for p in column] != examples for column in columns[1:]):
            raise ChainkitError(
                f"{' and '.join(run.name for run in runs)} were tested on different examples",
                "Compare runs of one task.",
            )
        items = [
            ComparedExample(
                example,
                row,
                _make_search_text(
                    f"{example.premise} {example.hypothesis} {example.alternative_hypothesis or ''}"
                ),
            )
            for example, row in zip(examples, zip(*columns, strict=True), strict=True)
        ]
        return cls(runs, [run.load_options(FluRunOptions) for run in runs], items)


def get_task(run: Run) -> object:
    """Return the task stored in the options of `run`, without validating it."""
    return run.config.options.get("task")


def find_counterpart_run(run: Run, runs: Sequence[Run]) -> Run | None:
    """Return the best comparison for `run` among `runs`: ideally, only its chaining differs."""
    options = run.config.options

    def compute_similarity(candidate: Run) -> tuple[bool, ...]:
        candidate_options = candidate.config.options
        return (
            candidate_options.get("chaining") != options.get("chaining"),
            candidate_options.get("recipe") == options.get("recipe"),
            "none" in (candidate_options.get("chaining"), options.get("chaining")),
            candidate.config.seed == run.config.seed,
        )

    return max(list_comparable_runs(run, runs), key=compute_similarity, default=None)


def list_comparable_runs(run: Run, runs: Sequence[Run]) -> list[Run]:
    """Return the other members of `runs` that have the same task as `run`."""
    return [
        candidate
        for candidate in runs
        if candidate.name != run.name and get_task(candidate) == get_task(run)
    ]


class ExampleFilters(NamedTuple):
    """Filters on the example list. An empty string matches every example."""

    category: str = ""
    word: str = ""
    disagreements_only: bool = False
    errors_only: bool = False

    def __str__(self) -> str:
        flags = "disagreements" * self.disagreements_only, "misses" * self.errors_only
        return " · ".join(filter(None, [self.category, self.word and f"“{self.word}”", *flags]))

    def select_examples(self, items: Sequence[ComparedExample]) -> list[ComparedExample]:
        """Return the `items` that match `category` and any inflection of `word`."""
        forms = (
            [_make_search_text(form) for form in generate_inflections(normalize_form(self.word))]
            if self.word
            else [""]
        )
        return [
            item
            for item in items
            if self.category in ("", *item.example.categories)
            and any(form in item.search_text for form in forms)
        ]

    def matches_outcome(self, item: ComparedExample) -> bool:
        """Return whether `item` passes `disagreements_only` and `errors_only`."""
        has_error = not all(prediction.correct for prediction in item.predictions)
        return (item.is_disputed or not self.disagreements_only) and (
            has_error or not self.errors_only
        )


def _make_search_text(text: str) -> str:
    return f" {' '.join(tokenize_words(text))} "
