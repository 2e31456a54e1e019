"""What each API must be able to say."""

import json
from typing import Any, NamedTuple, Protocol

from chaosplay.server.examples import minimal_instance


class BadRequest(Exception):
    """The body is not one that this API takes. The message goes to the client."""


class Dialect(Protocol):
    stream: bool

    def whole(self, text: str) -> bytes:
        """A plain reply."""

    def error(self, code: str) -> bytes:
        """An error under status 200, plain or streamed."""


class Streaming(Dialect, Protocol):
    def opening(self) -> bytes: ...

    def chunk(self, text: str) -> bytes: ...

    def finish(self, text: str) -> bytes: ...


class Shape(NamedTuple):
    """An answer that the request wants as JSON, or as a call of a tool, in place of the usual text."""

    json: str
    tool: str | None = None


def shaped(schema: object, tool: str | None = None) -> Shape:
    return Shape(json.dumps(minimal_instance(schema if isinstance(schema, dict) else {})), tool)


def forced_tool(body: dict[str, Any]) -> Shape | None:
    """A tool is called only when the request insists, so that an agent's loop ends."""
    choice, tools = body.get("tool_choice"), body.get("tools")
    if not isinstance(tools, list) or not (choice == "required" or isinstance(choice, dict)):
        return None
    functions = [tool.get("function", tool) for tool in tools if isinstance(tool, dict)]
    named = table(choice, "function", default=choice).get("name") if isinstance(choice, dict) else None
    # LangChain's agents add the tool for structured output last.
    for function in reversed(functions):
        if isinstance(function, dict) and "name" in function and named in (None, function["name"]):
            return shaped(function.get("parameters"), str(function["name"]))
    return None


def table(holder: dict[str, Any], key: str, default: dict[str, Any] | None = None) -> dict[str, Any]:
    value = holder.get(key)
    return value if isinstance(value, dict) else default or {}


def model_of(body: dict[str, Any]) -> str:
    return str(body.get("model") or "chaosplay")


def tokens(characters: int) -> int:
    return max(1, characters // 4)


def sse(data: object, event: str = "") -> bytes:
    name = f"event: {event}\n" if event else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()
