import pytest

from chainkit.errors import UsageError
from chainkit.evaluation.agreement.report import measure_agreement
from chainkit.formats.release import write_release
from chainkit.project import submissions
from chainkit.workflows.raters import build_inter_rater_panel, build_intra_rater_panel
from tests.support import make_word


@pytest.fixture
def save_words(tmp_path):
    def write_words(name, *words):
        write_release(tmp_path / name, words, {})
        return str(tmp_path / name)

    return write_words


def submit_word(workspace, name, shape, form="word", round=1, **fields):
    word = make_word(shape, form, annotator=name)
    submissions.submit_readings(workspace.project, name, (word,), round, **fields)


def get_rater_names(panel):
    return [rater.name for rater in panel.raters]


def measure_ulas(panel):
    return measure_agreement(panel).metrics["ulas.all"].value


def test_inter_rater_panel_defaults_to_latest_first_passes(spanish_workspace):
    submit_word(spanish_workspace, "ana", "p p")
    for name, round in [("ana", 1), ("ben", 1), ("ana", 2), ("cy", 3), ("adjudicated", 1)]:
        submit_word(spanish_workspace, name, "p m1", round=round)
    for panel in (
        build_inter_rater_panel(spanish_workspace),
        build_inter_rater_panel(spanish_workspace, ["project"]),
    ):
        assert (get_rater_names(panel), measure_ulas(panel)) == (["ana", "ben"], 1)


def test_intra_rater_panel_compares_first_pass_with_repeats(spanish_workspace):
    assert (
        "repeated"
        in measure_agreement(build_intra_rater_panel(spanish_workspace)).undefined_reasons["ari"]
    )
    for name, repeat_shape in [("ana", "p m1"), ("ben", "p a1")]:
        submit_word(spanish_workspace, name, "p m1")
        submit_word(spanish_workspace, name, "p m1", "once")
        submit_word(spanish_workspace, name, repeat_shape, round=2)
    submit_word(spanish_workspace, "cy", "p p")
    report = measure_agreement(build_intra_rater_panel(spanish_workspace))
    assert (report.word_count, report.excluded, report.metrics["ulas.all"].value) == (2, {}, 0.75)
    assert get_rater_names(build_intra_rater_panel(spanish_workspace, ["BEN"])) == [
        "ben",
        "ben:repeat",
    ]
    with pytest.raises(UsageError, match="cy has repeated no word"):
        build_intra_rater_panel(spanish_workspace, ["cy"])


def test_inter_rater_panel_disambiguates_duplicate_names(spanish_workspace, save_words):
    first_path, second_path = (
        save_words("a/x.json", make_word("p m1")),
        save_words("b/x.json", make_word("p a1")),
    )
    assert get_rater_names(
        build_inter_rater_panel(spanish_workspace, [first_path, second_path])
    ) == [first_path, second_path]
    assert (
        measure_ulas(build_inter_rater_panel(spanish_workspace, [first_path, second_path])) == 0.5
    )
    duplicated = build_inter_rater_panel(spanish_workspace, [first_path, first_path])
    assert (len(set(get_rater_names(duplicated))), measure_ulas(duplicated)) == (2, 1)
    assert "more than once" in duplicated.notes[0]


def test_inter_rater_panel_splits_file_by_annotator(spanish_workspace, save_words):
    ana, lead = make_word("p m1", annotator="ana"), save_words("lead.json", make_word("p m1"))
    team = save_words("team.json", ana, make_word("p a1", annotator="ben"))
    assert get_rater_names(build_inter_rater_panel(spanish_workspace, [team, lead])) == [
        "team/ana",
        "team/ben",
        "lead",
    ]
    partitioned = save_words("all.json", ana, make_word("p a1", "other", annotator="ben"))
    assert get_rater_names(build_inter_rater_panel(spanish_workspace, [partitioned, lead])) == [
        "all",
        "lead",
    ]
    assert get_rater_names(build_inter_rater_panel(spanish_workspace, [partitioned])) == [
        "all/ana",
        "all/ben",
    ]
    assert (
        len(
            build_inter_rater_panel(
                spanish_workspace, [partitioned, lead], by_annotator=True
            ).raters
        )
        == 3
    )


@pytest.mark.parametrize(("annotator", "expected"), [("ana", 0.5), ("adjudicated", 1)])
def test_inter_rater_panel_uses_last_version_unless_adjudicated(
    spanish_workspace, save_words, annotator, expected
):
    duplicated = save_words(
        "x.json", *(make_word(s, annotator=annotator) for s in ("p m1", "p a1"))
    )
    panel = build_inter_rater_panel(
        spanish_workspace, [duplicated, save_words("y.json", make_word("p m1"))]
    )
    assert (measure_agreement(panel).word_count, measure_ulas(panel)) == (1, expected)
    assert ("the last is used" in "".join(panel.notes)) == (annotator == "ana")


def test_inter_rater_panel_notes_model_and_unblinded_raters(spanish_workspace, save_words):
    submit_word(spanish_workspace, "ana", "p m1", viewed_sources=("ben",))
    parses = save_words("parses.json", make_word("p m1", annotator="model-labelled parser"))
    assert build_inter_rater_panel(spanish_workspace, ["ana", parses]).notes == [
        "Model-labelled, not people's work: parses.",
        "ana had seen another reading of 1 word (word).",
    ]
