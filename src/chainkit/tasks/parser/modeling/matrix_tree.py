"""A conditional random field over labeled forests. A forest's score is the sum of its edge scores.

By the matrix-tree theorem, the Laplacian's determinant is the partition function, and its inverse
gives the edge marginals. Scores are [word, sense, parent, label], as in `Parse.edges`.
"""

import torch
from torch import Tensor

# Keeps the matrix invertible when a cycle outscores every forest by far.
_MIN_EDGE_WEIGHT = 1e-11


def mask_invalid_edges(scores: Tensor) -> Tensor:
    """Return `scores` with -inf for prototype labels off the diagonal and other labels on it."""
    is_diagonal = torch.eye(scores.shape[1], dtype=torch.bool, device=scores.device)
    return scores.masked_fill(
        torch.stack([~is_diagonal, is_diagonal, is_diagonal], dim=-1), -torch.inf
    )


def compute_log_likelihood(scores: Tensor, forests: Tensor) -> Tensor:
    """Return the log-probability [word] under `scores` of `forests` [word, sense, (parent,
    label)]."""
    _, laplacian, log_scale = _build_laplacian(scores)
    log_partition = torch.linalg.slogdet(laplacian).logabsdet + log_scale
    likelihood: Tensor = gather_edge_scores(scores, forests).sum(dim=1) - log_partition.float()
    return likelihood


def compute_marginals(scores: Tensor) -> Tensor:
    """Return each edge's marginal probability under `scores`: [word, sense, parent, label]."""
    weights, laplacian, _ = _build_laplacian(scores)
    inverse = torch.linalg.inv(laplacian)
    diagonal = inverse.diagonal(dim1=1, dim2=2)
    parents = weights * (diagonal[:, :, None] - inverse.mT + torch.diag_embed(diagonal))
    parents = parents.clamp(min=0)
    parents = parents / parents.sum(dim=-1, keepdim=True)
    edges: Tensor = parents.float()[..., None] * mask_invalid_edges(scores).float().softmax(dim=-1)
    return edges


def gather_edge_scores(scores: Tensor, forests: Tensor) -> Tensor:
    """Return the `scores` [word, sense] of the edges in `forests` [word, sense, (parent,
    label)]."""
    flat_indices = forests[..., 0] * scores.shape[-1] + forests[..., 1]
    return scores.flatten(2).gather(2, flat_indices[..., None]).squeeze(2)


def _build_laplacian(scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the unlabeled edge weights and their Laplacian, both [word, sense, parent], and the
    log of the factor [word] that was divided out for numerical stability.
    """
    arc_scores = mask_invalid_edges(scores).double().logsumexp(dim=-1)
    row_max = arc_scores.detach().amax(dim=-1, keepdim=True)
    weights = (arc_scores - row_max).exp() + _MIN_EDGE_WEIGHT
    degrees = weights.sum(dim=-1) + weights.diagonal(dim1=1, dim2=2)
    return weights, torch.diag_embed(degrees) - weights, row_max.sum(dim=(1, 2))
