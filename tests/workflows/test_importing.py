import pytest
from msgspec.structs import replace

from chainkit.chains.model import Label
from chainkit.errors import ChainkitError
from chainkit.formats.release import read_release, write_release
from chainkit.formats.sense_table import encode_sense_table
from chainkit.project import assignment, bundles, merging, submissions
from chainkit.project.inventory import load_inventory, set_lexicon
from chainkit.project.submissions import REPEAT
from chainkit.workflows.export_rendering import render_export, write_files
from chainkit.workflows.exporting import select_readings
from chainkit.workflows.importing import import_paths
from chainkit.workspace import Workspace
from tests.project_factories import make_star_word, submit_annotation
from tests.support import SAMPLES_DIRECTORY, make_word


def write_json(path, *words, metadata=None):
    write_release(path, words, metadata or {})
    return path


def import_and_count(workspace, *paths, **options):
    return dict(import_paths(workspace, paths, **options).imported.added)


def test_import_adds_nothing_if_one_file_is_invalid(spanish_workspace, tmp_path):
    good = write_json(tmp_path / "good.json", make_star_word(spanish_workspace, "hoja"))
    word = make_star_word(spanish_workspace, "cuello")
    cyclic_senses = replace(word.senses[0], label=Label.METAPHOR, parent="2"), *word.senses[1:]
    bad = write_json(tmp_path / "bad.json", replace(word, senses=cyclic_senses))
    with pytest.raises(ChainkitError, match=r"bad\.json.*1 structural error"):
        import_and_count(spanish_workspace, good, bad)
    assert submissions.load_history(spanish_workspace.project) == []


@pytest.mark.parametrize("format", ["chainnet", "csv", "edges"])
@pytest.mark.parametrize("source", ["project", "ana:repeat"])
def test_import_of_own_export_adds_nothing(spanish_workspace, tmp_path, format, source):
    submit_annotation(spanish_workspace, "ana", "hoja")
    submit_annotation(spanish_workspace, "ana", "hoja", Label.METONYMY, REPEAT)
    import_and_count(
        spanish_workspace,
        write_json(tmp_path / "a.json", make_star_word(spanish_workspace, "cuello", annotator="x")),
        name="ben",
    )
    import_and_count(
        spanish_workspace,
        write_json(tmp_path / "nameless.json", make_star_word(spanish_workspace, "banco")),
    )
    words, metadata, *_ = select_readings(spanish_workspace, source)
    write_files(
        render_export(spanish_workspace, format, tmp_path / "out", words, metadata).files,
        tmp_path / "out",
    )
    result = import_paths(spanish_workspace, [tmp_path / "out"]).imported
    assert (result.added, result.unchanged_count) == ({}, len(words))


def test_import_keeps_identical_readings_from_different_raters(spanish_workspace, tmp_path):
    hoja = make_star_word(spanish_workspace, "hoja")
    assert import_and_count(spanish_workspace, write_json(tmp_path / "a.json", hoja)) == {"a": 1}
    assert import_and_count(
        spanish_workspace,
        write_json(tmp_path / "b.json", hoja, make_star_word(spanish_workspace, "copa")),
    ) == {"b": 2}
    assert import_and_count(spanish_workspace, tmp_path / "a.json", name="c") == {"c": 1}


def test_import_sanitizes_names_and_supersedes_changed_word(spanish_workspace, tmp_path):
    path = tmp_path / "model.json"
    write_json(
        path,
        make_star_word(spanish_workspace, "hoja"),
        make_star_word(spanish_workspace, "copa", annotator="run:1"),
    )
    assert import_and_count(spanish_workspace, path) == {"model-imported": 1, "run 1": 1}
    write_json(path, make_star_word(spanish_workspace, "hoja", Label.METONYMY))
    assert import_paths(spanish_workspace, [path]).imported.superseded == ["hoja"]
    assert len(submissions.load_history(spanish_workspace.project, form="hoja")) == 2


def test_import_of_sorted_spreadsheet_supersedes_only_edited_words(spanish_workspace, tmp_path):
    submit_annotation(spanish_workspace, "ana", "hoja", seconds=12.345678912345)
    submit_annotation(
        spanish_workspace, "ana", "copa", note="unsure", viewed_sources=("ben",), suggestion="model"
    )
    header, *rows = (
        encode_sense_table(select_readings(spanish_workspace, None).words).decode().splitlines()
    )
    revised = submit_annotation(spanish_workspace, "ana", "hoja", Label.METONYMY)
    rows = [r.replace("metaphor", "metonymy") if r.startswith("copa") else r for r in rows[::-1]]
    saved = "\n".join([header, *rows]).replace("12.345678912345", "12.34567891")
    (tmp_path / "a.csv").write_text(saved, "utf-8")
    assert import_paths(spanish_workspace, [tmp_path / "a.csv"]).imported.superseded == ["copa"]
    hoja, copa = submissions.load_latest(spanish_workspace.project)
    assert hoja == revised
    assert copa.word.sense("2").label is Label.METONYMY
    assert (copa.note, copa.viewed_sources, copa.suggestion) == ("unsure", ("ben",), "model")


