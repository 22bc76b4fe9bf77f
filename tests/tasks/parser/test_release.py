"""Cross-validation, and the shipped parses and weights."""

import subprocess
import sys

import pytest

pytest.importorskip("torch", reason="needs the models extra")

from msgspec.structs import replace

from chainkit.chains.rules import check
from chainkit.errors import UsageError
from chainkit.progress import ignore_progress
from chainkit.sources.shipped_parses import PARSES_FILE_NAME, ShippedParses
from chainkit.storage.paths import get_package_data_path
from chainkit.tasks.parser import config, metadata
from chainkit.tasks.parser.data import ParserTrainRequest, create_run, load_run_split
from chainkit.tasks.parser.gold import load_gold
from chainkit.tasks.parser.modeling import release
from chainkit.tasks.parser.modeling.ensemble import ParserEnsemble
from chainkit.tasks.parser.modeling.features import FeatureExtractor
from chainkit.tasks.parser.modeling.model import InputSizes


def test_rebuild_parses_each_word_out_of_fold(annotated_workspace, encoder, tmp_path, monkeypatch):
    quick_config = config.ParserConfig(
        encoders=(encoder,), wordnet=False, ensemble_size=1, epochs=1
    )
    for preset in release.SHIPPED_PRESETS.values():
        monkeypatch.setitem(config.PARSER_PRESETS, preset, quick_config)
    run, _ = create_run(
        annotated_workspace,
        ParserTrainRequest(encoders=(encoder,), ensemble_size=1, epochs=1),
        None,
        0,
    )
    parsed, parse = [], ParserEnsemble.parse_words

    def record_parse(parser, words, *progress):
        if progress:  # the validation calls pass no progress callback
            parsed.append((parser.metadata, {features.word.form for features in words}))
        return parse(parser, words, *progress)

    monkeypatch.setattr(ParserEnsemble, "parse_words", record_parse)
    list(
        release.rebuild_shipped_files(
            run, annotated_workspace.lexicon, tmp_path / "out", ignore_progress
        )
    )

    assert sum(len(forms) for _, forms in parsed) == 60 and len(parsed) == 5
    for fold, forms in parsed:
        assert (fold.training_forms | fold.validation_forms).isdisjoint(
            forms | set(load_run_split(run).test)
        )
    source = ShippedParses(annotated_workspace, tmp_path / "out" / PARSES_FILE_NAME)
    assert len(source) == 62
    for form in load_run_split(run).dev:
        stored, exact = (
            source.get_parse(form),
            annotated_workspace.open_source(f"run:{run.name}").get_parse(form),
        )
        assert stored.forests == exact.forests
        assert stored.edges == pytest.approx(exact.edges, abs=1e-3)


def test_shipped_parses_are_valid_and_cover_all_polysemous_nouns(real_workspace):
    source = real_workspace.open_source("model")
    polysemous = {
        form for form, senses in real_workspace.lexicon.get_sense_counts().items() if senses > 1
    }
    assert set(source.forms()) == polysemous and len(polysemous) == 15935
    assert get_package_data_path(PARSES_FILE_NAME).stat().st_size <= 3_000_000
    assert all(word.model_labelled and not check(word) for word in source)
    head = source.get_parse("Head")
    assert head.edges.sum(axis=(1, 2)) == pytest.approx([1] * 33, abs=0.01)
    assert len(head.n_best) > 1 and not any(map(check, head.n_best))
    assert source.get("aardvark") is None


def test_shipped_parses_exceed_star_baseline_by_required_margin(real_workspace, cli):
    model, star = cli("parser", "compare", "model", "star", "--on", "all", "--json")["parsers"]
    assert model["words"] == 6500
    for metric, margin in {"los": 0.15, "uuas": 0.09, "ulas": 0.16}.items():
        assert model[metric] - star[metric] >= margin


def test_shipped_parse_loads_without_numpy(real_workspace):
    script = (
        "import sys; from chainkit.workspace import Workspace;"
        "assert Workspace.open().open_source('model')['head'].senses[0].edge_probability;"
        "assert not {'numpy', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("wordnet", [True, False])
def test_shipped_weights_match_feature_sizes_and_paper_split(real_workspace, encoder, wordnet):
    parser, split = (
        ParserEnsemble.from_file(metadata.get_shipped_weights_path(wordnet)),
        load_gold(real_workspace, None).create_split(),
    )
    assert parser.metadata.training_forms == set(split.train)
    assert parser.metadata.validation_forms == set(split.dev)
    extractor = FeatureExtractor(
        real_workspace.lexicon, replace(parser.metadata.config, encoders=(encoder,))
    )
    input_sizes = InputSizes.from_features(
        extractor.extract_features(["head"])["head"], len(parser.metadata.tags)
    )
    assert input_sizes[1:] == parser.members[0].input_sizes[1:]


def test_model_source_suggests_predict_for_custom_lexicon(spanish_workspace):
    with pytest.raises(UsageError, match="parser predict --all"):
        spanish_workspace.open_source("model")
    assert not metadata.find_weights(spanish_workspace, None)[1].training_words
