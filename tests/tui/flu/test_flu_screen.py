from msgspec.structs import replace

from chainkit.errors import ChainkitError
from chainkit.runs.worker_client import WorkerClient
from chainkit.tasks.flu.config import ChainingObjective
from chainkit.tasks.flu.examples import SentencePair
from chainkit.tasks.flu.predictions import EntailmentRequest, EntailmentResponse
from tests.tui.support import open_app
from tests.tui.synthetic_runs import IDIOMS, SIMILES, create_flu_run


def create_flu_runs(project):
    create_flu_run(project, "plain", [0.2, 0.76, 0.9])
    create_flu_run(project, "again", [0.1, 0.1, 0.1], chaining=ChainingObjective.ANALOGICAL)
    create_flu_run(project, "chained", [0.4, 0.3, 0.8], chaining=ChainingObjective.ANALOGICAL)


async def test_flu_screen_opens_run_with_baseline_and_applies_filters(synthetic_workspace):
    create_flu_runs(synthetic_workspace.project)
    async with open_app(synthetic_workspace, "flu", word="goose") as user:
        await user.wait_for_text(
            "A chained  66.7% correct  analogical chaining", "B plain    33.3% correct"
        )
        assert "0.30 ✓  0.76 ✗" in user.screen_text
        await user.press_keys("d")
        await user.wait_for_text(
            "1 of 3 examples", "non-entailment", "hypothesis  He ate his own lunch."
        )
        await user.press_keys("d", "w")
        await user.wait_for_text("“goose”", "1 of 3", "premise     They let the geese fly.")
        await user.press_keys("a", *"meta", "enter")
        await user.wait_for_text("No example matches")
        await user.press_keys("w")
        await user.wait_for_text("100.0% correct", "premise     Her words were nails.")
        await user.press_keys("escape", "m")
        await user.wait_for_text("2 of 3")
        await user.press_keys("c", *"none", "enter")
        await user.wait_for_text("1 of 3")
        assert "B plain" not in user.screen_text
        await user.press_keys("escape", "slash", *"Hat", "enter")
        await user.wait_for_text("premise     He ate his own hat.")


async def test_flu_screen_shows_true_meaning_first_for_figqa(synthetic_workspace):
    create_flu_runs(synthetic_workspace.project)
    async with open_app(synthetic_workspace, "runs") as user:
        create_flu_run(synthetic_workspace.project, "similes", [(0.6, 0.7)], SIMILES)
        await user.wait_for_text("similes")
        await user.press_keys("home", "p")
        await user.wait_for_text(
            "Fig-QA", "true        It is heavy.", "0.70 ✓", "false       It is light."
        )
        assert user.screen_text.index("0.70") < user.screen_text.index("0.60")
        await user.press_keys("c")
        await user.wait_until(lambda: "No other run on Fig-QA" in user.notification_text)


async def test_pair_dialog_scores_with_both_runs_and_restores_typed_pair(
    synthetic_workspace, monkeypatch
):
    queries = []

    async def stream_fake_results(worker, kind, run, query, result_type):
        queries.append(query)
        if query.pair.hypothesis.endswith("!"):
            raise ChainkitError("Out of memory", "Close other programs.")
        yield EntailmentResponse((0.91, 0.12))

    monkeypatch.setattr(WorkerClient, "stream_results", stream_fake_results)
    create_flu_runs(synthetic_workspace.project)
    async with open_app(synthetic_workspace, "flu") as user:
        await user.wait_for_text("3 examples")
        await user.press_keys("t", *"Ice.", "enter", *"Cold.")
        await user.wait_for_text("0.91  entailment      chained", "0.12  non-entailment  plain")
        await user.wait_until(
            lambda: (
                queries[-1]
                == EntailmentRequest(SentencePair("Ice.", "Cold."), ("chained", "plain"))
            )
        )
        await user.press_keys("escape", "e")
        await user.wait_until(lambda: queries[-1].pair == IDIOMS[0].pairs[0])
        await user.press_keys("escape", "t", "tab", "end", "!")
        await user.wait_for_text("Cold.!", "✗ Out of memory")


async def test_flu_screen_handles_missing_and_corrupt_runs(synthetic_workspace):
    examples = [replace(IDIOMS[0], premise="[b]Odd\x1b[2J\nline", categories=("[/x]",))]
    async with open_app(synthetic_workspace, "flu") as user:
        await user.wait_for_text("No finished run")
        await user.press_keys("t", "a", "d", "w", "r", "c", "e")
        (
            create_flu_run(synthetic_workspace.project, "broken", [0.5], examples).directory
            / "predictions.json"
        ).write_text("[")
        await user.wait_for_text("It is damaged")
        create_flu_run(synthetic_workspace.project, "valid", [0.6], examples)
        await user.press_keys("r", *"valid", "enter")
        await user.wait_for_text("premise     [b]Odd␛[2J line", "A valid", "[/x]")
        assert "broken" in user.notification_text
