"""Time building the lexicon, and the latency of incremental search."""

import random
import resource
from collections.abc import Iterator

from benchmarks.timing import (
    CHAINKIT,
    compute_percentile,
    convert_rss_to_megabytes,
    create_temporary_home,
    report_measurement,
    run_command,
    time_call,
)
from chainkit.lexicon.search import SearchFilters, SearchIndex, Trait
from chainkit.workspace import Workspace

FILTERS = [
    *[SearchFilters()] * 6,
    SearchFilters(annotated=True),
    SearchFilters(annotated=False, min_senses=2),
    SearchFilters(min_senses=5, max_senses=9),
    *(SearchFilters(traits=trait) for trait in Trait),
]


def generate_queries(workspace: Workspace, rng: random.Random) -> Iterator[str]:
    """Yield words, plurals, typos, and fragments of definitions and features, sampled by `rng`."""
    forms = list(workspace.lexicon.get_sense_counts())
    published = workspace.open_source("chainnet")
    for form in rng.sample(published.forms(), 20):
        typo_index = rng.randrange(len(form))
        senses = published[form].senses
        yield from [
            form,
            rng.choice(forms),
            form + "s",
            form[:typo_index] + "e" + form[typo_index + 1 :],
        ]
        texts = [f.text for sense in senses for f in sense.features if f.text]
        for text in [rng.choice(senses).definition, *texts[:1]]:
            words = text.split()
            start = rng.randrange(len(words))
            yield " ".join(words[start : start + 3])


def main() -> None:
    with create_temporary_home(copy_cache=False):
        build_seconds = time_call(lambda: run_command(CHAINKIT, "data", "fetch", "wordnet"))
        report_measurement("Building the lexicon", build_seconds, "s", at_most=30)
        report_measurement(
            "Indexing ChainNet",
            time_call(lambda: run_command(CHAINKIT, "data", "fetch", "chainnet")),
            "s",
        )

        workspace = Workspace.open()
        search = SearchIndex(workspace.lexicon, workspace.open_source("chainnet"))
        report_measurement("Listing all words, cold", 1000 * time_call(search.find_words), "ms")
        report_measurement(
            "Loading the remaining search indexes", 1000 * time_call(search.load_indexes), "ms"
        )

        def time_search(typed: str, filters: SearchFilters) -> float:
            return 1000 * time_call(lambda: search.find_words(typed, filters)[:40])

        rng = random.Random(0)
        latencies = []
        for query in generate_queries(workspace, rng):
            filters = rng.choice(FILTERS)
            latencies += [time_search(query[:typed], filters) for typed in range(len(query) + 1)]
    peak_megabytes = convert_rss_to_megabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    report_measurement(
        f"{len(latencies):,} searches, median",
        compute_percentile(latencies, 50),
        "ms",
        megabytes=peak_megabytes,
    )
    report_measurement(
        f"{len(latencies):,} searches, 95th percentile",
        compute_percentile(latencies, 95),
        "ms",
        at_most=50,
    )


if __name__ == "__main__":
    main()
