"""A worst case that can be signed."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

from chaosplay.model.beliefs import Effective
from chaosplay.model.jitter import Jitter
from chaosplay.model.simulation import simulate
from chaosplay.model.worst_case import WorstCase, worst_case
from chaosplay.report.draw.cells import Line, wrapped
from chaosplay.report.story import set_up
from chaosplay.scenario.document import checked
from chaosplay.scenario.schema import Scenario
from chaosplay.text import number, plural, seconds, seconds_range

_REFERENCE = (("none", 2), (600, 2), (30, 2), (30, 0), (10, 1), (5, 2), (5, 0))
_REASONS = {
    "timeouts": "the provider sends nothing, so every attempt runs to its timeout",
    "retry_after": "it fails just before each timeout, with the longest Retry-After that is obeyed (120 s)",
    "any": "it may also trickle bytes, each resetting the timeout; only a deadline bounds that",
}


@dataclass(frozen=True)
class Budget:
    scenario: Scenario
    worst: WorstCase
    requests: int
    """Of one call whose attempts all time out. A deadline makes it fewer than the worst case's."""
    assume: str = "timeouts"
    limit: float | None = None

    @classmethod
    def of(cls, scenario: Scenario, assume: str = "timeouts", limit: float | None = None) -> Self:
        worst = worst_case(scenario.client, scenario.load.steps)
        requests = worst.requests
        if scenario.client.deadlines and scenario.load.steps == 1:
            silent = {"faults": [{"kind": "hang"}]}
            keys = {"server": silent, "backups": dict.fromkeys(scenario.backups, silent), "horizon": "7d"}
            outage = checked({**keys, "client": scenario.client.to_dict()})
            requests = int(simulate(outage, Jitter(0.0)).figures["requests"])
        return cls(scenario, worst, requests, assume, limit)

    @property
    def passed(self) -> bool | None:
        judged = self.worst.under(self.assume)
        return None if self.limit is None else judged is not None and judged <= self.limit

    def to_dict(self) -> dict[str, Any]:
        own = Effective.of(self.scenario.client)
        return {
            "timeout": None if own.read_timeout == math.inf else own.read_timeout,
            "retries": own.retries,
            "requests": self.requests,
            "low": self.worst.timeouts_low,
            "worst_case": asdict(self.worst),
            "assume": self.assume,
            "limit": self.limit,
            "passed": self.passed,
        }

    def lines(self, width: int) -> list[Line]:
        worst = self.worst
        lines = wrapped([(set_up(self.scenario)["client"], "text")], width)
        most = (
            f", and up to {worst.requests:,} if failures come fast" if worst.requests > self.requests else ""
        )
        steps = f" of {self.scenario.load.steps} steps" if self.scenario.load.steps > 1 else ""
        lines += [
            [(plural(self.requests, "request"), "text!"), (f" per failed call{steps}{most}", "text")],
            [],
        ]
        for name, reason in _REASONS.items():
            value, judged = worst.under(name), name == self.assume
            figure = seconds_range(worst.timeouts_low, value) if name == "timeouts" else seconds(value)
            head = [
                (f"{'▶' if judged else ' '} {name:<12}", "text!" if judged else "dim"),
                (f"{figure:>17}  ", "error!" if value is None else "text!"),
            ]
            for row, line in enumerate(wrapped([(reason, "dim")], width - 33)):
                lines.append(([(" " * 33, "text")] if row else head) + line)
        if worst.outlives_caller:
            lines += wrapped(
                [("The client blocks, so its thread goes on sending after the deadline.", "degraded")], width
            )
        if self.limit is not None:
            word, role, relation = ("PASS", "ok*", "within") if self.passed else ("FAIL", "error*", "over")
            figure, limit = seconds(worst.under(self.assume)), seconds(self.limit)
            if figure == limit and not self.passed:
                figure, limit = (
                    f"{number(each or 0, 6)} s" for each in (worst.under(self.assume), self.limit)
                )
            said = f" {figure} is {relation} the limit of {limit}, assuming {self.assume}."
            lines += [[], [(f" {word} ", role), (said, "text")]]
        return lines


def reference_table() -> list[Budget]:
    return [
        Budget.of(checked({"client": {"timeout": timeout, "max_retries": retries}}))
        for timeout, retries in _REFERENCE
    ]


def table_lines(rows: list[Budget], width: int) -> list[Line]:
    lines: list[Line] = [
        [
            (
                " timeout  retries   requests      all time out  Retry-After        any",
                "dim",
            )
        ]
    ]
    for row in rows:
        worst, own = row.worst, Effective.of(row.scenario.client)
        timeout, requests = (
            ("none", f"{row.requests} at most")
            if worst.timeouts is None
            else (seconds(own.read_timeout), str(row.requests))
        )
        lines.append(
            [
                (f"{timeout:>8}{own.retries:>9}{requests:>11}", "text"),
                (f"{seconds_range(worst.timeouts_low, worst.timeouts):>18}", "text!"),
                (f"{seconds(worst.retry_after):>13}{seconds(worst.any):>11}", "text"),
            ]
        )
    lines.append([])
    for name, reason in zip(("all time out", "Retry-After", "any"), _REASONS.values(), strict=True):
        lines += wrapped([(f"{name}: {reason}.", "dim")], width, indent=2)
    return lines
