"""Speaks Anthropic's Messages API."""

import json
import re
import time
from collections.abc import Sequence
from typing import Any

from chaosplay.core.reply_script import (
    BAD_KEY,
    OWN_MODEL,
    PLACEHOLDER_KEY,
    QUOTA_CODES,
    TOO_LONG,
    Quota,
    Refusal,
)
from chaosplay.provider.http.body import (
    messages_of,
    model_of,
    object_at,
    objects_in,
    token_limit_of,
    turns_in,
)
from chaosplay.provider.http.dialect import (
    Dialect,
    Route,
    SideRoute,
    StreamWriter,
    is_about_credit,
    is_about_the_key,
    refusal_for,
    sse,
    unique_id,
    usual_message,
    wall_time,
)
from chaosplay.provider.http.tools import OfferedTools, Shape

# Some SDKs add /v1 to a base URL and some expect it there, and a backup's URL has it.
_PATH = re.compile(
    r"(?:/v1){0,2}/(?:(?P<api>messages|messages/count_tokens)|models(?:/(?P<model>[^/:]+))?)/?"
)
_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    409: "conflict_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_THOUGHT = {"type": "thinking", "thinking": "The question is plain.", "signature": "chaosplay"}
_QUOTA_HEADERS = {"requests": ["requests"], "tokens": ["input-tokens", "tokens"], "output": ["output-tokens"]}


def _error(refusal: Refusal) -> dict[str, Any]:
    other_type = "api_error" if refusal.status >= 500 else "invalid_request_error"
    error: dict[str, Any] = {
        "type": _ERROR_TYPES.get(refusal.status, other_type),
        "message": refusal.message or usual_message(refusal),
    }
    # Programs know these errors by their words.
    if is_about_the_key(refusal):
        error["message"] = f"{BAD_KEY} invalid x-api-key"
    elif is_about_credit(refusal):
        error["message"] = "Your credit balance is too low to access the Anthropic API."
    elif refusal.code == TOO_LONG:
        error["message"] = "prompt is too long: 200001 tokens > 200000 maximum"
    elif refusal.code in QUOTA_CODES:
        error["message"] = "The spend limit is reached."
        error["details"] = {"error_code": "enforced_spend_limit_reached"}
    return {"type": "error", "error": error, "request_id": unique_id("req_")}


def _error_json(refusal: Refusal) -> bytes:
    return json.dumps(_error(refusal)).encode()


def _event(kind: str, **fields: object) -> bytes:
    return sse({"type": kind, **fields}, kind)


def _thought_events() -> bytes:
    events = _event(
        "content_block_start", index=0, content_block=_THOUGHT | {"thinking": "", "signature": ""}
    )
    for field in ("thinking", "signature"):
        events += _event(
            "content_block_delta", index=0, delta={"type": f"{field}_delta", field: _THOUGHT[field]}
        )
    return events + _event("content_block_stop", index=0)


def _tools_of(body: dict[str, Any], choice: dict[str, Any]) -> OfferedTools:
    if choice.get("type") == "none":
        return OfferedTools({})
    listed = objects_in(body.get("tools"))
    return OfferedTools({str(tool.get("name")): tool.get("input_schema") for tool in listed})


def _shape_of(body: dict[str, Any], choice: dict[str, Any], tools: OfferedTools) -> Shape | None:
    """Returns the tool call or the JSON that a request insists on, if any."""
    if call := tools.forced(lambda name: choice.get("type") == "any" or name == choice.get("name")):
        return call
    older_format = object_at(body, "output_format")
    output_format = object_at(object_at(body, "output_config"), "format", default=older_format)
    return Shape.smallest(output_format.get("schema")) if output_format else None


