import hashlib
import os
import time

import pytest

from chainkit.downloads import fetch_dataset, is_dataset_available
from chainkit.downloads.datasets import RETRY_INTERVAL_SECONDS
from chainkit.downloads.directories import get_download_directory
from chainkit.downloads.pins import DATASET_PINS
from chainkit.errors import UnavailableError
from chainkit.formats.release import dump_json
from chainkit.sources import published
from chainkit.workspace import Workspace
from tests.mock_servers import start_mock_server, write_files
from tests.support import make_word

WORD = make_word("p m1", "neck")
CONTENT = dump_json({"metadata": {"resource": "tiny"}, "content": [WORD]})


@pytest.fixture
def server(monkeypatch):
    with start_mock_server(monkeypatch) as server:
        files = {"chainnet.json": hashlib.sha256(CONTENT).hexdigest()}
        monkeypatch.setitem(
            DATASET_PINS,
            "chainnet",
            DATASET_PINS["chainnet"]._replace(url=server.url, checksums=files),
        )
        yield server


def test_fetch_dataset_downloads_once_and_reports_progress(server):
    server.files["/chainnet.json"] = CONTENT
    reports = []
    assert not is_dataset_available("chainnet")
    directory = fetch_dataset("chainnet", lambda *report: reports.append(report))
    assert (directory / "chainnet.json").read_bytes() == CONTENT
    assert reports[-1] == ("Downloading chainnet.json", len(CONTENT), len(CONTENT))
    assert fetch_dataset("chainnet") == directory
    assert is_dataset_available("chainnet")
    assert len(server.requested_paths) == 1


@pytest.mark.parametrize(
    ("content", "truncate_responses", "cause"),
    [(None, False, "HTTP 404"), (b"<html>", False, "checksum"), (CONTENT, True, "interrupted")],
)
def test_fetch_dataset_failure_leaves_no_files_and_gives_url_and_directory(
    server, content, truncate_responses, cause
):
    server.files["/chainnet.json"], server.truncate_responses = content, truncate_responses
    with pytest.raises(UnavailableError, match=cause) as exc_info:
        fetch_dataset("chainnet")
    directory = get_download_directory() / "chainnet" / "data"
    assert f"{server.url}/chainnet.json" in exc_info.value.message
    assert str(directory) in exc_info.value.message
    assert not list(directory.iterdir())


def test_fetch_dataset_reports_unreachable_server(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(UnavailableError, match="could not be reached"):
        fetch_dataset("chainnet")


def test_fetch_dataset_sends_no_request_when_offline(server, monkeypatch):
    monkeypatch.setenv("CHAINKIT_OFFLINE", "1")
    with pytest.raises(UnavailableError, match="CHAINKIT_OFFLINE"):
        fetch_dataset("chainnet")
    assert not published.try_fetch_chainnet(Workspace.open())
    assert not server.requested_paths


def test_fetch_dataset_skips_mirror_file_with_wrong_checksum(server, tmp_path, monkeypatch):
    mirror = write_files(tmp_path / "mirror", {"chainnet/data/chainnet.json": CONTENT + b" "})
    monkeypatch.setenv("CHAINKIT_MIRROR", str(mirror))
    assert published.list_names(Workspace.open()) == []
    with pytest.raises(UnavailableError, match=r"mirror.* has the wrong checksum"):
        fetch_dataset("chainnet")
    server.files["/chainnet.json"] = CONTENT
    assert fetch_dataset("chainnet").is_relative_to(get_download_directory())


def test_try_fetch_chainnet_waits_for_retry_interval_after_failure(server):
    workspace = Workspace.open()
    assert not published.try_fetch_chainnet(workspace)
    assert not published.try_fetch_chainnet(workspace)
    assert len(server.requested_paths) == 1
    with pytest.raises(UnavailableError):
        workspace.open_source("chainnet")
    assert len(server.requested_paths) == 2
    server.files["/chainnet.json"] = CONTENT
    assert not published.try_fetch_chainnet(workspace)
    yesterday = time.time() - RETRY_INTERVAL_SECONDS - 1
    os.utime(get_download_directory() / "chainnet.failed", (yesterday, yesterday))
    assert published.try_fetch_chainnet(workspace)
    assert workspace.open_source("chainnet")["Neck"] == WORD


def test_try_fetch_chainnet_uses_new_mirror_within_retry_interval(server, tmp_path, monkeypatch):
    assert not published.try_fetch_chainnet(Workspace.open())
    mirror = write_files(tmp_path / "mirror", {"chainnet/data/chainnet.json": CONTENT})
    monkeypatch.setenv("CHAINKIT_MIRROR", str(mirror))
    assert published.try_fetch_chainnet(Workspace.open())
    monkeypatch.delenv("CHAINKIT_MIRROR")
    assert published.list_names(Workspace.open()) == ["chainnet"]
    assert Workspace.open().open_source("chainnet").metadata == {"resource": "tiny"}
    assert len(server.requested_paths) == 1


@pytest.mark.parametrize("name", DATASET_PINS)
def test_dataset_pins_match_mirror_files(name, mirror_directory, monkeypatch):
    monkeypatch.setenv("CHAINKIT_MIRROR", str(mirror_directory))
    assert fetch_dataset(name) == mirror_directory / DATASET_PINS[name].directory
