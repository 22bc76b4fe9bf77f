"""MLM pretraining throughput against Hugging Face's Trainer with DataCollatorForLanguageModeling.

Both start from the same weights and run the same number of steps, with the same optimizer, batch
size, thread count and precision, and 15% masking. The loss is computed on the same held-out masked
sentences. Padding tokens are not counted. Tokenization and the warm-up steps, which compile the
model on a GPU, are not timed. The corpus is SemCor, or the dataset directory given as an argument.
"""

import argparse
import copy
import dataclasses
import time
from pathlib import Path

import numpy as np
import tokenizers
import torch
import transformers

from benchmarks.timing import CHAINKIT, create_temporary_home, report_measurement, run_command
from chainkit.runs.run import create_run_directory
from chainkit.tasks.sworme.config import DEFAULT_ALPHA, KIND, PRESET_CONFIGS, Preset, SwormeConfig
from chainkit.tasks.sworme.datasets.dataset import Dataset
from chainkit.tasks.sworme.datasets.partition import Partition
from chainkit.tasks.sworme.modeling.model import BertEncoder
from chainkit.tasks.sworme.modeling.packing import PackedDataset
from chainkit.tasks.sworme.modeling.pretraining import MlmTask
from chainkit.tasks.sworme.modeling.training_context import SCHEDULE
from chainkit.tasks.sworme.tokenization import PAD_ID, TokenizedCorpus, tokenize_partition
from chainkit.training.distributed import get_device
from chainkit.training.optimization import create_bert_optimizer
from chainkit.training.trainer import fit
from chainkit.workspace import Workspace

# Warm-up steps, timed steps and batch size. On a CPU the batch size is below the paper's 128.
STEPS_AND_BATCH_SIZES = {
    "cpu": {Preset.SMALL: (1, 24, 64), Preset.PAPER: (0, 2, 48)},
    "cuda": {Preset.SMALL: (10, 300, 64), Preset.PAPER: (10, 60, 128)},
}
HELD_OUT_SENTENCES = {"cpu": 64, "cuda": 1024}
_BERT_MODULE_NAMES = {
    "token_embeddings": "bert.embeddings.word_embeddings",
    "position_embeddings": "bert.embeddings.position_embeddings",
    "embedding_norm": "bert.embeddings.LayerNorm",
    "mlm_head.0": "cls.predictions.transform.dense",
    "mlm_head.2": "cls.predictions.transform.LayerNorm",
}
_BERT_LAYER_MODULE_NAMES = {
    "query": ["attention.self.query"],
    "key_value": ["attention.self.key", "attention.self.value"],
    "attention_output": ["attention.output.dense"],
    "attention_norm": ["attention.output.LayerNorm"],
    "intermediate": ["intermediate.dense"],
    "output": ["output.dense"],
    "output_norm": ["output.LayerNorm"],
}


@torch.no_grad()
def convert_to_bert(model: BertEncoder, config: SwormeConfig) -> transformers.BertForMaskedLM:
    """Return a Hugging Face BERT with the architecture `config` and the weights of `model`."""
    bert_config = transformers.BertConfig(
        vocab_size=model.token_embeddings.num_embeddings,
        hidden_size=config.hidden_size,
        num_hidden_layers=config.layer_count,
        num_attention_heads=config.head_count,
        intermediate_size=4 * config.hidden_size,
        max_position_embeddings=config.max_tokens,
        hidden_dropout_prob=config.dropout,
        attention_probs_dropout_prob=config.dropout,
    )
    bert = transformers.BertForMaskedLM(bert_config)
    bert.bert.embeddings.token_type_embeddings.weight.zero_()
    bert.cls.predictions.decoder.bias.copy_(model.output_bias)
    names = {module_name: [bert_name] for module_name, bert_name in _BERT_MODULE_NAMES.items()} | {
        f"layers.{layer_index}.{module_name}": [
            f"bert.encoder.layer.{layer_index}.{name}" for name in bert_names
        ]
        for layer_index in range(config.layer_count)
        for module_name, bert_names in _BERT_LAYER_MODULE_NAMES.items()
    }
    for module_name, bert_names in names.items():
        for parameter_name, weight in model.get_submodule(module_name).named_parameters():
            for name, chunk in zip(bert_names, weight.chunk(len(bert_names)), strict=True):
                bert.get_parameter(f"{name}.{parameter_name}").copy_(chunk)
    return bert


