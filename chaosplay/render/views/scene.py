"""What a picture shows, and which part of it is in view."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from chaosplay.core.text import number
from chaosplay.core.trace.calls import Call
from chaosplay.core.trace.stats import PERCENTILES
from chaosplay.core.trace.trace import Trace
from chaosplay.engine.model.prediction import Prediction
from chaosplay.render.canvas.lines import Line, Row
from chaosplay.render.text.moments import moments_of
from chaosplay.render.text.moments.moment import NUMERALS, Moment
from chaosplay.results.result import Result
from chaosplay.scenario.gate import Limits

if TYPE_CHECKING:
    from chaosplay.analysis.findings.findings import Finding
    from chaosplay.analysis.gates.verdict import Check


MARKS = {"ok": "✓", "degraded": "↓", "error": "✗", "rejected": "⊘", "wrong": "!", "hung": "∞"}
GAVE_UP_MARK = "∅"
# The seconds between ticks that read well, up to half an hour. Whole hours follow.
_TICK_INTERVALS = (
    0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60,
    120, 300, 600, 1200, 1800,
)  # fmt: skip
_COLUMNS_PER_TICK = 8
_ENDLESS_WINDOW = 120.0
_LOPSIDED = 12


class Badge(NamedTuple):
    """How a call ended, as a mark and a word."""

    mark: str
    word: str


def badge_of(call: Call) -> Badge:
    """Tells a call that a backup rescued from one that gave up, though both count as degraded."""
    if call.outcome is None:
        return Badge("", "running")
    if call.answered_by_a_backup:
        return Badge(MARKS["degraded"], "backup")
    if call.outcome == "degraded" and not call.answered:
        return Badge(GAVE_UP_MARK, "gave up")
    return Badge(MARKS[call.outcome], call.outcome)


@dataclass
class Scene:
    """Everything that a picture may show of a run, at the moment `now`."""

    result: Result
    now: float = 0.0
    pinned: Result | None = None
    """An earlier run, drawn on the same axis."""
    limits: Limits | None = None
    findings: Sequence["Finding"] = ()
    checks: Sequence["Check"] = ()
    """How the result stands against the limits."""
    moments: Sequence[Moment] = ()
    """These are marked on the time axis."""
    most_moments: int = len(NUMERALS)
    hide_prediction: bool = False
    length: float = 0.0
    """How long the run is known to last, as in a replay."""
    whole: Trace | None = None
    """In a replay, the run to its end, so that the charts keep their scales."""
    note: str = ""
    """The scenario's own explanation, for rows that the timeline leaves free."""

    @property
    def prediction(self) -> Prediction | None:
        return None if self.hide_prediction else self.result.prediction

    @property
    def expected(self) -> Trace | None:
        return self.prediction.timeline if self.prediction else None

    @property
    def time_limits(self) -> dict[str, float]:
        """Returns the gate's limits on time, by the names that a picture gives them."""
        given = self.limits.given() if self.limits else {}
        shown = (*PERCENTILES, "worst_case")
        return {name.replace("_", " "): limit for name, limit in given.items() if name in shown}

    @property
    def run_count(self) -> int:
        return 2 if self.pinned else 1

    @property
    def lane_count(self) -> int:
        """Returns how many calls the run will have or, where that is not known, has so far."""
        prediction = self.result.prediction
        if prediction and prediction.runs:
            return max(len(self.result.calls), prediction.calls)
        if self.result.facts.calls_are_guessed or self.result.endless:
            return len(self.result.calls)
        return max(len(self.result.calls), int(self.result.scenario.load.expected_calls))

    @property
    def is_lopsided(self) -> bool:
        """Whether a lone call and its earlier run differ so much that one axis could not show both."""
        if not self.pinned or self.lane_count != 1:
            return False
        prediction = self.result.prediction
        if prediction:
            length = prediction.timeline.now
        else:
            length = self.length or (self.result.trace.now if self.result.trace.ended else 0)
        shorter, longer = sorted([length, self.pinned.trace.now])
        return 0 < _LOPSIDED * shorter <= longer

    @property
    def told(self) -> Result:
        """Returns the run whose story is told: the measured one or, until that begins, a predicted one."""
        if self.result.begun or not self.expected:
            return self.result
        return Result(self.result.scenario, self.expected)

    def with_moments(self) -> "Scene":
        moments = list(moments_of(self.told, self.now if self.result.begun else math.inf))
        while len(moments) > self.most_moments:
            moments.remove(min(moments, key=lambda moment: moment.weight))
        return replace(self, moments=moments)

    def frozen(self) -> "Scene":
        """Returns a copy that the run no longer changes."""
        return replace(self, result=replace(self.result, trace=Trace(self.result.trace.events)))

    def extent(self) -> tuple[float, float]:
        """Returns the stretch of time that shows everything or, of a run with no end, the latest part."""
        result = self.result
        if result.endless:
            return _latest_part(self.now)
        end = max(self.now, self.length, self.pinned.trace.now if self.pinned else 0)
        if prediction := self.prediction:
            end = max(end, prediction.timeline.now, prediction.max.high)
        elif result.scenario.load.duration and not result.facts.calls_are_guessed:
            end = max(end, result.scenario.load.duration * 1.05)
        elif not (result.trace.ended or self.length or end > self.now):
            # With nothing to say how long it will last, the axis grows in steps and not on every frame.
            end = 4 * 1.5 ** math.ceil(math.log(max(end, 4) / 4, 1.5))
        # A limit far beyond the run would squeeze the bars into a corner.
        end = max([end] + [limit for limit in self.time_limits.values() if limit < 2 * end])
        start = result.calls[0].start if result.facts.calls_are_guessed and result.calls else 0.0
        margin = 0.02 * (end - start) or 1.0
        return start, max(end, start) + margin


