"""Time the Python API of docs/python.md against `json.load`, each call in a new process."""

import json
import sys

from benchmarks.inputs import SIZES, run_in_subprocess, write_study_files
from benchmarks.timing import (
    convert_rss_to_megabytes,
    create_temporary_home,
    report_measurement,
    run_command,
)

SCRIPT_TEMPLATE = """
import json, os, resource, time
os.chdir({directory!r})
WORD = {word!r}
start = time.perf_counter()
{snippet}
usage = resource.getrusage(resource.RUSAGE_SELF)
print(json.dumps([time.perf_counter() - start, usage.ru_maxrss]))
"""
IMPORT_STATEMENT = "import chainkit\n"
BASELINE = "{w['wordform']: w for w in json.load(open('ana.json', 'rb'))['content']}[WORD]"
FILE_SNIPPETS = {
    "json.load of a file, for one word": BASELINE,
    "load a file, for one word": IMPORT_STATEMENT + "chainkit.load('ana.json')[WORD]",
    "load, walk every word": IMPORT_STATEMENT
    + "[list(w.walk()) for w in chainkit.load('ana.json')]",
    "load, graph every word": IMPORT_STATEMENT + "[w.graph() for w in chainkit.load('ana.json')]",
    "load, strip and check every word": IMPORT_STATEMENT
    + "from chainkit.chains.rules import check\n"
    "from chainkit.chains.strip import strip\n"
    "[(check(w), strip(w)) for w in chainkit.load('ana.json')]",
}
SOURCE_SNIPPETS = {
    "load('chainnet'), for one word": IMPORT_STATEMENT + "chainkit.load('chainnet')[WORD]",
    "load('chainnet'), all 6,500 words": IMPORT_STATEMENT + "list(chainkit.load('chainnet'))",
    "load('model'), for one word": IMPORT_STATEMENT + "chainkit.load('model')[WORD]",
    "load('model'), all 15,935 words": IMPORT_STATEMENT + "list(chainkit.load('model'))",
}


def main() -> None:
    with create_temporary_home() as home:

        def time_snippets(snippets: dict[str, str], word: str, suffix: str = "") -> None:
            for name, snippet in snippets.items():
                program = SCRIPT_TEMPLATE.format(directory=str(home), word=word, snippet=snippet)
                seconds, peak_rss = json.loads(run_command(sys.executable, "-c", program))
                report_measurement(
                    name + suffix,
                    1000 * seconds,
                    "ms",
                    megabytes=convert_rss_to_megabytes(peak_rss),
                )

        for size, word_count in SIZES.items():
            word, *_ = run_in_subprocess(write_study_files, home, size)
            time_snippets(FILE_SNIPPETS, word, f", {word_count:,} words")
        time_snippets(SOURCE_SNIPPETS, word)


if __name__ == "__main__":
    main()
