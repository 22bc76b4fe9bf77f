"""Export followed by import preserves every field that the format supports."""

import csv
import io
import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from chainkit.chains.model import Label
from chainkit.errors import ChainkitError
from chainkit.formats.cells import escape_cell, unescape_cell
from chainkit.formats.edges import EDGES_FILE, VIRTUALS_FILE, encode_edge_files, read_edges
from chainkit.formats.release import read_release, write_release
from chainkit.formats.sense_table import encode_sense_table, read_sense_table
from chainkit.formats.simple import encode_simple_files
from chainkit.formats.tables import Table
from tests.project_factories import generate_annotated_words, texts
from tests.support import SAMPLES_DIRECTORY, make_word

file_settings = settings(
    max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
EDGE_CASE_WORDS = read_release(SAMPLES_DIRECTORY / "awkward-text.json").words


def write_edges(directory, words):
    for name, data in encode_edge_files(words).items():
        (directory / name).write_bytes(data)
    return directory / EDGES_FILE


def make_unannotated_word(word):
    senses = {s.unsplit_id: "-" for s in word.senses if not s.virtual}
    return make_word(" ".join(senses.values()), word.form)


def is_formula(cell):
    return cell.lstrip().startswith(tuple("=+-@")) or cell.startswith(("\t", "\r"))


@given(texts)
def test_escape_cell_prevents_formula_and_round_trips(text):
    assert not is_formula(escape_cell(text))
    assert unescape_cell(escape_cell(text)) == text


@given(st.text(";,\t\r\n '\"=+-@a", max_size=12))
def test_escape_cell_prevents_formula_after_inner_delimiter(text):
    parts = re.split("[;,\t\r\n]", escape_cell(text))
    assert not any(is_formula(part.lstrip('"')) for part in parts[1:])
    assert unescape_cell(escape_cell(text)) == text


def test_escape_cell_preserves_literal_apostrophe():
    assert escape_cell("'s Gravenhage") == unescape_cell("'s Gravenhage") == "'s Gravenhage"


@file_settings
@given(
    words=st.lists(
        st.sampled_from(["neck", "=año", "# x"]).flatmap(generate_annotated_words), min_size=1
    ),
    annotator=st.sampled_from([None, "ana", "-model"]),
    seconds=st.sampled_from([None, 1.125]) | st.integers(0, 10**5) | st.floats(0, 1e5),
    definition=texts,
    known=st.booleans(),
)
def test_json_and_csv_round_trip_all_fields(tmp_path, words, annotator, seconds, definition, known):
    first, *rest = words[0].senses
    first = replace(first, definition=definition, known=known, edge_probability=0.125)
    words[0] = replace(
        words[0], senses=(first, *rest), annotator=annotator, seconds=seconds, known=not known
    )
    write_release(tmp_path / "out.json", words, {})
    assert read_release(tmp_path / "out.json").words == words
    (tmp_path / "out.csv").write_bytes(encode_sense_table(words))
    assert read_sense_table(Table(tmp_path / "out.csv")).words == words


@file_settings
@given(word=generate_annotated_words("a b"), annotator=st.sampled_from([None, "model-labelled 2"]))
def test_edge_files_round_trip_virtual_and_split_senses(tmp_path, word, annotator):
    path = write_edges(tmp_path, [replace(word, annotator=annotator)])
    featureless_senses = tuple(replace(sense, features=()) for sense in word.senses)
    expected = [replace(word, senses=featureless_senses, annotator=annotator)]
    actual = read_edges(Table(path), lambda form: make_unannotated_word(word)).words
    assert actual == (expected if any(sense.parent for sense in featureless_senses) else [])


def test_encode_sense_table_escapes_all_formulas(tmp_path):
    (tmp_path / "out.csv").write_bytes(table := encode_sense_table(EDGE_CASE_WORDS))
    cells = [cell for row in csv.reader(io.StringIO(table.decode("utf-8-sig"))) for cell in row]
    assert "'=1+2" in cells
    assert not any(map(is_formula, cells))
    assert read_sense_table(Table(tmp_path / "out.csv")).words == EDGE_CASE_WORDS


def test_sense_table_round_trips_release(tmp_path, chainnet_release):
    (tmp_path / "out.csv").write_bytes(encode_sense_table(chainnet_release))
    assert read_sense_table(Table(tmp_path / "out.csv")).words == chainnet_release.words


def test_encode_simple_files_matches_published_files(chainnet_release, mirror_directory):
    for name, data in encode_simple_files(chainnet_release, chainnet_release.metadata).items():
        expected = (mirror_directory / "chainnet/data/chainnet_simple" / name).read_bytes()
        assert json.loads(data) == json.loads(expected)


def test_encode_edge_files_matches_published_files_except_louse(chainnet_release, mirror_directory):
    differing = set()
    for name, data in encode_edge_files(chainnet_release).items():
        expected = (
            (mirror_directory / "chainnet/data/working_files" / name).read_text().splitlines()
        )
        assert len(expected) == len(data.splitlines())
        differing |= set(expected) ^ set(data.decode().splitlines())
    assert len(differing) == 6
    assert {line.split("\t")[0] for line in differing} == {"louse"}


def test_read_edges_reconstructs_release_from_published_files(
    real_workspace, chainnet_release, mirror_directory
):
    def get_forest(word):
        return {(s.id, s.key, s.label, s.parent, s.split and s.definition) for s in word.senses}

    words = real_workspace.read_file(mirror_directory / "chainnet/data/working_files").words
    assert len(words) == sum(any(s.parent for s in word.senses) for word in chainnet_release)
    assert [
        word.form for word in words if get_forest(word) != get_forest(chainnet_release[word.form])
    ] == ["louse"]


def test_read_edges_accepts_title_heading_synonyms_and_mixed_case(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("My edges\n\nWord;From;To;Label\nNECK; neck%1 ;Neck%3;Metonym\n")
    [word] = read_edges(Table(path), lambda form: make_word("- - -", "neck")).words
    assert word == make_word("p p a1", "neck")


def test_read_edges_preserves_keys_of_unknown_word(tmp_path):
    [word] = read_edges(Table(write_edges(tmp_path, EDGE_CASE_WORDS)), lambda form: None).words
    assert [(s.key, s.label, s.parent) for s in word.senses] == [
        (s.key, s.label, s.parent) for s in EDGE_CASE_WORDS[0].senses
    ]
    assert word.model_labelled


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("w\tw%1\tw%9\tmetaphor", "Row 2: “w” has no sense w%9"),
        ("w\tw%1\tw%V1\tmetaphor", VIRTUALS_FILE),
        ("w\tw%1\tw%2\tsimile", "Row 2: its label is “simile”"),
        ("w\tw%1\tw%2\t", "Row 2: its “label” is empty"),
        ("w\tw%1\tw%2\tmetaphor\nw\tw%3\tw%2\tmetaphor", "Row 3: an earlier edge leads to w%2"),
    ],
)
def test_read_edges_reports_invalid_row(tmp_path, rows, cause):
    path = tmp_path / "edges.tsv"
    path.write_text(f"wordform\tfrom_sense_id\tto_sense_id\tlabel\n{rows}\n")
    with pytest.raises(ChainkitError, match=cause):
        read_edges(Table(path), lambda form: make_word("- - -", "w"))


