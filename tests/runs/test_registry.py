"""Each registry row names a task of the standard layout, and runs are selected by kind."""

import ast
import inspect
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest
from msgspec import Struct

import chainkit
from chainkit.errors import ChainkitError, UsageError
from chainkit.runs import registry
from chainkit.runs.display import build_curves, format_settings
from chainkit.runs.events import EvaluationCompleted, RunStatus
from chainkit.runs.lifecycle import execute_run
from chainkit.runs.run import list_runs, open_run
from chainkit.tui.pages import PAGES
from tests.runs.support import append_events, make_run, needs_models

TASKS_DIRECTORY = Path(chainkit.__file__).parent / "tasks"
BUILT_IN_KINDS = list(registry.RUN_KINDS.values())

for_each_kind = pytest.mark.parametrize("kind", BUILT_IN_KINDS, ids=lambda kind: kind.name)


def get_task_name(entry_point):
    return entry_point.split(".")[2]


def list_imported_tasks(task_directory):
    nodes = (
        node
        for path in task_directory.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
    )
    modules = (node.module for node in nodes if isinstance(node, ast.ImportFrom))
    return {get_task_name(module) for module in modules if module.startswith("chainkit.tasks.")}


def test_stored_kind_names_are_stable():
    assert set(registry.RUN_KINDS) == {"parser", "tagger", "sworme", "adapter", "flu"}


def test_each_task_has_one_registry_row():
    tasks = [path.parent.name for path in TASKS_DIRECTORY.glob("*/__init__.py")]
    assert sorted(get_task_name(kind.trainer) for kind in BUILT_IN_KINDS) == sorted(tasks)


@for_each_kind
def test_task_has_the_standard_layout(kind):
    task = get_task_name(kind.trainer)
    config = import_module(f"chainkit.tasks.{task}.config")
    assert kind.name == config.KIND
    assert issubclass(getattr(config, f"{kind.name.capitalize()}RunOptions"), Struct)
    assert resolve_name(f"chainkit.tasks.{task}.data:create_run").__module__.endswith(".data")
    assert kind.trainer == f"chainkit.tasks.{task}.modeling.train:train_model"
    assert (TASKS_DIRECTORY / task / "evaluation.py").is_file()
    assert (TASKS_DIRECTORY / task / "modeling" / "model.py").is_file()
    assert kind.predictor is None or kind.predictor.endswith(".modeling.predict:create_predictor")
    assert kind.results_screen in (None, *(page.name for page in PAGES))


@needs_models
@for_each_kind
def test_entry_points_have_the_signatures_of_their_protocols(kind):
    expected_parameters = {
        kind.trainer: ["run", "progress"],
        kind.predictor: ["workspace", "run"],
        kind.describe_options: ["options"],
        kind.form_fields: ["workspace"],
    }
    expected_parameters.pop(None, None)
    for entry_point, expected in expected_parameters.items():
        code = inspect.unwrap(resolve_name(entry_point)).__code__
        assert list(code.co_varnames[: code.co_argcount]) == expected


def test_imports_between_tasks_are_acyclic():
    directories = [path.parent for path in TASKS_DIRECTORY.glob("*/__init__.py")]
    graph = {task.name: list_imported_tasks(task) - {task.name} for task in directories}
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("sworme") < order.index("flu")


def test_load_predictor_factory_rejects_a_kind_without_a_predictor():
    with pytest.raises(ChainkitError, match="The kind tagger has no predictor"):
        registry.TAGGER.load_predictor_factory()


def test_runs_are_listed_and_opened_by_kind(project):
    make_run(project, "chains", "parser")
    make_run(project, "tags", "tagger")
    assert [run.name for run in list_runs(project, "parser")] == ["chains"]
    assert open_run(project, "tags", "tagger").name == "tags"
    with pytest.raises(UsageError, match="“tags” is not a parser run") as raised:
        open_run(project, "tags", "parser")
    assert raised.value.message == "Its kind is tagger. `chainkit parser train` starts one."


def test_load_options_validates_the_stored_options(project):
    class Options(Struct):
        epochs: int

    assert make_run(project, "valid", epochs=3).load_options(Options) == Options(3)
    with pytest.raises(ChainkitError, match="Cannot read the settings of “invalid”"):
        make_run(project, "invalid", epochs="three").load_options(Options)


def test_run_of_an_unknown_kind_is_displayed_but_not_trained(project):
    run = make_run(project, kind="future", epochs=3)
    assert format_settings(run) == "future · seed 0 · epochs 3"
    ended = execute_run(run)
    assert (ended.status, ended.title) == (RunStatus.FAILED, "Unknown kind of run “future”")


def test_display_follows_the_registry_row(project):
    run = make_run(project, kind="flu", dataset_checksum="abc", recipe={"model": "org/bert/"})
    append_events(
        run, EvaluationCompleted("chaining", 1, 1, {"spread": 0.9, "accuracy": 0.5}, True)
    )
    run.get_status()
    assert format_settings(run) == "flu · seed 0 · model bert"
    assert list(build_curves(run)[1]) == ["accuracy"]
