"""The findings for calls that failed or never ended. `causes` says which calls belong to which."""

from chaosplay.analysis.changes.moves.fallbacks import add_a_backup, fall_back
from chaosplay.analysis.changes.moves.layers import move_a_layer
from chaosplay.analysis.changes.moves.load import (
    add_a_breaker,
    ease_the_breaker,
    pace_the_calls,
    widen_the_way,
)
from chaosplay.analysis.changes.moves.replies import raise_the_gateways_limit, stream_the_answer
from chaosplay.analysis.changes.moves.retries import (
    budget_the_retries,
    more_retries,
    retry_outside,
    ride_out_the_outage,
    wait_as_asked,
)
from chaosplay.analysis.changes.moves.time_limits import (
    bound_the_call,
    deadline_for_each_try,
    longer_limits,
    shorter_timeout,
    wait_for_the_reply,
)
from chaosplay.analysis.findings.case import (
    Case,
    came_too_soon,
    cut_by_a_short_timeout,
    failure_of,
    wait_asked_of,
)
from chaosplay.analysis.findings.phrases import (
    OBEYING,
    attempts_made,
    last_attempt,
    main_activity,
    trouble,
    trouble_of,
    up_to,
)
from chaosplay.analysis.findings.registry import Evidence, Harm, finding, some
from chaosplay.core.keys.delay import Lognormal
from chaosplay.core.text import exact_seconds, plural, rate, seconds
from chaosplay.core.trace.calls import Attempt, Call
from chaosplay.core.trace.events import Ending
from chaosplay.provider.reply_timing import capacity_of


def _longest(lost: list[Call]) -> str:
    return seconds(max(call.duration or 0 for call in lost))


def _without(calls: list[Call], others: list[Call]) -> list[Call]:
    left_out = {call.id for call in others}
    return [call for call in calls if call.id not in left_out]


def _offered(case: Case) -> str:
    load = case.scenario.load
    if load.rate:
        return f"the callers send {rate(load.rate * load.steps)}"
    callers = min(load.concurrency or 1, len(case.calls))
    return f"{callers:,} callers ask at once" if callers > 1 else "the caller does not pace itself"


def _throttles_add_up(case: Case, lost: list[Call]) -> str:
    """Returns a sentence on why a throttle did not hold a fleet to its limit, if there are both."""
    scenario = case.scenario_of(lost[0])
    replicas = scenario.load.expected_replicas
    throttles = [layer for layer in scenario.client.layers if layer.makes_calls_queue]
    if replicas == 1 or not throttles:
        return ""
    each = f"Each of {replicas:,} replicas has {throttles[0].label()}"
    return f" {each}, so together they allow {replicas:,} times that."


def _reply_time(case: Case, attempt: Attempt, time: float) -> str:
    """Writes a time that the provider needs. Where its delay is drawn, that is only the median."""
    fault = case.result.fault_met_by(attempt)
    delay = fault.own_delay() if fault else None
    if delay is None:
        delay = case.result.scenario_at(attempt.sent or 0).server.delay
    return f"{seconds(time)} at the median" if isinstance(delay, Lognormal) else seconds(time)


def _whole_reply(case: Case, lost: list[Call]) -> str:
    last = last_attempt(lost)
    assert last, "only a call that sent something waits for a reply"
    return _reply_time(case, last, case.reply_timing_of(last).total)


@finding(
    "short-patience",
    "The retries end before the outage does",
    "retry for as long as an outage lasts",
    ride_out_the_outage,
    wait_as_asked,
    fall_back,
)
def _short_patience(case: Case, lost: list[Call]) -> Evidence:
    """The provider recovers, but only after the client has given up. It may have ignored Retry-After."""
    last = last_attempt(lost)
    fault = case.result.fault_met_by(last) if last else None
    outage = seconds((fault.until or 0) - (fault.start or 0)) if fault else "longer"
    gave_up = f"gave up within {_longest(lost)}, after {attempts_made(lost)}"
    text = f"the outage lasts {outage}, and {some(lost)} {gave_up}."
    return _naming_an_ignored_hint(text, case, lost)


def _naming_an_ignored_hint(text: str, case: Case, lost: list[Call]) -> Evidence:
    """Puts the blame on an ignored Retry-After, if these calls used up retries before the time it named."""
    early = (refused for call in lost for refused, retry in call.retries if came_too_soon(refused, retry))
    refused = next(early, None)
    # An audit has a finding of its own for that.
    if refused is None or case.is_audited or not case.result.facts.is_seen_from_inside:
        return Evidence(text)
    profile = case.client.profile
    if profile.retries and not profile.retries.longest_retry_after:
        ignored = f"{profile.label} never reads that header"
    else:
        ignored = "the client retried sooner"
    return Evidence(
        f"the provider asked for a wait of {seconds(wait_asked_of(refused))}, but {ignored}; {text}",
        cure="wait between retries for as long as Retry-After asks",
        title="The retries ignore Retry-After, and run out",
    )


