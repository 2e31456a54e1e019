"""Defines what each provider's API must be able to say, and holds what the dialects share.

A `Dialect` routes a request's path to a `Writer`, which is made from the request's body. The server then
calls the writer in this order: `follow`, `spoil` if the fault is one of content, `prepare`, and at last
the methods that return bytes, one for each part of the reply.
"""

import asyncio
import json
import random
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from http.client import responses
from typing import Any, NamedTuple

from chaosplay.core.reply_script import (
    ANSWER,
    INVALID_KEY,
    OVERLOADED,
    QUOTA_CODES,
    TOO_LONG,
    UNEXPECTED,
    Flaw,
    Quota,
    Refusal,
)
from chaosplay.provider.http.tools import Shape
from chaosplay.scenario.replies import ScriptedReply, from_turn

CHARACTERS_A_TOKEN = 4
REFUSAL = "I cannot help with that."
_ID_WITH_TURNS = re.compile(r"\w+_\w{24}t(?P<turns>\d{1,6})")
# The global `random` is seeded for the run, and a draw from it would change the client's jitter.
_ID_SOURCE = random.Random()
_PHRASES = {**responses, 499: "Cancelled", 529: "Overloaded"}
_STATUS_BY_CODE = {
    **dict.fromkeys(QUOTA_CODES, 429),
    "rate_limit_exceeded": 429,
    TOO_LONG: 400,
    OVERLOADED: 529,
}


class Writer(ABC):
    """Writes the reply to one request. It is made from the request's body."""

    stream = False
    stream_type = "text/event-stream"
    model = ""
    turn = 0
    """This counts the provider's earlier replies in the conversation."""
    shape: Shape | None = None
    """The request gets this JSON or tool call in place of text."""
    token_limit: int | None = None
    prompt_tokens = 0
    answer_tokens: int | None = None
    """This is set where the scenario says how long an answer is. Otherwise the text is measured."""

    @property
    def tool_called(self) -> str | None:
        """The tool that the reply tells the client to run, if any."""
        return self.shape.tool if self.shape else None

    def usage(self, text: str) -> tuple[int, int]:
        """Returns the tokens read and the tokens written, for a reply with this text."""
        written = self.answer_tokens or tokens(len(self.shape.text if self.shape else text))
        return self.prompt_tokens, min(written, self.token_limit or written)

    def follow(self, script: Sequence[ScriptedReply]) -> str | None:
        """Takes this turn's reply from a script, and cuts it to the request's token limit.

        Returns its text, or None if that is the usual answer.
        """
        return None

    def spoil(self, flaw: Flaw) -> None:  # noqa: B027
        """Gives the reply's content a flaw, before any of it is written."""

    async def prepare(self) -> None:  # noqa: B027
        """Does what must precede the first byte. Slow work must let other requests run meanwhile."""

    @abstractmethod
    def whole(self, text: str) -> bytes:
        """Returns the body of a reply that is not streamed."""

    @abstractmethod
    def error(self, code: str) -> bytes:
        """Returns an error under status 200, as a whole body or as a stream's event."""


