"""The words for what happens in a run: faults, attempts, waits, layers' actions and outcomes.

The summary (story.py), the moments and the labels on the timeline all take their words from here.
"""

from collections import Counter
from typing import NamedTuple

from chaosplay.core.text import percent, plural, seconds
from chaosplay.core.trace.calls import BY_A_BACKUP, Attempt, Backoff, Call
from chaosplay.core.trace.events import PRIMARY, Ending
from chaosplay.core.trace.stats import Summary
from chaosplay.scenario.faults.fault import Fault

GATEWAY_GIVES_UP = "the gateway gives up, while the provider keeps working"
GATEWAY_TELLS_NOBODY = "the gateway gives up and tells nobody, so the client waits on"

_OUTCOMES = {
    "ok": "answered",
    "error": "failed",
    "rejected": "rejected by the breaker",
    "wrong": "wrongly answered with no error",
    "hung": "hung",
}
_ENDINGS = {
    Ending.TIMEOUT: "times out",
    Ending.POOL_TIMEOUT: "times out waiting for a free connection",
    Ending.NO_CONNECTION: "gets no connection",
    Ending.CONNECT_TIMEOUT: "times out while connecting",
    Ending.RESET: "loses its connection",
    Ending.CUT: "is cut off",
    Ending.CANCELLED: "is cancelled",
    Ending.ABANDONED: "is abandoned by the client",
}
# A wait shorter than this is not worth a figure.
_NO_WAIT = 0.0005
# A wait that ends this much before its plan was interrupted.
_CUT_SHORT = 0.01


class ActionWords(NamedTuple):
    """The words for something that a layer did. `{}` stands for the action's detail."""

    label: str
    """Stands beside an attempt on the timeline."""
    moment: str = ""
    """Stands in the story. It is empty for the breaker's actions, since the story tells its states."""
    role: str = "degraded"


ACTIONS = {
    "deadline": ActionWords("the deadline passes", "the deadline passes and cancels the try"),
    "left_running": ActionWords(
        "the caller gives up; the thread goes on",
        "the caller gives up at its deadline, but the thread goes on",
    ),
    "rejected": ActionWords("the breaker is open"),
    "probe": ActionWords("the breaker lets a trial call through"),
    "fallback": ActionWords("falls back to {}", "the client falls back to {}"),
    "no_fallback": ActionWords("no fallback for this error", "the fallback does not take this error"),
    "gave_up": ActionWords("gives up, and says so", "the client gives up, and tells its caller so"),
    "refused": ActionWords("verify raises: {}", "the check of the reply fails: {}"),
    "no_budget": ActionWords(
        "no retry left in the budget", "the retry budget is spent, so a failure is not retried"
    ),
    "hedge": ActionWords(
        "a second try starts", "the first try is slow, so a second starts beside it", "outer"
    ),
}


def describe_action(action: str, detail: str) -> str:
    return ACTIONS[action].label.format(_detail_in_words(action, detail))


def tell_action(action: str, detail: str) -> str:
    return ACTIONS[action].moment.format(_detail_in_words(action, detail))


def _detail_in_words(action: str, detail: str) -> str:
    # A backup's name is one word, which alone would read as English: "falls back to second".
    return f'backup "{detail}"' if action == "fallback" and " " not in detail else detail


def layer_name(layer: str) -> str:
    return "SDK" if layer == "sdk" else layer


def layer_as_subject(layer: str) -> str:
    """Names a layer as the subject of a clause. "outer" is one of which only the effect was seen."""
    return {"sdk": "the SDK", "outer": "an outer layer"}.get(layer, layer)


def outcome_counts(summary: Summary) -> str:
    """Returns a tally such as "7 answered, 3 failed"."""
    counts: Counter[str] = Counter()
    for outcome, count in summary.outcomes.items():
        if outcome == "degraded":
            for reason, calls in summary.degraded.items():
                counts[_degraded_in_words(reason)] += calls
        else:
            counts[_OUTCOMES[outcome]] = count
    return ", ".join(f"{count:,} {words}" for words, count in counts.items())


def _degraded_in_words(reason: str) -> str:
    """Says what the caller of a degraded call got, which the word "degraded" does not."""
    if reason.startswith(BY_A_BACKUP):
        return "answered by a backup"
    return "gave up and said so" if reason.startswith("gave up") else "fell short and said so"


class CallEnding(NamedTuple):
    """How a call ended, in the two forms in which that is told."""

    clause: str
    """Stands among the moments, which have their times beside them."""
    sentence: str
    """Stands in the summary, after the count of requests."""


