"""Properties of the pretrained model that entailment training depends on."""

import json
import shutil

import pytest

pytest.importorskip("torch", reason="needs the models extra")

import torch
import transformers

from chainkit.errors import ChainkitError
from chainkit.runs.events import EvaluationCompleted, RunStatus, StepCompleted
from chainkit.runs.lifecycle import execute_run
from chainkit.runs.run import Run
from chainkit.tasks.flu.config import FluConfig
from chainkit.tasks.flu.data import create_run
from chainkit.tasks.flu.examples import FluTask, SentencePair
from chainkit.tasks.flu.modeling.base_model import open_base_model
from chainkit.tasks.flu.modeling.encoding import encode_pairs
from chainkit.tasks.flu.modeling.predict import EntailmentPredictor
from chainkit.tasks.flu.predictions import read_predictions
from chainkit.training.pretrained import PretrainedLoader
from chainkit.workspace import Workspace
from tests.tiny_models import TINY_MODEL_SIZES, create_tokenizer, save_tiny_model


@pytest.fixture
def opt_directory(tmp_path):
    """OPT-350m's shape: the output is narrower than `hidden_size`, and dropout is functional."""
    tokenizer = create_tokenizer("gpt2")
    tokenizer.save_pretrained(tmp_path / "opt")
    config = transformers.OPTConfig(
        vocab_size=len(tokenizer),
        word_embed_proj_dim=8,
        ffn_dim=32,
        layerdrop=0.1,
        **TINY_MODEL_SIZES,
    )
    transformers.OPTForCausalLM(config).save_pretrained(tmp_path / "opt")
    return str(tmp_path / "opt")


def train_run(model, **settings):
    run = create_run(
        Workspace.open(), FluTask.IMPLI, FluConfig(model=model, epochs=1, sample_size=8, **settings)
    )
    assert execute_run(run).status is RunStatus.FINISHED, run.read_log_tail()
    return run


@pytest.mark.parametrize("lora", [False, True])
@pytest.mark.parametrize("architecture", ["gpt2", "opt", "bert"])
def test_only_encoders_train_with_dropout(models, opt_directory, architecture, lora):
    backbone = PretrainedLoader(models.get(architecture, opt_directory)).load_backbone(lora)
    input_ids = torch.arange(5, 25)[None]
    is_deterministic = torch.equal(backbone.train()(input_ids), backbone.eval()(input_ids))
    assert is_deterministic == (architecture != "bert")


def test_output_width_may_differ_from_hidden_size(opt_directory):
    assert EntailmentPredictor(train_run(opt_directory)).model.head.in_features == 8


def test_llama_gets_one_bos_except_in_runs_of_version_0_2(models):
    run = create_run(Workspace.open(), FluTask.IMPLI, FluConfig(model=models["llama"]))

    def find_bos_indices(premise):
        pretrained = open_base_model(Run(run.directory))
        [row] = encode_pairs(pretrained, [SentencePair(premise, "b")])
        assert len(row.input_ids) <= pretrained.max_tokens
        return [
            i for i, token in enumerate(row.input_ids) if token == pretrained.tokenizer.bos_token_id
        ]

    assert find_bos_indices("a") == find_bos_indices("a" * 900) == [0]
    config = json.loads((run.directory / "config.json").read_text())
    del config["options"]["repeats_bos"]
    (run.directory / "config.json").write_text(json.dumps(config))
    assert find_bos_indices("a") == [0, 3]


def test_changed_model_directory_is_refused_and_restored_copy_is_accepted(tmp_path):
    model_directory = save_tiny_model("gpt2", tmp_path / "model")
    run, pairs = train_run(model_directory), [SentencePair("a", "b")]
    expected = EntailmentPredictor(run).predict_probabilities(pairs)
    backup_directory = shutil.move(model_directory, tmp_path / "backup")
    save_tiny_model("llama", model_directory)
    with pytest.raises(ChainkitError, match="has changed"):
        EntailmentPredictor(run)
    shutil.rmtree(model_directory)
    shutil.copytree(backup_directory, model_directory, copy_function=shutil.copyfile)
    assert EntailmentPredictor(run).predict_probabilities(pairs) == expected


@pytest.mark.parametrize("stop_step", [2, 4])
def test_stop_interrupts_validation_and_resume_repeats_it(models, stop_step):
    config = FluConfig(model=models["bert"], epochs=2, sample_size=8, batch_size=4)
    stopped_run, reference_run = (
        create_run(Workspace.open(), FluTask.IMPLI, config) for _ in range(2)
    )
    validated_steps = []

    def request_stop(event):
        if isinstance(event, StepCompleted) and event.step == stop_step:
            stopped_run.stop_file.touch()
        if isinstance(event, EvaluationCompleted):
            validated_steps.append(event.step)

    assert execute_run(stopped_run, request_stop).status is RunStatus.STOPPED
    assert stop_step not in validated_steps
    assert execute_run(stopped_run, request_stop).status is RunStatus.FINISHED
    assert validated_steps == [2, 4]
    execute_run(reference_run)
    assert read_predictions(stopped_run) == read_predictions(reference_run)
