"""Tokenization, padding and length-grouped batching of sentence pairs."""

import random
from collections.abc import Callable, Sequence
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import torch
from torch import Tensor

from chainkit.tasks.flu.examples import SentencePair, count_common_affixes
from chainkit.training.batching import batch_by_length
from chainkit.training.pretrained import PretrainedLoader

MAX_COMMON_CONTEXT_WORDS = 40
"""The maximum number of words kept of a pair's common prefix, and of its common suffix."""
BATCHES_PER_BUCKET = 50
# A causal model has no separator or [CLS] token, so prompt text replaces them.
_SEPARATOR_PROMPT, _SUFFIX_PROMPT = "\nThat is: ", "\nTrue?"


class EncodedPair(NamedTuple):
    """A tokenized sentence pair, without padding."""

    input_ids: list[int]
    token_type_ids: list[int] | None


def encode_pairs(pretrained: PretrainedLoader, pairs: Sequence[SentencePair]) -> list[EncodedPair]:
    """Tokenize `pairs` for `pretrained`. A longer pair is truncated to exactly `max_tokens`."""
    tokenizer, max_length = pretrained.tokenizer, pretrained.max_tokens
    premises, hypotheses = map(list, zip(*map(_trim_common_context, pairs), strict=True))
    prefix_ids: list[int] = []
    suffix_ids: list[int] = []
    # A causal tokenizer's pair template would put a second BOS before the hypothesis.
    use_pair_template = not pretrained.is_causal or pretrained.repeats_bos
    if not use_pair_template:
        prefix_ids = pretrained.prefix_ids
    if pretrained.is_causal:
        hypotheses = [_SEPARATOR_PROMPT + hypothesis for hypothesis in hypotheses]
        suffix_ids = tokenizer(_SUFFIX_PROMPT, add_special_tokens=False)["input_ids"]
    encodings = tokenizer(
        premises,
        hypotheses,
        add_special_tokens=use_pair_template,
        truncation=True,
        max_length=max_length - len(prefix_ids) - len(suffix_ids),
        return_attention_mask=False,
    )
    has_token_types = not pretrained.is_causal and "token_type_ids" in encodings
    token_type_ids = encodings["token_type_ids"] if has_token_types else [None] * len(pairs)
    return [
        EncodedPair(prefix_ids + ids + suffix_ids, type_ids)
        for ids, type_ids in zip(encodings["input_ids"], token_type_ids, strict=True)
    ]


def _trim_common_context(pair: SentencePair) -> tuple[str, str]:
    """Shorten the common prefix and suffix, so that truncation keeps the phrase that differs."""
    premise, hypothesis = (
        normalize("NFC", text).split() for text in (pair.premise, pair.hypothesis)
    )
    start, end = (
        max(0, common_length - MAX_COMMON_CONTEXT_WORDS)
        for common_length in count_common_affixes(premise, hypothesis)
    )
    return " ".join(premise[start : len(premise) - end]), " ".join(
        hypothesis[start : len(hypothesis) - end]
    )


def pad_batch(rows: Sequence[EncodedPair], pad_token_id: int) -> dict[str, Tensor]:
    """Right-pad `rows` with `pad_token_id` into the model's inputs, each [batch, length]."""
    lengths = np.array([len(row.input_ids) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]

    def pad_values(values: list[list[int]], padding_value: int) -> Tensor:
        padded_values = np.full(mask.shape, padding_value, np.int64)
        padded_values[mask] = np.concatenate(values)
        return torch.from_numpy(padded_values)

    inputs = {
        "input_ids": pad_values([row.input_ids for row in rows], pad_token_id),
        "attention_mask": torch.from_numpy(mask).long(),
    }
    if token_type_ids := [row.token_type_ids for row in rows if row.token_type_ids]:
        inputs["token_type_ids"] = pad_values(token_type_ids, 0)
    return inputs


def create_length_grouped_batches[Item](
    items: Sequence[Item], get_length: Callable[[Item], int], batch_size: int, rng: random.Random
) -> list[list[Item]]:
    """Partition `items` into batches of similar length, in random order.

    Args:
        items: The items of one epoch.
        get_length: Returns an item's length.
        batch_size: The maximum number of items per batch.
        rng: Shuffles the items and the batches.
    """
    shuffled = rng.sample(items, len(items))
    batches: list[list[Item]] = []
    for start in range(0, len(items), bucket_size := batch_size * BATCHES_PER_BUCKET):
        batches += batch_by_length(shuffled[start : start + bucket_size], get_length, batch_size)
    rng.shuffle(batches)
    return batches
