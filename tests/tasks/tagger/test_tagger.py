"""The tagger on a synthetic WordNet with a tiny encoder, and the shipped weights on real data."""

import random

import pytest

from chainkit.tasks.tagger.sense_index import TokenSpan

pytest.importorskip("torch", reason="needs the models extra")

import torch

from chainkit.corpus.readers.jsonl import read_jsonl
from chainkit.corpus.sentences import Sentence, Token
from chainkit.corpus.tagging import WEIGHTS_FILE, iter_passages
from chainkit.lexicon.lexicon import open_wordnet
from chainkit.model_names import MINILM
from chainkit.progress import ignore_progress
from chainkit.runs.lifecycle import execute_run
from chainkit.runs.run import create_run_directory
from chainkit.storage.paths import get_package_data_path
from chainkit.tasks.tagger.data import iter_noun_examples, iter_sense_examples
from chainkit.tasks.tagger.evaluation import evaluate_tagger
from chainkit.tasks.tagger.modeling import encoding, loading, stages, train
from chainkit.tasks.tagger.modeling import model as tagger_model
from chainkit.tasks.tagger.modeling.encoding import EncodedPassages
from chainkit.tasks.tagger.modeling.predict import Tagger
from chainkit.tasks.tagger.modeling.sense_features import GlossEmbeddings, SenseFeatures
from chainkit.tasks.tagger.modeling.sense_tensors import TensorSenseIndex
from chainkit.tasks.tagger.modeling.weights import (
    MentionDetector,
    TaggerWeights,
    pool_topical_views,
)
from chainkit.training.embeddings import SentenceEncoder
from chainkit.workspace import Workspace
from tests.synthetic_wordnet import install_wordnet, make_sense_key, make_sentence

XML = """<corpus><text id="d0"><sentence id="d0.s0">
<wf>q</wf><instance id="t0" lemma="blab" pos="NOUN">blab</instance>
<instance id="t1" lemma="fly" pos="VERB">fly</instance>
<instance id="t2" lemma="zebra" pos="NOUN">zebra</instance>
<wf>z</wf><instance id="t3" lemma="sea_cow" pos="NOUN">sea cows</instance>
</sentence></text></corpus>"""


def generate_semcor(*_, **__):
    """A word is an animal after `z`, food after `q`, and not a noun after `j`."""
    rng = random.Random(0)
    for number in range(2400):
        words = rng.choices(["blab", "fly", "sea_cow"], k=3)
        markers = rng.choices([("z", "/anm"), ("q", "/fod"), ("j", "")], k=3)
        text = " ".join(
            f"{marker} {word}{tag}" for word, (marker, tag) in zip(words, markers, strict=True)
        )
        yield make_sentence(text, id=f"text{number // 120}.{number}")


