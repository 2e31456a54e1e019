"""Sets up an audit from what the command line and the Python API both take."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from chaosplay.analysis.audit.audit import Audit
from chaosplay.analysis.audit.incidents import battery
from chaosplay.analysis.audit.users_program import subject_for
from chaosplay.core.clock.spec import SKIP, Clock
from chaosplay.engine.model.cores import usable_cores
from chaosplay.programs.program import Program
from chaosplay.scenario.schema import Scenario

_MOST_JOBS = 8
# A template and its check cost about as much as this many cold starts.
_FEW_RUNS = 2


class Setup(NamedTuple):
    base: Scenario
    program: Program | None
    limit: float | None = None
    assume: str | None = None
    strict: bool = False
    only: Sequence[str] = ()
    incidents: Path | None = None
    tools: Sequence[str] = ()
    jobs: int | None = None
    clock: Clock = SKIP
    cold: bool = False
    wants_a_patch: bool = False
    wants_a_twin: bool = False

    @property
    def runs_at_a_time(self) -> int:
        if self.program and self.program.url and "{port}" not in self.program.url:
            # Copies of the service would all want that port.
            return 1
        return self.jobs or min(_MOST_JOBS, usable_cores())

    @property
    def with_probes(self) -> bool:
        return not self.only or self.wants_a_twin

    def audit(self, notify: Callable[[str], object] = lambda news: None) -> Audit:
        """Returns the audit, which has run nothing yet."""
        chosen = battery(self.only, self.incidents, bool(self.tools))
        has_many_runs = self.with_probes or self.wants_a_patch or len(chosen) > _FEW_RUNS
        may_start_warm = has_many_runs and not self.cold
        subject = subject_for(self.base, self.program, self.runs_at_a_time, self.clock, may_start_warm)
        limit = self.limit or self.base.gate.worst_case
        assume = self.assume or self.base.gate.assumption
        return Audit(subject, chosen, limit, assume, self.tools, self.with_probes, self.strict, notify)
