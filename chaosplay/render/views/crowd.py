"""The crowd view: how calls ended over time, the requests behind them, and how long they took."""

from collections.abc import Collection

from chaosplay.core.text import seconds
from chaosplay.render.canvas.lines import Line, Piece, blank_lines, fitted, padded, side_by_side, width_of
from chaosplay.render.views import charts, strips
from chaosplay.render.views.charts import Band
from chaosplay.render.views.histogram import draw_histogram, scale_for
from chaosplay.render.views.layout import LEFT, LaneLayout
from chaosplay.render.views.panels import Panel, PanelsByRun, panels_of
from chaosplay.render.views.scene import Picture, Scale, Scene, Viewport

# From this width on, each chart has its legend beside it.
_WIDE = 76
_LEGEND_WIDTH = 21
# From this height on, a histogram stands beneath the charts.
_TALL = 28
_FOOTER_HEIGHT = 8
# With fewer rows, a histogram that leads stands alone.
_ROWS_FOR_BOTH = 14
_TALLEST_CHART = 14
# How the charts of a run share its rows.
_WEIGHTS = {"requests": 4, "outcomes": 4, "queue": 2}
# A chart is left out where each would have fewer rows than this. The queue goes first.
_ROWS_EACH_WITH_THE_QUEUE = 3.5
_LEAST_ROWS_EACH = 2
# In a lower picture, a second row of legend costs the charts too much.
_ROWS_FOR_A_FULL_LEGEND = 12
_ROWS_FOR_A_PREDICTED_BREAKER = 12


def draw_crowd(scene: Scene, view: Viewport, width: int, height: int, only: Collection[str] = ()) -> Picture:
    """Draws each chart that says something, or those in `only`: latency, requests, outcomes or queue."""
    is_wide = width >= _WIDE
    scale = LaneLayout(view.window or scene.extent(), scene.now, width, _LEGEND_WIDTH if is_wide else 1).scale
    if "latency" in only:
        return Picture(_histograms(scene, width, height)[:height], scale, LEFT, {}, [])
    cursor = _cursor_column(view, scale)
    header = strips.header(scene, scale, with_breaker=not scene.pinned)
    # In a comparison the breaker is the later run's, so it stands with that run's charts.
    breaker = strips.breaker_lanes(scene, scale) if scene.pinned else []
    if height < _ROWS_FOR_A_PREDICTED_BREAKER:
        breaker = breaker[:1]
    if cursor is not None:
        header[0][0] = f"{seconds(view.moment):<{LEFT}}", "accent!"
    runs = panels_of(scene, scale)

    room = height - len(header) - len(breaker)
    above: list[Line] = []
    below: list[Line] = []
    if only:
        runs = {title: _chosen(panels, only) for title, panels in runs.items()}
    elif _latency_matters_most(scene):
        if room < _ROWS_FOR_BOTH:
            return Picture(_histograms(scene, width, height)[:height], scale, LEFT, {}, [])
        # Five rows are kept for the outcomes.
        above = _histograms(scene, width, room - 5)
        *_, latest = runs.values()
        runs = {"": _chosen(latest, ["outcomes"])}
    elif height >= _TALL and not scene.pinned:
        below = [[], *_histograms(scene, width, _FOOTER_HEIGHT)]
    room -= len(above) + len(below)
    if not only:
        runs = _those_that_fit(runs, room if is_wide else room - 1)
    if not is_wide:
        # The legend goes above the axis, where no bar can touch it.
        legend = _legend_rows(runs, cursor, width, with_capacity=height >= _ROWS_FOR_A_FULL_LEGEND)
        above += legend
        room -= len(legend)
    lines = above + header + _stacked(runs, room, width, cursor) + breaker + below
    return Picture(lines[:height], scale, LEFT, {}, [])


def _cursor_column(view: Viewport, scale: Scale) -> int | None:
    if view.moment is None:
        return None
    column = scale.column(view.moment)
    return column if 0 <= column < scale.width else None


def _latency_matters_most(scene: Scene) -> bool:
    """Whether nearly every call is answered with few retries, and some take far longer than most."""
    if scene.pinned:
        trace = scene.pinned.trace
    elif scene.result.trace.ended:
        trace = scene.result.trace
    elif scene.expected:
        trace = scene.expected
    else:
        return False
    if trace.answered < 0.95 or scene.result.endless:
        return False
    summary = trace.summary()
    return summary.amplification < 1.2 and (summary.p99 or 0) > 2.5 * (summary.p50 or 0)


def _chosen(panels: list[Panel], names: Collection[str]) -> list[Panel]:
    """Picks panels by name. If those were left out for saying nothing, the first stands in for them."""
    return [panel for panel in panels if panel.chart.name in names] or panels[:1]


def _those_that_fit(runs: PanelsByRun, room: int) -> PanelsByRun:
    lesser = "outcomes" if _only_the_load_differs(runs) else "requests"
    for name, rows_each in (("queue", _ROWS_EACH_WITH_THE_QUEUE), (lesser, _LEAST_ROWS_EACH)):
        if room < rows_each * sum(map(len, runs.values())):
            runs = {title: _without(panels, name) for title, panels in runs.items()}
    return runs


