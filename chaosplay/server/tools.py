"""What a request may get in place of text, and how to read that from any dialect's body."""

import json
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from chaosplay.server.examples import minimal_instance
from chaosplay.steps import ANSWER


class Shape(NamedTuple):
    """JSON, or a call of a tool."""

    text: str
    tool: str | None = None
    custom: bool = False
    """The tool takes free text and not JSON."""

    @classmethod
    def least(cls, schema: object, tool: str | None = None, custom: bool = False) -> "Shape":
        least = ANSWER if custom else json.dumps(minimal_instance(schema if isinstance(schema, dict) else {}))
        return cls(least, tool, custom)

    @property
    def arguments(self) -> object:
        """For an API that sends them parsed, and so has no way to send half."""
        try:
            return json.loads(self.text)
        except ValueError:
            return {}


class Offered(Mapping[str, Shape]):
    """The tools that may be called. Few ever are, so a call is made up only when it is asked for."""

    def __init__(self, schemas: Mapping[str, object], custom: frozenset[str] = frozenset()) -> None:
        self._schemas, self._custom = schemas, custom

    def __getitem__(self, name: str) -> Shape:
        return Shape.least(self._schemas[name], name, name in self._custom)

    def __iter__(self) -> Iterator[str]:
        return iter(self._schemas)

    def __len__(self) -> int:
        return len(self._schemas)

    def forced(self, among: Callable[[str], bool]) -> Shape | None:
        """The last that is allowed, since LangChain's agents add the tool for structured output last."""
        return next((self[name] for name in reversed([*self]) if among(name)), None)


def table(holder: dict[str, Any], key: str, default: dict[str, Any] | None = None) -> dict[str, Any]:
    value = holder.get(key)
    return value if isinstance(value, dict) else default or {}


def tables(listed: object) -> list[dict[str, Any]]:
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def token_limit_of(body: dict[str, Any], *names: str) -> int | None:
    return next((limit for name in names if type(limit := body.get(name)) is int and limit > 0), None)


def turns_in(items: object) -> int:
    """The Responses API gives each part of a reply an item of its own, so a row of them is one turn."""

    def is_the_providers(item: dict[str, Any]) -> bool:
        kinds = ("function_call", "custom_tool_call", "reasoning")
        return item.get("role") in ("assistant", "model") or item.get("type") in kinds

    return sum(found for found, _ in groupby(tables(items), key=is_the_providers))
