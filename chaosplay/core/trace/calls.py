"""One call, as its events describe it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Any, NamedTuple

from chaosplay.core.trace.events import Ending, LayerActed, Met, Missing, Outcome, WaitSource

BY_A_BACKUP = "answered by"
"""How the reason of a call begins if a backup has answered it."""


@dataclass(slots=True)
class Attempt:
    """One try on the client's side. Its times are seconds on the run's clock, or None until they come."""

    number: int
    """Its index among the call's attempts."""
    step: int
    provider: str
    start: float
    sent: float | None
    """When it got a connection from the pool. It stays None if it never gets one."""
    branch: int = 0
    """Which of a hedge's tries it belongs to, or 0 outside a hedge."""
    site: int = 0
    """The id of the site at which a program began its step, or 0."""
    end: float | None = None
    answered: float | None = None
    """When the reply's headers arrived."""
    status: int | None = None
    headers: tuple[tuple[str, str], ...] = ()
    ending: int | Ending | None = None
    hopeless: bool = False
    met: Met = None
    ended_by_gateway: bool = False
    dropped_at: float | None = None
    """When a gateway dropped its connection without telling the client."""
    chunks: list[float] = field(default_factory=list)
    """When each chunk of its stream arrived."""

    @property
    def result(self) -> str:
        return str(self.ending or "")

    def pool_wait(self, now: float) -> float:
        """Returns how long it has waited for a connection."""
        if self.sent is not None:
            return self.sent - self.start
        if self.end is not None:
            return self.end - self.start
        return now - self.start


@dataclass(slots=True)
class Backoff:
    """A wait that a layer or a library made before an attempt."""

    start: float
    layer: str
    source: WaitSource
    planned: float | None
    after: int
    """How many attempts came before it, up to the one that it follows."""
    branch: int = 0
    by: str = ""
    """Names a program's "outer" layer, where its stack shows which it is."""
    end: float | None = None

    @property
    def retrier(self) -> str:
        """Its layer, by the most exact name that is known."""
        return self.by or self.layer

    @property
    def was_asked_for(self) -> bool:
        """Whether the provider chose its length."""
        return self.source in ("retry-after", "retry-after-ms")


class Spent(NamedTuple):
    """A stretch of a call's duration, and what it was spent on."""

    seconds: float
    on: Attempt | Backoff
    is_in_the_pool: bool = False
    """The attempt was waiting for a connection."""