def call_ending(call: Call) -> CallEnding:
    took = seconds(call.duration)
    # Requests that outlive the call are told in a moment of their own.
    sent = "" if call.left_running else f", after {plural(call.requests, 'request')}"
    match call.outcome:
        case "ok":
            return CallEnding(f"the call is answered{sent}", f"It was answered in {took}.")
        case "error":
            error = f" with {call.error}" if call.error else ""
            chunks = f" and {plural(call.chunks, 'chunk')}" if call.chunks else ""
            return CallEnding(f"the call fails{error}{sent}", f"It failed after {took}{chunks}{error}.")
        case "degraded":
            if call.answered_by_a_backup:
                return CallEnding(f"the call is {call.reason}", f"In {took} it was {call.reason}.")
            said = f"with no error and no full answer: {call.reason}"
            return CallEnding(f"the call ends {said}", f"It ended in {took} {said}.")
        case "rejected":
            clause = "the open breaker rejects the call"
            if call.attempts or call.duration:
                return CallEnding(clause, f"After {took}, the open breaker rejected its next try.")
            return CallEnding(clause, "The open breaker rejected it at once.")
        case "wrong":
            return CallEnding(f"the caller gets {call.reason}", f"After {took} the caller got {call.reason}.")
        case "hung":
            return CallEnding(f"the call is {call.reason}", f"It was {call.reason}.")
        case None:
            return CallEnding("the call has not ended", "It had not ended.")


def attempt_ending(attempt: Attempt) -> str:
    """Says how an attempt ended, in words that follow its name, such as "times out"."""
    if isinstance(attempt.ending, int):
        return f"ends with status {attempt.ending}"
    return _ENDINGS[attempt.ending] if attempt.ending else "has not ended"


def fault_as_set_up(fault: Fault) -> str:
    """Says what a fault does, with its headers and its window, for the heading of a run."""
    phrase = fault.deed()
    headers = getattr(fault, "headers", None) or {}
    for name, value in headers.items():
        # The deed names Retry-After itself.
        if name.lower() != "retry-after":
            phrase += f" ({name}: {value})"
    phrase += _which_requests(fault)
    if fault.start:
        phrase += f" from {seconds(fault.start)}"
    if fault.until:
        phrase += f" until {seconds(fault.until)}"
    return phrase


def fault_as_it_begins(fault: Fault) -> str:
    """Says what the provider starts to do, and to which requests."""
    return f"the provider {fault_in_full(fault)}"


def fault_in_full(fault: Fault) -> str:
    """Says what a fault does and to which requests, in words that follow "the provider"."""
    return f"{fault.deed()}{_which_requests(fault)}"


def _which_requests(fault: Fault) -> str:
    phrase = ""
    requests = " ".join(word for word in (fault.model, fault.api, "requests") if word)
    if fault.probability is not None:
        phrase += f" for {percent(fault.probability)} of {requests}"
    elif fault.model or fault.api:
        phrase += f" for {requests}"
    if fault.turn:
        phrase += f", from turn {fault.turn}"
    if fault.skip:
        phrase += f", after the first {plural(fault.skip, 'request')}"
    if fault.first is not None and fault.probability is not None:
        phrase += f", until it has hit {plural(fault.first, 'request')}"
    elif fault.first is not None:
        phrase += ", once" if fault.first == 1 else f", up to {fault.first:,} times"
    return phrase


def wait_length(wait: Backoff) -> float | None:
    """Returns how long a wait took or, while it lasts, how long it is planned to take."""
    return wait.planned if wait.end is None else wait.end - wait.start


def describe_wait(wait: Backoff) -> str:
    length = wait_length(wait)
    waits = "waits" if length is None else f"waits {seconds(length)}"
    if wait.source == "queue":
        return f"{waits} for its turn"
    # Labels have little room, so the SDK goes without its article.
    layer = layer_name(wait.layer) if wait.layer == "sdk" else layer_as_subject(wait.retrier)
    if length is not None:
        if length < _NO_WAIT and not wait.planned and wait.end is not None:
            return f"{layer} retries at once"
        if wait.planned and length < wait.planned - _CUT_SHORT:
            return f"{layer} begins a wait of {seconds(wait.planned)}"
    if wait.source in ("backoff", "inferred"):
        return f"{layer} {waits}"
    source = "Retry-After" if wait.source == "retry-after" else wait.source
    return f"{layer} {waits} ({source})"


def describe_attempt(attempt: Attempt, now: float) -> str:
    where = "" if attempt.provider == PRIMARY else f"{attempt.provider}: "
    if attempt.sent is None:
        return f"{where}{attempt.result or 'waits for a connection'}, {seconds(attempt.pool_wait(now))}"
    chunks = f", {plural(len(attempt.chunks), 'chunk')}" if attempt.chunks else ""
    if attempt.end is None:
        return f"{where}waiting {seconds(now - attempt.sent)}{chunks}"
    if attempt.dropped_at is not None:
        where += "dropped unannounced: "
    elif attempt.ended_by_gateway:
        where += "gateway: "
    preposition = "in" if isinstance(attempt.ending, int) else "after"
    return f"{where}{attempt.result} {preposition} {seconds(attempt.end - attempt.sent)}{chunks}"
