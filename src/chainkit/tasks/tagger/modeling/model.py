"""The sense classifier, and its compression into one quantized embedding table."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from chainkit.tasks.tagger.modeling.encoding import LOCAL_VIEWS
from chainkit.tasks.tagger.modeling.sense_features import (
    PRIOR_COUNT,
    SENSE_VECTOR_COUNT,
    GlossEmbeddings,
    SenseFeatures,
)
from chainkit.tasks.tagger.modeling.sense_tensors import SPELLING_FEATURE_COUNT, SenseCandidates
from chainkit.tasks.tagger.modeling.weights import (
    MentionDetector,
    TaggerWeights,
    concatenate_local_views,
    pool_topical_views,
)

PROJECTION_SIZE = 64
MAX_HYPERNYMS = 9
MIN_CLASS_EXAMPLES = 12
"""A synset gets a class embedding only if it and its hyponyms have this many training examples."""
CLASS_SCALE = 0.3
INFERENCE_SCALE = 0.8
"""Shrinks the bilinear term at inference, since it overfits the training documents."""
COMPRESSED_SIZE = 256
MIN_QUANTIZATION_STEP = 0.03
"""In logits, per column. With `COMPRESSED_SIZE`, this determines the size of the weights file."""


class SenseClassifier(nn.Module):
    """Scores a candidate sense with a linear model on its features, plus the dot product of a
    mention projection and a gloss projection.

    A sense that SemCor lacks is still represented by its gloss, neighbors and hypernyms.
    """

    glosses: Tensor
    classes: Tensor

    STORED_NAMES = {
        "feature_weights": "evidence",
        "spelling_weights": "cues",
        "mention_projection": "mention",
        "gloss_projection": "gloss",
        "class_embeddings": "kind",
    }

    def __init__(self, glosses: GlossEmbeddings, training_rows: Sequence[int]) -> None:
        super().__init__()
        hidden_size = glosses.vectors.shape[2]
        self.register_buffer("glosses", glosses.vectors[:, :2].flatten(1), persistent=False)
        self.register_buffer("classes", _build_class_ids(glosses, training_rows), persistent=False)
        self.feature_weights = nn.Parameter(
            torch.tensor([0.5] + [0.0] * (PRIOR_COUNT - 1) + [2.0] * SENSE_VECTOR_COUNT)
        )
        self.spelling_weights = nn.Parameter(torch.zeros(SPELLING_FEATURE_COUNT))
        self.mention_projection = nn.Linear(LOCAL_VIEWS.stop * hidden_size, PROJECTION_SIZE)
        self.gloss_projection = nn.Linear(2 * hidden_size, PROJECTION_SIZE, bias=False)
        class_count = int(self.classes.max()) + 1
        self.class_embeddings = nn.EmbeddingBag(
            class_count, PROJECTION_SIZE, mode="sum", padding_idx=0
        )
        nn.init.zeros_(self.class_embeddings.weight)

    def forward(
        self, views: Tensor, candidates: SenseCandidates, rows: Tensor, features: Tensor
    ) -> Tensor:
        """Return one logit per candidate: [candidate].

        Args:
            views: The mentions' normalized vectors, [mention, VIEW_COUNT, hidden_size].
            candidates: The mentions' candidate senses.
            rows: Each candidate's row in `GlossEmbeddings.vectors`, [candidate].
            features: [candidate, PRIOR_COUNT + SENSE_VECTOR_COUNT].
        """
        unique_rows, inverse = torch.unique(rows, return_inverse=True)
        products = (
            self.mention_projection(concatenate_local_views(views))[candidates.mention_indices]
            * self.embed_synsets(unique_rows)[inverse]
        )
        logits: Tensor = (
            products.sum(dim=1)
            + features @ self.feature_weights
            + candidates.spelling_features @ self.spelling_weights
        )
        return logits

    def embed_synsets(self, rows: Tensor) -> Tensor:
        """Return the embeddings [row, PROJECTION_SIZE] of the synsets at `rows`."""
        vectors: Tensor = self.gloss_projection(self.glosses[rows])
        vectors = vectors.add(self.class_embeddings(self.classes[rows]), alpha=CLASS_SCALE)
        return vectors if self.training else INFERENCE_SCALE * vectors


@torch.no_grad()
def compress_weights(
    encoder: str,
    detector: MentionDetector,
    classifier: SenseClassifier,
    features: SenseFeatures,
    center: Tensor,
    sample_views: Tensor,
) -> TaggerWeights:
    """Fold the trained models into `TaggerWeights`, with one int8 vector per synset.

    The logits are linear in the sense representations, so these merge into one table. The table
    is whitened, so that quantization error has the same cost in every column, and then reduced
    to its principal components.

    Args:
        encoder: The name of the frozen encoder.
        detector: The trained noun detector.
        classifier: The trained sense classifier, in eval mode.
        features: The sense features that `classifier` was trained with.
        center: The mean of the views, [VIEW_COUNT, hidden_size].
        sample_views: Normalized views to calibrate on, [mention, VIEW_COUNT, hidden_size].
    """
    glosses = features.glosses
    rows = torch.arange(len(glosses.vectors))
    prior_weights, similarity_weights = torch.split(
        classifier.feature_weights, [PRIOR_COUNT, SENSE_VECTOR_COUNT]
    )
    table = torch.cat(
        [similarity_weights @ features.compute_sense_vectors(rows), classifier.embed_synsets(rows)],
        dim=1,
    )
    table = (table - table[0]).double()
    queries = torch.cat(
        [
            pool_topical_views(sample_views),
            classifier.mention_projection(concatenate_local_views(sample_views)),
        ],
        dim=1,
    ).double()

    variances, eigenvectors = torch.linalg.eigh(queries.T @ queries / len(queries))
    std = variances.clamp(min=1e-8).sqrt()
    table = table @ eigenvectors * std
    components = torch.linalg.eigh(table.T @ table).eigenvectors[:, -COMPRESSED_SIZE:]
    table = table @ components
    scales = (table.abs().amax(dim=0) / 127).clamp(min=MIN_QUANTIZATION_STEP)
    return TaggerWeights(
        encoder=encoder,
        mention_detector=detector,
        center=center,
        projection=torch.cat(
            [classifier.mention_projection.weight.T, classifier.mention_projection.bias[None]]
        ),
        rotation=(eigenvectors / std @ components * scales).float(),
        synset_vectors=(table / scales).round().to(torch.int8),
        synset_indices=glosses.rows.int(),
        priors=(features.compute_priors(torch.arange(len(glosses.rows))) @ prior_weights)
        * (glosses.rows > 0),
        is_capitalized=glosses.is_capitalized,
        spelling_weights=classifier.spelling_weights.detach(),
    )


def _build_class_ids(glosses: GlossEmbeddings, training_rows: Sequence[int]) -> Tensor:
    """Return [row, MAX_HYPERNYMS + 2]: the class ids of each synset's lexicographer file, itself
    and its hypernyms. 0 is padding.
    """
    class_paths = [
        (),
        *((s.lexfile, s.name, *s.hypernyms[:MAX_HYPERNYMS]) for s in glosses.synsets),
    ]
    example_counts = Counter(name for row in training_rows for name in class_paths[row])
    frequent = sorted(name for name, count in example_counts.items() if count >= MIN_CLASS_EXAMPLES)
    class_ids = {name: class_id for class_id, name in enumerate(frequent, start=1)}
    padding = [""] * (MAX_HYPERNYMS + 2)
    return torch.tensor(
        [
            [class_ids.get(name, 0) for name in [*path, *padding][: len(padding)]]
            for path in class_paths
        ]
    )
