"""What a server may remember of a stranger's request."""

import math

from aiohttp import web

from chaosplay.trace.requests import SeenRequest


def seen_request(request: web.BaseRequest, api: str, body: bytes, number: int, now: float) -> SeenRequest:
    headers = request.headers
    count = headers.get("x-stainless-retry-count", "")
    # The first is the Python SDK's name for it, the second the Node SDK's.
    timeout = headers.get("x-stainless-read-timeout") or headers.get("x-stainless-timeout")
    return SeenRequest(
        number=number,
        start=now,
        api=api,
        retry_count=int(count) if count.isascii() and count.isdecimal() and len(count) < 4 else None,
        timeout=_seconds(timeout) if timeout else None,
        from_python_sdk=headers.get("x-stainless-lang") == "python",
        fingerprint=hash(body),
    )


def _seconds(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if 0 < value < math.inf else None
