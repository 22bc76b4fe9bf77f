"""Measure the wall time, CPU time and peak memory of every non-TUI command, in a new process.

Commands whose cost depends on the project size run on a small and a large project. With --models,
it measures the commands that import torch instead, and limits training to a few steps.
"""

import os
import shlex
import sys
from pathlib import Path

from benchmarks.inputs import SIZES, run_in_subprocess, write_study_files, write_tagged_corpora
from benchmarks.terminal import measure_command
from benchmarks.timing import (
    create_temporary_home,
    report_measurement,
    run_command,
    time_interleaved,
)

# Each list runs in order, in one project, on the files of `inputs.write_study_files`.
SIZE_DEPENDENT_COMMANDS = """
    init own --lexicon senses.csv
    validate ana.json
    import ana.json ben.json
    show WORD --source ana
    export --source ana -o out.json
    coverage
    patterns --source ana
    homonymy clusters.csv --source ana
    agree
    parser score ana ben
    adjudicate list
    adjudicate keep WORD ana
    adjudicate withdraw WORD
    adjudicate accept
    queue create --for cara --for dana --words words.csv --again
    queue screen --for eli --reference ana
    queue list
    queue progress
    queue scores
    queue notes
    queue history WORD
    queue restore WORD --version 1
    queue reassign batch-1 --from dana --to ana
    queue hand-out cara -o queues.chainkit
    queue open queues.chainkit --project copy
    queue hand-in --as ana -o work.chainkit
    queue delete batch-1
"""
SIZE_INDEPENDENT_COMMANDS = """
    --help
    data status
    data fetch chainnet
    export --source chainnet --word WORD -o word.svg
    patterns --source model
    corpus meta-senses WORD
    parser eval model
    parser compare model star
    sworme build --corpus tagged.jsonl --pos n
    sworme list
    sworme show
    sworme split
    flu presets
"""
MODEL_COMMANDS = """
    parser train --source ana.json --encoder MINILM --members 1 --epochs 2 --name few
    parser predict WORD --run few -o parses.json
    parser rebuild -o shipped
    corpus eval --on dev
    corpus train --name tagger
    runs resume tagger --detach
    runs stop tagger
    runs watch tagger
    runs list
    sworme train --objective mlm --set mlm_epochs=1 --set mlm_passes=1
    sworme eval
    sworme sweep --draw-only --set mlm_epochs=1 --set mlm_passes=1
    sworme adapter
    flu train --task figqa --model MINILM --sample 64 --epochs 1
    flu eval
    flu predict "She spilled the beans." "She told the secret."
"""
TIMED_BY_OTHER_BENCHMARKS = {("corpus", "tag"): "tagger", ("sworme", "rank"): "ranking"}
"""Command → the benchmark that times it, for the commands that are not listed above."""
STOP_MARKERS = {
    "parser rebuild": "Embedding",
    "corpus train": "Reading",
    "sworme adapter": "Parsing",
}
"""Commands that take many minutes, each timed until its progress output contains this text."""
PLACEHOLDERS = {"MINILM": "sentence-transformers/all-MiniLM-L6-v2"}
EMPTY_APP = "import typer; typer.run(lambda: None)"


def parse_commands(command_lines: str) -> list[list[str]]:
    """Split `command_lines` into one argument list per line."""
    return [shlex.split(line) for line in command_lines.strip().splitlines()]


def time_commands(
    command_lines: str, directory: Path, word: str, suffix: str = ""
) -> dict[str, float]:
    """Run and report each command, and return each one's longest interval without progress output.

    Args:
        command_lines: One chainkit command per line.
        directory: The working directory, which holds the input files and the project.
        word: The value of the WORD placeholder.
        suffix: Text to append to the name of each measurement.
    """
    os.environ["CHAINKIT_PROJECT"] = str(directory / "project")
    (directory / "project").mkdir(exist_ok=True)
    progress_gaps = {}
    for command in parse_commands(command_lines):
        stop_marker = STOP_MARKERS.get(" ".join(command[:2]))
        arguments = [
            (PLACEHOLDERS | {"WORD": word}).get(argument, argument) for argument in command
        ]
        result = measure_command(*arguments, cwd=directory, stop_marker=stop_marker)
        name = f"{_abbreviate_command(command)}{suffix}{', until started' * bool(stop_marker)}"
        result.report_time(name)
        progress_gaps[name] = result.max_progress_gap
    return progress_gaps


def _abbreviate_command(command: list[str]) -> str:
    return " ".join(command if len(" ".join(command)) <= 36 else [*command[:3], "…"])


def main() -> None:
    with create_temporary_home() as home:
        small_directory = home / "small"
        small_directory.mkdir()
        run_in_subprocess(
            write_tagged_corpora,
            {small_directory / "tagged.jsonl": 0.5 if "--models" in sys.argv else 1},
        )
        word, *_ = run_in_subprocess(write_study_files, small_directory, "small")
        if "--models" in sys.argv:
            os.environ["CHAINKIT_PROJECT"] = str(small_directory / "project")
            measure_command(
                "sworme", "build", "--corpus", "tagged.jsonl", "--pos", "n", cwd=small_directory
            )
            progress_gaps = time_commands(MODEL_COMMANDS, small_directory, word)
        else:
            baseline = {"help": lambda: run_command(sys.executable, "-c", EMPTY_APP, "--help")}
            report_measurement(
                "--help of an empty Typer app",
                time_interleaved(baseline, round_count=3)["help"],
                "s",
            )
            progress_gaps = time_commands(SIZE_INDEPENDENT_COMMANDS, small_directory, word)
            for size, word_count in SIZES.items():
                if size != "small":
                    (home / size).mkdir()
                    word, *_ = run_in_subprocess(write_study_files, home / size, size)
                progress_gaps |= time_commands(
                    SIZE_DEPENDENT_COMMANDS, home / size, word, f", {word_count:,} words"
                )
    worst_command = max(progress_gaps, key=progress_gaps.__getitem__)
    report_measurement(
        f"Longest gap in progress ({worst_command})", progress_gaps[worst_command], "s", at_most=1
    )


if __name__ == "__main__":
    main()
