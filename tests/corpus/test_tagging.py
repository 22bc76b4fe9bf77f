"""Block-wise tagging: atomic output and resuming after SIGKILL."""

import signal
import subprocess
import sys

import pytest

from chainkit.corpus import tagging
from chainkit.corpus.readers.jsonl import read_jsonl
from chainkit.errors import ChainkitError
from chainkit.progress import ignore_progress
from tests.support import REPOSITORY_ROOT

TOKEN_COUNT = 3 * tagging.BLOCK_TOKENS
SIGKILL_SCRIPT = """
import os, signal, sys
from pathlib import Path
from chainkit.corpus.tagging import tag_files
from chainkit.progress import ignore_progress
from tests.corpus.test_tagging import copy_block

def fsync(file, calls=[]):
    calls.append(file)
    if len(calls) == 4:  # the second block is written, but its state is not yet saved
        os.kill(os.getpid(), signal.SIGKILL)

os.fsync = fsync
text, output, weights = map(Path, sys.argv[1:])
tag_files([text], output, weights, lambda: copy_block, ignore_progress)
"""


def copy_block(block, instances_only):
    return [sentence for passage in block for sentence in passage]


@pytest.fixture
def text_path(tmp_path):
    (tmp_path / "weights").write_text("1")
    path = tmp_path / "text.txt"
    path.write_text(" ".join(f"Sentence number {n} ." for n in range(TOKEN_COUNT // 4)))
    return path


def tag_text(text, name="out.jsonl", tagger=copy_block, **options):
    output, weights = text.with_name(name), text.with_name("weights")
    return tagging.tag_files([text], output, weights, lambda: tagger, ignore_progress, **options)


@pytest.fixture
def interrupted_output(text_path):
    output = text_path.with_name("out.jsonl")
    command = [
        sys.executable,
        "-c",
        SIGKILL_SCRIPT,
        text_path,
        output,
        text_path.with_name("weights"),
    ]
    assert subprocess.run(command, cwd=REPOSITORY_ROOT).returncode == -signal.SIGKILL
    assert not output.exists()
    return output


def test_tag_files_resumes_to_identical_output_after_sigkill(text_path, interrupted_output):
    assert 0 < tag_text(text_path).resumed_at < TOKEN_COUNT / 2
    assert tag_text(text_path, "unbroken.jsonl") == (TOKEN_COUNT, 0, 0)
    assert interrupted_output.read_bytes() == text_path.with_name("unbroken.jsonl").read_bytes()
    assert not list(text_path.parent.glob(".*"))


@pytest.mark.parametrize(
    ("file", "cause"), [("text.txt", "changed"), ("weights", "another tagger")]
)
def test_tag_files_requires_restart_after_input_or_weights_change(
    text_path, interrupted_output, file, cause
):
    text_path.with_name(file).write_text("Something else.")
    with pytest.raises(ChainkitError, match=f"{cause}.*--restart"):
        tag_text(text_path)
    counts = tag_text(text_path, restart=True)
    assert counts.resumed_at == 0
    assert sum(len(sentence.tokens) for sentence in read_jsonl(interrupted_output)) == counts.tokens


def test_tag_files_restarts_if_partial_output_is_truncated(text_path, interrupted_output):
    (text_path.parent / ".out.jsonl.unfinished" / "part").write_text("{")
    assert tag_text(text_path) == (TOKEN_COUNT, 0, 0)
    assert len(list(read_jsonl(interrupted_output))) == TOKEN_COUNT // 4


def test_tag_files_keeps_only_existing_partial_output_on_load_error(text_path, interrupted_output):
    def raise_load_error():
        raise ChainkitError("Cannot load the model", "There is no network.")

    for output in (text_path.with_name("fresh.jsonl"), interrupted_output):
        with pytest.raises(ChainkitError, match="no network"):
            tagging.tag_files(
                [text_path],
                output,
                text_path.with_name("weights"),
                raise_load_error,
                ignore_progress,
            )
    assert [path.name for path in text_path.parent.glob(".*")] == [".out.jsonl.unfinished"]
    assert tag_text(text_path).resumed_at > 0


def test_tag_files_keeps_old_output_if_input_changes_during_run(text_path):
    def modify_input(block, instances_only):
        text_path.write_text("Something else.")
        return copy_block(block, instances_only)

    text_path.with_name("out.jsonl").write_text("old")
    with pytest.raises(ChainkitError, match="changed while"):
        tag_text(text_path, tagger=modify_input)
    assert text_path.with_name("out.jsonl").read_text() == "old"


def test_tag_files_rejects_concurrent_writer(text_path):
    def tag_concurrently(block, instances_only):
        with pytest.raises(ChainkitError, match="Another chainkit"):
            tag_text(text_path)
        return copy_block(block, instances_only)

    assert tag_text(text_path, tagger=tag_concurrently).tokens == TOKEN_COUNT


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b" \n", {}, "no text"),
        (b'{"tokens": ["A"]}', {}, "contains JSON"),
        (b"A dog.\n" * 9000 + b"caf\xe9", {}, "Line 9,001"),
        (b"A dog.", {"keys": True}, "--keys is for WSD XML"),
        (b"A dog.", {"name": "text.txt"}, "being read"),
        (b"A dog.", {"name": "home"}, "a directory"),
    ],
    ids=range(6),
)
def test_tag_files_rejects_invalid_arguments_before_tagging(
    text_path, chainkit_home, content, options, cause
):
    chainkit_home.mkdir()
    text_path.write_bytes(content)
    with pytest.raises(ChainkitError, match=cause):
        tag_text(text_path, tagger=None, **options)
    assert text_path.read_bytes() == content
    assert not list(text_path.parent.glob("*out.jsonl*"))
