import json


def parse_statuses(result):
    return {row["name"]: row["status"] for row in json.loads(result.stdout)}


def test_data_status_downloads_nothing(run_chainkit, chainkit_home):
    assert parse_statuses(run_chainkit("data", "status", "--json"))["chainnet"] == "missing"
    assert "no such directory" in run_chainkit("data", "status", CHAINKIT_MIRROR="nowhere").stdout
    assert not chainkit_home.exists()


def test_data_fetch_reports_each_failure(run_chainkit):
    result = run_chainkit("data", "fetch", "chainnet", "study", "--json", status=1)
    assert parse_statuses(result) == {"chainnet": "missing", "study": "missing"}
    assert "chainnet.json" in result.stderr and "author.pkl" in result.stderr
    assert "wordnet, chainnet, study" in run_chainkit("data", "fetch", "chainet", status=2).stderr


def test_data_fetch_indexes_mirrored_dataset(run_chainkit, mirror_directory):
    before = run_chainkit("data", "status", "--json", CHAINKIT_MIRROR=str(mirror_directory))
    expected = {"wordnet": "found", "chainnet": "found", "study": "ready", "semcor": "ready"}
    assert parse_statuses(before) == expected | dict.fromkeys(
        ["wsd-eval", "impli", "figqa"], "ready"
    )
    assert (
        "is ready"
        in run_chainkit("data", "fetch", "chainnet", CHAINKIT_MIRROR=str(mirror_directory)).stdout
    )
    assert parse_statuses(run_chainkit("data", "status", "--json"))["chainnet"] == "ready"
