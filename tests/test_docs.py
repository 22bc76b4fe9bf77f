"""Check the manual's commands, examples and links against the product."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from msgspec.structs import replace

from chainkit.chains.model import Label
from chainkit.project import bundles, queues, submissions
from chainkit.workspace import Workspace
from tests.support import REPOSITORY_ROOT, SAMPLES_DIRECTORY, make_word
from tools import command_reference
from tools.command_reference import CLI, COMMANDS, parse_command

PAGES = [REPOSITORY_ROOT / "README.md", *sorted((REPOSITORY_ROOT / "docs").glob("*.md"))]
PAGE_TEXT = {page: page.read_text("utf-8") for page in PAGES}
GUIDES = [page for page in PAGES if page != command_reference.PAGE_PATH]
SHELL_LANGUAGES = "(?:sh|console|bash)"
TUI_COMMANDS = {(), ("browse",), ("annotate",), ("adjudicate", "open")}
# These train or load a model, need a run or a dataset, or fetch everything.
SLOW_COMMAND = re.compile(
    r"chainkit (parser|sworme|flu|runs|corpus (?!meta)|data fetch)| run:|completion"
)


def find_code_blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", PAGE_TEXT[page], re.MULTILINE | re.DOTALL)


def iter_shell_commands(page):
    """Yield each shell command in `page`, with its continuation lines or here-document."""
    for block in find_code_blocks(page, SHELL_LANGUAGES):
        yield from re.findall(r"(?s)[^\n]*<<'END'\n.*?\nEND|[^\n]+", block.replace("\\\n", " "))


def parse_chainkit_arguments(command_line):
    """Return the arguments that `command_line` passes to chainkit, or None if it has no call."""
    if not (call := re.search(r"(?:^|^[^#]*? )chainkit(?: (.*))?$", command_line.strip())):
        return None
    lexer = shlex.shlex(re.sub(r"\$\{?\w+\}?", "1", call[1] or ""), True, punctuation_chars=True)
    lexer.whitespace_split = True
    tokens = list(lexer)
    return tokens[
        : next(
            (index for index, token in enumerate(tokens) if token in ["|", ">", ";", "&&"]), None
        )
    ]


def test_command_reference_is_up_to_date():
    expected = command_reference.render_reference()
    assert PAGE_TEXT[command_reference.PAGE_PATH] == expected, (
        "Run: python -m tools.command_reference"
    )


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_command_has_guide_mention_and_valid_example(path):
    assert any(f"chainkit {' '.join(path)}" in PAGE_TEXT[page] for page in GUIDES)
    examples = command_reference.get_example_lines(COMMANDS[path])
    assert {parse_command(parse_chainkit_arguments(example)) for example in examples} == {path}


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_shell_examples_parse(page):
    for command_line in iter_shell_commands(page):
        if (tokens := parse_chainkit_arguments(command_line)) is not None:
            try:
                parse_command(tokens)
            except typer.TyperException as error:
                pytest.fail(f"{command_line}\n{error.format_message()}")


@pytest.mark.parametrize(
    "invalid_command", ["shw neck", "show neck --sorce x", "export", "agree --study x"]
)
def test_invalid_example_is_rejected(invalid_command):
    with pytest.raises(typer.TyperException):
        parse_command(invalid_command.split())


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_inline_commands_use_existing_options(page):
    groups = "|".join(CLI.list_commands(None))
    for span in re.findall(rf"(?<!`)`(?:chainkit )?((?:{groups}) [^`]+)`", PAGE_TEXT[page]):
        tokens = span.split()
        if command := COMMANDS.get(tuple(tokens[:1])) or COMMANDS.get(tuple(tokens[:2])):
            known = {name for p in command.params for name in p.opts + p.secondary_opts}
            assert set(re.findall(r"(?<!\w)--[\w-]+", span)) <= known | {"--help"}, span


def submit_star_parse(workspace, annotator, word, round=submissions.FIRST_PASS):
    """Submit `word` with its first sense as the prototype and the others as its metonyms."""
    first, *others = word.senses
    senses = [replace(first, label=Label.PROTOTYPE)]
    senses += [replace(sense, label=Label.METONYMY, parent=first.id) for sense in others]
    readings = (replace(word, senses=tuple(senses), annotator=annotator),)
    project = workspace.project
    submissions.append_submissions(
        project, [submissions.create_next_version(project, annotator, readings, round)]
    )


def complete_queues(workspace, annotator):
    for task in queues.build_worklist(workspace.project, annotator).tasks:
        submit_star_parse(workspace, annotator, workspace.lexicon.get_word(task.form), task.round)


def is_fast_command(command_line):
    if parse_chainkit_arguments(command_line) is None:
        return command_line.startswith(("cat ", "printf ", "export CHAINKIT_PROJECT="))
    return command_line.startswith("chainkit") and not SLOW_COMMAND.search(command_line)


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in GUIDES
        if any(
            parse_chainkit_arguments(s) and is_fast_command(s) for s in iter_shell_commands(page)
        )
    ],
    ids=lambda page: page.name,
)
def test_fast_examples_run(page, real_workspace, tmp_path, monkeypatch):
    """Run the page's commands in order in a temporary directory, simulating TUI annotation."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    shutil.copytree(SAMPLES_DIRECTORY, "tests/samples")
    shutil.copy(SAMPLES_DIRECTORY / "inventory-es.csv", "senses.csv")
    banco = "ana and ben have read *banco*" in PAGE_TEXT[page]
    for name in ("ana", "ben"):
        submit_star_parse(
            real_workspace,
            name,
            make_word("- -", "banco") if banco else real_workspace.lexicon.get_word("march"),
        )

    def run_shell(command_line):
        result = subprocess.run(["bash", "-c", command_line], capture_output=True, text=True)
        assert result.returncode == 0, f"{command_line}\n{result.stderr}"

    for command_line in filter(is_fast_command, iter_shell_commands(page)):
        tokens = parse_chainkit_arguments(command_line)
        if setting := re.match(r"export (\w+)=(\S+)", command_line):
            monkeypatch.setenv(*setting.groups())
        elif tokens is None or parse_command(tokens) not in TUI_COMMANDS:
            run_shell(command_line)
        elif tokens[:1] == ["annotate"] and "--as" in tokens:
            complete_queues(Workspace.open(), tokens[tokens.index("--as") + 1])
        if tokens and tokens[:2] == ["queue", "open"]:
            complete_queues(Workspace.open(), bundles.read_bundle(Path(tokens[2])).annotator)
            run_shell(f"chainkit queue hand-in {tokens[2]}")


def find_anchors(text):
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGE_TEXT[page]):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in find_anchors(target.read_text("utf-8")), f"{file}#{anchor}"


def test_readme_links_to_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGE_TEXT[PAGES[0]]] == []


def test_python_examples_run(real_workspace, capsys):
    for block in find_code_blocks(REPOSITORY_ROOT / "docs" / "python.md", "python"):
        exec(block, {})
    printed = capsys.readouterr().out
    assert "steady advance" in printed
    assert "3 unjudged-feature" in printed
