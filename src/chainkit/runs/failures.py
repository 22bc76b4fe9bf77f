"""Conversion of model loading and training failures into user-facing errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from chainkit.error_reports import log_crash
from chainkit.errors import ChainkitError, UnavailableError

_MODELS_EXTRA_PACKAGES = ("torch", "accelerate", "peft", "safetensors", "transformers")
# The CPU allocator raises a plain RuntimeError, so only the message identifies the cause.
_OUT_OF_MEMORY_MESSAGES = (
    "out of memory",
    "Cannot allocate memory",
    "can't allocate memory",
    "not enough memory",
)


def require_models_extra() -> None:
    """Raise `ChainkitError` if a package of the `models` extra is missing. Imports none of them."""
    if missing := [package for package in _MODELS_EXTRA_PACKAGES if find_spec(package) is None]:
        raise ChainkitError(
            "This needs the models extra",
            f"Missing packages: {', '.join(missing)}. In your checkout of chainkit, run: "
            "pip install '.[models]'",
        )


@contextmanager
def wrap_pretrained_errors(name: str) -> Iterator[None]:
    """Convert errors of `from_pretrained` into an `UnavailableError` for the model `name`."""
    try:
        yield
    except Exception as error:  # the HTTP client and each file reader raise their own types
        if is_out_of_memory(error) or isinstance(error, ChainkitError):
            raise
        raise UnavailableError(
            f"Cannot load the model “{name}”",
            "Check the name on huggingface.co and your connection. With no network, download it "
            f"elsewhere with `hf download {name} --cache-dir DIR`, copy the directory here, and "
            "set HF_HUB_CACHE=DIR. "
            f"({str(error).partition(chr(10))[0]})",
        ) from error


def is_out_of_memory(error: Exception) -> bool:
    """Return whether `error` reports a failed CPU or GPU memory allocation."""
    return isinstance(error, MemoryError) or any(
        text in str(error) for text in _OUT_OF_MEMORY_MESSAGES
    )


def convert_error(error: Exception) -> ChainkitError:
    """Convert `error` to a `ChainkitError`. An unexpected error is logged as a crash."""
    if isinstance(error, ChainkitError):
        return error
    if is_out_of_memory(error):
        return ChainkitError(
            "Out of memory",
            "Close other programs and try again, or choose a smaller model. "
            "If GPU memory is exhausted, set CUDA_VISIBLE_DEVICES='' to use the CPU.",
        )
    if isinstance(error, OSError) and error.strerror:
        return ChainkitError(f"Cannot use {error.filename or 'the disk'}", f"{error.strerror}.")
    return log_crash(error)
