"""A limit on total time."""

import asyncio
from collections.abc import Awaitable, Callable

from chaosplay.layers.call import Caller, Reply, Turn
from chaosplay.scenario.layers import Deadline
from chaosplay.text import seconds
from chaosplay.trace.events import DeadlineSet, microseconds

Detach = Callable[[Caller, Turn], Awaitable[Reply]]


class DeadlineTimeoutError(TimeoutError):
    pass


def with_deadline(settings: Deadline, inner: Caller, detach: Detach | None) -> Caller:
    """`detach` runs the inner call so that it survives the deadline, as one in a thread does."""
    message = f"The deadline of {seconds(settings.limit)} passed."

    async def call(turn: Turn) -> Reply:
        recorder, now = turn.recorder, turn.recorder.time()
        expires = settings.limit + (turn.call_began if settings.scope == "call" else now)
        if microseconds(expires - now) <= 0:
            turn.note("deadline")
            raise DeadlineTimeoutError(message)
        recorder.emit(DeadlineSet(recorder.now(), turn.call, microseconds(expires - recorder.origin)))
        try:
            async with asyncio.timeout_at(expires) as timeout:
                return await (detach(inner, turn) if detach else inner(turn))
        except TimeoutError:
            if not timeout.expired():
                raise
        turn.note("left_running" if detach else "deadline")
        raise DeadlineTimeoutError(message)

    return call
