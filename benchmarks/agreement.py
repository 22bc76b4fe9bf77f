"""Time `chainkit agree` on the paper's study, and on two raters at 1× and 10× the release size."""

import json
from pathlib import Path

import chainkit
from benchmarks.inputs import replicate_words, run_in_subprocess, write_rater_files
from benchmarks.terminal import measure_command
from benchmarks.timing import (
    CHAINKIT,
    create_temporary_home,
    report_measurement,
    run_command,
    time_interleaved,
)


def write_inputs(directory: Path, copy_count: int) -> int:
    """Write two raters' files of `copy_count` releases to `directory`. Returns the word count."""
    words = replicate_words(list(chainkit.load("chainnet")), copy_count)
    write_rater_files(directory, words)
    return len(words)


def main() -> None:
    with create_temporary_home() as home:
        study_command = (CHAINKIT, "agree", "--study", "inter", "--json")
        run_command(*study_command)
        median_seconds = time_interleaved(
            {"study": lambda: run_command(*study_command)}, round_count=3
        )["study"]
        report_measurement(
            "agree --study inter, intervals included", median_seconds, "s", at_most=2
        )
        results = []
        for copy_count in (1, 10):
            word_count = run_in_subprocess(write_inputs, home, copy_count)
            results.append(measure_command("agree", "ana.json", "ben.json", "--json", cwd=home))
            assert json.loads(results[-1].output)["words"] == word_count
            results[-1].report_time(f"agree, two raters of {word_count:,} words")
    report_measurement(
        "agree: time at ten times the words", results[1].seconds / results[0].seconds, at_most=12
    )


if __name__ == "__main__":
    main()
