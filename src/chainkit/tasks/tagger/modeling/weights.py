"""The tagger's inference weights, excluding its encoder, and their .npz file format."""

import io
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from chainkit.errors import ChainkitError
from chainkit.storage.files import read_bytes, write_bytes
from chainkit.tasks.tagger.modeling.encoding import LOCAL_VIEWS, TOPICAL_VIEWS
from chainkit.tasks.tagger.modeling.sense_tensors import SHAPE_FEATURE_COUNT, SenseCandidates
from chainkit.training.checkpoint_keys import decode_keys, encode_keys

DETECTOR_HIDDEN_SIZE = 96
TOPICAL_VIEW_WEIGHTS = (0.5, 0.65, 0.85)
"""The weights of the span, sentence and context vectors in `pool_topical_views`."""


class MentionDetector(nn.Module):
    """Classifies a mention as a noun, as opposed to another part of speech or part of a name."""

    STORED_NAMES = {
        "view_projection": "views",
        "shape_projection": "shapes",
        "classifier": "verdict",
    }

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.view_projection = nn.Linear(LOCAL_VIEWS.stop * hidden_size, DETECTOR_HIDDEN_SIZE)
        self.shape_projection = nn.Linear(SHAPE_FEATURE_COUNT, DETECTOR_HIDDEN_SIZE, bias=False)
        self.classifier = nn.Sequential(
            nn.GELU(), nn.Dropout(0.1), nn.Linear(DETECTOR_HIDDEN_SIZE, 1)
        )

    def forward(self, views: Tensor, shapes: Tensor) -> Tensor:
        """Return logits [mention] for `views` [mention, VIEW_COUNT, hidden_size] and `shapes`
        [mention, SHAPE_FEATURE_COUNT].
        """
        logits: Tensor = self.classifier(
            self.view_projection(concatenate_local_views(views)) + self.shape_projection(shapes)
        )
        return logits.squeeze(1)


def normalize_views(views: Tensor, center: Tensor) -> Tensor:
    """Subtract `center` from `views` [mention, VIEW_COUNT, hidden_size], and L2-normalize."""
    return normalize(views - center, dim=-1)


def concatenate_local_views(views: Tensor) -> Tensor:
    """Return the four word-level `views` of each mention as [mention, 4 * hidden_size]."""
    return views[:, LOCAL_VIEWS].flatten(1)


def pool_topical_views(views: Tensor) -> Tensor:
    """Pool `views` into unit vectors [mention, hidden_size], comparable with gloss embeddings."""
    return normalize(views.new_tensor(TOPICAL_VIEW_WEIGHTS) @ views[:, TOPICAL_VIEWS])


@dataclass(kw_only=True)
class TaggerWeights:
    """The noun detector and the compressed sense classifier. See `compress_weights`."""

    encoder: str
    mention_detector: MentionDetector
    center: Tensor
    """The mean of the training views, [VIEW_COUNT, hidden_size]."""
    projection: Tensor
    """The mention projection, [4 * hidden_size + 1, PROJECTION_SIZE]. The last row is the bias."""
    rotation: Tensor
    """Maps the concatenated topical and projected vectors to the columns of `synset_vectors`."""
    synset_vectors: Tensor
    """int8 [row, COMPRESSED_SIZE]. Row 0 is zero, for the synsets of unambiguous words."""
    synset_indices: Tensor
    """[sense]: its row in `synset_vectors`."""
    priors: Tensor
    """[sense]: its logit bias."""
    is_capitalized: Tensor
    spelling_weights: Tensor

    def compute_logits(self, views: Tensor, candidates: SenseCandidates) -> Tensor:
        """Return logits [candidate] for `candidates`, from the mentions' normalized `views`."""
        projected = concatenate_local_views(views) @ self.projection[:-1] + self.projection[-1]
        queries = torch.cat([pool_topical_views(views), projected], dim=1) @ self.rotation
        vectors = self.synset_vectors[self.synset_indices[candidates.sense_ids]]
        similarity = (queries[candidates.mention_indices] * vectors).sum(dim=1)
        return (
            similarity
            + self.priors[candidates.sense_ids]
            + candidates.spelling_features @ self.spelling_weights
        )

    def save_arrays(self, path: Path) -> None:
        """Write a compressed .npz file to `path`, with floating-point tensors as float16."""
        tensors = {key: getattr(self, name) for name, key in _STORED_NAMES.items()}
        detector_weights = encode_keys(self.mention_detector, self.mention_detector.state_dict())
        tensors |= {f"finder.{name}": value for name, value in detector_weights.items()}
        arrays = {
            name: (value.half() if value.is_floating_point() else value).cpu().numpy()
            for name, value in tensors.items()
        }
        # Column-major order compresses better, since a column's values have similar magnitudes.
        arrays["table"] = np.asfortranarray(arrays["table"])
        buffer = io.BytesIO()
        np.savez_compressed(buffer, allow_pickle=False, encoder=self.encoder, **arrays)
        write_bytes(path, buffer.getvalue())

    @classmethod
    def from_file(cls, path: Path) -> "TaggerWeights":
        """Load the file at `path`, written by `save_arrays`, on the CPU."""
        try:
            arrays = dict(np.load(io.BytesIO(read_bytes(path)), allow_pickle=False))
            encoder = str(arrays.pop("encoder"))
            tensors = {name: torch.from_numpy(array).contiguous() for name, array in arrays.items()}
            tensors = {n: t.float() if t.is_floating_point() else t for n, t in tensors.items()}
            fields = {name: tensors.pop(key) for name, key in _STORED_NAMES.items()}
            detector = MentionDetector(fields["center"].shape[1]).eval().requires_grad_(False)
            detector_weights = {n.removeprefix("finder."): t for n, t in tensors.items()}
            detector.load_state_dict(decode_keys(detector, detector_weights))
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
            raise ChainkitError(
                f"Cannot load {path}", "It is damaged. `chainkit corpus train` recreates it."
            ) from error
        return cls(encoder=encoder, mention_detector=detector, **fields)


_STORED_NAMES = {
    "center": "center",
    "projection": "projection",
    "rotation": "rotation",
    "synset_vectors": "table",
    "synset_indices": "rows",
    "priors": "priors",
    "is_capitalized": "capitals",
    "spelling_weights": "cues",
}
"""Each tensor field of `TaggerWeights`, and the name of its array in the file."""
