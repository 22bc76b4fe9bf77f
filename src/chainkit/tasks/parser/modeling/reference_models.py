"""The two trained models of the ChainNet paper (§5.1), on sentence embeddings of the glosses."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, leaky_relu

from chainkit.tasks.parser.modeling.features import TensorBatch
from chainkit.tasks.parser.modeling.matrix_tree import gather_edge_scores, mask_invalid_edges
from chainkit.tasks.parser.modeling.model import InputSizes, ParserNetwork

# As in the paper's Appendix C.
LABEL_HIDDEN_SIZE = 100
DROPOUT = 0.33

_ROOT_SCORE_OFFSET = 10.0
"""Exceeds any distance between two embeddings, so the predicted labels determine the roots."""


class MpdNetwork(ParserNetwork):
    """A linear layer labels each sense, and a minimum spanning tree connects them."""

    def __init__(self, input_sizes: InputSizes) -> None:
        super().__init__(input_sizes)
        self.labels = nn.Linear(input_sizes.embedding_size, 3)

    def forward(self, batch: TensorBatch) -> Tensor:
        """Return the cross-entropy of the sense labels in `batch`, summed over senses."""
        logits, labels = self.labels(batch["glosses"]), batch["forests"][..., 1]
        return cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="sum")

    def predict_edges(self, batch: TensorBatch) -> tuple[Tensor, Tensor]:
        """Return edge probabilities, and scores whose best forest keeps the predicted labels."""
        labels = self.labels(batch["glosses"]).softmax(dim=-1)  # [word, sense, label]
        prototype_probs = labels[..., 0]
        is_prototype = (labels.argmax(dim=-1) == 0) | (
            prototype_probs == prototype_probs.amax(dim=1, keepdim=True)
        )
        similarity = -torch.cdist(batch["glosses"], batch["glosses"])[..., None]
        root_scores = prototype_probs + torch.where(
            is_prototype, _ROOT_SCORE_OFFSET, -_ROOT_SCORE_OFFSET
        )
        arc_scores = (
            similarity + labels[:, :, None, 1:] - labels[:, :, None, 1:].amax(-1, keepdim=True)
        )
        scores = torch.cat(
            [root_scores[:, :, None, None].expand_as(similarity), arc_scores], dim=-1
        )
        # MPD has no parent distribution, so split each label's probability by embedding similarity.
        parents = mask_invalid_edges(similarity.expand_as(scores)).softmax(dim=2)
        return parents * labels[:, :, None], scores


class _BiaffineScorer(nn.Module):
    STORED_NAMES = {
        "bilinear_weight": "product",
        "head_linear": "of_head",
        "dependent_linear": "of_dependent",
    }

    def __init__(self, input_size: int, hidden_size: int, output_size: int) -> None:
        super().__init__()
        self.head, self.dependent = (
            nn.Linear(input_size, hidden_size),
            nn.Linear(input_size, hidden_size),
        )
        self.bilinear_weight = nn.Parameter(torch.zeros(output_size, hidden_size, hidden_size))
        self.head_linear, self.dependent_linear = (
            nn.Linear(hidden_size, output_size),
            nn.Linear(hidden_size, output_size),
        )

    def forward(self, senses: Tensor, network: ParserNetwork) -> Tensor:
        """Score `senses` [word, sense, input_size] pairwise: [word, sense, sense + 1, output_size].

        The last head is the root, the mean of the senses. `network` provides the dropout.
        """
        heads = torch.cat([senses, senses.mean(dim=1, keepdim=True)], dim=1)
        head = network.apply_dropout(leaky_relu(self.head(heads), 0.1), DROPOUT)
        dependent = network.apply_dropout(leaky_relu(self.dependent(senses), 0.1), DROPOUT)
        product = torch.einsum("wdi,oij,whj->wdho", dependent, self.bilinear_weight, head)
        scores: Tensor = product + self.head_linear(head)[:, None]
        scores += self.dependent_linear(dependent)[:, :, None]
        return scores.float()


class BiaffineNetwork(ParserNetwork):
    """One biaffine scorer selects each sense's head, and another labels the edge."""

    def __init__(self, input_sizes: InputSizes, arc_hidden_size: int) -> None:
        super().__init__(input_sizes)
        self.arcs = _BiaffineScorer(input_sizes.embedding_size, arc_hidden_size, 1)
        self.labels = _BiaffineScorer(input_sizes.embedding_size, LABEL_HIDDEN_SIZE, 2)

    def forward(self, batch: TensorBatch) -> Tensor:
        """Return the negative log-likelihood of the gold arcs and labels in `batch`."""
        arcs, labels = self._compute_log_probabilities(batch)
        return -gather_edge_scores(arcs + labels, batch["forests"]).sum()

    def predict_edges(self, batch: TensorBatch) -> tuple[Tensor, Tensor]:
        """Return edge probabilities, and scores that select the heads first and then the labels."""
        arcs, labels = self._compute_log_probabilities(batch)
        labels = mask_invalid_edges(labels)
        return (arcs + labels).exp(), arcs + labels - labels.amax(dim=-1, keepdim=True)

    def _compute_log_probabilities(self, batch: TensorBatch) -> tuple[Tensor, Tensor]:
        """Return those of arcs, [word, sense, parent, 1], and labels, [word, sense, parent, 3]."""
        senses = self.apply_dropout(batch["glosses"], DROPOUT)
        arcs = self.arcs(senses, self)[..., 0]
        arcs = arcs[..., :-1].diagonal_scatter(arcs[..., -1], dim1=1, dim2=2)
        labels = self.labels(senses, self)[:, :, :-1].log_softmax(dim=-1)
        return arcs.log_softmax(dim=-1)[..., None], nn.functional.pad(labels, (1, 0))
