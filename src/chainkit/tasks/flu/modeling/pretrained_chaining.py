"""Chaining on a pretrained model (SWORME paper, §6).

    data = ChainingDataset(dataset, ChainingConfig(Objective.ANALOGICAL, lora=False))
    backbone = yield from fit(run, PretrainedChainingTask(data, PretrainedLoader(name)))

The stage's checkpoint holds only the trainable weights. `load_weights` loads them into a fresh
`PretrainedLoader(name).load_backbone(lora)`.
"""

import random
from dataclasses import dataclass
from fractions import Fraction

import torch
from msgspec import Struct, field
from torch import Tensor
from torch.nn import functional

from chainkit.errors import ChainkitError, UsageError
from chainkit.tasks.sworme.config import Objective
from chainkit.tasks.sworme.datasets.dataset import Dataset
from chainkit.tasks.sworme.datasets.split import Role, split_words
from chainkit.tasks.sworme.modeling.objectives import (
    ChainingBatch,
    ChainingSampler,
    compute_chaining_loss,
    compute_spread,
)
from chainkit.tasks.sworme.tokenization import Side
from chainkit.text import format_count
from chainkit.training import distributed
from chainkit.training.optimization import (
    LearningRateSchedule,
    create_optimizer,
    get_trainable_parameters,
)
from chainkit.training.pretrained import Backbone, PretrainedLoader
from chainkit.training.span_encoding import EncodedSpan, TargetSpan, embed_spans, encode_spans
from chainkit.training.trainer import TrainingConfig, TrainingTask

FULL_LEARNING_RATE, LORA_LEARNING_RATE = 2e-5, 3e-4
SCHEDULE = LearningRateSchedule(initial_factor=0.1, warmup_fraction=Fraction(1, 10))
TEMPERATURE = 0.1
VALIDATION_EXAMPLE_COUNT = 64
FALLBACK_MASK_TOKEN = "_"
"""Replaces a masked word if the tokenizer has no mask token."""


class ChainingConfig(Struct, frozen=True):
    """The chaining hyperparameters. With all-MiniLM-L6-v2, the defaults take minutes on two
    cores."""

    objective: Objective
    lora: bool
    alpha: float = 0.8
    """The fraction of the dataset's words to train on."""
    seed: int = 0
    """Seeds the word split and the sampling of validation batches."""
    epochs: int = 6
    """The maximum number of epochs. Each has `steps` steps and is followed by validation."""
    steps: int = 20
    early_stopping_patience: int = field(default=2, name="patience")
    batch_size: int = field(default=8, name="batch")
    prototype_usages: int = 2
    context_tokens: int = field(default=10, name="reach")
    """Tokens of context on each side of the word."""
    learning_rate: float | None = field(default=None, name="rate")
    """None: `FULL_LEARNING_RATE` or `LORA_LEARNING_RATE`."""

    @property
    def tokens_per_step(self) -> int:
        return self.batch_size * 5 * self.prototype_usages * (2 * self.context_tokens + 4)


@dataclass(frozen=True)
class _CollatedBatch:
    spans: list[EncodedSpan]
    prototype_ids: list[int]
    word_ids: list[int]
    """Each usage's word id."""


class ChainingDataset:
    """The usages in `dataset`, split by word: the fraction `config.alpha` for training, and the
    rest for validation and early stopping.
    """

    def __init__(self, dataset: Dataset, config: ChainingConfig) -> None:
        if config.objective is Objective.MLM:
            raise UsageError("mlm is not a chaining objective", "The model is already pretrained.")
        self.dataset, self.config = dataset, config
        self.spans: list[TargetSpan] = []
        self.word_ids: list[int] = []
        usage_indices: dict[Side, list[int]] = {}
        for index, usage in enumerate(dataset.iter_usages()):
            self.spans.append(TargetSpan(usage.text, usage.start, usage.end))
            self.word_ids.append(usage.word_id)
            usage_indices.setdefault((usage.word_id, usage.meta_sense), []).append(index)

        roles = split_words(dataset.words, config.alpha, config.seed)
        self.train_words = [word for word in dataset.words if roles[word.word_id] is Role.TRAIN]
        self.validation_words = [
            word for word in dataset.words if roles[word.word_id] is not Role.TRAIN
        ]
        self.train_usage_count = sum(
            len(usage_indices[w.word_id, code]) for w in self.train_words for code in w.pair
        )
        # Contrastive chaining samples like analogical: pairs of words with the same alternation.
        sampling_objective = (
            config.objective if config.objective.is_chaining else Objective.ANALOGICAL
        )
        self.sampler, validation_sampler = (
            ChainingSampler(
                sampling_objective, words, usage_indices, config.batch_size, config.prototype_usages
            )
            for words in (self.train_words, self.validation_words)
        )
        if not (self.sampler and validation_sampler):
            raise ChainkitError(
                f"The dataset “{dataset.name}” is too small for chaining",
                f"At α = {config.alpha}, an alternation must have two words to train on, and "
                "one must have two that are held out. Build a dataset from more text.",
            )
        rng = random.Random(config.seed)
        self.validation_batches = [
            validation_sampler.sample_batch(rng)
            for _ in range(0, VALIDATION_EXAMPLE_COUNT, config.batch_size)
        ]

    def __str__(self) -> str:
        return (
            f"{self.config.objective} chaining on "
            f"{format_count(self.train_usage_count, 'usage')} of "
            f"{format_count(len(self.train_words), 'word')} in {self.dataset.name}; "
            f"{len(self.validation_words):,} words held out for early stopping"
        )


