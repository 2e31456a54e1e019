"""A scenario checked against its gate, and the reports of that: text, JSON and JUnit."""

import shlex
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from chaosplay.errors import InputError
from chaosplay.report import gate, versions
from chaosplay.report.draw.cells import Line, wrapped
from chaosplay.report.draw.details import where_time_went
from chaosplay.report.draw.page import method
from chaosplay.report.draw.scoreboard import STATUS
from chaosplay.report.draw.verdicts import check_lines
from chaosplay.report.result import Result
from chaosplay.report.saved import read_versioned
from chaosplay.scenario.schema import VERSION
from chaosplay.text import number, printable, seconds
from chaosplay.trace.calls import Call

COMPARED = ("p50", "p95", "cold_start")
_SLOWEST = 5

Baseline = dict[str, dict[str, float]]


@dataclass
class Checked:
    """With no result, `error` says why the scenario could not be judged."""

    source: str
    name: str
    result: Result | None = None
    checks: list[gate.Check] = field(default_factory=list)
    error: str = ""
    again: list[str] = field(default_factory=list)
    """The words of the command that plays it again."""
    earlier: dict[str, float] | None = None
    seed: int | None = None
    clock: str = ""

    @property
    def status(self) -> gate.Status:
        return "unjudged" if self.error else gate.verdict(self.checks)

    @property
    def slowest(self) -> list[Call]:
        return sorted(self.result.calls if self.result else (), key=lambda call: -(call.duration or 0))[
            :_SLOWEST
        ]

    @property
    def diagnosis(self) -> str:
        p50 = self.result.summary.p50 if self.result else None
        return gate.what_slowed(self.checks, p50, (self.earlier or {}).get("p50")) if p50 is not None else ""

    def changes(self) -> dict[str, float]:
        now = asdict(self.result.summary) if self.result else {}
        return {
            name: round(now[name] - then, 6)
            for name, then in (self.earlier or {}).items()
            if now.get(name) is not None
        }

    def lines(self, width: int) -> list[Line]:
        word, role = STATUS[self.status]
        lines: list[Line] = [[(f" {word} ", role + "*"), (f" {printable(self.source)}", "text!")]]
        if self.result is None:
            return lines
        summary = self.result.summary
        figures = " · ".join(f"{name} {seconds(getattr(summary, name))}" for name in ("p50", "p95", "mean"))
        notes = [(f"{figures} (never gated) · {summary.ok:,} of {summary.calls:,} answered", "text")]
        if changes := self.changes():
            moves = (
                f"{name} {_moved(change, (self.earlier or {})[name])}" for name, change in changes.items()
            )
            notes.append((f"Since the baseline: {', '.join(moves)}", "text"))
        notes += [(self.diagnosis, "text!"), *((caution, "degraded") for caution in self.result.cautions)]
        if self.status == "fail":
            notes.append(("The slowest calls:", "text"))
            notes += [(f"  {_account_of(call)}", "text") for call in self.slowest]
        lines += check_lines(self.checks, width)
        for text, role in [*notes, (method(self.result), "dim")]:
            lines += wrapped([(f"  {text}", role)], width, indent=4) if text else []
        if self.status == "fail" and self.again:
            # Never wrapped, so that it can be pasted.
            lines += [
                [("  See them again with:", "text")],
                [(f"    {printable(shlex.join(self.again))}", "accent")],
            ]
        return lines

    def to_dict(self) -> dict[str, Any]:
        result = self.result
        summary = asdict(result.summary) if result else {}
        return {
            "name": self.name,
            "source": self.source,
            "status": self.status,
            "error": self.error or None,
            **{name: summary.get(name) for name in ("p50", "p95", "mean", "cold_start")},
            "samples": summary.get("samples", 0),
            "seed": self.seed,
            "clock": result.clock if result else self.clock,
            "versions": versions.installed(),
            "checks": [asdict(check) for check in self.checks],
            "diagnosis": self.diagnosis or None,
            "change": None if self.earlier is None else self.changes(),
            "slowest": [
                {
                    "id": call.id,
                    "duration": call.duration,
                    "outcome": call.outcome,
                    "time": where_time_went(call),
                }
                for call in self.slowest
            ],
            "command": shlex.join(self.again) or None,
            "agrees": result and result.agrees,
            "summary": summary or None,
        }


def _moved(change: float, then: float) -> str:
    if not change:
        return "unchanged"
    sign = "+" if change > 0 else "−"
    return f"{sign}{seconds(abs(change))}" + (
        f" ({sign}{number(abs(change) / then * 100, 0)}%)" if then else ""
    )


def _account_of(call: Call) -> str:
    return f"call {call.id + 1}: {seconds(call.duration)}, {call.outcome}; {where_time_went(call)}"


def report(checked: list[Checked], tier: str | None) -> dict[str, Any]:
    passed = all(each.status == "pass" for each in checked)
    return {
        "version": VERSION,
        "passed": passed,
        "tier": tier,
        "scenarios": [each.to_dict() for each in checked],
    }


def read_baseline(path: Path) -> Baseline:
    """Earlier figures, under both each scenario's source and its name."""
    scenarios = read_versioned(path, "a report").get("scenarios")
    if not isinstance(scenarios, list) or not all(isinstance(each, dict) for each in scenarios):
        raise InputError(f"{path}: not a report of `chaosplay check`: it has no list of scenarios.")
    return {
        str(each.get(key)): {
            name: each[name]
            for name in COMPARED
            if type(each.get(name)) in (int, float) and 0 <= each[name] < 1e15
        }
        for key in ("name", "source")
        for each in scenarios
    }


def junit(checked: list[Checked], warn_only: bool) -> str:
    root = ElementTree.Element("testsuites", name="chaosplay")
    for each in checked:
        name = printable(each.source)
        suite = ElementTree.SubElement(root, "testsuite", name=name)
        details = "\n".join("".join(text for text, _ in line) for line in each.lines(120))
        cases = [(check.name, check.status, str(check)) for check in each.checks]
        for case_name, status, message in cases or [("gate", "unjudged", each.error)]:
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=case_name)
            if status != "pass":
                tag = "error" if status == "unjudged" else "skipped" if warn_only else "failure"
                ElementTree.SubElement(case, tag, message=printable(message)).text = details
        ElementTree.SubElement(suite, "system-out").text = details
    for element in (root, *root):
        for attribute, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"
