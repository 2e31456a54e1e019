"""Tries cures on the program itself, and keeps those that are seen to work.

A patch grows one problem at a time:

1. If the changes so far have cured the problem too, it needs none of its own.
2. Otherwise each draft is run, on top of those changes. It is kept if the healthy call is the same, the
   problem is gone from its worst incidents, and the incidents that it was likeliest to spoil are no worse.
3. The whole patch is audited once more. If that spoils any incident, or leaves a problem that was thought
   cured, those incidents join the test in step 2, and the patch is grown afresh. Runs are remembered, so that
   costs little.

Where no draft can be made or none works, the setting alone is tried, by an override in the shim.
"""

import contextlib
import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from chaosplay.analysis.audit.audit import Audit
from chaosplay.analysis.audit.problems import Problem
from chaosplay.analysis.audit.remedies import Patch, Remedy
from chaosplay.analysis.audit.rows import Cell
from chaosplay.analysis.audit.users_program import UsersProgram
from chaosplay.analysis.audit.verdicts import WORST_FIRST
from chaosplay.analysis.gates.evidence import NoEvidence
from chaosplay.analysis.patches import drafts
from chaosplay.analysis.patches.deadlines import OtherSite
from chaosplay.analysis.patches.files import Draft, Files, diff_between
from chaosplay.analysis.patches.timeouts import Settings, Tries, choices
from chaosplay.core.errors import InputError
from chaosplay.programs.observed import HealthyRun
from chaosplay.programs.program import Program
from chaosplay.programs.shim.chaosplay_shim.settings import Override
from chaosplay.programs.sites import Site

# An audit warns of a call that takes longer, where it has no limit.
_USUAL_LIMIT = 300.0
# The share of the limit that the timeouts may fill, in each round. The rest is for the program's own work.
_SHARES = (0.95, 0.95, 0.7)
_INCIDENTS_TO_TRY = 2
_CURED_TOO = "The patch's other changes cure this too"


def cure(audit: Audit, wants_a_patch: bool = False) -> None:
    """Gives the audit's problems their remedies. Without a patch, only new timeouts are tried."""
    subject = audit.subject
    if not isinstance(subject, UsersProgram):
        return
    why_none = _why_nothing_can_be_tried(audit)
    mender = _Mender(audit, subject)
    if wants_a_patch:
        audit.patch = _no_patch(audit, why_none) if why_none else mender.patch()
    for problem in audit.problems:
        can_be_set = drafts.SLOW + (drafts.OF_SDK_RETRIES if wants_a_patch else ())
        if not (why_none or problem.remedy) and problem.sites and problem.cause.id in can_be_set:
            audit.curing = _trying_to_cure(problem)
            problem.remedy = mender.by_override(problem)


def _trying_to_cure(problem: Problem) -> str:
    return f"trying cures for {problem.cause.id} at {problem.cause.place or problem.sites[0].name}"


def _why_nothing_can_be_tried(audit: Audit) -> str:
    if audit.healthy_problem:
        return "Its healthy call goes wrong, so no change can be judged."
    if not audit.skips or not all(site.language for site in audit.sites):
        return "Changes are tried only on Python and Node programs whose time can be skipped."
    return ""


def _not_passed(audit: Audit) -> list[str]:
    return [row.incident.name for row in audit.rows if row.verdict not in ("pass", "skipped")]


def _failing(audit: Audit) -> list[str]:
    return [row.incident.name for row in audit.rows if row.verdict in ("fail", "unjudged")]


def _no_patch(audit: Audit, why: str = "") -> Patch:
    return Patch("", [], _not_passed(audit), _failing(audit), why)


