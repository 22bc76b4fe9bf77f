"""Time each screen's main actions in a pseudo-terminal, on a small and a large project.

Each time runs from the key press until the screen is idle. `benchmarks.browse` measures the most
frequent keys more precisely.
"""

import os
from pathlib import Path

from benchmarks.inputs import SIZES, run_in_subprocess, write_study_files, write_tagged_corpora
from benchmarks.terminal import measure_command, open_terminal
from benchmarks.timing import (
    CHAINKIT,
    convert_rss_to_megabytes,
    create_temporary_home,
    report_measurement,
)

DOWN, RIGHT, ENTER, ESCAPE = "\x1b[B", "\x1b[C", "\r", "\x1b"
IDLE_SECONDS = 0.2
# Command that opens a screen → text that the screen shows after its first paint.
LAUNCH_COMMANDS = {
    "browse WORD --source ana": "source: ana",
    "annotate WORD --as cara": "Annotate",
    "adjudicate open": "Agreement",
}
# (name, keys) per screen, run in order in one session. Unnamed actions are not reported.
ACTIONS = {
    "browse": [("search", "/s"), ("next word", DOWN)],
    "annotate": [("open", "\x1bOR"), ("label a sense", "c"), ("undo", "\x1a")],
    "agreement": [
        *[("open", "\x1bOS"), ("next word", DOWN), ("side by side", ENTER)],
        *[("pick a reading", "p"), ("", ESCAPE)],
    ],
    "parser": [("open", "\x1b[15~"), ("worst errors", "e"), ("next word", DOWN)],
    "patterns": [("open", "\x1b[17~"), ("next cell", RIGHT), ("another label", "m")],
    "sworme": [("open", "\x1b[18~"), ("next alternation", DOWN), ("trials", "2")],
    "runs": [("open", "\x1b[19~"), ("new run", "n"), ("", ESCAPE)],
    "flu": [("open", "\x1b[20~")],
}


def time_screens(directory: Path, size: str) -> None:
    """Create a project of `size` in `directory`, and report each screen's latencies and memory."""
    suffix = f", {SIZES[size]:,} words"
    word, *_ = run_in_subprocess(write_study_files, directory, size)
    os.environ["CHAINKIT_PROJECT"] = str(directory / "project")
    measure_command("import", "ana.json", "ben.json", cwd=directory)
    measure_command("sworme", "build", "--corpus", f"../{size}.jsonl", "--pos", "n", cwd=directory)

    def build_command(command_line: str) -> list[str]:
        return [CHAINKIT, *(word if part == "WORD" else part for part in command_line.split())]

    for command_line, expected_text in LAUNCH_COMMANDS.items():
        with open_terminal(*build_command(command_line)) as session:
            report_measurement(
                f"{command_line}{suffix}", 1000 * session.wait_for_text(expected_text), "ms"
            )
    command_line, expected_text = next(iter(LAUNCH_COMMANDS.items()))
    with open_terminal(*build_command(command_line)) as session:
        session.wait_for_text(expected_text)
        session.press_key(b"", 5 * IDLE_SECONDS)
        for screen, actions in ACTIONS.items():
            for action, key in actions:
                latency = session.press_key_until_idle(key.encode(), IDLE_SECONDS)
                if action:
                    assert latency, f"The {screen} screen did not redraw after “{action}”."
                    report_measurement(f"{screen}: {action}{suffix}", 1000 * latency, "ms")
        assert not session.has_exited(), "The app crashed."
    report_measurement(
        f"Memory after every screen{suffix}",
        convert_rss_to_megabytes(session.resource_usage.ru_maxrss),
        "MB",
    )


def main() -> None:
    with create_temporary_home() as home:
        run_in_subprocess(
            write_tagged_corpora, {home / "small.jsonl": 0.1, home / "large.jsonl": 1}
        )
        for size in SIZES:
            time_screens(home / size, size)


if __name__ == "__main__":
    main()
