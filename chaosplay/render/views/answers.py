"""Reads from a run the big number that answers a slide's question."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from chaosplay.analysis.sweep import Sweep
from chaosplay.core.reply_script import answer_chunks
from chaosplay.core.text import money, number, plural, time_unit
from chaosplay.core.trace.calls import Call
from chaosplay.core.trace.stats import PERCENTILES
from chaosplay.render.views.big_number import ARROW, BigNumber, dollar_digits
from chaosplay.render.views.curve import axis_name, cliff_sides, value_label
from chaosplay.results.result import Result

# Around this many calls, a count gives way to a share, and the slowest call to a percentile.
_MANY_CALLS = 20
_UNIT_WORDS = {"s": "seconds", "min": "minutes", "h": "hours", "days": "days"}
_TIME_UNITS = tuple(f" {unit}" for unit in ("ms", *_UNIT_WORDS))


def _whole_percent(share: float) -> str:
    percent = round(100 * share)
    if 0 < share < 1:
        # Rounding must not turn nearly all into all, nor a few into none.
        percent = min(max(percent, 1), 99)
    return f"{percent}%"


def _in_seconds(value: float) -> str:
    if value >= 10:
        return number(value, 0)
    return number(value, 1 if value >= 1 else 3)


def _duration(took: float, what: str) -> BigNumber:
    """Writes a time in the unit in which it reads best. `what` follows that unit in the caption."""
    unit, length = time_unit(took)
    digits = _in_seconds(took) if length == 1 else number(took / length, 1)
    return BigNumber(digits, _UNIT_WORDS[unit] + what, _UNIT_WORDS[unit])


def _more_than(watched: float, what: str) -> BigNumber:
    # It is rounded down, so that ">" stays true.
    _, length = time_unit(watched)
    step = 1 if length == 1 else length / 10
    shown = _duration(math.floor(watched / step) * step if watched >= 1 else watched, what)
    return shown._replace(digits=f">{shown.digits}")


def _requests(result: Result) -> BigNumber:
    summary = result.summary
    noun = "request" if summary.requests == 1 else "requests"
    whose = "one call" if summary.calls == 1 else plural(summary.calls, "call")
    return BigNumber(str(summary.requests), f"{noun} from {whose}")


def _amplification(result: Result) -> BigNumber:
    summary = result.summary
    counts = f"{plural(summary.requests, 'request')} from {plural(summary.calls, 'call')}"
    return BigNumber(f"{number(summary.amplification, 1)}×", f"the load: {counts}")


def _cost(result: Result) -> BigNumber:
    summary = result.summary
    wasted = f", of which {money(summary.wasted_cost)} paid for unused replies" if summary.wasted_cost else ""
    return BigNumber(dollar_digits(summary.cost or 0), f"dollars in all{wasted}")


def _answered(result: Result) -> BigNumber:
    return _share_of_calls(result.trace.answered, result.summary.calls, "answered")


def _success(result: Result) -> BigNumber:
    return _share_of_calls(result.summary.success, result.summary.calls, "answered by the primary")


def _share_of_calls(share: float, calls: int, how: str) -> BigNumber:
    if calls == 1:
        return BigNumber("yes", f"the call is {how}") if share else BigNumber("no", f"the call is not {how}")
    count = _whole_percent(share) if calls > _MANY_CALLS else str(round(share * calls))
    return BigNumber(count, f"of {calls:,} calls {how}")


def _share_received(call: Call, whole: str) -> float:
    if call.answered:
        return 1
    # Other text, such as an error message, is no part of the answer.
    return len(call.content) / len(whole) if whole.startswith(call.content) else 0


def _received(result: Result) -> BigNumber:
    whole = "".join(answer_chunks(result.scenario.server.chunks))
    shares = [_share_received(call, whole) for call in result.calls]
    caption = "of the answer"
    if "wrong" in result.summary.outcomes:
        caption += ", and no error"
    elif "error" in result.summary.outcomes:
        caption += ", and an error"
    return BigNumber(_whole_percent(sum(shares) / max(1, len(shares))), caption)


def _recovery(result: Result) -> BigNumber:
    trace = result.trace
    ended = max((fault.until or 0 for fault in result.latest.server.faults), default=0)
    if ended > trace.now:
        return BigNumber("?", "the run is over before the fault is")
    since = "the fault ended" if ended else "the run began"
    earlier = bisect_left(trace.answers, ended)
    if earlier == len(trace.answers):
        return _more_than(trace.now - ended, f" after {since}, and still no answer")
    return _duration(trace.answers[earlier] - ended, f" to the first answer, after {since}")


def _time(name: str, result: Result) -> BigNumber:
    summary = result.summary
    took: float = getattr(summary, name) or 0
    if "hung" in summary.outcomes and took >= result.scenario.horizon:
        return _more_than(took, ", and still waiting")
    if summary.calls == 1:
        return _duration(took, " for the call")
    if name in ("max", "mean"):
        return _duration(took, " for the slowest call" if name == "max" else " for a call, on average")
    return _duration(took, f" or less for {name.removeprefix('p')}% of the calls")


class Question(NamedTuple):
    read: Callable[[Result], BigNumber]
    words: str


ANSWERS = {
    "requests": Question(_requests, "How many requests are sent?"),
    "amplification": Question(_amplification, "How many requests does a call send, on average?"),
    "answered": Question(_answered, "How many calls get an answer?"),
    "success": Question(_success, "How many calls does the primary answer?"),
    "received": Question(_received, "How much of the answer does the caller get?"),
    "cost": Question(_cost, "What does it cost?"),
    "recovery": Question(_recovery, "When do the answers come back?"),
    **{name: Question(partial(_time, name), f"How long is the {name}?") for name in ("mean", *PERCENTILES)},
    "max": Question(partial(_time, "max"), "How long does a caller wait, at most?"),
}
"""For each figure: how it is read from a run, and the question that it answers."""


def answer(figure: str, result: Result, before: Result | None = None) -> BigNumber:
    """Reads a figure from a run that has ended. With an earlier run, it shows the change."""
    read = ANSWERS[figure].read
    now = read(result)
    if before is None:
        return now
    was = read(before)
    caption = now.caption
    if was.unit and was.unit != now.unit:
        caption = f"{was.digits} {was.unit} before; now {now.digits} {now.caption}"
    return BigNumber(f"{was.digits}{ARROW}{now.digits}", caption)


def answer_so_far(figure: str, result: Result, now: float) -> BigNumber:
    """Reads a figure during a run. Only a count or a lone call's time means anything before the end."""
    if figure == "requests":
        return BigNumber(
            str(result.summary.requests),
            "request so far" if result.summary.requests == 1 else "requests so far",
        )
    if figure == "max" and result.scenario.load.expected_calls == 1:
        return _duration(round(now, 1), " so far")
    return BigNumber("?", "known when the run ends")


def tipping_point(sweep: Sweep) -> BigNumber:
    """Reads the value on the bad side of a sweep's cliff."""
    if not sweep.cliff:
        return BigNumber("none", f"no value of {sweep.key} is a tipping point")
    good, bad = cliff_sides(sweep.cliff)
    value = "none" if bad.value == math.inf else number(bad.value, 3)
    # The digits are the key's own value, so those of a duration are seconds.
    is_a_time = value_label(sweep, bad).endswith(_TIME_UNITS)
    name = f"seconds as {axis_name(sweep)}" if is_a_time else axis_name(sweep)
    fall = f"{_whole_percent(bad.answered)} of calls are answered, against {_whole_percent(good.answered)}"
    return BigNumber(value, f"{name} is the tipping point: {fall} at {value_label(sweep, good)}")