class PretrainedChainingTask(TrainingTask[Backbone, ChainingBatch]):
    """Fine-tunes `pretrained` on the training words of `data` until the validation loss
    plateaus."""

    def __init__(self, data: ChainingDataset, pretrained: PretrainedLoader) -> None:
        self._data, self._pretrained, self._hyperparameters = data, pretrained, data.config
        self.config = TrainingConfig(
            name="chaining",
            monitor="loss",
            epochs=self._hyperparameters.epochs,
            early_stopping_patience=self._hyperparameters.early_stopping_patience,
            schedule=SCHEDULE,
            max_grad_norm=1.0,
            unit="usages",
        )

    def build_model(self) -> Backbone:
        return self._pretrained.load_backbone(
            self._hyperparameters.lora, self._hyperparameters.tokens_per_step
        )

    def create_optimizer(self, model: Backbone) -> torch.optim.Optimizer:
        learning_rate = self._hyperparameters.learning_rate or (
            LORA_LEARNING_RATE if self._hyperparameters.lora else FULL_LEARNING_RATE
        )
        return create_optimizer(get_trainable_parameters(model), learning_rate)

    def create_batches(self, rng: random.Random) -> list[ChainingBatch]:
        return [self._data.sampler.sample_batch(rng) for _ in range(self._hyperparameters.steps)]

    def collate_batch(self, batch: ChainingBatch) -> _CollatedBatch:
        spans = [self._data.spans[index] for index in batch.usage_indices]
        if self._hyperparameters.objective is Objective.CONTRASTIVE:
            mask_token = self._pretrained.tokenizer.mask_token or FALLBACK_MASK_TOKEN
            spans = [
                span.replace_target(mask_token) if prototype % 2 else span
                for span, prototype in zip(spans, batch.prototype_indices, strict=True)
            ]
        shard = spans[distributed.get_shard_slice(len(spans))]
        encoded = encode_spans(self._pretrained, shard, self._hyperparameters.context_tokens)
        return _CollatedBatch(
            encoded, batch.prototype_indices, [self._data.word_ids[i] for i in batch.usage_indices]
        )

    def compute_loss(self, model: Backbone, batch: _CollatedBatch) -> Tensor:
        return self._compute_loss_and_vectors(model, batch)[0]

    def evaluate_model(self, model: Backbone) -> dict[str, float]:
        batches = map(self.collate_batch, self._data.validation_batches)
        results = (self._compute_loss_and_vectors(model, batch) for batch in batches)
        losses, vectors = zip(*results, strict=True)
        loss = torch.stack(losses).mean()
        return {"loss": loss.item(), "spread": compute_spread(torch.cat(vectors)).item()}

    def _compute_loss_and_vectors(
        self, model: Backbone, batch: _CollatedBatch
    ) -> tuple[Tensor, Tensor]:
        vectors = distributed.gather_rows(embed_spans(model, batch.spans))
        prototype_ids = torch.tensor(batch.prototype_ids, device=vectors.device)
        if self._hyperparameters.objective is Objective.CONTRASTIVE:
            word_ids = torch.tensor(batch.word_ids, device=vectors.device)
            return compute_sibling_loss(vectors, prototype_ids, word_ids), vectors
        return compute_chaining_loss(
            self._hyperparameters.objective, vectors, prototype_ids
        ), vectors


def compute_sibling_loss(vectors: Tensor, prototype_ids: Tensor, word_ids: Tensor) -> Tensor:
    """Return the InfoNCE loss of contrastive chaining.

    Prototype 2i + 1 is a word in one meta-sense with the word masked, which is how a pretrained
    model's word is partitioned. Its positive is prototype 2i: the same word, unmasked, in its
    other meta-sense. The even prototypes of other words are its negatives.

    Args:
        vectors: The contextual embeddings, [usages, hidden_size].
        prototype_ids: The prototype that each usage is averaged into, [usages].
        word_ids: Each usage's word, [usages].
    """
    membership = functional.one_hot(prototype_ids).T.float()  # [prototypes, usages]
    means = membership @ vectors.float() / membership.sum(1, keepdim=True)
    unmasked, masked = (functional.normalize(m - m.mean(0)) for m in (means[::2], means[1::2]))
    pair_word_ids = word_ids[membership.argmax(1)][::2]
    targets = torch.arange(len(pair_word_ids), device=pair_word_ids.device)
    is_duplicate = (pair_word_ids[:, None] == pair_word_ids) & (targets[:, None] != targets)
    logits = (masked @ unmasked.T / TEMPERATURE).masked_fill(is_duplicate, -torch.inf)
    return functional.cross_entropy(logits, targets)
