"""Turns a server's requests into the events of a trace, as if the client had told of its attempts.

A program's run emits these as they happen. Under `serve` they are all made afterwards, since a later request
can change the grouping.
"""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from chaosplay.core.reply_script import ANSWER, HINT_IN_THE_BODY
from chaosplay.core.trace import events as e
from chaosplay.core.trace.calls import BY_A_BACKUP
from chaosplay.core.trace.requests import SeenRequest
from chaosplay.programs.grouping import Group, span

if TYPE_CHECKING:
    from chaosplay.programs.request_log import ProgramRequest

# The headers in which a provider asks for a wait, each with its unit in seconds.
_HINTS: dict[e.WaitSource, float] = {"retry-after-ms": 0.001, "retry-after": 1.0}


def started(request: SeenRequest, call: int, attempt: int, step: int, site: int = 0) -> e.Event:
    return e.AttemptStarted(request.start, call, attempt, step, request.provider, site=site)


def ended(request: SeenRequest, call: int, attempt: int, *, is_live: bool = False) -> Iterator[e.Event]:
    """Yields the events that end an attempt, or none while its request is open.

    With `is_live`, a status of 200 is left out, since it was emitted as it went out.
    """
    if request.end is None:
        return
    if request.status and not (is_live and request.status == 200):
        yield e.AttemptAnswered(request.end, call, attempt, request.status, request.headers)
    yield e.AttemptEnded(request.end, call, attempt, request.ending, request.hopeless)


def before_a_retry(tries: Sequence["ProgramRequest"], latest: SeenRequest, call: int) -> Iterator[e.Event]:
    """Yields the wait before the last of a step's tries, and a fallback if that one turns to somebody else.

    `latest` is the call's last request before the retry, which may belong to another step.
    """
    failed, retry = tries[-2:]
    since = max(latest.start, _wait_began(failed, retry))
    wait = e.microseconds(retry.start - since)
    layer = "sdk" if retry.is_an_sdk_retry else "outer"
    by = retry.retrier.name if retry.sender and layer == "outer" else ""
    yield e.BackoffStarted(since, call, layer, _source_of(wait, failed), wait, by=by)
    other = retry.goes_elsewhere_than([failed.provider], [failed.model], [failed.sdk])
    # A retry around the fallback comes back to where the step began.
    if other and not retry.is_aimed_like(tries[0]):
        yield e.LayerActed(retry.start, call, "fallback", other)


def _wait_began(failed: SeenRequest, retry: SeenRequest) -> float:
    # We may not have noticed yet that the client has left the first.
    return min(failed.end or math.inf, retry.start)


def _who_waited(retry: SeenRequest) -> str:
    return "sdk" if retry.retry_count else "outer"


def _source_of(wait: float, failed: SeenRequest) -> e.WaitSource:
    """Names the provider's hint, if the wait was about as long as that asked for."""
    headers = {name.lower(): value for name, value in failed.headers}
    if in_the_body := headers.get(HINT_IN_THE_BODY.lower()):
        headers.setdefault("retry-after", in_the_body.removesuffix("s"))
    for name, unit in _HINTS.items():
        try:
            asked = float(headers[name]) * unit
        except (KeyError, ValueError):
            continue
        # A client may add jitter, and the program's own work takes time too.
        if 0 < asked <= wait + 0.01 and wait < 1.05 * asked + 0.8:
            return name
    return "inferred"


def of_inferred_call(call: int, group: Group, horizon: float | None) -> Iterator[e.Event]:
    """Yields all events of a call that only a server saw.

    `horizon` is the moment at which we stopped waiting for the client, if we did.
    """
    yield e.CallStarted(group[0].start, call, inferred=True)
    step = 0
    previous = None
    for attempt, request in enumerate(group):
        is_retry = False
        if previous and previous.complete:
            step += 1
        elif previous:
            is_retry = True
            yield e.BackoffStarted(_wait_began(previous, request), call, _who_waited(request), "inferred")
        yield started(request, call, attempt, step)
        yield e.RequestArrived(request.start, request.provider, call, is_retry)
        yield from ended(request, call, attempt)
        if request.abandoned:
            yield e.RequestAbandoned(request.end or 0, request.provider)
        previous = request
    if span(group) < math.inf:
        yield _inferred_end(call, group)
    elif horizon:
        duration = e.microseconds(horizon - group[0].start)
        yield e.CallEnded(horizon, call, duration, "hung", None, "still running at the horizon")


def _inferred_end(call: int, group: Group) -> e.CallEnded:
    last = group[-1]
    at = max(request.end or 0 for request in group)
    duration = span(group)
    if not last.complete:
        return e.CallEnded(at, call, duration, "error", None, _why_it_failed(last))
    if last.provider != e.PRIMARY:
        reason = f'{BY_A_BACKUP} backup "{last.provider}"'
        return e.CallEnded(at, call, duration, "degraded", None, reason, ANSWER)
    return e.CallEnded(at, call, duration, "ok")


def _why_it_failed(last: SeenRequest) -> str:
    if last.abandoned:
        return "inferred: the client left before its last request was answered"
    if last.ending == 200:
        return "inferred: the last reply had status 200 but no full answer; the client may not have noticed"
    return f"inferred: the last request ended in {last.result}"
