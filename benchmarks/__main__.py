"""Run the benchmarks and summarize the measurements that have targets: `python -m benchmarks`."""

import argparse
import json
import os
import platform
import subprocess
import sys
import time
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from benchmarks.timing import (
    CHAINKIT,
    MEASUREMENTS_FILE,
    SESSION_VARIABLE,
    Measurement,
    create_temporary_home,
    run_command,
)

# Benchmark name → its module and arguments.
DEFAULT_BENCHMARKS = {
    "commands": "commands",
    "model-commands": "commands --models",
    "screens": "screens",
    "api": "api",
    "show": "show",
    "browse": "browse",
    "lexicon": "lexicon",
    "annotate": "annotate",
    "files": "files",
    "agreement": "agreement",
    "parser": "parser",
    "tagger": "tagger",
    "datasets": "datasets",
    "mlm": "mlm",
    "substitution": "substitution",
    "ranking": "ranking",
    "live-keys": "live_keys",
    "flu": "flu",
}
SLOW_BENCHMARKS = {
    "formats": "files --other-formats",
    "suggestions": "annotate --suggestions",
    "memory": "memory",
    "training": "training",
}
"""Benchmarks that run only when named on the command line."""
BENCHMARKS = DEFAULT_BENCHMARKS | SLOW_BENCHMARKS


def run_benchmark(name: str, session_directory: Path) -> dict:
    """Run the benchmark `name` in a subprocess, and return its status, duration and measurements.

    `session_directory` holds the shared cache and the measurements file.
    """
    print(f"\n── {name}", flush=True)
    module, *arguments = BENCHMARKS[name].split()
    (session_directory / MEASUREMENTS_FILE).write_text("")
    start = time.perf_counter()
    command = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
    exit_status = subprocess.run(
        command, env=os.environ | {SESSION_VARIABLE: str(session_directory)}
    ).returncode
    lines = (session_directory / MEASUREMENTS_FILE).read_text("utf-8").splitlines()
    measurements = [json.loads(line) for line in lines]
    return {
        "failed": bool(exit_status),
        "seconds": time.perf_counter() - start,
        "figures": measurements,
    }


def print_targets(results: dict[str, dict]) -> bool:
    """Print each measurement in `results` that has a target, and return whether all passed."""
    table = Table("benchmark", "measurement", "value", "target", "", box=None, pad_edge=False)
    table.columns[2].justify = "right"
    all_passed = True
    for name, result in results.items():
        for measurement in (Measurement(**fields) for fields in result["figures"]):
            if measurement.target:
                verdict = "met" if measurement.meets_target else "MISSED"
                table.add_row(
                    *map(
                        Text,
                        (
                            name,
                            measurement.name,
                            measurement.formatted_value,
                            measurement.target,
                            verdict,
                        ),
                    )
                )
                all_passed &= measurement.meets_target
        if result["failed"]:
            table.add_row(name, "Exited with an error; see above.", "", "", "FAILED")
            all_passed = False
    print()
    Console(width=None if sys.stdout.isatty() else 120).print(table)
    return all_passed


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    names_help = (
        f"Default: {', '.join(DEFAULT_BENCHMARKS)}. Only if named: {', '.join(SLOW_BENCHMARKS)}."
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=names_help)
    parser.add_argument("--json", type=Path, metavar="FILE", help="Save all measurements as JSON.")
    options = parser.parse_args()
    if unknown_names := [name for name in options.names if name not in BENCHMARKS]:
        parser.error(f"unknown benchmark {unknown_names[0]}. {names_help}")
    machine = {"system": platform.platform(), "python": sys.version, "cores": os.cpu_count()}
    results: dict[str, dict] = {}
    with create_temporary_home(copy_cache=False) as session_directory:
        print("Building the shared lexicon cache…", flush=True)
        run_command(CHAINKIT, "data", "fetch", "wordnet", "chainnet")
        for name in options.names or DEFAULT_BENCHMARKS:
            results[name] = run_benchmark(name, session_directory)
            if options.json:  # after each benchmark, so that Ctrl+C keeps earlier results
                record = {"machine": machine, "benchmarks": results}
                options.json.write_text(json.dumps(record, indent=2, ensure_ascii=False), "utf-8")
    all_passed = print_targets(results)
    print(
        f"\nTotal time: {sum(result['seconds'] for result in results.values()) / 60:.1f} minutes."
    )
    sys.exit(0 if all_passed else 1)


if __name__ == "__main__":
    main()
