import json
import shutil

import pytest

from chainkit.errors import ChainkitError
from chainkit.lexicon.custom import read_inventory
from chainkit.project.inventory import set_lexicon
from chainkit.project.submissions import submit_readings
from chainkit.workspace import Workspace
from tests.support import SAMPLES_DIRECTORY, make_word

TABLE = SAMPLES_DIRECTORY / "inventory-es.csv"
LMF = SAMPLES_DIRECTORY / "lexicon-es.xml"


def test_init_stores_lexicon_in_project_database(run_chainkit, tmp_path, chainkit_home):
    report = json.loads(
        run_chainkit("init", "es", "--lexicon", TABLE, "--language", "es", "--json").stdout
    )
    assert (report["words"], report["senses"], report["language"], report["created"]) == (
        12,
        39,
        "es",
        True,
    )
    shutil.rmtree(chainkit_home)
    (tmp_path / "copy").mkdir()
    shutil.copy(tmp_path / "es" / "project.sqlite", tmp_path / "copy")
    workspace = Workspace.open(tmp_path / "copy")
    assert not workspace.uses_wordnet
    assert [sense.key for sense in workspace.lexicon.get_word("Ratón").senses] == [
        "ratón.1",
        "ratón.2",
    ]
    assert workspace.resolve_word("raton") == "ratón"
    assert workspace.lexicon.get_sense_facts("pata")[2].gloss == "hembra del pato"


def test_init_with_wordnet_downloads_nothing(run_chainkit, tmp_path):
    assert "Created the project" in run_chainkit("init", "new").stdout
    assert Workspace.open(tmp_path / "new").project.exists
    assert "Nothing was changed" in run_chainkit("init", "new").stdout


def test_init_creates_no_project_on_invalid_input(run_chainkit, tmp_path):
    assert "missing.csv" in run_chainkit("init", "new", "--lexicon", "missing.csv", status=1).stderr
    run_chainkit("init", "new", "--language", "es", status=2)
    run_chainkit("init", "new", "--lexicon", TABLE, "--language", "Spanish", status=2)
    assert not (tmp_path / "new").exists()


def test_init_changes_lexicon_only_before_first_submission(spanish_workspace, run_chainkit):
    project = spanish_workspace.project
    assert "Changed the lexicon" in run_chainkit("init", project.directory, "--lexicon", LMF).stdout
    assert Workspace.open().lexicon.resolve_form("luces") == "luz"
    submit_readings(project, "ana", (make_word("p", "luz"),))
    assert "Nothing was changed" in run_chainkit("init", project.directory, "--lexicon", LMF).stdout
    before = project.database_path.read_bytes()
    assert (
        "new directory"
        in run_chainkit("init", project.directory, "--lexicon", TABLE, status=1).stderr
    )
    assert "Léxico mínimo" in run_chainkit("init", project.directory).stdout
    assert project.database_path.read_bytes() == before


def test_set_lexicon_rejects_project_with_wordnet_submissions():
    project = Workspace.open().project
    submit_readings(project, "ana", (make_word("p"),))
    with pytest.raises(ChainkitError, match="on WordNet"):
        set_lexicon(project, read_inventory(TABLE))
    assert Workspace.open().uses_wordnet
