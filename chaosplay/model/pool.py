"""The connection pools of httpcore2, beneath the SDK, and of httpcore, beneath httpx."""

import asyncio
from collections import OrderedDict
from typing import Literal

from chaosplay.clock.virtual import waiting_for_pool

_Turn = Literal["granted", "race", "timeout"]


class Pool:
    """First come, first served; but httpcore is not `fair`: it offers an idle connection to all.

    They race for it, and a caller that goes straight on to its next request gets there first. Those
    that lose wait again, with their pool timeout started afresh.
    """

    def __init__(self, size: int, fair: bool) -> None:
        self._free, self._fair = size, fair
        self._waiting: OrderedDict[asyncio.Future[_Turn], None] = OrderedDict()

    def take(self) -> bool:
        if not self._free:
            return False
        self._free -= 1
        return True

    async def wait(self, timeout: float) -> bool:
        """True with a connection, False if the timeout came first."""
        while (turn := await self._next_turn(timeout)) == "race":
            if self.take():
                return True
        return turn == "granted"

    def give_back(self, still_open: bool) -> None:
        race = still_open and not self._fair
        while self._waiting:
            waiter, _ = self._waiting.popitem(last=False)
            if not waiter.done():
                waiter.set_result("race" if race else "granted")
                if not race:
                    return
        self._free += 1

    async def _next_turn(self, timeout: float) -> _Turn:
        loop = asyncio.get_running_loop()
        waiter: asyncio.Future[_Turn] = loop.create_future()
        self._waiting[waiter] = None

        def time_out() -> None:
            if not waiter.done():
                waiter.set_result("timeout")

        token = waiting_for_pool.set(True)
        timer = loop.call_at(loop.time() + timeout, time_out)
        waiting_for_pool.reset(token)
        try:
            return await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled() and waiter.result() == "granted":
                self.give_back(still_open=False)
            raise
        finally:
            timer.cancel()
            self._waiting.pop(waiter, None)
