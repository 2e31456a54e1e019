"""What a server's requests suggest of the client behind them, and how far from that the truth could lie."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, Self

from chaosplay.core.trace.events import Ending
from chaosplay.core.trace.trace import Trace
from chaosplay.programs.grouping import Group, span
from chaosplay.scenario.client import Client
from chaosplay.scenario.libraries import LIBRARIES, sdk_for

# A scenario's retry layer allows no more.
_MOST_RETRIES = 1000


class Reading(NamedTuple):
    """The figures under one way to group the requests into calls."""

    amplification: float
    durations: list[float]
    outer_retries: int


class InferredClient(NamedTuple):
    """The likeliest settings of a client that only a server saw, with bounds on its figures."""

    library: str
    timeout: float | None
    """It is None if no request showed it."""
    timeout_stated: bool
    """The timeout is from the SDK's header, and not from how long the client was seen to wait."""
    sdk_retries: int
    outer_retries: int
    retries_ran_out: bool
    """Whether the retries that were seen are known to be all. A server sees only those that were used."""
    best: Reading
    """The lowest figures: those with each of the SDK's chains of retries as a call of its own."""
    worst: Reading
    """The highest figures that any grouping could give."""
    told_calls: int | None
    """The number of calls, if `--calls` gave it."""
    most_calls: int

    @classmethod
    def of(cls, requests: Group, chains: list[Group], trace: Trace, told_calls: int | None) -> Self:
        """Infers the client. `trace` holds the likeliest calls that these chains of requests make."""
        stated = [each.timeout or math.inf for each in requests if each.timeout or each.from_python_sdk]
        outer_retries = [sum(wait.layer == "outer" for wait in call.backoffs) for call in trace.in_order]
        last_attempts = [call.attempts[-1] for call in trace.in_order if call.outcome == "error"]
        return cls(
            library=_library_behind(requests),
            timeout=max(stated) if stated else _usual_wait_before_leaving(requests),
            timeout_stated=bool(stated),
            sdk_retries=max((each.retry_count or 0 for each in requests), default=0),
            outer_retries=max(outer_retries, default=0),
            # Only a call that ended in a timeout shows this, since a layer may retry timeouts alone.
            retries_ran_out=any(
                each.ending is Ending.ABANDONED and not each.status for each in last_attempts
            ),
            best=_best(requests, chains),
            worst=_worst(requests, chains, told_calls, len(trace.calls)),
            told_calls=told_calls,
            most_calls=len(chains),
        )

    def settings(self, outer_retries: int) -> Client:
        """Returns a client of ours that is like this one, with that many retries around its SDK."""
        layers = []
        if outer_retries:
            layers.append({"kind": "retry", "retries": min(outer_retries, _MOST_RETRIES)})
        plain = Client.model_validate({"library": self.library, "layers": layers})
        return plain.model_copy(update={"timeout": self.timeout, "max_retries": self.sdk_retries})


def _library_behind(requests: Group) -> str:
    """Names the SDK that numbered the requests. Of two, the one that may wait longest is assumed."""
    apis = {each.api for each in requests if each.retry_count is not None}
    if not apis:
        return "httpx"
    return sdk_for(max(apis, key=_longest_retry_after))


def _longest_retry_after(api: str) -> float:
    rules = LIBRARIES[sdk_for(api)].retries
    return rules.longest_retry_after if rules else 0


def _usual_wait_before_leaving(requests: Group) -> float | None:
    """Returns the median time for which the client waited before it left a silent provider."""
    waits = sorted(span([each]) for each in requests if each.abandoned and not each.status)
    return round(waits[len(waits) // 2], 2) if waits else None


def _best(requests: Group, chains: list[Group]) -> Reading:
    durations = sorted(each.least for each in _durations(chains))
    return Reading(len(requests) / max(1, len(chains)), durations, 0)


def _worst(requests: Group, chains: list[Group], told_calls: int | None, calls: int) -> Reading:
    """Returns upper bounds over every way to join these chains into calls: as many as told, or any number."""
    if not chains:
        return Reading(0, [], 0)
    fewest_calls = told_calls or 1
    steps = max(fewest_calls, _fewest_steps(requests))
    joins = max(0, len(chains) - fewest_calls)
    if all((one[-1].end or math.inf) <= other[0].start for one, other in pairwise(chains)):
        # The chains came one after another, so the longest call is some run of them with every join in it.
        longest = max(span([first[0], last[-1]]) for first, last in zip(chains, chains[joins:], strict=False))
    else:
        longest = span(requests)
    # Each join can make one call as long as the longest. With no count told, every call may be.
    long_calls = joins if told_calls else calls
    durations = sorted([each.most for each in _durations(chains)] + [longest] * long_calls)
    return Reading(len(requests) / steps, durations[-calls:], len(chains) - steps)


def _fewest_steps(requests: Group) -> int:
    """Counts a step for each full answer, since any other request may be a retry, whatever its body."""
    answered_at = [each.end or 0 for each in requests if each.complete]
    last = requests[-1]
    if not last.complete and last.start >= max(answered_at, default=0):
        # No answer came after it, so it belongs to one more.
        return len(answered_at) + 1
    return len(answered_at)


class _Duration(NamedTuple):
    least: float
    most: float


def _durations(chains: list[Group]) -> Iterator[_Duration]:
    """Yields how long each chain took. Among overlapping chains with one body, a retry may be any one's."""
    for overlapping in _overlapping(chains):
        first_of_all = overlapping[0][0]
        for chain in overlapping:
            least = span(chain if len(overlapping) == 1 else chain[-1:])
            earliest_start = first_of_all if len(chain) > 1 else chain[0]
            yield _Duration(least, span([earliest_start, chain[-1]]))


def _overlapping(chains: list[Group]) -> Iterator[list[Group]]:
    """Yields the chains in sets whose retries could be mixed up: they have one body, and overlap in time."""
    by_body: dict[int, list[list[Group]]] = defaultdict(list)
    busy_until: dict[int, float] = defaultdict(float)
    for chain in chains:
        first = chain[0]
        if len(chain) == 1 and not first.plainly_failed:
            # It is no retry, and nothing can be a retry of it.
            yield [chain]
            continue
        if first.start >= busy_until[first.fingerprint]:
            by_body[first.fingerprint].append([])
        by_body[first.fingerprint][-1].append(chain)
        busy_until[first.fingerprint] = max(busy_until[first.fingerprint], first.start + span(chain))
    for sets in by_body.values():
        yield from sets
