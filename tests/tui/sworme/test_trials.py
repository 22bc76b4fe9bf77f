import shutil

from hypothesis import given
from hypothesis import strategies as st

from chainkit.drawing.styled_text import measure_width
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.trials import get_ranking_path
from chainkit.tui.sworme import candidate_list
from chainkit.tui.sworme.candidate_list import CandidateList, CandidateRow
from tests.tui.support import open_app
from tests.tui.synthetic_runs import create_sworme_run, finish_run, write_evaluation


async def test_trials_view_updates_after_each_evaluation(synthetic_workspace):
    async with open_app(synthetic_workspace, "sworme") as user:
        await user.press_keys("2")
        await user.wait_for_text("No SWORME run yet")
        run = create_sworme_run(synthetic_workspace.project, "live")
        await user.wait_for_text(
            "live has no validation trials", "after the first evaluation", "○ waiting"
        )
        write_evaluation(run, {"blab·anm": 9})
        await user.wait_for_text(
            "We saw blab·anm there.", "fod food → anm animal", " 9★blab·fod", "40 trials"
        )
        write_evaluation(run, {"blab·anm": 2})
        await user.wait_for_text("sibling blab·fod: 9 → 2 of 39", " 2★blab·fod", "▲7", "▼1")
        write_evaluation(run, {})
        await user.wait_for_text("9 → 2 → 1 of 39", "P@1 100.0% · MRR 1.00")
        await user.press_keys("t")
        await user.wait_for_text("test words", "saved when the run finishes")
        user.app.word = "blek"
        await user.press_keys("3", "2")
        write_evaluation(run, {"blek·anm": 30}, Role.TEST)
        await user.wait_for_text("sibling blek·fod: 30 of 39")
        assert "30★" not in user.screen_text
        await user.press_keys("s")
        await user.wait_for_text("▸ 30★blek·fod")


async def test_trials_view_filters_by_word_alternation_and_misses(synthetic_workspace):
    create_sworme_run(synthetic_workspace.project, "one", {"grab·fod": 5, "trup·art": 3})
    async with open_app(synthetic_workspace, "sworme", word="snox") as user:
        await user.wait_for_text("▸snox·anm")
        await user.press_keys("m")
        await user.wait_for_text("2 trials", "words · misses", "▸grab·fod")
        await user.press_keys("a", *"art", "enter")
        await user.wait_for_text("1 trial ", "art-hum · misses", "We saw trup·art", "P@1 90.0%")
        await user.press_keys("slash", *"blek", "enter")
        await user.wait_for_text("No trial matches")
        await user.press_keys("m", "down")
        await user.wait_for_text("2 trials", "We saw blek·fod")
        await user.press_keys("escape")
        await user.wait_for_text("40 trials", "▸blek·fod")
        await user.press_keys("o", "end", "b")
        await user.wait_for_text("grab · 4 senses")


async def test_trials_view_compares_two_runs(synthetic_workspace):
    finish_run(
        create_sworme_run(synthetic_workspace.project, "older", {"blab·anm": 4, "grab·fod": 2})
    )
    unrelated_run = create_sworme_run(synthetic_workspace.project, "apart")
    create_sworme_run(synthetic_workspace.project, "newer", {"blab·anm": 7})
    async with open_app(synthetic_workspace, "runs") as user:
        await user.wait_for_text("newer")
        await user.press_keys("p")
        await user.wait_for_text("40 trials")
        await user.press_keys("c", *"old", "enter")
        await user.wait_for_text("sibling 7 of 39", "sibling 4 of 39", "7   4")
        await user.click_text(" 7★blab")
        await user.wait_for_text("▸  7★blab·fod", "▸  4★blab·fod")
        await user.press_keys("m")
        await user.wait_for_text("2 trials")
        await user.press_keys("c", *"apart", "enter")
        await user.wait_for_text("7   –", "1 trial ")
        shutil.rmtree(unrelated_run.directory)
        await user.wait_for_text("sibling blab·fod: 7 of 39")


async def test_trials_view_switches_from_corrupt_run_to_valid_run(synthetic_workspace):
    create_sworme_run(synthetic_workspace.project, "valid", {}, text="[b]Odd\x1b[2J\nline")
    get_ranking_path(
        create_sworme_run(synthetic_workspace.project, "broken", {}), Role.VALIDATION
    ).write_text("{")
    async with open_app(synthetic_workspace, "sworme") as user:
        await user.wait_for_text("Cannot read", "It is damaged")
        await user.press_keys("r", *"valid", "enter")
        await user.wait_for_text("[b]Odd␛[2J line blab·anm there.")


def make_candidates(keys):
    return [CandidateRow(key, "静" * key, "anm", index / 7) for index, key in enumerate(keys)]


@given(st.permutations(range(12)), st.floats(0, 1))
def test_interpolate_rankings_matches_endpoints_and_keeps_every_row(order, fraction):
    old, new = make_candidates(range(12)), make_candidates(order)
    assert candidate_list.interpolate_rankings(old, new, 0) == old
    assert candidate_list.interpolate_rankings(old, new, 1) == new
    assert sorted(
        row.key for row in candidate_list.interpolate_rankings(old, new, fraction)
    ) == list(range(12))
    assert [
        index + row.rank_change
        for index, row in enumerate(candidate_list.add_rank_changes(new, old))
    ] == order


async def test_candidate_list_fills_width_with_monotonic_bars(synthetic_workspace):
    async with open_app(synthetic_workspace, "runs") as user:
        await user.app.screen.mount(rows := CandidateList("rows"))
        rows.show_candidates(
            candidate_list.add_rank_changes(
                make_candidates(range(12)), make_candidates(range(11, -1, -1))
            )
        )
        for width in range(20, 140):
            lines = [rows.render_row(index, width) for index in range(12)]
            assert set(map(measure_width, lines)) == {width}
            bars = [sum(span.text.count("━") for span in line) for line in lines]
            assert bars == sorted(bars)
            assert bars[0] < bars[-1]
