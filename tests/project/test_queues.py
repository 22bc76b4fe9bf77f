from collections import Counter
from itertools import count
from statistics import mean

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from chainkit.chains.model import Label
from chainkit.chains.source import InMemorySource
from chainkit.errors import ChainkitError, UsageError
from chainkit.project import assignment, queue_progress, queues, sampling, submissions
from chainkit.project.database import Project
from chainkit.project.drafts import DraftStep
from chainkit.project.names import resolve_annotator_name
from chainkit.project.queues import MICROSECONDS_PER_DAY, build_worklist
from chainkit.project.sources import list_project_sources
from chainkit.project.submissions import FIRST_PASS, REPEAT, SCREENING
from chainkit.project.worklist import Worklist
from chainkit.tui.annotate.session import AnnotationSession
from tests.project_factories import make_star_word, submit_annotation
from tests.support import make_word

WORDS = [f"w{number}" for number in range(60)]
_directory_counter = count()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        time = MICROSECONDS_PER_DAY

        def get_timestamp(self):
            self.time += 1
            return self.time

    clock = Clock()
    monkeypatch.setattr(submissions, "get_timestamp", clock.get_timestamp)
    return clock


def complete_task(project, annotator, task):
    submissions.submit_readings(project, annotator, (make_word("p m1", task.form),), task.round)


def get_queued_forms(project, annotator):
    return [task.form for task in build_worklist(project, annotator).tasks]


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(4, 60), st.integers(2, 4), st.floats(0, 1), st.integers())
def test_assign_words_balances_lists_and_shares_only_overlap(
    tmp_path, size, annotator_count, overlap, seed
):
    project, names = (
        Project(tmp_path / str(next(_directory_counter))),
        list("abcd"[:annotator_count]),
    )
    batch = assignment.assign_words(
        project, WORDS[:size], names, overlap_fraction=overlap, seed=seed
    )
    word_lists = [get_queued_forms(project, name) for name in names]
    word_counts = Counter(form for word_list in word_lists for form in word_list)
    assert word_counts == {
        form: annotator_count if form in batch.overlap else 1 for form in WORDS[:size]
    }
    assert abs(len(batch.overlap) - size * overlap) <= 1
    assert max(map(len, word_lists)) - min(map(len, word_lists)) <= 1


def test_assign_words_distributes_overlap_uniformly(tmp_path):
    positions = []
    for seed in range(30):
        project = Project(tmp_path / str(seed))
        batch = assignment.assign_words(
            project, WORDS, ["a", "b"], overlap_fraction=0.2, seed=seed, keep_order=seed % 2
        )
        tasks = build_worklist(project, "b").tasks
        positions += [
            index / (len(tasks) - 1) for index, t in enumerate(tasks) if t.form in batch.overlap
        ]
    assert 0.45 < mean(positions) < 0.55
    assert (min(positions), max(positions)) == (0, 1)
    assert list(Counter(task.queue for task in tasks).values()) == [10, 10, 10, 6]


def test_build_worklist_inserts_due_repeats_among_pending_tasks(project, clock):
    assignment.assign_words(project, WORDS, ["ana"], repeat_fraction=0.25, delay_days=10)
    completed, submission_times = [], []
    while pending := build_worklist(project, "ana").tasks[len(completed) :]:
        assert build_worklist(project, "ana").blind
        complete_task(project, "ana", pending[0])
        completed.append(pending[0])
        submission_times.append(clock.time)
        clock.time += MICROSECONDS_PER_DAY
        assert list(build_worklist(project, "ana").tasks[: len(completed)]) == completed
    first_pass_times = {
        task.form: timestamp
        for task, timestamp in zip(completed, submission_times, strict=True)
        if task.round == 1
    }
    repeats = [
        (task, timestamp)
        for task, timestamp in zip(completed, submission_times, strict=True)
        if task.round == REPEAT
    ]
    assert all(
        timestamp - first_pass_times[task.form] >= 10 * MICROSECONDS_PER_DAY
        for task, timestamp in repeats
    )
    assert repeats[0][1] < max(first_pass_times.values())
    clock.time += 10 * MICROSECONDS_PER_DAY
    for task in build_worklist(project, "ana").tasks[len(completed) :]:
        complete_task(project, "ana", task)
    assert Counter(t.round for t in build_worklist(project, "ana").tasks) == {
        FIRST_PASS: 60,
        REPEAT: 15,
    }
    assert not build_worklist(project, "ana").blind


