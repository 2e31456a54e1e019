"""What must be known of a client library to predict it. Infinity is no limit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from chaosplay.trace.events import Ending


class Window(NamedTuple):
    """A wait that a library draws uniformly from this range."""

    low: float
    high: float


class Phases(NamedTuple):
    connect: float
    read: float
    write: float
    pool: float


class SdkRetries(NamedTuple):
    """A library's own retry loop. It retries timeouts, broken connections and these statuses."""

    default: int
    statuses: frozenset[int]
    first_wait: float
    longest_wait: float
    jitter: float
    """The most that is taken off a wait, as a share of it."""
    longest_retry_after: float

    def backoff(self, retry: int) -> Window:
        wait = min(self.first_wait * 2.0 ** min(retry, 30), self.longest_wait)
        return Window((1 - self.jitter) * wait, wait)


class Exceptions(NamedTuple):
    """The name of what a library raises. None is nothing: the fault passes unnoticed."""

    statuses: Mapping[int, str]
    other_4xx: str
    other_5xx: str
    transport: Mapping[Ending, str]
    error_event: str | None = None
    """An error inside a stream."""
    error_object: str | None = None
    """An error as the body of a plain reply with status 200."""
    html_page: Mapping[str, str] = {}
    """By API."""
    by_code: Mapping[tuple[str, str], str] = {}
    """For one of the names above and an error's code, what is raised in its place."""
    final: frozenset[str] = frozenset()
    """Marked as not worth a retry, for the retry layers that look."""


@dataclass(frozen=True, kw_only=True)
class Library:
    name: str
    label: str
    package: str
    classes: tuple[str, ...]
    """The client objects that `chaosplay.worst_case` takes for this library."""
    built_on: str | None = None
    timeouts: Phases
    retries: SdkRetries | None
    chunk_timeout: float = math.inf
    """For async streams only."""
    pool: int
    fair_pool: bool = True
    pool_cost: float = 0.0
    """CPU seconds that each free connection costs, for each pair of requests that wait for one."""
    own_keys: tuple[str, ...] = ()
    """The keys of `[client]` that only this library has."""
    exceptions: Exceptions
