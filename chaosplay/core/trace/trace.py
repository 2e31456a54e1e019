"""A run's events, folded into calls and running totals as they come.

An event may do two things, and a table at the end of this file lists each: it fills in the `Call` that it
belongs to, and it counts towards the run as a whole. A long run remembers only some of its calls, so the
first is skipped for the others. The second never is, which keeps the run's figures true.
"""

import math
import operator
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from typing import Any

from chaosplay.core.trace import events as e
from chaosplay.core.trace.breakers import BreakerCounts
from chaosplay.core.trace.calls import Attempt, Backoff, Call
from chaosplay.core.trace.stats import PERCENTILES, Summary, Totals, percentile

# Forgetting goes through every event, so it waits until this many times `keep` calls are held.
_FORGET_AT = 1.25
_OUTSIDE_A_HEDGE = 0


class Trace:
    """What has happened in a run so far.

    It remembers every call, unless it is told otherwise: with `keep`, about that many of the latest, and
    with `every`, one in so many. Its counts always cover them all.
    """

    def __init__(self, events: Iterable[e.Event] = (), keep: int | None = None, every: int = 1) -> None:
        self.keep = keep
        self.every = every
        self.events: list[e.Event] = []
        self.calls: dict[int, Call] = {}
        self.in_order: list[Call] = []
        """The same calls, in the order in which they started."""
        self.breaker: list[e.BreakerChanged] = []
        """The changes of every replica's breaker."""
        self.breaker_counts = BreakerCounts()
        self.changes: list[e.ScenarioChanged] = []
        self.now = 0.0
        self.ended: e.RunEnded | None = None
        # Sorted moments, so that a chart counts any stretch of time with two bisections.
        self.first_requests: list[float] = []
        self.retry_requests: list[float] = []
        self.gateway_cuts: list[float] = []
        self.refusals: dict[tuple[str, str], list[float]] = {}
        """When requests were turned away, by the provider and by the limit that they met."""
        self.ends: dict[e.Outcome, list[float]] = {outcome: [] for outcome in e.OUTCOMES}
        self.queue: list[tuple[float, int]] = []
        """Each moment at which the primary's queue changed, with its new depth."""
        self.firsts: dict[str, tuple[float, Call]] = {}
        """When each action, outcome and kind of wait first came, and in which call."""
        self.totals = Totals()
        self.most_attempts = 0
        self.deepest_queue = 0
        self._durations: list[float] = []
        self._sorted_durations = 0
        self.extend(events)

    def extend(self, events: Iterable[e.Event]) -> None:
        """Takes in the run's next events."""
        for event in events:
            if event.at > self.now:
                self.now = event.at
            if self.every == 1:
                self.events.append(event)
            kind = type(event)
            if kind in _ADD_TO_CALL and (call := self.calls.get(getattr(event, "call", -1))):
                _ADD_TO_CALL[kind](self, call, event)
            if kind in _ADD_TO_RUN:
                _ADD_TO_RUN[kind](self, event)
        if self.keep and len(self.calls) > _FORGET_AT * self.keep:
            self._forget_oldest(len(self.calls) - self.keep)

    # What each event does to its call.

    def _start_attempt(self, call: Call, event: e.AttemptStarted) -> None:
        if event.step < call.steps_made:
            _end_backoffs(call, event.at, event.branch)
        else:
            # A new step leaves all of the last one's tries behind.
            _end_backoffs(call, event.at, _OUTSIDE_A_HEDGE)
            self.totals.later_steps += self.every * (event.step + 1 - call.steps_made)
            call.steps_made = event.step + 1
        sent = None if event.queued else event.at
        if event.queued:
            self.firsts.setdefault("pool", (event.at, call))
        number = len(call.attempts)
        attempt = Attempt(number, event.step, event.provider, event.at, sent, event.branch, event.site)
        call.attempts.append(attempt)
        self.most_attempts = max(self.most_attempts, number + 1)

    def _send_attempt(self, call: Call, event: e.AttemptSent) -> None:
        call.attempts[event.attempt].sent = event.at

    def _answer_attempt(self, call: Call, event: e.AttemptAnswered) -> None:
        attempt = call.attempts[event.attempt]
        attempt.answered = event.at
        attempt.status = event.status
        attempt.headers = event.headers

    def _end_attempt(self, call: Call, event: e.AttemptEnded) -> None:
        attempt = call.attempts[event.attempt]
        attempt.end = event.at
        attempt.ending = event.result
        attempt.hopeless = event.hopeless

    def _receive_chunk(self, call: Call, event: e.ChunkReceived) -> None:
        if call.end is None:
            call.chunks += 1
        # An agent hands chunks on through a queue, so the next attempt may already have begun.
        for attempt in reversed(call.attempts):
            if attempt.branch == event.branch and attempt.status == 200:
                attempt.chunks.append(event.at)
                return

    def _start_backoff(self, call: Call, event: e.BackoffStarted) -> None:
        _end_backoffs(call, event.at, event.branch)
        self.firsts.setdefault("turn" if event.source == "queue" else "retry", (event.at, call))
        after = _attempts_before_backoff(call, event.branch)
        wait = Backoff(event.at, event.layer, event.source, event.planned, after, event.branch, event.by)
        call.backoffs.append(wait)

    def _set_deadline(self, call: Call, event: e.DeadlineSet) -> None:
        call.deadline = event.expires

    def _add_action(self, call: Call, event: e.LayerActed) -> None:
        call.actions.append(event)
        self.firsts.setdefault(event.action, (event.at, call))
        # A wait goes on beside a new hedge, and in a thread that was left running.
        if not (call.left_running or event.action == "hedge"):
            _end_backoffs(call, event.at, event.branch)

    def _fail_connection(self, call: Call, event: e.ConnectionFailed) -> None:
        _note_what_was_met(call, event.met)

    def _add_request(self, call: Call, event: e.RequestArrived) -> None:
        call.requests += 1
        if call.end is not None:
            call.late_requests += 1
        _note_what_was_met(call, event.met)
        if isinstance(event.met, str):
            self.firsts.setdefault(event.met, (event.at, call))

    def _cut_at_gateway(self, call: Call, event: e.GatewayGaveUp) -> None:
        self.firsts.setdefault("silent drop" if event.silently else "gateway", (event.at, call))
        self.gateway_cuts.append(event.at)
        of_its_step = [attempt for attempt in call.attempts if attempt.step == event.step]
        if event.number < len(of_its_step):
            of_its_step[event.number].ended_by_gateway = True
            if event.silently:
                of_its_step[event.number].dropped_at = event.at

    def _add_cost(self, call: Call, event: e.Billed) -> None:
        if not event.received:
            return
        # A program's call may be dated back to before its last reply has ended, and so be counted already.
        counted = call.useful_cost
        if call.costs is None:
            call.costs = {}
        call.costs[event.step] = event.cost
        self.totals.useful_cost += self.every * (call.useful_cost - counted)

    def _end_call(self, call: Call, event: e.CallEnded) -> None:
        if not call.left_running:
            _end_backoffs(call, event.at, _OUTSIDE_A_HEDGE)
        call.end = event.at
        call.duration = event.duration
        call.outcome = event.outcome
        call.error = event.error
        call.reason = event.reason
        call.content = event.content
        call.repeated = event.repeated
        call.missing = event.missing
        self.totals.useful_cost += self.every * call.useful_cost
        self.firsts.setdefault(event.outcome, (event.at, call))

    # What each event does to the run.

    def _start_call(self, event: e.CallStarted) -> None:
        self.totals.calls += 1
        if event.call % self.every == 0:
            call = Call(event.call, event.at, event.steps, event.inferred)
            self.calls[call.id] = call
            self.in_order.append(call)

    def _count_request(self, event: e.RequestArrived) -> None:
        self.totals.requests[event.provider] += 1
        if isinstance(event.met, str) and event.met != "healthy":
            self.refusals.setdefault((event.provider, event.met), []).append(event.at)
        if event.retry:
            self.retry_requests.append(event.at)
        else:
            self.first_requests.append(event.at)

    def _count_outcome(self, event: e.CallEnded) -> None:
        self.totals.outcomes[event.outcome] += 1
        self.totals.waiting += event.duration
        self._durations.append(event.duration)
        self.ends[event.outcome].append(event.at)
        if event.outcome == "degraded":
            self.totals.degraded[event.reason] += 1
            if event.content:
                self.totals.by_backup += 1

    def _count_bill(self, event: e.Billed) -> None:
        self.totals.bills += 1
        self.totals.cost += event.cost
        # With no call whose outcome could tell, a reply that reached its client counts as useful.
        if event.call is None and event.received:
            self.totals.useful_cost += event.cost

    def _count_abandoned(self, event: e.RequestAbandoned) -> None:
        self.totals.abandoned += 1

    def _count_wasted_work(self, event: e.WorkWasted) -> None:
        self.totals.wasted += event.seconds

    def _change_queue(self, event: e.QueueChanged) -> None:
        if event.provider == e.PRIMARY:
            self.queue.append((event.at, event.depth))
            self.deepest_queue = max(self.deepest_queue, event.depth)

    def _change_breaker(self, event: e.BreakerChanged) -> None:
        self.breaker.append(event)
        self.breaker_counts.add(event)

    def _change_scenario(self, event: e.ScenarioChanged) -> None:
        self.changes.append(event)

    def _end_run(self, event: e.RunEnded) -> None:
        self.ended = event

    def _forget_oldest(self, count: int) -> None:
        """Drops so many calls, and all else from before the next one started."""
        since = self.in_order[count].start
        for call in self.in_order[:count]:
            self.calls.pop(call.id, None)
        del self.in_order[:count]
        self.events = [event for event in self.events if self._is_still_needed(event, since)]
        of_requests = (self.first_requests, self.retry_requests, self.gateway_cuts, *self.refusals.values())
        for moments in (*of_requests, *self.ends.values()):
            del moments[: bisect_left(moments, since)]
        # The last of the old changes stays, since it says how the queue or the breaker stood at `since`.
        old_depths = bisect_left(self.queue, (since, 0))
        del self.queue[: max(0, old_depths - 1)]
        old_states = sum(change.at < since for change in self.breaker)
        del self.breaker[: max(0, old_states - 1)]
        self.breaker_counts.forget_before(since)
        self._durations = [call.duration for call in self.in_order if call.duration is not None]
        self._sorted_durations = 0

    def _is_still_needed(self, event: e.Event, since: float) -> bool:
        call = getattr(event, "call", None)
        if call is not None:
            return call in self.calls
        # A change to the scenario holds for the rest of the run.
        return event.at >= since or type(event) is e.ScenarioChanged

    # What can be asked of a trace.

    def queue_at(self, moment: float) -> int:
        """Returns how many requests waited for one of the primary's slots."""
        known = bisect_right(self.queue, (moment, math.inf))
        return self.queue[known - 1][1] if known else 0

    @property
    def answers(self) -> list[float]:
        """The moments at which calls ended as ok."""
        return self.ends["ok"]

    @property
    def durations(self) -> list[float]:
        """The durations of the calls that have ended, shortest first."""
        if self._sorted_durations != len(self._durations):
            self._durations.sort()
            self._sorted_durations = len(self._durations)
        return self._durations

    @property
    def answered(self) -> float:
        """The share of calls with a full answer, from the primary or from a backup."""
        return (self.totals.outcomes["ok"] + self.totals.by_backup) / max(1, self.totals.calls)

    def forgotten_totals(self) -> dict[str, Any] | None:
        """Returns what the counts hold beyond the remembered events, so that a saved run can restore it."""
        if not self.forgotten:
            return None
        remembered = Trace(self.events).totals
        return vars(self.totals.combined(remembered, operator.sub))

    def restore(self, forgotten: Totals) -> None:
        """Adds the counts of the calls that a saved run had forgotten."""
        self.totals = self.totals.combined(forgotten, operator.add)

    @property
    def forgotten(self) -> int:
        """How many calls are counted, but not remembered."""
        return self.totals.calls - len(self.calls)

    @property
    def since(self) -> float:
        """The moment from which everything is remembered."""
        return self.in_order[0].start if self.forgotten and self.in_order else 0.0

    def summary(self, cold_start: float | None = None) -> Summary:
        """Computes the run's figures so far."""
        totals = self.totals
        ordered = self.durations
        calls = totals.calls
        requests = totals.requests.total()
        latency = {
            name: percentile(ordered, share) if ordered else None for name, share in PERCENTILES.items()
        }
        return Summary(
            calls=calls,
            requests=requests,
            ok=totals.outcomes["ok"],
            outcomes={name: totals.outcomes[name] for name in e.OUTCOMES if totals.outcomes[name]},
            amplification=requests / (calls + totals.later_steps) if calls else 0.0,
            abandoned=totals.abandoned,
            wasted=e.microseconds(totals.wasted),
            waiting=e.microseconds(totals.waiting),
            elapsed=self.now,
            degraded=dict(totals.degraded),
            samples=len(ordered),
            mean=e.microseconds(totals.waiting / totals.outcomes.total()) if ordered else None,
            cold_start=cold_start,
            cost=round(totals.cost, 9) if totals.bills else None,
            wasted_cost=round(max(0, totals.cost - totals.useful_cost), 9) if totals.bills else None,
            **latency,
        )


