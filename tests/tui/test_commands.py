import pytest

from chainkit.tui.commands import run_command


@pytest.fixture
def add_exit_hook(tmp_path, monkeypatch):
    def add_hook(statement):
        source = f"import atexit, os, sys\natexit.register(lambda: {statement})"
        (tmp_path / "sitecustomize.py").write_text(source)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    return add_hook


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [(["runs", "stop", "absent"], "absent"), (["runs", "list", "--absent"], "No such option")],
)
async def test_run_command_returns_the_error_without_noise(add_exit_hook, arguments, expected):
    add_exit_hook(r"print('noise\n' * 30, file=sys.stderr)")
    message = await run_command(arguments, print)
    assert expected in message
    assert "noise" not in message


async def test_run_command_logs_the_output_of_a_killed_command(add_exit_hook, chainkit_home):
    add_exit_hook("(os.write(2, b'last output'), os.kill(os.getpid(), 9))")
    message = await run_command(["--version"], print)
    [log_path] = (chainkit_home / "logs").iterdir()
    assert message == f"The command ended with signal 9.\nThe details are in {log_path}"
    assert "last output" in log_path.read_text()
