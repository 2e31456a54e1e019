"""Finds a cure for what one scenario does to the user's program, for `run --cure` and the playground."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from chaosplay.analysis.audit.audit import Audit
from chaosplay.analysis.audit.incidents import Incident, battery
from chaosplay.analysis.audit.remedies import Remedy
from chaosplay.analysis.audit.twin import site_aimed_at, twin_of
from chaosplay.analysis.audit.users_program import UsersProgram
from chaosplay.analysis.cures.cures import with_cures
from chaosplay.analysis.findings.findings import findings_of
from chaosplay.analysis.gates.evidence import NoEvidence
from chaosplay.analysis.patches.editing import NoSafeEdit
from chaosplay.analysis.patches.files import Files, diff_between
from chaosplay.analysis.patches.mending import cure
from chaosplay.analysis.patches.spellings import SiteSettings, with_settings, with_settings_at_each
from chaosplay.analysis.patches.timeouts import Settings
from chaosplay.core.errors import InputError
from chaosplay.programs.observed import HealthyRun
from chaosplay.programs.program import Program
from chaosplay.programs.shim.chaosplay_shim.settings import Override
from chaosplay.programs.sites import Site
from chaosplay.results.result import Result
from chaosplay.scenario.document import Document
from chaosplay.scenario.schema import Scenario

# How long a call may take, where the scenario's gate does not say.
_USUAL_LIMIT = 60.0
_MUST_NOT_SPOIL = "blip,retry-after,keep-alive"


def remedy_for(subject: UsersProgram, document: Document) -> Remedy | None:
    """Returns one remedy that holds every change which was seen to help. It closes the subject."""
    gate = document.scenario.gate
    aimed = _aimed_by_steps(document, subject.call_healthy())
    incident = Incident("this scenario", aimed, is_built_in=False, is_for_each_site=False)
    incidents = [incident, *battery([_MUST_NOT_SPOIL])]
    audit = Audit(subject, incidents, gate.worst_case or gate.max or _USUAL_LIMIT, "any", with_probes=False)
    found: list[Remedy | None] = []
    audit.run(then=lambda audit: found.append(_from_its_problems(audit) or _from_its_twin(audit, subject)))
    return found[0]


def _aimed_by_steps(document: Document, healthy: HealthyRun) -> Document:
    """Names a site by its steps where that says the same, since a patch may move its line."""
    for at, fault in enumerate(document.scenario.server.faults):
        named = [site.id for site in healthy.sites if fault.site in (site.name, *map(str, site.stack))]
        steps = [number for number, id in enumerate(healthy.site_of_each_step, 1) if id in named]
        if steps and steps[-1] - steps[0] + 1 == len(steps):
            document = document.with_value(f"server.faults.{at}.site", f"steps {steps[0]}-{steps[-1]}")
    return document


def following_the_patch(scenario: Scenario, remedy: Remedy) -> Scenario:
    """Returns the scenario with each fault aimed at the line to which the remedy has moved its site."""
    moved: dict[str | None, str] = {}
    for old, new in zip(remedy.before.facts.sites, remedy.after.facts.sites, strict=False):
        moved |= dict(zip(map(str, old.stack), map(str, new.stack), strict=False))
        moved[old.name] = new.name
    faults = tuple(
        fault.model_copy(update={"site": moved.get(fault.site, fault.site)})
        for fault in scenario.server.faults
    )
    return scenario.model_copy(update={"server": scenario.server.model_copy(update={"faults": faults})})


def _from_its_problems(audit: Audit) -> Remedy | None:
    (cell,) = audit.rows[0].cells
    for problem in audit.problems:
        problem.signs = [sign for sign in problem.signs if sign.cell is cell]
    audit.problems = [problem for problem in audit.problems if problem.signs]
    cure(audit, wants_a_patch=True)
    remedies = [problem.remedy for problem in audit.problems if problem.remedy]
    in_the_patch = [each for each in remedies if each.hunk]
    if not (in_the_patch and audit.patch and audit.patch.program):
        return remedies[0] if remedies else None
    return in_the_patch[0]._replace(
        words=". ".join(each.words for each in in_the_patch),
        settings=tuple(setting for each in in_the_patch for setting in each.settings),
        program=audit.patch.program,
        hunk=audit.patch.diff,
        assumes=next((each.assumes for each in in_the_patch if each.assumes), ""),
    )


def _from_its_twin(audit: Audit, subject: UsersProgram) -> Remedy | None:
    """Tries the settings that the twin suggests, for a call that failed openly and so passes an audit."""
    before = audit.rows[0].cells[0].result
    if before is None or before.trace.answered == 1 or not audit.skips or audit.healthy_problem:
        return None
    site = site_aimed_at(before.scenario, audit.sites)
    for settings in _suggested_by_the_twin(subject, site, before):
        for program, diff in _ways_to_set(subject.program, site, settings):
            with contextlib.suppress(InputError):
                after = subject.changed(program).play(before.scenario)
                if after.trace.answered > before.trace.answered:
                    words = settings.words if diff else f"{settings.words} at {site.built or site.name}"
                    return Remedy(words, settings.assignments, program, before, after, diff)
    return None


def _suggested_by_the_twin(subject: UsersProgram, site: Site, before: Result) -> Iterator[Settings]:
    try:
        twin = twin_of(subject, site)
    except NoEvidence:
        return
    if twin is None:
        return
    unplayed = Result(twin.in_place_of_the_client(before.scenario))
    for found in with_cures(findings_of(unplayed), unplayed, unplayed.scenario.gate):
        for suggestion in found.cures:
            names = {edit.partition("=")[0] for edit in suggestion.edits}
            if names <= {"client.timeout", "client.max_retries"}:
                client = Document.of({}).adjusted(suggestion.edits).scenario.client
                yield Settings(client.effective.timeouts.read if client.timeout else None, client.max_retries)


def _ways_to_set(program: Program, site: Site, settings: Settings) -> Iterator[tuple[Program, str]]:
    """Yields the program with an edit and its diff, if one can be made, and then with an override."""
    with contextlib.suppress(NoSafeEdit):
        files = with_settings(Files({}), site, *settings)
        yield replace(program, patched=tuple(files.patched.items())), diff_between(Files({}), files)
    yield replace(program, overrides=(Override(str(site.place or ""), *settings),)), ""


def diff_that_sets(settings: Sequence[SiteSettings]) -> str:
    """Returns the diff that gives each site its timeout and retries, or nothing if no edit is safe."""
    if any(timeout == math.inf for _, timeout, _ in settings):
        return ""
    try:
        return diff_between(Files({}), with_settings_at_each(Files({}), settings))
    except NoSafeEdit:
        return ""
