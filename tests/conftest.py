"""Shared fixtures. Each test has its own CHAINKIT_HOME and runs offline.

Tests on real data read it from ../shared, and are skipped if it is missing.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from chainkit.formats.release import read_release
from chainkit.lexicon.custom import read_inventory
from chainkit.project.inventory import set_lexicon
from chainkit.workspace import Workspace
from tests.support import MIRROR_DIRECTORY, RELEASE_PATH, SAMPLES_DIRECTORY
from tests.synthetic_wordnet import install_wordnet

pytest_plugins = ["tests.model_fixtures"]

settings.register_profile("chainkit", derandomize=True, deadline=None, database=None)
settings.load_profile("chainkit")


@pytest.fixture(autouse=True)
def chainkit_home(tmp_path, monkeypatch):
    """The test's CHAINKIT_HOME, which does not exist yet."""
    monkeypatch.setenv("CHAINKIT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CHAINKIT_OFFLINE", "1")
    monkeypatch.setenv("CHAINKIT_PROJECT", "")
    monkeypatch.delenv("CHAINKIT_MIRROR", raising=False)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def mirror_directory():
    """The mirror of the real datasets. Skips the test if it is missing."""
    if not MIRROR_DIRECTORY.is_dir():
        pytest.skip("needs the real data in ../shared/mirror")
    return MIRROR_DIRECTORY


@pytest.fixture(scope="session")
def chainnet_release(mirror_directory):
    """The published ChainNet, as an in-memory source."""
    return read_release(RELEASE_PATH)


@pytest.fixture(scope="session")
def real_cache_directory(mirror_directory, tmp_path_factory):
    """A cache directory with the WordNet lexicon and the published ChainNet, built once per
    session.
    """
    shared_home = tmp_path_factory.mktemp("real")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CHAINKIT_HOME", str(shared_home))
        patch.setenv("CHAINKIT_MIRROR", str(mirror_directory))
        patch.setenv("CHAINKIT_OFFLINE", "1")
        workspace = Workspace.open(shared_home / "project")
        assert workspace.lexicon.get_word("neck")
        assert "neck" in workspace.open_source("chainnet")
    return shared_home / "cache"


@pytest.fixture
def real_workspace(real_cache_directory, mirror_directory, chainkit_home, monkeypatch):
    """A workspace with an empty project, on all of WordNet and ChainNet."""
    chainkit_home.mkdir(exist_ok=True)
    (chainkit_home / "cache").symlink_to(real_cache_directory)
    monkeypatch.setenv("CHAINKIT_MIRROR", str(mirror_directory))
    return Workspace.open()


@pytest.fixture
def spanish_workspace(chainkit_home):
    """A workspace with an empty project, on the Spanish sample inventory."""
    workspace = Workspace.open()
    set_lexicon(workspace.project, read_inventory(SAMPLES_DIRECTORY / "inventory-es.csv", "es"))
    return workspace


@pytest.fixture
def synthetic_workspace(chainkit_home):
    """A workspace with an empty project, on the WordNet of tests/synthetic_wordnet.py."""
    install_wordnet()
    return Workspace.open()


@pytest.fixture
def run_chainkit(tmp_path):
    """A function that runs the CLI in a subprocess in `tmp_path`, and asserts its exit `status`.

    Its other keyword arguments are environment variables.
    """

    def run_command(*arguments: str | Path, status=0, **environment):
        result = subprocess.run(
            [sys.executable, "-m", "chainkit", *map(str, arguments)],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env=os.environ | environment,
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run_command
