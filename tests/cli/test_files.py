"""End-to-end tests of `import`, `export`, `validate` and `coverage`."""

import json
from math import comb

from chainkit.evaluation.coverage import count_possible_parses
from chainkit.formats.sense_table import encode_sense_table
from tests.project_factories import make_star_word, submit_annotation
from tests.support import RELEASE_PATH, SAMPLES_DIRECTORY


def test_import_of_release_is_idempotent_and_round_trips(run_chainkit, real_workspace, tmp_path):
    first = run_chainkit("import", RELEASE_PATH, "--json")
    assert "prospect" in first.stderr
    assert (json.loads(first.stdout)["added"], json.loads(first.stdout)["foreign"]) == (6500, [])
    assert json.loads(run_chainkit("import", RELEASE_PATH, "--json").stdout)["added"] == 0
    run_chainkit("export", "--format", "chainnet", "-o", "out.json")
    exported, published = (
        json.loads(path.read_bytes()) for path in (tmp_path / "out.json", RELEASE_PATH)
    )
    # Compare as text, so that the order of words and fields matters and 84 differs from 84.0.
    assert json.dumps(exported) == json.dumps(published)


def test_validate_finds_one_violation_in_release(run_chainkit, mirror_directory):
    [finding] = json.loads(run_chainkit("validate", RELEASE_PATH, "--json", status=1).stdout)
    assert (finding["word"], finding["code"]) == ("prospect", "empty-feature")


def test_rule_violations_yield_one_finding_each_and_block_import(run_chainkit, chainkit_home):
    path = SAMPLES_DIRECTORY / "rule-breaks.json"
    findings = json.loads(run_chainkit("validate", path, "--json", status=1).stdout)
    words = [word["wordform"] for word in json.loads(path.read_bytes())["content"]]
    assert [finding["word"] for finding in findings] == words[1:]
    assert list(findings[0]) == ["word", "sense", "code", "message"]
    assert "nothing was imported" in run_chainkit("import", path, status=1).stderr
    assert not (chainkit_home / "project").exists()


def test_export_handles_empty_and_single_word_project(run_chainkit, spanish_workspace, tmp_path):
    assert "Nothing to export" in run_chainkit("export", "-o", "out.json", status=1).stderr
    assert not (tmp_path / "out.json").exists()
    submit_annotation(spanish_workspace, "ana", "hoja")
    report = json.loads(run_chainkit("export", "-o", "out.json", "--json").stdout)
    assert (report["format"], report["words"]) == ("chainnet", 1)
    assert "1 word, 0 faults" in run_chainkit("validate", "out.json").stdout
    piped = run_chainkit("export", "--format", "chainnet", "-o", "/dev/stdout").stdout
    assert piped == (tmp_path / "out.json").read_text("utf-8")
    run_chainkit("export", "-o", "out.pdf", status=2)


def test_annotation_count_matches_sum_over_partitions():
    def count_by_partitions(n):
        # If the first sense's tree has k senses, it has k^(k-2) · 2^(k-1) · k configurations.
        terms = (
            comb(n - 1, k - 1) * (2 * k) ** (k - 1) * count_by_partitions(n - k)
            for k in range(1, n + 1)
        )
        return sum(terms) if n else 1

    assert [count_possible_parses(n) for n in range(1, 11)] == [
        count_by_partitions(n) for n in range(1, 11)
    ]
    assert [count_possible_parses(n) for n in (2, 3, 4)] == [5, 49, 729]
    assert round(count_possible_parses(10) / 10**9) == 794


def test_coverage_reproduces_paper_table_1(run_chainkit, real_workspace):
    rows = json.loads(run_chainkit("coverage", "--source", "chainnet", "--json").stdout)
    assert [round(100 * row["coverage"]) for row in rows[:9]] == [
        26,
        50,
        89,
        93,
        93,
        96,
        99,
        98,
        95,
    ]
    assert sum(row["annotated"] for row in rows) == 6500


def test_coverage_reports_words_missing_from_lexicon(run_chainkit, spanish_workspace):
    result = run_chainkit("coverage", "--source", SAMPLES_DIRECTORY / "awkward-text.json")
    assert "0 of 12 polysemous words" in result.stdout
    assert "not counted: awkward" in result.stderr


def test_legacy_encoded_table_requires_encoding_option(run_chainkit, spanish_workspace, tmp_path):
    word = make_star_word(spanish_workspace, "ratón")
    (tmp_path / "a.csv").write_text(encode_sense_table([word]).decode("utf-8-sig"), "cp1252")
    for command in ("coverage",), ("export", "-o", "a.json"):
        assert "--encoding" in run_chainkit(*command, "--source", "a.csv", status=1).stderr
        run_chainkit(*command, "--source", "a.csv", "--encoding", "cp1252")
    assert list(spanish_workspace.read_file(tmp_path / "a.json")) == [word]
