"""How long calls took."""

from bisect import bisect_left

from chaosplay.report.draw.cells import Line, Row
from chaosplay.report.draw.scene import Scale
from chaosplay.text import seconds
from chaosplay.trace.trace import Trace

EIGHTHS = " ▁▂▃▄▅▆▇█"


def latency_line(trace: Trace, width: int) -> Line:
    summary = trace.summary()
    if not summary.samples:
        return [("no call has ended yet", "dim")]
    figures = [(name, seconds(getattr(summary, name))) for name in ("p50", "p95", "p99", "mean")]
    figures.append(("n", f"{summary.samples:,}"))
    if sum(len(name) + len(value) + 3 for name, value in figures) - 2 > width:
        figures = [(name, value.replace(" ", "")) for name, value in figures]
    return [piece for name, value in figures for piece in ((f"{name} ", "dim"), (f"{value}  ", "text!"))]


def draw_histogram(trace: Trace, limits: dict[str, float], role: str, width: int, height: int) -> list[Line]:
    """The figures, the bars, and an axis that marks the percentiles and the gate's limits."""
    ordered, summary = trace.durations, trace.summary()
    if not ordered:
        return [latency_line(trace, width)]
    longest = max([ordered[-1]] + [limit for limit in limits.values() if limit < 2 * ordered[-1]])
    scale = Scale(0.0, longest * 1.04 or 1.0, width)
    edges = [bisect_left(ordered, scale.moment(column) - 1e-9) for column in range(width + 1)]
    counts = [edges[column + 1] - edges[column] for column in range(width)]
    rows, tallest = [Row(width) for _ in range(max(1, height - 2))], max(counts, default=0)
    for column, count in enumerate(counts):
        # Even one call gets a mark: the tail is what this picture is for.
        level = max(1, round(count / tallest * len(rows) * 8)) if count else 0
        for floor, row in enumerate(reversed(rows)):
            row.put(column, EIGHTHS[min(8, max(0, level - 8 * floor))], role)
    for name, limit in limits.items():
        at = scale.column(limit)
        if at < width:
            for row in rows:
                if row.is_blank(at, at + 1):
                    row.put(at, "┊", "degraded")
            text = f"{name} limit"
            spots = (spot for spot in (at + 1, at - len(text)) if rows[0].is_blank(spot, spot + len(text)))
            if (spot := next(spots, None)) is not None:
                rows[0].write(spot, text, "degraded")
    axis, end = Row(width), seconds(scale.end)
    for name in ("p95", "p50", "p99"):
        at = scale.column(getattr(summary, name))
        for start, text in ((at, f"▲{name}"), (at - 3, f"{name}▲")):
            if axis.is_blank(max(0, start - 1), min(width, start + 5)) and 0 <= start <= width - 4:
                axis.write(start, text, "text")
                break
    for start, text in ((0, "0"), (width - len(end), end)):
        if axis.is_blank(max(0, start - 1), min(width, start + len(text) + 1)):
            axis.write(start, text, "dim")
    return [latency_line(trace, width), *(row.line() for row in rows), axis.line()]
