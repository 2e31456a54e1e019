"""What a request asks for in place of the usual text, in either API's form."""

import json
from typing import Any, NamedTuple

from chaosplay.server.dialect import table
from chaosplay.server.examples import minimal_instance
from chaosplay.steps import ANSWER


class Shape(NamedTuple):
    """JSON, or a call of a tool."""

    text: str
    tool: str | None = None
    custom: bool = False
    """The tool takes free text and not JSON."""


def model_of(body: dict[str, Any]) -> str:
    return str(body.get("model") or "chaosplay")


def shape_of(body: dict[str, Any], text_format: dict[str, Any]) -> Shape | None:
    """A tool is called only when the request insists, so that an agent's loop ends."""
    choice, tools = body.get("tool_choice"), _tools(body.get("tools"))
    if isinstance(choice, dict) and choice.get("type") == "allowed_tools":
        allowed = table(choice, "allowed_tools", choice)
        names = _tools(allowed.get("tools")) if allowed.get("mode") == "required" else {}
    else:
        names = tools if choice == "required" else _tools([choice])
    # LangChain's agents add the tool for structured output last.
    for kind, name in (tool for tool in reversed(tools) if tool in names):
        custom = kind == "custom"
        return Shape(ANSWER if custom else _json(tools[kind, name].get("parameters")), name, custom)
    as_json = text_format.get("type") in ("json_schema", "json_object")
    return Shape(_json(table(text_format, "json_schema", text_format).get("schema"))) if as_json else None


def _tools(listed: object) -> dict[tuple[str, str], dict[str, Any]]:
    """By kind and name. Chat Completions nests each under its kind, and the Responses API does not."""
    found = {}
    for tool in listed if isinstance(listed, list) else ():
        kind = tool.get("type", "function") if isinstance(tool, dict) else None
        if kind in ("function", "custom") and "name" in (described := table(tool, kind, tool)):
            found[kind, str(described["name"])] = described
    return found


def _json(schema: object) -> str:
    return json.dumps(minimal_instance(schema if isinstance(schema, dict) else {}))
