"""Training throughput of `flu train` against Hugging Face's Trainer with dynamic padding.

Both fully fine-tune the same model for one epoch, with the same tokens, batch size, fused AdamW and
gradient clipping, and in bf16 on a GPU. Loading, tokenization and evaluation are not timed. The
model is all-MiniLM-L6-v2, or the encoder named by the first argument.
"""

import sys
from pathlib import Path

import torch
import transformers

from benchmarks.timing import create_temporary_home, report_measurement
from chainkit.progress import ignore_progress
from chainkit.runs.events import StepCompleted
from chainkit.runs.run import Run
from chainkit.tasks.flu.config import FluConfig
from chainkit.tasks.flu.data import create_run, load_run_split
from chainkit.tasks.flu.examples import FluTask
from chainkit.tasks.flu.modeling import train
from chainkit.tasks.flu.modeling.encoding import encode_pairs
from chainkit.training.pretrained import PretrainedLoader
from chainkit.workspace import Workspace

MODEL = sys.argv[1] if sys.argv[1:] else "sentence-transformers/all-MiniLM-L6-v2"
HAS_GPU = torch.cuda.is_available()
BATCH_SIZE = 32
STEPS = dict.fromkeys(FluTask, 200) if HAS_GPU else {FluTask.IMPLI: 12, FluTask.FIGQA: 32}
TARGET_SPEEDUP = 1.5


def create_benchmark_run(task: FluTask, step_count: int) -> Run:
    """Create a one-epoch run of `task`, with a sample size that gives `step_count` steps."""
    example_count = step_count * BATCH_SIZE // (2 if task is FluTask.FIGQA else 1)
    config = FluConfig(model=MODEL, sample_size=example_count, epochs=1, batch_size=BATCH_SIZE)
    return create_run(Workspace.open(), task, config)


def measure_chainkit_throughput(run: Run) -> float:
    """Train `run` with chainkit, and return the throughput in pairs per second."""
    step_events = (
        event
        for event in train.train_model(run, ignore_progress)
        if isinstance(event, StepCompleted)
    )
    return next(step for step in step_events if step.epoch == 1).per_second


def measure_trainer_throughput(run: Run, output_directory: Path) -> float:
    """Train on the data of `run` with Trainer, in `output_directory`. Returns pairs per second."""
    pretrained, examples = PretrainedLoader(MODEL), load_run_split(run).train
    tokens = encode_pairs(pretrained, [pair for example in examples for pair in example.pairs])
    labels = [label for e in examples for label in (e.entailed, not e.entailed)[: len(e.pairs)]]
    rows = [
        {"input_ids": row.input_ids, "label": int(label)}
        | ({"token_type_ids": row.token_type_ids} if row.token_type_ids else {})
        for row, label in zip(tokens, labels, strict=True)
    ]
    hf_trainer = transformers.Trainer(
        transformers.AutoModelForSequenceClassification.from_pretrained(MODEL),
        transformers.TrainingArguments(
            str(output_directory),
            per_device_train_batch_size=BATCH_SIZE,
            num_train_epochs=1,
            optim="adamw_torch_fused",
            bf16=HAS_GPU,
            dataloader_pin_memory=HAS_GPU,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        ),
        transformers.DataCollatorWithPadding(pretrained.tokenizer),
        rows,
    )
    hf_trainer.remove_callback(transformers.PrinterCallback)
    return hf_trainer.train().metrics["train_samples_per_second"]


def main() -> None:
    device_name = (
        torch.cuda.get_device_name() if HAS_GPU else f"{torch.get_num_threads()} CPU threads"
    )
    print(f"{MODEL} on {device_name}: {BATCH_SIZE} pairs per batch")
    with create_temporary_home() as home:
        warmup_run = create_benchmark_run(FluTask.FIGQA, STEPS[FluTask.FIGQA] // 10)
        measure_chainkit_throughput(warmup_run), measure_trainer_throughput(warmup_run, home)
        for task in FluTask:
            run = create_benchmark_run(task, STEPS[task])
            trainer_throughput = measure_trainer_throughput(run, home)
            chainkit_throughput = measure_chainkit_throughput(run)
            report_measurement(f"{task.label}: Trainer", trainer_throughput, "pairs/s")
            report_measurement(f"{task.label}: chainkit", chainkit_throughput, "pairs/s")
            report_measurement(
                f"{task.label}: speed over Trainer",
                chainkit_throughput / trainer_throughput,
                at_least=TARGET_SPEEDUP,
            )


if __name__ == "__main__":
    main()
