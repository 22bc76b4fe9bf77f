"""Persistent user settings."""

__lazy_modules__ = ["json"]

import json  # Unlike msgspec, it reads UTF-16 and reports the line of an error.
from typing import Any, Literal

import msgspec

from chainkit.errors import ChainkitError
from chainkit.storage.files import read_bytes, write_bytes
from chainkit.storage.paths import get_settings_path, is_existing_path


class Settings(msgspec.Struct, frozen=True):
    """The content of the settings file. The field names are its JSON keys."""

    terms: Literal["lay", "paper"] = "lay"
    theme: str = "chainkit-dark"
    outline: bool = False
    dictionary: str = "https://en.wiktionary.org/wiki/{word}"
    keys: dict[str, str] = {}
    """Maps a binding id to the keys that override its default keys."""
    annotators: dict[str, str] = {}
    """Maps a project directory to the annotator name last used in it."""


def load_settings() -> Settings:
    """Read the settings file, with defaults for missing keys. Raise `ChainkitError` if it is
    invalid.
    """
    return msgspec.convert(_read_settings_file(), Settings)


def list_unknown_settings() -> list[str]:
    """Return the unrecognized keys of the settings file: typos, or keys of a newer version."""
    return [name for name in _read_settings_file() if name not in Settings.__struct_fields__]


def update_settings(**changes: Any) -> None:
    """Read the settings file again, apply `changes` by key, and write it with all other keys
    intact.
    """
    encoded = msgspec.json.encode(_read_settings_file() | changes)
    write_bytes(get_settings_path(), msgspec.json.format(encoded) + b"\n")


def _read_settings_file() -> dict[str, Any]:
    path = get_settings_path()
    if not is_existing_path(path):
        return {}
    try:
        stored: dict[str, Any] = json.loads(read_bytes(path) or "{}")
        msgspec.convert(stored, Settings)
    except (ValueError, RecursionError) as error:
        raise ChainkitError(
            f"Cannot read {path}", f"{error}. Fix the file, or delete it to use the defaults."
        ) from error
    return stored
