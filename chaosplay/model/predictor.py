"""Turns runs of the model into predicted ranges."""

import math
import random
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from chaosplay.errors import InputError
from chaosplay.jobs import Job
from chaosplay.model import exactness
from chaosplay.model.jitter import Jitter
from chaosplay.model.prediction import COUNTS, Prediction, Range
from chaosplay.model.simulation import Change, Simulation, simulate
from chaosplay.model.worst_case import worst_case
from chaosplay.scenario.schema import Scenario
from chaosplay.trace.events import CallEnded, Event, microseconds
from chaosplay.trace.trace import Trace

# Of 400 runs, the lowest and highest miss a further one once in 200 times; five figures are judged.
MOST_RUNS, FEWEST_RUNS = 400, 5
_EVENTS_TO_SPEND = 200_000
# With this few calls, all waits may well fall near one end together, so both ends are sampled too.
_FEW_CALLS = 10
# A run this short is over so soon that an estimate waits for the two that may make it exact.
_QUICK_EVENTS = 200
_FIRST_ESTIMATE_EVENTS = 512 * 24
# Student's t for 99.5%, two-sided, by the degrees of freedom from which it applies.
_T = {4: 5.60, 5: 4.77, 6: 4.32, 7: 4.03, 8: 3.83, 10: 3.58, 15: 3.29, 20: 3.15, 30: 3.03, 60: 2.91}


def predict(
    scenario: Scenario,
    changes: Sequence[Change] = (),
    *,
    on_estimate: Callable[[Prediction], None] | None = None,
    on_progress: Callable[[float], None] | None = None,
    share_cpu: bool = False,
) -> Prediction:
    """`on_estimate` gets first results early. `on_progress` is called often, and may raise to give up."""
    if scenario.load.endless:
        raise InputError(
            'load.duration: "none" has no end to predict. Give a duration, or a number of calls.'
        )
    return _Sampler(scenario, changes, on_estimate, on_progress, share_cpu).predict()


def predicting(scenario: Scenario, **options: Any) -> Callable[[Job[Prediction]], Prediction]:
    """As a job, since the model needs an event loop of its own, and the caller may be running one."""
    return lambda job: predict(
        scenario, on_estimate=job.publish, on_progress=partial(job.report, "predicting"), **options
    )


