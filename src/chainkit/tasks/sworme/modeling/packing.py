"""Sequence packing and masking for MLM. All batches have one shape and almost no padding."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from chainkit.tasks.sworme.config import SwormeConfig
from chainkit.tasks.sworme.tokenization import MASK_ID, PAD_ID, SPECIAL_TOKENS, TokenizedCorpus

IGNORE_INDEX = -100
MASK_TOKEN_FRACTION, RANDOM_TOKEN_FRACTION = 0.8, 0.1
"""As in BERT: the fractions of selected tokens that are replaced. The rest are unchanged."""


class MlmBatch(NamedTuple):
    """A batch of packed rows after masking."""

    token_ids: Tensor
    position_ids: Tensor
    """[batch, length], as is `token_ids`. A segment starts wherever the position id is 0."""
    masked_positions: Tensor
    """[batch, masked]: the positions to predict."""
    labels: Tensor
    """[batch, masked]: the original token ids, with `IGNORE_INDEX` for padding."""


class PackedDataset:
    """The sentences of `corpus`, packed into rows of `config.max_tokens` tokens.

    `token_ids`, `position_ids` and `target_mask` are [rows, max_tokens]. `target_mask` is True at
    the first token of each usage of a dataset word.
    """

    def __init__(self, corpus: TokenizedCorpus, config: SwormeConfig) -> None:
        self.config, self.vocabulary_size = config, len(corpus.header.vocabulary)
        rows = _pack_segments(corpus.sentence_starts.tolist(), config.max_tokens)
        shape = len(rows), config.max_tokens
        self.token_ids = np.full(shape, PAD_ID, np.int32)
        self.position_ids = np.zeros(shape, np.int16)
        self.target_mask = np.zeros(shape, bool)
        is_target = np.zeros(len(corpus.spelling_indices), bool)
        is_target[corpus.sentence_starts[corpus.usages["sentence"]] + corpus.usages["start"]] = True
        position_range = np.arange(config.max_tokens)
        for row, segments in enumerate(rows):
            end = 0
            for start, length in segments:
                end += length
                destination, source = (row, slice(end - length, end)), slice(start, start + length)
                self.token_ids[destination] = corpus.token_ids[source]
                self.target_mask[destination] = is_target[source]
                self.position_ids[destination] = position_range[:length]
        self.token_counts = (self.token_ids != PAD_ID).sum(1)
        """[rows]: the number of non-padding tokens in each row."""
        sentences_per_row = (len(corpus.sentence_starts) - 1) / len(rows)
        self.rows_per_batch = min(
            len(rows), max(1, round(config.mlm_batch_size / sentences_per_row))
        )
        """The number of rows that contain `mlm_batch_size` sentences on average."""

    def __len__(self) -> int:
        return len(self.token_ids)

    def create_masked_batch(self, row_indices: list[int]) -> MlmBatch:
        """Mask the fraction `mask_probability` of each row in `row_indices`.

        Positions in `target_mask` have the sampling weight `target_weight`, and others 1.
        """
        token_ids = torch.from_numpy(self.token_ids[row_indices]).long()
        weights = torch.where(
            torch.from_numpy(self.target_mask[row_indices]), self.config.target_weight, 1.0
        )
        # Efraimidis-Spirakis sampling: the top keys are a weighted sample without replacement.
        sampling_keys = (torch.rand(token_ids.shape) ** (1 / weights)).masked_fill(
            token_ids == PAD_ID, -1.0
        )
        masked_positions = sampling_keys.topk(
            max(1, round(self.config.mask_probability * token_ids.shape[1]))
        ).indices
        original_ids = token_ids.gather(1, masked_positions)
        mask_draw = torch.rand(original_ids.shape)
        random_ids = torch.randint(len(SPECIAL_TOKENS), self.vocabulary_size, original_ids.shape)
        replacement_ids = torch.where(
            mask_draw < MASK_TOKEN_FRACTION,
            MASK_ID,
            random_ids.where(mask_draw < MASK_TOKEN_FRACTION + RANDOM_TOKEN_FRACTION, original_ids),
        )
        position_ids = torch.from_numpy(self.position_ids[row_indices]).long()
        labels = original_ids.masked_fill(original_ids == PAD_ID, IGNORE_INDEX)
        return MlmBatch(
            token_ids.scatter(1, masked_positions, replacement_ids),
            position_ids,
            masked_positions,
            labels,
        )


def _pack_segments(sentence_starts: list[int], row_length: int) -> list[list[tuple[int, int]]]:
    """Return each row's segments as (start, length) pairs.

    Each row greedily takes the longest segment that fits. A sentence longer than `row_length` is
    split into several segments.
    """
    starts_by_length: list[list[int]] = [[] for _ in range(row_length + 1)]
    for sentence_start, sentence_end in pairwise(sentence_starts):
        for start in range(sentence_start, sentence_end, row_length):
            starts_by_length[min(row_length, sentence_end - start)].append(start)
    rows = []
    while any(starts_by_length):
        row, remaining_length, length = [], row_length, row_length
        while length:
            if starts_by_length[length]:
                row.append((starts_by_length[length].pop(), length))
                remaining_length -= length
                length = min(length, remaining_length)
            else:
                length -= 1
        rows.append(row)
    return rows
