"""A parser paired with the gold source that it is evaluated on. Slow operations run in a thread."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from chainkit.chains.parses import Parse, ParseSource
from chainkit.chains.source import Source
from chainkit.errors import ChainkitError
from chainkit.evaluation.parser_metrics import ParseEvaluation, evaluate_parse
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.sources import run as run_sources
from chainkit.sources.names import MODEL
from chainkit.sources.run import RunSource
from chainkit.text import normalize_form
from chainkit.tui.background import run_in_daemon_thread
from chainkit.workspace import Workspace

_BATCH_SIZE = 100


def list_parser_names(workspace: Workspace) -> list[str]:
    """Return the source names of the shipped parser and of the parser runs in `workspace`."""
    return [MODEL, *run_sources.list_names(workspace)]


def list_gold_names(workspace: Workspace) -> list[str]:
    """Return the names of the sources in `workspace` that are not parser output."""
    parsers = list_parser_names(workspace)
    return [name for name in workspace.list_source_names() if name not in parsers]


@dataclass
class ParserInspection:
    """A parser's stored parses, its gold source and a cache of per-word outcomes."""

    name: str
    parses: ParseSource | None
    """None for `model` in a project with a custom lexicon, for which no parses are shipped."""
    gold: Source
    version: int | None
    held_out: dict[str, str]
    """The parsed words that are in `gold` and not in the training set, by normalized form."""
    _outcome_cache: dict[str, ParseEvaluation | None] = field(default_factory=dict)

    @classmethod
    def load_parser(
        cls, workspace: Workspace, name: str, gold: Source | None
    ) -> "ParserInspection":
        """Load the parser source `name` from `workspace`.

        If `gold` is None, use the run's training source, or else the workspace's default source.
        """
        parses = workspace.open_source(name) if name != MODEL or workspace.uses_wordnet else None
        assert isinstance(parses, ParseSource | None)
        version = None
        if isinstance(parses, RunSource):
            version = parses.get_modification_time()
            parses.is_training_word("")  # reads the split now, where an error can be reported
            if gold is None and (training_source := parses.run.config.options.get("source")):
                with suppress(ChainkitError):
                    gold = workspace.open_source_or_file(training_source)
        if gold is None:
            gold = workspace.open_source(workspace.get_default_source())
        gold_forms = set(map(normalize_form, gold.forms()))
        held_out_forms = (
            [] if parses is None else [f for f in parses.forms() if not parses.is_training_word(f)]
        )
        return cls(
            name,
            parses,
            gold,
            version,
            {normalize_form(f): f for f in held_out_forms if normalize_form(f) in gold_forms},
        )

    @property
    def names(self) -> tuple[str, str]:
        return self.name, self.gold.name

    @property
    def run_name(self) -> str | None:
        return self.parses.run.name if isinstance(self.parses, RunSource) else None

    @property
    def is_outdated(self) -> bool:
        """Whether the run has written new parses since they were loaded."""
        return (
            isinstance(self.parses, RunSource)
            and self.parses.get_modification_time() != self.version
        )

    def get_parse(self, form: str) -> Parse | None:
        """Return the stored parse of `form`, or None."""
        return None if self.parses is None else self.parses.get_parse(form)

    def is_training_word(self, form: str) -> bool:
        """Return whether `form` is in the parser's training set."""
        return self.parses is not None and self.parses.is_training_word(form)

    async def compute_outcomes(
        self, words: Collection[str], progress: ProgressCallback = ignore_progress
    ) -> list[ParseEvaluation]:
        """Evaluate `words`, which are keys of `held_out`, reporting to `progress`.

        Outcomes are cached. Words whose senses differ from the gold senses are omitted.
        """
        pending_words = [word for word in words if word not in self._outcome_cache]
        for start in range(0, len(pending_words), _BATCH_SIZE):  # batched to allow cancellation
            progress("scoring", start, len(pending_words))
            await run_in_daemon_thread(
                partial(self._evaluate_words, pending_words[start : start + _BATCH_SIZE])
            )
        return [outcome for word in words if (outcome := self._outcome_cache[word])]

    def _evaluate_words(self, words: list[str]) -> None:
        for word in words:
            form = self.held_out[word]
            parse = self.get_parse(form)
            self._outcome_cache[word] = (
                evaluate_parse(self.gold.readings(form), parse) if parse else None
            )


def list_shared_words(inspections: Iterable[ParserInspection]) -> list[str]:
    """Return the sorted, normalized forms that all of `inspections` hold out."""
    held_out = [set(inspection.held_out) for inspection in inspections]
    return sorted(set.intersection(*held_out)) if held_out else []
