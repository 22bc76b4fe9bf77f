"""Creating an FLU run. The run stores its examples, so it does not depend on the downloads."""

__lazy_modules__ = ["chainkit.tasks.sworme.data"]

from pathlib import Path

import msgspec
from msgspec.structs import replace

from chainkit.errors import ChainkitError
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.runs.failures import require_models_extra
from chainkit.runs.run import Run, check_run_name, create_run_directory, find_unused_name
from chainkit.tasks.flu.baselines import PhraseTable
from chainkit.tasks.flu.config import (
    FLU_PRESETS,
    KIND,
    ChainingObjective,
    FluConfig,
    FluPreset,
    FluRunOptions,
)
from chainkit.tasks.flu.examples import FluSplit, FluTask
from chainkit.tasks.flu.splits import load_split, subsample_split
from chainkit.tasks.sworme.data import resolve_dataset
from chainkit.tasks.sworme.datasets.dataset import METADATA_FILE, USAGES_FILE, Dataset
from chainkit.workspace import Workspace

_SPLIT_FILE, _PHRASE_TABLE_FILE = "split.json", "phrases.json"


def create_run(
    workspace: Workspace,
    task: FluTask,
    config: FluConfig = FLU_PRESETS[FluPreset.QUICK],
    chaining: ChainingObjective = ChainingObjective.NONE,
    dataset: str | None = None,
    seed: int = 0,
    name: str | None = None,
    progress: ProgressCallback = ignore_progress,
    chaining_steps: int | None = None,
) -> Run:
    """Create the directory of an FLU run, without starting it.

    Args:
        workspace: Provides the project and its datasets.
        task: The benchmark to fine-tune on.
        config: The hyperparameters.
        chaining: The objective of the chaining stage, if any.
        dataset: The name of the SWORME dataset for chaining. None: the default dataset.
        seed: Seeds the subsampling and the training.
        name: The run's name. None: derived from `task`.
        progress: Receives download and dataset build progress.
        chaining_steps: The maximum number of chaining steps. None: the default.
    """
    require_models_extra()
    project = workspace.project
    if name is not None:
        check_run_name(project, name)
    if (directory := Path(config.model).expanduser()).is_dir():
        config = replace(config, model=str(directory.resolve()))
    options = FluRunOptions(task=task, config=config, repeats_bos=False)
    if chaining is not ChainingObjective.NONE:
        chaining_dataset = resolve_dataset(workspace, dataset, progress)
        directory = chaining_dataset.directory
        if directory.is_relative_to(project.directory):  # so that the project can move
            directory = directory.relative_to(project.directory)
        options = replace(
            options,
            chaining=chaining,
            dataset=str(directory),
            dataset_checksum=chaining_dataset.metadata.checksums[USAGES_FILE],
            chaining_steps=chaining_steps,
        )
    split = load_split(task, progress)
    data_files = {
        _SPLIT_FILE: msgspec.json.encode(subsample_split(split, config.sample_size, seed))
    }
    if task is FluTask.IMPLI:
        table = PhraseTable.from_examples([*split.train, *split.validation])
        data_files[_PHRASE_TABLE_FILE] = msgspec.json.encode(table, order="deterministic")
    name = name or find_unused_name(project, task)
    return create_run_directory(project, KIND, name, seed, msgspec.to_builtins(options), data_files)


def load_chaining_dataset(run: Run) -> Dataset:
    """Return the chaining dataset of `run`, after verifying its checksum. It is too large to copy
    into the run directory.
    """
    options = run.load_options(FluRunOptions)
    assert options.dataset is not None
    dataset = Dataset(run.project_directory / options.dataset)
    exists = (dataset.directory / METADATA_FILE).exists()
    if not exists or dataset.metadata.checksums[USAGES_FILE] != options.dataset_checksum:
        raise ChainkitError(
            f"The dataset “{dataset.name}” {'has been rebuilt' if exists else 'is missing'}",
            f"Restore {dataset.directory} to its contents when the run was created, "
            "or start a new run.",
        )
    return dataset


def load_run_split(run: Run) -> FluSplit:
    """Return the examples stored in `run`."""
    return msgspec.json.decode(run.read_data(_SPLIT_FILE), type=FluSplit)


def load_phrase_table(run: Run) -> PhraseTable | None:
    """Return the baseline stored in `run`, or None for Fig-QA. It was built from all of IMPLI's
    training rows, regardless of the run's sample size.
    """
    if _PHRASE_TABLE_FILE not in run.config.checksums:
        return None
    return msgspec.json.decode(run.read_data(_PHRASE_TABLE_FILE), type=PhraseTable)
