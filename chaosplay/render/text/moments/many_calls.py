"""The moments that might explain a run of many calls."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from chaosplay.analysis.gates.evidence import armed
from chaosplay.core.text import number, plural, rate, seconds
from chaosplay.core.trace.calls import Attempt, Call
from chaosplay.core.trace.events import PRIMARY, Ending
from chaosplay.core.trace.trace import Trace
from chaosplay.provider.reply_timing import capacity_of, reply_timing_of
from chaosplay.render.text.fleet import in_replicas, replicas_of
from chaosplay.render.text.moments.moment import Moment, Weight
from chaosplay.render.text.phrases import (
    ACTIONS,
    GATEWAY_GIVES_UP,
    GATEWAY_TELLS_NOBODY,
    fault_as_it_begins,
    outcome_counts,
    tell_action,
)
from chaosplay.results.result import Result
from chaosplay.scenario.faults.fault import Fault
from chaosplay.scenario.schema import Scenario

# Answers that come back within so many seconds of the provider need no remark.
_PROMPT_RECOVERY = 3
# So many retries within so many seconds are told as arriving together.
_BURST_SIZE = 20
_BURST_LENGTH = 0.01
# With fewer calls, the slowest says little about a tail.
_SAMPLES_FOR_A_TAIL = 20

# By their names in `Trace.firsts`: the events whose words are the same for any call.
_FIRSTS = {
    "gateway": (GATEWAY_GIVES_UP, "error", Weight.DECISIVE),
    "silent drop": (GATEWAY_TELLS_NOBODY, "error", Weight.DECISIVE),
    "token limit": ("the token limit is reached, and the provider answers 429", "error", Weight.DECISIVE),
    "pool": ("all connections are in use, so calls queue inside the client", "hint", Weight.MAJOR),
    "turn": ("the throttle makes calls wait their turn", "outer", Weight.NOTABLE),
}
# In a fleet, one replica's pool or throttle says nothing of the others'.
_FIRSTS_IN_A_FLEET = {
    "pool": "a replica has all its connections in use, so its calls queue",
    "turn": "a replica's throttle makes calls wait their turn",
}
# By the state that follows half-open.
_PROBE_RESULTS = {"open": "; it fails", "closed": "; it succeeds"}


def moments_of_many_calls(result: Result) -> Iterator[Moment]:
    trace = result.trace
    faults = list(_faults(result))
    if not result.facts.calls_are_guessed:
        # With no fault, the load itself is the cause of whatever goes wrong.
        # With several steps, the count of requests makes no sense without it.
        is_decisive = not faults or result.scenario.load.steps > 1
        yield Moment(
            0.0, _load(result.scenario), "text", Weight.DECISIVE if is_decisive else Weight.BACKGROUND
        )
        yield from _fleet(result.scenario)
    yield from faults
    yield from _faults_never_seen(result)
    if result.facts.is_seen_from_inside:
        yield from _breaker(result) if replicas_of(result) == 1 else _breakers(result)
    starts = [fault.start or 0.0 for fault in result.scenario.server.faults] if faults else []
    yield from _firsts(result, fault_began=min(starts, default=0.0))
    if trace.ended and trace.durations:
        yield from _ending(result)


def _load(scenario: Scenario) -> str:
    """Describes the load beside whatever limits the provider most."""
    load, server = scenario.load, scenario.server
    at_a_time = load.concurrency or 1
    about = "about " if load.arrivals == "poisson" else ""
    if load.rate and load.rate > 1:
        text = f"{about}{number(load.rate)} calls a second"
    elif load.rate:
        text = f"a call {about}every {seconds(1 / load.rate)}"
    elif at_a_time >= load.expected_calls:
        text = f"{plural(load.expected_calls, 'call')} start at once"
    else:
        text = f"{plural(load.expected_calls, 'call')}, {at_a_time:,} at a time"
    if load.steps > 1:
        text += f", each asking the model {load.steps} times"

    if server.token_limit:
        return f"{text}; {scenario.tokens_a_step:,} tokens a request, limit {server.token_limit}"
    if capacity := capacity_of(scenario):
        return f"{text}; the provider can serve {rate(capacity)}"
    if isinstance(server.delay, float) and server.delay:
        takes = reply_timing_of(server, None, scenario.client.stream).total
        return f"{text}; a healthy reply takes {seconds(takes)}"
    return text


def _fleet(scenario: Scenario) -> Iterator[Moment]:
    """Says what each replica has to itself, which a reader would take to be shared by all calls."""
    replicas = scenario.load.replica_count
    if replicas == 1:
        return
    own = [layer for layer in scenario.client.layers if layer.couples]
    if own:
        yield Moment(0.0, f"each of {replicas:,} replicas has {own[0].label()}", "outer", Weight.DECISIVE)
    else:
        yield Moment(0.0, f"the calls go to {replicas:,} replicas in turn", "text", Weight.BACKGROUND)


def _faults(result: Result) -> Iterator[Moment]:
    """Tells when each fault first showed, and when it ended unless a knob had taken it away by then."""
    told: set[tuple[str, float | None]] = set()
    for fault in result.scenario.server.faults:
        at = _first_seen(fault, result)
        if at is None:
            continue
        text = fault_as_it_begins(fault)
        if (text, fault.start) not in told:
            yield Moment(at, text, "error", Weight.MINOR if told else Weight.CAUSE)
        told.add((text, fault.start))
        if fault.until:
            faults = result.scenario_at(fault.until).server.faults
            if fault in faults and not any(other.covers(fault.until) for other in faults):
                yield from _recovery(result, fault.until)


def _first_seen(fault: Fault, result: Result) -> float | None:
    """Returns when an attempt first saw the fault, or None if none has."""
    start = fault.start or 0.0
    if start > result.trace.now:
        return None
    earliest = math.inf
    for call in result.calls:
        if call.start > earliest:
            break
        for attempt in call.attempts:
            if attempt.met != "healthy" and (at := _seen_by(attempt, fault, result)) is not None:
                earliest = min(earliest, at)
    if earliest == math.inf:
        return None
    # A long run forgets its first calls, and the moment must not move on as it does.
    return start if result.trace.keep and start < result.trace.since else earliest


def _seen_by(attempt: Attempt, fault: Fault, result: Result) -> float | None:
    if attempt.provider != PRIMARY or not fault.covers(attempt.sent or 0):
        return None
    if attempt.met is not None:
        met = result.fault_met_by(attempt)
        is_it = met is fault or (bool(result.changes) and met == fault)
        return result.fault_shown_at(attempt) if is_it else None
    # A served or an older saved run does not say which fault it was, so the reply must bear it out.
    if result.facts.is_seen_from_inside and attempt.status is None:
        return None
    is_in_force = fault in result.scenario_at(attempt.start).server.faults
    if is_in_force and (fault.takes_every_request or attempt.ending not in (200, None)):
        return fault.shown_at(attempt, 0)
    return None


def _faults_never_seen(result: Result) -> Iterator[Moment]:
    """Says which faults played no part, since a reader would take them for the cause."""
    trace = result.trace
    if not result.complete or trace.forgotten or result.changes or result.facts.calls_are_guessed:
        return
    faults = armed(list(result.scenario.server.faults))
    seen = {fault.name() for fault in faults if _first_seen(fault, result) is not None}
    for fault in faults:
        if fault.name() not in seen:
            yield Moment(trace.now, f"no call ever saw this fault: {fault.name()}", "text", Weight.MINOR)


def _recovery(result: Result, at: float) -> Iterator[Moment]:
    trace = result.trace
    if depth := trace.queue_at(at):
        yield Moment(
            at, f"the provider is back, with {plural(depth, 'request')} queued", "degraded", Weight.DECISIVE
        )
    elif still_open := trace.breaker_counts.at(at).open:
        text = "the provider is back, but the breaker is still open"
        if replicas_of(result) > 1:
            text += f" {in_replicas(still_open, result)}"
        yield Moment(at, text, "degraded", Weight.MAJOR)
    else:
        yield Moment(at, "the provider is healthy again", "ok", Weight.MAJOR)
    earlier_answers = bisect_left(trace.answers, at)
    # Where there is a breaker, its own moments explain the delay.
    if earlier_answers < len(trace.answers) and not trace.breaker:
        answer = trace.answers[earlier_answers]
        if answer > at + _PROMPT_RECOVERY:
            yield Moment(answer, f"answers come back, {seconds(answer - at)} later", "ok", Weight.MINOR)


def _breaker(result: Result) -> Iterator[Moment]:
    """Tells the first time that the breaker reaches each state, or why it never did."""
    trace, changes = result.trace, result.trace.breaker
    states = [change.state for change in changes]
    if "open" in states:
        text = "the breaker opens, to refuse calls without sending them"
        yield Moment(changes[states.index("open")].at, text, "rejected", Weight.DECISIVE)
    if "half_open" in states:
        place = states.index("half_open")
        following = states[place + 1] if place + 1 < len(states) else ""
        text = "the breaker is half-open, and lets a trial call through" + _PROBE_RESULTS.get(following, "")
        yield Moment(changes[place].at, text, "degraded", Weight.NOTABLE)
    breaker = result.latest.client.breaker
    if not breaker:
        return
    if "closed" in states:
        text = "a trial call succeeds, and the breaker closes"
        yield Moment(changes[states.index("closed")].at, text, "ok", Weight.MAJOR)
    if trace.ended and states == ["open"]:
        text = f"the breaker is still open: no call came after its {seconds(breaker.cooldown)} cooldown"
        yield Moment(trace.now, text, "degraded", Weight.DECISIVE)
    elif trace.ended and not states:
        text = f"the breaker never opened: that takes {plural(breaker.threshold, 'failure')} in a row"
        yield Moment(trace.now, text, "text", Weight.MAJOR)


def _breakers(result: Result) -> Iterator[Moment]:
    """Tells how far a fleet's breakers got, each of which counts only its own replica's failures."""
    trace = result.trace
    openings = list(trace.breaker_counts.first_opened.values())
    breaker = result.latest.client.breaker
    if openings:
        text = "the first replica's breaker opens; the others know nothing of it"
        yield Moment(openings[0], text, "rejected", Weight.DECISIVE)
    elif breaker and trace.ended:
        text = f"no replica's breaker opened: each needs {plural(breaker.threshold, 'failure')} in a row"
        yield Moment(trace.now, text, "text", Weight.MAJOR)
    if len(openings) > 1:
        text = f"by now the breaker has opened {in_replicas(len(openings), result)}"
        yield Moment(openings[-1], text, "rejected", Weight.MAJOR)
    latest = trace.breaker_counts.latest
    if breaker and openings and not (latest.open or latest.half_open):
        yield Moment(latest.at, "every replica's breaker is closed again", "ok", Weight.MAJOR)


def _firsts(result: Result, fault_began: float) -> Iterator[Moment]:
    """Tells the first time that each kind of thing happened to any call."""
    trace = result.trace
    for name, (at, call) in trace.firsts.items():
        if name == "retry" and at < fault_began:
            # That retry had another cause, so the story starts counting with the fault.
            yield from _first_retry_since(trace, fault_began)
        elif name == "retry":
            yield from _first_retry(trace, at, call)
        elif name in ACTIONS and ACTIONS[name].moment:
            words = ACTIONS[name]
            detail = next(acted.detail for acted in call.actions if acted.action == name)
            yield Moment(at, f"call {call.id + 1}: {tell_action(name, detail)}", words.role, Weight.MINOR)
        elif name in _FIRSTS:
            text, role, weight = _FIRSTS[name]
            if replicas_of(result) > 1:
                text = _FIRSTS_IN_A_FLEET.get(name, text)
            yield Moment(at, text, role, weight)
        elif name == "error":
            error = f", with {call.error}" if call.error else ""
            yield Moment(at, f"call {call.id + 1} is the first to fail{error}", name, Weight.SLIGHT)
        elif name in ("wrong", "hung"):
            verb = "gets" if name == "wrong" else "is"
            yield Moment(at, f"call {call.id + 1} {verb} {call.reason}", name, Weight.NOTABLE)
        elif name == "ok":
            yield Moment(
                at, f"the first answer comes; its call took {seconds(call.duration)}", name, Weight.FILLER
            )


def _repeats_are_all_retries(trace: Trace) -> bool:
    """Whether the run has no hedge and no fallback, whose requests a provider also counts as retries."""
    return not trace.firsts.keys() & {"hedge", "fallback"}


def _first_retry_since(trace: Trace, fault_began: float) -> Iterator[Moment]:
    earlier = bisect_left(trace.retry_requests, fault_began)
    count = len(trace.retry_requests) - earlier
    if count > 1 and _repeats_are_all_retries(trace):
        text = f"calls start to retry; {count:,} retries are sent from here on"
        yield Moment(trace.retry_requests[earlier], text, "outer", Weight.NOTABLE)


def _first_retry(trace: Trace, at: float, call: Call) -> Iterator[Moment]:
    retries = trace.retry_requests
    if not (retries and call.retries):
        return
    if not _repeats_are_all_retries(trace):
        yield Moment(at, f"{_cause_of_first_retry(call)} sets off the first retry", "outer", Weight.NOTABLE)
        return
    effect = f"the first of {len(retries):,} retries" if len(retries) > 1 else "a retry"
    yield Moment(at, f"{_cause_of_first_retry(call)} sets off {effect}", "outer", Weight.NOTABLE)
    together = bisect_right(retries, retries[0] + _BURST_LENGTH)
    if together >= _BURST_SIZE:
        yield Moment(retries[0], f"{together:,} retries arrive at the same instant", "outer", Weight.MAJOR)


def _cause_of_first_retry(call: Call) -> str:
    failed = next(wait.after for wait in call.backoffs if wait.source != "queue")
    ending = call.attempts[failed - 1].ending if failed else None
    if ending is Ending.TIMEOUT:
        return "a timeout"
    if isinstance(ending, int) and ending != 200:
        return f"a {ending}"
    return "a failure"


def _has_tail(trace: Trace) -> bool:
    """Whether nearly all calls were answered, and the slowest took far longer than most."""
    summary = trace.summary()
    if summary.samples < _SAMPLES_FOR_A_TAIL or trace.answered <= 0.9:
        return False
    return (summary.max or 0) > 3 * (summary.p50 or 0)


def _ending(result: Result) -> Iterator[Moment]:
    trace = result.trace
    summary = trace.summary()
    has_tail = _has_tail(trace)
    if has_tail:
        slowest = max(result.calls, key=lambda call: call.duration or 0)
        took = seconds(slowest.duration)
        text = f"the slowest call ends after {took}; half took {seconds(summary.p50)} or less"
        yield Moment(slowest.end or 0, text, "degraded", Weight.NOTABLE)

    depth = trace.queue_at(trace.now)
    if summary.abandoned > summary.calls and not depth and not result.scenario.server.faults:
        text = f"the provider has worked {seconds(summary.wasted)} on requests that nobody waited for"
        yield Moment(trace.now, text, "degraded", Weight.MINOR)

    if summary.ok == summary.calls:
        role = "ok"
        tally = "all answered" if has_tail else f"all answered, the slowest after {seconds(summary.max)}"
    else:
        role = "degraded" if trace.answered > 0.5 else "error"
        tally = outcome_counts(summary)
    if depth:
        tally += f"; {plural(depth, 'request')} queued"
    yield Moment(trace.now, f"{plural(summary.calls, 'call')}: {tally}", role, Weight.ENDING)
