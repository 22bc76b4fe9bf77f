"""Mock origins of external data: a local HTTP server and a tiny synthetic WordNet."""

import hashlib
import io
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from chainkit.downloads import wordnet

_WORDNET_TEMPLATES = {
    "data.noun": """  1 A licence would stand here.
{0} 03 n 01 thing 0 001 ~ {1} n 0000 | whatever there is
{1} 05 n 02 goose 0 Honker 0 002 @ {0} n 0000 + {4} v 0201 | a loud bird; "a goose hissed"; "it's a `honker'"
{2} 18 n 02 fool 0 goose 1 001 @ {0} n 0000 | a silly person
{3} 18 n 01 Mother_Goose 0 001 @i {2} n 0000 | a teller of tales
""",  # noqa: E501
    "data.verb": "{4} 32 v 01 honk 0 000 00 | make a noise\n",
    "data.adj": "",
    "data.adv": "",
    "noun.exc": "geese goose\n",
    "verb.exc": "abetted abet\n",
    "adj.exc": "bigger big\n",
    "adv.exc": "best well\n",
    "index.sense": """fool%1:18:00:: {2} 1 0
goose%1:05:00:: {1} 2 3
goose%1:18:01:: {2} 1 9
honk%2:32:00:: {4} 1 0
honker%1:05:00:: {1} 1 0
mother_goose%1:18:00:: {3} 1 0
thing%1:03:00:: {0} 1 0
""",
}


def make_tiny_wordnet(first_offset=100):
    """Return the WordNet files by name, with synset offsets that start at `first_offset`."""
    offsets = [f"{first_offset + 7 * number:08}" for number in range(5)]
    return {name: text.format(*offsets).encode() for name, text in _WORDNET_TEMPLATES.items()}


def pin_tiny_wordnet(monkeypatch):
    """Accept only the tiny WordNet's fingerprints, and disable the system search paths."""
    files = make_tiny_wordnet()
    fingerprints = {
        name: hashlib.sha256(files[name].translate(None, b"0123456789")).hexdigest()
        for name in wordnet.FINGERPRINTS
    }
    monkeypatch.setattr(wordnet, "FINGERPRINTS", fingerprints)
    monkeypatch.setattr(wordnet, "LINE_COUNTS", {"data.verb": 1, "data.adj": 0, "data.adv": 0})
    monkeypatch.setattr(wordnet, "SYSTEM_DIRECTORIES", ())
    monkeypatch.setattr(wordnet, "SYSTEM_NLTK_DIRECTORIES", ())
    monkeypatch.delenv("NLTK_DATA", raising=False)
    monkeypatch.delenv("WNSEARCHDIR", raising=False)


def zip_wordnet(files):
    """Return a zip archive of `files` in NLTK's layout."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(f"wordnet/{name}", content)
    return buffer.getvalue()


def write_files(directory, files):
    """Write `files`, a mapping from relative path to bytes, under `directory`, and return
    `directory`.
    """
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory


class MockServer(HTTPServer):
    """Serves `files` by path. With `truncate_responses`, each body lacks its last byte."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.requested_paths = []
        self.truncate_responses = False


class _RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        if (content := self.server.files.get(self.path)) is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:-1] if self.server.truncate_responses else content)

    def log_message(self, *_):
        pass


@contextmanager
def start_mock_server(monkeypatch) -> Iterator[MockServer]:
    """Yield a server on localhost, with offline mode disabled. The caller patches in its `url`."""
    monkeypatch.delenv("CHAINKIT_OFFLINE")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with MockServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
