"""Entry point of a detached run: `python -m chainkit.runs RUN_DIRECTORY`."""

import sys
from pathlib import Path

from chainkit.errors import ChainkitError
from chainkit.runs.lifecycle import execute_run
from chainkit.runs.run import Run

try:
    execute_run(Run(Path(sys.argv[1])))
except ChainkitError as error:
    sys.exit(str(error))
