import shlex

import pytest
import typer

from chainkit.cli.main import app
from chainkit.runs.events import (
    EvaluationCompleted,
    ResultReported,
    RunEnded,
    RunStarted,
    RunStatus,
    StageStarted,
)
from chainkit.runs.run import list_runs
from chainkit.tasks.parser.config import ParserArchitecture, ParserPreset
from chainkit.tui.runs import fields
from chainkit.workspace import Workspace
from tests.runs.support import append_events, make_run, needs_models
from tests.synthetic_wordnet import WORDS, build_synthetic_dataset, make_alternating_sentences
from tests.tui.support import open_app


@needs_models
async def test_runs_screen_resumes_and_stops_detached_run(project):
    async with open_app(Workspace.open(), "runs") as user:
        await user.wait_for_text("No runs yet")
        run = make_run(project)
        await user.wait_for_text("waiting", "r Resume")
        await user.press_keys("r")
        await user.wait_for_text("1 running", "Counting", "dev scores", "epoch 3: ulas 0.300")
        await user.press_keys("s")
        await user.wait_for_text("stopped", "r Resume")
        await user.press_keys("r")
        await user.wait_for_text("1 running")
    assert run.get_status() is RunStatus.RUNNING


async def test_runs_screen_shows_errors_without_interpreting_markup(project):
    failed = make_run(project, "failed-one", note="[/x]")
    append_events(
        failed, RunStarted(0, "here"), RunEnded(RunStatus.FAILED, "[bold]Oops", "Do \x1b[2J this.")
    )
    failed.log_file.write_text("[/log] line\n")
    append_events(make_run(project, "dead-one"), RunStarted(0, "here"))
    (make_run(project, "damaged").directory / "config.json").write_text("{")
    async with open_app(Workspace.open(), "runs") as user:
        await user.wait_for_text("▸† ", "† dead", "The process exited unexpectedly")
        await user.press_keys("down")
        await user.wait_for_text("[bold]Oops. Do ␛[2J this.", "[/log] line", "note [/x]")
        assert user.app.screen.query_one("#status").size.height > 5
        await user.press_keys("down")
        await user.wait_for_text("Cannot read")


async def test_polling_keeps_a_cursor_move_whose_message_is_queued(project):
    make_run(project, "older")
    make_run(project, "newer")
    async with open_app(Workspace.open(), "runs") as user:
        await user.wait_for_text("older", "newer")
        screen = user.app.screen
        screen.run_list.set_cursor(1)
        await screen.reload_runs()
        assert (screen.run_list.cursor, screen.selected_name) == (1, "older")


def test_get_parser_fields_offers_every_model_and_preset(spanish_workspace):
    choices = {field.option: field.choices for field in fields.get_parser_fields(spanish_workspace)}
    assert list(choices["--model"]) == list(ParserArchitecture)
    assert set(choices["--preset"]) - {""} == set(ParserPreset) - {ParserPreset.DEFAULT}


@needs_models
async def test_run_form_executes_displayed_command(project, annotated_workspace, tmp_path):
    make_run(project, "taken")
    async with open_app(annotated_workspace, "runs") as user:
        await user.wait_for_text("taken")
        await user.press_keys("n")
        await user.wait_for_text("New run", "Source")
        dialog = user.app.screen
        assert list(dialog.field_grids) == ["parser", "flu"]
        widgets = dialog.field_grids["parser"].widgets
        await user.press_keys("tab", *"Taken", "enter")
        await user.wait_for_text("already")
        dialog.name_input.value, widgets["--model"].value = "mine", "star"
        widgets["--split"].value = str(tmp_path / "it's $not here.json")
        await user.press_keys("ctrl+s")
        await user.wait_for_text("Cannot read")
        arguments = shlex.split(dialog.command)
        assert arguments[:5] == ["chainkit", "parser", "train", "--model", "star"]
        assert arguments[arguments.index("--split") + 1] == widgets["--split"].value
        widgets["--split"].value, widgets["--seed"].value = "", "x"
        await user.press_keys("ctrl+s")
        await user.wait_for_text("✗ Error: Invalid value for '--seed'")
        widgets["--seed"].value = ""
        await user.press_keys("ctrl+s")
        await user.wait_for_text("▸✓ mine", "✓ finished")
        await user.press_keys("p")
        await user.wait_for_text("model-labelled · run:mine", "held-out word")
    assert list_runs(project)[0].config.options["model"] == "star"


@needs_models
@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (
            "enter down enter tab tab tab enter down down enter tab tab 0 . 2",
            {"dataset": "toy", "objective": "analogical", "alpha": 0.2, "name": "sworme-1"},
        ),
        ("enter end enter", {"task": "impli", "chaining": "none", "dataset": None}),
        (
            "enter end enter tab tab enter down enter tab tab a / b tab 6 0 tab enter down enter",
            {
                "task": "figqa",
                "model": "a/b",
                "sample": 60,
                "chaining": "analogical",
                "dataset": "toy",
            },
        ),
    ],
)
async def test_run_form_builds_valid_arguments_for_each_kind(
    synthetic_workspace, monkeypatch, keys, expected
):
    parameters = {}

    async def parse_arguments(arguments, on_progress):
        cli = typer.main.get_command(app)
        command = cli.get_command(None, arguments[0]).get_command(None, arguments[1])
        parameters.update(command.make_context("train", arguments[2:]).params)
        make_run(synthetic_workspace.project, parameters["name"])

    monkeypatch.setattr("chainkit.tui.runs.form.run_command", parse_arguments)
    build_synthetic_dataset(synthetic_workspace, make_alternating_sentences(WORDS))
    async with open_app(synthetic_workspace, "runs") as user:
        await user.press_keys("n")
        await user.wait_for_text("New run")
        await user.press_keys(*keys.split(), "ctrl+s")
        await user.wait_for_text("▸○ ", "○ waiting")
    assert {name: parameters[name] for name in expected} == expected
    assert parameters["detach"]


async def test_runs_screen_shows_best_scores_per_stage(project):
    append_events(
        make_run(project, "chained", "sworme"),
        RunStarted(0, "here"),
        EvaluationCompleted("mlm", 1, 1, {"precision": 0.02}, best=True),
        EvaluationCompleted("mlm", 2, 2, {"precision": 0.01}, best=False),
        StageStarted("full", 0, 9, "cpu", "usages"),
        ResultReported({"precision": 0.04}),
        RunEnded(RunStatus.STOPPED),
    )
    async with open_app(Workspace.open(), "runs", (140, 40)) as user:
        await user.wait_for_text(
            "✓ mlm  dev precision 0.020 at epoch 1", "■ full", "sworme precision 0.040"
        )
