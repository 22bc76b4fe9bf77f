"""Build a SWORME dataset directory from sense-tagged corpora."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import NamedTuple

from chainkit.chains.model import MODEL_LABELLED
from chainkit.chains.pos import ADJECTIVE, NOUN, VERB
from chainkit.corpus.corpora import Corpus
from chainkit.corpus.index import CorpusStatistics, UsageIndex, open_usage_index
from chainkit.corpus.jsonl_writer import write_jsonl_rows
from chainkit.corpus.readers.lines import compute_checksum
from chainkit.corpus.readers.semcor import ANNOTATORS
from chainkit.corpus.readers.wordnet_examples import LEXICOGRAPHERS
from chainkit.corpus.usages import POS_NAMES
from chainkit.errors import ChainkitError, UsageError
from chainkit.formats.release import dump_json
from chainkit.lexicon.meta_senses import MetaSenseMapper
from chainkit.lexicon.morphology import generate_inflections
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.project.database import Project
from chainkit.project.outputs import SPLIT_FILES, replace_dataset_files
from chainkit.storage.files import create_directory_atomically, write_bytes
from chainkit.storage.paths import get_package_data_path
from chainkit.tasks.sworme.datasets import dataset as layout
from chainkit.tasks.sworme.datasets.alternations import (
    PAPER_THRESHOLDS,
    AlternatingWord,
    MetaSensePair,
    Thresholds,
    choose_thresholds,
    filter_table_6_pairs,
    find_alternating_words,
    relax_thresholds,
    select_systematic_alternations,
)
from chainkit.tasks.sworme.datasets.dataset import (
    Alternation,
    Dataset,
    DatasetMetadata,
    DatasetWord,
    UsageRecord,
    get_datasets_directory,
)
from chainkit.text import format_count

MAX_NAME_LENGTH = 60
_HUMAN_TAGGERS = (ANNOTATORS, LEXICOGRAPHERS, "people")


class DatasetBuildOptions(NamedTuple):
    """The options of `chainkit sworme build`. See `Thresholds` for the word and usage limits."""

    pos: tuple[str, ...] = tuple(POS_NAMES)
    min_words: int | None = None
    min_usages: int | None = None
    """If this or `min_words` is None, `choose_thresholds` selects it for the corpus."""
    max_words: int = PAPER_THRESHOLDS.max_words
    min_confidence: float = 0.0
    tagged_by: str | None = None
    """`people` or `model`: the source to assume for tags that do not name their tagger."""

    @property
    def needs_parse(self) -> bool:
        """Whether verbs or adjectives are included, which requires dependency parsing."""
        return self.pos != (NOUN,)


def resolve_dataset_directory(project: Project, name: str | None, stem: str, replace: bool) -> Path:
    """Validate a new dataset's name and return its directory in `project`.

    If `name` is None, it is derived from `stem`, with a numeric suffix if that name is in use.
    `replace` allows the name of an existing dataset.
    """
    root = get_datasets_directory(project)
    existing_paths = {path.name.casefold(): path for path in root.glob("*")}
    if name is None:
        stem = "-".join(re.findall(r"\w+", stem))[: MAX_NAME_LENGTH - 5].strip("-") or "dataset"
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        name = next(name for name in names if replace or name.casefold() not in existing_paths)
    if len(name) > MAX_NAME_LENGTH or not re.fullmatch(r"\w+([.-]\w+)*", name):
        raise UsageError(
            f"Invalid dataset name “{name[:MAX_NAME_LENGTH]}”",
            f"Use up to {MAX_NAME_LENGTH} letters or digits, with dots or hyphens between them.",
        )
    if name.casefold() in existing_paths and not replace:
        raise UsageError(
            f"The dataset “{name}” already exists",
            "Choose another --name, or add --replace to overwrite it and delete its splits.",
        )
    return existing_paths.get(name.casefold(), root / name)


def build_dataset(
    directory: Path,
    corpora: Sequence[Corpus],
    meta_senses: MetaSenseMapper,
    options: DatasetBuildOptions,
    progress: ProgressCallback = ignore_progress,
    replace: bool = False,
) -> Dataset:
    """Find the systematic alternations in `corpora` and write them as a dataset.

    Args:
        directory: The output directory.
        corpora: The sense-tagged corpora.
        meta_senses: The mapping from senses to meta-senses.
        options: The parts of speech, thresholds and tag filter.
        progress: The progress callback.
        replace: Whether to overwrite a dataset in `directory` and delete its splits.

    Raises:
        ChainkitError: No alternation meets the thresholds.
    """
    with open_usage_index(corpora, meta_senses, options.needs_parse, progress) as index:
        words = find_alternating_words(index.count_usages(options.pos, options.min_confidence))
        thresholds = choose_thresholds(
            words, options.min_words, options.min_usages, options.max_words
        )
        words_by_pair = select_systematic_alternations(words, thresholds)
        if not words_by_pair:
            cause = _describe_empty_result(index.statistics, words, thresholds, options)
            raise ChainkitError("No alternation was found in the corpus", cause)
        dataset_words = list(_iter_dataset_words(words_by_pair, index))
        alternations = [
            Alternation(
                "-".join(pair), *pair, len(group), sum(sum(word.usage_counts) for word in group)
            )
            for pair, group in words_by_pair.items()
        ]
        usage_count = sum(alternation.usage_count for alternation in alternations)
        sentence_count = 0

        def iter_usage_records() -> Iterator[UsageRecord]:
            nonlocal sentence_count
            word_ids = {
                (word.word, word.pos, code): word.word_id
                for word in dataset_words
                for code in word.pair
            }
            previous_number = None
            usages = index.iter_usages(word_ids, options.min_confidence)
            for written_count, (sentence_number, sentence_id, text, usage) in enumerate(usages):
                if written_count % 10_000 == 0:
                    progress("Writing the dataset", written_count, usage_count)
                sentence_count = sentence_count + (sentence_number != previous_number)
                previous_number = sentence_number
                yield UsageRecord(
                    sentence_count - 1, sentence_id, word_ids[usage[:3]], *usage, text
                )

        with (
            _replace_dataset(directory)
            if replace
            else create_directory_atomically(directory) as staging_directory
        ):
            write_jsonl_rows(staging_directory / layout.ALTERNATIONS_FILE, alternations)
            write_jsonl_rows(staging_directory / layout.WORDS_FILE, dataset_words)
            write_jsonl_rows(staging_directory / layout.USAGES_FILE, iter_usage_records())
            metadata = DatasetMetadata(
                alternation_count=len(alternations),
                word_count=len(dataset_words),
                usage_count=usage_count,
                sentence_count=sentence_count,
                words_by_pos={
                    pos: sum(word.pos == pos for word in dataset_words) for pos in options.pos
                },
                table_6_count=len(filter_table_6_pairs(words_by_pair)),
                thresholds=thresholds,
                min_confidence=options.min_confidence,
                tagged_by=_classify_tag_source(index.statistics, options.tagged_by),
                taggers=sorted(filter(None, index.statistics.taggers)),
                corpus=[corpus.origin for corpus in corpora],
                corpus_tokens=index.statistics.tokens,
                noun_tags=index.statistics.noun_tags,
                unresolved_tags=index.statistics.unresolved_tags,
                parser=index.statistics.parser,
                created=datetime.now(UTC).isoformat(timespec="seconds"),
                checksums={
                    file.name: compute_checksum(file)
                    for file in sorted(staging_directory.iterdir())
                },
            )
            write_bytes(staging_directory / layout.METADATA_FILE, dump_json(metadata))
            write_bytes(
                staging_directory / layout.README_FILE,
                get_package_data_path("dataset-readme.md").read_bytes(),
            )
    return Dataset(directory)


@contextmanager
def _replace_dataset(directory: Path) -> Iterator[Path]:
    """Replace the dataset's own files and delete its splits. Any other file in it is kept."""
    is_dataset = (directory / layout.METADATA_FILE).is_file()
    split_directories = [
        path
        for path in directory.glob("splits/alpha-*-seed-*/")
        if path.resolve().is_relative_to(directory.resolve())
    ]
    split_paths = [path / name for path in split_directories for name in SPLIT_FILES]
    with replace_dataset_files(directory, split_paths, is_dataset) as staging_directory:
        yield staging_directory
    for path in (*split_directories, directory / "splits"):
        with suppress(OSError):  # rmdir fails if the directory is not empty
            path.rmdir()


