"""Models the connection pools of httpcore2, beneath the SDKs, and of httpcore, beneath httpx.

httpcore2 is fair: a connection that comes free goes to the request that has waited longest.

httpcore offers an idle connection to all that wait. They race for it, and a caller that goes straight on
to its next request gets there first. Those that lose wait again, with their pool timeout started afresh.

In either pool only the first in line can win a connection, or time out next. So the model wakes and times
that one alone, and stays fast however many wait.
"""

import asyncio
from collections import deque
from typing import Literal

from chaosplay.core.clock.virtual import waiting_for_pool

_Offer = Literal["granted", "race", "timeout"]
"""The first in line is given a connection, may race for one, or has waited too long."""

# httpcore yields at two locks and at a write, before anything is sent. To connect takes at least as many.
_YIELDS_BEFORE_SENDING = 3


class Pool:
    """Counts one client's free connections, and queues the attempts that find none."""

    def __init__(self, size: int, fair: bool, timeout: float) -> None:
        self._size = size
        self._free = size
        self._fair = fair
        self._timeout = timeout
        self._loop = asyncio.get_running_loop()
        # Each waiter stands here with the moment at which it began to wait.
        self._waiting: deque[tuple[float, asyncio.Future[_Offer]]] = deque()
        self._last_race = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def unused_copy(self) -> "Pool":
        return Pool(self._size, self._fair, self._timeout)

    def take(self) -> bool:
        """Takes a connection if one is free, and returns whether one was."""
        if not self._free:
            return False
        self._free -= 1
        return True

    async def wait(self) -> bool:
        """Waits in line for a connection. Returns False if the pool timeout comes first."""
        has_lost_a_race = False
        while True:
            waiter: asyncio.Future[_Offer] = self._loop.create_future()
            if has_lost_a_race:
                self._waiting.appendleft((self._loop.time(), waiter))
            else:
                self._waiting.append((self._loop.time(), waiter))
            self._time_the_first()
            try:
                offer = await waiter
            except asyncio.CancelledError:
                if not waiter.cancelled():
                    self._pass_on(waiter.result())
                self._time_the_first()
                raise
            if offer == "timeout":
                return False
            if offer == "granted" or self.take():
                return True
            has_lost_a_race = True

    async def hand_over(self, connects_late: bool) -> None:
        """Yields as the library does between getting a connection and sending on it.

        That is what lets a hedge cancel its queued loser unsent. It happens on httpx, and where the loser
        `connects_late`: it must open a new connection, and the winner returns before it has.
        """
        if connects_late or not self._fair:
            for _ in range(_YIELDS_BEFORE_SENDING):
                await asyncio.sleep(0)

    def give_back(self, still_open: bool) -> None:
        """Frees a connection. Only one that is still open is raced for; a new one goes to the first."""
        if still_open and not self._fair:
            self._last_race = self._loop.time()
            self._free += 1
            if self._waiting:
                self._offer("race")
        elif not (self._waiting and self._offer("granted")):
            self._free += 1

    def _pass_on(self, offer: _Offer) -> None:
        """Passes on an offer whose waiter was cancelled before it could wake."""
        if offer == "granted":
            self.give_back(still_open=False)
        elif offer == "race" and self.take():
            self.give_back(still_open=True)

    def _offer(self, offer: _Offer) -> bool:
        """Wakes the first in line, and returns whether there was one."""
        self._drop_the_cancelled()
        if not self._waiting:
            return False
        _, waiter = self._waiting.popleft()
        waiter.set_result(offer)
        self._time_the_first()
        return True

    def _drop_the_cancelled(self) -> None:
        while self._waiting:
            _, waiter = self._waiting[0]
            if not waiter.done():
                return
            self._waiting.popleft()

    def _time_the_first(self) -> None:
        """Sets the pool's one timer to the timeout of the first in line."""
        self._drop_the_cancelled()
        if self._timer:
            self._timer.cancel()
        if self._waiting:
            began, _ = self._waiting[0]
            due = max(began, self._last_race) + self._timeout
            token = waiting_for_pool.set(True)
            self._timer = self._loop.call_at(due, self._offer, "timeout")
            waiting_for_pool.reset(token)
