"""Whoever is probed or audited: the user's program, or a scenario's own client.

This is the one way in which `audit`, `check` and the playground play a client against many providers.
"""

import json
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future

from chaosplay.analysis.gates.evidence import NoEvidence, require_evidence
from chaosplay.analysis.gates.worst_case import Keys, SiteProbes, WorstCases, probe_of
from chaosplay.core.clock.spec import SKIP, Clock
from chaosplay.core.errors import InputError
from chaosplay.core.jobs import Cancelled, Progress, Stage
from chaosplay.core.reply_script import OWN_MODEL
from chaosplay.programs.observed import HealthyRun
from chaosplay.programs.program import Program
from chaosplay.programs.sites import Site
from chaosplay.results.play import play
from chaosplay.results.result import Result
from chaosplay.scenario.client import Client
from chaosplay.scenario.schema import Scenario


class Subject(ABC):
    """Plays scenarios side by side, from any thread, and each of them only once."""

    name = ""
    """The command or the function, where the user named one."""
    program: Program | None = None
    known_client: Client | None = None
    """Its settings, where we built it and so need not find them out."""
    starts_warm = False
    why_cold = ""
    """Why a Python program's runs could not be forked from a template."""

    def __init__(self, base: Scenario, jobs: int = 1, clock: Clock = SKIP) -> None:
        self.base = base
        self.clock = clock
        self.healthy: HealthyRun | None = None
        self.limit = math.inf
        """A call that has taken longer is watched further only while time can be skipped."""
        self.on_progress: Progress = lambda stage, share: None
        self.on_result: Callable[[Result], object] = lambda result: None
        self.runs = 0
        self.played = 0.0
        """The seconds of all its runs, on the provider's clock."""
        self._places = threading.Semaphore(jobs)
        self._guard = threading.Lock()
        self._results: dict[str, Future[Result]] = {}
        self._is_stopped = False
        self._probes: dict[int, SiteProbes] = {}

    @abstractmethod
    def _play(self, scenario: Scenario) -> Result: ...

    def flags(self) -> list[str]:
        """Returns the words that name it on our command line."""
        return []

    def stop(self) -> None:
        self._is_stopped = True

    def close(self) -> None:  # noqa: B027
        """Ends whatever it has kept running between runs."""

    def call_healthy(self) -> HealthyRun:
        """Returns what a call does against a healthy provider. A program makes one if it has not yet."""
        assert self.healthy
        return self.healthy

    @property
    def calls_share_a_process(self) -> bool:
        """Says whether one call can leave something behind that harms the next, as in a service."""
        return False

    @property
    def sites(self) -> list[Site]:
        return self.healthy.sites if self.healthy else []

    def aim_at(self, site: Site | None) -> Site | None:
        """Returns the site at which a fault must be aimed, or None if all requests are that site's anyway."""
        return site if len(self.sites) > 1 else None

    def probes_at(self, site: Site | None, limit: float = 0.0) -> SiteProbes:
        key = site.id if site else 0
        if key not in self._probes:
            self._probes[key] = SiteProbes(self.probe, limit, self.aim_at(site))
        return self._probes[key]

    def worst_cases(self, limit: float = 0.0, site: Site | None = None) -> WorstCases:
        """Returns those of one site, or with None of the whole call. Raises NoEvidence."""
        self.call_healthy()
        sites: Sequence[Site | None] = [site] if site or not self.sites else self.sites
        return WorstCases(self.probe, [self.probes_at(each, limit) for each in sites])

    def play(self, scenario: Scenario) -> Result:
        # The client and its steps are the subject's own, so they are the same in every run.
        keys = scenario.with_load(steps=1).to_dict()
        parts = [keys[part] for part in ("server", "backups", "horizon", "load", "seed")]
        fresh = Future[Result]()
        with self._guard:
            future = self._results.setdefault(json.dumps(parts, sort_keys=True), fresh)
        if future is fresh:
            try:
                future.set_result(self._play_in_turn(scenario))
            except BaseException as error:
                future.set_exception(error)
        return future.result()

    def probe(self, keys: Keys) -> Result:
        """Plays one call against these keys. Raises NoEvidence if the run shows nothing."""
        try:
            return require_evidence(self.play(probe_of(self.base, keys)))
        except InputError as error:
            raise NoEvidence(str(error)) from None

    def _play_in_turn(self, scenario: Scenario) -> Result:
        with self._places:
            self._report("running", 0)
            result = self._play(scenario)
        with self._guard:
            self.runs += 1
            self.played += result.trace.now
            self.on_result(result)
        return result

    def _report(self, stage: Stage, share: float) -> None:
        if self._is_stopped:
            raise Cancelled
        self.on_progress(stage, share)


class OwnClient(Subject):
    def __init__(self, base: Scenario, jobs: int = 1, clock: Clock = SKIP) -> None:
        if base.client.sync:
            raise InputError(
                "client.sync: a blocking client of ours cannot skip time. Audit its code: `chaosplay code`."
            )
        super().__init__(base, jobs, clock)
        self.known_client = base.client
        self.healthy = HealthyRun([0] * base.load.steps, [OWN_MODEL], asks_for_schema=True)

    def _play(self, scenario: Scenario) -> Result:
        return play(scenario, "real" if self.clock.is_real else None, progress=self._report)
