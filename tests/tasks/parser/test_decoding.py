"""The decoders and the matrix-tree computations, checked against brute-force enumeration."""

from functools import cache
from itertools import product

import pytest

pytest.importorskip("torch", reason="needs the models extra")

import networkx
import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from chainkit.chains.parses import Parse
from chainkit.chains.rules import check
from chainkit.evaluation.scores import score_parse
from chainkit.tasks.parser.baselines import predict_baseline
from chainkit.tasks.parser.config import ParserArchitecture
from chainkit.tasks.parser.decoding import (
    compute_expected_gain,
    create_edge_mask,
    decode_forests,
    find_maximum_arborescence,
)
from chainkit.tasks.parser.modeling.matrix_tree import compute_log_likelihood, compute_marginals
from chainkit.tasks.parser.modeling.model import InputSizes
from chainkit.tasks.parser.modeling.reference_models import BiaffineNetwork, MpdNetwork
from tests.support import make_word

seeds = st.integers(0, 10**6)


@cache
def enumerate_forests(size):
    def is_connected_to_root(parents, sense):
        for _ in parents:
            sense = parents[sense]
        return parents[sense] == sense

    return [
        tuple(zip(parents, labels, strict=True))
        for parents in product(range(size), repeat=size)
        if all(is_connected_to_root(parents, sense) for sense in range(size))
        for labels in product(*([0] if p == s else [1, 2] for s, p in enumerate(parents)))
    ]


def score_forest(scores, forest):
    return sum(scores[sense, parent, label] for sense, (parent, label) in enumerate(forest))


def sample_scores(size, seed):
    return np.random.default_rng(seed).normal(size=(size, size, 3)) * 2


def make_unannotated_word(size):
    return make_word(" ".join("-" * size))


def test_enumerate_forests_matches_cayley_formula():
    assert [len(enumerate_forests(size)) for size in (1, 2, 3, 4)] == [1, 5, 7**2, 9**3]


@given(st.integers(1, 4), seeds, st.booleans())
def test_decode_forests_matches_brute_force_maximum(size, seed, with_ties):
    scores = sample_scores(size, seed).round(0 if with_ties else 9)
    (best,) = decode_forests(scores)
    assert best in enumerate_forests(size)
    assert score_forest(scores, best) == pytest.approx(
        max(score_forest(scores, f) for f in enumerate_forests(size))
    )


@given(st.integers(2, 4), seeds)
def test_decode_forests_alternatives_each_exclude_one_edge(size, seed):
    scores = sample_scores(size, seed)
    best, *alternatives = decode_forests(scores, size + 1)
    ranked = sorted(enumerate_forests(size), key=lambda forest: -score_forest(scores, forest))
    expected = {next(f for f in ranked if f[s][0] != best[s][0]) for s in range(size)}
    assert alternatives == [forest for forest in ranked if forest in expected]


@pytest.mark.parametrize("size", [5, 9, 14, 33])
@pytest.mark.parametrize("seed", range(3))
def test_find_maximum_arborescence_matches_networkx_on_nested_cycles(size, seed):
    table = sample_scores(size, seed)[..., 0]
    table = table + table.T + sample_scores(size, seed)[..., 1] / 9 - 9 * np.eye(size)
    graph = networkx.DiGraph()
    for sense, parent in product(range(size), repeat=2):
        graph.add_edge("root" if parent == sense else parent, sense, weight=table[sense, parent])
    reference = {
        sense: parent for parent, sense in networkx.maximum_spanning_arborescence(graph).edges
    }
    expected = tuple(
        sense if reference[sense] == "root" else reference[sense] for sense in range(size)
    )
    assert find_maximum_arborescence(table.tolist()) == expected


