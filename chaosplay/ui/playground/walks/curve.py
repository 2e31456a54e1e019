"""Computes the focused knob's curve off the screen's thread, and walks along it."""

import contextlib
import time
from functools import partial

from chaosplay.analysis.sweep import Sweep, sweep
from chaosplay.core.errors import InputError
from chaosplay.core.jobs import Job
from chaosplay.core.keys.table import written
from chaosplay.render.canvas.lines import Line, wrapped
from chaosplay.render.views.curve import draw_curve, draw_small_curve
from chaosplay.scenario import edits
from chaosplay.scenario.document import Document
from chaosplay.ui.playground.implied_settings import with_implied_settings
from chaosplay.ui.playground.session import Session
from chaosplay.ui.widgets import knob_edits
from chaosplay.ui.widgets.adviser import SETTLES_AFTER
from chaosplay.ui.widgets.knobs import Knobs

# A larger load is swept only when the curve is the main view.
_MOST_CALLS_UNASKED = 5000
# A load with no end is swept for so many seconds.
_ENDLESS_LASTS = 60


def _turned(document: Document, path: str, value: object) -> Document:
    """Returns the document that turning the knob by hand would give, with an end to its load."""
    document = with_implied_settings(document.scenario, knob_edits.assigned(document, path, value))
    if document.scenario.load.endless:
        return document.with_value("load.duration", _ENDLESS_LASTS)
    return document


class Curve:
    def __init__(self, session: Session, knobs: Knobs) -> None:
        self._session = session
        self._knobs = knobs
        self._job: Job[Sweep] | None = None
        self._base = session.document
        self._path = ""
        """The key that is swept in the base document. It is empty for a knob with no curve."""
        self._looked_at: object = None
        """The document and the knob from which those two were worked out."""
        self._depends_on: object = None
        """All that the curve depends on, which is every key but its own."""
        self._unchanged_since = 0.0
        self._shown: object = None

    @property
    def title(self) -> str:
        return f"What {self._knobs.current.label} would do, as predicted"

    @property
    def busy(self) -> bool:
        return self._job is not None and not self.is_final

    @property
    def is_final(self) -> bool:
        return self._job is not None and self._job.done.is_set()

    def follow(self, may_work: bool, asked_for: bool) -> bool:
        """Starts or cancels the sweep as needed. Returns True if there is something new to draw."""
        self._follow_knob()
        if self._job and self._job.error and not isinstance(self._job.error, InputError):
            raise self._job.error
        if self.busy and not may_work:
            self.close()
        if self._job is None and self._path and may_work and (asked_for or self._is_worth_sweeping_unasked):
            work = partial(sweep, self._base, self._path, (), assign=_turned)
            self._job = Job(lambda job: work(job.publish, job.heartbeat))
        progress = (self._job.latest, self._job.error) if self._job else None
        shown_before = self._shown
        self._shown = self._looked_at, progress
        return self._shown != shown_before

    def close(self) -> None:
        if self._job:
            self._job.cancel()
        self._job = None

    @property
    def _is_worth_sweeping_unasked(self) -> bool:
        return time.monotonic() > self._unchanged_since + SETTLES_AFTER and not self._is_large

    @property
    def _is_large(self) -> bool:
        load = self._base.scenario.load
        calls = _ENDLESS_LASTS * (load.rate or 0) if load.endless else load.expected_calls
        return calls > _MOST_CALLS_UNASKED

    @property
    def _cannot_be_drawn(self) -> bool:
        return not self._path or (self._job is not None and self._job.error is not None)

    def _follow_knob(self) -> None:
        """Drops the curve if it is out of date. Turning its own knob does that only by leaving the curve."""
        document, knob = self._session.document, self._knobs.current
        if self._looked_at == (document, knob):
            return
        self._looked_at = document, knob
        self._base = document
        self._path = knob.path if knob.key and knob.knob_values else ""
        if knob.kind == "off":
            with contextlib.suppress(InputError):
                switched_on, self._path = knob_edits.switched_on(document, knob)
                self._base = self._session.with_implied_settings(switched_on)
        depends_on = (self._path, edits.put(self._base.keys, self._path, None)) if self._path else None
        if depends_on != self._depends_on or (knob.is_set and self._has_left_the_curve()):
            self.close()
            self._depends_on = depends_on
            self._unchanged_since = time.monotonic()

    def _has_left_the_curve(self) -> bool:
        found = self._latest()
        return found is not None and found.settled and _current_point(found) is None

    def _latest(self) -> Sweep | None:
        self._follow_knob()
        if self._job and self._job.latest:
            return self._job.latest._replace(current=self._knobs.current.value)
        return None

    def move(self, up: bool) -> None:
        """Sets the knob to the curve's next point, which near a cliff is finer than the knob's own values."""
        found = self._latest()
        at = _next_point(found, up) if found and found.settled else None
        if found is None or at is None:
            self._knobs.action_turn(up)
            return
        value = written(found.points[at].value)
        self._knobs.apply(lambda document: knob_edits.assigned(document, self._path, value))

    def draw(self, width: int, height: int) -> list[Line]:
        if found := self._latest():
            return draw_curve(found, width, height, _current_point(found))
        if self._cannot_be_drawn:
            why = "This knob has no curve. ↑ and ↓ pick another."
        elif self._session.busy:
            why = "The curve waits for the run."
        else:
            why = "Predicting…"
        return wrapped([(why, "dim")], width)

    def draw_small(self, width: int, height: int) -> tuple[str, list[Line]]:
        """Returns the small curve's title and its lines."""
        label = self._knobs.current.label
        if found := self._latest():
            figure, lines = draw_small_curve(found, _current_point(found), width, height)
            title = f"{figure}, by {label}" if figure else label
            return title, lines
        if self._cannot_be_drawn:
            why = "no curve for this knob"
        elif self._is_large and not self._job:
            why = "g draws its curve"
        else:
            why = "The curve waits for the run." if self._session.busy else "Predicting…"
        return label, [[(why, "dim")]]


def _current_point(found: Sweep) -> int | None:
    values = [point.value for point in found.points]
    return values.index(found.current) if found.current in values else None


def _next_point(found: Sweep, up: bool) -> int | None:
    at = _current_point(found)
    if at is None:
        return None
    at += 1 if up else -1
    return at if 0 <= at < len(found.points) else None
