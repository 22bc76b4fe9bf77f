"""Measure the first paint, key latency and memory of the Browse screen in a pseudo-terminal."""

import random
import statistics
import sys

from benchmarks.terminal import open_terminal
from benchmarks.timing import (
    CHAINKIT,
    compute_percentile,
    convert_rss_to_megabytes,
    create_temporary_home,
    report_measurement,
    run_command,
)

ROUNDS = 7
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("painted")
Empty().run()
"""
QUERIES = [
    *("march", "neck", "head", "line", "geese", "elefant", "body of water", "is narrow"),
    *("spring", "crane", "point", "musical instrument", "mice", "bank", "the", "recieve"),
]
DOWN, PAGE_DOWN, DELETE_ALL = b"\x1b[B", b"\x1b[6~", b"\x15"


def measure_first_paint() -> None:
    """Report the median time to first paint of chainkit and of an empty Textual app."""
    apps = {
        "empty Textual app": ((sys.executable, "-c", EMPTY_APP), "painted"),
        "chainkit": ((CHAINKIT,), "How senses chain"),
    }
    durations: dict[str, list[float]] = {name: [] for name in apps}
    for _ in range(ROUNDS):
        for name, (command, text) in apps.items():
            with open_terminal(*command) as session:
                durations[name].append(session.wait_for_text(text))
    baseline_seconds, chainkit_seconds = (
        statistics.median(samples) for samples in durations.values()
    )
    report_measurement("First paint", 1000 * chainkit_seconds, "ms")
    report_measurement("First paint of an empty Textual app", 1000 * baseline_seconds, "ms")
    report_measurement(
        "First paint, against an empty app", chainkit_seconds / baseline_seconds, at_most=2
    )


def measure_key_latency() -> None:
    """Report the latency of search and cursor keys, and the peak memory of the session."""
    with open_terminal(CHAINKIT) as session:
        session.wait_for_text("annotated")
        session.press_key(DOWN)
        # An empty query lists the annotated words, so each cursor move draws a diagram.
        move_latencies = [session.press_key(random.choice([DOWN, PAGE_DOWN])) for _ in range(60)]
        search_latencies = []
        for query in QUERIES:
            search_latencies += [session.press_key(letter.encode()) for letter in query]
            session.press_key(DELETE_ALL)
    for name, latencies in (
        ("Search keystroke", search_latencies),
        ("Cursor move", move_latencies),
    ):
        report_measurement(f"{name}, median", 1000 * statistics.median(latencies), "ms")
        report_measurement(
            f"{name}, 95th percentile", 1000 * compute_percentile(latencies, 95), "ms", at_most=50
        )
    report_measurement(
        "Browse's memory",
        convert_rss_to_megabytes(session.resource_usage.ru_maxrss),
        "MB",
        at_most=250,
    )


def main() -> None:
    random.seed(0)
    with create_temporary_home():
        run_command(CHAINKIT, "show", "head")  # builds the caches
        measure_first_paint()
        measure_key_latency()


if __name__ == "__main__":
    main()
