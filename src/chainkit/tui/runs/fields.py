"""The form fields of each kind of run. Each field is an option of its training command."""

from collections.abc import Collection, Iterable, Mapping
from pkgutil import resolve_name
from typing import NamedTuple, Protocol

from chainkit.runs.registry import RUN_KINDS
from chainkit.sources.names import MODEL, PUBLISHED
from chainkit.tasks.flu import config as flu
from chainkit.tasks.flu.examples import FluTask
from chainkit.tasks.parser import config as parser
from chainkit.tasks.sworme import config as sworme
from chainkit.tasks.sworme.datasets.dataset import list_datasets
from chainkit.workspace import Workspace

_CHOICE_DESCRIPTIONS = {
    "contrastive": "ours",
    "mlm": "the paper's baseline",
    "analogical": "the paper's, by offsets between meta-senses",
    "associative": "the paper's, by distance between meta-senses",
    "full": "the paper's, both together",
    "tiny": "minutes on a CPU",
    "small": "half an hour on a CPU",
    "paper": "BERT-base, for a GPU",
    "impli": "idioms and metaphors",
    "figqa": "similes, each with two meanings to choose from",
}


class FormField(NamedTuple):
    """A form field that sets the command-line option `option`."""

    label: str
    option: str
    choices: Mapping[str, str] | str
    """Descriptions by value, the default first, for a `Select`; or the placeholder of an
    `Input`."""
    disabled_when: tuple[str, Collection[str]] = ("", ())
    """Another option, and the values of it that disable this field."""
    is_path: bool = False


class FieldsFactory(Protocol):
    """Returns the fields of one kind of run, or none if `workspace` cannot train that kind."""

    def __call__(self, workspace: Workspace, /) -> list[FormField]: ...


_SEED_FIELD = FormField("Seed", "--seed", "the default")


def get_form_fields(workspace: Workspace) -> dict[str, list[FormField]]:
    """Return the fields of each kind of run that the form can start in `workspace`, by kind."""
    factories: dict[str, FieldsFactory] = {
        name: resolve_name(kind.form_fields) for name, kind in RUN_KINDS.items() if kind.form_fields
    }
    return {name: fields for name, factory in factories.items() if (fields := factory(workspace))}


def get_parser_fields(workspace: Workspace) -> list[FormField]:
    """Return the fields of `chainkit parser train` in `workspace`."""
    default_source = PUBLISHED if workspace.uses_wordnet else workspace.get_default_source()
    sources = [n for n in workspace.list_source_names() if n != MODEL and not n.startswith("run:")]
    models = {str(model): parser.MODEL_DESCRIPTIONS[model] for model in parser.ParserArchitecture}
    presets = {str(preset): text for preset, text in parser.PRESET_DESCRIPTIONS.items()}
    baselines = [model for model in parser.ParserArchitecture if not model.is_trainable]
    return [
        FormField("Model", "--model", models),
        FormField(
            "Preset",
            "--preset",
            {"": "chosen to suit the project"} | presets,
            ("--model", baselines),
        ),
        FormField("Source", "--source", dict.fromkeys([default_source, *sources], "")),
        FormField("Split", "--split", "a file, if not the usual split", is_path=True),
        _SEED_FIELD,
    ]


def get_sworme_fields(workspace: Workspace) -> list[FormField]:
    """Return the fields of `chainkit sworme train`, or none if `workspace` has a custom lexicon."""
    if not workspace.uses_wordnet:  # SWORME needs WordNet's meta-senses
        return []
    return [
        FormField("Dataset", "--dataset", _get_dataset_choices(workspace)),
        FormField("Objective", "--objective", _describe_choices(sworme.Objective)),
        FormField("Preset", "--preset", _describe_choices(sworme.Preset)),
        FormField(
            "α", "--alpha", f"the fraction of words used for training: {sworme.DEFAULT_ALPHA}"
        ),
        _SEED_FIELD,
    ]


def get_flu_fields(workspace: Workspace) -> list[FormField]:
    """Return the fields of `chainkit flu train` in `workspace`."""
    presets = {
        str(
            preset
        ): f"{config.model.rpartition('/')[2]}, {flu.PRESET_MEMORY_GB[preset]} GB on a GPU"
        for preset, config in flu.FLU_PRESETS.items()
    }
    fields = [
        FormField("Task", "--task", _describe_choices(FluTask)),
        FormField("Preset", "--preset", presets),
        FormField("Model", "--model", "a name or a directory, if not the preset's", is_path=True),
        FormField("Examples", "--sample", "how many to train on, if not the preset's"),
    ]
    if workspace.uses_wordnet:  # chaining needs WordNet's meta-senses
        datasets = _get_dataset_choices(workspace)
        fields += [
            FormField("Chaining", "--chaining", _describe_choices(flu.ChainingObjective)),
            FormField(
                "Chain on", "--dataset", datasets, ("--chaining", [flu.ChainingObjective.NONE])
            ),
        ]
    return [*fields, _SEED_FIELD]


def _get_dataset_choices(workspace: Workspace) -> dict[str, str]:
    names = [dataset.name for dataset in list_datasets(workspace.project)]
    return dict.fromkeys(names, "") or {"": "built from SemCor"}


def _describe_choices(values: Iterable[str]) -> dict[str, str]:
    return {str(value): _CHOICE_DESCRIPTIONS.get(value, "") for value in values}
