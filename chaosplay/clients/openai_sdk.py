"""The openai SDK."""

from typing import Any

import httpx2
import openai

from chaosplay.clients.base import Assembly, RealClient, request_body, timeout_option
from chaosplay.clients.environment import PLACEHOLDER_KEY
from chaosplay.clients.tap import Tap, current_turn
from chaosplay.layers.call import Reply, Turn
from chaosplay.scenario.client import Client
from chaosplay.trace.events import microseconds


def tapped_http_client(settings: Client, provider: str, sync: bool) -> tuple[Tap, Any]:
    """The SDK's own kind of HTTP client, with its own limits, around a tap."""
    usual = openai.DEFAULT_CONNECTION_LIMITS
    limits = httpx2.Limits(
        max_connections=settings.pool or usual.max_connections,
        max_keepalive_connections=usual.max_keepalive_connections,
    )
    tap = Tap(httpx2, provider, sync, limits)
    kind = openai.DefaultHttpxClient if sync else openai.DefaultAsyncHttpxClient
    return tap, kind(transport=tap, trust_env=False)


def retries_option(settings: Client) -> dict[str, Any]:
    return {} if settings.max_retries is None else {"max_retries": settings.max_retries}


def report_backoff(event: Any) -> None:
    """The SDK's `on_retry` hook."""
    current_turn.get().back_off("sdk", microseconds(event.planned_delay), event.delay_source)


class OpenAIClient(RealClient):
    def __init__(self, settings: Client, provider: str, base_url: str) -> None:
        self.settings = settings
        self.tap, http_client = tapped_http_client(settings, provider, settings.sync)
        sdk = (openai.OpenAI if settings.sync else openai.AsyncOpenAI)(
            base_url=base_url,
            api_key=PLACEHOLDER_KEY,
            http_client=http_client,
            on_retry=report_backoff,
            **timeout_option(settings, httpx2, openai.DEFAULT_TIMEOUT),
            **retries_option(settings),
        )
        self._create: Any = sdk.chat.completions.create if settings.api == "chat" else sdk.responses.create
        self._body = request_body(settings)

    async def ask(self, turn: Turn) -> Reply:
        result = await self._create(**self._body)
        if not self.settings.stream:
            return self._whole(result)
        assembly = Assembly(turn)
        async with result:
            async for event in result:
                assembly.add(*self._piece(event))
        return assembly.reply()

    def ask_blocking(self, turn: Turn) -> Reply:
        result = self._create(**self._body)
        if not self.settings.stream:
            return self._whole(result)
        assembly = Assembly(turn)
        with result:
            for event in result:
                assembly.add(*self._piece(event))
        return assembly.reply()

    def _whole(self, result: Any) -> Reply:
        # The SDK raises nothing for an HTML page or an error object under status 200. Reading them
        # with care keeps that visible, where `choices[0]` would raise an error of the caller's own.
        if isinstance(result, str):
            return Reply(result, finished=False)
        if self.settings.api == "responses":
            return Reply(result.output_text, result.status == "completed")
        if not result.choices:
            return Reply("", finished=False)
        return Reply(result.choices[0].message.content or "", bool(result.choices[0].finish_reason))

    def _piece(self, event: Any) -> tuple[str | None, bool]:
        if self.settings.api == "responses":
            text = event.delta if event.type == "response.output_text.delta" else None
            return text, event.type == "response.completed"
        return event.choices[0].delta.content, bool(event.choices[0].finish_reason)
