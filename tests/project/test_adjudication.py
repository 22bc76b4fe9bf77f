import pytest

from chainkit.chains import edits
from chainkit.chains.source import InMemorySource
from chainkit.errors import ChainkitError
from chainkit.evaluation.agreement.word_comparison import (
    RaterReading,
    compare_readings,
    rank_by_disagreement,
)
from chainkit.project import submissions
from chainkit.project.adjudication import (
    accept_cases,
    find_acceptable_cases,
    load_decisions,
    record_decision,
    withdraw_decision,
)
from chainkit.project.database import INITIAL_FORMAT_VERSION, WITHDRAWALS_FORMAT_VERSION
from chainkit.project.importing import import_files
from chainkit.workflows.raters import build_inter_rater_panel
from tests.support import make_word


def submit_word(workspace, name, shape, form="word", **fields):
    word = make_word(shape, form, annotator=name, **fields)
    submissions.submit_readings(workspace.project, name, (word,))


def load_cases(workspace):
    return rank_by_disagreement(build_inter_rater_panel(workspace))


def get_adjudicated_senses(workspace, form="word"):
    return [word.senses for word in workspace.open_source("adjudicated").readings(form)]


def accept_all_cases(workspace, include_single_rater=False):
    words = find_acceptable_cases(
        load_cases(workspace), load_decisions(workspace.project), include_single_rater
    )
    return sorted(accept_cases(workspace.project, words, "lead"))


@pytest.fixture
def case(spanish_workspace):
    submit_word(spanish_workspace, "ana", "p m1")
    submit_word(spanish_workspace, "ben", "p a1")
    return load_cases(spanish_workspace)[0]


def test_record_decision_replaces_decision_and_keeps_original_readings(spanish_workspace, case):
    ana, ben = case.readings
    assert (
        str(record_decision(spanish_workspace.project, case, [ana], "lead"))
        == "Decided by lead: kept ana."
    )
    assert get_adjudicated_senses(spanish_workspace) == [ana.word.senses]
    record_decision(spanish_workspace.project, case, [ben, ana, ben], "lead")
    assert get_adjudicated_senses(spanish_workspace) == [ben.word.senses, ana.word.senses]
    assert load_cases(spanish_workspace) == [case]
    assert len(submissions.load_history(spanish_workspace.project, "adjudicated")) == 2


def test_withdraw_decision_reopens_word_and_keeps_history(spanish_workspace, case):
    project = spanish_workspace.project
    record_decision(project, case, case.readings[:1], "lead")
    assert project.fetch_rows("PRAGMA user_version") == [(INITIAL_FORMAT_VERSION,)]
    withdraw_decision(project, "Word", "lead")
    assert project.fetch_rows("PRAGMA user_version") == [(WITHDRAWALS_FORMAT_VERSION,)]
    assert (
        load_decisions(project),
        get_adjudicated_senses(spanish_workspace),
        len(spanish_workspace.open_source("adjudicated")),
    ) == ({}, [], 0)
    assert [word.annotator for word in spanish_workspace.open_source("project")] == ["ana", "ben"]
    notes = [version.note for version in submissions.load_history(project, "adjudicated")]
    assert notes == ["kept ana", "withdrawn by lead"]
    with pytest.raises(ChainkitError, match="has no decision"):
        withdraw_decision(project, "word", "lead")
    record_decision(project, case, case.readings[:1], "lead")
    assert load_decisions(project)["word"].is_current


def test_import_files_does_not_restore_withdrawn_decision(spanish_workspace, case, tmp_path):
    record_decision(spanish_workspace.project, case, case.readings[:1], "lead")
    exported = InMemorySource("old", spanish_workspace.open_source("adjudicated"))
    withdraw_decision(spanish_workspace.project, "word", "lead")
    import_files(spanish_workspace.project, {tmp_path: exported})
    assert get_adjudicated_senses(spanish_workspace) == []
    new_decision = make_word("p p", annotator="adjudicated: cy")
    import_files(spanish_workspace.project, {tmp_path: InMemorySource("new", [new_decision])})
    assert get_adjudicated_senses(spanish_workspace) == [new_decision.senses]


def test_load_decisions_reopens_word_after_revision_or_new_rater(spanish_workspace, case):
    record_decision(spanish_workspace.project, case, case.readings[:1], "lead")
    submit_word(spanish_workspace, "ana", "p m1", seconds=5)
    assert load_decisions(spanish_workspace.project)["word"].is_current
    submit_word(spanish_workspace, "ben", "p m1")
    submit_word(spanish_workspace, "cy", "p p")
    assert load_decisions(spanish_workspace.project)["word"].revised_by == ("ben", "cy")
    record_decision(
        spanish_workspace.project, load_cases(spanish_workspace)[0], case.readings[:1], "lead"
    )
    assert load_decisions(spanish_workspace.project)["word"].is_current


def test_record_decision_reports_concurrent_revision(spanish_workspace, case):
    submit_word(spanish_workspace, "ben", "p p")
    assert record_decision(
        spanish_workspace.project, case, case.readings[:1], "lead"
    ).revised_by == ("ben",)


def test_record_decision_keeps_model_labelled_flag(spanish_workspace, case):
    parse = RaterReading("model", make_word("p p", annotator="model-labelled parser"))
    record_decision(spanish_workspace.project, case, [parse, case.readings[0]], "lead")
    assert [
        (word.model_labelled, word.annotator)
        for word in spanish_workspace.open_source("adjudicated")
    ] == [
        (True, "model-labelled adjudicated: parser"),
        (False, "adjudicated: ana"),
    ]


@pytest.mark.parametrize(("shape", "cause"), [("p -", "needs a label"), ("p p p", "word%3")])
def test_record_decision_rejects_invalid_or_mismatched_reading(
    spanish_workspace, case, shape, cause
):
    with pytest.raises(ChainkitError, match=cause):
        record_decision(
            spanish_workspace.project,
            case,
            [case.readings[0], RaterReading("x", make_word(shape))],
            "lead",
        )
    assert load_decisions(spanish_workspace.project) == {}


def test_accept_cases_accepts_agreed_and_optionally_single_rater_words(spanish_workspace, case):
    word_with_feature = edits.add_feature(
        make_word("p a1", "same", annotator="ben"), "1", "is round"
    )
    submit_word(spanish_workspace, "ana", "p a1", "same")
    submissions.submit_readings(spanish_workspace.project, "ben", (word_with_feature,))
    submit_word(spanish_workspace, "ana", "p p", "alone")
    assert accept_all_cases(spanish_workspace) == ["same"]
    assert get_adjudicated_senses(spanish_workspace, "same") == [word_with_feature.senses]
    assert accept_all_cases(spanish_workspace, include_single_rater=True) == ["alone"]
    submit_word(spanish_workspace, "cy", "p a1", "same")
    submit_word(spanish_workspace, "cy", "p m1", "alone")
    assert accept_all_cases(spanish_workspace) == ["same"]
    assert accept_all_cases(spanish_workspace, include_single_rater=True) == []


def test_accept_cases_never_overrides_manual_decision(spanish_workspace):
    for name in ("ana", "ben"):
        submit_word(spanish_workspace, name, "p m1")
    edit = RaterReading("an edit", make_word("p p"))
    record_decision(spanish_workspace.project, compare_readings([[edit]]), [edit], "lead")
    submit_word(spanish_workspace, "cy", "p m1", known=False)
    assert accept_all_cases(spanish_workspace) == []
    assert get_adjudicated_senses(spanish_workspace) == [edit.word.senses]
