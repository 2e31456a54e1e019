"""A site's twin: the `[client]` for which the model predicts what the program does there.

The model can only play clients of ours. So to predict a program, we build the client that behaves alike:

1. The shim and the server have shown the site's timeout, its retriers and its fallback.
2. A few incidents show the rest, and `twin_settings.py` writes it all as a table. Where the place of a
   deadline is in doubt, there are several.
3. The twin is the table for which the model best predicts those incidents.

A twin is only fitted, so no gate passes on it. An audit tests it on the other incidents.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from chaosplay.analysis.audit.subject import Subject
from chaosplay.analysis.audit.twin_settings import FALLBACK, Step, Steps, may_retry_unasked, tables_for
from chaosplay.analysis.gates.evidence import NoEvidence, was_watched_briefly
from chaosplay.analysis.gates.worst_case import HANG, HORIZON, Keys, SiteProbes, took
from chaosplay.core.errors import InputError
from chaosplay.core.trace.trace import Trace
from chaosplay.engine.model.jitter import Jitter
from chaosplay.engine.model.simulation import simulate
from chaosplay.programs.sites import Site
from chaosplay.results.result import Result
from chaosplay.scenario.client import Client
from chaosplay.scenario.document import checked
from chaosplay.scenario.faults.fault import Fault
from chaosplay.scenario.schema import Scenario

# The program's CPU time, which the model leaves out: for a call, and for each request.
_CPU_A_CALL, _CPU_A_REQUEST = 1.0, 0.1


class Twin(NamedTuple):
    client: Client
    steps: int
    """Those of the whole call. The twin makes them all with the client of its own site."""
    fitted_on: tuple[Result, ...] = ()
    """The runs that it was read from. A client that we built is its own twin, and has none."""
    own_steps: str = ""
    """Names the steps of its site, as a fault's `site` does. Empty where they are all its own."""

    @property
    def is_fitted(self) -> bool:
        return bool(self.fitted_on)

    def in_place_of_the_client(self, scenario: Scenario) -> Scenario:
        """Returns the scenario as the model must see it, where one model and one API stand for the site's."""
        changes: Keys = {"client": self.client}
        if self.is_fitted:
            faults = scenario.server.faults
            changes["server"] = scenario.server.model_copy(update={"faults": tuple(map(self._aimed, faults))})
            if any(layer.backup == FALLBACK for layer in self.client.layers):
                shared = tuple(
                    self._aimed(each) for each in faults if not (each.model or each.api or each.first)
                )
                backup = scenario.server.model_copy(update={"faults": shared})
                changes["backups"] = {FALLBACK: backup} | scenario.backups
        return scenario.with_load(steps=self.steps).model_copy(update=changes)

    def _aimed(self, fault: Fault) -> Fault:
        is_aimed = fault.site or fault.model or fault.api
        site = self.own_steps if is_aimed and self.own_steps else None
        return fault.model_copy(update={"model": None, "api": None, "site": site})

    def meets(self, scenario: Scenario, jitter: float) -> Result:
        """Plays the scenario once on the model."""
        played = self.in_place_of_the_client(scenario)
        trace = Trace()
        simulate(played, Jitter(jitter), trace=trace)
        return Result(played, trace)

    def matches(self, result: Result, outcome: bool = True) -> bool:
        """Tells whether the model sends as many requests as that run, in as long a time, to the same end."""
        call = result.calls[0]
        ends = [self.meets(result.scenario, jitter).calls[0] for jitter in (0.0, 1.0)]
        fewest, most = sorted(each.requests for each in ends)
        shortest, longest = sorted(each.duration or 0 for each in ends)
        slack = _CPU_A_CALL + _CPU_A_REQUEST * call.requests + 0.01 * longest
        # From outside, a call that a breaker refuses looks like any other error.
        outcomes = {"error" if each.outcome == "rejected" else each.outcome for each in ends}
        return (
            fewest <= call.requests <= most
            and shortest - slack <= (call.duration or 0) <= longest + slack
            and (not outcome or call.outcome in outcomes)
        )


