"""Reading a custom sense inventory from a table or from WN-LMF."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path

from msgspec import Struct

from chainkit.chains.model import MAX_SENSES
from chainkit.errors import UsageError, make_read_error
from chainkit.formats.lmf_lexicon import (
    LmfEntry,
    LmfLexicon,
    LmfSense,
    LmfSynset,
    is_lmf_file,
    read_lmf,
)
from chainkit.formats.release import MAX_NUMBER
from chainkit.formats.tables import WORD_COLUMN, TableColumn, read_table
from chainkit.lexicon.records import SenseEntry, format_definition
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.text import format_list, normalize_form

NO_DEFINITION = "(no definition)"
UNKNOWN_LANGUAGE = "und"
MAX_WORD_LENGTH = 200
MAX_SYNSET_MEMBERS = 30
"""The maximum number of synset lemmas that a definition lists as synonyms."""

_COLUMNS = [
    WORD_COLUMN,
    TableColumn(
        "sense id", ("sense key", "sense number", "sense no", "sense", "id", "key"), identifier=True
    ),
    TableColumn("definition", ("gloss", "meaning", "def", "description")),
]


class Inventory(Struct):
    """A custom lexicon. `senses` is keyed by word form."""

    name: str
    language: str
    senses: dict[str, list[SenseEntry]]
    inflections: list[tuple[str, str]] = []
    """Pairs of (inflected form, lemma)."""
    lmf_id: str | None = None
    lmf_version: str | None = None
    lmf_entries: dict[str, str] = {}
    """The WN-LMF entry id by sense id, which a lexicon extension must reference."""


def read_inventory(
    path: Path,
    language: str | None = None,
    pos: str = "n",
    encoding: str | None = None,
    progress: ProgressCallback = ignore_progress,
    warn: Callable[[str], None] = lambda message: None,
) -> Inventory:
    """Read and validate a sense inventory.

    Args:
        path: A table, or a WN-LMF file or archive.
        language: A language tag, or the id of one of several WN-LMF lexicons.
        pos: The part of speech to read from WN-LMF.
        encoding: The encoding of a table that is not Unicode.
        progress: Receives read progress.
        warn: Receives a message that lists any omitted WN-LMF words.
    """
    if is_lmf_file(path):
        inventory = _convert_lmf_lexicon(path, read_lmf(path, language, progress), pos, warn)
    else:
        inventory = Inventory(path.stem, UNKNOWN_LANGUAGE, _read_table_senses(path, encoding))
    if language is not None and language != inventory.lmf_id:
        if not re.fullmatch(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8})*", language):
            raise UsageError(
                f"“{language}” is not a language code", "Use a code such as es or pt-BR."
            )
        inventory.language = language
    check_limits(path, inventory)
    return inventory


def check_limits(path: Path, inventory: Inventory) -> None:
    """Raise `ChainkitError` for `path` if `inventory` is empty or exceeds a limit."""
    if not inventory.senses:
        raise make_read_error(path, "It has no senses.")
    for form, senses in inventory.senses.items():
        if len(form) > MAX_WORD_LENGTH:
            cause = f"The word “{form[:40]}…” is over the limit of {MAX_WORD_LENGTH} characters."
            raise make_read_error(path, cause)
        if len(senses) > MAX_SENSES:
            cause = f"“{form}” has {len(senses):,} senses; the limit is {MAX_SENSES}."
            raise make_read_error(path, cause)
        if not all(0 <= sense.tag_count <= MAX_NUMBER for sense in senses):
            raise make_read_error(path, f"“{form}” has a count that is negative or too large.")


class _CanonicalSpellings(dict[str, str]):
    """Maps spellings that differ only in case to the first one seen. As in WordNet, they are one
    word.
    """

    def get_canonical_form(self, spelling: str) -> str:
        return self.setdefault(normalize_form(spelling), " ".join(_normalize_nfc(spelling).split()))


def _normalize_nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _read_table_senses(path: Path, encoding: str | None) -> dict[str, list[SenseEntry]]:
    spellings = _CanonicalSpellings()
    words: dict[str, dict[str, tuple[int, str]]] = {}
    for row in read_table(path, _COLUMNS, encoding):
        form, key = (
            spellings.get_canonical_form(row.require_cell("word")),
            _normalize_nfc(row.require_cell("sense id")),
        )
        text = _normalize_nfc(row.require_cell("definition")).replace("\r\n", "\n")
        first_row, first_text = words.setdefault(form, {}).setdefault(key, (row.number, text))
        if first_text != text:
            raise row.make_error(
                f"“{form}” already has a sense “{key}”, in row {first_row:,}. Use a unique id."
            )
    # Annotation files reference a sense by id only, so prefix an id such as "2" with its word.
    key_counts = Counter(key for senses in words.values() for key in senses)
    needs_word_prefix = any(count > 1 or key.isdecimal() for key, count in key_counts.items())
    return {
        form: [
            SenseEntry(f"{form}.{key}" if needs_word_prefix else key, None, 0, text)
            for key, (_, text) in senses.items()
        ]
        for form, senses in words.items()
    }


def _convert_lmf_lexicon(
    path: Path, lexicon: LmfLexicon, pos: str, warn: Callable[[str], None]
) -> Inventory:
    pos_tags = ("a", "s") if pos == "a" else (pos,)
    entries = [entry for entry in lexicon.entries if entry.pos in pos_tags and entry.senses]
    if not entries and (available_pos := sorted({e.pos for e in lexicon.entries if e.senses})):
        cause = f"It has no words with --pos {pos}. Available values: {', '.join(available_pos)}."
        raise make_read_error(path, cause)
    words = _group_entries(path, entries, warn)
    members: dict[str, dict[str, str]] = {}
    for entry in entries:
        if (key := normalize_form(entry.form)) in words:
            for sense in entry.senses:
                members.setdefault(sense.synset, {}).setdefault(key, entry.form)
    inventory = Inventory(lexicon.label, lexicon.language, {}, [], lexicon.id, lexicon.version)
    for key, word_entries in words.items():
        spelling = min((entry.form for entry in word_entries), key=_rank_spelling)
        form = " ".join(_normalize_nfc(spelling).split())
        inflections = [variant for entry in word_entries for variant in entry.other_forms]
        inventory.inflections += [(variant, form) for variant in inflections]
        inventory.senses[form] = []
        for entry, sense in _merge_senses(word_entries):
            synset = lexicon.synsets.get(sense.synset)
            if synset is None and not lexicon.has_dependencies:
                raise make_read_error(
                    path, f"The synset {sense.synset} of {sense.id} is not defined in the file."
                )
            synset = synset or LmfSynset()
            synset_members = islice(members[sense.synset].items(), MAX_SYNSET_MEMBERS)
            synonyms = [variant for variant_key, variant in synset_members if variant_key != key]
            forms = [key, *filter(None, map(normalize_form, inflections))]
            examples = [
                text for text in synset.examples if any(f in normalize_form(text) for f in forms)
            ]
            examples = list(dict.fromkeys([*sense.examples, *examples]))
            quoted = [text if text.startswith('"') else f'"{text}"' for text in examples]
            gloss = synset.get_definition(lexicon.language) or NO_DEFINITION
            text = _normalize_nfc(format_definition(synonyms, gloss, quoted))
            inventory.senses[form].append(SenseEntry(sense.id, sense.synset, sense.count, text))
            inventory.lmf_entries[sense.id] = entry.id
    return inventory


def _group_entries(
    path: Path, entries: list[LmfEntry], warn: Callable[[str], None]
) -> dict[str, list[LmfEntry]]:
    """Group `entries` by normalized lemma, omitting words that have no lemma or exceed a limit."""
    words: dict[str, list[LmfEntry]] = {}
    owner_by_sense_id: dict[str, tuple[str, str]] = {}
    for entry in entries:
        words.setdefault(key := normalize_form(entry.form), []).append(entry)
        for sense in entry.senses:
            if owner_by_sense_id.setdefault(sense.id, (key, sense.synset)) != (key, sense.synset):
                raise make_read_error(path, f"Two senses have the id {sense.id}.")
    omitted = [f"{entry.id} (no lemma)" for entry in words.pop("", [])]
    for key, group in list(words.items()):
        form = group[0].form
        sense_count = len({sense.synset for entry in group for sense in entry.senses})
        if sense_count > MAX_SENSES:
            omitted.append(f"“{form[:40]}” ({sense_count:,} senses; the limit is {MAX_SENSES})")
        elif len(form) > MAX_WORD_LENGTH:
            omitted.append(f"“{form[:40]}…” (the limit is {MAX_WORD_LENGTH} characters)")
        else:
            continue
        del words[key]
    if omitted and not words:
        raise make_read_error(path, f"It has no usable words: {format_list(omitted, 10)}.")
    if omitted:
        warn(f"Omitted from {path.name}: {format_list(omitted, 10)}.")
    return words


def _rank_spelling(form: str) -> tuple[bool, bool]:
    """A sort key that prefers lower case to capitals, and spaces to underscores."""
    return form != form.lower(), "_" in form


def _merge_senses(entries: list[LmfEntry]) -> list[tuple[LmfEntry, LmfSense]]:
    """Return the (entry, sense) pairs of one word's `entries`, in order and one per synset."""
    groups = [[(entry, sense) for sense in entry.senses] for entry in entries]
    numbers = [sense.number for entry in entries for sense in entry.senses]
    if None not in numbers and len(set(numbers)) == len(numbers):  # `n` counts across entries
        groups = [[pair for group in groups for pair in group]]
    by_synset: dict[str, dict[str, tuple[LmfEntry, LmfSense]]] = {}
    for group in groups:
        positions = [i if s.number is None else s.number for i, (_, s) in enumerate(group, 1)]
        for index in sorted(range(len(group)), key=positions.__getitem__):
            sense = group[index][1]
            by_synset.setdefault(sense.synset, {}).setdefault(sense.id, group[index])
    merged = []
    for duplicates in by_synset.values():
        entry, sense = min(duplicates.values(), key=lambda pair: _rank_spelling(pair[0].form))
        senses = [duplicate for _, duplicate in duplicates.values()]
        examples = tuple(text for duplicate in senses for text in duplicate.examples)
        total_count = sum(duplicate.count for duplicate in senses)
        merged.append((entry, replace(sense, count=total_count, examples=examples)))
    return merged
