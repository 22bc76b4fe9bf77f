"""The text of each screen at two sizes. `make snapshots` rewrites the expected files."""

import pytest
from msgspec.structs import replace
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from chainkit.chains import edits
from chainkit.chains.model import Label
from chainkit.project.submissions import submit_readings
from chainkit.runs.events import (
    EvaluationCompleted,
    ResultReported,
    RunEnded,
    RunStarted,
    RunStatus,
    StageStarted,
    StepCompleted,
)
from chainkit.tasks.flu.config import ChainingObjective
from chainkit.tui.pages import PAGES
from tests.runs.support import append_events, make_parse, make_run, make_star_annotation
from tests.synthetic_wordnet import WORDS, make_annotated_word
from tests.tui.support import open_app
from tests.tui.synthetic_runs import (
    create_flu_run,
    create_parser_run,
    create_sworme_run,
    finish_run,
)

FORMS = (*WORDS[:3], "fly", "goose")
KEYS = {"annotate": [*"camc", *"is small", "enter", *"has fur", "ctrl+l", *"hon"]}
READY_TEXT = {
    "browse": "goose · 4 senses",
    "annotate": "This thing hon",
    "agreement": "goose",
    "parser": "on 5 held-out words",
    "patterns": "from row to column",
    "sworme": "We saw",
    "runs": "Finished",
    "flu": "premise",
}


class TextSnapshotExtension(SingleFileSnapshotExtension):
    file_extension = "txt"
    _write_mode = WriteMode.TEXT


def populate_project(workspace, page_name):
    """Store two annotators' readings, and the runs that the screen `page_name` shows."""
    project = workspace.project
    for index, form in enumerate(FORMS):
        word = make_annotated_word(form)
        submit_readings(project, "ana", (word,))
        if page_name == "agreement":
            second_reading = (
                edits.attach(word, "4", Label.METONYMY, "3") if index % 2 == 0 else word
            )
            submit_readings(project, "ben", (replace(second_reading, annotator="ben"),))
    if page_name == "parser":
        words = map(make_annotated_word, FORMS)
        parses = [
            make_parse(make_star_annotation(w, Label.METONYMY), w, weights=[0.75, 0.25])
            for w in words
        ]
        finish_run(create_parser_run(workspace, "first", parses, source="project"))
    elif page_name == "sworme":
        finish_run(create_sworme_run(project, "first", {"blab·anm": 4}))
    elif page_name == "flu":
        create_flu_run(project, "plain", [0.2, 0.76, 0.9])
        create_flu_run(project, "chained", [0.4, 0.3, 0.8], chaining=ChainingObjective.ANALOGICAL)
    elif page_name == "runs":
        run = make_run(project, "first", "parser")
        append_events(run, RunStarted(0, "here"), StageStarted("edges", 0, 40, "cpu", "words"))
        for epoch in range(1, 5):
            step = StepCompleted("edges", 10 * epoch, epoch, 2 / epoch, 8, 0)
            append_events(
                run,
                step,
                EvaluationCompleted("edges", 10 * epoch, epoch, {"ulas": epoch / 8}, True),
            )
        append_events(run, ResultReported({"ulas": 0.5}), RunEnded(RunStatus.FINISHED))
        run.log_file.write_text("edges, epoch 4: ulas 0.500\nFinished\n", encoding="utf-8")


@pytest.mark.parametrize("size", [(80, 24), (140, 40)], ids=["80x24", "140x40"])
@pytest.mark.parametrize("page_name", [page.name for page in PAGES])
async def test_screen(synthetic_workspace, snapshot, page_name, size):
    populate_project(synthetic_workspace, page_name)
    synthetic_workspace.save_annotator("lead")
    options = {"source": "project", "word": "blab" if page_name == "sworme" else "goose"}
    if page_name == "parser":
        options["parser"] = "run:first"
    async with open_app(synthetic_workspace, page_name, size, **options) as user:
        await user.pilot.pause()
        await user.press_keys(*KEYS.get(page_name, ()))
        await user.wait_for_text(READY_TEXT[page_name])
        await user.wait_until(lambda: all(worker.is_finished for worker in user.app.workers))
        await user.pilot.pause()
        text = "".join(f"{line.rstrip()}\n" for line in user.screen_text.splitlines())
    assert text == snapshot.use_extension(TextSnapshotExtension)
