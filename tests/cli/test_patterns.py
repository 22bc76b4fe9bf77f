import json

import pytest

from chainkit.formats.release import write_release
from tests.synthetic_wordnet import make_annotated_word

PATTERNS_COMMAND = ("patterns", "--source", "mine.json")


@pytest.fixture(autouse=True)
def annotation_file(synthetic_workspace, tmp_path):
    write_release(
        tmp_path / "mine.json", [make_annotated_word("goose"), make_annotated_word("fly")], {}
    )


def test_patterns_counts_edges_without_recording_views(run_chainkit, synthetic_workspace):
    assert json.loads(run_chainkit(*PATTERNS_COMMAND, "--json").stdout) == [
        {"from": "anm", "to": "fod", "metaphor": 0, "metonymy": 2},
        {"from": "anm", "to": "hum", "metaphor": 2, "metonymy": 0},
    ]
    assert "anm   ·   ·   2\n" in run_chainkit(*PATTERNS_COMMAND, "--label", "metaphor").stdout
    assert synthetic_workspace.get_viewed_sources("fly") == set()


def test_patterns_like_lists_words_with_same_pattern(run_chainkit, synthetic_workspace):
    output = run_chainkit(*PATTERNS_COMMAND, "--like", "Goose", "--to", "human").stdout
    assert "metaphor: fly, goose" in output and "2× lost      has fur" in output
    assert "metonymy:" not in output
    assert synthetic_workspace.get_viewed_sources("fly") == {"mine"}


def test_patterns_lists_valid_meta_senses_on_unknown_name(run_chainkit):
    assert "anm animal" in run_chainkit(*PATTERNS_COMMAND, "--from", "beast", status=2).stderr
