import gzip
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from chainkit.chains.model import Label
from chainkit.errors import ChainkitError
from chainkit.lexicon.custom import read_inventory
from chainkit.project import assignment, bundles, merging, submissions
from chainkit.project.database import Project
from chainkit.project.inventory import set_lexicon
from chainkit.project.queues import build_worklist, is_annotator_copy
from chainkit.workspace import Workspace
from tests.project_factories import submit_annotation
from tests.support import SAMPLES_DIRECTORY, make_word

BUNDLE_PATH = Path("sent.chainkit")
_directory_counter = count()


def open_annotator_copy(lead_workspace, annotator, directory=None):
    """Write and read a hand-out for `annotator`, and return the workspace it is merged into."""
    path = lead_workspace.project.directory / "out.chainkit"
    bundles.write_bundle(path, bundles.create_hand_out(lead_workspace.project, annotator))
    hand_out = bundles.read_bundle(path)
    project = Project(directory) if directory else merging.locate_hand_out_project(hand_out)
    merging.merge_bundle(project, path, hand_out)
    return Workspace(project)


def merge_hand_in(copy, lead_workspace, annotator="ana", name=None):
    return merging.merge_bundle(
        lead_workspace.project, BUNDLE_PATH, bundles.create_hand_in(copy.project, annotator), name
    )


@pytest.fixture
def lead_workspace(spanish_workspace):
    assignment.assign_words(
        spanish_workspace.project,
        ["hoja", "cuello", "banco"],
        ["ana", "benito"],
        overlap_fraction=0.3,
    )
    return spanish_workspace


def test_hand_out_has_queues_and_lexicon_but_no_other_annotator_data(lead_workspace):
    submit_annotation(lead_workspace, "benito", "hoja", note="a secret")
    copy = open_annotator_copy(lead_workspace, "ana")
    assert copy.project.directory != lead_workspace.project.directory
    assert build_worklist(copy.project, "ana") == build_worklist(lead_workspace.project, "ana")
    assert (is_annotator_copy(copy.project), is_annotator_copy(lead_workspace.project)) == (
        True,
        False,
    )
    assert copy.lexicon.get_word("hoja") == lead_workspace.lexicon.get_word("hoja")
    text = gzip.decompress((lead_workspace.project.directory / "out.chainkit").read_bytes())
    assert not any(word in text for word in (b"benito", b"a secret", b"overlap", b"seed"))


def test_merge_bundle_applies_newer_hand_out_and_ignores_older(lead_workspace):
    earlier = bundles.create_hand_out(lead_workspace.project, "ana")
    copy = open_annotator_copy(lead_workspace, "ana")
    first = build_worklist(copy.project, "ana").tasks[0].form
    submission = submit_annotation(copy, "ana", first)
    assignment.delete_batch(
        lead_workspace.project, assignment.find_batch(lead_workspace.project, "batch-1")
    )
    assignment.assign_words(lead_workspace.project, ["copa"], ["ana"])
    assert open_annotator_copy(lead_workspace, "ana").project.directory == copy.project.directory
    merging.merge_bundle(copy.project, BUNDLE_PATH, earlier)
    assert [task.form for task in build_worklist(copy.project, "ana").tasks] == ["copa"]
    assert submissions.load_history(copy.project) == [submission]


def test_merge_bundle_keeps_and_reports_diverged_versions(lead_workspace):
    submit_annotation(lead_workspace, "ana", "hoja")
    copy = open_annotator_copy(lead_workspace, "ana")
    submit_annotation(copy, "ana", "hoja", Label.METONYMY)
    submit_annotation(copy, "ana", "cuello")
    assert merge_hand_in(copy, lead_workspace) == ("ana", 2, 0, [])
    submit_annotation(copy, "ana", "cuello", Label.METONYMY)
    later = submit_annotation(lead_workspace, "ana", "cuello", note="at the office")
    assert merge_hand_in(copy, lead_workspace) == ("ana", 1, 1, ["cuello"])
    assert merge_hand_in(copy, lead_workspace) == ("ana", 0, 2, [])
    assert len(submissions.load_history(lead_workspace.project, form="cuello")) == 3
    assert submissions.load_latest(lead_workspace.project, form="cuello") == [later]


def test_merge_bundle_preserves_version_links_when_renaming_source(lead_workspace):
    copy = open_annotator_copy(lead_workspace, "ana")
    submit_annotation(copy, "user", "hoja")
    submit_annotation(copy, "user", "hoja", Label.METONYMY)
    assert merge_hand_in(copy, lead_workspace, "user", "ANA") == ("ana", 1, 0, [])
    assert merge_hand_in(copy, lead_workspace, "user", "ana").added_count == 0
    assert lead_workspace.open_source("ana")["hoja"].annotator == "ana"


