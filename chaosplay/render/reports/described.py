"""Describes an audit, a check and a run as reports."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from chaosplay.analysis.audit.accepted import name_of
from chaosplay.analysis.audit.audit import Audit
from chaosplay.analysis.audit.problems import Problem
from chaosplay.analysis.audit.remedies import Remedy
from chaosplay.analysis.gates.check import Checked
from chaosplay.analysis.gates.verdict import Check, verdict
from chaosplay.core.files import beginning_of
from chaosplay.core.text import plural, seconds, sentence_case
from chaosplay.programs.origins import Place
from chaosplay.render.canvas.lines import plain_text
from chaosplay.render.reports.audit import case_of
from chaosplay.render.reports.page import timeline_lines
from chaosplay.render.reports.report import Item, Picture, Report, Table
from chaosplay.render.text import audit as words
from chaosplay.render.text import story
from chaosplay.render.text.method import method
from chaosplay.render.text.remedies import hunk_lines
from chaosplay.render.views.scene import Scene
from chaosplay.results.result import Result

if TYPE_CHECKING:
    from chaosplay.analysis.findings.findings import Finding


def _timeline(caption: str, result: Result, before: Result | None = None) -> Picture:
    return Picture(caption, partial(timeline_lines, Scene(result, result.trace.now, before)))


def _first_own_file(names: Iterable[str | Path | None]) -> str:
    """Returns the first that is a file in the working folder. An installed interpreter is none."""
    for name in filter(None, names):
        is_here = Path(os.path.realpath(name)).is_relative_to(Path.cwd().resolve())
        if is_here and os.path.isfile(name):
            return str(name)
    return ""


def _with_its_remedy(item: Item, remedy: Remedy | None) -> Item:
    """Adds the remedy's change. The cured files also hold the earlier changes that it was tried on top of."""
    if not (remedy and remedy.hunk):
        return item
    lines = [text for line in hunk_lines(remedy) for text, _ in line]
    return item._replace(changed_lines=lines, cured_files=dict(remedy.program.patched))


def audit_report(audit: Audit, inputs: Iterable[str | Path | None] = ()) -> Report:
    status = "pass" if audit.passed else "unjudged"
    if audit.verdicts["fail"]:
        status = "fail"
    counts = plain_text(words.headline(audit)[1:]).strip()
    sentences = {
        "Worst case, measured": words.worst_case_sentence(audit),
        "Twin, fitted": words.twin_sentence(audit),
        "Patch": words.patch_sentence(audit),
    }
    return Report(
        "audit",
        words.label_of(audit),
        status,
        (f"{counts}. " if counts else "") + plain_text(words.tally(audit)[1:]).strip(),
        doubts=words.doubt_sentences(audit),
        items=[_problem(audit, each) for each in words.problems_in_order(audit)],
        stale=words.stale_sentences(audit),
        tables=[table for table in (_sites(audit), _incidents(audit)) if table.rows],
        notes=[*(f"{name}: {said}" for name, said in sentences.items() if said), *audit.cautions()],
        patch=audit.patch.diff if audit.patch else "",
        file=_first_own_file(inputs),
    )


def _problem(audit: Audit, problem: Problem) -> Item:
    worst, remedy = problem.signs[0], problem.remedy
    incident = worst.cell.incident.name
    picture = None
    if remedy:
        lines = ", whose lines are those of the patched program" if remedy.program.patched else ""
        picture = _timeline(
            f"In {incident}: the run before the change, and the one after{lines}", remedy.after, remedy.before
        )
    elif worst.cell.result:
        picture = _timeline(f"In {incident}", worst.cell.result)
    is_accepted = audit.verdict_of(problem) == "accepted"
    item = Item(
        problem.cause.id,
        audit.verdict_of(problem),
        f"{problem.cause.what} Seen in {words.incidents_of(problem)}.",
        problem.cause.place,
        identity=str(name_of(problem)),
        standing=words.standing_sentence(audit, problem),
        reason=audit.standings[problem].note if is_accepted else "",
        cure=words.cure_sentence(worst, problem),
        command=audit.command_for(worst.cell),
        picture=picture,
    )
    return _with_its_remedy(item, remedy)


def _sites(audit: Audit) -> Table:
    rows = [words.site_cells(audit, site) for site in audit.sites]
    headings = ["Site", "In", "Timeout", "Tries", "Worst case"]
    if not audit.worst_cases:
        return Table("Sites", headings[:-1], [row[:-1] for row in rows])
    return Table("Sites", headings, rows)


def _incidents(audit: Audit) -> Table:
    rows = []
    for row in audit.rows:
        case = case_of(audit, row)
        requests = str(row.worst.result.summary.requests) if row.worst.result else ""
        reason = "see above" if case.verdict == "unjudged" else case.reason
        rows.append([case.name, case.verdict, requests, words.brief_time(row.worst), reason])
    headings = ("Incident", "Verdict", "Requests", "Time", "What happened")
    return Table(plural(len(rows), "incident"), headings, rows, is_detail=True)


