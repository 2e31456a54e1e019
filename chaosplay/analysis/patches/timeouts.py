"""Chooses a timeout and a number of retries under which a whole call keeps the limit.

In the worst case every try of every step waits out its timeout. So the limit, less the waits between tries,
is shared evenly among those tries. A site that is already quicker keeps its own timeout. A timeout that is
too short fails real calls, so the SDK gives up a retry before the timeout goes below ten seconds.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chaosplay.analysis.gates.worst_case import attempts_at, time_at, time_in_attempts
from chaosplay.core.text import exact_seconds, plural, seconds
from chaosplay.programs.sites import Site
from chaosplay.provider.reply_timing import reply_timing_of
from chaosplay.results.result import Result
from chaosplay.scenario.libraries.vendors import VENDORS
from chaosplay.scenario.server import Server

_ROUND = (5, 6, 8, 10, 12, 15, 20, 25, 30, 45, 60, 90, 120, 180, 240, 300, 450)
_COMFORTABLE = 10
# A backoff's jitter may make it this much longer than we saw it.
_JITTER = 4 / 3
# A timeout leaves this much room over the slowest reply that the user has described.
_HEADROOM = 1.25


class Tries(NamedTuple):
    """What one step does at a site, against a provider that fails for good."""

    site: Site
    attempts: int
    waits: float
    """The seconds between its tries."""
    each: float
    """The longest that one try waits for a silent provider."""

    @classmethod
    def seen_in(cls, site: Site, aim: Site | None, outage: Result, hang: Result) -> "Tries":
        counts = []
        waits = []
        for run in (outage, hang):
            call = run.calls[0]
            attempts = attempts_at(call, aim)
            steps = len({each.step for each in attempts}) or 1
            counts.append(math.ceil(len(attempts) / steps))
            waits.append(max(0.0, time_at(call, aim) - time_in_attempts(call, aim)) / steps)
        lengths = [(each.end or math.inf) - each.start for each in attempts_at(hang.calls[0], aim)]
        each = math.inf if hang.calls[0].outcome == "hung" else max(lengths, default=0)
        known = outage.facts.sites[site.id - 1].joined_with(hang.facts.sites[site.id - 1])
        return cls(known, max(counts), math.ceil(max(waits) * _JITTER), each)

    @property
    def sdk_tries(self) -> int:
        return max((each.tries for each in self.site.retriers if each.is_sdk), default=1)

    def with_one_sdk_retry(self) -> "Tries":
        share = min(1.0, 2 / self.sdk_tries)
        return self._replace(attempts=math.ceil(self.attempts * share), waits=math.ceil(self.waits * share))

    def worst_under(self, timeout: float) -> float:
        return self.site.steps * (self.attempts * min(self.each, timeout) + self.waits)


class Settings(NamedTuple):
    timeout: float | None = None
    retries: int | None = None
    """The SDK's own. None leaves them as they are."""

    @property
    def words(self) -> str:
        parts = []
        if self.timeout is not None:
            parts.append(f"a timeout of {exact_seconds(self.timeout)}")
        if self.retries is not None:
            parts.append(
                plural(self.retries, "SDK retry", "SDK retries") if self.retries else "no SDK retries"
            )
        return f"Set {' and '.join(parts)}"

    @property
    def assignments(self) -> tuple[str, ...]:
        timeout = () if self.timeout is None else (f"client.timeout={self.timeout:g}s",)
        return timeout + (() if self.retries is None else (f"client.max_retries={self.retries}",))


def slowest_reply(server: Server) -> float:
    """Returns how long a slow real reply takes, by the scenario's `server.delay`, or 0 if it gives none."""
    return reply_timing_of(server, None, stream=False, share=0.99).total


def assumption(limit: float, server: Server, what: str) -> str:
    """Says what a new limit takes for granted, since the fake provider answers at once."""
    if slowest := slowest_reply(server):
        return f"That leaves room for the {seconds(slowest)} of server.delay."
    return (
        f"That assumes {what} {exact_seconds(limit)}. If yours take longer, say so with --set server.delay=…"
    )


def choices(
    every_site: Sequence[Tries], own: Sequence[int], budget: float, server: Server
) -> Iterator[Settings]:
    """Yields settings for the sites with these ids, the best first. The budget is for the whole call."""
    vendors = {each.site.vendor for each in every_site if each.site.id in own}
    shortest = max(slowest_reply(server) * _HEADROOM, *(VENDORS[each].shortest_timeout for each in vendors))

    def longest_that_fits(sites: Sequence[Tries]) -> float:
        fitting = [each for each in _ROUND if sum(site.worst_under(each) for site in sites) <= budget]
        return fitting[-1] if fitting and fitting[-1] >= shortest else 0

    as_it_retries = Settings(longest_that_fits(every_site))
    found = [as_it_retries]
    if any(each.sdk_tries > 2 for each in every_site if each.site.id in own):
        # The other slow sites will give up a retry too, when their turn comes.
        fewer = [each.with_one_sdk_retry() if each.each > _COMFORTABLE else each for each in every_site]
        with_fewer = Settings(longest_that_fits(fewer), 1)
        found.insert(0 if (as_it_retries.timeout or 0) < _COMFORTABLE else 1, with_fewer)
    yield from (each for each in found if each.timeout)
