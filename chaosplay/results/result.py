"""A scenario with its trace and its prediction: all that a screen, a report or a gate reads."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from chaosplay.core.clock.spec import INSTANT, Clock
from chaosplay.core.text import seconds
from chaosplay.core.trace.calls import Attempt, Call
from chaosplay.core.trace.stats import Summary
from chaosplay.core.trace.trace import Trace
from chaosplay.engine.model.prediction import Prediction, scheduling_slack
from chaosplay.engine.model.simulation import Change
from chaosplay.engine.model.worst_case import WorstCase, worst_case
from chaosplay.programs.observed import Observed
from chaosplay.programs.sites import Site
from chaosplay.results.facts import ClientFacts, Known, facts_from
from chaosplay.results.inferred import InferredClient
from chaosplay.results.versions import untested
from chaosplay.scenario.client import Client
from chaosplay.scenario.document import checked
from chaosplay.scenario.faults.fault import Fault
from chaosplay.scenario.libraries import sdk_for
from chaosplay.scenario.schema import Scenario

# A loop this late, on the real clock, has moved the timings by an amount that matters.
_HARMFUL_LAG = 0.1


class Conditions(NamedTuple):
    """How a run was made."""

    clock: Clock | None = None
    cold_start: float | None = None
    worst_lag: float | None = None
    slowed: bool = False
    versions: Mapping[str, str] = {}
    function: str | None = None
    """The user's own `module:function`, where that was the client."""
    stated_timeout: float | None = None
    """The read timeout that this function's SDK sent, where `[client]` says another."""
    program: Observed | None = None
    """What was seen of the user's own code, where that was the client."""


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A scenario with what was measured and predicted of it.

    Before a run the trace is empty. During one it grows, and the run's earlier results share it.
    """

    scenario: Scenario
    trace: Trace = field(default_factory=Trace)
    prediction: Prediction | None = None
    name: str = ""
    conditions: Conditions = field(default_factory=Conditions)
    changes: Sequence[Change] = ()
    inferred: InferredClient | None = None
    """What the requests suggest, where only a server saw the run. Read it through `facts`."""

    @property
    def calls(self) -> list[Call]:
        return self.trace.in_order

    @property
    def summary(self) -> Summary:
        return self.trace.summary(self.conditions.cold_start)

    @property
    def begun(self) -> bool:
        return bool(self.trace.calls)

    @property
    def complete(self) -> bool:
        return self.trace.ended is not None and not self.trace.ended.stopped

    @property
    def latest(self) -> Scenario:
        """The scenario after the knobs that were turned during the run."""
        return self.changes[-1].scenario if self.changes and not self.inferred else self.scenario

    @property
    def endless(self) -> bool:
        return self.latest.load.endless and not self.inferred

    @property
    def program(self) -> Observed | None:
        return self.conditions.program

    @cached_property
    def facts(self) -> ClientFacts:
        return facts_from(
            self.program, self.conditions.function, self.inferred, is_predicted=self.prediction is not None
        )

    @property
    def has_no_prediction(self) -> bool:
        """Whether none is coming either, since the model has no settings to go by."""
        return self.facts.settings_known is Known.OBSERVED

    @property
    def settings_explain_the_run(self) -> bool:
        """Whether the scenario's client accounts for all that happened, so that the model can try changes."""
        is_ours = self.facts.is_seen_from_inside and not self.facts.described_function
        return is_ours or bool(self.agrees)

    def scenario_at(self, moment: float) -> Scenario:
        """Returns the settings that a request met. A knob turns after all else of its moment."""
        earlier = [change.scenario for change in self.changes if change.at < moment]
        return earlier[-1] if earlier else self.scenario

    def fault_met_by(self, attempt: Attempt) -> Fault | None:
        if not isinstance(attempt.met, int):
            return None
        server = self.scenario_at(attempt.sent or 0).providers.get(attempt.provider)
        return server.faults[attempt.met] if server and attempt.met < len(server.faults) else None

    def chunks_of_a_reply(self, attempt: Attempt) -> int:
        """Returns how many chunks the trace holds of a whole reply. Only our own clients report any."""
        scenario = self.scenario_at(attempt.sent or 0)
        server = scenario.providers.get(attempt.provider)
        return server.chunks if server and scenario.client.stream and self.facts.is_seen_from_inside else 0

    def fault_shown_at(self, attempt: Attempt) -> float | None:
        """Returns when the attempt saw the fault that it met. No sentence may tell a fault before that."""
        fault = self.fault_met_by(attempt)
        return fault.shown_at(attempt, self.chunks_of_a_reply(attempt)) if fault else None

    def knowing(self, sites: Sequence[Site]) -> "Result":
        """Returns the result with what other runs of the same program have shown of its sites."""
        program = self.program._replace(sites=tuple(sites)) if self.program else None
        return replace(self, conditions=self.conditions._replace(program=program))

    def as_observed(self) -> "Result":
        """Returns the result with the client that a program's requests showed in place of the scenario's."""
        program = self.program
        if program is None:
            return self
        client = _client_seen_in(program)

        def observed(scenario: Scenario) -> Scenario:
            prose = dict.fromkeys(("title", "note", "question"), "")
            return scenario.with_load(steps=min(1000, program.steps)).model_copy(
                update={"client": client, **prose}
            )

        changes = [Change(at, observed(scenario)) for at, scenario in self.changes]
        return replace(self, scenario=observed(self.scenario), changes=changes)

    @property
    def worst_case(self) -> WorstCase:
        """The worst case of the scenario's client, by the formula. A program's can only be measured."""
        if self.prediction:
            return self.prediction.worst_case
        return worst_case(self.latest.client, self.latest.load.steps)

    @property
    def slack(self) -> float:
        """The seconds by which a measured time may miss its prediction, where CPU time counts."""
        if (self.conditions.clock or INSTANT).counts_cpu_time:
            return scheduling_slack(self.trace.most_attempts)
        return 0.0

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
    def is_measured(self) -> bool:
        """Whether findings come from the run. Until it is over, they come from the prediction."""
        return bool(self.trace.ended or self.inferred)

    @property
    def doubts(self) -> list[str]:
        """What a reader must know before any figure: that even the healthy call went wrong, for one."""
        return list(filter(None, [self.facts.problem, self.facts.doubt]))

    @property
    def cautions(self) -> list[str]:
        """What a reader must know to trust the figures."""
        lag, stated = self.conditions.worst_lag, self.conditions.stated_timeout
        notes = [*dict.fromkeys([*self.doubts, *self.facts.notes])]
        if self.facts.is_altered:
            notes.append("This run had an override or a patch that your files do not have.")
        if lag and lag > _HARMFUL_LAG:
            late = f"the loop ran up to {seconds(lag)} late"
            notes.append(f"CPU load distorted the timings: {late}. A virtual clock is immune.")
        if stated:
            own = "none" if stated == math.inf else seconds(stated)
            notes.append(f"The function's own timeout is {own}, unlike client.timeout.")
        if self.conditions.slowed:
            notes.append("The CPU could not keep the pace, so the clock slowed. The timings stay true.")
        if self.agrees is False and (others := untested(self.conditions.versions)):
            notes.append(f"The prediction was not checked against {', '.join(others)}.")
        if self.trace.forgotten:
            notes.append(f"Lanes and percentiles cover the latest {len(self.calls):,} calls.")
        return notes


def _client_seen_in(program: Observed) -> Client:
    keys: dict[str, object] = {"stream": program.stream}
    keys["library"] = sdk_for(program.api) if program.sdk else "httpx"
    if program.api == "responses":
        keys["api"] = program.api
    if program.outer_retries:
        keys["layers"] = [{"kind": "retry", "retries": program.outer_retries}]
    timeout = math.inf if program.has_no_timeout else program.timeout
    # What was seen need not be within the ranges that a scenario allows, so these are not validated.
    return Client.model_validate(keys).model_copy(
        update={"timeout": timeout, "max_retries": program.sdk_retries}
    )


def changes_in(trace: Trace, known: Sequence[Change] = ()) -> list[Change]:
    return [*known, *(Change(each.at, checked(each.scenario)) for each in trace.changes[len(known) :])]
