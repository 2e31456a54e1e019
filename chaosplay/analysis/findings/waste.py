"""The findings that need no lost call: waste, and cautions. Where several apply, the first here leads."""

import math
from collections import Counter

from chaosplay.analysis.changes.moves.fallbacks import fall_back_sooner, fall_back_without_retrying
from chaosplay.analysis.changes.moves.layers import go_async, move_a_layer
from chaosplay.analysis.changes.moves.load import add_a_breaker, pace_the_calls, widen_the_way
from chaosplay.analysis.changes.moves.replies import stop_streaming
from chaosplay.analysis.changes.moves.retries import (
    budget_the_retries,
    retry_in_one_place,
    retry_only_what_can_succeed,
    ride_out_the_outage,
    spread_the_retries,
)
from chaosplay.analysis.changes.moves.time_limits import (
    bound_the_call,
    connect_quickly,
    deadline_for_each_try,
    set_a_timeout,
)
from chaosplay.analysis.findings.broken_limits import SPEND_LESS
from chaosplay.analysis.findings.case import Case, came_too_soon, failure_of
from chaosplay.analysis.findings.phrases import main_activity, up_to, usual_trouble
from chaosplay.analysis.findings.registry import Evidence, Harm, Severity, finding, some
from chaosplay.core.text import exact_seconds, listed, money, plural, seconds
from chaosplay.core.trace.calls import Attempt, Call
from chaosplay.core.trace.events import Ending

# A fallback that starts, or a dead host that is noticed, within so many seconds is not late.
_PROMPT = 10.001
# Retries that put off a fallback for longer than this are worth a warning.
_LATE = 30.0
# With no limit, an audit still warns of a call that takes longer.
_LONG = 300.0
_A_CROWD = 50


@finding(
    "paid-for-nothing",
    "Replies are paid for and not used",
    "wait for the first reply",
    *SPEND_LESS,
    harm=Harm.WASTE,
    figure="cost",
)
def _paid_for_nothing(case: Case, lost: list[Call]) -> Evidence | None:
    """A fifth of the bill or more went on replies that were abandoned, broken or asked for again."""
    summary = case.result.summary
    if not (summary.cost and summary.wasted_cost and summary.wasted_cost >= summary.cost / 5):
        return None
    text = f"{money(summary.wasted_cost)} of {money(summary.cost)} paid for replies that answered no call."
    return Evidence(text, summary.wasted_cost)


@finding(
    "slow-connect",
    "A dead host takes long to notice",
    "set a short connect timeout",
    connect_quickly,
    harm=Harm.WASTE,
    figure="max",
)
def _slow_connect(case: Case, lost: list[Call]) -> Evidence | None:
    """One number for `timeout` is also the connect timeout, though a live host accepts within a second."""
    dead = (each for call in case.calls for each in call.attempts if each.ending is Ending.CONNECT_TIMEOUT)
    waits = [(each.end or 0) - (each.sent or 0) for each in dead]
    if max(waits, default=0) < _PROMPT:
        return None
    waited = f"{plural(len(waits), 'attempt')} waited {up_to(waits)}{seconds(max(waits))}"
    return Evidence(f"{waited} for a connection that was never accepted.", sum(waits))


@finding(
    "tool-ran-twice",
    "A retry runs a tool again",
    "retry the model's call, not the whole agent",
    harm=Harm.WASTE,
    figure="requests",
)
def _tool_ran_twice(case: Case, lost: list[Call]) -> Evidence | None:
    """A retry around a whole agent starts its conversation over, and with it the tools' side effects."""
    runs = case.result.facts.tool_runs
    if runs < 2:
        return None
    text = f"the agent started over, and ran its tool {runs} times in one call."
    return Evidence(text, runs, severity=Severity.WARN, brief="a retry ran the tool again")


def _hopeless_error(status: int | None) -> str:
    if status == 429:
        return "an empty account's 429"
    return "an error under status 200" if status == 200 else f"a {status}"


