import json

import pytest

from tests.synthetic_wordnet import WORDS, make_alternating_sentences, make_sense_key, write_jsonl

BUILD_COMMAND = ("sworme", "build", "--pos", "n", "--corpus")


@pytest.fixture
def corpus_file(synthetic_workspace, tmp_path):
    write_jsonl(tmp_path / "my text.jsonl", make_alternating_sentences(WORDS))
    return "my text.jsonl"


def test_build_reports_counts_and_overwrites_only_with_replace(run_chainkit, corpus_file):
    result = run_chainkit(*BUILD_COMMAND, corpus_file, corpus_file, "--json")
    report = json.loads(result.stdout)
    assert [report[name] for name in ("alternations", "words", "usages")] == [1, 23, 138]
    assert "--min-words 10 --min-usages 3" in result.stderr
    assert (
        "Built my-text-2: 1 alternation, 5 words"
        in run_chainkit(*BUILD_COMMAND, corpus_file, "--max-words", 5).stdout
    )
    assert (
        "--replace"
        in run_chainkit(*BUILD_COMMAND, corpus_file, "--name", "MY-text", status=2).stderr
    )
    run_chainkit(
        *BUILD_COMMAND, corpus_file, "--name", "my-text", "--replace", "--min-usages", 9, status=1
    )
    listed = json.loads(run_chainkit("sworme", "list", "--json").stdout)
    assert [(dataset["name"], dataset["words"]) for dataset in listed] == [
        ("my-text-2", 5),
        ("my-text", 23),
    ]
    run_chainkit(*BUILD_COMMAND, corpus_file, "--name", "my-text", "--replace", "--max-words", 7)
    assert "anm-fod *        7      42" in run_chainkit("sworme", "show").stdout


def test_split_is_independent_of_hash_seed(run_chainkit, corpus_file, synthetic_workspace):
    run_chainkit(*BUILD_COMMAND, corpus_file)

    def run_split(seed, hash_seed):
        result = run_chainkit("sworme", "split", "--seed", seed, "--json", PYTHONHASHSEED=hash_seed)
        report = json.loads(result.stdout)
        assert report["words"] == {"train": 13, "validation": 2, "test": 8}
        directory = (
            synthetic_workspace.project.directory
            / "datasets/my-text/splits"
            / f"alpha-0.6-seed-{seed}"
        )
        return [(directory / name).read_text() for name in ("words.jsonl", "sentences.jsonl")]

    assert run_split(1, "1") == run_split(1, "2") != run_split(2, "1")


def test_build_requires_key_file_for_wsd_xml(run_chainkit, synthetic_workspace, tmp_path):
    instances = "".join(f'<instance id="t{n}">fly</instance>' for n in (0, 1))
    (tmp_path / "a.xml").write_text(f"<corpus><sentence>{instances}</sentence></corpus>")
    (tmp_path / "answers.txt").write_text(
        f"t0 {make_sense_key('fly', 'anm')}\nt1 {make_sense_key('fly', 'art')}\n"
    )
    assert "No key file" in run_chainkit(*BUILD_COMMAND, "a.xml", status=1).stderr
    assert (
        "2 usages" in run_chainkit(*BUILD_COMMAND, "a.xml", "answers.txt", "--min-words", 1).stdout
    )


def test_build_accepts_wordnet_examples(run_chainkit, synthetic_workspace):
    assert "23 words, 46 usages" in run_chainkit(*BUILD_COMMAND, "wordnet-examples").stdout


@pytest.mark.parametrize(
    "arguments", [["semcorr"], ["semcor", "--name", "../up"], ["semcor", "--pos", "adverb"]]
)
def test_build_rejects_invalid_arguments(run_chainkit, synthetic_workspace, arguments):
    assert arguments[-1] in run_chainkit(*BUILD_COMMAND, *arguments, status=2).stderr


@pytest.mark.parametrize("command", [(*BUILD_COMMAND, "semcor"), ("patterns",)])
def test_meta_sense_commands_reject_custom_lexicon(run_chainkit, spanish_workspace, command):
    assert "has no meta-senses" in run_chainkit(*command, status=1).stderr
