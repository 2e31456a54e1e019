"""A rate limit: a token bucket, and the headers that describe it."""

import math

from chaosplay.keys.values import RateLimit
from chaosplay.steps import Headers
from chaosplay.text import number

# A client that waited exactly as long as it was told must not lose to a rounding error.
_ROUNDING = 1e-6


class Bucket:
    def __init__(self, limit: RateLimit, now: float) -> None:
        self.limit = limit
        self._per_token = limit.period / limit.requests
        self._tokens = float(limit.requests)
        self._filled_at = now

    def take(self, now: float) -> tuple[bool, Headers]:
        """Whether a request may pass, and the headers to send either way."""
        self._tokens = min(self.limit.requests, self._tokens + (now - self._filled_at) / self._per_token)
        self._filled_at = now
        short = (1 - self._tokens) * self._per_token - _ROUNDING
        if short <= 0:
            self._tokens -= 1
        headers: Headers = (
            ("x-ratelimit-limit-requests", str(self.limit.requests)),
            ("x-ratelimit-remaining-requests", str(max(0, int(self._tokens + _ROUNDING)))),
            ("x-ratelimit-reset-requests", _span((self.limit.requests - self._tokens) * self._per_token)),
        )
        if short > 0:
            headers += (
                ("Retry-After", str(math.ceil(short))),
                ("retry-after-ms", str(math.ceil(short * 1000))),
            )
        return short <= 0, headers


def _span(seconds: float) -> str:
    """OpenAI's way to write a duration: 20ms, 1.5s, 6m0s."""
    milliseconds = round(seconds * 1000)
    if milliseconds < 1000:
        return f"{milliseconds}ms"
    minutes, rest = divmod(milliseconds, 60_000)
    hours = f"{minutes // 60}h" if minutes >= 60 else ""
    return f"{hours}{f'{minutes % 60}m' if minutes else ''}{number(rest / 1000, 3)}s"
