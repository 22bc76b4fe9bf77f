"""An ensemble of parser networks with its metadata, stored in one safetensors file."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from chainkit.chains.parses import Parse
from chainkit.errors import ChainkitError
from chainkit.progress import ProgressCallback, ignore_progress
from chainkit.storage.files import write_bytes
from chainkit.tasks.parser.baselines import predict_baseline
from chainkit.tasks.parser.config import ParserArchitecture, ParserConfig
from chainkit.tasks.parser.decoding import Array, decode_forests
from chainkit.tasks.parser.metadata import ModelMetadata, read_model_metadata, translate_load_errors
from chainkit.tasks.parser.modeling.features import (
    WordFeatures,
    batch_by_sense_count,
    collate_words,
)
from chainkit.tasks.parser.modeling.model import ChainNetwork, InputSizes, ParserNetwork
from chainkit.tasks.parser.modeling.reference_models import BiaffineNetwork, MpdNetwork
from chainkit.training.checkpoint_keys import decode_keys, encode_keys
from chainkit.training.distributed import get_device

SENSES_PER_BATCH = 1000


def build_network(config: ParserConfig, shape: InputSizes) -> ParserNetwork:
    """Return a randomly initialized network of the architecture `config.model` for
    `input_sizes`."""
    if config.model is ParserArchitecture.BIAFFINE:
        return BiaffineNetwork(shape, config.arc_hidden_size)
    return MpdNetwork(shape) if config.model is ParserArchitecture.MPD else ChainNetwork(shape)


class ParserEnsemble:
    """A parser that averages the outputs of `networks`. A baseline has no networks."""

    def __init__(self, metadata: ModelMetadata, networks: Sequence[ParserNetwork]) -> None:
        self.metadata = metadata
        self.networks = nn.ModuleList(networks)
        self.members = list(networks)
        self.tag_ids = {tag: index for index, tag in enumerate(metadata.tags)}

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Load the ensemble at `path` onto the default device, in eval mode."""
        metadata = read_model_metadata(path)
        with translate_load_errors(path, SafetensorError):
            tensors = load_file(path)
            shapes = [InputSizes(*shape) for shape in tensors.pop("shapes").tolist()]
        parser = cls(metadata, [build_network(metadata.config, shape) for shape in shapes])
        parser.networks.load_state_dict(decode_keys(parser.networks, tensors))
        parser.networks.to(get_device()).eval()
        return parser

    def save_weights(self, path: Path) -> None:
        """Write to `path` in float16, which changes probabilities by about 0.001 at most."""
        weights = encode_keys(self.networks, self.networks.state_dict())
        tensors = {name: value.cpu().half() for name, value in weights.items()}
        tensors["shapes"] = torch.tensor([member.input_sizes for member in self.members])
        write_bytes(path, save(tensors, {"card": msgspec.json.encode(self.metadata).decode()}))

    def parse_words(
        self, words: Iterable[WordFeatures], progress: ProgressCallback = ignore_progress
    ) -> list[Parse]:
        """Return the parses of `words`, in order."""
        return parse_with_ensembles([self], words, progress)

    def predict_members(self, words: Sequence[WordFeatures]) -> list[list[Array]]:
        """Return each member's edge probabilities and decoding scores for `words` of equal sense
        count: [member, 2, word, sense, parent, label].
        """
        if (
            InputSizes.from_features(words[0], len(self.metadata.tags))
            != self.members[0].input_sizes
        ):
            raise ChainkitError(
                f"The encoder of “{self.metadata.name}” has changed",
                f"{', '.join(self.metadata.config.encoders)} has a different output size "
                "than in training.",
            )
        batch = {
            name: tensor.to(get_device())
            for name, tensor in collate_words(words, self.tag_ids).items()
        }
        with torch.no_grad():
            return [
                [tensor.cpu().numpy() for tensor in member.predict_edges(batch)]
                for member in self.members
            ]


def parse_with_ensembles(
    parsers: Sequence[ParserEnsemble],
    features: Iterable[WordFeatures],
    progress: ProgressCallback = ignore_progress,
) -> list[Parse]:
    """Parse each word of `features`, averaging the edge probabilities and decoding scores over all
    members of all `parsers`.
    """
    words, metadata = list(features), parsers[0].metadata
    parses: dict[int, Parse] = {}
    for indices in batch_by_sense_count([word.sense_count for word in words], SENSES_PER_BATCH):
        if len(words) > SENSES_PER_BATCH:
            progress("Parsing", len(parses), len(words))
        batch = [words[index] for index in indices]
        if (sense_count := batch[0].sense_count) == 1 or not metadata.config.model.is_trainable:
            model = ParserArchitecture.STAR if sense_count == 1 else metadata.config.model
            batch_parses = (
                predict_baseline(model, word.word, metadata.name, metadata.seed) for word in batch
            )
        else:
            edges, scores = np.mean(
                [output for p in parsers for output in p.predict_members(batch)], axis=0
            )
            batch_parses = (
                Parse.from_arrays(
                    word.word,
                    decode_forests(scores[row], sense_count + 1),
                    edges[row],
                    metadata.name,
                )
                for row, word in enumerate(batch)
            )
        parses.update(zip(indices, batch_parses, strict=True))
    return [parses[index] for index in range(len(words))]
