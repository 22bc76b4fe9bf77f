"""Shell completion of option and argument values.

A parameter's metavar selects its completer, so a new command needs no entry here. Typer completes
commands, options and choices, and the shell completes file names.
"""

__lazy_modules__ = [
    "chainkit.cli.data",
    "chainkit.corpus.corpora",
    "chainkit.lexicon.lexicon",
    "chainkit.lexicon.meta_senses",
    "chainkit.project",
    "chainkit.project.assignment",
    "chainkit.runs.registry",
    "chainkit.runs.run",
    "chainkit.tasks.sworme.datasets.dataset",
    "chainkit.workspace",
    "typer._click.shell_completion",
    "typer._completion_shared",
]

import os
import re
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from typer._click.shell_completion import CompletionItem
from typer._completion_shared import _completion_scripts

from chainkit.cli.data import DOWNLOAD_TITLES
from chainkit.corpus.corpora import BUILT_IN_CORPORA
from chainkit.errors import ChainkitError
from chainkit.lexicon.lexicon import get_lexicon_path
from chainkit.lexicon.meta_senses import load_meta_sense_table
from chainkit.project import adjudication, queues
from chainkit.project.assignment import list_batches
from chainkit.runs.registry import RUN_KINDS
from chainkit.runs.run import list_runs
from chainkit.tasks.sworme.datasets.dataset import list_datasets
from chainkit.workspace import Workspace

COMPLETION_VARIABLE = "_CHAINKIT_COMPLETE"
MAX_WORD_COMPLETIONS = 200
# Typer's scripts do not quote completions in bash, and pass them to `eval` in zsh.
_SHELL_SAFE_PATTERN = re.compile(r"[\w.,:/@%+-]+")
# Zsh autoloads the script on the first Tab. Typer's script only defines the completion function,
# so this line also calls it.
_ZSH_AUTOLOAD_CALL = "if [[ $funcstack[1] == _%(prog_name)s ]]; then %(complete_func)s; fi\n"

Completer = Callable[["Workspace", list[str], str], Iterable[str]]
"""Returns candidates from the workspace, the command path (`["parser", "eval"]`) and the prefix."""


def attach_completers(command: Any) -> None:
    """Set the shell completion callback of each parameter of `command` that has a completer."""
    for parameter in command.params:
        option = parameter.opts[0]
        completer = _COMPLETERS_BY_OPTION.get(option) or _COMPLETERS_BY_METAVAR.get(
            parameter.metavar
        )
        if completer and option != "--name":  # --name takes a new name, not an existing one
            parameter.shell_complete = partial(_get_completions, completer)


def is_completion_requested() -> bool:
    """Return whether this call completes a word, or prints or installs the completion script."""
    return COMPLETION_VARIABLE in os.environ or bool(
        {"--install-completion", "--show-completion"} & {*sys.argv}
    )


def patch_typer_completion() -> None:
    """Fix two faults of Typer's completion: the first Tab in zsh, and word splitting in bash."""
    if _ZSH_AUTOLOAD_CALL not in _completion_scripts["zsh"]:
        _completion_scripts["zsh"] += _ZSH_AUTOLOAD_CALL
    if os.environ.get(COMPLETION_VARIABLE) == "complete_bash":
        _rejoin_bash_words()


def _rejoin_bash_words() -> None:
    """Rejoin the words that bash splits at `=` and `:`, as in `--source=study:author`.

    Typer would otherwise treat each fragment as a separate argument.
    """
    words = os.environ["COMP_WORDS"].split("\n")[: int(os.environ["COMP_CWORD"]) + 1]
    words += [""] * (len(words) <= int(os.environ["COMP_CWORD"]))
    line = re.sub("\n:(\n|$)", ":", "\n".join(words))
    line = re.sub("\n=(\n|$)", "\n", line)
    os.environ.update(COMP_WORDS=line, COMP_CWORD=str(line.count("\n")))


