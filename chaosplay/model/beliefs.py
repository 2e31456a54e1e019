"""The libraries' defaults and waits, as their source gives them."""

import email.utils
import math
import time
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from chaosplay.scenario.client import Client, Timeouts
from chaosplay.scenario.layers import Retry
from chaosplay.steps import Refusal

LONGEST_RETRY_AFTER = 120.0
CHUNK_TIMEOUT = 120.0
# A date holds whole seconds, and is read a moment after it is written.
_DATE_LOSS = 1.05
# tenacity's MAX_WAIT, near enough.
_NO_CAP = 4.6e18

_TIMEOUT = {"openai": 600.0, "langchain": math.inf, "httpx": 5.0}
_POOL = {"openai": 1000, "langchain": 1000, "httpx": 100}


class Window(NamedTuple):
    """A wait that the library draws uniformly from this range."""

    low: float
    high: float


@dataclass(frozen=True)
class Effective:
    """A client's settings with the library's defaults filled in. Infinity is no limit."""

    read_timeout: float
    pool_timeout: float
    retries: int
    chunk_timeout: float
    pool: int

    @classmethod
    def of(cls, client: Client) -> "Effective":
        given, default = client.timeout, _TIMEOUT[client.library]
        read, pool = (given.read, given.pool) if isinstance(given, Timeouts) else (given, given)
        watches_chunks = client.library == "langchain" and client.stream and not client.sync
        retries = 2 if client.max_retries is None else client.max_retries
        return cls(
            read_timeout=read or default,
            pool_timeout=pool or default,
            retries=0 if client.library == "httpx" else retries,
            chunk_timeout=(client.chunk_timeout or CHUNK_TIMEOUT) if watches_chunks else math.inf,
            pool=client.pool or _POOL[client.library],
        )


@cache
def sdk_backoff(retry: int) -> Window:
    longest = min(0.5 * 2.0 ** min(retry, 10), 8.0)
    return Window(0.75 * longest, longest)


def layer_backoff(layer: Retry, retry: int) -> Window:
    if layer.via == "tenacity" and layer.delay is None:
        return Window(0.0, 0.0)
    first = 1.0 if layer.delay is None else layer.delay
    default_cap = 60.0 if layer.via == "middleware" else _NO_CAP
    cap = default_cap if layer.max_delay is None else layer.max_delay
    factor = layer.factor or 2.0
    wait = min(cap, first * factor ** min(retry, 150 if factor > 2 else 1000))
    if not (layer.via != "tenacity" if layer.jitter is None else layer.jitter):
        return Window(wait, wait)
    if layer.via == "middleware":
        return Window(0.75 * wait, 1.25 * wait)
    return Window(wait, min(cap, wait + 1)) if layer.via == "with_retry" else Window(0.0, wait)


def retries_of(layer: Retry, client: Client) -> int:
    """with_retry() passes a stream straight through, unless an agent around it does the streaming."""
    if layer.via != "with_retry" or not client.stream:
        return layer.retries
    inside = client.langchain_layers
    position = next(at for at, each in enumerate(inside) if each is layer)
    return layer.retries if any(each.via == "middleware" for each in inside[position:]) else 0


def sdk_retries(refusal: Refusal) -> bool:
    order = _header(refusal, "x-should-retry") if refusal.headers else None
    if order in ("true", "false"):
        return order == "true"
    return refusal.status in (408, 409, 429) or refusal.status >= 500


def retry_hint(refusal: Refusal) -> tuple[Window, str] | None:
    """The wait that a reply asks for, and the header that asks."""
    if not refusal.headers and refusal.retry_date_in is None:
        return None
    after = _header(refusal, "retry-after")
    has_after = after is not None or refusal.retry_date_in is not None
    milliseconds = _number(_header(refusal, "retry-after-ms"))
    if milliseconds is not None and (milliseconds >= 0 or not has_after):
        return Window(milliseconds / 1000, milliseconds / 1000), "retry-after-ms"
    if refusal.retry_date_in is not None:
        return Window(refusal.retry_date_in - _DATE_LOSS, refusal.retry_date_in), "retry-after"
    wait = _number(after)
    if wait is None and (moment := _date(after)) is not None:
        wait = moment - time.time()
    return None if wait is None else (Window(wait, wait), "retry-after")


def _header(refusal: Refusal, name: str) -> str | None:
    return next((value for header, value in reversed(refusal.headers) if header.lower() == name), None)


def _number(text: str | None) -> float | None:
    try:
        value = float(text or "")
    except ValueError:
        return None
    # The SDK ignores the words "inf" and "nan", but takes digits that overflow for a very long wait.
    overflowed = value == math.inf and any(letter.isdigit() for letter in text or "")
    return value if math.isfinite(value) or overflowed else None


def _date(text: str | None) -> float | None:
    try:
        parts = email.utils.parsedate_tz(text)
        return email.utils.mktime_tz(parts) if parts else None
    except (ValueError, OverflowError):
        return None
