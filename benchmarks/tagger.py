"""Time `chainkit corpus tag` on 10,000 and 100,000 words.

The text is WikiText-2 from CHAINKIT_MIRROR, or the file given as an argument, written as one line.
Times include start-up, and therefore the encoder's download if it is not cached.
"""

import json
import os
import sys
from pathlib import Path

from benchmarks.terminal import measure_command
from benchmarks.timing import create_temporary_home, report_measurement

WORD_COUNTS = (10_000, 100_000)


def main() -> None:
    wikitext = Path(os.environ.get("CHAINKIT_MIRROR", ""), "wikitext-2", "valid.txt")
    words = Path(sys.argv[1] if sys.argv[1:] else wikitext).read_text("utf-8").split()
    results = []
    with create_temporary_home() as home:
        for word_count in WORD_COUNTS:
            (home / "text.txt").write_text(" ".join(words[:word_count]), "utf-8")
            results.append(
                measure_command("corpus", "tag", "text.txt", "-o", "tagged", "--json", cwd=home)
            )
            token_count = json.loads(results[-1].output)["tokens"]
            results[-1].report_time(f"corpus tag, {token_count:,} tokens")
    small, large = results
    report_measurement(
        "corpus tag, start-up included", token_count / large.seconds, "tokens/s", at_least=2000
    )
    memory_ratio = large.megabytes / small.megabytes
    report_measurement("corpus tag: memory at ten times the text", memory_ratio, at_most=1.1)


if __name__ == "__main__":
    main()
