"""Writes the replies of Gemini's Interactions API."""

import json
from typing import Any

from chaosplay.core.reply_script import OWN_MODEL
from chaosplay.provider.http.body import BadRequest, object_at, objects_in, token_limit_of, turns_in
from chaosplay.provider.http.dialect import StreamWriter, id_after, sse, turns_up_to, unique_id
from chaosplay.provider.http.gemini.errors import inband_refusal, interactions_error
from chaosplay.provider.http.tools import OfferedTools, Shape

_BLOCKED = {"code": "safety", "message": "The output was blocked for safety."}


def _event(kind: str, **fields: object) -> bytes:
    return sse({"event_type": kind, **fields}, kind)


def _choice_of(config: dict[str, Any]) -> dict[str, Any]:
    """Returns `tool_choice` in its long form, with a `mode` and perhaps the `tools` that it allows."""
    choice = config.get("tool_choice")
    return object_at(choice, "allowed_tools") if isinstance(choice, dict) else {"mode": choice}


def _tools_of(body: dict[str, Any], choice: dict[str, Any]) -> OfferedTools:
    listed = [] if choice.get("mode") == "none" else objects_in(body.get("tools"))
    functions = [tool for tool in listed if tool.get("type") == "function"]
    return OfferedTools({str(tool.get("name")): tool.get("parameters") for tool in functions})


def _shape_of(body: dict[str, Any], choice: dict[str, Any], tools: OfferedTools) -> Shape | None:
    """Returns the tool call or the JSON that a request insists on, if any."""
    if choice.get("mode") == "any":
        allowed = choice.get("tools")
        if call := tools.forced(lambda name: not isinstance(allowed, list) or name in allowed):
            return call
    given = body.get("response_format")
    for form in objects_in(given if isinstance(given, list) else [given]):
        if "schema" in form or form.get("mime_type") == "application/json":
            return Shape.smallest(form.get("schema"))
        # The API's first version took the bare schema.
        if form.get("type") in ("object", "array"):
            return Shape.smallest(form)
    return None


class Interactions(StreamWriter):
    """Writes an interaction with at most one step, which is the model's output or the call of a function."""

    garbage = b"event: step.delta\n" + StreamWriter.garbage

    def __init__(self, body: dict[str, Any]) -> None:
        if "input" not in body:
            raise BadRequest("'input' is required.")
        self.stream = body.get("stream") is True
        self.model = str(body.get("model") or body.get("agent") or OWN_MODEL)
        self.turn = turns_in(body["input"]) + turns_up_to(body.get("previous_interaction_id"))
        config = object_at(body, "generation_config")
        choice = _choice_of(config)
        self.token_limit = token_limit_of(config, "max_output_tokens")
        self.tools = _tools_of(body, choice)
        self.shape = _shape_of(body, choice, self.tools)
        self._id = id_after(self.turn, "v1_")

    def whole(self, text: str) -> bytes:
        steps = [self._step(text)] if self._has_a_step else []
        return json.dumps(self._ended(text) | {"steps": steps}).encode()

    def opening(self) -> bytes:
        events = _event("interaction.created", interaction=self._interaction("in_progress"))
        if self._has_a_step:
            events += _event("step.start", index=0, step=self._step(None))
        return events

    def chunk(self, text: str) -> bytes:
        if self.tool_called:
            delta = {"type": "arguments_delta", "arguments": self.piece(text)}
        else:
            delta = {"type": "text", "text": self.piece(text)}
        return _event("step.delta", index=0, delta=delta)

    def finish(self, text: str) -> bytes:
        events = _event("step.stop", index=0) if self._has_a_step else b""
        events += _event("interaction.completed", interaction=self._ended(text))
        return events + b"event: done\ndata: [DONE]\n\n"

    def error(self, code: str) -> bytes:
        error = interactions_error(inband_refusal(code))
        if self.stream:
            return _event("error", error=error)
        return json.dumps(self._interaction("failed") | {"errors": [error]}).encode()

    @property
    def _has_a_step(self) -> bool:
        return self.flaw not in ("refusal", "empty")

    def _step(self, text: str | None) -> dict[str, Any]:
        """Returns the step. With no text, it has only begun."""
        shape = self.shape
        if shape and shape.tool:
            arguments = {} if text is None else shape.arguments
            return {"type": "function_call", "id": unique_id(""), "name": shape.tool, "arguments": arguments}
        if text is None:
            return {"type": "model_output"}
        return {"type": "model_output", "content": [{"type": "text", "text": shape.text if shape else text}]}

    def _interaction(self, status: str) -> dict[str, Any]:
        return {"id": self._id, "object": "interaction", "model": self.model, "status": status}

    def _ended(self, text: str) -> dict[str, Any]:
        if self.flaw == "refusal":
            interaction = self._interaction("failed") | {"errors": [_BLOCKED]}
        elif self.flaw == "length":
            interaction = self._interaction("incomplete")
        else:
            interaction = self._interaction("requires_action" if self.tool_called else "completed")
        read, written = self.usage(text)
        usage = {"total_input_tokens": read, "total_output_tokens": written, "total_tokens": read + written}
        return interaction | {"usage": usage}
