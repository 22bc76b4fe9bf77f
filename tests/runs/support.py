"""Test helpers that create runs of the kinds in jobs/, and write synthetic events and parses."""

import time
from importlib.util import find_spec
from pathlib import Path

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from chainkit.chains.model import Label
from chainkit.chains.parses import Parse, encode_forest
from chainkit.runs.registry import RUN_KINDS
from chainkit.runs.run import create_run_directory
from tests.runs.jobs.job_kinds import JOB_KINDS

JOBS_DIRECTORY = Path(__file__).parent / "jobs"

needs_models = pytest.mark.skipif(find_spec("torch") is None, reason="needs the models extra")


def add_test_jobs(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(JOBS_DIRECTORY))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.syspath_prepend(JOBS_DIRECTORY)
    for name, kind in JOB_KINDS.items():
        monkeypatch.setitem(RUN_KINDS, name, kind)


def make_run(project, name="first", kind="counter", seed=0, **options):
    return create_run_directory(project, kind, name, seed, options, {"words.txt": b"neck leaf"})


def append_events(run, *events):
    with run.history.path.open("ab") as file:
        file.writelines(msgspec.json.encode(event) + b"\n" for event in events)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "timed out waiting for the condition"
        time.sleep(0.03)


def make_star_annotation(word, label=Label.METAPHOR):
    """Make the first sense of `word` its prototype, and attach the others to it with `label`."""
    first, *other_senses = word.senses
    extended = (replace(sense, label=label, parent=first.id) for sense in other_senses)
    return replace(word, senses=(replace(first, label=Label.PROTOTYPE), *extended))


def make_parse(*readings, weights=None):
    """Return a parse whose n-best list is `readings`, with probabilities `weights` (default
    uniform).
    """
    forests = [encode_forest(word) for word in readings]
    sense_count = len(forests[0])
    edges = np.zeros((sense_count, sense_count, 3))
    for forest, weight in zip(forests, weights or [1 / len(forests)] * len(forests), strict=True):
        for index, (parent, label) in enumerate(forest):
            edges[index, parent, label] += weight
    return Parse.from_arrays(readings[0], forests, edges, "test")
