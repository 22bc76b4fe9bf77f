"""`sworme train`, and the options that `sworme sweep` shares with it."""

__lazy_modules__ = ["chainkit.runs.run", "chainkit.tasks.sworme.data"]

from typing import Annotated

import typer

from chainkit.cli.common import JsonOption, ProjectOption, open_workspace, print_message
from chainkit.cli.runs import DetachOption, launch_run
from chainkit.errors import UsageError
from chainkit.runs.run import format_command_line
from chainkit.tasks.sworme.config import DEFAULT_ALPHA, Objective, Preset
from chainkit.tasks.sworme.data import create_run

app = typer.Typer()

DatasetOption = Annotated[
    str | None,
    typer.Option(help="Dataset name or directory. Default: the newest, or one built from SemCor."),
]
OverridesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="Override a hyperparameter of the preset. Repeatable."
    ),
]


@app.command("train", epilog="Example: chainkit sworme train --objective analogical --alpha 0.6")
def train_encoder(
    dataset: DatasetOption = None,
    objective: Annotated[
        Objective,
        typer.Option(
            case_sensitive=False,
            help="Training objective. contrastive is chainkit's; the others are the paper's.",
        ),
    ] = Objective.CONTRASTIVE,
    preset: Annotated[
        Preset, typer.Option(case_sensitive=False, help="Model size preset. paper requires a GPU.")
    ] = Preset.TINY,
    alpha: Annotated[
        float, typer.Option(help="Fraction of words in the training set (α), less than 1.")
    ] = DEFAULT_ALPHA,
    seed: Annotated[
        int,
        typer.Option(min=0, max=2**32 - 1, help="Random seed for the split and for training."),
    ] = 0,
    name: Annotated[str | None, typer.Option(metavar="RUN", help="Name for the new run.")] = None,
    settings: OverridesOption = None,
    detach: DetachOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Train a model from scratch. `chainkit runs` can watch, stop and resume the run."""
    config_overrides = parse_overrides(settings)
    with open_workspace(project, allow_missing=True) as workspace:
        run = create_run(
            workspace,
            dataset,
            objective,
            preset,
            alpha,
            seed,
            name,
            config_overrides,
            workspace.progress,
        )
    launch_run(run, detach, as_json)
    if not (detach or as_json):
        print_message(
            "For its test scores: "
            f"{format_command_line(run.project_directory, 'sworme', 'eval', run.name)}"
        )


def parse_overrides(settings: list[str] | None) -> dict[str, str]:
    """Parse the NAME=VALUE strings in `settings`, from --set, into a dictionary."""
    values = {}
    for setting in settings or ():
        name, separator, value = setting.partition("=")
        if not separator:
            raise UsageError(
                f"--set “{setting}” has no value", "Use NAME=VALUE, as in --set layers=4"
            )
        values[name.strip()] = value.strip()
    return values
