"""The tagger's hyperparameters and run options. Imports no torch, so `--help` stays fast."""

from msgspec import Struct

from chainkit.runs.registry import TAGGER

KIND = TAGGER.name
VALIDATION_DOCUMENT_INTERVAL = 10
"""One document in this many is held out for validation."""
BATCH_SIZE = 384
DETECTOR_EPOCHS, DETECTOR_LEARNING_RATE = 3, 5e-3
CLASSIFIER_EPOCHS, CLASSIFIER_LEARNING_RATE, FEATURE_LEARNING_RATE = 5, 3e-3, 5e-2
CLASSIFIER_EPOCH_FRACTION = 0.4
"""The fraction of examples sampled per epoch. Words that repeat in a document are downweighted."""


class TaggerRunOptions(Struct, frozen=True, kw_only=True):
    """The options stored in a run's config."""

    encoder: str
