"""Where in its window each modelled wait falls."""

import random

from chaosplay.libraries.profile import Window


class Jitter:
    """A fixed position, from 0 (every wait at its shortest) to 1, or a random one for each wait."""

    def __init__(self, position: float | random.Random) -> None:
        self._next = position.random if isinstance(position, random.Random) else lambda: position
        self.mattered = False

    def pick(self, window: Window) -> float:
        low, high = window
        if low == high:
            return low
        self.mattered = True
        return low + (high - low) * self._next()
