"""The figures of a run."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from chaosplay.core.trace.calls import BY_A_BACKUP
from chaosplay.core.trace.events import microseconds

PERCENTILES = {"p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99, "max": 1.0}
# A percentile is judged only with five samples beyond it.
SAMPLES_NEEDED = {"p50": 10, "p90": 50, "p95": 100, "p99": 500}


def percentile(ordered: Sequence[float], share: float) -> float:
    """Returns a percentile of sorted samples, by linear interpolation between the two nearest."""
    position = (len(ordered) - 1) * share
    below = int(position)
    above = min(below + 1, len(ordered) - 1)
    if position == below:
        return ordered[below]
    if ordered[above] == math.inf:
        return math.inf
    return microseconds(ordered[below] + (ordered[above] - ordered[below]) * (position - below))


@dataclass(frozen=True)
class Summary:
    """The figures of a run.

    Latencies are in seconds, over all finished calls, failed ones too. They are None until one has ended.
    """

    calls: int
    requests: int
    ok: int
    outcomes: dict[str, int]
    amplification: float
    abandoned: int
    wasted: float
    """Provider time spent on abandoned requests, up to the run's end."""
    waiting: float
    """The durations of all calls, added up."""
    elapsed: float
    degraded: dict[str, int]
    """How many calls were degraded, by reason."""
    samples: int
    mean: float | None
    p50: float | None
    p90: float | None
    p95: float | None
    p99: float | None
    max: float | None
    cold_start: float | None = None
    cost: float | None = None
    """What all requests cost, or None if no request met a price."""
    wasted_cost: float | None = None
    """The cost beyond what was needed, which is one reply for each step of an answered call."""

    @property
    def success(self) -> float:
        return self.ok / max(1, self.calls)


@dataclass
class Totals:
    """Counts over a whole run. A saved run holds those of the calls that an endless run has forgotten."""

    calls: int = 0
    requests: Counter[str] = field(default_factory=Counter)
    """How many requests reached each provider."""
    outcomes: Counter[str] = field(default_factory=Counter)
    degraded: Counter[str] = field(default_factory=Counter)
    """How many calls were degraded, by reason."""
    later_steps: int = 0
    """How many steps were begun after the first of their call."""
    abandoned: int = 0
    wasted: float = 0.0
    waiting: float = 0.0
    by_backup: int = 0
    """How many degraded calls had an answer: a backup's, or one that the program itself called degraded."""
    bills: int = 0
    cost: float = 0.0
    useful_cost: float = 0.0

    @property
    def fallbacks(self) -> int:
        """How many calls were seen to get their answer from a backup or another model."""
        return sum(count for reason, count in self.degraded.items() if reason.startswith(BY_A_BACKUP))

    def combined(self, other: "Totals", how: Callable[[Any, Any], Any]) -> "Totals":
        """Returns totals in which each count is `how(ours, theirs)`, such as their sum."""
        return Totals(**{name: how(ours, getattr(other, name)) for name, ours in vars(self).items()})
