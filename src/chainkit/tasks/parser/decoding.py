"""Decoding forests from labeled edge scores.

Scores have the layout of `Parse.edges`: [sense, parent, label], with a prototype at [i, i, 0].
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chainkit.chains.parses import Forest

Array = NDArray[Any]


def create_edge_mask(sense_count: int) -> Array:
    """Return the valid edges, [sense_count, sense_count, 3]: the prototype label on the diagonal,
    and the other labels off it.
    """
    is_diagonal = np.eye(sense_count, dtype=bool)
    return np.stack([is_diagonal, ~is_diagonal, ~is_diagonal], axis=-1)


def compute_expected_gain(edges: Array) -> Array:
    """Return each edge's expected contribution to LOS + UUAS + ULAS, for minimum Bayes risk
    decoding.

    All three metrics are sums over a forest's edges. UUAS and ULAS ignore edge direction.

    Args:
        edges: Edge probabilities, [..., sense, parent, label]. The result has the same shape.
    """
    undirected = edges + edges.swapaxes(-3, -2)
    undirected[..., 0] = edges[..., 0]
    labels = edges.sum(axis=-2, keepdims=True)
    gain: Array = labels + undirected.sum(axis=-1, keepdims=True) + undirected
    return gain


def decode_forests(scores: Array, max_forests: int = 1) -> list[Forest]:
    """Return up to `max_forests` forests for `scores` [sense, parent, label], best first.

    As in the paper (footnote 8), each alternative is the best forest without one of the best
    forest's edges.
    """
    masked_scores = np.where(create_edge_mask(len(scores)), scores, -np.inf)
    labels, arc_scores = masked_scores.argmax(axis=-1).tolist(), masked_scores.max(axis=-1).tolist()
    best = find_maximum_arborescence(arc_scores)
    alternatives = {}
    for sense, parent in enumerate(best if max_forests > 1 and len(best) > 1 else ()):
        score, arc_scores[sense][parent] = arc_scores[sense][parent], -math.inf
        alternative = find_maximum_arborescence(arc_scores)
        arc_scores[sense][parent] = score
        alternatives[alternative] = sum(
            row[head] for row, head in zip(arc_scores, alternative, strict=True)
        )
    ranked = [best, *sorted(alternatives, key=lambda alternative: -alternatives[alternative])][
        :max_forests
    ]
    return [
        tuple((parent, labels[sense][parent]) for sense, parent in enumerate(parents))
        for parents in ranked
    ]


def find_maximum_arborescence(arc_scores: list[list[float]]) -> tuple[int, ...]:
    """Return each sense's parent in the forest that maximizes the sum of
    `arc_scores[sense][parent]`.

    A root is its own parent. This is Chu–Liu/Edmonds in quadratic time; the implementation in
    networkx is too slow for a whole lexicon.
    """
    size = len(arc_scores)
    root = size
    # A component is a sense, the root, or a contracted cycle. For each source node, it stores
    # the score of the best edge from that node, and that edge's target within the component.
    incoming_edges = {
        sense: [(score, sense) for score in (*row, row[sense])]
        for sense, row in enumerate(arc_scores)
    }
    component_of = list(range(size + 1))
    merged_into: dict[int, int] = {}
    best_edges: dict[int, tuple[float, int, int]] = {}
    pending = list(range(size))
    while pending:
        component = pending.pop()
        external_sources = (
            source for source in range(size + 1) if component_of[source] != component
        )
        source = max(external_sources, key=incoming_edges[component].__getitem__)
        best_edges[component] = *incoming_edges[component][source], source
        cycle, ancestor = [component], component_of[source]
        while ancestor in best_edges and ancestor != component:
            cycle.append(ancestor)
            ancestor = component_of[best_edges[ancestor][2]]
        if ancestor == component:
            merged = len(incoming_edges) + 1
            reduced_edges = (
                [(s - best_edges[member][0], target) for s, target in incoming_edges[member]]
                for member in cycle
            )
            incoming_edges[merged] = list(map(max, *reduced_edges))
            merged_into |= dict.fromkeys(cycle, merged)
            component_of = [merged_into.get(previous, previous) for previous in component_of]
            pending.append(merged)

    # Expand the cycles, outermost first: an entering edge replaces the cycle edge with its target.
    parents = [0] * size
    overridden = set()
    for component in sorted(best_edges, reverse=True):
        if component not in overridden:
            _, sense, source = best_edges[component]
            parents[sense] = sense if source == root else source
            while sense != component:
                overridden.add(sense)
                sense = merged_into[sense]
    return tuple(parents)
