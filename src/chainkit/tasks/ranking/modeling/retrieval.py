"""Candidate retrieval: order the vocabulary by the similarity of each word's context-free embedding
to the target's contextual embedding, so that few words need a forward pass.
"""

import hashlib
from contextlib import suppress

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor
from torch.nn.functional import normalize

from chainkit.corpus.readers.lines import compute_checksum
from chainkit.progress import ProgressCallback
from chainkit.storage.files import write_bytes
from chainkit.storage.paths import get_cache_directory, get_package_data_path
from chainkit.tasks.ranking.modeling.model import ADAPTER_FILE, CandidateEncoder
from chainkit.tasks.ranking.vocabulary import CandidateVocabulary, VocabularyEntry
from chainkit.training.batching import batch_by_length
from chainkit.training.pretrained import Backbone
from chainkit.training.span_encoding import TargetSpan, embed_spans

EMBEDDING_BATCH_SIZE = 512
FREQUENCY_WEIGHT = 0.025
"""The weight of log(1 + count), added to the cosine so that rare words do not dominate."""


class CandidateRetriever:
    """Holds the normalized embedding that `model` gives each word of `vocabulary`.

    The embeddings are computed once and cached on disk.
    """

    def __init__(
        self,
        candidate_encoder: CandidateEncoder,
        model: Backbone,
        vocabulary: CandidateVocabulary,
        progress: ProgressCallback,
    ) -> None:
        self._candidate_encoder, self._model = candidate_encoder, model
        self._entries_by_pos = {
            pos: [*entries.values()] for pos, entries in vocabulary.by_pos.items()
        }
        spellings = sorted({word.word for word in vocabulary.entries})
        embeddings = self._load_embeddings(spellings, progress).float()
        word_indices = {word: index for index, word in enumerate(spellings)}
        self._embeddings_by_pos = {
            pos: embeddings[[word_indices[word] for word in entries]]
            for pos, entries in vocabulary.by_pos.items()
        }
        self._frequency_bias = {
            pos: FREQUENCY_WEIGHT
            * torch.tensor([sum(word.counts.values()) for word in entries]).log1p()
            for pos, entries in self._entries_by_pos.items()
        }

    @torch.inference_mode()
    def sort_by_similarity(self, target: TargetSpan, pos: str) -> list[VocabularyEntry]:
        """Return all entries with the part of speech `pos`, most similar to `target` first."""
        (target_embedding,) = normalize(
            embed_spans(self._model, self._candidate_encoder(target, []))
        ).cpu()
        order = (
            self._embeddings_by_pos[pos] @ target_embedding + self._frequency_bias[pos]
        ).argsort(descending=True, stable=True)
        return [self._entries_by_pos[pos][index] for index in order.tolist()]

    def _load_embeddings(self, words: list[str], progress: ProgressCallback) -> Tensor:
        """Return [len(words), hidden_size] in float16, from the cache if it is readable."""
        versions = (
            self._candidate_encoder.pretrained.version,
            compute_checksum(get_package_data_path(ADAPTER_FILE)),
        )
        digest = hashlib.sha256(repr((versions, words)).encode())
        cache_path = (
            get_cache_directory() / "embeddings" / f"ranking.{digest.hexdigest()[:12]}.safetensors"
        )
        with suppress(OSError, SafetensorError):
            return load(cache_path.read_bytes())["vectors"]
        embeddings = self._embed_words(words, progress)
        write_bytes(cache_path, save({"vectors": embeddings}))
        return embeddings

    @torch.no_grad()
    def _embed_words(self, words: list[str], progress: ProgressCallback) -> Tensor:
        encoded = [*map(self._candidate_encoder.encode_word, words)]
        embeddings = torch.empty(
            len(words), self._candidate_encoder.pretrained.hidden_size, dtype=torch.float16
        )
        batches = batch_by_length(
            range(len(words)), lambda index: len(encoded[index].input_ids), EMBEDDING_BATCH_SIZE
        )
        for batch_index, indices in enumerate(batches):
            progress(
                "Embedding the vocabulary (first use only)",
                batch_index * EMBEDDING_BATCH_SIZE,
                len(words),
            )
            batch_embeddings = embed_spans(self._model, [encoded[index] for index in indices])
            embeddings[indices] = normalize(batch_embeddings).half().cpu()
        return embeddings
