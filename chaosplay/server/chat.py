"""Chat Completions."""

import json
import time
from typing import Any

from chaosplay.server.dialect import BadRequest, Shape, forced_tool, model_of, shaped, sse, table, tokens
from chaosplay.server.error_bodies import inband_error_object


class Chat:
    def __init__(self, body: dict[str, Any], size: int) -> None:
        if not isinstance(body.get("messages"), list):
            raise BadRequest("'messages' is required, and must be an array.")
        self.stream = body.get("stream") is True
        self._wants_usage = self.stream and table(body, "stream_options").get("include_usage") is True
        self._model, self._size = model_of(body), size
        self._shape = _shape(body)
        self._shape_sent = False
        self._choices = body.get("n") or 1
        if type(self._choices) is not int or not 1 <= self._choices <= 128:
            raise BadRequest("'n' must be from 1 to 128.")

    def whole(self, text: str) -> bytes:
        shape, content = self._shape, self._shape.json if self._shape else text
        message: dict[str, Any] = {"role": "assistant", "content": content, "refusal": None}
        if shape and shape.tool:
            message |= {"content": None, "tool_calls": [_tool_call(shape)]}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": self._finish_reason()}
        return json.dumps(
            self._envelope("chat.completion", self._each(choice), self._usage(content))
        ).encode()

    def opening(self) -> bytes:
        return self._delta({"role": "assistant", "content": ""})

    def chunk(self, text: str) -> bytes:
        if not self._shape:
            return self._delta({"content": text})
        # A shaped answer goes out whole in the first chunk; the others keep the stream's rhythm.
        sent, self._shape_sent = self._shape_sent, True
        if sent:
            return self._delta({})
        if self._shape.tool:
            return self._delta({"tool_calls": [{"index": 0, **_tool_call(self._shape)}]})
        return self._delta({"content": self._shape.json})

    def finish(self, text: str) -> bytes:
        usage = self._envelope("chat.completion.chunk", [], self._usage(text))
        return (
            self._delta({}, self._finish_reason())
            + (sse(usage) if self._wants_usage else b"")
            + b"data: [DONE]\n\n"
        )

    def error(self, code: str) -> bytes:
        error = {"error": inband_error_object(code)}
        return sse(error) if self.stream else json.dumps(error).encode()

    def _each(self, choice: dict[str, Any]) -> list[dict[str, Any]]:
        return [choice, *({**choice, "index": index} for index in range(1, self._choices))]

    def _finish_reason(self) -> str:
        return "tool_calls" if self._shape and self._shape.tool else "stop"

    def _delta(self, delta: dict[str, Any], finish_reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return sse(self._envelope("chat.completion.chunk", self._each(choice), None))

    def _envelope(self, kind: str, choices: list[Any], usage: object) -> dict[str, Any]:
        return {
            "id": "chatcmpl-chaosplay",
            "object": kind,
            "created": int(time.time()),
            "model": self._model,
            "choices": choices,
            "usage": usage,
        }

    def _usage(self, text: str) -> dict[str, int]:
        read, written = tokens(self._size), tokens(len(text))
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _shape(body: dict[str, Any]) -> Shape | None:
    wanted = table(body, "response_format")
    as_json = wanted.get("type") in ("json_schema", "json_object")
    return forced_tool(body) or (shaped(table(wanted, "json_schema").get("schema")) if as_json else None)


def _tool_call(shape: Shape) -> dict[str, Any]:
    return {
        "id": "call_chaosplay",
        "type": "function",
        "function": {"name": shape.tool, "arguments": shape.json},
    }
