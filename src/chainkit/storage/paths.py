"""chainkit's standard paths: all under CHAINKIT_HOME if it is set, or else platform defaults."""

__lazy_modules__ = ["platformdirs"]

import os
from pathlib import Path

import platformdirs


def _get_base_directory(home_subdirectory: str, platform_attribute: str) -> Path:
    if home := os.environ.get("CHAINKIT_HOME"):
        return Path(home).expanduser() / home_subdirectory
    base: Path = getattr(platformdirs.PlatformDirs("chainkit", appauthor=False), platform_attribute)
    return base


def get_cache_directory() -> Path:
    """Return the directory for data that can be downloaded or built again."""
    return _get_base_directory("cache", "user_cache_path")


def get_log_directory() -> Path:
    """Return the directory for crash logs."""
    return _get_base_directory("logs", "user_log_path")


def get_settings_path() -> Path:
    """Return the path of the user's settings file."""
    return _get_base_directory("", "user_config_path") / "settings.json"


def get_default_project_directory() -> Path:
    """Return the directory of the project that is used when none is specified."""
    return _get_base_directory("", "user_data_path") / "project"


def is_existing_path(path: Path) -> bool:
    """Return whether `path` exists. Raise `OSError` if that is unknown, as for lack of permission.

    From Python 3.14 on, `Path.exists` returns False in that case.
    """
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def get_package_data_path(name: str) -> Path:
    """Return the path of `name` in `data/`: inside the package in a wheel, else in the checkout."""
    package_directory = Path(__file__).parents[1]
    wheel_directory = package_directory / "data"
    if wheel_directory.is_dir():
        return wheel_directory / name
    return package_directory.parents[1] / "data" / name