class Messages(StreamWriter):
    """Writes a message with at most one block of content, after one of thought if that is asked for."""

    keepalive = _event("ping")
    # The SDK drops an event that has no name.
    garbage = b"event: content_block_delta\n" + StreamWriter.garbage

    def __init__(self, body: dict[str, Any]) -> None:
        self.stream = body.get("stream") is True
        self.model = model_of(body)
        self.turn = turns_in(messages_of(body))
        self.token_limit = token_limit_of(body, "max_tokens")
        choice = object_at(body, "tool_choice")
        self.tools = _tools_of(body, choice)
        self.shape = _shape_of(body, choice, self.tools)
        self._thinks = object_at(body, "thinking").get("type") in ("enabled", "adaptive")
        self._index = 1 if self._thinks else 0

    def whole(self, text: str) -> bytes:
        if not self._has_content:
            content = []
        elif self.shape:
            content = [self._block(self.shape.text, self.shape.arguments)]
        else:
            content = [self._block(text, None)]
        if content and self._thinks:
            content.insert(0, _THOUGHT)
        return json.dumps(self._message(text, content=content, **self._stop())).encode()

    def opening(self) -> bytes:
        message = self._message("", content=[], stop_reason=None, stop_sequence=None)
        message["usage"]["output_tokens"] = 1
        events = _event("message_start", message=message)
        if self._has_content and self._thinks:
            events += _thought_events()
        if self._has_content:
            events += _event("content_block_start", index=self._index, content_block=self._block("", {}))
        return events

    def chunk(self, text: str) -> bytes:
        if self.tool_called:
            delta = {"type": "input_json_delta", "partial_json": self.piece(text)}
        else:
            delta = {"type": "text_delta", "text": self.piece(text)}
        return _event("content_block_delta", index=self._index, delta=delta)

    def finish(self, text: str) -> bytes:
        events = _event("content_block_stop", index=self._index) if self._has_content else b""
        events += _event("message_delta", delta=self._stop(), usage=self._usage(text))
        return events + _event("message_stop")

    def error(self, code: str) -> bytes:
        error = _error(refusal_for(code))
        return sse(error, "error") if self.stream else json.dumps(error).encode()

    @property
    def _has_content(self) -> bool:
        return self.flaw not in ("refusal", "empty")

    def _stop(self) -> dict[str, Any]:
        if self.flaw == "refusal":
            details = {"type": "refusal", "category": None, "explanation": None}
            return {"stop_reason": "refusal", "stop_sequence": None, "stop_details": details}
        reason = "tool_use" if self.tool_called else "end_turn"
        if self.flaw == "length":
            reason = "max_tokens"
        return {"stop_reason": reason, "stop_sequence": None}

    def _block(self, text: str, arguments: object) -> dict[str, Any]:
        if self.tool_called:
            return {
                "type": "tool_use",
                "id": unique_id("toolu_"),
                "name": self.tool_called,
                "input": arguments,
            }
        return {"type": "text", "text": text}

    def _message(self, text: str, **fields: object) -> dict[str, Any]:
        return {
            "id": unique_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "usage": self._usage(text),
            **fields,
        }

    def _usage(self, text: str) -> dict[str, int]:
        read, written = self.usage(text)
        return {
            "input_tokens": read,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": 0,
            "output_tokens": 0 if self.flaw == "refusal" else written,
        }


def _route(path: str) -> Route | SideRoute | None:
    found = _PATH.fullmatch(path)
    if found is None:
        return None
    if found["api"] == "messages":
        return Route("messages", Messages)
    if found["api"]:
        return SideRoute("POST", lambda body, size: {"input_tokens": size})
    name = found["model"] or OWN_MODEL
    model = {
        "type": "model",
        "id": name,
        "display_name": name,
        "created_at": "1970-01-01T00:00:00Z",
        "lifecycle": "active",
    }
    listed = {"data": [model], "has_more": False, "first_id": name, "last_id": name}
    return SideRoute.fixed(model if found["model"] else listed)


def _headers(quotas: Sequence[Quota]) -> dict[str, str]:
    headers = {"request-id": unique_id("req_")}
    for quota in quotas:
        # The date holds whole seconds, and is rounded up so that it is never early.
        reset = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(wall_time() + quota.full_in + 0.999))
        for name in _QUOTA_HEADERS[quota.of]:
            headers[f"anthropic-ratelimit-{name}-limit"] = str(quota.limit)
            headers[f"anthropic-ratelimit-{name}-remaining"] = str(quota.remaining)
            headers[f"anthropic-ratelimit-{name}-reset"] = reset
    return headers


def _environment(origin: str) -> dict[str, str]:
    return {
        "ANTHROPIC_BASE_URL": origin,
        "ANTHROPIC_API_URL": origin,
        "ANTHROPIC_API_BASE": origin,
        "ANTHROPIC_API_KEY": PLACEHOLDER_KEY,
    }


DIALECT = Dialect(
    name="anthropic",
    route=_route,
    paths=("/v1/messages", "/v1/messages/count_tokens"),
    error=_error_json,
    headers=_headers,
    environment=_environment,
    withheld=r"ANTHROPIC_(AUTH_TOKEN|PROFILE|CUSTOM_HEADERS|PROXY|ADMIN_\w+|IDENTITY_TOKEN\w*|FEDERATION_\w+)",
    sign="anthropic-version",
)
