"""Tests of shell completion and of the metavars in `--help`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from chainkit.cli.main import main
from chainkit.lexicon.custom import read_inventory
from chainkit.project import assignment
from chainkit.project.database import Project
from chainkit.project.inventory import set_lexicon
from chainkit.runs.run import create_run_directory
from tools.command_reference import COMMANDS


@pytest.fixture
def run_cli(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run_main(*arguments, **environment):
        monkeypatch.setattr(sys, "argv", ["chainkit", *arguments])
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        with pytest.raises(SystemExit):
            main()
        return capsys.readouterr().out

    return run_main


@pytest.fixture
def complete_line(run_cli):
    def get_completions(line):
        """Split `line` like bash, which treats each `:` and `=` as a separate word."""
        words = re.findall(r"[:=]|[^\s:=]+| $", f"chainkit {line}")
        return run_cli(
            _CHAINKIT_COMPLETE="complete_bash",
            COMP_WORDS="\n".join(words).rstrip(" "),
            COMP_CWORD=str(len(words) - 1),
        ).split()

    return get_completions


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("sho", ["show"]),
        ("show hoj", ["hoja"]),
        ("annotate hoja rat", ["ratón"]),
        ("export --word hoj", ["hoja"]),
        ("export --format t", ["tikz"]),
        ("export --source=run:f", ["first"]),
        ("show hoja --source run:", ["first"]),
        ("agree a", ["ana.json"]),
        ("runs stop ", ["first", "tags"]),
        ("corpus eval --run ", ["tags"]),
        ("parser eval ", ["first", "model", "random", "star", "weights"]),
        ("parser train --name ", []),
        ("sworme show ", ["mine"]),
        ("sworme build --corpus s", ["semcor"]),
        ("annotate --as ", ["ben"]),
        ("queue delete ", ["batch-1"]),
        ("patterns --from ani", ["animal"]),
        ("data fetch w", ["wordnet", "wsd-eval"]),
    ],
)
def test_completion_lists_project_values(
    spanish_workspace, complete_line, tmp_path, line, expected
):
    project = spanish_workspace.project
    create_run_directory(project, "parser", "first", 0, {}, {})
    create_run_directory(project, "tagger", "tags", 0, {}, {})
    assignment.assign_words(
        project,
        ["hoja"],
        ["ben"],
        name=None,
        overlap_fraction=0,
        repeat_fraction=0,
        delay_days=0,
        seed=0,
    )
    (project.directory / "datasets" / "mine").mkdir(parents=True)
    (project.directory / "datasets" / "mine" / "dataset.json").touch()
    (tmp_path / "ana.json").touch()
    assert sorted(complete_line(line)) == expected


def test_completion_uses_project_option_and_omits_shell_metacharacters(complete_line, tmp_path):
    rows = (f"{word},{n},a sense" for n, word in enumerate(["a b", r"a\$(ls)", "a`ls`", "a'b"]))
    (tmp_path / "senses.csv").write_text("\n".join(["word,sense_id,definition", *rows]))
    set_lexicon(Project(tmp_path / "own"), read_inventory(tmp_path / "senses.csv", "en"))
    assert complete_line("--project own show a") == complete_line("show --project own a") == ["a_b"]


def test_completion_creates_no_files(complete_line, chainkit_home, mirror_directory, monkeypatch):
    monkeypatch.setenv("CHAINKIT_MIRROR", str(mirror_directory))
    assert complete_line("show nec") == []
    assert "sample" in complete_line("show neck --source ")
    assert not chainkit_home.exists()


def test_completion_script_works_in_fish(spanish_workspace, run_cli):
    if not shutil.which("fish"):
        pytest.skip("needs fish")
    script = run_cli(_CHAINKIT_COMPLETE="source_fish")
    environment = {k: v for k, v in os.environ.items() if k != "_CHAINKIT_COMPLETE"}
    environment["PATH"] += os.pathsep + str(Path(sys.executable).parent)
    command = ["fish", "--no-config", "-c", f"{script}\ncomplete -C 'chainkit show hoj'"]
    assert subprocess.check_output(command, env=environment, text=True) == "hoja\n"


@pytest.mark.parametrize("path", [(), *COMMANDS], ids=" ".join)
def test_help_shows_metavars_instead_of_types(run_cli, path):
    output = run_cli(*path, "--help")
    assert "Example: chainkit" in output
    assert not re.findall(r"<(?:bool|str|int|float|list|path)|\{[\w…]+\}", output)
