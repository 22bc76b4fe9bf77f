"""`chainkit flu`: fine-tune pretrained models, with optional chaining, on figurative language."""

__lazy_modules__ = [
    "chainkit.cli.flu",
    "chainkit.formats.tables",
    "chainkit.progress",
    "chainkit.runs.failures",
    "chainkit.runs.run",
    "chainkit.tasks.flu",
    "chainkit.tasks.flu.data",
    "chainkit.tasks.flu.modeling.predict",
    "chainkit.tasks.flu.modeling.train",
    "chainkit.tasks.flu.pair_tables",
    "chainkit.tasks.flu.predictions",
]

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from chainkit.cli.common import (
    EncodingOption,
    JsonOption,
    ProjectOption,
    open_workspace,
    print_json,
    print_message,
    print_table,
    print_warning,
)
from chainkit.cli.flu import reports
from chainkit.cli.runs import DetachOption, launch_run
from chainkit.errors import UsageError
from chainkit.formats.tables import TableRow
from chainkit.progress import ProgressCallback
from chainkit.runs.failures import convert_error, require_models_extra
from chainkit.runs.run import Run
from chainkit.tasks.flu import pair_tables as tables
from chainkit.tasks.flu.config import (
    FLU_PRESETS,
    PRESET_MEMORY_GB,
    ChainingObjective,
    FluPreset,
    build_flu_config,
)
from chainkit.tasks.flu.data import create_run, load_run_split
from chainkit.tasks.flu.examples import FluTask, SentencePair, normalize_sentence
from chainkit.tasks.flu.modeling.predict import EntailmentPredictor, PairTooLongError
from chainkit.tasks.flu.modeling.train import check_model
from chainkit.tasks.flu.pair_tables import parse_pair, read_labeled_pairs
from chainkit.tasks.flu.predictions import (
    ENTAILMENT_THRESHOLD,
    list_finished_runs,
    open_finished_run,
)
from chainkit.text import format_count, sanitize_line

app = typer.Typer(
    help="Fine-tune and evaluate models on figurative language: IMPLI and Fig-QA.",
    epilog="Example: chainkit flu train --task impli",
    no_args_is_help=True,
)


@app.command("train", epilog="Example: chainkit flu train --task figqa --chaining analogical")
def train_classifier(
    task: Annotated[FluTask, typer.Option(case_sensitive=False, help="Dataset to fine-tune on.")],
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Encoder or causal language model: a Hugging Face name or a directory.",
        ),
    ] = None,
    chaining: Annotated[
        ChainingObjective,
        typer.Option(
            case_sensitive=False,
            metavar="OBJECTIVE",
            help="Objective to train with on a SWORME dataset before fine-tuning: "
            f"{', '.join(ChainingObjective)} (chainkit's own).",
        ),
    ] = ChainingObjective.NONE,
    preset: Annotated[
        FluPreset | None,
        typer.Option(
            case_sensitive=False,
            metavar="PRESET",
            help=f"Model and hyperparameters: {', '.join(FluPreset)}. "
            "Default without --model: quick. See `flu presets`.",
        ),
    ] = None,
    lora: Annotated[
        bool | None,
        typer.Option(
            "--lora/--full", help="LoRA or full fine-tuning. Default: LoRA for causal models only."
        ),
    ] = None,
    sample: Annotated[
        int | None, typer.Option(min=2, metavar="N", help="Train on a random sample of N examples.")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, max=1000, metavar="N", help="Number of training epochs.")
    ] = None,
    batch: Annotated[
        int | None,
        typer.Option(min=1, max=4096, metavar="N", help="Batch size, in sentence pairs."),
    ] = None,
    rate: Annotated[
        float | None, typer.Option(min=1e-9, max=1, metavar="RATE", help="Learning rate.")
    ] = None,
    dataset: Annotated[
        str | None,
        typer.Option(metavar="DATASET", help="SWORME dataset for --chaining. Default: the newest."),
    ] = None,
    chaining_steps: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=1_000_000,
            metavar="N",
            help="Maximum number of training steps for --chaining.",
        ),
    ] = None,
    seed: Annotated[
        int, typer.Option(metavar="N", help="Random seed for sampling, shuffling and dropout.")
    ] = 0,
    name: Annotated[str | None, typer.Option(metavar="RUN", help="Name for the new run.")] = None,
    detach: DetachOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Fine-tune a pretrained model for entailment (NLI), optionally after chaining."""
    if chaining is ChainingObjective.NONE and (dataset or chaining_steps):
        raise UsageError(
            "--dataset and --chaining-steps require --chaining", "Add --chaining OBJECTIVE."
        )
    config = build_flu_config(
        preset, model=model, lora=lora, sample=sample, epochs=epochs, batch=batch, rate=rate
    )
    require_models_extra()
    with open_workspace(project, allow_missing=True) as workspace:
        progress = workspace.progress
        progress("Checking the model", 0, None)
        check_model(task, config)
        run = create_run(
            workspace, task, config, chaining, dataset, seed, name, progress, chaining_steps
        )
    launch_run(run, detach, as_json)


@app.command("presets", epilog="Example: chainkit flu presets")
def list_presets(as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """List the presets, with the model and GPU memory requirement of each."""
    rows = [
        {
            "preset": preset,
            "model": config.model,
            "sample": config.sample_size,
            "memory_gb": PRESET_MEMORY_GB[preset],
        }
        for preset, config in FLU_PRESETS.items()
    ]
    if as_json:
        print_json(rows)
        return
    print_table(
        ["preset", "model", "examples", "GPU memory"],
        [
            [preset, config.model, config.sample_size or "all", f"{PRESET_MEMORY_GB[preset]} GB"]
            for preset, config in FLU_PRESETS.items()
        ],
    )


@app.command("eval", epilog="Example: chainkit flu eval impli-1 impli-2")
def evaluate_runs(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUN]...",
            help="Runs to evaluate. Default: the newest. Runs that differ only in seed are "
            "pooled, and each group is compared with the first.",
        ),
    ] = None,
    all_runs: Annotated[bool, typer.Option("--all", help="Evaluate all finished runs.")] = False,
    table_path: Annotated[
        Path | None,
        typer.Option(
            "--file",
            metavar="FILE",
            help="Evaluate on a table with premise, hypothesis and label columns.",
        ),
    ] = None,
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Report accuracy as in the paper's Table 3, with confidence intervals, baselines and tests."""
    with open_workspace(project) as workspace:
        runs = [open_finished_run(workspace.project, name) for name in names or []]
        runs += reversed(list_finished_runs(workspace.project)) if all_runs else []
        runs = list({run.name: run for run in runs}.values())
        runs = runs or [open_finished_run(workspace.project, None)]
        if table_path is None:
            evaluations = reports.build_task_evaluations(runs)
        else:
            rows, examples = read_labeled_pairs(table_path, encoding)
            pairs, correct_by_run = list(map(parse_pair, rows)), {}
            for run in runs:
                predictions = zip(
                    _predict_probabilities(run, pairs, rows, workspace.progress),
                    examples,
                    strict=True,
                )
                correct_by_run[run.name] = [
                    (probability > ENTAILMENT_THRESHOLD) == example.entailed
                    for probability, example in predictions
                ]
                training_premises = {
                    normalize_sentence(example.premise) for example in load_run_split(run).train
                }
                if overlap_count := sum(example.group in training_premises for example in examples):
                    print_warning(
                        f"{run.name} was trained on the premise of "
                        f"{format_count(overlap_count, 'row')} of this table."
                    )
            evaluations = [
                reports.build_file_evaluation(table_path, examples, runs, correct_by_run)
            ]
    reports.print_evaluations(evaluations, as_json)


