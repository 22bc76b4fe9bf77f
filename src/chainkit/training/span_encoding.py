"""Tokenizing a target word in its context, and computing its contextual embedding."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from chainkit.training.batching import batch_by_length
from chainkit.training.pretrained import Backbone, PretrainedLoader

_BUCKET_LENGTH_RATIO = 1.5
"""On a CPU, rows share a forward pass if their lengths are within about this ratio."""


class TargetSpan(NamedTuple):
    """A target word at the character offsets `text[start:end]`."""

    text: str
    start: int
    end: int

    def replace_target(self, word: str) -> "TargetSpan":
        """Return a copy in which `word` replaces the target."""
        text = self.text[: self.start] + word + self.text[self.end :]
        return TargetSpan(text, self.start, self.start + len(word))


class EncodedSpan(NamedTuple):
    """A tokenized context. The target's embedding is mean-pooled over `input_ids[start:end]`."""

    input_ids: list[int]
    start: int
    end: int


def encode_spans(
    pretrained: PretrainedLoader, spans: Sequence[TargetSpan], context_tokens: int
) -> list[EncodedSpan]:
    """Tokenize each of `spans` with a window of its context.

    A causal model gets only the left context, and is pooled at the target's last token, the only
    one that attends to the whole target.

    Args:
        pretrained: Provides the tokenizer and the maximum length.
        spans: The targets in their texts.
        context_tokens: Tokens of context per side. If one side has fewer, the other gets more.
    """
    causal = pretrained.is_causal
    texts = [span.text[: span.end] if causal else span.text for span in spans]
    encodings = pretrained.tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True)
    prefix_ids, suffix_ids = pretrained.special_token_ids
    token_budget = pretrained.max_tokens - len(prefix_ids) - len(suffix_ids)
    encoded = []
    for span, ids, offsets in zip(
        spans, encodings["input_ids"], encodings["offset_mapping"], strict=True
    ):
        target_indices = [i for i, (a, b) in enumerate(offsets) if a < span.end and b > span.start]
        if not target_indices:
            raise pretrained.create_error(
                f"It has no token for “{span.text[span.start : span.end]}”."
            )
        start, end = target_indices[0], target_indices[:token_budget][-1] + 1
        context = min(2 * context_tokens, token_budget - end + start)
        left = min(start, max(context // 2, context - (len(ids) - end)))
        left_ids = [*prefix_ids, *ids[start - left : start]]
        target_end = len(left_ids) + end - start
        if causal:
            encoded.append(EncodedSpan(left_ids + ids[start:end], target_end - 1, target_end))
        else:
            remaining_ids = ids[start : end + context - left] + suffix_ids
            encoded.append(EncodedSpan(left_ids + remaining_ids, len(left_ids), target_end))
    return encoded


def embed_spans(model: Backbone, spans: Sequence[EncodedSpan]) -> Tensor:
    """Return the contextual embeddings of `spans` from `model`: [spans, hidden_size]."""
    device = next(model.parameters()).device
    if device.type != "cpu":
        return _embed_batch(model, spans, device)
    # On a CPU, padding costs more than several forward passes do.
    batches = list(
        batch_by_length(
            range(len(spans)),
            lambda index: len(spans[index].input_ids),
            len(spans),
            get_bucket=lambda length: round(math.log(length, _BUCKET_LENGTH_RATIO)),
        )
    )
    vectors = [_embed_batch(model, [spans[index] for index in batch], device) for batch in batches]
    order = torch.tensor([index for batch in batches for index in batch])
    return torch.cat(vectors)[order.argsort()]


def _embed_batch(model: Backbone, spans: Sequence[EncodedSpan], device: torch.device) -> Tensor:
    max_length = max(len(span.input_ids) for span in spans)
    ids = torch.tensor(
        [s.input_ids + [0] * (max_length - len(s.input_ids)) for s in spans], device=device
    )
    bounds = torch.tensor([(s.start, s.end, len(s.input_ids)) for s in spans], device=device)
    start, end, length = bounds.T[..., None]  # each [spans, 1]
    positions = torch.arange(max_length, device=device)
    states = model.forward(ids, attention_mask=(positions < length).long()).float()
    weights: Tensor = ((positions >= start) & (positions < end)) / (end - start)  # [spans, tokens]
    return (states * weights[..., None]).sum(1)
