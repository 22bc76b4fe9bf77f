"""The parses of a parser run, as the source `run:NAME`."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import msgspec

from chainkit.chains.model import MODEL_LABELLED
from chainkit.chains.parses import TRAINING_WORDS, Parse, ParseSource
from chainkit.chains.source import Metadata
from chainkit.errors import make_read_error
from chainkit.runs.registry import PARSER
from chainkit.runs.run import Run, list_runs, open_run
from chainkit.sources.context import SourceContext
from chainkit.storage.files import read_bytes, write_bytes
from chainkit.text import normalize_form

SPLIT_FILE = "split.json"
"""The run's data file with the `train`, `dev` and `test` word lists."""
INHERITED_FILE = "inherited.json"
"""The run's data file with the training words of its initial checkpoint, if it has one."""
PARSES_FILE = "parses.msgpack"
_UNTRAINED_MODELS = ("star", "random")


def list_names(context: SourceContext) -> list[str]:
    """Return the source name of each parser run in the project."""
    return [f"run:{run.name}" for run in list_runs(context.project, PARSER.name)]


def list_trained_names(context: SourceContext) -> list[str]:
    """Return the source names of the parser runs, newest first, without untrained baselines."""
    runs = list_runs(context.project, PARSER.name)
    return [f"run:{r.name}" for r in runs if r.config.options.get("model") not in _UNTRAINED_MODELS]


def open_source(context: SourceContext, name: str) -> RunSource:
    """Open the parses of the parser run `name`."""
    return RunSource(open_run(context.project, name, PARSER.name))


def write_parses(run: Run, parses: Iterable[Parse]) -> None:
    """Replace the stored parses of `run`. Called at each evaluation and after training."""
    write_bytes(run.directory / PARSES_FILE, msgspec.msgpack.encode(list(parses)))


class RunSource(ParseSource):
    """The parses of `run`, cached on first access. Empty before the run's first evaluation."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.name = f"run:{run.name}"
        self.parses_path = run.directory / PARSES_FILE

    @property
    def metadata(self) -> Metadata:
        training_words = list(filter(self.is_training_word, self.forms()))
        return {"resource": self.name, "labelling": MODEL_LABELLED, TRAINING_WORDS: training_words}

    def get_modification_time(self) -> int | None:
        """Return the modification time of the parses in nanoseconds, or None if there are none."""
        try:
            return self.parses_path.stat().st_mtime_ns
        except OSError:
            return None

    @cached_property
    def _parses(self) -> dict[str, Parse]:
        if not self.parses_path.exists():
            return {}
        try:
            parses = msgspec.msgpack.decode(read_bytes(self.parses_path), type=list[Parse])
        except (msgspec.DecodeError, UnicodeError) as error:
            raise make_read_error(self.parses_path, f"It is damaged: {error}.") from error
        return {normalize_form(parse.form): parse for parse in parses}

    @cached_property
    def _training_words(self) -> frozenset[str]:
        words = msgspec.json.decode(self.run.read_data(SPLIT_FILE))["train"]
        if INHERITED_FILE in self.run.config.checksums:
            words += msgspec.json.decode(self.run.read_data(INHERITED_FILE))
        return frozenset(map(normalize_form, words))

    def forms(self) -> list[str]:
        return [parse.form for parse in self._parses.values()]

    def get_parse(self, form: str) -> Parse | None:
        return self._parses.get(normalize_form(form))

    def is_training_word(self, form: str) -> bool:
        return normalize_form(form) in self._training_words
