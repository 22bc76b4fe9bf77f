"""Create SWORME runs. A run stores its tokenized corpus, so its dataset may be deleted later."""

__lazy_modules__ = [
    "chainkit.chains.pos",
    "chainkit.corpus.corpora",
    "chainkit.corpus.readers.semcor",
    "chainkit.corpus.readers.wordnet_examples",
    "chainkit.corpus.syntax",
    "chainkit.tasks.sworme.datasets",
    "filelock",
]

from collections.abc import Mapping
from importlib.util import find_spec

import msgspec
from filelock import FileLock

from chainkit.chains.pos import NOUN
from chainkit.corpus.corpora import open_corpora
from chainkit.corpus.readers.semcor import SEMCOR
from chainkit.corpus.readers.wordnet_examples import WORDNET_EXAMPLES
from chainkit.corpus.syntax import SPACY_MODEL
from chainkit.errors import ChainkitError, UnavailableError
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.runs.failures import require_models_extra
from chainkit.runs.run import Run, check_run_name, create_run_directory, find_unused_name
from chainkit.tasks.sworme.config import (
    DEFAULT_ALPHA,
    KIND,
    PRESET_CONFIGS,
    Objective,
    Preset,
    SwormeRunOptions,
)
from chainkit.tasks.sworme.datasets import building
from chainkit.tasks.sworme.datasets.dataset import (
    USAGES_FILE,
    Dataset,
    get_datasets_directory,
    list_datasets,
    open_dataset,
)
from chainkit.tasks.sworme.datasets.partition import Partition
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.tokenization import TokenizedCorpus, tokenize_partition
from chainkit.workspace import Workspace

CORPUS_FILE = "corpus.npz"

_VALIDATION_SIZE_HINT = (
    "validation takes 10% of each alternation's words, and none if it has fewer than 5."
)


def create_run(
    workspace: Workspace,
    dataset: str | None = None,
    objective: Objective = Objective.CONTRASTIVE,
    preset: Preset = Preset.TINY,
    alpha: float = DEFAULT_ALPHA,
    seed: int = 0,
    name: str | None = None,
    overrides: Mapping[str, object] | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Run:
    """Split and tokenize a dataset, and create a run that is ready to start.

    Args:
        workspace: The workspace whose project stores the run.
        dataset: A dataset's name or directory, or None for the default of `resolve_dataset`.
        objective: The training objective.
        preset: The base hyperparameters.
        alpha: The fraction of non-validation words that are in the training split.
        seed: The seed for the word split and for training.
        name: The run's name, or None to derive one from `objective`.
        overrides: Changes to the preset, as in `SwormeConfig.apply_overrides`.
        progress: The progress callback.
    """
    require_models_extra()
    project = workspace.project
    if name is not None:
        check_run_name(project, name)
    hyperparameters = PRESET_CONFIGS[preset].apply_overrides(overrides or {})
    partition = Partition(resolve_dataset(workspace, dataset, progress), alpha, seed)
    for role in (Role.VALIDATION, Role.TEST):
        if partition.roles.count(role) < 2:
            raise ChainkitError(
                f"At α = {alpha}, {partition.dataset.name} has too few {role} words",
                "At least 2 are required. Build a dataset from more text"
                + (", or lower --alpha." if role is Role.TEST else f": {_VALIDATION_SIZE_HINT}"),
            )
    options = SwormeRunOptions(
        dataset=partition.dataset.name,
        dataset_checksum=partition.dataset.metadata.checksums[USAGES_FILE],
        objective=objective,
        preset=preset,
        alpha=alpha,
        hyperparameters=hyperparameters,
    )
    data = {
        CORPUS_FILE: tokenize_partition(
            partition, hyperparameters.max_vocabulary_size, progress
        ).to_bytes()
    }
    name = name or find_unused_name(project, objective)
    return create_run_directory(project, KIND, name, seed, msgspec.to_builtins(options), data)


def resolve_dataset(
    workspace: Workspace, name: str | None, progress: ProgressCallback = ignore_progress
) -> Dataset:
    """Open the dataset `name` or, if `name` is None, the newest dataset.

    If `name` is None and the project has no dataset, build one from SemCor or, if SemCor is
    unavailable, from WordNet's example sentences.
    """
    if name is not None or list_datasets(workspace.project):
        return open_dataset(workspace.project, name)
    get_datasets_directory(workspace.project).mkdir(parents=True, exist_ok=True)
    with FileLock(get_datasets_directory(workspace.project) / ".default.lock"):
        if existing_datasets := list_datasets(workspace.project):
            return existing_datasets[0]
        try:
            return _build_default_dataset(workspace, SEMCOR, progress)
        except UnavailableError:
            return _build_default_dataset(workspace, WORDNET_EXAMPLES, progress)


def load_corpus(run: Run) -> TokenizedCorpus:
    """Return the tokenized corpus stored in `run`."""
    return TokenizedCorpus.from_bytes(run.read_data(CORPUS_FILE))


def _build_default_dataset(
    workspace: Workspace, corpus_name: str, progress: ProgressCallback
) -> Dataset:
    has_parser = find_spec("spacy") and find_spec(SPACY_MODEL)
    options = (
        building.DatasetBuildOptions() if has_parser else building.DatasetBuildOptions(pos=(NOUN,))
    )
    meta_senses = workspace.meta_senses
    corpora = open_corpora([corpus_name], workspace.lexicon, lambda path: path, progress)
    directory = building.resolve_dataset_directory(
        workspace.project, None, corpus_name, replace=False
    )
    return building.build_dataset(directory, corpora, meta_senses, options, progress)
