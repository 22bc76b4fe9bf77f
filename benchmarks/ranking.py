"""Measure ranking latency through the model worker, as the TUI uses it, and `sworme rank`."""

import asyncio
import os
import statistics
import time

from benchmarks.timing import (
    CHAINKIT,
    create_temporary_home,
    report_measurement,
    run_command,
    time_call,
)
from chainkit.runs.worker_client import WorkerClient
from chainkit.storage.paths import get_default_project_directory
from chainkit.tasks.ranking.queries import RankingQuery, RankingResult
from chainkit.tasks.sworme.config import KIND

LONG_PREFIX = (
    "Nobody on the committee, which had met every week since the spring, had expected that "
)
QUERIES = [
    RankingQuery("She grasped the idea at once.", "grasped"),
    RankingQuery("He gave me a cold look.", "cold"),
    RankingQuery("We had roast chicken for dinner.", "chicken"),
    RankingQuery(
        f"{LONG_PREFIX}a flood of complaints would reach the office so soon after.", "flood"
    ),
    RankingQuery(
        f"{LONG_PREFIX}they would arrive at a conclusion before the year was out.", "arrive at"
    ),
    RankingQuery(
        f"{LONG_PREFIX}the roots of the problem went so deep into the town's past.", "roots"
    ),
    RankingQuery(f"{LONG_PREFIX * 10}the brightest idea would come from a child.", "brightest"),
]


async def time_ranking(worker: WorkerClient, query: RankingQuery) -> tuple[float, float]:
    """Return the milliseconds until `worker` sends the first rows for `query`, and all 100."""
    start, latencies = time.perf_counter(), []
    async for ranking in worker.stream_results(KIND, None, query, RankingResult):
        assert ranking.columns[0].rows and ranking.candidate_count == 100
        latencies.append(1000 * (time.perf_counter() - start))
    assert ranking.is_complete
    return latencies[0], latencies[-1]


async def time_ranking_after_cancel(worker: WorkerClient, query: RankingQuery) -> float:
    """Return the milliseconds to the first rows for `query`, which cancels a 1,100-word ranking."""
    user_candidates = tuple(f"word {number}" for number in range(1000))
    pending_stream = worker.stream_results(
        KIND,
        None,
        RankingQuery(f"{LONG_PREFIX}it.", "week", user_candidates=user_candidates),
        RankingResult,
    )
    for _ in range(3):
        await anext(pending_stream)
    return (await time_ranking(worker, query))[0]


async def measure_worker_latency() -> None:
    """Report the worker's start-up time and its ranking latencies."""
    worker = WorkerClient(get_default_project_directory(), print)
    try:
        load_milliseconds, _ = await time_ranking(worker, RankingQuery("A long neck.", "neck"))
        first_row_latencies, complete_latencies = zip(
            *[await time_ranking(worker, query) for query in QUERIES], strict=True
        )
        cancel_latencies = [await time_ranking_after_cancel(worker, query) for query in QUERIES[:4]]
    finally:
        worker.close()
    report_measurement("worker: start and load", load_milliseconds / 1000, "s")
    report_measurement("worker: first rows, median", statistics.median(first_row_latencies), "ms")
    report_measurement("worker: first rows, slowest", max(first_row_latencies), "ms", at_most=300)
    report_measurement(
        "worker: first rows after cancelling, slowest", max(cancel_latencies), "ms", at_most=300
    )
    report_measurement(
        "worker: all 100 by both models, median", statistics.median(complete_latencies), "ms"
    )
    report_measurement(
        "worker: all 100 by both models, slowest", max(complete_latencies), "ms", at_most=1000
    )


def main() -> None:
    command = CHAINKIT, "sworme", "rank", QUERIES[0].sentence, "--target", "grasp", "--json"
    with create_temporary_home():
        print(f"On {os.cpu_count()} cores.")
        report_measurement(
            "sworme rank: first use, filling the cache",
            time_call(lambda: run_command(*command)),
            "s",
        )
        report_measurement(
            "sworme rank: with start and load", time_call(lambda: run_command(*command)), "s"
        )
        asyncio.run(measure_worker_latency())


if __name__ == "__main__":
    main()
