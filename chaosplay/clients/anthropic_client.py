"""The anthropic SDK."""

import contextlib
import logging
from typing import Any

import anthropic
import httpx2

from chaosplay.clients.attempts import latest_attempt
from chaosplay.clients.base import (
    SdkClient,
    request_body,
    retries_option,
    timeout_keys,
    timeout_option,
    traced_http_client,
)
from chaosplay.clients.logged_waits import LoggedWaits
from chaosplay.layers.call import Reply
from chaosplay.scenario.client import Client
from chaosplay.steps import PLACEHOLDER_KEY
from chaosplay.trace.events import WaitSource, microseconds


def _report_backoff(record: logging.LogRecord) -> None:
    """The record gives the wait and not its cause, so a hint counts as that only if the wait fits it."""
    arguments: Any = record.args
    attempt, wait = latest_attempt.get(), arguments[-1]
    source: WaitSource = "retry-after" if "retry-after" in attempt.headers else "backoff"
    with contextlib.suppress(ValueError):
        source = source if float(attempt.headers.get("retry-after", "")) >= wait else "backoff"
    with contextlib.suppress(ValueError):
        source = (
            "retry-after-ms" if float(attempt.headers.get("retry-after-ms", "")) / 1000 >= wait else "backoff"
        )
    attempt.step.back_off("sdk", microseconds(wait), source)


_WAITS = LoggedWaits("anthropic", _report_backoff)


class AnthropicClient(SdkClient):
    def __init__(self, settings: Client, provider: str, base_url: str) -> None:
        self.settings = settings
        self.transport, http_client = traced_http_client(anthropic, settings, provider, settings.sync)
        sdk = (anthropic.Anthropic if settings.sync else anthropic.AsyncAnthropic)(
            base_url=base_url,
            api_key=PLACEHOLDER_KEY,
            http_client=http_client,
            **timeout_option(settings, httpx2, anthropic.DEFAULT_TIMEOUT),
            **retries_option(settings),
        )
        self._create, self._body = sdk.messages.create, request_body(settings) | {"max_tokens": 1024}
        _WAITS.listen()

    async def close(self) -> None:
        _WAITS.stop()
        await super().close()

    @staticmethod
    def keys_of(client: Any) -> dict[str, object]:
        return {"timeout": timeout_keys(client.timeout), "max_retries": client.max_retries}

    @staticmethod
    def samples() -> dict[str, object]:
        return {"anthropic.Anthropic()": anthropic.Anthropic(api_key=PLACEHOLDER_KEY)}

    def _whole(self, result: Any) -> Reply:
        # Like the openai SDK, it raises nothing for an HTML page or an error object under status 200.
        if isinstance(result, str):
            return Reply(result, finished=False)
        return Reply("".join(block.text for block in result.content or ()), result.stop_reason == "end_turn")

    def _piece(self, event: Any) -> tuple[str | None, bool]:
        delta = getattr(event, "delta", None)
        return getattr(delta, "text", None), getattr(delta, "stop_reason", None) == "end_turn"


CLIENT = AnthropicClient