def _get_completions(completer: Completer, context: Any, prefix: str) -> list[Any]:
    """Return the candidates of `completer` that start with `prefix` and need no shell quoting."""
    project = context.params.get("project") or context.find_root().params.get("project")
    try:
        workspace = Workspace.open(project and Path(project).expanduser())
        candidates = dict.fromkeys(completer(workspace, context.command_path.split()[1:], prefix))
    except ChainkitError:  # the command reports the error when it runs
        return []
    # Bash replaces only what follows the last colon.
    offset = prefix.rfind(":") + 1 if os.environ.get(COMPLETION_VARIABLE) == "complete_bash" else 0
    matches = (
        value
        for value in candidates
        if value.startswith(prefix) and _SHELL_SAFE_PATTERN.fullmatch(value)
    )
    return [CompletionItem(value[offset:]) for value in matches]


def _complete_words(workspace: Workspace, command: list[str], prefix: str) -> Iterable[str]:
    """Return matching words, those with the most senses first. Never triggers a download."""
    if workspace.uses_wordnet and not get_lexicon_path().is_file():
        return []
    catalog, form_prefix = workspace.lexicon.catalog, prefix.replace("_", " ")
    indices = [index for index, form in enumerate(catalog.forms) if form.startswith(form_prefix)]
    indices.sort(
        key=lambda index: (catalog.forms[index] != form_prefix, -catalog.sense_counts[index])
    )
    return (catalog.forms[index].replace(" ", "_") for index in indices[:MAX_WORD_COMPLETIONS])


def _complete_sources(workspace: Workspace, command: list[str], prefix: str) -> Iterable[str]:
    """Return source names and JSON files. The shell lists files only if there are no candidates."""
    directory = prefix[: prefix.rfind("/") + 1]
    files = (directory + path.name for path in Path(directory).glob("*.json"))
    project_source = ["project"] * workspace.project.exists
    return [
        *workspace.list_source_names(),
        *project_source,
        *(files if command[0] not in _COMMANDS_WITHOUT_FILE_SOURCES else ()),
    ]


def _complete_runs(workspace: Workspace, command: list[str], prefix: str) -> Iterable[str]:
    # A command group accepts the runs that its own `train` command creates; `runs` accepts any.
    train_command = (command[0], "train")
    kind = next(
        (kind.name for kind in RUN_KINDS.values() if kind.train_command == train_command), None
    )
    names = [run.name for run in list_runs(workspace.project, kind)]
    if command in (["parser", "eval"], ["parser", "compare"]):
        names += ["weights", "model", "star", "random"]
    return names


def _complete_datasets(workspace: Workspace, command: list[str], prefix: str) -> Iterable[str]:
    return (dataset.name for dataset in list_datasets(workspace.project))


def _complete_corpora(workspace: Workspace, command: list[str], prefix: str) -> Iterable[str]:
    return BUILT_IN_CORPORA


def _complete_downloads(workspace: Workspace, command: list[str], prefix: str) -> Iterable[str]:
    return DOWNLOAD_TITLES


def _complete_meta_senses(workspace: Workspace, command: list[str], prefix: str) -> Iterable[str]:
    return (code if " " in name else name for code, name, _ in load_meta_sense_table().values())


def _complete_annotators(workspace: Workspace, command: list[str], prefix: str) -> Iterable[str]:
    queued = (assignment.annotator for assignment in queues.list_assignments(workspace.project))
    return [*adjudication.list_annotators(workspace.project), *queued]


def _complete_batches(workspace: Workspace, command: list[str], prefix: str) -> Iterable[str]:
    return (batch.name for batch in list_batches(workspace.project))


_COMMANDS_WITHOUT_FILE_SOURCES = ("show", "browse")
_COMPLETERS_BY_OPTION: dict[str, Completer] = {
    "--as": _complete_annotators,
    "--for": _complete_annotators,
    "--corpus": _complete_corpora,
    "--dataset": _complete_datasets,
    "--meta-sense": _complete_meta_senses,
}
_COMPLETERS_BY_METAVAR: dict[str, Completer] = {
    "WORD": _complete_words,
    "SOURCE": _complete_sources,
    "SOURCE_OR_FILE": _complete_sources,
    "GOLD": _complete_sources,
    "PREDICTED": _complete_sources,
    "RUN": _complete_runs,
    "DATASET": _complete_datasets,
    "DOWNLOAD": _complete_downloads,
    "META-SENSE": _complete_meta_senses,
    "ANNOTATOR": _complete_annotators,
    "BATCH": _complete_batches,
}
