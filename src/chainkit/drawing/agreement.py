"""Render an agreement report as Rich text and tables, for both the CLI and the TUI."""

import re
from collections.abc import Iterable, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from chainkit.chains.model import Label
from chainkit.evaluation.agreement.metrics import FILTERS, LABELS
from chainkit.evaluation.agreement.report import AgreementReport, PairAgreement
from chainkit.evaluation.agreement.word_comparison import ExclusionReason, WordAgreement
from chainkit.evaluation.statistics import Estimate
from chainkit.text import format_count, format_list, sanitize_line

UNDEFINED = "undefined"
MAX_MATRIX_RATERS = 6
"""The matrix of more raters would not fit in 80 columns, so their pairs are listed instead."""


def render_summary(report: AgreementReport) -> Text:
    """Render the raters of `report`, its word count, and the reasons for excluded words."""
    names = [rater.name for rater in report.panel.raters]
    word_count_text = f"{format_count(report.word_count, 'word')} counted"
    if report.panel.is_intra_annotator:
        counts_by_annotator = ", ".join(f"{pair.raters[0]} {pair.words:,}" for pair in report.pairs)
        heading = f"Within {format_count(len(report.pairs), 'annotator')}: {word_count_text}"
        lines = [counts_by_annotator]
    else:
        heading, lines = (
            f"Between {format_count(len(names), 'rater')}: {word_count_text}",
            [format_list(names, 12)],
        )
    for reason, forms in report.excluded.items():
        examples = "" if reason is ExclusionReason.ONE_RATER else f" ({format_list(forms, 3)})"
        lines.append(
            f"Left out: {format_count(len(forms), 'word')} {reason.description}{examples}."
        )
    lines += report.panel.notes
    if not report.word_count:
        lines.append(f"Every metric is {UNDEFINED}. {report.undefined_reasons['ari']}")
    return Text("\n").join([Text(heading, "bold"), *(Text(sanitize_line(x)) for x in lines if x)])


def render_details(report: AgreementReport) -> list[RenderableType]:
    """Render all tables of `report`, which must include at least one word."""
    return [
        render_metrics(report),
        render_rater_matrix(report),
        render_confusion_matrix(report),
        render_feature_overlap(report),
    ]


def render_metrics(report: AgreementReport) -> RenderableType:
    """Render the metrics of `report`: ARI, and those of the paper's Tables 2 and 3."""

    def render_cell(name: str) -> Text:
        if name not in report.metrics or ("prototype" in name and not name.endswith("all")):
            return Text()  # under AP and AC, prototype agreement is always perfect
        return _render_estimate(report.metrics[name], percent=name != "ari" and "kappa" not in name)

    table = _create_table("", "All", "AP", "AC", justify="left")
    table.add_row(Text("Homonymy ARI"), render_cell("ari"))
    for measure, symbol in (("kappa", "κ"), ("percent", "%")):
        for label in LABELS:
            cells = (render_cell(f"labels.{label}.{measure}.{name}") for name in FILTERS)
            table.add_row(Text(f"{label.capitalize()} {symbol}"), *cells)
    for measure in ("uuas", "ulas"):
        table.add_row(
            Text(f"{measure.upper()} %"), *(render_cell(f"{measure}.{n}") for n in FILTERS)
        )
    legend = [
        "AP: words with agreed prototypes. AC: senses with agreed connections.",
        "In brackets: 95% bootstrap intervals over words."
        if report.word_count > 1
        else "Intervals need at least two words.",
        *(f"Undefined: {reason}" for reason in dict.fromkeys(report.undefined_reasons.values())),
    ]
    return Group(table, Text("\n".join(legend), "dim"))


def render_rater_matrix(report: AgreementReport) -> RenderableType:
    """Render the agreement of each pair of raters in `report`, as a matrix or as a list."""
    names = [rater.name for rater in report.panel.raters]
    short_name_by_rater = shorten_names(names)
    if not 2 < len(names) <= MAX_MATRIX_RATERS or report.panel.is_intra_annotator:
        table = _create_table("Rater by rater", "words", "ARI", "labels %", "UUAS %", "ULAS %")
        for pair in filter(lambda pair: pair.words, report.pairs):
            scores = (_format_number(x, percent=True) for x in (pair.labels, pair.uuas, pair.ulas))
            row = " · ".join(map(short_name_by_rater.__getitem__, pair.raters)), f"{pair.words:,}"
            table.add_row(*map(Text, (*row, _format_number(pair.ari), *scores)))
        return table
    pairs = {pair.raters: pair for pair in report.pairs}
    table = _create_table("Rater by rater", *(str(number) for number in range(1, len(names) + 1)))
    for number, row_rater in enumerate(names, start=1):
        cells = (
            _render_pair_cell(
                pairs.get((row_rater, column_rater)), pairs.get((column_rater, row_rater))
            )
            for column_rater in names
        )
        table.add_row(Text(f"{number} {short_name_by_rater[row_rater]}"), *cells)
    return Group(table, Text("Above the diagonal: ULAS %. Below: words in common.", "dim"))


