"""The `csv` format: one row per sense, followed by one row for each of its features."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import UNSET, UnsetType

from chainkit.chains.model import MAX_SENSES, Feature, Sense, Verdict, Word
from chainkit.chains.source import InMemorySource
from chainkit.formats.cells import (
    LABELS,
    escape_cell,
    parse_choice,
    parse_optional_text,
    unescape_cell,
)
from chainkit.formats.release import MAX_NUMBER
from chainkit.formats.tables import MISSING_VALUES, Table, TableColumn, TableRow
from chainkit.text import normalize_form

_WORD_FIELDS = ("word_is_known", "annotation_seconds")
COLUMNS = (
    TableColumn("wordform", ("word", "lemma")),
    TableColumn("reading", required=False, identifier=True),
    TableColumn("annotator_id", ("annotator",), required=False, identifier=True),
    TableColumn("sense_id", ("sense",), identifier=True),
    TableColumn("label"),
    TableColumn("child_of", ("parent",), identifier=True),
    TableColumn("definition", ("gloss",), verbatim=True),
    TableColumn("feature_label", required=False),
    TableColumn("feature_string", required=False, verbatim=True),
    TableColumn("source_feature_string", required=False, verbatim=True),
    *(
        TableColumn(
            name, required=False, identifier=not name.endswith(("_seconds", "_probability"))
        )
        for name in (
            *("feature_id", "source_feature_id", "wordnet_sense_id", "wordnet_synset_id"),
            *("is_known", "is_virtual", "is_split", *_WORD_FIELDS),
            *("label_probability", "edge_probability"),
        )
    ),
)

# Written as yes and no, because a spreadsheet translates true and false when it saves.
_BOOLEANS = {"yes": True, "no": False, "true": True, "false": False, "1": True, "0": False}
_VERDICTS = {verdict.value: verdict for verdict in Verdict}
_AMBIGUOUS_NUMBER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_FREE_TEXT_COLUMNS = (
    "wordform",
    "annotator_id",
    "definition",
    "feature_string",
    "source_feature_string",
)

_CellValue = str | bool | float | UnsetType | None


def encode_sense_table(words: Iterable[Word]) -> bytes:
    """Encode `words` as CSV, escaped against formula injection."""
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, [column.name for column in COLUMNS], extrasaction="ignore")
    writer.writeheader()
    reading_counts: Counter[str] = Counter()
    for word in words:
        reading_counts[normalize_form(word.form)] += 1
        for row in _iter_word_rows(word, reading_counts[normalize_form(word.form)]):
            writer.writerow({name: _format_cell(value) for name, value in row.items()})
    text = buffer.getvalue()
    # Excel needs a byte-order mark for non-ASCII text. Omit it otherwise, for other programs.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def read_sense_table(table: Table) -> InMemorySource:
    """Parse `table` into words. A word's rows need not be adjacent, so a sorted table is valid."""
    readings: dict[tuple[str, str, str], list[TableRow]] = {}
    for row in _clear_missing_values(table.read_rows(COLUMNS)):
        key = (
            normalize_form(row.require_cell("wordform")),
            row["reading"],
            normalize_form(row["annotator_id"]),
        )
        readings.setdefault(key, []).append(row)
    return InMemorySource(table.path.stem, map(_parse_word, readings.values()))


def _clear_missing_values(rows: list[TableRow]) -> list[TableRow]:
    """Clear the cells of `rows` that contain a missing-value marker. In a free-text column the
    marker is literal text, unless it also occurs in a column of another kind.
    """
    markers = {
        cell
        for row in rows
        for name, cell in row.cells.items()
        if cell in MISSING_VALUES and name not in _FREE_TEXT_COLUMNS
    }
    if markers:
        for row in rows:
            names = [name for name, cell in row.cells.items() if cell in markers]
            row.cells.update((name, "") for name in names if name != "wordform")
    return rows


def _iter_word_rows(word: Word, reading: int) -> Iterator[dict[str, _CellValue]]:
    for sense in word.senses:
        key_fields: dict[str, _CellValue] = {
            "wordform": word.form,
            "reading": reading,
            "annotator_id": word.annotator,
            "sense_id": sense.id,
        }
        yield key_fields | {
            "label": sense.label,
            "child_of": sense.parent,
            "definition": sense.definition or None,
            "wordnet_sense_id": sense.key,
            "wordnet_synset_id": sense.synset,
            "is_known": sense.known,
            "is_virtual": sense.virtual,
            "is_split": sense.split,
            "word_is_known": word.known,
            "annotation_seconds": word.seconds,
            "label_probability": sense.label_probability,
            "edge_probability": sense.edge_probability,
        }
        for feature in sense.features:
            yield key_fields | {
                "feature_id": feature.id,
                "feature_label": feature.verdict,
                "feature_string": feature.text,
                "source_feature_id": feature.source_id,
                "source_feature_string": feature.source_text,
            }


