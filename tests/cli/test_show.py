import json
import os
import pty
import subprocess
import sys

import pytest

from chainkit.formats.release import read_release
from chainkit.lexicon.lexicon import get_lexicon_path
from chainkit.project.submissions import submit_readings
from chainkit.sources.published import get_download_hint
from tests.support import RELEASE_PATH, SAMPLES_DIRECTORY, make_word


def test_show_prints_diagram_definitions_and_slippages(real_workspace, run_chainkit):
    text = run_chainkit("show", "neck").stdout
    assert text.startswith("neck · 5 senses · source: chainnet\n")
    assert "┏━━ 1 prototype" in text and "╭─▼ 2 metaphor" in text and "= kept" in text
    assert "\x1b" not in text
    for sense in real_workspace.open_source("chainnet")["neck"].senses:
        assert "".join(sense.definition.split()) in "".join(text.replace("│", "").split())
    outline = run_chainkit("show", "neck", "--outline").stdout
    assert "┏" not in outline and text.endswith(outline.split("\n", 2)[2])
    assert real_workspace.get_viewed_sources("neck") == {"chainnet"}


def test_fast_path_output_matches_typer_command(real_workspace, run_chainkit):
    assert run_chainkit("show", "Necks").stdout == run_chainkit("show", "--", "neck").stdout


def test_fast_path_imports_no_slow_modules(real_workspace, run_chainkit):
    import_log = run_chainkit("show", "neck", PYTHONPROFILEIMPORTTIME="1").stderr
    assert "chainkit.drawing.diagram" in import_log
    for module in ("typer", "pydantic", "rich.console", "textual", "nltk", "torch", "numpy"):
        assert f" {module}\n" not in import_log


def test_show_json_matches_release_record(real_workspace, run_chainkit):
    published = next(
        w for w in json.loads(RELEASE_PATH.read_bytes())["content"] if w["wordform"] == "neck"
    )
    assert (
        json.loads(run_chainkit("show", "necks", "--source", "chainnet", "--json").stdout)
        == published
    )


def test_show_falls_back_to_model_labelled_parse(real_workspace, run_chainkit):
    heading = run_chainkit("show", "head").stdout.splitlines()[0]
    assert "model-labelled · source: model" in heading


def test_show_lists_other_sources_when_word_is_missing(real_workspace, run_chainkit):
    result = run_chainkit("show", "opera", "--source", "sample", status=1)
    assert "does not have “opera”" in result.stderr and "chainnet" in result.stderr
    assert result.stdout == ""


def test_show_suggests_spellings_for_unknown_word(real_workspace, run_chainkit):
    assert "elephant" in run_chainkit("show", "elefant", status=1).stderr


def test_show_uses_sample_and_prints_hint_without_chainnet(real_workspace, run_chainkit, tmp_path):
    cache = tmp_path / "other" / "cache"
    cache.mkdir(parents=True)
    (cache / get_lexicon_path().name).symlink_to(get_lexicon_path())
    result = run_chainkit("show", "march", CHAINKIT_HOME=str(cache.parent), CHAINKIT_MIRROR="")
    assert "model-labelled · source: sample" in result.stdout
    assert result.stderr == get_download_hint() + "\n"


def test_show_marks_unannotated_word(spanish_workspace, run_chainkit):
    assert "not annotated" in run_chainkit("show", "raton").stdout
    assert "unannotated senses" in run_chainkit("show", "ratón", "--json").stderr


def test_show_prints_all_readings_and_records_view(spanish_workspace, run_chainkit):
    submit_readings(
        spanish_workspace.project,
        "adjudicated",
        (make_word("p m1", "hoja"), make_word("p a1", "hoja")),
    )
    text = run_chainkit("show", "hoja").stdout
    assert "reading 2 of 2" in text and "2 metaphor" in text and "2 metonymy" in text
    assert spanish_workspace.get_viewed_sources("hoja") == {"project"}


def test_show_prints_special_characters_verbatim(spanish_workspace, run_chainkit):
    word = read_release(SAMPLES_DIRECTORY / "awkward-text.json")["awkward"]
    submit_readings(spanish_workspace.project, "ana", (word,))
    text = run_chainkit("show", "awkward", COLUMNS="120", PYTHONIOENCODING="ascii").stdout
    for sense in word.senses:
        for expected in (sense.definition, *(f.text for f in sense.features if f.text)):
            assert " ".join(expected.split()) in text


@pytest.mark.parametrize("no_color", ["", "1"])
def test_show_uses_color_on_terminal_unless_no_color_is_set(spanish_workspace, no_color):
    submit_readings(spanish_workspace.project, "ana", (make_word("p m1", "hoja"),))
    master_fd, slave_fd = pty.openpty()
    environment = os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}
    command = [sys.executable, "-m", "chainkit", "show", "hoja", "--outline"]
    subprocess.run(command, stdout=slave_fd, env=environment, check=True)
    text = os.read(master_fd, 1 << 16)
    os.close(master_fd)
    os.close(slave_fd)
    assert b"\x1b[1mhoja" in text
    assert (b"\x1b[35m" in text) == (not no_color)
