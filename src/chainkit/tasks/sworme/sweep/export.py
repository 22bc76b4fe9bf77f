"""Export a sweep's results as figures, a LaTeX table and CSV files."""

__lazy_modules__ = ["chainkit.tasks.sworme.sweep.figures"]

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from chainkit.drawing.tikz import escape_tex
from chainkit.formats.cells import escape_cell
from chainkit.lexicon.meta_senses import load_meta_sense_table
from chainkit.project.outputs import write_output_directory
from chainkit.tasks.sworme.sweep.figures import render_figures
from chainkit.tasks.sworme.sweep.results import AlternationGain, SweepResults
from chainkit.text import sanitize_line

TableRows = Sequence[Mapping[str, Any]]
_OPTIONAL_FILES = (
    "figure4.pdf",
    "figure4.png",
    "figure4.csv",
    "correlations.csv",
    "table2.tex",
    "table2.csv",
)


def build_tables(results: SweepResults) -> dict[str, TableRows]:
    """Return the rows of each CSV file for `results`, keyed by file stem."""
    runs = [
        {"run": run.name, "objective": cell.objective, "alpha": cell.alpha, "seed": cell.seed}
        | {
            "precision": scores.precision.value,
            "mrr": scores.mrr.value,
            "trials": scores.trial_count,
        }
        | {"seconds": round(run.history.elapsed_seconds, 1)}
        for cell, (run, scores, *_) in results.results_by_run.items()
    ]
    return {
        "runs": runs,
        "figure3": [point._asdict() for point in results.curve_points],
        "figure4": [
            scatter_point._asdict()
            for scatter_points in results.scatter_points.values()
            for scatter_point in scatter_points
        ],
        "correlations": [correlation._asdict() for correlation in results.correlations.values()],
        "table2": [gain._asdict() for gain in results.gains],
    }


def export_results(
    results: SweepResults, output_directory: Path, with_figures: bool, delete_obsolete: bool = False
) -> tuple[list[str], list[str]]:
    """Write `results` to `output_directory`.

    Args:
        results: The sweep's results.
        output_directory: The directory that receives the files.
        with_figures: Whether to render the figures, which requires matplotlib.
        delete_obsolete: Whether to delete an earlier export's files that this one does not write.

    Returns:
        The names of the files written, and a message for each backup that was made.
    """
    files = {
        f"{name}.csv": _encode_csv(rows) for name, rows in build_tables(results).items() if rows
    }
    if results.top_gains:
        files["table2.tex"] = _render_latex_table(results).encode()
    if with_figures:
        files |= render_figures(results)
    notes = write_output_directory(
        output_directory, files, _OPTIONAL_FILES if delete_obsolete else ()
    )
    return list(files), notes


def format_alternation(alternation: str) -> str:
    """Return `alternation`, such as `anm-fod`, with meta-sense names instead of codes."""
    return " – ".join(load_meta_sense_table()[code].name for code in alternation.split("-"))


def format_similarity(gain: AlternationGain, results: SweepResults) -> str:
    """Format the similarity of `gain` and its rank in `results`, such as `0.276 (35/50)`."""
    if gain.similarity is None:
        return "–"
    return f"{gain.similarity:.3f} ({gain.similarity_rank}/{len(results.similarities)})"


def _render_latex_table(results: SweepResults) -> str:
    rows = [
        (
            rf"\textsc{{{format_alternation(gain.alternation)}}}",
            rf"\emph{{{escape_tex(sanitize_line(gain.example))}}}",
            format_similarity(gain, results),
            f"{gain.associative:.3f}",
            f"{gain.analogical:.3f}",
        )
        for gain in results.top_gains
    ]
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{tabular}{llrrr}",
        r"\toprule",
        r"Meta-alternation & Example & Similarity (rank) & Associative & Analogical \\",
        r"\midrule",
        *(" & ".join(row).replace("–", "--") + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _encode_csv(rows: TableRows) -> bytes:
    writer = csv.writer(buffer := io.StringIO())
    writer.writerow(rows[0])
    for row in rows:
        writer.writerow(
            escape_cell(cell) if isinstance(cell, str) else cell for cell in row.values()
        )
    text = buffer.getvalue()
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")  # Excel needs the BOM
