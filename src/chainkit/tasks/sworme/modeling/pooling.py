"""Compute a word's embedding by learned pooling over its contexts.

The pooled word has no parameters of its own, so the pooler generalizes to held-out tokens.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from chainkit.tasks.sworme.modeling.contexts import ContextIndex, ContextWindows
from chainkit.tasks.sworme.modeling.ppmi import compute_ppmi_vectors
from chainkit.tasks.sworme.tokenization import SPECIAL_TOKENS

FRAME_RADIUS, TOPIC_RADIUS = 2, 20
"""Tokens on each side of an occurrence in its frame (local context) and its topic window."""
FREQUENT_WORD_COUNT = 300
"""The number of words with a learned neighbor embedding. Rarer words would cause overfitting."""
NEIGHBOR_SIZE, FEATURE_SIZE = 64, 256
TOPIC_FRACTION, MAX_TOPIC_SIZE = 0.625, 128
TOPIC_WEIGHT = 0.8


class ContextPooler(nn.Module):
    """Embeds a set of contexts as a learned frame embedding and a count-based topic embedding.

    The two are concatenated to `hidden_size`. The PPMI vectors come from `context_index`.
    """

    neighbor_vectors: Tensor
    topic_vectors: Tensor
    frequent_word_ids: Tensor

    STORED_NAMES = {
        "topic_vectors": "topics",
        "neighbor_vectors": "neighbours",
        "neighbor_projection": "by_kind",
        "word_embeddings": "by_word",
        "size_projection": "by_size",
        "frame_projection": "frame",
        "logit_scale": "sharpness",
    }

    def __init__(self, context_index: ContextIndex, hidden_size: int) -> None:
        super().__init__()
        topic_size = min(MAX_TOPIC_SIZE, int(hidden_size * TOPIC_FRACTION))
        counts = torch.from_numpy(context_index.counts)
        idf_weights = (counts.sum() / (counts + 1) / 10).log().clamp(min=0.5)
        idf_weights[: len(SPECIAL_TOKENS)] = 0
        topic_vectors = compute_ppmi_vectors(
            context_index, _list_offsets(TOPIC_RADIUS), False, topic_size
        )
        neighbor_vectors = compute_ppmi_vectors(
            context_index, _list_offsets(FRAME_RADIUS), True, NEIGHBOR_SIZE
        )
        neighbor_vectors -= counts / counts.sum() @ neighbor_vectors
        most_frequent = counts.argsort(descending=True, stable=True)[:FREQUENT_WORD_COUNT]
        frequent_word_ids = torch.zeros_like(counts).scatter(
            0, most_frequent, torch.arange(len(most_frequent)) + 1
        )
        # Persistent, because the SVD's signs may differ on the machine that resumes the run.
        self.register_buffer("topic_vectors", topic_vectors * idf_weights[:, None])
        self.register_buffer("neighbor_vectors", neighbor_vectors * NEIGHBOR_SIZE**0.5)
        self.register_buffer("frequent_word_ids", frequent_word_ids, persistent=False)

        self.neighbor_projection = nn.Linear(2 * FRAME_RADIUS * NEIGHBOR_SIZE, FEATURE_SIZE)
        self.word_embeddings = nn.EmbeddingBag(
            2 * FRAME_RADIUS * (FREQUENT_WORD_COUNT + 1), FEATURE_SIZE, mode="sum"
        )
        nn.init.normal_(self.word_embeddings.weight, std=0.3)
        size_output = nn.Linear(16, hidden_size - topic_size)
        size_output.weight.data *= 0.1
        self.size_projection = nn.Sequential(nn.Linear(1, 16), nn.Tanh(), size_output)
        self.frame_projection = nn.Linear(FEATURE_SIZE, hidden_size - topic_size)
        self.logit_scale = nn.Parameter(torch.tensor(10.0).log())

    def compute_features(self, windows: ContextWindows) -> Tensor:
        """Pool the frames of `windows` to [sets, FEATURE_SIZE].

        The radius of `windows` must be at least `FRAME_RADIUS`.
        """
        center = windows.token_ids.shape[1] // 2
        neighbor_ids = windows.token_ids[:, center - FRAME_RADIUS : center + FRAME_RADIUS]
        embedding_indices = self.frequent_word_ids[neighbor_ids] * 2 * FRAME_RADIUS + torch.arange(
            2 * FRAME_RADIUS, device=neighbor_ids.device
        )
        context_features = (
            self.neighbor_projection(self.neighbor_vectors[neighbor_ids].flatten(1))
            + self.word_embeddings(embedding_indices)
        ).relu()
        # The square root emphasizes the presence of a feature over its frequency.
        return (_average_by_set(context_features, windows) + 0.05).sqrt()

    def compute_frame_embeddings(
        self,
        features: Tensor,
        set_sizes: Tensor,
        reference_slice: slice,
        dropout_mask: Tensor | float,
    ) -> Tensor:
        """Standardize and project pooled features to unit vectors [sets, frame_size].

        Args:
            features: [sets, FEATURE_SIZE], from `compute_features`.
            set_sizes: [sets], the occurrence count of each set.
            reference_slice: The sets whose mean and variance are used for standardization.
            dropout_mask: [sets, FEATURE_SIZE], already rescaled, or 1 for no dropout.
        """
        variance, mean = torch.var_mean(features[reference_slice], 0, correction=0)
        features = (features - mean) * (variance + 1e-5).rsqrt() * dropout_mask
        log_sizes = set_sizes.clamp(min=1).log()[:, None] - 1.5
        return functional.normalize(
            self.frame_projection(features) + self.size_projection(log_sizes)
        )

    def compute_topic_embeddings(self, windows: ContextWindows) -> Tensor:
        """Average the PPMI vectors in `windows` to unit vectors [sets, topic_size]."""
        context_topics = functional.embedding_bag(windows.token_ids, self.topic_vectors, mode="sum")
        return functional.normalize(_average_by_set(functional.normalize(context_topics), windows))

    def compute_embeddings(
        self, features: Tensor, topics: Tensor, set_sizes: Tensor, reference_slice: slice
    ) -> Tensor:
        """Concatenate frame and topic embeddings to unit vectors [sets, hidden_size].

        `topics` [sets, topic_size] is centered on the sets in `reference_slice`. The other
        arguments are as in `compute_frame_embeddings`.
        """
        topics = functional.normalize(topics - topics[reference_slice].mean(0)) * TOPIC_WEIGHT
        return functional.normalize(
            torch.cat(
                [self.compute_frame_embeddings(features, set_sizes, reference_slice, 1), topics], 1
            )
        )

    def compute_contrastive_loss(self, frames: Tensor) -> Tensor:
        """Return the InfoNCE loss of `frames` [sets, frame_size]. Rows 2i and 2i + 1 are a pair."""
        indices = torch.arange(len(frames), device=frames.device)
        logits = frames @ frames.T * self.logit_scale.exp()
        return functional.cross_entropy(logits.fill_diagonal_(-torch.inf), indices ^ 1)


def _average_by_set(values: Tensor, windows: ContextWindows) -> Tensor:
    """Average `values` [contexts, size] within each set of `windows`: [sets, size]."""
    sums = values.new_zeros(len(windows.set_sizes), values.shape[1]).index_add(
        0, windows.set_indices, values
    )
    return sums / windows.set_indices.bincount(minlength=len(sums)).clamp(min=1)[:, None]


def _list_offsets(radius: int) -> list[int]:
    return [offset for offset in range(-radius, radius + 1) if offset]