def _latest_part(now: float) -> tuple[float, float]:
    """Returns a window that keeps a quarter free for what is to come. It starts at half its length."""
    if now <= 0.75 * _ENDLESS_WINDOW / 2:
        return 0.0, _ENDLESS_WINDOW / 2
    start = max(0.0, now - 0.75 * _ENDLESS_WINDOW)
    return start, start + _ENDLESS_WINDOW


@dataclass
class Viewport:
    """How the user has zoomed, scrolled, sorted and filtered a picture."""

    window: tuple[float, float] | None = None
    """The stretch of time in view. None shows the whole run."""
    selected: int = 0
    follow: bool = True
    """Where the lanes do not all fit, keep the newest in view until the user selects one."""
    top: int = 0
    order: str = "start"
    only: str | None = None
    """An outcome to filter by."""
    moment: float | None = None
    """The crowd view's cursor."""
    around: float | None = None
    """Only the calls that were under way at this moment."""
    listed: list[int] = field(default_factory=list)
    """The ids of the calls as they were last filtered and sorted."""
    listed_for: object = None
    """What that list was made from, so that it is made again only when this changes."""

    @property
    def lists_every_call(self) -> bool:
        """Whether the calls are neither filtered nor sorted."""
        return self.order == "start" and not self.only and self.around is None


class Scale(NamedTuple):
    """Maps a stretch of time to columns."""

    start: float
    end: float
    width: int

    @property
    def cell(self) -> float:
        """Returns the seconds that one column stands for."""
        return (self.end - self.start) / max(1, self.width)

    def column(self, moment: float) -> int:
        return math.floor(min(max((moment - self.start) / self.cell + 1e-9, -1e6), 1e6))

    def moment(self, column: float) -> float:
        return self.start + column * self.cell

    def ticks(self) -> Iterator[tuple[int, str]]:
        """Yields the column and the label of each tick."""
        interval = _tick_interval(self.cell * _COLUMNS_PER_TICK)
        unit, size = _unit_for(interval)
        for tick in range(math.ceil(self.start / interval - 1e-9), math.floor(self.end / interval) + 1):
            yield self.column(tick * interval), f"{number(tick * interval / size, 3)}{unit}" if tick else "0s"

    def axis(self, moments: Sequence[Moment] = ()) -> Row:
        """Draws the moments' numerals, and the ticks that find room between them."""
        row = Row(self.width)
        first_free = 0
        for place, moment in enumerate(moments):
            at = self.column(moment.at)
            if 0 <= at <= self.width:
                # Each takes two cells, since many fonts draw it wider than one.
                last_free = self.width - 2 * (len(moments) - place) + 1
                at = min(max(at, first_free), last_free)
                row.put(at, NUMERALS[place], moment.role + "!")
                first_free = at + 2
        for at, text in self.ticks():
            if row.is_blank(max(0, at - 1), at + len(text) + 1):
                row.put(at, "▏", "faint")
                row.write(at + 1, text, "dim")
            elif row.glyph_at(at) != " " and row.is_blank(at + 1, at + len(text) + 3):
                # A numeral stands in for the tick.
                row.write(at + 2, text, "dim")
        return row


def _tick_interval(least: float) -> float:
    for interval in _TICK_INTERVALS:
        if interval >= least:
            return interval
    return 3600 * math.ceil(least / 3600)


def _unit_for(interval: float) -> tuple[str, int]:
    """Returns a unit's name, and its length in seconds."""
    if interval >= 3600:
        return "h", 3600
    if interval >= 60:
        return "min", 60
    return "s", 1


class Picture(NamedTuple):
    """A drawn timeline, with what is needed to tell where a click on it has landed."""

    lines: list[Line]
    scale: Scale
    left: int
    """The column at which the time axis starts."""
    lanes: dict[int, int]
    """For each row that belongs to a call, that call's position in the list of lanes."""
    calls: list[int] | range
    """The list of lanes, as call ids."""
