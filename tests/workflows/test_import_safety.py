"""An import never removes annotations or attributes them to the wrong source."""

import pytest
from msgspec.structs import replace

from chainkit.chains import edits
from chainkit.chains.model import Label, Verdict
from chainkit.chains.strip import strip
from chainkit.errors import ChainkitError
from chainkit.formats.edges import EDGES_FILE, encode_edge_files
from chainkit.formats.release import write_release
from chainkit.project import submissions
from chainkit.workflows.importing import import_paths
from tests.project_factories import make_star_word, submit_annotation


def add_slippage(word):
    word = edits.add_feature(word, "1", "es pequeña")
    return edits.judge_feature(
        word, "2", word.sense("1").features[0].id, Verdict.MODIFIED, "es grande"
    )


def add_virtual_sense(word):
    return edits.attach(edits.add_virtual_sense(word, "algo plano"), "V1", Label.METONYMY, "1")


def split_sense(word):
    return edits.split_sense(word, "1", "literal", "figurado")


def write_json(path, *words):
    write_release(path, words, {})
    return path


def write_edges(directory, *words):
    directory.mkdir(exist_ok=True)
    for name, content in encode_edge_files(words).items():
        (directory / name).write_bytes(content)
    return directory


def import_file(workspace, path, name=None, **options):
    return import_paths(workspace, [path], name, **options).imported


def get_current_submission(workspace, source="ana", form="hoja"):
    return submissions.load_latest(workspace.project, source, form)[0]


@pytest.fixture
def annotated_word(spanish_workspace):
    word = add_slippage(
        replace(make_star_word(spanish_workspace, "hoja", annotator="ana"), seconds=9)
    )
    word = edits.set_sense_known(word, "2", False)
    submissions.submit_readings(spanish_workspace.project, "ana", (word,), note="unsure")
    return word


def test_import_skips_unchanged_edge_list(spanish_workspace, annotated_word, tmp_path):
    assert (
        import_file(spanish_workspace, write_edges(tmp_path / "e", annotated_word), "ana").added
        == {}
    )
    assert get_current_submission(spanish_workspace).word == annotated_word


def test_import_keeps_fields_that_edge_list_omits(spanish_workspace, annotated_word, tmp_path):
    edited = edits.attach(annotated_word, "3", Label.METONYMY, "1")
    result = import_file(spanish_workspace, write_edges(tmp_path / "e", edited), "ana")
    assert (result.superseded, result.removed) == (["hoja"], [])
    assert (
        get_current_submission(spanish_workspace).word,
        get_current_submission(spanish_workspace).note,
    ) == (edited, "unsure")


def test_import_reports_slippage_invalidated_by_edit(spanish_workspace, annotated_word, tmp_path):
    edited = write_edges(tmp_path / "e", make_star_word(spanish_workspace, "hoja", Label.METONYMY))
    assert import_file(spanish_workspace, edited, "ana").removed == [
        "hoja (ana): 1 feature of sense 2"
    ]
    assert get_current_submission(spanish_workspace).word.sense("1") == annotated_word.sense("1")


def test_import_keeps_values_of_omitted_columns(spanish_workspace, annotated_word, tmp_path):
    edited = edits.attach(annotated_word, "3", Label.METONYMY, "1")
    rows = [f'hoja,{s.id},{s.label},{s.parent or ""},"{s.definition}"' for s in edited.senses]
    path = tmp_path / "ana.csv"
    path.write_text("\n".join(["wordform,sense_id,label,child_of,definition", *rows]), "utf-8")
    import_file(spanish_workspace, path)
    assert get_current_submission(spanish_workspace).word == edited


@pytest.mark.parametrize(
    ("add_sense", "loss"),
    [(add_virtual_sense, "virtual sense V1"), (split_sense, "split of sense 1")],
)
def test_import_requires_overwrite_to_remove_sense(spanish_workspace, tmp_path, add_sense, loss):
    word = add_sense(make_star_word(spanish_workspace, "hoja", annotator="ana"))
    submissions.submit_readings(spanish_workspace.project, "ana", (word,))
    assert import_file(spanish_workspace, write_json(tmp_path / "a.json", strip(word))).added == {}
    plain = make_star_word(spanish_workspace, "hoja", Label.METONYMY, "ana")
    path = write_json(
        tmp_path / "a.json", make_star_word(spanish_workspace, "copa", annotator="ana"), plain
    )
    with pytest.raises(ChainkitError, match=loss):
        import_file(spanish_workspace, path)
    assert [s.word for s in submissions.load_history(spanish_workspace.project)] == [word]
    assert loss in import_file(spanish_workspace, path, overwrite=True).removed[0]
    assert get_current_submission(spanish_workspace).word == plain


def test_import_rejects_model_parse_replacing_human_reading(
    spanish_workspace, annotated_word, tmp_path
):
    path = write_json(
        tmp_path / "a.json",
        make_star_word(spanish_workspace, "hoja", Label.METONYMY, "model-labelled"),
    )
    with pytest.raises(ChainkitError, match="a person's reading"):
        import_file(spanish_workspace, path, "ana")


def test_import_adds_version_for_new_probabilities(spanish_workspace, tmp_path):
    word = make_star_word(spanish_workspace, "hoja", annotator="model-labelled")
    for probability in 0.5, 0.75:
        word = replace(
            word, senses=tuple(replace(s, edge_probability=probability) for s in word.senses)
        )
        import_file(spanish_workspace, write_json(tmp_path / "a.json", word))
        assert get_current_submission(spanish_workspace, "model-labelled").word == word


