import csv
import datetime
import io
import zipfile

import openpyxl
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from chainkit.errors import ChainkitError
from chainkit.formats import table_loader
from chainkit.formats.frequencies import read_frequencies
from chainkit.formats.sense_table import read_sense_table
from chainkit.formats.tables import WORD_COLUMN, Table, TableColumn, read_table
from chainkit.formats.word_lists import read_word_list

COLUMNS = [WORD_COLUMN, TableColumn("count", ("frequency",)), TableColumn("note", required=False)]
CLEAN_CSV = "word,count\ncafé,12\nice cream,3\n"
ROWS = [("café", "12"), ("ice cream", "3")]


@pytest.fixture
def save_table(tmp_path):
    def save_content(content, name="table.csv"):
        path = tmp_path / name
        if isinstance(content, dict):
            workbook = openpyxl.Workbook(write_only=True)
            for title, rows in content.items():
                sheet = workbook.create_sheet(title)
                for row in rows:
                    sheet.append(row)
            workbook.save(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save_content


def read_pairs(path, **options):
    return [(row["word"], row["count"]) for row in read_table(path, COLUMNS, **options)]


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN_CSV.replace(",", separator) for separator in (",", ";", "\t", "|", " , ")),
        *(CLEAN_CSV.encode(codec) for codec in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32")),
        *(CLEAN_CSV.replace("\n", end) for end in ("\r\n", "\r", "\n\n,\n", ",,\n")),
        'My "list, of words\n\n' + CLEAN_CSV,
        "sep=;\n" + CLEAN_CSV.replace(",", ";"),
        "```csv\n" + CLEAN_CSV + "# the end\n```\n",
        CLEAN_CSV + "Total,15\n",
        "word,count\ncafé,12\n\ufeffword,count\nice cream,3",
        ',FREQUENCY ,Other,Word form\n0,12,x,café\n1,3,"y\nz",ice cream',
        'word, count\n"café", "12"\n"ice cream", "3"',
        'word\tcount\tnote\ncafé\t12\t"so" called\nice cream\t3\t5" wide',
        {
            "Notes": [["Read me"]],
            "Data": [["Title"], [], ["Word", "Count"], ["café", 12.0], ["ice cream", 3]],
        },
    ],
)
def test_read_table_accepts_separator_encoding_and_layout_variants(save_table, content):
    assert read_pairs(save_table(content)) == ROWS


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_read_table_accepts_headerless_table(save_table, separator):
    path = save_table(CLEAN_CSV.partition("\n")[2].replace(",", separator))
    assert read_pairs(path, headerless=True) == ROWS
    assert not Table(path).has_columns(COLUMNS)


def test_read_table_keeps_total_row_that_is_not_a_sum(save_table):
    assert read_pairs(save_table(CLEAN_CSV + "total,2\n")) == [*ROWS, ("total", "2")]
    assert len(read_pairs(save_table("word,count\ntotal,1\ntotal,2\ntotal,3"))) == 3


def test_read_table_requires_explicit_legacy_encoding(save_table):
    path = save_table(CLEAN_CSV.encode("cp1252"))
    with pytest.raises(ChainkitError, match=r"Line 2 .*--encoding"):
        read_pairs(path)
    assert read_pairs(path, encoding="cp1252") == ROWS
    with pytest.raises(ChainkitError, match="Unknown encoding"):
        read_pairs(path, encoding="klingon")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n", "is empty"),
        ("Title\nword,size\na,1", "Row 2 has word, size, and lacks: count"),
        ("word,count,Count\na,1,2", "two columns named"),
        ("Title\n\nword,count\na,1\nb,1,200", "Row 5: it has 3 cells"),
        ('word,count\na,1\n"b,2\nc,3', "Line 3 has a quotation mark"),
        (b"\xd0\xcf\x11\xe0", "old Office file"),
        (b"PK\x03\x04 and no more", "not an xlsx workbook"),
        ({"A": [["word", "count"]], "B": [["word", "count"]]}, "Several sheets .*A, B"),
        ({"A": [["word", "count"], ["a", datetime.date(2020, 3, 1)]]}, "Row 2: .*into a date"),
        ({"A": [["word", "count"], ["#NAME?", 1]]}, "Row 2: .*an error"),
    ],
)
def test_read_table_reports_error_location_and_cause(save_table, content, cause):
    with pytest.raises(ChainkitError, match=f"table.csv: .*{cause}"):
        read_pairs(save_table(content))


@pytest.mark.parametrize("encoding", ["cp1252", "ISO-8859-1", "macroman", "cp1251", "gbk", "sjis"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_read_table_ignores_encoding_for_unicode_file(save_table, encoding, codec):
    path = save_table("word,count\nшея,1\nórgano,2\n€ ½,3\n".encode(codec))
    assert read_pairs(path, encoding=encoding) == [("шея", "1"), ("órgano", "2"), ("€ ½", "3")]


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("ISO-8859-1", "niño"), ("windows-1250", "dłoń"), ("macroman", "café"), ("sjis", "首")],
)
def test_read_table_decodes_legacy_encoding(save_table, encoding, word):
    path = save_table(f"word,count\n{word},1\n".encode(encoding))
    assert read_pairs(path, encoding=encoding) == [(word, "1")]


