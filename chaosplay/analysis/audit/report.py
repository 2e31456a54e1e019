"""What an audit has found so far. Any thread may read it while `audit.py` fills it in."""

import math
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from chaosplay.analysis.audit.incidents import Incident
from chaosplay.analysis.audit.problems import Problem
from chaosplay.analysis.audit.remedies import Patch
from chaosplay.analysis.audit.rows import Cell, Row
from chaosplay.analysis.audit.subject import Subject
from chaosplay.analysis.audit.twin import Twin
from chaosplay.analysis.audit.verdicts import Standing
from chaosplay.core.text import lower_first, over, plural, seconds
from chaosplay.programs.cautions import HELD
from chaosplay.programs.sites import Site
from chaosplay.results.result import Result

# Besides the incidents: the first healthy call, the worst cases and the twin.
_FURTHER_RUNS = 6


class MeasuredWorstCase(NamedTuple):
    requests: int
    """The most that one step sent."""
    seconds: dict[str, float | None]
    """The longest call under each assumption. None was still running when we stopped watching."""
    watched: dict[str, float]
    """For each of those that outlasted it, how long a call was seen to take."""

    def keeps(self, limit: float | None, assumption: str) -> bool:
        return (self.seconds[assumption] or math.inf) <= (limit or math.inf)

    def in_words(self, assumption: str) -> str:
        longest = self.seconds[assumption]
        return over(self.watched[assumption]) if longest is None else seconds(longest)


class AuditReport:
    def __init__(
        self,
        subject: Subject,
        incidents: Sequence[Incident],
        limit: float | None,
        assume: str,
        with_probes: bool,
    ) -> None:
        self.subject = subject
        self.limit = limit
        self.assume = assume
        self._with_probes = with_probes

        self.rows = [Row(each, [Cell(each, each.document)]) for each in incidents]
        self.sites: list[Site] = []
        """Each with all that its runs have shown of it."""
        self.good_day: Result | None = None
        self.worst_case: MeasuredWorstCase | None = None
        """The worst case of the whole call, over all its sites."""
        self.worst_cases: dict[int, MeasuredWorstCase] = {}
        """By the id of the site."""
        self.why_no_worst_case = ""
        self.twins: dict[int, Twin] = {}
        """By the id of the site, or under 0 for a client of ours."""
        self.problems: list[Problem] = []
        self.patch: Patch | None = None
        self.standings: dict[Problem, Standing] = {}
        """With `--accept`, one for each problem that fails."""
        self.stale: list[str] = []
        """The entries of that file that no longer apply, in words."""
        self.was_held = False
        """Whether a call was cut short because time could not be skipped."""
        self.curing = ""
        """What is being tried on the program, once the incidents have been judged."""
        self.is_done = False

    @property
    def cells(self) -> list[Cell]:
        return [cell for row in self.rows for cell in row.cells]

    @property
    def runs_for_a_site(self) -> int:
        """Guesses how often a program with one site is run, apart from the trials of cures."""
        return len(self.rows) + (_FURTHER_RUNS if self._with_probes else 1)

    @property
    def twin(self) -> Twin | None:
        """Returns the twin of the first site that holds a conversation, or else of the first site."""
        ids = [site.id for site in sorted(self.sites, key=lambda site: not site.is_conversation)]
        return self.twins.get(ids[0] if ids else 0)

    def twin_for(self, cell: Cell) -> Twin | None:
        return self.twins.get(cell.site.id) if cell.site else self.twin

    def verdict_of(self, problem: Problem) -> str:
        if standing := self.standings.get(problem):
            return "accepted" if standing.status == "accepted" else "fail"
        return "fail" if problem.fails else "warn"

    @property
    def verdicts(self) -> Counter[str]:
        return Counter(row.verdict for row in self.rows if row.verdict)

    @property
    def is_judged(self) -> bool:
        """Says whether every incident that was played has a verdict, and at least one was played."""
        return not self.verdicts["unjudged"] and self.verdicts["skipped"] < len(self.rows)

    @property
    def passed(self) -> bool:
        return self.is_done and self.is_judged and not self.verdicts["fail"]

    @property
    def exit_status(self) -> int:
        if not self.is_judged:
            return 2
        return 0 if self.passed else 1

    @property
    def healthy_problem(self) -> str:
        """What was wrong even with the healthy call."""
        return self.subject.healthy.problem if self.subject.healthy else ""

    @property
    def skips(self) -> bool:
        clock = self.good_day.conditions.clock if self.good_day else None
        return not (clock and clock.is_real)

    @property
    def has_probes(self) -> bool:
        return self._with_probes and self.skips

    @property
    def results(self) -> list[Result]:
        return [each for each in (self.good_day, *(cell.result for cell in self.cells)) if each]

    def doubts(self) -> dict[str, list[Row]]:
        """Returns the incidents that were not judged, by reason. Reasons that differ in a number are one."""
        alike: dict[str, list[Row]] = {}
        for row in self.rows:
            if row.verdict == "unjudged":
                alike.setdefault(_without_numbers(row.reason), []).append(row)
        return {rows[0].reason: rows for rows in alike.values()}

    def cautions(self) -> list[str]:
        notes: dict[str, str] = {}
        for result in self.results:
            for note in result.facts.notes:
                # What holds the clock changes from run to run, and one example will do.
                if note.startswith(HELD):
                    notes.setdefault(HELD, f"In one run, {lower_first(note)}")
                else:
                    notes.setdefault(_without_numbers(note), note)
        cautions = [note for note in notes.values() if note not in self.doubts()]
        if not self.skips:
            cautions.append("On the real clock there are no worst cases and no twin.")
        if self.why_no_worst_case:
            cautions.append("There are no worst cases and no twin, since their runs could not be judged.")
        return cautions

    def state(self) -> str:
        return self.curing or f"{self.verdicts.total()} of {plural(len(self.rows), 'incident')} judged"

    def command_for(self, cell: Cell) -> str:
        """Returns the command that opens that incident at that site in the playground."""
        incident = cell.incident
        source = f"incidents/{incident.name}" if incident.is_built_in else incident.document.source
        settings = [word for each in cell.assignments for word in ("--set", each)]
        return shlex.join(["chaosplay", source, *settings, *self.subject.flags()])


def _without_numbers(text: str) -> str:
    return re.sub(r"\d+", "", text)