def _line_of_the_limit(file: str, name: str) -> Place | None:
    """Returns the first line of a scenario's gate that sets that limit, or else the file's first line."""
    if not file:
        return None
    text = beginning_of(Path(file))
    # The search begins at the gate, since other tables have such keys too, as in delay = { p50, p95 }.
    gate = re.search(r"^[ \t\[]*gate\b", text, re.MULTILINE)
    found = re.compile(rf"^[^#\n]*\b{name}\s*=", re.MULTILINE).search(text, gate.start()) if gate else None
    return Place(file, text.count("\n", 0, found.start()) + 1 if found else 1)


def _broken_limits(source: str, checks: Sequence[Check], command: str = "") -> list[Item]:
    return [
        Item(
            f"gate-{check.name}",
            "fail",
            f"In {source}: {check}.",
            _line_of_the_limit(_first_own_file([source]), check.name),
            identity=source,
            command=command,
        )
        for check in checks
        if check.status == "fail"
    ]


def _finding(source: str, found: "Finding") -> Item:
    file = _first_own_file([source])
    return Item(
        found.id,
        "warn",
        f"{found.title}. {sentence_case(found.evidence)}",
        found.place or (Place(file, 1) if file else None),
        identity=source,
        cure=f"Predicted: {found.cure}" if found.cures else found.cure,
    )


def _limits(checks_by_source: Iterable[tuple[str, Sequence[Check]]]) -> list[Table]:
    rows = [
        [source, check.name, check.status, check.figure, check.bound, check.note]
        for source, checks in checks_by_source
        for check in checks
    ]
    return (
        [Table("Limits", ("Scenario", "Figure", "Verdict", "Measured", "Limit", "Note"), rows)]
        if rows
        else []
    )


def _not_judged(source: str, checks: Sequence[Check]) -> list[str]:
    notes = dict.fromkeys(check.note for check in checks if check.status == "unjudged")
    return [f"Not judged in {source}: {note}" for note in notes]


def check_report(checked: Sequence[Checked]) -> Report:
    statuses = [each.status for each in checked]
    doubts = []
    broken = []
    findings = []
    pictures = []
    notes = []
    for each in checked:
        doubts += [each.error] if each.error else _not_judged(each.source, each.checks)
        broken += _broken_limits(each.source, each.checks, shlex.join(each.again))
        findings += [_finding(each.source, found) for found in each.findings]
        if each.result:
            said = filter(None, [each.diagnosis, *each.result.cautions, method(each.result)])
            notes += [f"{each.source}: {sentence}" for sentence in said]
        if each.result and each.status == "fail":
            pictures.append(_timeline(each.source, each.result))
    return Report(
        "check",
        checked[0].source if len(checked) == 1 else plural(len(checked), "scenario"),
        next(each for each in ("unjudged", "fail", "uncertain", "pass") if each in statuses),
        f"{statuses.count('pass')} of {len(statuses)} passed.",
        doubts=doubts,
        items=[*broken, *findings],
        tables=_limits((each.source, each.checks) for each in checked),
        pictures=pictures,
        notes=notes,
    )


def run_report(scene: Scene, source: str, change: str = "", remedy: Remedy | None = None) -> Report:
    """Describes a run. `change` says what sets it apart from the scene's earlier run, if there is one."""
    result, before = scene.result, scene.pinned
    runs = {"before": before, "after": result} if before else {result.name or "scenario": result}
    headings = ("Run", "Calls", "OK", "Requests", "p50", "Longest")
    figures = Table("Figures", headings, [[name, *_figures(each)] for name, each in runs.items()])
    items = [*_broken_limits(source, scene.checks), *(_finding(source, found) for found in scene.findings)]
    return Report(
        "run",
        " · ".join(filter(None, [result.name or "scenario", result.facts.name])),
        verdict(scene.checks) if scene.checks else "",
        f"{change} {story.what_happened(result)}".lstrip(),
        doubts=[*result.doubts, *_not_judged(source, scene.checks)],
        items=items,
        tables=[figures, *_limits([(source, scene.checks)])],
        pictures=[_timeline("Before and after" if before else result.scenario.title, result, before)],
        notes=[*result.cautions[len(result.doubts) :], method(result)],
        patch=remedy.hunk if remedy else "",
    )


def _figures(result: Result) -> list[str]:
    summary = result.summary
    counts = [f"{each:,}" for each in (summary.calls, summary.ok, summary.requests)]
    times = [seconds(each) if each is not None else "" for each in (summary.p50, summary.max)]
    if "hung" in summary.outcomes:
        # A call that was still running has no length, and so neither have the percentiles.
        times = ["", "no end"]
    return [*counts, *times]
