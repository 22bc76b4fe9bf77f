import random
import shutil

import pytest

pytest.importorskip("torch", reason="needs the models extra")

import torch
import transformers
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from chainkit.runs.events import ProgressUpdated, RunStatus, StageStarted, StepCompleted
from chainkit.runs.lifecycle import execute_run
from chainkit.storage.paths import get_cache_directory
from chainkit.tasks.flu.config import PRESET_MEMORY_GB, ChainingObjective, FluConfig, FluPreset
from chainkit.tasks.flu.data import create_run
from chainkit.tasks.flu.evaluation import group_runs_by_options
from chainkit.tasks.flu.examples import FluTask, SentencePair, normalize_sentence
from chainkit.tasks.flu.modeling.encoding import (
    create_length_grouped_batches,
    encode_pairs,
    pad_batch,
)
from chainkit.tasks.flu.modeling.entailment_stage import (
    ENTAILMENT_STAGE,
    compute_entailment_probabilities,
)
from chainkit.tasks.flu.modeling.model import build_classifier
from chainkit.tasks.flu.modeling.predict import EntailmentPredictor
from chainkit.tasks.flu.predictions import read_predictions
from chainkit.training.memory import estimate_training_memory
from chainkit.training.pretrained import PretrainedLoader
from chainkit.workspace import Workspace
from tests.synthetic_wordnet import WORDS, build_synthetic_dataset, make_alternating_sentences
from tests.tiny_models import TINY_MODEL_SIZES, create_tokenizer, save_tiny_model

PAIRS = [SentencePair("a b c d e f g h", "a yyy"), SentencePair("b", "c")]


def train_run(workspace, task, config, on_event=lambda event: None, **options):
    run = create_run(workspace, task, config, **options)
    end_event = execute_run(run, on_event)
    assert end_event.status is RunStatus.FINISHED, run.read_log_tail()
    return run


def list_chaining_weights():
    return list(get_cache_directory().glob("chained/*/model.safetensors"))


@pytest.mark.parametrize(
    ("architecture", "task"),
    [("bert", FluTask.IMPLI), ("gpt2", FluTask.FIGQA), ("llama", FluTask.IMPLI)],
)
def test_training_fits_task_and_reloaded_model_matches(models, architecture, task):
    config = FluConfig(model=models[architecture], epochs=6, batch_size=8, learning_rate=1e-2)
    run = train_run(Workspace.open(), task, config)
    predictions = read_predictions(run)
    assert all(prediction.correct for prediction in predictions)
    reloaded = EntailmentPredictor(run).predict_probabilities(
        [p.example.pairs[0] for p in predictions]
    )
    assert reloaded == pytest.approx([p.probability for p in predictions], abs=1e-5)


@pytest.mark.parametrize(
    ("architecture", "lora", "adapter"),
    [("bert", None, False), ("bert", True, True), ("gpt2", False, False), ("llama", None, True)],
)
def test_chaining_and_entailment_update_same_parameters(
    synthetic_workspace, dataset, models, architecture, lora, adapter
):
    def train_weights(learning_rate, **options):
        config = FluConfig(
            model=models[architecture],
            lora=lora,
            epochs=1,
            sample_size=8,
            batch_size=4,
            learning_rate=learning_rate,
        )
        saved = load_file(
            train_run(synthetic_workspace, FluTask.IMPLI, config, **options).get_checkpoint_path(
                ENTAILMENT_STAGE, "best"
            )
        )
        return {k.removeprefix("backbone."): v for k, v in saved.items() if "head" not in k}

    def find_differing_keys(first, second):
        return {name for name in first if not torch.allclose(first[name], second[name], 0, 1e-8)}

    chaining = {"chaining": ChainingObjective.FULL, "chaining_steps": 2}
    initial, final = train_weights(1e-12, **chaining), train_weights(1e-2, **chaining)
    chained = load_file(*list_chaining_weights())

    assert chained.keys() == final.keys()
    assert all(("lora_" in name) is adapter for name in chained)
    assert not find_differing_keys(chained, initial)
    matrices = {name for name, weight in chained.items() if weight.dim() == 2}
    assert matrices <= find_differing_keys(chained, train_weights(1e-12)) | {
        n for n in matrices if "embed" in n
    }
    assert matrices <= find_differing_keys(chained, final)


