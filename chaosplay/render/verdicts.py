"""Gates' verdicts, as lines."""

import shlex

from chaosplay.gates.check import Checked
from chaosplay.gates.verdict import Check
from chaosplay.render.advice import findings_lines
from chaosplay.render.cells import Line, wrapped
from chaosplay.render.details import where_time_went
from chaosplay.render.page import method
from chaosplay.render.scoreboard import STATUS
from chaosplay.text import number, printable, seconds
from chaosplay.trace.calls import Call


def check_lines(checks: list[Check], width: int) -> list[Line]:
    lines = []
    for check in checks:
        word, role = STATUS[check.status]
        line = [(f"  {word:<5}", role + "!"), (f" {check.name:<14}", "text")]
        line += [(f"{check.figure:>10}  " * (check.status != "unjudged"), "text!"), (check.bound, "dim")]
        note = [(f" · {check.note}" * bool(check.note), "degraded" if check.hollow else "dim")]
        lines += wrapped(line + note, width, indent=8)
    return lines


def checked_lines(checked: Checked, width: int) -> list[Line]:
    word, role = STATUS[checked.status]
    lines: list[Line] = [[(f" {word} ", role + "*"), (f" {printable(checked.source)}", "text!")]]
    if checked.result is None:
        return lines
    summary = checked.result.summary
    figures = " · ".join(f"{name} {seconds(getattr(summary, name))}" for name in ("p50", "p95", "mean"))
    notes = [(f"{figures} (never gated) · {summary.ok:,} of {summary.calls:,} answered", "text")]
    if changes := checked.changes():
        moves = (
            f"{name} {_moved(change, (checked.earlier or {})[name])}" for name, change in changes.items()
        )
        notes.append((f"Since the baseline: {', '.join(moves)}", "text"))
    notes += [(checked.diagnosis, "text!"), *((caution, "degraded") for caution in checked.result.cautions)]
    if checked.status == "fail":
        notes.append(("The slowest calls:", "text"))
        notes += [(f"  {_account_of(call)}", "text") for call in checked.slowest]
    lines += check_lines(checked.checks, width)
    for text, role in [*notes, (method(checked.result), "dim")]:
        lines += wrapped([(f"  {text}", role)], width, indent=4) if text else []
    lines += [
        [("  ", "text"), *line]
        for line in findings_lines(checked.findings, width - 2, bool(checked.result.program))
    ]
    if checked.status == "fail" and checked.again:
        # Never wrapped, so that it can be pasted.
        lines += [
            [("  See them again with:", "text")],
            [(f"    {printable(shlex.join(checked.again))}", "accent")],
        ]
    return lines


def _moved(change: float, then: float) -> str:
    if not change:
        return "unchanged"
    sign = "+" if change > 0 else "−"
    return f"{sign}{seconds(abs(change))}" + (
        f" ({sign}{number(abs(change) / then * 100, 0)}%)" if then else ""
    )


def _account_of(call: Call) -> str:
    return f"call {call.id + 1}: {seconds(call.duration)}, {call.outcome}; {where_time_went(call)}"
