"""Measure the key latency of the SWORME screen while rankings stream in and the CPU is busy."""

import random
import statistics
import time

from benchmarks.terminal import PseudoTerminal, open_terminal
from benchmarks.timing import (
    CHAINKIT,
    compute_percentile,
    create_temporary_home,
    report_measurement,
    run_command,
)

SWORME_KEY, RIGHT = "\x1b[18~", "\x1b[C"
WORDS = ["dinner", "we", "had", "roast", "chicken", "with", "potatoes"]
"""The words of the screen's default sentence, except the first."""
LETTERS = "αβγδεζηθικλμνξοπρστυφχψω"


def measure_latency(session: PseudoTerminal, key: str, expected_text: str) -> float:
    """Send `key` to `session`, and return the milliseconds until `expected_text` is drawn.

    It then reads output for a random interval, so that the next key arrives during a ranking.
    """
    session.write_input(key.encode())
    start = time.perf_counter()
    latency = session.start_time + session.wait_for_text(expected_text) - start
    deadline = time.perf_counter() + random.uniform(0.15, 0.5)
    while (remaining_seconds := deadline - time.perf_counter()) > 0:
        session.read_output(remaining_seconds)
    return 1000 * latency


def main() -> None:
    random.seed(0)
    with create_temporary_home():
        # Fill the caches.
        run_command(CHAINKIT, "sworme", "rank", "roast lamb", "--target", "lamb")
        with open_terminal(CHAINKIT) as session:
            session.wait_for_text("Search")
            measure_latency(session, SWORME_KEY, "100 candidates")
            target_latencies, first_index = [], WORDS.index("chicken") + 1
            for word in WORDS[first_index:] + ["For", *WORDS] * 4:
                # The target is highlighted, so it is drawn between two style escape sequences.
                target_latencies.append(measure_latency(session, RIGHT, f"m{word}\x1b"))
            measure_latency(session, "c", "Done")
            typing_latencies = [measure_latency(session, letter, letter) for letter in LETTERS]
    for name, latencies in (
        ("Selecting another target", target_latencies),
        ("A typed letter", typing_latencies),
    ):
        report_measurement(f"{name} while ranking, median", statistics.median(latencies), "ms")
        report_measurement(
            f"{name} while ranking, 95th percentile",
            compute_percentile(latencies, 95),
            "ms",
            at_most=50,
        )


if __name__ == "__main__":
    main()
