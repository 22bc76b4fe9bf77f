"""Finding a tagger's weights, and loading them only once there is text to tag."""

__lazy_modules__ = ["chainkit.tasks.tagger.modeling.predict"]

from functools import lru_cache
from pathlib import Path

from chainkit.corpus.readers.lines import compute_checksum
from chainkit.corpus.tagging import WEIGHTS_FILE, get_tagger_version, tag_files
from chainkit.errors import ChainkitError
from chainkit.lexicon.lexicon import open_wordnet
from chainkit.progress import ProgressCallback
from chainkit.project.database import Project
from chainkit.runs.failures import require_models_extra
from chainkit.runs.run import open_run
from chainkit.storage.paths import get_cache_directory, get_package_data_path
from chainkit.tasks.tagger.config import KIND
from chainkit.tasks.tagger.modeling.predict import Tagger


def find_weights(project: Project, name: str | None) -> Path:
    """Return the weights path of the finished run `name`, or the shipped one if `name` is None."""
    if name is None:
        return get_package_data_path(WEIGHTS_FILE)
    run = open_run(project, name, KIND)
    if not (run.directory / WEIGHTS_FILE).is_file():
        raise ChainkitError(
            f"The run “{run.name}” has no weights yet",
            f"It is {run.get_status()}, and must finish.",
        )
    return run.directory / WEIGHTS_FILE


@lru_cache(1)  # a dataset build may tag many files
def load_tagger(weights_path: Path, progress: ProgressCallback) -> Tagger:
    """Return the tagger with the weights at `weights_path`."""
    require_models_extra()
    lexicon = open_wordnet(progress)
    progress("Loading the tagger", 0, None)

    tagger = Tagger(weights_path, lexicon)
    progress("Loading the tagger", 1, 1)
    return tagger


def get_tagged_copy(path: Path, progress: ProgressCallback) -> Path:
    """Return the path of a tagged JSON Lines copy of the raw text at `path`. Copies are cached by
    file content and tagger version.
    """
    weights_path = get_package_data_path(WEIGHTS_FILE)
    # The file name is part of the key, since the sentence ids contain it.
    cache_path = (
        get_cache_directory()
        / "tagged"
        / f"{compute_checksum(path)[:24]}.{get_tagger_version(weights_path)}"
        / path.name
    )
    if not cache_path.is_file():
        tag_files(
            [path],
            cache_path,
            weights_path,
            lambda: load_tagger(weights_path, progress).tag_passages,
            progress,
        )
    return cache_path
