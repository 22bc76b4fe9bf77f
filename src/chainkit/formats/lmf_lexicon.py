"""A streaming reader for the words, senses and definitions of a WN-LMF file or archive."""

import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from chainkit.errors import make_read_error
from chainkit.formats.xml_stream import XmlReader
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.storage.archives import (
    ARCHIVE_ERRORS,
    COMPRESSION_MAGICS,
    ZIP_ERRORS,
    ZIP_MAGIC,
    is_tar_header,
    iter_members,
)
from chainkit.storage.files import (
    CHUNK_BYTES,
    MAX_FILE_BYTES,
    make_size_error,
    read_header,
    read_text_header,
)
from chainkit.storage.input_tracking import record_input
from chainkit.text import format_list

_ROOT_SEARCH_BYTES = 64 * 1024


@dataclass(slots=True)
class LmfSense:
    """A `Sense` element. `number` is its `n` attribute, and `count` the sum of its `Count`s."""

    id: str
    synset: str
    key: str | None
    """Its `dc:identifier`, which Princeton-derived wordnets use for the sense key."""
    number: int | None
    count: int = 0
    examples: tuple[str, ...] = ()


@dataclass(slots=True)
class LmfEntry:
    """A `LexicalEntry` element. `form` is its lemma, and `other_forms` are its inflections."""

    id: str
    form: str = ""
    pos: str = ""
    other_forms: tuple[str, ...] = ()
    senses: list[LmfSense] = field(default_factory=list)


@dataclass(slots=True)
class LmfSynset:
    """A `Synset` element."""

    ili: str = ""
    """Its id in the Interlingual Index, which synsets of one concept share across lexicons."""
    definitions: tuple[tuple[str, str], ...] = ()
    """Pairs of language and text."""
    examples: tuple[str, ...] = ()

    def get_definition(self, language: str) -> str:
        """Return the first definition in `language`, else in a variant of it, else in any."""
        return min(
            self.definitions,
            key=lambda pair: (pair[0] != language, not _is_same_language(pair[0], language)),
            default=("", ""),
        )[1]


@dataclass(slots=True)
class LmfLexicon:
    """A `Lexicon` element."""

    id: str
    version: str
    label: str
    language: str
    entries: list[LmfEntry] = field(default_factory=list)
    synsets: dict[str, LmfSynset] = field(default_factory=dict)
    """Synsets by id. `read_lmf` adds those of the other lexicons in the file."""
    has_dependencies: bool = False
    """Whether it `Requires` another lexicon, whose synsets its senses may reference."""


def is_lmf_file(path: Path) -> bool:
    """Detect WN-LMF from the first bytes of `path`. Any archive except a workbook qualifies."""
    prefix = read_header(path)
    if prefix.startswith(ZIP_MAGIC):
        try:
            with zipfile.ZipFile(path) as archive:
                return not {"[Content_Types].xml", "mimetype"} & set(archive.namelist())
        except ZIP_ERRORS:
            return path.suffix.lower() == ".zip"
    if prefix.startswith(COMPRESSION_MAGICS) or is_tar_header(prefix):
        return True
    return read_text_header(path).startswith((b"<?xml", b"<!", b"<Lexic"))


def read_lmf(
    path: Path, language: str | None = None, progress: ProgressCallback = ignore_progress
) -> LmfLexicon:
    """Read one lexicon from `path`. If it has several, `language` selects by language tag or id."""
    lexicons = _read_lexicons(path, progress)
    if not lexicons:
        raise make_read_error(
            path, "It has no Lexicon element. A LexiconExtension is not sufficient."
        )
    lexicon = _select_lexicon(path, lexicons, language or "")
    _merge_synsets(lexicon, [sibling for sibling in lexicons if sibling is not lexicon])
    return lexicon


def _read_lexicons(path: Path, progress: ProgressCallback) -> list[LmfLexicon]:
    record_input(path)
    readers = []
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise make_size_error(path, MAX_FILE_BYTES)
        with path.open("rb") as file:
            for stream in iter_members(path, file, ".xml", MAX_FILE_BYTES):
                if stream is not file:
                    prefix = stream.read(_ROOT_SEARCH_BYTES)
                    if b"<LexicalResource" not in prefix.replace(b"\0", b""):
                        continue
                    stream.seek(0)
                readers.append(reader := _LmfReader(path))
                for _ in reader.parse_stream(stream):
                    if size > CHUNK_BYTES:
                        progress(f"Reading {path.name}", file.tell(), size)
    except ARCHIVE_ERRORS as error:
        cause = f"Its compressed data is damaged or unsupported ({error}). It may be truncated."
        raise make_read_error(path, cause) from error
    except OSError as error:
        raise make_read_error(path, error) from error
    if not readers:
        cause = "It is an archive with no WN-LMF .xml file. Extract it and pass the extracted file."
        raise make_read_error(path, cause)
    return [lexicon for reader in readers for lexicon in reader.lexicons]


