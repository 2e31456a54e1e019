"""Gates' verdicts, as lines."""

import shlex
from collections.abc import Iterator, Sequence

from chaosplay.analysis.gates.check import Checked
from chaosplay.analysis.gates.verdict import Check
from chaosplay.core.text import number, over, printable, seconds
from chaosplay.core.trace.calls import Call
from chaosplay.render.canvas.lines import Line, wrapped
from chaosplay.render.text.findings import findings_lines
from chaosplay.render.text.method import method
from chaosplay.render.views.details import where_time_went
from chaosplay.render.views.scoreboard import STATUS
from chaosplay.results.result import Result


def check_lines(checks: Sequence[Check], width: int) -> list[Line]:
    lines = []
    notes_so_far = set()
    for check in checks:
        word, role = STATUS[check.status]
        line = [(f"  {word:<5}", role + "!"), (f" {check.name:<14}", "text")]
        if check.status != "unjudged":
            line.append((f"{check.figure:>10}  ", "text!"))
        line.append((check.bound, "dim"))
        # One reason often keeps every limit from being judged.
        is_said = check.status == "unjudged" and check.note in notes_so_far
        if check.note and not is_said:
            line.append((f" · {check.note}", "degraded" if check.hollow else "dim"))
        notes_so_far.add(check.note)
        lines += wrapped(line, width, indent=8)
    return lines


def checked_lines(checked: Checked, width: int) -> list[Line]:
    word, role = STATUS[checked.status]
    lines: list[Line] = [[(f" {word} ", role + "*"), (f" {printable(checked.source)}", "text!")]]
    result = checked.result
    if result is None:
        return lines
    lines += check_lines(checked.checks, width)
    for text, role in _remarks(checked, result):
        lines += wrapped([(f"  {text}", role)], width, indent=4)
    for line in findings_lines(checked.findings, width - 2, result.facts.has_own_code):
        lines.append([("  ", "text"), *line])
    if checked.status == "fail" and checked.again:
        lines.append([("  See them again with:", "text")])
        # It is never wrapped, so that it can be pasted.
        lines.append([(f"    {printable(shlex.join(checked.again))}", "accent")])
    return lines


def _remarks(checked: Checked, result: Result) -> Iterator[tuple[str, str]]:
    """Yields the sentences beneath the checks, each with its role."""
    summary = result.summary
    figures = " · ".join(f"{name} {seconds(getattr(summary, name))}" for name in ("p50", "p95", "mean"))
    totals = result.trace.totals
    answered = f"{summary.ok + totals.by_backup:,} of {summary.calls:,} answered"
    if totals.by_backup > totals.fallbacks:
        answered += f", {totals.by_backup:,} of them degraded"
    elif totals.by_backup:
        answered += f", {totals.by_backup:,} by a fallback"
    yield f"{figures} (no limit applies to the mean) · {answered}", "text"
    if checked.earlier and (changes := checked.changes()):
        moves = [f"{name} {_moved(change, checked.earlier[name])}" for name, change in changes.items()]
        yield f"Since the baseline: {', '.join(moves)}", "text"
    if checked.diagnosis:
        yield checked.diagnosis, "text!"
    for caution in result.cautions:
        if all(caution != check.note for check in checked.checks):
            yield caution, "degraded"
    if checked.status == "fail":
        yield "The slowest calls:", "text"
        for call in checked.slowest:
            yield f"  {_slow_call(call)}", "text"
    yield method(result), "dim"


def _moved(change: float, then: float) -> str:
    if not change:
        return "unchanged"
    sign = "+" if change > 0 else "−"
    amount = f"{sign}{seconds(abs(change))}"
    return f"{amount} ({sign}{number(abs(change) / then * 100, 0)}%)" if then else amount


def _slow_call(call: Call) -> str:
    took = over(call.duration or 0) if call.outcome == "hung" else seconds(call.duration)
    return f"call {call.id + 1}: {took}, {call.outcome}; {where_time_went(call)}"
