"""Rates and depths over time. A column costs two bisections, however many calls there are."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from chaosplay.core.text import number
from chaosplay.render.canvas.blocks import EIGHTHS
from chaosplay.render.canvas.lines import Line, Piece, Row
from chaosplay.render.canvas.roles import parse_role
from chaosplay.render.views.layout import LEFT, lane
from chaosplay.render.views.scene import Scale

Series = Sequence[float | None]
"""Has a value for each column, or None where nothing is known."""

_ROUND_NUMBERS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)
_PARTLY_FILLED = EIGHTHS[1:-1]


def rates(moments: list[float], scale: Scale, until: float, window: float) -> Series:
    """Counts moments per second, over the `window` that ends with each column."""
    values: list[float | None] = []
    for column in range(scale.width):
        end = scale.moment(column + 1)
        if end - scale.cell > until:
            values.append(None)
            continue
        # A window that reached beyond the present, or before the start, would make the rate look too low.
        end = max(min(end, until + 1e-6), window if until >= window else 0)
        values.append((bisect_left(moments, end) - bisect_left(moments, end - window)) / window)
    return values


def depths(queue: list[tuple[float, int]], scale: Scale, until: float) -> Series:
    """Reads the queue's depth at the end of each column."""
    values: list[float | None] = []
    for column in range(scale.width):
        if scale.moment(column) > until:
            values.append(None)
            continue
        changes = bisect_right(queue, (scale.moment(column + 1), math.inf))
        values.append(queue[changes - 1][1] if changes else 0)
    return values


def peak(series: Series) -> float:
    return max((value for value in series if value), default=0)


def _rounded_up(value: float) -> float:
    """Returns the least round number that is at least this large, for a chart's axis."""
    if value <= 0:
        return 1
    power = 10.0 ** math.floor(math.log10(value))
    return next(factor * power for factor in _ROUND_NUMBERS if factor * power >= value - 1e-9)


def amount_label(value: float) -> str:
    """Writes a rate or a depth: to a tenth or, from a thousand on, whole and with separators."""
    return f"{value:,.0f}" if value >= 1000 else number(value, 1)


def _tick_label(value: float) -> str:
    if value >= 100:
        return f"{int(number(value, 0)):,}"
    return number(value, 1 if value >= 1 else 2)


class Band(NamedTuple):
    name: str
    glyph: str
    role: str
    measured: Series
    predicted: Series = ()
    """This is drawn faded, where nothing is measured yet."""


def tallest(bands: Sequence[Band]) -> float:
    """Returns the height of the highest column of stacked bands, measured or predicted."""
    measured = [band.measured for band in bands if band.measured]
    predicted = [band.predicted for band in bands if band.predicted]
    columns = [*zip(*measured, strict=True), *zip(*predicted, strict=True)]
    return max((sum(filter(None, column)) for column in columns), default=0)


class Chart(NamedTuple):
    """A chart of bands that are stacked from the bottom up."""

    name: str
    bands: Sequence[Band]
    peak: float
    unit: str = "/s"
    capacity: Series = ()
    highest_count: int | None = None
    """If given, it labels the chart in place of a value on the axis, which would be taken for the peak."""

    def _per_row(self, height: int) -> float:
        # Some of the top row stays empty, so that no bar touches what is above the chart.
        return _rounded_up(self.peak / (height - 0.3))

    def rows_below_capacity(self, height: int) -> int:
        """Places the capacity's line. 0 means no line, as where it is far below or far above the bars."""
        capacity = peak(self.capacity)
        if capacity >= 3 * self.peak:
            return 0
        return min(height - 1, math.floor(capacity / self._per_row(height)))

    def draw(self, height: int, cursor: int | None) -> list[Line]:
        rows_below = self.rows_below_capacity(height)
        if rows_below:
            # The capacity falls exactly between two rows, so a bar crosses its line only by exceeding it.
            capacity = peak(self.capacity)
            top = capacity / rows_below * height
        else:
            capacity = 0
            top = height * self._per_row(height)
        width = len(self.bands[0].measured)
        upwards = [Row(width) for _ in range(height)]
        for column in range(width):
            self._paint_column(upwards, column, 8 * height / top, capacity)
            if rows_below and self.capacity[column] == capacity:
                _paint_capacity(upwards[rows_below], column)
        if cursor is not None and 0 <= cursor < width:
            for row in upwards:
                _paint_cursor(row, cursor)
        labels = self._labels(height, top, rows_below)
        lines = [
            lane([(f"{label:>{LEFT - 1}}", role), ("▕", "faint")], row)
            for (label, role), row in zip(labels, upwards, strict=True)
        ]
        return lines[::-1]

    def _labels(self, height: int, top: float, rows_below_capacity: int) -> list[Piece]:
        """Labels the rows, from the bottom up, with one value and the chart's name."""
        top_row = height - 1
        if rows_below_capacity:
            # The capacity's line runs along the foot of this row.
            tick, rows_filled = rows_below_capacity, rows_below_capacity
        else:
            # A bar that fills this row has this value.
            tick = max(0, top_row - 1)
            rows_filled = tick + 1
        labels = [("", "dim")] * height
        value = f"{_tick_label(top * rows_filled / height)}{self.unit}"
        if rows_below_capacity and len(f"cap {value}") < LEFT:
            value = f"cap {value}"
        if self.highest_count is not None:
            value = f"max {self.highest_count:,}"
            if len(value) >= LEFT:
                value = f"{self.highest_count:,}"
        labels[tick] = value, "dim"
        labels[0 if tick == top_row else top_row] = self.name, "text!"
        return labels

    def _paint_column(
        self, upwards: list[Row], column: int, eighths_per_unit: float, capacity: float
    ) -> None:
        is_measured = self.bands[0].measured[column] is not None
        # Each band with its lower and upper edge, in eighths of a row.
        stack: list[tuple[int, int, Band]] = []
        edge, total = 0, 0.0
        for band in self.bands:
            series = band.measured if is_measured else band.predicted
            value = series[column] if series else None
            if not value:
                continue
            total += value
            # Rounding must hide neither a band nor an excess over the capacity.
            is_over = capacity and total > capacity + 1e-9
            least = round(capacity * eighths_per_unit) + 1 if is_over else 1
            upper = max(least, round(total * eighths_per_unit))
            stack.append((edge, upper, band))
            edge = upper
        for floor, row in enumerate(upwards[: math.ceil(edge / 8)]):
            low = 8 * floor
            band = _band_that_fills(stack, low, low + 8)
            glyph = band.glyph if edge >= low + 8 else EIGHTHS[edge - low]
            row.put(column, glyph, band.role if is_measured else band.role + "~")


def _band_that_fills(stack: list[tuple[int, int, Band]], low: int, high: int) -> Band:
    """Returns the band that fills most of a cell, since a cell holds only one glyph."""
    if len(stack) == 1:
        return stack[0][2]
    shares = [min(high, upper) - max(low, lower) for lower, upper, _ in stack]
    return stack[shares.index(max(shares))][2]


def _paint_capacity(row: Row, column: int) -> None:
    glyph = row.glyphs[column]
    # The top of a bar that only just exceeds the capacity must stay visible.
    if glyph not in _PARTLY_FILLED:
        row.put(column, "_", "text!" if glyph == " " else row.roles[column] + "*")


def _paint_cursor(row: Row, column: int) -> None:
    if row.glyphs[column] in " _":
        row.put(column, "│", "text!")
    else:
        row.put(column, "│", parse_role(row.roles[column]).colour + "*")
