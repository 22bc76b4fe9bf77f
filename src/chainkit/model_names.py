"""Names of pretrained models. This module has no slow imports, so `--help` can use it."""

from pathlib import Path

from chainkit.storage.paths import is_existing_path

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def normalize_model_name(name: str) -> str:
    """Return the absolute path of `name` if it is a local directory, or else `name` unchanged.

    A run can then be resumed from any working directory.
    """
    directory = Path(name).expanduser()
    # An inaccessible directory must not be treated as the name of a Hugging Face model.
    return str(directory.resolve()) if is_existing_path(directory) and directory.is_dir() else name
