"""Bare httpx, as someone who skips the SDK would use it: raise_for_status, then read the JSON."""

import json
from typing import Any

import httpx

from chaosplay.clients.base import Assembly, RealClient, request_body, timeout_option
from chaosplay.clients.environment import PLACEHOLDER_KEY
from chaosplay.clients.tap import Tap
from chaosplay.layers.call import Reply, Turn
from chaosplay.scenario.client import Client

# httpx keeps its default limits under a private name; a test compares these with a fresh client's.
MAX_CONNECTIONS, MAX_KEEPALIVE = 100, 20


class HttpxClient(RealClient):
    def __init__(self, settings: Client, provider: str, base_url: str) -> None:
        self.settings = settings
        limits = httpx.Limits(
            max_connections=settings.pool or MAX_CONNECTIONS, max_keepalive_connections=MAX_KEEPALIVE
        )
        self.tap = Tap(httpx, provider, settings.sync, limits, settings.max_retries or 0)
        self._http: Any = (httpx.Client if settings.sync else httpx.AsyncClient)(
            base_url=base_url,
            headers={"Authorization": f"Bearer {PLACEHOLDER_KEY}"},
            transport=self.tap,
            trust_env=False,
        )
        self._http.timeout = timeout_option(settings, httpx, self._http.timeout).get(
            "timeout", self._http.timeout
        )
        self._path = "chat/completions" if settings.api == "chat" else "responses"
        self._body = request_body(settings)

    async def ask(self, turn: Turn) -> Reply:
        async with self._http.stream("POST", self._path, json=self._body) as response:
            if response.is_error or not self.settings.stream:
                await response.aread()
                return self._whole(response)
            assembly = Assembly(turn)
            async for line in response.aiter_lines():
                assembly.add(*self._piece(line))
            return assembly.reply()

    def ask_blocking(self, turn: Turn) -> Reply:
        with self._http.stream("POST", self._path, json=self._body) as response:
            if response.is_error or not self.settings.stream:
                response.read()
                return self._whole(response)
            assembly = Assembly(turn)
            for line in response.iter_lines():
                assembly.add(*self._piece(line))
            return assembly.reply()

    def _whole(self, response: httpx.Response) -> Reply:
        data = response.raise_for_status().json()
        if self.settings.api == "responses":
            text = "".join(part["text"] for item in data["output"] for part in item["content"])
            return Reply(text, data["status"] == "completed")
        choice = data.get("choices", [{}])[0]
        return Reply(choice.get("message", {}).get("content", ""), bool(choice.get("finish_reason")))

    def _piece(self, line: str) -> tuple[str | None, bool]:
        if not line.startswith("data: ") or line == "data: [DONE]":
            return None, False
        event = json.loads(line.removeprefix("data: "))
        if self.settings.api == "responses":
            return event.get("delta"), event["type"] == "response.completed"
        choice = event.get("choices", [{}])[0]
        return choice.get("delta", {}).get("content"), bool(choice.get("finish_reason"))
