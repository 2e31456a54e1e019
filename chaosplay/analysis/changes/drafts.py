"""Builds up a change to a client, and writes it as the assignments that `--set` takes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from chaosplay.core.keys.table import Table
from chaosplay.core.text import number
from chaosplay.scenario.client import Client, Timeouts
from chaosplay.scenario.edits import differences
from chaosplay.scenario.layers import LAYERS
from chaosplay.scenario.layers.layer import Layer


@dataclass(frozen=True)
class Draft:
    """A changed client, with the words that describe the change. Each method returns a new draft.

    A draft need not be valid. Whoever applies its assignments checks the result.
    """

    client: Client
    words: str = ""
    provider_edits: tuple[str, ...] = ()
    """Assignments on the provider's side, such as a gateway's limit or a second provider."""

    def called(self, words: str) -> "Draft":
        return replace(self, words=words)

    def set(self, **keys: object) -> "Draft":
        return replace(self, client=self.client.model_copy(update=keys))

    def with_timeout(self, read: float) -> "Draft":
        """Sets the read timeout. Timeouts that were given by phase keep their other phases."""
        given = self.client.timeout
        if isinstance(given, Timeouts):
            return self.set(timeout=given.model_copy(update={"read": read}))
        return self.set(timeout=read)

    def add(self, kind: str, inside: Layer | None = None, **keys: object) -> "Draft":
        """Adds a layer just inside the given one, or else where its kind belongs."""
        at = self.client.place_for(LAYERS[kind]) if inside is None else self._index(inside)
        return self._insert(at, kind, keys)

    def add_outermost(self, kind: str, **keys: object) -> "Draft":
        return self._insert(len(self.client.layers), kind, keys)

    def add_inside_the_retries(self, kind: str, **keys: object) -> "Draft":
        """Adds a layer that acts on each try. The draft must have a layer that retries."""
        innermost = next(layer for layer in self.client.layers if layer.retrying)
        return self.add(kind, inside=innermost, **keys)

    def change(self, layer: Layer, **keys: object) -> "Draft":
        return self.swap(layer, layer.model_copy(update=keys))

    def swap(self, old: Layer, new: Layer) -> "Draft":
        return self.set(layers=tuple(new if each is old else each for each in self.client.layers))

    def without(self, *layers: Layer) -> "Draft":
        # Two layers may be equal, so they are told apart by identity.
        kept = [each for each in self.client.layers if all(each is not gone for gone in layers)]
        return self.set(layers=tuple(kept))

    def retrying_only_in(self, kept: Layer | None) -> "Draft":
        """Switches off the SDK's retries, and removes every layer that retries but this one."""
        others = [layer for layer in self.client.layers if layer.retrying and layer is not kept]
        draft = self.without(*others)
        return draft.set(max_retries=0) if self.client.effective.retries else draft

    def retrying_outside(self, **keys: Any) -> "Draft":
        """Leaves all retries to one tenacity layer with these keys: the client's outermost, or a new one."""
        for layer in reversed(self.client.layers):
            if layer.retrying and not layer.inside:
                return self.retrying_only_in(layer).change(layer, **keys)
        return self.retrying_only_in(None).add("retry", **keys)

    def _insert(self, at: int, kind: str, keys: dict[str, object]) -> "Draft":
        layers = list(self.client.layers)
        layers.insert(at, LAYERS[kind].model_validate({"kind": kind, **keys}))
        return self.set(layers=tuple(layers))

    def _index(self, layer: Layer) -> int:
        return next(at for at, each in enumerate(self.client.layers) if each is layer)


def assignments(before: Client, after: Client) -> tuple[str, ...]:
    """Returns the fewest `--set` assignments that turn one client into the other."""
    old = given_keys(before) | {"layers": None}
    new = given_keys(after) | {"layers": None}
    old_layers = [given_keys(layer) for layer in before.layers]
    new_layers = [given_keys(layer) for layer in after.layers]
    return (*_changed_keys("client", old, new), *_changed_layers(old_layers, new_layers))


def _changed_layers(old: list[dict[str, Any]], new: list[dict[str, Any]]) -> list[str]:
    # One layer has gone, and nothing else has changed.
    for at in range(len(old)):
        if old[:at] + old[at + 1 :] == new:
            return [f"client.layers.{at}=default"]
    # An assignment can neither insert nor move a layer, so then the whole list is written anew.
    if [each["kind"] for each in old] != [each["kind"] for each in new[: len(old)]]:
        return [f"client.layers={as_toml(new)}"]
    # Every layer has kept its place, and any new ones are outermost.
    found: list[str] = []
    for at, layer in enumerate(new):
        path = f"client.layers.{at}"
        if at < len(old):
            found += _changed_keys(path, old[at], layer)
        else:
            found.append(f"{path}={as_toml(layer)}")
    return found


def _changed_keys(path: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            yield f"{path}.{name}={_as_typed(name, new.get(name))}"


def _as_typed(name: str, value: object) -> str:
    """Writes a key's value as a user would type it after `--set`."""
    if value is None:
        return "default"
    if isinstance(value, str):
        return value
    if name.endswith("timeout") and isinstance(value, float):
        return f"{as_toml(value)}s"
    return as_toml(value)


def size_of_change(before: Client, after: Client) -> int:
    """Counts one for each key that changes, and one for each layer that comes, goes or moves."""
    if before == after:
        return 0
    return max(1, len(list(differences(before.to_dict(), after.to_dict()))))


def given_keys(table: Table) -> dict[str, Any]:
    """Returns the keys that differ from their defaults. A layer's main key is always among them."""
    described = table.described()
    main_key = getattr(table, "main_key", None)
    return {
        name: value
        for name, value in table.to_dict().items()
        if name == main_key or value != described[name].default
    }


def as_toml(value: object) -> str:
    """Writes a value as TOML, on one line."""
    if isinstance(value, dict):
        pairs = [f"{_as_toml_key(name)}={as_toml(item)}" for name, item in value.items()]
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_toml, value))}]"
    return number(value, 6) if isinstance(value, float) else _as_json(value)


def _as_toml_key(name: str) -> str:
    return name if name.isidentifier() else _as_json(name)


def _as_json(value: object) -> str:
    # TOML refuses the surrogate pairs with which JSON would escape an emoji, and a bare DEL.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
