"""Fixtures of the tests that train or load a model. Without torch, only those tests are skipped."""

import json
import string
import sys

import pytest

from chainkit.cli.main import main


@pytest.fixture(scope="session", autouse=True)
def single_torch_thread():
    """Applies if a collected test module has imported torch."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


@pytest.fixture(scope="session")
def make_encoder(tmp_path_factory):
    torch = pytest.importorskip("torch", reason="needs the models extra")
    import transformers

    def save_encoder(hidden_size=16, directory=None):
        directory = directory or tmp_path_factory.mktemp("encoder")
        letters = [*string.ascii_lowercase, *(f"##{c}" for c in string.ascii_lowercase)]
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
        vocabulary = {token: index for index, token in enumerate(tokens)}
        transformers.BertTokenizer(vocab=vocabulary).save_pretrained(directory)
        config = transformers.BertConfig(
            vocab_size=len(tokens),
            hidden_size=hidden_size,
            num_hidden_layers=1,
            num_attention_heads=2,
            intermediate_size=hidden_size,
        )
        torch.manual_seed(0)
        transformers.BertModel(config).save_pretrained(directory)
        return str(directory)

    return save_encoder


@pytest.fixture(scope="session")
def encoder(make_encoder):
    return make_encoder()


@pytest.fixture
def cli(capfd, monkeypatch, tmp_path):
    """Run the CLI in this process, which avoids importing torch for each call."""
    pytest.importorskip("torch", reason="needs the models extra")
    monkeypatch.chdir(tmp_path)

    def run_cli(*arguments, status=0):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["chainkit", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        out, err = capfd.readouterr()
        assert (exit_info.value.code or 0) == status, out + err
        return json.loads(out) if "--json" in arguments and not status else out + err

    return run_cli
