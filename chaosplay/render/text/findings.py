"""Findings and their cures, as lines."""

import shlex
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from chaosplay.core.text import printable, sentence_case
from chaosplay.render.canvas.lines import Line, indented, wrapped

if TYPE_CHECKING:
    from chaosplay.analysis.findings.findings import Cure, Finding


def numbered_cures(findings: Iterable["Finding"]) -> list["Cure"]:
    """Lists each cure once, though it may cure several findings. Its number is its place here, from 1."""
    unique: dict[tuple[str, ...], Cure] = {}
    for finding in findings:
        for cure in finding.cures:
            unique.setdefault(tuple(cure.edits), cure)
    return list(unique.values())


def _numbers_by_edits(cures: Sequence["Cure"]) -> dict[tuple[str, ...], int]:
    return {tuple(cure.edits): number for number, cure in enumerate(cures, 1)}


def as_flags(edits: Iterable[str]) -> str:
    return printable(shlex.join(word for edit in edits for word in ("--set", edit)))


def finding_title(finding: "Finding") -> Line:
    return [("! ", "degraded!"), (finding.title, "degraded!")]


def finding_line(finding: "Finding") -> Line:
    return [
        *finding_title(finding),
        (f" at {printable(str(finding.place))}" if finding.place else "", "text!"),
        (f". {sentence_case(finding.evidence)}", "text"),
    ]


def cure_heading(cure: "Cure", number: int) -> Line:
    return [(f" {number} ", "ok*"), (f" {cure.words}", "ok!")]


def cure_line(cure: "Cure", number: int) -> Line:
    line = cure_heading(cure, number)
    if gains := cure.effect["gains"]:
        line.append((f": {', '.join(gains)}", "ok"))
    if costs := cure.effect["costs"]:
        line.append((f"; but: {', '.join(costs)}", "dim"))
    return [*line, (" (predicted)", "dim")]


def findings_lines(findings: Sequence["Finding"], width: int, of_a_program: bool = False) -> list[Line]:
    """Shows every finding in full, and each cure under the first finding that it helps."""
    numbers = _numbers_by_edits(numbered_cures(findings))
    lines: list[Line] = []
    last_shown = 0
    for finding in findings:
        lines += wrapped(finding_line(finding), width, indent=2)
        for cure in finding.cures:
            number = numbers[tuple(cure.edits)]
            if number <= last_shown:
                lines.append([(f"  Cure {number} helps here too.", "dim")])
                continue
            last_shown = number
            lines += indented(wrapped(cure_line(cure, number), width - 2, indent=4), 2)
            # Never wrapped, so that it can be pasted.
            lines.append([(f"      {as_flags(cure.edits)}", "accent")])
        if not finding.cures:
            lines += wrapped([(f"  {finding.cure}", "dim")], width, indent=2)
    if of_a_program and not all(finding.tried for finding in findings):
        hint = (
            "`chaosplay run --cure` tries a cure on your program, "
            "and `chaosplay audit --patch FILE` writes those that work as a diff."
        )
        lines += wrapped([(hint, "dim")], width)
    return lines
