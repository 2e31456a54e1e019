"""Writes the replies of OpenAI's Chat Completions API."""

import json
import time
from functools import lru_cache
from typing import Any

from chaosplay.provider.http.body import (
    BadRequest,
    messages_of,
    model_of,
    object_at,
    token_limit_of,
    turns_in,
)
from chaosplay.provider.http.dialect import REFUSAL, StreamWriter, sse, unique_id
from chaosplay.provider.http.openai.errors import inband_error_object
from chaosplay.provider.http.openai.request import shape_of, tools_of

_MOST_CHOICES = 128


class Chat(StreamWriter):
    """Writes a completion. Each of its `n` choices has the same content, but a tool call id of its own."""

    def __init__(self, body: dict[str, Any]) -> None:
        self.stream = body.get("stream") is True
        self.model = model_of(body)
        self.turn = turns_in(messages_of(body))
        self.tools = tools_of(body)
        self.shape = shape_of(body, self.tools, object_at(body, "response_format"))
        self.token_limit = token_limit_of(body, "max_completion_tokens", "max_tokens")
        self._wants_usage = self.stream and object_at(body, "stream_options").get("include_usage") is True
        self._id = unique_id("chatcmpl-")
        self._created = int(time.time())
        self._choices = body.get("n") or 1
        if type(self._choices) is not int or not 1 <= self._choices <= _MOST_CHOICES:
            raise BadRequest(f"'n' must be from 1 to {_MOST_CHOICES}.")

    def whole(self, text: str) -> bytes:
        if self.shape or self.flaw or self._choices > 1:
            contents = [self._content(text) for _ in range(self._choices)]
            rest = _completion(self.model, contents, self._finish_reason, self._usage(text))
        else:
            rest = _usual_completion(self.model, text, *self.usage(text))
        return f'{{"id": "{self._id}", "created": {self._created}, {rest}}}'.encode()

    def opening(self) -> bytes:
        content = self._content("") if self.flaw == "refusal" else {"content": ""}
        return self._delta_event([{"role": "assistant", **content}] * self._choices)

    def chunk(self, text: str) -> bytes:
        text = self.piece(text)
        deltas = [self._content(text, index=0) if text else {} for _ in range(self._choices)]
        return self._delta_event(deltas)

    def finish(self, text: str) -> bytes:
        events = self._delta_event([{}] * self._choices, self._finish_reason)
        if self._wants_usage:
            events += self._event([], self._usage(text))
        return events + b"data: [DONE]\n\n"

    def error(self, code: str) -> bytes:
        error = {"error": inband_error_object(code)}
        return sse(error) if self.stream else json.dumps(error).encode()

    @property
    def _finish_reason(self) -> str:
        if self.flaw == "length":
            return "length"
        return "tool_calls" if self.tool_called else "stop"

    def _content(self, text: str, **call_fields: int) -> dict[str, Any]:
        """Returns the fields of a message or a delta that hold the text, the refusal or the tool call."""
        shape = self.shape
        if self.flaw == "refusal":
            return {"content": None, "refusal": REFUSAL}
        if not shape:
            return {"content": text}
        if not shape.tool:
            return {"content": shape.text}
        kind, field = ("custom", "input") if shape.custom else ("function", "arguments")
        call = {"id": unique_id("call_"), "type": kind, kind: {"name": shape.tool, field: shape.text}}
        return {"content": None, "tool_calls": [call_fields | call]}

    def _delta_event(self, deltas: list[dict[str, Any]], finish_reason: str | None = None) -> bytes:
        """Returns one event of the stream, given a delta for each choice."""
        choices = [
            {"index": index, "delta": delta, "finish_reason": finish_reason}
            for index, delta in enumerate(deltas)
        ]
        return self._event(choices, None)

    def _event(self, choices: list[Any], usage: dict[str, int] | None) -> bytes:
        head = {"id": self._id, "created": self._created, "model": self.model}
        return sse({**head, "object": "chat.completion.chunk", "choices": choices, "usage": usage})

    def _usage(self, text: str) -> dict[str, int]:
        read, written = self.usage(text)
        return _usage_object(read, written * self._choices)


def _usage_object(read: int, written: int) -> dict[str, int]:
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _completion(model: str, contents: list[dict[str, Any]], finish_reason: str, usage: dict[str, int]) -> str:
    """Returns the fields of a completion that follow its id and its time, as JSON without the braces."""
    choices = [
        {
            "index": index,
            "message": {"role": "assistant", "refusal": None, **content},
            "logprobs": None,
            "finish_reason": finish_reason,
        }
        for index, content in enumerate(contents)
    ]
    fields = json.dumps({"model": model, "object": "chat.completion", "choices": choices, "usage": usage})
    return fields[1:-1]


# Under load nearly all replies are the same, and encoding them is a tenth of the server's work.
@lru_cache(maxsize=8)
def _usual_completion(model: str, text: str, read: int, written: int) -> str:
    return _completion(model, [{"content": text}], "stop", _usage_object(read, written))
