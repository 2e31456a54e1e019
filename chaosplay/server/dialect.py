"""What a provider's API must be able to say."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from chaosplay.scenario.replies import ScriptedReply, from_turn


class BadRequest(Exception):
    """The body is not one that this API takes. The message goes to the client."""


class Writer(ABC):
    """Writes the reply to one request. It is made from the request's body and its size."""

    stream, model = False, ""

    def follow(self, script: Sequence[ScriptedReply]) -> str | None:
        """Takes this turn's reply from a script. Returns its text, if that is not the usual answer."""
        return None

    async def prepare(self) -> None:  # noqa: B027
        """For slow work, which must let other requests run."""

    @abstractmethod
    def whole(self, text: str) -> bytes: ...

    @abstractmethod
    def error(self, code: str) -> bytes:
        """An error under status 200, plain or streamed."""


class Shape(NamedTuple):
    """JSON, or a call of a tool."""

    text: str
    tool: str | None = None
    custom: bool = False
    """The tool takes free text and not JSON."""


class StreamWriter(Writer):
    """For an API in which the provider holds a conversation."""

    shape: Shape | None
    """What the request gets in place of text."""
    tools: Mapping[str, Shape]
    """Those that it offers, each with the least call that its schema allows."""
    turn: int
    """How many replies of the provider's the conversation holds."""

    def follow(self, script: Sequence[ScriptedReply]) -> str | None:
        for reply in from_turn(script, self.turn):
            if reply.tool and reply.tool in self.tools:
                least = self.tools[reply.tool]
                made = {} if least.custom else json.loads(least.text)
                given = json.dumps((made if isinstance(made, dict) else {}) | (reply.arguments or {}))
                self.shape = least if least.custom or not reply.arguments else least._replace(text=given)
                break
            if reply.text is not None:
                if self.shape and not self.shape.tool and reply.text.lstrip().startswith(("{", "[")):
                    self.shape = Shape(reply.text)
                return reply.text
        return None

    @abstractmethod
    def opening(self) -> bytes: ...

    @abstractmethod
    def chunk(self, text: str) -> bytes: ...

    @abstractmethod
    def finish(self, text: str) -> bytes: ...


class Route(NamedTuple):
    api: str
    writer: Callable[[dict[str, Any], int], Writer] | None
    fixed: object = None
    """With no writer, the JSON that a GET receives, free of faults."""


class Dialect(NamedTuple):
    name: str
    route: Callable[[str], Route | None]
    paths: tuple[str, ...]
    error: Callable[[int, str | None, str | None], bytes]
    """The body for a status, a code and a message."""
    headers: Callable[[], dict[str, str]]
    """For every reply."""
    environment: Callable[[str], dict[str, str]]
    """The variables that point a program at an origin."""
    withheld: str
    """A pattern for the variables that would carry credentials, or lead requests elsewhere."""


def table(holder: dict[str, Any], key: str, default: dict[str, Any] | None = None) -> dict[str, Any]:
    value = holder.get(key)
    return value if isinstance(value, dict) else default or {}


def tokens(characters: int) -> int:
    return max(1, characters // 4)


def unique_id(prefix: str) -> str:
    """LangGraph overwrites a message that has an earlier one's id. `random` is the run's, and is seeded."""
    return prefix + os.urandom(12).hex()


def sse(data: object, event: str = "") -> bytes:
    name = f"event: {event}\n" if event else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()