@finding(
    "over-quota",
    "The callers ask for more than the rate limit allows",
    "pace the calls with a throttle",
    pace_the_calls,
    more_retries,
    fall_back,
)
def _over_quota(case: Case, lost: list[Call]) -> Evidence:
    """Calls come faster than the quota refills. Retries only compete for the same quota."""
    quota = case.scenario_of(lost[0]).server.rate_limit
    text = f"the rate limit is {quota}, and {_offered(case)}; it refused {some(lost)} with 429."
    return Evidence(text + _throttles_add_up(case, lost))


@finding(
    "over-token-limit",
    "The callers use more tokens than the limit allows",
    "pace the calls by tokens",
    pace_the_calls,
    more_retries,
    fall_back,
)
def _over_token_limit(case: Case, lost: list[Call]) -> Evidence:
    """A few large requests use up a limit on tokens long before one on requests."""
    scenario = case.scenario_of(lost[0])
    limit, each = scenario.server.token_limit, scenario.tokens_a_step
    text = f"the limit on tokens is {limit}"
    # The requests of a client that is not ours have their own sizes, unless the scenario says.
    if scenario.load.prompt_tokens or case.result.facts.is_seen_from_inside:
        text += f"; a request takes {each:,}"
        text += ", so it can never fit" if limit and each > limit.requests else f", and {_offered(case)}"
    return Evidence(f"{text}; the provider refused {some(lost)} with 429.{_throttles_add_up(case, lost)}")


@finding(
    "gateway-gives-up",
    "A gateway gives up before the provider is done",
    "stream the answer",
    stream_the_answer,
    raise_the_gateways_limit,
    more_retries,
    retry_outside,
    fall_back,
    figure="requests",
)
def _gateway_gives_up(case: Case, lost: list[Call]) -> Evidence:
    """A proxy ends a request that is silent or long. No timeout of the client's changes that."""
    gateway = case.scenario_of(lost[0]).server.gateway
    cut = sum(each.ended_by_gateway for call in lost for each in call.attempts)
    return Evidence(
        f"there is {gateway.label() if gateway else 'a gateway'}, "
        f"and a reply needs {_whole_reply(case, lost)}. "
        f"The gateway ended {plural(cut, 'request')} of {some(lost)}, while the provider worked on."
    )


@finding(
    "silent-drop",
    "A gateway silently drops the connection",
    "stream the answer, or keep the connection alive with TCP keep-alives",
    stream_the_answer,
    raise_the_gateways_limit,
    more_retries,
    retry_outside,
    fall_back,
    figure="max",
)
def _silent_drop(case: Case, lost: list[Call]) -> Evidence:
    """A NAT forgets an idle connection, so the reply never arrives. A shorter timeout only fails sooner."""
    dropped = [each for call in lost for each in failure_of(call).attempts if each.dropped_at is not None]
    first = dropped[0]
    gateway = case.result.scenario_at(first.sent or 0).server.gateway
    in_vain = [(each.end or case.trace.now) - (each.dropped_at or 0) for each in dropped]
    return Evidence(
        f"there is {gateway.label() if gateway else 'a gateway'}, "
        f"and a reply needs {_reply_time(case, first, case.reply_timing_of(first).total)}. "
        f"It dropped {plural(len(dropped), 'request')} of {some(lost)}, and the client waited "
        f"{up_to(dropped)}{seconds(max(in_vain))} more for a reply that could not arrive."
    )


@finding(
    "total-timeout",
    "The timeout cuts off a reply that is still arriving",
    "raise client.timeout above the whole reply",
    wait_for_the_reply,
    longer_limits,
    figure="received",
)
def _total_timeout(case: Case, lost: list[Call]) -> Evidence:
    """google-genai's async timeout bounds the whole attempt. In the other libraries it bounds each read."""
    timeout = case.scenario_of(lost[0]).client.effective.timeouts.read
    return Evidence(
        f"in this library the {exact_seconds(timeout)} timeout covers the whole reply, "
        f"which takes {_whole_reply(case, lost)}; it cut off {some(lost)}."
    )


