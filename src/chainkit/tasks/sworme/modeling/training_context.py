"""What all training stages share: the learning rate schedule, validation and checkpointing."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from chainkit.runs.run import Run
from chainkit.tasks.sworme.config import SwormeRunOptions
from chainkit.tasks.sworme.data import load_corpus
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.modeling.evaluator import SubstitutionEvaluator
from chainkit.tasks.sworme.modeling.model import FINAL_CHECKPOINT_NAME, BertEncoder
from chainkit.tasks.sworme.modeling.objectives import compute_spread
from chainkit.tasks.sworme.tokenization import Int32Array
from chainkit.training import distributed
from chainkit.training.checkpoints import save_weights
from chainkit.training.optimization import (
    LearningRateSchedule,
)

WindowTensors = tuple[Tensor, Tensor]
"""Token ids [usages, length], and each usage's position [usages]."""

MONITORED_METRIC = "mrr"
"""The validation metric that selects checkpoints. It has less variance than precision."""
SCHEDULE = LearningRateSchedule(
    initial_factor=0.01, warmup_fraction=0.06, decay_start=0.06, max_factor=math.inf
)
SPREAD_SAMPLE_SIZE = 256


class TrainingContext:
    """The options, corpus and validation trials of `run`."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.options = run.load_options(SwormeRunOptions)
        self.corpus = load_corpus(run)
        self.hyperparameters = self.options.hyperparameters
        self.validation_evaluator = SubstitutionEvaluator(
            self.corpus, Role.VALIDATION, run.config.seed, trials_per_token=1
        )

    def create_model(self) -> BertEncoder:
        """Return a randomly initialized model for the run's vocabulary."""
        return BertEncoder(self.hyperparameters, len(self.corpus.header.vocabulary))

    def get_window_tensors(self, usage_indices: list[int] | Int32Array) -> WindowTensors:
        """Return `TokenizedCorpus.extract_windows` for `usage_indices`, as int64 tensors."""
        token_ids, positions = self.corpus.extract_windows(
            usage_indices, self.hyperparameters.max_tokens
        )
        return torch.from_numpy(token_ids).long(), torch.from_numpy(positions).long()

    def validate_model(self, model: BertEncoder) -> dict[str, float]:
        """Evaluate `model` on the validation trials, and return `precision`, `mrr` and `spread`.

        `spread` is that of the normalized usage embeddings, from 0 (collapse) to 1.
        """
        usage_indices = [
            trial.usage.index for trial in self.validation_evaluator.trials[:SPREAD_SAMPLE_SIZE]
        ]
        token_ids, positions = (
            tensor.to(model.token_embeddings.weight.device)
            for tensor in self.get_window_tensors(usage_indices)
        )
        with torch.no_grad():
            embeddings = functional.normalize(model(token_ids, positions[:, None])[:, 0].float())
        return self.validation_evaluator.evaluate_model(self.run, model) | {
            "spread": compute_spread(embeddings).item()
        }

    def save_model(self, model: BertEncoder) -> None:
        """Save `model` as the run's best model, so that the run is usable during training."""
        if distributed.get_rank() == 0:
            save_weights(self.run.get_checkpoint_path(FINAL_CHECKPOINT_NAME, "best"), model)
