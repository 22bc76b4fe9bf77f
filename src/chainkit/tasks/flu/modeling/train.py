"""The training entry point of `flu` runs."""

from collections.abc import Iterator
from pathlib import Path

from torch import nn

from chainkit.progress import ProgressCallback
from chainkit.runs.events import MessageLogged, ResultReported, RunEvent
from chainkit.runs.run import Run
from chainkit.tasks.flu.config import ChainingObjective, FluConfig, FluRunOptions
from chainkit.tasks.flu.data import load_run_split
from chainkit.tasks.flu.examples import FluTask
from chainkit.tasks.flu.modeling.base_model import open_base_model, pin_base_model
from chainkit.tasks.flu.modeling.chaining_cache import load_or_train_chaining_weights
from chainkit.tasks.flu.modeling.entailment_stage import (
    ENTAILMENT_STAGE,
    EntailmentTask,
    compute_accuracy,
    predict_examples,
    uses_lora,
)
from chainkit.tasks.flu.modeling.model import build_classifier
from chainkit.tasks.flu.predictions import write_predictions
from chainkit.text import format_count
from chainkit.training import distributed
from chainkit.training.checkpoints import load_weights
from chainkit.training.pretrained import PretrainedLoader
from chainkit.training.stopping import add_stop_check
from chainkit.training.trainer import fit

TOKENS_PER_PAIR = {FluTask.IMPLI: 128, FluTask.FIGQA: 48}
"""The padded length of a batch of long pairs, for the memory estimate."""


def check_model(task: FluTask, config: FluConfig) -> PretrainedLoader:
    """Raise `ChainkitError` if `config.model` is unknown or too large to train on `task`. This
    loads no weights.
    """
    pretrained = PretrainedLoader(config.model)
    pretrained.check_memory(
        uses_lora(pretrained, config), config.batch_size * TOKENS_PER_PAIR[task]
    )
    return pretrained


def train_model(run: Run, progress: ProgressCallback) -> Iterator[RunEvent]:
    """Train or resume `run`: chaining if configured, then entailment, then test set prediction."""
    options, split = run.load_options(FluRunOptions), load_run_split(run)
    config, last_checkpoint = options.config, run.get_checkpoint_path(ENTAILMENT_STAGE, "last")
    progress("Loading the model", 0, None)
    pin_base_model(run)
    pretrained = open_base_model(run)
    lora = uses_lora(pretrained, config)
    pretrained.check_memory(lora, config.batch_size * TOKENS_PER_PAIR[options.task])
    yield MessageLogged(
        f"{config.model}, {'with LoRA' if lora else 'in full'}, on {options.task.label}: "
        f"{format_count(len(split.train), 'example')} to train on"
        f"{' (a subsample)' if config.sample_size == len(split.train) else ''}, "
        f"{len(split.validation):,} to validate on and {len(split.test):,} to test on"
    )
    chaining_weights: Path | None = None
    if options.chaining is not ChainingObjective.NONE and not distributed.broadcast_object(
        last_checkpoint.exists()
    ):
        chaining_weights = yield from load_or_train_chaining_weights(
            run, options, pretrained, lora, progress
        )

    def build_model() -> nn.Module:
        backbone = pretrained.load_backbone(lora, config.batch_size * TOKENS_PER_PAIR[options.task])
        if chaining_weights:
            load_weights(chaining_weights, backbone)
        return build_classifier(pretrained, backbone)

    task = EntailmentTask(pretrained, config, split, build_model, add_stop_check(run))
    model = yield from fit(run, task)
    distributed.wait_for_processes()
    if distributed.get_rank() == 0:
        predictions = predict_examples(pretrained, model, split.test, progress)
        write_predictions(run, predictions)
        run.get_status()
        best_evaluation = [
            e for e in run.history.evaluations if e.stage == ENTAILMENT_STAGE and e.best
        ][-1]
        yield ResultReported(
            {
                "validation": best_evaluation.scores["accuracy"],
                "test": compute_accuracy(predictions),
            }
        )
        last_checkpoint.unlink()  # three times the model's size, and a finished run does not resume