_ADD_TO_CALL: dict[type[e.Event], Callable[[Trace, Call, Any], None]] = {
    e.AttemptStarted: Trace._start_attempt,
    e.AttemptSent: Trace._send_attempt,
    e.AttemptAnswered: Trace._answer_attempt,
    e.AttemptEnded: Trace._end_attempt,
    e.ChunkReceived: Trace._receive_chunk,
    e.BackoffStarted: Trace._start_backoff,
    e.DeadlineSet: Trace._set_deadline,
    e.LayerActed: Trace._add_action,
    e.ConnectionFailed: Trace._fail_connection,
    e.RequestArrived: Trace._add_request,
    e.GatewayGaveUp: Trace._cut_at_gateway,
    e.Billed: Trace._add_cost,
    e.CallEnded: Trace._end_call,
}
_ADD_TO_RUN: dict[type[e.Event], Callable[[Trace, Any], None]] = {
    e.CallStarted: Trace._start_call,
    e.RequestArrived: Trace._count_request,
    e.CallEnded: Trace._count_outcome,
    e.Billed: Trace._count_bill,
    e.RequestAbandoned: Trace._count_abandoned,
    e.WorkWasted: Trace._count_wasted_work,
    e.QueueChanged: Trace._change_queue,
    e.BreakerChanged: Trace._change_breaker,
    e.ScenarioChanged: Trace._change_scenario,
    e.RunEnded: Trace._end_run,
}


