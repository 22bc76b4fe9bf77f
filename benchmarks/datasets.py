"""Time building and splitting a SWORME dataset from tagged nouns, at two sizes 10× apart.

`python -m benchmarks.datasets --copies 40` exceeds the paper's 880,000 usages.
"""

import argparse
import json

from benchmarks.inputs import run_in_subprocess, write_tagged_corpora
from benchmarks.terminal import measure_command
from benchmarks.timing import create_temporary_home


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, help="measure only this many copies of SemCor")
    copy_count = parser.parse_args().copies
    with create_temporary_home() as home:
        copies_by_path = {
            home / f"{size}.jsonl": size for size in ([copy_count] if copy_count else [0.2, 2])
        }
        run_in_subprocess(write_tagged_corpora, copies_by_path)
        for path in copies_by_path:
            result = measure_command("sworme", "build", "--corpus", path, "--pos", "n", "--json")
            summary = json.loads(result.output)
            result.report_time(f"sworme build, {summary['corpus_tokens']:,} tokens")
            measure_command("sworme", "split").report_time(
                f"sworme split, {summary['usages']:,} usages"
            )


if __name__ == "__main__":
    main()
