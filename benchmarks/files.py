"""Time `chainkit import` and `export` at 1× and 10× the size of the release.

The words are copies of the release's with new forms, and the project uses them as its custom
lexicon, so the cost per word is the same at both sizes. It times the release format, and with
--other-formats the other formats too.
"""

import shutil
import sys
from pathlib import Path

import chainkit
from benchmarks.inputs import replicate_words, run_in_subprocess, write_sense_table
from benchmarks.terminal import measure_command
from benchmarks.timing import CHAINKIT, create_temporary_home, report_measurement, run_command
from chainkit.formats.release import write_release

SCALES = (1, 10)
# Measurement name → the project to run in, followed by the command's arguments.
RELEASE_FORMAT_COMMANDS = {
    "import chainnet": ("main", "import", "words.json"),
    "export chainnet": ("main", "export", "--format", "chainnet", "-o", "out.json"),
}
OTHER_FORMAT_COMMANDS = {
    "export simple": ("main", "export", "--format", "simple", "-o", "simple"),
    "export edges": ("main", "export", "--format", "edges", "-o", "edges"),
    "export csv": ("main", "export", "--format", "csv", "-o", "out.csv"),
    "export lmf": ("main", "export", "--format", "lmf", "-o", "out.xml"),
    "import edges": ("from-edges", "import", "edges"),
    "import csv": ("from-csv", "import", "out.csv"),
}


def write_inputs(directory: Path, copy_count: int) -> int:
    """Write `copy_count` releases and their lexicon to `directory`, and return the word count."""
    release = chainkit.load("chainnet")
    words = replicate_words(list(release), copy_count)
    write_release(directory / "words.json", words, release.metadata)
    write_sense_table(directory, words)
    return len(words)


def main() -> None:
    commands = RELEASE_FORMAT_COMMANDS | (
        OTHER_FORMAT_COMMANDS if "--other-formats" in sys.argv else {}
    )
    with create_temporary_home() as home:
        word_counts = {
            home / str(scale): run_in_subprocess(write_inputs, home / str(scale), scale)
            for scale in SCALES
        }
        for directory in word_counts:
            run_command(CHAINKIT, "init", directory / "main", "--lexicon", directory / "senses.csv")
            for project_name in {project for project, *_ in commands.values()} - {"main"}:
                shutil.copytree(directory / "main", directory / project_name)
        for name, (project, *arguments) in commands.items():
            small, large = (
                measure_command(*arguments, "--project", project, cwd=cwd) for cwd in word_counts
            )
            for result, word_count in zip((small, large), word_counts.values(), strict=True):
                result.report_time(f"{name}, {word_count:,} words")
            time_ratio = large.seconds / small.seconds
            report_measurement(f"{name}: time at ten times the words", time_ratio, at_most=12)


if __name__ == "__main__":
    main()
