"""Judges each of a gate's limits on what a run measured.

A figure is a range. For most runs it has no width. It has some where the requests could belong to the
calls in several ways, and then a limit passes only if it holds for the worst of them.
"""

import math
import shlex
from collections.abc import Sequence
from dataclasses import replace

from chaosplay.analysis.gates.verdict import Check, compare, judge_durations, not_judged
from chaosplay.core.text import plural, seconds
from chaosplay.core.trace.events import PRIMARY
from chaosplay.core.trace.stats import PERCENTILES, percentile
from chaosplay.core.trace.trace import Trace
from chaosplay.engine.model.worst_case import ASSUMING, WorstCase, worst_case
from chaosplay.results.facts import ClientFacts
from chaosplay.results.inferred import InferredClient, Reading
from chaosplay.results.result import Result
from chaosplay.scenario.gate import Limits
from chaosplay.scenario.schema import Scenario

_GUESS = "rests on a guess at which requests are one call"


def judge(limits: Limits, result: Result) -> list[Check]:
    if not result.summary.samples:
        return [not_judged(name, limit, "no call was made") for name, limit in limits.given().items()]
    guess = result.facts.guessed_grouping
    outer_retries = guess.outer_retries if guess else 0
    likeliest = Reading(result.summary.amplification, durations_of(result.trace), outer_retries)
    checks = []
    for name in limits.given():
        check = _judge_one(limits, name, result, likeliest)
        if guess:
            check = _under_every_grouping(limits, check, result, guess)
        checks.append(_as_far_as_watched(check, result))
    return checks


def durations_of(trace: Trace) -> list[float]:
    """Returns the calls' durations, shortest first. A hung call's is infinite, whatever was watched of it."""
    if not trace.totals.outcomes["hung"]:
        return trace.durations
    ended = (call for call in trace.in_order if call.duration is not None)
    return sorted(math.inf if call.outcome == "hung" else call.duration or 0 for call in ended)


def _judge_one(limits: Limits, name: str, result: Result, reading: Reading) -> Check:
    limit = limits.given()[name]
    if name in PERCENTILES:
        return _judge_percentile(name, limit, result, reading.durations)
    if name == "answered":
        return compare(name, limit, result.trace.answered)
    if name == "cost":
        return judge_cost(limit, result.summary.cost or 0, result.summary.calls, result.latest)
    if name == "amplification":
        return _judge_amplification(limit, result, reading.amplification)
    if name == "worst_case":
        return _judge_worst_case(limits, limit, result, reading)
    return compare(name, limit, getattr(result.summary, name))


def _judge_percentile(name: str, limit: float, result: Result, durations: Sequence[float]) -> Check:
    how = "have the command make {} calls" if result.facts.calls_are_guessed else "set load.calls = {}"
    check = judge_durations(name, limit, durations, how)
    if check.status != "pass":
        return check
    answered = sorted(call.duration or 0 for call in result.calls if call.outcome == "ok")
    if note := met_by_failing(name, limit, answered, len(durations)):
        return replace(check, note=note, hollow=True)
    return check


def met_by_failing(name: str, limit: float, answered: Sequence[float], calls: int) -> str:
    """Returns a note if the limit would fail on `answered`, the sorted durations of the successful calls."""
    if not answered:
        return "met only because calls failed fast: none was answered"
    alone = percentile(answered, PERCENTILES[name])
    failed = calls - len(answered)
    if failed and alone > limit:
        return (
            f"met only because {plural(failed, 'call')} failed fast: {name} of the rest is {seconds(alone)}"
        )
    return ""


def judge_cost(limit: float, total: float, calls: int, scenario: Scenario) -> Check:
    for name, server in scenario.providers.items():
        if not server.price:
            table = "server" if name == PRIMARY else f"backups.{name}"
            return not_judged("cost", limit, f"cost needs a price: set {table}.price")
    return compare("cost", limit, total / calls, "for a call, on average")


def _judge_amplification(limit: float, result: Result, amplification: float) -> Check:
    check = compare("amplification", limit, amplification)
    facts, totals = result.facts, result.trace.totals
    if check.status == "fail" or not facts.doubtful_steps:
        return check
    fewest_steps = max(1, totals.calls + totals.later_steps - facts.doubtful_steps)
    if compare("amplification", limit, result.summary.requests / fewest_steps).status == "pass":
        return check
    command = shlex.join(["chaosplay", "audit", "--only", "last-step", *facts.flags])
    note = f"its steps have one body, so retries look like steps. `{command}` tells them apart"
    return not_judged("amplification", limit, note)


