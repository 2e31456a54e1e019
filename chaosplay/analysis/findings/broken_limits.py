"""The findings for a limit that was broken: a gate's, or one of an audit's own."""

import math
from collections import Counter

from chaosplay.analysis.changes.moves.fallbacks import fall_back_sooner
from chaosplay.analysis.changes.moves.layers import remove_a_layer
from chaosplay.analysis.changes.moves.load import add_a_breaker, hedge_the_tail, pace_the_calls, widen_the_way
from chaosplay.analysis.changes.moves.replies import stream_the_answer
from chaosplay.analysis.changes.moves.retries import budget_the_retries, fewer_retries, retry_in_one_place
from chaosplay.analysis.changes.moves.time_limits import (
    bound_the_call,
    deadline_for_each_try,
    shorter_timeout,
    wait_for_the_reply,
)
from chaosplay.analysis.findings.case import Case
from chaosplay.analysis.findings.phrases import main_activity
from chaosplay.analysis.findings.registry import Evidence, Harm, Severity, finding, some
from chaosplay.core.text import exact_seconds, money, percent, plural, seconds, seconds_beside
from chaosplay.core.trace.calls import Call
from chaosplay.core.trace.stats import PERCENTILES
from chaosplay.engine.model.worst_case import ASSUMING

# An audit warns of more requests than this for one step.
_MANY_REQUESTS = 5
_NAMES = {"max": "the slowest call's time", "worst_case": "the worst case"}


@finding(
    "too-slow",
    "Calls take longer than the gate allows",
    "give up on a slow attempt sooner",
    shorter_timeout,
    hedge_the_tail,
    widen_the_way,
    fall_back_sooner,
    deadline_for_each_try,
    bound_the_call,
    fewer_retries,
    add_a_breaker,
    harm=Harm.BROKEN_GATE,
    figure="p95",
)
def _too_slow(case: Case, lost: list[Call]) -> Evidence | None:
    """A limit on time is broken. The evidence says where the slow calls spent theirs."""
    on_time = [check for name, check in case.broken.items() if name in (*PERCENTILES, "worst_case")]
    exceeded = [check for check in on_time if _slower_than(check.limit, case)]
    if not exceeded:
        return None
    check = exceeded[-1]
    slow = _slower_than(check.limit, case)
    activity, share = main_activity(slow)
    limit = exact_seconds(check.limit)
    text = (
        f"{_NAMES.get(check.name, check.name)} is {check.figure}, over the limit of {limit}: "
        f"{some(slow)} went over it, and spent {percent(round(share, 2))} of the time {activity}."
    )
    size = sum(min(100, (each.value or math.inf) / each.limit) - 1 for each in exceeded)
    # A call that hung has a finding of its own.
    ended = [call.duration or 0 for call in slow if call.outcome != "hung"]
    if not ended:
        return Evidence(text, size)
    brief = f"it took {seconds_beside(max(ended), check.limit)}, and the limit is {limit}"
    return Evidence(text, size, severity=Severity.FAIL, brief=brief)


def _slower_than(limit: float, case: Case) -> list[Call]:
    return case.where(lambda call: call.outcome == "hung" or (call.duration or 0) > limit)


@finding(
    "worst-case-too-long",
    "The worst case is over the gate's limit",
    "add a deadline layer",
    bound_the_call,
    fewer_retries,
    harm=Harm.BROKEN_GATE,
    figure="max",
)
def _worst_case_too_long(case: Case, lost: list[Call]) -> Evidence | None:
    """The timeouts, retries and waits can add up to more than `gate.worst_case`, whatever this run met."""
    check = case.broken.get("worst_case")
    if not check:
        return None
    limit = exact_seconds(check.limit)
    if case.result.facts.has_own_code:
        return Evidence(f"a call took {check.figure} ({check.note}), and the limit is {limit}.", 1)
    assume = case.limits.assumption
    worst = case.result.worst_case
    if (worst.under(assume) or math.inf) <= check.limit:
        # A measured call broke the limit, and the settings alone do not.
        return None
    total = worst.under(assume)
    amount = "can take for ever" if total is None else f"come to {seconds_beside(total, check.limit)}"
    sums = f"up to {plural(worst.requests, 'attempt')} and their waits {amount}"
    return Evidence(f"{sums} {ASSUMING[assume]}, and the limit is {limit}.", 1)


