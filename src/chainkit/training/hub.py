"""Cache-first access to the Hugging Face hub, and model versions. It imports no transformers."""

import hashlib
import logging
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants
from huggingface_hub.errors import HFValidationError

from chainkit.downloads.directories import is_offline
from chainkit.errors import UnavailableError
from chainkit.runs.failures import is_out_of_memory, wrap_pretrained_errors

_MODEL_FILE_SUFFIXES = (".safetensors", ".json", ".txt", ".model")
_MAX_TIMEOUT_SECONDS = 86_400
"""The hub's HTTP client raises OverflowError on a connect timeout above 2³¹ milliseconds."""


def load_cache_first[Loaded](name: str, load: Callable[[bool], Loaded]) -> Loaded:
    """Call `load(local_files_only)` on the cache, and on the hub only if the cache lacks a file."""
    # Otherwise transformers asks the hub to convert .bin weights, even with local_files_only.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    try:
        return load(True)
    except Exception as error:  # each tokenizer class raises its own type for a missing file
        if is_out_of_memory(error):
            raise
        if is_offline():
            raise UnavailableError(
                f"Cannot load the model “{name}”",
                f"CHAINKIT_OFFLINE is set, and {constants.HF_HUB_CACHE} has no "
                "complete, usable copy of it. Unset CHAINKIT_OFFLINE to download it, or run "
                f"`hf download {name} --cache-dir DIRECTORY` on another machine, copy that "
                "directory here, and set HF_HUB_CACHE=DIRECTORY.",
            ) from error
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    with wrap_pretrained_errors(name):
        return load(False)


@contextmanager
def suppress_library_output() -> Iterator[None]:
    """Drop Python warnings and the hub's notices, such as the one on unauthenticated requests."""
    huggingface_hub.utils.logging.set_verbosity(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        yield


def find_model_version(name: str) -> str | None:
    """The SHA-256 of a model directory, or the commit of a hub model's cached main branch.
    None if `name` is neither a directory nor in the cache."""
    if (directory := Path(name).expanduser()).is_dir():
        files = sorted(
            file
            for file in directory.iterdir()
            if file.suffix in _MODEL_FILE_SUFFIXES and file.is_file()
        )
        digests = [(f.name, _hash_file(f, f.stat().st_size, f.stat().st_ctime_ns)) for f in files]
        return hashlib.sha256(repr(digests).encode()).hexdigest()
    try:
        config_path = huggingface_hub.try_to_load_from_cache(name, "config.json")
    except HFValidationError:
        return None
    return Path(config_path).parent.name if isinstance(config_path, str) else None


@lru_cache(256)
def _hash_file(path: Path, size: int, change_time_ns: int) -> str:
    """`size` and `change_time_ns` only invalidate the memoized digest."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