def _judge_worst_case(limits: Limits, limit: float, result: Result, reading: Reading) -> Check:
    slowest = reading.durations[-1]
    if result.facts.has_own_code:
        return _judge_probed_worst_case(limits, limit, slowest, result.facts)
    guess = result.facts.guessed_grouping
    if not guess:
        return judge_computed_worst_case(limits, limit, result.worst_case, slowest, "measured")
    # What the requests have shown can fail the limit. To pass it, they must have shown everything.
    if guess.timeout is None:
        check = _judge_slowest_call(limit, slowest)
        unknown = "timeout is unknown"
    else:
        computed = worst_case(guess.settings(reading.outer_retries))
        check = judge_computed_worst_case(limits, limit, computed, slowest, "measured")
        unknown = "" if guess.retries_ran_out else "retries were never seen to run out on timeouts"
    if check.status == "fail" or not unknown:
        return check
    note = f"the client's {unknown}: use `chaosplay check` with this command, which measures it"
    return not_judged("worst_case", limit, note)


def judge_computed_worst_case(
    limits: Limits, limit: float, worst: WorstCase, slowest: float, source: str
) -> Check:
    """Goes by the formula, unless the slowest call took longer. `source` says where that call is from."""
    assumption = limits.assumption
    computed = worst.under(assumption)
    if slowest == math.inf:
        return compare("worst_case", limit, None, f"a {source} call hung")
    if computed is not None and slowest > max(computed, limit):
        note = f"a {source} call; the computed figure, {ASSUMING[assumption]}, is {seconds(computed)}"
        return compare("worst_case", limit, slowest, note)
    return compare("worst_case", limit, computed, f"computed, {ASSUMING[assumption]}")


def _judge_probed_worst_case(limits: Limits, limit: float, slowest: float, facts: ClientFacts) -> Check:
    assumption = limits.assumption
    if assumption in facts.measured_worst_case:
        measured = facts.measured_worst_case[assumption]
        if slowest > (measured or math.inf):
            return _judge_slowest_call(limit, slowest)
        return compare("worst_case", limit, measured, f"measured, {ASSUMING[assumption]}")
    if slowest > limit:
        return _judge_slowest_call(limit, slowest)
    command = shlex.join(
        ["chaosplay", "audit", "--limit", f"{limit:g}s", "--assume", assumption, *facts.flags]
    )
    return not_judged("worst_case", limit, f"this run does not show it. `{command}` measures it")


def _judge_slowest_call(limit: float, slowest: float) -> Check:
    return compare("worst_case", limit, None if slowest == math.inf else slowest, "a measured call")


def _under_every_grouping(limits: Limits, check: Check, result: Result, guess: InferredClient) -> Check:
    """Takes back a pass that holds only for the likeliest grouping, and marks such a failure."""
    if check.status == "unjudged":
        return check
    told = guess.told_calls
    if told and told > guess.most_calls:
        note = f"--calls is {told:,}, but the requests make at most {plural(guess.most_calls, 'call')}"
        return not_judged(check.name, check.limit, note)
    remedy = "`check --client` knows each call" if told else "say how many calls were made, with --calls N"
    if check.status == "pass":
        worst = _judge_one(limits, check.name, result, guess.worst)
        if worst.status == "pass":
            return check
        note = f"{check.figure} {_GUESS}, and may be {worst.figure}: {remedy}"
        return not_judged(check.name, check.limit, note)
    # One call can be grouped in one way only, and amplification needs just the number of calls.
    is_certain = told == 1 or (told and check.name == "amplification")
    if is_certain or _judge_one(limits, check.name, result, guess.best).status == "fail":
        return check
    return replace(check, note=f"this {_GUESS}: {remedy}")


def _as_far_as_watched(check: Check, result: Result) -> Check:
    """Adds how long we watched, where a figure is missing because a call outlasted that."""
    if check.status != "fail" or check.value is not None:
        return check
    if check.name == "worst_case" and result.facts.watched:
        return replace(check, watched=result.facts.watched)
    if not result.trace.totals.outcomes["hung"]:
        return check
    return replace(check, watched=percentile(result.trace.durations, PERCENTILES.get(check.name, 1)))
