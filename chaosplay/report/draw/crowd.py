"""The crowd view: requests against capacity, answers and queue over time, and the latency histogram."""

import math

from chaosplay.report.draw import charts, digits, strips
from chaosplay.report.draw.cells import Line, fitted, side_by_side, width_of
from chaosplay.report.draw.charts import Chart, Series
from chaosplay.report.draw.histogram import draw_histogram, latency_line
from chaosplay.report.draw.scene import Picture, Scale, Scene, Viewport
from chaosplay.report.draw.strips import LEFT
from chaosplay.scenario.delay import Lognormal
from chaosplay.scenario.schema import Scenario
from chaosplay.text import number, plural, seconds
from chaosplay.trace.trace import Trace

_FIGURES_WIDTH = 21


def capacity_of(scenario: Scenario) -> float | None:
    """Requests a second that the provider can answer when healthy."""
    server, limits = scenario.server, []
    delay = server.delay
    if isinstance(delay, Lognormal):
        delay = delay.p50 * math.exp((math.log(delay.p95 / delay.p50) / 1.645) ** 2 / 2)
    work = delay + server.chunks * server.chunk_interval * scenario.client.stream
    if server.slots and work:
        limits.append(server.slots / work)
    if server.rate_limit:
        limits.append(server.rate_limit.requests / server.rate_limit.period)
    return min(limits, default=None)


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
    panels: list[tuple[Line, Chart, str, int]] = []
    if before:
        panels.append(
            (
                title("requests before", before.total, "/s", key[:4]),
                Chart(before.first, "accent", top, before.total, (), capacity),
                "/s",
                4,
            )
        )
    heading = title("requests after" if before else "requests", now.total, "/s", key[4:] if before else key)
    panels.append(
        (
            heading,
            Chart(now.first, "accent", top, now.total, expected.total, capacity),
            "/s",
            4 if before else 7,
        )
    )
    if before:
        panels.append(
            (
                title("answers before", before.answers, "/s", []),
                Chart(before.answers, "ok", most_answers),
                "/s",
                2,
            )
        )
    heading = title("answers after" if before else "answers", now.answers, "/s", [])
    panels.append(
        (heading, Chart(now.answers, "ok", most_answers, (), expected.answers), "/s", 2 if before else 3)
    )
    if deepest and not before:
        queue = Chart(now.queue, "error", charts.ceiling(deepest), (), expected.queue)
        panels.append((title("queue", now.queue, "", []), queue, "", 2))

    room = height - len(lines)
    footer_height = (
        0
        if room < 6
        else 1
        if room < 15 + 4 * bool(before)
        else min(10, max(5, room // (3 if scene.time_limits else 4)))
    )
    lines += _stacked(panels, room - footer_height, cursor)
    lines += _footer(scene, width, footer_height)
    return Picture(lines[:height], scale, LEFT, {}, [])


def _stacked(panels: list[tuple[Line, Chart, str, int]], room: int, cursor: int | None) -> list[Line]:
    """Each chart gets rows by its weight. Where they are scarce, a one-row chart takes its name beside it."""
    roomy = room >= 3 * len(panels) + 2
    titled = [roomy or weight > 3 for *_, weight in panels]
    rows = room - sum(titled)
    weights = [weight for *_, weight in panels]
    heights = [
        max(1, rows * weight // sum(weights)) if has_title else 1
        for weight, has_title in zip(weights, titled, strict=True)
    ]
    main = [at for at, weight in enumerate(weights) if weight == max(weights)]
    spare = (rows - sum(heights)) // len(main)
    lines: list[Line] = []
    for at, (heading, chart, unit, _) in enumerate(panels):
        drawn = chart.draw(max(1, heights[at] + spare * (at in main)), unit, cursor)
        if titled[at]:
            lines += [heading, *drawn]
        else:
            name = heading[0][0].replace("answers before", "answered").replace("answers after", "…and now")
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