@pytest.mark.parametrize(
    "rows",
    [
        [["foot", "1", '"a leg'], ["foot", "2", "a base"], ["foot", "3", 'just 12"']],
        [["foot", "1", '"a leg'], ["inch", "2"], ['12"', "3", "x"]],
        [["foot", '"1', 'just 12"']],
    ],
)
def test_read_table_keeps_unbalanced_tsv_quotes_literal(save_table, rows):
    path = save_table("".join("\t".join(row) + "\n" for row in [["word", "count", "note"], *rows]))
    actual = [[cell for cell in row.cells.values() if cell] for row in read_table(path, COLUMNS)]
    assert actual == rows


def test_read_table_accepts_multiline_quoted_tsv_cell(save_table):
    [row] = read_table(save_table('word\tcount\tnote\nfoot\t1\t"a leg\nor ""base"""\n'), COLUMNS)
    assert row["note"] == 'a leg\nor "base"'


def test_read_table_rejects_quotes_that_merge_csv_rows(save_table):
    path = save_table('word,count,note\nfoot,1,"a leg\nfoot,2,a base\nfoot,3,just 12"\n')
    with pytest.raises(ChainkitError, match="Line 2 opens a quotation mark that line 4 closes"):
        read_pairs(path)


@pytest.mark.parametrize(
    ("cells", "expected"), [("1.0 2.00 3A", "1 2 3A"), ("1.0 1.1 2.0", "1.0 1.1 2.0")]
)
def test_read_table_restores_integer_ids_from_floats(save_table, cells, expected):
    rows = read_table(
        save_table("\n".join(["id", *cells.split()])), [TableColumn("id", identifier=True)]
    )
    assert [row["id"] for row in rows] == expected.split()


@pytest.mark.parametrize("missing", ["", "NA", "nan"])
def test_read_sense_table_accepts_data_frame_output(save_table, missing):
    content = (
        "wordform,sense_id,label,child_of,definition,is_known,feature_id,feature_label,"
        "feature_string\nnan,1,prototype,?,a grandmother,1.0,?,?,?\nnan,1,?,?,?,?,1.0,new,is old\n"
        "nan,2,metonymy,1.0,a bread,0.0,?,?,?\n"
    )
    [word] = read_sense_table(Table(save_table(content.replace("?", missing))))
    assert word.form == "nan"
    assert [(s.id, s.parent, s.known) for s in word.senses] == [
        ("1", None, True),
        ("2", "1", False),
    ]
    assert [(feature.id, feature.text) for feature in word.senses[0].features] == [("1", "is old")]


def test_read_table_enforces_size_and_row_limits(save_table, monkeypatch):
    monkeypatch.setattr(table_loader, "MAX_TABLE_BYTES", 1 << 20)
    monkeypatch.setattr(table_loader, "MAX_ROWS", 10)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(3 << 20))
    with pytest.raises(ChainkitError, match="limit is 1 MB"):
        read_pairs(save_table(buffer.getvalue()))
    for content in (CLEAN_CSV * 5, {"A": [["word", "count"]] * 11}):
        with pytest.raises(ChainkitError, match="limit is 10 rows"):
            read_pairs(save_table(content))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.text('aé ,;|\t"\n\r#=', max_size=6), min_size=2, max_size=2), max_size=4),
    st.sampled_from(table_loader.SEPARATORS),
)
def test_read_table_round_trips_csv_writer_output(save_table, rows, separator):
    rows = [[f"w{number}", *cells] for number, cells in enumerate(rows)]
    # In TSV, a record with both tabs and line breaks is also valid as several unquoted rows.
    characters = [set("".join(row)) for row in rows]
    assume(separator != "\t" or not any("\t" in c and c & set("\r\n") for c in characters))
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["a", "b", "c"], *rows])
    actual_rows = read_table(
        save_table(text.getvalue()), [TableColumn(name, verbatim=True) for name in "abc"]
    )
    assert [list(row.cells.values()) for row in actual_rows] == rows


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "# my words\n neck \n\nword\r\nice  cream\nneck"),
        ("a.txt", "neck, word, ice cream"),
        ("a.txt", "Words:\nneck\nword\nice cream"),
        ("a.txt", "1\tneck\t20\n2\tword\t10\n3\tice cream\t4"),
        ("a.csv", "To be done\n\nWord\nneck\nword\nice cream"),
        ("a.csv", "neck,\nword,\nice cream,"),
        ("a.csv", "note;lemma\nx;neck\ny;word\nz;ice cream"),
        ("a.xlsx", {"A": [["word"], ["neck"], ["word"], ["ice cream"]]}),
    ],
)
def test_read_word_list_accepts_layout_variants(save_table, name, content):
    assert read_word_list(save_table(content, name)) == ["neck", "word", "ice cream"]


