"""Tests of ranking metrics, baselines, alternation kinds and Wu-Palmer similarity."""

import json
import random

import pytest

from chainkit.chains.source import InMemorySource
from chainkit.lexicon.patterns import Pattern, PatternIndex
from chainkit.runs.events import RunEnded, RunStarted, RunStatus
from chainkit.runs.run import create_run_directory
from chainkit.tasks.ranking import config as ranking_config
from chainkit.tasks.ranking import evaluation as ranking_evaluation
from chainkit.tasks.ranking import trials as ranking_trials
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.evaluation import (
    AlternationKind,
    build_report,
    classify_alternation,
    classify_alternations,
)
from chainkit.tasks.sworme.metrics import (
    compute_ranking_metrics,
    compute_summary_metrics,
    summarize_trial,
)
from chainkit.tasks.sworme.similarity import WuPalmerSimilarity
from chainkit.tasks.sworme.trials import sample_trials
from tests.synthetic_wordnet import make_annotated_word
from tests.tasks.sworme.synthetic_data import append_events, assign_rank, create_corpus


def make_trials(*sizes, trials_per_token=1):
    return sample_trials(
        create_corpus(sizes, usages_per_side=trials_per_token), Role.TEST, 0, trials_per_token
    )


def test_compute_ranking_metrics_matches_manual_calculation():
    # Three words of one alternation (noun, noun, verb) and two nouns of another.
    trials = [
        assign_rank(trial, 1 if trial.target.word_id == 0 else 4) for trial in make_trials(3, 2)
    ]
    scores = compute_ranking_metrics(list(map(summarize_trial, trials)))
    assert (scores.trial_count, scores.word_count, scores.mean_candidate_count) == (10, 5, 9)
    assert (
        scores.precision.value == compute_summary_metrics(trials)["precision"] == pytest.approx(0.2)
    )
    assert (
        scores.mrr.value == compute_summary_metrics(trials)["mrr"] == pytest.approx(0.2 + 0.8 / 4)
    )
    assert scores.chance_precision == pytest.approx(1 / 9)
    assert scores.chance_mrr == pytest.approx(0.3143, abs=1e-4)
    assert scores.chance_within_precision == pytest.approx(0.6 / 5 + 0.4 / 3)
    assert scores.side_baseline == pytest.approx(0.6 / 3 + 0.4 / 2)
    assert scores.side_and_pos_baseline == pytest.approx(0.8 / 2 + 0.2)
    assert scores.mean_same_alternation_count == pytest.approx(0.6 * 4 + 0.4 * 2)


def test_side_baseline_matches_random_ranking_within_side():
    rng = random.Random(0)

    def rank_by_side(trial):
        side = trial.sibling.alternation, trial.sibling.meta_sense
        is_other_side = [
            (token.alternation, token.meta_sense) != side for token in trial.candidates
        ]
        return summarize_trial(
            trial.rank_candidates([penalty + rng.random() for penalty in is_other_side])
        )

    scores = compute_ranking_metrics(
        list(map(rank_by_side, make_trials(3, 6, 12, trials_per_token=40)))
    )
    assert scores.precision.value == pytest.approx(scores.side_baseline, abs=0.02)
    assert scores.side_baseline > 5 * scores.chance_precision


def test_within_precision_ignores_other_alternations():
    def rank_other_alternations_first(trial):
        is_same_alternation = [
            token.alternation == trial.target.alternation for token in trial.negatives
        ]
        return summarize_trial(trial.rank_candidates([*is_same_alternation, 0.5]))

    scores = compute_ranking_metrics(list(map(rank_other_alternations_first, make_trials(3, 3))))
    assert (scores.precision.value, scores.within_precision.value) == (0, 1)
    assert scores.precision.interval is None


def test_confidence_interval_is_unchanged_by_repeated_trials():
    def estimate_precision(trials_per_token):
        trials = make_trials(20, trials_per_token=trials_per_token)
        return compute_ranking_metrics(
            [summarize_trial(assign_rank(trial, 1 + trial.target.word_id % 2)) for trial in trials]
        ).precision

    assert estimate_precision(1) == estimate_precision(10)
    assert estimate_precision(1).interval == pytest.approx((0.3, 0.7), abs=0.06)


def test_build_report_orients_direction_from_sibling_to_target():
    trials = [
        assign_rank(trial, 1 if trial.target.meta_sense == "fod" else 2)
        for trial in make_trials(3, 3)
    ]
    report = build_report(
        list(map(summarize_trial, trials)),
        {"anm-fod": AlternationKind.METONYMY, "anm-hum": AlternationKind.METAPHOR},
    )
    assert report.by_direction[Pattern("anm", "fod")].precision.value == 1
    assert report.by_direction[Pattern("fod", "anm")].precision.value == 0
    assert [(kind, metrics.precision.value) for kind, metrics in report.by_kind.items()] == [
        ("metaphor", 0),
        ("metonymy", 0.5),
    ]
    assert {pos: scores.word_count for pos, scores in report.by_pos.items()} == {
        "noun": 4,
        "verb": 2,
    }


def test_classify_alternation_returns_majority_label(synthetic_workspace):
    patterns = PatternIndex(
        InMemorySource("some", [make_annotated_word("goose")]), synthetic_workspace.meta_senses
    )
    kinds = [
        classify_alternation(patterns, name)
        for name in ("anm-fod", "fod-anm", "anm-hum", "art-fod")
    ]
    assert kinds == ["metonymy", "metonymy", "metaphor", "neither"]
    assert classify_alternations(synthetic_workspace, ["anm-fod"]) is None


def test_eval_command_labels_warm_start_and_never_defaults_to_it(synthetic_workspace, run_chainkit):
    run = create_run_directory(synthetic_workspace.project, ranking_config.KIND, "warm", 0, {}, {})
    trials = [ranking_trials.AdapterTrial(None, [word]) for word in "abcd"]
    estimates = ranking_evaluation.compare_encoders(
        trials, {"pretrained": [1, 2, 2, 2], "adapter": [1, 1, 1, 4]}
    )
    scores = {"trials": 4, "words": 4} | {
        name: estimate._asdict() for name, estimate in estimates.items()
    }
    (run.directory / ranking_evaluation.SCORES_FILE).write_text(json.dumps({"all": scores}))
    append_events(run, RunStarted(1, "here"), RunEnded(RunStatus.FINISHED))
    assert "warm is a warm start" in run_chainkit("sworme", "eval", "warm").stdout
    output = json.loads(run_chainkit("sworme", "eval", "warm", "--json").stdout)
    assert (output["warm_start"], output["precision"], output["trials"]) == (True, 0.75, 4)
    run_chainkit("sworme", "eval", status=2)


def test_score_alternation_matches_manual_calculation(synthetic_workspace):
    similarity = WuPalmerSimilarity(synthetic_workspace.lexicon)
    assert similarity.score_alternation("anm-hum") == pytest.approx(2 * 2 / (3 + 3))
    assert similarity.score_alternation("anm-fod") == pytest.approx(2 * 1 / (3 + 2))
    assert similarity.score_alternation("anm-lfr") == pytest.approx(2 * 2 / (3 + 2))


def test_alternation_kinds_and_similarity_on_real_data(real_workspace):
    kinds = classify_alternations(real_workspace, ["anm-fod", "anm-hum"])
    assert kinds == {"anm-fod": "metonymy", "anm-hum": "metaphor"}
    assert WuPalmerSimilarity(real_workspace.lexicon).score_alternation("art-atr") == 0.25
