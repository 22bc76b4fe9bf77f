"""ChainNet's working files: a table of edges, and a table of virtual and split senses."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from chainkit.chains.model import MAX_SENSES, Label, Sense, Word
from chainkit.chains.source import InMemorySource
from chainkit.evaluation.scores import get_match_key
from chainkit.formats.cells import LABELS, escape_cell, parse_choice, unescape_cell
from chainkit.formats.tables import Table, TableColumn, TableRow, read_table
from chainkit.text import format_list, normalize_form

EDGES_FILE = "chainnet_edges.tsv"
VIRTUALS_FILE = "chainnet_virtuals.tsv"

_WORDFORM = TableColumn("wordform", ("word", "lemma"))
_ANNOTATOR = TableColumn("annotator_id", ("annotator",), required=False)
EDGE_COLUMNS = (
    _WORDFORM,
    TableColumn("from_sense_id", ("from_sense", "from", "source")),
    TableColumn("to_sense_id", ("to_sense", "to", "target")),
    TableColumn("label", ("relation", "type")),
    _ANNOTATOR,
)
VIRTUAL_COLUMNS = (
    TableColumn("sense_id"),
    _WORDFORM,
    TableColumn("definition", verbatim=True),
    TableColumn("origin_sense_id"),
    _ANNOTATOR,
)

_ENDPOINT_COLUMNS = "from_sense_id", "to_sense_id"
_EDGE_LABELS = {name: label for name, label in LABELS.items() if label is not Label.PROTOTYPE}
# ChainNet's files escape quotation marks with a backslash and never quote cells.
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\t": "\\t", "\n": "\\n", "\r": "\\r"}
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}
_ESCAPE_TABLE = str.maketrans(_ESCAPES)

WordLookup = Callable[[str], Word | None]
"""Returns a form's unannotated word from the lexicon. The edge files do not list its senses."""


def encode_edge_files(words: Iterable[Word]) -> dict[str, bytes]:
    """Encode `words` as both files, keyed by the file names of the ChainNet release."""
    edge_rows: list[list[str | None]] = []
    virtual_rows: list[list[str | None]] = []
    for word in words:
        model_annotator = word.annotator if word.model_labelled else None
        for sense in word.senses:
            if parent := word.parent(sense):
                edge_rows.append(
                    [
                        word.form,
                        _format_sense_id(word, parent),
                        _format_sense_id(word, sense),
                        sense.label,
                        model_annotator,
                    ]
                )
            if sense.split or (sense.virtual and (parent or word.children(sense))):
                origin = get_match_key(sense) if sense.split else None
                virtual_rows.append(
                    [
                        _format_sense_id(word, sense),
                        word.form,
                        sense.definition or None,
                        origin,
                        model_annotator,
                    ]
                )
    return {
        EDGES_FILE: _encode_table(EDGE_COLUMNS, edge_rows),
        VIRTUALS_FILE: _encode_table(VIRTUAL_COLUMNS, virtual_rows),
    }


def get_virtuals_path(edges_path: Path) -> Path:
    """Return the path of the virtual senses file that corresponds to `edges_path`."""
    return edges_path.with_name(re.sub("edges", "virtuals", edges_path.name, flags=re.IGNORECASE))


def read_edges(table: Table, get_lexicon_word: WordLookup) -> InMemorySource:
    """Read the edges in `table` and the adjacent virtual senses file, if it exists.

    `get_lexicon_word` supplies each word's senses. Senses with no incoming edge become prototypes.
    """
    path = table.path
    virtuals_path = get_virtuals_path(path)
    if virtuals_path == path or not os.path.lexists(virtuals_path):
        virtuals_path = path.with_name(VIRTUALS_FILE)
    edge_rows = _group_rows_by_word(table.read_rows(EDGE_COLUMNS), get_lexicon_word)
    virtual_rows = {}
    if os.path.lexists(
        virtuals_path
    ):  # a broken or inaccessible link is an error, not an absent file
        virtual_rows = _group_rows_by_word(
            read_table(virtuals_path, VIRTUAL_COLUMNS, table.encoding), get_lexicon_word
        )
    return InMemorySource(
        path.stem,
        (
            _build_word(
                form,
                annotator,
                rows,
                virtual_rows.get((form, annotator), []),
                get_lexicon_word(form),
            )
            for (form, annotator), rows in edge_rows.items()
        ),
    )


def _format_sense_id(word: Word, sense: Sense) -> str:
    if sense.virtual or sense.split:
        return f"{word.form}%{'M' if sense.split else ''}{sense.id}"
    return get_match_key(sense)


def _encode_table(columns: Sequence[TableColumn], rows: list[list[str | None]]) -> bytes:
    """Encode `rows` as TSV. The last column marks model-labelled rows, and is omitted if empty."""
    column_count = len(columns) if any(row[-1] for row in rows) else len(columns) - 1
    lines = [[column.name for column in columns]]
    lines += ([escape_cell(cell).translate(_ESCAPE_TABLE) for cell in row] for row in rows)
    return "".join("\t".join(line[:column_count]) + "\n" for line in lines).encode()


