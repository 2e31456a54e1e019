"""Plays every incident against one subject, and gathers the report.

A healthy call comes first, since it shows the sites, and the incidents are fitted to those. Then each
incident at each site, the probes for the worst cases and the runs for the twins go side by side. What one run
shows of a site can change another's verdict, so all are judged once more at the end.
"""

import contextlib
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from chaosplay.analysis.audit.incidents import Incident
from chaosplay.analysis.audit.model_cures import cured_on
from chaosplay.analysis.audit.problems import problems_in
from chaosplay.analysis.audit.report import AuditReport, MeasuredWorstCase
from chaosplay.analysis.audit.rows import Cell, signs_in
from chaosplay.analysis.audit.subject import Subject
from chaosplay.analysis.audit.twin import twin_of
from chaosplay.analysis.audit.verdicts import Judged, failed_for, judge
from chaosplay.analysis.changes.drafts import as_toml, assignments
from chaosplay.analysis.gates.evidence import NoEvidence, was_watched_briefly
from chaosplay.analysis.gates.worst_case import HORIZON, attempts_at, probe_of
from chaosplay.core.errors import InputError
from chaosplay.core.text import exact_seconds, listed, nearest, quoted, seconds
from chaosplay.engine.model.worst_case import ASSUMING
from chaosplay.programs.cautions import HELD
from chaosplay.programs.observed import HealthyRun
from chaosplay.programs.sites import Site
from chaosplay.results.result import Result
from chaosplay.scenario.gate import ASSUMPTIONS
from chaosplay.scenario.replies import ScriptedReply

# How long a call is watched in real time, where no limit says.
_USUAL_WATCH = 60.0
_MOST_THREADS = 32
# A site whose call takes this share of the slowest one's time counts as equally slow.
_AS_SLOW = 0.93