@finding(
    "timeout-refused",
    "The provider refuses so short a timeout",
    "raise client.timeout to the shortest that the provider takes",
    longer_limits,
)
def _timeout_refused(case: Case, lost: list[Call]) -> Evidence:
    """Gemini's SDKs send their timeout along, and the API answers 400 to one under 10 s."""
    return Evidence(f"{some(lost)} stated a timeout under 10 s, and Gemini answers 400 to that at once.")


@finding(
    "over-capacity",
    "The callers ask for more than the provider can serve",
    "let fewer calls through at a time",
    pace_the_calls,
    longer_limits,
    add_a_breaker,
    fall_back,
)
def _over_capacity(case: Case, lost: list[Call]) -> Evidence:
    """Requests wait for a slot until they time out, or find the queue full."""
    scenario = case.scenario_of(lost[0])
    serves = f"the provider works on {plural(scenario.server.slots or 0, 'request')} at a time"
    if capacity := capacity_of(scenario):
        serves += f", which comes to {rate(capacity)}"
    turned_away = [call for call in lost if failure_of(call).attempts[-1].met == "queue full"]
    fates = []
    if len(turned_away) < len(lost):
        fates.append(f"{some(_without(lost, turned_away))} ran out of time behind other requests")
    if turned_away:
        fates.append(f"{some(turned_away)} found its queue full")
    return Evidence(f"{serves}, and {_offered(case)}; {', and '.join(fates)}.{_throttles_add_up(case, lost)}")


_SHED_LOAD = add_a_breaker, pace_the_calls, budget_the_retries


def _backlog(case: Case, lost: list[Call]) -> str:
    ends = [call.end or 0 for call in lost]
    ended = case.trouble_ended(min(ends))
    deepest = max((depth for _, depth in case.trace.queue), default=0)
    return (
        f"the fault ended at {seconds(ended)}, but the queue reached {plural(deepest, 'request')}, "
        f"and {some(lost)} failed after the fault, the last at {seconds(max(ends))}"
    )


@finding(
    "retry-storm",
    "Retries keep the provider down",
    "shed load with a breaker, or a retry budget",
    *_SHED_LOAD,
    figure="recovery",
)
def _retry_storm(case: Case, lost: list[Call]) -> Evidence:
    """The queue outlasts the fault. Requests time out in it, and their retries keep it full."""
    return Evidence(f"{_backlog(case, lost)}: each timeout sends a retry to the back of the queue.")


@finding(
    "backlog",
    "The provider's queue outlasts the fault",
    "shed load with a breaker",
    *_SHED_LOAD,
    longer_limits,
    figure="recovery",
)
def _slow_backlog(case: Case, lost: list[Call]) -> Evidence:
    """The provider is well again, but works through requests whose callers have left."""
    return Evidence(f"{_backlog(case, lost)}.")


@finding(
    "slow-first-token",
    "The first chunk takes longer than chunk_timeout",
    "raise client.chunk_timeout",
    wait_for_the_reply,
    longer_limits,
)
def _slow_first_token(case: Case, lost: list[Call]) -> Evidence:
    """The model is still thinking. LangChain's chunk timeout also bounds the wait for the first chunk."""
    limit = case.scenario_of(lost[0]).client.effective.chunk_timeout
    last = last_attempt(lost)
    takes = case.reply_timing_of(last).longest_gap if last else 0
    wait = f"takes {seconds(takes)}" if takes >= limit else "was longer, counting any SDK retries"
    return Evidence(
        f"chunk_timeout is {seconds(limit)}, and the wait for the first chunk {wait}; it ended {some(lost)}."
    )


@finding(
    "wasted-work",
    "The timeout is shorter than the work",
    "raise client.timeout",
    wait_for_the_reply,
    longer_limits,
    stream_the_answer,
    more_retries,
    retry_outside,
)
def _wasted_work(case: Case, lost: list[Call]) -> Evidence:
    """The reply was on its way when the client left. The provider may finish it, and bill for it."""
    own = case.scenario_of(lost[0]).client.effective
    by_a_deadline = failure_of(lost[0]).by_a_deadline
    timed_out = cut_by_a_short_timeout(lost[0], case) if by_a_deadline else None
    last = timed_out or last_attempt(lost)
    assert last, "only a call that sent something has this cause"
    timing = case.reply_timing_of(last)
    if last.ending is Ending.CANCELLED:
        name, limit, needed = "chunk_timeout", own.chunk_timeout, timing.longest_gap
    elif last.status and case.client.stream:
        name, limit, needed = "the timeout", own.stream_timeout, timing.longest_silence
    else:
        name, limit, needed = "the timeout", own.timeouts.read, timing.longest_silence
    text = f"{name} is {exact_seconds(limit)}"
    if needed >= limit:
        text += f", and the provider needs {_reply_time(case, last, needed)}"
    sent = plural(sum(call.requests for call in lost), "request")
    text += f"; {some(lost)} sent {sent}, and stopped waiting before the answer came."
    if timed_out:
        text += " The deadline only ended the retries."
    return Evidence(text)


