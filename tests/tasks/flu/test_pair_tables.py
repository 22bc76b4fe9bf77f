import csv
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from chainkit.errors import ChainkitError, UsageError
from chainkit.tasks.flu import pair_tables as tables
from chainkit.tasks.flu.examples import SentencePair


@pytest.fixture
def write_table(tmp_path):
    def write_csv(text):
        (tmp_path / "pairs.csv").write_text(text, "utf-8")
        return tmp_path / "pairs.csv"

    return write_csv


def test_read_labeled_pairs_accepts_label_variants(write_table):
    yes = ["Entailment", "YES", "1", "1.0", "true"]
    no = ["non-entailment", "not_entailment", "Not entailed", "neutral", "contradiction", "0"]
    rows = "".join(f"a;b;{label};Idiom\n" for label in yes + no)
    _, examples = tables.read_labeled_pairs(
        write_table(f"Title\n\nSentence1;Sentence2;Gold label;Category\n{rows}")
    )
    assert [e.entailed for e in examples] == [True] * len(yes) + [False] * len(no)
    assert {e.categories for e in examples} == {("idiom",)}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,b,1\na,c,2\n", "Row 3: its label is “2”"),
        ("a,b,-1\n", "its label is “-1”"),
        ("a,b,yes?\n", r"its label is “yes\?”"),
        ("a,,1\n", "“hypothesis” is empty"),
        ("", "no pairs"),
    ],
)
def test_read_labeled_pairs_reports_invalid_row(write_table, rows, cause):
    with pytest.raises(ChainkitError, match=cause):
        tables.read_labeled_pairs(write_table(f"premise,hypothesis,label\n{rows}"))


TEXT = st.text("=+@'\",;\t\n é[/]a", min_size=1).map(str.strip).filter(bool)


@settings(max_examples=40)
@given(TEXT, TEXT, st.sampled_from([".csv", ".tsv"]))
@example(";", ";\t\n;", ".tsv")
def test_write_prediction_table_round_trips_text_and_escapes_formulas(premise, hypothesis, suffix):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, f"answers{suffix}")
        tables.write_prediction_table(path, [SentencePair(premise, hypothesis)], [0.25])
        assert list(map(tables.parse_pair, tables.read_pairs(path))) == [
            SentencePair(premise, hypothesis)
        ]
        with path.open(encoding="utf-8-sig", newline="") as file:
            _, row = csv.reader(file, delimiter="," if suffix == ".csv" else "\t")
    assert not any(cell.startswith(tuple("=+@")) for cell in row)


def test_check_output_path_allows_overwriting_only_prediction_tables(write_table, tmp_path):
    output_path = tmp_path / "answers.tsv"
    tables.write_prediction_table(output_path, [SentencePair("a", "b")], [0.9])
    tables.check_output_path(output_path, [])
    with pytest.raises(UsageError, match="being read"):
        tables.check_output_path(output_path, [output_path])
    with pytest.raises(UsageError, match="not a prediction table"):
        tables.check_output_path(
            write_table("premise,hypothesis,probability,model_label,extra\n"), []
        )
