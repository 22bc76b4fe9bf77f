import subprocess
import sys

import pytest

from chainkit.tui.background import run_in_daemon_thread

BLOCKED_THREAD_SCRIPT = """
import asyncio, threading
from chainkit.tui.background import run_in_daemon_thread

async def main():
    asyncio.create_task(run_in_daemon_thread(threading.Event().wait))
    await asyncio.sleep(0)

asyncio.run(main())
"""


async def test_run_in_daemon_thread_propagates_result_and_exception():
    assert await run_in_daemon_thread(lambda: 3) == 3
    with pytest.raises(ZeroDivisionError):
        await run_in_daemon_thread(lambda: 1 / 0)


def test_run_in_daemon_thread_does_not_block_exit():
    process = subprocess.run(
        [sys.executable, "-c", BLOCKED_THREAD_SCRIPT], capture_output=True, timeout=120
    )
    assert (process.returncode, process.stderr) == (0, b"")
