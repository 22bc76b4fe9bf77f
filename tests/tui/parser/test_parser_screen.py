import json
import os
from concurrent.futures import Future

import pytest
from msgspec.structs import replace

from chainkit.chains.model import Label
from chainkit.runs import failures
from chainkit.runs.run import create_run_directory
from chainkit.runs.worker_client import WorkerClient
from chainkit.sources.run import INHERITED_FILE, SPLIT_FILE, write_parses
from tests.runs.support import make_parse, make_star_annotation
from tests.tui.runs.support import open_screen
from tests.tui.synthetic_runs import create_parser_run


def make_incorrect_parse(word, weight=0.75):
    return make_parse(
        make_star_annotation(word, Label.METONYMY),
        make_star_annotation(word),
        weights=[weight, 1 - weight],
    )


@pytest.fixture
def words(annotated_workspace):
    return sorted(
        annotated_workspace.lexicon.iter_words(min_senses=2), key=lambda word: len(word.senses)
    )


async def test_parser_screen_shows_differences_alternatives_and_heatmap(annotated_workspace, words):
    word = words[0]
    run = create_parser_run(annotated_workspace, "first", [make_incorrect_parse(word)])
    async with open_screen(annotated_workspace, "parser") as user:
        await user.wait_for_text("model-labelled · run:first", word.form, "≠", "•25", "75")
        assert user.screen_text.count("link") == 1, "a prototype has none"
        await user.press_keys("tab", "down")
        await user.wait_for_text("no. 2", "1▶2")
        assert "≠" not in user.screen_text
        await user.press_keys("right")
        await user.wait_for_text("2 " + word.senses[1].definition[:30])
        view = user.app.screen.panes.gold_pane.chain_view
        await user.pilot.click(view, view.get_sense_regions()["1"].offset)
        await user.wait_for_text("1 " + word.senses[0].definition[:30])
        assert user.app.screen.panes.selected_id == "1"
        await user.pilot.click("#words", (5, 0))
        await user.wait_for_text("worst errors")

        write_parses(run, [make_parse(make_star_annotation(word))])
        os.utime(run.directory / "parses.msgpack", (0, 1))
        await user.wait_for_text("ULAS 100.0", "▸1•100%")
    assert annotated_workspace.get_viewed_sources(word.form) == {"project", "run:first"}


async def test_error_and_doubt_lists_exclude_training_words(annotated_workspace, words):
    small, trained, correct, large = words[0], words[1], words[2], words[-1]
    parses = [
        make_parse(make_star_annotation(correct)),
        make_incorrect_parse(trained, 1),
        make_incorrect_parse(small, 0.99),
        make_incorrect_parse(large, 0.55),
    ]
    create_parser_run(annotated_workspace, "first", parses, train=[trained.form])
    async with open_screen(annotated_workspace, "parser") as user:
        await user.wait_for_text("3 held-out words")
        await user.press_keys("e")
        await user.wait_for_text("worst errors")
        assert [o.form for o in user.app.screen.word_list.items] == [large.form, small.form]
        assert user.app.word == large.form
        await user.press_keys("d", "down")
        await user.wait_for_text("doubted gold")
        assert [o.form for o in user.app.screen.word_list.items] == [small.form, large.form]
        assert user.app.word == large.form
        assert "trained on this word" not in user.screen_text
        await user.press_keys("slash", *trained.form, "enter")
        await user.wait_for_text("trained on this word")


async def test_comparison_dialog_uses_shared_held_out_words(annotated_workspace, words):
    create_parser_run(
        annotated_workspace,
        "weak",
        [make_incorrect_parse(word) for word in words[1:]],
        train=[words[1].form],
    )
    create_parser_run(
        annotated_workspace, "good", [make_parse(make_star_annotation(word)) for word in words]
    )
    async with open_screen(annotated_workspace, "parser") as user:
        await user.wait_for_text("model-labelled · run:good", "held-out words")
        await user.press_keys("c")
        await user.wait_for_text(
            f"on {len(words) - 2} words", "◆ run:good", "☑ run:weak", "☐ model", "p="
        )
        await user.press_keys("n")
        await user.wait_for_text("n-best against", "+0.0")
        await user.press_keys("down", "down", "space")
        await user.wait_for_text(f"on {len(words)} words", "☐ run:weak")
        await user.press_keys("enter")
        await user.wait_for_text("◆ run:weak")