HEADER = "word;sense;label;parent;definition;is_known;annotation_seconds;feature_label\n"


def test_read_sense_table_accepts_spreadsheet_output(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text(f"{HEADER}w;1;Core;;one;TRUE;12,5\nv;1;core;;x\nW;2;Association;1; two;FALSE\n")
    word = read_sense_table(Table(path))["w"]
    assert [(s.label, s.known) for s in word.senses] == [
        (Label.PROTOTYPE, True),
        (Label.METONYMY, False),
    ]
    assert (word.seconds, word.senses[1].definition) == (12.5, "two")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("w;1;core;;one;maybe", "Row 2: its is_known is “maybe”"),
        ("w;1;core;;one;;1,234", "is ambiguous"),
        ("w;1;core;;one;;1.500", "is ambiguous"),
        ("w;1;core;;one;;inf", "not a number"),
        (
            "w;1;core;;one;;1\nw;2;core;;two;;2",
            "Row 3: its annotation_seconds differs from row 2",
        ),
        ("w;1;core;;one;;;new", "both a sense and a feature"),
        ("w;1;core;;one\nw;2;;;;;;new", "Row 3: it is a feature of sense 2"),
    ],
)
def test_read_sense_table_reports_invalid_row(tmp_path, rows, cause):
    (tmp_path / "mine.csv").write_text(f"{HEADER}{rows}\n")
    with pytest.raises(ChainkitError, match=cause):
        read_sense_table(Table(tmp_path / "mine.csv"))