@finding(
    "hopeless-retried",
    "An error that no retry cures was retried",
    'retry only with tenacity, and on = "transient"',
    retry_only_what_can_succeed,
    harm=Harm.WASTE,
    figure="requests",
)
def _hopeless_retried(case: Case, lost: list[Call]) -> Evidence | None:
    """The SDK takes an empty account's 429 for a rate limit, and most retry layers retry anything."""

    def repeats(call: Call) -> int:
        return sum(failed.hopeless for failed, _ in call.retries)

    repeating = case.where(repeats)
    calls = repeating or lost
    if not calls:
        return None
    hopeless = [attempt for call in calls for attempt in call.attempts if attempt.hopeless]
    errors = listed(dict.fromkeys(_hopeless_error(attempt.status) for attempt in hopeless))
    text = f"{some(calls)} sent {plural(len(hopeless), 'request')} that met {errors}."
    if not repeating:
        # Its further requests went to a fallback, which is worth a try.
        return Evidence(text, 0)
    brief = f"{plural(calls[0].requests, 'request')}, though no retry cures it"
    return Evidence(text, sum(map(repeats, calls)), severity=Severity.WARN, brief=brief)


@finding(
    "ignores-retry-after",
    "Retry-After is ignored",
    "let the SDK own the retries, since it obeys the header",
    retry_in_one_place,
    harm=Harm.WASTE,
    figure="requests",
)
def _ignores_retry_after(case: Case, lost: list[Call]) -> Evidence | None:
    """A program asked again sooner than the provider had said. That only earns it another 429."""
    if not (case.is_audited or case.result.facts.has_own_code):
        return None
    early = sum(came_too_soon(*pair) for call in case.calls for pair in call.retries)
    if not early:
        return None
    text = f"{plural(early, 'retry', 'retries')} came sooner than the provider's Retry-After allowed."
    return Evidence(text, early, severity=Severity.WARN, brief="it retried sooner than Retry-After allowed")


@finding(
    "layers-multiply",
    "Retry layers multiply",
    "retry in one layer only",
    retry_in_one_place,
    harm=Harm.WASTE,
    figure="requests",
)
def _layers_multiply(case: Case, lost: list[Call]) -> Evidence | None:
    """Each try of an outer layer repeats all the retries inside it."""
    evidence = _multiplied_in_the_settings(case) or _multiplied_in_the_requests(case)
    stacked = case.where(case.stacked_retriers)
    if not (evidence and stacked):
        return evidence
    brief = f"{plural(stacked[0].requests, 'request')}: {_on_top_of_each_other(stacked[0], case)}"
    return evidence._replace(severity=Severity.WARN, brief=brief)


def _multiplied_in_the_settings(case: Case) -> Evidence | None:
    # The settings of a guessed call were read from its requests, so they explain them too.
    if not (case.result.settings_explain_the_run or case.result.facts.calls_are_guessed):
        return None
    # A budget keeps a layer from multiplying anything.
    outer = [
        each.retries for each in case.client.without_idle_layers().outer_retriers if not each.is_budgeted
    ]
    factors = [retries + 1 for retries in (case.own.retries, *outer) if retries]
    if len(factors) < 2:
        return None
    most = math.prod(factors)
    text = f"{' × '.join(map(str, factors))} attempts allow {most} requests for one LLM call"
    busiest = max(case.calls, key=lambda call: call.requests)
    # A request to a backup is no retry.
    by_provider = Counter(each.provider for each in busiest.attempts if each.sent is not None)
    if min(busiest.requests, max(by_provider.values(), default=0)) <= max(factors) * busiest.steps_made:
        return Evidence(f"{text}.", most, Harm.CAUTION, title="Retry layers could multiply")
    return Evidence(
        f"{text}; {some([busiest])} sent {busiest.requests}, because {usual_trouble(case, busiest)}.", most
    )


def _on_top_of_each_other(call: Call, case: Case) -> str:
    outer, *inner = sorted(case.stacked_retriers(call), key=lambda name: name == "the SDK")
    return f"{'something' if outer == 'outer' else outer} retries on top of {listed(inner)}"


def _multiplied_in_the_requests(case: Case) -> Evidence | None:
    # The settings of a client that we built say it better, unless an audit asks.
    if case.result.facts.is_seen_from_inside and not case.is_audited:
        return None
    hidden = case.where(case.stacked_retriers)
    if not hidden:
        return None
    return Evidence(
        f"{some(hidden[:1])} sent {hidden[0].requests} requests: {_on_top_of_each_other(hidden[0], case)}.", 1
    )


@finding(
    "zombie-retries",
    "Retries outlive the deadline",
    "use the async client",
    go_async,
    harm=Harm.WASTE,
    figure="requests",
)
def _zombies(case: Case, lost: list[Call]) -> Evidence | None:
    """A deadline cannot cancel a thread, so a blocking client goes on sending."""
    late = sum(call.late_requests for call in case.calls)
    sites = case.result.facts.sites
    # An async program's task may go on after its caller has left, but that is no thread.
    if not late or (sites and not any(site.is_blocking for site in sites)):
        return None
    sent = plural(late, "request")
    return Evidence(f"{sent} went out after the caller had given up: a deadline cannot stop a thread.", late)


