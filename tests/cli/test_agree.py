"""End-to-end tests of `agree`, `adjudicate` and `homonymy`."""

import json

import pytest

from chainkit.formats.release import write_release
from chainkit.project import submissions
from tests.support import SAMPLES_DIRECTORY, make_word

MARKUP_FORM = "[bold]x\x1b[31m"


@pytest.fixture
def rated_workspace(spanish_workspace):
    for name, shapes in {
        "ana": {"banco": "p m1 a1", "hoja": "p m1", MARKUP_FORM: "p p", "sola": "p a1"},
        "ben": {"banco": "p m1 m1", "hoja": "p m1", MARKUP_FORM: "m2 p"},
    }.items():
        for form, shape in shapes.items():
            submissions.submit_readings(
                spanish_workspace.project, name, (make_word(shape, form, annotator=name),)
            )
    return spanish_workspace


def test_agree_json_has_fixed_keys_and_null_for_undefined_metrics(run_chainkit, tmp_path):
    write_release(tmp_path / "a.json", [make_word("p m1")], {})
    write_release(tmp_path / "b.json", [make_word("m2 p")], {})
    result = json.loads(run_chainkit("agree", "a.json", "b.json", "--json").stdout)
    assert (result["words"], result["ari"], result["raters"]) == (1, 1, ["a", "b"])
    assert result["uuas"] == result["ulas"] == {"all": 0.5, "ap": None}
    assert list(result["labels"]) == ["prototype", "metaphor", "metonymy", "any"]
    assert result["labels"]["any"] == {
        "percent": {"all": 0, "ap": None, "ac": None},
        "kappa": {"all": -1, "ap": None, "ac": None},
    }
    assert "prototypes" in result["undefined"]["uuas.ap"]
    assert result["disagreements"][0]["cause"] == "prototype"


def test_agree_report_fits_80_columns_and_escapes_markup(run_chainkit, rated_workspace):
    text = run_chainkit("agree", COLUMNS="80").stdout
    assert "Between 2 raters: 3 words counted" in text
    assert "Left out: 1 word read by one rater only." in text
    assert "[bold]x␛[31m" in text
    assert "…" not in text and "nan" not in text.split()


def test_agree_handles_empty_project_and_conflicting_options(run_chainkit):
    assert "undefined. There are no annotations" in run_chainkit("agree").stdout
    run_chainkit("agree", "ana", "--study", "inter", status=2)


def test_agree_study_reproduces_published_kappa(run_chainkit, mirror_directory):
    output = run_chainkit(
        "agree", "--study", "inter", "--json", CHAINKIT_MIRROR=str(mirror_directory)
    ).stdout
    result = json.loads(output)
    assert (result["words"], len(result["left_out"]["unknown"])) == (86, 14)
    low, high = result["intervals"]["labels"]["any"]["kappa"]["all"]
    assert low < round(result["labels"]["any"]["kappa"]["all"], 4) == 0.5449 < high


def test_adjudicate_keep_preserves_attribution_through_export_and_import(
    run_chainkit, rated_workspace, tmp_path
):
    public_metadata = {"resource": "Public", "author": "A Team"}
    other_metadata = {"resource": "Other"}
    write_release(
        tmp_path / "public.json", [make_word("p p p", "banco", annotator="a1")], public_metadata
    )
    write_release(
        tmp_path / "other.json", [make_word("p p", "pico", annotator="a2")], other_metadata
    )
    run_chainkit("adjudicate", "keep", "banco", "public.json", "ana")
    run_chainkit("adjudicate", "keep", "banco", "adjudicated")
    run_chainkit("import", "other.json", "--allow-foreign")
    run_chainkit("adjudicate", "accept", "--single", "--rater", "a2")

    def export_adjudicated(*options):
        run_chainkit("export", "--format", "chainnet", "--source", "adjudicated", "-o", *options)
        return json.loads((tmp_path / options[0]).read_text())

    final = export_adjudicated("final.json")
    assert final["metadata"] == {
        "resource": "chainkit: adjudicated",
        "sources": [public_metadata, other_metadata],
    }
    names = [word["annotator_id"] for word in final["content"]]
    assert names == ["adjudicated: a1", "adjudicated: ana", "adjudicated: a2"]
    run_chainkit("init", "second", "--lexicon", SAMPLES_DIRECTORY / "inventory-es.csv")
    run_chainkit("import", "final.json", "--project", "second", "--allow-foreign")
    assert export_adjudicated("again.json", "--project", "second") == final


def test_adjudicate_decides_all_words_and_reopens_revised_word(run_chainkit, rated_workspace):
    assert "4 words: 0 adjudicated, 4 open." in run_chainkit("adjudicate").stdout
    accepted = json.loads(run_chainkit("adjudicate", "accept", "--single", "--json").stdout)
    assert accepted == {"accepted": 2, "open": [MARKUP_FORM, "banco"]}
    output = run_chainkit("adjudicate", "keep", "BANCO", "ana", "ben", "--as", "lead").stdout
    assert output == "banco: Decided by lead: kept ana and ben.\n"
    assert rated_workspace.annotator != "lead", (
        "Annotate must not start under the adjudicator's name"
    )
    run_chainkit("adjudicate", "keep", MARKUP_FORM, "ben")
    assert "no reading" in run_chainkit("adjudicate", "keep", "sola", "ben", status=1).stderr
    assert (
        len(rated_workspace.open_source("adjudicated")),
        len(list(rated_workspace.open_source("adjudicated"))),
    ) == (4, 5)

    submissions.submit_readings(rated_workspace.project, "ben", (make_word("p p", "hoja"),))
    listed = json.loads(run_chainkit("adjudicate", "list", "--json").stdout)
    assert [(word["word"], word["revised_by"]) for word in listed["open"]] == [("hoja", ["ben"])]


def test_homonymy_compares_source_with_cluster_table(run_chainkit, rated_workspace, tmp_path):
    (tmp_path / "roots.csv").write_text("Lemma;Sense;Etymon\nhoja;1;folia\nhoja;2;other\nx;1;y\n")
    text = run_chainkit("homonymy", "roots.csv", "--source", "ana").stdout
    assert "hoja (coarser): {1 2}  ≠  {1} {2}" in text
    assert rated_workspace.get_viewed_sources("hoja") == {"ana"}
    result = json.loads(run_chainkit("homonymy", "roots.csv", "--json").stdout)
    assert (result["words"], result["only_file"]) == (1, 1)
    assert result["left_out"] == {"not_in_source": ["x"]}