def test_import_keeps_equally_valid_adjudicated_readings(spanish_workspace, tmp_path):
    readings = [
        make_star_word(spanish_workspace, "hoja", label, "adjudicated") for label in list(Label)[1:]
    ]
    path = write_json(tmp_path / "a.json", *readings)
    import_file(spanish_workspace, path)
    assert import_file(spanish_workspace, write_json(path, readings[0])).added == {}
    with pytest.raises(ChainkitError, match="1 equally valid reading"):
        import_file(
            spanish_workspace, write_json(path, edits.attach(readings[0], "3", Label.PROTOTYPE))
        )


def test_import_of_full_file_repairs_lossy_import(spanish_workspace, annotated_word, tmp_path):
    import_file(
        spanish_workspace, write_edges(tmp_path / "e", annotated_word), "ana", overwrite=True
    )
    assert not get_current_submission(spanish_workspace).word.has_features
    import_file(spanish_workspace, write_json(tmp_path / "a.json", annotated_word))
    assert get_current_submission(spanish_workspace).word == annotated_word


def test_import_of_old_export_keeps_later_revision(spanish_workspace, annotated_word, tmp_path):
    revision = submit_annotation(spanish_workspace, "ana", "hoja", Label.METONYMY)
    for path in (
        write_json(tmp_path / "a.json", annotated_word),
        write_edges(tmp_path / "e", annotated_word),
    ):
        assert import_file(spanish_workspace, path, "ana").outdated == ["hoja"]
    assert get_current_submission(spanish_workspace) == revision


@pytest.mark.parametrize("file_name", ["", EDGES_FILE, "renamed.tsv"])
def test_import_of_extended_export_adds_only_new_words(
    spanish_workspace, annotated_word, tmp_path, file_name
):
    words = [annotated_word]
    for form in "copa", "banco":
        words.append(make_star_word(spanish_workspace, form))
        directory = write_edges(tmp_path / "e", *words)
        if file_name:
            (directory / EDGES_FILE).rename(directory / file_name)
        result = import_file(spanish_workspace, directory / file_name)
        assert (result.added.total(), result.copied) == (1, ["hoja"])
    assert [s.source for s in submissions.load_history(spanish_workspace.project, form="hoja")] == [
        "ana"
    ]


def test_import_of_edited_export_requires_name(spanish_workspace, annotated_word, tmp_path):
    submit_annotation(spanish_workspace, "ana", "copa")
    path = write_edges(
        tmp_path / "e", annotated_word, make_star_word(spanish_workspace, "copa", Label.METONYMY)
    )
    with pytest.raises(ChainkitError, match="Cannot determine the annotator"):
        import_file(spanish_workspace, path)
    assert import_file(spanish_workspace, path, "ben").added == {"ben": 2}


def test_import_rejects_two_annotators_under_one_name(spanish_workspace, tmp_path):
    words = (
        make_star_word(spanish_workspace, "hoja", annotator="ana"),
        make_star_word(spanish_workspace, "hoja", Label.METONYMY, "ben"),
    )
    with pytest.raises(ChainkitError, match="readings by ana, ben"):
        import_file(spanish_workspace, write_json(tmp_path / "team.json", *words), "ana")


def test_import_rejects_same_file_name_from_other_directory(spanish_workspace, tmp_path):
    import_file(
        spanish_workspace,
        write_json(tmp_path / "ana/work.json", make_star_word(spanish_workspace, "hoja")),
    )
    path = write_json(
        tmp_path / "ben/work.json", make_star_word(spanish_workspace, "hoja", Label.METONYMY)
    )
    with pytest.raises(ChainkitError, match="another directory"):
        import_file(spanish_workspace, path)
    assert get_current_submission(spanish_workspace, "work").word == make_star_word(
        spanish_workspace, "hoja"
    )


def renumber_senses(word):
    """Return `word` as annotated on a lexicon in which senses 1 and 2 are swapped."""
    ids = {"1": "2", "2": "1"}
    senses = [
        replace(
            sense,
            id=ids.get(sense.id, sense.id),
            key=word.sense(ids.get(sense.id, sense.id)).key,
            parent=ids.get(sense.parent, sense.parent),
        )
        for sense in word.senses
    ]
    return replace(word, senses=tuple(sorted(senses, key=lambda sense: sense.id)))


def test_import_matches_renumbered_senses_by_definition(spanish_workspace, tmp_path):
    word = add_slippage(
        add_virtual_sense(make_star_word(spanish_workspace, "hoja", annotator="ana"))
    )
    path = write_json(tmp_path / "a.json", renumber_senses(word))
    assert import_paths(spanish_workspace, [path]).renumbered == ["hoja"]
    assert get_current_submission(spanish_workspace).word == word
    assert list(spanish_workspace.read_file(path)) == [word]


def test_import_rejects_unmatched_renumbered_senses(spanish_workspace, tmp_path):
    word = renumber_senses(make_star_word(spanish_workspace, "hoja", annotator="ana"))
    first, *others = word.senses
    word = replace(word, senses=(first, *(replace(s, definition=s.id) for s in others)))
    with pytest.raises(ChainkitError, match="whose senses are not those"):
        import_file(spanish_workspace, write_json(tmp_path / "a.json", word))
    with pytest.raises(ChainkitError, match="cannot be matched by their definitions"):
        spanish_workspace.read_file(tmp_path / "a.json")
