"""WN-LMF export, validated against the DTD and by loading it over a base lexicon with `wn`."""

import sqlite3

import pytest
import wn
from lxml import etree
from msgspec.structs import replace
from wn.compat import sensekey

from chainkit.errors import ChainkitError
from chainkit.formats import lmf
from chainkit.formats.release import read_release
from chainkit.lexicon.custom import read_inventory
from chainkit.project.inventory import set_lexicon
from chainkit.workflows.export_rendering import render_export, write_files
from chainkit.workspace import Workspace
from tests.project_factories import make_star_word
from tests.support import SAMPLES_DIRECTORY, SHARED_DIRECTORY, make_word

KEYS = ["neck%1:08:00::", "neck%1:17:00::", "neck%1:13:00::"]
OEWN = ["oewn-neck__1.08.00..", "oewn-neck__1.17.00..", "oewn-neck__1.13.00.."]
OMW = [f"omw-en-neck-0000000{n}-n" for n in (1, 2, 3)]


@pytest.fixture
def load_relations(tmp_path):
    """A function that loads files into an empty `wn` database and returns a word's relations."""
    original_directory = wn.config.data_directory
    wn.config.data_directory = tmp_path / "wn"

    def get_relations(form, *paths):
        for path in paths:
            wn.add(path, progress_handler=None)
        return {
            (sense.id, name, target.id)
            for sense in wn.Wordnet().senses(form)
            for name, targets in sense.relations().items()
            for target in targets
        }

    yield get_relations
    wn.config.data_directory = original_directory


def make_neck_word(keys=KEYS):
    word = make_word("p m1 a1", "neck")
    senses = (replace(sense, key=key) for sense, key in zip(word.senses, keys, strict=True))
    return replace(word, senses=tuple(senses))


def make_expected_relations(source, metaphor, metonym):
    return {
        (source, "has_metaphor", metaphor),
        (metaphor, "metaphor", source),
        (source, "has_metonym", metonym),
        (metonym, "metonym", source),
    }


def write_base_lexicon(path, lexicon, version, ids, identifiers=False):
    senses = "".join(
        f'<Sense id="{sense}" synset="{lexicon}-{n}-n"'
        + (f' dc:identifier="{KEYS[n]}"/>' if identifiers else "/>")
        for n, sense in enumerate(ids)
    )
    synsets = "".join(
        f'<Synset id="{lexicon}-{n}-n" ili="" partOfSpeech="n">'
        f"<Definition>sense {n}</Definition></Synset>"
        for n in range(len(ids))
    )
    path.write_text(
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE LexicalResource SYSTEM '
        '"http://globalwordnet.github.io/schemas/WN-LMF-1.4.dtd">\n'
        '<LexicalResource xmlns:dc="https://globalwordnet.github.io/schemas/dc/">\n'
        f'<Lexicon id="{lexicon}" label="Tiny" language="en" email="e" license="l" '
        f'version="{version}"><LexicalEntry id="{lexicon}-neck-n">'
        f'<Lemma writtenForm="neck" partOfSpeech="n"/>{senses}</LexicalEntry>{synsets}'
        "</Lexicon></LexicalResource>"
    )
    return path


def export_lmf(workspace, path, words, base=None):
    result = render_export(workspace, "lmf", path, words, {"resource": "test"}, base)
    write_files(result.files, path)
    return result


def test_build_extension_loads_over_open_english_wordnet(tmp_path, load_relations):
    base = lmf.create_oewn_base(lambda sense: sense.form)
    (tmp_path / "out.xml").write_bytes(lmf.build_extension([make_neck_word()], {}, base).xml)
    oewn = write_base_lexicon(tmp_path / "base.xml", "oewn", "2024", OEWN)
    assert load_relations("neck", oewn, tmp_path / "out.xml") == make_expected_relations(*OEWN)


@pytest.mark.parametrize(
    ("lexicon", "version", "ids"), [("omw-en", "1.4", OMW), ("oewn", "2025", OEWN)]
)
def test_export_lmf_uses_ids_from_base_file(tmp_path, load_relations, lexicon, version, ids):
    base = write_base_lexicon(tmp_path / "base.xml", lexicon, version, ids, identifiers=ids is OMW)
    export_lmf(Workspace.open(), tmp_path / "out.xml", [make_neck_word()], base)
    assert load_relations("neck", base, tmp_path / "out.xml") == make_expected_relations(*ids)