@finding(
    "late-fallback",
    "The fallback starts late",
    "turn off the retries beneath the fallback, or give the primary a deadline",
    fall_back_sooner,
    fall_back_without_retrying,
    add_a_breaker,
    move_a_layer,
    harm=Harm.WASTE,
    figure="max",
)
def _late_fallback(case: Case, lost: list[Call]) -> Evidence | None:
    """A fallback waits for an exception, and that comes only after the last retry."""
    late = []
    waits = []
    tries: list[Attempt] = []
    for call in case.where(lambda call: call.turned_to_a_fallback):
        turns = [acted.at for acted in call.actions if acted.action == "fallback"]
        if case.result.facts.sites:
            # A program may fall back at each of its sites, and the first of those is timed.
            turn = turns[0]
            attempts = _tries_before(turn, call)
        else:
            turn = turns[-1]
            attempts = failure_of(call).attempts
        if not attempts:
            continue
        on_the_primary = turn - attempts[0].start
        if call.outcome == "degraded" and call.answered:
            is_late = on_the_primary > max(_PROMPT, 3 * ((call.end or 0) - turn))
        else:
            # An audit's fault meets the fallback too, which still shows how long the retries put it off.
            is_late = case.is_audited and len(attempts) > 1 and on_the_primary > _LATE
        if is_late:
            late.append(call)
            tries = attempts
            waits.append(on_the_primary)
    if not late:
        return None
    spent = f"{some(late)} spent {up_to(late)}{seconds(max(waits))} on the primary before asking the backup"
    site = case.result.facts.site_of(tries[0])
    if site is None:
        return Evidence(f"{spent}.", sum(waits))
    retriers = listed(each.name for each in site.retriers)
    why = f", because {retriers} retried first" if len(tries) > 1 and retriers else ""
    brief = f"the fallback was asked only after {seconds(max(waits))}"
    cure = "turn off the retries beneath the fallback" if why else "give the primary a shorter timeout"
    return Evidence(f"{spent}{why}.", sum(waits), None, Severity.WARN, brief, site, site.built, cure)


def _tries_before(moment: float, call: Call) -> list[Attempt]:
    """Returns the earlier attempts of the step that turned to its fallback at that moment."""
    step = next((each.step for each in call.attempts if each.start == moment), None)
    return [each for each in call.attempts if each.step == step and each.start < moment]


@finding(
    "lockstep",
    "Retries all come back at once",
    "add jitter to the retry layer",
    spread_the_retries,
    pace_the_calls,
    harm=Harm.WASTE,
    direct_move=spread_the_retries,
)
def _lockstep(case: Case, lost: list[Call]) -> Evidence | None:
    """With no jitter, calls that failed together retry together, and fail together again."""
    unjittered = not all(retrier.has_jitter for retrier in case.client.outer_retriers)
    limited = case.scenario.server.slots or case.scenario.server.rate_limit
    moments = set(case.trace.retry_requests) if lost or (unjittered and limited) else ()
    most = max(map(case.retries_at, moments), default=0)
    if not lost and most < 10:
        return None
    ended = f"; {some(lost)} never found the provider free" if lost else ""
    return Evidence(f"up to {most:,} retries arrive at the same moment{ended}.", None if lost else most)


@finding(
    "amplification",
    "Retries multiply the load",
    "add a breaker, or a retry budget",
    budget_the_retries,
    add_a_breaker,
    ride_out_the_outage,
    harm=Harm.WASTE,
    figure="amplification",
    direct_move=budget_the_retries,
)
def _amplification(case: Case, lost: list[Call]) -> Evidence | None:
    """A crowd's retries add load just when the provider can least take it, and buy few answers."""
    failed = case.where(lambda call: call.outcome not in ("ok", None))
    retries = sum(len(failure_of(call).attempts[1:]) for call in failed)
    steps = sum(call.steps_made for call in case.calls)
    if len(case.calls) < _A_CROWD or retries < steps / 2:
        return None
    # A load that is over a limit has a finding of its own, with a better cure.
    refusals = ("rate limit", "token limit", "queue full")
    if any(call.attempts and call.attempts[-1].met in refusals for call in failed):
        return None
    requests = sum(call.requests for call in case.calls)
    return Evidence(
        f"{some(case.calls)} sent {requests:,} requests; "
        f"{retries:,} were retries for calls that the primary never answered.",
        max(0, requests - steps),
    )


