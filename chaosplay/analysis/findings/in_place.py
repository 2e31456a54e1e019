"""Keeps a finding true to the defences that the client already has."""

from chaosplay.analysis.findings.case import Case
from chaosplay.analysis.findings.registry import FindingKind
from chaosplay.core.text import plural
from chaosplay.core.trace.calls import Call


def saved_by_a_backup(lost: list[Call]) -> str:
    """Returns a sentence on the calls that the primary lost and a backup answered, if there are any."""
    saved = sum(call.answered_by_a_backup for call in lost)
    return f" A backup answered {plural(saved, 'call')}." if saved else ""


def usual_cure_for(kind: FindingKind, case: Case, lost: list[Call]) -> str:
    """Returns the kind's usual cure, or the next step where that would add what is already there."""
    client = case.client
    has_fallen_back = any(call.answered_by_a_backup or call.turned_to_a_fallback for call in lost)
    has_throttle = any(layer.makes_calls_queue for layer in client.layers)
    match kind.id:
        case "provider-down" if has_fallen_back:
            if all(call.answered_by_a_backup for call in lost):
                return "nothing, since the backup answers"
            return "fall back to a backup that does not fail with the primary"
        case "out-of-retries" if has_fallen_back:
            return "allow more retries"
        case "gave-up" if has_fallen_back:
            return "give the primary a longer timeout"
        case "gateway-gives-up" | "silent-drop" if client.stream:
            return "raise the gateway's limit, if the gateway is yours"
        case "never-ends" | "worst-case-too-long" | "timeout-is-no-bound" if client.deadlines:
            return "put a short enough deadline around all the other layers"
        case "over-quota" | "over-token-limit" | "over-capacity" if case.scenario.load.replica_count > 1:
            return "throttle each replica to its share of the provider's limit"
        case "over-quota" | "over-token-limit" if has_throttle:
            return "set the throttle below the provider's limit"
        case "retry-storm" | "backlog" | "amplification" if client.breaker:
            return "let the breaker open sooner, or retry less"
    return kind.usual_cure
