"""The kinds of run. A new kind is a package under `chainkit.tasks` and a row of `RUN_KINDS`.

Entry points are `module:function` strings, so that reading the registry imports no model.
The types of the run and the workspace are type parameters, as their modules import this one.
"""

__lazy_modules__ = ["chainkit.progress", "chainkit.runs.events"]

from collections.abc import Callable, Iterator
from pkgutil import resolve_name
from typing import Any, Protocol, cast

from msgspec import Struct

from chainkit.errors import ChainkitError
from chainkit.progress import ProgressCallback
from chainkit.runs.events import RunEvent
from chainkit.runs.failures import require_models_extra


class TrainFunction[RunType](Protocol):
    """Trains `run` and yields its events. Resuming calls it again: each stage then continues from
    its last checkpoint, or is skipped if it is complete."""

    def __call__(self, run: RunType, progress: ProgressCallback, /) -> Iterator[RunEvent]: ...


class PredictorFactory[Context, RunType](Protocol):
    """Loads the model of `run`, or the shipped one if `run` is None. The function that it returns
    maps a decoded JSON request to a response, or to a generator of partial responses."""

    def __call__(self, workspace: Context, run: RunType | None, /) -> Callable[[Any], Any]: ...


class OptionsDescriber(Protocol):
    """Maps the options stored in a run's config to those shown in its title."""

    def __call__(self, options: dict[str, Any], /) -> dict[str, Any]: ...


class RunKind(Struct, frozen=True, kw_only=True):
    """A registry row: the entry points, command and display settings of one kind of run."""

    name: str
    """Stored in each run's `config.json`, so it never changes."""
    label: str
    """Precedes "run" in error messages."""
    description: str
    train_command: tuple[str, ...]
    """The arguments of the chainkit command that creates a run of this kind."""
    example_arguments: tuple[str, ...] = ()
    """Follow `train_command` where a screen suggests it."""
    trainer: str
    """The entry point of a `TrainFunction`."""
    predictor: str | None = None
    """The entry point of a `PredictorFactory`. None if the worker does not serve this kind."""
    supports_distributed: bool = False
    """False where a step is so small that sharding it across processes would only slow it."""
    describe_options: str | None = None
    """The entry point of an `OptionsDescriber`. None shows the options as stored."""
    summary_metrics: tuple[str, ...] = ()
    """The run list shows the first of these that a run has reported."""
    unplotted_metrics: tuple[str, ...] = ()
    form_fields: str | None = None
    """The entry point of a `tui.runs.fields.FieldsFactory`. None if the TUI cannot start one."""
    results_screen: str | None = None
    """The name of the screen that shows a run's predictions."""
    results_prefix: str = ""
    """Precedes the run's name in the start option of `results_screen`."""
    results_need_finished_run: bool = False

    @property
    def train_hint(self) -> str:
        return f"`chainkit {' '.join(self.train_command)}` starts one."

    def load_trainer(self) -> TrainFunction[Any]:
        """Import the `trainer` entry point. Requires the `models` extra."""
        require_models_extra()
        return cast("TrainFunction[Any]", resolve_name(self.trainer))

    def load_predictor_factory(self) -> PredictorFactory[Any, Any]:
        """Import the `predictor` entry point. Raise `ChainkitError` if the kind has none."""
        if self.predictor is None:
            raise ChainkitError(
                f"Cannot predict with a {self.label} run", f"The kind {self.name} has no predictor."
            )
        require_models_extra()
        return cast("PredictorFactory[Any, Any]", resolve_name(self.predictor))

    def get_displayed_options(self, options: dict[str, Any]) -> dict[str, Any]:
        """Map a run's stored `options` to those shown in its title."""
        if self.describe_options is None:
            return options
        describe_options: OptionsDescriber = resolve_name(self.describe_options)
        return describe_options(options)


PARSER = RunKind(
    name="parser",
    label="parser",
    description="chains of senses",
    train_command=("parser", "train"),
    trainer="chainkit.tasks.parser.modeling.train:train_model",
    predictor="chainkit.tasks.parser.modeling.predict:create_predictor",
    summary_metrics=("ulas",),
    form_fields="chainkit.tui.runs.fields:get_parser_fields",
    results_screen="parser",
    results_prefix="run:",
)
TAGGER = RunKind(
    name="tagger",
    label="tagger",
    description="noun senses in running text",
    train_command=("corpus", "train"),
    trainer="chainkit.tasks.tagger.modeling.train:train_model",
    summary_metrics=("accuracy",),
)
SWORME = RunKind(
    name="sworme",
    label="SWORME",
    description="word extension, from scratch",
    train_command=("sworme", "train"),
    trainer="chainkit.tasks.sworme.modeling.train:train_model",
    predictor="chainkit.tasks.ranking.modeling.predict:create_predictor",
    supports_distributed=True,
    describe_options="chainkit.tasks.sworme.config:describe_options",
    summary_metrics=("precision",),
    # "spread" detects representation collapse. Its scale would flatten the other curves.
    unplotted_metrics=("spread",),
    form_fields="chainkit.tui.runs.fields:get_sworme_fields",
    results_screen="sworme",
)
ADAPTER = RunKind(
    name="adapter",
    label="ranking adapter",
    description="word extension, from a pretrained encoder",
    train_command=("sworme", "adapter"),
    trainer="chainkit.tasks.ranking.modeling.train:train_model",
    summary_metrics=("precision",),
)
FLU = RunKind(
    name="flu",
    label="figurative language",
    description="figurative language, from a pretrained model",
    train_command=("flu", "train"),
    example_arguments=("--task", "impli"),
    trainer="chainkit.tasks.flu.modeling.train:train_model",
    predictor="chainkit.tasks.flu.modeling.predict:create_predictor",
    supports_distributed=True,
    describe_options="chainkit.tasks.flu.config:describe_options",
    summary_metrics=("test", "accuracy"),
    unplotted_metrics=("spread",),
    form_fields="chainkit.tui.runs.fields:get_flu_fields",
    results_screen="flu",
    results_need_finished_run=True,
)

RUN_KINDS = {kind.name: kind for kind in (PARSER, TAGGER, SWORME, ADAPTER, FLU)}


def get_run_kind(name: str) -> RunKind:
    """Return the registry row of the kind `name`. Raise `ChainkitError` if it is unknown."""
    if name not in RUN_KINDS:
        raise ChainkitError(
            f"Unknown kind of run “{name}”",
            f"This version of chainkit has: {', '.join(RUN_KINDS)}. A newer one may have more.",
        )
    return RUN_KINDS[name]


def format_train_hint() -> str:
    """Return a hint that lists the training commands that the TUI also offers."""
    *commands, last_command = (
        " ".join(k.train_command) for k in RUN_KINDS.values() if k.form_fields
    )
    return f"`chainkit {'`, `'.join(commands)}` or `{last_command}` starts one."
