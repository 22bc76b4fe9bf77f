import os
import signal

import pytest

from chainkit.project.submissions import submit_readings
from chainkit.runs.run import list_runs
from chainkit.workspace import Workspace
from tests.runs.support import add_test_jobs, make_star_annotation


@pytest.fixture
def project(monkeypatch):
    add_test_jobs(monkeypatch)
    project = Workspace.open().project
    yield project
    for run in list_runs(project):
        if run.get_status().is_alive and run.history.started.pid > 0:
            os.kill(run.history.started.pid, signal.SIGKILL)


@pytest.fixture
def annotated_workspace(spanish_workspace):
    """The Spanish project, with every sense of every word a metaphor of its first."""
    for word in spanish_workspace.lexicon.iter_words(min_senses=2):
        submit_readings(spanish_workspace.project, "ana", (make_star_annotation(word),))
    return spanish_workspace
