"""Tests of `sworme rank` and adapter training that need a model."""

import zlib

import pytest

pytest.importorskip("torch", reason="needs the models extra")

import msgspec
import torch

from chainkit.corpus.readers.raw import tokenize_text
from chainkit.corpus.sentences import Sentence, Token
from chainkit.corpus.tagging import WEIGHTS_FILE
from chainkit.errors import UnavailableError, UsageError
from chainkit.lexicon.morphology import Form
from chainkit.runs.events import RunStatus
from chainkit.runs.lifecycle import execute_run
from chainkit.runs.run import create_run_directory
from chainkit.storage.paths import get_package_data_path
from chainkit.tasks.ranking.data import (
    EXAMPLES_FILE,
    AdapterDataset,
    SubstitutionExample,
    assign_roles,
)
from chainkit.tasks.ranking.modeling import predict
from chainkit.tasks.ranking.modeling import train as adapter_training
from chainkit.tasks.ranking.modeling.model import (
    ADAPTER_FILE,
    ENCODER,
    CandidateEncoder,
    merge_adapter,
    serialize_adapter,
)
from chainkit.tasks.ranking.modeling.run_scorer import RunScorer
from chainkit.tasks.ranking.queries import RankingQuery, ResolvedTarget
from chainkit.tasks.ranking.vocabulary import (
    VOCABULARY_FILE,
    CandidateVocabulary,
    VocabularyEntry,
    load_bundled_vocabulary,
)
from chainkit.tasks.sworme.config import Objective
from chainkit.tasks.sworme.data import create_run
from chainkit.tasks.sworme.tokenization import UNK_ID
from chainkit.tasks.tagger.modeling.predict import Tagger
from chainkit.training.optimization import get_trainable_parameters
from chainkit.training.pretrained import Backbone, PretrainedLoader
from chainkit.training.span_encoding import TargetSpan, embed_spans, encode_spans
from tests.synthetic_wordnet import WORDS, build_synthetic_dataset, make_alternating_sentences

SENTENCE = "She grasped the idea at once."


@pytest.fixture(scope="module")
def candidate_encoder():
    try:
        return CandidateEncoder(PretrainedLoader(ENCODER))
    except UnavailableError:
        pytest.skip(f"needs {ENCODER}")


@pytest.fixture
def small_vocabulary(candidate_encoder, real_workspace, monkeypatch):
    """Restrict the vocabulary to frequent words, because embedding all of it is slow."""
    entries = load_bundled_vocabulary().entries
    frequent_words = CandidateVocabulary(
        entry for entry in entries if sum(entry.counts.values()) >= 25 or entry.word == "grasp"
    )
    monkeypatch.setattr(predict, "load_bundled_vocabulary", lambda: frequent_words)
    yield
    predict._load_pretrained_scorers.cache_clear()


def test_candidate_encoder_matches_full_tokenization(candidate_encoder):
    encoded_spans = candidate_encoder(
        TargetSpan("It was a neck, long.", 9, 13), ["isthmus", "hour", "unit"]
    )
    texts = [
        candidate_encoder.pretrained.tokenizer.decode(word.input_ids[1:-1])
        for word in encoded_spans
    ]
    expected = ["a neck", "an isthmus", "an hour", "a unit"]
    assert texts == [f"it was {phrase}, long." for phrase in expected]
    assert (
        candidate_encoder.pretrained.tokenizer.decode(
            encoded_spans[1].input_ids[slice(*encoded_spans[1][1:])]
        )
        == "isthmus"
    )


def test_merge_adapter_matches_peft(encoder, tmp_path):
    pretrained = PretrainedLoader(encoder)
    adapted = pretrained.load_backbone(lora=True).eval()
    baseline = Backbone(pretrained.load_base_model()).eval()
    for weight in get_trainable_parameters(adapted):
        torch.nn.init.normal_(weight, std=0.2)
    (tmp_path / "adapter").write_bytes(serialize_adapter(adapted))
    words = encode_spans(pretrained, [TargetSpan("a long neck", 7, 11)], 9)
    merged = embed_spans(merge_adapter(baseline, tmp_path / "adapter"), words)
    assert torch.allclose(merged, embed_spans(adapted, words), atol=1e-2)
    assert not torch.allclose(merged, embed_spans(baseline, words), atol=1e-2)


def test_bundled_adapter_is_within_size_limit():
    assert get_package_data_path(ADAPTER_FILE).stat().st_size < 1_500_000


def test_rank_candidates_yields_partial_results_until_complete(small_vocabulary, monkeypatch):
    query = RankingQuery(SENTENCE, "grasp", user_candidates=("Took", "fathom", "🦆"))
    first, *_, last = predict.Ranker(None).rank_candidates(query)
    assert [len(column.rows) for column in first.columns] == [10, 0]
    assert last.is_complete and not first.is_complete
    assert (last.target.lemma, last.target.pos, last.target.meta_sense) == ("grasp", "v", "psy")
    adapted, baseline = ([row.candidate for row in column.rows] for column in last.columns)
    assert adapted != baseline and set(adapted) == set(baseline) and len(adapted) >= 101
    assert "understand" in adapted[:5]
    user_forms = {row.candidate: row.form for row in last.columns[0].rows if row.is_user_candidate}
    assert (user_forms, last.skipped) == ({"take": "took", "fathom": "fathomed"}, ("🦆",))

    monkeypatch.setattr(predict.EncoderScorer, "can_encode", lambda self, form: False)
    with pytest.raises(UsageError, match="has no candidate"):
        next(predict.Ranker(None).rank_candidates(query))


