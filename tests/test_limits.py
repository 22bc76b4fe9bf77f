"""Oversized input is rejected in bounded memory and time, and no input file can execute code."""

import ast
import gzip
import io
import os
import pickle
import re
import zipfile
from functools import cache
from pathlib import Path

import openpyxl
import pytest

from chainkit.chains.model import MAX_SENSES
from chainkit.corpus.readers.lines import MAX_LINE_CHARACTERS
from chainkit.corpus.sentences import MAX_SENTENCE_TOKENS
from chainkit.formats import release, table_loader, xml_stream
from chainkit.formats.release import dump_json
from chainkit.lexicon.custom import MAX_WORD_LENGTH
from chainkit.storage.files import MAX_FILE_BYTES
from tests.fault_injection import limit_resources, needs_linux, run_forked_command
from tests.support import REPOSITORY_ROOT, make_word

MB = 1 << 20
LMF_HEADER = b'<LexicalResource><Lexicon id="a" version="1">'
BILLION_LAUGHS_DTD = b'<?xml version="1.0"?><!DOCTYPE a [<!ENTITY e0 "ha">%s]>' % b"".join(
    b'<!ENTITY e%d "%s">' % (level + 1, b"&e%d;" % level * 10) for level in range(10)
)
EXTERNAL_ENTITY_DTD = b'<?xml version="1.0"?><!DOCTYPE a [<!ENTITY e10 SYSTEM "secret.txt">]>'
SHEET_TEMPLATE = (
    b'<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">%s</worksheet>'
)
SHEET_TEMPLATE %= b"<sheetData>%s</sheetData>"

VALIDATE = "validate {}"
INIT = "init new --lexicon {}"
BUILD = "sworme build --pos n --corpus {}"


def make_sparse_writer(size):
    def write_sparse_file(path):
        path.touch()
        os.truncate(path, size)

    return write_sparse_file


def make_gzip_bomb(prefix, filler, megabytes):
    return gzip.compress(prefix) + gzip.compress(filler * MB) * megabytes


@cache
def create_empty_workbook():
    openpyxl.Workbook().save(buffer := io.BytesIO())
    return zipfile.ZipFile(buffer)


def make_workbook(part, content, declared_size=None, shared_strings=None):
    """Return an XLSX file in which the archive member matching `part` contains `content`."""
    parts = {
        name: create_empty_workbook().read(name) for name in create_empty_workbook().namelist()
    }
    [name] = (name for name in parts if part in name)
    parts[name] = content
    if shared_strings:
        content_type = (
            b"application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
        )
        entry = b'<Override PartName="/strings.xml" ContentType="%s"/>' % content_type
        types = parts["[Content_Types].xml"].replace(b"<Override", entry + b"<Override", 1)
        table = (
            SHEET_TEMPLATE.replace(b"worksheet", b"sst").replace(b"sheetData", b"si")
            % shared_strings
        )
        parts |= {"[Content_Types].xml": types, "strings.xml": table}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, True, 1) as archive:
        for member, data in parts.items():
            archive.writestr(member, data)
        if declared_size:
            archive.getinfo(name).file_size = declared_size
    return buffer.getvalue()


def make_oversized_word():
    return dump_json(make_word("p " * (MAX_SENSES + 1)))


def write_excess_virtual_senses(path):
    rows = range(20_000)
    added = "".join(f"w%V{n}\tw\tx\t\n" for n in rows)
    header = "sense_id\twordform\tdefinition\torigin_sense_id\n"
    path.with_name("a_virtuals.tsv").write_text(header + added)
    path.write_text("word\tfrom\tto\tlabel\n" + "".join(f"w\ta\tw%V{n}\tmetaphor\n" for n in rows))


