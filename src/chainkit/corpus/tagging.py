"""Resumable sense tagging of files, block by block and in constant memory.

Partial output is stored in a hidden directory next to the output path, and renamed when complete.
"""

__lazy_modules__ = ["filelock"]

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain, groupby, islice
from pathlib import Path
from typing import NamedTuple

import msgspec
from filelock import FileLock, Timeout

from chainkit.corpus.corpora import detect_corpus_format
from chainkit.corpus.readers.jsonl import encode_sentence
from chainkit.corpus.readers.lines import compute_checksum
from chainkit.corpus.readers.raw import read_raw_text
from chainkit.corpus.readers.wsd import encode_key_lines, read_wsd
from chainkit.corpus.sentences import Sentence
from chainkit.errors import ChainkitError, UsageError, make_read_error
from chainkit.lexicon.lexicon import open_wordnet
from chainkit.progress import ProgressCallback
from chainkit.project.outputs import check_overwrite_allowed
from chainkit.storage.files import read_bytes, write_bytes
from chainkit.storage.paths import is_existing_path
from chainkit.text import format_list

FORMAT_VERSION = 3
"""Increment when the same weights would tag the same text differently."""
WEIGHTS_FILE = "tagger.npz"
PARTIAL_OUTPUT_NAME = "part"
PASSAGE_SENTENCES = 128
BLOCK_TOKENS = 16_000

Passage = list[Sentence]
"""Consecutive sentences from one document, which serve as context for each other."""
TagFunction = Callable[[Sequence[Passage], bool], list[Sentence]]
"""Tags all nouns in a block or, if the second argument is true, only its WSD instances."""


class TaggingCounts(NamedTuple):
    """The totals of a tagging job. The field names are JSON keys."""

    tokens: int
    tags: int
    resumed_at: int
    """The number of tokens that an earlier, interrupted run had completed."""


class _TaggingJob(msgspec.Struct, frozen=True):
    tagger: str
    keys: bool
    files: list[tuple[str, str]]
    """The (name, checksum) of each input file."""


class _TaggingState(msgspec.Struct):
    """The resume state: counts of completed work, and the partial output's `size` in bytes."""

    job: _TaggingJob = msgspec.field(name="job")
    blocks: int = 0
    tokens: int = 0
    tags: int = 0
    size: int = 0


def get_tagger_version(weights_path: Path) -> str:
    """Return a version string made of `FORMAT_VERSION` and the checksum of `weights_path`."""
    return f"{FORMAT_VERSION}.{compute_checksum(weights_path)[:12]}"


def get_document_id(sentence: Sentence) -> str:
    """Return the document part of the id of `sentence`, which has the form `DOCUMENT.SENTENCE`."""
    return (sentence.id or "").rpartition(".")[0]


def iter_passages(sentences: Iterable[Sentence]) -> Iterator[Passage]:
    """Group `sentences` by document into passages of at most `PASSAGE_SENTENCES`."""
    for _, document in groupby(sentences, get_document_id):
        while passage := list(islice(document, PASSAGE_SENTENCES)):
            yield passage


def iter_blocks(sentences: Iterable[Sentence]) -> Iterator[list[Passage]]:
    """Group `sentences` into blocks of whole passages, with about `BLOCK_TOKENS` tokens each."""
    block: list[Passage] = []
    token_count = 0
    for passage in iter_passages(sentences):
        block.append(passage)
        if (token_count := token_count + _count_tokens(passage)) >= BLOCK_TOKENS:
            yield block
            block, token_count = [], 0
    if block:
        yield block


