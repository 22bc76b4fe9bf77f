"""Creating a parser run with its gold words, split and config. Imports no torch."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from chainkit.chains.model import Word
from chainkit.chains.source import InMemorySource
from chainkit.errors import ChainkitError, UsageError
from chainkit.model_names import normalize_model_name
from chainkit.runs.failures import require_models_extra
from chainkit.runs.run import Run, check_run_name, create_run_directory
from chainkit.sources.names import PUBLISHED
from chainkit.sources.run import INHERITED_FILE, SPLIT_FILE
from chainkit.tasks.parser.config import (
    APPENDIX_C_OVERRIDES,
    BASELINE_CONFIGS,
    KIND,
    PARSER_PRESETS,
    ParserArchitecture,
    ParserConfig,
    ParserPreset,
    ParserRunOptions,
)
from chainkit.tasks.parser.gold import GoldData, load_gold
from chainkit.tasks.parser.metadata import ModelMetadata, load_shipped_metadata
from chainkit.tasks.parser.splits import ParserSplit, read_split
from chainkit.text import format_count, normalize_form
from chainkit.workspace import Workspace

GOLD_FILE = "gold.msgpack"
MIN_TRAINING_WORDS = 5
SMALL_DATASET_WORDS = 200


class ParserTrainRequest(msgspec.Struct, kw_only=True):
    """The options of `parser train`. None or an empty value selects the default."""

    model: ParserArchitecture = ParserArchitecture.CHAINKIT
    preset: ParserPreset | None = None
    source: str | None = None
    split: Path | None = None
    encoders: tuple[str, ...] = ()
    ensemble_size: int | None = None
    epochs: int | None = None
    parse_all: bool = False


def create_run(
    workspace: Workspace, request: ParserTrainRequest, name: str | None, seed: int
) -> tuple[Run, list[str]]:
    """Create the run for `request` without starting it. Return it with warnings for the user.

    Args:
        workspace: Provides the project, the lexicon and the gold source.
        request: The command's options.
        name: The run's name. None: a generated one.
        seed: Seeds the training. The split does not depend on it.
    """
    require_models_extra()
    if name is not None:
        check_run_name(workspace.project, name)
    _check_preset(request.model, request.preset)
    gold = load_gold(workspace, request.source)
    if len(gold.words) < MIN_TRAINING_WORDS:
        if (
            request in (ParserTrainRequest(), ParserTrainRequest(parse_all=True))
            and not workspace.uses_wordnet
        ):
            return _create_inference_only_run(workspace, gold, name, seed)
        raise ChainkitError(
            "Too few words to train on",
            f"The source {gold.words.name} has "
            f"{format_count(len(gold.words), 'annotated word')} with two or more senses, "
            f"and training needs {MIN_TRAINING_WORDS}. {' '.join(gold.notes)}".strip()
            + "\nTo parse without training, run: chainkit parser predict --all -o parses.json",
        )
    base_metadata = (
        None if gold.published else load_shipped_metadata(workspace.lexicon, workspace.uses_wordnet)
    )
    seen_words = (
        base_metadata.training_forms | base_metadata.validation_forms
        if base_metadata
        else frozenset()
    )
    if request.split:
        split = read_split(request.split, set(gold.words.forms()), gold.words.name)
        if not (split.train and split.dev):
            cause = "Training needs words in both “train” and “dev”."
            raise ChainkitError(f"Cannot use the split {request.split}", cause)
    else:
        split = gold.create_split(seen_words)
    held_out_is_unseen = seen_words.isdisjoint(map(normalize_form, [*split.dev, *split.test]))
    preset, config = _resolve_config(
        workspace.uses_wordnet, request, base_metadata if held_out_is_unseen else None
    )
    options = ParserRunOptions(
        model=request.model,
        preset=preset,
        source=gold.origin,
        config=config,
        parse_all=request.parse_all or not workspace.uses_wordnet,
    )
    notes = list(gold.notes)
    if len(split.train) < SMALL_DATASET_WORDS and config.model.is_trainable:
        notes.append(
            f"{format_count(len(split.train), 'word')} to train on and {len(split.dev):,} in dev "
            "is a small dataset: the scores will be noisy."
        )
    return _write_run(workspace, name, seed, options, gold, split), notes


def create_rebuild_run(
    workspace: Workspace, output_directory: Path, preset: ParserPreset, name: str | None, seed: int
) -> Run:
    """Create a run that cross-validates `preset` on ChainNet and writes the shipped parses and
    weights to `output_directory`. `name` and `seed` are as in `create_run`.
    """
    require_models_extra()
    _check_preset(ParserArchitecture.CHAINKIT, preset)
    if preset is ParserPreset.ADAPT:
        raise UsageError(
            "Cannot cross-validate “adapt”", "The shipped weights were trained on these words."
        )
    if output_directory.exists() and not output_directory.is_dir():
        raise UsageError(
            f"{output_directory} is not a directory", "Pass a directory for the shipped files."
        )
    if not workspace.uses_wordnet:
        raise UsageError(
            "The shipped parses are for WordNet", "Use a project whose lexicon is WordNet."
        )
    gold = load_gold(workspace, PUBLISHED)
    options = ParserRunOptions(
        model=ParserArchitecture.CHAINKIT,
        preset=preset,
        source=PUBLISHED,
        config=PARSER_PRESETS[preset],
        ship_to=str(output_directory.resolve()),
    )
    return _write_run(workspace, name, seed, options, gold, gold.create_split())


def load_run_split(run: Run) -> ParserSplit:
    """Return the split stored in `run`."""
    return msgspec.json.decode(run.read_data(SPLIT_FILE), type=ParserSplit)


def load_run_gold(run: Run) -> InMemorySource:
    """Return the gold annotations stored in `run`."""
    words = msgspec.msgpack.decode(run.read_data(GOLD_FILE), type=list[Word])
    return InMemorySource(Path(run.load_options(ParserRunOptions).source).name, words)


def _check_preset(model: ParserArchitecture, preset: ParserPreset | None) -> None:
    if preset is ParserPreset.PAPER:
        if model not in (ParserArchitecture.BIAFFINE, ParserArchitecture.MPD):
            raise UsageError(
                f"The model {model} has no preset “paper”",
                "It applies to `parser train --model biaffine` and `--model mpd`.",
            )
    elif preset and model is not ParserArchitecture.CHAINKIT:
        raise UsageError(f"The model {model} has no preset “{preset}”", "Omit --preset.")


def _create_inference_only_run(
    workspace: Workspace, gold: GoldData, name: str | None, seed: int
) -> tuple[Run, list[str]]:
    """Create a run that parses a custom lexicon with the shipped weights, so that Annotate has
    suggestions before any word is annotated.
    """
    shipped_config = load_shipped_metadata(workspace.lexicon, wordnet=False).config
    options = ParserRunOptions(
        model=ParserArchitecture.CHAINKIT,
        preset=ParserPreset.ADAPT,
        source=gold.origin,
        config=replace(shipped_config, epochs=0, warm_start=True),
        parse_all=True,
    )
    note = (
        f"Training needs {MIN_TRAINING_WORDS} annotated words, so this run "
        "only parses the lexicon with the shipped weights. "
        "Annotate suggests those parses until you train again."
    )
    return _write_run(workspace, name, seed, options, gold, ParserSplit([], [], [])), [note]


def _resolve_config(
    wordnet: bool, request: ParserTrainRequest, base_metadata: ModelMetadata | None
) -> tuple[ParserPreset | None, ParserConfig]:
    """Return the preset and config for `request`. `base_metadata` describes the shipped weights,
    and is None if they have seen any of the held-out words.
    """
    default_preset = ParserPreset.DEFAULT if wordnet else ParserPreset.MULTILINGUAL
    preset = request.preset
    if request.model is not ParserArchitecture.CHAINKIT:
        config = BASELINE_CONFIGS[request.model]
        if not config.model.is_trainable:
            return None, config
        config = replace(config, encoders=PARSER_PRESETS[default_preset].encoders)
        if preset is ParserPreset.PAPER:
            config = replace(config, **APPENDIX_C_OVERRIDES)
    else:
        can_warm_start = base_metadata and not (request.encoders or request.ensemble_size)
        preset = preset or (ParserPreset.ADAPT if can_warm_start else default_preset)
        config = PARSER_PRESETS[preset]
        if config.warm_start:
            if not (base_metadata and can_warm_start):
                raise UsageError(
                    "The shipped weights cannot be adapted here",
                    "Adapting does not allow --encoder or --members, and the dev and test words "
                    "must not be among ChainNet's train and dev words, which they have seen.",
                )
            config = replace(
                base_metadata.config,
                epochs=config.epochs,
                learning_rate=config.learning_rate,
                warm_start=True,
            )
    return preset, replace(
        config,
        encoders=tuple(map(normalize_model_name, request.encoders)) or config.encoders,
        wordnet=config.wordnet and wordnet,
        ensemble_size=request.ensemble_size or config.ensemble_size,
        epochs=request.epochs or config.epochs,
    )


def _write_run(
    workspace: Workspace,
    name: str | None,
    seed: int,
    options: ParserRunOptions,
    gold: GoldData,
    split: ParserSplit,
) -> Run:
    words = [reading for form in split.list_words() for reading in gold.words.readings(form)]
    data_files = {SPLIT_FILE: msgspec.json.encode(split), GOLD_FILE: msgspec.msgpack.encode(words)}
    if options.config.warm_start:
        base_metadata = load_shipped_metadata(workspace.lexicon, workspace.uses_wordnet)
        data_files[INHERITED_FILE] = msgspec.json.encode(base_metadata.training_words)
    return create_run_directory(
        workspace.project, KIND, name, seed, msgspec.to_builtins(options), data_files
    )
