"""Reads from a request of the user's program the few facts that we remember of it."""

import math
from collections.abc import Mapping

from aiohttp import web

from chaosplay.core.trace.requests import SeenRequest

# The first is from OpenAI's and Anthropic's Python SDKs, the second from their Node SDKs, the last Gemini's.
_TIMEOUT_HEADERS = ("x-stainless-read-timeout", "x-stainless-timeout", "x-server-timeout")
# A header may hold anything, so what we keep of one is bounded.
_LONGEST_LANGUAGE = 20
_MOST_COUNT_DIGITS = 3


def sdk_language(request: web.BaseRequest) -> str:
    """Returns the language of the provider's SDK that sent a request, or "" if none did."""
    language = request.headers.get("x-stainless-lang")
    if language is not None:
        return language[:_LONGEST_LANGUAGE]
    google = request.headers.get("x-goog-api-client", "")
    if "gl-python" in google:
        return "python"
    if "gl-node" in google:
        return "js"
    return ""


def seen_request(request: web.BaseRequest, api: str, body: bytes) -> SeenRequest:
    """Returns the record of a request, which holds nothing of its prompt or its credentials.

    It gets its number and its start when it is added to a `RequestLog`.
    """
    count = request.headers.get("x-stainless-retry-count", "")
    is_a_count = count.isascii() and count.isdecimal() and len(count) <= _MOST_COUNT_DIGITS
    return SeenRequest(
        api=api,
        retry_count=int(count) if is_a_count else None,
        timeout=_stated_timeout(request.headers),
        from_python_sdk=sdk_language(request) == "python",
        fingerprint=hash(body),
    )


def _stated_timeout(headers: Mapping[str, str]) -> float | None:
    for name in _TIMEOUT_HEADERS:
        if text := headers.get(name):
            return seconds_in(text)
    return None


def seconds_in(header: str | None) -> float | None:
    """Returns the time that a header holds, or None if it holds no positive number."""
    if not header:
        return None
    try:
        seconds = float(header)
    except ValueError:
        return None
    return seconds if 0 < seconds < math.inf else None