@app.command(
    "predict",
    epilog='Example: chainkit flu predict "She spilled the beans." "She told the secret."',
)
def predict_entailment(
    premise: Annotated[
        str | None, typer.Argument(metavar="[PREMISE]", help="The premise sentence.")
    ] = None,
    hypothesis: Annotated[
        str | None, typer.Argument(metavar="[HYPOTHESIS]", help="The hypothesis sentence.")
    ] = None,
    table_path: Annotated[
        Path | None,
        typer.Option(
            "--file", metavar="FILE", help="Input table with premise and hypothesis columns."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Output file, in CSV or TSV format."),
    ] = None,
    run_name: Annotated[
        str | None,
        typer.Option("--run", metavar="RUN", help="Run to predict with. Default: the newest."),
    ] = None,
    encoding: EncodingOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = None,
) -> None:
    """Predict the probability that a premise entails a hypothesis, for one pair or a table."""
    rows: list[TableRow] = []
    if table_path and premise is None:
        rows = tables.read_pairs(table_path, encoding)
        pairs = list(map(tables.parse_pair, rows))
    elif not table_path and premise and hypothesis and premise.strip() and hypothesis.strip():
        (premise + hypothesis).encode()  # raises if an argument is not valid UTF-8
        pairs = [SentencePair(premise, hypothesis)]
    else:
        raise UsageError(
            "Expected one sentence pair or one file",
            "Pass either a premise and a hypothesis, each in quotation marks, or --file FILE.",
        )
    if output:
        tables.check_output_path(output, [table_path] if table_path else [])
    with open_workspace(project) as workspace:
        run = open_finished_run(workspace.project, run_name)
        probabilities = _predict_probabilities(run, pairs, rows, workspace.progress)
    records = [
        {"premise": pair.premise, "hypothesis": pair.hypothesis}
        | {"probability": probability, "model_label": tables.get_predicted_label(probability)}
        for pair, probability in zip(pairs, probabilities, strict=True)
    ]
    if output:
        tables.write_prediction_table(output, pairs, probabilities)
        print_warning(
            f"Wrote {format_count(len(pairs), 'prediction')} from {run.name} to {output}."
        )
    if as_json:
        print_json(records if table_path else records[0])
    elif not output:
        for pair, probability in zip(pairs, probabilities, strict=True):
            pair_text = f"{sanitize_line(pair.premise)} → {sanitize_line(pair.hypothesis)}"
            print_message(
                f"{probability:.2f}  {tables.get_predicted_label(probability):<14}  {pair_text}"
            )


def _predict_probabilities(
    run: Run, pairs: list[SentencePair], rows: Sequence[TableRow], progress: ProgressCallback
) -> list[float]:
    """Return the entailment probability of each of `pairs`, from the model of `run`.

    `rows` holds the table row of each pair, if any, so that an error can name its file and line.
    """
    require_models_extra()
    progress(f"Loading {run.name}", 0, None)
    try:
        return EntailmentPredictor(run).predict_probabilities(pairs, progress)
    except PairTooLongError as error:
        if rows:
            raise rows[error.pair_index].make_error(
                f"the pair is too long. {error.message}"
            ) from error
        raise
    except (MemoryError, RuntimeError) as error:
        raise convert_error(error) from error
