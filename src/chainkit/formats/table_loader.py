"""Loading a text file or workbook as rows of cells. tables.py maps them to named columns."""

__lazy_modules__ = [
    "charset_normalizer",
    "openpyxl",
    "openpyxl.cell.read_only",
    "openpyxl.utils.escape",
]

import codecs
import csv
import io
import json
import math
import re
import warnings
import zipfile
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any

import openpyxl  # It rejects XML entities when defusedxml is installed.
from charset_normalizer import from_bytes
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils.escape import unescape

from chainkit.errors import ChainkitError, UsageError, make_read_error
from chainkit.storage.archives import COMPRESSION_MAGICS, ZIP_MAGIC, check_zip
from chainkit.storage.files import make_size_error, read_bytes

MAX_TABLE_BYTES = 256 * 1024**2
"""The maximum size of a text file, or of a workbook after decompression."""
MAX_ROWS = 2_000_000
MAX_CELLS = 40_000_000
MAX_WORKBOOK_CELLS = 10_000_000
"""The maximum number of stored cells, counting each row up to its last non-empty cell."""
SEPARATORS = ("\t", ";", ",", "|")

Line = tuple[int, list[str]]
"""The tuple (1-based line or row number, cells)."""

_UNSUPPORTED_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old Office file, or a password-protected one",
    b"%PDF-": "a PDF",
    b"{\\rtf": "rich text",
    b"SQLite format 3": "a database",
}

# A program that quotes every cell of the header quotes the other rows too.
_QUOTED_TSV_HEADER = re.compile(r'"[^"\t\n]*"(\t"[^"\t\n]*")+\r?\n')
_QUOTING_HINT = 'Put the whole cell in quotation marks, and double those inside it: "a ""b"" c".'


class CoercedCell(str):
    """A cell that a spreadsheet converted to a date or an error, losing the original text."""


def load_content(path: Path, encoding: str | None) -> str | dict[str, list[Line]]:
    """Return the text of `path` or, for a workbook, its visible sheets by name.

    `encoding` applies if a text file is not Unicode.
    """
    data = read_bytes(path, MAX_TABLE_BYTES)
    if data.startswith(ZIP_MAGIC):
        return _read_workbook(path, data)
    if data.startswith(COMPRESSION_MAGICS):
        raise make_read_error(path, "It is compressed. Extract the table first.")
    for magic, kind in _UNSUPPORTED_FORMATS.items():
        if data.startswith(magic):
            raise make_read_error(path, f"It is {kind}. Save it as CSV, TSV or xlsx.")
    text = _decode_text(path, data, encoding)
    if max(map(text.count, "\r\n")) > MAX_ROWS or max(map(text.count, SEPARATORS)) > MAX_CELLS:
        raise _make_size_error(path)
    # Concatenated files repeat the byte-order mark, and DOS files end with Ctrl-Z.
    return text.removeprefix("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a")


def _decode_text(path: Path, data: bytes, encoding: str | None) -> str:
    """Decode `data` as Unicode if it is valid, otherwise with `encoding`."""
    try:
        legacy_codecs = [codecs.lookup(encoding).name] if encoding else []
    except LookupError as error:
        raise UsageError(f"Unknown encoding “{encoding}”", "Try cp1252 or utf-8.") from error
    candidates = [json.detect_encoding(data).removesuffix("-sig"), *legacy_codecs]
    # The library's own ranking is statistical and puts mojibake first for some short files.
    matches = from_bytes(data, cp_isolation=candidates, threshold=math.inf)
    match = min(matches, key=lambda match: not match.encoding.startswith("utf"), default=None)
    hint = (
        "Save it as UTF-8 (“CSV UTF-8” in Excel), or specify its encoding, as in --encoding cp1252."
    )
    if match is None:
        line = data.decode(candidates[-1], "replace").partition("\ufffd")[0].count("\n") + 1
        cause = f"Line {line:,} is not in the {encoding or 'UTF-8'} encoding. {hint}"
        raise make_read_error(path, cause)
    if "\0" in (text := str(match)):
        raise make_read_error(path, f"It is not text, or it has another encoding. {hint}")
    return text


def split_rows(path: Path, text: str, separator: str, first_line_number: int = 1) -> list[Line]:
    """Split `text` at `separator` into non-blank rows, numbered from `first_line_number`.

    `path` is used in error messages.
    """
    lines: list[Line] = []
    raw_lines = io.StringIO(text, newline="").readlines()
    reader = _create_csv_reader(text, separator, strict=True)
    line_number = first_line_number
    is_quoted = bool(_QUOTED_TSV_HEADER.match(text))
    try:
        for cells in reader:
            record = raw_lines[line_number - first_line_number : reader.line_num]
            column_count = len(lines[0][1]) if lines else record[0].count(separator) + 1
            if (
                separator == "\t"
                and not is_quoted
                and _has_literal_quotes(cells, record, column_count)
            ):
                return _split_unquoted(raw_lines, first_line_number)
            if separator != "\t" and _has_merged_rows(record, separator, column_count):
                raise make_read_error(
                    path,
                    f"Line {line_number:,} opens a quotation mark that line "
                    f"{line_number + len(record) - 1:,} closes, "
                    "which merges these rows into one cell. " + _QUOTING_HINT,
                )
            if "".join(cells).strip():
                lines.append((line_number, cells))
            line_number = reader.line_num + first_line_number
    except csv.Error as error:
        if separator == "\t":  # TSV is usually unquoted, so treat quotes as literal text
            return _split_unquoted(raw_lines, first_line_number)
        raise make_read_error(
            path,
            f"Line {line_number:,} has a quotation mark that is not closed where its cell ends, "
            f"or a cell of over {csv.field_size_limit():,} characters. {_QUOTING_HINT}",
        ) from error
    return lines


