"""Writes what is known of a site as the `[client]` table of its twin.

The timeout, the retriers and the fallback are facts of the site. The rest is read from its calls in a few
incidents: the waits between retries, which errors are retried, whether a reply is checked, and its deadlines.
Only a deadline can end a trickle, but one run cannot show which layers it stands around. So there are several
tables, the simplest first, and `twin.py` lets the model choose.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chaosplay.analysis.gates.worst_case import Keys
from chaosplay.core.trace.calls import Attempt, Backoff, Call
from chaosplay.core.trace.events import PRIMARY
from chaosplay.programs.origins import Retrier
from chaosplay.programs.sites import Site
from chaosplay.scenario.libraries import LIBRARIES, sdk_for
from chaosplay.scenario.libraries.profile import Library

FALLBACK = "fallback"
"""The name of the backup that stands for another model or vendor."""


class Step(NamedTuple):
    """The site's first step, in one run."""

    call: Call
    attempts: list[Attempt]
    """Those before any fallback."""

    def waits_of(self, retrier: Retrier) -> list[Backoff]:
        numbers = {each.number for each in self.attempts[1:]}
        waits = [each for each in self.call.retry_waits if each.after in numbers and each.layer != "sdk"]
        return [each for each in waits if each.by in (retrier.name, "")]


class Steps(NamedTuple):
    """That step against each of these providers."""

    outage: Step
    hopeless: Step
    empty: Step | None
    hang: Step
    trickle: Step
    reset: Step | None
    """It is played only where the SDK may retry a lost connection unasked."""


class _Deadlines(NamedTuple):
    """The layers inside the outer retries, and those around them."""

    inside: list[Keys]
    outside: list[Keys]


def tables_for(site: Site, steps: Steps) -> Iterator[Keys]:
    keys = _own_settings(site, steps)
    outer = [each for each in reversed(site.retriers) if not each.is_sdk]
    retries = [_retry_layer(each, steps) for each in outer if not _only_asks_again(each, steps)]
    is_checked = steps.empty is not None and steps.empty.call.outcome != "wrong"
    # A check stands inside the retries if an empty reply is asked for again.
    is_inside = steps.empty is not None and (len(steps.empty.attempts) > 1 or not retries)
    inner_check = [{"kind": "verify"}] if is_checked and is_inside else []
    outer_check = [{"kind": "verify"}] if is_checked and not is_inside else []
    fallbacks = _fallbacks(site, steps.outage.call)
    for inside, outside in _deadlines(steps.trickle):
        yield keys | {"layers": [*inner_check, *inside, *retries, *outer_check, *outside, *fallbacks]}
        if outside and fallbacks:
            yield keys | {"layers": [*inner_check, *inside, *retries, *outer_check, *fallbacks, *outside]}
    if site.stream and site.library.startswith("langchain"):
        # LangChain's chunk timeout ends a trickle too, since keep-alives do not reset it.
        by_chunk = {"library": "langchain", "chunk_timeout": _chunk_timeout(steps.trickle)}
        yield keys | by_chunk | {"layers": [*inner_check, *retries, *outer_check, *fallbacks]}


def _profile_of(site: Site) -> Library:
    return LIBRARIES[sdk_for(site.api) if site.has_sdk else "httpx"]


def may_retry_unasked(site: Site) -> bool:
    """Says whether the site's SDK is one that retries a lost connection where no retries are set."""
    rules = _profile_of(site).retries
    return bool(rules and rules.unasked) and not any(each.is_sdk for each in site.retriers)


def _own_settings(site: Site, steps: Steps) -> Keys:
    profile = _profile_of(site)
    sdk_tries = [each.tries for each in site.retriers if each.is_sdk]
    keys: Keys = {"library": profile.name, "stream": site.stream, "timeout": _timeout(site, steps.hang)}
    if site.api == "responses":
        keys["api"] = site.api
    if sdk_tries:
        keys["max_retries"] = sdk_tries[0] - 1
    elif not (steps.reset and any(wait.layer == "sdk" for wait in steps.reset.call.retry_waits)):
        keys["max_retries"] = 0
    if site.is_blocking and profile.blocking:
        keys["sync"] = True
    return keys


def _timeout(site: Site, hang: Step) -> float | str:
    if site.timeout:
        return site.timeout
    # Node's fetch has a limit of its own, where the program sets none.
    never_left = hang.call.outcome == "hung" and len(hang.attempts) == 1
    if never_left or (site.has_no_timeout and site.language == "python"):
        return "none"
    return _as_written(_length(hang.attempts[0]))


