import json

import pytest

from chainkit.chains.model import Label
from chainkit.project.queues import list_assignments
from tests.fault_injection import run_forked_command
from tests.project_factories import submit_annotation


def test_queue_list_hides_overlap_from_blind_annotator(spanish_workspace, run_chainkit):
    run_chainkit("queue", "create", "--for", "ana", "--for", "ben", "--size", 6, "--overlap", "50%")
    spanish_workspace.save_annotator("ana")
    (batch,) = json.loads(run_chainkit("queue", "list", "--json").stdout)
    assert "overlap" not in batch
    assert [entry["name"] for entry in batch["annotators"]] == ["ana"]
    (batch,) = json.loads(run_chainkit("queue", "list", "--json", "--unblind").stdout)
    assert len(batch["overlap"]) == 3


@pytest.mark.parametrize(
    "command", ["agree", "adjudicate list", "adjudicate accept", "queue notes"]
)
@pytest.mark.parametrize("options", [(), ("--json",)])
def test_reports_omit_words_of_blind_queue(spanish_workspace, command, options):
    run_forked_command(
        "queue", "create", "--for", "ana", "--for", "ben", "--size", 6, "--overlap", "50%"
    )
    ana_forms, ben_forms = (
        list_assignments(spanish_workspace.project, name)[0].words for name in ("ana", "ben")
    )
    overlap = sorted(set(ana_forms) & set(ben_forms))
    submit_annotation(spanish_workspace, "ana", overlap[0], viewed_sources=("ben",))
    for form in ben_forms:
        submit_annotation(spanish_workspace, "ben", form, Label.METONYMY, note="unsure")

    def find_named_forms(annotator, *extra_options):
        spanish_workspace.save_annotator(annotator)
        status, output = run_forked_command(*command.split(), *options, *extra_options)
        assert status == 0, output
        return [form for form in ana_forms if form in output]

    assert find_named_forms("ana") == []
    assert find_named_forms("ana", "--unblind") == find_named_forms("lead") != []
