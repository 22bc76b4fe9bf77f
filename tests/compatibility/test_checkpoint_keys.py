"""Stored keys of the model that no recorded run contains."""

import pytest

pytest.importorskip("torch", reason="needs the models extra")

import transformers
from safetensors.torch import load_file

from chainkit.tasks.flu.modeling.model import build_classifier
from chainkit.training.checkpoints import load_weights, save_weights
from chainkit.training.pretrained import PretrainedLoader
from tests.tiny_models import save_tiny_model


def test_nli_classifier_checkpoint_keeps_released_keys(tmp_path):
    model_directory = save_tiny_model("bert", tmp_path / "model")
    reference = transformers.AutoModelForSequenceClassification.from_pretrained(
        model_directory, id2label={0: "contradiction", 1: "entailment"}
    )
    reference.save_pretrained(tmp_path / "nli")
    transformers.AutoTokenizer.from_pretrained(model_directory).save_pretrained(tmp_path / "nli")
    pretrained, path = PretrainedLoader(str(tmp_path / "nli")), tmp_path / "weights.safetensors"
    model = build_classifier(pretrained, pretrained.load_backbone(lora=False))
    save_weights(path, model)
    assert load_file(path).keys() == {f"whole.{key}" for key in reference.state_dict()}
    load_weights(path, model)
