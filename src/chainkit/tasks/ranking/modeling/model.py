"""Substitution distances (SWORME paper, Eq. 1) with MiniLM, and LoRA adapter serialization."""

import copy
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor
from torch.nn.functional import normalize

from chainkit.errors import UsageError
from chainkit.model_names import MINILM
from chainkit.text import sanitize_line
from chainkit.training.pretrained import LORA_SCALE, Backbone, PretrainedLoader
from chainkit.training.span_encoding import EncodedSpan, TargetSpan, encode_spans

ENCODER = MINILM
ADAPTER_FILE = "ranking-adapter.safetensors"
CONTEXT_RADIUS = 6
"""The number of context tokens on each side of the target. Ranking time is linear in it."""

_SILENT_H_PREFIXES = ("hour", "honest", "hono", "heir")
_CONSONANT_SOUND_PREFIXES = ("eu", "one", "uni", "us", "uti", "ur")


class CandidateEncoder:
    """Builds model inputs in which candidates replace the target, with `pretrained`'s tokenizer.

    Subword tokens never span two words, so each sentence is tokenized only once.
    """

    def __init__(self, pretrained: PretrainedLoader) -> None:
        self.pretrained = pretrained
        tokenizer = pretrained.tokenizer
        self._article_ids = tokenizer.convert_tokens_to_ids(["a", "an"])
        self._unknown_id = tokenizer.unk_token_id
        self._special_token_ids = tokenizer.cls_token_id, tokenizer.sep_token_id
        self.tokenize_word = lru_cache(1 << 16)(
            lambda word: tokenizer(word, add_special_tokens=False)["input_ids"]
        )

    def __call__(self, target: TargetSpan, forms: Sequence[str]) -> list[EncodedSpan]:
        """Encode `target` in its context, followed by one copy with each of `forms` substituted.

        A preceding `a` or `an` is adjusted to agree with the form.
        """
        if not self.can_encode(spelling := target.text[target.start : target.end]):
            raise UsageError(
                f"The encoder cannot tokenize the target “{sanitize_line(spelling)}”",
                "Its vocabulary is English. Choose another target.",
            )
        (original,) = encode_spans(self.pretrained, [target], CONTEXT_RADIUS)
        prefix_ids = original.input_ids[: original.start]
        suffix_ids = original.input_ids[original.end :]
        encoded_spans = [original]
        for form in forms:
            if prefix_ids[-1] in self._article_ids:
                prefix_ids[-1] = self._article_ids[has_initial_vowel_sound(form)]
            token_ids = self.tokenize_word(form)
            encoded_spans.append(
                EncodedSpan(
                    prefix_ids + token_ids + suffix_ids,
                    original.start,
                    original.start + len(token_ids),
                )
            )
        return encoded_spans

    def can_encode(self, word: str) -> bool:
        """Return whether `word` tokenizes to at least one token and to no unknown token."""
        token_ids = self.tokenize_word(word)
        return bool(token_ids) and self._unknown_id not in token_ids

    def encode_word(self, word: str) -> EncodedSpan:
        """Encode `word` without context, as `[CLS] word [SEP]`."""
        token_ids = self.tokenize_word(word)
        cls_id, sep_id = self._special_token_ids
        return EncodedSpan([cls_id, *token_ids, sep_id], 1, 1 + len(token_ids))


def has_initial_vowel_sound(word: str) -> bool:
    """Estimate from its spelling whether `word` takes the article `an`."""
    has_vowel_prefix = word.startswith((*"aeiou", *_SILENT_H_PREFIXES))
    return has_vowel_prefix and not word.startswith(_CONSONANT_SOUND_PREFIXES)


def compute_normalized_distances(embeddings: Tensor) -> Tensor:
    """Return the squared distances between the L2-normalized target and candidates.

    Args:
        embeddings: [..., 1 + candidates, hidden_size], with the target at index 0.

    Returns:
        [..., candidates], with values from 0 to 4.
    """
    normalized = normalize(embeddings, dim=-1)
    return (normalized[..., 1:, :] - normalized[..., :1, :]).square().sum(-1)


def serialize_adapter(model: Backbone) -> bytes:
    """Return the trainable parameters of `model` as float16 safetensors."""
    weights = (
        (name, parameter) for name, parameter in model.named_parameters() if parameter.requires_grad
    )
    return save({name: weight.detach().half().cpu() for name, weight in weights})


@torch.no_grad()
def merge_adapter(base_model: Backbone, adapter_path: Path) -> Backbone:
    """Return a copy of `base_model` with the LoRA weights at `adapter_path` merged in.

    A merged adapter adds no inference time.
    """
    merged, adapter = copy.deepcopy(base_model), load_file(adapter_path)
    for name, lora_a in adapter.items():
        layer_name, is_lora_a, _ = name.partition(".lora_A.")
        if is_lora_a:
            lora_b = adapter[name.replace(".lora_A.", ".lora_B.")]
            weight = merged.get_parameter(f"{layer_name}.weight")
            weight.add_(LORA_SCALE * lora_b.to(weight) @ lora_a.to(weight))
    return merged
