import json
import shutil
from pathlib import Path

import pytest

pytest.importorskip("torch", reason="needs the models extra")

import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from chainkit.errors import ChainkitError
from chainkit.training import memory
from chainkit.training.optimization import (
    get_trainable_parameters,
)
from chainkit.training.pretrained import PretrainedLoader
from chainkit.training.span_encoding import TargetSpan, embed_spans, encode_spans
from tests.tiny_models import ARCHITECTURES, save_tiny_model


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {
        a: PretrainedLoader(save_tiny_model(a, tmp_path_factory.mktemp(a))) for a in ARCHITECTURES
    }


@pytest.fixture
def model_directory(models, tmp_path):
    return Path(shutil.copytree(models["bert"].name, tmp_path / "custom"))


def make_span(text, word):
    return TargetSpan(text, text.index(word), text.index(word) + len(word))


def embed_words(model, *words):
    with torch.no_grad():
        return embed_spans(model.load_backbone(lora=False).eval(), encode_spans(model, words, 40))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_embed_spans_ignores_right_context_only_for_causal_models(models, architecture):
    model = models[architecture]
    texts = ("a big neck of land", "a big neck aches", "a red neck of land")
    first, other_end, other_start = embed_words(model, *(make_span(text, "neck") for text in texts))
    assert model.is_causal == (architecture != "bert")
    assert torch.allclose(first, other_end, atol=1e-6) == model.is_causal
    assert not torch.allclose(first, other_start, atol=1e-6)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_embed_spans_is_invariant_to_padding(models, architecture):
    short, long = make_span("a neck", "neck"), make_span("the long thin neck of a swan", "neck")
    batched = embed_words(models[architecture], short, long)[0]
    assert torch.allclose(embed_words(models[architecture], short)[0], batched, atol=1e-5)


@settings(max_examples=30)
@given(st.integers(0, 300), st.integers(0, 300), st.integers(0, 200))
def test_encode_spans_keeps_target_within_max_tokens(models, before, after, context_tokens):
    model = models["bert"]
    (span,) = encode_spans(
        model, [make_span("a " * before + "neck" + " b" * after, "neck")], context_tokens
    )
    assert model.tokenizer.decode(span.input_ids[span.start : span.end]) == "neck"
    assert len(span.input_ids) <= min(model.max_tokens, 2 * context_tokens + 6)
    assert [span.input_ids[0], span.input_ids[-1]] == [2, 3]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_load_backbone_with_lora_freezes_base_parameters(models, architecture):
    backbone = models[architecture].load_backbone(lora=True)
    trained = [name for name, weight in backbone.named_parameters() if weight.requires_grad]
    assert trained
    assert all("lora_" in name for name in trained)


@pytest.mark.filterwarnings("error:.*checkpointing.*:FutureWarning")
def test_load_backbone_enables_activation_checkpointing_for_large_models(models, monkeypatch):
    monkeypatch.setattr(memory, "ACTIVATION_CHECKPOINTING_MIN_PARAMETERS", 1)
    model = models["llama"]
    backbone = model.load_backbone(lora=True).train()
    forward_calls = []
    backbone.model.layers[0].mlp.register_forward_pre_hook(lambda *args: forward_calls.append(1))
    embed_spans(backbone, encode_spans(model, [make_span("a neck", "neck")], 9))[0, 0].backward()
    assert len(forward_calls) == 2
    assert any(weight.grad.abs().sum() > 0 for weight in get_trainable_parameters(backbone))


def test_load_backbone_rejects_oversized_model_from_config(tmp_path, monkeypatch):
    transformers.LlamaConfig().save_pretrained(tmp_path)
    seven_billion = PretrainedLoader(str(tmp_path))
    assert 14e9 < memory.estimate_training_memory(seven_billion.size, lora=True, bf16=True) < 24e9
    monkeypatch.setattr(memory, "get_free_memory", lambda: 80e9)
    with pytest.raises(ChainkitError, match=r"does not fit.*6,607 million.*With LoRA"):
        seven_billion.load_backbone(lora=False)


@pytest.mark.parametrize("listed", [False, True])
def test_load_backbone_rejects_pickled_weights(model_directory, listed):
    weights = load_file(model_directory / "model.safetensors")
    torch.save(weights, model_directory / "pytorch_model.bin")
    (model_directory / "model.safetensors").rename(
        model_directory / ("other.safetensors" if listed else "gone")
    )
    if listed:
        index = {"metadata": {}, "weight_map": dict.fromkeys(weights, "pytorch_model.bin")}
        (model_directory / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(ChainkitError, match="not in safetensors"):
        PretrainedLoader(str(model_directory)).load_backbone(lora=False)


def test_load_backbone_does_not_run_remote_code(model_directory):
    (model_directory / "custom.py").write_text(f"open({str(model_directory / 'ran')!r}, 'w')")
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}}
    (model_directory / "config.json").write_text(json.dumps(config))
    with pytest.raises(ChainkitError, match="requires custom code"):
        PretrainedLoader(str(model_directory)).load_backbone(lora=False)
    assert not (model_directory / "ran").exists()


def test_load_backbone_rejects_missing_weights(model_directory):
    weights = load_file(model_directory / "model.safetensors")
    save_file(
        {k: v for k, v in weights.items() if "layer.1" not in k},
        model_directory / "model.safetensors",
    )
    with pytest.raises(ChainkitError, match=r"lack encoder\.layer\.1"):
        PretrainedLoader(str(model_directory)).load_backbone(lora=False)


@pytest.mark.parametrize("file", ["config.json", "model.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("content", [None, b"", b"[]", b"{}"])
def test_load_error_names_corrupt_model_directory(model_directory, file, content):
    (model_directory / file).unlink() if content is None else (model_directory / file).write_bytes(
        content
    )
    with pytest.raises(ChainkitError, match=r"Cannot use the model.*custom"):
        embed_words(PretrainedLoader(str(model_directory)), make_span("a neck", "neck"))


def test_load_backbone_does_not_treat_missing_path_as_hub_name(tmp_path):
    with pytest.raises(ChainkitError, match="no such directory"):
        PretrainedLoader(str(tmp_path / "absent")).load_backbone(lora=True)


def test_load_backbone_rejects_encoder_decoder(tmp_path):
    transformers.T5Config().save_pretrained(tmp_path)
    with pytest.raises(ChainkitError, match="not a text encoder or causal model"):
        PretrainedLoader(str(tmp_path)).load_backbone(lora=True)
