import stat
import subprocess
import sys

CRASH_SCRIPT = """
from chainkit.cli.launch import main
from chainkit.workspace import Workspace

def raise_error(*arguments, **options):
    password = "local" + "-value"
    raise ValueError("injected fault")

Workspace.open = raise_error
main()
"""


def run_faulty_command():
    command = [sys.executable, "-c", CRASH_SCRIPT, "runs", "list"]
    return subprocess.run(command, capture_output=True, text=True)


def test_main_prints_summary_and_logs_traceback_on_crash(chainkit_home):
    result = run_faulty_command()
    [log_path] = (chainkit_home / "logs").iterdir()
    expected = f"Unexpected error\nValueError: injected fault\nThe details are in {log_path}\n"
    assert (result.returncode, result.stderr) == (1, expected)
    assert "in raise_error" in log_path.read_text()
    assert "local-value" not in log_path.read_text()
    assert stat.S_IMODE(log_path.stat().st_mode) == 0o600


def test_main_prints_traceback_if_crash_log_is_unwritable(chainkit_home):
    chainkit_home.mkdir()
    (chainkit_home / "logs").touch()
    result = run_faulty_command()
    assert result.returncode == 1
    assert "Cannot write a log" in result.stderr
    assert "in raise_error" in result.stderr
