"""Training a parser ensemble, with one `fit` stage per member."""

import math
import random
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from statistics import fmean

import torch
from torch import Tensor

from chainkit.chains.parses import Forest, Parse, encode_forest
from chainkit.chains.source import Source
from chainkit.evaluation.parser_metrics import METRICS, evaluate_parses
from chainkit.evaluation.scores import sum_scores
from chainkit.runs.events import RunEvent
from chainkit.runs.run import Run
from chainkit.tasks.parser.config import ParserArchitecture, ParserConfig
from chainkit.tasks.parser.metadata import ModelMetadata
from chainkit.tasks.parser.modeling.ensemble import ParserEnsemble, build_network
from chainkit.tasks.parser.modeling.features import (
    TensorBatch,
    WordFeatures,
    batch_by_sense_count,
    build_tag_vocabulary,
    collate_words,
)
from chainkit.tasks.parser.modeling.model import InputSizes, ParserNetwork
from chainkit.tasks.parser.splits import ParserSplit
from chainkit.training.optimization import (
    LearningRateSchedule,
    create_optimizer,
)
from chainkit.training.trainer import TrainingConfig, TrainingTask, fit

SENSES_PER_STEP = 192
SCHEDULE = LearningRateSchedule(initial_factor=0.1, warmup_fraction=0.05, decay_start=0.05)
WEIGHT_DECAY = 0.3
MAX_GRAD_NORM = 2.0
PAPER_EARLY_STOPPING_PATIENCE = 8

ParserExample = tuple[WordFeatures, Forest]


def compute_metrics(gold: Source, parses: Iterable[Parse]) -> dict[str, float]:
    """Return LOS, UUAS and ULAS of the best forest of each of `parses` against `gold`."""
    summed = sum_scores(outcome.one_best for outcome in evaluate_parses(gold, parses))
    return {metric: getattr(summed, metric) for metric in METRICS}


@dataclass(kw_only=True)
class ParserTrainer:
    """Trains one ensemble. `features` needs only the train and dev words of `split`."""

    name: str
    config: ParserConfig
    split: ParserSplit
    gold: Source
    features: Mapping[str, WordFeatures]
    stage_prefix: str = "member"
    base_parser: ParserEnsemble | None = None
    """The ensemble to initialize from, for a warm start."""
    remaining_stage_count: int = 0
    on_parses: Callable[[list[Parse]], None] = lambda parses: None
    """Called with the parses of the dev words after each epoch."""
    on_best_checkpoint: Callable[[ParserEnsemble], None] = lambda parser: None
    """Called with the ensemble so far whenever a member reaches a new best dev loss."""

    def train_ensemble(self, run: Run) -> Generator[RunEvent, None, ParserEnsemble]:
        """Train or resume each member as a stage of `run`, and return the ensemble."""
        train_examples = self._build_examples(self.split.train)
        is_trainable = self.config.model.is_trainable
        train_words, dev_words = self.split.train, self.split.dev if is_trainable else []
        base_metadata = self.base_parser.metadata if self.base_parser else None
        metadata = ModelMetadata(
            name=self.name,
            config=self.config,
            seed=run.config.seed,
            tags=base_metadata.tags
            if base_metadata
            else build_tag_vocabulary(word for word, _ in train_examples),
            training_words=(*train_words, *(base_metadata.training_words if base_metadata else ())),
            validation_words=(
                *dev_words,
                *(base_metadata.validation_words if base_metadata else ()),
            ),
        )
        members: list[ParserNetwork] = []

        def report_best_checkpoint(network: ParserNetwork) -> None:
            self.on_best_checkpoint(ParserEnsemble(metadata, [*members, network]))

        for index in range(self.config.ensemble_size):
            task = EnsembleMemberTask(self, metadata, index, train_examples)
            members.append((yield from fit(run, task, on_best_checkpoint=report_best_checkpoint)))
        return ParserEnsemble(metadata, members)

    def _build_examples(self, forms: Sequence[str]) -> list[ParserExample]:
        """Return one example for each gold reading of each of `forms`."""
        readings = (reading for form in forms for reading in self.gold.readings(form))
        return [(self.features[reading.form], encode_forest(reading)) for reading in readings]


