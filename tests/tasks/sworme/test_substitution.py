"""Tests of the optimized substitution forward pass and of `SubstitutionEvaluator`."""

import pytest

pytest.importorskip("torch", reason="needs the models extra")

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from chainkit.tasks.sworme.config import SwormeConfig
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.metrics import compute_ranking_metrics, summarize_trial
from chainkit.tasks.sworme.modeling import evaluator, substitution
from chainkit.tasks.sworme.modeling.evaluator import SubstitutionEvaluator
from chainkit.tasks.sworme.modeling.model import BertEncoder
from chainkit.tasks.sworme.tokenization import PAD_ID
from tests.tasks.sworme.synthetic_data import create_corpus


def create_random_model(vocabulary_size, layers=2, heads=2, seed=0):
    """Return a model with noise added to all parameters, so that none has its initial value."""
    torch.manual_seed(seed)
    model = BertEncoder(
        SwormeConfig(layer_count=layers, head_count=heads, hidden_size=16, max_tokens=8),
        vocabulary_size,
    )
    for weight in model.requires_grad_(False).parameters():
        weight += 0.4 * torch.randn_like(weight)
    return model.eval()


def embed_naively(model, token_ids, position, candidates):
    """The reference implementation: one forward pass per candidate, giving [candidates,
    hidden_size].
    """
    sentences = token_ids[token_ids != PAD_ID].repeat(len(candidates), 1)
    sentences[:, position] = candidates
    return model(sentences)[:, position]


@settings(max_examples=40)
@given(
    layers=st.integers(1, 4),
    heads=st.sampled_from([1, 2, 4]),
    lengths=st.lists(st.integers(1, 8), min_size=1, max_size=4),
    max_elements=st.sampled_from([1, 3000, 10**6]),
    seed=st.integers(0, 99),
)
def test_embed_candidates_matches_naive_forward_pass(layers, heads, lengths, max_elements, seed):
    model = create_random_model(30, layers, heads, seed)
    attention_mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    token_ids = torch.randint(1, 30, attention_mask.shape).where(attention_mask, PAD_ID)
    positions = torch.randint(99, [len(lengths)]) % torch.tensor(lengths)
    candidates = torch.randint(1, 30, (len(lengths), 7))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(substitution, "_MAX_CPU_ELEMENTS", max_elements)
        actual = substitution.embed_candidates(model, token_ids, positions, candidates)
    expected = [
        embed_naively(model, *row) for row in zip(token_ids, positions, candidates, strict=True)
    ]
    torch.testing.assert_close(actual, torch.stack(expected), atol=2e-4, rtol=0)


@pytest.mark.parametrize(("layers", "tolerance"), [(2, 0), (3, 0.2)])
def test_embed_candidates_autocasts_only_middle_layers(layers, tolerance):
    model = create_random_model(30, layers)
    inputs = torch.randint(1, 30, (2, 8)), torch.tensor([0, 5]), torch.randint(1, 30, (2, 7))
    with torch.autocast("cpu", torch.bfloat16):
        mixed = substitution.embed_candidates(model, *inputs)
    torch.testing.assert_close(
        mixed, substitution.embed_candidates(model, *inputs), atol=tolerance, rtol=0
    )


def test_rank_trials_matches_equation_1(monkeypatch):
    monkeypatch.setattr(evaluator, "_MAX_BATCH_SIZE", 7)
    corpus = create_corpus([6, 4])
    model = create_random_model(len(corpus.header.vocabulary))
    evaluation = SubstitutionEvaluator(corpus, Role.TEST, 0)
    for trial, ranked in zip(evaluation.trials, evaluation.rank_trials(model), strict=True):
        (token_ids,), (position,) = corpus.extract_windows([trial.usage.index], model.max_tokens)
        candidate_ids = torch.tensor(
            [token.token_id for token in (trial.target, *ranked.candidates)]
        )
        embeddings = embed_naively(model, torch.tensor(token_ids).long(), position, candidate_ids)
        expected = (embeddings[1:] - embeddings[0]).square().sum(1)
        assert ranked.distances == pytest.approx(expected.tolist(), abs=1e-3)
        assert ranked.sibling == trial.sibling


@pytest.fixture(scope="module")
def large_corpus():
    return create_corpus([60, 60, 60], usages_per_side=1)


def evaluate_model(model, corpus):
    return compute_ranking_metrics(
        list(map(summarize_trial, SubstitutionEvaluator(corpus, Role.TEST, 0).rank_trials(model)))
    )


def test_metrics_are_chance_for_random_model_and_perfect_for_tied_siblings(large_corpus):
    model = create_random_model(len(large_corpus.header.vocabulary))
    untrained = evaluate_model(model, large_corpus)
    assert untrained.chance_precision == pytest.approx(0.01)
    assert untrained.mrr.interval[0] < untrained.chance_mrr < untrained.mrr.interval[1]
    for word in large_corpus.get_words(Role.TEST):
        first, second = (large_corpus.side_token_ids[word.word_id, code] for code in word.pair)
        model.token_embeddings.weight[second] = model.token_embeddings.weight[first]
    assert evaluate_model(model, large_corpus).precision.value == 1


@pytest.mark.parametrize("value", [0.0, float("nan")])
def test_collapsed_or_diverged_model_ranks_sibling_last(large_corpus, value):
    model = create_random_model(len(large_corpus.header.vocabulary))
    model.layers[-1].output_norm.weight.fill_(value)
    assert evaluate_model(model, large_corpus).mrr.value == pytest.approx(1 / 100)


def test_use_nearest_negatives_selects_most_similar_other_words(large_corpus):
    model = create_random_model(len(large_corpus.header.vocabulary))
    evaluation = SubstitutionEvaluator(large_corpus, Role.TEST, 0)
    tokens = [trial.target for trial in evaluation.trials]
    embedding_matrix = model.token_embeddings.weight
    evaluation.use_nearest_negatives(model)
    for trial in evaluation.trials[::40]:
        cosines = torch.cosine_similarity(
            embedding_matrix, embedding_matrix[trial.target.token_id]
        ).tolist()
        other_tokens = [token for token in tokens if token.word_id != trial.target.word_id]
        assert (
            trial.negatives == sorted(other_tokens, key=lambda token: -cosines[token.token_id])[:99]
        )
