"""Measures a client's worst cases, by playing it against the provider that each of them assumes.

Such a run is a probe: one call, against a provider that is scripted request by request. Each site is probed
alone. Its first probe is a plain hang, which shows how long an attempt waits and how many there are. The
others are built from that, so that each reply comes just before the client would have given up on it.

A call that loses a step usually ends there. So the longest call is one in which each step but the last goes
as in its site's longest probe, and is then answered at the last moment. One more probe plays that. If a
deadline that several sites share ends it early, those sites are answered sooner, until the call reaches the
last site, whose time may come on top of that deadline.
"""

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from chaosplay.core.trace.calls import Attempt, Call
from chaosplay.core.trace.events import Ending
from chaosplay.programs.sites import Site
from chaosplay.results.result import Result
from chaosplay.scenario.document import checked
from chaosplay.scenario.faults.delays import Drip
from chaosplay.scenario.gate import ASSUMPTIONS
from chaosplay.scenario.schema import Scenario

Keys = dict[str, Any]
Play = Callable[[Keys], Result]
"""Plays one call, given the keys of a scenario."""

HORIZON = 7200.0
HANG: Keys = {"kind": "hang"}
_AT_ONCE: Keys = {"kind": "slow", "delay": 0}
_A_DAY, _A_WEEK = 86_400, 604_800.0
# The longest Retry-After that OpenAI's Python SDK obeys, and one for the clients that stop at a minute.
_HINTS = (120, 59)
_MOST_RULES, _MOST_KEEPALIVES, _MOST_CHUNKS = 99, 500, 10_000
# A reply comes this many seconds before the client would give up on it.
_MARGIN = 0.25
# Under a shared deadline it comes sooner, since the next site must be answered in what is left.
_SHARED_MARGIN = 2.0
# Two probes that one deadline ends differ by less than this many seconds of CPU time.
_SAME_WITHIN = 2.0


def probe_of(base: Scenario, keys: Keys) -> Scenario:
    """Returns one call of the base's client against these keys. Its backups fail alike, as in the formula."""
    own = base.to_dict()
    server = keys["server"] | {"replies": own["server"].get("replies")}
    kept = {"client": own["client"], "load": {"steps": base.load.steps}, "seed": base.seed}
    return checked(kept | keys | {"server": server, "backups": dict.fromkeys(base.backups, server)})


def attempts_at(call: Call, site: Site | None) -> list[Attempt]:
    """Returns a call's attempts at a site, or with None all of them."""
    return [each for each in call.attempts if site is None or each.site == site.id]


def time_at(call: Call, site: Site | None) -> float:
    """Returns the time from a call's first request at a site until it went on to another site, or ended."""
    own = attempts_at(call, site)
    if site is None or not own:
        return call.duration or 0.0
    later = [each.start for each in call.attempts if each.start > own[-1].start]
    end = max(later[0], own[-1].end or call.end or 0) if later else call.end or 0
    return end - own[0].start


def took(result: Result, site: Site | None = None) -> float:
    """Returns a probe's time, in all or at a site. That is infinite if its call outlasted our watch."""
    call = result.calls[0]
    return math.inf if call.outcome == "hung" else time_at(call, site)


def time_in_attempts(call: Call, site: Site | None = None) -> float:
    """Returns the time that a call spent in attempts, in all or at a site, without the waits between them."""
    return sum((each.end or call.end or 0) - each.start for each in attempts_at(call, site))


def _just_before(wait: float, margin: float = _MARGIN) -> float:
    return round(max(0.0, wait - min(margin, wait / 4)), 3)


def _come_back_in(wait: int, delay: float) -> Keys:
    return {"kind": "status", "status": 429, "headers": {"Retry-After": wait}, "delay": delay}


def _in_turn(faults: Sequence[Keys]) -> list[Keys]:
    """Returns rules that give each request its fault in turn."""
    return [fault | {"first": len(list(same))} for fault, same in groupby(faults)]