@finding(
    "begun-stream",
    "A stream that has begun is not retried",
    "retry the whole stream, outside the SDK",
    retry_outside,
)
def _begun_stream(case: Case, lost: list[Call]) -> Evidence:
    """Once the headers are in, the stream belongs to the caller, and the SDK's retries no longer apply."""
    text = f"{some(lost)} failed after the stream had begun: {trouble(case, lost)}."
    if retries := case.scenario_of(lost[0]).client.effective.retries:
        text += f" max_retries = {retries} cannot help with that."
    return Evidence(text)


@finding(
    "deadline-too-tight",
    "The deadline passes before an answer can come",
    "fit the attempts inside the deadline",
    wait_for_the_reply,
    shorter_timeout,
    longer_limits,
    move_a_layer,
    fall_back,
)
def _deadline_too_tight(case: Case, lost: list[Call]) -> Evidence:
    """A deadline ended the call while a reply was coming, or before a retry had its chance."""
    limits = set(case.scenario_of(lost[0]).client.deadlines)
    # The trace does not say which of several deadlines passed.
    which = f"a {exact_seconds(min(limits))} deadline" if len(limits) == 1 else "a deadline"
    text = f"{which} cut {some(lost)} short, after {attempts_made(lost)}."
    if main_activity(lost)[0] == OBEYING:
        text += f" Most of the time went on {OBEYING}."
    # To hand a troubled primary's calls to a backup is what such a deadline is for.
    if all(_was_handed_over(call, case) for call in lost) and any(call.answered for call in lost):
        title = "A deadline hands the primary's calls to the fallback"
        return Evidence(text, harm=Harm.BEYOND_THE_CLIENT, title=title)
    return Evidence(text)


def _was_handed_over(call: Call, case: Case) -> bool:
    attempts = failure_of(call).attempts
    return bool(call.turned_to_a_fallback and attempts and case.result.fault_met_by(attempts[-1]))


@finding(
    "breaker-open",
    "The client's breaker refused to send calls",
    "shorten its cooldown",
    ease_the_breaker,
    ride_out_the_outage,
    fall_back,
    direct_move=ease_the_breaker,
)
def _breaker_open(case: Case, lost: list[Call]) -> Evidence:
    """An open breaker spares the provider, and refuses calls that might have been answered."""

    def was_needless(call: Call) -> bool:
        return not any(fault.covers(call.end or 0) for fault in case.scenario_of(call).server.faults)

    who = "it" if case.scenario_of(lost[0]).load.replica_count == 1 else "the replicas' breakers"
    if needless := sum(map(was_needless, lost)):
        which = f", {needless:,} of them" if needless < len(lost) else ""
        return Evidence(f"{who} refused {some(lost)}{which} while the provider had no fault.")
    return Evidence(f"{who} refused {some(lost)}.")


@finding(
    "throttle-wait",
    "Calls run out of time in the client's own throttle",
    "let more calls through",
    widen_the_way,
    longer_limits,
    move_a_layer,
)
def _throttle_wait(case: Case, lost: list[Call]) -> Evidence:
    """A deadline around a throttle counts the wait for a turn."""
    queued = (wait for call in lost for wait in call.backoffs if wait.source == "queue")
    longest = max((wait.end or 0) - wait.start for wait in queued)
    return Evidence(
        f"{some(lost)} waited {up_to(lost)}{seconds(longest)} for a turn that did not come in time."
    )


@finding(
    "never-ends",
    "A call outlasts every timeout",
    "add a deadline layer",
    deadline_for_each_try,
    bound_the_call,
    widen_the_way,
    figure="max",
)
def _never_ends(case: Case, lost: list[Call]) -> Evidence:
    """Keep-alives, Retry-After or a queue held a call until the horizon. A timeout bounds only each read."""
    sent = plural(sum(call.requests for call in lost), "request")
    text = f"{some(lost)} had sent {sent}, and had not ended after {_longest(lost)}."
    if all(main_activity([call])[0] == OBEYING for call in lost):
        asked = max(
            wait.planned or (wait.end or 0) - wait.start
            for call in lost
            for wait in call.backoffs
            if wait.was_asked_for
        )
        return Evidence(
            f"the provider asked for a wait of {seconds(asked)}, and no timeout covers a wait; {text}",
            title="The client obeys a very long Retry-After",
        )
    return Evidence(text)