def test_rank_command_works_without_dataset(small_vocabulary, cli):
    arguments = (
        "sworme",
        "rank",
        "Two [bold] necks, long necks\x1b[2J.",
        "--target",
        "neck",
        "--nth",
        2,
    )
    rows = cli(*arguments, "--meta-sense", "Artifact", "--json")
    assert len(rows) == 100
    assert [row["distance"] for row in rows] == sorted(row["distance"] for row in rows)
    assert sum(row["meta_sense"] == "art" for row in rows) >= 30
    output = cli(*arguments, "--top", 3, "--candidate", "spout, tax return")
    for expected in ("Two [bold] necks, long [necks]␛", "warm start", "tax returns (yours)"):
        assert expected in output


@pytest.mark.parametrize(
    ("options", "cause"),
    [(("--nth", 2), "1 time"), (("--run", "none"), "No run"), (("--pos", "x"), "part of speech")],
)
def test_rank_command_rejects_invalid_options_before_loading_model(cli, options, cause):
    assert cause in cli("sworme", "rank", SENTENCE, "--target", "idea", *options, status=2)


def test_run_scorer_encodes_held_out_words_as_partitioned_tokens(synthetic_workspace):
    build_synthetic_dataset(synthetic_workspace, make_alternating_sentences(WORDS))
    run = create_run(
        synthetic_workspace, objective=Objective.MLM, overrides={"width": 8, "mlm_epochs": 1}
    )
    assert execute_run(run).status is RunStatus.FINISHED
    scorer = RunScorer(run)
    held_out = next(word for word in WORDS if word not in scorer._vocabulary)
    trained = next(word for word in WORDS if word in scorer._vocabulary)
    target = ResolvedTarget(4, 4 + len(held_out), held_out, "n", "fod", ())
    with torch.no_grad():
        distances = scorer.compute_distances(
            f"The {held_out} was fod .", target, [held_out, trained]
        )
    assert (distances > 0).all(), "as a candidate, the target word must use its sibling token"
    assert scorer._encode_context(held_out) == [UNK_ID]
    assert not scorer.can_encode("zebra")
    with pytest.raises(UsageError, match="“zebra” is not in the vocabulary"):
        scorer.compute_distances(
            "The zebra", ResolvedTarget(4, 9, "zebra", "n", "anm", ()), [trained]
        )


def test_adapter_run_trains_evaluates_and_exports(
    synthetic_workspace, encoder, monkeypatch, tmp_path, cli
):
    monkeypatch.setattr(adapter_training, "ENCODER", encoder)
    names = [first + second + "ox" for first in "bcdfgh" for second in "aeiu"]
    words = CandidateVocabulary(VocabularyEntry(name, "n", {"art": 1}) for name in names)
    examples = [
        SubstitutionExample(f"a {name}", 2, 6, name, "n", Form.BASE, "psy", (names[index - 5],))
        for index, name in enumerate(names)
    ]
    compressed = zlib.compress(
        msgspec.json.encode(AdapterDataset(examples, assign_roles(words, 0)))
    )
    data = {VOCABULARY_FILE: words.to_bytes(), EXAMPLES_FILE: compressed}
    run = create_run_directory(
        synthetic_workspace.project,
        "adapter",
        "my-adapter",
        0,
        {"ship_to": str(tmp_path / "out")},
        data,
    )
    assert execute_run(run).status is RunStatus.FINISHED
    baseline = Backbone(PretrainedLoader(encoder).load_base_model())
    adapted = merge_adapter(baseline, tmp_path / "out" / ADAPTER_FILE)
    assert not all(map(torch.equal, baseline.parameters(), adapted.parameters()))
    assert (tmp_path / "out" / VOCABULARY_FILE).read_bytes() == words.to_bytes()
    assert cli("sworme", "eval", "my-adapter", "--json")["warm_start"]


def test_rank_candidates_normalizes_pasted_text(small_vocabulary):
    pasted = "I won’t say who \ufb01rst gras\u00ad\nped the idea."
    *_, actual = predict.Ranker(None).rank_candidates(
        RankingQuery(pasted, "grasp", user_candidates=("quiz",))
    )
    clean = RankingQuery(
        "I won't say who first grasped the idea.", "grasp", user_candidates=("quiz",)
    )
    *_, expected = predict.Ranker(None).rank_candidates(clean)
    assert actual.columns == expected.columns
    assert pasted[actual.target.start : actual.target.end] == "gras\u00ad\nped"
    assert "quizzed" in [row.form for row in actual.columns[0].rows]


def test_bundled_tagger_finds_eponymous_compound(candidate_encoder, real_workspace):
    tokens = tuple(map(Token, tokenize_text("Spelling was always his Achilles’ heel.")))
    (tagged,) = Tagger(get_package_data_path(WEIGHTS_FILE), real_workspace.lexicon).tag_passages(
        [[Sentence(tokens)]]
    )
    assert (tagged.tokens[-2].text, tagged.tokens[-2].lemma) == ("Achilles' heel", "achilles' heel")
