"""The metadata in a parser's weights file, which can be read without torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from chainkit.errors import ChainkitError
from chainkit.lexicon.lexicon import Lexicon
from chainkit.runs.failures import require_models_extra
from chainkit.runs.run import Run
from chainkit.storage.paths import get_package_data_path
from chainkit.tasks.parser.config import ParserConfig
from chainkit.text import normalize_form
from chainkit.workspace import Workspace

FORMAT_VERSION = 1
"""Increment this whenever the features or the networks change."""
WORDNET_WEIGHTS_FILE = "parser.safetensors"
MULTILINGUAL_WEIGHTS_FILE = "parser-multilingual.safetensors"


class ModelMetadata(msgspec.Struct, frozen=True, kw_only=True):
    """The config, tag vocabulary and training data of a parser, stored in its safetensors
    header."""

    format: int = FORMAT_VERSION
    name: str
    config: ParserConfig = msgspec.field(name="recipe")
    seed: int
    tags: tuple[str, ...]
    training_words: tuple[str, ...]
    validation_words: tuple[str, ...] = msgspec.field(name="stopping_words")
    """These words contributed no gradient, but their loss selected the checkpoint."""

    @property
    def training_forms(self) -> frozenset[str]:
        """The normalized `training_words`."""
        return frozenset(map(normalize_form, self.training_words))

    @property
    def validation_forms(self) -> frozenset[str]:
        """The normalized `validation_words`."""
        return frozenset(map(normalize_form, self.validation_words))


class _SafetensorsHeader(msgspec.Struct):
    metadata: dict[str, str] = msgspec.field(name="__metadata__")


def get_shipped_weights_path(wordnet: bool) -> Path:
    """Return the path of the shipped WordNet weights if `wordnet`, else of the multilingual
    ones."""
    return get_package_data_path(WORDNET_WEIGHTS_FILE if wordnet else MULTILINGUAL_WEIGHTS_FILE)


def load_shipped_metadata(lexicon: Lexicon, wordnet: bool) -> ModelMetadata:
    """Return the metadata of `get_shipped_weights_path(wordnet)`. Its word lists are cleared unless
    `lexicon` is English, since Spanish *red* is not the *red* that was trained on.
    """
    metadata = read_model_metadata(get_shipped_weights_path(wordnet))
    if lexicon.language.lower().partition("-")[0] in ("en", "eng", "und"):
        return metadata
    return msgspec.structs.replace(metadata, training_words=(), validation_words=())


def get_run_weights_path(run: Run) -> Path:
    """Return the path of the best weights of `run` so far."""
    return run.directory / WORDNET_WEIGHTS_FILE


def find_weights(workspace: Workspace, run: Run | None) -> tuple[Path, ModelMetadata]:
    """Return the path and metadata of the best weights of `run`, or, if `run` is None, of the
    shipped weights for the lexicon of `workspace`.
    """
    if run is None:
        wordnet = workspace.uses_wordnet
        return get_shipped_weights_path(wordnet), load_shipped_metadata(workspace.lexicon, wordnet)
    if not (path := get_run_weights_path(run)).exists():
        raise ChainkitError(
            f"The run “{run.name}” has no weights yet",
            f"It is {run.get_status()}. To see its progress, run: chainkit runs watch {run.name}",
        )
    return path, read_model_metadata(path)


def read_model_metadata(path: Path) -> ModelMetadata:
    """Read the metadata from the header of the safetensors file at `path`."""
    require_models_extra()
    with translate_load_errors(path), path.open("rb") as file:
        # A safetensors file starts with the size of its JSON header, as a little-endian uint64.
        header_size = min(int.from_bytes(file.read(8), "little"), path.stat().st_size)
        header = msgspec.json.decode(file.read(header_size), type=_SafetensorsHeader)
        metadata = msgspec.json.decode(header.metadata["card"], type=ModelMetadata)
    if metadata.format != FORMAT_VERSION:
        raise ChainkitError(
            f"Cannot load {path}", "Another version of chainkit trained it. Train it again."
        )
    return metadata


@contextmanager
def translate_load_errors(path: Path, *error_types: type[Exception]) -> Iterator[None]:
    """Report I/O and decoding errors, and those of `error_types`, as damage to `path`."""
    caught_types: tuple[type[Exception], ...]
    caught_types = (OSError, KeyError, UnicodeError, msgspec.DecodeError, *error_types)
    try:
        yield
    except caught_types as error:
        raise ChainkitError(
            f"Cannot load {path}", "It is missing or damaged. Restore it, or train it again."
        ) from error
