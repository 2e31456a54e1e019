"""The Responses API."""

import itertools
import json
import time
from typing import Any

from chaosplay.server.dialect import BadRequest, forced_tool, model_of, shaped, sse, table, tokens
from chaosplay.server.error_bodies import inband_error_object

_ITEM_ID = "msg_chaosplay"
_TOOL_ITEM_ID = "fc_chaosplay"


class Responses:
    def __init__(self, body: dict[str, Any], size: int) -> None:
        if not any(key in body for key in ("input", "prompt", "previous_response_id", "conversation")):
            raise BadRequest("'input' is required.")
        self.stream = body.get("stream") is True
        self._model, self._size = model_of(body), size
        self._format = table(table(body, "text"), "format", default={"type": "text"})
        as_json = self._format.get("type") in ("json_schema", "json_object")
        self._shape = forced_tool(body) or (shaped(self._format.get("schema")) if as_json else None)
        self._tool = self._shape.tool if self._shape else None
        self._shape_sent = False
        self._sequence = itertools.count()
        self._place: dict[str, Any] = {
            "item_id": _TOOL_ITEM_ID if self._tool else _ITEM_ID,
            "output_index": 0,
        }
        if not self._tool:
            self._place["content_index"] = 0

    def whole(self, text: str) -> bytes:
        return json.dumps(self._completed(self._shape.json if self._shape else text)).encode()

    def opening(self) -> bytes:
        begun = self._response("in_progress")
        return (
            self._event("response.created", response=begun)
            + self._event("response.in_progress", response=begun)
            + self._event("response.output_item.added", output_index=0, item=self._item(None))
            + (
                b""
                if self._tool
                else self._event("response.content_part.added", **self._place, part=_part(""))
            )
        )

    def chunk(self, text: str) -> bytes:
        if self._shape:
            # A shaped answer goes out whole in the first chunk; the others keep the stream's rhythm.
            text, self._shape_sent = "" if self._shape_sent else self._shape.json, True
        if self._tool:
            return self._event("response.function_call_arguments.delta", **self._place, delta=text)
        return self._event("response.output_text.delta", **self._place, delta=text, logprobs=[])

    def finish(self, text: str) -> bytes:
        text, place = self._shape.json if self._shape else text, self._place
        if self._tool:
            done = self._event(
                "response.function_call_arguments.done", **place, name=self._tool, arguments=text
            )
        else:
            done = self._event("response.output_text.done", **place, text=text, logprobs=[])
            done += self._event("response.content_part.done", **place, part=_part(text))
        done += self._event("response.output_item.done", output_index=0, item=self._item(text))
        return done + self._event("response.completed", response=self._completed(text))

    def error(self, code: str) -> bytes:
        error = inband_error_object(code)
        if not self.stream:
            return json.dumps(self._response("failed", error=error)).encode()
        # A failed response's code comes from a short fixed list; the `error` event takes any.
        listed = {
            "code": code if code == "rate_limit_exceeded" else "server_error",
            "message": error["message"],
        }
        event = self._event("error", code=code, message=error["message"], param=None)
        return event + self._event("response.failed", response=self._response("failed", error=listed))

    def _event(self, kind: str, **fields: object) -> bytes:
        return sse({"type": kind, "sequence_number": next(self._sequence), **fields}, kind)

    def _item(self, text: str | None) -> dict[str, Any]:
        item = {"id": self._place["item_id"], "status": "in_progress" if text is None else "completed"}
        if self._tool:
            call = {"call_id": "call_chaosplay", "name": self._tool, "arguments": text or ""}
            return {**item, "type": "function_call", **call}
        return {
            **item,
            "type": "message",
            "role": "assistant",
            "content": [] if text is None else [_part(text)],
        }

    def _completed(self, text: str) -> dict[str, Any]:
        read, written = tokens(self._size), tokens(len(text))
        usage = {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + written,
        }
        return self._response("completed", output=[self._item(text)], usage=usage)

    def _response(self, status: str, **fields: object) -> dict[str, Any]:
        return {
            "id": "resp_chaosplay",
            "object": "response",
            "created_at": int(time.time()),
            "status": status,
            "model": self._model,
            "output": [],
            "error": None,
            "incomplete_details": None,
            "parallel_tool_calls": True,
            "text": {"format": self._format},
            "tool_choice": "auto",
            "tools": [],
            **fields,
        }


def _part(text: str) -> dict[str, Any]:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
