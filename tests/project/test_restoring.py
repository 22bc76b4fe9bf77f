import json

import pytest
from msgspec.structs import replace

from chainkit.chains import edits
from chainkit.chains.model import Label
from chainkit.errors import ChainkitError
from chainkit.project import assignment, bundles, merging, submissions
from chainkit.project.adjudication import withdraw_decision
from chainkit.project.restoring import restore_version
from chainkit.workspace import Workspace
from tests.project_factories import make_star_word, submit_annotation


def create_copy(workspace, directory):
    assignment.assign_words(workspace.project, ["hoja"], ["ana"])
    copy = Workspace.open(directory)
    merging.merge_bundle(copy.project, directory, bundles.create_hand_out(workspace.project, "ana"))
    return copy


def test_restore_command_appends_copy_of_version(spanish_workspace, run_chainkit):
    first = submit_annotation(spanish_workspace, "ana", "hoja", note="unsure")
    second = submit_annotation(
        spanish_workspace, "ana", "hoja", Label.METONYMY, viewed_sources=("ben",)
    )
    arguments = "queue", "restore", "hoja", "--json", "--version"
    expected = {"word": "hoja", "source": "ana", "version": 1, "restored": True}
    assert json.loads(run_chainkit(*arguments, 1).stdout) == expected
    assert json.loads(run_chainkit(*arguments, 1).stdout) == expected | {"restored": False}
    assert "has 3 versions" in run_chainkit(*arguments, 4, status=1).stderr
    *earlier, restored = submissions.load_history(spanish_workspace.project)
    assert earlier == [first, second]
    assert restored == replace(
        first, created_at=restored.created_at, replaces=second.uid, viewed_sources=("ben",)
    )


def test_restore_version_propagates_and_survives_old_hand_in(spanish_workspace, tmp_path):
    copy = create_copy(spanish_workspace, tmp_path / "copy")
    first = submit_annotation(copy, "ana", "hoja")
    submit_annotation(copy, "ana", "hoja", Label.METONYMY)
    old_hand_in = bundles.create_hand_in(copy.project, "ana")
    merging.merge_bundle(spanish_workspace.project, tmp_path, old_hand_in)
    restored = restore_version(spanish_workspace.project, first)
    merging.merge_bundle(spanish_workspace.project, tmp_path, old_hand_in)
    assert not merging.merge_bundle(
        copy.project, tmp_path, bundles.create_hand_out(spanish_workspace.project, "ana")
    ).diverged
    assert (
        submissions.load_latest(copy.project)
        == submissions.load_latest(spanish_workspace.project)
        == [restored]
    )


def test_merge_bundle_prefers_features_over_later_featureless_import(spanish_workspace, tmp_path):
    copy = create_copy(spanish_workspace, tmp_path / "copy")
    word = edits.add_feature(make_star_word(copy, "hoja", annotator="ana"), "1", "es verde")
    submissions.submit_readings(copy.project, "ana", (word,))
    submit_annotation(spanish_workspace, "ana", "hoja", imported=True)
    hand_out = bundles.create_hand_out(spanish_workspace.project, "ana")
    merging.merge_bundle(
        spanish_workspace.project, tmp_path, bundles.create_hand_in(copy.project, "ana")
    )
    merging.merge_bundle(copy.project, tmp_path, hand_out)
    assert submissions.load_latest(spanish_workspace.project)[0].word == word
    assert submissions.load_history(copy.project) == submissions.load_history(
        spanish_workspace.project
    )


def test_restore_version_restores_withdrawn_decision_with_credit(spanish_workspace):
    project, credit = spanish_workspace.project, {"resource": "theirs"}
    decision = submissions.create_next_version(
        project, "adjudicated", (make_star_word(spanish_workspace, "hoja"),)
    )
    submissions.append_submissions(project, [decision], credit)
    withdraw_decision(project, "hoja", "lead")
    with pytest.raises(ChainkitError, match="It is a withdrawal"):
        restore_version(project, submissions.load_history(project)[-1])
    restore_version(project, decision)
    assert spanish_workspace.open_source("adjudicated").readings("hoja") == decision.readings
    assert spanish_workspace.open_source("adjudicated").metadata == credit