def render_confusion_matrix(report: AgreementReport) -> RenderableType:
    """Render the label confusion matrix of `report`, with row percentages."""
    table = _create_table("Confusion", *Label)
    for row_label in Label:
        row = [report.confusion[row_label, column_label] for column_label in Label]
        cells = (f"{n:,} {f'({n / sum(row):.0%})':>6}" if sum(row) else "0" for n in row)
        table.add_row(Text(row_label), *map(Text, cells))
    if report.panel.is_intra_annotator:
        legend = "Senses. Rows: the first pass. Columns: the repeat."
    elif report.is_directed:
        legend = "Senses. Rows: {}. Columns: {}.".format(*report.pairs[0].raters)
    else:
        legend = "Senses. Rows: one rater's label. Columns: another rater's label."
    return Group(table, Text(sanitize_line(legend), "dim"))


def render_feature_overlap(report: AgreementReport) -> Text:
    """Render the feature overlap of `report` as one sentence."""
    pair_count, overlap, chance_overlap = report.features
    if overlap is None:
        description = f"It is {UNDEFINED}: no two raters gave slippages for the same metaphor."
    else:
        description = (
            f"{overlap:.0%} of {format_count(pair_count, 'pair')} of slippages share a content word"
        )
        description += "." if chance_overlap is None else f" ({chance_overlap:.0%} by chance)."
    return Text.assemble(("Features of agreed metaphors (only indicative)\n", "bold"), description)


def render_disputes(cases: Iterable[WordAgreement], heading: str = "Most disputed") -> Table:
    """Render a table, titled `heading`, of the disagreement and its cause for each of `cases`."""
    table = _create_table(heading, "disagreement", "cause")
    for case in cases:
        table.add_row(
            Text(sanitize_line(case.form)), Text(format_disagreement(case)), Text(case.status_text)
        )
    return table


def format_disagreement(case: WordAgreement) -> str:
    """Format the disagreement of `case` as a percentage, or as a dash if it is undefined."""
    return "–" if case.disagreement is None else f"{case.disagreement:.0%}"


def shorten_names(names: Sequence[str]) -> dict[str, str]:
    """Map each of `names` to itself without their common prefix, such as `study:`."""
    parts = [re.split("(?<=[:/])(?=.)", name) for name in names]
    while parts and all(
        len(name_parts) > 1 and name_parts[0] == parts[0][0] for name_parts in parts
    ):
        parts = [name_parts[1:] for name_parts in parts]
    return {
        name: sanitize_line("".join(name_parts))
        for name, name_parts in zip(names, parts, strict=True)
    }


def _create_table(*headings: str, justify: str = "right") -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column(Text(headings[0]), overflow="fold")
    for heading in headings[1:]:
        table.add_column(Text(heading), justify=justify, no_wrap=True)  # type: ignore[arg-type]
    return table


def _render_pair_cell(upper_pair: PairAgreement | None, lower_pair: PairAgreement | None) -> Text:
    if upper_pair:
        return Text(_format_number(upper_pair.ulas, percent=True))
    return Text(f"{lower_pair.words:,}" if lower_pair else "·", "dim")


def _render_estimate(estimate: Estimate, percent: bool) -> Text:
    text = Text(f"{_format_number(estimate.value, percent):>5}")
    if estimate.interval:
        low, high = (
            _format_number(bound, percent, low_precision=True) for bound in estimate.interval
        )
        text.append(f" [{low}, {high}]", "dim")
    return text


def _format_number(value: float | None, percent: bool = False, low_precision: bool = False) -> str:
    if value is None:
        return UNDEFINED
    if percent:
        return f"{100 * value:.{0 if low_precision else 1}f}"
    return f"{value:z.{2 if low_precision else 3}f}".replace("0.", ".")