@finding("tool-loop", "The agent's loop has no bound", "limit the agent's turns", figure="requests")
def _tool_loop(case: Case, lost: list[Call]) -> Evidence:
    """For as long as the model calls a tool, the agent asks again."""
    return Evidence(
        "the model kept calling a tool, and the agent had not stopped "
        f"after {plural(lost[0].requests, 'request')}."
    )


@finding(
    "not-retried",
    "Nothing retried the error",
    "retry it in one layer",
    more_retries,
    retry_outside,
    wait_as_asked,
    fall_back,
)
def _not_retried(case: Case, lost: list[Call]) -> Evidence:
    """One failure ended the call. The client has no retries, or does not use them on this error."""
    text = f"{some(lost)} got no second attempt: {trouble(case, lost)}."
    if case.scenario_of(lost[0]).client.effective.retries and case.result.facts.is_seen_from_inside:
        last = last_attempt(lost)
        headers = last.headers if last else ()
        orders = "".join(f" ({name}: {value})" for name, value in headers if "should" in name.lower())
        text += f" The SDK does not retry {_what_is_not_retried(case, last)}{orders}."
    return Evidence(text)


def _what_is_not_retried(case: Case, last: Attempt | None) -> str:
    rules = case.client.profile.retries
    asked = wait_asked_of(last) if last else None
    if rules and asked and not rules.caps_retry_after and 0 < rules.longest_retry_after < asked:
        return f"when asked to wait more than {seconds(rules.longest_retry_after)}"
    return "such a failure"


@finding(
    "out-of-retries",
    "The failures outnumber the retries",
    "allow more retries, or add a fallback",
    more_retries,
    retry_outside,
    fall_back,
)
def _out_of_retries(case: Case, lost: list[Call]) -> Evidence:
    """Every attempt failed, until the retries or their budget ran out."""
    spent = ""
    if all("no_budget" in failure_of(call).then for call in lost):
        spent = ", and the retry budget allowed no more"
    return Evidence(f"{some(lost)} failed {attempts_made(lost)} in a row{spent}: {trouble(case, lost)}.")


@finding("gave-up", "The client timed out and gave up", "add a fallback, or a longer timeout")
def _gave_up(case: Case, lost: list[Call]) -> Evidence:
    """A server saw the client leave every request of a call unanswered."""
    left = sum(attempt.ending is Ending.ABANDONED for call in lost for attempt in call.attempts)
    whose = " from the primary" if any(call.answered for call in lost) else ""
    return Evidence(f"{some(lost)} got no answer{whose}; the client abandoned {plural(left, 'request')}.")


def _unanswered(lost: list[Call]) -> float:
    """Counts each call that got nothing, plus the seconds that it waited, so that failing sooner helps."""
    return sum(1 + (call.duration or 0) for call in lost if not call.answered)


@finding(
    "provider-down",
    "The provider never recovers",
    "fall back to a backup",
    fall_back,
    add_a_breaker,
    bound_the_call,
    harm=Harm.BEYOND_THE_CLIENT,
    figure="max",
    last_resort=add_a_backup,
)
def _provider_down(case: Case, lost: list[Call]) -> Evidence | None:
    """Every request fails, for good. Only a backup can answer, but the client decides how long it waits."""
    if not lost:
        return None
    tried = [call for call in lost if failure_of(call).attempts]
    text = "it fails every request."
    if tried:
        troubles = {trouble_of(case, each) for call in tried for each in failure_of(call).attempts}
        how_often = "every time, " if len(troubles) == 1 else ""
        text = f"{how_often}{trouble(case, tried)}; {some(tried)} waited {up_to(tried)}{_longest(tried)}."
    refused = [call for call in _without(lost, tried) if "rejected" in failure_of(call).then]
    if refused:
        who = "The breaker" if case.scenario_of(refused[0]).load.replica_count == 1 else "The breakers"
        text += f" {who} refused {plural(len(refused), 'call')} without asking the provider."
    if held := len(lost) - len(tried) - len(refused):
        text += f" {plural(held, 'call')} ended before reaching the provider."
    return Evidence(text, _unanswered(lost))


@finding(
    "hopeless-error",
    "The provider refuses the request itself",
    "fix the API key, the account or the request",
    fall_back,
    harm=Harm.BEYOND_THE_CLIENT,
)
def _hopeless_error(case: Case, lost: list[Call]) -> Evidence | None:
    """A bad key, an empty account or a bad request. No retry cures it."""
    if not lost:
        return None
    text = f"{some(lost)} met an error that no retry cures: {trouble(case, lost)}."
    return Evidence(text, _unanswered(lost))