def _iter_dataset_words(
    words_by_pair: dict[MetaSensePair, list[AlternatingWord]], index: UsageIndex
) -> Iterator[DatasetWord]:
    words = (word for group in words_by_pair.values() for word in group)
    for word_id, (word, pos, pair, usage_counts) in enumerate(words):
        lemma = word.split()[0] if pos == VERB else word
        spellings = tuple(
            sorted(generate_inflections(lemma, pos == ADJECTIVE) | index.get_spellings(lemma))
        )
        yield DatasetWord(
            word_id, word, pos, lemma, "-".join(pair), *pair, *usage_counts, spellings
        )


def _classify_tag_source(statistics: CorpusStatistics, declared_source: str | None) -> str:
    """Return the key of `TAG_SOURCE_LABELS` that describes the corpus's taggers."""

    def classify_tagger(tagger: str) -> str:
        if tagger.startswith(MODEL_LABELLED):
            return "model"
        return "people" if tagger in _HUMAN_TAGGERS else declared_source or "unstated"

    sources = set(map(classify_tagger, statistics.taggers))
    if len(sources) == 1:
        return sources.pop()
    return "mixed" if "model" in sources else "unstated"


def _describe_empty_result(
    statistics: CorpusStatistics,
    words: list[AlternatingWord],
    thresholds: Thresholds,
    options: DatasetBuildOptions,
) -> str:
    """Explain why the corpus has no alternation, and suggest thresholds that would give one."""
    corpus_size = (
        f"{format_count(statistics.sentences, 'sentence')} and "
        f"{format_count(statistics.noun_tags, 'tagged noun')}"
    )
    if not statistics.noun_tags:
        return (
            f"It has {corpus_size}. In JSON Lines a noun's sense is its token's “key”; "
            "in WSD XML, the ids in the key file must match the instance ids."
        )
    if statistics.unresolved_tags == statistics.noun_tags:
        examples = ", ".join(dict.fromkeys(statistics.unresolved_examples))
        return f"It has {corpus_size}, but no sense key is in WordNet 3.0: {examples}"
    if not words:
        confidence_clause = (
            f" at a confidence of {options.min_confidence}" if options.min_confidence else ""
        )
        return (
            f"It has {corpus_size}, and no word occurs in two meta-senses{confidence_clause}, "
            "so no thresholds would work. Add more text."
        )
    largest_groups = select_systematic_alternations(
        words, Thresholds(1, thresholds.min_usages, len(words))
    )
    relaxed_thresholds = relax_thresholds(words, thresholds)
    relaxed_groups = select_systematic_alternations(words, relaxed_thresholds)
    return (
        f"An alternation needs {format_count(thresholds.min_words, 'word')} with "
        f"{format_count(thresholds.min_usages, 'usage')} per meta-sense, and the largest has "
        f"{max(map(len, largest_groups.values()), default=0):,}. The corpus has {corpus_size}.\n"
        f"`{relaxed_thresholds}` would give {format_count(len(relaxed_groups), 'alternation')} of "
        f"{format_count(sum(map(len, relaxed_groups.values())), 'word')}."
    )
