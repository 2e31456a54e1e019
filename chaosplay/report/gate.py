"""Judges figures against a gate's limits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from chaosplay.errors import InputError
from chaosplay.model.worst_case import ASSUMPTIONS, WorstCase
from chaosplay.report.result import Result
from chaosplay.scenario.document import Document
from chaosplay.scenario.gate import Limits
from chaosplay.text import number, percent, plural, seconds
from chaosplay.trace.stats import PERCENTILES, SAMPLES_NEEDED, percentile
from chaosplay.trace.trace import Trace

Status = Literal["pass", "fail", "unjudged", "uncertain"]
_HOLLOW = "met only because"
NOT_SEEN_BY_A_SERVER = ("success", "cold_start")


@dataclass(frozen=True)
class Check:
    name: str
    limit: float
    value: float | None
    """None is unbounded, or not judged."""
    status: Status
    note: str = ""

    def shown(self, amount: float | None) -> str:
        if self.name == "success":
            return percent(amount or 0)
        return f"{number(amount or 0)}×" if self.name == "amplification" else seconds(amount)

    @property
    def hollow(self) -> bool:
        """Met only because calls failed fast."""
        return self.note.startswith(_HOLLOW)

    @property
    def figure(self) -> str:
        if self.status == "unjudged":
            return "not judged"
        shown = self.shown(self.value)
        # Rounding must not show a failing figure as equal to its limit.
        return (
            f"{number(self.value or 0, 6)}"
            if self.status == "fail" and shown == self.shown(self.limit)
            else shown
        )

    @property
    def bound(self) -> str:
        return f"{'at least' if self.name == 'success' else 'at most'} {self.shown(self.limit)}"

    def __str__(self) -> str:
        return f"{self.name} {self.figure}, {self.bound}" + (f" ({self.note})" if self.note else "")


def verdict(checks: Sequence[Check]) -> Status:
    statuses = {check.status for check in checks}
    ranking: tuple[Status, ...] = ("unjudged", "fail", "uncertain")
    return next((status for status in ranking if status in statuses), "pass")


def too_few(name: str, samples: float, how: str = "set load.calls = {}") -> str:
    """Why that percentile cannot be judged on so few; nothing if it can."""
    needed = SAMPLES_NEEDED.get(name, 1)
    if samples >= needed:
        return ""
    reason = f"{name} needs {needed} calls, for five samples beyond it, and there {_are(samples)}"
    return f"{reason}: {how.format(needed)}"


def _are(count: float) -> str:
    return "is 1" if count == 1 else f"are {count:,.0f}"


def require_judgeable(limits: Limits, calls: float, source: str) -> None:
    """Refuse a gate that could only pass for want of limits or of samples."""
    if not limits.given():
        raise InputError(f'{source}: there is no limit to check. Add one under [gate], such as p95 = "5s".')
    for name in reversed(limits.given()):
        if reason := too_few(name, calls):
            raise InputError(f"{source}: gate.{name} is not judged: {reason}.")


def compare(name: str, limit: float, value: float | None, note: str = "") -> Check:
    amount = math.inf if value is None else value
    kept = amount >= limit - 1e-9 if name == "success" else amount <= limit + 1e-9
    return Check(name, limit, value, "pass" if kept else "fail", note)


def judge_durations(
    name: str, limit: float, ordered: Sequence[float], how: str = "set load.calls = {}"
) -> Check:
    if reason := too_few(name, len(ordered), how):
        return Check(name, limit, None, "unjudged", reason)
    value = percentile(ordered, PERCENTILES[name])
    return compare(name, limit, None, "calls hung") if value == math.inf else compare(name, limit, value)


def _durations(trace: Trace) -> list[float]:
    """A hung call's recorded duration is only how long the run watched it."""
    if not trace.outcomes["hung"]:
        return trace.durations
    ended = (call for call in trace.in_order if call.duration is not None)
    return sorted(math.inf if call.outcome == "hung" else call.duration or 0 for call in ended)


def _worst_case(limits: Limits, limit: float, worst: WorstCase, slowest: float, source: str) -> Check:
    assumption = limits.assume or "timeouts"
    computed = worst.under(assumption)
    if slowest == math.inf:
        return compare("worst_case", limit, None, f"a {source} call hung")
    if computed is not None and slowest > max(computed, limit):
        note = f"a {source} call; the computed figure, {ASSUMPTIONS[assumption]}, is {seconds(computed)}"
        return compare("worst_case", limit, slowest, note)
    return compare("worst_case", limit, computed, f"computed, {ASSUMPTIONS[assumption]}")