def test_chaining_cache_is_shared_only_across_tasks_and_seeds(
    synthetic_workspace, dataset, tmp_path
):
    config = FluConfig(model=save_tiny_model("bert", tmp_path / "model"), epochs=1, sample_size=4)

    def does_train_chaining(task=FluTask.IMPLI, chaining=ChainingObjective.CONTRASTIVE, seed=0):
        events = []
        train_run(
            synthetic_workspace,
            task,
            config,
            events.append,
            chaining=chaining,
            chaining_steps=1,
            seed=seed,
        )
        return any(
            isinstance(event, StageStarted) and event.stage == "chaining" for event in events
        )

    assert does_train_chaining()
    assert not does_train_chaining(FluTask.FIGQA, seed=1)
    [file] = list_chaining_weights()
    first = load_file(file)
    file.unlink()
    assert does_train_chaining(seed=2)
    torch.testing.assert_close(load_file(file), first, rtol=0, atol=0)
    assert does_train_chaining(chaining=ChainingObjective.ASSOCIATIVE)
    save_tiny_model("bert", tmp_path / "model")
    assert not does_train_chaining()
    weights_path = tmp_path / "model" / "model.safetensors"
    save_file({name: 2 * weight for name, weight in load_file(weights_path).items()}, weights_path)
    assert does_train_chaining()


def test_run_can_be_stopped_while_waiting_for_chaining_lock(synthetic_workspace, dataset, models):
    config = FluConfig(model=models["bert"], epochs=1, sample_size=4)
    options = {"chaining": ChainingObjective.FULL, "chaining_steps": 1}
    train_run(synthetic_workspace, FluTask.IMPLI, config, **options)
    run = create_run(synthetic_workspace, FluTask.FIGQA, config, **options)

    def stop_when_waiting(event):
        if isinstance(event, ProgressUpdated) and "Waiting" in event.task:
            run.stop_file.touch()

    with FileLock(list_chaining_weights()[0].with_name("lock")):
        assert execute_run(run, stop_when_waiting).status is RunStatus.STOPPED
    assert execute_run(run).status is RunStatus.FINISHED


def test_chaining_rejects_missing_or_rebuilt_dataset(synthetic_workspace, dataset, models):
    config = FluConfig(model=models["bert"], epochs=1, sample_size=4)
    run = create_run(synthetic_workspace, FluTask.IMPLI, config, ChainingObjective.FULL)
    shutil.rmtree(dataset.directory)
    assert "is missing" in execute_run(run).title
    build_synthetic_dataset(
        synthetic_workspace, make_alternating_sentences(WORDS[1:]), min_words=5, min_usages=1
    )
    assert "rebuilt" in execute_run(run).title
    later = create_run(synthetic_workspace, FluTask.IMPLI, config, ChainingObjective.FULL, seed=1)
    assert len(group_runs_by_options([run, later])) == 2


def test_encode_pairs_normalizes_unicode(models):
    composed, decomposed = (SentencePair(word, "a") for word in ("ni\xf1o", "nin\u0303o"))
    first, second = encode_pairs(PretrainedLoader(models["gpt2"]), [composed, decomposed])
    assert first == second
    assert normalize_sentence(composed.premise) == normalize_sentence(decomposed.premise)


