"""Tells whether a run can show what it was played to show. One that cannot is `unjudged`."""

from chaosplay.core.text import listed, plural
from chaosplay.results.result import Result
from chaosplay.scenario.faults.fault import Fault


class NoEvidence(Exception):
    """A run that a measurement rests on cannot be judged. The message says why."""


def why_unjudged(result: Result) -> str:
    """Returns what is likely and what to do, in whole sentences; or nothing, if the run can be judged."""
    if result.facts.doubt:
        return result.facts.doubt
    attempts = [attempt for call in result.calls for attempt in call.attempts]
    faults = armed(result.scenario.faults)
    if faults and not any(isinstance(attempt.met, int) for attempt in attempts):
        return never_met(faults, result.summary.requests)
    server = result.scenario.server
    if server.calls_a_tool_for_ever and result.facts.has_own_code and not result.facts.tool_runs:
        tools = listed(reply.tool for reply in server.replies or () if reply.tool)
        return f"No request offered the tool {tools}, so none was called. Name a tool that the program has."
    return ""


def require_evidence(result: Result) -> Result:
    """Checks a probe. Some of its faults are for requests that need not come, so those are not asked for."""
    if result.facts.doubt:
        raise NoEvidence(result.facts.doubt)
    return result


def armed(faults: list[Fault]) -> list[Fault]:
    """Leaves out the faults that are switched off."""
    return [fault for fault in faults if fault.first != 0 and fault.probability != 0]


def never_met(faults: list[Fault], requests: int) -> str:
    fault = faults[0]
    if fault.probability is not None:
        advice = "It strikes by chance: make more calls with load.calls, or take another --seed."
    elif fault.start or fault.until:
        advice = "Check that some requests come between its `from` and its `until`."
    else:
        advice = "See whether its keys, such as model, api and skip, fit the requests."
    sent = "The one request did not meet" if requests == 1 else f"None of {plural(requests, 'request')} met"
    return f"{sent} the fault ({fault.label()}). {advice}"


def was_watched_briefly(result: Result) -> bool:
    """Tells whether we stopped watching soon after the limit, because time could not be skipped."""
    clock = result.conditions.clock
    return result.facts.was_cut_short or bool(clock and clock.is_real)
