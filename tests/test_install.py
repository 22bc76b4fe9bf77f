"""Tests of the built wheel: its content, its dependencies, and its use outside the checkout."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support import REPOSITORY_ROOT, SAMPLES_DIRECTORY


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """A wheel built from a copy of the source, so a stale build directory cannot hide a missing
    file.
    """
    directory = tmp_path_factory.mktemp("wheel")
    for name in ("src", "data"):
        ignore = shutil.ignore_patterns("__pycache__", "*.egg-info")
        shutil.copytree(REPOSITORY_ROOT / name, directory / "copy" / name, ignore=ignore)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY_ROOT / name, directory / "copy")
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--wheel-dir", directory, directory / "copy"], check=True)
    return next(directory.glob("*.whl"))


def test_wheel_contains_all_files_and_requires_torch_only_as_extra(wheel):
    with zipfile.ZipFile(wheel) as archive:
        member_names = set(archive.namelist())
        metadata = archive.read(
            next(name for name in member_names if name.endswith("/METADATA"))
        ).decode()
    for directory, prefix in (
        (REPOSITORY_ROOT / "src/chainkit", "chainkit"),
        (REPOSITORY_ROOT / "data", "chainkit/data"),
    ):
        files = (p for p in directory.rglob("*") if p.is_file() and "__pycache__" not in p.parts)
        assert {
            f"{prefix}/{path.relative_to(directory).as_posix()}" for path in files
        } <= member_names
    torch_requirements = [
        line for line in metadata.splitlines() if line.startswith("Requires-Dist: torch")
    ]
    assert torch_requirements
    assert all("extra ==" in line for line in torch_requirements)


def test_wheel_runs_outside_checkout(wheel, run_chainkit, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    environment = {"PYTHONPATH": str(tmp_path / "site")}
    script = "from chainkit.storage import paths; print(paths.get_package_data_path(''))"
    data_path = subprocess.check_output(
        [sys.executable, "-c", script],
        env=environment,
        text=True,
    )
    assert data_path.startswith(str(tmp_path / "site"))
    run_chainkit(
        "init", "study", "--lexicon", SAMPLES_DIRECTORY / "inventory-es.csv", **environment
    )
    result = run_chainkit("show", "hoja", "--json", "--project", "study", **environment)
    assert len(json.loads(result.stdout)["senses"]) == 4
