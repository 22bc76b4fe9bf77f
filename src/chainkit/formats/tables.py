"""The shared reader for user-supplied tables (CSV, TSV, xlsx); see docs/formats.md."""

import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from chainkit.errors import ChainkitError, make_read_error
from chainkit.formats import table_loader
from chainkit.formats.table_loader import SEPARATORS, CoercedCell, Line
from chainkit.text import format_list, sanitize_line

TableContent = str | dict[str, list[Line]]
"""A text file's text, or a workbook's sheets by name."""

MAX_HEADER_LINE = 50
"""The number of leading lines that are searched for a header."""
MISSING_VALUES = frozenset(("NA", "N/A", "n/a", "NaN", "nan", "<NA>", "NULL", "\\N"))
"""Missing-value markers used by R, data frames, databases and manual entry."""


class TableColumn(NamedTuple):
    """The specification of a column to read."""

    name: str
    synonyms: tuple[str, ...] = ()
    """Alternative headings, in order of preference. Case, spaces and punctuation are ignored."""
    required: bool = True
    """Whether the table must have the column. Its cells may be empty either way."""
    verbatim: bool = False
    """Whether to preserve leading and trailing whitespace in its cells."""
    identifier: bool = False
    """Read `1.0` as `1`, as data frames write integers, unless a cell has a nonzero fraction."""


WORD_COLUMN = TableColumn(
    "word", ("wordform", "lemma", "headword", "words", "noun", "form", "term", "entry")
)

TableHeader = tuple[Line, dict[int, TableColumn]]
"""A header row, and the columns by their index in it."""

_FLOAT_ID = re.compile(r"(\d+)[.,](\d+)")


@dataclass(frozen=True, slots=True)
class TableRow:
    """A data row, with its file and 1-based number for error messages."""

    path: Path
    number: int
    cells: dict[str, str]
    """Cell text by column name, for the columns present in the table."""

    def __getitem__(self, name: str) -> str:
        return self.cells.get(name, "")

    def require_cell(self, name: str) -> str:
        """Return the cell in column `name`. Raise `ChainkitError` if it is blank."""
        if not self[name].strip():
            raise self.make_error(f"its “{name}” is empty. Fill it in, or delete the row.")
        return self[name]

    def make_error(self, cause: str) -> ChainkitError:
        """Return an error for `cause` that includes the file and the row number."""
        return make_read_error(self.path, f"Row {self.number:,}: {cause}")


class Table:
    """The file at `path`, loaded once and readable with different column specifications.

    `encoding` applies if a text file is not Unicode.
    """

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self.encoding = encoding
        self._content = table_loader.load_content(path, encoding)

    def has_columns(self, columns: Sequence[TableColumn]) -> bool:
        """Whether the table has a header with all required `columns`."""
        candidates = _get_header_candidates(self._content).values()
        return any(_find_header(self.path, lines, columns) for lines in candidates)

    def read_rows(self, columns: Sequence[TableColumn], headerless: bool = False) -> list[TableRow]:
        """Return the data rows, restricted to `columns`.

        If `headerless` is true, a table without a header is assumed to have `columns` in order.
        """
        path, content = self.path, self._content
        if (rows := _read_rows_below_header(path, content, columns)) is not None:
            return _restore_integer_ids(rows, columns)
        if not any(_get_header_candidates(content).values()):
            raise make_read_error(path, "The file is empty.")
        if not headerless:
            raise _make_missing_header_error(path, content, columns)
        lines = self.split_lines(sum(column.required for column in columns))
        columns_by_index = dict(enumerate(columns))
        if header := _find_header(path, lines[:1], columns):  # a space-separated header
            lines, columns_by_index = lines[1:], header[1]
        return [_build_row(path, line, columns_by_index, len(columns)) for line in lines]

    def split_lines(self, column_count: int = 1) -> list[Line]:
        """Return all lines except comments and a total row, without detecting a header.

        Text with no separator is split at spaces into `column_count` cells.
        """
        return _remove_non_data_lines(
            _split_headerless_lines(self.path, self._content, column_count)
        )

    def find_header(
        self, lines: Iterable[Line], columns: Sequence[TableColumn]
    ) -> TableHeader | None:
        """Return the first of `lines` that contains all required `columns`, or None."""
        return _find_header(self.path, lines, columns)

    def build_row(self, line: Line, columns_by_index: dict[int, TableColumn]) -> TableRow:
        """Build a row from the cells of `line` at the indices in `columns_by_index`."""
        return _build_row(self.path, line, columns_by_index, None)