@pytest.mark.parametrize(
    "content",
    [
        "ice cream\tnoun\nterm\tnoun\nneck\tnoun\n",
        "ice cream,n\nterm,n\nneck,n\n",
        "sep=,\nice cream,1.5E+03\nterm,NA\nneck,2%\n",
        "ice cream,NN,30\nterm,NN,20\nneck,NN,10\n",
        "ice cream\nterm\nneck\n",
        "ice cream, term, neck\n",
        "Term\nice cream\nterm\nneck\n",
        "term,pos\nice cream,n\nterm,n\nneck,n\n",
        "ice cream 1,500\nterm 30\nneck\n",
        "word count\nice cream 1500\nterm 30\nneck 2\n",
        "   1500 ice cream\n     30 term\n      2 neck\n",
        "1. ice cream (1500)\n2. term (30)\n3. neck (2)\n",
        "1 ice cream 1500 0.5\n2 term 30 0.1\n3 neck 2 0.0\n",
        "- ice cream\n- term\n- neck\n",
    ],
)
@pytest.mark.parametrize("name", ["a.csv", "b.tsv"])
def test_read_word_list_keeps_words_that_resemble_headers_or_have_counts(save_table, name, content):
    assert read_word_list(save_table(content, name)) == ["ice cream", "term", "neck"]


@pytest.mark.parametrize("content", ["form\nneck", "ice cream\nword\nneck", '"foot\nneck\n12"'])
def test_read_word_list_keeps_every_line_without_header(save_table, content):
    assert read_word_list(save_table(content)) == content.split("\n")


def test_read_word_list_keeps_number_in_lemma(save_table):
    resolve = {"carbon 14": "carbon 14", "carbon": "carbon"}.get
    assert read_word_list(save_table("carbon 14 30\nneck 9"), resolve_form=resolve) == [
        "carbon 14",
        "neck",
    ]
    assert read_word_list(save_table("catch 22\nneck\nleaf")) == ["catch 22", "neck", "leaf"]


@pytest.mark.parametrize(
    "content", ["  30 ice cream\n   2 neck", "30,ice cream\n2,neck", "word n\nice cream 30\nneck 2"]
)
def test_read_frequencies_accepts_layout_variants(save_table, content):
    assert read_frequencies(save_table(content)) == {"ice cream": 30, "neck": 2}


def test_read_word_list_keeps_first_line_word_in_text_file(save_table):
    assert read_word_list(save_table("word\nterm\n78\n#tag", "a.txt")) == [
        "word",
        "term",
        "78",
        "#tag",
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("neck,cuello\nleaf,hoja", "Row 1: it has several"),
        ("form,forma\nleaf,hoja", "Row 1: it has several"),
        ("word,n", "no words"),
    ],
)
def test_read_word_list_rejects_ambiguous_or_empty_list(save_table, content, cause):
    with pytest.raises(ChainkitError, match=cause):
        read_word_list(save_table(content))


@pytest.mark.parametrize(
    ("content", "extra_words"),
    [
        ("Words for week two\nneck\nleaf", []),
        ("Batch 3\n\nneck 30\nleaf 2", []),
        ("Animals\n\nneck\nleaf", []),
        ("to do:\nneck\nleaf", []),
        ("Paris\n=====\nneck\nleaf", []),
        ("Paris\n- neck\n- leaf", []),
        ("Week two,\nneck,30\nleaf,2", []),
        ("Paris\n\nneck\nleaf", ["Paris"]),
        ("New York\nneck\nleaf", ["New York"]),
        ("Animals\nneck\nleaf", ["Animals"]),
        ("Nekc\nneck\nleaf", ["Nekc"]),
    ],
)
def test_read_word_list_removes_only_unambiguous_title(save_table, content, extra_words):
    resolve = {"Animals": "animal", "Paris": "paris", "New York": "New York"}.get
    assert read_word_list(save_table(content), resolve_form=resolve) == [
        *extra_words,
        "neck",
        "leaf",
    ]


@pytest.mark.parametrize(
    "content",
    [
        "neck (noun)\nvitamin a (n.)",
        "neck n\nvitamin a n",
        "neck_NOUN 3\nvitamin a_NOUN 2",
        "neck\nvitamin a",
        ",0\n0,neck\n1,vitamin a",
        '"","x"\n"1","neck"\n"2","vitamin a"',
        "| word | n |\n|---|---|\n| neck | 3 |\n| vitamin a | 2 |",
        "Necks\nneck\tnoun\nvitamin a\tnoun",
    ],
)
def test_read_word_list_strips_pos_tags_and_table_markup(save_table, content):
    resolve = {"Necks": "neck", **{word: word for word in ("neck", "vitamin", "vitamin a")}}.get
    assert read_word_list(save_table(content), resolve_form=resolve) == ["neck", "vitamin a"]
