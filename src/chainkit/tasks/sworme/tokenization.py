"""A partitioned dataset as integer arrays, which are a run's only training and evaluation data.

Tokenization is word-level, so a partitioned token shares no subword with any other token. The
vocabulary is built from the partitioned text, which no longer contains the held-out words.
"""

import io
from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from chainkit.lexicon.search_keys import make_search_key
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.tasks.sworme.datasets.dataset import DatasetMetadata, DatasetWord
from chainkit.tasks.sworme.datasets.partition import UNKNOWN_TOKEN, Partition
from chainkit.tasks.sworme.datasets.split import Role

PAD_ID, MASK_ID, UNK_ID = range(3)
SPECIAL_TOKENS = ("[PAD]", "[MASK]", UNKNOWN_TOKEN)
_SUFFIXES = ("ing", "ion", "ed", "ly", "er", "al", "s", "y")
_WORD_SHAPE_TOKENS = ("[rare]", "[Rare]", "[number]", *(f"[-{ending}]" for ending in _SUFFIXES))

Side = tuple[int, str]
"""A word id and the code of one of the word's two meta-senses."""
Int32Array = NDArray[np.int32]

USAGE_DTYPE = np.dtype(
    [(name, np.int32) for name in ("sentence", "start", "end", "word_id", "side")]
)
"""`start` and `end` are token offsets in the sentence. `side` is an index in the word's `pair`."""


class CorpusHeader(Struct, frozen=True):
    """The JSON part of a `TokenizedCorpus`."""

    dataset: str
    metadata: DatasetMetadata = msgspec.field(name="about")
    words: list[DatasetWord]
    roles: list[Role]
    """Indexed by word id, as is `words`."""
    partitioned: list[Side]
    """The side that each partitioned token represents, in token id order."""
    vocabulary: list[str]
    """The token of each id: special tokens, partitioned tokens, word shapes, and then words."""
    spellings: list[str]
    """Each distinct token of the text, with its original case and accents."""
    masked_count: int = msgspec.field(name="hidden")
    """The number of other occurrences of held-out lemmas that were replaced by [UNK]."""


