"""Mutation fuzzing: every reader must either parse a corrupted file or raise `ChainkitError`."""

import gzip
import io
import random
import re
import shutil
import zipfile
from contextlib import suppress
from functools import cache

import openpyxl
import pytest

from chainkit.corpus.readers.jsonl import encode_sentence, read_jsonl
from chainkit.corpus.readers.raw import read_raw_text
from chainkit.corpus.readers.wsd import read_keys, read_wsd
from chainkit.downloads.wordnet import read_wordnet_files
from chainkit.errors import ChainkitError
from chainkit.formats.clusters import read_clusters
from chainkit.formats.edges import EDGES_FILE, VIRTUALS_FILE, encode_edge_files
from chainkit.formats.frequencies import read_frequencies
from chainkit.formats.release import dump_json, read_release
from chainkit.formats.sense_table import encode_sense_table
from chainkit.formats.word_lists import read_word_list
from chainkit.lexicon.custom import read_inventory
from chainkit.project import (
    adjudication,
    assignment,
    bundles,
    drafts,
    merging,
    queue_progress,
    queues,
)
from chainkit.project.database import DATABASE_FILE_NAME, Project
from chainkit.project.importing import import_files
from chainkit.project.inventory import load_inventory, set_lexicon
from chainkit.workflows.exporting import DisputePolicy, select_readings
from chainkit.workspace import Workspace
from tests.mock_servers import make_tiny_wordnet, zip_wordnet
from tests.support import SAMPLES_DIRECTORY

ITERATION_COUNT = 60
LEGACY_PROJECT = SAMPLES_DIRECTORY / "project-0.1"
WORDS = read_release(LEGACY_PROJECT / "export.json").words
INVENTORY = (SAMPLES_DIRECTORY / "inventory-es.csv").read_bytes()
LMF = (SAMPLES_DIRECTORY / "lexicon-es.xml").read_bytes()
EDGE_CASE_TOKENS = [
    *(b"", b"null", b"true", b"[]", b"{}", b'""', b"-1", b"0", b"1e999", b"NaN", b"9" * 400),
    *(b"9" * 19, b"\\ud800", b"_xD800_", b"\xed\xa0\x80", b"\xff", b"\0", "²".encode(), b"\r"),
    *(b"\n", b'"', b",", b";", b"\t", b" ", b"<", b"&x;", b"<wf>", b"</instance>", b"%", b"V1"),
]
TOKEN_PATTERN = re.compile(rb'"[^"\n<>]{0,80}"(?=[,:}\]])|[\w.%\x80-\xff]+|.', re.DOTALL)


def mutate_bytes(data, rng):
    """Return `data` with a few tokens replaced, copied or deleted, or with bits flipped, using
    `rng`.
    """
    if rng.random() < 0.2 or data.startswith((b"PK", b"SQLite")):
        flipped = bytearray(data)
        for _ in range(rng.randint(1, 3)):
            position = rng.choice(
                [index for index in rng.choices(range(len(data)), k=99) if data[index]]
            )
            flipped[position] ^= 1 << rng.randrange(8)
        return bytes(flipped[: rng.choice([None, None, None, rng.randrange(len(data))])])
    tokens = TOKEN_PATTERN.findall(data)
    value_indices = [
        position for position, token in enumerate(tokens) if len(token) > 1 or token.isdigit()
    ]
    for _ in range(rng.randint(1, 2)):
        position = rng.choice(rng.choice([value_indices, value_indices, range(len(tokens))]))
        replacement = rng.choice(EDGE_CASE_TOKENS)
        tokens[position] = rng.choice(
            [
                replacement,
                replacement,
                tokens[rng.choice(value_indices)],
                tokens[position] + replacement,
            ]
        )
    return b"".join(tokens)


@cache
def build_workbook():
    workbook = openpyxl.Workbook()
    for line in INVENTORY.decode().splitlines()[:5]:
        workbook.active.append(line.split(","))
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


def embed_sheet(sheet):
    with zipfile.ZipFile(io.BytesIO(build_workbook())) as source_archive:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as target_archive:
            for name in source_archive.namelist():
                target_archive.writestr(
                    name, sheet if "worksheets/" in name else source_archive.read(name)
                )
        return buffer.getvalue()


def import_annotations(path):
    workspace = Workspace.open()
    source = workspace.read_file(path.with_name(path.name.replace("virtuals", "edges")))
    dump_json(list(source))
    encode_sense_table(source)
    import_files(workspace.project, {path: source})


def import_inventory(path):
    dump_json(read_inventory(path))


def merge_bundle(path):
    bundle = bundles.read_bundle(path)
    shutil.rmtree(path.with_name("copy"), ignore_errors=True)
    workspace = Workspace.open(path.with_name("copy"))
    if isinstance(bundle, bundles.HandIn):
        set_lexicon(workspace.project, load_inventory(Project(LEGACY_PROJECT / "spanish")))
    queues.build_worklist(
        workspace.project, merging.merge_bundle(workspace.project, path, bundle).annotator
    )
    dump_json(
        [
            queue_progress.compute_annotation_speeds(workspace.project),
            workspace.look_up_word("araña"),
        ]
    )


