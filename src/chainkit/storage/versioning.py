"""The check that stored data is in a format that this version of chainkit reads."""

from pathlib import Path

from chainkit.errors import ChainkitError


def check_format_version(path: Path, version: int, supported_version: int) -> None:
    """Raise `ChainkitError` if `version`, read from `path`, exceeds `supported_version`."""
    if version > supported_version:
        raise ChainkitError(
            f"Cannot open {path}",
            f"A newer chainkit wrote it (format {version}; this one reads up to "
            f"{supported_version}). Upgrade chainkit. It was not modified.",
        )