class SiteProbes:
    """The probes of one site's first step. With no site, their faults meet every request."""

    def __init__(self, play: Play, limit: float = 0.0, site: Site | None = None) -> None:
        self.site = site
        self._play_keys = play
        self._limit = limit
        self.horizon = min(_A_WEEK, max(HORIZON, 2 * limit))
        self.hang = self.play([HANG])
        # Twelve attempts of ten minutes each fill two hours, and yet they end.
        room = min(_A_WEEK, _MOST_RULES * (self._first_wait() or 0))
        if took(self.hang) > self.horizon / 2 and room > self.horizon:
            self.horizon = round(room)
            self.hang = self.play([HANG])
        self.timeout = self._first_wait()
        """How long the first attempt waited for a provider that hangs, if it ever gave up."""
        self.steps = site.steps if site else self.hang.scenario.load.steps
        self.seen = self.hang.as_observed().scenario.client
        self._attempts = self.first_step(self.hang)
        self._retried_by_the_sdk = {
            wait.after - 1 for wait in self.hang.calls[0].backoffs if wait.layer == "sdk"
        }

    def first_step(self, probe: Result) -> list[Attempt]:
        """Returns the attempts of the site's first step. A program may carry on after that has failed."""
        attempts = attempts_at(probe.calls[0], self.site)
        return [each for each in attempts if each.step == attempts[0].step]

    def _first_wait(self) -> float | None:
        attempts = self.first_step(self.hang)
        if not attempts or attempts[0].end is None:
            return None
        was_ended_by_us = self.hang.calls[0].outcome == "hung" and attempts[0].ending is Ending.CANCELLED
        return None if was_ended_by_us else attempts[0].end - attempts[0].start

    def aimed(self, faults: Sequence[Keys]) -> list[Keys]:
        return [fault | {"site": self.site.name} if self.site else fault for fault in faults]

    def play(self, faults: Sequence[Keys], horizon: float | None = None, **server: float) -> Result:
        return self._play_keys(
            {"server": {"faults": self.aimed(faults), **server}, "horizon": horizon or self.horizon}
        )

    def requests(self) -> int:
        """Returns how many requests one step sends under a hang. Of several steps, the last is taken."""
        earlier = self.steps - 1
        probe = self.play([HANG | {"skip": earlier}]) if earlier else self.hang
        return sum(each.sent is not None for each in attempts_at(probe.calls[0], self.site)) - earlier

    def trickling(self) -> tuple[float, float]:
        """Returns how often a byte must come to keep the client waiting, and how long to keep that up."""
        # Node's fetch gives up on a body after 300 silent seconds.
        every = max(0.05, min(60.0, float(f"{(self.timeout or 60) / 2:.1g}")))
        long_enough = max(every * _MOST_KEEPALIVES, 2 * took(self.hang), 2 * self._limit)
        return round(every, 3), round(min(self.horizon, long_enough), 3)

    def outage(self) -> Result:
        """Plays a provider that answers every request at once with an error that invites a retry."""
        return self.play([{"kind": "error", "reason": "overload"}], HORIZON)

    def trickle(self) -> Result:
        """Plays a reply that begins, and then sends nothing but keep-alives."""
        every, horizon = self.trickling()
        return self.play([{"kind": "stall", "after": 1, "keepalive": every}], horizon=horizon)

    def drip(self) -> Result | None:
        """Plays a stream that never ends. Returns it if it outlasts a trickle, as under a chunk timeout."""
        streams = self.site.stream if self.site else self.seen.stream
        if not streams or math.inf in (took(self.hang), took(self.trickle())):
            return None
        every, horizon = self.trickling()
        chunks = min(_MOST_CHUNKS, math.ceil(horizon / every) + 1)
        drip = self.play([{"kind": "drip", "interval": every}], horizon=horizon, chunks=chunks)
        return drip if took(drip, self.site) > took(self.trickle(), self.site) + _SAME_WITHIN else None

    def longest(self, assumption: str) -> Result:
        """Returns the longest probe under that assumption, or under a milder one."""
        probes = [self.hang, *self._longer_stall()]
        if assumption == "any" and max(map(took, probes)) < math.inf:
            probes += filter(None, [self.trickle(), self.drip()])
            rules = self.seen.profile.retries
            if rules and rules.unasked and self.timeout and max(map(took, probes)) < math.inf:
                # This SDK may retry a lost connection where it would not retry a timeout.
                rounds = _in_turn([{"kind": "reset"}, HANG] * len(self._attempts))[:_MOST_RULES]
                # aiohttp rounds a timeout up by chance, so the wait that we saw may not come again.
                shortest = min(self.timeout, self.seen.effective.timeouts.read or math.inf)
                probes.append(self.play([*rounds, HANG], delay=_just_before(shortest)))
        if assumption != "timeouts" and max(map(took, probes)) < math.inf:
            probes += self._with_hints()
        return max(probes, key=lambda each: took(each, self.site))

    def _longer_stall(self) -> list[Result]:
        """Some timeouts end only the wait for a reply to begin, as for a stream of openai's in Node."""
        if took(self.hang) == math.inf:
            return []
        stall = self.play([{"kind": "stall"}])
        # Neither the jitter of the waits may decide, nor a timeout that is rounded up by a second.
        as_long_as_a_hang = time_in_attempts(self.hang.calls[0], self.site) + len(self._attempts) * self.steps
        return [stall] if time_in_attempts(stall.calls[0], self.site) > as_long_as_a_hang else []

    def _with_hints(self) -> list[Result]:
        if not self.timeout:
            return []
        # Anthropic's SDK waits for as long as it is told.
        probes = [self.play([_come_back_in(_A_DAY, 0.0)])]
        if took(probes[0]) == math.inf:
            return probes
        for hint in _HINTS:
            refusal = _come_back_in(hint, _just_before(self.timeout))
            late = [self.play([refusal])]
            # An outer layer may retry timeouts alone, so here the last of the SDK's attempts hangs.
            mixed = [refusal if each.number in self._retried_by_the_sdk else HANG for each in self._attempts]
            if len(self.first_step(late[0])) < len(mixed) and refusal in mixed:
                late.append(self.play([*_in_turn(mixed)[:_MOST_RULES], HANG]))
            probes += late
            was_obeyed = any(wait.was_asked_for for probe in late for wait in probe.calls[0].backoffs)
            if was_obeyed or len(self._attempts) < 2:
                break
        return probes

    def answered_late(
        self, probe: Result, attempts: Sequence[Attempt], margin: float = _MARGIN
    ) -> list[Keys]:
        """Returns faults under which these attempts go as in the probe, but then get an answer."""
        if not attempts:
            return []
        *earlier, last = _faults_met(probe, attempts)
        ended = attempts[-1].end or 0
        waited = ended - attempts[-1].start
        left = (probe.calls[0].end or 0) - ended
        if (
            attempts[-1] is probe.calls[0].attempts[-1]
            and attempts[-1].status == 429
            and left > _SHARED_MARGIN
        ):
            # A deadline ended its wait for Retry-After, so a shorter wait would have left time for an answer.
            return [*earlier, _come_back_in(math.ceil(left - _SHARED_MARGIN), last["delay"]), _AT_ONCE]
        if last["kind"] == "drip":
            # Each of its chunks takes a little CPU time too.
            return [*earlier, last | {"duration": _just_before(waited, _SHARED_MARGIN)}]
        if last["kind"] == "stall":
            return [*earlier, last | {"duration": _just_before(waited, margin)}]
        return [*earlier, {"kind": "slow", "delay": _just_before(min(self.timeout or 0, waited), margin)}]


