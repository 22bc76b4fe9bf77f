"""Reading word lists: one word per line, all words on one line, or the word column of a table."""

import re
from collections.abc import Callable
from itertools import zip_longest
from pathlib import Path

from chainkit.errors import make_read_error
from chainkit.formats.table_loader import Line
from chainkit.formats.tables import MAX_HEADER_LINE, MISSING_VALUES, WORD_COLUMN, Table, is_number
from chainkit.text import normalize_form

_POS_TAG = re.compile(
    r"(?:[nvasr]|nn[sp]?|nn[012]|vb[dgnpz]?|jj|rb|propn|nouns?|verbs?|adj(?:ective)?|adv(?:erb)?)\.?",
    re.IGNORECASE,
)
_TAGGED_ENTRY = re.compile(rf"(.+?)(?: ?[(\[]|[ _./-])(?:{_POS_TAG.pattern})[)\]]?", re.IGNORECASE)
_METADATA_HEADING = re.compile(
    r"n|no|id|rank|count|freq\w*|pos|part of speech|tag|type|category|notes?|comments?|senses?"
    r"|definition|gloss|meaning|translation|examples?|source|language|status|annotator",
    re.IGNORECASE,
)
_AMBIGUOUS_HEADINGS = ("noun", "form", "term", "entry")
"""Headings of the word column that are also common entries of a word list."""
_BULLET = re.compile(r"(?:[-*•–]|\d+[.)])\s+|\d+[.)](?=[^\W\d])")
_UNDERLINE = re.compile(r":?[-=_~*]{3,}:?")
_LEADING_NUMBER = re.compile(r"\d[\d.,]*:?\s+")
_TRAILING_NUMBER = re.compile(r"(?:\s[-–=]|:)?\s\(?\d[\d.,]*%?\)?$")
_MAX_NUMBER_COLUMNS = 4


def read_word_list(
    path: Path, encoding: str | None = None, resolve_form: Callable[[str], str | None] | None = None
) -> list[str]:
    """Return the unique words in `path`, in order. `encoding` applies if it is not Unicode.

    `resolve_form` looks up a word in the lexicon, so that the number in an entry such as “carbon
    14” is not removed as a count.
    """
    table = Table(path, encoding)
    lines = table.split_lines()
    tag_indices = _find_pos_columns(lines)
    if not tag_indices and _has_header(table, lines):
        words = [row["word"] for row in table.read_rows([WORD_COLUMN])]
    else:
        words = _read_headerless(
            table, _remove_title(lines, resolve_form), tag_indices, resolve_form
        )
    words = [word for word in words if not _UNDERLINE.fullmatch(word)]
    if not (
        unique_words := list(dict.fromkeys(filter(None, (" ".join(w.split()) for w in words))))
    ):
        raise make_read_error(path, "It has no words.")
    return unique_words


def _read_headerless(
    table: Table,
    lines: list[Line],
    tag_indices: set[int],
    resolve_form: Callable[[str], str | None] | None,
) -> list[str]:
    if len(lines) == 1 and not any(map(is_number, lines[0][1])):
        indices = range(len(lines[0][1]))
        return [table.build_row(lines[0], {index: WORD_COLUMN})["word"] for index in indices]
    entries = [" ".join(_extract_word(table, line, tag_indices).split()) for line in lines]
    return _strip_pos_suffixes(_strip_numbers(entries, resolve_form), resolve_form)


def _strip_pos_suffixes(
    entries: list[str], resolve_form: Callable[[str], str | None] | None
) -> list[str]:
    """Remove a part-of-speech tag, as in “neck (n)” or “neck_NOUN”, from unresolved `entries`."""

    def strip_suffix(entry: str) -> str:
        match = _TAGGED_ENTRY.fullmatch(entry)
        is_tagged = match and resolve_form and not resolve_form(entry) and resolve_form(match[1])
        return match[1] if match and is_tagged else entry

    stripped_entries = list(map(strip_suffix, entries))
    tagged_count = sum(old != new for old, new in zip(entries, stripped_entries, strict=True))
    return stripped_entries if 2 * tagged_count > len(entries) else entries


def _is_data_frame_header(lines: list[Line]) -> bool:
    """Whether `lines` start with an index column, whose heading pandas and R leave empty."""
    first_cells = [cells[0].strip() for _, cells in lines if len(cells) > 1]
    return (
        len(first_cells) == len(lines) > 1
        and not first_cells[0]
        and first_cells[1] in ("0", "1")
        and all(cell.isdecimal() for cell in first_cells[1:])
    )


def _remove_title(
    lines: list[Line], resolve_form: Callable[[str], str | None] | None
) -> list[Line]:
    """Remove the first line if it is marked as a title. One that may be an entry is kept."""
    if _is_data_frame_header(lines):
        return lines[1:]
    if len(lines) < 2 or len(_get_nonempty_cells(lines[0])) != 1:
        return lines
    title, *entries = (" ".join(_get_nonempty_cells(line)) for line in lines)
    if _UNDERLINE.fullmatch(entries[0]):
        return lines[2:]
    if title.endswith(":") or (not _BULLET.match(title) and all(map(_BULLET.match, entries))):
        return lines[1:]
    if resolve_form is None or not title[0].isupper():
        return lines
    forms = [form for variant in _list_variants(title) if (form := resolve_form(variant))]
    has_gap = lines[1][0] - lines[0][0] > 1
    if not forms:
        is_title = has_gap or (" " in title and not any(entry[:1].isupper() for entry in entries))
    else:  # such as “Animals”, which would be read as “animal”
        is_inflected = normalize_form(forms[0]) not in map(normalize_form, _list_variants(title))
        is_separated = has_gap and lines[-1][0] - lines[1][0] == len(entries) - 1
        is_narrower = all(len(_get_nonempty_cells(line)) > 1 for line in lines[1:])
        is_title = is_inflected and (is_separated or is_narrower)
    return lines[1:] if is_title else lines


