"""What the three real clients share."""

import math
from abc import ABC, abstractmethod
from types import ModuleType
from typing import Any

from chaosplay.clients.tap import Tap, current_turn
from chaosplay.clients.threads import in_thread
from chaosplay.layers.call import Reply, Turn
from chaosplay.scenario.client import PHASES, Client, Timeouts

MODEL = "chaosplay"
PROMPT = "How should a client retry?"


class RealClient(ABC):
    settings: Client
    tap: Tap

    @abstractmethod
    def __init__(self, settings: Client, provider: str, base_url: str) -> None: ...

    async def __call__(self, turn: Turn) -> Reply:
        token = current_turn.set(turn)
        try:
            return await (
                in_thread(lambda: self.ask_blocking(turn)) if self.settings.sync else self.ask(turn)
            )
        finally:
            current_turn.reset(token)

    @abstractmethod
    async def ask(self, turn: Turn) -> Reply: ...

    @abstractmethod
    def ask_blocking(self, turn: Turn) -> Reply: ...


def timeout_option(settings: Client, http: ModuleType, default: Any) -> dict[str, Any]:
    """The `timeout` argument, or nothing where it is left to the library. `default` fills a table's gaps."""
    given = settings.timeout
    if not isinstance(given, Timeouts):
        return {} if given is None else {"timeout": _or_none(given)}
    phases = {phase: getattr(given, phase) or getattr(default, phase, None) for phase in PHASES}
    return {"timeout": http.Timeout(**{phase: _or_none(limit) for phase, limit in phases.items()})}


def _or_none(limit: float | None) -> float | None:
    return None if limit == math.inf else limit


def request_body(settings: Client) -> dict[str, Any]:
    prompt = (
        {"messages": [{"role": "user", "content": PROMPT}]} if settings.api == "chat" else {"input": PROMPT}
    )
    return {"model": MODEL, **prompt, **({"stream": True} if settings.stream else {})}


class Assembly:
    """Puts a stream's pieces together, as a caller's loop would."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._pieces: list[str] = []
        self._finished = False

    def add(self, text: str | None, finished: bool) -> None:
        self._finished |= finished
        if text:
            self._pieces.append(text)
            self._turn.receive(text)

    def reply(self) -> Reply:
        return Reply("".join(self._pieces), self._finished)