def _faults_met(probe: Result, attempts: Sequence[Attempt]) -> list[Keys]:
    met = [probe.fault_met_by(each) for each in attempts]
    return [fault.to_dict() | {"first": None, "site": None} if fault else HANG for fault in met]


def _chunks_for(probes: Sequence[Result]) -> int | None:
    """Returns how many chunks a stream needs to drip for as long as in any of these, if one of them drips."""
    needed = [
        math.ceil(took(probe) / fault.interval) + 1
        for probe in probes
        for fault in probe.scenario.server.faults
        if isinstance(fault, Drip)
    ]
    return min(_MOST_CHUNKS, max(needed)) if needed else None


class WorstCases:
    """Each worst case is the longest call in its own probes and in those of the milder ones."""

    def __init__(self, play: Play, probes: Sequence[SiteProbes]) -> None:
        """`probes` are those of each site that counts, in the order of a call."""
        self.longest_seen = 0.0
        """The longest call so far. A worst case that outlasted our watch is over this."""
        self._play = play
        self._probes = probes
        self._site = probes[0].site if len(probes) == 1 else None

    def under(self, assumption: str) -> float | None:
        """Returns None if a call outlasted our watch."""
        longest = [each.longest(assumption) for each in self._probes]
        if sum(each.steps for each in self._probes) > 1 and max(map(took, longest)) < math.inf:
            # Under a deadline for the whole call, the slower steps need not make the longer call.
            for milder in ASSUMPTIONS[: ASSUMPTIONS.index(assumption) + 1]:
                longest += self._at_every_step([each.longest(milder) for each in self._probes])
        seen = max(time_at(each.calls[0], self._site) for each in longest)
        # The moment that it took to reach a site must not turn "over 2 h" into "over 1.9 h".
        self.longest_seen = max(self.longest_seen, round(seen) if seen > 100 else seen)
        worst = max(took(each, self._site) for each in longest)
        return None if worst == math.inf else worst

    def requests(self) -> int:
        return max(each.requests() for each in self._probes)

    def _at_every_step(self, longest: Sequence[Result]) -> list[Result]:
        """Plays calls in which every step is as slow as in its site's probe. Returns all that it played."""
        call = _SlowCall(dict(zip(self._probes, longest, strict=True)))
        played = [self._play(call.keys())]
        while call.hurry_after(played[-1]):
            played.append(self._play(call.keys()))
        return played


