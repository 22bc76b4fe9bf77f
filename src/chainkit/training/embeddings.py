"""Sentence embeddings from a frozen encoder, cached on disk by model version and text."""

__lazy_modules__ = ["chainkit.training.pretrained"]

import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.storage.paths import get_cache_directory
from chainkit.storage.sqlite_cache import open_appendable_cache
from chainkit.text import format_count
from chainkit.training.batching import batch_by_length
from chainkit.training.distributed import get_device
from chainkit.training.hub import find_model_version
from chainkit.training.pretrained import PretrainedLoader

MAX_TOKENS = 96
TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 16384}
_SCHEMA = "CREATE TABLE IF NOT EXISTS text (text TEXT PRIMARY KEY, vector BLOB)"

TextEmbeddings = dict[str, NDArray[np.float16]]


class SentenceEncoder:
    """A frozen encoder, given by its Hugging Face hub `name` or its directory.

    The model is loaded only on a cache miss.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._loaded: tuple[Any, Any] | None = None

    @property
    def cache_file(self) -> Path:
        # The key includes the version, so that a model update invalidates the cache.
        version = find_model_version(self.name) or self._open_model().version
        identity = repr((self.name, MAX_TOKENS, version))
        stem = re.sub(r"[^\w.-]", "_", Path(self.name).name)[:80]
        digest = hashlib.sha256(identity.encode()).hexdigest()[:12]
        return get_cache_directory() / "embeddings" / f"{stem}.{digest}.sqlite"

    def embed_texts(
        self, texts: Iterable[str], progress: ProgressCallback = ignore_progress
    ) -> TextEmbeddings:
        """Map each of `texts` to its mean-pooled, L2-normalized embedding: float16
        [hidden_size]."""
        vectors: TextEmbeddings = {}
        uncached = []
        with open_appendable_cache(self.cache_file, _SCHEMA) as db:
            for text in sorted(set(texts)):
                if row := db.execute("SELECT vector FROM text WHERE text = ?", [text]).fetchone():
                    vectors[text] = np.frombuffer(row[0], np.float16)
                else:
                    uncached.append(text)
            for batch in self._compute_embeddings(uncached, progress) if uncached else ():
                rows = [(text, vector.tobytes()) for text, vector in batch.items()]
                with db:
                    db.executemany("INSERT OR IGNORE INTO text VALUES (?, ?)", rows)
                vectors |= batch
        return vectors

    def _compute_embeddings(
        self, texts: list[str], progress: ProgressCallback
    ) -> Iterator[TextEmbeddings]:
        """Yield the embeddings in batches of equal token count. This needs no padding, and after an
        interruption the remaining batches, and so their vectors, are unchanged.
        """
        label = f"Embedding {format_count(len(texts), 'text')} with {Path(self.name).name}"
        progress(label, 0, None)
        tokenizer, model = self.load_model()
        tokens = tokenizer(texts, truncation=True, max_length=MAX_TOKENS)["input_ids"]
        embedded_tokens, total = 0, sum(map(len, tokens))
        max_batch_tokens = TOKENS_PER_BATCH[get_device().type]
        for pairs in batch_by_length(
            zip(texts, tokens, strict=True),
            lambda pair: len(pair[1]),
            lambda length: max_batch_tokens // length,
            get_bucket=lambda length: length,
        ):
            batch, ids = zip(*pairs, strict=True)
            with torch.inference_mode():
                hidden_states = model(
                    input_ids=torch.tensor(ids, device=get_device())
                ).last_hidden_state
                normalized = torch.nn.functional.normalize(hidden_states.mean(dim=1))
            yield dict(zip(batch, normalized.half().cpu().numpy(), strict=True))
            embedded_tokens += sum(map(len, ids))
            progress(label, embedded_tokens, total)

    def load_model(self) -> tuple[Any, Any]:
        """Return the tokenizer and the model in eval mode, loading them on the first call."""
        if self._loaded is None:
            pretrained = self._open_model()
            self._loaded = (
                pretrained.tokenizer,
                pretrained.load_base_model().to(get_device()).eval(),
            )
        return self._loaded

    def _open_model(self) -> PretrainedLoader:
        return PretrainedLoader(self.name)
