"""The `[gate]` table: limits that a run must keep."""

from typing import Annotated, Any

from pydantic import Field

from chaosplay.core.errors import InputError
from chaosplay.core.keys import values
from chaosplay.core.keys.delay import LIMITS
from chaosplay.core.keys.table import Table, key, named, options
from chaosplay.core.text import nearest, quoted

ASSUMPTIONS = ("timeouts", "retry_after", "any")
"""The worst cases that can be computed, each named for what the provider is assumed to do."""


def _time_limit(help: str) -> Any:
    return key(values.positive_duration, help, LIMITS, "off")


class Limits(Table):
    """The limits of a gate, or of one of its tiers. One that is None is not judged."""

    worst_case: float | None = _time_limit(
        "The longest that a call may ever take: by its settings, and in this run."
    )
    assume: str | None = options(
        "What worst_case assumes of the provider: silence, a long Retry-After, or anything.",
        *ASSUMPTIONS,
        left_out="timeouts",
    )
    p50: float | None = _time_limit("Half of the calls must end within this time. Needs 10 calls.")
    p90: float | None = _time_limit("90% of calls must end within this time. Needs 50 calls.")
    p95: float | None = _time_limit("95% of calls must end within this time. Needs 100 calls.")
    p99: float | None = _time_limit("99% of calls must end within this time. Needs 500 calls.")
    max: float | None = _time_limit("Every call must end within this time.")
    cold_start: float | None = _time_limit(
        "The most real time to import the library, build the client and make one call."
    )
    amplification: float | None = key(
        values.real(0, 10**6),
        "The most requests for each LLM call, on average. 1 means no retries.",
        (1.1, 1.5, 2, 3, 5),
        "off",
    )
    success: float | None = key(
        values.share,
        "The least share of calls that the primary provider must answer in full.",
        ("50%", "90%", "95%", "99%"),
        "off",
    )
    answered: float | None = key(
        values.share,
        "The least share of calls that must be answered, by the primary or a backup.",
        ("50%", "90%", "95%", "99%"),
        "off",
    )
    cost: float | None = key(
        values.money,
        "What a call costs on average, at most. Needs server.price.",
        (0.001, 0.01, 0.1, 1),
        "off",
    )

    @property
    def assumption(self) -> str:
        """The assumption in force, whether or not the gate names one."""
        return self.assume or "timeouts"

    def given(self) -> dict[str, float]:
        """Returns the limits that are set, by name."""
        found = {name: getattr(self, name) for name in Limits.described() if name != "assume"}
        return {name: limit for name, limit in found.items() if limit is not None}


class Gate(Limits):
    """A scenario's limits, with named tiers that each replace some of them."""

    tiers: Annotated[dict[str, Limits], named(Limits, at_most=32)] = Field(default_factory=dict)

    def on_tier_if_any(self, tier: str | None) -> Limits:
        """Works like `on_tier`, but ignores the tier if there is no gate at all.

        Some commands also take a scenario with no gate, and CHAOSPLAY_TIER must not stop them.
        """
        return self.on_tier(tier) if self.tiers or self.given() else self

    def on_tier(self, tier: str | None) -> Limits:
        """Returns the gate's limits, with those of that tier laid over them."""
        if not tier:
            return self
        if tier not in self.tiers:
            hint = nearest(tier, self.tiers) or " Add it as [gate.tiers.NAME], or give no tier."
            raise InputError(f"gate.tiers: there is no tier {quoted(tier)}.{hint}")
        return self.model_copy(update=self.tiers[tier].to_dict())
