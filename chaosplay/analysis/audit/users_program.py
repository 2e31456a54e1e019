"""The user's program as a subject. It makes one healthy call, and starts its further runs warm if it can."""

import threading
from dataclasses import replace
from typing import TYPE_CHECKING

from chaosplay.analysis.audit.subject import OwnClient, Subject
from chaosplay.analysis.gates.evidence import NoEvidence
from chaosplay.core.clock.spec import SKIP, Clock
from chaosplay.core.errors import InputError
from chaosplay.programs.observed import HealthyRun
from chaosplay.programs.program import Program
from chaosplay.results.play import followed
from chaosplay.results.result import Result
from chaosplay.scenario.gate import Limits
from chaosplay.scenario.schema import Scenario

# The modules that run a program load the server, which commands without a program do not need.
if TYPE_CHECKING:
    from chaosplay.programs.warm import Template

# An agent that is still asking after so many more turns than on a good day has no bound worth the name.
_MOST_TURNS = 100
# Nor has a call that sends this many requests, and this many more for each of its steps.
_MOST_REQUESTS, _MOST_FOR_A_STEP = 200, 50
# A fork that takes this many real seconds longer to start than a cold run did is not going to.
_SLOW_FORK = 5.0


class UsersProgram(Subject):
    program: Program

    def __init__(
        self,
        base: Scenario,
        program: Program,
        jobs: int = 1,
        clock: Clock = SKIP,
        may_start_warm: bool = True,
    ) -> None:
        super().__init__(base, jobs, clock)
        self.program = program
        self.name = program.label
        self.template: Template | None = None
        self._may_start_warm = may_start_warm and not clock.is_real
        self._starting = threading.Lock()

    def flags(self) -> list[str]:
        return self.program.flags()

    @property
    def calls_share_a_process(self) -> bool:
        return self.program.calls_share_a_process

    def changed(self, program: Program) -> "UsersProgram":
        """Returns the program with overrides or a patch. It shares this one's template and its cores."""
        other = UsersProgram(self.base, program, clock=self.clock, may_start_warm=False)
        other.template = self.template
        other.limit = self.limit
        other.on_progress = self._report
        other._places = self._places
        if program.patched == self.program.patched:
            # An override moves no line, and changes no healthy call.
            other.healthy = self.healthy
        return other

    def close(self) -> None:
        with self._starting:
            self._may_start_warm = False
            self._close_template()

    def _close_template(self) -> None:
        if self.template:
            self.template.close()
            self.template = None

    def call_healthy(self) -> HealthyRun:
        with self._starting:
            if not self.healthy:
                self.healthy = self._healthy_call(self.program)
            return self.healthy

    def _healthy_call(self, program: Program) -> HealthyRun:
        from chaosplay.programs.run import ProgramRun
        from chaosplay.programs.runner import Bounds

        bounds = Bounds(limit=self.limit)
        run = ProgramRun(self.base, program, self.clock, bounds=bounds, template=self.template, plays=False)
        followed(Result(self.base), run, self._report)
        assert run.healthy
        return run.healthy

    def _warm_up(self, cold: HealthyRun) -> None:
        from chaosplay.programs.warm import MustStartCold, Template

        self.template = Template(self.program)
        try:
            self.template.load(cold.imports)
            warm = self._healthy_call(replace(self.program, start_timeout=cold.took + _SLOW_FORK))
            if _essentials(warm) != _essentials(cold):
                raise MustStartCold("a fork's healthy call differs from a cold one's")
            if self.template.shares_files_with_its_forks:
                raise MustStartCold("a library keeps its files where it first found its home")
            self.starts_warm = True
        except MustStartCold as reason:
            self.why_cold = str(reason)
        except InputError:
            self.why_cold = "a fork made no healthy call"
        finally:
            if not self.starts_warm:
                self._close_template()

    def _play(self, scenario: Scenario) -> Result:
        from chaosplay.programs.run import ProgramRun, healed
        from chaosplay.programs.runner import Bounds

        healthy = self.call_healthy()
        with self._starting:
            if self._may_start_warm:
                self._may_start_warm = False
                self.why_cold = "its healthy call goes wrong" if healthy.problem else healthy.why_cold
                if not self.why_cold:
                    self._warm_up(healthy)
        most = _MOST_REQUESTS + _MOST_FOR_A_STEP * healthy.steps
        if scenario.server.calls_a_tool_for_ever:
            most = _MOST_TURNS + healthy.steps
        # Another script gives another answer, and so needs a healthy call of its own.
        has_its_script = healed(scenario.server).replies == healed(self.base.server).replies
        run = ProgramRun(
            scenario,
            self.program,
            self.clock,
            healthy=healthy if has_its_script else None,
            bounds=Bounds(most, self.limit),
            template=self.template,
        )
        return followed(Result(scenario), run, self._report)

    def add_worst_case(self, result: Result, limits: Limits) -> Result:
        """Returns a run of this program with the worst case that the gate limits, measured by probes."""
        observed = result.conditions.program
        # On the real clock the probes would take too long.
        if not (observed and limits.worst_case and result.conditions.clock == SKIP) or observed.doubt:
            return result
        self.limit = limits.worst_case
        assumption = limits.assumption
        try:
            worst = self.worst_cases(limits.worst_case)
            measured = {assumption: worst.under(assumption)}
            observed = observed._replace(worst_case=measured, watched=worst.longest_seen)
        except (NoEvidence, InputError) as doubt:
            observed = observed._replace(doubt=str(doubt))
        finally:
            self.close()
        return replace(result, conditions=result.conditions._replace(program=observed))


def _essentials(healthy: HealthyRun) -> object:
    """Returns what must be the same in two healthy calls. Parallel steps may come in any order."""
    sites = {site._replace(id=0, stack=()) for site in healthy.sites}
    return sites, healthy.stacks, healthy.steps, healthy.failure, healthy.shows_answer


def subject_for(
    base: Scenario, program: Program | None, jobs: int = 1, clock: Clock = SKIP, may_start_warm: bool = True
) -> Subject:
    """Returns the program as a subject, or with no program the scenario's own client."""
    if program:
        return UsersProgram(base, program, jobs, clock, may_start_warm)
    return OwnClient(base, jobs, clock)