class ThroughputMeter:
    """Measures non-padding tokens per second, excluding the first `warmup_steps` steps."""

    def __init__(self, warmup_steps: int) -> None:
        self.warmup_steps = warmup_steps
        self.token_count = 0
        self.start_time = 0.0
        self.tokens_per_second = 0.0

    def record_step(self, token_count: torch.Tensor | int) -> None:
        """Record the start of a step. A tensor `token_count` avoids a GPU synchronization."""
        self.warmup_steps -= 1
        if self.warmup_steps == -1:
            self.start_time = self._read_clock()
        if self.warmup_steps < 0:
            self.token_count = self.token_count + token_count

    def stop_timer(self) -> None:
        """Set `tokens_per_second`. Call this after the last step."""
        self.tokens_per_second = int(self.token_count) / (self._read_clock() - self.start_time)

    def _read_clock(self) -> float:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return time.perf_counter()


def train_with_chainkit(
    model: BertEncoder,
    corpus: TokenizedCorpus,
    config: SwormeConfig,
    step_count: int,
    meter: ThroughputMeter,
) -> BertEncoder:
    """Train `model` in place on `corpus` for `step_count` steps, timed by `meter`."""

    class TimedTask(MlmTask):
        def build_model(self) -> BertEncoder:
            return model

        def create_batches(self, rng):
            return super().create_batches(rng)[:step_count]

        def collate_batch(self, row_indices):
            meter.record_step(self.count_examples(row_indices))
            return super().collate_batch(row_indices)

    task = TimedTask(
        PackedDataset(corpus, config), config, lambda _: meter.stop_timer() or {"mrr": 0.0}
    )
    task.config = dataclasses.replace(task.config, epochs=1)
    list(fit(create_run_directory(Workspace.open().project, KIND, None, 0, {}, {}), task))
    return model


def train_with_hf_trainer(
    bert,
    collator,
    sentences,
    config: SwormeConfig,
    step_count: int,
    meter: ThroughputMeter,
    home: Path,
):
    """Train `bert` in place with Trainer, using chainkit's optimizer and schedule, and return it.

    Args:
        bert: The model to train.
        collator: Pads and masks each batch.
        sentences: The training examples, each with its `input_ids`.
        config: The batch size, learning rate and weight decay.
        step_count: The number of training steps.
        meter: Records the throughput.
        home: The parent of Trainer's output directory.
    """

    class TimedTrainer(transformers.Trainer):
        def training_step(self, model, inputs, *args, **kwargs):
            meter.record_step((inputs["input_ids"] != PAD_ID).sum())
            return super().training_step(model, inputs, *args, **kwargs)

    is_gpu = get_device().type == "cuda"
    optimizer = create_bert_optimizer(
        bert.to(get_device()), config.mlm_learning_rate, config.weight_decay
    )
    scheduler = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: SCHEDULE.compute_factor(step / step_count)
    )
    arguments = transformers.TrainingArguments(
        str(home / "trainer"),
        max_steps=step_count,
        per_device_train_batch_size=config.mlm_batch_size,
        bf16=is_gpu,
        use_cpu=not is_gpu,
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    trainer = TimedTrainer(bert, arguments, collator, sentences, optimizers=(optimizer, scheduler))
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()
    meter.stop_timer()
    return bert


def create_collator(corpus: TokenizedCorpus) -> transformers.DataCollatorForLanguageModeling:
    """Return a collator that masks 15% of the tokens, for the vocabulary of `corpus`."""
    vocabulary = {token: token_id for token_id, token in enumerate(corpus.header.vocabulary)}
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]")),
        pad_token="[PAD]",
        mask_token="[MASK]",
    )
    return transformers.DataCollatorForLanguageModeling(tokenizer, mlm_probability=0.15)


