from tests.synthetic_wordnet import (
    WORDS,
    build_synthetic_dataset,
    make_alternating_sentences,
    make_sentence,
)
from tests.tui.support import open_app


async def test_dataset_view_navigates_alternations_words_and_usages(synthetic_workspace):
    markup_sentences = [make_sentence("[b]Bold\x1b[0m flies/fly/hum buzz", id="s1")]
    build_synthetic_dataset(
        synthetic_workspace,
        make_alternating_sentences(WORDS[:12])
        + markup_sentences
        + make_alternating_sentences(WORDS[12:22], ("art", "hum")),
    )
    async with open_app(synthetic_workspace, "sworme", source="project") as user:
        await user.wait_for_text("The blab was fod number 2")
        await user.press_keys("down")
        await user.wait_for_text("fly · hum human", "[b]Bold␛[0m flies buzz")
        await user.press_keys("enter", "enter", "tab", "enter")
        await user.wait_for_text("fly%1:02:00:: · hum human")
        await user.press_keys("escape", "escape", "escape", "up")
        await user.wait_for_text("blab · anm animal")
        await user.press_keys("slash", *"gri", "enter")
        await user.wait_for_text("grim · anm animal")
        await user.press_keys("i")
        await user.wait_for_text("--min-words 10 --min-usages 3")
        await user.press_keys("escape", "b")
        await user.wait_for_text("grim · 4 senses")


async def test_dataset_view_selects_current_word_and_switches_datasets(synthetic_workspace):
    build_synthetic_dataset(
        synthetic_workspace, make_alternating_sentences(WORDS[:5], ("art", "hum")), "older"
    )
    build_synthetic_dataset(synthetic_workspace, make_alternating_sentences(WORDS), "newer")
    async with open_app(synthetic_workspace, "sworme", word="Goose") as user:
        await user.wait_for_text("goose · fod food")
        await user.press_keys("d", *"old", "enter")
        await user.wait_for_text("blab · art artifact")
        await user.click_text("Trials")
        await user.wait_for_text("No SWORME run yet")


async def test_dataset_view_builds_dataset_from_empty_state(synthetic_workspace, monkeypatch):
    monkeypatch.setattr("chainkit.runs.worker_client.WorkerClient._send_request", lambda *_: None)
    async with open_app(synthetic_workspace, "sworme") as user:
        await user.press_keys("3", "b", "i", "r", "slash", "d")
        await user.wait_for_text("No dataset yet")
        await user.press_keys("n", *"word", "enter")
        await user.wait_for_text("wordnet-examples · 1 alternation")