@dataclass(slots=True)
class Call:
    """What the user's code made: its attempts and waits, and its outcome once it has ended."""

    id: int
    start: float
    steps: int = 1
    inferred: bool = False
    end: float | None = None
    duration: float | None = None
    outcome: Outcome | None = None
    error: str | None = None
    reason: str = ""
    content: str = ""
    repeated: bool = False
    missing: Missing | None = None
    requests: int = 0
    late_requests: int = 0
    """Requests that went out after the caller had given up."""
    steps_made: int = 1
    chunks: int = 0
    deadline: float | None = None
    attempts: list[Attempt] = field(default_factory=list)
    backoffs: list[Backoff] = field(default_factory=list)
    actions: list[LayerActed] = field(default_factory=list)
    costs: dict[int, float] | None = None
    """The cost of the last reply that each step received."""

    @property
    def useful_cost(self) -> float:
        """The cost of one reply for each step. It is nothing unless the call was answered."""
        return sum(self.costs.values()) if self.costs and self.answered else 0.0

    @property
    def is_hedged(self) -> bool:
        return any(acted.action == "hedge" for acted in self.actions)

    @property
    def turned_to_a_fallback(self) -> bool:
        return any(acted.action == "fallback" for acted in self.actions)

    @property
    def left_running(self) -> bool:
        """Whether a deadline gave up on work that it could not cancel."""
        return bool(self.actions) and any(acted.action == "left_running" for acted in self.actions)

    @property
    def answered_by_a_backup(self) -> bool:
        """A program's call may also be degraded with an answer of its own, and say that it fell short."""
        return self.outcome == "degraded" and self.reason.startswith(BY_A_BACKUP)

    @property
    def answered(self) -> bool:
        """Whether the caller got a full answer, from the primary or from a backup."""
        return self.outcome == "ok" or (self.outcome == "degraded" and bool(self.content))

    @property
    def retries(self) -> list[tuple[Attempt, Attempt]]:
        """Each attempt that was repeated, paired with its repeat. A turn to a fallback is not a repeat."""
        fallback_times = self._fallback_times()
        return [
            (one, other)
            for one, other in pairwise(self.attempts)
            if one.step == other.step and one.provider == other.provider and other.start not in fallback_times
        ]

    @property
    def retry_waits(self) -> list[Backoff]:
        """The waits before retries. A wait in a throttle's queue is not one."""
        waits = [wait for wait in self.backoffs if wait.source != "queue"]
        fallback_times = self._fallback_times()
        if not fallback_times:
            return waits
        # Seen from a server, the gap before a program's fallback looks like a backoff.
        fallbacks = {attempt.number for attempt in self.attempts if attempt.start in fallback_times}
        return [wait for wait in waits if not (wait.layer == "outer" and wait.after in fallbacks)]

    def _fallback_times(self) -> set[float]:
        return {acted.at for acted in self.actions if acted.action == "fallback"}

    def delivered(self, attempt: Attempt) -> bool:
        """Returns whether the caller got a good answer from this attempt. Status 200 does not show that."""
        if attempt.ending != 200 or self.outcome in (None, "wrong"):
            return False
        ended = attempt.end or 0
        if self.end is not None and ended > self.end:
            # The caller had given up by then.
            return False
        for later in islice(self.attempts, attempt.number + 1, None):
            # A hedge that began meanwhile, and was cancelled, is no sign that this one failed.
            is_losing_hedge = later.ending != 200 and later.start < ended and self.is_hedged
            if not is_losing_hedge:
                # If the call went on to its next step, it took this answer.
                return later.step > attempt.step
        return self.answered

    def time_spent(self) -> Iterator[Spent]:
        """Yields each stretch that its caller waited through. What went on after it ended is left out."""
        end = self.end or 0

        def until(moment: float | None) -> float:
            return end if moment is None else min(end, moment)

        for attempt in self.attempts:
            if attempt.sent != attempt.start:
                yield Spent(attempt.pool_wait(end), attempt, is_in_the_pool=True)
            if attempt.sent is not None and attempt.sent <= end:
                yield Spent(until(attempt.end) - attempt.sent, attempt)
        for wait in self.backoffs:
            if wait.start <= end:
                yield Spent(until(wait.end) - wait.start, wait)

    def spans(self) -> list[dict[str, Any]]:
        """Returns the call's attempts and waits as JSON, in the order in which they came."""
        placed: list[tuple[float, dict[str, Any]]] = []
        for attempt in self.attempts:
            placed += [(attempt.number, span) for span in _attempt_spans(attempt)]
        for backoff in self.backoffs:
            # It lies between the attempt that it follows and the next.
            placed.append((backoff.after - 0.5, _backoff_span(backoff)))
        placed.sort(key=lambda entry: entry[0])
        return [span for _, span in placed]

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "start": self.start,
            "duration": self.duration,
            "outcome": self.outcome,
            "error": self.error,
            "reason": self.reason,
            "content": self.content,
            "requests": self.requests,
            "late_requests": self.late_requests,
            "chunks": self.chunks,
            "inferred": self.inferred,
            "spans": self.spans(),
        }


def _attempt_spans(attempt: Attempt) -> Iterator[dict[str, Any]]:
    left_the_pool = attempt.end if attempt.sent is None else attempt.sent
    if attempt.sent != attempt.start:
        yield {"kind": "pool", "start": attempt.start, "end": left_the_pool}
    if left_the_pool is not None:
        yield {
            "kind": "attempt",
            "start": left_the_pool,
            "end": attempt.end,
            "provider": attempt.provider,
            "step": attempt.step,
            "status": attempt.status,
            "result": attempt.result or None,
        }


def _backoff_span(backoff: Backoff) -> dict[str, Any]:
    return {
        "kind": "backoff",
        "start": backoff.start,
        "end": backoff.end,
        "layer": backoff.layer,
        "source": backoff.source,
        "planned": backoff.planned,
    }