class Audit(AuditReport):
    def __init__(
        self,
        subject: Subject,
        incidents: Sequence[Incident],
        limit: float | None = None,
        assume: str = "timeouts",
        tools: Sequence[str] = (),
        with_probes: bool = True,
        strict: bool = False,
        notify: Callable[[str], object] = lambda news: None,
    ) -> None:
        """Without probes there are no worst cases and no twin. Where it is `strict`, a warning fails.

        It sets the subject up for its own runs, so a subject serves one audit at a time.
        """
        super().__init__(subject, incidents, limit, assume, with_probes)
        self.tools = tools
        self.strict = strict
        self._notify = notify
        self._only_at: Container[int] | None = None

        subject.limit = limit or _USUAL_WATCH
        subject.on_result = self._tell_if_held
        if tools:
            replies = tuple(ScriptedReply.model_validate({"tool": tool}) for tool in tools)
            server = subject.base.server.model_copy(update={"replies": replies})
            subject.base = subject.base.model_copy(update={"server": server})

    def run(self, then: Callable[["Audit"], object] = lambda audit: None) -> "Audit":
        """`then` may try cures, while the subject is still ready for more runs."""
        with contextlib.closing(self.subject):
            self._play_all()
            then(self)
        self.is_done = True
        return self

    def again(
        self, subject: Subject, incidents: Collection[str] = (), sites: Container[int] | None = None
    ) -> "Audit":
        """Audits a changed subject in the same way, without twins. Given incidents, it plays only those."""
        chosen = [row.incident for row in self.rows if not incidents or row.incident.name in incidents]
        with_probes = self._with_probes and not incidents
        again = Audit(subject, chosen, self.limit, self.assume, self.tools, with_probes, self.strict)
        again.good_day = self.good_day
        again._only_at = sites
        again._play_all(is_a_trial=True)
        again.is_done = True
        return again

    def _play_all(self, is_a_trial: bool = False) -> None:
        healthy = self._call_healthy()
        places: Sequence[Site | None] = self.sites or [None]
        assumptions = [self.assume] if is_a_trial else ASSUMPTIONS
        works: list[Callable[[], None]] = []
        if self.has_probes:
            works += [partial(self._measure_worst_cases, site, assumptions) for site in places]
        if self.has_probes and not is_a_trial:
            works += [partial(self._build_twin, site) for site in places]
        works += [partial(self._play, cell, healthy) for cell in self.cells]
        if self.has_probes and len(self.sites) > 1:
            works.append(partial(self._measure_worst_cases, None, assumptions))
        self._side_by_side(works)
        self._join_what_was_seen()
        self._count_requests(healthy)
        self._hold_worst_cases_to_the_limit()
        self.problems = problems_in(signs_in(self.rows), self.sites, self.limit)
        self._test_twins()
        if self.twin and not self.twin.is_fitted:
            for problem in self.problems:
                problem.signs[0] = cured_on(self.twin, problem.signs[0], self.cells, self.limit, self.assume)

    def _side_by_side(self, works: Sequence[Callable[[], object]]) -> None:
        # The subject decides how many run at once.
        with ThreadPoolExecutor(_MOST_THREADS, "chaosplay-audit") as threads:
            try:
                for task in [threads.submit(work) for work in works]:
                    task.result()
            except BaseException:
                self.subject.stop()
                raise

    def _call_healthy(self) -> HealthyRun:
        healthy = self.subject.call_healthy()
        if healthy.files:
            # At once, so that the user can stop before all the other runs write them too.
            self._notify(f"Its healthy run wrote {listed(healthy.files, 10)}.")
        for tool in self.tools:
            if tool not in healthy.tools:
                hint = nearest(tool, sorted(healthy.tools)) or " It offers none."
                raise InputError(f"--tools: the program offers no tool {quoted(tool)}.{hint}")
        self.sites = list(healthy.sites)
        if len(self.sites) > 1:
            runs = len(self.sites) * self.runs_for_a_site
            self._notify(f"It calls a model at {len(self.sites)} sites, so that will be about {runs} runs.")
        for row in self.rows:
            incident = row.incident
            row.cells = [
                Cell(incident, incident.document, each) for each in incident.sites_among(self.sites)
            ] or row.cells
        self.good_day = self.good_day or self.subject.play(
            probe_of(self.subject.base, {"server": {}, "horizon": HORIZON})
        )
        return healthy

    def _tell_if_held(self, result: Result) -> None:
        if result.facts.was_cut_short and not self.was_held:
            self.was_held = True
            held = [note for note in result.facts.notes if note.startswith(HELD)]
            bound = f"Such a call is watched for {seconds(self.subject.limit)} and no longer."
            self._notify(f"{held[0] if held else 'Time could not be skipped.'} {bound}")

    def _play(self, cell: Cell, healthy: HealthyRun) -> None:
        incident = cell.incident
        if reason := incident.why_not(healthy, cell.site, self.subject.calls_share_a_process):
            cell.judged = Judged("skipped", reason)
            return
        if cell.site and self._only_at is not None and cell.site.id not in self._only_at:
            cell.judged = Judged("skipped", "the change is for another site")
            return
        if incident.fit_to == "service" and not self.skips and incident.document.scenario.load.rate:
            cell.judged = Judged("skipped", "it would take too long on the real clock")
            return
        cell.assignments = [
            *self._inherited_by(incident),
            *incident.assignments(healthy, cell.site, self.tools, partial(self._trickling, cell.site)),
        ]
        if not self.skips:
            cell.assignments.append(f"horizon={self.subject.limit + 1:g}")
        cell.document = incident.document.adjusted(cell.assignments)
        try:
            cell.result = self.subject.play(cell.document.scenario)
        except InputError as error:
            # A service may refuse to start while another copy of it runs, for one.
            cell.judged = Judged("unjudged", str(error))
            return
        cell.judged = self._judged(cell.incident, cell.result)

    def _judged(self, incident: Incident, result: Result) -> Judged:
        is_beyond_the_assumption = incident.trickles and self.assume != "any"
        may_yet_end = was_watched_briefly(result) and not self.limit
        judged = judge(result, self.limit, is_beyond_the_assumption or may_yet_end)
        return judged._replace(verdict="fail") if self.strict and judged.verdict == "warn" else judged

    def _join_what_was_seen(self) -> None:
        """Merges what all runs showed of each site, and judges again the cells whose site has a fallback."""
        for result in self.results:
            if [each.name for each in result.facts.sites] == [each.name for each in self.sites]:
                self.sites = [
                    known.joined_with(seen)
                    for known, seen in zip(self.sites, result.facts.sites, strict=True)
                ]
        for cell in self.cells:
            if cell.result and cell.site and self.sites[cell.site.id - 1].fallback:
                cell.judged = self._judged(cell.incident, cell.result.knowing(self.sites))

    def _inherited_by(self, incident: Incident) -> Iterator[str]:
        """Yields what the audit's own scenario brings to an incident, as assignments."""
        base, given = self.subject.base, incident.document.scenario
        if base.seed:
            yield f"seed={base.seed}"
        for name, backup in base.backups.items():
            if name not in given.backups:
                yield f"backups.{name}={as_toml(backup.to_dict())}"
        if base.server.replies and not (given.server.replies or self.tools):
            yield f"server.replies={as_toml(base.server.to_dict()['replies'])}"
        if client := self.subject.known_client:
            yield from assignments(given.client, client)
            if base.load.steps > 1:
                yield f"load.steps={base.load.steps}"

    def _trickling(self, site: Site | None) -> tuple[float, float]:
        if self.skips:
            with contextlib.suppress(NoEvidence):
                return self.subject.probes_at(site, self.limit or 0).trickling()
        # With no probe to show its timeout, the bytes come often enough for any.
        return 0.5, max(_USUAL_WATCH, self.subject.limit + 1)

    def _measure_worst_cases(self, site: Site | None, assumptions: Sequence[str]) -> None:
        try:
            worst = self.subject.worst_cases(self.limit or 0, site)
            measured = MeasuredWorstCase(worst.requests(), {}, {})
            for assumption in assumptions:
                measured.seconds[assumption] = worst.under(assumption)
                if measured.seconds[assumption] is None:
                    measured.watched[assumption] = worst.longest_seen
        except NoEvidence as doubt:
            self.why_no_worst_case = str(doubt)
            return
        if site:
            self.worst_cases[site.id] = measured
        if not self.subject.aim_at(site):
            self.worst_case = measured

    def _build_twin(self, site: Site | None) -> None:
        with contextlib.suppress(NoEvidence):
            if not self.healthy_problem and (twin := twin_of(self.subject, site, self.limit or 0)):
                self.twins[site.id if site else 0] = twin

    def _test_twins(self) -> None:
        for cell in self.cells:
            twin = self.twin_for(cell)
            if not (twin and twin.is_fitted and cell.result) or cell.verdict == "unjudged":
                continue
            if cell.result not in twin.fitted_on and not cell.is_about_tools and len(cell.result.calls) == 1:
                cell.twin_matches = twin.matches(cell.result)

    def _count_requests(self, healthy: HealthyRun) -> None:
        """Raises the worst case's count of requests to the most that any incident drew from one step."""
        if not self.worst_case:
            return
        most = self.worst_case.requests
        for cell in self.cells:
            # Only in these is it known which requests belong to one step.
            is_known = (
                cell.site.steps if cell.site else healthy.steps
            ) == 1 or cell.incident.fit_to == "last_step"
            if cell.result and is_known and not cell.document.scenario.server.calls_a_tool_for_ever:
                attempts = attempts_at(cell.result.calls[0], self.subject.aim_at(cell.site))
                most = max([most, *Counter(each.step for each in attempts).values()])
        self.worst_case = self.worst_case._replace(requests=most)

    def _hold_worst_cases_to_the_limit(self) -> None:
        """The incident that stands for the assumed worst case shares its fate, even if its own run passed."""
        if not self.limit:
            return
        cells = [cell for cell in self.cells if cell.incident.stands_for(self.assume)]
        if self.why_no_worst_case:
            for cell in cells:
                if cell.verdict in ("pass", "warn"):
                    cell.judged = Judged("unjudged", self.why_no_worst_case)
            return
        for cell in cells:
            self._fail_if_too_long(cell, self.worst_cases.get(cell.site.id) if cell.site else None)
        if cells and not any(cell.verdict == "fail" for cell in cells):
            # No site is too slow alone, so the slowest answers for their sum. Sites under one deadline are
            # as slow as each other, and the first of those answers, so that every audit names the same.
            times = {cell: (cell.result.summary.max or 0) if cell.result else 0 for cell in cells}
            slowest = next(cell for cell in cells if times[cell] >= _AS_SLOW * max(times.values()))
            self._fail_if_too_long(slowest, self.worst_case, is_a_sum=len(cells) > 1)

    def _fail_if_too_long(self, cell: Cell, worst: MeasuredWorstCase | None, is_a_sum: bool = False) -> None:
        if not (worst and self.limit and cell.judged) or worst.keeps(self.limit, self.assume):
            return
        if cell.verdict in ("pass", "warn"):
            took = f"a call can take {worst.in_words(self.assume)}"
            if is_a_sum:
                took += f" over its {len(self.sites)} sites"
            reason = f"{ASSUMING[self.assume]}, {took}, and the limit is {exact_seconds(self.limit)}"
            failed = failed_for("worst-case-too-long", reason)
            (found,) = failed.findings
            if is_a_sum and cell.site and cell.site.stack:
                # A deadline for all the sites belongs where the program first leads to them.
                found = replace(found, place=cell.site.stack[0])
            cell.judged = failed._replace(findings=(found, *cell.judged.findings))
