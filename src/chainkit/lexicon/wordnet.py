"""Building a lexicon from WordNet's database files (see wndb(5WN) and senseidx(5WN))."""

import io
import re
import sqlite3
from collections.abc import Iterator
from functools import partial

from chainkit.chains.pos import NOUN
from chainkit.chains.sense_key import get_key_lemma, get_key_pos, split_sense_key
from chainkit.downloads.wordnet import WordNetFiles, fetch_wordnet
from chainkit.lexicon.records import Pointer, SenseEntry, Synset, format_definition
from chainkit.lexicon.writer import write_lexicon
from chainkit.progress import ProgressCallback

PROGRESS_LABEL = "Building the lexicon (once)"
RELATIONS = {
    "@": "hypernym",
    "@i": "instance_hypernym",
    "~": "hyponym",
    "~i": "instance_hyponym",
    "#m": "member_holonym",
    "#s": "substance_holonym",
    "#p": "part_holonym",
    "%m": "member_meronym",
    "%s": "substance_meronym",
    "%p": "part_meronym",
    "=": "attribute",
    "+": "derivation",
    "!": "antonym",
    ";c": "topic_domain",
    ";r": "region_domain",
    ";u": "usage_domain",
    "-c": "topic_member",
    "-r": "region_member",
    "-u": "usage_member",
}
# The nouns' lexicographer files, which are numbered from 3. Debian's copy does not list them.
_LEXFILES = (  # noqa: SIM905
    "Tops act animal artifact attribute body cognition communication event feeling food group "
    "location motive object person phenomenon plant possession process quantity relation shape "
    "state substance time"
).split()
_DATA_FILES = {"n": "data.noun", "v": "data.verb", "a": "data.adj", "r": "data.adv"}
_EXAMPLE_START = re.compile(r'[;:]\s*(?=")')


def fill_from_wordnet(db: sqlite3.Connection, progress: ProgressCallback) -> None:
    """Write the WordNet 3.0 noun lexicon to `db`, downloading WordNet if necessary."""
    files = fetch_wordnet(progress)
    progress(PROGRESS_LABEL, 0, None)
    irregular = [
        (inflected, form.replace("_", " "))
        for inflected, *forms in map(str.split, _iter_lines(files, "noun.exc"))
        for form in forms
    ]
    wordnet = _WordNetParser(files)
    write_lexicon(
        db,
        wordnet.nouns,
        wordnet.get_senses,
        partial(progress, PROGRESS_LABEL),
        wordnet.iter_synsets(),
        irregular,
    )


class _WordNetParser:
    """Parses WordNet's `files`. An address is a synset's part of speech and offset. Offsets differ
    between copies of WordNet, so addresses are never exposed.
    """

    def __init__(self, files: WordNetFiles) -> None:
        self.lines = {
            pos + line[:8]: line
            for pos, name in _DATA_FILES.items()
            for line in _iter_lines(files, name)
        }
        self.names: dict[str, str] = {}
        self.nouns: dict[str, list[str]] = {}
        for line in _iter_lines(files, "index.sense"):
            key, offset, number, _ = line.split()
            lemma, pos = split_sense_key(key)[0], get_key_pos(key)
            address = f"{pos}{offset}"
            _, _, synset_type, _, first_lemma, _ = self.lines[address].split(" ", 5)
            if lemma == first_lemma.partition("(")[0].lower():
                self.names[address] = f"{lemma}.{synset_type}.{int(number):02}"
            if pos == NOUN:
                self.nouns.setdefault(get_key_lemma(key), []).append(line)
        self._hypernym_paths: dict[str, tuple[str, ...]] = {}

    def get_senses(self, form: str) -> list[SenseEntry]:
        rows = sorted(map(str.split, self.nouns[form]), key=lambda row: int(row[2]))
        return [
            SenseEntry(
                key,
                self.names["n" + offset],
                int(count),
                self._build_definition(form, "n" + offset),
            )
            for key, offset, _, count in rows
        ]

    def iter_synsets(self) -> Iterator[Synset]:
        for address, line in self.lines.items():
            if address[0] == "n":
                gloss, *examples = _split_gloss(line)
                lemmas = self._parse_lemmas(address)
                yield Synset(
                    self.names[address],
                    f"noun.{_LEXFILES[int(line[9:11]) - 3]}",
                    tuple(lemmas),
                    gloss,
                    tuple(example.split('"')[1] for example in examples),
                    self._get_hypernym_path(address),
                    tuple(
                        self._build_pointer(lemmas, *fields)
                        for fields in self._parse_pointers(address)
                    ),
                )

    def _build_definition(self, form: str, address: str) -> str:
        gloss, *examples = _split_gloss(self.lines[address])
        synonyms = self._parse_lemmas(address)
        synonyms.remove(next(lemma for lemma in synonyms if lemma.lower() == form))
        return format_definition(
            synonyms, gloss, [example for example in examples if form in example]
        )

    def _parse_lemmas(self, address: str) -> list[str]:
        line = self.lines[address]
        count = 2 * int(line[14:16], 16)
        lemmas = line[17:].split(" ", count)[:count:2]
        # An adjective may end in a syntactic position marker, such as "(p)".
        return [lemma.partition("(")[0].replace("_", " ") for lemma in lemmas]

    def _parse_pointers(self, address: str) -> list[tuple[str, str, str]]:
        """Return (symbol, target address, source and target word numbers in hex) per pointer."""
        fields = self.lines[address].partition("|")[0].split()
        fields = fields[5 + 2 * int(fields[3], 16) :]
        return [
            (fields[index], fields[index + 2] + fields[index + 1], fields[index + 3])
            for index in range(0, len(fields), 4)
        ]

    def _build_pointer(
        self, lemmas: list[str], symbol: str, target: str, word_numbers: str
    ) -> Pointer:
        if word_numbers == "0000":
            return Pointer(RELATIONS[symbol], self.names[target])
        lemma = self._parse_lemmas(target)[int(word_numbers[2:], 16) - 1]
        return Pointer(
            RELATIONS[symbol], self.names[target], lemma, lemmas[int(word_numbers[:2], 16) - 1]
        )

    def _get_hypernym_path(self, address: str) -> tuple[str, ...]:
        match = re.search(r" @i? (\d{8}) n ", self.lines[address])
        if match is None:
            return ()
        parent_address = "n" + match[1]
        if parent_address not in self._hypernym_paths:
            self._hypernym_paths[parent_address] = (
                self.names[parent_address],
                *self._get_hypernym_path(parent_address),
            )
        return self._hypernym_paths[parent_address]


def _iter_lines(files: WordNetFiles, name: str) -> Iterator[str]:
    """Return the lines after the license header. `name` is popped from `files` to free memory."""
    text = io.TextIOWrapper(io.BytesIO(files.pop(name)), "utf-8")
    return (line for line in text if not line.startswith(" "))


def _split_gloss(line: str) -> list[str]:
    """Return the gloss in `line`, followed by each example with its quotes and attribution."""
    gloss = line.partition("|")[2].strip().replace("`", "'")
    return [part.strip("; ") for part in _EXAMPLE_START.split(gloss)]
