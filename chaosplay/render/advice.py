"""Findings and their cures, as lines."""

import shlex
from collections.abc import Iterable, Sequence

from chaosplay.advice.findings import Cure, Finding
from chaosplay.render.cells import Line, wrapped
from chaosplay.text import printable


def numbered_cures(findings: Iterable[Finding]) -> list[Cure]:
    """Each once, though it may cure several findings. A cure's number is its place here, from 1."""
    unique: dict[tuple[str, ...], Cure] = {}
    for cure in (cure for finding in findings for cure in finding.cures):
        unique.setdefault(tuple(cure.edits), cure)
    return list(unique.values())


def as_flags(edits: Iterable[str]) -> str:
    return printable(shlex.join(word for edit in edits for word in ("--set", edit)))


def sentence_case(text: str) -> str:
    """A setting's name keeps its case."""
    return text if "_" in text.partition(" ")[0] else text[:1].upper() + text[1:]


def finding_line(finding: Finding) -> Line:
    return [
        ("! ", "degraded!"),
        (finding.title, "degraded!"),
        (f". {sentence_case(finding.evidence)}", "text"),
    ]


def cure_line(cure: Cure, number: int) -> Line:
    gains, costs = (", ".join(cure.effect[side]) for side in ("gains", "costs"))
    line = [(f" {number} ", "ok*"), (f" {cure.words}", "ok!"), (f": {gains}" * bool(gains), "ok")]
    return [*line, (f"; costs: {costs}" * bool(costs), "dim")]


def findings_lines(findings: Sequence[Finding], width: int, with_edits: bool = True) -> list[Line]:
    numbers = {tuple(cure.edits): at for at, cure in enumerate(numbered_cures(findings), 1)}
    lines: list[Line] = []
    said = 0
    for finding in findings:
        lines += wrapped(finding_line(finding), width, indent=2)
        for cure in finding.cures:
            if (number := numbers[tuple(cure.edits)]) <= said:
                lines.append([(f"  Cure {number} helps here too.", "dim")])
                continue
            said = number
            lines += [
                [("  ", "text"), *line] for line in wrapped(cure_line(cure, number), width - 2, indent=4)
            ]
            # Never wrapped, so that it can be pasted.
            lines += [[(f"      {as_flags(cure.edits)}", "accent")]] * with_edits
        if not finding.cures:
            lines += wrapped([(f"  {finding.cure}", "dim")], width, indent=2)
    return lines
