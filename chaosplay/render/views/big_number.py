"""Figures in large digits, each over its caption."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from chaosplay.core.text import money
from chaosplay.render.canvas import digits
from chaosplay.render.canvas.lines import Line, centred, width_of, wrapped

ARROW = " → "
"""Stands in a big number's digits between an earlier value and the present one."""

_Font = Callable[[str], list[str]]
_SHORT_FONTS: tuple[_Font, ...] = (digits.medium, digits.plain)
_FONTS: tuple[_Font, ...] = (digits.tall, digits.slim, *_SHORT_FONTS)
# The columns between figures that stand side by side: at least, and at most this many more.
_LEAST_GAP = 4
_MOST_EXTRA_GAP = 12


class BigNumber(NamedTuple):
    digits: str
    caption: str
    unit: str = ""
    """For a time, the unit of its digits. The caption begins with it."""


def dollar_digits(amount: float) -> str:
    """Writes money for the large fonts, which have neither a dollar sign nor a comma."""
    return money(amount).removeprefix("$").replace(",", "")


def in_font(font: _Font, text: str, role: str) -> list[Line]:
    return [[(row, role)] for row in font(text)]


def _joined(blocks: Sequence[list[Line]]) -> list[Line]:
    """Sets blocks of equal height next to each other."""
    return [[piece for line in row for piece in line] for row in zip(*blocks, strict=True)]


def _arrow(height: int) -> list[Line]:
    # An arrow of blocks would read as a plus.
    return [[(" ━━▶ " if row == height // 2 else "     ", "text!")] for row in range(height)]


def _arrangements(text: str, role: str, font: _Font) -> list[list[Line]]:
    """Returns the ways to set a figure in one font, the best first. A change may take two rows."""
    was, arrow, now = text.rpartition(ARROW)
    present = in_font(font, now, role)
    if not arrow:
        return [present]
    earlier = in_font(font, was, "outer")
    change = _joined([_arrow(len(present)), present])
    return [_joined([earlier, change]), [*earlier, [], *change]]


def draw_big_number(shown: BigNumber, role: str, width: int, height: int) -> list[Line]:
    """Draws one figure in the largest digits that fit."""
    caption = wrapped([(shown.caption, "text!")], width) if shown.caption else []
    for font in _FONTS:
        for rows in _arrangements(shown.digits, role, font):
            lines = [*rows, [], *caption]
            if max(map(width_of, rows)) <= width and len(lines) <= height:
                return [centred(line, width) for line in lines]
    return [centred([(shown.digits, role + "!")], width)]


def draw_big_numbers(figures: Sequence[tuple[BigNumber, str]], width: int, tall: bool) -> list[Line]:
    """Draws figures side by side, each in its role, in the largest digits that fit."""
    gap: list[Line] = [[]] if tall else []
    fonts = _FONTS if tall else _SHORT_FONTS
    for font in fonts:
        blocks = [
            [*in_font(font, each.digits, role), *gap, [(each.caption, "text!")]] for each, role in figures
        ]
        needs = [max(map(width_of, block)) + _LEAST_GAP for block in blocks]
        if sum(needs) <= width:
            break
    extra = max(0, min((width - sum(needs)) // len(needs), _MOST_EXTRA_GAP))
    columns = [
        [centred(line, need + extra) for line in block] for block, need in zip(blocks, needs, strict=True)
    ]
    return [centred(line, width) for line in _joined(columns)]
