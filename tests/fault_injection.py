"""Running commands in a forked process, which avoids start-up time, with injected faults."""

import ctypes
import gc
import os
import pkgutil
import pty
import resource
import signal
import sys
import traceback
import warnings
from contextlib import suppress
from functools import cache
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pytest
from typer.testing import CliRunner

from chainkit.cli import launch
from chainkit.cli.main import COMMANDS, app

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="forks, and sets Linux's limits")

_WRITE_FUNCTION_NAMES = {
    "execute",
    "executemany",
    "executescript",
    "commit",
    "__exit__",
    "write",
    "writelines",
}
_WRITE_FUNCTION_NAMES |= {"fsync", "replace", "mkdir", "unlink"}


class ProcessResult(NamedTuple):
    status: int
    """The exit code, or the negated signal number."""
    output: str
    """Interleaved stdout and stderr."""


def run_forked_command(*arguments, fault=None, terminal=False):
    """Run `chainkit` with `arguments` in a forked process. The options are as in `run_forked`."""

    def run_cli():
        sys.argv = ["chainkit", *map(str, arguments)]
        launch.main()

    return run_forked(run_cli, fault, terminal)


def run_forked(function, fault=None, terminal=False):
    """Call `fault`, then `function`, in a forked process. With `terminal`, output goes to a pty."""
    _preload_modules()
    read_fd, write_fd = pty.openpty() if terminal else os.pipe()
    with warnings.catch_warnings(action="ignore"):  # about threads; the child uses none
        child_pid = os.fork()
    if not child_pid:
        _run_child(function, fault, write_fd)
    os.close(write_fd)
    output = b""
    with suppress(OSError):  # reading a closed pty raises OSError
        while chunk := os.read(read_fd, 1 << 16):
            output += chunk
    os.close(read_fd)
    status = os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
    text = output.decode(errors="replace")
    assert "Traceback" not in text, text
    return ProcessResult(status, text)


def _run_child(function, fault, output_fd):
    status = 70
    try:
        os.dup2(output_fd, 1)
        os.dup2(output_fd, 2)
        sys.stdin = Path(os.devnull).open()  # noqa: SIM115
        sys.stdout = os.fdopen(1, "w", 1, "utf-8", closefd=False)
        sys.stderr = os.fdopen(2, "w", 1, "utf-8", "backslashreplace", closefd=False)
        sys.dont_write_bytecode = True
        gc.freeze()  # otherwise each collection would copy the parent's pages
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if fault:
            fault()
        function()
        status = 0
    except SystemExit as exit_request:
        status = exit_request.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.setprofile(None)
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)


@cache
def _preload_modules():
    """Import the modules once in the parent process, instead of in each child."""
    for name in ("corpus", "formats", "lexicon", "project", "sources"):
        package = import_module(f"chainkit.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    for module, _ in COMMANDS.values():
        import_module(f"chainkit.cli.{module}")
    for name in ("filelock", "requests", "openpyxl", "rich.table", "typer.rich_utils"):
        import_module(name)
    CliRunner().invoke(app, ["queue", "list"])  # triggers Typer's lazy imports


def inject_signal_at_write(signal_number, write_index):
    """Return a fault that raises `signal_number` before file or database call `write_index`."""

    def install_fault():
        write_counter = count()

        def profile_call(frame, event, function):
            if (
                event == "c_call"
                and _is_disk_write(function)
                and next(write_counter) == write_index
            ):
                sys.setprofile(None)
                signal.raise_signal(signal_number)

        sys.setprofile(profile_call)

    return install_fault


def _is_disk_write(function):
    module = function.__module__ or type(function.__self__).__module__
    return function.__name__ in _WRITE_FUNCTION_NAMES and module in ("posix", "_io", "sqlite3")


def inject_disk_full(max_file_bytes, fatal=False):
    """Return a fault that limits files to `max_file_bytes`. If `fatal`, exceeding it kills."""

    def install_fault():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fatal else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))

    return install_fault


def drop_capabilities():
    """Drop all Linux capabilities, so that file permissions also apply to root."""
    header, empty_capabilities = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capset(header, empty_capabilities) == 0


def limit_resources(megabytes, seconds):
    """Return a fault that allows `megabytes` of additional memory and `seconds` of CPU time."""

    def install_fault():
        size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + (megabytes << 20),) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))

    return install_fault
