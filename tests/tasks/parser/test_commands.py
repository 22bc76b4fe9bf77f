"""`chainkit parser`, from training to scoring."""

import json
import math
import subprocess
import sys

import pytest

pytest.importorskip("torch", reason="needs the models extra")

import numpy as np
from msgspec.structs import replace

from chainkit.chains.rules import check
from chainkit.formats.release import read_release, write_release
from chainkit.project import submissions
from chainkit.runs.events import RunStatus
from chainkit.runs.run import open_run
from chainkit.tasks.parser import metadata
from chainkit.tasks.parser.data import load_run_split
from chainkit.tasks.parser.modeling import trainer
from chainkit.tasks.parser.modeling.ensemble import ParserEnsemble
from chainkit.tasks.parser.modeling.predict import create_predictor
from chainkit.training.embeddings import SentenceEncoder
from chainkit.tui.annotate.session import AnnotationSession
from tests.support import make_word


@pytest.fixture
def train(cli, encoder):
    def train_run(name, *options, status=0):
        quick = ["--encoder", encoder, "--members", "2", "--epochs", "8"]
        return cli("parser", "train", "--name", name, *quick, *options, status=status)

    return train_run


@pytest.mark.parametrize("model", ["biaffine", "mpd"])
def test_paper_preset_uses_appendix_c(annotated_workspace, train, model):
    train("paper", "--model", model, "--preset", "paper", "--members", "1", "--epochs", "1")
    run = open_run(annotated_workspace.project, "paper")
    parser = ParserEnsemble.from_file(metadata.get_run_weights_path(run))
    optimizer = trainer.create_member_optimizer(parser.metadata.config, parser.members[0])
    assert (optimizer.defaults["lr"], optimizer.defaults["betas"]) == (5e-5, (0.9, 0.9))
    assert run.get_status() is RunStatus.FINISHED
    assert run.history.evaluations[-1].step == math.ceil(len(load_run_split(run).train) / 32)
    if model == "biaffine":
        assert parser.members[0].arcs.bilinear_weight.shape == (1, 2048, 2048)
    assert "no preset “paper”" in train("ours", "--preset", "paper", status=2)


def test_n_best_size_is_at_most_sense_count_plus_one(annotated_workspace, train):
    train("random", "--model", "random")
    source = annotated_workspace.open_source("run:random")
    parses = map(source.get_parse, source.forms())
    assert max(len(parse.forests) - len(parse.word.senses) for parse in parses) == 1


def test_eval_excludes_gold_derived_from_suggestions(annotated_workspace, cli):
    assert cli("parser", "eval", "star", "--json")["words"] == 60
    readings = annotated_workspace.open_source("ana").readings("w7")
    submissions.submit_readings(
        annotated_workspace.project, "ana", readings, suggestion="run:earlier"
    )
    assert cli("parser", "eval", "star", "--json")["words"] == 59
    assert "suggestion: w7" in cli("parser", "eval", "star")


def test_eval_includes_dev_words_only_with_on_all(annotated_workspace, train, cli):
    train("ours", "--epochs", "1")
    split = load_run_split(open_run(annotated_workspace.project, "ours"))
    arguments = "parser", "eval", "ours", "--source", "ana", "--json"
    assert cli(*arguments)["words"] == len(split.test)
    assert cli(*arguments, "--on", "all")["words"] == len(split.test) + len(split.dev)


def test_train_eval_compare_and_predict_end_to_end(annotated_workspace, train, cli, tmp_path):
    assert "small dataset" in train("ours")
    run = open_run(annotated_workspace.project, "ours")
    split, weights = (
        load_run_split(run),
        metadata.read_model_metadata(metadata.get_run_weights_path(run)),
    )
    assert (list(weights.training_words), list(weights.validation_words)) == (
        split.train,
        split.dev,
    )

    scores = cli("parser", "eval", "--on", "test", "--json")
    assert (scores["parser"], scores["words"]) == ("ours", 6)
    assert min(scores["los"], scores["uuas"], scores["ulas"]) > 0.85
    assert "selected its checkpoint" in cli("parser", "eval", "ours")

    compared = cli("parser", "compare", "ours", "star", "random", "--on", "test", "--json")
    ours, star, _ = compared["parsers"]
    assert ours["ulas"] == scores["ulas"] > star["ulas"]
    assert compared["differences"][2]["gain"] == pytest.approx(ours["ulas"] - star["ulas"])
    assert "ours − star" in cli("parser", "compare", "ours", "star")

    (tmp_path / "words.txt").write_text("OF33\n\nof2\n")
    cli("parser", "predict", "of1", "of2", "--words", "words.txt", "--run", "ours", "-o", "p.json")
    predicted = read_release(tmp_path / "p.json")
    assert predicted.forms() == ["of1", "of2", "of33"]
    for word in predicted:
        assert word.model_labelled and not check(word)
        assert all(0 <= s.edge_probability <= s.label_probability <= 1 for s in word.senses)
    # Annotate suggests from the run, so it has parsed the words that nobody annotated.
    assert annotated_workspace.open_source("run:ours")["of33"] == predicted["of33"]
    assert create_predictor(annotated_workspace, run)("of2").best == predicted["of2"]

    assert "trained on 48" in cli("parser", "predict", "--all", "--run", "ours", "-o", "all.json")
    assert len(read_release(tmp_path / "all.json")) == 62
    assert cli("parser", "score", "ana", "run:ours", "--json")["words"] == 12
    assert "did you mean of33" in cli("parser", "predict", "of333", "-o", "x.json", status=1)
    assert not (tmp_path / "x.json").exists()


