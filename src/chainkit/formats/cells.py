"""Parsing annotation table cells, and escaping them against spreadsheet formula injection."""

import re
from collections.abc import Mapping

from chainkit.chains.model import Label
from chainkit.formats.tables import TableRow

LABELS = {
    **{label.value: label for label in Label},
    "core": Label.PROTOTYPE,
    "metonym": Label.METONYMY,
    "association": Label.METONYMY,
}

# Matches formulas, and text that would be read as a comment, an empty cell or escaped text.
_NEEDS_ESCAPE = re.compile(r"'*([=+\-@＝＋－＠#\s]|\Z)")
# A spreadsheet that assumes the wrong delimiter starts a new cell after any of these characters.
_DELIMITER = r"(?<=[;,\t\r\n])"
_FORMULA_AHEAD = r"""(?=(?:['"]|[^\S\t\r\n])*[=+\-@＝＋－＠])"""
_INNER_FORMULA = re.compile(_DELIMITER + _FORMULA_AHEAD)
_INNER_ESCAPE = re.compile(f"{_DELIMITER}'{_FORMULA_AHEAD}")


def escape_cell(text: str | None) -> str:
    """Insert an apostrophe wherever a spreadsheet could parse `text` as a formula."""
    if text is None:
        return ""
    text = _INNER_FORMULA.sub("'", text)
    return f"'{text}" if _NEEDS_ESCAPE.match(text) else text


def unescape_cell(cell: str) -> str:
    """Invert `escape_cell`. Leading whitespace in `cell` is stripped unless it was escaped."""
    cell = cell.lstrip()
    if "'" not in cell:
        return cell
    return _INNER_ESCAPE.sub(
        "", cell[1:] if cell[0] == "'" and _NEEDS_ESCAPE.match(cell, 1) else cell
    )


def parse_optional_text(cell: str) -> str | None:
    """Return the unescaped text of `cell`, or None if it is blank."""
    return unescape_cell(cell) if cell.strip() else None


def parse_choice[T](row: TableRow, column: str, choices: Mapping[str, T]) -> T | None:
    """Look up `row[column]` in `choices`, ignoring case. Return None if the cell is empty."""
    if not row[column]:
        return None
    if (value := choices.get(row[column].casefold())) is None:
        raise row.make_error(f"its {column} is “{row[column]}”. Use one of: {', '.join(choices)}.")
    return value
