import pytest

pytest.importorskip("torch", reason="needs the models extra")

import numpy as np

from chainkit.errors import ChainkitError
from chainkit.training.embeddings import SentenceEncoder

TEXTS = ["a leaf", "the neck of a bottle", "", "a leaf", "a page", "long " * 500]


def test_embed_texts_is_normalized_and_batch_invariant(encoder, chainkit_home, monkeypatch):
    batched = SentenceEncoder(encoder).embed_texts(TEXTS)
    assert batched.keys() == set(TEXTS)
    monkeypatch.setenv("CHAINKIT_HOME", str(chainkit_home / "other"))
    for text, vector in batched.items():
        assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-2)
        assert SentenceEncoder(encoder).embed_texts([text])[text] == pytest.approx(vector, abs=1e-3)


def test_embed_texts_computes_only_cache_misses(encoder):
    first, tasks = SentenceEncoder(encoder).embed_texts(TEXTS), set()
    cached = SentenceEncoder(encoder).embed_texts(TEXTS, lambda task, *_: tasks.add(task))
    assert not tasks and all((cached[text] == first[text]).all() for text in TEXTS)
    SentenceEncoder(encoder).embed_texts([*TEXTS, "new", "newer"], lambda task, *_: tasks.add(task))
    assert [task.split()[1] for task in tasks] == ["2"]


def test_embed_texts_invalidates_cache_when_model_directory_changes(make_encoder, tmp_path):
    for hidden_size in (16, 8):
        directory = make_encoder(hidden_size, tmp_path / "model")
        assert len(SentenceEncoder(directory).embed_texts(["a leaf"])["a leaf"]) == hidden_size


def test_embed_texts_reports_missing_model_and_corrupt_cache(encoder, tmp_path):
    with pytest.raises(ChainkitError, match="no such directory"):
        SentenceEncoder(str(tmp_path / "no" / "model")).embed_texts(["a leaf"])
    SentenceEncoder(encoder).embed_texts(["neck"])
    SentenceEncoder(encoder).cache_file.write_bytes(b"damaged" * 99)
    with pytest.raises(ChainkitError, match="delete it"):
        SentenceEncoder(encoder).embed_texts(["a leaf"])