def test_eval_rejects_training_words(annotated_workspace, train, cli, tmp_path):
    train("ours", "--epochs", "1")
    split = load_run_split(open_run(annotated_workspace.project, "ours"))
    leaky = {"train": [], "dev": [], "test": [*split.test, split.train[0].upper()]}
    (tmp_path / "leaky.json").write_text(json.dumps(leaky))
    error_output = cli("parser", "eval", "ours", "--on", "test", "--split", "leaky.json", status=1)
    assert f"trained on 1 of these 7 words: {split.train[0]}" in error_output
    assert "Refusing" in cli("parser", "eval", "ours", "--on", "train", status=1)
    assert "Refusing" in cli("parser", "compare", "ours", "star", "--on", "all", status=1)
    unsplit = cli("parser", "eval", "ours", "--source", "ana", "--on", "test", "--json")
    assert unsplit["words"] == len(split.test), "dev words must be excluded from the test set"


def test_score_excludes_training_words_of_exported_parses(annotated_workspace, train, cli):
    train("ours", "--epochs", "1")
    cli("parser", "predict", "--all", "--run", "ours", "-o", "predicted.json")
    cli("export", "--source", "run:ours", "-o", "exported.json")
    for word in load_run_split(open_run(annotated_workspace.project, "ours")).train[:2]:
        cli("parser", "predict", word, "--run", "ours", "-o", "one.json")
        cli("import", "one.json", "--as", "bot")
    for file in ("predicted.json", "exported.json"):
        assert cli("parser", "score", "ana", file, "--json")["words"] == 12
    assert "2 words that the parser trained on" in cli("parser", "score", "ana", "bot", status=1)


def test_predict_overwrites_only_model_labelled_output(annotated_workspace, train, cli, tmp_path):
    train("ours", "--model", "star")
    cli("export", "--source", "ana", "-o", "gold.json")
    (tmp_path / "words.txt").write_text("of2\n")
    predict = ["parser", "predict", "--words", "words.txt", "--run", "ours", "-o"]
    for path, cause in [
        (annotated_workspace.project.directory / "project.sqlite", "a project database file"),
        (tmp_path / "gold.json", "not model-labelled"),
        (tmp_path / "words.txt", "being read"),
    ]:
        before = path.read_bytes()
        assert cause in cli(*predict, path, status=2)
        assert path.read_bytes() == before
    cli(*predict, "p.json", "of33")
    cli(*predict, "p.json")
    assert read_release(tmp_path / "p.json").forms() == ["of2"]


def test_suggestion_comes_from_newest_trainable_run(annotated_workspace, train):
    for name in ("old", "new"):
        train(name, "--epochs", "1", "--members", "1")
    train("baseline", "--model", "random")
    assert AnnotationSession(annotated_workspace).get_suggestion("of2")[0] == "run:new"


@pytest.mark.parametrize("model", ["biaffine", "mpd", "star", "random"])
def test_train_runs_each_baseline_on_custom_split(annotated_workspace, train, cli, tmp_path, model):
    words = annotated_workspace.open_source("ana").forms()
    split = {"train": words[:30], "dev": words[30:40], "test": words[40:]}
    (tmp_path / "split.json").write_text(json.dumps(split))
    train(model, "--model", model, "--split", "split.json", "--epochs", "2")
    scores = cli("parser", "eval", model, "--on", "test", "--json")
    assert scores["words"] == 20 and scores["n_best"]["uuas"] >= scores["uuas"]
    source = annotated_workspace.open_source(f"run:{model}")
    assert not any(check(word) for f in source.forms() for word in source.get_parse(f).n_best)


