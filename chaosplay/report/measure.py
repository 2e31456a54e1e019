"""Plays a scenario with real clients and with the model, start to finish."""

import math
from collections.abc import Callable

from chaosplay.clock.spec import INSTANT, REAL, Clock
from chaosplay.errors import InputError
from chaosplay.live.limits import check_playable
from chaosplay.live.run import LiveRun
from chaosplay.model.beliefs import Effective
from chaosplay.model.prediction import Prediction
from chaosplay.model.predictor import predict
from chaosplay.report import versions
from chaosplay.report.result import Result
from chaosplay.scenario.schema import Scenario
from chaosplay.trace.trace import Trace

Progress = Callable[[str, float], None]

REAL_UP_TO = 15.0
PACED_TO = 10.0
# An attempt costs a few milliseconds of CPU; more than this many close together would queue for it.
_MOST_REQUESTS_A_SECOND = 12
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


def start_result(run: LiveRun, name: str, prediction: Prediction | None) -> Result:
    return Result(run.scenario, Trace(), prediction, name, str(run.clock), versions=versions.installed())


def catch_up(result: Result, run: LiveRun) -> None:
    result.trace.keep = KEPT_WHEN_ENDLESS if result.endless else None
    result.trace.extend(run.take_events())
    result.clock, result.cold_start = str(run.clock), run.cold_start
    if run.pace:
        result.slowed = run.pace.slowed
    else:
        result.worst_lag = round(run.worst_lag, 6)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with what had been measured by then."""

    def __init__(self, result: Result) -> None:
        self.result = result


def measure(
    scenario: Scenario,
    clock: str | None = None,
    *,
    name: str = "",
    client: str | None = None,
    progress: Progress = lambda stage, share: None,
) -> Result:
    """With no clock named: instant, or real for blocking clients and for the user's own function."""
    needs_real = scenario.client.sync or client is not None
    chosen = Clock.named(clock) if clock else REAL if needs_real else INSTANT
    if client and chosen not in (None, REAL):
        raise InputError("--client: your own code does not follow a virtual clock. Use the real clock.")
    check_playable(scenario, chosen or REAL)
    prediction = None
    if not scenario.load.endless:
        prediction = predict(scenario, on_progress=lambda share: progress("predicting", share))
    run = (
        LiveRun.of_function(scenario, client)
        if client
        else LiveRun(scenario, chosen or auto_clock(scenario, prediction))
    )
    result = start_result(run, name, prediction)
    result.scenario, result.function = scenario, client
    try:
        while not run.wait(0.1):
            catch_up(result, run)
            by_calls = result.trace.outcomes.total() / scenario.load.expected_calls
            by_time = run.now() / prediction.timeline.now if prediction and prediction.timeline.now else 0
            progress("running", min(1, max(by_calls, by_time)))
    except BaseException as error:
        run.stop()
        run.wait(2)
        catch_up(result, run)
        if isinstance(error, KeyboardInterrupt):
            raise Interrupted(result) from None
        raise
    if run.error:
        raise run.error
    catch_up(result, run)
    stated = max(run.stated_timeouts, default=None)
    if stated != Effective.of(scenario.client).read_timeout:
        result.stated_timeout = stated
    return result
