"""Distinguishing an existing project from a mistyped path."""

import shlex

from chainkit.errors import UsageError
from chainkit.project.database import Project
from chainkit.storage.paths import get_default_project_directory

_SUBDIRECTORIES = ("datasets", "runs")
"""A directory with one of these is a project even if it has no database yet."""


def require_project(project: Project) -> None:
    """Raise UsageError unless `project` is the default, exists, or is an empty directory."""
    directory = project.directory
    if project.exists or directory == get_default_project_directory().expanduser().resolve():
        return
    if directory.is_dir():
        names = {path.name for path in directory.iterdir()}
        if not names or not names.isdisjoint(_SUBDIRECTORIES):
            return
        cause = f"The directory has no {project.database_path.name}."
    elif directory.exists():
        cause = "The path is a file, but a project is a directory."
    else:
        cause = "The directory does not exist."
    raise UsageError(
        f"No project at {directory}",
        f"{cause} Check --project and CHAINKIT_PROJECT, or create it with "
        f"`chainkit init {shlex.quote(str(directory))}`.",
    )
