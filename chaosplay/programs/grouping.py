"""Groups requests into calls, and a call's requests into steps.

A server sees requests, never calls. How well they can be grouped depends on what else is known:

- Nothing, as under `serve`. `sdk_chains` joins the requests that an SDK has numbered as retries, which is all
  but certain. `likeliest_calls` joins those chains into calls, which is a guess.
- The calls, because we make them. A request's URL usually names its call, and otherwise `unlikeliness` ranks
  the calls that could have sent it.
- The bodies that a healthy call sends, and the stacks that send them. From those, `position_of` tells a
  call's next step from a retry.

Every decision here follows from recorded requests alone. Nothing reads a clock or emits an event.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from chaosplay.core.trace.events import microseconds
from chaosplay.core.trace.requests import SeenRequest
from chaosplay.programs.origins import Stack, shared_depth

if TYPE_CHECKING:
    from chaosplay.programs.request_log import ProgramRequest

# The server may notice that a client has left a moment after that client's next request arrives.
_NOTICE_LAG = 0.1
_LONGEST_OUTER_WAIT = 75.0
_LONGEST_SDK_WAIT = 125.0
_MOST_CANDIDATES = 200

Group = list[SeenRequest]


def span(group: Group) -> float:
    """Returns the time from the first request's start to the last end, or infinity while one is open."""
    end = max(math.inf if request.end is None else request.end for request in group)
    return end if end == math.inf else microseconds(end - group[0].start)


def sdk_chains(requests: Iterable[SeenRequest]) -> list[Group]:
    """Joins each SDK retry to the failed request that has the same body and the retry count before."""
    chains: list[Group] = []
    failed_by_body_and_count: dict[tuple[int, int], list[Group]] = defaultdict(list)
    for request in requests:
        count = request.retry_count or 0
        chain = None
        if count:
            candidates = failed_by_body_and_count[request.fingerprint, count - 1]
            chain = _take_continued(candidates, request, _LONGEST_SDK_WAIT)
        if chain is None:
            chain = []
            chains.append(chain)
        chain.append(request)
        if request.plainly_failed:
            failed_by_body_and_count[request.fingerprint, count].append(chain)
    return chains


def likeliest_calls(chains: list[Group], count: int | None = None) -> list[Group]:
    """Joins each chain to a call with the same body that has just plainly failed, as an outer retry would.

    `count` is how many calls there were, if the user has said.
    """
    calls: list[Group] = []
    failed_by_body: dict[int, list[Group]] = defaultdict(list)
    for chain in chains:
        candidates = failed_by_body[chain[0].fingerprint]
        call = _take_continued(candidates, chain[0], _LONGEST_OUTER_WAIT)
        if call is None:
            call = []
            calls.append(call)
        call.extend(chain)
        if chain[-1].plainly_failed:
            candidates.append(call)
    if count is None or count == len(calls) or not chains:
        return calls
    return _cut_into(chains, count or 1)


class _Break(NamedTuple):
    """The signs that a new call begins between two chains, the strongest first."""

    follows_no_failure: bool
    changes_the_body: bool
    gap: float


def _cut_into(chains: list[Group], count: int) -> list[Group]:
    """Makes that many calls of the chains, by cutting their sequence at its plainest breaks."""

    def break_before(place: int) -> _Break:
        last = chains[place - 1][-1]
        following = chains[place][0]
        return _Break(
            follows_no_failure=not last.plainly_failed,
            changes_the_body=last.fingerprint != following.fingerprint,
            gap=following.start - last.start,
        )

    plainest_first = sorted(range(1, len(chains)), key=break_before, reverse=True)
    cuts = sorted(plainest_first[: count - 1])
    return [
        sorted(itertools.chain(*chains[start:end]), key=lambda request: request.number)
        for start, end in pairwise([0, *cuts, len(chains)])
    ]


def _take_continued(candidates: list[Group], request: SeenRequest, longest_wait: float) -> Group | None:
    """Removes and returns the group that has waited longest, of those that this request could continue."""
    del candidates[:-_MOST_CANDIDATES]
    ready = []
    for place, group in enumerate(candidates):
        last = group[-1]
        if last.end is None:
            continue
        shortest_wait = -_NOTICE_LAG if _may_have_left_unnoticed(last) else 0
        if shortest_wait <= request.start - last.end <= longest_wait:
            ready.append((last.end, place))
    if not ready:
        return None
    _, place = min(ready)
    return candidates.pop(place)


def _may_have_left_unnoticed(request: SeenRequest) -> bool:
    # A request that lasted hardly longer than the lag would seem to have ended before it began.
    return request.abandoned and (request.end or 0) - request.start > _NOTICE_LAG / 2