def _get_nonempty_cells(line: Line) -> list[str]:
    return [cell.strip() for cell in line[1] if cell.strip()]


def _find_pos_columns(lines: list[Line]) -> set[int]:
    """Return the indices of columns that contain only part-of-speech tags, and so no heading."""
    rows = [line[1] for line in lines if len(_get_nonempty_cells(line)) > 1]
    if len(rows) < 2:
        return set()
    columns = zip_longest(*(row[:_MAX_NUMBER_COLUMNS] for row in rows), fillvalue="")
    return {
        index
        for index, cells in enumerate(columns)
        if all(_POS_TAG.fullmatch(cell.strip()) for cell in cells)
        # "word,n" above "neck,noun" is a header, whereas "word,n" above "neck,n" is data.
        and (cells[0] in cells[1:] or not _is_word_heading(rows[0][0]))
    }


def _is_word_heading(cell: str) -> bool:
    heading = re.sub(r"[\W_]", "", cell.casefold())
    return (
        heading in (WORD_COLUMN.name, *WORD_COLUMN.synonyms) and heading not in _AMBIGUOUS_HEADINGS
    )


def _has_header(table: Table, lines: list[Line]) -> bool:
    """Whether the line that contains a heading of the word column is a header and not data."""
    if not (header := table.find_header(lines[:MAX_HEADER_LINE], [WORD_COLUMN])):
        return False
    line, [index] = header
    position = lines.index(line)
    preceding_lines, following_lines = lines[:position], lines[position + 1 :]
    heading, cells = line[1][index].strip(), _get_nonempty_cells(line)
    is_capitalized = heading[0].isupper() and any(
        "".join(row[index : index + 1]).islower() for _, row in following_lines
    )
    if len(cells) == 1:
        is_table = table.path.suffix.lower() in (".csv", ".tsv", ".xlsx")
        is_marked = is_capitalized or heading.endswith(":")
        is_plausible = is_table and (_is_word_heading(heading) or is_marked)
        if not is_plausible and not re.fullmatch(r"words\W*|word\W?form\W*", heading.casefold()):
            return False
        follows_gap = bool(preceding_lines) and line[0] - preceding_lines[-1][0] > 1
        titles = [" ".join(_get_nonempty_cells(title)) for title in preceding_lines]
        if is_marked or follows_gap:
            return all(" " in title or "=" in title or not title.islower() for title in titles)
        return all(re.search(r"[=:]|( \S+){3}", title) for title in titles)
    is_widest = all(len(_get_nonempty_cells(title)) < len(cells) for title in preceding_lines)
    has_values = any(is_number(cell) or cell in MISSING_VALUES for cell in cells)
    if has_values or not (is_widest or _is_word_heading(heading)):
        return False
    has_metadata = any(_METADATA_HEADING.fullmatch(cell) for cell in cells)
    if not following_lines:
        return all(cell == heading or _METADATA_HEADING.fullmatch(cell) for cell in cells)
    if has_metadata or is_capitalized or any(map(is_number, following_lines[0][1])):
        return True
    return _is_word_heading(heading) and is_widest


def _extract_word(table: Table, line: Line, tag_indices: set[int]) -> str:
    """Return the cell of `line` that is neither a number nor in a column of `tag_indices`."""
    nonempty_indices = [index for index, cell in enumerate(line[1]) if cell.strip()]
    untagged_indices = [
        index for index in nonempty_indices if index not in tag_indices
    ] or nonempty_indices
    indices = [
        index for index in untagged_indices if not is_number(line[1][index])
    ] or untagged_indices[:1]
    indices = indices[:1] + [i for i in indices[1:] if line[1][i].strip() not in MISSING_VALUES]
    row = table.build_row(line, {indices[0]: WORD_COLUMN})
    if len(indices) > 1:
        raise row.make_error("it has several words. Put one on each line, or add a “word” header.")
    return row["word"]


def _strip_numbers(
    entries: list[str], resolve_form: Callable[[str], str | None] | None
) -> list[str]:
    """Remove list markers, and the ranks and counts that at least half of `entries` have."""
    entries = [entry[m.end() :] if (m := _BULLET.match(entry)) else entry for entry in entries]
    variants = [_list_variants(entry) for entry in entries]
    if 2 * sum(len(options) > 1 for options in variants) < len(entries):
        return entries
    headings = entries[0].split() if entries else []
    if len(headings) > 1 and all(
        _is_word_heading(heading) or _METADATA_HEADING.fullmatch(heading) for heading in headings
    ):
        del variants[0]
    return [
        next(
            (option for option in options[:-1] if resolve_form and resolve_form(option)),
            options[-1],
        )
        for options in variants
    ]


def _list_variants(entry: str) -> list[str]:
    """Return `entry` with its leading and trailing numbers progressively removed."""
    variants = [entry]
    while len(variants) <= _MAX_NUMBER_COLUMNS and (m := _TRAILING_NUMBER.search(variants[-1])):
        variants.append(variants[-1][: m.start()])
    matches = map(_LEADING_NUMBER.match, variants)
    return variants + [match.string[match.end() :] for match in matches if match]
