"""Opening corpora by built-in name or by file path."""

__lazy_modules__ = [
    "chainkit.corpus.readers.jsonl",
    "chainkit.corpus.readers.lines",
    "chainkit.corpus.readers.semcor",
    "chainkit.corpus.readers.wordnet_examples",
    "chainkit.corpus.readers.wsd",
]

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from chainkit import downloads
from chainkit.chains.sense_key import is_sense_key
from chainkit.corpus.origin import CorpusOrigin
from chainkit.corpus.readers.jsonl import read_jsonl
from chainkit.corpus.readers.lines import compute_checksum
from chainkit.corpus.readers.semcor import SEMCOR, read_semcor
from chainkit.corpus.readers.wordnet_examples import WORDNET_EXAMPLES, read_examples
from chainkit.corpus.readers.wsd import find_key_file, read_keys, read_wsd
from chainkit.corpus.sentences import Sentence
from chainkit.errors import UsageError, make_read_error
from chainkit.lexicon.lexicon import Lexicon
from chainkit.progress import ProgressCallback
from chainkit.storage.files import read_text_header
from chainkit.storage.paths import is_existing_path

BUILT_IN_CORPORA = (SEMCOR, WORDNET_EXAMPLES)


class Corpus(NamedTuple):
    """An opened corpus. Each call of `read_sentences` starts a new pass over it."""

    origin: CorpusOrigin
    fingerprint: str
    """A cache key that changes whenever the sentences or their tags change."""
    read_sentences: Callable[[], Iterator[Sentence]]


def open_corpora(
    names: Sequence[str],
    lexicon: Lexicon,
    tag_raw_text: Callable[[Path], Path],
    progress: ProgressCallback,
) -> list[Corpus]:
    """Open each corpus in `names`, dropping duplicates.

    Args:
        names: Built-in corpus names or file paths. A key file must directly follow its XML file.
        lexicon: The source of the `wordnet-examples` corpus.
        tag_raw_text: Tags a raw text file and returns the path of the resulting JSON Lines file.
        progress: Receives download progress.
    """
    kinds = [
        name.lower() if name.lower() in BUILT_IN_CORPORA else detect_corpus_format(Path(name))
        for name in names
    ]
    corpora = {}
    for index, (name, kind) in enumerate(zip(names, kinds, strict=True)):
        path = Path(name)
        if kind == SEMCOR:
            downloads.fetch_dataset(SEMCOR, progress)
            corpus = Corpus(
                CorpusOrigin(kind, "built-in"), kind, partial(read_semcor, nouns_only=True)
            )
        elif kind == WORDNET_EXAMPLES:
            corpus = Corpus(CorpusOrigin(kind, "built-in"), kind, partial(read_examples, lexicon))
        elif kind == "wsd-xml":
            has_key_file = kinds[index + 1 : index + 2] == ["keys"]
            corpus = _open_wsd_corpus(
                path, Path(names[index + 1]) if has_key_file else find_key_file(path)
            )
        elif kind == "keys":
            if index == 0 or kinds[index - 1] != "wsd-xml":
                raise UsageError(f"{path} is a key file", "Pass it directly after its XML file.")
            continue
        else:
            origin = CorpusOrigin(path.name, kind, compute_checksum(path))
            tagged_path = tag_raw_text(path) if kind == "raw-text" else path
            fingerprint = (
                compute_checksum(tagged_path) if kind == "raw-text" else str(origin.sha256)
            )
            corpus = Corpus(origin, fingerprint, partial(read_jsonl, tagged_path))
        corpora[corpus.fingerprint] = corpus
    return list(corpora.values())


def iter_sentences(corpora: Sequence[Corpus]) -> Iterator[Sentence]:
    """Iterate over the sentences of all `corpora`, in order."""
    return chain.from_iterable(corpus.read_sentences() for corpus in corpora)


def _open_wsd_corpus(xml_path: Path, keys_path: Path | None) -> Corpus:
    if keys_path is None:
        raise make_read_error(
            xml_path,
            "No key file was found in its directory. Pass the key file directly "
            f"after it, or tag it with the model: chainkit corpus tag {xml_path} -o tagged.jsonl",
        )
    origin = CorpusOrigin(xml_path.name, "wsd-xml", compute_checksum(xml_path))
    return Corpus(
        origin,
        f"{origin.sha256} {compute_checksum(keys_path)}",
        lambda: read_wsd(xml_path, read_keys(keys_path)),
    )


def detect_corpus_format(path: Path) -> str:
    """Return `jsonl`, `wsd-xml`, `keys` or `raw-text`, from the suffix or first bytes of `path`."""
    if not is_existing_path(path) and not path.suffix:
        raise UsageError(
            f"No corpus “{path}”", f"Give {', '.join(BUILT_IN_CORPORA)} or a file's path."
        )
    if path.exists() and not path.is_file():
        raise make_read_error(path, "It is not a regular file. Pass the path of each file.")
    prefix = read_text_header(path)
    if path.suffix.lower() in (".jsonl", ".ndjson", ".json") or prefix.startswith(b'{"'):
        return "jsonl"
    if path.suffix.lower() == ".xml" or prefix.startswith((b"<?xml", b"<corpus")):
        return "wsd-xml"
    second_word = b"".join(prefix.split()[1:2]).decode("latin-1")
    return "keys" if is_sense_key(second_word) or ".key" in path.suffixes else "raw-text"