class CallSteps:
    """The requests of one call so far, sorted into steps.

    A step is one thing that the program wants of the provider, however often it asks.
    """

    def __init__(self, healthy_bodies: Sequence[int] = (), healthy_stacks: Container[Stack] = ()) -> None:
        """These are the fingerprints of what a healthy call sends, and the stacks that send them."""
        self.healthy_stacks = healthy_stacks
        self.healthy_steps = len(healthy_bodies)
        self.unused_bodies = Counter(healthy_bodies)
        self.requests: list[ProgramRequest] = []
        self.steps: list[list[ProgramRequest]] = []
        self.latest_step_begun_with: dict[int, int] = {}
        """By the fingerprint of a step's first request."""
        self.is_over = False
        self._guesses = 0
        # Kept so that a call of thousands of steps need not look through them all for each request.
        self._maybe_unanswered: set[int] = set()

    def last_try(self, step: int) -> "ProgramRequest":
        return self.steps[step][-1]

    @property
    def unanswered(self) -> list[int]:
        """The steps whose last try has failed or is still open."""
        return [step for step in self._maybe_unanswered if not self.last_try(step).complete]

    def may_be_retried_by(self, step: int, request: "ProgramRequest") -> bool:
        first = self.steps[step][0]
        if first.is_conversation != request.is_conversation:
            return False
        # A healthy call reaches that line too, so the program has simply gone on.
        return request.stack == first.stack or request.stack not in self.healthy_stacks

    @property
    def doubtful_steps(self) -> int:
        """How many steps may as well have been retries. That is 0 once every healthy body has come."""
        return self._guesses if self.unused_bodies.total() else 0

    def add(self, request: "ProgramRequest") -> int:
        """Puts a request in its step, and returns that step's number."""
        step, is_a_guess = position_of(request, self)
        if is_a_guess:
            self._guesses += 1
        if step is None:
            step = len(self.steps)
            self.steps.append([])
            self.latest_step_begun_with[request.fingerprint] = step
            if self.unused_bodies[request.fingerprint]:
                self.unused_bodies[request.fingerprint] -= 1
        self.requests.append(request)
        self.steps[step].append(request)
        self._maybe_unanswered = {step, *self.unanswered}
        return step


class Position(NamedTuple):
    """Where a request belongs in its call."""

    retried_step: int | None
    """None if it begins a new step."""
    is_a_guess: bool = False


def position_of(request: "ProgramRequest", call: CallSteps) -> Position:
    """Decides whether a call's next request is a new step, or another try at an earlier one."""

    def unlikeliness_of(step: int) -> tuple[bool, int, int]:
        # Open steps count too, after those that have failed: we may notice that a client has left a moment
        # after its retry arrives. Then comes the one that shares most of the stack, and then the latest.
        last = call.last_try(step)
        return not last.has_failed, -shared_depth(last.origin, request.origin), -step

    possible = [step for step in call.unanswered if call.may_be_retried_by(step, request)]
    unanswered = sorted(possible, key=unlikeliness_of)
    failed = [step for step in unanswered if call.last_try(step).has_failed]
    with_same_body = [step for step in unanswered if call.last_try(step).fingerprint == request.fingerprint]
    repeats_a_failure = bool(with_same_body) and with_same_body[0] in failed

    # 1. The SDK says that it is a retry.
    if request.retry_count:
        return _first_of(with_same_body or failed)
    # 2. A healthy call would still send this body, so it is the next step. If the same body has just failed,
    #    it could as well be a retry.
    if call.unused_bodies[request.fingerprint]:
        return Position(None, is_a_guess=repeats_a_failure)
    # 3. The same body again is a retry. While the first is still open, the program may simply send that body
    #    twice, so we need a healthy call to rule that out.
    if repeats_a_failure or (with_same_body and call.healthy_steps):
        return Position(with_same_body[0])
    # 4. An earlier step's body, after a failure: the whole call has started over.
    has_a_failure = any(call.last_try(step).has_failed for step in call.unanswered)
    if has_a_failure and request.fingerprint in call.latest_step_begun_with:
        return Position(call.latest_step_begun_with[request.fingerprint])
    # 5. The call has made as many steps as a healthy one, so a new body is a changed retry, or a fallback.
    if len(call.steps) >= call.healthy_steps > 0:
        return _first_of(unanswered)
    # 6. Earlier in the call, a new body is a changed retry only if it comes straight after the failure.
    return _first_of([step for step in failed if call.last_try(step) is call.requests[-1]])


def _first_of(steps: list[int]) -> Position:
    """Returns a retry of the first of these steps. With none to retry, the request begins a new step."""
    return Position(steps[0] if steps else None)


class Unlikeliness(NamedTuple):
    """What speaks against a call as the sender of a request, the weightiest first."""

    breaks_the_retry_count: bool
    """The request is an SDK's retry, and not of this call's last request."""
    is_over: bool
    awaits_a_reply: bool = False
    would_be_no_retry: bool = False
    """Its last request was answered, or had another body."""
    silent_since: float = -1
    """Of calls that are otherwise alike, the one that has been silent longest sends next."""


def unlikeliness(call: CallSteps, request: SeenRequest) -> Unlikeliness:
    """Ranks a call as the sender of a request whose URL names none. The lowest is the likeliest."""
    is_sdk_retry = bool(request.retry_count)
    if not call.requests:
        return Unlikeliness(is_sdk_retry, call.is_over)
    last = call.requests[-1]
    repeats_it = last.fingerprint == request.fingerprint and not last.complete
    counts_on = repeats_it and last.retry_count == (request.retry_count or 0) - 1
    breaks_the_count = is_sdk_retry and not counts_on
    if last.end is None:
        return Unlikeliness(breaks_the_count, call.is_over, awaits_a_reply=True)
    return Unlikeliness(
        breaks_the_count, call.is_over, would_be_no_retry=not repeats_it, silent_since=last.end
    )
