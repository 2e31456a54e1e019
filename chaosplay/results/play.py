"""Plays a scenario with real clients and with the model, start to finish."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate

from chaosplay.clock.spec import INSTANT, REAL, Clock
from chaosplay.errors import InputError
from chaosplay.jobs import Job, Progress
from chaosplay.live.limits import check_playable
from chaosplay.live.run import LiveRun
from chaosplay.model.prediction import Prediction
from chaosplay.model.predictor import predicting
from chaosplay.results.result import Conditions, Result, changes_in
from chaosplay.results.versions import installed_versions
from chaosplay.scenario.schema import Scenario
from chaosplay.text import seconds
from chaosplay.trace.trace import Trace

REAL_UP_TO = 15.0
PACED_TO = 10.0
# An attempt costs a few milliseconds of CPU; more than this many close together would queue for it.
_MOST_REQUESTS_A_SECOND = 12
_SLOW = 10.0
KEPT_WHEN_ENDLESS = 10_000


def auto_clock(scenario: Scenario, prediction: Prediction | None) -> Clock:
    if scenario.client.sync:
        return REAL
    if prediction is None or scenario.load.endless:
        return Clock(1.0)
    timeline = prediction.timeline
    # A first estimate may cover only the beginning of a long run.
    length = timeline.now * max(1, scenario.load.expected_calls / max(1, len(timeline.calls)))
    moments = sorted(timeline.first_requests + timeline.retry_requests)
    later = moments[_MOST_REQUESTS_A_SECOND:]
    crowded = any(end - start < 1 for start, end in zip(moments, later, strict=False))
    if length <= REAL_UP_TO and not crowded:
        return REAL
    speed = max(1.0, length / PACED_TO)
    return Clock(float(round(speed, 1 - math.floor(math.log10(speed)) if speed >= 10 else 0)))


def slow_pool_notice(scenario: Scenario, prediction: Prediction | None) -> str:
    profile, calls = scenario.client.profile, prediction.timeline.in_order if prediction else []
    queued = (
        [each for call in calls for each in call.attempts if each.sent != each.start]
        if profile.pool_cost
        else []
    )
    steps = sorted(
        [*((each.start, 1) for each in queued), *((each.sent or each.end or 0, -1) for each in queued)]
    )
    waiting = list(accumulate(step for _, step in steps))
    cost = profile.pool_cost * sum(
        count**2 for count, (_, step) in zip(waiting, steps, strict=True) if step < 0
    )
    if cost < _SLOW:
        return ""
    return (
        f"Up to {max(waiting):,} requests will wait for a connection, "
        f"and {profile.label} goes through them all each time one comes free. "
        f"That may take it {seconds(float(f'{cost:.1g}'))} of CPU. "
        "`chaosplay predict` gives the figures at once."
    )


def caught_up(result: Result, run: LiveRun) -> Result:
    """With all that the run has done since."""
    result.trace.keep = KEPT_WHEN_ENDLESS if result.endless else None
    result.trace.extend(run.take_events())
    lag, slowed = (None, run.pace.slowed) if run.pace else (round(run.worst_lag, 6), False)
    conditions = Conditions(
        run.clock, run.cold_start, lag, slowed, installed_versions(), result.conditions.function
    )
    return replace(result, conditions=conditions, changes=changes_in(result.trace, result.changes))


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with what had been measured by then."""

    def __init__(self, result: Result) -> None:
        self.result = result


def play(
    scenario: Scenario,
    clock: str | None = None,
    *,
    name: str = "",
    function: str | None = None,
    progress: Progress = lambda stage, share: None,
    notify: Callable[[str], object] = warnings.warn,
    on_screen: bool = False,
) -> Result:
    """With no clock named: instant, or real for blocking clients and for the user's own function."""
    began = time.monotonic()
    usual = REAL if scenario.client.sync or function is not None else INSTANT
    chosen = usual if clock in (None, "") else Clock.named(clock)
    if function and chosen not in (None, REAL):
        raise InputError("--client: your own code does not follow a virtual clock. Use the real clock.")
    check_playable(scenario, chosen or REAL)
    prediction = (
        None
        if scenario.load.endless
        else Job(predicting(scenario, whole=True, share_cpu=on_screen)).result(progress)
    )
    if not function and (slow := slow_pool_notice(scenario, prediction)):
        notify(slow)
    stated_timeouts: set[float] = set()
    if function:
        from chaosplay.programs.function import run_function

        run = run_function(scenario, function, stated_timeouts)
    else:
        run = LiveRun(scenario, chosen or auto_clock(scenario, prediction), on_screen=on_screen)
    result = Result(scenario, Trace(), prediction, name, Conditions(function=function))
    try:
        while not run.wait(0.1):
            result = caught_up(result, run)
            by_calls = result.trace.totals.outcomes.total() / scenario.load.expected_calls
            by_time = run.now() / prediction.timeline.now if prediction and prediction.timeline.now else 0
            progress("running", min(1, max(by_calls, by_time)))
    except BaseException as error:
        run.stop()
        run.wait(2)
        if isinstance(error, KeyboardInterrupt):
            raise Interrupted(caught_up(result, run)) from None
        raise
    result, stated = caught_up(result, run.finish()), max(stated_timeouts, default=None)
    stated = None if stated == scenario.client.effective.timeouts.read else stated
    return replace(
        result,
        conditions=result.conditions._replace(stated_timeout=stated, wall_time=time.monotonic() - began),
    )
