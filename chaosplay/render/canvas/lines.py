"""Lines of text in which each stretch has a role, and the ways to fit, wrap and arrange them."""

import re
from collections.abc import Iterable
from itertools import groupby, zip_longest

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from chaosplay.core.text import printable
from chaosplay.render.canvas.roles import without_block

Piece = tuple[str, str]
"""A stretch of text and its role. roles.py says how a role is written."""
Line = list[Piece]

_MEASURER = Console(width=80, color_system=None)
_HALF_HEIGHT = {"█": "▀", "▊": "▘"}
# A line never breaks at these spaces: between a number and its unit, and around an arrow between figures.
_BINDING_SPACE = re.compile(
    r"(?<=\d) (?=(?:ms|s|min|h|days?|calls?|requests?|attempts?|retries|chunks?|tokens?)\b)"
    r"| (?=→ [\d$])|(?<=→) (?=[\d$])"
)
# This stands in for such a space while a line is wrapped. `printable` lets it into no text.
_GLUE = "\uffff"
_SENTENCE_END = re.compile(r"[.?!](?= )")


def width_of(line: Line) -> int:
    return sum(cell_len(text) for text, _ in line)


def plain_text(line: Iterable[Piece]) -> str:
    """Returns a line's text without its roles."""
    return "".join(text for text, _ in line)


def spaces(count: int) -> Piece:
    return " " * count, "text"


def blank_lines(count: int) -> list[Line]:
    """Returns that many empty lines, and none for a count below one."""
    return [[] for _ in range(count)]


def padded(lines: list[Line], height: int) -> list[Line]:
    """Adds empty lines at the end, until there are at least `height`."""
    return lines + blank_lines(height - len(lines))


def indented(lines: Iterable[Line], indent: int) -> list[Line]:
    return [[spaces(indent), *line] for line in lines]


def fit(text: str, width: int) -> str:
    """Makes text exactly that wide, by padding it or by cutting it with an ellipsis."""
    if width <= 0:
        return ""
    text = printable(text)
    if cell_len(text) > width:
        text = chop_cells(text, max(2, width - 1))[0][: width - 1] + "…"
    return text + " " * (width - cell_len(text))


def fitted(line: Line, width: int) -> Line:
    """Makes a line exactly that wide, with an ellipsis if more than spaces had to go."""
    result: Line = []
    for position, (text, role) in enumerate(line):
        size = cell_len(text)
        if size >= width:
            rest = plain_text(line[position:]).rstrip()
            return [*result, (fit(rest, width), role)]
        result.append((text, role))
        width -= size
    return [*result, spaces(width)]


def wrapped(line: Line, width: int, indent: int = 0) -> list[Line]:
    """Wraps a line at its spaces. Each line returned begins with its indent, which is empty for the first."""
    whole = Text()
    for text, role in line:
        whole.append(printable(text), role)
    whole.plain = _BINDING_SPACE.sub(_GLUE, whole.plain)
    first = whole.wrap(_MEASURER, max(2, width))[0]
    rest = whole[len(first) :]
    rest = rest[len(rest) - len(rest.plain.lstrip()) :]
    lines = [[spaces(0), *_pieces_of(first)]]
    if rest:
        lines += indented(map(_pieces_of, rest.wrap(_MEASURER, max(2, width - indent))), indent)
    return lines


def _pieces_of(text: Text) -> Line:
    text.rstrip()
    plain = text.plain.replace(_GLUE, " ")
    return [(plain[span.start : span.end], str(span.style)) for span in text.spans]


def clipped(line: Line, width: int, height: int, indent: int = 0) -> list[Line]:
    """Wraps a line into at most `height` rows, with an ellipsis if it needs more."""
    lines = wrapped(line, width, indent)
    if len(lines) > height > 0:
        _, *overflow = lines[height]
        lines[height - 1] = fitted([*lines[height - 1], spaces(1), *overflow], width)
    return lines[:height]


