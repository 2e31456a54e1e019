"""One moment of a run's story, and how much it matters."""

from enum import IntEnum
from typing import NamedTuple

NUMERALS = "①②③④⑤"
"""These mark the moments, in the story and on the time axis."""


class Weight(IntEnum):
    """How much a moment matters. If a run has too many moments, only the heaviest are told."""

    FILLER = 1
    """It is told only where the story would otherwise have fewer than three moments."""
    SLIGHT = 3
    BACKGROUND = 4
    MINOR = 5
    NOTABLE = 6
    MAJOR = 7
    DECISIVE = 8
    CAUSE = 9
    ENDING = 10


class Moment(NamedTuple):
    at: float
    text: str
    role: str
    weight: Weight
    order: float = 0
    """Puts cause before effect within an instant. An attempt has its number, and the rest fall between."""
