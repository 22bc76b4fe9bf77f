import pytest

pytest.importorskip("torch", reason="needs the models extra")

import transformers

from chainkit.runs.run import list_runs
from chainkit.tasks.flu.config import FLU_PRESETS, FluPreset, build_flu_config
from chainkit.tasks.flu.modeling.predict import create_predictor
from chainkit.workspace import Workspace

LABELED_CSV = (
    "premise,hypothesis,label,category\nb c,a yyy,yes,[red]\nd,a nnn,no,\ne,a nnn,yes,[red]\n"
)


@pytest.fixture
def train(cli, models):
    def train_run(name, *arguments, task="impli", learning_rate=1e-2, epochs=6):
        options = [
            "--model",
            models["bert"],
            "--batch",
            8,
            "--rate",
            learning_rate,
            "--epochs",
            epochs,
        ]
        return cli("flu", "train", "--task", task, "--name", name, *options, *arguments)

    return train_run


def test_eval_groups_seeds_and_compares_with_first_group(cli, train):
    assert "flu train" in cli("flu", "eval", status=2)
    for seed in (0, 1):
        train(f"untrained-{seed}", "--seed", seed, learning_rate=1e-9, epochs=1)
    train("good")
    train("choice", task="figqa", epochs=1)

    report = cli("flu", "eval", "good", "--json")
    assert (report["accuracy"], report["majority"], report["phrase_table"]) == (1, 0.5, 1)
    assert report["categories"]["metaphors"]["examples"] == 12
    assert report["categories"]["idioms"]["accuracy"] is None

    untrained, good, choice = cli("flu", "eval", "--all", "--json")["rows"]
    assert untrained["runs"] == {"untrained-0": 0.5, "untrained-1": 0.5}
    assert good["comparison"]["gain"] == 0.5 and good["comparison"]["p"] < 0.05
    assert choice["comparison"] is None and choice["phrase_table"] is None
    printed = cli("flu", "eval", "--all")
    assert "good: +50.0" in printed and "cultural" in printed and "phrase table" in printed


def test_eval_and_predict_accept_user_pair_table(cli, train, tmp_path):
    train("good")
    (tmp_path / "custom.csv").write_text(LABELED_CSV)
    report = cli("flu", "eval", "--file", "custom.csv", "--json")
    assert report["accuracy"] == pytest.approx(2 / 3)
    assert report["categories"]["[red]"]["accuracy"] == 0.5
    assert "[red]" in cli("flu", "eval", "--file", "custom.csv")

    single = cli("flu", "predict", "b c", "a yyy", "--json")
    predictions = cli("flu", "predict", "--file", "custom.csv", "-o", "out.tsv", "--json")
    assert [a["model_label"] for a in predictions] == [
        "entailment",
        "non-entailment",
        "non-entailment",
    ]
    assert predictions[0]["probability"] == pytest.approx(single["probability"], abs=1e-5)
    assert (tmp_path / "out.tsv").read_text("utf-8-sig").splitlines()[2].startswith("d\ta nnn\t0.")
    assert "\x1b" not in cli("flu", "predict", "b \x1b[2J", "c")

    request = {"pair": {"premise": "b c", "hypothesis": "a yyy"}, "runs": ["good", "GOOD"]}
    response = create_predictor(Workspace.open(), None)(request)
    assert response.probabilities == pytest.approx([single["probability"]] * 2)

    (tmp_path / "long.csv").write_text(f"premise,hypothesis\na,b\n{'c ' * 600},d\n")
    assert "Row 3: the pair is too long" in cli("flu", "predict", "--file", "long.csv", status=1)
    assert "one sentence pair or one file" in cli("flu", "predict", "alone", status=2)
    assert "not a prediction table" in cli("flu", "predict", "a", "b", "-o", "custom.csv", status=2)


def test_train_rejects_oversized_model_before_creating_run(cli, tmp_path):
    transformers.LlamaConfig(num_hidden_layers=64, hidden_size=65536).save_pretrained(
        tmp_path / "big"
    )
    assert "does not fit" in cli("flu", "train", "--task", "impli", "--model", "big", status=1)
    assert not list_runs(Workspace.open().project)


def test_build_flu_config_uses_all_data_for_custom_model(cli):
    assert build_flu_config() == FLU_PRESETS[FluPreset.QUICK]
    assert build_flu_config(model="custom", sample=None).sample_size is None
    assert (
        build_flu_config(FluPreset.QUICK, model="custom").sample_size
        == FLU_PRESETS[FluPreset.QUICK].sample_size
    )
    assert build_flu_config(FluPreset.GPT2_XL, lora=False).lora is False
    assert [row["preset"] for row in cli("flu", "presets", "--json")] == list(FluPreset)
