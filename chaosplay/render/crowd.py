"""The crowd view: requests against capacity, answers and queue over time, and the latency histogram."""

import math
from typing import NamedTuple

from chaosplay.provider.course import capacity_of
from chaosplay.render import charts, digits, strips
from chaosplay.render.cells import Line, fitted, side_by_side, width_of
from chaosplay.render.charts import Chart, Series
from chaosplay.render.histogram import draw_histogram, latency_line
from chaosplay.render.scene import Picture, Scale, Scene, Viewport
from chaosplay.render.strips import LEFT
from chaosplay.text import number, plural, seconds
from chaosplay.trace.trace import Trace

_FIGURES_WIDTH = 21


class _Panel(NamedTuple):
    heading: Line
    chart: Chart
    unit: str
    weight: int
    short_name: str = ""


class _Curves:
    def __init__(self, trace: Trace | None, scale: Scale, until: float, window: float) -> None:
        trace = trace or Trace()
        until = until if trace.calls else -1
        self.first = charts.rates(trace.first_requests, scale, until, window)
        self.total = charts.added(self.first, charts.rates(trace.retry_requests, scale, until, window))
        self.answers = charts.rates(trace.answers, scale, until, window)
        self.queue = charts.depths(trace.queue, scale, until)


def draw_crowd(scene: Scene, view: Viewport, width: int, height: int) -> Picture:
    result, scale = scene.result, Scale(*(view.window or scene.extent()), max(1, width - LEFT - 1))
    lines = strips.header(scene, scale)
    # A whole number of gaps between calls, or even arrivals would make the bars ripple.
    rate = result.scenario.load.rate
    window = max(scale.cell, min(1.0, 2 * scale.cell))
    window = math.ceil(window * rate - 1e-9) / rate if rate and window * rate > 0.2 else window
    now = _Curves(result.trace, scale, scene.now, window)
    expected = _Curves(scene.expected, scale, scene.expected.now if scene.expected else 0, window)
    before = _Curves(scene.pinned.trace, scale, scene.pinned.trace.now, window) if scene.pinned else None
    capacity = [capacity_of(each) for each in strips.scenario_by_column(scene, scale)]
    curves = [now, expected, *([before] if before else [])]
    busiest = charts.peak(*(each.total for each in curves))
    top = charts.ceiling(max(busiest, charts.peak(capacity) if charts.peak(capacity) < 3 * busiest else 0))
    capacity = [value if value and value <= top else None for value in capacity]
    most_answers = charts.ceiling(charts.peak(*(each.answers for each in curves)))
    deepest = charts.peak(*(each.queue for each in curves))
    cursor = None if view.moment is None else scale.column(view.moment)

    def title(name: str, series: Series, unit: str, key: Line) -> Line:
        at = cursor if cursor is not None and 0 <= cursor < len(series) else None
        value = series[at] if at is not None else None
        reading = f" {number(value, 1)}{unit} at {seconds(view.moment)}" if value is not None else ""
        line = [(name, "text!"), (reading + "  ", "accent!")]
        for start in range(0, len(key), 2):
            if width_of(line + key[start : start + 2]) <= width + 2:
                line += key[start : start + 2]
        return line

    key = [("■", "accent"), (" first attempts  ", "dim"), ("▓", "outer"), (" retries  ", "dim")]
    key += [("─", "text!"), (" capacity  ", "dim")] if any(capacity) else []
    key += [("•", "text!"), (" predicted  ", "dim")] if scene.prediction and result.begun else []
    key += [("■", "faint"), (" predicted  ", "dim")] if scene.prediction and not result.begun else []
    requests = Chart(now.first, "accent", top, now.total, expected.total, capacity)
    answers = Chart(now.answers, "ok", most_answers, (), expected.answers)
    if before:
        earlier = Chart(before.first, "accent", top, before.total, (), capacity)
        answered = Chart(before.answers, "ok", most_answers)
        panels = [
            _Panel(title("requests before", before.total, "/s", key[:4]), earlier, "/s", 4),
            _Panel(title("requests after", now.total, "/s", key[4:]), requests, "/s", 4),
            _Panel(title("answers before", before.answers, "/s", []), answered, "/s", 2, "answered"),
            _Panel(title("answers after", now.answers, "/s", []), answers, "/s", 2, "…and now"),
        ]
    else:
        panels = [
            _Panel(title("requests", now.total, "/s", key), requests, "/s", 7),
            _Panel(title("answers", now.answers, "/s", []), answers, "/s", 3, "answers"),
        ]
    if deepest and not before:
        queue = Chart(now.queue, "error", charts.ceiling(deepest), (), expected.queue)
        panels.append(_Panel(title("queue", now.queue, "", []), queue, "", 2, "queue"))

    room = height - len(lines)
    tall = min(10, max(5, room // (3 if scene.time_limits else 4)))
    footer_height = 0 if room < 6 else 1 if room < 15 + 4 * bool(before) else tall
    lines += _stacked(panels, room - footer_height, cursor)
    lines += _footer(scene, width, footer_height)
    return Picture(lines[:height], scale, LEFT, {}, [])


def _stacked(panels: list[_Panel], room: int, cursor: int | None) -> list[Line]:
    """Each chart gets rows by its weight. Where they are scarce, a one-row chart takes its name beside it."""
    roomy = room >= 3 * len(panels) + 2
    weights = [panel.weight for panel in panels]
    titled = [roomy or weight > 3 for weight in weights]
    rows = room - sum(titled)
    heights = [
        max(1, rows * weight // sum(weights)) if has_title else 1
        for weight, has_title in zip(weights, titled, strict=True)
    ]
    main = [at for at, weight in enumerate(weights) if weight == max(weights)]
    spare = (rows - sum(heights)) // len(main)
    lines: list[Line] = []
    for at, (heading, chart, unit, _, name) in enumerate(panels):
        drawn = chart.draw(max(1, heights[at] + spare * (at in main)), unit, cursor)
        if titled[at]:
            lines += [heading, *drawn]
        else:
            lines.append([(f"{name:<{LEFT - 1}}", "text!"), *drawn[0][1:]])
    return lines + [[]] * (room - len(lines))


def _footer(scene: Scene, width: int, height: int) -> list[Line]:
    measured = scene.result.begun
    trace = scene.result.trace if measured else scene.expected
    if not height or trace is None:
        return []
    summary = trace.summary()
    role = "model" if not measured else "outer" if summary.amplification > 1.2 else "accent"
    figure = f"{summary.amplification:.{2 if summary.amplification < 10 else 1}f}×"
    if height == 1:
        return [[(f" {figure} ", role + "*"), (" ", "text"), *latency_line(trace, width - len(figure) - 3)]]
    per = "step" if scene.result.scenario.load.steps > 1 else "call"
    left: list[Line] = [[(f"requests per {per}", "text!")]]
    left += [[(row, role)] for row in digits.medium(figure)]
    left.append([(plural(summary.requests, "request") if measured else "predicted", "dim")])
    right = draw_histogram(
        trace, scene.time_limits, "accent" if measured else "faint", width - _FIGURES_WIDTH - 1, height
    )
    return [fitted(line, width) for line in side_by_side(left, right, _FIGURES_WIDTH)]
