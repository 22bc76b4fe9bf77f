"""`python -m benchmarks` covers every command and screen, and reports its targets correctly."""

import json
import re

import pytest

from benchmarks import __main__ as runner
from benchmarks import commands, screens, timing
from chainkit.tui.pages import PAGES
from tests.support import REPOSITORY_ROOT
from tools.command_reference import COMMANDS, parse_command

COMMAND_LISTS = (
    commands.SIZE_DEPENDENT_COMMANDS,
    commands.SIZE_INDEPENDENT_COMMANDS,
    commands.MODEL_COMMANDS,
    "\n".join(screens.LAUNCH_COMMANDS),
)
HELPER_MODULES = {"__init__", "__main__", "inputs", "terminal", "timing", "scripted_annotator"}
REPORT_CALL = re.compile(r"report_(measurement|time)\(")


def test_benchmarks_cover_every_command_with_valid_arguments():
    command_lines = [
        command_line
        for command_list in COMMAND_LISTS
        for command_line in commands.parse_commands(command_list)
    ]
    timed = {
        parse_command(command_line) for command_line in command_lines if command_line != ["--help"]
    }
    assert timed | commands.TIMED_BY_OTHER_BENCHMARKS.keys() == set(COMMANDS)
    for (group, command), script in commands.TIMED_BY_OTHER_BENCHMARKS.items():
        assert f'"{group}", "{command}"' in (
            REPOSITORY_ROOT / "benchmarks" / f"{script}.py"
        ).read_text("utf-8")


def test_benchmarks_cover_every_screen():
    assert set(screens.ACTIONS) == {page.name for page in PAGES}


def test_every_benchmark_module_is_registered_and_reports_measurements():
    scripts = {path.stem: path for path in (REPOSITORY_ROOT / "benchmarks").glob("*.py")}
    registered = {command_line.split()[0] for command_line in runner.BENCHMARKS.values()}
    assert registered == scripts.keys() - HELPER_MODULES
    assert [
        name for name in registered if not REPORT_CALL.search(scripts[name].read_text("utf-8"))
    ] == []


@pytest.mark.parametrize(
    ("value", "target", "failed", "verdict"),
    [
        (8.0, {"at_least": 8}, False, "met"),
        (7.9, {"at_least": 8}, False, "MISSED"),
        (0.7, {"at_most": 0.7}, False, "met"),
        (0.8, {"at_most": 0.7}, False, "MISSED"),
        (1.0, {}, True, "FAILED"),
    ],
)
def test_print_targets_reports_verdict(
    tmp_path, monkeypatch, capsys, value, target, failed, verdict
):
    monkeypatch.setenv(timing.SESSION_VARIABLE, str(tmp_path))
    timing.report_measurement("speed [x]", value, **target)
    measurements = [json.loads((tmp_path / timing.MEASUREMENTS_FILE).read_text())]
    all_passed = runner.print_targets({"show": {"failed": failed, "figures": measurements}})
    assert all_passed == (verdict == "met")
    assert capsys.readouterr().out.split()[-1] == verdict
