"""SWORME objectives, presets and hyperparameters. `--help` imports this, so it avoids torch."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from chainkit.errors import UsageError
from chainkit.runs.registry import SWORME

KIND = SWORME.name
DEFAULT_ALPHA = 0.6

PositiveCount = Annotated[int, Meta(ge=1, le=1_000_000)]
Probability = Annotated[float, Meta(ge=0, lt=1)]
PositiveFraction = Annotated[float, Meta(gt=0, le=1)]

_PRETRAINING_SETTINGS = (
    "layers",
    "width",
    "heads",
    "max_tokens",
    "vocabulary",
    "dropout",
    "token_deviation",
    "sinusoidal",
    "weight_decay",
    "mlm_epochs",
    "mlm_passes",
    "mlm_batch",
    "mlm_rate",
    "masking",
    "target_weight",
)
"""Encoded names. They are hashed in this order into the name of a pretrained checkpoint."""


class Objective(StrEnum):
    """The training objective: chainkit's contrastive method, or one of the paper's four."""

    CONTRASTIVE = "contrastive"
    MLM = "mlm"
    ANALOGICAL = "analogical"
    ASSOCIATIVE = "associative"
    FULL = "full"

    @property
    def is_chaining(self) -> bool:
        """Whether this is one of the paper's three chaining objectives."""
        return self not in (Objective.CONTRASTIVE, Objective.MLM)


class Preset(StrEnum):
    """A key of `PRESET_CONFIGS`."""

    TINY = "tiny"
    SMALL = "small"
    PAPER = "paper"


class SwormeConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Model and training hyperparameters. docs/sworme.md documents each by its encoded name."""

    layer_count: Annotated[int, Meta(ge=1, le=48)] = msgspec.field(default=2, name="layers")
    hidden_size: Annotated[int, Meta(ge=8, le=4096)] = msgspec.field(default=128, name="width")
    head_count: PositiveCount = msgspec.field(default=2, name="heads")
    max_tokens: Annotated[int, Meta(ge=8, le=512)] = 64
    max_vocabulary_size: PositiveCount = msgspec.field(default=4000, name="vocabulary")
    dropout: Probability = 0.0
    token_init_std: PositiveFraction = msgspec.field(default=0.002, name="token_deviation")
    sinusoidal_positions: bool = msgspec.field(default=True, name="sinusoidal")
    weight_decay: Annotated[float, Meta(ge=0, le=100)] = 1.0

    mlm_epochs: PositiveCount = 4
    mlm_passes: PositiveCount = 3
    mlm_batch_size: PositiveCount = msgspec.field(default=64, name="mlm_batch")
    mlm_learning_rate: PositiveFraction = msgspec.field(default=2e-3, name="mlm_rate")
    mask_probability: PositiveFraction = msgspec.field(default=0.15, name="masking")
    target_weight: Annotated[float, Meta(ge=1, le=1000)] = 100.0

    analogical_epochs: PositiveCount = 2
    associative_epochs: PositiveCount = 2
    full_epochs: PositiveCount = 2
    chaining_passes: Annotated[float, Meta(gt=0, le=1000)] = 0.4
    chaining_batch_size: PositiveCount = msgspec.field(default=8, name="chaining_batch")
    chaining_learning_rate: PositiveFraction = msgspec.field(default=1e-4, name="chaining_rate")
    prototype_usages: PositiveCount = 4

    pooling_epochs: PositiveCount = 2
    pooling_steps: PositiveCount = 300
    pooling_batch_size: Annotated[int, Meta(ge=2, le=10_000)] = msgspec.field(
        default=256, name="pooling_batch"
    )
    pooling_learning_rate: PositiveFraction = msgspec.field(default=3e-3, name="pooling_rate")
    substitution_epochs: PositiveCount = 2
    substitution_steps: PositiveCount = 100
    substitution_learning_rate: PositiveFraction = msgspec.field(
        default=1e-4, name="substitution_rate"
    )

    @property
    def pretraining_settings(self) -> dict[str, object]:
        """The settings that determine the pretrained weights, by encoded name."""
        settings = self.to_settings()
        return {name: settings[name] for name in _PRETRAINING_SETTINGS}

    def to_settings(self) -> dict[str, object]:
        """Return each value by its encoded name, which `config.json` and `--set` use."""
        settings: dict[str, object] = msgspec.to_builtins(self)
        return settings

    def get_chaining_epochs(self, objective: Objective) -> int:
        """Return the number of epochs for `objective`, which must be a chaining objective."""
        return {
            Objective.ANALOGICAL: self.analogical_epochs,
            Objective.ASSOCIATIVE: self.associative_epochs,
            Objective.FULL: self.full_epochs,
        }[objective]

    def apply_overrides(self, overrides: Mapping[str, object]) -> "SwormeConfig":
        """Return a validated copy with `overrides` applied.

        Keys are encoded names, in any case and with hyphens or underscores. Values may be strings,
        as `--set` passes them. Raises `UsageError` for an unknown key or an invalid value.
        """
        changes = {name.lower().replace("-", "_"): value for name, value in overrides.items()}
        for name in changes:
            if name not in self.__struct_encode_fields__:
                valid_names = ", ".join(self.__struct_encode_fields__)
                raise UsageError(f"Unknown setting “{name}”", f"Valid settings: {valid_names}.")
        try:
            config = msgspec.convert(self.to_settings() | changes, SwormeConfig, strict=False)
        except msgspec.ValidationError as error:
            cause, _, name = str(error).partition(" - at `$.")
            name = name.rstrip("`")
            raise UsageError(f"Invalid setting {name}={changes[name]}", f"{cause}.") from error
        if config.hidden_size % config.head_count:
            raise UsageError(
                f"width={config.hidden_size} is not divisible by heads={config.head_count}",
                "Change width or heads.",
            )
        return config


PRESET_CONFIGS = {
    Preset.TINY: SwormeConfig(),
    Preset.SMALL: SwormeConfig(
        layer_count=3,
        hidden_size=192,
        head_count=3,
        max_vocabulary_size=8000,
        mlm_epochs=6,
        mlm_learning_rate=1.5e-3,
        chaining_passes=1.0,
        pooling_epochs=3,
        pooling_steps=500,
        pooling_batch_size=512,
        substitution_steps=200,
    ),
    Preset.PAPER: SwormeConfig(
        layer_count=12,
        hidden_size=768,
        head_count=12,
        max_tokens=128,
        max_vocabulary_size=30_522,
        dropout=0.1,
        token_init_std=0.02,
        sinusoidal_positions=False,
        weight_decay=0.0,
        mlm_epochs=50,
        mlm_passes=1,
        mlm_batch_size=128,
        mlm_learning_rate=5e-5,
        target_weight=1.0,
        analogical_epochs=24,
        associative_epochs=8,
        full_epochs=24,
        chaining_passes=1.0,
        chaining_batch_size=32,
        chaining_learning_rate=2e-5,
        prototype_usages=10,
        pooling_epochs=10,
        pooling_steps=1000,
        pooling_batch_size=1024,
        substitution_epochs=5,
        substitution_steps=1000,
        substitution_learning_rate=2e-5,
    ),
}


class SwormeRunOptions(Struct, frozen=True, kw_only=True):
    """The options stored in a SWORME run's config. The run's seed also seeds the word split."""

    dataset: str
    dataset_checksum: str = ""
    """The checksum of the usages file, because a dataset can be rebuilt under the same name."""
    objective: Objective
    preset: Preset
    alpha: float
    hyperparameters: SwormeConfig = msgspec.field(name="recipe")


def describe_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the stored `options` that a run's title shows."""
    return {name: value for name, value in options.items() if name != "dataset_checksum"}
