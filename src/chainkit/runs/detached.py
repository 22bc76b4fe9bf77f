"""Start a subprocess that outlives the current process and its terminal."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO


def start_detached_module(
    module: str,
    arguments: Sequence[str | Path],
    output_file: IO[bytes],
    environment: Mapping[str, str] | None = None,
) -> subprocess.Popen[bytes]:
    """Start `python -m module` with `arguments`, detached from the terminal.

    Its stdout and stderr go to `output_file`. If `environment` is None, it inherits this process's.
    """
    creation_flags = 0
    if sys.platform == "win32":
        # Windows ignores start_new_session. CREATE_NO_WINDOW gives the process a hidden console;
        # with DETACHED_PROCESS, the child of a virtual environment's launcher opens a visible one.
        creation_flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=output_file,
        stderr=output_file,
        env=environment,
        start_new_session=True,
        creationflags=creation_flags,
    )
