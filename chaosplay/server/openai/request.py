"""What a request asks for in place of the usual text, in either API's form."""

import json
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from chaosplay.server.dialect import Shape, table
from chaosplay.server.examples import minimal_instance
from chaosplay.steps import ANSWER


def model_of(body: dict[str, Any]) -> str:
    return str(body.get("model") or "chaosplay")


def token_limit_of(body: dict[str, Any], *names: str) -> int | None:
    return next((limit for name in names if type(limit := body.get(name)) is int and limit > 0), None)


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
        return _least_call(kind, name, tools[kind, name])
    as_json = text_format.get("type") in ("json_schema", "json_object")
    return Shape(_json(table(text_format, "json_schema", text_format).get("schema"))) if as_json else None


def _least_call(kind: str, name: str, tool: dict[str, Any]) -> Shape:
    return Shape(ANSWER if kind == "custom" else _json(tool.get("parameters")), name, kind == "custom")


class Offered(Mapping[str, Shape]):
    """The tools that may be called. Few ever are, so a call is made up only when it is asked for."""

    def __init__(self, body: dict[str, Any]) -> None:
        listed = _tools(body.get("tools")) if body.get("tool_choice") != "none" else {}
        self._tools = {name: (kind, name, tool) for (kind, name), tool in listed.items()}

    def __getitem__(self, name: str) -> Shape:
        return _least_call(*self._tools[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._tools)

    def __len__(self) -> int:
        return len(self._tools)


def turns_in(items: object) -> int:
    """The Responses API gives each part of a reply an item of its own, so a row of them is one turn."""

    def is_the_providers(item: object) -> bool:
        kinds = ("function_call", "custom_tool_call", "reasoning")
        return isinstance(item, dict) and (item.get("role") == "assistant" or item.get("type") in kinds)

    return sum(found for found, _ in groupby(items if isinstance(items, list) else (), key=is_the_providers))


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