@dataclass
class _Sampler:
    _scenario: Scenario
    _changes: Sequence[Change]
    _on_estimate: Callable[[Prediction], None] | None
    _on_progress: Callable[[float], None] | None
    _share_cpu: bool

    def __post_init__(self) -> None:
        latest = self._changes[-1].scenario if self._changes else self._scenario
        self._worst = worst_case(latest.client, latest.load.steps)
        self._figures: list[dict[str, float]] = []
        self._durations: dict[int, Range] = {}
        self._done, self._planned = 0, 1
        self._reported = 0.0

    def predict(self) -> Prediction:
        scenario = self._scenario
        few = scenario.load.expected_calls <= _FEW_CALLS
        independent = not (self._changes or exactness.shares_state(scenario))
        self._planned = 3 if independent else FEWEST_RUNS
        jitter = Jitter(0.5 if few else self._dice())
        first = self._run(jitter)
        self._keep(first)
        timeline = Trace(first.events)
        if not jitter.mattered:
            return self._result(timeline, exact=independent and not exactness.calls_interact(scenario, first))
        quick = len(first.events) < _QUICK_EVENTS
        if not quick:
            self._estimate(timeline)
        if few or (independent and not exactness.calls_interact(scenario, first)):
            low, high = self._run(Jitter(0.0)), self._run(Jitter(1.0))
            apart = independent and not exactness.calls_interact(scenario, high)
            exact = apart and exactness.same_events(scenario, low, high)
            if exact or few:
                self._keep(low)
                self._keep(high)
            if exact:
                return self._result(timeline, exact=True)
        if quick:
            self._estimate(timeline)
        wanted = MOST_RUNS if few else max(FEWEST_RUNS, min(MOST_RUNS, _EVENTS_TO_SPEND // len(first.events)))
        wanted = min(wanted, max(FEWEST_RUNS, 2 * _EVENTS_TO_SPEND // len(first.events)))
        self._planned = self._done + wanted - len(self._figures)
        while len(self._figures) < wanted:
            self._keep(self._run(Jitter(self._dice())))
        return self._result(timeline, exact=False, extrapolate=not few and wanted < MOST_RUNS)

    def _estimate(self, timeline: Trace) -> None:
        if self._on_estimate:
            self._on_estimate(replace(self._result(timeline, exact=False), settled=False))

    def _dice(self) -> random.Random:
        return random.Random(f"model {self._scenario.seed} {self._done}")

    def _run(self, jitter: Jitter) -> Simulation:
        seen = ended = 0

        def watch(events: list[Event]) -> None:
            nonlocal seen, ended
            ended += sum(type(event) is CallEnded for event in events[seen:])
            seen = len(events)
            part = min(1, ended / self._scenario.load.expected_calls)
            self._report(part)
            if self._on_estimate and not self._done and seen == _FIRST_ESTIMATE_EVENTS and part:
                self._on_estimate(self._scaled_up(Simulation(events[:]), part))

        self._report(0)
        watched = watch if self._on_progress or self._on_estimate else None
        run = simulate(self._scenario, jitter, self._changes, watched, self._share_cpu)
        self._done += 1
        return run

    def _report(self, part_of_a_run: float) -> None:
        self._reported = max(self._reported, min(0.99, (self._done + part_of_a_run) / self._planned))
        if self._on_progress:
            self._on_progress(self._reported)

    def _keep(self, run: Simulation) -> None:
        self._figures.append(run.figures)
        for _, call, duration, *_ in run.endings:
            known = self._durations.get(call)
            if known is None:
                self._durations[call] = Range(duration, duration)
            elif not known.low <= duration <= known.high:
                self._durations[call] = Range(min(known.low, duration), max(known.high, duration))

    def _scaled_up(self, beginning: Simulation, part: float) -> Prediction:
        """A rough estimate from the calls that a long first run has finished so far."""
        timeline = Trace(beginning.events)
        requests = sum(call.requests for call in timeline.in_order if call.outcome)
        figures = beginning.figures | {"requests": round(requests / part)}
        figures["ok"] = round(figures["ok"] / part)
        ranges: dict[str, Any] = {name: Range(value, value) for name, value in figures.items()}
        return Prediction(False, 0, worst_case=self._worst, timeline=timeline, settled=False, **ranges)

    def _result(self, timeline: Trace, exact: bool, extrapolate: bool = False) -> Prediction:
        ranges: dict[str, Any] = {}
        for name in self._figures[0]:
            values = [figures[name] for figures in self._figures]
            low, high = _interval(values) if extrapolate else (min(values), max(values))
            if name in COUNTS:
                most = len(timeline.calls) if name == "ok" else math.inf
                ranges[name] = Range(math.floor(low), min(most, math.ceil(high)))
            else:
                bound = math.inf if self._changes else self._worst.any or math.inf
                ranges[name] = Range(microseconds(low), microseconds(min(high, bound)))
        runs, durations = len(self._figures), dict(self._durations)
        return Prediction(
            exact, runs, worst_case=self._worst, timeline=timeline, durations=durations, **ranges
        )


def _interval(values: list[float]) -> tuple[float, float]:
    """Where one more run should fall, when there are too few for their extremes to say."""
    if min(values) == max(values):
        return values[0], values[0]
    t = _T[max(freedom for freedom in _T if freedom < len(values))]
    reach = t * statistics.stdev(values) * math.sqrt(1 + 1 / len(values))
    mean = statistics.fmean(values)
    return max(0, min(*values, mean - reach)), max(*values, mean + reach)