edit_strategy = st.tuples(
    st.integers(0, 2), st.sampled_from("ab"), st.sampled_from(["p m1", "p a1"])
)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(edits=st.lists(edit_strategy, min_size=1, max_size=6), data=st.data())
def test_merge_bundle_is_commutative_and_idempotent(tmp_path, monkeypatch, edits, data):
    monkeypatch.setattr(submissions, "get_timestamp", lambda: 1)  # worst case: equal timestamps
    *machines, first_project, second_project = (
        Project(tmp_path / str(next(_directory_counter))) for _ in range(5)
    )
    hand_ins = []
    for machine, form, shape in edits:
        name = "ben" if machine == 2 else "ana"
        submissions.submit_readings(machines[machine], name, (make_word(shape, form),))
        hand_ins.append(bundles.create_hand_in(machines[machine], name))
    for project, order in (
        (first_project, hand_ins),
        (second_project, data.draw(st.permutations(hand_ins * 2))),
    ):
        for bundle in order:
            merging.merge_bundle(project, BUNDLE_PATH, bundle)
    expected = {s for machine in machines for s in submissions.load_history(machine)}
    assert (
        set(submissions.load_history(first_project))
        == set(submissions.load_history(second_project))
        == expected
    )
    assert set(submissions.load_latest(first_project)) == set(
        submissions.load_latest(second_project)
    )


def test_merge_bundle_rejects_other_lexicon_or_project(lead_workspace, tmp_path):
    copy = open_annotator_copy(lead_workspace, "ana")
    submit_annotation(copy, "ana", "hoja")
    english, other_workspace = (
        Workspace.open(tmp_path / "english"),
        Workspace.open(tmp_path / "rival"),
    )
    submissions.submit_readings(english.project, "ana", (make_word("p m1"),))
    (tmp_path / "inventory-es.csv").write_text("word,id,definition\nhoja,1,x\nhoja,2,y\n")
    set_lexicon(other_workspace.project, read_inventory(tmp_path / "inventory-es.csv"))
    for sender, receiver in (copy, english), (english, lead_workspace), (copy, other_workspace):
        with pytest.raises(ChainkitError, match="has other senses"):
            merge_hand_in(sender, receiver)
    with pytest.raises(ChainkitError, match="has other senses"):
        open_annotator_copy(lead_workspace, "ana", english.project.directory)
    assignment.assign_words(other_workspace.project, ["hoja"], ["ana"])
    with pytest.raises(ChainkitError, match="another project"):
        open_annotator_copy(other_workspace, "ana", copy.project.directory)
    assert (
        submissions.load_history(lead_workspace.project)
        == submissions.load_history(other_workspace.project)
        == []
    )


def make_bundle_corruptor(old, new):
    return lambda data: gzip.compress(gzip.decompress(data).replace(old, new))


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (lambda data: data[:-9], "truncated"),
        (lambda data: b"", "not a hand-out or hand-in"),
        (lambda data: gzip.compress(b'{"content": []}'), "decompress it first"),
        (make_bundle_corruptor(b'"chainkit_format":1', b'"chainkit_format":2'), "newer chainkit"),
        (make_bundle_corruptor(b'"source":"ana"', b'"source":"adjudicated"'), "was modified"),
    ],
)
def test_read_bundle_reports_corrupt_file(lead_workspace, tmp_path, corrupt, cause):
    submit_annotation(lead_workspace, "ana", "hoja")
    bundles.write_bundle(
        path := tmp_path / "in.chainkit", bundles.create_hand_in(lead_workspace.project, "ana")
    )
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(ChainkitError, match=cause):
        bundles.read_bundle(path)
    would_lose = bundles.would_lose_data(
        path, bundles.create_hand_in(lead_workspace.project, "ana")
    )
    assert would_lose == bool(path.read_bytes())


def test_get_viewed_sources_includes_lookups_in_default_project(tmp_path):
    copy, spanish = Workspace.open(tmp_path / "copy"), Workspace.open(tmp_path / "spanish")
    set_lexicon(spanish.project, read_inventory(SAMPLES_DIRECTORY / "inventory-es.csv"))
    Workspace.open().record_views([("pie", "chainnet"), ("pie", "ben")])
    assert (copy.get_viewed_sources("pie"), spanish.get_viewed_sources("pie")) == (
        {"chainnet"},
        set(),
    )