def read_project(path):
    workspace = Workspace.open(path)
    project, name = workspace.project, "model-labelled-a"
    for task in drafts.list_unfinished_tasks(project, name):
        drafts.load_drafts(project, name, task)
    dump_json(
        [
            assignment.list_batches(project),
            queue_progress.compute_annotation_speeds(project),
            bundles.create_hand_in(project, name),
        ]
    )
    dump_json([adjudication.load_decisions(project), workspace.list_source_names()])
    dump_json(select_readings(workspace, None, dispute_policy=DisputePolicy.KEEP))


def make_corpus_reader(read_file):
    return lambda path: list(map(encode_sentence, read_file(path)))


def decompress_sample(name):
    return gzip.decompress((LEGACY_PROJECT / name).read_bytes())


# (file name, content, reader, encoder applied to the content after mutation)
FUZZ_CASES = [
    (
        "words.json",
        dump_json({"metadata": {"a": [1]}, "content": WORDS[:2]}),
        import_annotations,
        bytes,
    ),
    ("words.csv", encode_sense_table(WORDS[:3]), import_annotations, bytes),
    (EDGES_FILE, encode_edge_files(WORDS)[EDGES_FILE], import_annotations, bytes),
    (VIRTUALS_FILE, encode_edge_files(WORDS)[VIRTUALS_FILE], import_annotations, bytes),
    ("senses.csv", INVENTORY[:600], import_inventory, bytes),
    ("senses.xml", LMF, import_inventory, bytes),
    ("senses.xml.gz", gzip.compress(LMF, mtime=0), import_inventory, bytes),
    ("senses.xlsx", build_workbook(), import_inventory, bytes),
    (
        "sheet.xlsx",
        zipfile.ZipFile(io.BytesIO(build_workbook())).read("xl/worksheets/sheet1.xml"),
        import_inventory,
        embed_sheet,
    ),
    ("list.txt", b"# words\nhoja\n12 copa\nsea cow\n", read_word_list, bytes),
    ("counts.csv", b"word;count\nhoja;1.200\ncopa;3,5\nTotal;1.203,5\n", read_frequencies, bytes),
    ("clusters.csv", b"word,sense,cluster\nhoja,1,a\nhoja,2,2.0\n", read_clusters, bytes),
    ("clusters.json", b'[{"wordform":"a","clusters":[["a%1",2],[3]]}]', read_clusters, bytes),
    ("out.chainkit", decompress_sample("hand-out.chainkit"), merge_bundle, gzip.compress),
    ("in.chainkit", decompress_sample("hand-in.chainkit"), merge_bundle, gzip.compress),
    (
        DATABASE_FILE_NAME,
        (LEGACY_PROJECT / "spanish" / DATABASE_FILE_NAME).read_bytes(),
        read_project,
        bytes,
    ),
    ("wordnet.zip", zip_wordnet(make_tiny_wordnet()), read_wordnet_files, bytes),
    (
        "text.jsonl",
        b'{"id":1,"tokens":["A",{"text":"fly","key":"fly%1:05:00::","confidence":0.5}]}\n',
        make_corpus_reader(read_jsonl),
        bytes,
    ),
    (
        "text.xml",
        b'<?xml version="1.0" encoding="UTF-8"?><corpus><sentence id="s"><wf pos="DET">A</wf>'
        b'<instance id="t" lemma="fly">fly</instance></sentence></corpus>',
        make_corpus_reader(read_wsd),
        bytes,
    ),
    ("text.key", b"t0 fly%1:05:00::\nt1 fly%1:05:00:: fly%1:06:00::\n", read_keys, bytes),
    (
        "text.txt",
        "Dr. Ox’s well @-@ known fly.\n\n“Why?” 1.5".encode(),
        make_corpus_reader(read_raw_text),
        bytes,
    ),
]


@pytest.mark.parametrize(
    ("name", "content", "read_file", "encode_content"),
    FUZZ_CASES,
    ids=[row[0] for row in FUZZ_CASES],
)
def test_reader_raises_only_chainkit_error_on_mutated_file(
    spanish_workspace, tmp_path, name, content, read_file, encode_content
):
    for edge_file_name, data in encode_edge_files(WORDS).items():
        (tmp_path / edge_file_name).write_bytes(data)
    path, rng = tmp_path / name, random.Random(name)
    path.write_bytes(encode_content(content))
    read_file(path)
    for _ in range(ITERATION_COUNT):
        path.write_bytes(encode_content(mutate_bytes(content, rng)))
        with suppress(ChainkitError):
            read_file(path)
