"""What is wrong with a client: each finding has its evidence, and the setting that cures it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from weakref import WeakKeyDictionary

from chaosplay.layers.breaker import Breaker
from chaosplay.layers.retry import Retry
from chaosplay.model.worst_case import worst_case
from chaosplay.results.result import Result
from chaosplay.scenario.schema import Scenario
from chaosplay.steps import ANSWER
from chaosplay.text import percent, plural, quoted, seconds
from chaosplay.trace.calls import Call
from chaosplay.trace.events import Ending, WorkWasted
from chaosplay.trace.trace import Trace


@dataclass(frozen=True)
class Finding:
    id: str
    title: str
    evidence: str
    cure: str


class _Case:
    def __init__(self, scenario: Scenario, trace: Trace, slack: float) -> None:
        self.scenario, self.client, self.trace, self.slack = scenario, scenario.client, trace, slack
        self.own = self.client.effective
        self.worst = worst_case(self.client, scenario.load.steps)
        self.calls = trace.in_order
        self.summary = trace.summary()

    def where(self, test: Callable[[Call], object]) -> list[Call]:
        return [call for call in self.calls if test(call)]


# The screen asks for every frame.
_found: WeakKeyDictionary[Trace, list[Finding]] = WeakKeyDictionary()


def findings_of(result: Result) -> list[Finding]:
    """From the run once it is over, and from the prediction until then."""
    trace = result.trace if result.is_measured else result.prediction and result.prediction.timeline
    if trace and trace.calls and trace not in _found:
        case = _Case(result.latest, trace, result.slack)
        source = "Inferred: " if result.inferred else "" if result.is_measured else "In the model: "
        _found[trace] = [
            replace(each, evidence=source + each.evidence) for rule in _RULES for each in rule(case)
        ]
    return _found.get(trace, []) if trace else []


def _some(calls: list[Call]) -> str:
    return f"call {calls[0].id + 1}" if len(calls) == 1 else plural(len(calls), "call")


def _wrong_answers(case: _Case) -> Iterator[Finding]:
    wrong = case.where(lambda call: call.outcome == "wrong")
    partial = [
        call for call in wrong if call.content and call.content.startswith(ANSWER[: len(call.content)])
    ]
    if partial:
        evidence, cure = f"{_some(partial)} got {partial[0].reason}.", "add a verify layer"
        if case.client.applies("require_finish_signal") and not case.client.require_finish_signal:
            evidence += (
                " This depends on require_finish_signal: it is off for a custom base URL, "
                "and on for OpenAI's own API, where this would raise."
            )
            cure = "client.require_finish_signal = true"
        yield Finding("partial-answer", "A partial answer was accepted", evidence, cure)
    half = {call.id for call in partial}
    if texts := [call for call in wrong if call.content and call.id not in half]:
        by_middleware = any(layer.answers_with_its_error for layer in case.client.inner_layers)
        evidence = f"{_some(texts)} raised nothing, and returned {quoted(texts[0].content)}."
        cure = 'on_failure = "error" on the middleware' if by_middleware else "add a verify layer"
        yield Finding("error-as-answer", "An error was passed off as the answer", evidence, cure)
    if empty := [call for call in wrong if not call.content]:
        evidence = f"{_some(empty)} raised nothing, and returned no content."
        yield Finding("empty-answer", "An empty answer was accepted", evidence, "add a verify layer")


def _no_timeout(case: _Case) -> Iterator[Finding]:
    if case.worst.timeouts is None:
        hung = case.where(lambda call: call.outcome == "hung")
        evidence = "a provider that sends nothing holds a call for ever"
        evidence += f"; {_some(hung)} hung for {seconds(case.scenario.horizon)}." if hung else "."
        yield Finding("no-timeout", "There is no timeout at all", evidence, "set client.timeout")


def _layers_multiply(case: _Case) -> Iterator[Finding]:
    counts = [case.own.retries + 1] + [
        layer.retries + 1
        for layer in case.client.without_idle_layers().layers_of(Retry)
        if layer.budget is None
    ]
    factors = [count for count in counts if count > 1]
    if len(factors) > 1:
        evidence = (
            f"{' × '.join(map(str, factors))} attempts allow {math.prod(factors)} requests for one model call"
        )
        busiest = max(case.calls, key=lambda call: call.requests)
        evidence += (
            f"; {_some([busiest])} sent {busiest.requests}." if busiest.requests > max(factors) else "."
        )
        cure = (
            "client.max_retries = 0" if case.own.retries and len(factors) == 2 else "retry in one layer only"
        )
        yield Finding("layers-multiply", "Retry layers multiply", evidence, cure)
    elif hidden := case.where(lambda call: {"sdk", "outer"} <= {wait.layer for wait in call.backoffs}):
        evidence = (
            f"{_some(hidden[:1])} sent {hidden[0].requests} requests: something retries around the SDK."
        )
        yield Finding(
            "layers-multiply", "Retry layers multiply", evidence, "max_retries=0 on the SDK's client"
        )


def _timeout_is_no_bound(case: _Case) -> Iterator[Finding]:
    timeout = case.own.timeouts.read
    slowest = max(case.calls, key=lambda call: (call.duration or 0) / call.steps_made)
    if slowest.inferred and case.client.timeout is None:
        return
    if case.worst.any is None and (slowest.duration or 0) > timeout * slowest.steps_made + case.slack + 1e-5:
        evidence = (
            f"the timeout is {seconds(timeout)}, and {_some([slowest])} took {seconds(slowest.duration)}."
        )
        yield Finding(
            "timeout-is-no-bound", "The timeout does not bound the call", evidence, "add a deadline layer"
        )


def _hopeless_retried(case: _Case) -> Iterator[Finding]:
    def retried(call: Call) -> bool:
        return any(
            one.hopeless and (one.step, one.provider) == (other.step, other.provider)
            for one, other in pairwise(call.attempts)
        )

    if calls := case.where(retried):
        status = next(attempt.status for attempt in calls[0].attempts if attempt.hopeless)
        what = "an empty account's 429" if status == 429 else f"a {status} that no retry cures"
        evidence = (
            f"{_some(calls)} sent {plural(sum(call.requests for call in calls), 'request')} into {what}."
        )
        cure = 'max_retries = 0, and tenacity with on = "transient"'
        yield Finding("hopeless-retried", "A hopeless error was retried", evidence, cure)


def _repeated_text(case: _Case) -> Iterator[Finding]:
    if calls := case.where(lambda call: call.repeated):
        evidence = (
            f"{_some(calls[:1])} received {calls[0].chunks} chunks, since its stream was started again."
        )
        cure = "clear the shown text on a retry, or client.stream = false"
        yield Finding("repeated-text", "A restarted stream repeated text", evidence, cure)


def _zombies(case: _Case) -> Iterator[Finding]:
    if late := sum(call.late_requests for call in case.calls):
        evidence = (
            f"{plural(late, 'request')} went out after the caller had given up: nothing cancels a thread."
        )
        yield Finding("zombie-retries", "Retries outlive the deadline", evidence, "client.sync = false")


def _wasted_work(case: _Case) -> Iterator[Finding]:
    summary = case.summary
    share = summary.abandoned / max(1, summary.requests)
    spent = f"{percent(share)} of requests were abandoned, wasting {seconds(summary.wasted)} of work."
    timeout = case.own.timeouts.read + case.slack + 1e-5
    outlasted = sum(type(event) is WorkWasted and event.seconds > timeout for event in case.trace.events)
    backlog = case.trace.queue[-1][1] if case.trace.queue else 0
    if share >= 0.5 and backlog >= 20 and summary.amplification > 1.3:
        yield Finding(
            "retry-storm", "Retries keep the provider down", spent, "add a breaker, or a retry budget"
        )
    elif outlasted >= max(2, summary.requests / 2) and not case.client.stream:
        yield Finding("wasted-work", "The timeout is shorter than the work", spent, "raise client.timeout")
    else:
        yield from _crowd_amplifies(case)


def _crowd_amplifies(case: _Case) -> Iterator[Finding]:
    summary, retries = case.summary, case.client.layers_of(Retry)
    if summary.calls < 50 or summary.amplification < 1.5 or summary.ok > 0.9 * summary.calls:
        return
    evidence = f"{summary.calls:,} calls sent {summary.requests:,} requests, for {summary.ok:,} answers."
    if case.trace.queue and any(
        not layer.retrier.jitters and layer.delay and not layer.jitter for layer in retries
    ):
        yield Finding(
            "lockstep", "Retries come back in lockstep", evidence, "jitter = true on the retry layer"
        )
    elif not case.client.layers_of(Breaker) and all(each.budget is None for each in retries):
        yield Finding(
            "amplification", "Retries multiply the load", evidence, "add a breaker, or a retry budget"
        )


def _gave_up(case: _Case) -> Iterator[Finding]:
    def timed_out(call: Call) -> bool:
        if not call.inferred or (last := call.attempts[-1]).ending is not Ending.ABANDONED:
            return False
        return last.status is None or (last.end or 0) - last.start >= 0.95 * case.own.timeouts.read

    if calls := case.where(timed_out):
        left = sum(attempt.ending is Ending.ABANDONED for call in calls for attempt in call.attempts)
        evidence = f"{_some(calls)} got no answer; the client abandoned {plural(left, 'request')}."
        yield Finding(
            "gave-up", "The client timed out and gave up", evidence, "a fallback, or a longer timeout"
        )


def _pool_waits(case: _Case) -> Iterator[Finding]:
    waits = [attempt.pool_wait(case.trace.now) for call in case.calls for attempt in call.attempts]
    if waits and max(waits) > max(1.0, case.slack):
        waited = plural(sum(map(bool, waits)), "attempt")
        evidence = f"{waited} waited up to {seconds(max(waits))}, unseen by any server."
        yield Finding("pool-wait", "Attempts queue for a connection", evidence, "raise client.pool")


_RULES = (
    _wrong_answers,
    _no_timeout,
    _layers_multiply,
    _hopeless_retried,
    _zombies,
    _wasted_work,
    _gave_up,
    _pool_waits,
    _timeout_is_no_bound,
    _repeated_text,
)