def read_table(
    path: Path,
    columns: Sequence[TableColumn],
    encoding: str | None = None,
    headerless: bool = False,
) -> list[TableRow]:
    """Load `path` with `encoding` and return `Table.read_rows(columns, headerless)`."""
    return Table(path, encoding).read_rows(columns, headerless)


def _restore_integer_ids(rows: list[TableRow], columns: Sequence[TableColumn]) -> list[TableRow]:
    for name in (column.name for column in columns if column.identifier):
        matches = [(row, match) for row in rows if (match := _FLOAT_ID.fullmatch(row[name]))]
        if not any(match[2].strip("0") for _, match in matches):
            for row, match in matches:
                row.cells[name] = match[1]
    return rows


def _get_header_candidates(content: TableContent) -> dict[str, list[Line]]:
    """Return the leading lines of each sheet, or of the text as split by each separator."""
    if isinstance(content, dict):
        return {name: lines[:MAX_HEADER_LINE] for name, lines in content.items()}
    return {
        separator: table_loader.preview_rows(content, separator, MAX_HEADER_LINE)
        for separator in SEPARATORS
    }


def _read_rows_below_header(
    path: Path, content: TableContent, columns: Sequence[TableColumn]
) -> list[TableRow] | None:
    headers = {
        key: header
        for key, lines in _get_header_candidates(content).items()
        if (header := _find_header(path, lines, columns))
    }
    if not headers:
        return None
    if isinstance(content, dict):
        if len(headers) > 1:
            raise _make_ambiguous_sheet_error(path, headers)
        [(sheet, ((header_number, header_cells), columns_by_index))] = headers.items()
        lines, column_count = [line for line in content[sheet] if line[0] > header_number], None
    else:
        separator = min(headers, key=lambda key: (headers[key][0][0], -len(headers[key][0][1])))
        (header_number, header_cells), columns_by_index = headers[separator]
        text = io.StringIO(content, newline="")
        for _ in range(header_number - 1):
            text.readline()
        lines = table_loader.split_rows(path, text.read(), separator, header_number)[1:]
        column_count = max(index for index, cell in enumerate(header_cells, 1) if cell.strip())
    if len(header_cells) > 1:  # concatenated files repeat the header
        lines = [line for line in lines if line[1] != header_cells]
    return [
        _build_row(path, line, columns_by_index, column_count)
        for line in _remove_non_data_lines(lines)
    ]


def _find_header(
    path: Path, lines: Iterable[Line], columns: Sequence[TableColumn]
) -> TableHeader | None:
    """Return the first of `lines` that contains all required `columns`, with their indices."""
    for row_number, cells in lines:
        headings = [_normalize_heading(cell) for cell in cells]
        columns_by_index: dict[int, TableColumn] = {}
        for column in columns:
            names = map(_normalize_heading, (column.name, *column.synonyms))
            indices = (headings.index(name) for name in names if name in headings)
            if (
                index := next(
                    (candidate for candidate in indices if candidate not in columns_by_index), None
                )
            ) is not None:
                columns_by_index[index] = column
        if columns_by_index and all(
            column in columns_by_index.values() for column in columns if column.required
        ):
            for index in columns_by_index:
                if headings.count(headings[index]) > 1:
                    cause = (
                        f"Row {row_number:,} has two columns named “{cells[index]}”. Rename one."
                    )
                    raise make_read_error(path, cause)
            return (row_number, cells), columns_by_index
    return None


