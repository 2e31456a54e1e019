"""Turns a run's trace into the charts of the crowd view: its requests, its outcomes and its queue."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from chaosplay.core.trace.events import Outcome
from chaosplay.core.trace.trace import Trace
from chaosplay.provider.reply_timing import capacity_of
from chaosplay.render.views import charts, strips
from chaosplay.render.views.charts import Band, Chart, Series
from chaosplay.render.views.scene import Scale, Scene
from chaosplay.scenario.schema import Scenario

# The name and the glyph of each band, from the bottom of the stack up.
_OUTCOME_BANDS: dict[Outcome, tuple[str, str]] = {
    "ok": ("answered", "█"),
    "degraded": ("degraded", "▞"),
    "wrong": ("wrong", "▚"),
    "error": ("failed", "▓"),
    "hung": ("hung", "∞"),
    "rejected": ("rejected", "░"),
}
# A chart takes its width from its lowest band, so those have values even when nothing happened.
_LOWEST_BANDS = ("first tries", "answered")
# As the time up to which a trace is known, this leaves every column unknown.
_NOTHING_KNOWN = -1


class Panel(NamedTuple):
    chart: Chart
    totals: list[int]
    """For each band, its count over the whole run."""


PanelsByRun = dict[str, list[Panel]]
"""By each run's title: "before" and "after", or the empty title where there is one run."""


def panels_of(scene: Scene, scale: Scale) -> PanelsByRun:
    """Makes the charts of each run. They share their scales, and one that says nothing in any is left out."""
    result = scene.result
    window = _window(scale, result.scenario.load.rate)

    def of_ended(trace: Trace, scenario: Scenario) -> list[Panel]:
        return _Reader(trace, trace.now, None, scale, window).panels([scenario] * scale.width)

    reader = _Reader(result.trace, scene.now, scene.expected, scale, window)
    present = reader.panels(strips.scenario_by_column(scene, scale))
    runs = {"": present}
    if scene.pinned:
        runs = {"before": of_ended(scene.pinned.trace, scene.pinned.scenario), "after": present}
    on_one_scale = list(runs.values())
    if scene.whole:
        on_one_scale.append(of_ended(scene.whole, result.scenario))

    kept: PanelsByRun = {title: [] for title in runs}
    for place, panel in enumerate(present):
        alike = [panels[place].chart for panels in on_one_scale]
        highest = max(charts.tallest(chart.bands) for chart in alike)
        if _says_something(panel.chart, alike, highest):
            for title, panels in runs.items():
                chart, totals = panels[place]
                kept[title].append(Panel(chart._replace(peak=highest), totals))
    return kept


def _window(scale: Scale, rate: float | None) -> float:
    """Returns the seconds over which each column's rate is taken."""
    window = max(scale.cell, min(1.0, 2 * scale.cell))
    if rate and window * rate > 0.2:
        # It is a whole number of gaps between calls, or even arrivals would make the bars ripple.
        return math.ceil(window * rate - 1e-9) / rate
    return window


def _says_something(chart: Chart, alike: Sequence[Chart], highest: float) -> bool:
    if chart.name == "outcomes":
        return True
    if not highest:
        return False
    if chart.name == "requests":
        # With no retries and no capacity, the requests only repeat the load.
        return any(chart.capacity) or any(charts.tallest(each.bands[1:]) for each in alike)
    return True


class _Reader:
    """Reads bands from a trace up to `now`, and from its prediction for the time after that."""

    def __init__(self, trace: Trace, now: float, expected: Trace | None, scale: Scale, window: float) -> None:
        self._trace = trace
        self._expected = expected or Trace()
        self._scale = scale
        self._window = window
        self._measured_until = now if trace.calls else _NOTHING_KNOWN
        self._predicted_until = self._expected.now if self._expected.calls else _NOTHING_KNOWN

    def panels(self, scenario_by_column: list[Scenario]) -> list[Panel]:
        trace, expected = self._trace, self._expected
        counted = trace if trace.calls else expected
        requests = [
            self._rate_band("first tries", "█", "accent", trace.first_requests, expected.first_requests),
            self._rate_band("retries", "▒", "outer", trace.retry_requests, expected.retry_requests),
        ]
        outcomes = [
            self._rate_band(name, glyph, outcome, trace.ends[outcome], expected.ends[outcome])
            for outcome, (name, glyph) in _OUTCOME_BANDS.items()
        ]
        capacity = _capacity(scenario_by_column, self._scale)
        deepest = counted.deepest_queue
        return [
            Panel(
                Chart("requests", requests, peak=0, capacity=capacity),
                [len(counted.first_requests), len(counted.retry_requests)],
            ),
            Panel(Chart("outcomes", outcomes, peak=0), [len(counted.ends[name]) for name in _OUTCOME_BANDS]),
            Panel(
                Chart("queue", [self._queue_band()], peak=0, unit=" deep", highest_count=deepest), [deepest]
            ),
        ]

    def _rate_band(
        self, name: str, glyph: str, role: str, measured: list[float], predicted: list[float]
    ) -> Band:
        if not (measured or predicted or name in _LOWEST_BANDS):
            return Band(name, glyph, role, ())
        so_far = charts.rates(measured, self._scale, self._measured_until, self._window)
        if self._trace.ended:
            return Band(name, glyph, role, so_far)
        coming = charts.rates(predicted, self._scale, self._predicted_until, self._window)
        return Band(name, glyph, role, so_far, coming)

    def _queue_band(self) -> Band:
        so_far = charts.depths(self._trace.queue, self._scale, self._measured_until)
        if self._trace.ended:
            return Band("queued", "█", "dim", so_far)
        coming = charts.depths(self._expected.queue, self._scale, self._predicted_until)
        return Band("queued", "█", "dim", so_far, coming)


def _capacity(scenario_by_column: list[Scenario], scale: Scale) -> Series:
    """Returns the provider's capacity in each column. It has none while a fault takes every request."""
    values: list[float | None] = []
    for column, scenario in enumerate(scenario_by_column):
        moment = scale.moment(column + 0.5)
        is_down = any(fault.takes_every_request and fault.covers(moment) for fault in scenario.server.faults)
        values.append(None if is_down else capacity_of(scenario))
    return values
