"""Plays a scenario with real clients and with the model, start to finish."""

import itertools
import math
import sys
import warnings
from collections.abc import Callable
from dataclasses import replace

from chaosplay.core.clock.spec import INSTANT, REAL, SKIP, Clock
from chaosplay.core.jobs import Job, Progress, Stage
from chaosplay.core.text import printable, seconds
from chaosplay.core.trace.trace import Trace
from chaosplay.engine.live.preconditions import check_playable
from chaosplay.engine.live.run import LiveRun
from chaosplay.engine.model.cores import Heartbeat
from chaosplay.engine.model.prediction import Prediction
from chaosplay.engine.model.predictor import predicting
from chaosplay.programs.observed import Observed
from chaosplay.programs.program import Program
from chaosplay.results.result import Conditions, Result, changes_in
from chaosplay.results.versions import installed_versions
from chaosplay.scenario.schema import Scenario

REAL_UP_TO = 15.0
PACED_TO = 10.0
# An attempt costs a few milliseconds of CPU; more than this many close together would queue for it.
_MOST_REQUESTS_A_SECOND = 12
_SLOW = 10.0
KEPT_WHEN_ENDLESS = 10_000
_MOST_ECHOED = 1000


def auto_clock(scenario: Scenario, prediction: Prediction | None) -> Clock:
    """Picks the real clock for a short and quiet run, and else a pace at which it takes about ten seconds."""
    if scenario.client.sync:
        return REAL
    if prediction is None or scenario.load.endless:
        return Clock(1.0)
    timeline = prediction.timeline
    # A first estimate may cover only the beginning of a long run.
    length = timeline.now * max(1, scenario.load.expected_calls / max(1, len(timeline.calls)))
    if length <= REAL_UP_TO and not (_is_crowded(timeline) or scenario.fails_connections):
        return REAL
    speed = max(1.0, length / PACED_TO)
    # A whole number with at most two significant digits is easy to read.
    return Clock(float(f"{speed:.2g}") if speed >= 10 else float(round(speed)))


def _is_crowded(timeline: Trace) -> bool:
    moments = sorted(timeline.first_requests + timeline.retry_requests)
    later = moments[_MOST_REQUESTS_A_SECOND:]
    return any(end - start < 1 for start, end in zip(moments, later, strict=False))


def slow_pool_notice(scenario: Scenario, prediction: Prediction | None) -> str:
    """Warns where the library's pool will take long to serve a queue. Otherwise it says nothing."""
    profile = scenario.client.profile
    if not (prediction and profile.pool_cost):
        return ""
    moves = []
    for call in prediction.timeline.in_order:
        for attempt in call.attempts:
            if attempt.sent != attempt.start:
                moves += [(attempt.start, 1), (attempt.sent or attempt.end or 0, -1)]
    waiting = most_waiting = work = 0
    for _, move in sorted(moves):
        waiting += move
        most_waiting = max(most_waiting, waiting)
        if move < 0:
            work += waiting**2
    cost = profile.pool_cost * work
    if cost < _SLOW:
        return ""
    return (
        f"Up to {most_waiting:,} requests will wait for a connection, "
        f"and {profile.label} goes through them all each time one comes free. "
        f"That may take it {seconds(float(f'{cost:.1g}'))} of CPU. "
        "`chaosplay predict` gives the figures at once."
    )


def caught_up(result: Result, run: LiveRun) -> Result:
    """Returns the result with all that the run has done since."""
    result.trace.keep = KEPT_WHEN_ENDLESS if result.endless else None
    result.trace.extend(run.take_events())
    program: Observed | None = getattr(run, "observed", None)
    conditions = Conditions(
        clock=run.clock,
        cold_start=run.cold_start,
        worst_lag=None if run.worst_lag is None else round(run.worst_lag, 6),
        slowed=bool(run.pace and run.pace.slowed),
        versions=installed_versions(),
        program=program,
    )
    if program and program.form == "function":
        stated = math.inf if program.has_no_timeout else program.timeout
        is_news = result.prediction and stated != result.scenario.client.effective.timeouts.read
        conditions = conditions._replace(function=program.label, stated_timeout=stated if is_news else None)
    result = replace(result, conditions=conditions, changes=changes_in(result.trace, result.changes))
    return result if result.prediction else result.as_observed()


