"""The default parser network: a graph-based parser with one round of iterative refinement.

It scores every labeled edge, computes the edge marginals, passes messages along the likely edges,
and scores again. The second pass makes each edge's score depend on its neighbors.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from chainkit.tasks.parser.decoding import compute_expected_gain
from chainkit.tasks.parser.lexical_features import LEXFILE_COUNT
from chainkit.tasks.parser.modeling.features import TensorBatch, WordFeatures
from chainkit.tasks.parser.modeling.matrix_tree import compute_log_likelihood, compute_marginals

SENSE_HIDDEN_SIZE = 128
PAIR_HIDDEN_SIZE = 64
# ChainNet is small and its annotators often disagree, so regularization is strong.
GLOSS_SCALE = 0.25
GLOSS_DROPOUT = 0.5
TAG_DROPOUT = 0.5
FEATURE_DROPOUT = 0.1
DROPOUT = 0.4
AUXILIARY_LOSS_WEIGHT = 0.3
TEMPERATURE = 1.2
"""Temperature scaling, chosen on dev: the raw scores are slightly overconfident on unseen words."""


class InputSizes(NamedTuple):
    """The input dimensions of a parser network."""

    embedding_size: int
    sense_feature_count: int
    pair_feature_count: int
    tag_count: int

    @classmethod
    def from_features(cls, word: WordFeatures, tag_count: int) -> Self:
        """Return the feature dimensions of `word`, for a vocabulary of `tag_count` tags."""
        return cls(
            word.gloss_embeddings.shape[-1],
            word.sense_features.shape[-1],
            word.pair_features.shape[-1],
            tag_count,
        )


class StandardScaler(nn.Module):
    """Standardizes the last dimension, of size `feature_count`. `epsilon` is added to the std."""

    mean: Tensor
    std: Tensor

    STORED_NAMES = {"std": "spread"}

    def __init__(self, feature_count: int, epsilon: float) -> None:
        super().__init__()
        self.epsilon = epsilon
        self.register_buffer("mean", torch.zeros(feature_count))
        self.register_buffer("std", torch.ones(feature_count))

    def fit_statistics(self, inputs: Tensor) -> None:
        """Set the mean and standard deviation from `inputs` [rows, feature_count]."""
        self.mean, self.std = inputs.mean(dim=0), inputs.std(dim=0, correction=0) + self.epsilon

    def forward(self, inputs: Tensor) -> Tensor:
        """Standardize `inputs` [..., feature_count]."""
        return (inputs - self.mean) / self.std


class ParserNetwork(nn.Module):
    """Base class of the parser networks. `forward(batch)` returns the loss summed over senses."""

    STORED_NAMES = {"gloss_scaler": "scale_glosses", "sense_scaler": "scale_senses"}

    def __init__(self, input_sizes: InputSizes) -> None:
        super().__init__()
        self.input_sizes = input_sizes
        self.gloss_scaler = StandardScaler(input_sizes.embedding_size, epsilon=1e-3)
        self.sense_scaler = StandardScaler(input_sizes.sense_feature_count, epsilon=0.1)

    def fit_scalers(self, words: Sequence[WordFeatures]) -> None:
        """Fit the input scalers to the training `words`."""
        glosses = np.concatenate([word.gloss_embeddings for word in words], dtype=np.float32)
        self.gloss_scaler.fit_statistics(torch.from_numpy(glosses))
        self.sense_scaler.fit_statistics(
            torch.from_numpy(np.concatenate([w.sense_features for w in words]))
        )

    def predict_edges(self, batch: TensorBatch) -> tuple[Tensor, Tensor]:
        """Return edge probabilities and decoding scores for `batch`.

        Both are [word, sense, parent, label].
        """
        raise NotImplementedError

    def apply_dropout(self, values: Tensor, probability: float) -> Tensor:
        """Zero each of `values` with `probability`. On a CPU, `nn.Dropout` takes several times as
        long to sample its mask.
        """
        if not self.training:
            return values
        return values * ((torch.rand_like(values) > probability) / (1 - probability))


class ChainNetwork(ParserNetwork):
    """A two-pass edge scorer, trained with the matrix-tree likelihood of both passes."""

    STORED_NAMES = ParserNetwork.STORED_NAMES | {
        "gloss_projection": "from_glosses",
        "sense_projection": "from_senses",
        "tag_embeddings": "from_tags",
        "pair_projection": "from_pairs",
        "lexfile_embeddings": "from_lexfiles",
        "role_projection": "roles",
        "sense_refiner": "revise_senses",
        "refined_role_projection": "revised_roles",
        "pair_refiner": "revise_pairs",
        "label_heads": "label_scores",
        "edge_heads": "edge_scores",
    }

    def __init__(self, input_sizes: InputSizes) -> None:
        super().__init__(input_sizes)
        sense_size, pair_size = SENSE_HIDDEN_SIZE, PAIR_HIDDEN_SIZE
        self.gloss_projection = nn.Linear(input_sizes.embedding_size, sense_size)
        self.sense_projection = nn.Linear(input_sizes.sense_feature_count, sense_size)
        self.tag_embeddings = nn.EmbeddingBag(max(1, input_sizes.tag_count), sense_size, mode="sum")
        self.pair_projection = nn.Linear(input_sizes.pair_feature_count, pair_size)
        self.lexfile_embeddings = nn.Embedding(LEXFILE_COUNT**2, pair_size)
        for embedding in (self.tag_embeddings, self.lexfile_embeddings):
            nn.init.normal_(embedding.weight, std=0.02)
        self.norms = nn.ModuleList(nn.LayerNorm(sense_size) for _ in range(2))
        self.role_projection = nn.Linear(sense_size, 4 * pair_size)
        self.sense_refiner = nn.Sequential(
            nn.Linear(sense_size + 2 * pair_size + 4, sense_size),
            nn.GELU(),
            nn.Linear(sense_size, sense_size),
        )
        self.refined_role_projection = nn.Linear(sense_size, 2 * pair_size)
        self.pair_refiner = nn.Linear(2 * pair_size + 5, pair_size)
        self.label_heads = nn.ModuleList(nn.Linear(sense_size, 3) for _ in range(2))
        self.edge_heads = nn.ModuleList(nn.Linear(pair_size, 2) for _ in range(2))

    def forward(self, batch: TensorBatch) -> Tensor:
        """Return the weighted negative log-likelihood of `batch["forests"]` under both passes."""
        initial_loss, final_loss = (
            -compute_log_likelihood(s, batch["forests"]).sum() for s in self.compute_scores(batch)
        )
        return (final_loss + AUXILIARY_LOSS_WEIGHT * initial_loss) / (1 + AUXILIARY_LOSS_WEIGHT)

    def predict_edges(self, batch: TensorBatch) -> tuple[Tensor, Tensor]:
        """Return the edge marginals for `batch`, and their expected gains as decoding scores."""
        edges = compute_marginals(self.compute_scores(batch)[-1] / TEMPERATURE).cpu()
        return edges, torch.from_numpy(compute_expected_gain(edges.numpy()))

    def compute_scores(self, batch: TensorBatch) -> tuple[Tensor, Tensor]:
        """Return the initial and refined scores for `batch`, both [word, sense, parent, label]."""
        batch_size, sense_count = batch["lexfiles"].shape
        tag_weights = self.apply_dropout(
            torch.ones_like(batch["tags"], dtype=torch.float32), TAG_DROPOUT
        )
        glosses = self.apply_dropout(self.gloss_scaler(batch["glosses"]), GLOSS_DROPOUT)
        senses = (  # [word, sense, SENSE_HIDDEN_SIZE]
            GLOSS_SCALE * self.gloss_projection(glosses)
            + self.sense_projection(
                self.apply_dropout(self.sense_scaler(batch["senses"]), FEATURE_DROPOUT)
            )
            + self.tag_embeddings(batch["tags"], batch["tag_starts"], tag_weights).view(
                batch_size, sense_count, -1
            )
        )
        sense_states = self.apply_dropout(gelu(self.norms[0](senses)), DROPOUT)
        roles = self.role_projection(sense_states)  # [word, sense, 4 * PAIR_HIDDEN_SIZE]
        child, parent, child_factor, parent_factor = roles.chunk(4, dim=-1)
        lexfiles = batch["lexfiles"]
        pairs = (  # [word, sense, parent, PAIR_HIDDEN_SIZE]
            child[:, :, None]
            + parent[:, None]
            + child_factor[:, :, None] * parent_factor[:, None]
            + self.pair_projection(batch["pairs"])
            + self.lexfile_embeddings(lexfiles[:, :, None] * LEXFILE_COUNT + lexfiles[:, None])
        )
        pair_states = gelu(pairs)
        initial_scores = self._score_edges(0, sense_states, pair_states)

        # Message passing between all senses, with extra weight on likely parents and children.
        edge_probs = compute_marginals(initial_scores.detach())[..., 1:]  # without the roots
        arc_probs = edge_probs.sum(dim=-1)  # [word, sense, parent]
        off_diagonal = 1 - torch.eye(sense_count, device=lexfiles.device)
        uniform_weights = off_diagonal / max(1, sense_count - 1)
        messages = pair_states * (uniform_weights + arc_probs)[..., None]
        refiner_inputs = [
            sense_states,
            messages.sum(dim=2),
            messages.sum(dim=1) / 2,
            edge_probs.sum(dim=2),
            edge_probs.sum(dim=1),
        ]
        senses = senses + self.sense_refiner(torch.cat(refiner_inputs, dim=-1))
        sense_states = self.apply_dropout(gelu(self.norms[1](senses)), DROPOUT)
        child, parent = self.refined_role_projection(sense_states).chunk(2, dim=-1)
        adjacent = arc_probs + arc_probs.mT
        two_hop = (adjacent @ adjacent)[..., None]
        refiner_inputs = [
            pair_states,
            pair_states.transpose(1, 2),
            edge_probs,
            edge_probs.transpose(1, 2),
            two_hop,
        ]
        pairs = (
            pairs
            + child[:, :, None]
            + parent[:, None]
            + self.pair_refiner(torch.cat(refiner_inputs, -1))
        )
        return initial_scores, self._score_edges(1, sense_states, gelu(pairs))

    def _score_edges(self, layer: int, sense_states: Tensor, pair_states: Tensor) -> Tensor:
        edges = nn.functional.pad(self.edge_heads[layer](pair_states), (1, 0))
        scores: Tensor = self.label_heads[layer](sense_states)[:, :, None] + edges
        return scores.float()
