import asyncio

import pytest


@pytest.fixture(autouse=True)
async def use_eager_tasks():
    """Start tasks eagerly, as `App.run` does in a terminal and `App.run_test` does not."""
    asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