def test_resumed_run_matches_uninterrupted_run(annotated_workspace, train, cli, monkeypatch):
    train("reference", "--epochs", "2")
    steps, collate_batch = [], trainer.EnsembleMemberTask.collate_batch

    def collate_and_request_stop(task, batch):
        steps.append(batch)
        if len(steps) == 8:  # in the second member's first epoch
            open_run(annotated_workspace.project, "interrupted").stop_file.touch()
        return collate_batch(task, batch)

    monkeypatch.setattr(trainer.EnsembleMemberTask, "collate_batch", collate_and_request_stop)
    train("interrupted", "--epochs", "2", status=1)
    assert "best weights so far" in cli("parser", "eval", "interrupted")
    cli("runs", "resume", "interrupted")
    reference, interrupted = (
        annotated_workspace.open_source(f"run:{name}") for name in ("reference", "interrupted")
    )
    assert all(
        reference.get_parse(f).packed_edges == interrupted.get_parse(f).packed_edges
        for f in reference.forms()
    )


def test_train_warm_starts_from_shipped_weights(
    annotated_workspace, train, cli, tmp_path, monkeypatch
):
    words = annotated_workspace.open_source("ana").forms()
    (tmp_path / "a.json").write_text(json.dumps({"train": words[:40], "dev": ["w59"], "test": []}))
    train("base", "--split", "a.json")
    base = metadata.get_run_weights_path(open_run(annotated_workspace.project, "base"))
    monkeypatch.setattr(metadata, "get_package_data_path", lambda name: base)
    (tmp_path / "b.json").write_text(
        json.dumps({"train": words[40:42], "dev": words[42:44], "test": words[44:59]})
    )
    log = cli("parser", "train", "--name", "tuned", "--split", "b.json", "--epochs", "1")
    assert "Starting from the shipped weights" in log
    assert cli("parser", "eval", "tuned", "--on", "test", "--json")["ulas"] > 0.85


def test_invalid_commands_create_no_run(spanish_workspace, cli):
    assert "has 0 annotated words" in cli("parser", "train", "--epochs", "2", status=1)
    assert "no preset" in cli("parser", "train", "--model", "mpd", "--preset", "strong", status=2)
    assert "--all" in cli("parser", "predict", "-o", "p.json", status=2)
    assert "No run is called" in cli("parser", "eval", "nobody", status=2)
    assert cli("runs", "list", "--json") == []


def test_train_without_annotations_parses_with_shipped_weights(spanish_workspace, cli, monkeypatch):
    def yield_random_vectors(self, texts, progress):
        vectors = np.random.default_rng(0).normal(size=(len(texts), 384)) / 20
        yield dict(zip(texts, vectors.astype(np.float16), strict=True))

    monkeypatch.setattr(SentenceEncoder, "_compute_embeddings", yield_random_vectors)
    monkeypatch.setattr("chainkit.training.embeddings.find_model_version", lambda name: "mock")
    assert "only parses the lexicon" in cli("parser", "train", "--name", "first")
    source, word = AnnotationSession(spanish_workspace).get_suggestion("hoja")
    assert source == "run:first" and word.model_labelled and not check(word)

    reading = replace(word, annotator="ana")
    submission = submissions.create_next_version(spanish_workspace.project, "ana", (reading,))
    submissions.append_submissions(spanish_workspace.project, [submission])
    assert cli("parser", "eval", "--json")["ulas"] == 1


def test_train_excludes_model_labelled_words(annotated_workspace, cli, tmp_path):
    words = [
        replace(word, annotator="model-labelled:x")
        for word in annotated_workspace.open_source("ana")
    ]
    write_release(tmp_path / "silver.json", words, {})
    error_output = cli("parser", "train", "--source", "silver.json", status=1)
    assert "60 readings that a model labelled" in error_output


def test_score_uses_best_gold_reading_without_torch(cli, tmp_path):
    gold = [make_word("p m1 m1", "a"), make_word("a2 p m2", "a"), make_word("p m1", "b")]
    write_release(tmp_path / "gold.json", [*gold, make_word("p p", "c")], {})
    write_release(tmp_path / "parses.json", [gold[1], make_word("m2 p", "b")], {})
    script = "import sys; sys.modules['torch'] = None; from chainkit.cli.main import main; main()"
    command = [
        sys.executable,
        "-c",
        script,
        "parser",
        "score",
        "gold.json",
        "parses.json",
        "--json",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    scores = json.loads(result.stdout)
    assert [scores[key] for key in ("los", "uuas", "ulas", "unpredicted")] == [0.6, 0.8, 0.8, 1]
    assert "no prediction: c" in result.stderr

    for shape, form, cause in [
        ("m2 m1", "b", "not a valid forest"),
        ("p m1 m1", "b", "senses of “b” differ"),
        ("p m1", "z", "no word to score"),
    ]:
        write_release(tmp_path / "bad.json", [make_word(shape, form)], {})
        assert cause in cli("parser", "score", "gold.json", "bad.json", status=1)