class _Mender:
    def __init__(self, audit: Audit, subject: UsersProgram) -> None:
        self._audit = audit
        self._subject = subject
        self._changed: dict[Program, UsersProgram] = {subject.program: subject}
        self._guards: set[str] = set()
        """Incidents that a whole patch has spoiled."""
        self._missed: dict[Problem, set[str]] = {}
        """Incidents in which a whole patch has left a problem that it was thought to cure."""
        self._share = _SHARES[0]

    @property
    def _budget(self) -> float:
        return self._share * (self._audit.limit or _USUAL_LIMIT)

    def _with(self, program: Program) -> UsersProgram:
        if program not in self._changed:
            self._changed[program] = self._subject.changed(program)
        return self._changed[program]

    def _with_files(self, files: Files) -> UsersProgram:
        return self._with(replace(self._subject.program, patched=tuple(sorted(files.patched.items()))))

    def patch(self) -> Patch:
        curable = [each for each in self._audit.problems if each.sites and each.cause.id in drafts.IN_ORDER]
        curable.sort(key=lambda each: drafts.IN_ORDER.index(each.cause.id))
        too_slow_in_all = None
        for share in _SHARES:
            self._share = share
            files, remedies = self._grow(curable)
            if not files.patched:
                break
            self._audit.curing = "playing every incident against the patched program"
            whole = self._audit.again(self._with_files(files))
            spoiled = self._spoiled_in(whole)
            left = {each: incidents for each in remedies if (incidents := self._still_in(whole, each))}
            if not (spoiled or left):
                return self._accept(files, remedies, whole)
            self._guards |= spoiled
            for problem, incidents in left.items():
                self._missed.setdefault(problem, set()).update(incidents)
            # Sites that each keep the limit may still be too slow together, which a smaller share may mend.
            if not (spoiled or too_slow_in_all) and all(each.cause.id in drafts.SLOW for each in left):
                too_slow_in_all = files, remedies, whole
        return self._accept(*too_slow_in_all) if too_slow_in_all else _no_patch(self._audit)

    def _accept(self, files: Files, remedies: dict[Problem, Remedy], whole: Audit) -> Patch:
        for problem, remedy in remedies.items():
            # The figures are those of the whole patch, which is what the user gets.
            after = _same_cell(problem.cells[0], whole)
            problem.remedy = remedy._replace(
                after=after.result or remedy.after, worst_case=_worst_case(whole, problem)
            )
        for problem in self._audit.problems:
            is_gone = problem.sites and not self._still_in(whole, problem)
            if is_gone and not problem.remedy and _same_cell(problem.cells[0], whole).verdict == "pass":
                problem.remedy = self._remedy(_CURED_TOO, problem, whole)
        leaves = _not_passed(whole)
        fixes = [name for name in _not_passed(self._audit) if name not in leaves]
        patch = Patch(diff_between(Files({}), files), fixes, leaves, _failing(whole))
        too_long = (
            whole.worst_case.in_words(whole.assume) if whole.worst_case and _is_too_slow_in_all(whole) else ""
        )
        return patch._replace(program=whole.subject.program, too_long=too_long)

    def _grow(self, problems: list[Problem]) -> tuple[Files, dict[Problem, Remedy]]:
        files = Files({})
        remedies: dict[Problem, Remedy] = {}
        for problem in problems:
            self._audit.curing = _trying_to_cure(problem)
            if files.patched and (after := self._trial(self._with_files(files), problem, ())):
                remedies[problem] = self._remedy(_CURED_TOO, problem, after)
                continue
            for draft in self._drafts(problem, files):
                if after := self._trial(
                    self._with_files(draft.files), problem, {*draft.guards, *self._guards}
                ):
                    remedy = self._remedy(draft.words, problem, after)
                    hunk = diff_between(files, draft.files)
                    remedies[problem] = remedy._replace(
                        settings=draft.settings, hunk=hunk, assumes=draft.assumes
                    )
                    files = draft.files
                    break
        return files, remedies

    def _drafts(self, problem: Problem, files: Files) -> Iterator[Draft]:
        subject = self._with_files(files)
        id = problem.cause.id
        sites = self._audit.sites
        if files.patched:
            # Its lines have moved, and its retries may have changed.
            sites = self._audit.again(subject, self._incidents_of(problem), _ids(problem)).sites
        every_site = self._tries(subject) if id in drafts.SLOW else []
        own = [site for site in sites if site.id in _ids(problem) or id == "long-worst-case"]
        own = [site.joined_with(every_site[site.id - 1].site) if every_site else site for site in own]
        steps = subject.call_healthy().steps
        settings = self._settings(every_site, own)
        others = partial(self._sites_beside, own[0], subject)
        now = drafts.Situation(files, own, settings, self._budget, steps, subject.base.server, others)
        return drafts.drafts_for(id, now)

    def _sites_beside(self, own: Site, subject: UsersProgram) -> list[OtherSite]:
        others = []
        for site in subject.call_healthy().sites:
            if site.id != own.id:
                worst = None
                with contextlib.suppress(NoEvidence):
                    worst = subject.worst_cases(self._audit.limit or 0, site).under("any")
                others.append(OtherSite(site, math.inf if worst is None else worst))
        return others

    def _tries(self, subject: UsersProgram) -> list[Tries]:
        found = []
        with contextlib.suppress(NoEvidence):
            for site in subject.call_healthy().sites:
                probes = subject.probes_at(site, self._audit.limit or 0)
                found.append(Tries.seen_in(site, probes.site, probes.outage(), probes.hang))
            return found
        return []

    def _settings(self, every_site: list[Tries], own: list[Site]) -> list[Settings]:
        if not every_site:
            return []
        return list(choices(every_site, [site.id for site in own], self._budget, self._subject.base.server))

    def by_override(self, problem: Problem) -> Remedy | None:
        id = problem.cause.id
        sites = self._audit.sites if id == "long-worst-case" else problem.sites
        options = (
            self._settings(self._tries(self._subject), sites)
            if id in drafts.SLOW
            else [drafts.NO_SDK_RETRIES]
        )
        for settings in options:
            slower = [
                site
                for site in sites
                if not (settings.timeout and 0 < (site.timeout or 0) <= settings.timeout)
            ]
            clients = [
                *slower,
                *(site.fallback.client for site in sites if site.fallback and settings.timeout),
            ]
            places = [str(each.place or "") for each in clients if each]
            overrides = tuple(Override(place, settings.timeout, settings.retries) for place in places)
            subject = self._with(replace(self._subject.program, overrides=overrides))
            if after := self._trial(subject, problem, drafts.guards_of(settings)):
                where = (
                    f" at {problem.cause.place}"
                    if problem.cause.place and id != "long-worst-case"
                    else " at each site"
                )
                return self._remedy(settings.words + where, problem, after)._replace(
                    settings=settings.assignments,
                    assumes=drafts.what_a_timeout_assumes(settings, sites, subject.base.server),
                    worst_case=self._timeouts_worst_case(subject, problem),
                )
        return None

    def _timeouts_worst_case(self, subject: UsersProgram, problem: Problem) -> float | None:
        with contextlib.suppress(NoEvidence):
            if self._audit.assume == "timeouts":
                return subject.worst_cases(self._audit.limit or 0, problem.sites[0]).under("timeouts")
        return None

    def _incidents_of(self, problem: Problem) -> set[str]:
        return {*problem.incidents[:_INCIDENTS_TO_TRY], *self._missed.get(problem, ())}

    def _trial(self, subject: UsersProgram, problem: Problem, guards: Collection[str]) -> Audit | None:
        """Returns a change's audit on a problem's incidents, if it cures that and harms nothing."""
        try:
            if _outline(subject.call_healthy()) != _outline(self._subject.call_healthy()):
                return None
            after = self._audit.again(subject, self._incidents_of(problem), _ids(problem))
            if self._still_in(after, problem) or self._spoiled_in(after):
                return None
            if problem.cause.id == "long-worst-case" and not self._keeps_the_limit(subject):
                return None
            if guards and self._spoiled_in(
                self._audit.again(subject, guards, None if self._guards else _ids(problem))
            ):
                return None
        except (InputError, NoEvidence):
            # The change keeps the program from starting, or from asking.
            return None
        return after

    def _keeps_the_limit(self, subject: UsersProgram) -> bool:
        limit = self._audit.limit or _USUAL_LIMIT
        worst = subject.worst_cases(limit).under(self._audit.assume)
        return worst is not None and worst <= limit

    def _still_in(self, after: Audit, problem: Problem) -> set[str]:
        """Names the problem's incidents in which an audit of the changed program still shows it."""
        id = problem.cause.id
        alike: tuple[str, ...] = drafts.SLOW if id in drafts.SLOW else (id,)
        if id in ("long-wait", "no-deadline"):
            alike = (id, "long-worst-case")
        # A change has done its part if its sites keep the limit. Only timeouts are cut further for the sum.
        answers_for_the_sum = id == "long-worst-case" or (id in drafts.SLOW and after.assume == "timeouts")
        if not answers_for_the_sum and all(_keeps_the_limit_at(site, after) for site in problem.sites):
            alike = tuple(each for each in alike if each != "long-worst-case")
        remaining = [each for each in after.problems if each.cause.id in alike and _ids(each) & _ids(problem)]
        return {name for each in remaining for name in each.incidents}

    def _spoiled_in(self, after: Audit) -> set[str]:
        """Names the incidents that have a worse verdict at some site than they had."""
        pairs = [(cell, _same_cell(cell, self._audit)) for cell in after.cells if cell.verdict != "skipped"]
        return {
            new.incident.name
            for new, old in pairs
            if WORST_FIRST.index(new.verdict) < WORST_FIRST.index(old.verdict)
            and not (_is_too_slow_in_all(self._audit) and _fails_for_the_whole_call(new, after))
        }

    def _remedy(self, words: str, problem: Problem, after: Audit) -> Remedy:
        cell = problem.cells[0]
        result = _same_cell(cell, after).result
        assert cell.result and result and after.subject.program
        return Remedy(words, (), after.subject.program, cell.result, result)


