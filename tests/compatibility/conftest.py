"""A working directory with the files that chainkit 0.2.0 wrote."""

import time

import pytest

from tests.compatibility.replay import extract_archive


@pytest.fixture
def working_directory(tmp_path):
    """Change to `tmp_path` and to UTC, the time zone of the recordings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield tmp_path
    time.tzset()


@pytest.fixture
def stored_project(working_directory, monkeypatch):
    extract_archive("project", working_directory)
    monkeypatch.setenv("CHAINKIT_PROJECT", "spanish")
    return working_directory / "spanish"
