"""A circuit breaker on the run's clock. (pybreaker and purgatory read the wall clock.)"""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from chaosplay.layers.call import Caller, Reply, Turn
from chaosplay.scenario.layers import Breaker
from chaosplay.trace.events import BreakerState, microseconds


class BreakerOpenError(Exception):
    pass


class Permit(NamedTuple):
    era: int
    probe: bool


class Circuit:
    """The breaker's rules, with time as an argument."""

    def __init__(self, settings: Breaker, on_change: Callable[[float, BreakerState], None]) -> None:
        self.settings = settings
        self.state: BreakerState = "closed"
        self.cools_at = 0.0
        self._on_change = on_change
        self._failures = self._probes = 0
        # Counts transitions. A result from an earlier era says nothing of the present one.
        self._era = 0

    def tick(self, now: float) -> None:
        if self.state == "open" and now >= self.cools_at:
            self._become("half_open", self.cools_at)

    def admit(self, now: float) -> Permit | None:
        self.tick(now)
        if self.state == "closed":
            return Permit(self._era, probe=False)
        if self.state == "half_open" and self._probes < self.settings.probes:
            self._probes += 1
            return Permit(self._era, probe=True)
        return None

    def succeeded(self, permit: Permit, now: float) -> None:
        if permit.era == self._era:
            self._failures = 0
            if permit.probe:
                self._become("closed", now)

    def failed(self, permit: Permit, now: float) -> None:
        if permit.era == self._era:
            self._failures += 1
            if permit.probe or self._failures >= self.settings.threshold:
                self.cools_at = microseconds(now + self.settings.cooldown)
                self._become("open", now)

    def cancelled(self, permit: Permit) -> None:
        if permit.era == self._era and permit.probe:
            self._probes -= 1

    def retire(self, now: float) -> None:
        """The breaker was switched off. Calls still on their way pass through it unheard."""
        if self.state != "closed":
            self._become("closed", now)
        self._on_change = lambda at, state: None

    def _become(self, state: BreakerState, now: float) -> None:
        self.state, self._failures, self._probes = state, 0, 0
        self._era += 1
        self._on_change(now, state)


def with_breaker(circuit: Circuit, inner: Caller) -> Caller:
    async def call(turn: Turn) -> Reply:
        recorder = turn.recorder
        permit = circuit.admit(recorder.now())
        if permit is None:
            turn.note("rejected")
            raise BreakerOpenError("The breaker is open, so nothing was sent.")
        if permit.probe:
            turn.note("probe")
        try:
            reply = await inner(turn)
        except Exception:
            was_open = circuit.state == "open"
            circuit.failed(permit, recorder.now())
            if circuit.state == "open" and not was_open:
                # So that the trace shows half-open on time, even if no call comes then.
                cools_at = circuit.cools_at
                asyncio.get_running_loop().call_at(recorder.origin + cools_at, circuit.tick, cools_at)
            raise
        except BaseException:
            circuit.cancelled(permit)
            raise
        circuit.succeeded(permit, recorder.now())
        return reply

    return call
