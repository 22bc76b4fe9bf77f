import pytest

from chainkit.chains.source import InMemorySource
from chainkit.errors import ChainkitError
from chainkit.evaluation.homonymy import SkipReason, compare_homonymy
from chainkit.formats.clusters import read_clusters
from tests.support import make_word


def make_numbered_clusters(letters):
    return {str(number): letter for number, letter in enumerate(letters, start=1)}


def test_compare_homonymy_computes_relations_and_metrics():
    shapes = {"same": "p m1", "finer": "p p m2", "coarser": "p a1", "crossing": "p m1 p"}
    source = InMemorySource("s", [make_word(shape, form) for form, shape in shapes.items()])
    clusters = dict(
        zip(shapes, map(make_numbered_clusters, ["xx", "xxx", "xy", "xyy"]), strict=True)
    )
    result = compare_homonymy(source, clusters)
    assert [word.relation for word in result.compared] == list(shapes)
    assert result.compute_metrics() == pytest.approx(
        {
            "different": 3 / 4,
            "only_source": 1 / 3,
            "only_file": 1 / 3,
            "source_clusters": 6 / 4,
            "file_clusters": 6 / 4,
            "ari": (1 + 0 + 0 - 0.5) / 4,
        }
    )


def test_compare_homonymy_lists_skipped_words_and_ignores_extra_senses():
    words = [make_word("p m1", "a"), make_word("p m1", "b"), make_word("p -", "c")]
    clusters = {
        "a": {"a%1": "x", "a%verb": "y"},
        "A": {"A%2": "x"},
        "b": make_numbered_clusters("x"),
    }
    result = compare_homonymy(InMemorySource("s", words), clusters | {"c": {}, "d": {}})
    assert [(word.word, word.relation) for word in result.compared] == [("a", "same")]
    assert result.skipped == {
        SkipReason.SENSES_MISSING: ["b"],
        SkipReason.FAULTY: ["c"],
        SkipReason.NOT_IN_SOURCE: ["d"],
    }
    assert result.compute_metrics()["only_source"] is None


def test_compare_homonymy_accepts_spreadsheet_number_formats(tmp_path):
    (tmp_path / "c.csv").write_text("word,sense,cluster\na,1.0,1\na,2.00E+00,1.0\na,３,1.5\n")
    source = InMemorySource("s", [make_word("p m1 p", "a")])
    assert compare_homonymy(source, read_clusters(tmp_path / "c.csv")).compute_metrics()["ari"] == 1


def test_compare_homonymy_rejects_conflicting_clusters_of_two_spellings():
    with pytest.raises(ChainkitError, match="two clusters"):
        compare_homonymy(
            InMemorySource("s", [make_word("p", "a")]), {"a": {"1": "x"}, "A": {"1": "y"}}
        )


def test_compare_homonymy_matches_release_with_published_homonymy_file(
    chainnet_release, mirror_directory
):
    path = mirror_directory / "chainnet/data/chainnet_simple/chainnet_homonymy.json"
    result = compare_homonymy(chainnet_release, read_clusters(path))
    assert (len(result.compared), result.different, result.skipped) == (6500, [], {})


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("c.csv", "word,sense,cluster\na,1,x\na,1,y\n", "Row 3: sense 1 of “a” is in two"),
        ("c.csv", "word,sense,cluster\na,1,\n", "Row 2: its “cluster” is empty"),
        ("c.csv", "word,sense,cluster\n", "no clusters"),
        ("c.json", '[{"wordform": "a", "clusters": [["k"], ["j", "k"]]}]', "in two"),
        ("c.json", '[{"wordform": "a", "clusters": [["j"], ["j", "k"]]}]', "in two"),
        ("c.json", '{"content": [{"wordform": "a"}]}', "Word 1: .*clusters"),
        ("c.json", "3", "no “content” list"),
    ],
)
def test_read_clusters_reports_cause_for_invalid_file(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(ChainkitError, match=cause):
        read_clusters(tmp_path / name)
