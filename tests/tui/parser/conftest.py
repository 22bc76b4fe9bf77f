from tests.runs.conftest import annotated_workspace  # noqa: F401
