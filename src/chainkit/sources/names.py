"""The names of the built-in sources."""

PUBLISHED = "chainnet"
SAMPLE = "sample"
MODEL = "model"
STUDY = "study"
"""The prefix of `study:RATER`."""
RUN = "run"
"""The prefix of `run:NAME`."""