async def test_parser_screen_requests_missing_parse_from_worker(
    annotated_workspace, words, monkeypatch
):
    requests = []

    def submit_fake_request(self, kind, run, form, result_type):
        requests.append((kind, run, form))
        future = Future()
        future.set_result(make_incorrect_parse(words[0]))
        return future

    monkeypatch.setattr(WorkerClient, "submit_request", submit_fake_request)
    async with open_screen(annotated_workspace, "parser", word=words[0].form) as user:
        await user.wait_for_text("model-labelled · model", "•25")
    assert requests == [("parser", None, words[0].form)]


async def test_parser_screen_keeps_pending_request_when_run_updates(
    annotated_workspace, words, monkeypatch
):
    futures = []
    monkeypatch.setattr(
        WorkerClient, "submit_request", lambda *_: futures.append(Future()) or futures[-1]
    )
    run = create_parser_run(annotated_workspace, "first", [make_incorrect_parse(words[1])])
    async with open_screen(annotated_workspace, "parser", word=words[0].form) as user:
        await user.wait_for_text("Parsing…", "1 held-out word")
        write_parses(run, [make_incorrect_parse(words[1]), make_incorrect_parse(words[2])])
        await user.wait_for_text("2 held-out words")
        (first,) = futures
        first.set_result(make_incorrect_parse(words[0]))
        await user.wait_for_text("•25")
        futures[1].set_result(make_parse(make_star_annotation(words[0])))
        await user.wait_for_text("▸1•100%")


async def test_parser_screen_reports_corrupt_run_sense_mismatch_and_missing_extra(
    annotated_workspace, words, monkeypatch
):
    monkeypatch.setattr(failures, "find_spec", lambda package: None)
    mismatched_word = replace(
        words[0], senses=tuple(replace(s, key=f"x{s.id}") for s in words[0].senses)
    )
    create_parser_run(annotated_workspace, "other", [make_incorrect_parse(mismatched_word)])
    (
        create_parser_run(annotated_workspace, "damaged", []).directory / "parses.msgpack"
    ).write_bytes(b"\xc1")
    async with open_screen(
        annotated_workspace, "parser", word=words[0].form, size=(140, 40)
    ) as user:
        await user.wait_for_text("Cannot read", "another run")
        await user.press_keys("r", *"run:other", "enter")
        await user.wait_for_text("senses differ from the parser's")
        await user.press_keys("r", *"model", "enter")
        await user.wait_for_text("needs the models extra", "gold · project")


async def test_parser_screen_shows_shipped_parses_without_worker(real_workspace):
    async with open_screen(real_workspace, "parser", word="neck") as user:
        await user.wait_for_text("model-labelled · model", "gold · chainnet", "• gold", "★")
        assert user.app.model_worker.process is None
        await user.wait_for_text("▸neck", "6,500")  # far down the list
        await user.press_keys("g", *"sample", "enter")
        await user.wait_for_text("on 33 model-labelled words")


async def test_parser_screen_defaults_to_outline_when_narrow(annotated_workspace, words):
    word = words[-1]
    create_parser_run(annotated_workspace, "first", [make_incorrect_parse(word)])
    async with open_screen(annotated_workspace, "parser") as user:
        await user.wait_for_text(
            f"▼ {len(word.senses)} metaphor ≠  {word.senses[-1].definition[:8]}"
        )
        await user.press_keys("o")
        await user.wait_for_text("┏━")
        await user.press_keys("o")
        await user.pilot.resize_terminal(140, 40)
        await user.wait_for_text("┏━━ 1 prototype")


def test_run_source_includes_inherited_training_words(annotated_workspace):
    data = {SPLIT_FILE: b'{"train": ["hoja"]}', INHERITED_FILE: b'["Red"]'}
    create_run_directory(annotated_workspace.project, "parser", "tuned", 0, {}, data)
    source = annotated_workspace.open_source("tuned")
    assert [source.is_training_word(form) for form in ("hoja", "red", "copa")] == [
        True,
        True,
        False,
    ]


def test_run_source_is_model_labelled(annotated_workspace, words, run_chainkit):
    create_parser_run(annotated_workspace, "first", [make_incorrect_parse(words[0])])
    assert "run:first" in annotated_workspace.list_source_names()
    report = json.loads(run_chainkit("show", words[0].form, "--source", "first", "--json").stdout)
    assert report["annotator_id"].startswith("model-labelled")
    assert report["senses"][1]["edge_probability"] == 0.75
