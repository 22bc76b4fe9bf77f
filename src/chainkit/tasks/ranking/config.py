"""Constants and run options for ranking. `--help` imports this module, so it avoids torch."""

from msgspec import Struct, field

from chainkit.runs import registry

KIND = registry.ADAPTER.name
ADAPTER, PRETRAINED = "adapter", "pretrained"
"""The model names of the encoder with and without the adapter."""
DEFAULT_CANDIDATE_COUNT = 100
ALPHA = 0.8
"""The fraction of non-validation words that are in the training split."""
MAX_USAGES_PER_SENSE = 6
MIN_SENSES_IF_UNTAGGED = 3
"""A noun with no tagged usage enters the vocabulary only if it has at least this many senses."""


class AdapterRunOptions(Struct, frozen=True, kw_only=True):
    """The options stored in the config of an adapter run."""

    export_directory: str | None = field(default=None, name="ship_to")
    """The directory that receives a copy of the trained adapter and its vocabulary."""
