"""What a finding is, and the one list of its kinds."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

from chaosplay.analysis.changes.moves.move import Move
from chaosplay.analysis.findings.case import Case
from chaosplay.core.text import plural
from chaosplay.core.trace.calls import Call
from chaosplay.programs.origins import Place
from chaosplay.programs.sites import Site


class Harm(IntEnum):
    """Findings are ranked by this, and then by how many calls they cost."""

    CAUTION = 0
    BEYOND_THE_CLIENT = 1
    """Calls were lost that no setting would have saved."""
    WASTE = 2
    BROKEN_GATE = 3
    LOST_CALLS = 4


class Severity(IntEnum):
    """What a finding means for an incident of an audit, whose verdict is that of its most severe."""

    NOTE = 0
    WARN = 1
    ENDLESS = 2
    """A call outlasted our watch. That fails, unless the provider is worse than the user assumes."""
    FAIL = 3


class Evidence(NamedTuple):
    """What a detector has found."""

    text: str
    size: float | None = None
    """The amount that a cure must shrink. With None, that is the number of calls that it cost."""
    harm: Harm | None = None
    """Replaces its kind's harm, where it does less than usual."""
    severity: Severity = Severity.NOTE
    """How severe it is in itself. The calls that it cost may make it more so."""
    brief: str = ""
    """A few words for an audit's row, where it has a severity."""
    site: Site | None = None
    """The program's site that it is about. With None, that is the one where a call met trouble."""
    place: Place | None = None
    """The line to look at, where that is not the site's own."""
    cure: str = ""
    """Replaces its kind's usual cure, where the evidence says more."""
    title: str = ""
    """Replaces its kind's title, where the evidence names the cause more closely."""


Detector = Callable[[Case, list[Call]], Evidence | None]


class FindingKind(NamedTuple):
    id: str
    title: str
    harm: Harm
    """Its rank when it has cost no call. Otherwise that is LOST_CALLS, unless it is BEYOND_THE_CLIENT."""
    usual_cure: str
    moves: tuple[Move, ...]
    detect: Detector
    figure: str
    """The figure that a slide shows large, when this is its first finding."""
    direct_move: Move | None = None
    """The move that mends the very thing named. Its cure leads those that only work around it."""
    last_resort: Move | None = None
    """A move that is tried only if none of the others helps."""

    @property
    def about(self) -> str:
        return " ".join((self.detect.__doc__ or "").split())


KINDS: dict[str, FindingKind] = {}


def finding(
    id: str,
    title: str,
    usual_cure: str,
    *moves: Move,
    harm: Harm = Harm.LOST_CALLS,
    figure: str = "answered",
    direct_move: Move | None = None,
    last_resort: Move | None = None,
) -> Callable[[Detector], Detector]:
    """Registers a detector, which is given the calls that it cost. With LOST_CALLS it needs some to run."""

    def register(detect: Detector) -> Detector:
        KINDS[id] = FindingKind(id, title, harm, usual_cure, moves, detect, figure, direct_move, last_resort)
        return detect

    return register


def some(calls: Sequence[Call]) -> str:
    """Names one call by its number, and several by their count."""
    return f"call {calls[0].id + 1}" if len(calls) == 1 else plural(len(calls), "call")
