"""Reading users' tables of sentence pairs, and writing tables of predictions."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from chainkit.errors import UsageError, make_read_error
from chainkit.formats.cells import escape_cell, unescape_cell
from chainkit.formats.tables import TableColumn, TableRow, read_table
from chainkit.project.outputs import check_overwrite_allowed, write_output
from chainkit.storage.files import read_header
from chainkit.storage.input_tracking import track_inputs
from chainkit.tasks.flu.examples import EntailmentExample, SentencePair, normalize_sentence
from chainkit.tasks.flu.predictions import ENTAILMENT_THRESHOLD
from chainkit.text import format_count, sanitize_line

MAX_PAIRS = 200_000
MAX_CATEGORIES = 50
ENTAILMENT, NON_ENTAILMENT = "entailment", "non-entailment"

_PAIR_COLUMNS = [
    TableColumn("premise", ("premises", "sentence1", "text_a")),
    TableColumn("hypothesis", ("hypotheses", "sentence2", "text_b")),
]
_LABEL_COLUMN = TableColumn("label", ("gold_label", "gold", "labels", "true_label"))
_OUTPUT_HEADER = ("premise", "hypothesis", "probability", "model_label")
_CATEGORY_COLUMN = TableColumn("category", required=False)
_LABEL_VALUES = dict.fromkeys(
    ["entailment", "entailed", "entails", "yes", "true", "1", "1.0"], True
)
_LABEL_VALUES |= dict.fromkeys(["neutral", "contradiction", "no", "false", "0", "0.0"], False)
_LABEL_VALUES |= {
    no + yes: False for no in ("non", "not", "no") for yes in ("entailment", "entailed")
}


def read_pairs(path: Path, encoding: str | None = None) -> list[TableRow]:
    """Return the rows of the table at `path`, which needs premise and hypothesis columns."""
    return _read_rows(path, _PAIR_COLUMNS, encoding)


def read_labeled_pairs(
    path: Path, encoding: str | None = None
) -> tuple[list[TableRow], list[EntailmentExample]]:
    """Return the rows and the examples of the table at `path`, which also needs a label column."""
    rows = _read_rows(path, [*_PAIR_COLUMNS, _LABEL_COLUMN, _CATEGORY_COLUMN], encoding)
    examples = list(map(_parse_example, rows))
    if len({example.categories for example in examples} - {()}) > MAX_CATEGORIES:
        raise make_read_error(path, f"It has over {MAX_CATEGORIES} categories. Rename that column.")
    return rows, examples


def parse_pair(row: TableRow) -> SentencePair:
    """Return the pair in `row`, without spreadsheet formula escaping."""
    return SentencePair(
        unescape_cell(row.require_cell("premise")), unescape_cell(row.require_cell("hypothesis"))
    )


def get_predicted_label(probability: float) -> str:
    """Return the label for an entailment `probability`."""
    return ENTAILMENT if probability > ENTAILMENT_THRESHOLD else NON_ENTAILMENT


def check_output_path(path: Path, inputs: Sequence[Path]) -> None:
    """Raise `UsageError` if `path` is among `inputs`, is an .xlsx file, or has content other than a
    prediction table.
    """
    check_overwrite_allowed(path, inputs)
    if path.suffix.lower() == ".xlsx":
        raise UsageError(f"Cannot write {path}", "Use a file name that ends in .csv or .tsv.")
    if path.is_file() and path.stat().st_size and not _is_prediction_table(path):
        raise UsageError(
            f"Cannot write {path}",
            "It exists and is not a prediction table. Pass another path to -o.",
        )


def write_prediction_table(
    path: Path, pairs: Sequence[SentencePair], probabilities: Sequence[float]
) -> None:
    """Write `pairs` and their entailment `probabilities` to `path`, as CSV or TSV by its suffix."""
    buffer = io.StringIO()
    delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
    # With minimal quoting, a cell with tabs and line breaks also parses as rows of unquoted TSV.
    has_tab = any("\t" in pair.premise + pair.hypothesis for pair in pairs)
    quote_all = has_tab and delimiter == "\t"
    writer = csv.writer(
        buffer, delimiter=delimiter, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    )
    writer.writerow(_OUTPUT_HEADER)
    for pair, p in zip(pairs, probabilities, strict=True):
        writer.writerow(
            [
                escape_cell(pair.premise),
                escape_cell(pair.hypothesis),
                f"{p:.4f}",
                get_predicted_label(p),
            ]
        )
    write_output(path, buffer.getvalue().encode("utf-8-sig"))


@track_inputs()  # inspecting an output does not make it an input
def _is_prediction_table(path: Path) -> bool:
    header = read_header(path).decode("utf-8-sig", "replace").partition("\n")[0]
    return header.strip().replace("\t", ",").replace('"', "") == ",".join(_OUTPUT_HEADER)


def _read_rows(path: Path, columns: list[TableColumn], encoding: str | None) -> list[TableRow]:
    rows = read_table(path, columns, encoding)
    if not rows:
        raise make_read_error(path, "It has no pairs below its header.")
    if len(rows) > MAX_PAIRS:
        raise make_read_error(
            path, f"It has {format_count(len(rows), 'pair')}; the limit is {MAX_PAIRS:,}."
        )
    return rows


def _parse_example(row: TableRow) -> EntailmentExample:
    pair, label = parse_pair(row), row.require_cell("label")
    entailed = _LABEL_VALUES.get(re.sub(r"(?<=[a-z])[-_ ]", "", label.casefold().removesuffix(".")))
    if entailed is None:
        raise row.make_error(
            f"its label is “{sanitize_line(label)[:40]}”. "
            f"Write {ENTAILMENT} (or 1, yes, true) or {NON_ENTAILMENT} (or 0, no, false)."
        )
    category = sanitize_line(row["category"]).casefold()
    categories = (category,) if category else ()
    return EntailmentExample(
        pair.premise, pair.hypothesis, entailed, None, categories, normalize_sentence(pair.premise)
    )