def _split_unquoted(raw_lines: list[str], first_line_number: int) -> list[Line]:
    rows = enumerate(raw_lines, start=first_line_number)
    return [(number, row.rstrip("\r\n").split("\t")) for number, row in rows if row.strip()]


def _has_literal_quotes(cells: list[str], record: list[str], column_count: int) -> bool:
    """Whether quote parsing merged the TSV `record`, whose lines are each a row of `column_count`
    cells.
    """
    if len(record) == 1 and record[0].count("\t") < len(cells):
        return False
    rows = [line for line in record if line.strip()]
    if column_count == 1:
        return sum(bool(row.strip('"\r\n')) for row in rows) > 1
    has_quoted_tab = any("\t" in cell for cell in cells)
    return has_quoted_tab and all(0 < row.count("\t") < column_count for row in rows)


def _has_merged_rows(record: list[str], separator: str, column_count: int) -> bool:
    """Whether each line of a multi-line `record` is a full row, and two share their first cell."""
    if len(record) == 1 or column_count < 3:
        return False
    rows = [line.split(separator) for line in record if line.strip()]
    keys = [row[0] for row in rows if row[0].strip(' "')]
    return all(len(row) >= column_count for row in rows) and len(set(keys)) < len(keys)


def preview_rows(text: str, separator: str, max_lines: int) -> list[Line]:
    """Split the first `max_lines` lines of `text` at `separator`.

    Each line is parsed independently, so an unbalanced quote in a title cannot affect later lines.
    """
    rows = enumerate(io.StringIO(text[:100_000], newline=None).readlines()[:max_lines], start=1)
    lines: list[Line] = [
        (number, next(_create_csv_reader(row, separator), [])) for number, row in rows
    ]
    return [(number, cells) for number, cells in lines if "".join(cells).strip()]


def _create_csv_reader(text: str, separator: str, strict: bool = False) -> Any:
    lines = io.StringIO(text, newline="")
    # Skip spaces typed after a separator. A generated file quotes a significant space, unless it
    # uses minimal quoting, in which case the space is preserved.
    skip_initial_space = f'{separator} "' in text and f"{separator} " in text.partition("\n")[0]
    return csv.reader(
        lines, delimiter=separator, strict=strict, skipinitialspace=skip_initial_space
    )


def _read_workbook(path: Path, data: bytes) -> dict[str, list[Line]]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_zip(path, archive, MAX_TABLE_BYTES)
        with warnings.catch_warnings(action="ignore"):  # style warnings are irrelevant here
            workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
            return _read_sheets(path, sheets)
    except (ChainkitError, MemoryError):
        raise
    except Exception as error:  # openpyxl propagates arbitrary exceptions on a corrupt file
        cause = "It is not an xlsx workbook, or it is damaged. Save it as CSV, TSV or xlsx."
        raise make_read_error(path, cause) from error


def _read_sheets(path: Path, sheets: list[Any]) -> dict[str, list[Line]]:
    """Return the non-blank rows of `sheets` by title. Limits apply to the expanded content, because
    xlsx omits empty cells and stores a repeated string once.
    """
    lines: dict[str, list[Line]] = {sheet.title: [] for sheet in sheets}
    row_count = cell_count = stored_cell_count = character_count = 0
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs write wrong dimensions, which would truncate rows
        for row_number, row in enumerate(sheet.iter_rows(), start=1):
            row_count, cell_count = row_count + 1, cell_count + len(row)
            if row_count > MAX_ROWS or cell_count > MAX_CELLS:
                raise _make_size_error(path)
            if not row:
                continue
            nonempty_cells = [
                cell for cell in row if cell is not EMPTY_CELL and cell.value is not None
            ]
            character_count += sum(
                len(cell.value) for cell in nonempty_cells if cell.data_type == "s"
            )
            if character_count > MAX_TABLE_BYTES:
                raise make_size_error(path, MAX_TABLE_BYTES, compressed=True)
            texts = {cell.column - 1: _format_cell(cell) for cell in nonempty_cells}
            if any(map(str.strip, texts.values())):
                cells = [""] * (max(texts) + 1)
                if (stored_cell_count := stored_cell_count + len(cells)) > MAX_WORKBOOK_CELLS:
                    raise make_read_error(
                        path, f"The limit is {MAX_WORKBOOK_CELLS:,} cells. Use CSV."
                    )
                for index, text in texts.items():
                    cells[index] = text
                lines[sheet.title].append((row_number, cells))
    return lines


def _format_cell(cell: Any) -> str:
    value = cell.value
    if cell.data_type == "s" and "_x" in value:
        # An escape can encode a lone surrogate, which cannot be stored or displayed.
        return str(unescape(value)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if cell.data_type == "e" or isinstance(value, date | time | timedelta):
        return CoercedCell(value)
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _make_size_error(path: Path) -> ChainkitError:
    return make_read_error(path, f"The limit is {MAX_ROWS:,} rows and {MAX_CELLS:,} cells.")
