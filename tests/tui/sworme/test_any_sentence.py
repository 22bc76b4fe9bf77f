import asyncio
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual import events

from chainkit.errors import ChainkitError
from chainkit.runs.worker_client import WorkerClient
from chainkit.tasks.ranking.config import ADAPTER, PRETRAINED
from chainkit.tasks.ranking.queries import (
    ModelRanking,
    RankingResult,
    ResolvedTarget,
    ScoredCandidate,
)
from chainkit.tui.sworme import target_selection
from tests.runs.support import needs_models
from tests.synthetic_wordnet import WORDS, build_synthetic_dataset, make_alternating_sentences
from tests.tui.support import open_app
from tests.tui.synthetic_runs import create_sworme_run, finish_run


class FakeWorker:
    """Yields two rows immediately, and the full ranking once `release_event` is set."""

    def __init__(self):
        self.requests, self.cancelled_targets, self.release_event = [], [], asyncio.Event()

    async def stream_results(self, kind, run, query, result_type):
        self.requests.append((run, query))
        if query.target == "bomb":
            raise ChainkitError("No [b]model", "Fetch it.")
        words = [*query.user_candidates, "goose", "fly", "blab", "grab"]
        target = ResolvedTarget(0, 0, query.target, query.pos or "n", query.meta_sense or "art", ())
        for size in (2, len(words)):
            orders = {run: words} if run else {ADAPTER: words, PRETRAINED: words[::-1]}
            columns = [
                ModelRanking(
                    model, model, [self.make_row(*row, query) for row in enumerate(order[:size])]
                )
                for model, order in orders.items()
            ]
            yield RankingResult(target, columns, len(words))
            try:
                await self.release_event.wait()
            except asyncio.CancelledError:
                self.cancelled_targets.append(query.target)
                raise

    def make_row(self, index, word, query):
        return ScoredCandidate(
            word, index / 10, word, "anm", word == "fly", word in query.user_candidates
        )

    @property
    def last_query(self):
        return self.requests[-1][1]


@pytest.fixture
def fake_worker(monkeypatch):
    worker = FakeWorker()
    monkeypatch.setattr(WorkerClient, "stream_results", worker.stream_results)
    return worker


async def test_sentence_view_streams_ranking_of_default_example(synthetic_workspace, fake_worker):
    async with open_app(synthetic_workspace, "sworme") as user:
        await user.wait_for_text("chicken · noun · fod food", "2 of 4…", "1 goose·anm", "2•fly·anm")
        assert "chaining adapter · warm start" in user.screen_text
        assert "plain encoder · warm start" in user.screen_text
        await user.press_keys("right")
        await user.wait_for_text("with · noun · art artifact")
        assert fake_worker.cancelled_targets == ["chicken"]
        fake_worker.release_event.set()
        await user.wait_for_text("4 candidates", "▲3", "▼3")
        await user.press_keys("down")
        await user.wait_for_text("▸  2•fly", "▸  3•fly")
        await user.press_keys("b")
        await user.wait_for_text("fly · 4 senses")
        await user.press_keys("f7")
        await user.wait_for_text("with · noun")
    assert len(fake_worker.requests) == 2


async def test_sentence_view_accepts_typed_sentence_target_and_candidates(
    synthetic_workspace, fake_worker
):
    fake_worker.release_event.set()
    finish_run(create_sworme_run(synthetic_workspace.project, "mine"))
    async with open_app(synthetic_workspace, "sworme") as user:
        await user.press_keys("1", "e", *"The goose we arrive at")
        await user.wait_for_text("goose · noun")
        await user.press_keys("enter", "right", "right", "shift+right")
        await user.wait_for_text("arrive at · noun")
        await user.press_keys("p", *"verb", "enter", "m", *"human", "enter")
        await user.wait_for_text("arrive at · verb · hum human")
        await user.press_keys("e", "home", *"静 ", "escape")
        await user.wait_until(
            lambda: fake_worker.last_query.sentence == "静 The goose we arrive at"
        )
        assert (fake_worker.last_query.target, fake_worker.last_query.start) == ("arrive at", 15)
        await user.click_position(16, 4)
        await user.wait_for_text("The · noun")
        await user.press_keys("c")
        await user.send_events(events.Paste("[b]Sea cow, x\x1b"))
        await user.wait_for_text("1★[b]sea cow")
        await user.press_keys("escape", "r", *"mine", "enter")
        await user.wait_for_text("─ mine ─")
        assert "warm start" not in user.screen_text
        user.app.word = "fly"
        await user.press_keys("3", "1")
        await user.wait_for_text("The goose we arrive at")


async def test_sentence_view_loads_examples_from_wordnet_and_dataset(
    synthetic_workspace, fake_worker
):
    build_synthetic_dataset(synthetic_workspace, make_alternating_sentences(WORDS))
    async with open_app(synthetic_workspace, "sworme", word="goose") as user:
        await user.wait_for_text("goose · anm animal")
        await user.press_keys("1")
        await user.wait_for_text("Goose's the word", "Goose · noun · anm animal")
        await user.press_keys("x")
        await user.wait_for_text("Which example of goose?")
        await user.press_keys(*"fod number 1", "enter")
        await user.wait_for_text("goose · noun · fod food", "The goose was fod number 1")
        await user.press_keys("3", "down", "r")
        await user.wait_for_text("was anm number 0", "noun · anm animal")
        await user.press_keys("slash", *"golem", "enter")
        await user.wait_until(lambda: "no example of “golem”" in user.notification_text)


async def test_sentence_view_reports_model_errors_and_invalid_queries(
    synthetic_workspace, fake_worker
):
    async with open_app(synthetic_workspace, "sworme") as user:
        await user.press_keys("e", *"bomb")
        await user.wait_for_text("✗ No [b]model", "Fetch it.")
        await user.press_keys("ctrl+u", "enter", "left", "m", "enter")
        await user.wait_for_text("Type a sentence, and mark")
        await user.send_events(events.Paste("goose " * 1000))
        await user.wait_for_text("up to 5,000 characters")


@needs_models
async def test_sentence_view_reports_worker_crash_and_restart(synthetic_workspace, monkeypatch):
    original_popen, processes = subprocess.Popen, []

    def start_exiting_process(_, **options):
        processes.append(original_popen([sys.executable, "-S", "-c", "input()"], **options))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", start_exiting_process)
    async with open_app(synthetic_workspace, "sworme") as user:
        await user.wait_for_text("The model process crashed repeatedly")
        await user.wait_until(lambda: "is being restarted" in user.notification_text)
    assert len(processes) == 2


@given(st.text("ab -.静\n", max_size=30), st.lists(st.sampled_from([-2, -1, 1, 2]), max_size=12))
def test_move_and_resize_target_keep_word_boundaries(text, keys):
    words = target_selection.find_word_ranges(text := f"a {text}")
    target = words[0]
    for key in keys:
        target = (
            target_selection.move_target if abs(key) == 1 else target_selection.resize_target
        )(text, target, key)
        assert target.start in [word.start for word in words]
        assert target.end in [word.end for word in words if word.end > target.start]
    assert len(target_selection.replace_whitespace(text)) == len(text)