class _SlowCall:
    """The provider under which each step but the last is answered at the last moment."""

    def __init__(self, longest: dict[SiteProbes, Result]) -> None:
        """`longest` has the longest probe of each site, in the order of a call."""
        self._longest = longest
        *_, self._last = longest
        self._hurried: set[SiteProbes] = set()
        self._faults: dict[SiteProbes, list[Keys]] = {}
        """What the requests of each site meet, in turn."""
        for site, probe in longest.items():
            late_steps = site.steps - 1 if site is self._last else site.steps
            self._faults[site] = site.answered_late(probe, site.first_step(probe)) * late_steps
        last_probe = longest[self._last]
        *earlier, self._for_the_rest = _faults_met(last_probe, self._last.first_step(last_probe)) or [HANG]
        self._faults[self._last] += earlier

    def keys(self) -> Keys:
        rules = [rule for site, faults in self._faults.items() for rule in site.aimed(_in_turn(faults))]
        server = {
            "faults": rules[:_MOST_RULES] + self._last.aimed([self._for_the_rest]),
            "chunks": _chunks_for(list(self._longest.values())),
        }
        expected = sum(site.steps * took(probe, site.site) for site, probe in self._longest.items())
        horizon = max(self._last.horizon, math.ceil(1.5 * expected / HORIZON) * HORIZON)
        return {"server": server, "horizon": min(_A_WEEK, horizon)}

    def hurry_after(self, result: Result) -> bool:
        """Answers a site sooner if that call ended before its last site. Returns whether it did."""
        call = result.calls[0]
        slow = [site for site, faults in self._faults.items() if faults and attempts_at(call, site.site)]
        if attempts_at(call, self._last.site) or call.outcome == "hung" or not slow:
            return False
        # The latest slow site gives way: first it is answered a little sooner, and then at once.
        site = slow[-1]
        attempts = [] if site in self._hurried else attempts_at(call, site.site)
        self._faults[site] = site.answered_late(result, attempts, _SHARED_MARGIN)
        self._hurried.add(site)
        return True
