"""What a server's requests suggest of the client behind them, and how far from that the truth could lie."""

import math
from itertools import pairwise
from typing import NamedTuple, Self

from chaosplay.scenario.client import Client
from chaosplay.trace.inference import Group, span
from chaosplay.trace.trace import Trace


class Reading(NamedTuple):
    """The figures under one way to group the requests into calls."""

    amplification: float
    durations: list[float]
    outer_retries: int


class InferredClient(NamedTuple):
    is_sdk: bool
    timeout: float | None
    """None is unknown."""
    timeout_stated: bool
    sdk_retries: int
    outer_retries: int
    retries_ran_out: bool
    """A server sees only the retries that were used. These are known to be all."""
    best: Reading
    worst: Reading
    told_calls: int | None
    most_calls: int

    @classmethod
    def of(cls, requests: Group, chains: list[Group], trace: Trace, told_calls: int | None) -> Self:
        stated = [each.timeout or math.inf for each in requests if each.timeout or each.from_python_sdk]
        waited = sorted(span([each]) for each in requests if each.abandoned and not each.status)
        outer = (sum(wait.layer == "outer" for wait in call.backoffs) for call in trace.in_order)
        lasts = (call.attempts[-1] for call in trace.in_order if call.outcome == "error")
        alone = sorted(map(span, chains))
        return cls(
            is_sdk=any(each.retry_count is not None for each in requests),
            timeout=max(stated) if stated else round(waited[len(waited) // 2], 2) if waited else None,
            timeout_stated=bool(stated),
            sdk_retries=max((each.retry_count or 0 for each in requests), default=0),
            outer_retries=max(outer, default=0),
            # A failure that any retry layer would have retried, had it a retry left.
            retries_ran_out=any((last.status or 500) >= 500 and not last.headers for last in lasts),
            best=Reading(len(requests) / max(1, len(chains)), alone, 0),
            worst=_worst(requests, chains, alone, told_calls, len(trace.calls))
            if chains
            else Reading(0, [], 0),
            told_calls=told_calls,
            most_calls=len(chains),
        )

    def settings(self, outer_retries: int) -> Client:
        layers = [{"kind": "retry", "retries": min(outer_retries, 1000)}] * bool(outer_retries)
        plain = Client.model_validate({"library": "openai" if self.is_sdk else "httpx", "layers": layers})
        return plain.model_copy(update={"timeout": self.timeout, "max_retries": self.sdk_retries})


def _worst(
    requests: Group, chains: list[Group], alone: list[float], told: int | None, samples: int
) -> Reading:
    """Upper bounds over every way to make calls of these chains: as many as told, or any number."""
    joins = max(0, len(chains) - (told or 1))
    # Each full answer ends a step. Any other request may be a retry, whatever its body.
    answers = [each.end or 0 for each in requests if each.complete]
    unanswered = not requests[-1].complete and requests[-1].start >= max(answers, default=0)
    steps = max(told or 1, len(answers) + unanswered)
    if all((one[-1].end or math.inf) <= other[0].start for one, other in pairwise(chains)):
        longest = max(span([first[0], last[-1]]) for first, last in zip(chains, chains[joins:], strict=False))
    else:
        longest = span(requests) if joins else alone[-1]
    durations = (alone + [longest] * (joins if told else samples))[-samples:]
    return Reading(len(requests) / steps, durations, len(chains) - steps)
