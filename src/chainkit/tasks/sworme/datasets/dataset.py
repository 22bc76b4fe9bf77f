"""Read SWORME datasets: directories of JSON Lines files, documented in docs/datasets.md."""

__lazy_modules__ = ["chainkit.project.outputs"]

from array import array
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from chainkit.corpus.origin import CorpusOrigin
from chainkit.corpus.readers.lines import compute_checksum, open_corpus_file
from chainkit.errors import ChainkitError, UsageError, make_read_error
from chainkit.project.database import Project
from chainkit.project.outputs import DATASET_FILES
from chainkit.storage.files import read_bytes
from chainkit.storage.paths import is_existing_path
from chainkit.storage.versioning import check_format_version
from chainkit.tasks.sworme.datasets.alternations import MetaSensePair, Thresholds
from chainkit.text import format_count

FORMAT_VERSION = 1
METADATA_FILE, ALTERNATIONS_FILE, WORDS_FILE, USAGES_FILE, README_FILE = DATASET_FILES
TAG_SOURCE_LABELS = {
    "people": "tagged by people",
    "model": "model-labelled",
    "mixed": "partly model-labelled",
    "unstated": "tag source unknown",
}


class DatasetMetadata(Struct, frozen=True, kw_only=True):
    """The content of `METADATA_FILE`: counts, thresholds, provenance and file checksums."""

    format: int = FORMAT_VERSION
    alternation_count: int = msgspec.field(name="alternations")
    word_count: int = msgspec.field(name="words")
    usage_count: int = msgspec.field(name="usages")
    sentence_count: int = msgspec.field(name="sentences")
    words_by_pos: dict[str, int]
    table_6_count: int = msgspec.field(name="table6")
    """The number of the dataset's alternations that are among the 50 in the paper's Table 6."""
    thresholds: Thresholds
    min_confidence: float
    tagged_by: str
    taggers: list[str]
    corpus: list[CorpusOrigin]
    corpus_tokens: int
    noun_tags: int
    unresolved_tags: int
    parser: str | None
    created: str
    checksums: dict[str, str]

    @property
    def size_summary(self) -> str:
        """The alternation, word and usage counts, formatted for display."""
        counts = [
            (self.alternation_count, "alternation"),
            (self.word_count, "word"),
            (self.usage_count, "usage"),
        ]
        return ", ".join(format_count(*item) for item in counts)


class Alternation(Struct, frozen=True):
    """A row of `ALTERNATIONS_FILE`. `first` and `second` are meta-sense codes."""

    alternation: str
    first: str
    second: str
    word_count: int = msgspec.field(name="words")
    usage_count: int = msgspec.field(name="usages")

    @property
    def pair(self) -> MetaSensePair:
        return self.first, self.second


class DatasetWord(Struct, frozen=True):
    """A row of `WORDS_FILE`: a word of an alternation. `word_id` is its row index."""

    word_id: int
    word: str
    pos: str
    lemma: str
    """`word` without a verb's particle and preposition."""
    alternation: str
    first: str
    second: str
    first_usages: int
    second_usages: int
    spellings: tuple[str, ...]
    """All surface forms of the lemma."""

    @property
    def pair(self) -> MetaSensePair:
        return self.first, self.second


class UsageRecord(Struct, frozen=True, gc=False):
    """A row of `USAGES_FILE`: a usage and its sentence. Offsets are character offsets in `text`."""

    sentence: int
    sentence_id: str | None
    word_id: int
    word: str
    pos: str
    meta_sense: str
    start: int
    end: int
    noun_start: int
    noun_end: int
    key: str
    confidence: float | None
    text: str


class _UsageKey(Struct, frozen=True, gc=False):
    word_id: int
    meta_sense: str


