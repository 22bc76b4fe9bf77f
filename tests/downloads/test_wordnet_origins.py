import shutil
import sys

import pytest

from chainkit.downloads import wordnet
from chainkit.downloads.directories import get_download_directory
from chainkit.errors import UnavailableError
from chainkit.lexicon import wordnet_morphology
from chainkit.lexicon.lexicon import get_lexicon_path, open_wordnet
from chainkit.lexicon.morphology import Form
from chainkit.storage.paths import get_cache_directory
from tests.mock_servers import (
    make_tiny_wordnet,
    pin_tiny_wordnet,
    start_mock_server,
    write_files,
    zip_wordnet,
)


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A mock server that replaces NLTK's URL. PATH has no apt-get, so no other download is
    possible.
    """
    pin_tiny_wordnet(monkeypatch)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with start_mock_server(monkeypatch) as server:
        monkeypatch.setattr(wordnet, "NLTK_URL", f"{server.url}/wordnet.zip")
        yield server


def install_fake_apt(directory, files):
    """Write fake apt-get and dpkg scripts under `directory` that install one package with `files`.

    `apt-get update` fails, as it does if one repository is unreachable.
    """
    package = write_files(directory / "package" / "usr/share/wordnet", files).parents[2]
    scripts = {
        "apt-get": "open('a.deb', 'w') if 'download' in sys.argv else sys.exit('E: unreachable')",
        "dpkg": f"shutil.copytree({str(package)!r}, sys.argv[3])",
    }
    for name, line in scripts.items():
        write_files(
            directory / "bin", {name: f"#!{sys.executable}\nimport shutil, sys\n{line}\n".encode()}
        )
        (directory / "bin" / name).chmod(0o755)


def inflect_abet():
    """Return the -ing form of "abet" after clearing the morphology caches, as in a new process."""
    wordnet_morphology._morphology_cache.clear()
    for path in get_cache_directory().glob("*morphology*.sqlite"):
        path.unlink()
    return wordnet_morphology.open_morphology().inflect_lemma("abet", "v", Form.ING)


def build_lexicon_snapshot():
    lexicon = open_wordnet()
    return (
        list(lexicon.iter_words()),
        lexicon.get_facts_by_form(),
        lexicon.resolve_form("geese"),
        inflect_abet(),
    )


@pytest.mark.parametrize(
    "origin", ["nltk directory", "nltk zip", "searchdir", "download", "debian"]
)
def test_open_wordnet_builds_same_lexicon_from_every_origin(origin, server, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        mirror = write_files(
            tmp_path / "mirror", {wordnet.ARCHIVE_PATH: zip_wordnet(make_tiny_wordnet())}
        )
        patch.setenv("CHAINKIT_MIRROR", str(mirror))
        expected = build_lexicon_snapshot()
    assert (len(expected[0]), expected[-1]) == (5, "abetting")
    get_lexicon_path().unlink()

    files = make_tiny_wordnet(first_offset=4321)
    monkeypatch.setenv("NLTK_DATA", str(tmp_path / "nltk"))
    monkeypatch.setenv("WNSEARCHDIR", str(tmp_path / "dict"))
    match origin:
        case "nltk directory":
            write_files(tmp_path / "nltk/corpora/wordnet", files)
        case "nltk zip":
            write_files(tmp_path / "nltk/corpora", {"wordnet.zip": zip_wordnet(files)})
        case "searchdir":  # with CRLF line endings
            write_files(
                tmp_path / "dict", {n: text.replace(b"\n", b"\r\n") for n, text in files.items()}
            )
        case "download":
            server.files["/wordnet.zip"] = zip_wordnet(files)
        case "debian":
            install_fake_apt(tmp_path, files)
    assert build_lexicon_snapshot() == expected
    assert bool(server.requested_paths) == (origin in ("download", "debian"))

    monkeypatch.setenv("CHAINKIT_OFFLINE", "1")
    get_lexicon_path().unlink()
    assert build_lexicon_snapshot() == expected


@pytest.mark.parametrize("file", ["data.noun", "index.sense", "data.verb"])
def test_open_wordnet_skips_other_wordnet_version(file, server, tmp_path, monkeypatch):
    modified_files = make_tiny_wordnet()
    modified_files[file] += b"one more line\n"
    monkeypatch.setenv("WNSEARCHDIR", str(write_files(tmp_path / "dict", modified_files)))
    server.files["/wordnet.zip"] = zip_wordnet(modified_files)
    with pytest.raises(UnavailableError) as exc_info:
        open_wordnet()
    for part in ["dict is not a complete WordNet 3.0", "wrong checksum", "not installed", "MIRROR"]:
        assert part in exc_info.value.message
    assert not get_lexicon_path().exists()
    server.files["/wordnet.zip"] = zip_wordnet(make_tiny_wordnet())
    assert open_wordnet().get_word("goose")


def test_fetch_wordnet_uses_incomplete_zip_offline_and_replaces_it_online(
    server, tmp_path, monkeypatch
):
    files = {n: text for n, text in make_tiny_wordnet().items() if n not in wordnet.OPTIONAL_FILES}
    write_files(get_download_directory(), {wordnet.ARCHIVE_PATH: zip_wordnet(files)})
    install_fake_apt(tmp_path, make_tiny_wordnet())
    assert open_wordnet().resolve_form("geese") == "goose"
    assert not server.requested_paths
    with monkeypatch.context() as patch:
        patch.setenv("CHAINKIT_OFFLINE", "1")
        morphology = wordnet_morphology.open_morphology()
        assert morphology.find_lemma("geese", "n") == "goose"
        assert morphology.find_lemma("honked", "v") == "honk"
        assert not list(get_cache_directory().glob("*morphology*.sqlite"))
    assert inflect_abet() == "abetting"
    assert wordnet.read_wordnet_files(
        get_download_directory() / wordnet.ARCHIVE_PATH, complete=True
    )


def test_open_wordnet_runs_no_download_or_apt_when_offline(server, tmp_path, monkeypatch):
    install_fake_apt(tmp_path, make_tiny_wordnet())
    assert shutil.which("apt-get")
    monkeypatch.setenv("CHAINKIT_OFFLINE", "1")
    with pytest.raises(UnavailableError, match="CHAINKIT_OFFLINE"):
        open_wordnet()
    assert not server.requested_paths