def test_import_rejects_two_unattributed_files_with_same_name(spanish_workspace, tmp_path):
    ana = write_json(tmp_path / "ana/work.json", make_star_word(spanish_workspace, "hoja"))
    ben = write_json(
        tmp_path / "ben/work.json", make_star_word(spanish_workspace, "hoja", Label.METONYMY)
    )
    with pytest.raises(ChainkitError, match="its own --as"):
        import_and_count(spanish_workspace, ana, ben)
    assert submissions.load_history(spanish_workspace.project) == []


def test_import_rejects_foreign_hand_in_with_same_lexicon(spanish_workspace, tmp_path):
    assignment.assign_words(spanish_workspace.project, ["hoja"], ["ana"])
    copy, other_workspace = (Workspace.open(tmp_path / name) for name in ("copy", "other"))
    merging.merge_bundle(
        copy.project, tmp_path, bundles.create_hand_out(spanish_workspace.project, "ana")
    )
    submit_annotation(copy, "ana", "hoja")
    bundles.write_bundle(
        hand_in_path := tmp_path / "a.chainkit", bundles.create_hand_in(copy.project, "ana")
    )
    with pytest.raises(ChainkitError, match="another project"):
        import_and_count(other_workspace, hand_in_path)
    assert not other_workspace.project.directory.exists()
    set_lexicon(other_workspace.project, load_inventory(spanish_workspace.project))
    with pytest.raises(ChainkitError, match="another project"):
        import_and_count(other_workspace, hand_in_path)
    assert (
        import_and_count(other_workspace, hand_in_path, allow_foreign=True)
        == import_and_count(spanish_workspace, hand_in_path)
        == {"ana": 1}
    )


def test_import_stores_adjudicated_readings_as_decision(spanish_workspace, tmp_path):
    labels = Label.METAPHOR, Label.METONYMY
    readings = [make_star_word(spanish_workspace, "hoja", label, "adjudicated") for label in labels]
    assert import_and_count(spanish_workspace, write_json(tmp_path / "a.json", *readings)) == {
        "adjudicated": 1
    }
    assert select_readings(spanish_workspace, None).words == readings


def test_import_rejects_senses_outside_custom_lexicon(spanish_workspace, tmp_path):
    path = write_json(
        tmp_path / "a.json", make_star_word(spanish_workspace, "copa"), make_word("p m1", "hoja")
    )
    with pytest.raises(ChainkitError, match=r"1 word whose senses are not .*: hoja"):
        import_and_count(spanish_workspace, path)
    assert import_paths(spanish_workspace, [path], allow_foreign=True).foreign == ["hoja"]


def test_import_uses_lexicon_spelling(spanish_workspace, tmp_path):
    word = make_star_word(spanish_workspace, "café")
    import_and_count(
        spanish_workspace, write_json(tmp_path / "a.json", replace(word, form="Cafe\u0301"))
    )
    assert select_readings(spanish_workspace, None).words == [word]


def test_import_reports_senses_outside_wordnet(real_workspace, chainnet_release, tmp_path):
    short = replace(chainnet_release["march"], senses=chainnet_release["march"].prototypes)
    path = write_json(
        tmp_path / "a.json", chainnet_release["neck"], short, make_word("p m1", "hoja")
    )
    assert import_paths(real_workspace, [path]).foreign == ["march", "hoja"]


def test_import_works_without_wordnet():
    workspace = Workspace.open()
    assert import_paths(workspace, [SAMPLES_DIRECTORY / "awkward-text.json"]).foreign == ["awkward"]
    assert (
        select_readings(workspace, None).words
        == read_release(SAMPLES_DIRECTORY / "awkward-text.json").words
    )


def test_select_readings_credits_each_imported_file(spanish_workspace, tmp_path):
    credit = {"resource": "theirs", "author": "them"}
    import_and_count(
        spanish_workspace,
        write_json(tmp_path / "a.json", make_star_word(spanish_workspace, "copa"), metadata=credit),
    )
    assert select_readings(spanish_workspace, None).metadata == credit
    submit_annotation(spanish_workspace, "ana", "hoja")
    assert select_readings(spanish_workspace, None).metadata == {
        "resource": "chainkit: project",
        "sources": [credit],
    }


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (
            "a.json",
            (SAMPLES_DIRECTORY / "awkward-text.json").read_bytes()[:900],
            "ends unexpectedly",
        ),
        ("a.json", b"", "empty"),
        ("a.json", b'{"content": []}', "no words"),
        ("a.json", b'{"content": [], "metadata": {"a": "\\ud800"}}', "invalid .u escape"),
        ("a.json", b'{"wordform": "w", "senses": [], "annotation_seconds": 1e999}', "too large"),
        ("a.json", b'[{"wordform": "w", "from_sense": "1"}]', "one of the simple files"),
        ("project.sqlite", b"SQLite format 3", "It is a project"),
        ("a.txt", b'{"train": []}', "not a ChainNet file"),
        ("a.xml", b"<?xml version='1.0'?><LexicalResource/>", "It is XML"),
        ("a.csv", (SAMPLES_DIRECTORY / "inventory-es.csv").read_bytes(), "lacks: label, child_of"),
        ("a.tsv", b"sense_id\twordform\tdefinition\torigin_sense_id\n", "only virtual and split"),
        ("a.pkl", b"\x80\x04\x95\x00\x00", "a.pkl"),
    ],
)
def test_import_reports_invalid_file(spanish_workspace, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ChainkitError, match=cause):
        import_and_count(spanish_workspace, tmp_path / name)