def whole_sentences(line: Line, width: int, height: int) -> list[Line]:
    """Wraps as many of a paragraph's sentences as fit. Only a first one that is too long is cut."""
    lines = wrapped(line, width)
    if len(lines) <= height:
        return lines
    for place, (text, role) in reversed(list(enumerate(line))):
        for end in reversed(list(_SENTENCE_END.finditer(text))):
            lines = wrapped([*line[:place], (text[: end.end()], role)], width)
            if len(lines) <= height:
                return lines
    return clipped(line, width, height)


def centred(line: Line, width: int) -> Line:
    return fitted([spaces((width - width_of(line)) // 2), *line], width)


def progress_line(share: float, width: int) -> Line:
    done = round(width * min(1, share))
    return [("━" * done, "accent"), ("─" * (width - done), "faint")]


def side_by_side(left: list[Line], right: list[Line], left_width: int) -> list[Line]:
    empty: Line = []
    return [fitted(one, left_width) + other for one, other in zip_longest(left, right, fillvalue=empty)]


class Row:
    """One row of a picture, painted cell by cell. Whatever falls outside it is dropped."""

    __slots__ = ("glyphs", "roles", "width")

    def __init__(self, width: int) -> None:
        self.width = max(0, width)
        self.glyphs = [" "] * self.width
        self.roles = ["text"] * self.width

    def fill(self, start: int, end: int, glyph: str, role: str) -> None:
        start = max(0, start)
        end = min(self.width, end)
        if start < end:
            self.glyphs[start:end] = [glyph] * (end - start)
            self.roles[start:end] = [role] * (end - start)

    def put(self, at: int, glyph: str, role: str) -> None:
        if 0 <= at < self.width:
            self.glyphs[at] = glyph
            self.roles[at] = role

    def write(self, at: int, text: str, role: str) -> None:
        for letter in printable(text):
            size = cell_len(letter)
            if size and at >= 0 and at + size <= self.width:
                # A wide letter also takes the cell after it, which must then print nothing.
                self.fill(at, at + size, "", role)
                self.glyphs[at] = letter
            at += size

    def label(self, start: int, end: int, role: str, *texts: str, margin: int = 1) -> None:
        """Centres the first text that fits in the visible part of that stretch."""
        start = max(0, start)
        end = min(self.width, end)
        for text in texts:
            if text and cell_len(text) + 2 * margin <= end - start:
                self.write((start + end - cell_len(text)) // 2, text, role)
                return

    def copy_from(self, other: "Row", start: int, end: int) -> None:
        self.glyphs[start:end] = other.glyphs[start:end]
        self.roles[start:end] = other.roles[start:end]

    def halve(self) -> None:
        """Makes the bars half as high, so that they do not merge with those of the row beneath."""
        for at, glyph in enumerate(self.glyphs):
            if glyph in _HALF_HEIGHT:
                self.glyphs[at] = _HALF_HEIGHT[glyph]
            else:
                self.roles[at] = without_block(self.roles[at])

    def glyph_at(self, at: int) -> str | None:
        return self.glyphs[at] if 0 <= at < self.width else None

    def painted_columns(self) -> list[int]:
        return [at for at, glyph in enumerate(self.glyphs) if glyph != " "]

    def is_blank(self, start: int, end: int) -> bool:
        """Whether that stretch lies within the row, and nothing is painted on it."""
        return start >= 0 and end <= self.width and all(glyph == " " for glyph in self.glyphs[start:end])

    def is_clear(self, start: int, end: int) -> bool:
        """Whether nothing is painted on the part of that stretch that lies within the row."""
        return self.is_blank(max(0, start), min(self.width, end))

    def line(self) -> Line:
        line: Line = []
        start = 0
        for role, cells in groupby(self.roles):
            end = start + len(list(cells))
            line.append(("".join(self.glyphs[start:end]), role))
            start = end
        return line
