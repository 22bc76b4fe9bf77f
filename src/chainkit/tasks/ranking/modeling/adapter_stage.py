"""Contrastive training of the LoRA adapter on lexical substitution.

The loss moves a WordNet synonym of the tagged sense toward the target, both when the synonym is
encoded without context and when it is substituted into the sentence.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from chainkit.lexicon.wordnet_morphology import open_morphology
from chainkit.tasks.ranking.data import SubstitutionExample
from chainkit.tasks.ranking.modeling.model import CandidateEncoder, compute_normalized_distances
from chainkit.tasks.ranking.trials import AdapterTrial, TrialSampler
from chainkit.training.optimization import (
    LearningRateSchedule,
    create_optimizer,
    get_trainable_parameters,
)
from chainkit.training.pretrained import Backbone
from chainkit.training.span_encoding import EncodedSpan, TargetSpan, embed_spans
from chainkit.training.trainer import TrainingConfig, TrainingTask

BATCH_SIZE = 64
LEARNING_RATE = 5e-4
SCHEDULE = LearningRateSchedule(initial_factor=0.1, warmup_fraction=Fraction(1, 20), decay_start=0)
TEMPERATURE = 0.1
ADAPTER_SCALE = 0.5
"""The factor applied to the LoRA update after training. On validation words 0.5 outperforms 1."""


@dataclass(frozen=True)
class _TrialBatch:
    trials: list[AdapterTrial]


def encode_substitutions(
    candidate_encoder: CandidateEncoder, example: SubstitutionExample, words: Sequence[str]
) -> list[EncodedSpan]:
    """Encode `example`, followed by one copy for each of `words`, inflected and substituted."""
    inflect = open_morphology().inflect_lemma
    forms = [inflect(word, example.pos, example.form) for word in words]
    return candidate_encoder(TargetSpan(example.text, example.start, example.end), forms)


def compute_substitution_loss(
    candidate_encoder: CandidateEncoder, model: Backbone, trials: Sequence[AdapterTrial]
) -> Tensor:
    """Return the scalar loss of `model` on `trials`, as the sum of two cross-entropy terms.

    The first scores each target against context-free embeddings of all the batch's choices
    (in-batch negatives). The second scores it against the positive and the hardest negative, both
    substituted into the sentence.
    """
    words = sorted({word for trial in trials for word in trial.choices})
    target_embeddings = embed_spans(
        model, [encode_substitutions(candidate_encoder, example, [])[0] for example, _ in trials]
    )
    word_embeddings = embed_spans(model, [*map(candidate_encoder.encode_word, words)])
    positive_mask = torch.tensor([[word == trial.choices[0] for word in words] for trial in trials])
    synonym_mask = torch.tensor(
        [
            [word == example.lemma or word in example.synonyms for word in words]
            for example, _ in trials
        ]
    )
    positive_mask = positive_mask.to(word_embeddings.device)  # [trials, words]
    synonym_mask = synonym_mask.to(word_embeddings.device)  # [trials, words]

    word_logits = (
        2 * (normalize(target_embeddings) @ normalize(word_embeddings).T).float() / TEMPERATURE
    )
    word_loss = cross_entropy(
        word_logits.masked_fill(synonym_mask & ~positive_mask, -1e4), positive_mask.int().argmax(1)
    )

    # Each substitution costs a forward pass, so only the hardest negative is substituted.
    hard_negative_indices = word_logits.masked_fill(synonym_mask, -torch.inf).argmax(1).tolist()
    encoded_spans = [
        span
        for (example, choices), negative_index in zip(trials, hard_negative_indices, strict=True)
        for span in encode_substitutions(
            candidate_encoder, example, [choices[0], words[negative_index]]
        )[1:]
    ]
    # [trials, 2, hidden_size]: the positive, then the negative.
    context_embeddings = embed_spans(model, encoded_spans).view(len(trials), 2, -1)
    context_logits = (
        -compute_normalized_distances(
            torch.cat([target_embeddings[:, None], context_embeddings], 1)
        )
        / TEMPERATURE
    )
    return word_loss - context_logits.log_softmax(1)[:, 0].mean()


@torch.no_grad()
def scale_adapter(model: Backbone) -> Backbone:
    """Multiply the LoRA update of `model` by `ADAPTER_SCALE` in place, and return `model`."""
    for name, weight in model.named_parameters():
        if ".lora_B." in name:
            weight.mul_(ADAPTER_SCALE)
    return model


class AdapterTask(TrainingTask[Backbone, list[AdapterTrial]]):
    """One epoch of LoRA training, with one trial for each example of `sampler`.

    `compute_metrics` returns a model's validation metrics, which must include `mrr`.
    """

    def __init__(
        self,
        candidate_encoder: CandidateEncoder,
        sampler: TrialSampler,
        compute_metrics: Callable[[Backbone], dict[str, float]],
    ) -> None:
        self._candidate_encoder = candidate_encoder
        self._sampler = sampler
        self._compute_metrics = compute_metrics
        self.config = TrainingConfig(
            name="chaining",
            monitor="mrr",
            epochs=1,
            schedule=SCHEDULE,
            max_grad_norm=1.0,
            unit="usages",
        )

    def build_model(self) -> Backbone:
        return self._candidate_encoder.pretrained.load_backbone(lora=True)

    def create_optimizer(self, model: Backbone) -> torch.optim.Optimizer:
        return create_optimizer(get_trainable_parameters(model), LEARNING_RATE)

    def create_batches(self, rng: random.Random) -> list[list[AdapterTrial]]:
        usage_count = len(self._sampler.examples)
        order = rng.sample(range(usage_count), usage_count)
        trials = [self._sampler.sample_trial(index, rng) for index in order]
        return [trials[start : start + BATCH_SIZE] for start in range(0, len(trials), BATCH_SIZE)]

    def collate_batch(self, trials: list[AdapterTrial]) -> _TrialBatch:
        return _TrialBatch(trials)

    def compute_loss(self, model: Backbone, batch: _TrialBatch) -> Tensor:
        return compute_substitution_loss(self._candidate_encoder, model, batch.trials)

    def evaluate_model(self, model: Backbone) -> dict[str, float]:
        return self._compute_metrics(model)