def site_aimed_at(scenario: Scenario, sites: Sequence[Site]) -> Site:
    """Returns the site that a scenario's first fault would hit first."""
    for fault in scenario.server.faults[:1]:
        for site in sites:
            is_named = fault.site in (None, site.name, *map(str, site.stack))
            if is_named and fault.api in (None, site.api, site.vendor):
                return site
    return sites[0]


def twin_of(subject: Subject, site: Site | None = None, limit: float = 0.0) -> Twin | None:
    """Returns the twin of a site, by default the first. Raises NoEvidence if its runs show nothing."""
    if subject.known_client:
        return Twin(subject.known_client, subject.base.load.steps)
    healthy = subject.call_healthy()
    site = site or healthy.sites[0]
    probes = subject.probes_at(site, limit)
    runs = _runs_at(site, probes)
    if any(map(was_watched_briefly, runs.values())):
        # Such a call would pass for one with no timeout.
        raise NoEvidence("Its calls could not be watched to their end.")
    steps = {name: _step_in(run, probes) for name, run in runs.items()}
    if not all(each.attempts for each in steps.values()):
        raise NoEvidence("Not every call reached its site.")
    for run in runs.values():
        site = site.joined_with(run.facts.sites[site.id - 1])
    own = [number for number, id in enumerate(healthy.site_of_each_step, 1) if id == site.id]
    own_steps = f"steps {own[0]}-{own[-1]}" if probes.site else ""
    if may_retry_unasked(site):
        # This run is not joined to the site, where its one retry would pass for a setting.
        runs["reset"] = probes.play([{"kind": "reset"}], HORIZON)
        steps["reset"] = _step_in(runs["reset"], probes)
    read_from = Steps(
        steps["outage"],
        steps["hopeless"],
        steps.get("empty"),
        steps["hang"],
        steps["trickle"],
        steps.get("reset"),
    )
    backups: Keys = {name: {} for name in (*subject.base.backups, FALLBACK)}
    twins = []
    for table in tables_for(site, read_from):
        try:
            client = checked({"client": table, "backups": backups}).client
        except InputError:
            # What a program does need not be within the ranges that a scenario allows.
            continue
        twins.append(Twin(client, min(1000, healthy.steps), tuple(runs.values()), own_steps))
    # A program may turn any failure into an answer of its own, so only requests and times count here.
    timed = [runs[name] for name in ("trickle", "hang", "drip") if name in runs]
    return max(twins, key=lambda twin: [twin.matches(run, outcome=False) for run in timed], default=None)


def _runs_at(site: Site, probes: SiteProbes) -> dict[str, Result]:
    """Plays the runs that a twin is read from. Most are incidents of an audit too, and so cost no more."""
    runs = {
        "outage": probes.outage(),
        "hopeless": probes.play([{"kind": "error", "reason": "bad_key"}], HORIZON),
        "hang": probes.hang,
        "trickle": probes.trickle(),
    }
    if site.is_conversation:
        runs["empty"] = probes.play([{"kind": "empty"}], HORIZON)
    if drip := probes.drip():
        runs["drip"] = drip
    sdk_retries = sum(
        each.tries - 1 for each in runs["outage"].facts.sites[site.id - 1].retriers if each.is_sdk
    )
    if sdk_retries and took(runs["trickle"]) < math.inf:
        # Under a hang, a deadline may come before the SDK gives up, and hide an outer retry on timeouts.
        quick_errors = {
            "kind": "status",
            "status": 500,
            "headers": {"retry-after-ms": 1},
            "first": sdk_retries,
        }
        runs["late"] = probes.play([*[quick_errors, HANG | {"first": 1}] * 10, HANG])
    return runs


def _step_in(run: Result, probes: SiteProbes) -> Step:
    call = run.calls[0]
    turns = [each.at for each in call.actions if each.action == "fallback"]
    attempts = [each for each in probes.first_step(run) if not turns or each.start < turns[0]]
    return Step(call, attempts)
