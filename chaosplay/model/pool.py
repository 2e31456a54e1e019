"""httpcore's connection pool: first come, first served."""

import asyncio
from collections import OrderedDict


class Pool:
    def __init__(self, size: int) -> None:
        self._free = size
        self._waiting: OrderedDict[asyncio.Future[bool], None] = OrderedDict()

    def take(self) -> bool:
        if not self._free:
            return False
        self._free -= 1
        return True

    async def wait(self, timeout: float) -> bool:
        """True with a connection, False if the timeout came first."""
        loop = asyncio.get_running_loop()
        granted: asyncio.Future[bool] = loop.create_future()
        self._waiting[granted] = None

        def time_out() -> None:
            if not granted.done():
                granted.set_result(False)

        timer = loop.call_later(timeout, time_out)
        try:
            return await granted
        except asyncio.CancelledError:
            if not granted.cancelled() and granted.result():
                self.give_back()
            raise
        finally:
            timer.cancel()
            self._waiting.pop(granted, None)

    def give_back(self) -> None:
        while self._waiting:
            granted, _ = self._waiting.popitem(last=False)
            if not granted.done():
                granted.set_result(True)
                return
        self._free += 1
