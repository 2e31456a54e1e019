"""An audit for other programs: JSON, JUnit, and its twin as a scenario."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from chaosplay.analysis.audit.audit import Audit
from chaosplay.analysis.audit.problems import Problem, site_of
from chaosplay.analysis.audit.remedies import Remedy
from chaosplay.analysis.audit.report import MeasuredWorstCase
from chaosplay.analysis.audit.rows import Cell, Row, Sign
from chaosplay.analysis.audit.twin import Twin
from chaosplay.analysis.changes.drafts import given_keys
from chaosplay.core.text import printable
from chaosplay.programs.origins import Place
from chaosplay.programs.sites import Site
from chaosplay.render.reports.cases import Case, Suite, junit
from chaosplay.render.text import audit as words
from chaosplay.render.text.client import twin_in_words
from chaosplay.scenario.document import Document
from chaosplay.scenario.schema import VERSION

if TYPE_CHECKING:
    from chaosplay.analysis.findings.findings import Finding


def case_of(audit: Audit, row: Row) -> Case:
    worst = row.worst
    where = f"at {worst.site.name}: " if worst.site and len(audit.sites) > 1 and row.verdict != "pass" else ""
    return Case(
        row.incident.name, row.verdict or "skipped", where + row.reason, printable(audit.command_for(worst))
    )


def audit_json(audit: Audit) -> dict[str, Any]:
    healthy, worst, twin = audit.subject.healthy, audit.worst_case, audit.twin
    facts = [result.facts for result in audit.results]
    return {
        "version": VERSION,
        "passed": audit.passed,
        "clock": str(audit.good_day.conditions.clock) if audit.good_day else None,
        "steps": healthy.steps if healthy else None,
        "start": "warm" if audit.subject.starts_warm else "cold",
        "why_cold": audit.subject.why_cold or None,
        "sites": [_site_json(audit, site) for site in audit.sites],
        "incidents": [_incident_json(audit, row) for row in audit.rows],
        "worst_case": _worst_case_json(worst),
        "watched": worst.watched if worst else {},
        "files": list(healthy.files) if healthy else [],
        "servers": list(dict.fromkeys(name for each in facts for name in each.servers)),
        "unserved": list(dict.fromkeys(route for each in facts for route in each.unserved)),
        "twin": _client_table(twin) if twin and twin.is_fitted else None,
        "problems": [_problem_json(audit, each) for each in audit.problems],
        "findings": [found for each in audit.problems for found in _findings_json(audit, each)],
        "patch": {name: getattr(audit.patch, name) for name in ("diff", "fixes", "leaves", "fails")}
        if audit.patch
        else None,
        "stale": audit.stale,
        "cautions": [*words.doubt_sentences(audit), *audit.cautions()],
    }


def _worst_case_json(worst: MeasuredWorstCase | None) -> dict[str, Any] | None:
    return {"requests": worst.requests, **worst.seconds} if worst else None


def _place_json(place: Place | None) -> dict[str, Any]:
    return {"file": place.file if place else None, "line": place.line if place else None}


def _site_json(audit: Audit, site: Site) -> dict[str, Any]:
    twin = audit.twins.get(site.id)
    fallback = site.fallback
    return {
        "id": site.id,
        "name": site.name,
        **_place_json(site.place),
        "function": site.place.function if site.place else None,
        **{name: getattr(site, name) for name in ("api", "model", "stream", "steps", "library", "language")},
        "blocking": site.is_blocking,
        "built": _place_json(site.built) if site.built else None,
        "timeout": site.timeout,
        "has_no_timeout": site.has_no_timeout,
        "retriers": [
            {"by": each.by or None, "tries": each.tries, **_place_json(each.place)} for each in site.retriers
        ],
        "fallback": {"to": fallback.to, "by": fallback.by or None, **_place_json(fallback.place)}
        if fallback
        else None,
        "worst_case": _worst_case_json(audit.worst_cases.get(site.id)),
        "twin": _client_table(twin) if twin else None,
    }


def _incident_json(audit: Audit, row: Row) -> dict[str, Any]:
    tested = [cell.twin_matches for cell in row.cells if cell.twin_matches is not None]
    return {
        "name": row.incident.name,
        **_cell_json(audit, row.worst),
        "twin_matches": all(tested) if tested else None,
        "sites": [{"site": cell.site.id, **_cell_json(audit, cell)} for cell in row.cells if cell.site],
    }


def _cell_json(audit: Audit, cell: Cell) -> dict[str, Any]:
    summary = cell.result.summary if cell.result else None
    return {
        "requests": summary.requests if summary else None,
        "duration": summary.max if summary else None,
        # Outcomes are listed from the best to the worst.
        "outcome": list(summary.outcomes)[-1] if summary else None,
        "verdict": cell.verdict or "skipped",
        "reason": cell.reason,
        "twin_matches": cell.twin_matches,
        "command": audit.command_for(cell),
    }


def _problem_json(audit: Audit, problem: Problem) -> dict[str, Any]:
    cause = problem.cause
    return {
        "id": cause.id,
        "verdict": audit.verdict_of(problem),
        "standing": audit.standings[problem]._asdict() if problem in audit.standings else None,
        **_place_json(cause.place),
        "function": cause.place.function if cause.place else None,
        "sites": [site.id for site in problem.sites],
        "what": cause.what,
        "advice": cause.advice,
        "cure": words.cure_sentence(problem.signs[0], problem),
        "tried": bool(problem.remedy or problem.signs[0].finding.cures),
        "diff": problem.remedy.hunk if problem.remedy else "",
        "incidents": problem.incidents,
        "command": audit.command_for(problem.signs[0].cell),
    }


def _findings_json(audit: Audit, problem: Problem) -> list[dict[str, Any]]:
    """Gives each of a problem's findings once for each site, as its worst incident shows it."""
    alike: dict[tuple[str, int | None], list[Sign]] = {}
    for sign in problem.signs:
        site = site_of(sign, audit.sites)
        alike.setdefault((sign.finding.id, site.id if site else None), []).append(sign)
    return [
        _with_its_remedy(signs[0].finding, problem).to_dict()
        | {
            "cure": words.cure_sentence(signs[0], problem),
            "site": site_id,
            **_place_json(problem.cause.place),
            "problem": problem.cause.id,
            "incidents": list(dict.fromkeys(each.cell.incident.name for each in signs)),
            "command": audit.command_for(signs[0].cell),
            "code": _code_of(problem.remedy) if problem.remedy else [],
        }
        for (_, site_id), signs in alike.items()
    ]


