"""Blocking calls, in threads that nothing ever waits for."""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


async def in_thread(work: Callable[[], T]) -> T:
    """Like asyncio.to_thread, but with no limit on threads, and none of them delays the program's exit."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[tuple[T] | BaseException] = loop.create_future()

    def settle(outcome: tuple[T] | BaseException) -> None:
        if not future.done():
            future.set_result(outcome)

    def run() -> None:
        outcome: tuple[T] | BaseException
        try:
            outcome = (work(),)
        except BaseException as error:
            outcome = error
        # The run may be over, and its loop closed, long before the thread is.
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(settle, outcome)

    threading.Thread(
        target=contextvars.copy_context().run, args=(run,), name="chaosplay-call", daemon=True
    ).start()
    outcome = await future
    if isinstance(outcome, Exception):
        raise outcome
    if isinstance(outcome, BaseException):
        raise RuntimeError(f"the call ended with {outcome!r}")
    return outcome[0]