def _only_the_load_differs(runs: PanelsByRun) -> bool:
    """Whether two runs answer as many calls, so that only their charts of requests can tell them apart."""
    panels = [panel for each in runs.values() for panel in each]
    answered = {panel.totals[0] for panel in panels if panel.chart.name == "outcomes"}
    return len(runs) > 1 and len(answered) == 1 and any(panel.chart.name == "requests" for panel in panels)


def _without(panels: list[Panel], name: str) -> list[Panel]:
    return [panel for panel in panels if panel.chart.name != name]


def _value_at(band: Band, column: int) -> float:
    value = band.measured[column]
    if value is None and band.predicted:
        value = band.predicted[column]
    return value or 0


def _legend(panel: Panel, cursor: int | None, height: int = 0) -> list[Line]:
    """Explains a chart's bands from the bottom up, with their values at the cursor if there is one.

    `height` is that of the chart, where the legend stands beside it. It then has room for totals.
    """
    chart = panel.chart
    is_beside = height > 0
    entries = []
    for band, total in zip(chart.bands, panel.totals, strict=True):
        # That no call was answered is worth saying.
        if not (total or charts.peak(band.predicted) or (is_beside and band.name == "answered")):
            continue
        figure, name = "", band.name
        if cursor is not None:
            figure = f" {charts.amount_label(_value_at(band, cursor))}{chart.unit}"
        elif is_beside:
            figure = f" {total:,}"
            if chart.name == "queue":
                name = "at its peak"
        entries.append([(band.glyph, band.role), (figure, "text!"), (f" {name}", band.role)])
    if capacity := charts.peak(chart.capacity):
        glyph = "_" if is_beside and chart.rows_below_capacity(height) else " "
        words = f"{charts.amount_label(capacity)}/s capacity"
        entries.append([(glyph, "text!"), (f" {words}" if is_beside else words, "text")])
    return entries


def _legend_rows(runs: PanelsByRun, cursor: int | None, width: int, with_capacity: bool) -> list[Line]:
    """Makes one legend for all the charts, in at most two rows."""
    by_name: dict[Piece, Line] = {}
    for panels in runs.values():
        for panel in panels:
            shown = panel if with_capacity else panel._replace(chart=panel.chart._replace(capacity=()))
            by_name |= {entry[-1]: entry for entry in _legend(shown, cursor)}
    rows: list[Line] = []
    for entry in by_name.values():
        if not rows or width_of(rows[-1] + entry) > width:
            rows.append([])
        rows[-1] += [*entry, (" ", "text")]
    return rows[:2]


def _stacked(runs: PanelsByRun, room: int, width: int, cursor: int | None) -> list[Line]:
    """Draws the runs one above the other, each with an equal share of the rows."""
    has_title_rows = len(runs) > 1 and room >= 8
    rows_each = room // max(1, len(runs))
    if has_title_rows:
        rows_each -= 1
    lines: list[Line] = []
    for title, panels in runs.items():
        if has_title_rows:
            lines.append([(f" {title} ", "text*")])
        for panel, height in zip(panels, _heights(panels, rows_each), strict=True):
            chart = panel.chart
            if title and not has_title_rows:
                chart = chart._replace(name=title)
            drawn = chart.draw(min(height, _TALLEST_CHART), cursor)
            lines += _with_legend(drawn, panel, cursor, width) if width >= _WIDE else drawn
    return padded(lines, room)


def _heights(panels: list[Panel], rows: int) -> list[int]:
    weights = [_WEIGHTS[panel.chart.name] for panel in panels]
    heights = [max(1, rows * weight // sum(weights)) for weight in weights]
    heights[0] += max(0, rows - sum(heights))
    return heights


def _with_legend(chart: list[Line], panel: Panel, cursor: int | None, width: int) -> list[Line]:
    upwards = _legend(panel, cursor, len(chart))[: len(chart)]
    legend = blank_lines(len(chart) - len(upwards)) + upwards[::-1]
    return [fitted(line, width) for line in side_by_side(chart, legend, width - _LEGEND_WIDTH + 1)]


def _histograms(scene: Scene, width: int, room: int) -> list[Line]:
    """Draws each run's histogram. They share one scale, which also covers the prediction."""
    traces = {"latency": scene.told.trace}
    if scene.pinned:
        traces = {"before": scene.pinned.trace, "after": scene.told.trace}
    on_one_scale = [trace for trace in (*traces.values(), scene.expected) if trace]
    scale = scale_for(on_one_scale, scene.time_limits, width)
    height = max(3, room // len(traces))
    role = "accent" if scene.result.begun else "accent~"
    lines: list[Line] = []
    for title, trace in traces.items():
        lines += draw_histogram(title, trace, scale, scene.time_limits, role, height)
    return lines