def _with_its_remedy(found: "Finding", problem: Problem) -> "Finding":
    return replace(found, cures=(problem.remedy.as_cure(),), tried=True) if problem.remedy else found


def _code_of(remedy: Remedy) -> list[str]:
    """Returns the lines to add, or else the settings to give the client."""
    added = [line[1:] for line in remedy.changed_lines if line.startswith("+")]
    return added or [each.removeprefix("client.") for each in remedy.settings]


def audit_junit(audit: Audit) -> str:
    cases = [case_of(audit, row) for row in audit.rows]
    if not (audit.is_judged or audit.doubts()):
        # Else a CI server would show a suite of skipped cases as passed.
        cases.append(Case("audit", "unjudged", words.doubt_sentences(audit)[-1]))
    return junit([Suite(words.label_of(audit), cases)])


def twin_document(audit: Audit, twin: Twin) -> Document:
    """Returns the twin in a short outage, so that the file shows something as it is."""
    described = words.twin_sentence(audit) or twin_in_words(twin.client)
    keys: dict[str, Any] = {
        "title": f"The twin of {words.label_of(audit)}"[:200],
        "note": f"Fitted to its runs, and not the program itself: {described}",
        "server": {"faults": [{"kind": "status", "status": 503, "until": "10s"}]},
        "client": _client_table(twin),
    }
    backups: dict[str, Any] = {layer.backup: {} for layer in twin.client.layers if layer.backup}
    backups |= {name: server.to_dict() for name, server in audit.subject.base.backups.items()}
    if backups:
        keys["backups"] = backups
    if twin.steps > 1:
        keys["load"] = {"steps": twin.steps}
    return Document.of(keys)


def _client_table(twin: Twin) -> dict[str, Any]:
    """Returns its `[client]` table, which always spells out the timeout and the retries."""
    own = twin.client.effective
    return {
        **given_keys(twin.client),
        "timeout": twin.client.to_dict().get("timeout", own.timeouts.read),
        "max_retries": own.retries,
        "layers": [given_keys(layer) for layer in twin.client.layers],
    }
