"""The directories of external data: the mirror and the download cache, which have one layout."""

import os
from pathlib import Path

from chainkit.storage.paths import get_cache_directory


def get_download_directory() -> Path:
    """Return the directory of downloads in the cache."""
    return get_cache_directory() / "downloads"


def list_search_paths(relative_path: str) -> list[Path]:
    """Return `relative_path` under CHAINKIT_MIRROR, if set, and under the download directory."""
    mirror = os.environ.get("CHAINKIT_MIRROR")
    mirrors = [Path(mirror).expanduser().absolute()] if mirror else []
    return [root / relative_path for root in [*mirrors, get_download_directory()]]


def is_offline() -> bool:
    """Return whether CHAINKIT_OFFLINE disables network access."""
    return os.environ.get("CHAINKIT_OFFLINE", "").lower() not in ("", "0", "false", "no")
