"""Writes findings.md from the registry."""

from pathlib import Path

from chaosplay.analysis.findings import findings
from chaosplay.analysis.findings.registry import Harm

PAGE = Path(__file__).with_name("findings.md")
HEADINGS = {
    Harm.LOST_CALLS: "Why calls were lost",
    Harm.BROKEN_GATE: "Why a gate failed",
    Harm.WASTE: "Waste",
    Harm.BEYOND_THE_CLIENT: "Losses that no setting prevents",
    Harm.CAUTION: "Cautions",
}


def page():
    parts = [
        "# Findings",
        "Written from the registry by `docs/make_findings.py`. "
        "The ids are stable. A run's findings come in the\n"
        "order of these sections, except that one that lost calls is ranked with the first. "
        "[advice.md](advice.md) explains cures.",
    ]
    for harm, heading in HEADINGS.items():
        kinds = [kind for kind in findings.KINDS.values() if kind.harm == harm]
        rows = [f"| `{kind.id}` | **{kind.title}.** {kind.about} | {kind.usual_cure} |" for kind in kinds]
        parts += [f"## {heading}", "\n".join(["| Id | Meaning | Usual cure |", "|---|---|---|", *rows])]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
