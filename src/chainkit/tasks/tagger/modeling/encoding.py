"""Encoding passages with the frozen encoder, and gathering the input vectors of token spans."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from chainkit.corpus.readers.raw import UNKNOWN_TOKEN
from chainkit.corpus.tagging import Passage
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.tasks.tagger.sense_index import TokenSpan, split_words
from chainkit.training.distributed import get_device
from chainkit.training.embeddings import TOKENS_PER_BATCH, SentenceEncoder

MAX_SUBWORD_TOKENS = 254
"""A longer sentence is encoded in chunks of this size."""
CONTEXT_WINDOW_SIZES = (2, 40)
"""Sentences on each side: a narrow window, and a wide one that captures the topic."""
VIEW_COUNT = 6
"""The vectors per span: the span in a middle layer, the previous word, the next word, the span in
the last layer, the sentence, and the surrounding sentences.
"""
LOCAL_VIEWS, TOPICAL_VIEWS = slice(0, 4), slice(3, 6)

_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")


class EncodedPassages:
    """The word and sentence vectors of `passages`. Sentence indices run across all passages."""

    def __init__(
        self,
        encoder: SentenceEncoder,
        passages: Sequence[Passage],
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        sentences = [split_words(sentence)[0] for passage in passages for sentence in passage]
        # A zero row before and after each sentence pads the context of its first and last word.
        self._sentence_offsets = torch.tensor([1, *(len(words) + 1 for words in sentences)]).cumsum(
            0
        )
        hidden_size = encoder.load_model()[1].config.hidden_size
        self._word_states = torch.zeros(
            int(self._sentence_offsets[-1]), 2, hidden_size, dtype=torch.float16
        )
        self._sentence_vectors = torch.zeros(len(sentences), hidden_size)
        for index, words, sentence_vector in encode_sentences(encoder, sentences, progress):
            start = int(self._sentence_offsets[index])
            self._word_states[start : start + len(words)] = words
            self._sentence_vectors[index] = sentence_vector
        by_passage = torch.split(self._sentence_vectors, [len(passage) for passage in passages])
        self._context_vectors = torch.cat(
            [_compute_context_vectors(vectors) for vectors in by_passage]
        )

    def gather_views(self, spans: Sequence[TokenSpan]) -> Tensor:
        """Return the input vectors of `spans`: [span, VIEW_COUNT, hidden_size]."""
        sentence, start, end = torch.tensor(spans).T
        first, length = self._sentence_offsets[sentence] + start, end - start
        words = self._word_states[first].float()
        for offset in range(1, int(length.max())):
            is_longer = length > offset
            words[is_longer] += self._word_states[first[is_longer] + offset]
        middle, last = (words / length[:, None, None]).unbind(1)
        before, after = self._word_states[first - 1, 0], self._word_states[first + length, 0]
        context = self._sentence_vectors[sentence], self._context_vectors[sentence]
        return torch.stack([middle, before, after, last, *context], dim=1)


def encode_sentences(
    encoder: SentenceEncoder,
    sentences: Sequence[Sequence[str]],
    progress: ProgressCallback = ignore_progress,
) -> Iterator[tuple[int, Tensor, Tensor]]:
    """Encode `sentences`, each a list of words, in unpadded batches of equal length.

    Yields:
        In arbitrary order, a sentence's index, its word states [word, 2, hidden_size] from a middle
            and the last layer, and its sentence vector [hidden_size].
    """
    tokenizer, model = encoder.load_model()
    vocabulary = sorted({word for words in sentences for word in words})
    texts = [
        tokenizer.unk_token if word == UNKNOWN_TOKEN else _normalize_quotes(word)
        for word in vocabulary
    ]
    encodings = tokenizer([f" {text}" for text in texts], add_special_tokens=False) if texts else {}
    subword_ids = dict(zip(vocabulary, encodings.get("input_ids", []), strict=True))

    by_length: dict[int, list[tuple[int, int, list[int]]]] = defaultdict(list)
    pending: list[dict[int, Tensor | None]] = []
    for index, words in enumerate(sentences):
        ids = [token_id for word in words for token_id in subword_ids[word]]
        pending.append(dict.fromkeys(range(0, len(ids), MAX_SUBWORD_TOKENS)))
        for offset in pending[index]:
            chunk = [
                tokenizer.cls_token_id,
                *ids[offset : offset + MAX_SUBWORD_TOKENS],
                tokenizer.sep_token_id,
            ]
            by_length[len(chunk)].append((index, offset, chunk))

    encoded_count, total = 0, sum(length * len(bucket) for length, bucket in by_length.items())
    for length, bucket in by_length.items():
        batch_size = TOKENS_PER_BATCH[get_device().type] // length
        for batch in (
            bucket[offset : offset + batch_size] for offset in range(0, len(bucket), batch_size)
        ):
            batch_ids = torch.tensor([chunk for _, _, chunk in batch], device=get_device())
            with torch.no_grad():
                layers = model(input_ids=batch_ids, output_hidden_states=True).hidden_states
            states = torch.stack([layers[len(layers) * 2 // 3], layers[-1]], dim=2).cpu()
            for (index, offset, _), state in zip(batch, states, strict=True):
                pending[index][offset] = state
                chunks = [chunk for chunk in pending[index].values() if chunk is not None]
                if len(chunks) == len(pending[index]):
                    pending[index].clear()
                    yield (
                        index,
                        *_pool_subwords(chunks, [len(subword_ids[w]) for w in sentences[index]]),
                    )
            encoded_count += length * len(batch)
            progress("Encoding sentences", encoded_count, total)


def _normalize_quotes(word: str) -> str:
    """Convert to the straight quotation marks that the heads were trained on."""
    return '"' if word in ("``", "''") else word.translate(_STRAIGHT_QUOTES)


def _pool_subwords(
    chunks: Sequence[Tensor], subword_counts: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """Mean-pool `chunks`, each [token, 2, hidden_size], into word states and a sentence vector."""
    counts = torch.tensor(subword_counts)
    states = torch.cat([chunk[1:-1] for chunk in chunks])
    words = states.new_zeros(len(counts), *states.shape[1:])
    words.index_add_(0, torch.repeat_interleave(counts), states)
    sentence_vector = normalize(torch.cat(list(chunks))[:, -1].mean(dim=0), dim=0)
    return words / counts.clamp(min=1)[:, None, None], sentence_vector


def _compute_context_vectors(sentences: Tensor) -> Tensor:
    """Pool the neighbors of each of one passage's `sentences`: [sentence, hidden_size]."""
    positions = torch.arange(len(sentences))
    distances = (positions[:, None] - positions).abs()
    is_context = (distances > 0) | (len(sentences) == 1)  # a single sentence is its own context
    near, far = (
        (is_context & (distances <= window)).float() @ sentences for window in CONTEXT_WINDOW_SIZES
    )
    return normalize(near) + normalize(far)
