"""Count-based word vectors: positive PMI on the partitioned text, reduced by truncated SVD."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from chainkit.tasks.sworme.modeling.contexts import ContextIndex, Int64Array
from chainkit.tasks.sworme.tokenization import PAD_ID

MAX_COOCCURRENCES = 15_000_000
"""The maximum number of (word, neighbor) pairs counted. A longer corpus is subsampled."""
SMOOTHING_EXPONENT = 0.75
POWER_ITERATIONS = 4


def compute_ppmi_vectors(
    context_index: ContextIndex, offsets: Sequence[int], is_positional: bool, embedding_size: int
) -> Tensor:
    """Return unit vectors [extended_vocabulary_size, embedding_size], by randomized SVD.

    Args:
        context_index: The corpus.
        offsets: The relative positions that count as neighbors.
        is_positional: Whether each (neighbor, offset) pair is a separate context feature.
        embedding_size: The number of SVD components.
    """
    word_count = len(context_index.counts)
    column_count = word_count * len(offsets) if is_positional else word_count
    flat_indices, counts = np.unique(
        _collect_cooccurrences(context_index, offsets, is_positional, column_count),
        return_counts=True,
    )
    row, column = np.divmod(flat_indices, column_count)
    smoothed_counts = np.bincount(column, counts) ** SMOOTHING_EXPONENT
    pmi = np.log(
        counts * smoothed_counts.sum() / np.bincount(row, counts)[row] / smoothed_counts[column]
    ).clip(min=0)
    pmi /= np.sqrt(np.bincount(row, pmi**2))[row] + 1e-9
    indices, values = torch.from_numpy(np.stack([row, column])), torch.from_numpy(pmi).float()
    with warnings.catch_warnings(action="ignore"):  # torch warns that sparse CSR is in beta
        matrix = torch.sparse_coo_tensor(indices, values, (word_count, column_count))
        matrix, transposed = matrix.to_sparse_csr(), matrix.t().to_sparse_csr()
    basis = torch.randn(word_count, embedding_size, generator=torch.Generator().manual_seed(0))
    for _ in range(POWER_ITERATIONS):
        basis = torch.linalg.qr(matrix @ (transposed @ basis)).Q
    eigenvalues, eigenvectors = torch.linalg.eigh(basis.T @ (matrix @ (transposed @ basis)))
    vectors = functional.normalize(basis @ eigenvectors * eigenvalues.clamp(min=0) ** 0.25)
    return functional.pad(vectors, (0, embedding_size - vectors.shape[1]))


def _collect_cooccurrences(
    context_index: ContextIndex, offsets: Sequence[int], is_positional: bool, column_count: int
) -> Int64Array:
    """Return the flat index in the [words, column_count] matrix of each co-occurrence."""
    token_ids = context_index.token_ids
    positions = np.arange(0, len(token_ids), -(-len(token_ids) * len(offsets) // MAX_COOCCURRENCES))
    next_sentence = np.searchsorted(context_index.sentence_starts, positions, "right")
    sentence_start = context_index.sentence_starts[next_sentence - 1]
    sentence_end = context_index.sentence_starts[next_sentence]
    center_ids = token_ids[positions]
    index_arrays = []
    for offset_index, offset in enumerate(offsets):
        neighbor_positions = positions + offset
        in_sentence = (sentence_start <= neighbor_positions) & (neighbor_positions < sentence_end)
        neighbor_ids = np.where(
            in_sentence, token_ids.take(neighbor_positions, mode="clip"), PAD_ID
        )
        flat_indices = center_ids.astype(np.int64) * column_count + neighbor_ids
        if is_positional:
            index_arrays.append(flat_indices + offset_index * len(context_index.counts))
        else:
            index_arrays.append(flat_indices[in_sentence & (neighbor_ids != center_ids)])
    return np.concatenate(index_arrays)