class EnsembleMemberTask(TrainingTask[ParserNetwork, list[int]]):
    """Trains the ensemble member at `index`. A batch is a list of indices into `examples`."""

    def __init__(
        self,
        trainer: ParserTrainer,
        metadata: ModelMetadata,
        index: int,
        examples: list[ParserExample],
    ) -> None:
        self._trainer, self._metadata, self._index, self._examples = (
            trainer,
            metadata,
            index,
            examples,
        )
        self._hyperparameters, self._tag_ids = trainer.config, ParserEnsemble(metadata, []).tag_ids
        self._sense_counts = [word.sense_count for word, _ in examples]
        # A constant loss normalizer gives every sense the same weight, whatever its batch's size.
        self._senses_per_step = sum(self._sense_counts) / len(self.create_batches(random.Random(0)))
        config = TrainingConfig(
            name=f"{trainer.stage_prefix}-{index + 1}",
            monitor="loss",
            epochs=self._hyperparameters.epochs,
            bf16=False,  # the log-determinant in the loss needs full precision
            unit="words",
            remaining_stage_count=trainer.remaining_stage_count
            + self._hyperparameters.ensemble_size
            - index
            - 1,
        )
        if self._hyperparameters.model is ParserArchitecture.CHAINKIT:
            self.config = replace(config, schedule=SCHEDULE, max_grad_norm=MAX_GRAD_NORM)
        else:  # as in the paper's Appendix C
            self.config = replace(
                config,
                early_stopping_patience=PAPER_EARLY_STOPPING_PATIENCE,
                max_learning_rate_reductions=1,
            )

    def build_model(self) -> ParserNetwork:
        if base := self._trainer.base_parser:
            return deepcopy(base.members[self._index])
        network = build_network(
            self._hyperparameters,
            InputSizes.from_features(self._examples[0][0], len(self._tag_ids)),
        )
        network.fit_scalers([word for word, _ in self._examples])
        return network

    def create_optimizer(self, network: ParserNetwork) -> torch.optim.Optimizer:
        return create_member_optimizer(self._hyperparameters, network)

    def create_batches(self, rng: random.Random) -> list[list[int]]:
        return _sample_batches(self._hyperparameters, self._sense_counts, rng)

    def collate_batch(self, indices: list[int]) -> list[TensorBatch]:
        """Return one `TensorBatch` per sense count, since the networks do not support padding."""
        examples_by_size: dict[int, list[ParserExample]] = {}
        for index in indices:
            examples_by_size.setdefault(self._sense_counts[index], []).append(self._examples[index])
        return [
            collate_words([word for word, _ in examples], self._tag_ids, [f for _, f in examples])
            for examples in examples_by_size.values()
        ]

    def compute_loss(self, network: ParserNetwork, groups: list[TensorBatch]) -> Tensor:
        return torch.stack([network(group) for group in groups]).sum() / self._senses_per_step

    def evaluate_model(self, network: ParserNetwork) -> dict[str, float]:
        trainer = self._trainer
        dev = [trainer.features[form] for form in trainer.split.dev]
        parses = ParserEnsemble(self._metadata, [network]).parse_words(dev)
        trainer.on_parses(parses)
        return {
            "loss": _compute_cross_entropy(trainer.gold, parses),
            **compute_metrics(trainer.gold, parses),
        }


def create_member_optimizer(config: ParserConfig, network: ParserNetwork) -> torch.optim.Optimizer:
    """Return AdamW for `network`, with the hyperparameters of `config`."""
    return create_optimizer(
        network.parameters(),
        config.learning_rate,
        betas=(
            0.9,
            config.beta2 or (0.9 if config.model is ParserArchitecture.BIAFFINE else 0.999),
        ),
        weight_decay=WEIGHT_DECAY if config.model is ParserArchitecture.CHAINKIT else 0.01,
    )


def _sample_batches(
    config: ParserConfig, sense_counts: list[int], rng: random.Random
) -> list[list[int]]:
    """Return one epoch's batches of indices into `sense_counts`."""
    if (batch_size := config.words_per_batch) is None:
        return batch_by_sense_count(sense_counts, SENSES_PER_STEP, rng)
    indices = rng.sample(range(len(sense_counts)), len(sense_counts))
    return [indices[start : start + batch_size] for start in range(0, len(indices), batch_size)]


def _compute_cross_entropy(gold: Source, parses: Iterable[Parse]) -> float:
    """Return the mean negative log-probability of the gold edges, per sense."""
    return -fmean(
        math.log(max(probability, 1e-9))
        for parse in parses
        for reading in gold.readings(parse.form)
        for probability in parse.get_edge_probabilities(encode_forest(reading))
    )
