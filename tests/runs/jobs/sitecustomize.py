"""With this directory on PYTHONPATH, every process registers the tests' kinds of run."""

from job_kinds import JOB_KINDS

from chainkit.runs.registry import RUN_KINDS

RUN_KINDS.update(JOB_KINDS)
