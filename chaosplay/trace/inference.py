"""Calls, inferred from requests alone, for clients that only the server can see.

A request with an SDK retry count above 0 continues the earlier request that has the same body and the
count before it. A fresh request continues a call only if that call, with the same body, has just
plainly failed: that is what an outer retry layer looks like. A success always ends a call, and requests that
overlap are never one call.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from chaosplay.trace import events as e

# The server may notice that a client has left a moment after that client's next request arrives.
_NOTICE_LAG = 0.1
LONGEST_OUTER_WAIT = 75.0
_LONGEST_SDK_WAIT = 125.0
_MOST_CANDIDATES = 200


@dataclass(slots=True)
class Delivery:
    """How far a reply got, as the server saw it."""

    result: str = "abandoned"
    """The status, or: reset, cut, abandoned."""
    status: int | None = None
    headers: tuple[tuple[str, str], ...] = ()
    complete: bool = False
    """The full answer went out."""
    hopeless: bool = False


@dataclass(slots=True)
class SeenRequest(Delivery):
    """A request that a server took. It holds nothing of the prompt or the credentials."""

    number: int = 0
    start: float = 0.0
    end: float | None = None
    api: str = ""
    fault: str = ""
    retry_count: int | None = None
    """From the SDK's header; None for a client that sends none."""
    timeout: float | None = None
    """From the SDK's header."""
    from_python_sdk: bool = False
    """That SDK always states its timeout, so with none stated it has none."""
    fingerprint: int = 0
    """A hash of the body, salted for this process, to tell equal bodies from different ones."""

    @property
    def abandoned(self) -> bool:
        return self.end is not None and self.result == "abandoned"

    @property
    def plainly_failed(self) -> bool:
        """A spoiled 200 may pass unnoticed, and a client may leave a stream on purpose."""
        if self.abandoned and self.status:
            return self.timeout is not None and (self.end or 0) - self.start >= 0.95 * self.timeout
        return self.result != "200"

    def to_dict(self) -> dict[str, Any]:
        shown = ("number", "start", "end", "api", "fault", "status", "retry_count", "timeout", "abandoned")
        return {name: getattr(self, name) for name in shown} | {
            "result": self.result if self.end is not None else None
        }


Group = list[SeenRequest]


def group_into_calls(requests: Iterable[SeenRequest]) -> list[Group]:
    # The SDK's chains come first: only then is it known which failures the SDK itself went on to retry.
    chains: list[Group] = []
    unfinished: dict[object, list[Group]] = defaultdict(list)
    for request in requests:
        count = request.retry_count or 0
        chain = (
            _claim(unfinished[request.fingerprint, count - 1], request, _LONGEST_SDK_WAIT) if count else None
        )
        if chain is None:
            chains.append(chain := [])
        chain.append(request)
        if request.plainly_failed:
            unfinished[request.fingerprint, count].append(chain)
    calls: list[Group] = []
    unfinished.clear()
    for chain in chains:
        call = _claim(unfinished[chain[0].fingerprint], chain[0], LONGEST_OUTER_WAIT)
        if call is None:
            calls.append(call := [])
        call.extend(chain)
        if chain[-1].plainly_failed:
            unfinished[chain[0].fingerprint].append(call)
    return calls


def _claim(candidates: list[Group], request: SeenRequest, longest_wait: float) -> Group | None:
    """Take the group that has waited longest for this request, of those that had failed by its start."""
    del candidates[:-_MOST_CANDIDATES]
    ready = [
        (last.end, at)
        for at, group in enumerate(candidates)
        if (last := group[-1]).end is not None
        and -_NOTICE_LAG * _left_in_time(last) <= request.start - last.end <= longest_wait
    ]
    return candidates.pop(min(ready)[1]) if ready else None


def _left_in_time(request: SeenRequest) -> bool:
    return request.abandoned and (request.end or 0) - request.start > _NOTICE_LAG / 2


def waiting_layer(request: SeenRequest) -> str:
    """Who waited before this retry."""
    return "sdk" if request.retry_count else "outer"


def ending_events(request: SeenRequest, call: int, attempt: int) -> Iterator[e.Event]:
    if request.end is not None:
        if request.status:
            yield e.AttemptAnswered(request.end, call, attempt, request.status, request.headers)
        yield e.AttemptEnded(request.end, call, attempt, request.result, request.hopeless)


def inferred_events(requests: Iterable[SeenRequest], provider_events: Iterable[e.Event]) -> list[e.Event]:
    events = list(provider_events)
    for call, group in enumerate(group_into_calls(requests)):
        events.extend(_events_of(call, group))
    return sorted(events, key=lambda event: event.at)


def _events_of(call: int, group: Group) -> Iterator[e.Event]:
    first, last = group[0], group[-1]
    yield e.CallStarted(first.start, call, inferred=True)
    for attempt, request in enumerate(group):
        if attempt:
            since = min(group[attempt - 1].end or 0, request.start)
            yield e.BackoffStarted(since, call, waiting_layer(request), "inferred")
        yield e.AttemptStarted(request.start, call, attempt, 0, "primary")
        yield e.RequestArrived(request.start, "primary", call, attempt > 0)
        yield from ending_events(request, call, attempt)
        if request.abandoned:
            yield e.RequestAbandoned(request.end or 0, "primary")
    if last.end is not None:
        duration = e.microseconds(last.end - first.start)
        if last.complete:
            yield e.CallEnded(last.end, call, duration, "ok")
        else:
            yield e.CallEnded(last.end, call, duration, "error", None, _why_it_failed(last))


def _why_it_failed(last: SeenRequest) -> str:
    if last.abandoned:
        return "inferred: the client left before its last request was answered"
    if last.result == "200":
        return "inferred: the last reply had status 200 but no full answer; the client may not have noticed"
    return f"inferred: the last request ended in {last.result}"