@finding(
    "too-many-requests",
    "Calls send too many requests",
    "retry less, in one layer",
    retry_in_one_place,
    budget_the_retries,
    fewer_retries,
    pace_the_calls,
    wait_for_the_reply,
    add_a_breaker,
    harm=Harm.BROKEN_GATE,
    figure="amplification",
)
def _too_many_requests(case: Case, lost: list[Call]) -> Evidence | None:
    """`gate.amplification` is broken. The evidence says who retried."""
    most = max(
        (count for call in case.calls for count in Counter(each.step for each in call.attempts).values()),
        default=0,
    )
    if case.is_audited and most > _MANY_REQUESTS and not case.result.facts.calls_were_matched:
        brief = f"{plural(most, 'request')} for one step"
        return Evidence(f"{brief}.", 1, severity=Severity.WARN, brief=brief)
    if not (check := case.broken.get("amplification")):
        return None
    waits = Counter(wait.layer for call in case.calls for wait in call.retry_waits)
    who = ", ".join(
        f"{count:,} by {'the SDK' if layer == 'sdk' else layer}" for layer, count in waits.most_common()
    )
    return Evidence(
        f"the calls sent {check.figure} the requests that they needed, "
        f"over the limit of {check.shown(check.limit)}. Retries: {who or 'none'}.",
        (check.value or 0) - check.limit,
    )


SPEND_LESS = (
    wait_for_the_reply,
    stream_the_answer,
    retry_in_one_place,
    fewer_retries,
    remove_a_layer,
)


@finding(
    "too-costly",
    "Calls cost more than the gate allows",
    "pay for fewer replies",
    *SPEND_LESS,
    harm=Harm.BROKEN_GATE,
    figure="cost",
)
def _too_costly(case: Case, lost: list[Call]) -> Evidence | None:
    """`gate.cost` is broken. The evidence says how much of the bill paid for unused replies."""
    if not (check := case.broken.get("cost")):
        return None
    summary = case.result.summary
    text = f"a call costs {check.figure}, over the limit of {money(check.limit)}"
    if summary.wasted_cost:
        text += f"; {money(summary.wasted_cost)} of {money(summary.cost or 0)} paid for unused replies"
    return Evidence(f"{text}.", (check.value or 0) - check.limit)


@finding(
    "slow-start",
    "The first call in a process is too slow",
    "import and build the client before the first call",
    harm=Harm.BROKEN_GATE,
)
def _slow_start(case: Case, lost: list[Call]) -> Evidence | None:
    """`gate.cold_start` is broken. That time goes to imports, and no setting of the client changes it."""
    if not (check := case.broken.get("cold_start")):
        return None
    took = f"took {check.figure}, over the limit of {seconds(check.limit)}"
    return Evidence(f"importing the library and making one call {took}.", 1)


@finding(
    "fails-when-healthy",
    "A call fails though nothing is wrong",
    "script a reply that the program accepts, or fix the program",
    harm=Harm.BROKEN_GATE,
)
def _fails_when_healthy(case: Case, lost: list[Call]) -> Evidence | None:
    """In an audit, a call raised an error against a provider with no fault, no limit and no delay."""
    if not case.is_audited:
        return None
    server = case.scenario.server
    is_slow = server.delay or server.chunk_interval or server.gateway
    is_limited = server.slots or server.rate_limit or server.token_limit
    failed = case.where(lambda call: not call.answered and call.outcome not in ("wrong", "hung"))
    if server.faults or server.calls_a_tool_for_ever or is_slow or is_limited or not failed:
        return None
    brief = f"it failed with {failed[0].error}, though nothing was wrong. {failed[0].reason}".strip()
    return Evidence(brief, len(failed), severity=Severity.FAIL, brief=brief)
