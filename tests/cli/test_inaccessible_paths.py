"""A path without access permission is reported as an error, never treated as missing."""

from pathlib import Path

import pytest

from chainkit.model_names import normalize_model_name
from tests.fault_injection import drop_capabilities, needs_linux, run_forked, run_forked_command
from tests.project_factories import submit_annotation

pytestmark = needs_linux


@pytest.fixture(autouse=True)
def locked_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("locked").mkdir(0o000)
    yield
    Path("locked").chmod(0o700)


@pytest.mark.parametrize("command", ["import e", "agree locked/e"])
def test_inaccessible_annotation_file_is_an_error(spanish_workspace, command):
    submit_annotation(spanish_workspace, "ana", "hoja")
    assert run_forked_command("export", "--format", "edges", "-o", "e").status == 0
    Path("e/chainnet_virtuals.tsv").unlink()
    Path("e/chainnet_virtuals.tsv").symlink_to("../locked/virtuals.tsv")
    status, output = run_forked_command(*command.split(), fault=drop_capabilities)
    assert (status, "permission" in output.lower()) == (1, True), output


def test_inaccessible_model_directory_is_not_treated_as_hub_name():
    def resolve_model_name():
        with pytest.raises(PermissionError):
            normalize_model_name("locked/bert")

    assert run_forked(resolve_model_name, drop_capabilities).status == 0


def test_inaccessible_dataset_is_not_skipped(synthetic_workspace):
    (synthetic_workspace.project.directory / "datasets").mkdir(parents=True)
    (synthetic_workspace.project.directory / "datasets" / "newest").symlink_to(
        Path("locked").resolve()
    )
    status, output = run_forked_command("sworme", "split", "--alpha", 0, fault=drop_capabilities)
    assert (status, "permission" in output.lower()) == (1, True), output
