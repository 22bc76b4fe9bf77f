"""FLU hyperparameters, presets and run options. Imports no torch, so `--help` stays fast."""

from enum import StrEnum
from typing import Any

from msgspec import Struct, convert, field, to_builtins

from chainkit.runs.registry import FLU
from chainkit.tasks.flu.examples import FluTask

KIND = FLU.name


class ChainingObjective(StrEnum):
    """The objective of the optional chaining stage before entailment fine-tuning."""

    NONE = "none"
    ANALOGICAL = "analogical"
    ASSOCIATIVE = "associative"
    FULL = "full"
    CONTRASTIVE = "contrastive"


class FluPreset(StrEnum):
    """The names of `FLU_PRESETS`."""

    QUICK = "quick"
    STRONG = "strong"
    BERT_BASE = "bert-base"
    GPT2_XL = "gpt2-xl"
    LLAMA_7B = "llama-7b"


class FluConfig(Struct, frozen=True, kw_only=True):
    """The hyperparameters of entailment fine-tuning."""

    model: str
    """A Hugging Face hub name or a model directory."""
    lora: bool | None = None
    """None: use LoRA for a causal model, and full fine-tuning for an encoder."""
    sample_size: int | None = field(default=None, name="sample")
    """The maximum number of training examples. None: all."""
    epochs: int = 3
    batch_size: int = field(default=32, name="batch")
    """Sentence pairs per step. A Fig-QA question has two."""
    learning_rate: float | None = field(default=None, name="rate")
    """None: the LoRA default, or a value inversely proportional to the model's hidden size."""


FLU_PRESETS = {
    FluPreset.QUICK: FluConfig(
        model="cross-encoder/nli-deberta-v3-xsmall", sample_size=3000, epochs=1, batch_size=16
    ),
    FluPreset.STRONG: FluConfig(model="cross-encoder/nli-deberta-v3-base"),
    FluPreset.BERT_BASE: FluConfig(model="google-bert/bert-base-uncased"),
    FluPreset.GPT2_XL: FluConfig(model="openai-community/gpt2-xl"),
    FluPreset.LLAMA_7B: FluConfig(model="huggyllama/llama-7b", learning_rate=1e-4),
}


PRESET_MEMORY_GB = {
    FluPreset.QUICK: 2,
    FluPreset.STRONG: 4,
    FluPreset.BERT_BASE: 3,
    FluPreset.GPT2_XL: 6,
    FluPreset.LLAMA_7B: 19,
}
"""The GPU memory that each preset needs for training in bf16."""


def build_flu_config(preset: FluPreset | None = None, **overrides: object) -> FluConfig:
    """Return the config of `preset` with the `overrides` that are not None.

    The keys of `overrides` are encoded field names, which are also the command's options. With
    a `model` and no `preset`, all training data is used, since the quick preset's sample size
    is chosen for its own model.
    """
    if preset is None:
        preset = FluPreset.STRONG if overrides.get("model") else FluPreset.QUICK
    specified = {name: value for name, value in overrides.items() if value is not None}
    return convert(to_builtins(FLU_PRESETS[preset]) | specified, FluConfig)


class FluRunOptions(Struct, frozen=True, kw_only=True):
    """The options stored in a run's config."""

    task: FluTask
    config: FluConfig = field(name="recipe")
    chaining: ChainingObjective = ChainingObjective.NONE
    dataset: str | None = None
    """The directory of the SWORME dataset for chaining, relative to the project directory."""
    dataset_checksum: str | None = None
    """The checksum of the dataset's usages, since a dataset can be rebuilt under the same name."""
    chaining_steps: int | None = None
    repeats_bos: bool = True
    """False in every new run. Runs of 0.2.0 lack the key, and were trained with the second BOS."""


def describe_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the stored `options` that a run's title shows, with the base model's short name."""
    displayed = {name: value for name, value in options.items() if name != "dataset_checksum"}
    if model := options.get("recipe", {}).get("model"):
        displayed["model"] = model.rstrip("/").rpartition("/")[2]
    return displayed
