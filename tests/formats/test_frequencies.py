import pytest

from chainkit.errors import ChainkitError
from chainkit.formats.frequencies import read_frequencies


def read_frequency_text(tmp_path, text):
    (tmp_path / "counts.txt").write_text(text, "utf-8")
    return read_frequencies(tmp_path / "counts.txt")


@pytest.mark.parametrize(
    ("text", "hoja", "pie"),
    [
        ("hoja 1234\npie 5\n", 1234, 5),
        ("rank,Count,Lemma\n1,1200,hoja\n2,5,pie\n3,34,hoja\n", 1234, 5),
        ("hoja\t1,234,000\npie\t5,000\n", 1_234_000, 5000),
        ("word;frequency\nhoja;1.234\npie;0,5\n", 1234, 0.5),
        ("word;frequency\nhoja;1.234\npie;0.5\n", 1.234, 0.5),
        ("word;frequency\nhoja;1 234\npie;5E-01\n", 1234, 0.5),
    ],
)
def test_read_frequencies_infers_number_format_from_all_rows(tmp_path, text, hoja, pie):
    assert read_frequency_text(tmp_path, text) == {"hoja": hoja, "pie": pie}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("word;frequency\nhoja;1.234\npie;5\n", "Row 2: its frequency, 1.234, is ambiguous"),
        ("word;frequency\nhoja;1.5\npie;2,5\n", "Row 3: .* format of the previous rows"),
        ("hoja\t-3\n", "Row 1: .* not a number"),
    ],
)
def test_read_frequencies_reports_ambiguous_or_invalid_number(tmp_path, text, cause):
    with pytest.raises(ChainkitError, match=cause):
        read_frequency_text(tmp_path, text)


def test_read_frequencies_skips_total_row_with_mixed_precision(tmp_path):
    (path := tmp_path / "counts.csv").write_text("word,count\nhoja,120\ncopa,1.5\nTotal,121.5\n")
    assert read_frequencies(path) == {"hoja": 120, "copa": 1.5}