def judge(limits: Limits, result: Result) -> list[Check]:
    summary, durations, checks = result.summary, _durations(result.trace), []
    answered = sorted(call.duration or 0 for call in result.calls if call.outcome == "ok")
    how = "have the command make {} calls" if result.inferred else "set load.calls = {}"
    for name, limit in limits.given().items():
        if not summary.samples:
            checks.append(Check(name, limit, None, "unjudged", "no call was made"))
        elif name in PERCENTILES:
            check = judge_durations(name, limit, durations, how)
            fast_failures = (
                met_by_failing(name, limit, answered, len(durations)) if check.status == "pass" else ""
            )
            checks.append(Check(name, limit, check.value, "pass", fast_failures) if fast_failures else check)
        elif name == "worst_case" and result.inferred:
            checks.append(_inferred_worst_case(limits, limit, result, durations[-1]))
        elif name == "worst_case":
            checks.append(_worst_case(limits, limit, result.worst_case, durations[-1], "measured"))
        else:
            checks.append(
                compare(
                    name, limit, summary.ok / summary.calls if name == "success" else getattr(summary, name)
                )
            )
    return checks


def _inferred_worst_case(limits: Limits, limit: float, result: Result, slowest: float) -> Check:
    """A server sees only the retries that were used. That can fail a limit, but not always pass one."""
    if result.scenario.client.timeout is None:
        check, unknown = compare("worst_case", limit, slowest, "a measured call"), "timeout is unknown"
    else:
        check = _worst_case(limits, limit, result.worst_case, slowest, "measured")
        unknown = "" if result.retries_ran_out else "retries were never seen to run out"
    if check.status == "fail" or not unknown:
        return check
    note = f"it is at least {seconds(check.value)}, but the client's {unknown}: try a provider that hangs"
    return Check("worst_case", limit, None, "unjudged", note)


def met_by_failing(name: str, limit: float, answered: Sequence[float], calls: int) -> str:
    """`answered` holds the sorted durations of the calls that succeeded."""
    if not answered:
        return f"{_HOLLOW} calls failed fast: none was answered"
    alone, failed = percentile(answered, PERCENTILES[name]), calls - len(answered)
    if failed and alone > limit:
        return f"{_HOLLOW} {plural(failed, 'call')} failed fast: without them, {seconds(alone)}"
    return ""


def judge_prediction(limits: Limits, result: Result) -> list[Check]:
    """Where a predicted range straddles its limit, the check is uncertain. Cold start is never predicted."""
    prediction, load, checks = result.prediction, result.scenario.load, []
    if prediction is None:
        return []
    summary = prediction.timeline.summary()
    hung = _durations(prediction.timeline) if prediction.timeline.outcomes["hung"] else []
    calls = max(summary.calls, 1) if prediction.runs else load.expected_calls
    for name, limit in limits.given().items():
        if name == "cold_start":
            continue
        if reason := too_few(name, calls):
            checks.append(Check(name, limit, None, "unjudged", reason))
            continue
        if name in PERCENTILES and hung and (check := judge_durations(name, limit, hung)).value is None:
            best = worst = check
        elif name == "worst_case" and hung:
            best = worst = _worst_case(limits, limit, prediction.worst_case, math.inf, "predicted")
        elif name == "worst_case":
            best, worst = (
                _worst_case(limits, limit, prediction.worst_case, end, "predicted") for end in prediction.max
            )
        elif name == "success":
            worst, best = (compare(name, limit, end / calls) for end in prediction.ok)
        elif name == "amplification":
            per_request = summary.amplification / max(1, summary.requests) * summary.calls / calls
            best, worst = (compare(name, limit, end * per_request) for end in prediction.requests)
        else:
            best, worst = (compare(name, limit, end) for end in prediction.range(name))
        checks.append(worst if best.status == worst.status else Check(name, limit, worst.value, "uncertain"))
    return checks


def what_slowed(checks: Sequence[Check], p50: float, earlier_p50: float | None = None) -> str:
    """p95 is the gate and p50 the control."""
    tails = [check for check in checks if check.name in ("p90", "p95", "p99") and check.status == "fail"]
    median = next((check for check in checks if check.name == "p50"), None)
    if median and median.status == "fail":
        return f"Everything slowed: the median call, at {seconds(p50)}, is over its own limit."
    if not tails:
        return ""
    if p50 > tails[0].limit:
        return (
            f"Everything slowed: even the median call, at {seconds(p50)}, is over the {tails[0].name} limit."
        )
    if earlier_p50 is not None and p50 > 1.1 * earlier_p50:
        return f"Everything slowed: the median call went from {seconds(earlier_p50)} to {seconds(p50)}."
    return f"Only the tail is slow: the median call takes {seconds(p50)}."


def limits_for_a_server(document: Document, tier: str | None) -> Limits:
    limits = document.scenario.gate.on_tier_if_any(tier)
    for name in NOT_SEEN_BY_A_SERVER:
        if name in limits.given():
            raise InputError(
                f"{document.source}: gate.{name}: a server cannot measure this, since it never sees what the "
                f"caller got. Leave it out (--set gate.{name}=default), or use `check --client`."
            )
    return limits