class Interrupted(KeyboardInterrupt):
    """Stands for Ctrl-C, and holds what had been measured by then."""

    def __init__(self, result: Result) -> None:
        self.result = result


def play(
    scenario: Scenario,
    clock: str | None = None,
    *,
    name: str = "",
    program: Program | None = None,
    progress: Progress = lambda stage, share: None,
    notify: Callable[[str], object] = warnings.warn,
    on_screen: bool = False,
    limit: float | None = None,
    predicted_elsewhere: Callable[[Heartbeat], Prediction] | None = None,
) -> Result:
    """Plays a scenario to its end.

    The default clock is `instant`, or `real` for a blocking client, or `skip` for a program.
    A program's call that has taken longer than `limit` is watched further only while time can be skipped.
    `predicted_elsewhere` waits for a prediction that another process makes, so that the run can start first.
    """
    if program:
        return _play_program(scenario, program, clock, name, progress, notify, limit or math.inf)
    usual = REAL if scenario.client.sync else INSTANT
    chosen = usual if clock in (None, "") else Clock.named(clock)
    check_playable(scenario, chosen or auto_clock(scenario, None))
    # A library with a slow pool is warned of before its run, and that takes the prediction.
    if predicted_elsewhere and chosen and not scenario.client.profile.pool_cost:
        return _play_ahead_of_its_prediction(LiveRun(scenario, chosen), name, predicted_elsewhere, progress)
    prediction = _predicted(scenario, progress, on_screen)
    if slow := slow_pool_notice(scenario, prediction):
        notify(slow)
    run = LiveRun(scenario, chosen or auto_clock(scenario, prediction), on_screen=on_screen)
    return followed(Result(scenario, Trace(), prediction, name), run, progress)


def _play_ahead_of_its_prediction(
    run: LiveRun, name: str, predicted: Callable[[Heartbeat], Prediction], progress: Progress
) -> Result:
    trace = Trace()

    def watch() -> None:
        trace.extend(run.take_events())
        progress("running", min(1, trace.totals.outcomes.total() / run.scenario.load.expected_calls))

    try:
        prediction = predicted(watch)
    except BaseException:
        run.stop()
        run.wait(5)
        raise
    return followed(Result(run.scenario, trace, prediction, name), run, progress)


def _predicted(scenario: Scenario, progress: Progress, on_screen: bool = False) -> Prediction | None:
    work = predicting(scenario, whole=True, share_cpu=on_screen)
    if scenario.load.endless:
        return None
    return Job(work).result(progress)


def _play_program(
    scenario: Scenario,
    program: Program,
    clock: str | None,
    name: str,
    progress: Progress,
    notify: Callable[[str], object],
    limit: float,
) -> Result:
    from chaosplay.programs.run import ProgramRun
    from chaosplay.programs.runner import Bounds

    chosen = Clock.named(clock or "skip") or SKIP
    echoed = itertools.count()
    has_told = False

    def watch(stage: Stage, share: float) -> None:
        nonlocal has_told
        progress(stage, share)
        if not has_told and run.held_for_long:
            has_told = True
            notify(
                f"{run.held_for_long} A call is watched for {seconds(min(limit, scenario.horizon))} at most."
            )

    # For a function, [client] is the user's belief about it, and is predicted. Its prints are shown.
    prediction = _predicted(scenario, progress) if program.function else None

    def echo(line: str) -> None:
        if program.function and next(echoed) < _MOST_ECHOED:
            print(printable(line), file=sys.stderr)

    run = ProgramRun(scenario, program, chosen, on_line=echo, bounds=Bounds(limit=limit))
    return followed(Result(scenario, Trace(), prediction, name), run, watch)


def followed(result: Result, run: LiveRun, progress: Progress = lambda stage, share: None) -> Result:
    """Follows the run to its end. Whatever `progress` raises stops the run."""
    expected = result.prediction.timeline.now if result.prediction else 0
    try:
        while not run.wait(0.1):
            result = caught_up(result, run)
            by_calls = result.trace.totals.outcomes.total() / result.scenario.load.expected_calls
            progress("running", min(1, max(by_calls, run.now() / expected if expected else 0)))
    except BaseException as error:
        run.stop()
        run.wait(5)
        if isinstance(error, KeyboardInterrupt):
            raise Interrupted(caught_up(result, run)) from None
        raise
    return caught_up(result, run.finish())
