"""Plot the paper's Figures 3 and 4, at ACL column and page widths and legible in grayscale."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from statistics import linear_regression

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from chainkit.tasks.sworme.config import Objective
from chainkit.tasks.sworme.sweep.results import SweepResults

FORMATS = ("pdf", "png")
COLUMN_WIDTH_INCHES, PAGE_WIDTH_INCHES = 3.03, 6.3
_LINE_STYLES = {
    Objective.CONTRASTIVE: ("#0072B2", "o", "-"),
    Objective.MLM: ("#444444", "x", "-"),
    Objective.ANALOGICAL: ("#D55E00", "s", "--"),
    Objective.ASSOCIATIVE: ("#009E73", "^", "-."),
    Objective.FULL: ("#CC79A7", "D", ":"),
}
_PRECISION_LABEL = "Precision (%)"


def render_figures(results: SweepResults) -> dict[str, bytes]:
    """Render the figures of `results` in each of `FORMATS`, keyed by file name."""
    files = {}
    with _use_print_style():
        figures = {"figure3": plot_precision_by_alpha(results)}
        if results.panels:
            figures["figure4"] = plot_precision_by_similarity(results)
        for name, figure in figures.items():
            for file_format in FORMATS:
                figure.savefig(buffer := BytesIO(), format=file_format, dpi=300)
                files[f"{name}.{file_format}"] = buffer.getvalue()
    return files


def plot_precision_by_alpha(results: SweepResults) -> Figure:
    """Plot Figure 3: each objective's precision against α, with the random baselines."""
    figure = Figure((COLUMN_WIDTH_INCHES, 2.9), layout="constrained")
    axes = figure.subplots()
    for objective, points in results.curves.items():
        color, marker, line_style = _LINE_STYLES[objective]
        axes.errorbar(
            [point.alpha for point in points],
            [100 * point.precision for point in points],
            [100 * (point.precision_sd or float("nan")) for point in points],
            label=objective,
            color=color,
            marker=marker,
            linestyle=line_style,
            elinewidth=0.6,
            capsize=1.5,
        )
    alphas = [point.alpha for point in results.baseline_points]
    for label, field, line_style in (
        ("knowing side", "alternation_and_side", "--"),
        ("chance", "chance", "-"),
    ):
        baselines = [100 * getattr(point, field) for point in results.baseline_points]
        marker = "_" if len(alphas) == 1 else ""
        axes.plot(
            alphas, baselines, line_style, marker=marker, color="0.65", linewidth=0.7, label=label
        )
    axes.set(xlabel="Fraction of training words, α", ylabel=_PRECISION_LABEL, xticks=alphas, ylim=0)
    figure.legend(handles=[*axes.containers, *axes.lines[-2:]], loc="outside upper center", ncols=3)
    return figure


def plot_precision_by_similarity(results: SweepResults) -> Figure:
    """Plot Figure 4: each alternation's precision against its similarity, one panel per α."""
    panel_count = len(results.panels)
    figure = Figure(
        (COLUMN_WIDTH_INCHES if panel_count == 1 else PAGE_WIDTH_INCHES, 2.6), layout="constrained"
    )
    (panel_axes,) = figure.subplots(1, panel_count, sharex=True, sharey=True, squeeze=False)
    for axes, (alpha, objectives) in zip(panel_axes, results.panels.items(), strict=True):
        for objective in objectives:
            _draw_scatter(axes, results, objective, alpha)
        axes.set(title=f"α = {alpha:g}", xlabel="Wu-Palmer similarity")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.27))
    panel_axes[0].set_ylabel(_PRECISION_LABEL)
    return figure


def _draw_scatter(axes: Axes, results: SweepResults, objective: Objective, alpha: float) -> None:
    points = results.scatter_points[objective, alpha]
    correlation = results.correlations[objective, alpha]
    similarities = [point.similarity for point in points]
    precisions = [100 * point.precision for point in points]
    color, marker, line_style = _LINE_STYLES[objective]
    label = str(objective)
    if correlation.pearson is not None:
        label += f", ρ = {correlation.pearson:.2f}".replace("-", "−")
        slope, intercept = linear_regression(similarities, precisions)
        x_limits = min(similarities), max(similarities)
        axes.plot(x_limits, [intercept + slope * x for x in x_limits], line_style, color=color)
    axes.plot(
        similarities,
        precisions,
        marker,
        color=color,
        fillstyle="none",
        markeredgewidth=0.6,
        label=label,
    )


@contextmanager
def _use_print_style() -> Iterator[None]:
    with matplotlib.rc_context():
        matplotlib.rc("font", size=8, family="STIXGeneral")
        matplotlib.rc("pdf", fonttype=42)  # Publishers reject the default Type 3 fonts.
        matplotlib.rc("axes.spines", top=False, right=False)
        matplotlib.rc("lines", linewidth=1, markersize=3)
        matplotlib.rc("legend", frameon=False, fontsize=7, columnspacing=1, labelspacing=0.3)
        yield
