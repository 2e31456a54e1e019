"""A scenario with its trace and its prediction: all that a screen, a report or a gate reads."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from chaosplay.model.prediction import Prediction, scheduling_slack
from chaosplay.model.simulation import Change
from chaosplay.model.worst_case import WorstCase, worst_case
from chaosplay.report import versions as libraries
from chaosplay.report.findings import Finding, find
from chaosplay.scenario.document import checked
from chaosplay.scenario.schema import VERSION, Scenario
from chaosplay.scenario.table import written
from chaosplay.text import seconds
from chaosplay.trace import codec
from chaosplay.trace.calls import Call
from chaosplay.trace.stats import Summary
from chaosplay.trace.trace import Trace

# A loop this late, on the real clock, has moved the timings by an amount that matters.
_HARMFUL_LAG = 0.1


@dataclass(eq=False, repr=False)
class Result:
    """Before a run the trace is empty; during one it grows."""

    scenario: Scenario
    trace: Trace = field(default_factory=Trace)
    prediction: Prediction | None = None
    name: str = ""
    clock: str = ""
    cold_start: float | None = None
    worst_lag: float | None = None
    slowed: bool = False
    versions: dict[str, str] = field(default_factory=dict)
    inferred: bool = False
    """Seen from the server alone; the scenario's client is what the requests suggest."""
    retries_ran_out: bool = False
    """For an inferred client: whether the retries seen are all that it has."""
    stated_timeout: float | None = None
    """The read timeout that the SDK of the user's function sent, where `[client]` says another."""
    function: str | None = None
    """The user's own `module:function`, where that was the client."""
    _changes: list[Change] = field(default_factory=list)
    _findings: tuple[object, list[Finding]] = field(default_factory=lambda: (None, []))

    @property
    def calls(self) -> list[Call]:
        return self.trace.in_order

    @property
    def summary(self) -> Summary:
        return self.trace.summary(self.cold_start)

    @property
    def begun(self) -> bool:
        return bool(self.trace.calls)

    @property
    def complete(self) -> bool:
        return self.trace.ended is not None and not self.trace.ended.stopped

    @property
    def changes(self) -> list[Change]:
        fresh = self.trace.changes[len(self._changes) :]
        self._changes += [Change(change.at, checked(change.scenario)) for change in fresh]
        return self._changes

    @property
    def latest(self) -> Scenario:
        """The scenario after the knobs that were turned during the run."""
        return self.changes[-1].scenario if self.trace.changes and not self.inferred else self.scenario

    @property
    def endless(self) -> bool:
        return self.latest.load.endless and not self.inferred

    @property
    def worst_case(self) -> WorstCase:
        if self.stated_timeout:
            client = self.scenario.client.model_copy(update={"timeout": self.stated_timeout})
            return worst_case(client, self.scenario.load.steps)
        if self.prediction:
            return self.prediction.worst_case
        return worst_case(self.latest.client, self.latest.load.steps)

    @property
    def slack(self) -> float:
        return scheduling_slack(self.trace.most_attempts) if self.clock == "real" else 0.0

    @property
    def misses(self) -> list[str] | None:
        """The figures outside their predicted ranges; None while there is nothing to compare."""
        if not (self.complete and self.prediction and self.prediction.settled) or self.endless:
            return None
        return self.prediction.misses(self.summary, self.slack)

    @property
    def agrees(self) -> bool | None:
        return None if (misses := self.misses) is None else not misses

    @property
    def measured_findings(self) -> bool:
        return self.trace.ended is not None or self.inferred

    @property
    def findings(self) -> list[Finding]:
        """From the run once it is over, and from the prediction until then."""
        source = (
            self.trace if self.measured_findings else self.prediction.timeline if self.prediction else None
        )
        if self._findings[0] is not source and source is not None:
            self._findings = source, find(self.latest, source, self.slack, predicted=source is not self.trace)
        return self._findings[1]

    @property
    def cautions(self) -> list[str]:
        """What a reader must know to trust the figures."""
        notes = []
        if self.worst_lag and self.worst_lag > _HARMFUL_LAG:
            notes.append(
                f"CPU load distorted the timings: the loop ran up to {seconds(self.worst_lag)} late. "
                "A virtual clock is immune."
            )
        if self.stated_timeout:
            stated = "none" if self.stated_timeout == math.inf else seconds(self.stated_timeout)
            notes.append(
                f"The function's own timeout is {stated}, unlike client.timeout. The worst case uses it."
            )
        if self.slowed:
            notes.append("The CPU could not keep the pace, so the clock slowed. The timings stay true.")
        if self.agrees is False and (strangers := libraries.untested(self.versions)):
            notes.append(f"The model was not checked against {', '.join(strangers)}.")
        if self.trace.forgotten:
            notes.append(f"Lanes and percentiles cover the latest {len(self.calls):,} calls.")
        return notes

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `run --json`, which is also a saved run."""
        prediction = self.prediction and {
            **self.prediction.to_dict(),
            "durations": [
                {"call": call, **span._asdict()} for call, span in self.prediction.durations.items()
            ],
            "events": codec.encode(self.prediction.timeline.events),
        }
        return {
            "version": VERSION,
            "name": self.name,
            "clock": self.clock,
            "function": self.function,
            "stated_timeout": written(self.stated_timeout),
            "versions": self.versions,
            "scenario": self.scenario.to_dict(),
            "stopped": not self.complete,
            "summary": asdict(self.summary),
            "agrees": self.agrees,
            "misses": self.misses,
            "slack": self.slack,
            "worst_lag": self.worst_lag,
            "slowed": self.slowed,
            "cautions": self.cautions,
            "findings": [asdict(finding) for finding in self.findings],
            "calls": [call.to_dict() for call in self.calls],
            "breaker": [change._asdict() for change in self.trace.breaker],
            "changes": [{"at": change.at, "label": change.label} for change in self.trace.changes],
            "prediction": prediction,
            "events": codec.encode(self.trace.events),
            "forgotten": self.trace.forgotten_totals(),
        }
