"""Synthetic tasks that a tiny randomly initialized model can learn."""

import random

import pytest

from chainkit.tasks.flu import data
from chainkit.tasks.flu.examples import EntailmentExample, FluSplit, FluTask
from tests.synthetic_wordnet import WORDS, build_synthetic_dataset, make_alternating_sentences


def create_synthetic_split(task, progress=None):
    """A hypothesis is entailed if it ends in “yyy”."""
    rng = random.Random(0)

    def create_example(index):
        premise = " ".join(rng.choices("abcdef", k=rng.randint(2, 6)))
        entailed = index % 2 == 0
        first, second = ("a yyy", "a nnn") if entailed else ("a nnn", "a yyy")
        alternative = second if task is FluTask.FIGQA else None
        return EntailmentExample(
            premise, first, entailed, alternative, task.categories[:1], str(index // 2)
        )

    examples = list(map(create_example, range(88)))
    return FluSplit(examples[:64], examples[64:76], examples[76:])


@pytest.fixture(autouse=True)
def synthetic_tasks(monkeypatch):
    monkeypatch.setattr(data, "load_split", create_synthetic_split)


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    pytest.importorskip("torch", reason="needs the models extra")
    from tests.tiny_models import ARCHITECTURES, save_tiny_model

    return {name: save_tiny_model(name, tmp_path_factory.mktemp(name)) for name in ARCHITECTURES}


@pytest.fixture
def dataset(synthetic_workspace):
    return build_synthetic_dataset(
        synthetic_workspace, make_alternating_sentences(WORDS), min_words=5, min_usages=1
    )
