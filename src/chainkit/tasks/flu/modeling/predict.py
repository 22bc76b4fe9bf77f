"""Inference on arbitrary sentence pairs with a finished run's model."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from chainkit.errors import ChainkitError
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.runs.run import Run
from chainkit.tasks.flu.config import FluRunOptions
from chainkit.tasks.flu.examples import SentencePair
from chainkit.tasks.flu.modeling.base_model import open_base_model
from chainkit.tasks.flu.modeling.encoding import encode_pairs
from chainkit.tasks.flu.modeling.entailment_stage import (
    ENTAILMENT_STAGE,
    compute_entailment_probabilities,
    uses_lora,
)
from chainkit.tasks.flu.modeling.model import build_classifier
from chainkit.tasks.flu.predictions import EntailmentRequest, EntailmentResponse, open_finished_run
from chainkit.training import distributed
from chainkit.training.checkpoints import load_weights
from chainkit.workspace import Workspace

PREDICTOR_CACHE_SIZE = 2


class PairTooLongError(ChainkitError):
    """The pair at `pair_index` has at least the model's `max_tokens` tokens."""

    def __init__(self, pair_index: int, max_tokens: int) -> None:
        super().__init__(
            "The pair is too long",
            f"This model accepts fewer than {max_tokens} tokens. Shorten it.",
        )
        self.pair_index = pair_index


class EntailmentPredictor:
    """The best checkpoint of `run`, in eval mode on the default device."""

    def __init__(self, run: Run) -> None:
        config = run.load_options(FluRunOptions).config
        self.pretrained = open_base_model(run)
        backbone = self.pretrained.load_backbone(
            uses_lora(self.pretrained, config), tokens_per_step=0
        )
        self.model = build_classifier(self.pretrained, backbone)
        load_weights(run.get_checkpoint_path(ENTAILMENT_STAGE, "best"), self.model)
        self.model.to(distributed.get_device()).eval()

    def predict_probabilities(
        self, pairs: Sequence[SentencePair], progress: ProgressCallback = ignore_progress
    ) -> list[float]:
        """Return the entailment probability of each of `pairs`.

        Raises:
            PairTooLongError: A pair would be truncated, which could make its result misleading.
        """
        rows, max_tokens = encode_pairs(self.pretrained, pairs), self.pretrained.max_tokens
        for index, row in enumerate(rows):
            if len(row.input_ids) >= max_tokens:
                raise PairTooLongError(index, max_tokens)
        return compute_entailment_probabilities(self.pretrained, self.model, rows, progress)


def create_predictor(workspace: Workspace, run: Run | None) -> Callable[[Any], EntailmentResponse]:
    """Return the worker's handler of `EntailmentRequest`s. `run` is unused: requests name runs."""

    def handle_request(payload: Any) -> EntailmentResponse:
        request = msgspec.convert(payload, EntailmentRequest)
        runs = [open_finished_run(workspace.project, name) for name in request.runs]
        predictors = (
            _load_predictor(requested_run.directory, requested_run.created)
            for requested_run in runs
        )
        return EntailmentResponse(
            tuple(predictor.predict_probabilities([request.pair])[0] for predictor in predictors)
        )

    return handle_request


@lru_cache(PREDICTOR_CACHE_SIZE)
def _load_predictor(run_directory: Path, created_at: float) -> EntailmentPredictor:
    """`created_at` only keys the cache, to distinguish runs that reuse a name."""
    return EntailmentPredictor(Run(run_directory))