def tag_files(
    paths: Sequence[Path],
    output: Path,
    weights_path: Path,
    load_tagger: Callable[[], TagFunction],
    progress: ProgressCallback,
    keys: bool = False,
    restart: bool = False,
) -> TaggingCounts:
    """Tag `paths` and write the result to `output`, resuming an interrupted job.

    All inputs are read before the model is loaded, so that invalid input fails fast.

    Args:
        paths: Raw text or WSD XML files.
        output: The output file, replaced only when tagging is complete.
        weights_path: The tagger's weights, whose checksum identifies the job.
        load_tagger: Loads the model and returns its tagging function.
        progress: Receives token counts.
        keys: Write a WSD key file instead of JSON Lines.
        restart: Discard any partial output.
    """
    is_xml = {path: _is_xml(path, keys) for path in paths}
    check_overwrite_allowed(output, paths, allow_streams=False)

    def describe_job() -> _TaggingJob:
        return _TaggingJob(
            get_tagger_version(weights_path),
            keys,
            [(path.name, compute_checksum(path)) for path in is_xml],
        )

    get_lexicon = cache(lambda: open_wordnet(progress))

    def is_word(text: str) -> bool:
        return get_lexicon().is_word(text)

    def read_sentences(path: Path) -> Iterator[Sentence]:
        return read_wsd(path) if is_xml[path] else read_raw_text(path, is_word)

    job, total_tokens = describe_job(), 0
    for path in is_xml:
        progress(f"Reading {path.name}", 0, None)
        if not (token_count := _count_tokens(read_sentences(path))):
            raise make_read_error(path, "It contains no text.")
        progress(f"Reading {path.name}", token_count, token_count)
        total_tokens += token_count

    with _lock_work_directory(output) as directory:
        partial_path, state_path = directory / PARTIAL_OUTPUT_NAME, directory / "place.json"
        state = (
            _TaggingState(job) if restart else _load_state(job, state_path, partial_path, output)
        )
        resumed_at, task = state.tokens, "Resuming tagging" if state.tokens else "Tagging"
        tag_block = load_tagger()
        all_blocks = (
            (block, is_xml[path]) for path in is_xml for block in iter_blocks(read_sentences(path))
        )
        write_bytes(state_path, msgspec.json.encode(state))
        with partial_path.open("ab") as file:
            file.truncate(state.size)
            progress(task, state.tokens, total_tokens)
            for block, instances_only in islice(all_blocks, state.blocks, None):
                tagged = tag_block(block, instances_only)
                state.size += file.write(
                    b"".join(map(encode_key_lines if keys else encode_sentence, tagged))
                )
                file.flush()
                os.fsync(file.fileno())
                state.blocks += 1
                state.tokens += _count_tokens(chain.from_iterable(block))
                state.tags += sum(bool(t.key) for sentence in tagged for t in sentence.tokens)
                write_bytes(state_path, msgspec.json.encode(state))
                progress(task, state.tokens, total_tokens)
        if describe_job() != job:
            partial_path.unlink()
            raise ChainkitError(
                "A file changed while it was being tagged", "Nothing was written. Tag it again."
            )
        if output.is_file():
            shutil.copymode(output, partial_path)
        partial_path.replace(output.resolve())
    return TaggingCounts(state.tokens, state.tags, resumed_at)


def _count_tokens(sentences: Iterable[Sentence]) -> int:
    return sum(len(sentence.tokens) for sentence in sentences)


def _is_xml(path: Path, keys: bool) -> bool:
    if not is_existing_path(path):
        raise make_read_error(path, "There is no such file.")
    kind = detect_corpus_format(path)
    if kind not in ("raw-text", "wsd-xml"):
        content = "JSON" if kind == "jsonl" else "sense keys"
        raise make_read_error(
            path, f"It contains {content}, but the tagger requires plain text or WSD XML."
        )
    if keys and kind == "raw-text":
        raise UsageError(
            f"{path} has no instance ids", "--keys is for WSD XML. Omit it for raw text."
        )
    return kind == "wsd-xml"


@contextmanager
def _lock_work_directory(output: Path) -> Iterator[Path]:
    target = output.resolve()
    directory = target.with_name(f".{target.name}.unfinished")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory / "lock", blocking=False):
            try:
                yield directory
            finally:
                # No partial output exists if the model failed to load, or after the final rename.
                if not (
                    (directory / PARTIAL_OUTPUT_NAME).is_file()
                    and (directory / PARTIAL_OUTPUT_NAME).stat().st_size
                ):
                    shutil.rmtree(directory, ignore_errors=True)
    except Timeout as error:
        raise ChainkitError(
            f"Another chainkit process is writing {output}", "Wait for it to finish, or stop it."
        ) from error
    except OSError as error:
        raise ChainkitError(
            f"Cannot write {output}",
            f"{error.strerror}. Fix the cause, then run the same command to resume.",
        ) from error


def _load_state(
    job: _TaggingJob, state_path: Path, partial_path: Path, output: Path
) -> _TaggingState:
    """Return the saved state of `job`, or a new state if none is usable. Raise `ChainkitError` if
    the partial output belongs to a different job.
    """
    if not (state_path.exists() and partial_path.exists()):
        return _TaggingState(job)
    try:
        state = msgspec.json.decode(read_bytes(state_path), type=_TaggingState)
    except (msgspec.DecodeError, UnicodeError):
        return _TaggingState(job)
    if not state.blocks or partial_path.stat().st_size < state.size:
        return _TaggingState(job)
    if state.job == job:
        return state
    if state.job.files != job.files:
        names = format_list([name for name, _ in state.job.files])
        cause = f"from {names}, and the input files differ or have changed"
    else:
        cause = (
            "with another tagger" if state.job.tagger != job.tagger else "in another output format"
        )
    raise ChainkitError(
        f"Cannot resume {output}",
        f"It was started {cause}. Add --restart to discard that work, or use another output path.",
    )
