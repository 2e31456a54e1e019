"""Rates and depths over time. A column costs two bisections, however many calls there are."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from chaosplay.render.cells import Line, Row
from chaosplay.render.histogram import EIGHTHS
from chaosplay.render.scene import Scale
from chaosplay.render.strips import LEFT
from chaosplay.text import number

Series = Sequence[float | None]
"""A value for each column; None where nothing is known."""


def rates(moments: list[float], scale: Scale, until: float, window: float) -> Series:
    """Per second, over the `window` that ends with each column."""
    values: list[float | None] = []
    for column in range(scale.width):
        end = scale.moment(column + 1)
        if end - scale.cell > until:
            values.append(None)
            continue
        end = max(min(end, until + 1e-6), window if until >= window else 0)
        values.append((bisect_left(moments, end) - bisect_left(moments, end - window)) / window)
    return values


def depths(queue: list[tuple[float, int]], scale: Scale, until: float) -> Series:
    found = (bisect_right(queue, (scale.moment(column + 1), math.inf)) for column in range(scale.width))
    return [
        None if scale.moment(column) > until else queue[count - 1][1] if count else 0
        for column, count in enumerate(found)
    ]


def added(one: Series, other: Series) -> Series:
    return [None if a is None else a + (b or 0) for a, b in zip(one, other, strict=True)]


def peak(*all_series: Series) -> float:
    return max((value for series in all_series for value in series if value), default=0)


def ceiling(value: float) -> float:
    """A round top for a chart's axis."""
    if value <= 0:
        return 1
    power = 10.0 ** math.floor(math.log10(value))
    return next(
        step * power for step in (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10) if step * power >= value - 1e-9
    )


class Chart(NamedTuple):
    base: Series
    role: str
    top: float
    total: Series = ()
    """With what is stacked on the base, which is drawn hatched."""
    predicted: Series = ()
    capacity: Series = ()

    def draw(self, height: int, unit: str, cursor: int | None) -> list[Line]:
        rows = [Row(len(self.base)) for _ in range(height)]
        for column in range(len(self.base)):
            self._column(rows[::-1], column)
            for row in rows if column == cursor else ():
                role = "text!" if row.glyphs[column] == " " else row.roles[column].rstrip("*!") + "*"
                row.put(column, "│", role)
        top = f"{self.top:,.0f}" if self.top >= 10 else number(self.top)
        labels = [f"{top}{unit}", *[""] * (height - 2), "0"] if height > 1 else [f"{top}{unit}"]
        return [
            [(f"{label:>{LEFT - 2}} ", "dim"), ("▕", "faint"), *row.line()]
            for label, row in zip(labels, rows, strict=True)
        ]

    def _column(self, upwards: list[Row], column: int) -> None:
        height = len(upwards)
        base = self.base[column]
        total = self.total[column] if self.total else base
        predicted = self.predicted[column] if self.predicted else None

        def eighths(value: float) -> int:
            return max(1, round(value / self.top * height * 8)) if value else 0

        if base is None or total is None:
            for floor, row in enumerate(upwards):
                row.put(column, EIGHTHS[min(8, max(0, eighths(predicted or 0) - 8 * floor))], "faint")
        else:
            solid, stacked = eighths(base), eighths(total)
            # A cell holds one glyph, so where retries are drawn both parts end on whole cells.
            floors = range(round(solid / 8), round(stacked / 8)) if stacked - solid >= 4 else range(0)
            if stacked - solid >= 1 and total > base * 1.02:
                solid = 8 * round(solid / 8) if floors or solid >= 4 else solid
            for floor, row in enumerate(upwards):
                if floor in floors:
                    row.put(column, "▓", "outer")
                elif solid > 8 * floor:
                    row.put(column, EIGHTHS[min(8, solid - 8 * floor)], self.role)
                elif not floors and total > base * 1.02 and solid == 8 * floor:
                    row.put(column, EIGHTHS[min(4, max(1, stacked - eighths(base)))], "outer")
        if self.capacity and (capacity := self.capacity[column]):
            self._over(upwards, column, (eighths(capacity) - 1) // 8, "─", "text")
        if predicted and base is not None and column % 3 == 1:
            self._over(upwards, column, max(0, round(eighths(predicted) / 8) - 1), "•", "text")

    def _over(self, upwards: list[Row], column: int, floor: int, glyph: str, role: str) -> None:
        row = upwards[min(floor, len(upwards) - 1)]
        if row.glyphs[column] in "▁▂▃▄" or (len(upwards) < 3 and row.glyphs[column] != " "):
            # The data comes first.
            return
        filled = row.glyphs[column] in "▅▆▇█▓" or row.roles[column].endswith("*")
        row.put(column, glyph, row.roles[column].rstrip("*") + "*" if filled else role + "!")
