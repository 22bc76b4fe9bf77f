"""Embed many candidates at one position of a sentence efficiently (SWORME paper, Eq. 1).

The result equals a forward pass on one copy of the sentence per candidate, with two optimizations:

- In the first layer, the candidate is only one more key and value for the context tokens. Their
  attention is therefore computed once, and each head's output is interpolated toward each
  candidate's value. Up to the activation, the rest is linear except for LayerNorm's scale, so it
  is computed once per context token and once per candidate, and then combined.
- The last layer computes only the target position. Its key projection is folded into that query,
  and its value projection is applied after the attention-weighted sum.

Shapes: B sentences, C candidates, L positions, H heads, D hidden size, d = D / H.
"""

from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional

from chainkit.tasks.sworme.modeling.model import BertEncoder, TransformerLayer
from chainkit.tasks.sworme.tokenization import PAD_ID

_MAX_CPU_ELEMENTS = 1 << 20
"""On a CPU, candidates are processed in chunks so that the feed-forward activations fit in
cache."""


def compute_candidate_distances(
    model: BertEncoder, token_ids: Tensor, positions: Tensor, candidate_ids: Tensor
) -> Tensor:
    """Return each candidate's squared distance from the original token: [B, C].

    The arguments are those of `embed_candidates`.
    """
    embeddings = embed_candidates(
        model,
        token_ids,
        positions,
        torch.cat([token_ids.gather(1, positions[:, None]), candidate_ids], 1),
    )
    return (embeddings[:, 1:] - embeddings[:, :1]).square().sum(-1)