def _unescape_text(cell: str) -> str:
    return unescape_cell(re.sub(r"\\.", lambda match: _UNESCAPES.get(match[0], match[0]), cell))


def _group_rows_by_word(
    rows: list[TableRow], get_lexicon_word: WordLookup
) -> dict[tuple[str, str], list[TableRow]]:
    spellings: dict[str, str] = {}
    grouped: dict[tuple[str, str], list[TableRow]] = {}
    for row in rows:
        raw_form = _unescape_text(row.require_cell("wordform"))
        if raw_form not in spellings:
            spellings[raw_form] = word.form if (word := get_lexicon_word(raw_form)) else raw_form
        grouped.setdefault((spellings[raw_form], _unescape_text(row["annotator_id"])), []).append(
            row
        )
    return grouped


def _build_word(
    form: str,
    annotator: str,
    edge_rows: list[TableRow],
    virtual_rows: list[TableRow],
    lexicon_word: Word | None,
) -> Word:
    endpoint_ids = {
        normalize_form(row[column]) for row in edge_rows for column in _ENDPOINT_COLUMNS
    }
    virtual_rows = [row for row in virtual_rows if normalize_form(row["sense_id"]) in endpoint_ids]
    senses = {
        get_match_key(sense): sense
        for sense in _get_base_senses(form, edge_rows, virtual_rows, lexicon_word)
    }
    for row in virtual_rows:
        if len(senses) <= MAX_SENSES:
            senses = _insert_added_sense(senses, row, form)
    if len(senses) > MAX_SENSES:
        raise edge_rows[0].make_error(f"“{form}” exceeds the limit of {MAX_SENSES} senses.")
    links: dict[str, tuple[Label | None, str]] = {}
    for row in edge_rows:
        parent, child = (_resolve_sense(senses, row, column) for column in _ENDPOINT_COLUMNS)
        row.require_cell("label")
        link = parse_choice(row, "label", _EDGE_LABELS), parent.id
        if links.setdefault(child.id, link) != link:
            raise row.make_error(
                f"an earlier edge leads to {row['to_sense_id']}. Only one is allowed."
            )
    attached = []
    for sense in senses.values():
        label, parent_id = links.get(sense.id, (Label.PROTOTYPE, None))
        attached.append(replace(sense, label=label, parent=parent_id))
    return Word(form=form, annotator=annotator or None, senses=tuple(attached))


def _get_base_senses(
    form: str, edge_rows: list[TableRow], virtual_rows: list[TableRow], lexicon_word: Word | None
) -> Sequence[Sense]:
    """Return the senses of `lexicon_word` or, if it is None, those that the rows reference."""
    if lexicon_word is not None:
        return lexicon_word.senses
    sense_ids = [row[column] for row in edge_rows for column in _ENDPOINT_COLUMNS]
    sense_ids += (row["origin_sense_id"] for row in virtual_rows)
    excluded_ids = {"", *(row["sense_id"] for row in virtual_rows)}
    keys = dict.fromkeys(_unescape_text(cell) for cell in sense_ids if cell not in excluded_ids)
    return [Sense(id=str(n), form=form, definition="", key=key) for n, key in enumerate(keys, 1)]


def _insert_added_sense(senses: dict[str, Sense], row: TableRow, form: str) -> dict[str, Sense]:
    """Return `senses`, keyed by file id, with the virtual or split sense in `row` inserted."""
    name, definition = (
        _unescape_text(row.require_cell("sense_id")),
        _unescape_text(row["definition"]),
    )
    if name in senses and senses[name].definition != definition:
        raise row.make_error(f"the sense id {name} is already in use.")
    if not row["origin_sense_id"]:
        virtual = Sense(id=name.rpartition("%")[2], form=form, definition=definition, virtual=True)
        return senses | {name: virtual}
    origin = _resolve_sense({get_match_key(s): s for s in senses.values()}, row, "origin_sense_id")
    half = replace(
        origin, id=origin.unsplit_id + name[-1].upper(), definition=definition, split=True
    )
    entries = list(senses.items())
    origin_index = next(index for index, (_, sense) in enumerate(entries) if sense is origin)
    halves = [entries[origin_index]] if origin.split else []
    entries[origin_index : origin_index + 1] = sorted(
        [*halves, (name, half)], key=lambda entry: entry[1].id
    )
    return dict(entries)


def _resolve_sense(senses: dict[str, Sense], row: TableRow, column: str) -> Sense:
    name = _unescape_text(row.require_cell(column))
    if name in senses:
        return senses[name]
    if (
        len(
            matches := [
                sense
                for sense_id, sense in senses.items()
                if normalize_form(sense_id) == normalize_form(name)
            ]
        )
        == 1
    ):
        return matches[0]
    hint = f"It has {format_list(list(senses), 10)}."
    if re.search(r"%[VM]\d+[AB]?$", name):
        hint = f"Virtual and split senses must be listed in {VIRTUALS_FILE} in the same directory."
    raise row.make_error(f"“{row['wordform']}” has no sense {name}. {hint}")
