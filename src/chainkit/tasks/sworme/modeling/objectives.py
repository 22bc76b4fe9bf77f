"""The chaining objectives (SWORME paper, §3.4), for any model that embeds usages.

    sampler = ChainingSampler(objective, words, usages, batch_size=8, prototype_usages=4)
    batch = sampler.sample_batch(random.Random(0))
    embeddings = embed_usages(batch.usage_indices)
    loss = compute_chaining_loss(objective, embeddings, torch.tensor(batch.prototype_indices))

Distances are divided by the batch's spread, so that the loss is scale-invariant. Otherwise,
shrinking all embeddings would lower Eq. 3, and enlarging them would lower Eq. 5.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from chainkit.tasks.sworme.config import Objective
from chainkit.tasks.sworme.datasets.dataset import DatasetWord
from chainkit.tasks.sworme.tokenization import Int32Array, Side

MARGIN = 1.0
"""The margin of Eq. 5. The expected squared distance between two random prototypes is 2."""
_PROTOTYPES_PER_EXAMPLE = {Objective.ANALOGICAL: 4, Objective.ASSOCIATIVE: 3, Objective.FULL: 5}


@dataclass(frozen=True)
class ChainingBatch:
    """The examples of one step, as a flat list of usages.

    Each example has the prototypes h(w, m) and h(w, m⁺); then, for analogical chaining, h(w₂, m)
    and h(w₂, m⁺); then, for associative chaining, h(w′, m⁻).
    """

    usage_indices: list[int]
    prototype_indices: list[int]
    """For each usage, the index of the prototype that it is averaged into."""

    def __len__(self) -> int:
        return len(self.usage_indices)


class ChainingSampler:
    """Samples chaining batches. It is falsy if `words` give no example, as at α = 0.

    Args:
        objective: A chaining objective.
        words: The training words.
        usages: The usage indices of each side of each word.
        batch_size: The number of examples per batch.
        prototype_usages: The maximum number of usages averaged into one prototype.
    """

    def __init__(
        self,
        objective: Objective,
        words: Sequence[DatasetWord],
        usages: Mapping[Side, Sequence[int] | Int32Array],
        batch_size: int,
        prototype_usages: int,
    ) -> None:
        self.objective, self.usages = objective, usages
        self.batch_size, self.prototype_usages = batch_size, prototype_usages
        word_ids_by_pair: dict[tuple[str, str], list[int]] = {}
        for word in words:
            word_ids_by_pair.setdefault(word.pair, []).append(word.word_id)
        min_words = 1 if objective is Objective.ASSOCIATIVE else 2
        self.alternations = [
            (pair, word_ids)
            for pair, word_ids in word_ids_by_pair.items()
            if len(word_ids) >= min_words
        ]
        sides = [(word.word_id, code) for word in words for code in word.pair]
        self.unrelated_sides: dict[str, list[Side]] = {}
        for code in {code for pair in word_ids_by_pair for code in pair}:
            related = {
                related_code for pair in word_ids_by_pair if code in pair for related_code in pair
            }
            # In a small dataset a meta-sense may alternate with every other.
            self.unrelated_sides[code] = [side for side in sides if side[1] not in related] or sides

    def __bool__(self) -> bool:
        return bool(self.alternations)

    def sample_batch(self, rng: random.Random) -> ChainingBatch:
        """Sample `batch_size` examples and the usages of their prototypes with `rng`."""
        sides = [side for _ in range(self.batch_size) for side in self._sample_example(rng)]
        batch = ChainingBatch([], [])
        for prototype_index, side in enumerate(sides):
            usage_indices = self.usages[side]
            for index in rng.sample(
                range(len(usage_indices)), min(len(usage_indices), self.prototype_usages)
            ):
                batch.usage_indices.append(int(usage_indices[index]))
                batch.prototype_indices.append(prototype_index)
        return batch

    def _sample_example(self, rng: random.Random) -> list[Side]:
        pair, word_ids = rng.choice(self.alternations)
        codes = rng.sample(pair, 2)
        sampled_ids = rng.sample(word_ids, 1 if self.objective is Objective.ASSOCIATIVE else 2)
        sides = [(word_id, code) for word_id in sampled_ids for code in codes]
        if self.objective is not Objective.ANALOGICAL:
            sides.append(rng.choice(self.unrelated_sides[codes[0]]))
        return sides


def compute_chaining_loss(
    objective: Objective, embeddings: Tensor, prototype_indices: Tensor
) -> Tensor:
    """Return the scalar loss of `objective`: Eq. 3, Eq. 5 as a hinge loss, or their sum.

    Args:
        objective: The chaining objective with which the batch was sampled.
        embeddings: [usages, hidden_size], one row per usage of a `ChainingBatch`.
        prototype_indices: [usages], the batch's `prototype_indices`.
    """
    usage_counts = torch.bincount(prototype_indices)[:, None]
    sums = embeddings.new_zeros(len(usage_counts), embeddings.shape[1], dtype=torch.float32)
    means = sums.index_add(0, prototype_indices, embeddings.float()) / usage_counts
    prototypes = (means / (compute_spread(means) + 1e-6)).view(
        -1, _PROTOTYPES_PER_EXAMPLE[objective], means.shape[1]
    )
    offset = prototypes[:, 0] - prototypes[:, 1]
    loss = prototypes.new_zeros(len(prototypes))
    if objective is not Objective.ASSOCIATIVE:
        loss = loss + _compute_squared_norm(offset - (prototypes[:, 2] - prototypes[:, 3]))
    if objective is not Objective.ANALOGICAL:
        loss = (
            loss
            + (
                _compute_squared_norm(offset)
                - _compute_squared_norm(prototypes[:, 0] - prototypes[:, -1])
                + MARGIN
            ).relu()
        )
    return loss.mean()


def compute_spread(embeddings: Tensor) -> Tensor:
    """Return the RMS distance of `embeddings` [count, hidden_size] from their mean, as a scalar.

    A value of 0 indicates representation collapse.
    """
    return (_compute_squared_norm(embeddings - embeddings.mean(0)).mean() + 1e-12).sqrt()


def _compute_squared_norm(vectors: Tensor) -> Tensor:
    return vectors.square().sum(-1)