def _select_lexicon(path: Path, lexicons: list[LmfLexicon], language: str) -> LmfLexicon:
    matches = (
        [lexicon for lexicon in lexicons if len(lexicons) == 1 or lexicon.id == language]
        or [lexicon for lexicon in lexicons if lexicon.language.lower() == language.lower()]
        or [lexicon for lexicon in lexicons if _is_same_language(lexicon.language, language)]
    )
    if len(matches) != 1:
        names = format_list(
            [f"{candidate.id} ({candidate.language})" for candidate in matches or lexicons], 40
        )
        raise make_read_error(
            path, f"It has several lexicons: {names}. Select one with --language."
        )
    return matches[0]


def _merge_synsets(lexicon: LmfLexicon, siblings: list[LmfLexicon]) -> None:
    """Add the synsets of `siblings`, and their definitions to synsets that have none."""
    definitions_by_ili: dict[str, tuple[tuple[str, str], ...]] = {}
    for sibling in sorted(
        siblings, key=lambda candidate: not _is_same_language(candidate.language, "en")
    ):
        for synset_id, synset in sibling.synsets.items():
            lexicon.synsets.setdefault(synset_id, synset)
            if synset.definitions and synset.ili not in ("", "in"):  # "in" proposes a new concept
                definitions_by_ili.setdefault(synset.ili, synset.definitions)
    for synset in lexicon.synsets.values():
        synset.definitions = synset.definitions or definitions_by_ili.get(synset.ili, ())


def _is_same_language(first: str, second: str) -> bool:
    """Whether two BCP 47 tags have the same primary subtag."""
    return first.lower().partition("-")[0] == second.lower().partition("-")[0]


class _LmfReader(XmlReader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.lexicons: list[LmfLexicon] = []
        self._synset = LmfSynset()
        self._text_language = ""

    def handle_start_tag(self, tag: str, attributes: dict[str, str]) -> None:
        if self.open_tags[0] != "LexicalResource":
            raise self.make_error(f"Its root element is <{tag}>, so it is not WN-LMF.")
        try:
            self._parse_element(attributes)
        except KeyError as error:
            raise self.make_error(f"<{tag}> is missing the attribute {error}.") from error

    def _parse_element(self, attributes: dict[str, str]) -> None:
        match self.open_tags[1:]:
            case ["Lexicon"]:
                label, language = (
                    attributes.get("label") or attributes["id"],
                    attributes.get("language", "und"),
                )
                self.lexicons.append(
                    LmfLexicon(attributes["id"], attributes["version"], label, language)
                )
            case ["Lexicon", "LexicalEntry"]:
                self.lexicons[-1].entries.append(LmfEntry(attributes["id"]))
            case ["Lexicon", "LexicalEntry", "Lemma"]:
                self._entry.form, self._entry.pos = (
                    attributes["writtenForm"],
                    attributes["partOfSpeech"],
                )
            case ["Lexicon", "LexicalEntry", "Form"]:
                self._entry.other_forms += (attributes["writtenForm"],)
            case ["Lexicon", "LexicalEntry", "Sense"]:
                key, number = (
                    attributes.get("dc:identifier"),
                    _parse_integer(attributes.get("n", "").strip()),
                )
                self._entry.senses.append(
                    LmfSense(attributes["id"], attributes["synset"], key, number)
                )
            case ["Lexicon", "Synset"]:
                self._synset = LmfSynset(attributes.get("ili", ""))
                self.lexicons[-1].synsets[attributes["id"]] = self._synset
            case ["Lexicon", "Requires"]:
                self.lexicons[-1].has_dependencies = True
            case ["Lexicon", "Synset", "Definition" | "Example"] | [
                "Lexicon",
                "LexicalEntry",
                "Sense",
                "Example" | "Count",
            ]:
                self._text_language = attributes.get("language") or self.lexicons[-1].language
                self.begin_text()

    def handle_end_tag(self, tag: str) -> None:
        if tag not in ("Definition", "Example", "Count") or not (text := self.end_text()):
            return
        match self.open_tags[-2], tag:
            case "Synset", "Definition":
                self._synset.definitions += ((self._text_language, text),)
            case "Synset", "Example":
                self._synset.examples += (text,)
            case "Sense", "Example":
                self._entry.senses[-1].examples += (text,)
            case "Sense", "Count":
                self._entry.senses[-1].count += _parse_integer(text) or 0

    @property
    def _entry(self) -> LmfEntry:
        return self.lexicons[-1].entries[-1]


def _parse_integer(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 10 else None
