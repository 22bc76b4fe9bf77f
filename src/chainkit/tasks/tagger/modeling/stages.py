"""The tagger's two training stages: noun detection and sense classification."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import torch
from accelerate.utils import send_to_device
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from chainkit.tasks.tagger.config import (
    BATCH_SIZE,
    CLASSIFIER_EPOCH_FRACTION,
    CLASSIFIER_EPOCHS,
    CLASSIFIER_LEARNING_RATE,
    DETECTOR_EPOCHS,
    DETECTOR_LEARNING_RATE,
    FEATURE_LEARNING_RATE,
)
from chainkit.tasks.tagger.data import TaggerExample, split_examples
from chainkit.tasks.tagger.modeling.model import SenseClassifier
from chainkit.tasks.tagger.modeling.predict import smooth_logits, split_into_batches
from chainkit.tasks.tagger.modeling.sense_features import GlossEmbeddings, SenseFeatures
from chainkit.tasks.tagger.modeling.sense_tensors import SenseCandidates, TensorSenseIndex
from chainkit.tasks.tagger.modeling.weights import MentionDetector
from chainkit.training.optimization import (
    LearningRateSchedule,
    create_optimizer,
)
from chainkit.training.trainer import TrainingConfig, TrainingTask

SCHEDULE = LearningRateSchedule(initial_factor=0.1, warmup_fraction=Fraction(1, 25), decay_start=0)

TaggerExamples = Sequence[TaggerExample]
ViewFunction = Callable[[TaggerExamples], Tensor]


class MentionDetectionTask(TrainingTask[MentionDetector, TaggerExamples]):
    """Binary classification of mentions: noun or not."""

    def __init__(
        self,
        examples: TaggerExamples,
        senses: TensorSenseIndex,
        glosses: GlossEmbeddings,
        get_views: ViewFunction,
    ) -> None:
        self._senses, self._glosses, self._get_views = senses, glosses, get_views
        self._training, self._validation = split_examples(examples)
        self.config = TrainingConfig(
            name="nouns",
            monitor="noun F1",
            epochs=DETECTOR_EPOCHS,
            schedule=SCHEDULE,
            bf16=False,
            unit="mentions",
        )

    def build_model(self) -> MentionDetector:
        return MentionDetector(self._glosses.vectors.shape[2])

    def create_optimizer(self, model: MentionDetector) -> torch.optim.Optimizer:
        return create_optimizer(model.parameters(), DETECTOR_LEARNING_RATE, fused=None)

    def create_batches(self, rng: random.Random) -> Sequence[TaggerExamples]:
        return split_into_batches(rng.sample(self._training, len(self._training)), BATCH_SIZE)

    def collate_batch(self, batch: TaggerExamples) -> tuple[Tensor, Tensor, Tensor]:
        shapes = self._senses.compute_shape_features(
            [example.mention for example in batch], self._glosses.is_capitalized
        )
        return (
            self._get_views(batch),
            shapes,
            torch.tensor([float(example.is_noun) for example in batch]),
        )

    def compute_loss(self, model: MentionDetector, batch: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        return binary_cross_entropy_with_logits(model(*batch[:2]), batch[2])

    def evaluate_model(self, model: MentionDetector) -> dict[str, float]:
        batches = map(self.collate_batch, split_into_batches(self._validation))
        inputs = (send_to_device(batch[:2], _get_model_device(model)) for batch in batches)
        predicted = torch.cat([model(*batch).cpu() > 0 for batch in inputs])
        labels = torch.tensor([example.is_noun for example in self._validation])
        true_positives = int((predicted & labels).sum())
        return {
            "noun precision": true_positives / max(1, int(predicted.sum())),
            "noun recall": true_positives / int(labels.sum()),
            "noun F1": 2 * true_positives / int(predicted.sum() + labels.sum()),
        }


class _ClassifierInputs(NamedTuple):
    views: Tensor
    candidates: SenseCandidates
    rows: Tensor
    features: Tensor


class SenseClassificationTask(TrainingTask[SenseClassifier, TaggerExamples]):
    """Sense classification of the mentions that have more than one candidate sense."""

    def __init__(
        self,
        examples: TaggerExamples,
        senses: TensorSenseIndex,
        features: SenseFeatures,
        get_views: ViewFunction,
    ) -> None:
        self._senses, self._features, self._get_views = senses, features, get_views
        self._glosses = features.glosses
        ambiguous = [
            example for example in examples if len(senses.get_candidate_ids(example.mention)) > 1
        ]
        self._training, self._validation = split_examples(ambiguous)
        keys = [(example.mention.lemmas, example.document_index) for example in self._training]
        counts = Counter(keys)
        self._sampling_weights = [counts[key] ** -0.5 for key in keys]
        self.config = TrainingConfig(
            name="senses",
            monitor="accuracy",
            epochs=CLASSIFIER_EPOCHS,
            schedule=SCHEDULE,
            bf16=False,
            unit="nouns",
        )

    def build_model(self) -> SenseClassifier:
        senses = [example.gold_senses[0] for example in self._training]
        return SenseClassifier(self._glosses, self._glosses.rows[senses].tolist())

    def create_optimizer(self, model: SenseClassifier) -> torch.optim.Optimizer:
        groups: list[dict[str, Any]] = [
            {"params": [p for part in model.children() for p in part.parameters()]},
            {
                "params": model.parameters(recurse=False),
                "lr": FEATURE_LEARNING_RATE,
                "weight_decay": 0,
            },
        ]
        return create_optimizer(groups, CLASSIFIER_LEARNING_RATE, weight_decay=0.1, fused=None)

    def create_batches(self, rng: random.Random) -> Sequence[TaggerExamples]:
        sample_size = round(len(self._training) * CLASSIFIER_EPOCH_FRACTION)
        return split_into_batches(
            rng.choices(self._training, self._sampling_weights, k=sample_size), BATCH_SIZE
        )

    def collate_batch(self, batch: TaggerExamples) -> tuple[_ClassifierInputs, Tensor]:
        (candidates, documents, is_correct), views = (
            self._list_candidates(batch),
            self._get_views(batch),
        )
        rows = self._glosses.rows[candidates.sense_ids]
        return _ClassifierInputs(
            views, candidates, rows, self._features.compute_features(candidates, documents, views)
        ), is_correct

    def compute_loss(
        self, model: SenseClassifier, batch: tuple[_ClassifierInputs, Tensor]
    ) -> Tensor:
        inputs, is_correct = batch
        logits, scatter = model(*inputs), inputs.candidates.scatter_to_matrix
        gold_logits = scatter(logits.masked_fill(~is_correct, -torch.inf))
        return (scatter(logits).logsumexp(dim=1) - gold_logits.logsumexp(dim=1)).mean()

    def evaluate_model(self, model: SenseClassifier) -> dict[str, float]:
        batches = map(self.collate_batch, split_into_batches(self._validation))
        inputs = (send_to_device(batch, _get_model_device(model)) for batch, _ in batches)
        logits = torch.cat([model(*batch).cpu() for batch in inputs])
        candidates, documents, is_correct = self._list_candidates(self._validation)

        def compute_accuracy(scores: Tensor) -> float:
            best = candidates.scatter_to_matrix(scores).argmax(dim=1, keepdim=True)
            return float(candidates.scatter_to_matrix(is_correct.float(), 0).gather(1, best).mean())

        # Break ties randomly, since WordNet's sense order was derived from these documents.
        frequencies = self._features.compute_priors(
            candidates.sense_ids, documents[candidates.mention_indices]
        )[:, 0]
        noise = torch.rand(len(frequencies), generator=torch.Generator().manual_seed(0))
        return {
            "accuracy": compute_accuracy(smooth_logits(logits, candidates, documents)),
            "commonest sense": compute_accuracy(frequencies + 1e-3 * noise),
        }

    def _list_candidates(self, batch: TaggerExamples) -> tuple[SenseCandidates, Tensor, Tensor]:
        """Return the candidate senses, each mention's document, and each candidate's label."""
        candidates = self._senses.build_candidates(
            [example.mention for example in batch], self._glosses.is_capitalized
        )
        pairs = zip(candidates.mention_indices.tolist(), candidates.sense_ids.tolist(), strict=True)
        is_correct = torch.tensor([sense in batch[mention].gold_senses for mention, sense in pairs])
        return candidates, torch.tensor([example.document_index for example in batch]), is_correct


def _get_model_device(model: nn.Module) -> torch.device:
    return next(model.parameters()).device
