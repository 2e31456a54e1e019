"""The requests that a server has taken from a client that is not ours."""

import math
from collections import deque
from collections.abc import Container, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Protocol, Self

from chaosplay.core.trace.events import Ending
from chaosplay.core.trace.requests import SeenRequest
from chaosplay.programs.origins import GEMINI_SDKS, Retrier, Sender, Stack
from chaosplay.programs.shim.chaosplay_shim.origin import Origin
from chaosplay.scenario.libraries.vendors import vendor_of

if TYPE_CHECKING:
    from chaosplay.provider.http.dialect import Writer


class ReplyListener(Protocol):
    """Hears how the reply to a request goes."""

    def sent(self, request: "ProgramRequest", outputs: Sequence[object]) -> None: ...

    def end(self, request: "ProgramRequest") -> None: ...


@dataclass(slots=True, kw_only=True)
class ProgramRequest(SeenRequest):
    """A request from a program whose calls we make. Judging a call needs more than `serve` may keep."""

    model: str = ""
    stream: bool = False
    is_conversation: bool = True
    """False for embeddings."""
    turn: int = 0
    """How many of the provider's replies its conversation holds."""
    rejoinder: int | None = None
    """A hash of what it says in reply to our last answer."""
    origin: Origin | None = None
    """Where in the program it came from, if a shim has said."""
    stack: Stack = ()
    language: str = ""
    """The program's language, as its shim tells it, or else as its SDK's headers do."""
    has_sdk: bool = False
    site: int = 0
    """The id of its step's site, or 0 if a healthy call has none like it."""
    sender: Sender | None = None
    """Who sent it, if it is a further try at a step and the stacks show that."""
    attempt: int = 0
    """Its place among the requests of its call."""
    text: str = ""
    """The text that has been sent in reply so far."""
    last_sent: float = 0.0
    ended_for_real: float = math.inf
    """When it ended, on the real wall clock."""
    writer: "Writer | None" = None
    listener: ReplyListener | None = None

    @classmethod
    def extending(cls, seen: SeenRequest, **more: Any) -> Self:
        return cls(**{field.name: getattr(seen, field.name) for field in fields(seen)}, **more)

    def sending(self, outputs: Sequence[object]) -> None:
        if self.listener:
            self.listener.sent(self, outputs)

    @property
    def has_failed(self) -> bool:
        return self.end is not None and not self.complete

    @property
    def has_timed_out(self) -> bool:
        """Whether the client left after a silence as long as the timeout that it stated."""
        if self.end is None or self.ending is not Ending.ABANDONED or not self.timeout:
            return False
        silence = self.end - max(self.start, self.last_sent)
        # The SDK's timer starts a moment before we see the request.
        return silence >= self.timeout - min(0.25, self.timeout / 10)

    @property
    def sdk(self) -> str:
        """The vendor whose API it speaks, such as "openai"."""
        return vendor_of(self.api).name

    @property
    def short_api(self) -> str:
        """Its API, as a fault's `api` names it."""
        return self.api.partition("/")[0]

    @property
    def has_no_timeout(self) -> bool:
        return not self.timeout and (self.from_python_sdk or bool(self.origin and self.origin.timeout == 0))

    @property
    def is_an_sdk_retry(self) -> bool:
        # Gemini's SDKs do not number their retries.
        return bool(self.retry_count or (self.sender and self.sender.by in GEMINI_SDKS))

    @property
    def retrier(self) -> Retrier:
        """Who sent it, given that it is a retry. The count of tries is that of a single retry."""
        if self.is_an_sdk_retry:
            return Retrier(self.sdk, 2, is_sdk=True)
        if self.sender:
            return Retrier(self.sender.by, 2, self.sender.place, depth=self.sender.depth)
        return Retrier("", 2)

    def is_aimed_like(self, other: "ProgramRequest") -> bool:
        """Whether both ask the same model of the same provider."""
        return self.goes_elsewhere_than([other.provider], [other.model], [other.sdk]) is None

    @property
    def gets_a_shape(self) -> bool:
        """Whether its reply is a tool call or JSON, in place of text."""
        return bool(self.writer and self.writer.shape)

    @property
    def tool_called(self) -> str | None:
        """The tool that its reply tells the program to run."""
        return self.writer.tool_called if self.writer else None

    def goes_elsewhere_than(
        self, providers: Container[str], models: Container[str], sdks: Container[str]
    ) -> str | None:
        """Names the provider or the model that it asks, unless that is one of these."""
        if self.provider not in providers:
            return self.provider
        if self.model not in models:
            return f"the model {self.model[:60]}"
        if self.sdk not in sdks:
            return self.sdk
        return None


class RequestLog:
    """Numbers and times requests, and keeps the latest. One thread writes, and any may read."""

    def __init__(self, most: int) -> None:
        self._latest: deque[SeenRequest] = deque(maxlen=most)
        self.total = 0
        """How many were taken, forgotten ones too."""
        self.in_flight = 0

    def add(self, request: SeenRequest, provider: str, now: float) -> None:
        self.total += 1
        self.in_flight += 1
        request.number = self.total
        request.start = now
        request.provider = provider
        self._latest.append(request)

    def end(self, request: SeenRequest, now: float) -> None:
        # The clock may have been started again since the request came.
        request.end = max(request.start, now)
        self.in_flight -= 1

    def latest(self, count: int) -> list[SeenRequest]:
        """Returns the last requests. Those that are still open are copies, so none changes later."""
        # The interpreter copies a deque without a pause, so the writing thread cannot disturb that.
        return [each if each.end else replace(each) for each in list(self._latest)[-count:]]

    def clear(self) -> None:
        """Forgets all requests. Those that are open still count as in flight until they end."""
        self.total = 0
        self._latest.clear()