CASES = {
    "large.json": (VALIDATE, make_sparse_writer(MAX_FILE_BYTES + 1), "limit is 1,024 MB"),
    "large.csv": (INIT, make_sparse_writer(table_loader.MAX_TABLE_BYTES + 1), "limit is 256 MB"),
    "deep.json": (VALIDATE, lambda _: b"[" * MB, "nests too deeply"),
    "credit.json": (
        VALIDATE,
        lambda _: b'{"content": [], "metadata": {"a": %s}}' % (b"[" * 32 + b"]" * 32),
        "limit is 32 levels",
    ),
    "senses.json": (VALIDATE, lambda _: make_oversized_word(), "limit is 200"),
    "a_edges.tsv": (VALIDATE, write_excess_virtual_senses, "limit of 200 senses"),
    "number.json": (
        "import {}",
        lambda _: dump_json(make_word("p", seconds=10**400)),
        "too large",
    ),
    "rows.csv": (INIT, lambda _: b"a\r" * (table_loader.MAX_ROWS + 1), "2,000,000 rows"),
    "cells.csv": (INIT, lambda _: b"," * (table_loader.MAX_CELLS + 1), "40,000,000 cells"),
    "bomb.chainkit": ("import {}", lambda _: make_gzip_bomb(b"", b" ", 4096), "limit is 1,024 MB"),
    "text.xml.gz": (
        INIT,
        lambda _: make_gzip_bomb(LMF_HEADER + b'<Synset id="s"><Definition>', b"a", 150),
        "limit of 10 MB",
    ),
    "tag.xml.gz": (
        INIT,
        lambda _: make_gzip_bomb(LMF_HEADER + b'<Synset id="', b"a", 150),
        "limit of 10 MB",
    ),
    "deep.xml": (INIT, lambda _: LMF_HEADER + b"<a>" * MB, "limit is 32 levels"),
    "laughs.xml": (INIT, lambda _: BILLION_LAUGHS_DTD + LMF_HEADER + b"&e10;", "not expanded"),
    "outside.xml": (INIT, lambda _: EXTERNAL_ENTITY_DTD + LMF_HEADER + b"&e10;", "not expanded"),
    "bomb.xlsx": (INIT, lambda _: make_workbook("sheet1", b"", 2000 * MB), "limit is 256 MB"),
    "lying.xlsx": (INIT, lambda _: make_workbook("styles", bytes(130 * MB), 100), "damaged"),
    "repeats.xlsx": (
        INIT,
        lambda _: make_workbook(
            "sheet1",
            SHEET_TEMPLATE % (b"<row>%s</row>" % (b'<c t="s"><v>0</v></c>' * 300)),
            shared_strings=b"<t>%s</t>" % (b"a" * MB),
        ),
        "limit is 256 MB",
    ),
    "far.xlsx": (
        INIT,
        lambda _: make_workbook("sheet1", SHEET_TEMPLATE % b'<row r="2000000000"/>'),
        "rows",
    ),
    "wide.xlsx": (
        INIT,
        lambda _: make_workbook(
            "sheet1", SHEET_TEMPLATE % (b'<row><c r="XFD1"><v>1</v></c></row>' * 3000)
        ),
        "10,000,000 cells",
    ),
    "laughs.xlsx": (
        INIT,
        lambda _: make_workbook("sheet1", BILLION_LAUGHS_DTD + SHEET_TEMPLATE % b"&e10;"),
        "damaged",
    ),
    "line.jsonl": (BUILD, lambda _: b"a" * (MAX_LINE_CHARACTERS + 1), "10,000,000 characters"),
    "deep.jsonl": (BUILD, lambda _: b'{"other": ' + b"[" * MB, "Line 1"),
    "deep.data.xml": (BUILD, lambda _: b"<a>" * MB, "limit is 32 levels"),
    "tokens.data.xml": (BUILD, lambda _: b"<sentence>" + b"<wf/>" * MB, "10,000 tokens"),
    "laughs.data.xml": (
        BUILD,
        lambda _: BILLION_LAUGHS_DTD + b"<sentence><wf>&e10;",
        "not expanded",
    ),
}


@needs_linux
@pytest.mark.parametrize("name", CASES)
def test_oversized_input_is_rejected_within_resource_limits(
    synthetic_workspace, tmp_path, monkeypatch, name
):
    command, make_content, cause = CASES[name]
    monkeypatch.chdir(tmp_path)
    Path("secret.txt").write_text("not to be read")
    Path(name.partition(".")[0] + ".key").touch()
    if content := make_content(Path(name)):
        Path(name).write_bytes(content)
    status, output = run_forked_command(
        *command.format(name).split(), fault=limit_resources(120, seconds=20)
    )
    Path(name).unlink()
    assert (status, name in output, cause in output) == (1, True, True), output


@needs_linux
def test_validate_reports_out_of_memory(tmp_path):
    make_sparse_writer(500 * MB)(tmp_path / "words.json")
    status, output = run_forked_command(
        "validate", tmp_path / "words.json", fault=limit_resources(120, seconds=20)
    )
    assert (status, "Out of memory" in output) == (1, True)


class PicklePayload:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@needs_linux
@pytest.mark.parametrize("command", [VALIDATE, INIT, "import {}", "agree {} sample", "homonymy {}"])
def test_command_rejects_pickle_without_executing_it(
    synthetic_workspace, tmp_path, monkeypatch, command
):
    monkeypatch.chdir(tmp_path)
    Path("author.pkl").write_bytes(pickle.dumps(PicklePayload()))
    assert run_forked_command(*command.format("author.pkl").split()).status
    assert not Path("unpickled").exists()


def test_only_study_module_uses_pickle():
    """transformers falls back to pickled weights unless `use_safetensors` is passed."""
    unsafe = set()
    for path in (REPOSITORY_ROOT / "src").rglob("*.py"):
        text = path.read_text("utf-8")
        if "import pickle" in text or "torch.load(" in text or "allow_pickle=True" in text:
            unsafe.add(path.name)
        for node in ast.walk(ast.parse(text)) if "from_pretrained" in text else ():
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "from_pretrained":
                safe_pattern = r"Auto(Config|Tokenizer)\.|use_safetensors="
                unsafe |= set() if re.search(safe_pattern, ast.unparse(node)) else {path.name}
    assert unsafe == {"study.py"}


def test_settings_page_documents_limits():
    page = (REPOSITORY_ROOT / "docs" / "settings.md").read_text("utf-8")
    for limit in (
        f"{MAX_FILE_BYTES >> 30} GB",
        f"{table_loader.MAX_TABLE_BYTES >> 20} MB",
        f"{table_loader.MAX_ROWS:,} rows",
        f"{table_loader.MAX_CELLS:,} cells",
        f"{table_loader.MAX_WORKBOOK_CELLS:,} cells",
        f"{MAX_SENSES} senses",
        f"{MAX_WORD_LENGTH} characters",
        f"{release.MAX_DEPTH} levels",
        f"{xml_stream.MAX_DEPTH} levels",
        f"{xml_stream.MAX_NODE_BYTES >> 20} MB",
        f"{MAX_LINE_CHARACTERS:,} characters",
        f"{MAX_SENTENCE_TOKENS:,} tokens",
    ):
        assert f" {limit}" in page
