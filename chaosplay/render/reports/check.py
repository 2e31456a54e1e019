"""The reports of `check` for other programs: JSON and JUnit."""

import shlex
from dataclasses import asdict
from typing import Any

from chaosplay.analysis.gates.check import Checked
from chaosplay.render.canvas.lines import plain_text
from chaosplay.render.reports.cases import Case, Suite, junit
from chaosplay.render.text.verdicts import checked_lines
from chaosplay.render.views.details import where_time_went
from chaosplay.results.versions import installed_versions
from chaosplay.scenario.schema import VERSION


def json_report(checked: list[Checked], tier: str | None) -> dict[str, Any]:
    passed = all(each.status == "pass" for each in checked)
    return {"version": VERSION, "passed": passed, "tier": tier, "scenarios": [*map(_described, checked)]}


def _described(checked: Checked) -> dict[str, Any]:
    result = checked.result
    summary = asdict(result.summary) if result else {}
    return {
        "name": checked.name,
        "source": checked.source,
        "status": checked.status,
        "error": checked.error or None,
        **{name: summary.get(name) for name in ("p50", "p95", "mean", "cold_start")},
        "samples": summary.get("samples", 0),
        "seed": checked.seed,
        "clock": str(result.conditions.clock) if result else checked.clock,
        "versions": installed_versions(),
        "checks": [check.to_dict() for check in checked.checks],
        "findings": [finding.to_dict() for finding in checked.findings],
        "diagnosis": checked.diagnosis or None,
        "change": None if checked.earlier is None else checked.changes(),
        "slowest": [
            {"id": call.id, "duration": call.duration, "outcome": call.outcome, "time": where_time_went(call)}
            for call in checked.slowest
        ],
        "command": shlex.join(checked.again) or None,
        "agrees": result.agrees if result else None,
        "summary": summary or None,
    }


def check_junit(checked: list[Checked], warn_only: bool) -> str:
    return junit([_suite_of(each, warn_only) for each in checked])


def _suite_of(checked: Checked, warn_only: bool) -> Suite:
    details = "\n".join(plain_text(line) for line in checked_lines(checked, 120))
    cases = []
    for check in checked.checks:
        verdict = "skipped" if warn_only and check.status == "fail" else check.status
        cases.append(Case(check.name, verdict, str(check), details))
    return Suite(checked.source, cases or [Case("gate", "unjudged", checked.error, details)], details)
