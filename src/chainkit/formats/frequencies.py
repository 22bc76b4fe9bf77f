"""Reading word frequency lists."""

import re
from pathlib import Path

from chainkit.formats.tables import WORD_COLUMN, Table, TableColumn, TableRow, is_number

_FREQUENCY_COLUMN = TableColumn("frequency", ("count", "freq", "occurrences", "tokens", "n"))
_GROUPED_DIGITS = r"[1-9]\d{0,2}(?:%s\d{3})+"
_NUMBER_BY_DECIMAL_MARK = {
    decimal: re.compile(
        rf"(?:\d+|{_GROUPED_DIGITS % re.escape(group)})"
        rf"(?:{re.escape(decimal)}\d+)?(?:[eE][+-]?\d\d?)?"
    )
    for decimal, group in (".,", ",.")
}


def read_frequencies(path: Path, encoding: str | None = None) -> dict[str, float]:
    """Return the frequencies in `path` by word, summing duplicates.

    `encoding` applies if the file is not Unicode.
    """
    table = Table(path, encoding)
    rows = table.read_rows((WORD_COLUMN, _FREQUENCY_COLUMN), headerless=True)
    if not all(is_number(row["frequency"]) for row in rows) and all(
        is_number(row["word"]) for row in rows
    ):
        rows = table.read_rows((_FREQUENCY_COLUMN, WORD_COLUMN), headerless=True)
    cells = [re.sub(r"[\s'’]", "", row.require_cell("frequency")) for row in rows]
    decimal_mark = _infer_decimal_mark(rows, cells)
    frequencies: dict[str, float] = {}
    for row, cell in zip(rows, cells, strict=True):
        word = row.require_cell("word")
        frequencies[word] = frequencies.get(word, 0) + _parse_number(cell, decimal_mark)
    return frequencies


def _infer_decimal_mark(rows: list[TableRow], cells: list[str]) -> str:
    """Return the decimal mark that is consistent with all `cells`, since `1,234` is ambiguous."""
    marks = list(_NUMBER_BY_DECIMAL_MARK)
    for row, cell in zip(rows, cells, strict=True):
        marks = [mark for mark in marks if _NUMBER_BY_DECIMAL_MARK[mark].fullmatch(cell)]
        if not marks:
            raise row.make_error(
                f"its frequency is “{row['frequency']}”, which is not a number in the format of "
                "the previous rows. Without a header, the columns must be word and frequency."
            )
    for row, cell in zip(rows, cells, strict=True):
        if len({_parse_number(cell, mark) for mark in marks}) > 1:
            raise row.make_error(
                f"its frequency, {cell}, is ambiguous. Save the numbers without "
                "thousands separators, or with more or fewer than three decimal places."
            )
    return marks[0]


def _parse_number(cell: str, decimal_mark: str) -> float:
    return float(cell.replace("," if decimal_mark == "." else ".", "").replace(",", "."))