def test_export_lmf_omits_and_reports_senses_missing_from_base(tmp_path, load_relations):
    base = write_base_lexicon(tmp_path / "base.xml", "oewn", "2024", OEWN[:2])
    result = export_lmf(Workspace.open(), tmp_path / "out.xml", [make_neck_word()], base)
    assert KEYS[2] in result.notes[0]
    assert len(load_relations("neck", base, tmp_path / "out.xml")) == 2
    with pytest.raises(ChainkitError, match="lacks 3 senses"):
        export_lmf(Workspace.open(), tmp_path / "none.xml", [make_word("p m1 a1")], base)


def test_export_lmf_extends_project_lmf_lexicon(tmp_path, load_relations):
    base = write_base_lexicon(tmp_path / "base.xml", "omw-en", "1.4", OMW)
    workspace = Workspace.open()
    set_lexicon(workspace.project, read_inventory(base))
    export_lmf(workspace, tmp_path / "out.xml", [make_neck_word(OMW)])
    assert 'ExternalLexicalEntry id="omw-en-neck-n"' in (tmp_path / "out.xml").read_text()
    assert load_relations("neck", base, tmp_path / "out.xml") == make_expected_relations(*OMW)


def test_export_lmf_writes_base_for_table_lexicon(tmp_path, load_relations, spanish_workspace):
    export_lmf(
        spanish_workspace, tmp_path / "out.xml", [make_star_word(spanish_workspace, "cuello")]
    )
    relations = load_relations("cuello", tmp_path / "out-base.xml", tmp_path / "out.xml")
    assert ("cuello.1", "has_metaphor", "cuello.3") in relations
    assert "botella" in wn.sense("cuello.3").synset().definition()


@pytest.mark.parametrize("lemma", ["bull's-eye", "read/write_head", "a.d.", "hook_shot"])
def test_export_lmf_escapes_ids_for_each_oewn_edition(tmp_path, lemma):
    word = make_neck_word([key.replace("neck", lemma) for key in KEYS])
    old, new = (
        ["oewn-" + sensekey.escape(sense.key, flavor) for sense in word.senses]
        for flavor in ("oewn", "oewn-v2")
    )
    default = lmf.create_oewn_base(lambda sense: lemma)
    assert [default.find_address(sense).sense for sense in word.senses] == old
    base = write_base_lexicon(tmp_path / "base.xml", "oewn", "2025", new)
    assert "with 2 edges" in export_lmf(Workspace.open(), tmp_path / "o.xml", [word], base).notes[0]


def test_export_lmf_validates_against_dtd(tmp_path, real_workspace, chainnet_release):
    dtd = etree.DTD(SHARED_DIRECTORY / "schemas" / "WN-LMF-1.4.dtd")
    table = tmp_path / "senses.csv"
    table.write_text('word,sense id,definition\n1 a&b,x y,"<b>\x07"\n1 a&b,2%,]]>\n')
    custom_workspace = Workspace.open(tmp_path / "own")
    set_lexicon(custom_workspace.project, read_inventory(table))
    edge_case_words = read_release(SAMPLES_DIRECTORY / "awkward-text.json").words
    files = {
        **export_lmf(real_workspace, tmp_path / "release.xml", chainnet_release.words).files,
        **export_lmf(real_workspace, tmp_path / "awkward.xml", edge_case_words).files,
        **export_lmf(
            custom_workspace, tmp_path / "own.xml", [make_star_word(custom_workspace, "1 a&b")]
        ).files,
    }
    assert len(files) == 4
    for data in files.values():
        assert dtd.validate(etree.fromstring(data)), dtd.error_log
    release_xml = files[tmp_path / "release.xml"]
    assert (release_xml.count(b'"has_metaphor"'), release_xml.count(b'"metonym"')) == (7500, 6116)
    assert b'<ExternalLexicalEntry id="oewn-Gemini-n">' not in release_xml
    assert b'<ExternalLexicalEntry id="oewn-Twin-n">' in release_xml


def test_wn_rejects_extension_with_missing_base_sense(tmp_path, load_relations):
    base = lmf.create_oewn_base(lambda sense: sense.form)
    (tmp_path / "out.xml").write_bytes(lmf.build_extension([make_neck_word()], {}, base).xml)
    oewn = write_base_lexicon(tmp_path / "base.xml", "oewn", "2024", OEWN[:2])
    with pytest.raises(sqlite3.IntegrityError, match="NOT NULL"):
        load_relations("neck", oewn, tmp_path / "out.xml")
    assert load_relations("neck") == set()
