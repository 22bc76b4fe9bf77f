import pytest

from chainkit import load
from chainkit.errors import UsageError
from chainkit.storage.paths import get_default_project_directory
from tests.support import SAMPLES_DIRECTORY

SAMPLE_PATH = SAMPLES_DIRECTORY / "awkward-text.json"


@pytest.mark.parametrize("arguments", [("show", "neck"), ("queue", "list"), ("runs", "list")])
def test_command_rejects_missing_project(run_chainkit, tmp_path, arguments):
    assert "No project at" in run_chainkit("--project", "nosuch", *arguments, status=2).stderr
    assert "No project at" in run_chainkit(*arguments, status=2, CHAINKIT_PROJECT="nosuch").stderr
    assert not (tmp_path / "nosuch").exists()


def test_import_creates_missing_project(run_chainkit, tmp_path):
    run_chainkit("import", SAMPLE_PATH, CHAINKIT_PROJECT="new")
    assert load("project", project=tmp_path / "new").forms() == ["awkward"]


def test_load_rejects_non_project_directory(tmp_path):
    directory = tmp_path / "study"
    with pytest.raises(UsageError, match="does not exist"):
        load(SAMPLE_PATH, project=directory)
    directory.mkdir()
    assert load(SAMPLE_PATH, project=directory).forms() == ["awkward"]
    (directory / "notes.txt").touch()
    with pytest.raises(UsageError, match=r"has no project\.sqlite"):
        load(SAMPLE_PATH, project=directory)
    (directory / "runs").mkdir()
    for project in directory, get_default_project_directory():
        assert load(SAMPLE_PATH, project=project).forms() == ["awkward"]


def test_corpus_command_needs_no_project(synthetic_workspace, run_chainkit, tmp_path):
    result = run_chainkit("corpus", "meta-senses", "goose", "--json", CHAINKIT_PROJECT="nosuch")
    assert "goose%1:00:00::" in result.stdout
    assert not (tmp_path / "nosuch").exists()