@given(st.integers(1, 4), seeds)
def test_log_likelihood_and_marginals_match_brute_force(size, seed):
    scores, forests = sample_scores(size, seed), enumerate_forests(size)
    probabilities = np.exp([score_forest(scores, forest) for forest in forests])
    probabilities /= probabilities.sum()
    expected = np.zeros_like(scores)
    for forest, probability in zip(forests, probabilities, strict=True):
        for sense, (parent, label) in enumerate(forest):
            expected[sense, parent, label] += probability
    batch, index = torch.tensor(scores[None]).float(), seed % len(forests)
    assert compute_marginals(batch)[0].numpy() == pytest.approx(expected, abs=1e-4)
    actual = compute_log_likelihood(batch, torch.tensor([forests[index]])).item()
    assert actual == pytest.approx(np.log(probabilities[index]), abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_expected_gain_decoding_minimizes_bayes_risk(seed):
    scores, forests = sample_scores(3, seed) / 2, enumerate_forests(3)
    edges = compute_marginals(torch.tensor(scores[None]))[0].numpy()
    words = list(
        map(Parse.from_arrays(make_unannotated_word(3), forests, edges, "x").build_reading, forests)
    )
    probabilities = np.exp([score_forest(scores, forest) for forest in forests])
    expected = [
        np.dot(probabilities, [sum(score_parse(g, word)[1:]) for g in words]) for word in words
    ]
    assert decode_forests(compute_expected_gain(edges)) == [forests[np.argmax(expected)]]


@pytest.mark.parametrize("size", [2, 33, 200])
@pytest.mark.parametrize("scale", [0, 1, 300])
def test_marginals_and_decoding_are_valid_for_extreme_scores(size, scale):
    edges = compute_marginals(torch.tensor(sample_scores(size, 0)[None] * scale).float())[0].numpy()
    assert edges.sum(axis=(1, 2)) == pytest.approx(1, abs=1e-4)
    assert edges.min() >= 0 and not edges[~create_edge_mask(size)].any()
    forests = decode_forests(compute_expected_gain(edges), size if size < 100 else 1)
    assert not any(
        map(check, Parse.from_arrays(make_unannotated_word(size), forests, edges, "x").n_best)
    )


def test_star_baseline_attaches_all_senses_to_first_as_metaphors():
    assert predict_baseline(ParserArchitecture.STAR, make_unannotated_word(4), "star").forests[
        0
    ] == ((0, 0), (0, 1), (0, 1), (0, 1))


def test_random_baseline_is_seeded_and_covers_all_forests():
    actual = [
        predict_baseline(
            ParserArchitecture.RANDOM, make_unannotated_word(2), "random", seed
        ).forests[0]
        for seed in range(60)
    ]
    assert set(actual) == set(enumerate_forests(2))
    assert (
        predict_baseline(ParserArchitecture.RANDOM, make_unannotated_word(2), "random", 7).forests[
            0
        ]
        == actual[7]
    )


@given(st.integers(2, 4), seeds)
def test_mpd_decodes_minimum_spanning_forest_for_predicted_labels(size, seed):
    torch.manual_seed(seed)
    network, glosses = MpdNetwork(InputSizes(3, 0, 0, 0)), torch.rand(1, size, 3) * 4 - 2
    with torch.no_grad():
        edges, scores = network.predict_edges({"glosses": glosses})
        probabilities = network.labels(glosses)[0].softmax(dim=-1)
    labels = probabilities.argmax(dim=-1).tolist()
    labels[probabilities[:, 0].argmax()] = 0
    distances = torch.cdist(glosses, glosses)[0, :, :, None].expand(-1, -1, 3).numpy()
    matching = [f for f in enumerate_forests(size) if [label for _, label in f] == labels]
    (best,) = decode_forests(scores[0].numpy())
    assert best in matching
    shortest = min(score_forest(distances, forest) for forest in matching)
    assert score_forest(distances, best) == pytest.approx(shortest, abs=1e-4)
    assert edges[0].sum(dim=1).numpy() == pytest.approx(probabilities.numpy(), abs=1e-5)


def test_biaffine_decodes_heads_before_labels():
    torch.manual_seed(0)
    network = BiaffineNetwork(InputSizes(3, 0, 0, 0), arc_hidden_size=8).eval()
    with torch.no_grad():
        edges, scores = (
            x[0].numpy() for x in network.predict_edges({"glosses": torch.randn(1, 4, 3)})
        )
    assert edges.sum(axis=(1, 2)) == pytest.approx(1, abs=1e-5)
    arcs = np.log(edges.sum(axis=-1, keepdims=True)).repeat(3, axis=-1)
    (best,) = decode_forests(scores)
    assert score_forest(arcs, best) == pytest.approx(
        max(score_forest(arcs, f) for f in enumerate_forests(4))
    )
    assert all(label == edges[s, parent].argmax() for s, (parent, label) in enumerate(best))
