"""`chainkit adjudicate`: resolve disagreements between annotators."""

__lazy_modules__ = [
    "chainkit.drawing.agreement",
    "chainkit.evaluation.agreement.raters",
    "chainkit.evaluation.agreement.word_comparison",
    "chainkit.project",
    "chainkit.project.adjudication",
    "chainkit.project.sources",
    "chainkit.workflows.raters",
    "chainkit.workspace",
]

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from chainkit.cli.agree import serialize_case
from chainkit.cli.common import (
    EncodingOption,
    JsonOption,
    ProjectOption,
    UnblindOption,
    create_console,
    open_workspace,
    print_json,
    print_message,
    report_hidden_words,
    set_project_directory,
)
from chainkit.cli.screens import open_screen
from chainkit.drawing.agreement import render_disputes
from chainkit.errors import ChainkitError, UsageError
from chainkit.evaluation.agreement.raters import RaterPanel
from chainkit.evaluation.agreement.word_comparison import (
    RaterReading,
    WordAgreement,
    compare_readings,
    rank_by_disagreement,
)
from chainkit.project import adjudication
from chainkit.project.adjudication import (
    Decision,
    find_acceptable_cases,
    load_decisions,
    record_decision,
)
from chainkit.project.sources import ProjectSource
from chainkit.text import format_count, format_list
from chainkit.workflows.raters import build_inter_rater_panel
from chainkit.workspace import Workspace

app = typer.Typer()

RatersOption = Annotated[
    list[str] | None,
    typer.Option(
        "--rater",
        metavar="SOURCE_OR_FILE",
        help="A rater to compare. Repeatable. Default: the project's annotators.",
    ),
]
MAX_LISTED_WORDS = 20

AdjudicatorOption = Annotated[
    str | None,
    typer.Option("--as", metavar="NAME", help="The adjudicator's name, stored with the decision."),
]


@app.callback(invoke_without_command=True, epilog="Example: chainkit adjudicate list")
def run_adjudicate_group(
    context: typer.Context,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Resolve disagreements into the source `adjudicated`. With no command, list open words."""
    set_project_directory(project)
    if context.invoked_subcommand is None:
        list_open_words(as_json=as_json)
    elif as_json:
        raise UsageError(
            "--json precedes the subcommand", f"Put it after `{context.invoked_subcommand}`."
        )


@app.command("list", epilog="Example: chainkit adjudicate list --all")
def list_open_words(
    raters: RatersOption = None,
    list_all: Annotated[
        bool, typer.Option("--all", help="List all open words, not only the first 20.")
    ] = False,
    unblind: UnblindOption = False,
    encoding: EncodingOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Count the adjudicated words and list the open ones, highest disagreement first."""
    with open_workspace(project, encoding) as workspace:
        panel, cases = _load_cases(workspace, raters, unblind)
        decisions_by_form = load_decisions(workspace.project)
    report_hidden_words(panel.hidden_forms)
    undecided = [case for case in cases if case.form not in decisions_by_form]
    revised = [
        case
        for case in cases
        if case.form in decisions_by_form and not decisions_by_form[case.form].is_current
    ]
    decided_count = len(cases) - len(undecided) - len(revised)
    undecided = [case for case in undecided if panel.is_visible(case.form)]
    revised = [case for case in revised if panel.is_visible(case.form)]
    if as_json:
        print_json(
            {
                "words": len(cases),
                "settled": decided_count,
                "open": [
                    serialize_case(case) | {"revised_by": _get_revisers(case, decisions_by_form)}
                    for case in revised + undecided
                ],
            }
        )
        return
    print_message(
        f"{format_count(len(cases), 'word')}: {decided_count:,} adjudicated, "
        f"{len(cases) - decided_count:,} open."
    )
    for case in revised:
        print_message(f"{case.form}: {decisions_by_form[case.form]}")
    if listed := undecided if list_all else undecided[:MAX_LISTED_WORDS]:
        create_console().print(render_disputes(listed, "Open"))
    if len(listed) < len(undecided):
        print_message(f"--all lists the other {len(undecided) - len(listed):,}.")
    if undisputed_count := len(find_acceptable_cases(cases, decisions_by_form)):
        print_message(
            "`chainkit adjudicate accept` adjudicates the "
            f"{undisputed_count:,} on which the raters agree."
        )
    if single_rater_count := sum(case.has_one_rater for case in undecided):
        print_message(
            "`chainkit adjudicate accept --single` also accepts the "
            f"{single_rater_count:,} with one rater."
        )


@app.command("open", epilog="Example: chainkit adjudicate open banco --as lead")
def open_agreement_screen(
    word: Annotated[str | None, typer.Argument(help="The word to open first.")] = None,
    raters: RatersOption = None,
    adjudicator: AdjudicatorOption = None,
    project: ProjectOption = None,
) -> None:
    """Open the Agreement screen to compare readings and select, edit or keep them."""
    open_screen(
        "agreement", project, adjudicator, save_annotator=False, word=word, raters=raters or []
    )


@app.command("keep", epilog="Example: chainkit adjudicate keep banco ana ben --as lead")
def keep_readings(
    word: Annotated[str, typer.Argument(help="The word to adjudicate.")],
    raters: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE_OR_FILE...",
            help="The raters whose readings to keep. Several are stored as equally valid.",
        ),
    ],
    adjudicator: AdjudicatorOption = None,
    encoding: EncodingOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Adjudicate a word by keeping one or more raters' readings. Replaces any earlier decision."""
    with _open_workspace_as(adjudicator, project, encoding, allow_missing=True) as workspace:
        case = _build_case(workspace, raters, word)
        decision = record_decision(workspace.project, case, case.readings, workspace.annotator)
    if as_json:
        reading_count = len(decision.submission.readings)
        print_json(
            {"word": case.form, "readings": reading_count, "settled_by": workspace.annotator}
        )
    else:
        print_message(f"{case.form}: {decision}")


