"""The dataset and runs that chainkit 0.2.0 wrote open, predict and resume the same."""

from pathlib import Path

import pytest

pytest.importorskip("torch", reason="needs the models extra")

import torch

from chainkit.corpus.readers.jsonl import read_jsonl
from chainkit.corpus.readers.semcor import read_semcor
from chainkit.storage.paths import get_package_data_path
from chainkit.tasks.parser.modeling.ensemble import ParserEnsemble
from chainkit.tasks.tagger.modeling import train as tagger_job
from chainkit.tasks.tagger.modeling.weights import TaggerWeights
from tests.compatibility.replay import (
    extract_archive,
    load_recording,
    read_documents,
    read_losses,
    replay_steps,
    run_command,
)
from tests.synthetic_wordnet import install_wordnet

SCENARIOS = load_recording("runs")
RESUMED_RUNS = load_recording("resume")
LOSS_TOLERANCE = 0.01
"""Relative. Rounding differences between CPUs accumulate over the training steps."""


@pytest.fixture
def runs_directory(working_directory, monkeypatch):
    extract_archive("runs", working_directory)
    install_wordnet()
    torch.set_num_threads(1)
    monkeypatch.setenv("CHAINKIT_PROJECT", "english")
    monkeypatch.setattr(
        tagger_job, read_semcor.__name__, lambda *_, **__: read_jsonl(Path("tagged.jsonl"))
    )
    return working_directory / "english" / "runs"


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_commands_match_recording(runs_directory, scenario):
    replay_steps(SCENARIOS[scenario])


@pytest.mark.parametrize("name", RESUMED_RUNS)
def test_stopped_run_resumes_with_recorded_losses(runs_directory, name):
    """The losses depend on the checkpoint keys, the optimizer state's order and the seeds."""
    replay_steps(RESUMED_RUNS[name]["steps"])
    assert read_losses(runs_directory / f"{name}-stopped") == [
        [stage, step, pytest.approx(loss, rel=LOSS_TOLERANCE)]
        for stage, step, loss in RESUMED_RUNS[name]["losses"]
    ]


def test_pretraining_cache_key_is_unchanged(runs_directory):
    [checkpoint] = (runs_directory / "associative-stopped").glob("checkpoints/pretrained.*")
    checkpoint.unlink()
    _, stdout, stderr = run_command("runs resume associative-stopped")
    assert "Copied the pretrained checkpoint from the run “associative”" in stdout + stderr
    assert checkpoint.exists()


def test_set_option_accepts_every_released_name(runs_directory):
    [config] = read_documents(runs_directory / "mlm" / "config.json")
    expected = config["options"]["recipe"]
    assert list(expected) == load_recording("names")["set_names"]
    options = " ".join(f"--set {name}={value}" for name, value in expected.items())
    status, _, stderr = run_command(f"sworme train --objective mlm --seed 2 --name copy {options}")
    assert status == 0, stderr
    [new_config] = read_documents(runs_directory / "copy" / "config.json")
    assert expected.items() <= new_config["options"]["recipe"].items()


@pytest.mark.parametrize("name", ["parser.safetensors", "parser-multilingual.safetensors"])
def test_shipped_parser_weights_load(name):
    assert len(ParserEnsemble.from_file(get_package_data_path(name)).members) == 4


def test_shipped_tagger_weights_load():
    assert (
        TaggerWeights.from_file(get_package_data_path("tagger.npz")).encoder
        == "sentence-transformers/all-MiniLM-L6-v2"
    )