def test_resumed_run_matches_uninterrupted_run(synthetic_workspace, dataset, models):
    config = FluConfig(model=models["gpt2"], epochs=2, sample_size=16, batch_size=8)
    options = {"chaining": ChainingObjective.ASSOCIATIVE, "chaining_steps": 3}
    interrupted = create_run(synthetic_workspace, FluTask.FIGQA, config, **options)

    def stop_after_first_step(event):
        if isinstance(event, StepCompleted) and event.step == 1:
            interrupted.stop_file.touch()

    statuses = [execute_run(interrupted, stop_after_first_step).status for _ in range(3)]
    assert statuses == [RunStatus.STOPPED, RunStatus.STOPPED, RunStatus.FINISHED]
    list_chaining_weights()[0].unlink()
    assert read_predictions(interrupted) == read_predictions(
        train_run(synthetic_workspace, FluTask.FIGQA, config, **options)
    )


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta", "electra", "deberta-v2"])
def test_build_classifier_preserves_nli_head_outputs(tmp_path, kind):
    tokenizer = create_tokenizer("bert")
    tokenizer.save_pretrained(tmp_path)
    labels = dict(enumerate(["CONTRADICTION", "ENTAILMENT", "NEUTRAL"]))
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), intermediate_size=32, id2label=labels, **TINY_MODEL_SIZES
    )
    if kind == "deberta-v2":
        config.relative_attention, config.pos_att_type = True, ["p2c", "c2p"]
        config.position_buckets = 12
    config.initializer_range, config.pad_token_id = 0.5, 0
    torch.manual_seed(0)
    reference = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    reference.save_pretrained(tmp_path)

    pretrained = PretrainedLoader(str(tmp_path))
    backbone, rows = pretrained.load_backbone(lora=False), encode_pairs(pretrained, PAIRS)
    model = build_classifier(pretrained, backbone).eval()
    expected = reference(**pad_batch(rows, 0)).logits.softmax(1)[:, 1]
    assert compute_entailment_probabilities(pretrained, model, rows) == pytest.approx(
        expected.tolist(), abs=1e-5
    )
    assert compute_entailment_probabilities(pretrained, model, rows[1:]) == pytest.approx(
        [expected[1].item()], abs=1e-5
    )
    assert set(backbone.parameters()) < set(model.parameters())


@pytest.mark.parametrize("architecture", ["bert", "gpt2", "llama"])
def test_entailment_probabilities_are_invariant_to_padding(models, architecture):
    pretrained = PretrainedLoader(models[architecture])
    model, rows = (
        build_classifier(pretrained, pretrained.load_backbone(False)).eval(),
        encode_pairs(pretrained, PAIRS),
    )
    unbatched = [compute_entailment_probabilities(pretrained, model, [row])[0] for row in rows]
    assert compute_entailment_probabilities(pretrained, model, rows) == pytest.approx(
        unbatched, abs=1e-6
    )


def test_encode_pairs_keeps_differing_phrase_of_long_pair(models):
    pretrained, context = PretrainedLoader(models["bert"]), " a" * 700
    [row] = encode_pairs(
        pretrained, [SentencePair(f"{context} x{context}", f"{context} z{context}")]
    )
    assert {"x", "z"} < set(pretrained.tokenizer.convert_ids_to_tokens(row.input_ids))


@given(st.lists(st.integers(1, 99), max_size=300), st.integers(1, 4), st.integers(0, 9))
def test_length_grouped_batches_partition_items_with_fixed_count(lengths, size, seed):
    batches = create_length_grouped_batches(
        range(len(lengths)), lengths.__getitem__, size, random.Random(seed)
    )
    assert sorted(item for batch in batches for item in batch) == list(range(len(lengths)))
    assert len(batches) == -(-len(lengths) // size)


def test_length_grouped_batches_need_little_padding():
    lengths = [random.Random(n).randint(10, 200) for n in range(3200)]
    batches = create_length_grouped_batches(lengths, int, 32, random.Random(0))
    assert sum(len(batch) * max(batch) for batch in batches) < 1.03 * sum(lengths)


@pytest.mark.parametrize(
    ("preset", "config"),
    [
        (FluPreset.BERT_BASE, transformers.BertConfig()),
        (FluPreset.GPT2_XL, transformers.GPT2Config(n_embd=1600, n_layer=48, n_head=25)),
        (FluPreset.LLAMA_7B, transformers.LlamaConfig()),
    ],
)
def test_preset_memory_matches_estimate(tmp_path, preset, config):
    config.save_pretrained(tmp_path)
    pretrained = PretrainedLoader(str(tmp_path))
    required_gb = estimate_training_memory(pretrained.size, pretrained.is_causal, bf16=True) / 1e9
    assert required_gb <= PRESET_MEMORY_GB[preset] < required_gb + 1