@app.command("accept", epilog="Example: chainkit adjudicate accept --single --as lead")
def accept_undisputed_words(
    include_single_rater: Annotated[
        bool, typer.Option("--single", help="Also accept words that only one rater annotated.")
    ] = False,
    unblind: UnblindOption = False,
    raters: RatersOption = None,
    adjudicator: AdjudicatorOption = None,
    encoding: EncodingOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Accept every word whose chains all raters agree on. Earlier decisions are unchanged."""
    with _open_workspace_as(
        adjudicator, project, encoding, allow_missing=bool(raters)
    ) as workspace:
        panel, cases = _load_cases(workspace, raters, unblind)
        decisions_by_form = adjudication.load_decisions(workspace.project)
        undisputed = adjudication.find_acceptable_cases(
            cases, decisions_by_form, include_single_rater
        )
        accepted = adjudication.accept_cases(workspace.project, undisputed, workspace.annotator)
    decided_forms = {
        form for form, decision in (decisions_by_form | accepted).items() if decision.is_current
    }
    open_forms = [case.form for case in cases if case.form not in decided_forms]
    visible_open_forms = list(filter(panel.is_visible, open_forms))
    report_hidden_words(panel.hidden_forms)
    if as_json:
        print_json({"accepted": len(accepted), "open": visible_open_forms})
        return
    print_message(f"Accepted {format_count(len(accepted), 'word')}.")
    if visible_open_forms:
        print_message(f"Still open: {format_list(visible_open_forms)}.")
    elif not open_forms:
        print_message("No words are open.")


@app.command("withdraw", epilog="Example: chainkit adjudicate withdraw banco --as lead")
def withdraw_decision(
    word: Annotated[str, typer.Argument(help="An adjudicated word.")],
    adjudicator: AdjudicatorOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Undo the decision on a word and reopen it. The decision stays in the word's history."""
    with _open_workspace_as(adjudicator, project) as workspace:
        form = adjudication.withdraw_decision(
            workspace.project, word, workspace.annotator
        ).word.form
    if as_json:
        print_json({"word": form, "withdrawn_by": workspace.annotator})
    else:
        print_message(f"{form} is open again. `chainkit queue history` still lists the decision.")


@contextmanager
def _open_workspace_as(
    adjudicator: str | None,
    project: Path | None,
    encoding: str | None = None,
    allow_missing: bool = False,
) -> Iterator[Workspace]:
    """Open the workspace as `adjudicator`, without changing the project's saved annotator name."""
    with open_workspace(project, encoding, allow_missing) as workspace:
        if adjudicator is not None:
            workspace.set_annotator(adjudicator)
        yield workspace


def _load_cases(
    workspace: Workspace, raters: Sequence[str] | None, unblind: bool
) -> tuple[RaterPanel, list[WordAgreement]]:
    panel = build_inter_rater_panel(workspace, raters or (), unblind=unblind)
    return panel, rank_by_disagreement(panel)


def _build_case(workspace: Workspace, raters: Sequence[str], form: str) -> WordAgreement:
    """Collect the readings of `form` from `raters`, with the metadata of each external source."""
    readings_by_rater, credits = [], {}
    for rater in raters:
        source = workspace.open_source_or_file(rater)
        if not (words := source.readings(form)):
            raise ChainkitError(
                f"Cannot adjudicate “{form}”", f"{source.name} has no reading of it."
            )
        if isinstance(source, ProjectSource):
            rater = source.name
        else:
            credits[rater] = source.metadata
        readings_by_rater.append([RaterReading(rater, word) for word in words])
    return compare_readings(readings_by_rater)._replace(credits=credits)


def _get_revisers(
    case: WordAgreement, decisions_by_form: Mapping[str, Decision]
) -> tuple[str, ...]:
    return decisions_by_form[case.form].revised_by if case.form in decisions_by_form else ()