def _normalize_heading(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _build_row(
    path: Path, line: Line, columns_by_index: dict[int, TableColumn], column_count: int | None
) -> TableRow:
    number, cells = line
    row = TableRow(path, number, {})
    if column_count is not None and "".join(cells[column_count:]).strip():
        raise row.make_error(
            f"it has {len(cells)} cells, but the table has {column_count}. If a cell contains the "
            "separator, put that cell in quotation marks."
        )
    for index, column in columns_by_index.items():
        cell = cells[index] if index < len(cells) else ""
        if isinstance(cell, CoercedCell):
            raise row.make_error(
                f"the spreadsheet converted its “{column.name}” into a date or an error ({cell}). "
                "Format the column as text, and type it again."
            )
        row.cells[column.name] = cell if column.verbatim else cell.strip()
    return row


def _is_comment(line: Line) -> bool:
    """Whether `line` is a `#` comment, Excel's `sep=` directive or a Markdown code fence."""
    first_cell, *remaining_cells = line[1]
    return (
        bool(re.match(r"#(\W|$|.* )|```|sep=.?$", first_cell))
        and not "".join(remaining_cells).strip()
    )


def _remove_non_data_lines(lines: list[Line]) -> list[Line]:
    lines = [line for line in lines if not _is_comment(line)]
    return lines[:-1] if len(lines) > 2 and _has_total_row([cells for _, cells in lines]) else lines


def _has_total_row(rows: list[list[str]]) -> bool:
    """Whether the last row is labelled “Total” and sums a column, since “total” is also a word."""
    *data_rows, last_row = rows
    labels = [cell for cell in last_row if cell.strip() and not is_number(cell)]
    if list(map(_normalize_heading, labels)) != ["total"] or any(
        labels[0] in cells for cells in data_rows
    ):
        return False
    return any(
        0
        < _parse_decimal(cell, mark)
        == sum(_parse_decimal("".join(row[index : index + 1]), mark) for row in data_rows)
        for index, cell in enumerate(last_row)
        if is_number(cell)
        for mark in ".,"
    )


def _parse_decimal(cell: str, decimal_mark: str) -> Decimal:
    integer_part, _, fractional_part = cell[:30].partition(decimal_mark)
    return Decimal(
        "0{}.{}0".format(*(re.sub(r"\D", "", part) for part in (integer_part, fractional_part)))
    )


def _split_headerless_lines(path: Path, content: TableContent, column_count: int) -> list[Line]:
    """Split every line at the separator that occurs in the most lines."""
    if isinstance(content, dict):
        sheets = {name: lines for name, lines in content.items() if lines}
        if len(sheets) > 1:
            raise _make_ambiguous_sheet_error(path, sheets)
        return next(iter(sheets.values()), [])
    line_counts = {
        separator: sum(len(line[1]) > 1 for line in lines if not _is_comment(line))
        for separator, lines in _get_header_candidates(content).items()
    }
    separator = max(SEPARATORS, key=line_counts.__getitem__)
    lines = table_loader.split_rows(path, content, separator)
    if column_count > 1 and not line_counts[separator]:  # space-separated columns
        return [
            (number, _split_at_spaces(cells[0], column_count))
            for number, cells in _remove_non_data_lines(lines)
        ]
    return lines


def _split_at_spaces(text: str, column_count: int) -> list[str]:
    """Split off numbers at the end or, as `uniq -c` writes them, at the start."""
    cells = text.rsplit(None, column_count - 1)
    starts_with_count = is_number(text.split()[0]) and not is_number(cells[-1])
    return text.split(None, column_count - 1) if starts_with_count else cells


def is_number(cell: str) -> bool:
    """Whether `cell` is an unsigned number, allowing digit groups, an exponent or a percent
    sign."""
    return re.fullmatch(r"\d[\d.,\s]*(?:[eE][+-]\d+|%)?", cell.strip()) is not None


def _make_ambiguous_sheet_error(path: Path, sheets: Iterable[str]) -> ChainkitError:
    names = format_list(list(sheets))
    cause = f"Several sheets could be the table: {names}. Hide or delete the others."
    return make_read_error(path, cause)


def _make_missing_header_error(
    path: Path, content: TableContent, columns: Sequence[TableColumn]
) -> ChainkitError:
    required = [column for column in columns if column.required]

    def list_matched_columns(line: Line) -> list[str]:
        return [column.name for column in required if _find_header(path, [line], [column])]

    lines = [
        line
        for candidate_lines in _get_header_candidates(content).values()
        for line in candidate_lines
    ]
    best_line = max(lines, key=lambda line: len(list_matched_columns(line)), default=(1, []))
    cause = f"It needs a header row with the columns {', '.join(c.name for c in required)}."
    if matched_columns := list_matched_columns(best_line):
        missing = ", ".join(
            column.name for column in required if column.name not in matched_columns
        )
        headings = format_list(
            [sanitize_line(cell)[:40] for cell in best_line[1] if cell.strip()], 12
        )
        cause += f" Row {best_line[0]:,} has {headings}, and lacks: {missing}."
    return make_read_error(path, cause)
