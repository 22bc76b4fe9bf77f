import pytest

from chainkit.tui.pages import PAGES
from tests.tui.malformed_project import populate_malformed_project
from tests.tui.monkey import run_monkey_test


@pytest.mark.parametrize("page", [page.name for page in PAGES if page.name != "annotate"])
async def test_screen_does_not_crash_on_random_input(synthetic_workspace, page):
    await run_monkey_test(
        populate_malformed_project(synthetic_workspace), page, step_count=40, seed=0
    )


async def test_annotate_submits_only_valid_words_on_random_input(synthetic_workspace):
    assert (
        await run_monkey_test(
            populate_malformed_project(synthetic_workspace), "annotate", step_count=200, seed=0
        )
        > 0
    )