def test_build_worklist_stays_blind_while_repeat_is_deferred(project, clock):
    assignment.assign_words(project, WORDS[:2], ["ana"], repeat_fraction=0.5, delay_days=42)
    for task in build_worklist(project, "ana").tasks:
        complete_task(project, "ana", task)
    assert (len(get_queued_forms(project, "ana")), build_worklist(project, "ana").blind) == (
        2,
        True,
    )
    assert queue_progress.compute_queue_progress(
        project, queues.list_assignments(project), "ana"
    ) == (2, 0, 1)
    assert (
        len(build_worklist(project, "ana", now=clock.time + 42 * MICROSECONDS_PER_DAY).tasks) == 3
    )


def test_build_worklist_keeps_queue_lengths_with_undelayed_repeats(project, clock):
    assignment.assign_words(project, WORDS[:12], ["ana"], repeat_fraction=0.25)
    for completed in range(15):
        tasks = build_worklist(project, "ana").tasks
        assert list(Counter(task.queue for task in tasks).values()) == [10, 5]
        assert queue_progress.compute_queue_progress(
            project, queues.list_assignments(project), "ana"
        ) == (
            completed,
            15 - completed,
            0,
        )
        assert tasks[completed].round == FIRST_PASS or tasks[
            completed
        ].form in submissions.list_forms(project)
        complete_task(project, "ana", tasks[completed])


def test_session_hides_repeat_until_first_pass_is_submitted(spanish_workspace):
    assignment.assign_words(
        spanish_workspace.project, ["sierra", "araña", "ratón"], ["ana"], repeat_fraction=1
    )
    spanish_workspace.set_annotator("ana")
    session = AnnotationSession(spanish_workspace)
    assert [task.round for task in session.pending_tasks] == [FIRST_PASS] * 3
    session.select_next_task()
    first, draft = session.task, session.open_draft(session.task)
    draft.push_step(DraftStep(make_star_word(spanish_workspace, first.form, Label.METONYMY)))
    session.submit_draft(draft)
    session.select_next_task()
    assert session.format_progress() == "queue 1, word 2 of 6"
    assert session.select_previous_task() and session.task == first


def test_build_worklist_stays_blind_until_batch_is_finished(project):
    assignment.assign_words(project, WORDS[:4], ["ana", "ben"])
    assert not build_worklist(project, "ana").blind
    batch = assignment.assign_words(project, WORDS[4:14], ["ana", "ben"], overlap_fraction=0.1)
    *leading_tasks, last = [
        t for t in build_worklist(project, "ana").tasks[2:] if t.form not in batch.overlap
    ]
    for task in [*leading_tasks, last._replace(form=batch.overlap[0])]:
        complete_task(project, "ana", task)
    assert build_worklist(project, "ana").blind
    complete_task(project, "ana", last)
    assert (build_worklist(project, "ana").blind, build_worklist(project, "ben").blind) == (
        False,
        True,
    )
    assert build_worklist(project, "cara") == Worklist()


def test_assign_words_never_assigns_word_to_annotator_twice(project):
    assignment.assign_words(project, WORDS[:4], ["ana", "ben"])
    assignment.assign_words(project, WORDS[:4], ["ana", "ben"])
    assert (
        sorted(get_queued_forms(project, "ana"))
        == sorted(get_queued_forms(project, "ben"))
        == WORDS[:4]
    )
    with pytest.raises(ChainkitError, match="left to assign to ana"):
        assignment.assign_words(project, WORDS[:4], ["ana"])
    assert len(assignment.list_batches(project)) == 2


def test_annotator_and_batch_names_are_case_insensitive(project):
    assignment.assign_words(project, WORDS, ["Ana"], name="Pilot")
    assert resolve_annotator_name(project, "ANA") == "Ana"
    with pytest.raises(UsageError, match="already"):
        assignment.assign_words(project, WORDS, ["ben"], name="pilot")


def test_reassign_words_moves_only_unfinished_words_new_to_target(project):
    batch = assignment.assign_words(
        project, WORDS[:20], ["ana", "ben"], overlap_fraction=0.2, repeat_fraction=1
    )
    first, *rest = (t for t in build_worklist(project, "ana").tasks if t.round == FIRST_PASS)
    complete_task(project, "ana", first)
    moved, dropped = assignment.reassign_words(project, batch, "ana", "ben")
    assert sorted(moved + dropped) == sorted(task.form for task in rest)
    assert set(dropped) == set(batch.overlap) - {first.form}
    ana, ben = queues.list_assignments(project)
    assert ana.words == ana.repeats == (first.form,)
    assert sorted(ben.words) == sorted(ben.repeats) == sorted(set(ben.words) | set(moved))


