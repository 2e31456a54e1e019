"""The three worst cases, in closed form. They follow from the client and `steps`, whatever the faults."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from chaosplay.model import beliefs
from chaosplay.scenario.client import Client
from chaosplay.scenario.layers import Deadline, Fallback, Layer, Retry, Verify
from chaosplay.trace.events import microseconds

ASSUMPTIONS = {
    "timeouts": "if every attempt times out",
    "retry_after": "if each fails late with the longest Retry-After",
    "any": "whatever the provider does",
}


@dataclass(frozen=True)
class WorstCase:
    """Seconds for one call; None is unbounded. Only `any` is a bound on every provider."""

    requests: int
    timeouts: float | None
    retry_after: float | None
    any: float | None
    timeouts_low: float | None
    """`timeouts` with every backoff at its shortest."""
    outlives_caller: bool = False
    """A blocking call goes on sending requests after its deadline."""

    def under(self, assumption: str) -> float | None:
        bound: float | None = getattr(self, assumption)
        return bound


class _Cost(NamedTuple):
    """The time of one step, up to some layer."""

    total: float
    raises: bool = True
    call_limit: float = math.inf
    """A deadline further in, which all steps share."""
    outside_limit: float = 0.0
    """The part of `total` that this shared deadline does not cover."""


def worst_case(client: Client, steps: int = 1) -> WorstCase:
    own = beliefs.Effective.of(client)

    def attempts_and(wait: Callable[[int], float]) -> float:
        total = (own.retries + 1) * own.read_timeout + sum(map(wait, range(own.retries)))
        return min(total, own.chunk_timeout)

    def call(library: float, end: int = 1, hostile: bool = False) -> float | None:
        cost = _Cost(library)
        for layer in client.layers:
            cost = _wrapped(layer, cost, client, library, end, steps)
            # A provider that picks its errors can always pick one that the middleware raises.
            cost = cost._replace(raises=cost.raises or (hostile and not _gives_up(layer)))
        total = min(steps * cost.total, cost.call_limit + steps * cost.outside_limit)
        return microseconds(total) if total < 1e15 else None

    timeouts = call(attempts_and(lambda retry: beliefs.sdk_backoff(retry).high))
    return WorstCase(
        requests=steps * _requests(client, own.retries + 1),
        timeouts=timeouts,
        retry_after=call(attempts_and(lambda retry: beliefs.LONGEST_RETRY_AFTER), hostile=True),
        any=call(math.inf, hostile=True),
        timeouts_low=call(attempts_and(lambda retry: beliefs.sdk_backoff(retry).low), end=0),
        outlives_caller=client.sync and bool(client.deadlines),
    )


def _gives_up(layer: Layer) -> bool:
    return isinstance(layer, Fallback) and layer.to is None


def _wrapped(layer: Layer, inner: _Cost, client: Client, library: float, end: int, steps: int) -> _Cost:
    """`end` picks the low (0) or high (1) end of each wait."""
    match layer:
        case Retry() if inner.raises:
            retries = beliefs.retries_of(layer, client)
            waits = sum(beliefs.layer_backoff(layer, retry)[end] for retry in range(retries))
            return inner._replace(
                total=(retries + 1) * inner.total + waits,
                outside_limit=(retries + 1) * inner.outside_limit + waits,
                raises=layer.via != "middleware" or layer.on_failure == "error",
            )
        case Deadline():
            shared = layer.scope == "call" and steps > 1
            cost = inner._replace(
                total=min(inner.total, layer.limit),
                outside_limit=min(inner.outside_limit, layer.limit),
                raises=inner.raises or layer.limit <= inner.total or shared,
            )
            return cost._replace(call_limit=layer.limit, outside_limit=0.0) if layer.scope == "call" else cost
        case Fallback(to=str()) if inner.raises:
            return inner._replace(total=inner.total + library, outside_limit=inner.outside_limit + library)
        case Fallback():
            return inner._replace(raises=False)
        case Verify():
            return inner._replace(raises=True)
    return inner


def _requests(client: Client, own: int) -> int:
    requests, raises = own, True
    for layer in client.layers:
        if isinstance(layer, Retry) and raises:
            requests *= beliefs.retries_of(layer, client) + 1
        elif isinstance(layer, Fallback) and layer.to and raises:
            requests += own
        raises = not _gives_up(layer) and (raises or not isinstance(layer, Retry | Fallback))
    return requests