@pytest.fixture(scope="module")
def trained_run(encoder, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHAINKIT_HOME", str(tmp_path_factory.mktemp("trained")))
        patch.setenv("CHAINKIT_PROJECT", "")
        patch.setattr(train, "read_semcor", generate_semcor)
        patch.setattr(stages, "BATCH_SIZE", 32)
        install_wordnet()
        run = create_run_directory(
            Workspace.open().project, "tagger", "toy", 0, {"encoder": encoder}, {}
        )
        end_event = execute_run(run)
    assert run.get_status() == "finished", end_event.message
    return run


@pytest.fixture
def tag_command(synthetic_workspace, trained_run, cli):
    return lambda *arguments, **options: cli(
        "corpus",
        "tag",
        *arguments,
        "--run",
        "toy",
        "--project",
        trained_run.project_directory,
        **options,
    )


def test_training_exceeds_most_frequent_sense_baseline(trained_run):
    scores = trained_run.history.result.scores
    assert scores["commonest sense"] < 0.6
    assert scores["accuracy"] > 0.9 and scores["noun F1"] > 0.9


def test_tag_detects_and_tags_nouns_in_raw_text(tag_command, tmp_path):
    (tmp_path / "a.txt").write_text("q blab j fly z sea cow")
    assert tag_command("a.txt", "-o", "a.jsonl", "--json")["tags"] == 2
    (tagged,) = read_jsonl(tmp_path / "a.jsonl")
    assert [(token.text, token.key) for token in tagged.tokens[1::2]] == [
        ("blab", make_sense_key("blab", "fod")),
        ("fly", None),
        ("sea cow", make_sense_key("sea cow", "anm")),
    ]
    assert 0.5 < tagged.tokens[1].confidence <= 1
    assert tagged.tagged_by.startswith("model-labelled")


def test_tag_writes_keys_only_for_wordnet_noun_instances(tag_command, tmp_path):
    (tmp_path / "a.xml").write_text(XML)
    tag_command("a.xml", "-o", "a.key", "--keys")
    expected = f"t0 {make_sense_key('blab', 'fod')}\nt3 {make_sense_key('sea cow', 'anm')}\n"
    assert (tmp_path / "a.key").read_text() == expected


def test_tag_rejects_project_database_as_output(tag_command, trained_run, tmp_path):
    (tmp_path / "a.txt").write_text("q blab")
    output = trained_run.project_directory / "project.sqlite"
    assert "a project database file" in tag_command("a.txt", "-o", output, status=2)


@pytest.mark.parametrize("text", ["?", "\u200b ¶", "日本語 [b] 🐄", "a" * 5000, "blab " * 3000])
def test_tag_preserves_unusual_text(tag_command, tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    tag_command("a.txt", "-o", "a.jsonl")
    written = "".join(t.text for s in read_jsonl(tmp_path / "a.jsonl") for t in s.tokens)
    assert written == text.replace(" ", "").replace("\u200b", "")


def test_get_tagged_copy_reuses_cache(synthetic_workspace, trained_run, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "get_package_data_path", lambda name: trained_run.directory / name)
    (text := tmp_path / "a.txt").write_text("q blab")
    copy = loading.get_tagged_copy(text, ignore_progress)
    assert next(read_jsonl(copy)).tokens[1].key
    monkeypatch.setattr(loading, "load_tagger", None)
    assert loading.get_tagged_copy(text, ignore_progress) == copy


def test_evaluate_tagger_computes_expected_accuracy(synthetic_workspace, trained_run):
    def make_noun(word, *codes):
        first, *others = (make_sense_key(word, code) for code in codes)
        return Token(word, first, lemma=word, pos="NOUN", id=word, other_keys=tuple(others))

    nouns = make_noun("blab", "hum", "fod"), make_noun("fly", "anm"), make_noun("sea cow", "hum")
    tokens = Token("q"), nouns[0], Token("z"), nouns[1], Token("z"), nouns[2]
    tagger = Tagger(trained_run.directory / WEIGHTS_FILE, synthetic_workspace.lexicon)
    scores = evaluate_tagger(tagger, [Sentence(tokens)], ignore_progress)
    assert (scores.nouns, scores.tagger.sense, scores.first_sense.sense) == (3, 2 / 3, 1 / 3)
    assert (scores.tagger.meta_sense, scores.raw_text.sense) == (2 / 3, 2 / 3)


def test_encoded_passages_splits_long_sentence_into_chunks(encoder, monkeypatch):
    monkeypatch.setattr(encoding, "MAX_SUBWORD_TOKENS", 4)
    chunked = EncodedPassages(
        SentenceEncoder(encoder), [[make_sentence("ab cd ef gh")]]
    ).gather_views([TokenSpan(0, 2, 4)])
    single_chunk = EncodedPassages(
        SentenceEncoder(encoder), [[make_sentence("ef gh")]]
    ).gather_views([TokenSpan(0, 0, 2)])
    assert torch.allclose(chunked[:, 0], single_chunk[:, 0], atol=1e-2)
    assert chunked[:, 1].any() and not single_chunk[:, 1].any()


def test_context_vector_excludes_own_sentence_unless_single(encoder):
    encoded = EncodedPassages(
        SentenceEncoder(encoder),
        [[make_sentence("ab"), make_sentence("cd")], [make_sentence("ef")]],
    )
    sentence_vectors, context_vectors = encoded.gather_views(
        [TokenSpan(number, 0, 1) for number in range(3)]
    )[:, -2:].unbind(1)
    assert torch.allclose(context_vectors, 2 * sentence_vectors[[1, 0, 2]], atol=1e-5)


def test_encoded_passages_normalizes_quotation_marks(encoder):
    sentence_encoder = SentenceEncoder(encoder)
    sentence_encoder.load_model()[0].add_tokens(['"', "'s"])
    sentence_encoder.load_model()[1].resize_token_embeddings(
        len(sentence_encoder.load_model()[0]), mean_resizing=False
    )
    straight, curly, treebank = (
        EncodedPassages(sentence_encoder, [[make_sentence(text)]]).gather_views(
            [TokenSpan(0, 1, 2)]
        )
        for text in ('" ab \'s "', "“ ab ’s ”", "`` ab 's ''")
    )
    assert torch.equal(straight, curly) and torch.equal(straight, treebank)


def test_iter_noun_examples_labels_names_and_idiom_parts_negative(synthetic_workspace):
    tokens = Token("Mr. Blab", "person%1:03:00::"), Token("on the fly", "x%4:02:00::")
    mixed = Sentence((*tokens, *make_sentence("sea_cow/anm").tokens))
    examples = iter_noun_examples([[mixed]], TensorSenseIndex(synthetic_workspace.lexicon))
    assert {x.mention.text: x.is_noun for x in examples} == {
        "Blab": False,
        "fly": False,
        "sea cow": True,
    }


@pytest.fixture
def make_features(synthetic_workspace, encoder):
    senses = TensorSenseIndex(synthetic_workspace.lexicon)
    glosses = GlossEmbeddings(senses, SentenceEncoder(encoder), ignore_progress)

    def build_features(*texts):
        tagged = (make_sentence(text, id=f"{number}.1") for number, text in enumerate(texts))
        examples = list(iter_sense_examples(list(iter_passages(tagged)), senses))
        candidates = senses.build_candidates([examples[0].mention], glosses.is_capitalized)
        topics = torch.eye(16)[[example.document_index for example in examples]]
        return SenseFeatures(
            glosses, torch.zeros_like(glosses.vectors[:, 0]), examples, topics
        ), candidates

    return build_features


def test_compute_features_excludes_own_document(make_features):
    def compute_features(*texts):
        features, candidates = make_features(*texts)
        return features.compute_features(
            candidates, torch.tensor([0]), torch.ones(1, encoding.VIEW_COUNT, 16)
        )

    expected = compute_features("blab/anm blab/anm", "blab/hum")
    assert torch.allclose(expected, compute_features("blab/fod", "blab/hum"), atol=1e-6)
    assert not torch.allclose(
        expected, compute_features("blab/anm blab/anm", "blab/art"), atol=1e-2
    )


def test_compress_weights_preserves_probabilities(make_features, tmp_path):
    features, candidates = make_features("blab/anm", "blab/hum")
    torch.manual_seed(0)
    model = tagger_model.SenseClassifier(features.glosses, []).eval()
    views = torch.randn(500, encoding.VIEW_COUNT, 16) / 4
    center = torch.zeros(encoding.VIEW_COUNT, 16)
    tagger_model.compress_weights(
        "name", MentionDetector(16), model, features, center, views
    ).save_arrays(tmp_path / "weights")
    rows = features.glosses.rows[candidates.sense_ids]
    similarities = features.compute_sense_vectors(rows) @ pool_topical_views(views)[0]
    exact = model(
        views,
        candidates,
        rows,
        torch.cat([features.compute_priors(candidates.sense_ids), similarities], 1),
    )
    compressed = TaggerWeights.from_file(tmp_path / "weights").compute_logits(views, candidates)
    assert torch.allclose(compressed.softmax(0), exact.softmax(0), atol=0.03)
    assert exact.softmax(0).std() > 0.1


def test_meta_senses_command_prints_codes(synthetic_workspace, cli):
    assert cli("corpus", "meta-senses", "Flies", "--json")[make_sense_key("fly", "fod")] == "fod"
    assert "anm animal" in cli("corpus", "meta-senses", "fly")


def test_shipped_weights_are_small_and_match_wordnet(real_workspace):
    weights, senses = (
        TaggerWeights.from_file(get_package_data_path(WEIGHTS_FILE)),
        TensorSenseIndex(open_wordnet()),
    )
    assert get_package_data_path(WEIGHTS_FILE).stat().st_size < 5_000_000
    assert weights.encoder == MINILM
    assert len(weights.synset_indices) == senses.sense_count
    assert weights.is_capitalized[senses.get_sense_ids("turkey")].tolist() == [
        False,
        True,
        False,
        False,
        False,
    ]
    assert (
        weights.synset_indices[senses.get_sense_ids("car")[0]]
        == weights.synset_indices[senses.get_sense_ids("machine")[-1]]
        != 0
    )
