"""Loading by name, against a mock Hugging Face hub on loopback."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

pytest.importorskip("torch", reason="needs the models extra")

import huggingface_hub
import numpy as np
import torch
from safetensors.torch import load_file, save_file

from chainkit.errors import UnavailableError
from chainkit.runs.events import RunStatus
from chainkit.runs.lifecycle import execute_run
from chainkit.storage.paths import get_cache_directory
from chainkit.tasks.flu import data
from chainkit.tasks.flu.config import ChainingObjective, FluConfig
from chainkit.tasks.flu.examples import FluTask, SentencePair
from chainkit.tasks.flu.modeling.predict import EntailmentPredictor
from chainkit.training.embeddings import SentenceEncoder
from chainkit.training.pretrained import PretrainedLoader
from tests.synthetic_wordnet import WORDS, build_synthetic_dataset, make_alternating_sentences
from tests.tasks.flu.conftest import create_synthetic_split
from tests.tiny_models import save_tiny_model

MODEL_NAME = "mock/tiny"


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append(self.path)
        status, headers, body = 404, {"X-Error-Code": "EntryNotFound"}, b""
        match urlsplit(self.path).path.split("/")[1:]:
            case ["mock", "tiny", "resolve", revision, filename]:
                commit = hub.head_commit if revision == "main" else revision
                if filename in hub.commits[commit]:
                    body = hub.commits[commit][filename]
                    status, headers = 200, {"ETag": f'"{hashlib.sha1(body).hexdigest()}"'}
                headers["X-Repo-Commit"] = commit
            case ["api", "models", "mock", "tiny", "tree", _]:
                status, headers, body = 200, {}, b"[]"
            case ["api", "models", "mock", "tiny", "revision", _]:
                status, headers = 200, {}
                body = json.dumps({"id": MODEL_NAME, "sha": hub.head_commit}).encode()
        self.send_response(status)
        headers["X-HF-Warning"] = "unauthenticated; You are sending unauthenticated requests"
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_POST = do_GET

    def log_message(self, *arguments):
        pass


class MockHub(ThreadingHTTPServer):
    def __init__(self, model_directory):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.model_directory, self.commits, self.requests = model_directory, {}, []
        self.publish_commit()

    def publish_commit(self):
        self.head_commit = f"{len(self.commits) + 1:040x}"
        files = {file.name: file.read_bytes() for file in self.model_directory.iterdir()}
        self.commits[self.head_commit] = files

    def publish_new_weights(self):
        """Also update the cache, as `hf download` would."""
        path = self.model_directory / "model.safetensors"
        save_file(
            {name: weight + 0.1 * weight.sign() for name, weight in load_file(path).items()}, path
        )
        self.publish_commit()
        for filename in self.commits[self.head_commit]:
            huggingface_hub.hf_hub_download(MODEL_NAME, filename)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    from transformers.utils import hub as transformers_hub

    server = MockHub(Path(save_tiny_model("bert", tmp_path / "published")))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    constants, cache_directory = huggingface_hub.constants, str(tmp_path / "hub")
    url_template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url_template)
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", cache_directory)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", server.url)
    monkeypatch.setattr(transformers_hub.hf_api(), "endpoint", server.url)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_HUB_CACHE", cache_directory)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.delenv("CHAINKIT_OFFLINE")
    yield server
    server.shutdown()
    server.server_close()


def load_model():
    pretrained = PretrainedLoader(MODEL_NAME)
    return pretrained.tokenizer.tokenize("ab"), pretrained.load_base_model().embeddings.state_dict()


@pytest.mark.parametrize("weights_format", ["safetensors", "bin"])
@pytest.mark.parametrize("offline", ["0", "1"])
def test_cached_model_loads_without_requests(hub, monkeypatch, offline, weights_format):
    if weights_format == "bin":
        path = hub.model_directory / "model.safetensors"
        torch.save(load_file(path), path.with_name("pytorch_model.bin"))
        path.unlink()
        hub.publish_commit()
    _, expected_weights = load_model()
    assert hub.requests
    hub.requests.clear()
    monkeypatch.setenv("CHAINKIT_OFFLINE", offline)
    tokens, weights = load_model()
    assert tokens == ["a", "##b"]
    torch.testing.assert_close(weights, expected_weights)
    assert hub.requests == []


def test_cache_without_missing_file_markers_loads_without_requests(hub, monkeypatch):
    """As after `hf download`, which does not record that adapter_config.json is absent."""
    for filename in hub.commits[hub.head_commit]:
        huggingface_hub.hf_hub_download(MODEL_NAME, filename)
    hub.requests.clear()
    monkeypatch.setenv("CHAINKIT_OFFLINE", "1")
    assert load_model()[0] == ["a", "##b"]
    assert hub.requests == []


@pytest.mark.parametrize("config_is_cached", [False, True])
def test_offline_missing_model_fails_without_requests(hub, monkeypatch, config_is_cached):
    if config_is_cached:
        assert PretrainedLoader(MODEL_NAME).version == hub.head_commit
        hub.requests.clear()
    monkeypatch.setenv("CHAINKIT_OFFLINE", "1")
    with pytest.raises(UnavailableError, match=r"mock/tiny.*CHAINKIT_OFFLINE is set"):
        load_model()
    assert hub.requests == []


def test_partial_cache_is_completed_from_its_own_commit(hub):
    cached_commit = PretrainedLoader(MODEL_NAME).version
    hub.publish_commit()
    assert load_model()[0] == ["a", "##b"]
    assert PretrainedLoader(MODEL_NAME).version == cached_commit != hub.head_commit
    assert not any(hub.head_commit in path for path in hub.requests)


def test_very_long_timeout_setting_does_not_overflow(hub, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 10**10)
    assert load_model()[0] == ["a", "##b"]


def test_first_download_prints_nothing(hub):
    script = (
        "from chainkit.training.embeddings import SentenceEncoder;"
        f"SentenceEncoder({MODEL_NAME!r}).embed_texts(['a'])"
    )
    environment = {k: v for k, v in os.environ.items() if k != "HF_HUB_DISABLE_PROGRESS_BARS"}
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
    assert any(path.endswith("model.safetensors") for path in hub.requests)


def test_model_update_invalidates_embeddings(hub):
    old_vector = SentenceEncoder(MODEL_NAME).embed_texts(["ab"])["ab"]
    hub.publish_new_weights()
    new_vector = SentenceEncoder(MODEL_NAME).embed_texts(["ab"])["ab"]
    shutil.rmtree(get_cache_directory() / "embeddings")
    assert np.array_equal(new_vector, SentenceEncoder(MODEL_NAME).embed_texts(["ab"])["ab"])
    assert not np.array_equal(new_vector, old_vector)


def test_model_update_invalidates_chaining_but_not_finished_runs(
    hub, synthetic_workspace, monkeypatch
):
    monkeypatch.setattr(data, "load_split", create_synthetic_split)
    build_synthetic_dataset(
        synthetic_workspace, make_alternating_sentences(WORDS), min_words=5, min_usages=1
    )
    config, pairs = (
        FluConfig(model=MODEL_NAME, lora=True, epochs=1, sample_size=4),
        [SentencePair("a b", "c")],
    )

    def train_run():
        run = data.create_run(
            synthetic_workspace, FluTask.IMPLI, config, ChainingObjective.FULL, chaining_steps=1
        )
        assert execute_run(run).status is RunStatus.FINISHED, run.read_log_tail()
        return run

    first_run = train_run()
    expected = EntailmentPredictor(first_run).predict_probabilities(pairs)
    hub.publish_new_weights()
    second_run = train_run()
    assert len(list(get_cache_directory().glob("chained/*/model.safetensors"))) == 2
    assert EntailmentPredictor(first_run).predict_probabilities(pairs) == expected
    assert EntailmentPredictor(second_run).predict_probabilities(pairs) != expected