@dataclass(frozen=True, eq=False)
class TokenizedCorpus:
    """The sentences and usages of a partitioned dataset, for all roles."""

    header: CorpusHeader
    spelling_indices: Int32Array
    """[tokens]: all sentences concatenated, as indices in `header.spellings`."""
    sentence_starts: Int32Array
    """[sentences + 1]: each sentence's offset in `spelling_indices`, then the total length."""
    usages: NDArray[np.void]
    """[usages] of `USAGE_DTYPE`. A usage index is an index in this array."""

    @cached_property
    def token_ids(self) -> Int32Array:
        """[tokens]: all sentences concatenated, as vocabulary ids."""
        return np.array(self.encode_tokens(self.header.spellings), np.int32)[self.spelling_indices]

    @cached_property
    def side_token_ids(self) -> dict[Side, int]:
        """The vocabulary id of each held-out side's partitioned token."""
        return {
            side: token_id
            for token_id, side in enumerate(self.header.partitioned, len(SPECIAL_TOKENS))
        }

    @cached_property
    def _ids_by_token(self) -> dict[str, int]:
        return {name: token_id for token_id, name in enumerate(self.header.vocabulary)}

    def encode_tokens(self, tokens: Sequence[str]) -> list[int]:
        """Return the ids of `tokens`. An out-of-vocabulary token gets its word shape's id."""
        token_ids = self._ids_by_token
        return [
            token_ids.get(token)
            or token_ids.get(make_search_key(token))
            or token_ids[_get_word_shape(token)]
            for token in tokens
        ]

    def get_words(self, role: Role) -> list[DatasetWord]:
        """Return the words of the split `role`, in word id order."""
        return [word for word in self.header.words if self.header.roles[word.word_id] is role]

    def group_usage_indices(self, role: Role) -> dict[Side, Int32Array]:
        """Return the usage indices of each side of each word of the split `role`."""
        keys = 2 * self.usages["word_id"] + self.usages["side"]
        order = np.argsort(keys, kind="stable").astype(np.int32)
        bounds = np.searchsorted(keys[order], np.arange(2 * len(self.header.words) + 1))
        return {
            (word.word_id, code): order[bounds[key] : bounds[key + 1]]
            for word in self.get_words(role)
            for key, code in enumerate(word.pair, 2 * word.word_id)
        }

    def get_sentence_tokens(self, sentence_index: int) -> list[str]:
        """Return a sentence's original tokens, with names such as `[T12]` for partitioned ones."""
        indices = self.spelling_indices[
            self.sentence_starts[sentence_index] : self.sentence_starts[sentence_index + 1]
        ]
        return [self.header.spellings[index] for index in indices]

    def extract_windows(
        self, usage_indices: Sequence[int] | Int32Array, max_tokens: int
    ) -> tuple[Int32Array, Int32Array]:
        """Crop the sentence of each of `usage_indices` to `max_tokens` around the usage.

        Returns:
            The token ids [usages, length], padded with `PAD_ID`, and the position of each usage's
                first token in its window [usages].
        """
        records = self.usages[np.asarray(usage_indices, np.int64)]
        sentence_start = self.sentence_starts[records["sentence"]]
        sentence_end = self.sentence_starts[records["sentence"] + 1]
        window_offset = np.clip(
            records["start"] - max_tokens // 2,
            0,
            np.maximum(sentence_end - sentence_start - max_tokens, 0),
        )
        length = min(max_tokens, int((sentence_end - sentence_start).max(initial=1)))
        positions = (sentence_start + window_offset)[:, None] + np.arange(length)
        token_ids = np.where(
            positions < sentence_end[:, None], self.token_ids.take(positions, mode="clip"), PAD_ID
        )
        return token_ids, records["start"] - window_offset

    def to_bytes(self) -> bytes:
        """Serialize the corpus as an `.npz` archive."""
        header = np.frombuffer(msgspec.json.encode(self.header), np.uint8)
        buffer = io.BytesIO()
        np.savez(
            buffer,
            header=header,
            text=self.spelling_indices,
            starts=self.sentence_starts,
            usages=self.usages,
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "TokenizedCorpus":
        """Deserialize `content`, which `to_bytes` wrote."""
        with np.load(io.BytesIO(content)) as arrays:
            header = msgspec.json.decode(arrays["header"].tobytes(), type=CorpusHeader)
            return cls(header, arrays["text"], arrays["starts"], arrays["usages"])


def tokenize_partition(
    partition: Partition, max_words: int, progress: ProgressCallback = ignore_progress
) -> TokenizedCorpus:
    """Build the vocabulary of `partition` and encode its sentences.

    The vocabulary includes the `max_words` most frequent words, except those that occur once.
    """
    dataset = partition.dataset
    index_by_spelling: dict[str, int] = {}
    index_buffer, sentence_starts, usages, masked_count = array("i"), array("i", [0]), array("i"), 0
    for sentence_index, sentence in enumerate(partition.iter_sentences()):
        if sentence_index % 5000 == 0:
            progress("Tokenizing", sentence_index, dataset.metadata.sentence_count)
        index_buffer.extend(
            [
                index_by_spelling.setdefault(token, len(index_by_spelling))
                for token in sentence.tokens
            ]
        )
        sentence_starts.append(len(index_buffer))
        for usage in sentence.usages:
            side = dataset.words[usage.word_id].pair.index(usage.meta_sense)
            usages.extend((sentence_index, usage.start, usage.end, usage.word_id, side))
        masked_count += sentence.masked_count

    spelling_indices = np.frombuffer(index_buffer, np.int32)
    reserved_tokens = {UNKNOWN_TOKEN, *partition.tokens.values()}
    counts: Counter[str] = Counter()
    for spelling, frequency in zip(
        index_by_spelling, np.bincount(spelling_indices).tolist(), strict=True
    ):
        if spelling not in reserved_tokens:
            counts[make_search_key(spelling)] += frequency
    words = [word for word, frequency in counts.most_common(max_words) if frequency > 1]
    header = CorpusHeader(
        dataset.name,
        dataset.metadata,
        dataset.words,
        partition.roles,
        list(partition.tokens),
        [*SPECIAL_TOKENS, *partition.tokens.values(), *_WORD_SHAPE_TOKENS, *words],
        list(index_by_spelling),
        masked_count,
    )
    return TokenizedCorpus(
        header,
        spelling_indices,
        np.frombuffer(sentence_starts, np.int32),
        np.frombuffer(usages, USAGE_DTYPE),
    )


def _get_word_shape(token: str) -> str:
    if token[:1].isdigit():
        return "[number]"
    if token[:1].isupper():
        return "[Rare]"
    return next((f"[-{suffix}]" for suffix in _SUFFIXES if token.endswith(suffix)), "[rare]")