def _only_asks_again(retrier: Retrier, steps: Steps) -> bool:
    """Whether it asked again for an empty reply, and let both an outage and a timeout through."""
    if steps.outage.waits_of(retrier) or steps.hang.waits_of(retrier) or steps.hang.call.outcome == "hung":
        return False
    return steps.empty is not None and bool(steps.empty.waits_of(retrier))


def _retry_layer(retrier: Retrier, steps: Steps) -> Keys:
    if not steps.outage.waits_of(retrier):
        on = "timeouts"
    elif not steps.hopeless.waits_of(retrier):
        on = "transient"
    else:
        on = None
    # A deadline may end one run early, so the waits are read from the one that went furthest.
    waits = max(steps.outage.waits_of(retrier), steps.hang.waits_of(retrier), key=len)
    gaps = [each.planned or 0 for each in waits[: retrier.tries - 1]]
    return {"kind": "retry", "retries": retrier.tries - 1, "on": on, **_waits(gaps)}


def _one_try(trickle: Step) -> float:
    # The first try's timer may have spent some of its time on imports, so the second is looked at too.
    return max(map(_length, trickle.attempts[:2]))


def _deadlines(trickle: Step) -> list[_Deadlines]:
    def deadline(seconds: float) -> list[Keys]:
        return [{"kind": "deadline", "limit": _as_written(seconds, began_earlier=min(0.6, seconds / 4))}]

    each_try = deadline(_one_try(trickle))
    if trickle.call.outcome == "hung":
        # Tries that each have a deadline may still go on for longer than we watch.
        return [_Deadlines([], []), _Deadlines(each_try, [])]
    began = trickle.attempts[0].start
    all_tries = deadline((trickle.attempts[-1].end or 0) - began)
    # This one passes during a wait between two tries, or during a fallback.
    whole_call = deadline(max(0.1, (trickle.call.end or 0) - began))
    return [
        _Deadlines([], []),
        _Deadlines([], all_tries),
        _Deadlines(each_try, []),
        _Deadlines(each_try, all_tries),
        _Deadlines(each_try, whole_call),
    ]


def _chunk_timeout(trickle: Step) -> float:
    # A chunk's timer starts only once the chunk before it has been parsed.
    parsing = min(1.0, _one_try(trickle) / 20)
    return _as_written(_one_try(trickle) - parsing, began_earlier=parsing)


def _waits(gaps: Sequence[float]) -> Keys:
    """Returns the settings of a retry layer that would give these waits."""
    # Making a client takes CPU time, and more on a busy machine.
    if min(gaps, default=0) < 0.2 and max(gaps, default=0) < 0.35:
        return {}
    delay = _as_written(gaps[0])
    for cap, factor in itertools.product((None, _as_written(max(gaps))), (2, 1, 3, 1.5)):
        expected = (min(delay * factor ** min(at, 60), cap or math.inf) for at in range(len(gaps)))
        if all(abs(gap - each) < 0.12 + 0.02 * each for gap, each in zip(gaps, expected, strict=True)):
            return {"delay": delay, "factor": None if factor == 2 else factor, "max_delay": cap}
    # They follow no rule, so they were drawn at random, up to a bound that doubles.
    bound = max(gap / 2 ** min(at, 20) for at, gap in enumerate(gaps))
    return {"delay": 2.0 ** math.ceil(math.log2(1.25 * bound)), "jitter": True}


def _fallbacks(site: Site, outage: Call) -> list[Keys]:
    backups = [*dict.fromkeys(each.provider for each in outage.attempts if each.provider != PRIMARY)]
    if site.fallback and not backups:
        backups = [FALLBACK]
    layers: list[Keys] = [{"kind": "fallback", "to": name} for name in backups]
    if outage.outcome == "degraded" and not outage.answered:
        layers.append({"kind": "fallback"})
    return layers


def _length(attempt: Attempt) -> float:
    return (attempt.end or 0) - attempt.start


def _as_written(measured: float, began_earlier: float = 0.0) -> float:
    """Returns the roundest number that a programmer may have written for a timer that took this long."""
    low = measured - min(0.12, 0.1 * measured)
    high = measured + max(min(0.03, 0.03 * measured), began_earlier)
    for unit in (60, 10, 5, 1, 0.5, 0.1, 0.01):
        rounded = round(math.ceil(low / unit) * unit, 2)
        if 0 < rounded <= high:
            return rounded
    return round(measured, 3)