def _format_cell(value: _CellValue) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return repr(value) + "0" * bool(_AMBIGUOUS_NUMBER.fullmatch(repr(value)))
    return "" if value is UNSET else escape_cell(value)


def _parse_word(rows: list[TableRow]) -> Word:
    form = unescape_cell(rows[0]["wordform"])
    sense_rows = [row for row in rows if not _is_feature(row)]
    features: dict[str, list[Feature]] = {row.require_cell("sense_id"): [] for row in sense_rows}
    for row in filter(_is_feature, rows):
        if row.require_cell("sense_id") not in features:
            raise row.make_error(
                f"it is a feature of sense {row['sense_id']} of “{form}”, but that sense has no "
                "row with the same reading and annotator_id."
            )
        features[row["sense_id"]].append(_parse_feature(row))
    if len(sense_rows) > MAX_SENSES:
        raise sense_rows[MAX_SENSES].make_error(
            f"“{form}” exceeds the limit of {MAX_SENSES} senses."
        )
    known_row, seconds_row = (_get_consistent_row(sense_rows, column) for column in _WORD_FIELDS)
    return Word(
        form=form,
        known=parse_choice(known_row, "word_is_known", _BOOLEANS) is not False,
        annotator=parse_optional_text(rows[0]["annotator_id"]),
        seconds=_parse_number(seconds_row, "annotation_seconds"),
        senses=tuple(_parse_sense(row, form, features[row["sense_id"]]) for row in sense_rows),
    )


def _is_feature(row: TableRow) -> bool:
    if not (row["feature_id"] or row["feature_label"] or row["feature_string"].strip()):
        return False
    if row["label"] or row["child_of"] or row["definition"].strip():
        raise row.make_error(
            "it is both a sense and a feature. Move the feature to a separate row."
        )
    return True


def _get_consistent_row(rows: list[TableRow], column: str) -> TableRow:
    """Return the first of `rows` with a value in `column`, checking that all other values match."""
    first_row, *remaining_rows = [row for row in rows if row[column]] or rows[:1]
    for row in remaining_rows:
        if row[column].casefold() != first_row[column].casefold():
            raise row.make_error(
                f"its {column} differs from row {first_row.number:,} of the same word."
            )
    return first_row


def _parse_sense(row: TableRow, form: str, features: list[Feature]) -> Sense:
    label_probability, edge_probability = (
        _parse_number(row, name) for name in ("label_probability", "edge_probability")
    )
    return Sense(
        id=unescape_cell(row["sense_id"]),
        form=form,
        definition=unescape_cell(row["definition"]),
        key=parse_optional_text(row["wordnet_sense_id"]),
        synset=parse_optional_text(row["wordnet_synset_id"]),
        label=parse_choice(row, "label", LABELS),
        parent=parse_optional_text(row["child_of"]),
        known=parse_choice(row, "is_known", _BOOLEANS) is not False,
        virtual=bool(parse_choice(row, "is_virtual", _BOOLEANS)),
        split=bool(parse_choice(row, "is_split", _BOOLEANS)),
        features=tuple(features),
        label_probability=UNSET if label_probability is None else float(label_probability),
        edge_probability=UNSET if edge_probability is None else float(edge_probability),
    )


def _parse_feature(row: TableRow) -> Feature:
    row.require_cell("feature_label")
    return Feature(
        unescape_cell(row.require_cell("feature_id")),
        parse_optional_text(row["feature_string"]),
        parse_choice(row, "feature_label", _VERDICTS) or Verdict.NEW,
        parse_optional_text(row["source_feature_id"]),
        parse_optional_text(row["source_feature_string"]),
    )


def _parse_number(row: TableRow, column: str) -> int | float | None:
    if not (cell := "".join(row[column].split())):
        return None
    if _AMBIGUOUS_NUMBER.fullmatch(cell):
        raise row.make_error(
            f"its {column}, {cell}, is ambiguous. Remove the thousands separator, "
            "or append a 0 if it is a decimal."
        )
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        number = math.nan
    if not abs(number) <= MAX_NUMBER:
        raise row.make_error(f"its {column} is “{cell}”, which is not a number or is too large.")
    return int(cell) if cell.isdecimal() else number
