"""Table, plot and JSON output of `sworme sweep`."""

from collections.abc import Sequence
from pathlib import Path

from rich.table import Table

from chainkit.cli.common import (
    create_console,
    format_percent,
    print_json,
    print_message,
    print_table,
)
from chainkit.cli.sworme.reports import print_wrapped
from chainkit.runs.plot import render_plot
from chainkit.tasks.sworme.sweep.export import build_tables, format_alternation, format_similarity
from chainkit.tasks.sworme.sweep.grid import GridCell, SweepSetup
from chainkit.tasks.sworme.sweep.results import Correlation, CurvePoint, SweepResults
from chainkit.text import format_count, format_list

MAX_WIDTH = 100
CURVE_ROWS, SCATTER_ROWS = 14, 7


def print_results_json(
    setup: SweepSetup, results: SweepResults, missing: Sequence[GridCell], files: Sequence[Path]
) -> None:
    """Print a sweep's results as JSON.

    Args:
        setup: The dataset and preset of the sweep.
        results: The aggregated scores of the finished runs.
        missing: The grid cells that have no finished run.
        files: The tables and figures that were written.
    """
    means = {
        field: {
            str(objective): {f"{point.alpha:g}": getattr(point, field) for point in points}
            for objective, points in results.curves.items()
        }
        for field in ("precision", "mrr", "trials")
    }
    metadata = {"dataset": setup.dataset, "preset": setup.preset}
    outputs = {"missing": [cell._asdict() for cell in missing], "files": list(map(str, files))}
    print_json({**means, **metadata, **build_tables(results), **outputs})


def print_results(setup: SweepSetup, results: SweepResults, missing: Sequence[GridCell]) -> None:
    """Print the paper's Figure 3, Figure 4 and Table 2 from `results`.

    The heading names the dataset and preset of `setup`, and the unfinished grid cells in `missing`.
    """
    runs = format_count(len(results.results_by_run), "run")
    missing_text = f" Not finished: {format_list(list(map(str, missing)), 3)}." if missing else ""
    print_wrapped(f"{runs} of {setup.preset}, from scratch on {setup.dataset}.{missing_text}")
    _print_precision_curves(results)
    if results.panels:
        _print_similarity_plots(results)
    _print_top_gains(results)


def _print_precision_curves(results: SweepResults) -> None:
    print_message("\nFigure 3. Precision in % on test words, ± its standard deviation over seeds\n")
    references = results.baseline_points
    if len(references) > 1:
        curves = {
            str(objective): [[(point.alpha, 100 * point.precision) for point in points]]
            for objective, points in results.curves.items()
        }
        curves["chance"] = [[(point.alpha, 100 * point.chance) for point in references]]
        width, label_width = min(create_console().width, MAX_WIDTH), max(map(len, curves))
        create_console().print(render_plot(curves, width, CURVE_ROWS, "α", label_width))
        print_message("")
    max_seed_count = max(point.seeds for point in results.curve_points)
    cells = {
        (point.objective, point.alpha): _format_mean(point, max_seed_count)
        for point in results.curve_points
    }
    rows = [
        [objective, *(cells.get((objective, reference.alpha), "–") for reference in references)]
        for objective in results.curves
    ]
    rows.append(["chance", *(format_percent(reference.chance) for reference in references)])
    rows.append(
        [
            "side baseline",
            *(format_percent(reference.alternation_and_side) for reference in references),
        ]
    )
    print_table(
        [
            format_count(max_seed_count, "seed"),
            *(f"α = {reference.alpha:g}" for reference in references),
        ],
        rows,
    )
    if any(point.seeds < max_seed_count for point in results.curve_points):
        print_message("In brackets, the number of seeds where it is lower.")


def _format_mean(point: CurvePoint, max_seed_count: int) -> str:
    deviation_text = "" if point.precision_sd is None else f" ±{format_percent(point.precision_sd)}"
    return (
        format_percent(point.precision)
        + deviation_text
        + f" ({point.seeds})" * (point.seeds < max_seed_count)
    )


def _print_similarity_plots(results: SweepResults) -> None:
    print_message("\nFigure 4. Each alternation's precision in %, over its Wu-Palmer similarity\n")
    width = min(create_console().width, MAX_WIDTH) // len(results.panels) - 1
    columns = []
    for alpha, objectives in results.panels.items():
        column = Table.grid()
        for objective in objectives:
            series = [
                [(point.similarity, 100 * point.precision)]
                for point in results.scatter_points[objective, alpha]
            ]
            column.add_row(f"{objective}, α = {alpha:g}")
            column.add_row(render_plot({"": series}, width, SCATTER_ROWS, ""))
        columns.append(column)
    grid = Table.grid(padding=(0, 1))
    grid.add_row(*columns)
    create_console().print(grid)
    print_message("")
    correlations = results.correlations
    alphas = [reference.alpha for reference in results.baseline_points]
    objectives = list(dict.fromkeys(objective for objective, _ in correlations))
    rows = [
        [
            objective,
            *(_format_correlation(correlations.get((objective, alpha))) for alpha in alphas),
        ]
        for objective in objectives
    ]
    print_table(["Pearson's ρ", *(f"α = {alpha:g}" for alpha in alphas)], rows)
    print_message("* p < 0.05 in a permutation test over alternations, uncorrected.")


def _format_correlation(correlation: Correlation | None) -> str:
    if correlation is None or correlation.pearson is None or correlation.p is None:
        return "–"
    return f"{correlation.pearson:+.2f}" + "*" * (correlation.p < 0.05)


def _print_top_gains(results: SweepResults) -> None:
    print_message(
        "\nTable 2. Where analogical chaining gains most over associative, in % precision\n"
    )
    if not results.gains:
        print_message(
            "This requires a run of each objective with the same α > 0 and the same seed."
        )
    elif not results.top_gains:
        print_message("Analogical chaining improves no alternation.")
    else:
        rows = [
            (
                format_alternation(gain.alternation),
                gain.example,
                format_similarity(gain, results),
                format_percent(gain.associative),
                format_percent(gain.analogical),
                gain.trials,
            )
            for gain in results.top_gains
        ]
        print_table(("alternation", "example", "similarity", "assoc.", "analog.", "trials"), rows)
