"""Searches timeout, retries and deadline, on the model, for settings that meet a gate."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from chaosplay.gates.limits import judge, require_judgeable
from chaosplay.gates.verdict import Check, judge_durations, verdict
from chaosplay.jobs import Progress
from chaosplay.keys import values
from chaosplay.layers.deadline import Deadline
from chaosplay.layers.retry import Retry
from chaosplay.model.jitter import Jitter
from chaosplay.model.simulation import simulate
from chaosplay.results.play import play
from chaosplay.results.result import Result
from chaosplay.scenario.document import Document
from chaosplay.scenario.gate import Limits
from chaosplay.scenario.schema import VERSION, Scenario
from chaosplay.text import number, plural, seconds
from chaosplay.trace.figures import FIGURES
from chaosplay.trace.stats import PERCENTILES, percentile
from chaosplay.trace.trace import Trace

_ROUND = values.series(".05 .1 .2 .3 .5 .75 1 1.5 2 3 4 5 6 8 10 12 15 20 25 30 45 60 90 120 300 600")
_COLUMNS, _BEST, _CONFIRMATIONS = 7, 5, 3
RETRIES = (0, 1, 2, 3)


@dataclass(frozen=True)
class Candidate:
    timeout: float
    retries: int
    deadline: float | None
    assignments: tuple[str, ...]
    """The `--set` values that make it."""
    checks: list[Check]
    success: float
    p95: float
    requests_per_call: float
    worst_case: float | None

    @property
    def passes(self) -> bool:
        return verdict(self.checks) == "pass"

    @property
    def failed(self) -> list[str]:
        return [check.name for check in self.checks if check.status != "pass"]

    def rank(self) -> tuple[float, ...]:
        """Answers first, in steps of 1% since less is luck; then load, then latency."""
        load = round(self.requests_per_call, 1)
        return len(self.failed), -round(self.success, 2), load, self.p95, self.worst_case or math.inf

    def __str__(self) -> str:
        deadline = f"deadline {seconds(self.deadline)}" if self.deadline else "no deadline"
        return f"timeout {seconds(self.timeout)}, {plural(self.retries, 'retry', 'retries')}, {deadline}"


@dataclass
class Tuning:
    timeouts: list[float]
    cells: dict[tuple[float, int], Candidate] = field(default_factory=dict)
    """The best of each timeout and retries, over the deadlines tried."""
    tried: list[Candidate] = field(default_factory=list)
    best: list[Candidate] = field(default_factory=list)
    winner: Candidate | None = None
    confirmation: Result | None = None
    confirmed_checks: list[Check] = field(default_factory=list)

    def out_of_reach(self) -> str:
        if self.best:
            failed = "; ".join(str(check) for check in self.confirmed_checks if check.status != "pass")
            return f"The model's best settings failed with the real client on another seed: {failed}."
        reasons = []
        for position, first in enumerate(self.tried[0].checks):
            checks = [candidate.checks[position] for candidate in self.tried]
            if not any(check.status == "pass" for check in checks):
                pick = max if FIGURES[first.name].more_is_better else min
                closest = pick(checks, key=lambda check: math.inf if check.value is None else check.value)
                best = (
                    f"at best {closest.figure}"
                    if closest.value is not None
                    else "too many calls fail or hang"
                )
                reasons.append(f"{first.name} is out of reach: {best}, and it must be {first.bound}.")
        if reasons:
            return " ".join(reasons)
        nearest = min(self.tried, key=Candidate.rank)
        missed = "; ".join(str(check) for check in nearest.checks if check.status != "pass")
        return f"Each limit can be met, but not all together. With {nearest}, out of reach: {missed}."

    def to_dict(self) -> dict[str, Any]:
        def described(candidate: Candidate) -> dict[str, Any]:
            fields = {name: value for name, value in asdict(candidate).items() if name != "checks"}
            return {**fields, "passes": candidate.passes, "failed": candidate.failed}

        confirmation = self.confirmation and {
            "seed": self.confirmation.scenario.seed,
            "summary": asdict(self.confirmation.summary),
            "checks": [check.to_dict() for check in self.confirmed_checks],
        }
        return {
            "version": VERSION,
            "winner": self.winner and described(self.winner),
            "out_of_reach": None if self.winner else self.out_of_reach(),
            "confirmation": confirmation,
            "best": [described(candidate) for candidate in self.best],
            "map": [described(candidate) for candidate in self.cells.values()],
        }


def tune(
    document: Document, tier: str | None = None, progress: Progress = lambda stage, share: None
) -> Tuning:
    scenario = document.scenario
    given = scenario.gate.on_tier(tier)
    # No timeout or retry changes a cold start.
    limits = given.model_copy(update={"cold_start": None})
    require_judgeable(limits, scenario.load, document.source)
    tuning = Tuning(_timeouts(scenario, limits))
    grid = [(timeout, retries) for retries in RETRIES for timeout in tuning.timeouts]
    for done, (timeout, retries) in enumerate(grid):
        heartbeat = partial(progress, "searching", 0.6 * done / len(grid))
        tried = list(_with_deadlines(document, limits, timeout, retries, heartbeat))
        tuning.tried += tried
        tuning.cells[timeout, retries] = min(tried, key=Candidate.rank)
    passing = sorted((cell for cell in tuning.cells.values() if cell.passes), key=Candidate.rank)
    # Settings that pass by one seed's luck go last. The confirmation's own seed plays no part in this.
    lucky: list[Candidate] = []
    for candidate in passing:
        if len(tuning.best) < _BEST:
            progress("searching", 0.6)
            again = document.adjusted(candidate.assignments, seed=_other_seed(scenario, 2)).scenario
            holds = verdict(_judge(limits, _modelled(again, lambda: None))) == "pass"
            (tuning.best if holds else lucky).append(candidate)
    tuning.best = (tuning.best + lucky)[:_BEST]
    for candidate in tuning.best[:_CONFIRMATIONS]:
        real = document.adjusted(candidate.assignments, seed=_other_seed(scenario, 1)).scenario
        tuning.confirmation = play(
            real,
            progress=lambda stage, share: progress("confirming", 0.65 + 0.35 * share * (stage == "running")),
        )
        tuning.confirmed_checks = _judge(limits, tuning.confirmation)
        if verdict(tuning.confirmed_checks) == "pass":
            tuning.winner = candidate
            break
    return tuning


def _judge(limits: Limits, result: Result) -> list[Check]:
    """With no limit on success, failing every call at once would otherwise be the best way to be fast."""
    checks = judge(limits, result)
    if limits.success is not None:
        return checks
    failures = [call for call in result.calls if call.outcome not in ("ok", "degraded")]
    for position, check in enumerate(checks):
        if check.name in PERCENTILES and check.status == "pass" and failures:
            never = [math.inf] * len(failures)
            answered = sorted(
                call.duration or 0 for call in result.calls if call.outcome in ("ok", "degraded")
            )
            strict = judge_durations(check.name, check.limit, answered + never)
            checks[position] = replace(strict, note="a failed call counts as too slow, with no gate.success")
    return checks


def _other_seed(scenario: Scenario, offset: int) -> int:
    return (scenario.seed + offset) % 2**53


def _timeouts(scenario: Scenario, limits: Limits) -> list[float]:
    """Round values from just above a typical reply up to the longest time that the gate allows."""
    patient = scenario.client.bare().model_copy(update={"timeout": 600.0, "max_retries": 0})
    calls = _modelled(scenario.model_copy(update={"client": patient}), lambda: None).calls
    replies = sorted(
        (attempt.end or 0) - attempt.start
        for call in calls
        for attempt in call.attempts
        if attempt.ending == 200
    )
    times = [limit for name, limit in limits.given().items() if name in (*PERCENTILES, "worst_case")]
    highest = max(times) if times else max(30.0, 2 * replies[-1] if replies else 0)
    typical = percentile(replies, 0.5) if replies else 0
    lowest = max(min(typical, highest / 4), highest / 40)
    within = [value for value in map(float, _ROUND) if lowest < value <= highest] or [highest]
    picks = min(_COLUMNS, len(within))
    return [within[round(at * (len(within) - 1) / max(1, picks - 1))] for at in range(picks)]


def _with_deadlines(
    document: Document, limits: Limits, timeout: float, retries: int, heartbeat: Callable[[], None]
) -> Iterator[Candidate]:
    """First with no deadline; then, while a time limit fails, with one at that limit."""
    deadline = None
    while True:
        assignments = _assignments(document.scenario, timeout, retries, deadline)
        result = _modelled(document.adjusted(assignments).scenario, heartbeat)
        summary, checks = result.summary, _judge(limits, result)
        worst = result.worst_case.under(limits.assume or "timeouts")
        costs = summary.success, summary.p95 or 0, summary.requests / summary.calls, worst
        yield Candidate(timeout, retries, deadline, assignments, checks, *costs)
        over = [
            check.limit
            for check in checks
            if check.status == "fail" and check.name in (*PERCENTILES, "worst_case")
        ]
        if not over or (deadline is not None and min(over) >= deadline):
            return
        deadline = min(over)


def _assignments(scenario: Scenario, timeout: float, retries: int, deadline: float | None) -> tuple[str, ...]:
    """The retries go to the outermost retry layer, or to the SDK if there is none; the others get 0."""
    layers = scenario.client.layers
    owners = [
        f"client.layers.{at}.retries"
        for at, layer in enumerate(layers)
        if layer in scenario.client.layers_of(Retry)
    ]
    assignments = [f"client.timeout={number(timeout, 3)}s"]
    end = len(layers)
    if scenario.client.profile.retries:
        owners.insert(0, "client.max_retries")
    elif not owners:
        assignments.append(f"client.layers.{end}.kind=retry")
        owners, end = [f"client.layers.{end}.retries"], end + 1
    assignments += [f"{owner}={retries if owner == owners[-1] else 0}" for owner in owners]
    outermost = layers[-1] if layers and end == len(layers) else None
    replaces = outermost in scenario.client.layers_of(Deadline)
    if deadline:
        path = f"client.layers.{end - replaces}"
        assignments += [f"{path}.kind=deadline", f"{path}.limit={number(deadline, 3)}s", f"{path}.scope=call"]
    elif replaces:
        assignments.append(f"client.layers.{end - 1}=default")
    return tuple(assignments)


def _modelled(scenario: Scenario, heartbeat: Callable[[], None]) -> Result:
    heartbeat()
    run = simulate(scenario, Jitter(random.Random(f"tune {scenario.seed}")), watch=lambda events: heartbeat())
    return Result(scenario, Trace(run.events))
