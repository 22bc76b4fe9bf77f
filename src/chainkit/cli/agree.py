"""`chainkit agree`: inter-annotator and intra-annotator agreement."""

__lazy_modules__ = [
    "chainkit.chains.model",
    "chainkit.drawing",
    "chainkit.evaluation.agreement.report",
    "chainkit.evaluation.agreement.word_comparison",
    "chainkit.sources.study",
    "chainkit.workflows",
    "rich.console",
]

import gc
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated, Any

import typer
from rich.console import RenderableType

from chainkit.chains.model import Label
from chainkit.cli.common import (
    EncodingOption,
    JsonOption,
    ProjectOption,
    UnblindOption,
    create_console,
    open_workspace,
    print_json,
    report_hidden_words,
)
from chainkit.drawing import agreement as agreement_drawing
from chainkit.errors import UsageError
from chainkit.evaluation.agreement.report import AgreementReport, measure_agreement
from chainkit.evaluation.agreement.word_comparison import WordAgreement
from chainkit.sources.study import build_inter_annotator_panel, build_intra_annotator_panel
from chainkit.workflows import raters

app = typer.Typer()


class Study(StrEnum):
    """The agreement studies of the ChainNet paper: inter-annotator and intra-annotator."""

    INTER = "inter"
    INTRA = "intra"


@app.command("agree", epilog="Example: chainkit agree ana.json ben.json")
def report_agreement(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE_OR_FILE]...",
            help="The raters to compare. Default: the project's annotators.",
        ),
    ] = None,
    study: Annotated[
        Study | None,
        typer.Option(
            case_sensitive=False,
            help="Reproduce Tables 2 and 3 of the ChainNet paper from its study data.",
        ),
    ] = None,
    within: Annotated[
        bool,
        typer.Option(
            "--within", help="Measure intra-annotator agreement, on each annotator's repeats."
        ),
    ] = False,
    by_annotator: Annotated[
        bool,
        typer.Option(
            "--by-annotator", help="Treat each annotator in a source or file as a separate rater."
        ),
    ] = False,
    top: Annotated[int, typer.Option(min=0, help="Number of disputed words to list.")] = 10,
    seed: Annotated[
        int, typer.Option(min=0, help="Random seed for the bootstrap confidence intervals.")
    ] = 0,
    unblind: UnblindOption = False,
    encoding: EncodingOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure inter-annotator or intra-annotator agreement: kappa, attachment scores and ARI."""
    if study and (sources or within or by_annotator):
        raise UsageError(
            "--study cannot be combined with raters, --within or --by-annotator",
            "Use --study alone, or name the study's raters as sources, such as study:author.",
        )
    gc.disable()  # all loaded objects live until exit, so garbage collection only costs time
    with open_workspace(project, encoding) as workspace:
        if study:
            panel = (
                build_inter_annotator_panel(workspace)
                if study is Study.INTER
                else build_intra_annotator_panel(workspace)
            )
        elif within:
            panel = raters.build_intra_rater_panel(workspace, sources or (), unblind)
        else:
            panel = raters.build_inter_rater_panel(workspace, sources or (), by_annotator, unblind)
        report = _remove_hidden_words(measure_agreement(panel, seed))
    report_hidden_words(panel.hidden_forms)
    if as_json:
        print_json(_serialize_report(report))
    else:
        _print_report(report, top)


def _remove_hidden_words(report: AgreementReport) -> AgreementReport:
    """Remove the words of blind queues from the report's word lists. The metrics are unchanged."""
    is_visible = report.panel.is_visible
    excluded = {
        reason: list(filter(is_visible, forms)) for reason, forms in report.excluded.items()
    }
    return report._replace(
        cases=[case for case in report.cases if is_visible(case.form)],
        excluded={reason: forms for reason, forms in excluded.items() if forms},
    )


def serialize_case(case: WordAgreement) -> dict[str, Any]:
    """Return the JSON record of `case`: its word, disagreement score, cause and raters."""
    return {
        "word": case.form,
        "disagreement": case.disagreement,
        "cause": case.cause,
        "raters": list(dict.fromkeys(rater for rater, _ in case.readings)),
        "left_out": case.exclusion_reason,
    }


def _print_report(report: AgreementReport, limit: int) -> None:
    sections: list[RenderableType] = [agreement_drawing.render_summary(report)]
    if report.word_count:
        sections += agreement_drawing.render_details(report)
    if disputed := _get_disputed_cases(report)[:limit]:
        sections.append(agreement_drawing.render_disputes(disputed))
    output = create_console()
    for index, section in enumerate(sections):
        output.line(min(index, 1))
        output.print(section)


def _get_disputed_cases(report: AgreementReport) -> list[WordAgreement]:
    return [case for case in report.cases if case.disagreement and not case.exclusion_reason]


def _serialize_report(report: AgreementReport) -> dict[str, Any]:
    estimates = report.metrics.items()
    return {
        "words": report.word_count,
        **_nest_dotted_keys((name, estimate.value) for name, estimate in estimates),
        "intervals": _nest_dotted_keys((name, estimate.interval) for name, estimate in estimates),
        "undefined": report.undefined_reasons,
        "raters": [rater.name for rater in report.panel.raters],
        "notes": report.panel.notes,
        "left_out": report.excluded,
        "pairs": [pair._asdict() for pair in report.pairs],
        "confusion": {
            first: {second: report.confusion[first, second] for second in Label} for first in Label
        },
        "features": {**report.features._asdict(), "indicative": True},
        "disagreements": list(map(serialize_case, _get_disputed_cases(report))),
    }


def _nest_dotted_keys(values: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Convert pairs such as `("a.b", 1)` to nested dictionaries such as `{"a": {"b": 1}}`."""
    tree: dict[str, Any] = {}
    for name, value in values:
        *path, leaf = name.split(".")
        node = tree
        for key in path:
            node = node.setdefault(key, {})
        node[leaf] = value
    return tree
