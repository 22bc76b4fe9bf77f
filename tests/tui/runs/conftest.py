from tests.runs.conftest import annotated_workspace, project  # noqa: F401
