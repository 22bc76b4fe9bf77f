"""The terminal workbench for polysemy. docs/python.md describes this API."""

__lazy_modules__ = [
    "chainkit.chains.source",
    "chainkit.project.validation",
    "chainkit.tasks.sworme.evaluation",
    "chainkit.tasks.sworme.trials",
    "chainkit.workspace",
    "os",
]

from os import PathLike
from typing import Literal

from chainkit.chains.source import Source
from chainkit.project.validation import require_project
from chainkit.tasks.sworme.evaluation import load_saved_trials
from chainkit.tasks.sworme.trials import RankedTrial
from chainkit.workspace import Workspace


def load(
    source: str | PathLike[str] = "chainnet", project: str | PathLike[str] | None = None
) -> Source:
    """Open `source`, which is the name of a source or the path of an annotation file.

    `project` is the project directory. It defaults to CHAINKIT_PROJECT, or else the default
    project.
    """
    workspace = Workspace.open(project)
    require_project(workspace.project)
    return workspace.open_source_or_file(source)


def load_trials(
    run: str,
    split: Literal["validation", "test"] = "test",
    project: str | PathLike[str] | None = None,
) -> list[RankedTrial]:
    """Return the ranked trials that the SWORME run named `run` saved for `split`.

    A run saves its validation trials at each evaluation, and its test trials when it ends.
    Raise `ChainkitError` if it has not saved them yet.
    """
    workspace = Workspace.open(project)
    require_project(workspace.project)
    return load_saved_trials(workspace.project, run, split)
