"""What every real client must do, and what they share."""

import json
import math
from abc import ABC, abstractmethod
from types import ModuleType
from typing import Any

from chaosplay.clients.threads import in_thread
from chaosplay.clients.transport import TracingTransport, current_step
from chaosplay.errors import raised_by_us
from chaosplay.keys.table import written
from chaosplay.layers.call import CallError, CallStep, Reply
from chaosplay.scenario.client import PHASES, Client, Timeouts
from chaosplay.steps import OWN_MODEL, is_hopeless

PROMPT = "How should a client retry?"


class RealClient(ABC):
    settings: Client
    transport: TracingTransport

    @abstractmethod
    def __init__(self, settings: Client, provider: str, base_url: str) -> None: ...

    async def __call__(self, step: CallStep) -> Reply:
        token = current_step.set(step)
        try:
            return await (
                in_thread(lambda: self.ask_blocking(step)) if self.settings.sync else self.ask(step)
            )
        except Exception as error:
            # A caller who uses no SDK parses the reply in code of their own, as we do.
            if raised_by_us(error) and not isinstance(error, json.JSONDecodeError):
                raise
            status = getattr(getattr(error, "response", None), "status_code", 0)
            hopeless = is_hopeless(status, self.code_of(error))
            raise CallError(type(error).__name__, str(error), hopeless) from None
        finally:
            current_step.reset(token)

    @abstractmethod
    async def ask(self, step: CallStep) -> Reply: ...

    @abstractmethod
    def ask_blocking(self, step: CallStep) -> Reply: ...

    @abstractmethod
    def code_of(self, error: Any) -> object:
        """The provider's error code, as far as the library's exception holds one."""

    @staticmethod
    @abstractmethod
    def keys_of(client: Any) -> dict[str, object]:
        """The `[client]` keys that describe one of the library's objects."""

    @staticmethod
    @abstractmethod
    def samples() -> dict[str, object]:
        """For `chaosplay defaults`: fresh objects, by the code that builds them."""


def timeout_keys(timeout: Any) -> dict[str, object]:
    listed = isinstance(timeout, tuple | list)
    limits = [*timeout, None, None] if listed else [getattr(timeout, phase, timeout) for phase in PHASES]
    return {phase: written(math.inf if at is None else at) for phase, at in zip(PHASES, limits, strict=False)}


def timeout_option(settings: Client, http: ModuleType, default: Any) -> dict[str, Any]:
    """The `timeout` argument, or nothing where it is left to the library. `default` fills a table's gaps."""
    given = settings.timeout
    if not isinstance(given, Timeouts):
        return {} if given is None else {"timeout": or_none(given)}
    phases = {phase: getattr(given, phase) or getattr(default, phase, None) for phase in PHASES}
    return {"timeout": http.Timeout(**{phase: or_none(limit) for phase, limit in phases.items()})}


def or_none(limit: float | None) -> float | None:
    return None if limit == math.inf else limit


def request_body(settings: Client) -> dict[str, Any]:
    prompt = (
        {"messages": [{"role": "user", "content": PROMPT}]} if settings.api == "chat" else {"input": PROMPT}
    )
    return {"model": OWN_MODEL, **prompt, **({"stream": True} if settings.stream else {})}


class StreamedReply:
    """Puts a stream's pieces together, as a caller's loop would."""

    def __init__(self, step: CallStep) -> None:
        self._turn = step
        self._pieces: list[str] = []
        self._finished = False

    def add(self, text: str | None, finished: bool) -> None:
        self._finished |= finished
        if text:
            self._pieces.append(text)
            self._turn.receive(text)

    def reply(self) -> Reply:
        return Reply("".join(self._pieces), self._finished)
