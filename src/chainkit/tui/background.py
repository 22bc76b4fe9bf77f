"""Background threads for slow reads, which do not delay process exit."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread


async def run_in_daemon_thread[T](function: Callable[[], T]) -> T:
    """Call `function` in a daemon thread, and return its result.

    Unlike with `asyncio.to_thread`, the thread is not joined at exit, so `function` must not write.
    """
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def resolve_future() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    Thread(target=resolve_future, daemon=True).start()
    return await asyncio.wrap_future(future)