@torch.no_grad()
def embed_candidates(
    model: BertEncoder, token_ids: Tensor, positions: Tensor, candidate_ids: Tensor
) -> Tensor:
    """Return the final hidden state of each candidate when it is substituted: [B, C, D].

    Args:
        model: The encoder, in eval mode.
        token_ids: [B, L], padded with `PAD_ID`.
        positions: [B], the position to substitute in each sentence.
        candidate_ids: [B, C], the token ids to substitute.
    """
    first_layer, *later_layers = cast(Iterable[TransformerLayer], model.layers)
    batch_indices = torch.arange(len(token_ids), device=token_ids.device)
    attention_mask = token_ids != PAD_ID
    # Only the middle layers use the caller's autocast. The optimized first and last layers
    # subtract nearly equal values, which requires full precision.
    full_precision = torch.autocast(token_ids.device.type, enabled=False)
    with full_precision:
        cache = _FirstLayerCache(
            first_layer,
            model.embed_inputs(
                model.token_embeddings(token_ids),
                torch.arange(token_ids.shape[1], device=token_ids.device),
            ),
            model.embed_inputs(model.token_embeddings(candidate_ids), positions[:, None]),
            attention_mask.scatter(1, positions[:, None], False),
        )
    if not later_layers:
        return cache.candidate_states
    *middle_layers, last_layer = later_layers
    candidate_count = candidate_ids.shape[1]
    chunk_size = (
        max(1, _MAX_CPU_ELEMENTS // (token_ids.numel() * first_layer.intermediate.out_features))
        if token_ids.is_cpu
        else candidate_count
    )
    chunk_states = []
    for start in range(0, candidate_count, chunk_size):
        chunk = slice(start, start + chunk_size)
        with full_precision:
            hidden_states = cache.compute_context_states(chunk)  # [B, C, L, D]
        hidden_states[batch_indices, :, positions] = cache.candidate_states[:, chunk]
        for layer in middle_layers:
            flat_states = hidden_states.flatten(0, 1)
            flat_mask = attention_mask.repeat_interleave(hidden_states.shape[1], 0)
            hidden_states = layer(flat_states, flat_states, flat_mask[:, None, None]).view_as(
                hidden_states
            )
        chunk_states.append(hidden_states.float())
    with full_precision:
        hidden_states = torch.cat(chunk_states, 1)
        return _apply_last_layer(
            last_layer, hidden_states, hidden_states[batch_indices, :, positions], attention_mask
        )


class _FirstLayerCache:
    """The first layer's terms that are computed once per context token or per candidate.

    Args:
        layer: The first transformer layer.
        context_embeddings: [B, L, D], the embedded sentences.
        candidate_embeddings: [B, C, D], the candidates embedded at the target position.
        context_mask: [B, L], False at padding and at the target position.
    """

    def __init__(
        self,
        layer: TransformerLayer,
        context_embeddings: Tensor,
        candidate_embeddings: Tensor,
        context_mask: Tensor,
    ) -> None:
        self.layer = layer
        length = context_embeddings.shape[1]
        embeddings = torch.cat([context_embeddings, candidate_embeddings], 1)
        # keys, values: [B, H, L + C, d]
        keys, values = map(layer.split_heads, layer.key_value(embeddings).chunk(2, -1))
        queries = layer.split_heads(layer.query(embeddings)) * keys.shape[-1] ** -0.5
        candidate_keys, candidate_values = keys[:, :, length:], values[:, :, length:]

        # Each query's attention to the context tokens, which are the same for all candidates.
        logits = queries @ keys[:, :, :length].mT
        logits.masked_fill_(~context_mask[:, None, None], torch.finfo(logits.dtype).min)
        log_normalizer = logits.logsumexp(-1, keepdim=True)
        attention_values = logits.softmax(-1) @ values[:, :, :length]

        self_logits = (queries[:, :, length:] * candidate_keys).sum(
            -1, keepdim=True
        ) - log_normalizer[:, :, length:]
        candidate_attention = attention_values[:, :, length:].lerp(
            candidate_values, self_logits.sigmoid()
        )
        # candidate_states: [B, C, D]
        self.candidate_states = layer.apply_output_sublayers(
            candidate_embeddings, candidate_attention.transpose(1, 2).flatten(2)
        )

        candidate_logits = (
            queries[:, :, :length] @ candidate_keys.mT - log_normalizer[:, :, :length]
        )
        # candidate_weights: [B, C, L, H]
        self.candidate_weights = candidate_logits.sigmoid().permute(0, 3, 2, 1).contiguous()

        # The additive terms of each context token's residual stream, centered for LayerNorm.
        # output_weights: [H, d, D]
        output_weights = torch.unflatten(layer.attention_output.weight.T, 0, (layer.head_count, -1))
        candidate_terms = (candidate_values @ output_weights).transpose(1, 2)  # [B, C, H, D]
        projected_context = attention_values[:, :, :length] @ output_weights  # [B, H, L, D]
        context_terms = torch.cat(
            [
                (context_embeddings + layer.attention_output.bias + projected_context.sum(1))[
                    :, None
                ],
                -projected_context,
            ],
            1,
        )
        self.candidate_terms, self.context_terms = (
            term - term.mean(-1, keepdim=True) for term in (candidate_terms, context_terms)
        )

        norm = layer.attention_norm
        self.intermediate_candidate_terms, self.intermediate_context_terms = (
            functional.linear(term * norm.weight, layer.intermediate.weight)
            for term in (self.candidate_terms, self.context_terms)
        )
        self.intermediate_bias = layer.intermediate(norm.bias)

    def compute_context_states(self, chunk: slice) -> Tensor:
        """Return the layer's output for the candidates in `chunk`: [B, C, L, D].

        The values at the target position are invalid; `candidate_states` has the correct ones.
        """
        layer = self.layer
        norm = self.layer.attention_norm
        candidate_weights = self.candidate_weights[:, chunk]
        centered = _combine_head_terms(
            candidate_weights, self.candidate_terms[:, chunk], self.context_terms
        ).add_(self.context_terms[:, None, 0])
        inverse_std = centered.square().mean(-1, keepdim=True).add_(norm.eps).rsqrt_()
        intermediate = _combine_head_terms(
            candidate_weights * inverse_std,
            self.intermediate_candidate_terms[:, chunk],
            self.intermediate_context_terms,
        )
        intermediate.addcmul_(inverse_std, self.intermediate_context_terms[:, None, 0]).add_(
            self.intermediate_bias
        )
        feed_forward_output = layer.output(functional.gelu(intermediate))
        hidden_states: Tensor = layer.output_norm(
            feed_forward_output.addcmul_(centered.mul_(inverse_std), norm.weight).add_(norm.bias)
        )
        return hidden_states


def _combine_head_terms(
    candidate_weights: Tensor, candidate_terms: Tensor, context_terms: Tensor
) -> Tensor:
    """Sum each head's candidate and context terms, weighted by attention to the candidate.

    The inputs are [B, C, L, H], [B, C, H, size] and [B, 1 + H, L, size], and the result is [B, C,
    L, size]. The caller adds the unweighted term `context_terms[:, 0]`.
    """
    combined = candidate_weights @ candidate_terms
    for head in range(candidate_weights.shape[-1]):
        combined.addcmul_(candidate_weights[..., head, None], context_terms[:, None, head + 1])
    return combined


def _apply_last_layer(
    layer: TransformerLayer, hidden_states: Tensor, target_states: Tensor, attention_mask: Tensor
) -> Tensor:
    """Apply `layer` at the target position only, and return [B, C, D].

    `hidden_states` is [B, C, L, D], `target_states` [B, C, D] and `attention_mask` [B, L].
    """
    key_weight, value_weight = layer.key_value.weight.view(
        2, layer.head_count, -1, hidden_states.shape[-1]
    )
    queries = layer.query(target_states).unflatten(-1, (layer.head_count, -1))  # [B, C, H, d]
    # The key bias is omitted: it adds a constant to all logits, which softmax cancels.
    projected_queries = torch.einsum(
        "bchd,hde->bche", queries * queries.shape[-1] ** -0.5, key_weight
    )
    # logits: [B, C, H, L]
    logits = (projected_queries @ hidden_states.mT).masked_fill_(
        ~attention_mask[:, None, None], -torch.inf
    )
    attention_values = torch.einsum(
        "bche,hde->bchd", logits.softmax(-1) @ hidden_states, value_weight
    )
    return layer.apply_output_sublayers(
        target_states, attention_values.flatten(2) + layer.key_value.bias.chunk(2)[1]
    )
