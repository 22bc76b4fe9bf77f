import json
from itertools import starmap

import pytest
from msgspec.structs import replace

from chainkit.chains.model import Label
from chainkit.errors import ChainkitError
from chainkit.formats.release import write_release
from chainkit.project import assignment, bundles, submissions
from chainkit.project.queues import build_worklist
from chainkit.project.submissions import SCREENING
from chainkit.workflows.word_selection import WordSelector
from chainkit.workspace import Workspace
from tests.project_factories import make_star_word, submit_annotation


@pytest.fixture
def run_json(run_chainkit):
    return lambda *arguments, **options: json.loads(
        run_chainkit(*arguments, "--json", **options).stdout
    )


def test_batch_round_trips_through_hand_out_and_hand_in(
    run_chainkit, run_json, spanish_workspace, tmp_path
):
    batch = run_json("queue", "create", "--for", "Ana,ben", "--for", "ana", "--repeats", "20%")
    assert (batch["words"], len(batch["overlap"]), batch["blind"]) == (12, 1, True)
    assert [entry["name"] for entry in batch["annotators"]] == ["Ana", "ben"]
    assert "--again" in run_chainkit("queue", "create", "--for", "cara", status=1).stderr
    run_chainkit("queue", "hand-out", "ana")

    remote_environment = {"CHAINKIT_HOME": str(tmp_path / "laptop")}
    assert (
        "7 words to do"
        in run_chainkit("queue", "open", "Ana-queues.chainkit", **remote_environment).stdout
    )
    remote_workspace = Workspace.open(*(tmp_path / "laptop/hand-outs").iterdir())
    output = run_chainkit(
        "queue",
        "list",
        "--json",
        "--project",
        remote_workspace.project.directory,
        **remote_environment,
    ).stdout
    assert not any(private_key in output for private_key in ("overlap", "repeats", "later", "ben"))
    form = build_worklist(remote_workspace.project, "Ana").tasks[0].form
    submit_annotation(remote_workspace, "Ana", form, seconds=30, note="[red]¿dos?\x1b[2J")
    run_chainkit("queue", "hand-in", "Ana-queues.chainkit", **remote_environment)

    assert run_json("import", "Ana-work.chainkit")["sources"] == {"Ana": 1}
    assert run_json("import", "Ana-work.chainkit")["added"] == 0
    assert "the hand-out" in run_chainkit("import", "Ana-queues.chainkit", status=2).stderr
    assert spanish_workspace.read_file(tmp_path / "Ana-work.chainkit").forms() == [form]
    ana, ben = run_json("queue", "progress")
    assert (ana["submitted"], ana["to_do"], ana["median_seconds"]) == (1, 6, 30)
    assert ben["median_seconds"] is None
    assert "[red]¿dos?␛[2J" in run_chainkit("queue", "notes").stdout
    assert "metaphor 2 of 1" in run_chainkit("queue", "history", form).stdout
    assert (
        len(run_json("queue", "reassign", "batch-1", "--from", "ben", "--to", "eva")["moved"]) == 6
    )
    assert run_json("queue", "delete", "batch-1", "--for", "eva")["withdrawn"] == 7
    assert "Ana" in run_chainkit("queue", "list").stdout


def test_bundle_export_never_overwrites_unmerged_hand_in(
    run_chainkit, run_json, spanish_workspace, tmp_path
):
    assignment.assign_words(spanish_workspace.project, ["hoja", "copa"], ["ana"])
    submit_annotation(spanish_workspace, "ana", "hoja")
    laptop = Workspace.open(tmp_path / "laptop")
    submissions.submit_readings(laptop.project, "ana", (make_star_word(spanish_workspace, "copa"),))
    bundles.write_bundle(
        sent := tmp_path / "ana-work.chainkit", bundles.create_hand_in(laptop.project, "ana")
    )
    before = sent.read_bytes()
    assert "another name" in run_chainkit("queue", "hand-out", "ana", "-o", sent, status=2).stderr
    assert run_json("queue", "hand-in", "--as", "ana")["file"] == "ana-work-2.chainkit"
    submit_annotation(spanish_workspace, "ana", "copa")
    assert run_json("queue", "hand-in", "--as", "ana")["file"] == "ana-work-2.chainkit"
    assert sent.read_bytes() == before


def test_queue_scores_reports_screening_scores(run_chainkit, run_json, spanish_workspace):
    for form in "hoja", "cuello":
        submit_annotation(spanish_workspace, "ana", form)
    assert run_json("queue", "screen", "--for", "dana", "--reference", "ana")["words"] == 2
    submit_annotation(spanish_workspace, "dana", "hoja", Label.METONYMY, SCREENING)
    [score] = run_json("queue", "scores")
    assert (score["scored"], score["los"], score["uuas"]) == (1, 0.25, 1)
    assert "1 of 2" in run_chainkit("queue", "scores").stdout


def test_queue_create_orders_words_by_uncertainty(
    run_chainkit, run_json, spanish_workspace, tmp_path
):
    def make_parse(form, probability):
        word = make_star_word(spanish_workspace, form)
        return replace(
            word, senses=tuple(replace(s, edge_probability=probability) for s in word.senses)
        )

    probabilities = {"hoja": 0.9, "copa": 0.6, "pata": 0.3, "café": 0.4, "banco": 0.5}
    write_release(tmp_path / "parses.json", starmap(make_parse, probabilities.items()), {})
    command = "queue", "create", "--for", "ana", "--source", "parses.json", "--size", "4"
    run_chainkit(*command, status=2)
    [entry] = run_json(*command, "--order", "uncertainty")["annotators"]
    assert entry["words"] == ["pata", "café", "banco", "copa"]


def test_word_selection_reports_unknown_resolved_and_excluded_words(spanish_workspace, tmp_path):
    (tmp_path / "words.txt").write_text("Copa\nhojas\nnada\nbanco\ncopa\n")
    selector = WordSelector(spanish_workspace, 0, tmp_path / "words.txt")
    selector.exclude_words(["BANCO"], "Taken")
    assert selector.select_in_order(None) == ["copa", "hoja"]
    assert [note.partition(": ")[2] for note in selector.notes] == [
        "nada.",
        "hojas as hoja.",
        "banco.",
    ]


def test_word_sampling_uses_frequency_list_and_is_deterministic(spanish_workspace, tmp_path):
    (counts := tmp_path / "counts.csv").write_text("word,count\nHoja,5\ncopa,9\nde,900\n")
    assert sorted(WordSelector(spanish_workspace, 0).select_by_frequency(2, counts)) == [
        "copa",
        "hoja",
    ]
    samples = [
        WordSelector(spanish_workspace, seed).select_by_frequency(5, None) for seed in (1, 1, 2)
    ]
    assert samples[0] == samples[1] != samples[2]
    counts.write_text("neck,5\n")
    with pytest.raises(ChainkitError, match="no count for any candidate word"):
        WordSelector(spanish_workspace, 0).select_by_frequency(2, counts)


def test_queue_create_samples_by_tag_count_and_excludes_source(
    run_json, real_workspace, chainnet_release
):
    batch = run_json("queue", "create", "--for", "ana", "--size", "30", "--exclude", "chainnet")
    [entry] = batch["annotators"]
    assert (len(entry["words"]), batch["blind"]) == (30, False)
    assert not any(form in chainnet_release for form in entry["words"])
    assert all(
        any(sense.tag_count for sense in real_workspace.lexicon.get_sense_facts(f))
        for f in entry["words"]
    )
