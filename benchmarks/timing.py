"""Shared benchmark utilities: a temporary CHAINKIT_HOME, timers and measurement reporting."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

CHAINKIT = str(Path(sys.executable).with_name("chainkit"))
SESSION_VARIABLE = "CHAINKIT_BENCHMARK_SESSION"
"""The environment variable that names the directory for the shared cache and the measurements."""
MEASUREMENTS_FILE = "figures.jsonl"


class Measurement(NamedTuple):
    """A measured value, with optional target bounds and resource usage."""

    name: str
    value: float
    unit: str = "×"
    at_least: float | None = None
    at_most: float | None = None
    cpu_seconds: float | None = None
    megabytes: float | None = None

    @property
    def formatted_value(self) -> str:
        is_integral = isinstance(self.value, int) or abs(self.value) >= 100
        return self._append_unit(f"{self.value:,.{0 if is_integral else 2}f}")

    @property
    def target(self) -> str:
        bounds = ("at least", self.at_least), ("at most", self.at_most)
        return ", ".join(
            f"{label} {self._append_unit(f'{bound:,g}')}"
            for label, bound in bounds
            if bound is not None
        )

    @property
    def meets_target(self) -> bool:
        meets_minimum = self.at_least is None or self.value >= self.at_least
        return meets_minimum and (self.at_most is None or self.value <= self.at_most)

    def _append_unit(self, number: str) -> str:
        return f"{number}{'' if self.unit in '×%' else ' '}{self.unit}"


def report_measurement(name: str, value: float, unit: str = "×", **fields: float | None) -> None:
    """Print a measurement, and record it for the summary and JSON of `python -m benchmarks`.

    Args:
        name: The description of what was measured.
        value: The measured value.
        unit: The unit of `value`. The default is a ratio.
        **fields: The other fields of `Measurement`, such as the target `at_least` or `at_most`.
    """
    measurement = Measurement(name, value, unit, **fields)
    details = [
        measurement.cpu_seconds and f"{measurement.cpu_seconds:6.2f} s CPU",
        measurement.megabytes and f"{measurement.megabytes:5,.0f} MB",
        measurement.target and f"(target: {measurement.target})",
    ]
    print(
        f"{name:<58} {measurement.formatted_value:>10}",
        *filter(None, details),
        sep="  ",
        flush=True,
    )
    if session_directory := os.environ.get(SESSION_VARIABLE):
        with Path(session_directory, MEASUREMENTS_FILE).open("a", encoding="utf-8") as file:
            print(json.dumps(measurement._asdict()), file=file)


@contextmanager
def create_temporary_home(copy_cache: bool = True) -> Iterator[Path]:
    """Set CHAINKIT_HOME to a temporary directory, to isolate the user's project and cache.

    If `copy_cache` is set, it starts with a copy of the cache that `python -m benchmarks` built.
    """
    with tempfile.TemporaryDirectory(prefix="chainkit-benchmark-") as directory:
        os.environ.update(CHAINKIT_HOME=directory, CHAINKIT_PROJECT="")
        if copy_cache and (session_directory := os.environ.get(SESSION_VARIABLE)):
            shutil.copytree(Path(session_directory, "cache"), Path(directory, "cache"))
        yield Path(directory)


def run_command(*command: str | Path) -> str:
    """Run `command` and return its stdout. Exits if it fails."""
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"Command failed: {' '.join(map(str, command))}\n{result.stderr}")
    return result.stdout


def time_call(function: Callable[[], object]) -> float:
    """Call `function` and return the elapsed wall time in seconds."""
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def time_interleaved(
    functions: Mapping[str, Callable[[], object]], round_count: int = 7
) -> dict[str, float]:
    """Return the median seconds of each of `functions` over `round_count` rounds.

    The calls are interleaved, so that background load affects all functions equally.
    """
    durations: dict[str, list[float]] = {name: [] for name in functions}
    for _ in range(round_count):
        for name, function in functions.items():
            durations[name].append(time_call(function))
    return {name: statistics.median(samples) for name, samples in durations.items()}


def compute_percentile(values: Sequence[float], percent: int) -> float:
    """Return the percentile `percent`, from 1 to 99, of `values`."""
    return statistics.quantiles(values, n=100, method="inclusive")[percent - 1]


def convert_rss_to_megabytes(peak_rss: int) -> float:
    """Convert `peak_rss`, an `ru_maxrss` in bytes on macOS and in KiB on Linux, to MB.

    A child's `ru_maxrss` starts at its parent's, so the measuring process must use little memory.
    """
    return peak_rss / (1024**2 if sys.platform == "darwin" else 1024)
