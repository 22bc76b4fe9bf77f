"""Measure the peak memory of `sworme train` on a dataset of the paper's size.

SemCor's usages are repeated up to 880,000, each in its own sentence, as in the paper. Each stage
runs only its first steps. The measurement covers the whole process, including Python, torch and the
tiny model.
"""

import argparse
import resource
import shutil
from itertools import cycle, islice
from pathlib import Path

from msgspec.structs import replace

from benchmarks.inputs import run_in_subprocess
from benchmarks.timing import (
    CHAINKIT,
    convert_rss_to_megabytes,
    create_temporary_home,
    report_measurement,
    run_command,
)
from chainkit.corpus.jsonl_writer import write_jsonl_rows
from chainkit.corpus.readers.lines import compute_checksum
from chainkit.formats.release import dump_json
from chainkit.tasks.sworme.data import create_run
from chainkit.tasks.sworme.datasets.dataset import METADATA_FILE, USAGES_FILE, Dataset
from chainkit.workspace import Workspace

USAGE_COUNT = 880_000
STEPS_PER_STAGE = 3


def replicate_dataset(source_directory: Path, output_directory: Path) -> None:
    """Copy the dataset in `source_directory` to `output_directory`, with `USAGE_COUNT` usages."""
    dataset = Dataset(source_directory)
    shutil.copytree(
        source_directory, output_directory, ignore=shutil.ignore_patterns(USAGES_FILE, "splits")
    )
    usages = enumerate(islice(cycle(dataset.iter_usages()), USAGE_COUNT))
    write_jsonl_rows(
        output_directory / USAGES_FILE, (replace(usage, sentence=index) for index, usage in usages)
    )
    checksums = dataset.metadata.checksums | {
        USAGES_FILE: compute_checksum(output_directory / USAGES_FILE)
    }
    metadata = replace(
        dataset.metadata, usage_count=USAGE_COUNT, sentence_count=USAGE_COUNT, checksums=checksums
    )
    (output_directory / METADATA_FILE).write_bytes(dump_json(metadata))


def measure_peak_memory(dataset_directory: Path) -> dict[str, float]:
    """Return the peak RSS in MB after loading `dataset_directory` and after each training stage."""
    import dataclasses

    from chainkit.tasks.sworme.config import Objective
    from chainkit.tasks.sworme.modeling import (
        chaining,
        contexts,
        contrastive,
        packing,
        pretraining,
        training_context,
    )
    from chainkit.training.trainer import fit

    def record_peak(name: str) -> None:
        peak_megabytes[name] = convert_rss_to_megabytes(
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        )

    def run_first_steps(task) -> None:
        create_batches = task.create_batches
        task.create_batches = lambda rng: create_batches(rng)[:STEPS_PER_STAGE]
        task.config = dataclasses.replace(task.config, epochs=1)
        list(fit(context.run, task, on_best_checkpoint=lambda _: context.save_model(model)))
        record_peak(f"and {task.config.name}")

    peak_megabytes: dict[str, float] = {}
    context = training_context.TrainingContext(
        create_run(Workspace.open(), str(dataset_directory), Objective.FULL)
    )
    record_peak(f"{len(context.corpus.spelling_indices):,} tokens, loaded")
    model, config = context.create_model(), context.hyperparameters
    run_first_steps(
        pretraining.MlmTask(
            packing.PackedDataset(context.corpus, config), config, context.validate_model
        )
    )
    run_first_steps(chaining.create_chaining_task(context, model))
    run_first_steps(contrastive.PoolingTask(context, contexts.ContextIndex(context.corpus), model))
    return peak_megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "dataset", type=Path, nargs="?", help="directory of the dataset to replicate"
    )
    source_directory = parser.parse_args().dataset
    with create_temporary_home() as home:
        if not source_directory:
            run_command(CHAINKIT, "sworme", "build", "--corpus", "semcor", "--pos", "n")
        replicate_dataset(source_directory or next(home.glob("*/datasets/semcor")), home / "large")
        for name, peak in run_in_subprocess(measure_peak_memory, home / "large").items():
            report_measurement(
                f"peak memory, {USAGE_COUNT:,} usages: {name}", peak, "MB", at_most=4000
            )


if __name__ == "__main__":
    main()
