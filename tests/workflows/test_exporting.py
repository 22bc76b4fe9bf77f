import pytest

from chainkit.chains import edits
from chainkit.chains.model import Label
from chainkit.errors import ChainkitError, UsageError
from chainkit.project import submissions
from chainkit.project.submissions import REPEAT, SCREENING
from chainkit.storage.files import read_bytes
from chainkit.storage.input_tracking import track_inputs
from chainkit.workflows.export_rendering import render_export, write_files
from chainkit.workflows.exporting import DisputePolicy, select_readings
from tests.project_factories import make_star_word, submit_annotation
from tests.support import SAMPLES_DIRECTORY, make_word

FORMATS = ["chainnet", "simple", "edges", "csv", "lmf", "svg", "dot", "tikz"]


def get_authors(selection):
    return [(word.form, word.annotator) for word in selection.words]


def test_select_readings_rejects_dispute_until_adjudicated(spanish_workspace):
    for name in "ana", "ben":
        submit_annotation(spanish_workspace, name, "cuello")
    submit_annotation(spanish_workspace, "ana", "hoja")
    submit_annotation(spanish_workspace, "ben", "hoja", Label.METONYMY)
    with pytest.raises(ChainkitError, match=r"differ on 1 word: hoja.*adjudicate.*\(ana, ben\)"):
        select_readings(spanish_workspace, None)
    with pytest.raises(ChainkitError, match="differ on 1 word"):
        select_readings(spanish_workspace, None, ["hoja"])
    assert get_authors(select_readings(spanish_workspace, "BEN", ["Hojas"])) == [("hoja", "ben")]
    assert get_authors(
        select_readings(spanish_workspace, None, dispute_policy=DisputePolicy.SKIP)
    ) == [("cuello", "ana")]
    assert (
        len(select_readings(spanish_workspace, None, dispute_policy=DisputePolicy.KEEP).words) == 3
    )
    submit_annotation(spanish_workspace, "adjudicated", "hoja")
    assert get_authors(select_readings(spanish_workspace, None)) == [
        ("cuello", "ana"),
        ("hoja", "adjudicated"),
    ]


@pytest.mark.parametrize("source", [None, "adjudicated"])
def test_select_readings_treats_revision_after_decision_as_dispute(spanish_workspace, source):
    for name in "ana", "adjudicated":
        submit_annotation(spanish_workspace, name, "hoja")
        submit_annotation(spanish_workspace, name, "cuello")
    submit_annotation(spanish_workspace, "ben", "hoja")
    assert get_authors(select_readings(spanish_workspace, source, ["hoja"])) == [
        ("hoja", "adjudicated")
    ]
    submit_annotation(spanish_workspace, "ana", "hoja", Label.METONYMY)
    for words in [], ["hoja"]:
        with pytest.raises(ChainkitError, match="Revised since adjudication: hoja"):
            select_readings(spanish_workspace, source, words)
    assert get_authors(
        select_readings(spanish_workspace, source, dispute_policy=DisputePolicy.SKIP)
    ) == [("cuello", "adjudicated")]
    kept = select_readings(spanish_workspace, source, ["hoja"], DisputePolicy.KEEP)
    expected = ["adjudicated"] if source else ["adjudicated", "ana"]
    assert ([word.annotator for word in kept.words], kept.disputed) == (expected, ["hoja"])


def test_export_records_views(spanish_workspace, run_chainkit):
    submit_annotation(spanish_workspace, "ana", "hoja")
    submit_annotation(spanish_workspace, "cara", "banco")
    run_chainkit("export", "--word", "hoja", "--format", "csv", "-o", "/dev/stdout")
    assert (
        spanish_workspace.get_viewed_sources("hoja"),
        spanish_workspace.get_viewed_sources("banco"),
    ) == ({"ana"}, set())
    run_chainkit("export", "-o", "all.json")
    assert spanish_workspace.get_viewed_sources("banco") == {"cara"}


def test_select_readings_disputes_features_only_with_compare_features(spanish_workspace):
    submit_annotation(spanish_workspace, "ana", "hoja")
    word_with_feature = edits.add_feature(
        make_star_word(spanish_workspace, "hoja"), "1", "es plana"
    )
    submissions.submit_readings(spanish_workspace.project, "ben", (word_with_feature,))
    assert len(select_readings(spanish_workspace, None, compare_features=False).words) == 1
    with pytest.raises(ChainkitError, match="differ"):
        select_readings(spanish_workspace, None)


def test_empty_export_error_includes_hint(spanish_workspace):
    submit_annotation(spanish_workspace, "ana", "hoja", round=SCREENING)
    submit_annotation(spanish_workspace, "ana", "hoja", round=REPEAT)
    with pytest.raises(ChainkitError, match="chainkit annotate WORD"):
        select_readings(spanish_workspace, None)
    with pytest.raises(ChainkitError, match="chainkit annotate copa"):
        select_readings(spanish_workspace, None, ["copa"])
    with pytest.raises(ChainkitError, match="only metaphors and metonyms"):
        render_export(
            spanish_workspace, "edges", spanish_workspace.project.directory, [make_word("p p")], {}
        )


def test_select_readings_prefers_project_over_chainnet(real_workspace, chainnet_release):
    submit_annotation(real_workspace, "ana", "neck")
    selection = select_readings(real_workspace, None, ["neck", "leaf"])
    assert get_authors(selection) == [("neck", "ana"), ("leaf", chainnet_release["leaf"].annotator)]
    assert chainnet_release.metadata in selection.metadata["sources"]


def test_select_readings_rejects_file_with_structural_errors(spanish_workspace):
    with pytest.raises(ChainkitError, match="structural errors"):
        select_readings(spanish_workspace, str(SAMPLES_DIRECTORY / "rule-breaks.json"))


@pytest.mark.parametrize("format", FORMATS)
def test_render_export_marks_only_model_labelled_words(spanish_workspace, tmp_path, format):
    def is_marked(annotator):
        words = [
            make_star_word(spanish_workspace, "hoja", annotator=annotator),
            make_star_word(spanish_workspace, "copa", annotator="ana"),
        ]
        files = render_export(spanish_workspace, format, tmp_path / "out", words, {}).files
        return b"model-labelled" in next(iter(files.values())).replace(b"{-}", b"-")

    assert is_marked("model-labelled")
    assert not is_marked("ben")


def test_write_files_rejects_project_database_and_inputs(spanish_workspace, tmp_path):
    before = spanish_workspace.project.database_path.read_bytes()
    (tmp_path / "link.json").symlink_to(spanish_workspace.project.database_path)
    (tmp_path / "copy.json").write_bytes(before)
    (tmp_path / "in.json").write_text("{}")
    journal = spanish_workspace.project.directory / "project.sqlite-journal"
    for name in (
        spanish_workspace.project.database_path,
        journal,
        "link.json",
        "copy.json",
        "in.json",
        ".",
    ):
        with track_inputs(), pytest.raises(UsageError):
            read_bytes(tmp_path / "in.json")
            write_files({tmp_path / name: b"export"}, tmp_path / name)
    assert spanish_workspace.project.database_path.read_bytes() == before


def test_write_files_changes_nothing_if_one_file_fails(tmp_path):
    (tmp_path / "first").write_text("old")
    (tmp_path / "file").write_text("")
    with pytest.raises(ChainkitError, match="Nothing was changed"):
        files = dict.fromkeys([tmp_path / "first", tmp_path / "file" / "second"], b"new")
        write_files(files, tmp_path / "first")
    assert (tmp_path / "first").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "first"]
