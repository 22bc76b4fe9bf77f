"""The star and random baselines, which have no parameters and need no torch."""

import zlib

import numpy as np

from chainkit.chains.model import Word
from chainkit.chains.parses import Parse
from chainkit.tasks.parser.config import ParserArchitecture
from chainkit.tasks.parser.decoding import create_edge_mask, decode_forests


def predict_baseline(
    model: ParserArchitecture, word: Word, parser_name: str, seed: int = 0
) -> Parse:
    """Return a baseline's parse of `word`.

    Args:
        model: `STAR` or `RANDOM`.
        word: The word whose senses to connect.
        parser_name: Recorded in the parse.
        seed: Seeds the random baseline, together with the word form.
    """
    sense_count = len(word.senses)
    edges = np.zeros((sense_count, sense_count, 3))
    if (
        model is ParserArchitecture.STAR
    ):  # the first sense is the prototype, and the rest are its metaphors
        edges[0, 0, 0] = edges[1:, 0, 1] = 1
        return Parse.from_arrays(word, decode_forests(edges, sense_count + 1), edges, parser_name)
    # Uniform over the parents, including the root, and over the two edge labels.
    edges = create_edge_mask(sense_count) * [1, 0.5, 0.5] / sense_count
    rng = np.random.default_rng(zlib.crc32(f"{seed} {word.form}".encode()))
    label_penalties = np.where(
        rng.random((sense_count, sense_count, 1)) < 0.5, [0, 0, -1], [0, -1, 0]
    )
    scores = rng.random((sense_count, sense_count, 1)) + label_penalties
    return Parse.from_arrays(word, decode_forests(scores, sense_count + 1), edges, parser_name)
