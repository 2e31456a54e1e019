"""A provider's delay: fixed, or drawn from a lognormal distribution."""

import math
from statistics import NormalDist
from typing import Self

from pydantic import model_validator

from chaosplay.keys import values
from chaosplay.keys.table import KeyProblem, Table, key
from chaosplay.text import seconds

_NORMAL = NormalDist()
_Z95 = _NORMAL.inv_cdf(0.95)

DELAYS = values.series("0s 100ms 250ms 500ms 1s 2s 3s 5s 10s 20s 30s 45s 1m 2m 5m")
LIMITS = values.series("1s 2s 3s 5s 10s 15s 20s 30s 45s 1m 2m 5m 10m")


class Lognormal(Table):
    p50: float = key(values.positive_duration, "The median delay.", default=...)
    p95: float = key(values.positive_duration, "The delay that one request in twenty exceeds.", default=...)

    @model_validator(mode="after")
    def _tail_is_longer(self) -> Self:
        if self.p95 < self.p50:
            raise KeyProblem("p95", f"must be at least p50 ({seconds(self.p50)}).")
        return self

    @property
    def mean(self) -> float:
        return self.p50 * math.exp((math.log(self.p95 / self.p50) / _Z95) ** 2 / 2)

    def quantile(self, share: float) -> float:
        drawn: float = self.p50 * (self.p95 / self.p50) ** (_NORMAL.inv_cdf(share) / _Z95)
        return round(drawn, 6)


def read_delay(value: object) -> float | Lognormal:
    return Lognormal.model_validate(value) if isinstance(value, dict) else values.duration(value)


def delay_label(delay: float | Lognormal) -> str:
    if isinstance(delay, Lognormal):
        return f"p50 {seconds(delay.p50)}, p95 {seconds(delay.p95)}"
    return seconds(delay)