def test_delete_batch_keeps_submissions_and_releases_other_words(project):
    batch = assignment.assign_words(
        project, WORDS[:10], ["ana", "ben"], overlap_fraction=0.2, repeat_fraction=0.5
    )
    complete_task(project, "ana", first := build_worklist(project, "ana").tasks[0])
    assert assignment.delete_batch(project, batch) == 6 + 3 + 6 + 3 - 1
    assert assignment.get_assigned_words(project) == {first.form}
    assert (get_queued_forms(project, "ana"), build_worklist(project, "ana").blind) == (
        [first.form],
        False,
    )


def test_screening_is_scored_and_excluded_from_project_data(spanish_workspace):
    project = spanish_workspace.project
    gold = InMemorySource(
        "gold",
        [make_star_word(spanish_workspace, "hoja"), make_star_word(spanish_workspace, "cuello")],
    )
    assignment.create_screening(project, gold.forms(), ["dana"], "gold")
    [queue_assignment] = queues.list_assignments(project)
    assert build_worklist(project, "dana").blind
    assert queue_progress.score_screening(project, queue_assignment, gold).score.los is None
    submit_annotation(spanish_workspace, "dana", "hoja", round=SCREENING)
    submit_annotation(spanish_workspace, "dana", "cuello", Label.METONYMY, SCREENING)
    submit_annotation(
        spanish_workspace, "dana", "cuello", round=SCREENING, viewed_sources=("gold",)
    )
    words, unblinded_count, score = queue_progress.score_screening(project, queue_assignment, gold)
    assert (words, unblinded_count, score.los, score.uuas) == (2, 0, 5 / 7, 1)
    sizes = {name: len(source) for name, source in list_project_sources(project).items()}
    assert sizes == {"project": 0, "dana:screening": 2}
    assert assignment.get_assigned_words(project) == set()


def test_compute_annotation_speeds_counts_latest_versions_only(spanish_workspace):
    assignment.assign_words(spanish_workspace.project, ["hoja", "cuello", "banco"], ["ana"])
    submit_annotation(spanish_workspace, "ana", "hoja", seconds=5)
    submit_annotation(
        spanish_workspace, "ana", "hoja", seconds=30, viewed_sources=("ben",), note="hard"
    )
    submit_annotation(
        spanish_workspace,
        "ana",
        "cuello",
        seconds=60,
        suggestion="model",
        viewed_sources=("model",),
    )
    [speed] = queue_progress.compute_annotation_speeds(spanish_workspace.project)
    assert speed._replace(last_submitted=0) == ("ana", 2, 1, 45, 0.025, 0, 2, 1, 1)


def test_sample_by_frequency_is_proportional_to_frequency():
    orders = [
        sampling.sample_by_frequency({"a": 6, "b": 3, "c": 1, "d": 0}, n) for n in range(2000)
    ]
    first_word_counts = Counter(order[0] for order in orders)
    assert [first_word_counts[form] / 2000 for form in "abc"] == pytest.approx(
        [0.6, 0.3, 0.1], abs=0.03
    )
    assert {order[-1] for order in orders} == {"d"}
    assert sampling.sample_by_frequency({"d": 0, "c": 1, "b": 3, "a": 6}, 7) == orders[7]


def test_rank_by_uncertainty_puts_least_certain_first():
    def make_parse(form, probability):
        word = make_word("p m1", form)
        return replace(
            word, senses=tuple(replace(s, edge_probability=probability) for s in word.senses)
        )

    parses = InMemorySource(
        "model", [make_parse("a", 0.9), make_parse("b", 0.4), make_word("p m1", "c")]
    )
    assert sampling.rank_by_uncertainty(["a", "b", "c", "d"], parses) == ["b", "a"]


def test_find_eligible_words_matches_paper_filter(real_workspace, chainnet_release):
    eligible = sampling.find_eligible_words(real_workspace.lexicon)
    assert set(chainnet_release.forms()) <= eligible.keys()
    # Too many senses, one sense, a letter, a space, a hyphen, and only proper nouns.
    assert not {"head", "necklace", "x", "hot dog", "x-ray", "paris", "french"} & eligible.keys()
    assert eligible["neck"] > eligible["almanac"]