def _ids(problem: Problem) -> set[int]:
    return {site.id for site in problem.sites}


def _same_cell(cell: Cell, other: Audit) -> Cell:
    """Returns the cell of another audit that has the same incident and site."""
    row = next(each for each in other.rows if each.incident is cell.incident)
    return row.at(cell.site) if cell.site else row.cells[0]


def _worst_case(audit: Audit, problem: Problem) -> float | None:
    measured = audit.worst_cases.get(problem.sites[0].id)
    return measured.seconds[audit.assume] if measured else None


def _is_too_slow_in_all(audit: Audit) -> bool:
    return audit.worst_case is not None and not audit.worst_case.keeps(audit.limit, audit.assume)


def _keeps_the_limit_at(site: Site | None, audit: Audit) -> bool:
    worst = audit.worst_cases.get(site.id) if site else None
    return worst is not None and worst.keeps(audit.limit, audit.assume)


def _fails_for_the_whole_call(cell: Cell, audit: Audit) -> bool:
    """Says whether a cell fails only for the sum of all sites, while its own site keeps the limit."""
    found = cell.judged.findings if cell.judged else ()
    return bool(found) and found[0].id == "worst-case-too-long" and _keeps_the_limit_at(cell.site, audit)


def _outline(healthy: HealthyRun) -> object:
    """Returns what no change may alter in a healthy call."""
    sites = [(site.api, site.model, site.stream, site.steps) for site in healthy.sites]
    return sites, healthy.answers, healthy.shows_answer, healthy.failure, healthy.problem
