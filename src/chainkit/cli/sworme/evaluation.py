"""`sworme eval`: evaluate a run on lexical substitution trials."""

__lazy_modules__ = [
    "chainkit.cli.sworme",
    "chainkit.cli.sworme.adapter_reports",
    "chainkit.runs.events",
    "chainkit.runs.failures",
    "chainkit.runs.launcher",
    "chainkit.runs.run",
    "chainkit.tasks.ranking.config",
    "chainkit.tasks.sworme.config",
    "chainkit.tasks.sworme.datasets.split",
    "chainkit.tasks.sworme.evaluation",
    "chainkit.tasks.sworme.metrics",
    "chainkit.tasks.sworme.modeling.evaluator",
    "chainkit.tasks.sworme.trials",
    "chainkit.workspace",
]

import sys
from collections import Counter
from enum import StrEnum
from typing import Annotated

import typer

from chainkit.cli.common import JsonOption, ProjectOption, open_workspace, print_warning
from chainkit.cli.sworme import reports
from chainkit.cli.sworme.adapter_reports import print_adapter_scores
from chainkit.errors import UsageError
from chainkit.runs.events import RunStatus
from chainkit.runs.failures import require_models_extra
from chainkit.runs.launcher import require_single_process
from chainkit.runs.run import Run, list_runs, open_run
from chainkit.tasks.ranking.config import KIND as ADAPTER_KIND
from chainkit.tasks.sworme.config import KIND, SwormeRunOptions
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.evaluation import build_report, classify_alternations
from chainkit.tasks.sworme.metrics import summarize_trial
from chainkit.tasks.sworme.modeling.evaluator import evaluate_run
from chainkit.tasks.sworme.trials import read_ranking
from chainkit.workspace import Workspace

app = typer.Typer()


class EvaluationSplit(StrEnum):
    """The held-out word sets that `--on` selects."""

    TEST = "test"
    VALIDATION = "validation"


class NegativeSampling(StrEnum):
    """The negative sampling strategies that `--negatives` selects."""

    RANDOM = "random"
    NEAREST = "nearest"


@app.command("eval", epilog="Example: chainkit sworme eval contrastive-1 --negatives nearest")
def evaluate_substitution(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[RUN]", help="Run name. Default: the newest finished run."),
    ] = None,
    on: Annotated[
        EvaluationSplit,
        typer.Option(
            case_sensitive=False,
            help="Split to evaluate on. Tune hyperparameters on validation only.",
        ),
    ] = EvaluationSplit.TEST,
    negatives: Annotated[
        NegativeSampling,
        typer.Option(
            case_sensitive=False,
            help="Negative sampling: random (from the same alternation first), or the tokens "
            "nearest to the target.",
        ),
    ] = NegativeSampling.RANDOM,
    per_token: Annotated[
        int | None,
        typer.Option(min=1, help="Maximum number of trials per token.", show_default="1 or 2"),
    ] = None,
    all_usages: Annotated[
        bool, typer.Option("--all", help="Create a trial for every usage, as in the paper.")
    ] = False,
    directions: Annotated[
        bool,
        typer.Option(
            "--directions", help="Print one row per direction, with confidence intervals."
        ),
    ] = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Evaluate a run on substitution trials: how often the sibling token ranks first of 100."""
    require_single_process("Evaluating a run")
    if all_usages and per_token:
        raise UsageError("--all and --per-token are mutually exclusive", "Use only one of them.")
    role, use_nearest = Role(on), negatives is NegativeSampling.NEAREST
    trial_limit = sys.maxsize if all_usages else per_token
    has_default_trials = role is Role.TEST and trial_limit is None and not use_nearest
    with open_workspace(project) as workspace:
        run = _find_run(workspace, name)
    if run.kind == ADAPTER_KIND:
        if directions or not has_default_trials:
            raise UsageError(
                f"“{run.name}” is a warm start",
                "Its trials are fixed. Omit --on, --negatives, --per-token, "
                "--all and --directions.",
            )
        print_adapter_scores(run, as_json)
        return
    run.require_kind(KIND)
    with open_workspace(project) as workspace:
        options, status = run.load_options(SwormeRunOptions), run.get_status()
        # The saved validation trials come from the latest checkpoint, which may not be the best.
        can_use_saved_trials = has_default_trials and status is RunStatus.FINISHED
        if can_use_saved_trials and (saved := read_ranking(run, role)):
            outcomes = list(map(summarize_trial, saved.trials))
        else:
            require_models_extra()
            workspace.progress("Loading the model", 0, None)
            outcomes = list(
                map(
                    summarize_trial,
                    evaluate_run(run, role, trial_limit, use_nearest, workspace.progress),
                )
            )
        kinds = classify_alternations(workspace, (result.target.alternation for result in outcomes))
    if status is not RunStatus.FINISHED:
        print_warning(
            f"The run is {status}, so these are the scores of its best checkpoint so far."
        )
    if kinds is None:
        print_warning(
            "Scores by metaphor and metonymy require WordNet and ChainNet: `chainkit data fetch`."
        )
    max_trials_per_token = (
        None if all_usages else max(Counter(result.target for result in outcomes).values())
    )
    printer = reports.ReportPrinter(
        run, options, on, negatives, max_trials_per_token, build_report(outcomes, kinds)
    )
    if as_json:
        printer.print_json()
    else:
        printer.print_tables(directions)


def _find_run(workspace: Workspace, name: str | None) -> Run:
    """Return the run `name`, or the newest finished SWORME run if `name` is None."""
    if name is not None:
        return open_run(workspace.project, name)
    for run in list_runs(workspace.project, KIND):
        if run.get_status() is RunStatus.FINISHED:
            return run
    raise UsageError("No SWORME run has finished", "`chainkit sworme train` starts one.")