def _note_what_was_met(call: Call, met: e.Met) -> None:
    """Notes what the provider did, on the attempt that has just been sent."""
    # Under a hedge, that need not be the latest to start. A call that no layer has acted on has no hedge.
    if call.actions:
        for attempt in call.attempts:
            if attempt.sent is not None and attempt.end is None and attempt.met is None:
                attempt.met = met
                return
    if call.attempts:
        call.attempts[-1].met = met


def _attempts_before_backoff(call: Call, branch: int) -> int:
    """Counts the call's attempts, up to the one that a new wait on this branch follows."""
    for attempt in reversed(call.attempts):
        if branch in (_OUTSIDE_A_HEDGE, attempt.branch):
            return attempt.number + 1
    return len(call.attempts)


def _end_backoffs(call: Call, at: float, branch: int) -> None:
    """Ends the wait that is under way on a branch. What happens outside a hedge ends those of all of them."""
    # Only a hedge has several waits under way at once. Looking at `actions` first is merely faster.
    candidates = call.backoffs if call.actions and call.is_hedged else call.backoffs[-1:]
    for backoff in candidates:
        if backoff.end is not None or branch not in (_OUTSIDE_A_HEDGE, backoff.branch):
            continue
        if call.left_running and backoff.planned is not None:
            # Threads left running overlap, so this event may belong to another of them.
            backoff.end = e.microseconds(backoff.start + backoff.planned)
        else:
            backoff.end = at
