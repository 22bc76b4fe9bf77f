"""Time `chainkit show` against a new Python process that prints the same senses with NLTK.

NLTK reads the WordNet in CHAINKIT_MIRROR if that is set, or else its own copy.
"""

import os
import shutil
import sys
from functools import partial
from pathlib import Path

from benchmarks.timing import (
    CHAINKIT,
    create_temporary_home,
    report_measurement,
    run_command,
    time_interleaved,
)

NLTK_SCRIPT = """
from nltk.corpus import wordnet
for synset in wordnet.synsets("neck", "n"):
    print(synset.name(), synset.definition())
"""


def install_wordnet_for_nltk(home: Path) -> None:
    """Extract the mirror's WordNet into `home`, and point NLTK_DATA at it.

    NLTK reads extracted files faster than the archive, and rejects group-writable files.
    """
    if mirror := os.environ.get("CHAINKIT_MIRROR"):
        corpora = home / "nltk_data" / "corpora"
        os.umask(0o022)
        shutil.unpack_archive(next(Path(mirror).rglob("wordnet.zip")), corpora)
        os.environ["NLTK_DATA"] = str(corpora.parent)


def main() -> None:
    with create_temporary_home() as home:
        install_wordnet_for_nltk(home)
        jobs = {
            "NLTK": partial(run_command, sys.executable, "-c", NLTK_SCRIPT),
            "show neck": partial(run_command, CHAINKIT, "show", "neck"),
            "show head": partial(run_command, CHAINKIT, "show", "head"),
        } | {
            f"--source {source}": partial(run_command, CHAINKIT, "show", "neck", "--source", source)
            for source in ("chainnet", "model")
        }
        # The first call builds the caches, and checks that both programs print the same senses.
        outputs = {name: job() for name, job in jobs.items()}
        chainkit_output = "".join(outputs["show neck"].replace("│", "").split())
        for line in outputs["NLTK"].splitlines():
            assert "".join(line.split()[1:]) in chainkit_output, line
        median_seconds = time_interleaved(
            {"NLTK": jobs.pop("NLTK")}, round_count=1
        ) | time_interleaved(jobs)
    for name, seconds in median_seconds.items():
        report_measurement(name, 1000 * seconds, "ms")
    report_measurement(
        "show neck: speed against NLTK",
        median_seconds["NLTK"] / median_seconds["show neck"],
        at_least=8,
    )
    model_seconds = median_seconds["--source model"]
    chainnet_seconds = median_seconds["--source chainnet"]
    report_measurement(
        "A shipped parse: time against a published word",
        model_seconds / chainnet_seconds,
        at_most=1.1,
    )


if __name__ == "__main__":
    main()