@finding(
    "pool-wait",
    "Attempts queue for a connection",
    "raise client.pool",
    widen_the_way,
    harm=Harm.WASTE,
    figure="max",
)
def _pool_wait(case: Case, lost: list[Call]) -> Evidence | None:
    """Every connection of the client's pool is taken. No server sees this wait."""
    waits = [attempt.pool_wait(case.trace.now) for call in case.calls for attempt in call.attempts]
    if not lost and max(waits, default=0) <= max(1.0, case.result.slack):
        return None
    queued = [wait for wait in waits if wait]
    whose = "the client's" if case.scenario.load.replica_count == 1 else "a replica's"
    waited = (
        f"{plural(len(queued), 'attempt')} waited {up_to(queued)}{seconds(max(waits))} "
        f"for a connection from {whose} pool of {case.own.pool:,}"
    )
    never = f" It was too long for {some(lost)}." if lost else ""
    return Evidence(f"{waited}. No server sees that wait.{never}", sum(waits) + len(lost))


@finding(
    "repeated-text",
    "A restarted stream repeated text",
    "clear the shown text on a retry",
    stop_streaming,
    harm=Harm.WASTE,
)
def _repeated_text(case: Case, lost: list[Call]) -> Evidence | None:
    """A retry around a stream starts it again, so whoever shows the chunks must start over too."""
    calls = case.where(lambda call: call.repeated)
    if not calls:
        return None
    text = f"{some(calls[:1])} received {calls[0].chunks} chunks, since its stream was started again."
    return Evidence(text, len(calls))


@finding(
    "no-timeout",
    "There is no timeout at all",
    "set client.timeout",
    set_a_timeout,
    bound_the_call,
    harm=Harm.CAUTION,
    figure="max",
)
def _no_timeout(case: Case, lost: list[Call]) -> Evidence | None:
    """ChatOpenAI and google-genai have none by default, so one silent request holds its call for ever."""
    text = "a provider that sends nothing holds a call for ever"
    if lost:
        return Evidence(
            f"{text}; {some(lost)} had not ended after {seconds(lost[0].duration)}.", 1 + len(lost)
        )
    has_none = case.own.timeouts.read == case.own.chunk_timeout == math.inf
    if has_none and case.result.worst_case.timeouts is None:
        return Evidence(f"{text}.", 1)
    return None


@finding(
    "timeout-is-no-bound",
    "The timeout does not limit the whole call",
    "add a deadline layer",
    bound_the_call,
    deadline_for_each_try,
    harm=Harm.CAUTION,
    figure="max",
)
def _timeout_is_no_bound(case: Case, lost: list[Call]) -> Evidence | None:
    """A timeout bounds each read. Retries, Retry-After and a trickle of bytes all come on top."""
    evidence = _outlasted_its_timeout(case)
    took = max((call.duration or 0 for call in case.calls if call.outcome != "hung"), default=0)
    if case.is_audited and not case.limits.max and took > _LONG:
        brief = f"it took {seconds(took)}"
        return (evidence or Evidence(f"{brief}.", 1))._replace(severity=Severity.WARN, brief=brief)
    return evidence


def _outlasted_its_timeout(case: Case) -> Evidence | None:
    is_known = case.result.facts.is_seen_from_inside or case.client.timeout is not None
    timeout = case.own.timeouts.read
    slowest = max(case.calls, key=lambda call: (call.duration or 0) / call.steps_made)
    queued = sum((wait.end or 0) - wait.start for wait in slowest.backoffs if wait.source == "queue")
    is_over = (slowest.duration or 0) - queued > timeout * slowest.steps_made + case.result.slack + 1e-5
    # With a deadline, the user does not rely on the timeout.
    if not (is_known and is_over) or case.result.worst_case.any is not None:
        return None
    verb = "had not ended after" if slowest.outcome == "hung" else "took"
    default = " (the library's default)" if case.client.timeout is None else ""
    took = f"{some([slowest])} {verb} {seconds(slowest.duration)}"
    text = f"the timeout is {exact_seconds(timeout)}{default}, but {took}"
    timeouts = sum(each.ending is Ending.TIMEOUT for each in slowest.attempts)
    if timeouts > slowest.steps_made and not case.is_audited:
        # That time was the client's own choice, so it ranks above an outage that no setting ends.
        return Evidence(
            f"{text}: {timeouts} attempts timed out, each with a timeout of its own.", 1, Harm.WASTE
        )
    activity, _ = main_activity([slowest])
    return Evidence(f"{text}, mostly {activity}.", 1)