class Dataset:
    """The dataset in `directory`. Each file is read and verified on first access."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.name = directory.name

    @cached_property
    def metadata(self) -> DatasetMetadata:
        """The decoded `METADATA_FILE`."""
        path = self.directory / METADATA_FILE
        try:
            record = msgspec.json.decode(read_bytes(path), type=dict)
            check_format_version(
                path, msgspec.convert(record.get("format", FORMAT_VERSION), int), FORMAT_VERSION
            )
            return msgspec.convert(record, DatasetMetadata)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise _make_corruption_error(path) from error

    @cached_property
    def alternations(self) -> list[Alternation]:
        """The alternations, in descending order of usage count."""
        return [row for _, row in self._iter_rows(ALTERNATIONS_FILE, Alternation)]

    @cached_property
    def words(self) -> list[DatasetWord]:
        """The words, grouped by alternation and most frequent first within each."""
        return [row for _, row in self._iter_rows(WORDS_FILE, DatasetWord)]

    def preload_indexes(self) -> None:
        """Read the alternations, words and usage offsets now, so that later access is fast."""
        _ = self.alternations, self.words, self._offsets

    def iter_usages(self) -> Iterator[UsageRecord]:
        """Yield all usages in corpus order, so that those of one sentence are consecutive."""
        return (row for _, row in self._iter_rows(USAGES_FILE, UsageRecord))

    def read_usages(
        self, word: DatasetWord, meta_sense: str, limit: int | None = None
    ) -> list[UsageRecord]:
        """Return the first `limit` usages of `word` in `meta_sense`, or all if `limit` is None."""
        offsets = self._offsets.get(_UsageKey(word.word_id, meta_sense), ())
        usages = []
        with open_corpus_file(self.directory / USAGES_FILE) as file:
            for offset in offsets[:limit]:
                file.seek(offset)
                try:
                    usages.append(msgspec.json.decode(file.readline(), type=UsageRecord))
                except (msgspec.DecodeError, UnicodeError) as error:
                    raise _make_corruption_error(self.directory / USAGES_FILE) from error
        return usages

    @cached_property
    def _offsets(self) -> dict[_UsageKey, "array[int]"]:
        offsets: dict[_UsageKey, array[int]] = {}
        for offset, key in self._iter_rows(USAGES_FILE, _UsageKey):
            if key not in offsets:
                offsets[key] = array("q")
            offsets[key].append(offset)
        return offsets

    def _iter_rows[Row](self, file_name: str, row_type: type[Row]) -> Iterator[tuple[int, Row]]:
        """Yield the byte offset and decoded row of each line of `file_name`.

        The files refer to each other, so a file whose checksum has changed is rejected.
        """
        path = self.directory / file_name
        if compute_checksum(path) != self.metadata.checksums.get(file_name):
            raise _make_corruption_error(path)
        decode = msgspec.json.Decoder(row_type).decode
        offset = 0
        with open_corpus_file(path) as file:
            for line in file:
                yield offset, decode(line)
                offset += len(line)


def get_datasets_directory(project: Project) -> Path:
    """Return the directory that holds the datasets of `project`."""
    return project.directory / "datasets"


def list_datasets(project: Project) -> list[Dataset]:
    """Return the datasets of `project`, newest first."""
    metadata_paths = filter(
        Path.is_file, get_datasets_directory(project).glob(f"[!.]*/{METADATA_FILE}")
    )
    return [
        Dataset(path.parent)
        for path in sorted(metadata_paths, key=lambda path: -path.stat().st_mtime_ns)
    ]


def _check_access(project: Project, name: str | None) -> None:
    """Raise OSError if `list_datasets` would skip an inaccessible dataset that `name` may mean."""
    if is_existing_path(root := get_datasets_directory(project)):
        for directory in root.iterdir():
            if name is None or directory.name.casefold() == name.casefold():
                is_existing_path(directory / METADATA_FILE)


def open_dataset(project: Project, name: str | None = None) -> Dataset:
    """Open the dataset whose name or directory is `name`, or the newest if `name` is None."""
    _check_access(project, name)
    datasets = list_datasets(project)
    for dataset in datasets:
        if name is None or dataset.name.casefold() == name.casefold():
            return dataset
    if name and (Path(name) / METADATA_FILE).is_file():
        return Dataset(Path(name).resolve())
    raise UsageError(
        f"No dataset is called “{name}”" if name is not None else "There is no dataset yet",
        f"Available datasets: {', '.join(dataset.name for dataset in datasets)}."
        if datasets
        else "`chainkit sworme build --corpus semcor` builds one.",
    )


def _make_corruption_error(path: Path) -> ChainkitError:
    return make_read_error(path, "It has changed since it was built. Restore it, or rebuild it.")
