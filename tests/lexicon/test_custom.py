import gzip

import pytest

from chainkit.errors import ChainkitError
from chainkit.formats import lmf_lexicon
from chainkit.lexicon.custom import NO_DEFINITION, read_inventory
from chainkit.lexicon.records import SenseEntry
from tests.support import SAMPLES_DIRECTORY

LMF = (SAMPLES_DIRECTORY / "lexicon-es.xml").read_text("utf-8")
SECOND_LEXICON = LMF[LMF.index("<Lexicon ") : LMF.index("</LexicalResource>")].replace(
    "mini", "otro"
)
TWO_LEXICON_LMF = LMF.replace(
    "</LexicalResource>", SECOND_LEXICON.replace('"es"', '"gl"') + "</LexicalResource>"
)


@pytest.fixture
def read_content(tmp_path):
    def write_and_read_inventory(content, **options):
        path = tmp_path / "senses"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_inventory(path, **options)

    return write_and_read_inventory


def test_read_inventory_merges_nonadjacent_rows_and_spelling_variants(read_content):
    rows = "ratón,r1,roedor\nsol,s1,estrella\nRato\u0301n,r2,aparato\nratón,r1,roedor"
    assert read_content(f"Lemma,Sense ID,Gloss\n{rows}").senses == {
        "ratón": [SenseEntry("r1", None, 0, "roedor"), SenseEntry("r2", None, 0, "aparato")],
        "sol": [SenseEntry("s1", None, 0, "estrella")],
    }


def test_read_inventory_prefixes_shared_ids_with_word(read_content):
    senses = read_content("word,id,definition\nsol,a,x\nsol,b,y\nluz,a,z").senses
    assert [sense.key for word in senses.values() for sense in word] == ["sol.a", "sol.b", "luz.a"]


@pytest.mark.parametrize(
    "content",
    [
        LMF,
        gzip.compress(LMF.encode()),
        LMF.replace("UTF-8", "UTF-16").encode("utf-16"),
        LMF.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
    ],
    ids=["plain", "gzip", "utf-16", "latin-1"],
)
def test_read_inventory_parses_lmf_in_any_encoding(read_content, content):
    inventory = read_content(content)
    assert (inventory.name, inventory.language) == ("Léxico mínimo", "es")
    assert (inventory.lmf_id, inventory.lmf_version) == ("mini", "1.0")
    assert inventory.inflections == [("luces", "luz")]
    assert inventory.senses == {
        "ratón": [
            ("mini-ratón-1", "mini-1-n", 7, '[laucha] roedor pequeño, e.g. "el ratón come queso"'),
            ("mini-ratón-2", "mini-2-n", 0, "aparato que mueve el puntero"),
        ],
        "laucha": [("mini-laucha-1", "mini-1-n", 0, "[ratón] roedor pequeño")],
        "luz": [("mini-luz-1", "mini-3-n", 0, NO_DEFINITION)],
    }


def test_read_inventory_selects_pos_and_lexicon(read_content):
    assert list(read_content(LMF, pos="v").senses) == ["roer"]
    assert read_content(TWO_LEXICON_LMF, language="gl").lmf_id == "otro"
    assert read_content(TWO_LEXICON_LMF, language="mini").language == "es"
    with pytest.raises(ChainkitError, match="Available values: n, v"):
        read_content(LMF, pos="r")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("word,id,definition\n", "no senses"),
        ("word,id,definition\nsol,1,x\n,2,y", "Row 3: its “word” is empty"),
        ("word,id,definition\nsol,1,x\nsol,1,y", "Row 3: .* in row 2"),
        ("word,id,definition\n" + "".join(f"sol,{n},x\n" for n in range(201)), "limit is 200"),
        (TWO_LEXICON_LMF, r"mini \(es\), otro \(gl\)"),
        (LMF[:900], "ends unexpectedly"),
        (gzip.compress(LMF.encode())[:200], "compressed data is damaged"),
        ("<?xml version='1.0'?><html/>", "not WN-LMF"),
        (
            LMF.replace(' synset="mini-3-n"', ""),
            "Line 17: <Sense> is missing the attribute 'synset'",
        ),
        (LMF.replace('Synset id="mini-3-n"', 'Synset id="x"'), "synset mini-3-n"),
        (LMF.replace("mini-luz-1", "mini-laucha-1"), "Two senses"),
        (
            LMF.replace('writtenForm="luz"', 'writtenForm="l&uacute;z"'),
            "Line 15: .* undefined entity",
        ),
        (LMF.replace('.dtd">', '.dtd" [<!ENTITY a "aaaa">]>'), "entity “a”"),
        (LMF.replace("<Count>", "<a>" * 99), "nests too deeply"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_read_inventory_reports_invalid_input(read_content, content, cause):
    with pytest.raises(ChainkitError, match=cause):
        read_content(content)


def test_read_inventory_limits_decompressed_size(read_content, monkeypatch):
    monkeypatch.setattr(lmf_lexicon, "MAX_FILE_BYTES", 1 << 20)
    with pytest.raises(ChainkitError, match="limit is 1 MB"):
        read_content(gzip.compress(LMF.encode() + b" " * (2 << 20)))