class StreamWriter(Writer):
    """Writes for an API in which the provider holds a conversation, and so can stream and call tools."""

    tools: Mapping[str, Shape]
    """This maps each tool that the request offers to the smallest call that its schema allows."""

    flaw: Flaw | None = None
    is_prompt_blocked = False
    """The refusal is one of the prompt, for an API that tells it from one of the answer."""
    keepalive = b": keep-alive\n\n"
    garbage = b'data: {"id": "broken", "choi\n\n'
    _shape_sent = False

    @abstractmethod
    def opening(self) -> bytes:
        """Returns the events of a stream that come before its content."""

    @abstractmethod
    def chunk(self, text: str) -> bytes:
        """Returns the event that carries one piece of a stream's content."""

    @abstractmethod
    def finish(self, text: str) -> bytes:
        """Returns the events that end a stream, given the whole of its text."""

    def piece(self, text: str) -> str:
        """Returns what a chunk carries in place of this text.

        A shape goes out whole in the first chunk. The others are empty, and only keep the stream's timing.
        """
        if not self.shape:
            return text
        if self._shape_sent:
            return ""
        self._shape_sent = True
        return self.shape.text

    def spoil(self, flaw: Flaw) -> None:
        self.is_prompt_blocked = flaw == "blocked_prompt"
        self.flaw = "refusal" if self.is_prompt_blocked else flaw
        if self.answer_tokens and flaw == "length":
            self.answer_tokens //= 2
        else:
            self.answer_tokens = None
        shape = self.shape
        if shape and flaw == "length":
            self.shape = shape._replace(text=shape.text[: len(shape.text) // 2])
        elif shape and flaw == "invalid":
            # An object that needs no field can be broken only by something that is no object.
            self.shape = shape._replace(text=UNEXPECTED if shape.text != "{}" else f"[{UNEXPECTED}]")
        else:
            self.shape = None

    def follow(self, script: Sequence[ScriptedReply]) -> str | None:
        text = self._take_scripted_reply(script)
        if not self.token_limit:
            return text
        answer = ANSWER if text is None else text
        if self.shape:
            answer = self.shape.text
        if tokens(len(answer)) <= self.token_limit:
            return text
        answer = answer[: CHARACTERS_A_TOKEN * self.token_limit]
        self.flaw = "length"
        if self.shape:
            self.shape = self.shape._replace(text=answer)
        return answer

    def _take_scripted_reply(self, script: Sequence[ScriptedReply]) -> str | None:
        """Takes the first reply from this turn on that the request allows. Returns its text, if any."""
        for reply in from_turn(script, self.turn):
            if reply.tool and reply.tool in self.tools:
                self.shape = self.tools[reply.tool].with_arguments(reply.arguments)
                return None
            if reply.text is not None:
                wants_json = self.shape is not None and not self.shape.tool
                if wants_json and reply.text.lstrip().startswith(("{", "[")):
                    self.shape = Shape(reply.text)
                return reply.text
        return None


class Route(NamedTuple):
    """Says how the calls of a model at one path are answered."""

    api: str
    writer: Callable[[dict[str, Any]], Writer]
    error: Callable[[Refusal], bytes] | None = None
    """This replaces the dialect's, for an API whose errors have a form of their own."""


class SideRoute(NamedTuple):
    """Answers a request that calls no model. It is answered at once, meets no fault, and is no step."""

    method: str
    answer: Callable[[dict[str, Any], int], object]
    """Returns the reply's JSON, given the request's JSON and its size in tokens."""

    @classmethod
    def fixed(cls, reply: object, method: str = "GET") -> "SideRoute":
        return cls(method, lambda body, size: reply)


class Dialect(NamedTuple):
    """Holds all that differs on the wire between one vendor's API and another's."""

    name: str
    route: Callable[[str], Route | SideRoute | None]
    paths: tuple[str, ...]
    """A client that asks for an unknown path is told of these."""
    error: Callable[[Refusal], bytes]
    """Returns the body of a refusal."""
    headers: Callable[[Sequence[Quota]], dict[str, str]]
    """Returns the headers of every reply, given how the rate limits stand."""
    environment: Callable[[str], dict[str, str]]
    """Returns the variables that point a program at an origin."""
    withheld: str = ""
    """This pattern matches the variables that would carry credentials, or lead requests elsewhere."""
    sign: str = ""
    """Only its clients send this header. It decides who serves a shared path, such as /v1/models."""


def refusal_for(code: str) -> Refusal:
    """Returns the refusal that an error inside a reply would have been, had it come before the reply."""
    return Refusal(_STATUS_BY_CODE.get(code, 500), code=code)


def usual_message(refusal: Refusal) -> str:
    """Returns an error's message with its code in it, for an API that has no field for a code."""
    phrase = _PHRASES.get(refusal.status, "Error")
    return f"{phrase}. ({refusal.code})" if refusal.code else f"{phrase}."


def is_about_the_key(refusal: Refusal) -> bool:
    return refusal.code == INVALID_KEY or (refusal.status == 401 and not refusal.code)


def is_about_credit(refusal: Refusal) -> bool:
    """Returns whether an account is empty. A 429 of Anthropic's or Gemini's means a cap that was reached."""
    return refusal.code in QUOTA_CODES and refusal.status in (400, 402)


def tokens(characters: int) -> int:
    return max(1, characters // CHARACTERS_A_TOKEN)


def id_after(turn: int, prefix: str) -> str:
    """Returns an id for the reply at this turn. We store no conversation, so the id holds its length."""
    return f"{unique_id(prefix)}t{turn + 1}"


def turns_up_to(previous_id: object) -> int:
    """Returns how many turns the reply with this id ends, or 0 if it is not one of ours."""
    found = _ID_WITH_TURNS.fullmatch(str(previous_id))
    return int(found["turns"]) if found else 0


def unique_id(prefix: str) -> str:
    """Returns an id that no other reply has, since LangGraph overwrites a message with the same id."""
    return f"{prefix}{_ID_SOURCE.getrandbits(96):024x}"


def sse(data: object, event: str = "") -> bytes:
    """Returns one server-sent event that holds this data as JSON."""
    name = f"event: {event}\n" if event else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


def wall_time() -> float:
    """Returns the time on the client's wall clock, which the skip clock may have moved ahead of ours."""
    skipped: float = getattr(asyncio.get_running_loop(), "skipped", 0)
    return time.time() + skipped
