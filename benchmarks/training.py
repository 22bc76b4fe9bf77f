"""Time complete training runs with default settings and an empty embedding cache. This is slow.

Pass names, as in `python -m benchmarks.training parser`, to run only those.
"""

import sys

from benchmarks.terminal import measure_command
from benchmarks.timing import CHAINKIT, create_temporary_home, report_measurement, run_command

# Command → its time limit in seconds. `sworme train` uses the dataset that is built before it.
TIME_LIMITS = {
    "parser": {"parser train": 600},
    "sworme": {"sworme build --corpus semcor": 180, "sworme train --preset tiny": 300},
    "flu": {"flu train --task impli": 900},
}


def main() -> None:
    with create_temporary_home():
        run_command(CHAINKIT, "data", "fetch", "wordnet", "chainnet", "semcor", "impli")
        for name in sys.argv[1:] or TIME_LIMITS:
            for command, max_seconds in TIME_LIMITS[name].items():
                result = measure_command(*command.split())
                result.report_time(command, at_most=max_seconds)
                if name == "parser":
                    report_measurement(f"{command}: memory", result.megabytes, "MB", at_most=4000)


if __name__ == "__main__":
    main()
