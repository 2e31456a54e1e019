"""What must be known of a client library to predict it. Infinity is no limit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import NamedTuple

from chaosplay.core.errors import InputError
from chaosplay.core.trace.events import Ending
from chaosplay.scenario.libraries.vendors import VENDORS, Vendor

# aiohttp rounds a timeout of this many seconds or more up to a whole second (its ceil_threshold).
ROUNDED_FROM = 5.0
TIMED_OUT = Ending.TIMEOUT, Ending.POOL_TIMEOUT, Ending.CONNECT_TIMEOUT
BROKEN = Ending.RESET, Ending.CUT, Ending.NO_CONNECTION


class Window(NamedTuple):
    """A wait that a library draws uniformly from this range."""

    low: float
    high: float


class Phases(NamedTuple):
    """A timeout for each phase of a request, in seconds."""

    connect: float
    read: float
    write: float
    pool: float


NO_TIMEOUTS = Phases(math.inf, math.inf, math.inf, math.inf)


class SdkRetries(NamedTuple):
    """A library's own retry loop."""

    default: int
    """The number of retries when none is set."""
    statuses: frozenset[int]
    first_wait: float
    longest_wait: float
    jitter: float
    """The most that is taken off a wait, as a share of it."""
    longest_retry_after: float
    """The longest Retry-After that it obeys, or zero if it ignores the header."""
    caps_retry_after: bool = False
    """Asked to wait longer still, it waits its longest and does not give up. It reads any float as a wait."""
    added: float = 0.0
    """The most that is added to a wait."""
    endings: frozenset[Ending] = frozenset(Ending)
    """The attempts without a whole reply that it retries."""
    unasked: Window | None = None
    """With no retries set, it retries a lost connection once, after so many whole seconds."""

    def backoff(self, retry: int) -> Window:
        """Returns the range of the wait before a retry. The first retry is number 0."""
        wait = min(self.first_wait * 2.0 ** min(retry, 30), self.longest_wait)
        return Window((1 - self.jitter) * wait, min(wait + self.added, self.longest_wait))


class Exceptions(NamedTuple):
    """The names of the exceptions that a library raises. None means that the fault passes unnoticed."""

    statuses: Mapping[int, str]
    other_4xx: str
    other_5xx: str
    transport: Mapping[Ending, str]
    error_event: str | None = None
    """An error inside a stream."""
    event_by_code: Mapping[str, str] = {}
    error_object: str | None = None
    """An error as the body of a plain reply with status 200."""
    html_page: Mapping[str, str] = {}
    """An HTML page as the body of a reply with status 200, by API."""
    broken_chunk: str = "JSONDecodeError"
    by_code: Mapping[tuple[str, str], str] = {}
    """For one of the names above and an error's code, what is raised in its place."""
    final: frozenset[str] = frozenset()
    """The exceptions that it marks as not worth a retry. Only some retry libraries read the mark."""


@dataclass(frozen=True, kw_only=True)
class Library:
    """Describes one client library: its defaults, its retries and its exceptions."""

    name: str
    label: str
    package: str
    module: str = ""
    """The module to look for, if the library is an optional extra. The extra has the library's name."""
    vendor: Vendor = VENDORS["openai"]
    classes: tuple[str, ...]
    """The client objects that `chaosplay.worst_case` takes for this library."""
    built_on: str | None = None
    timeouts: Phases
    timeout_is_total: bool = False
    """It bounds a whole attempt. From ROUNDED_FROM on, it runs to a whole second of the loop's clock."""
    stream_timeout: float | None = None
    """The limit on each read of an open stream, unless a timeout is set."""
    retries: SdkRetries | None
    numbers_its_retries: bool = True
    """It counts its retries in a header, so a server can tell them from those of a layer around it."""
    connect_waits: SdkRetries | None = None
    """Where `max_retries` repeats only a connect, within one attempt: the waits from the second retry on."""
    chunk_timeout: float = math.inf
    """The limit on the wait for each chunk. It applies to async streams only."""
    pool: int
    fair_pool: bool = True
    """A free connection goes to the attempt that has waited longest."""
    slow_to_return: bool = False
    """After a reply's end it yields to the loop so often that a queued attempt can connect and be sent."""
    pool_cost: float = 0.0
    """CPU seconds that each free connection costs, for each pair of requests that wait for one."""
    own_keys: tuple[str, ...] = ()
    """The keys of `[client]` that only this library has."""
    lacks: tuple[str, ...] = ()
    """The keys of `[client]` that only the other libraries have. It may also hold "timeout by phase"."""
    exceptions: Exceptions
    blocking: "Library | None" = None
    """Its blocking client, if that behaves otherwise."""

    @property
    def is_installed(self) -> bool:
        if not self.module:
            return True
        try:
            return find_spec(self.module) is not None
        except ModuleNotFoundError:
            return False

    def require(self) -> None:
        """Raises an InputError that says how to install the library, unless it is installed."""
        if not self.is_installed:
            raise InputError(
                f"client.library: {self.package} is not installed. Install chaosplay's extra for it: "
                f'pip install "chaosplay[{self.name}]". `chaosplay predict` works without it.'
            )