def compare_throughput(dataset: Dataset, preset: Preset, home: Path) -> None:
    """Report both trainers' throughput and held-out loss on `dataset`, at the size `preset`."""
    warmup_steps, timed_steps, batch_size = STEPS_AND_BATCH_SIZES[get_device().type][preset]
    step_count, held_out_count = warmup_steps + timed_steps, HELD_OUT_SENTENCES[get_device().type]
    config_overrides = {
        "mlm_batch": batch_size,
        "masking": 0.15,
        "target_weight": 1,
        "mlm_passes": 20,
        "mlm_epochs": 1000,  # long enough that the trainer compiles the model
    }
    config = PRESET_CONFIGS[preset].apply_overrides(config_overrides)
    full_corpus = tokenize_partition(
        Partition(dataset, DEFAULT_ALPHA, 0), config.max_vocabulary_size
    )
    starts = full_corpus.sentence_starts[:-held_out_count]
    usages = full_corpus.usages[full_corpus.usages["sentence"] < len(starts) - 1]
    corpus = TokenizedCorpus(
        full_corpus.header, full_corpus.spelling_indices[: starts[-1]], starts, usages
    )
    sentences = [
        {"input_ids": ids[: config.max_tokens].tolist()}
        for ids in np.split(full_corpus.token_ids, full_corpus.sentence_starts[1:-1])
    ]
    torch.manual_seed(0)
    collator, model = create_collator(corpus), BertEncoder(config, len(corpus.header.vocabulary))
    held_out_batch = collator(sentences[-held_out_count:]).to(get_device())

    @torch.no_grad()
    def compute_loss(bert: transformers.BertForMaskedLM) -> float:
        return bert.to(get_device()).eval()(**held_out_batch).loss.item()

    trainer_meter = ThroughputMeter(warmup_steps)
    chainkit_meter = ThroughputMeter(warmup_steps)
    bert = convert_to_bert(model, config)
    initial_loss = compute_loss(bert) if preset is Preset.SMALL else None
    trainer_loss = compute_loss(
        train_with_hf_trainer(
            bert, collator, sentences[:-held_out_count], config, step_count, trainer_meter, home
        )
    )
    del bert
    trained = train_with_chainkit(copy.deepcopy(model), corpus, config, step_count, chainkit_meter)
    chainkit_loss = compute_loss(convert_to_bert(trained, config))

    name = f"{preset}, batch {batch_size}, on {get_device().type}"
    report_measurement(f"{name}: Trainer", trainer_meter.tokens_per_second, "tokens/s")
    report_measurement(f"{name}: chainkit", chainkit_meter.tokens_per_second, "tokens/s")
    report_measurement(
        f"{name}: speed over Trainer",
        chainkit_meter.tokens_per_second / trainer_meter.tokens_per_second,
        at_least=2.5,
    )
    if initial_loss:
        report_measurement(f"{preset}: initial loss", initial_loss, "nats")
    report_measurement(f"{preset}: Trainer's loss after {step_count} steps", trainer_loss, "nats")
    max_loss = round(1.02 * trainer_loss, 2)
    report_measurement(
        f"{preset}: chainkit's loss after {step_count} steps",
        chainkit_loss,
        "nats",
        at_most=max_loss,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, nargs="?", help="dataset directory")
    parser.add_argument(
        "--preset",
        type=Preset,
        choices=STEPS_AND_BATCH_SIZES["cpu"],
        help="measure only this preset",
    )
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    with create_temporary_home() as home:
        if not options.dataset:
            run_command(CHAINKIT, "sworme", "build", "--corpus", "semcor", "--pos", "n")
        dataset = Dataset(options.dataset or next(home.glob("*/datasets/semcor")))
        for preset in [options.preset] if options.preset else STEPS_AND_BATCH_SIZES["cpu"]:
            compare_throughput(dataset, preset, home)


if __name__ == "__main__":
    main()
