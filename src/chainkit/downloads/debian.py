"""Download and extract Debian packages, without root and without changing the system's apt
state."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from chainkit.downloads.http import DownloadError, require_network

COMMAND_TIMEOUT_SECONDS = 180


@contextmanager
def extract_debian_packages(
    packages: Sequence[str], report_progress: Callable[[int, int | None], None]
) -> Iterator[Path]:
    """Yield a temporary directory with the files of `packages`. apt verifies their signatures.

    `report_progress` is called with the completed and total step counts. Raise `DownloadError` on
    failure.
    """
    require_network()
    if not (shutil.which("apt-get") and shutil.which("dpkg")):
        raise DownloadError("apt-get or dpkg is not installed")
    with tempfile.TemporaryDirectory(prefix="chainkit-apt-") as temporary_directory:
        directory = Path(temporary_directory)
        (directory / "lists" / "partial").mkdir(parents=True)
        # Disable the system's update hooks, which would write outside this directory.
        (directory / "apt.conf").write_text(
            "#clear APT::Update::Pre-Invoke;\n"
            "#clear APT::Update::Post-Invoke;\n"
            "#clear APT::Update::Post-Invoke-Success;\n"
        )
        options = [
            f"Dir::State::Lists={directory / 'lists'}",
            f"Dir::Cache={directory}",
            "Acquire::Languages=none",
            "Acquire::Retries=0",
            "Acquire::http::Timeout=5",
        ]
        apt = ["apt-get", "-qq", "-c", "apt.conf", *(f"-o{option}" for option in options)]
        report_progress(0, 3)
        # One unreachable repository fails the update, but another may have the packages.
        update_error = _run_command([*apt, "update"], directory)
        report_progress(1, 3)
        if error_message := _run_command([*apt, "download", *packages], directory):
            raise DownloadError(update_error or error_message)
        report_progress(2, 3)
        for package in directory.glob("*.deb"):
            if error_message := _run_command(["dpkg", "-x", package.name, "root"], directory):
                raise DownloadError(error_message)
        report_progress(3, 3)
        yield directory / "root"


def _run_command(command: list[str], directory: Path) -> str | None:
    """Run `command` in `directory`, and return an error message, or None on success."""
    try:
        result = subprocess.run(
            command,
            cwd=directory,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=COMMAND_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"{command[0]} timed out after {COMMAND_TIMEOUT_SECONDS} seconds"
    last_line = result.stderr.strip().rpartition("\n")[2]
    return f"{command[0]} failed ({last_line})" if result.returncode else None
